#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "layout/layout.h"
#include "model/analysis/batching.h"

// The signatures of nodes and edges. All that has the same signature has the same strategies and
// prices, so those are worked out once for each kind, however many layers repeat it. Sizes are
// those of one micro-batch.
namespace shardwright {

using KindId = std::uint32_t;

struct Operand {
  Shape view;
  int element_bytes = 0;
  bool has_gradient = false;
  bool is_kept = false;  // For the backward pass.
  bool is_weight = false;
  std::vector<Layout> pinned = {};  // Those that a pin allows, if there is one.
  // If layouts must be portable: how many parts of the view make up each dimension of the tensor.
  std::vector<std::uint8_t> part_counts = {};
  // Set for labels or masks whose tokens are merged into one dimension. If the part that a device
  // needs is not contiguous, it holds a larger piece that is, and the kernel picks from that.
  bool may_be_coarser = false;

  auto operator<=>(const Operand&) const = default;
};

// What an operation multiplies and adds.
struct Arithmetic {
  std::vector<Rule::Dimension> products;  // The loops around each multiply-add.
  double unmasked_share = 1;
  int element_bytes = 0;
  double backward_passes = 0;  // The backward pass, in forward passes.

  auto operator<=>(const Arithmetic&) const = default;
};

// A mixture of experts. Along some of the axes that split its tokens the experts may be split too,
// and each token then travels to its expert and back.
struct Experts {
  std::int64_t count = 0;
  std::vector<std::uint32_t> stacked_inputs;
  Rule::Dimension tokens;  // With their choices of experts.
  // What the products read and write on the way, from the tokens as they arrive.
  std::vector<Rule::Dimension> activations;

  auto operator<=>(const Experts&) const = default;
};

enum class NodeRole : std::uint8_t {
  operation,
  parameter,  // A weight as it is stored, with its gradient and optimizer state.
  tensor,     // An input or output of the model, or a tensor that several operations read.
};

struct NodeKind {
  NodeRole role = NodeRole::operation;
  // An operation's inputs and then its outputs; otherwise the one tensor.
  std::vector<Operand> operands;
  bool can_recompute = false;
  std::vector<Batching::Marks> marks = {};  // Of each factor, or of the one tensor's dimensions.

  // Of an operation.
  Rule rule = {};
  Work work = Work::none;
  Arithmetic arithmetic = {};
  std::optional<Experts> experts = {};
  bool is_fused = false;
  bool is_matmul = false;
  // If its slices must be aligned: the last two dimensions of both its inputs.
  std::vector<Rule::Dimension> aligned = {};

  // Of the others: how many readers send a gradient.
  std::size_t gradient_count = 0;

  auto operator<=>(const NodeKind&) const = default;
};

// A tensor's way from the node that has it to a node that reads it, and its gradient's way back.
struct EdgeKind {
  KindId source = 0;
  std::uint32_t source_operand = 0;
  KindId reader = 0;
  std::uint32_t reader_operand = 0;
  bool must_match = false;       // The tensor may not be moved.
  bool is_within_layer = false;  // Both ends are recomputed, or neither.

  auto operator<=>(const EdgeKind&) const = default;
};

}  // namespace shardwright
