#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "cost/time/resharding_planner.h"
#include "support/device_arrays.h"

namespace shardwright {
namespace {

constexpr int kElementBytes = 2;

Array zeros_like(Array array) {
  std::ranges::fill(array.values, 0);
  return array;
}

// A tensor on the devices of a mesh. A step sees only the arrays of a device's group.
class Simulation {
 public:
  Simulation(const Mesh& mesh, const Shape& shape, const Layout& layout, std::mt19937_64& random)
      : whole_(index_array(shape)), layout_(layout) {
    for (const Mesh::Axis& axis : mesh.axes()) grid_.push_back(axis.size);
    const std::vector<Array> terms =
        random_terms(peers(0, layout.axes_of(Layout::kPartial)).size(), random);
    for (std::int64_t device = 0; device < product(grid_); ++device) {
      arrays_.push_back(
          slice_of(terms[place_in_group(device, layout.axes_of(Layout::kPartial))], device));
    }
  }

  const Layout& layout() const { return layout_; }

  void take(const PlannedStep& step) {
    const AxisSet axes = step.transfer.axes;
    const std::size_t first_axis = listed(axes).at(0);
    const Layout::Role from = layout_.role_of(first_axis);
    const Layout::Role to = step.result.role_of(first_axis);
    EXPECT_EQ(layout_.with(axes, from), layout_);
    EXPECT_EQ(layout_.with(axes, to), step.result);
    std::vector<Array> next;
    for (std::int64_t device = 0; device < product(grid_); ++device) {
      next.push_back(step.transfer.collective == Collective::local
                         ? after_local_step(device, axes, from, to)
                         : after_collective(device, step.transfer, from, to));
    }
    arrays_ = std::move(next);
    layout_ = step.result;
  }

  // Each group of partial sums adds up to its slice, and copies are equal term by term.
  bool matches_layout() const {
    for (std::int64_t device = 0; device < product(grid_); ++device) {
      if (summed(arrays_of_group(device, layout_.axes_of(Layout::kPartial))) !=
              slice_of(whole_, device) ||
          arrays_[device] != arrays_[peers(device, layout_.axes_of(Layout::kCopies)).front()]) {
        return false;
      }
    }
    return true;
  }

  double largest_bytes() const {
    std::size_t elements = 0;
    for (const Array& array : arrays_) elements = std::max(elements, array.values.size());
    return static_cast<double>(elements * kElementBytes);
  }

  bool is_uneven() const { return arrays_.front().shape != arrays_.back().shape; }

 private:
  std::vector<std::size_t> listed(AxisSet axes) const {
    std::vector<std::size_t> list;
    for (std::size_t axis = 0; axis < grid_.size(); ++axis) {
      if (contains(axes, axis)) list.push_back(axis);
    }
    return list;
  }

  std::vector<std::int64_t> peers(std::int64_t device, AxisSet axes) const {
    return peers_of(device, grid_, listed(axes));
  }

  std::size_t place_in_group(std::int64_t device, AxisSet axes) const {
    const std::vector<std::int64_t> group = peers(device, axes);
    return std::ranges::find(group, device) - group.begin();
  }

  std::vector<Array> arrays_of_group(std::int64_t device, AxisSet axes) const {
    std::vector<Array> arrays;
    for (const std::int64_t peer : peers(device, axes)) arrays.push_back(arrays_[peer]);
    return arrays;
  }

  std::vector<Array> random_terms(std::size_t count, std::mt19937_64& random) const {
    std::vector<Array> terms(count, whole_);
    for (std::size_t term = 1; term < count; ++term) {
      for (std::size_t i = 0; i < whole_.values.size(); ++i) {
        terms[term].values[i] = static_cast<std::int64_t>(random() % 1'000'000);
        terms[0].values[i] -= terms[term].values[i];
      }
    }
    return terms;
  }

  // The axes cut the tensor in turn, the major one first.
  Array own_piece(Array array, std::int64_t device, AxisSet axes, Layout::Role dimension) const {
    for (const std::size_t axis : listed(axes)) {
      array = piece_of(array, dimension, coordinates_of(device, grid_)[axis], grid_[axis]);
    }
    return array;
  }

  // Follows the definition of a layout, and none of the code under test.
  Array slice_of(Array array, std::int64_t device) const {
    for (Layout::Role dimension = 0; dimension < std::ssize(whole_.shape); ++dimension) {
      array = own_piece(array, device, layout_.axes_of(dimension), dimension);
    }
    return array;
  }

