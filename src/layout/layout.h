#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>

#include "layout/mesh.h"

namespace shardwright {

// How a tensor lies on a mesh. Each axis splits one dimension, holds partial sums, or holds copies.
// Axes that share a dimension split it in mesh order, major first.
class Layout {
 public:
  // What an axis does: the number of a dimension, or one of these.
  using Role = int;
  static constexpr Role kCopies = -1;
  static constexpr Role kPartial = -2;
  static constexpr Role kLastRole = 253;  // A byte holds the roles up to this, and the two above.

  Role role_of(std::size_t axis) const { return roles_[axis] + kPartial; }

  Layout with(AxisSet axes, Role role) const {
    Layout result = *this;
    for (std::size_t axis = 0; axes >> axis != 0; ++axis) {
      if (contains(axes, axis)) result.roles_[axis] = static_cast<std::uint8_t>(role - kPartial);
    }
    return result;
  }

  // For kCopies, the result includes axes that the mesh lacks.
  AxisSet axes_of(Role role) const {
    AxisSet axes = 0;
    for (std::size_t axis = 0; axis < roles_.size(); ++axis) {
      if (role_of(axis) == role) axes |= only(axis);
    }
    return axes;
  }

  // This layout after its partial sums have been added up.
  Layout reduced() const { return with(axes_of(kPartial), kCopies); }

  auto operator<=>(const Layout&) const = default;
  friend std::size_t hash_value(const Layout& layout) {
    const std::string_view bytes(reinterpret_cast<const char*>(layout.roles_.data()),
                                 layout.roles_.size());
    return std::hash<std::string_view>{}(bytes);
  }

 private:
  using Roles = std::array<std::uint8_t, Mesh::kMostAxes>;
  Roles roles_ = [] {
    Roles all_copies{};
    all_copies.fill(kCopies - kPartial);
    return all_copies;
  }();
};

// The elements in the largest piece. Each axis in turn cuts pieces of ceil(n/k) elements, so the
// last pieces may be shorter.
std::int64_t piece_elements(std::span<const std::int64_t> shape, const Layout& layout,
                            const Mesh& mesh);

// Whether no dimension is cut into more pieces than it has elements.
bool can_split(std::span<const std::int64_t> shape, const Layout& layout, const Mesh& mesh);

// Whether every dimension is cut into equal pieces.
bool is_even(std::span<const std::int64_t> shape, const Layout& layout, const Mesh& mesh);

// One of the parts that make up a dimension, and the axes that split it.
struct SplitPart {
  std::int64_t size = 1;
  AxisSet axes = 0;
};
// The parts, major first, form one dimension. Returns the axes that split it, or nothing if the
// result is not one contiguous cut in mesh order.
std::optional<AxisSet> merge_parts(std::span<const SplitPart> parts, const Mesh& mesh);

// For each dimension of a shape, the parts that a view makes of it.
std::vector<std::vector<SplitPart>> parts_by_dimension(std::span<const std::int64_t> shape,
                                                       std::span<const std::int64_t> view,
                                                       const Layout& layout);

// Every layout that `can_split` accepts, with or without partial sums. The first is all copies.
// Dimensions past kLastRole stay whole. If there are more than `limit`, only `limit` + 1 are
// returned.
std::vector<Layout> all_layouts(std::span<const std::int64_t> shape, const Mesh& mesh,
                                bool with_partial_sums, std::size_t limit);

}  // namespace shardwright
