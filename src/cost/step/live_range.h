#pragma once

#include <cstdint>
#include <limits>

#include "cost/memory_kind.h"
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

using NodeRange = LiveRange<std::uint32_t>;
using EdgeRange = LiveRange<EdgeBuffer>;

}  // namespace shardwright