  // A local step must not use any other device's values.
  Array after_local_step(std::int64_t device, AxisSet axes, Layout::Role from,
                         Layout::Role to) const {
    const Array& own = arrays_[device];
    if (to != Layout::kPartial) return own_piece(own, device, axes, to);
    if (from == Layout::kCopies) return place_in_group(device, axes) == 0 ? own : zeros_like(own);
    std::vector<Array> padded;
    for (const std::int64_t peer : peers(device, axes)) {
      padded.push_back(peer == device ? own : zeros_like(arrays_[peer]));
    }
    return concatenated(padded, from);
  }

  Array after_collective(std::int64_t device, const Transfer& transfer, Layout::Role from,
                         Layout::Role to) const {
    const auto is = [&](Collective collective) { return transfer.collective == collective; };
    std::vector<Array> received = arrays_of_group(device, transfer.axes);
    if (is(Collective::all_to_all) || is(Collective::reduce_scatter)) {
      for (Array& array : received) array = own_piece(array, device, transfer.axes, to);
    }
    return is(Collective::all_reduce) || is(Collective::reduce_scatter)
               ? summed(received)
               : concatenated(received, from);
  }

  Sizes grid_;
  Array whole_;
  Layout layout_;
  std::vector<Array> arrays_;
};

Network random_network(std::mt19937_64& random) {
  std::vector<Mesh::Axis> axes(1 + random() % 3);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis] = {std::string(1, static_cast<char>('a' + axis)),
                  static_cast<std::int64_t>(1 + random() % (axes.size() == 3 ? 3 : 5))};
  }
  Cluster cluster;
  cluster.levels = {{"node", static_cast<std::int64_t>(1 + random() % 6), 100, 0.01},
                    {"network", Cluster::kAllDevices, 10, 0.1}};
  // The clusters range from one where only bytes count to one where only the collectives' number
  // does.
  cluster.launch_seconds = random() % 2 == 0 ? 1e-3 : 100;
  return {Mesh(axes), cluster};
}

Shape random_shape(std::mt19937_64& random) {
  Shape shape(random() % 4);
  for (std::int64_t& size : shape)
    size = static_cast<std::int64_t>(1 + random() % (shape.size() == 3 ? 7 : 19));
  return shape;
}

void run_path(const ReshardingPlanner& planner, Simulation tensor, const Layout& end,
              std::map<std::string_view, int>& counts) {
  const LayoutId start_id = planner.id_of(tensor.layout());
  double seconds = 0;
  for (const PlannedStep& step : planner.steps(start_id, planner.id_of(end))) {
    const double bytes_before = tensor.largest_bytes();
    tensor.take(step);
    ASSERT_TRUE(tensor.matches_layout()) << "after " << name_of(step.transfer.collective);
    EXPECT_EQ(step.transfer.bytes, std::max(bytes_before, tensor.largest_bytes()));
    seconds += step.seconds;
    ++counts[name_of(step.transfer.collective)];
    counts["uneven"] += tensor.is_uneven();
    counts["several axes"] += (step.transfer.axes & (step.transfer.axes - 1)) != 0;
  }
  EXPECT_EQ(tensor.layout(), end);
  EXPECT_TRUE(tensor.matches_layout());
  EXPECT_EQ(seconds, planner.fastest_from(start_id)->at(planner.id_of(end)).seconds);
}

TEST(ReshardingPlanner, LeavesEverySimulatedDeviceWithItsPiece) {
  std::mt19937_64 random(1);
  std::map<std::string_view, int> counts;
  for (int tensor = 0; tensor < 600; ++tensor) {
    const Network network = random_network(random);
    const Shape shape = random_shape(random);
    SCOPED_TRACE(network.mesh().to_string() + " " + testing::PrintToString(shape));
    const ReshardingPlanner planner(shape, kElementBytes, network);
    const std::vector<Layout> layouts = all_layouts(shape, network.mesh(), true, 1000);
    for (int pair = 0; pair < 10; ++pair) {
      const Layout& start = layouts[random() % layouts.size()];
      const Layout& end = layouts[random() % layouts.size()];
      run_path(planner, Simulation(network.mesh(), shape, start, random), end, counts);
      ASSERT_FALSE(HasFailure());
    }
  }
  EXPECT_THAT(counts, testing::SizeIs(kCollectiveCount + 2));
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::_, testing::Gt(100))));
}

}  // namespace
}  // namespace shardwright
