#include "mindspore/model/strategies.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "cost/limits.h"
#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

using Cuts = Shape;  // One for each axis of the grid.

std::int64_t product(std::span<const std::int64_t> cuts) {
  return std::accumulate(cuts.begin(), cuts.end(), std::int64_t{1}, std::multiplies{});
}

std::int64_t largest_cut(const GridAxis& axis, std::int64_t devices) {
  if (axis.freedom != GridAxis::Freedom::searched || axis.size == 0) return 1;
  return std::min(axis.size & -axis.size, devices);
}

std::int64_t most_devices(std::span<const GridAxis> axes, std::int64_t devices) {
  std::int64_t most = 1;
  for (const GridAxis& axis : axes) most = std::min(most * largest_cut(axis, devices), devices);
  return most;
}

// Convolutions and batch norms have the one strategy of data parallelism.
bool must_use_all_devices(const NodeKind& kind, const OptionValues& options) {
  return kind.family == Family::convolution || kind.family == Family::batch_norm ||
         (kind.family == Family::matmul && options.fully_uses_devices);
}

// The fewest devices over which a strategy may be split. Enumerator adds the unsplit strategy
// apart, where that is allowed.
std::int64_t fewest_devices(const NodeKind& kind, std::int64_t devices,
                            const OptionValues& options) {
  if (must_use_all_devices(kind, options)) return devices;
  if (!options.fully_uses_devices) return 1;
  // MindSpore spreads the devices over two copies of the data's shape, and drops the second.
  return kind.family == Family::bias_add ? devices / most_devices(kind.grid, devices) : devices;
}

class Enumerator {
 public:
  Enumerator(const NodeKind& kind, std::int64_t devices, const OptionValues& options)
      : kind_(kind), devices_(devices), fewest_(fewest_devices(kind, devices, options)) {
    if (fewest_ > 1 && !must_use_all_devices(kind, options)) all_.emplace_back(kind.grid.size(), 1);
  }

  std::vector<Cuts> run() {
    extend(1);
    return std::move(all_);
  }

 private:
  void extend(std::int64_t used) {
    const std::span<const GridAxis> rest = std::span(kind_.grid).subspan(cuts_.size());
    if (used * most_devices(rest, devices_) < fewest_) return;
    if (rest.empty()) {
      all_.push_back(cuts_);
      if (all_.size() <= kMostCandidates) return;
      throw InputError(fmt::format(
          "it has more than {} strategies; use fewer devices, or set fully_use_devices=true",
          kMostCandidates));
    }
    for (std::int64_t cut = 1; cut <= largest_cut(rest[0], devices_ / used); cut *= 2) {
      cuts_.push_back(cut);
      extend(used * cut);
      cuts_.pop_back();
    }
  }

  const NodeKind& kind_;
  std::int64_t devices_;
  std::int64_t fewest_;
  Cuts cuts_;
  std::vector<Cuts> all_;
};

// An operand's layout on a device matrix, which holds the node's cuts from position `first` on.
GridLayout layout_of(const Operand& operand, const Extents& matrix, std::int64_t first = 0) {
  GridLayout layout{matrix, {}, {operand.shape.begin(), operand.shape.end()}};
  for (const int axis : operand.axes) {
    layout.tensor_map.push_back(axis == kNoAxis ? GridLayout::kWhole
                                                : std::ssize(matrix) - 1 - first - axis);
  }
  return layout;
}

// Devices that are left over repeat the calculation, along one more axis.
Placement place(const NodeKind& kind, const Cuts& cuts, std::int64_t devices,
                bool repeats_first = false) {
  Extents matrix(cuts.begin(), cuts.end());
  const std::int64_t repeats = devices / product(cuts);
  if (repeats > 1) matrix.insert(repeats_first ? matrix.begin() : matrix.end(), repeats);
  const std::int64_t first = repeats > 1 && repeats_first ? 1 : 0;
  Placement placement;
  for (const Operand& input : kind.inputs) {
    placement.inputs.push_back(layout_of(input, matrix, first));
  }
  for (const Operand& output : kind.outputs) {
    placement.outputs.push_back(layout_of(output, matrix, first));
  }
  placement.sums_across_devices = product(placement.outputs[0].cuts()) < product(cuts);
  return placement;
}

