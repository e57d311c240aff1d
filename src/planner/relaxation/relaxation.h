#pragma once

#include "cost/time/model_source.h"
#include "partition/mpi/communicator.h"
#include "planner/relaxation/block_chain.h"
#include "planner/relaxation/prices.h"

namespace shardwright {

// The optimum of a chain of blocks under one set of prices.
struct ChainRelaxation {
  Prices prices;
  // No plan of the model costs less under these prices. If this is infinite there is no plan, and
  // the rest is empty.
  double cost = 0;
  // The distinct lists of strategies that blocks take, and the list of each block.
  std::vector<std::vector<Strategy>> choices = {};
  std::vector<std::uint32_t> choices_by_block = {};
  std::vector<Load> loads_before = {};  // For each block, and for the end.

  // Only with stages. Under any plan, a part costs at least what these say for its blocks, plus the
  // surcharge of its first block. That may be negative, since the part's input comes in any layout.
  std::vector<double> costs_before = {};
  std::vector<double> surcharges_if_sent = {};
  std::vector<double> surcharges_if_local = {};

  Load load_of(std::size_t first_block, std::size_t end_block) const;
  // Sets the strategies of one block's nodes.
  void copy_block(const BlockChain& chain, std::size_t block, std::span<Strategy> strategies) const;
  // Those of all nodes. Where the chain has stand-ins, they may not go together well, or at all.
  std::vector<Strategy> strategies_of(const BlockChain& chain) const;
};

// Collective. Each pattern is solved once, so the work hardly depends on the number of like layers.
// The ranks and threads share out the blocks that differ. Without a filter, it offers every
// strategy that can be of use.
ChainRelaxation relax(const TimeModel& model, const BlockChain& chain, const Prices& prices,
                      const Communicator& ranks, StrategyFilter filter = {});

// Solving a block takes a table for each node of its distinct patterns. This is false if some block
// has so many that they might fill the memory, as when a very large graph has no narrow places.
bool has_small_blocks(const BlockChain& chain);

// About how many additions `relax` takes.
double work_of_relaxing(const TimeModel& model, const BlockChain& chain);

}  // namespace shardwright
