#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/interner.h"
#include "cost/memory_kind.h"
#include "cost/step/analysis.h"
#include "problem/problem.h"

namespace shardwright {

// Makes a live range depend on whether its node, or its edge's reader, is recomputed.
enum class When : std::uint8_t { always, if_stored, if_recomputed };

constexpr bool applies(When when, bool is_recomputed) {
  return when != (is_recomputed ? When::if_stored : When::if_recomputed);
}

// Something that is in memory during the time points [begin, end).
template <class What>
struct LiveRange {
  TimePoint begin = 0;
  TimePoint end = 0;
  What what{};
  MemoryKind kind = MemoryKind::buffers;
  When when = When::always;
  std::uint32_t count = 1;  // In a pipeline, each micro-batch in flight has a copy.
};

// A node holds a piece of one of its operands, or one of these.
inline constexpr std::uint32_t kOptimizerState = std::numeric_limits<std::uint32_t>::max();
inline constexpr std::uint32_t kWeightGradient = kOptimizerState - 1;
// What a kernel makes beside its operands: the experts' activations, the scores of eager attention,
// or a loss's copies of the logits.
inline constexpr std::uint32_t kInnerTensors = kOptimizerState - 2;

// What an edge holds: the buffers in use while the tensor is resharded, the resharded copy, and the
// buffers for the gradient. All are empty if both ends have the same layout.
enum class EdgeBuffer : std::uint8_t { forward_peak, resharded_copy, backward_peak };
inline constexpr std::size_t kEdgeBufferCount = 3;

// One step of training or inference as the nodes and edges of a problem, with the lifetime of all
// that they hold, but without strategies. The first nodes are the kernels.
struct StepGraph {
  struct Node {
    KindId kind = 0;
    std::uint32_t subject = 0;  // A tensor, or a kernel's last operator.
    std::vector<LiveRange<std::uint32_t>> live_ranges = {};
  };
  struct Link {
    KindId kind = 0;
    NodeId source = 0;
    NodeId reader = 0;
    TensorId tensor = 0;
    Dataflow::Read read;  // If the reader is a kernel: its first member that reads the tensor.
    std::vector<LiveRange<EdgeBuffer>> live_ranges = {};
  };
  // An operand of a node.
  struct Place {
    NodeId node = 0;
    std::uint32_t operand = 0;
  };

  // How a node reaches the parts of a pipeline other than its own.
  struct Crossing {
    struct Send {
      std::uint32_t operand = 0;
      std::uint32_t part = 0;  // It comes to this part from the one before.
    };

    std::vector<Send> sends;
    // For a weight or an input: a part of each other stage that holds it.
    std::vector<std::uint32_t> copies;
  };

  Interner<NodeKind> node_kinds;
  Interner<EdgeKind> edge_kinds;
  std::vector<Node> nodes;
  std::vector<Link> edges;
  TimePoint step_count = 0;
  NodeId kernel_count = 0;
  std::vector<NodeId> layer_starts;  // The first kernel of each layer that can be recomputed.
  // Where the readers of each root tensor find it. Constants have no place.
  std::vector<std::optional<Place>> places;
  std::vector<TimePoint> backward_starts = {};  // See ExecutionOrder.

  // These three are empty until the step is cut into stages (staging.h).
  std::vector<std::uint32_t> parts = {};  // By node.
  std::map<NodeId, Crossing> crossings = {};
  std::vector<TimePoint> stage_starts = {};  // Each stage's first time point, and then step_count.

  std::uint32_t part_of(NodeId node) const { return parts.empty() ? 0 : parts[node]; }
  const NodeKind& kind_of(NodeId node) const { return node_kinds[nodes[node].kind]; }
};

StepGraph build_step_graph(const Analysis& analysis);

}  // namespace shardwright