// A Gather that cuts both operands: the table's rows along the minor device axis, and the first
// dimension of the indices along the major one.
Placement place_mixed_gather(NodeKind kind, std::int64_t table_cut, std::int64_t index_cut) {
  kind.inputs[0].axes = {1, kNoAxis};
  kind.inputs[1].axes = {0, kNoAxis};
  kind.outputs[0].axes = {0, kNoAxis, kNoAxis};
  return place(kind, {index_cut, table_cut}, table_cut * index_cut);
}

// A Gather's placement, or nothing if MindSpore forbids these cuts. If the gathered axis is cut,
// the partial sums are reduce-scattered over the output's first dimension.
std::optional<Placement> place_gather(const NodeKind& kind, const Cuts& cuts,
                                      std::int64_t devices) {
  const Shape& table = kind.inputs[0].shape;
  const Cuts table_cuts(cuts.begin(), cuts.begin() + std::ssize(table));
  const std::int64_t table_devices = product(table_cuts);
  const std::int64_t width = table.back() / table_cuts.back();
  if ((width != 1 && width % 8 != 0) || (kind.gather_axis == 1 && table[0] % table_devices != 0)) {
    return std::nullopt;
  }
  if (table_cuts[kind.gather_axis] == 1) return place(kind, cuts, devices, table_devices > 1);

  const bool cuts_rows_only = kind.gather_axis == 0 && table_devices == cuts[0];
  if (product(cuts) > table_devices) {
    const bool is_mixed =
        cuts_rows_only && cuts.size() == 4 && table.size() == 2 && cuts[0] * cuts[2] == devices;
    return is_mixed ? std::optional(place_mixed_gather(kind, cuts[0], cuts[2])) : std::nullopt;
  }
  if (table_devices < devices && !cuts_rows_only) return std::nullopt;
  NodeKind scattered = kind;
  std::ranges::fill(scattered.inputs[1].axes, kNoAxis);
  for (int& axis : scattered.outputs[0].axes) axis = axis < std::ssize(table) ? axis : kNoAxis;
  if (kind.gather_axis == 0 && kind.inputs[1].shape[0] % cuts[0] == 0) {
    scattered.outputs[0].axes[0] = 0;
  }
  Placement placement = place(scattered, table_cuts, devices, true);
  if (kind.gather_axis == 1) placement.outputs[0] = layout_of(scattered.outputs[0], {devices});
  placement.sums_across_devices = true;
  return placement;
}

bool is_aligned(const Placement& placement, std::int64_t multiple) {
  return std::all_of(
      placement.inputs.begin(), placement.inputs.begin() + 2, [&](const auto& input) {
        const Extents slice = input.slice_shape();
        return std::all_of(slice.end() - std::min<std::int64_t>(std::ssize(slice), 2), slice.end(),
                           [&](std::int64_t size) { return size % multiple == 0; });
      });
}

std::optional<Placement> place_if_legal(const NodeKind& kind, const Cuts& cuts,
                                        std::int64_t devices) {
  if (kind.family == Family::gather) return place_gather(kind, cuts, devices);
  return place(kind, cuts, devices);
}

[[noreturn]] void reject_pin(std::string_view cause) {
  throw InputError(fmt::format("its strategy {}; correct or remove the strategy", cause));
}

