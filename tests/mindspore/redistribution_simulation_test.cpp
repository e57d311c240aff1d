#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "mindspore/layout/redistribution.h"
#include "support/device_arrays.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

using Kind = RedistributionStep::Kind;
using Devices = std::vector<Array>;

Sizes sizes_of(const Extents& extents) { return {extents.begin(), extents.end()}; }

// Works out what the devices hold straight from the definition of a layout.
Devices slices_of(const GridLayout& layout) {
  const Sizes grid = sizes_of(layout.device_matrix);
  Devices devices(product(grid), index_array(sizes_of(layout.shape)));
  for (std::int64_t device = 0; device < std::ssize(devices); ++device) {
    for (std::size_t dimension = 0; dimension < layout.shape.size(); ++dimension) {
      if (layout.tensor_map[dimension] < 0) continue;
      const std::size_t axis = grid.size() - 1 - layout.tensor_map[dimension];
      devices[device] =
          piece_of(devices[device], dimension, coordinates_of(device, grid)[axis], grid[axis]);
    }
  }
  return devices;
}

void reshape(Devices& devices, const Extents& shape) {
  for (Array& array : devices) {
    array.shape = sizes_of(shape);
    if (product(array.shape) != std::ssize(array.values))
      throw std::logic_error("a Reshape changes the size");
  }
}

Devices after_step(const Devices& devices, const RedistributionStep& step, const Sizes& grid) {
  const std::size_t axis = grid.size() - 1 - step.device_axis;
  EXPECT_EQ(step.group, grid.at(axis));
  Devices result;
  for (std::int64_t device = 0; device < std::ssize(devices); ++device) {
    const auto own_piece = [&](const Array& array) {
      return piece_of(array, step.to_dimension, coordinates_of(device, grid)[axis], step.group);
    };
    if (step.kind == Kind::split) {
      result.push_back(own_piece(devices[device]));
      continue;
    }
    std::vector<Array> received;
    for (const std::int64_t peer : peers_of(device, grid, {axis})) {
      received.push_back(step.kind == Kind::permute ? own_piece(devices[peer]) : devices[peer]);
    }
    result.push_back(concatenated(received, step.from_dimension));
  }
  return result;
}

// Shapes change only where the plan says so; a missing Reshape leaves the wrong shape behind.
Devices after_plan(Devices devices, const Redistribution& plan, const GridLayout& to) {
  if (plan.reshapes_before) reshape(devices, (plan.steps.empty() ? to : plan.from).slice_shape());
  auto step = plan.steps.begin();
  for (; step != plan.steps.end() && step->kind == Kind::concat; ++step) {
    devices = after_step(devices, *step, sizes_of(plan.from.device_matrix));
  }
  if (plan.reshapes_between) reshape(devices, plan.to.shape);
  for (; step != plan.steps.end(); ++step) {
    devices = after_step(devices, *step, sizes_of(plan.to.device_matrix));
  }
  if (plan.reshapes_after) reshape(devices, to.slice_shape());
  return devices;
}

class RandomLayouts {
 public:
  std::pair<GridLayout, GridLayout> next_pair() {
    const std::vector<Sizes> device_factors{{},     {2},       {2, 2}, {2, 2, 2}, {2, 2, 2, 2},
                                            {2, 3}, {2, 2, 3}, {3, 3}, {2, 5}};
    const Sizes& devices = device_factors[below(device_factors.size())];
    Sizes elements = below(8) == 0 ? Sizes() : devices;
    for (std::size_t extra = below(5); extra > 0; --extra)
      elements.push_back(below(5) == 0 ? 3 : 2);
    if (below(50) == 0) elements.push_back(0);
    const Extents shape = spread(elements);
    GridLayout from = grid_layout_of(spread(devices), shape);
    const Extents grid = below(3) == 0 ? from.device_matrix : spread(devices);
    return {std::move(from), grid_layout_of(grid, below(2) == 0 ? shape : spread(elements))};
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  // Up to four sizes with this product, of which some may be 1.
  Extents spread(const Sizes& factors) {
    Extents sizes(factors.empty() ? below(3) : 1 + below(4), 1);
    for (const std::int64_t factor : factors) sizes[below(sizes.size())] *= factor;
    return sizes;
  }

  GridLayout grid_layout_of(const Extents& grid, const Extents& shape) {
    GridLayout layout{grid, Extents(shape.size(), GridLayout::kWhole), shape};
    for (std::size_t axis = 0; axis < grid.size() && !shape.empty(); ++axis) {
      for (std::size_t tries = below(6); tries > 0; --tries) {
        const std::size_t dimension = below(shape.size());
        if (layout.tensor_map[dimension] >= 0 || shape[dimension] % grid[axis] != 0) continue;
        layout.tensor_map[dimension] = grid.size() - 1 - axis;
        break;
      }
    }
    return layout;
  }

  std::mt19937_64 random_{1};
};

void count_features(const Redistribution& plan, std::map<std::string_view, int>& counts) {
  for (const RedistributionStep& step : plan.steps) ++counts[name_of(step.kind)];
  counts["not expandable"] += !plan.is_expandable && !plan.steps.empty();
  counts["reshape before"] += plan.reshapes_before;
  counts["reshape between"] += plan.reshapes_between;
  counts["reshape after"] += plan.reshapes_after;
  counts["five steps"] += plan.steps.size() >= 5;
  counts["no elements"] += plan.from.elements() == 0;
  counts["one element"] += plan.from.elements() == 1;
  counts["one device"] += plan.from.device_matrix.empty();
}

TEST(Redistribution, LeavesEverySimulatedDeviceWithItsSlice) {
  RandomLayouts layouts;
  std::map<std::string_view, int> counts;
  const int cases = case_count(10'000);
  for (int pair = 0; pair < cases; ++pair) {
    const auto [from, to] = layouts.next_pair();
    expect_valid(from);
    expect_valid(to);
    const Devices start = slices_of(from);
    const Devices goal = slices_of(to);
    for (const bool uses_all_to_all : {false, true}) {
      const Redistribution plan = redistribute(from, to, {uses_all_to_all, pair % 4 == 0});
      ASSERT_TRUE(after_plan(start, plan, to) == goal)
          << "pair " << pair << ", all-to-all " << uses_all_to_all;
      ASSERT_TRUE(uses_all_to_all ||
                  std::ranges::count(plan.steps, Kind::permute, &RedistributionStep::kind) == 0);
      count_features(plan, counts);
    }
  }
  EXPECT_THAT(counts, testing::SizeIs(11));
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::_, testing::Gt(cases / 200))));
}

}  // namespace
}  // namespace shardwright
