#include "mindspore/layout/unification.h"

#include <algorithm>
#include <boost/container/static_vector.hpp>

// A grid or a shape is the same thing as the set of its running products, here called marks, and
// splitting an axis or a dimension adds a mark. A cut ties a stretch of the grid's marks to a
// stretch of the shape's, so marks are copied across the cuts of both layouts until none is new.
namespace shardwright {
namespace {

// 64 entries are enough, since each at least doubles a product that fits in 63 bits.
template <class Element>
using ShortList = boost::container::static_vector<Element, 64>;

// Running products, rising from 1, each of which divides the next.
class Marks {
 public:
  std::size_t count() const { return marks_.size(); }
  std::int64_t operator[](std::size_t index) const { return marks_[index]; }

  // The index of the first mark that is at least `value`.
  std::size_t index_of(std::int64_t value) const {
    return std::ranges::lower_bound(marks_, value) - marks_.begin();
  }

  // False if the marks would no longer divide each other.
  [[nodiscard]] bool add(std::int64_t mark) {
    const std::size_t index = index_of(mark);
    if (index < count() && marks_[index] == mark) return true;
    if (mark % marks_[index - 1] != 0 || (index < count() && marks_[index] % mark != 0))
      return false;
    marks_.insert(marks_.begin() + index, mark);
    return true;
  }

  [[nodiscard]] bool add_running_products(const Extents& sizes) {
    std::int64_t product = 1;
    for (const std::int64_t size : sizes) {
      product *= size;
      if (!add(product)) return false;
    }
    return true;
  }

  Extents factors() const {
    Extents sizes;
    for (std::size_t i = 1; i < count(); ++i) sizes.push_back(marks_[i] / marks_[i - 1]);
    return sizes;
  }

 private:
  ShortList<std::int64_t> marks_{1};
};

// A dimension that is cut into more than one piece, with the marks at which it and its axis begin.
struct Cut {
  std::int64_t grid_start = 1;
  std::int64_t shape_start = 1;
  std::int64_t pieces = 1;
};

ShortList<Cut> cuts_in(const GridLayout& layout) {
  ShortList<Cut> cuts;
  std::int64_t shape_start = 1;
  for (std::size_t dimension = 0; dimension < layout.shape.size(); ++dimension) {
    if (layout.cuts_of(dimension) > 1) {
      std::int64_t grid_start = 1;
      for (std::int64_t axis = layout.tensor_map[dimension] + 1;
           axis < std::ssize(layout.device_matrix); ++axis) {
        grid_start *= layout.axis_size(axis);
      }
      cuts.push_back({grid_start, shape_start, layout.cuts_of(dimension)});
    }
    shape_start *= layout.shape[dimension];
  }
  return cuts;
}

// Copies the marks that lie strictly inside a stretch. False if one does not fit.
bool copy_marks(const Marks& source, std::int64_t source_start, Marks& target,
                std::int64_t target_start, std::int64_t pieces) {
  for (std::size_t i = source.index_of(source_start) + 1; source[i] < source_start * pieces; ++i) {
    if (!target.add(source[i] / source_start * target_start)) return false;
  }
  return true;
}

class Refinement {
 public:
  // False if the pair is not expandable.
  bool find(const GridLayout& from, const GridLayout& to) {
    if (!add_marks_of(from) || !add_marks_of(to)) return false;
    from_cuts_ = cuts_in(from);
    to_cuts_ = cuts_in(to);
    for (std::size_t known = 0; known != mark_count();) {
      known = mark_count();
      if (!copy_across(from_cuts_) || !copy_across(to_cuts_)) return false;
    }
    return divide_evenly(from_cuts_) && divide_evenly(to_cuts_);
  }

  UnifiedLayouts layouts() const { return {layout_with(from_cuts_), layout_with(to_cuts_)}; }

 private:
  std::size_t mark_count() const { return grid_.count() + shape_.count(); }

  bool add_marks_of(const GridLayout& layout) {
    return grid_.add_running_products(layout.device_matrix) &&
           shape_.add_running_products(layout.shape);
  }

  bool copy_across(const ShortList<Cut>& cuts) {
    return std::ranges::all_of(cuts, [&](const Cut& cut) {
      return copy_marks(grid_, cut.grid_start, shape_, cut.shape_start, cut.pieces) &&
             copy_marks(shape_, cut.shape_start, grid_, cut.grid_start, cut.pieces);
    });
  }

  // Whether every refined dimension is divisible by its axis. Among the dimensions that one cut
  // turns into, only the last can differ in size from its axis, so only that one is checked.
  bool divide_evenly(const ShortList<Cut>& cuts) const {
    return std::ranges::all_of(cuts, [&](const Cut& cut) {
      const std::int64_t end = cut.shape_start * cut.pieces;
      return shape_[shape_.index_of(end)] % end == 0;
    });
  }

  GridLayout layout_with(const ShortList<Cut>& cuts) const {
    GridLayout layout{grid_.factors(), {}, shape_.factors()};
    if (layout.shape.empty()) layout.shape.push_back(1);
    layout.tensor_map.resize(layout.shape.size(), GridLayout::kWhole);
    for (const Cut& cut : cuts) {
      std::size_t dimension = shape_.index_of(cut.shape_start);
      for (std::size_t axis = grid_.index_of(cut.grid_start);
           grid_[axis] < cut.grid_start * cut.pieces; ++axis) {
        layout.tensor_map[dimension++] = layout.device_matrix.size() - 1 - axis;
      }
    }
    return layout;
  }

  Marks grid_;
  Marks shape_;
  ShortList<Cut> from_cuts_;
  ShortList<Cut> to_cuts_;
};

}  // namespace

std::optional<UnifiedLayouts> unify(const GridLayout& from, const GridLayout& to) {
  if (from.elements() == 0) {
    // An empty tensor has no elements to move, so any two layouts of it are the same.
    const GridLayout empty = normal_form({{from.device_count()}, {GridLayout::kWhole}, {0}});
    return UnifiedLayouts{empty, empty};
  }
  Refinement refinement;
  if (!refinement.find(from, to)) return std::nullopt;
  return refinement.layouts();
}

}  // namespace shardwright