void expect_possible_cut(const NodeKind& kind, std::size_t input, std::size_t dimension) {
  const std::int64_t cut = (*kind.pin)[input][dimension];
  const int axis = kind.inputs[input].axes[dimension];
  const GridAxis limit = axis == kNoAxis ? GridAxis() : kind.grid[axis];
  const std::string what =
      fmt::format("cuts dimension {} of input {} in {}", dimension, input, cut);
  if (cut < 1 || !std::has_single_bit(static_cast<std::uint64_t>(cut))) {
    reject_pin(what + ", which is no power of two");
  }
  if (cut > 1 && limit.freedom == GridAxis::Freedom::whole)
    reject_pin(what + ", but it stays whole");
  if (limit.size % cut != 0)
    reject_pin(fmt::format("{}, which does not divide {}", what, limit.size));
}

Cuts pinned_cuts(const NodeKind& kind) {
  const std::vector<Shape>& pin = *kind.pin;
  Cuts cuts(kind.grid.size(), 0);
  for (std::size_t input = 0; input < kind.inputs.size(); ++input) {
    const std::vector<int>& axes = kind.inputs[input].axes;
    if (pin.size() != kind.inputs.size() || pin[input].size() != axes.size()) {
      reject_pin(fmt::format("needs {} lists, with one cut for each dimension of an input",
                             kind.inputs.size()));
    }
    for (std::size_t dimension = 0; dimension < axes.size(); ++dimension) {
      expect_possible_cut(kind, input, dimension);
      if (axes[dimension] == kNoAxis) continue;
      std::int64_t& cut = cuts[axes[dimension]];
      if (cut != 0 && cut != pin[input][dimension]) {
        reject_pin("cuts a dimension that two inputs share in two ways");
      }
      cut = pin[input][dimension];
    }
  }
  std::ranges::replace(cuts, 0, 1);
  return cuts;
}

Placement pinned_placement(const NodeKind& kind, std::int64_t devices,
                           const OptionValues& options) {
  const Cuts cuts = pinned_cuts(kind);
  const double used = std::accumulate(cuts.begin(), cuts.end(), 1.0, std::multiplies<double>{});
  if (used > static_cast<double>(devices)) {
    reject_pin(fmt::format("needs {} devices, but there are {}", used, devices));
  }
  if (options.fully_uses_devices && used != 1 && product(cuts) != devices) {
    reject_pin(
        fmt::format("uses {} of {} devices, which fully_use_devices forbids", used, devices));
  }
  std::optional<Placement> placement = place_if_legal(kind, cuts, devices);
  if (!placement) reject_pin("is not one that MindSpore's Gather allows");
  return std::move(*placement);
}

}  // namespace

std::vector<Placement> list_placements(const NodeKind& kind, std::int64_t devices,
                                       const OptionValues& options) {
  if (kind.pin) return {pinned_placement(kind, devices, options)};
  const bool must_align = kind.family == Family::matmul && options.aligns_slices;
  std::vector<Placement> placements;
  for (const Cuts& cuts : Enumerator(kind, devices, options).run()) {
    std::optional<Placement> placement = place_if_legal(kind, cuts, devices);
    if (!placement || (must_align && !is_aligned(*placement, options.slice_alignment))) continue;
    placements.push_back(std::move(*placement));
  }
  return placements;
}

std::string why_no_placement(const NodeKind& kind, std::int64_t devices,
                             const OptionValues& options) {
  if (kind.family == Family::gather) {
    return "the last dimension of its table's slice must be 1 or a multiple of 8; pad the table";
  }
  if (kind.family != Family::matmul) {
    return fmt::format("its batch of {} cannot be cut in {}; use a larger batch or fewer devices",
                       kind.inputs[0].shape[0], devices);
  }
  if (Enumerator(kind, devices, options).run().empty()) {
    return fmt::format(
        "its dimensions cannot be cut in {}; use fewer devices, or set fully_use_devices=false",
        devices);
  }
  return fmt::format("no cut leaves slices that are multiples of {}; lower tensor_slice_align_size",
                     options.slice_alignment);
}

GridLayout replicated(const Shape& shape, std::int64_t devices) {
  return normal_form(
      {{devices}, Extents(shape.size(), GridLayout::kWhole), {shape.begin(), shape.end()}});
}

}  // namespace shardwright::mindspore
