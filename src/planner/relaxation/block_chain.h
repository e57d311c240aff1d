#pragma once

#include <optional>
#include <vector>

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

// A model as a chain of blocks. A block is a sequence of segments, as a rule of one, and equal
// segments share one pattern. Each segment is tied to the one before by its largest input alone.
// For any other tensor from outside it has a stand-in, which may take any layout at no cost. So the
// chain is a relaxation of the model.
struct BlockChain {
  // One of the things that a node or an edge holds, as in its live ranges.
  struct HeldItem {
    std::uint32_t what = 0;
    When when = When::always;
    MemoryKind kind = MemoryKind::buffers;

    auto operator<=>(const HeldItem&) const = default;
  };
  using Held = std::vector<HeldItem>;

  struct Node {
    KindId kind = 0;
    bool is_stand_in = false;
    Held state = {};
    Held saved = {};

    auto operator<=>(const Node&) const = default;
    static auto fields(auto& self) {
      return std::tie(self.kind, self.is_stand_in, self.state, self.saved);
    }
  };

  struct Edge {
    KindId kind = 0;
    std::uint32_t source = 0;
    std::uint32_t reader = 0;
    Held saved = {};

    auto operator<=>(const Edge&) const = default;
    static auto fields(auto& self) {
      return std::tie(self.kind, self.source, self.reader, self.saved);
    }
  };

  struct Pattern {
    std::vector<Node> nodes;  // The stand-ins come last.
    std::vector<Edge> edges;
    // The stand-in for the outlet of the segment before, and the operand that it hands on.
    std::optional<std::uint32_t> inlet;
    std::uint32_t inlet_operand = 0;
    std::optional<std::uint32_t> outlet;

    auto operator<=>(const Pattern&) const = default;
    static auto fields(auto& self) {
      return std::tie(self.nodes, self.edges, self.inlet, self.inlet_operand, self.outlet);
    }
  };

  // Collective. The model must not be cut.
  explicit BlockChain(const TimeModel& model, const Communicator& ranks = {});

  std::size_t block_count() const { return block_sequences.size(); }
  std::span<const std::uint32_t> patterns_of(std::size_t block) const {
    return sequences[block_sequences[block]];
  }

  Interner<Pattern> patterns;
  Interner<std::vector<std::uint32_t>> sequences;  // Of patterns.
  std::vector<std::uint32_t> block_sequences;      // By block.
  PackedGroups nodes;  // By block, in the order of its patterns', without the stand-ins.
};

}  // namespace shardwright
