#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "layout/layout.h"
#include "model/analysis/batching.h"

// A kind is the signature of a node or an edge. Nodes or edges of one kind have the same strategies
// and costs, so these are computed once, however many layers repeat them. All sizes are for one
// micro-batch.
namespace shardwright {

using KindId = std::uint32_t;

struct Operand {
  Shape view;
  double element_bytes = 0;
  bool has_gradient = false;
  bool is_kept = false;  // The backward pass needs it.
  bool is_weight = false;
  std::vector<Layout> pinned = {};  // The layouts that a pin allows; empty without a pin.
  // If layouts must be portable: how many parts of the view make up each dimension of the tensor.
  std::vector<std::uint8_t> part_counts = {};
  // Set for labels or masks whose tokens are merged into one dimension. If the part that a device
  // needs is not contiguous, it holds a larger piece that is, and the kernel picks from that.
  bool may_be_coarser = false;

  std::int64_t bytes_of(std::int64_t elements) const {
    return whole_bytes(elements, element_bytes);
  }
  std::int64_t elements_in(std::int64_t bytes) const {
    return static_cast<std::int64_t>(static_cast<double>(bytes) / element_bytes);
  }
  auto operator<=>(const Operand&) const = default;
};

// What an operation multiplies and adds.
struct Arithmetic {
  std::vector<Rule::Dimension> products;  // The loops around each multiply-add.
  double unmasked_share = 1;              // The share of the products that a mask leaves.
  double element_bytes = 0;
  double backward_passes = 0;  // The backward pass's work, as a multiple of the forward's.
  // The mean number of keys that a query of attention reads, if the cost model counts them.
  double keys_per_query = 0;
  double serial_steps = 1;  // As in Rule. Each takes at least a kernel's least time.

  auto operator<=>(const Arithmetic&) const = default;
};

// A mixture of experts. Along some of the axes that split its tokens the experts may be split too,
// and each token then travels to its expert and back.
struct Experts {
  std::int64_t count = 0;
  std::vector<std::uint32_t> stacked_inputs;
  Rule::Dimension tokens;  // The loops over the tokens and each token's chosen experts.
  // The loops of each intermediate tensor. The first is the tokens as they arrive at the experts.
  std::vector<Rule::Dimension> activations;

  auto operator<=>(const Experts&) const = default;
};

// A pin on a tensor that is made and read inside one kernel.
struct InnerPin {
  Rule::Operand factors;
  std::vector<Layout> layouts;

  auto operator<=>(const InnerPin&) const = default;
};

// The two loops over the query heads of grouped attention (key_heads.h).
struct GroupedHeads {
  FactorId key_heads = 0;
  FactorId group = 0;  // The query heads of one key head.

  auto operator<=>(const GroupedHeads&) const = default;
};

enum class NodeRole : std::uint8_t {
  operation,
  parameter,  // A weight as it is stored, with its gradient and optimizer state.
  tensor,     // An input or output of the model, or a tensor that several operations read.
};

struct NodeKind {
  NodeRole role = NodeRole::operation;
  // An operation has its inputs and then its outputs here. Any other node has its one tensor.
  std::vector<Operand> operands;
  bool can_recompute = false;
  std::vector<Batching::Marks> marks = {};  // For each factor, or each of the tensor's dimensions.

  // Only operations use these fields.
  Rule rule = {};
  Work work = Work::none;
  Arithmetic arithmetic = {};
  std::optional<Experts> experts = {};
  std::optional<GroupedHeads> grouped_heads = {};
  bool is_fused = false;
  bool is_matmul = false;
  bool combines_results = false;  // As in OperatorType.
  // The last two dimensions of both inputs of a MatMul, if its slices must be aligned.
  std::vector<Rule::Dimension> aligned = {};
  std::vector<InnerPin> inner_pins = {};
  bool is_loss = false;
  // A product with a weight, whose input another such product of its layer reads too: the
  // projections of queries, keys and values, for example.
  bool shares_its_input = false;
  // How many launches the host must make while the kernel runs. The host runs ahead of the device,
  // so the long products of a layer cover the launches of its short kernels.
  double launch_count = 0;

  // An operation of a named layer, or a tensor that is made and read in one.
  bool is_in_layer = false;

  // Only parameters and tensors use these.
  std::size_t gradient_count = 0;            // How many readers send a gradient.
  bool is_read_only_by_projections = false;  // Each reader `shares_its_input`.
  // The readers are one projection and its adapter. They count as one in `gradient_count`, so the
  // tensor may lie as the projection alone would have it.
  bool adds_adapter_gradient = false;
  // A waypoint is a pinned layout that a result passes through on the way to its only reader. It
  // holds nothing itself, so it is free if the producer or the reader has that layout anyway.
  bool is_waypoint = false;

  bool is_trained_weight() const { return role == NodeRole::parameter && operands[0].has_gradient; }
  auto operator<=>(const NodeKind&) const = default;
};

// A tensor's way from the node that has it to a node that reads it, and its gradient's way back.
struct EdgeKind {
  KindId source = 0;
  std::uint32_t source_operand = 0;
  KindId reader = 0;
  std::uint32_t reader_operand = 0;
  bool must_match = false;       // The tensor may not be resharded.
  bool is_within_layer = false;  // Both ends are recomputed, or neither.
  bool regathers = false;  // The tensor is kept at its source, and resharded again when needed.

  auto operator<=>(const EdgeKind&) const = default;
};

}  // namespace shardwright
