#include <map>
#include <set>

#include "layout/resharding.h"
#include "support/files.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

TEST(Mesh, ParsesNamedAxes) {
  const Mesh mesh = Mesh::parse("data=32, one = 1,model=8");
  EXPECT_EQ(mesh.to_string(), "data=32,one=1,model=8");
  EXPECT_EQ(mesh.device_count(), 256);
  EXPECT_EQ(mesh.axes_above_one(), 0b101);
}

TEST(Mesh, NamesWhatIsMalformed) {
  const std::map<std::string, std::string> causes{{"", "an axis is empty"},
                                                  {"data", "'data' has no '='"},
                                                  {"data=4,", "an axis is empty"},
                                                  {"data=x", "the size of 'data' is 'x'"},
                                                  {"data=0", "less than 1"},
                                                  {"data=2.5", "not a number of devices"},
                                                  {"=4", "no name"},
                                                  {"a=2,a=2", "two axes are named 'a'"},
                                                  {"a+b=2", "the name 'a+b'"},
                                                  {"a=65536,b=65536", "more than 1048576 devices"}};
  for (const auto& entry : causes) {
    EXPECT_THAT(error_of([&] { Mesh::parse(entry.first); }), HasSubstr(entry.second));
  }
}

TEST(Layout, AnUnevenSplitCostsItsLargestPiece) {
  const std::vector<std::int64_t> shape{50257, 768};
  EXPECT_EQ(piece_elements(shape, Layout().with(0b11, 0), Mesh::parse("a=4,b=2")), 6283 * 768);
}

TEST(Layout, NeverCutsADimensionFinerThanItsElements) {
  // Each of the two axes holds copies or splits one of two dimensions, but not both the first.
  EXPECT_EQ(all_layouts(std::vector<std::int64_t>{4, 64}, Mesh::parse("a=4,b=2"), false, 99).size(),
            8);
}

TEST(Layout, PartsMergeOnlyIntoAContiguousCut) {
  const Mesh mesh = Mesh::parse("a=4,b=2");
  const auto merged = [&](SplitPart major, SplitPart minor) {
    return merge_parts(std::array{major, minor}, mesh);
  };
  EXPECT_EQ(merged({8, 0b11}, {6, 0}), 0b11);
  EXPECT_EQ(merged({4, 0b01}, {6, 0b10}), 0b11);
  EXPECT_EQ(merged({8, 0b01}, {6, 0b10}),
            std::nullopt);  // Two rows each, so half of each is strided.
  EXPECT_EQ(merged({2, 0b10}, {8, 0b01}), std::nullopt);  // Against the mesh's order.
  EXPECT_EQ(merged({6, 0b01}, {8, 0}), std::nullopt);     // Uneven.
}

// The elements of a 12 x 12 matrix that a device has, on the mesh a=2,b=3,c=2.
std::set<int> elements_on(const std::array<int, 3>& device, const Layout& layout) {
  constexpr std::array kSizes{2, 3, 2};
  std::array start{0, 0};
  std::array length{12, 12};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const Layout::Role role = layout.role_of(axis);
    if (role < 0) continue;
    length[role] /= kSizes[axis];
    start[role] += device[axis] * length[role];
  }
  std::set<int> elements;
  for (int i = 0; i < length[0] * length[1]; ++i) {
    elements.insert((start[0] + i / length[1]) * 12 + start[1] + i % length[1]);
  }
  return elements;
}

// What the devices that differ from the last one only along `axes` have between them.
std::set<int> elements_of_group(AxisSet axes, const Layout& layout) {
  std::set<int> elements;
  for (int id = 0; id < 12; ++id) {
    elements.merge(elements_on({contains(axes, 0) ? id / 6 : 1, contains(axes, 1) ? id / 2 % 3 : 2,
                                contains(axes, 2) ? id % 2 : 1},
                               layout));
  }
  return elements;
}

TEST(Steps, OnlyExchangeWhatTheGroupAlreadyHas) {
  const Mesh mesh = Mesh::parse("a=2,b=3,c=2");
  const std::vector<std::int64_t> shape{12, 12};
  std::set<Collective> seen;
  for (const Layout& layout : all_layouts(shape, mesh, true, 1000)) {
    for (const ReshardingStep& step : steps_from(layout, shape, mesh)) {
      ASSERT_EQ(elements_of_group(step.axes, step.result), elements_of_group(step.axes, layout));
      seen.insert(step.collective);
    }
  }
  EXPECT_EQ(seen.size(), kCollectiveCount);
}

}  // namespace
}  // namespace shardwright
