#include "layout/layout_graph.h"

#include <algorithm>
#include <numeric>

namespace shardwright {

LayoutGraph::LayoutGraph(std::vector<Layout> layouts, std::span<const std::int64_t> shape,
                         const Mesh& mesh, bool stays_even)
    : layouts_(std::move(layouts)) {
  for (LayoutId id = 0; id < layouts_.size(); ++id) ids_.emplace(layouts_[id], id);
  for (const Layout& layout : layouts_) {
    for (const ReshardingStep& step : steps_from(layout, shape, mesh)) {
      if (stays_even && !is_even(shape, step.result, mesh)) continue;
      steps_.push_back({step.collective, step.axes, id_of(step.result)});
    }
    first_steps_.push_back(steps_.size());
  }
}

// A size matters only for how many pieces it allows, and for which numbers of pieces divide it.
std::vector<std::int64_t> LayoutGraph::key_of(std::span<const std::int64_t> shape, const Mesh& mesh,
                                              bool stays_even) {
  std::vector<std::int64_t> key;
  for (const std::int64_t size : shape) {
    key.push_back(std::min(size, mesh.device_count()));
    if (stays_even) key.push_back(std::gcd(size, mesh.device_count()));
  }
  return key;
}

}  // namespace shardwright
