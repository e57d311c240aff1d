#include "mindspore/layout/redistribution.h"

#include <algorithm>
#include <array>

#include "mindspore/layout/unification.h"

namespace shardwright {
namespace {

using Kind = RedistributionStep::Kind;
using Steps = decltype(Redistribution::steps);
constexpr std::int64_t kWhole = GridLayout::kWhole;

// MindSpore's greedy procedure, between two tensor maps on one grid and shape. The order of its
// passes decides the steps, and so the cost.
class StepFinder {
 public:
  StepFinder(const GridLayout& from, const GridLayout& to, bool uses_all_to_all, Steps& steps)
      : current_(from.tensor_map), to_(to), uses_all_to_all_(uses_all_to_all), steps_(steps) {}

  void append_steps() {
    while (current_ != to_.tensor_map) {
      const std::size_t count_before = steps_.size();
      repeat_while_it_adds([&] {
        split_pass();
        repeat_while_it_adds([&] { permute_pass(); });
      });
      concat_pass();
      if (steps_.size() == count_before) break_cycle();
    }
  }

 private:
  void repeat_while_it_adds(const auto& pass) {
    std::size_t count_before = 0;
    do {
      count_before = steps_.size();
      pass();
    } while (steps_.size() != count_before);
  }

  bool awaits_axis(std::int64_t dimension) const {
    return current_[dimension] == kWhole && to_.tensor_map[dimension] != kWhole;
  }

  static std::int64_t dimension_with(std::int64_t axis, const Extents& tensor_map) {
    const auto found = std::ranges::find(tensor_map, axis);
    return found == tensor_map.end() ? kWhole : found - tensor_map.begin();
  }

  void split_pass() {
    for (std::int64_t dimension = 0; dimension < std::ssize(current_); ++dimension) {
      if (awaits_axis(dimension) && dimension_with(to_.tensor_map[dimension], current_) == kWhole) {
        split(dimension);
      }
    }
  }

  void permute_pass() {
    for (std::int64_t dimension = 0; dimension < std::ssize(current_); ++dimension) {
      if (!awaits_axis(dimension)) continue;
      const std::int64_t holder = dimension_with(to_.tensor_map[dimension], current_);
      if (holder == kWhole) continue;
      if (uses_all_to_all_) {
        take(Kind::permute, holder, dimension, current_[holder]);
      } else {
        concat(holder);
        split(dimension);
      }
    }
  }

  void concat_pass() {
    for (std::int64_t dimension = 0; dimension < std::ssize(current_); ++dimension) {
      const std::int64_t axis = current_[dimension];
      if (axis != kWhole && dimension_with(axis, to_.tensor_map) == kWhole) concat(dimension);
    }
  }

  void break_cycle() {
    concat(std::ranges::mismatch(current_, to_.tensor_map).in1 - current_.begin());
  }

  void split(std::int64_t dimension) {
    take(Kind::split, kWhole, dimension, to_.tensor_map[dimension]);
  }
  void concat(std::int64_t dimension) {
    take(Kind::concat, dimension, kWhole, current_[dimension]);
  }

  void take(Kind kind, std::int64_t from_dimension, std::int64_t to_dimension, std::int64_t axis) {
    steps_.push_back({kind, from_dimension, to_dimension, axis, to_.axis_size(axis)});
    if (from_dimension != kWhole) current_[from_dimension] = kWhole;
    if (to_dimension != kWhole) current_[to_dimension] = axis;
  }

  Extents current_;
  const GridLayout& to_;
  bool uses_all_to_all_;
  Steps& steps_;
};

GridLayout replicated(GridLayout layout) {
  std::ranges::fill(layout.tensor_map, kWhole);
  return layout;
}

Redistribution through_full_replication(const GridLayout& from, const GridLayout& to,
                                        RedistributionRules rules) {
  Redistribution result;
  result.from = normal_form(from);
  result.to = normal_form(to);
  result.is_expandable = false;
  StepFinder(result.from, replicated(result.from), false, result.steps).append_steps();
  StepFinder(replicated(result.to), result.to, false, result.steps).append_steps();
  result.reshapes_between =
      from.shape != to.shape || (result.steps.empty() && rules.is_reshape_operator);
  return result;
}

void append_operators(const RedistributionStep& step, std::vector<std::string_view>& operators) {
  constexpr std::array<std::string_view, 3> kOperators{"StridedSlice", "AlltoAll", "AllGather"};
  operators.push_back(kOperators[static_cast<std::size_t>(step.kind)]);
  // An AllGather stacks the slices along dimension 0, from where they have to be moved.
  if (step.kind == Kind::concat && step.from_dimension != 0) {
    operators.insert(operators.end(), {"Split", "Concat"});
  }
}

}  // namespace

std::string_view name_of(RedistributionStep::Kind kind) {
  constexpr std::array<std::string_view, 3> kNames{"split", "permute", "concat"};
  return kNames[static_cast<std::size_t>(kind)];
}

Redistribution redistribute(const GridLayout& from, const GridLayout& to,
                            RedistributionRules rules) {
  std::optional<UnifiedLayouts> unified = unify(from, to);
  if (!unified) return through_full_replication(from, to, rules);
  Redistribution result;
  result.from = std::move(unified->from);
  result.to = std::move(unified->to);
  StepFinder(result.from, result.to, rules.uses_all_to_all, result.steps).append_steps();
  if (result.steps.empty()) {
    result.reshapes_before = rules.is_reshape_operator || from.slice_shape() != to.slice_shape();
  } else {
    result.reshapes_before = from.slice_shape() != result.from.slice_shape();
    result.reshapes_after = to.slice_shape() != result.to.slice_shape();
  }
  return result;
}

std::vector<std::string_view> operators_of(const Redistribution& redistribution) {
  const Steps& steps = redistribution.steps;
  const auto first_split = std::ranges::find(steps, Kind::split, &RedistributionStep::kind);
  std::vector<std::string_view> operators;
  if (redistribution.reshapes_before) operators.emplace_back("Reshape");
  for (auto step = steps.begin(); step != first_split; ++step) append_operators(*step, operators);
  if (redistribution.reshapes_between) operators.emplace_back("Reshape");
  for (auto step = first_split; step != steps.end(); ++step) append_operators(*step, operators);
  if (redistribution.reshapes_after) operators.emplace_back("Reshape");
  return operators;
}

}  // namespace shardwright
