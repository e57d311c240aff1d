#pragma once

#include "planner/relaxation/block_chain.h"

namespace shardwright {

// What the blocks of a chain take at least, under any strategies and wherever the cuts are.
class ChainFloors {
 public:
  // The model must outlive it.
  ChainFloors(const TimeModel& model, const BlockChain& chain);

  std::size_t block_count() const { return inlets_.size(); }
  // The least time of each pass through a run of blocks.
  Totals passes_of_blocks(std::size_t first_block, std::size_t end_block) const;
  // For a part that begins with this block: receiving its largest input, in the smallest shards.
  Totals receiving(std::size_t block, const Schedule& schedule, std::uint32_t part) const;

 private:
  struct Inlet {
    double bytes = 0;
    bool has_gradient = false;
  };

  const TimeModel& model_;
  std::vector<Totals> passes_before_{1};
  std::vector<std::optional<Inlet>> inlets_;
};

}  // namespace shardwright
