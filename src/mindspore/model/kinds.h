#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "mindspore/model/families.h"
#include "model/graph/tensor.h"

// A NodeKind is the signature of a node: all that its candidates and their costs depend on. Nodes
// of one kind share their tables.
namespace shardwright::mindspore {

// An axis of the operator's device matrix. A strategy gives each a cut.
struct GridAxis {
  enum class Freedom : std::uint8_t { whole, if_pinned, searched };

  std::int64_t size = 1;  // The cut divides this.
  Freedom freedom = Freedom::whole;

  auto operator<=>(const GridAxis&) const = default;
};

inline constexpr int kNoAxis = -1;

struct Operand {
  Shape shape;
  std::vector<int> axes;  // For each dimension the grid axis that cuts it, from the left.
  int element_bytes = 0;
  bool is_parameter = false;
  int copies_held = 0;  // How many copies of it count towards the node's memory.

  auto operator<=>(const Operand&) const = default;
};

struct NodeKind {
  Family family = Family::by_rule;
  std::vector<GridAxis> grid;
  std::vector<Operand> inputs;  // The inputs that hold data, without those that act as attributes.
  std::vector<Operand> outputs;
  std::optional<std::vector<Shape>> pin = {};
  bool is_cross_batch = false;
  std::size_t gather_axis = 0;

  auto operator<=>(const NodeKind&) const = default;
};

}  // namespace shardwright::mindspore
