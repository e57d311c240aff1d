#include "layout/resharding.h"

#include <array>
#include <boost/container/small_vector.hpp>

namespace shardwright {
namespace {

Collective collective_between(Layout::Role from, Layout::Role to) {
  if (from == Layout::kCopies || to == Layout::kPartial) return Collective::local;
  if (from == Layout::kPartial) {
    return to == Layout::kCopies ? Collective::all_reduce : Collective::reduce_scatter;
  }
  return to == Layout::kCopies ? Collective::all_gather : Collective::all_to_all;
}

}  // namespace

std::string_view name_of(Collective collective) {
  constexpr std::array<std::string_view, kCollectiveCount> kNames{
      "local", "all-gather", "all-to-all", "reduce-scatter", "all-reduce"};
  return kNames[static_cast<std::size_t>(collective)];
}

std::vector<ReshardingStep> steps_from(const Layout& layout, std::span<const std::int64_t> shape,
                                       const Mesh& mesh) {
  boost::container::small_vector<AxisSet, 8> axes_by_dimension;
  for (Layout::Role dimension = 0; dimension < std::ssize(shape); ++dimension) {
    axes_by_dimension.push_back(layout.axes_of(dimension));
  }
  std::vector<ReshardingStep> steps;
  steps.reserve(2 * mesh.axis_count() * (shape.size() + 1));
  for (Layout::Role from = Layout::kPartial; from < std::ssize(shape); ++from) {
    const AxisSet holders = layout.axes_of(from) & mesh.axes_above_one();
    for (AxisSet axes = holders; axes != 0; axes = (axes - 1) & holders) {
      // Pieces are contiguous, so a dimension gains and loses axes only at its minor end.
      if (from >= 0 && !are_minor_to(axes, holders & ~axes)) continue;
      for (Layout::Role to = Layout::kPartial; to < std::ssize(shape); ++to) {
        if (to == from || (to >= 0 && !are_minor_to(axes, axes_by_dimension[to]))) continue;
        if (to >= 0 && mesh.size_of(axes | axes_by_dimension[to]) > shape[to]) continue;
        steps.push_back({collective_between(from, to), axes, layout.with(axes, to)});
      }
    }
  }
  return steps;
}

}  // namespace shardwright
