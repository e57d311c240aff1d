#include "layout/layout.h"

namespace shardwright {

std::int64_t piece_elements(std::span<const std::int64_t> shape, const Layout& layout,
                            const Mesh& mesh) {
  std::int64_t elements = 1;
  for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
    const std::int64_t pieces = mesh.size_of(layout.axes_of(static_cast<Layout::Role>(dimension)));
    elements *= (shape[dimension] + pieces - 1) / pieces;
  }
  return elements;
}

bool can_split(std::span<const std::int64_t> shape, const Layout& layout, const Mesh& mesh) {
  for (std::size_t axis = 0; axis < mesh.axis_count(); ++axis) {
    const Layout::Role role = layout.role_of(axis);
    if (role >= 0 && mesh.size_of(layout.axes_of(role)) > shape[role]) return false;
  }
  return true;
}

bool is_even(std::span<const std::int64_t> shape, const Layout& layout, const Mesh& mesh) {
  for (Layout::Role dimension = 0; dimension < std::ssize(shape); ++dimension) {
    if (shape[dimension] % mesh.size_of(layout.axes_of(dimension)) != 0) return false;
  }
  return true;
}

std::optional<AxisSet> merge_parts(std::span<const SplitPart> parts, const Mesh& mesh) {
  if (parts.size() == 1) return parts[0].axes;
  AxisSet merged = 0;
  bool leading_parts_are_single = true;
  for (const SplitPart& part : parts) {
    const std::int64_t pieces = mesh.size_of(part.axes);
    if (part.axes != 0 && (!leading_parts_are_single || part.size % pieces != 0 ||
                           !are_minor_to(part.axes, merged))) {
      return std::nullopt;
    }
    leading_parts_are_single = leading_parts_are_single && pieces == part.size;
    merged |= part.axes;
  }
  return merged;
}

std::vector<std::vector<SplitPart>> parts_by_dimension(std::span<const std::int64_t> shape,
                                                       std::span<const std::int64_t> view,
                                                       const Layout& layout) {
  std::vector<std::vector<SplitPart>> dimensions;
  Layout::Role next = 0;
  for (const std::int64_t size : shape) {
    std::vector<SplitPart>& parts = dimensions.emplace_back();
    for (std::int64_t covered = 1; parts.empty() || covered < size; ++next) {
      parts.push_back({view[next], layout.axes_of(next)});
      covered *= view[next];
    }
  }
  return dimensions;
}

std::vector<Layout> all_layouts(std::span<const std::int64_t> shape, const Mesh& mesh,
                                bool with_partial_sums, std::size_t limit) {
  std::vector<Layout> layouts{Layout()};
  for (std::size_t axis = 0; axis < mesh.axis_count(); ++axis) {
    if (!contains(mesh.axes_above_one(), axis)) continue;
    const std::size_t count_before = layouts.size();
    for (Layout::Role role = Layout::kPartial;
         role < std::ssize(shape) && role <= Layout::kLastRole; ++role) {
      if (role >= 0 ? shape[role] < 2 : role == Layout::kCopies || !with_partial_sums) continue;
      for (std::size_t i = 0; i < count_before; ++i) {
        const Layout layout = layouts[i].with(only(axis), role);
        if (can_split(shape, layout, mesh)) layouts.push_back(layout);
        if (layouts.size() > limit) return layouts;
      }
    }
  }
  return layouts;
}

}  // namespace shardwright
