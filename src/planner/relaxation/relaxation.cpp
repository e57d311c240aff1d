#include "planner/relaxation/relaxation.h"

#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "partition/mpi/share_out.h"
#include "planner/formulation.h"
#include "planner/relaxation/block_problem.h"

namespace shardwright {
namespace {

using Costs = std::vector<double>;

// For each choice of a block's outlet: the least cost up to there, given that up to its inlet.
Costs through(const Costs& before, const CostMatrix& block) {
  Costs after(block.width(), std::numeric_limits<double>::infinity());
  for (std::size_t inlet = 0; inlet < before.size(); ++inlet) {
    const std::span<const double> row = block[inlet];
    for (std::size_t i = 0; i < after.size(); ++i)
      after[i] = std::min(after[i], before[inlet] + row[i]);
  }
  return after;
}

// Runs of blocks that are equal so far are in the same state, so each step is taken once.
class RunCosts {
 public:
  struct Step {
    std::uint32_t state = 0;
    double cost = 0;  // What the block adds to the run's least cost.
  };

  std::uint32_t state_of(Costs costs) { return states_.intern(std::move(costs)); }

  Step step(std::uint32_t state, std::uint32_t sequence, const CostMatrix& block) {
    const auto [entry, is_new] = steps_.try_emplace({state, sequence});
    if (!is_new) return entry->second;
    Costs after = through(states_[state], block);
    const double least = std::ranges::min(after);
    for (double& cost : after) cost -= least;
    return entry->second = {state_of(std::move(after)), least};
  }

 private:
  Interner<Costs> states_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Step> steps_;
};

// A sequence of patterns, with the choices at its two ends.
struct BlockEnds {
  std::uint32_t sequence = 0;
  std::uint32_t inlet = 0;
  std::uint32_t outlet = 0;

  auto operator<=>(const BlockEnds&) const = default;
};

// Like neighbours mostly hand a tensor on as they received it.
std::uint32_t likeliest_end_of(const CostMatrix& costs) {
  std::uint32_t best = 0;
  for (std::uint32_t end = 1; end < costs.height(); ++end) {
    if (costs[end][end] < costs[best][best]) best = end;
  }
  return best;
}

class ChainSolver {
 public:
  ChainSolver(const TimeModel& model, const BlockChain& chain, const Prices& prices,
              const Communicator& ranks, StrategyFilter filter)
      : model_(model),
        chain_(chain),
        ranks_(ranks),
        filter_(std::move(filter)),
        result_{prices},
        kept_patterns_(count_patterns_to_keep(chain)),
        kept_(chain.sequences.size()) {}

  ChainRelaxation run() {
    solved_ = share_out(chain_.sequences.size(), ranks_,
                        [&](std::size_t sequence) { return solve_and_keep(sequence); });
    std::vector<Costs> costs_before{{0}};
    for (const std::uint32_t sequence : chain_.block_sequences) {
      costs_before.push_back(through(costs_before.back(), solved_[sequence].costs));
    }
    result_.cost = costs_before.back().front();
    if (std::isinf(result_.cost)) return std::move(result_);
    choose(trace_back(costs_before));
    if (has_stages()) bound_parts();
    return std::move(result_);
  }

 private:
  // What all ranks learn of a sequence.
  struct Solved {
    CostMatrix costs;
    Costs receiving_costs;

    static auto fields(auto& self) { return std::tie(self.costs, self.receiving_costs); }
  };

  // What its own rank keeps: the problem if its patterns are kept, and else the choices for the
  // likeliest ends. For other ends it is solved a second time.
  struct Kept {
    std::optional<BlockProblem> problem;
    std::map<BlockEnds, BlockProblem::Choices> choices;
  };

  // A solved pattern keeps all its tables, and many of those would fill the memory.
  static std::size_t count_patterns_to_keep(const BlockChain& chain) {
    constexpr std::size_t kMostKeptNodes = 1000;
    std::size_t node_count = 0;
    for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
      node_count += chain.patterns[id].nodes.size();
      if (node_count > kMostKeptNodes) return id;
    }
    return chain.patterns.size();
  }

  bool has_stages() const { return model_.deployment().pipeline.stages > 1; }

  BlockProblem solve(std::uint32_t sequence) const {
    return {chain_.sequences[sequence], [&](std::uint32_t id) {
              const auto make = [&] {
                return std::make_shared<const PatternProblem>(model_, chain_.patterns[id],
                                                              result_.prices, filter_);
              };
              return id < kept_patterns_.size() ? kept_patterns_[id].get(make) : make();
            }};
  }

  Solved solve_and_keep(std::uint32_t sequence) {
    BlockProblem problem = solve(sequence);
    // The first two stages are as close as any two.
    Solved solved{problem.costs(),
                  has_stages() ? problem.first_pattern().receiving_costs(0, 1) : Costs()};
    if (std::ranges::max(chain_.sequences[sequence]) < kept_patterns_.size()) {
      kept_[sequence].problem = std::move(problem);
    } else if (solved.costs.height() == solved.costs.width()) {
      const std::uint32_t end = likeliest_end_of(solved.costs);
      kept_[sequence].choices[{sequence, end, end}] = problem.choices_for(end, end);
    }
    return solved;
  }

  std::vector<BlockEnds> trace_back(const std::vector<Costs>& costs_before) const {
    std::vector<BlockEnds> ends(chain_.block_count());
    std::uint32_t outlet = 0;
    for (std::size_t index = ends.size(); index-- > 0;) {
      const std::uint32_t sequence = chain_.block_sequences[index];
      const std::uint32_t inlet =
          best_choice_before(costs_before[index], solved_[sequence].costs, outlet);
      ends[index] = {sequence, inlet, std::exchange(outlet, inlet)};
    }
    return ends;
  }

  // The choices for those of `wanted` that are of this sequence, in order.
  std::vector<BlockProblem::Choices> choices_in(std::uint32_t sequence,
                                                std::span<const BlockEnds> wanted) {
    Kept kept = std::move(kept_[sequence]);
    std::vector<BlockProblem::Choices> found;
    for (const BlockEnds& ends : wanted) {
      if (ends.sequence != sequence) continue;
      if (const auto known = kept.choices.find(ends); known != kept.choices.end()) {
        found.push_back(known->second);
        continue;
      }
      if (!kept.problem) kept.problem = solve(sequence);
      found.push_back(kept.problem->choices_for(ends.inlet, ends.outlet));
    }
    return found;
  }

  void choose(std::span<const BlockEnds> ends_by_block) {
    const std::set<BlockEnds> distinct(ends_by_block.begin(), ends_by_block.end());
    const std::vector<BlockEnds> wanted(distinct.begin(), distinct.end());
    const std::vector<BlockProblem::Choices> found =
        share_out_and_join(chain_.sequences.size(), ranks_,
                           [&](std::size_t sequence) { return choices_in(sequence, wanted); });
    for (const BlockProblem::Choices& one : found) result_.choices.push_back(one.strategies);
    result_.loads_before.emplace_back();
    for (const BlockEnds& ends : ends_by_block) {
      result_.choices_by_block.push_back(std::ranges::lower_bound(wanted, ends) - wanted.begin());
      Load load = found[result_.choices_by_block.back()].load;
      load.add(result_.loads_before.back());
      result_.loads_before.push_back(load);
    }
  }

  // A block costs the least that it adds to any run of blocks that ends just before it.
  void bound_parts() {
    RunCosts runs;
    std::set<std::uint32_t> states;
    result_.costs_before.push_back(0);
    for (const std::uint32_t sequence : chain_.block_sequences) {
      const CostMatrix& matrix = solved_[sequence].costs;
      const auto alone = [&](Costs start) {
        return runs.step(runs.state_of(std::move(start)), sequence, matrix);
      };
      const RunCosts::Step sent = alone(solved_[sequence].receiving_costs);
      const RunCosts::Step local = alone(Costs(matrix.height()));
      double cost = states.empty() ? local.cost : std::numeric_limits<double>::infinity();
      for (const std::uint32_t state : std::exchange(states, {sent.state, local.state})) {
        const RunCosts::Step step = runs.step(state, sequence, matrix);
        cost = std::min(cost, step.cost);
        states.insert(step.state);
      }
      result_.costs_before.push_back(result_.costs_before.back() + cost);
      result_.surcharges_if_sent.push_back(sent.cost - cost);
      result_.surcharges_if_local.push_back(local.cost - cost);
    }
  }

  const TimeModel& model_;
  const BlockChain& chain_;
  const Communicator& ranks_;
  StrategyFilter filter_;
  ChainRelaxation result_;
  std::vector<Lazy<std::shared_ptr<const PatternProblem>>> kept_patterns_;  // The first ones.
  // Both are by sequence.
  std::vector<Kept> kept_;
  std::vector<Solved> solved_;
};

}  // namespace

Load ChainRelaxation::load_of(std::size_t first_block, std::size_t end_block) const {
  Load load = loads_before[end_block];
  load.add(loads_before[first_block], -1);
  return load;
}

void ChainRelaxation::copy_block(const BlockChain& chain, std::size_t block,
                                 std::span<Strategy> strategies) const {
  auto choice = choices[choices_by_block[block]].begin();
  for (const NodeId node : chain.nodes[block]) strategies[node] = *choice++;
}

std::vector<Strategy> ChainRelaxation::strategies_of(const BlockChain& chain) const {
  std::vector<Strategy> strategies(chain.nodes.joined(0, chain.block_count()).size());
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    copy_block(chain, block, strategies);
  }
  return strategies;
}

ChainRelaxation relax(const TimeModel& model, const BlockChain& chain, const Prices& prices,
                      const Communicator& ranks, StrategyFilter filter) {
  if (!filter) {
    const bool saving_pays = prices.seconds_per_byte * prices.in_flight > 0;
    filter = saving_pays ? every_strategy_of(model) : without_recomputation(model);
  }
  return ChainSolver(model, chain, prices, ranks, std::move(filter)).run();
}

bool has_small_blocks(const BlockChain& chain) {
  constexpr std::size_t kMostNodes = 5000;
  for (std::uint32_t id = 0; id < chain.sequences.size(); ++id) {
    const std::set<std::uint32_t> patterns(chain.sequences[id].begin(), chain.sequences[id].end());
    std::size_t node_count = 0;
    for (const std::uint32_t pattern : patterns) node_count += chain.patterns[pattern].nodes.size();
    if (node_count > kMostNodes) return false;
  }
  return true;
}

double work_of_relaxing(const TimeModel& model, const BlockChain& chain) {
  double work = 0;
  for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
    for (const BlockChain::Node& node : chain.patterns[id].nodes) {
      work += std::pow(static_cast<double>(model.strategy_count(node.kind)), 3) / 4;
    }
  }
  return work;
}

}  // namespace shardwright
