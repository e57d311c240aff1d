#include "planner/relaxation/relaxation.h"

#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "planner/formulation.h"
#include "planner/relaxation/pattern_problem.h"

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

  Step step(std::uint32_t state, std::uint32_t pattern, const CostMatrix& block) {
    const auto [entry, is_new] = steps_.try_emplace({state, pattern});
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

class ChainSolver {
 public:
  ChainSolver(const TimeModel& model, const BlockChain& chain, const Prices& prices,
              StrategyFilter filter)
      : model_(model), chain_(chain), filter_(std::move(filter)), result_{prices} {
    // A solved pattern keeps all its tables. Many of those would fill the memory, so the later ones
    // are solved a second time.
    constexpr std::size_t kMostKeptNodes = 1000;
    std::size_t node_count = 0;
    for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
      std::unique_ptr<PatternProblem> problem = solve_pattern(id);
      matrices_.push_back(problem->costs());
      if (has_stages()) receiving_costs_.push_back(cheapest_receiving(*problem));
      node_count += chain.patterns[id].nodes.size();
      kept_.push_back(node_count <= kMostKeptNodes ? std::move(problem) : nullptr);
    }
  }

  ChainRelaxation run() {
    std::vector<Costs> costs_before{{0}};
    for (const BlockChain::Block& block : chain_.blocks) {
      costs_before.push_back(through(costs_before.back(), matrices_[block.pattern]));
    }
    result_.cost = costs_before.back().front();
    if (std::isinf(result_.cost)) return std::move(result_);
    choose(costs_before);
    if (has_stages()) bound_parts();
    return std::move(result_);
  }

 private:
  bool has_stages() const { return model_.deployment().pipeline.stages > 1; }

  std::unique_ptr<PatternProblem> solve_pattern(std::uint32_t id) const {
    return std::make_unique<PatternProblem>(model_, chain_.patterns[id], result_.prices, filter_);
  }

  // The first two stages are as close as any two.
  static Costs cheapest_receiving(const PatternProblem& problem) {
    return problem.receiving_costs(0, 1);
  }

  void choose(const std::vector<Costs>& costs_before) {
    result_.strategies.resize(model_.step().nodes.size());
    std::vector<Load> loads(chain_.blocks.size());
    std::map<std::array<std::uint32_t, 3>, PatternProblem::Choices> known;
    std::uint32_t outlet = 0;
    for (std::size_t index = chain_.blocks.size(); index-- > 0;) {
      const auto& [pattern, nodes] = chain_.blocks[index];
      Costs costs = costs_before[index];
      for (std::size_t i = 0; i < costs.size(); ++i) costs[i] += matrices_[pattern][i][outlet];
      const std::uint32_t inlet = std::ranges::min_element(costs) - costs.begin();
      const auto [entry, is_new] = known.try_emplace({pattern, inlet, outlet});
      if (is_new) {
        entry->second = kept_[pattern] ? kept_[pattern]->choices_for(inlet, outlet)
                                       : solve_pattern(pattern)->choices_for(inlet, outlet);
      }
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        result_.strategies[nodes[i]] = entry->second.strategies[i];
      }
      loads[index] = entry->second.load;
      outlet = inlet;
    }
    result_.loads_before.emplace_back();
    for (Load& load : loads) {
      load.add(result_.loads_before.back());
      result_.loads_before.push_back(load);
    }
  }

  // A block costs the least that it adds to any run of blocks that ends just before it.
  void bound_parts() {
    RunCosts runs;
    std::set<std::uint32_t> states;
    result_.costs_before.push_back(0);
    for (const BlockChain::Block& block : chain_.blocks) {
      const CostMatrix& matrix = matrices_[block.pattern];
      const auto alone = [&](Costs start) {
        return runs.step(runs.state_of(std::move(start)), block.pattern, matrix);
      };
      const RunCosts::Step sent = alone(receiving_costs_[block.pattern]);
      const RunCosts::Step local = alone(Costs(matrix.height()));
      double cost = states.empty() ? local.cost : std::numeric_limits<double>::infinity();
      for (const std::uint32_t state : std::exchange(states, {sent.state, local.state})) {
        const RunCosts::Step step = runs.step(state, block.pattern, matrix);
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
  StrategyFilter filter_;
  ChainRelaxation result_;
  // By pattern.
  std::vector<CostMatrix> matrices_;
  std::vector<Costs> receiving_costs_;
  std::vector<std::unique_ptr<PatternProblem>> kept_;
};

}  // namespace

Load ChainRelaxation::load_of(std::size_t first_block, std::size_t end_block) const {
  Load load = loads_before[end_block];
  load.add(loads_before[first_block], -1);
  return load;
}

ChainRelaxation relax(const TimeModel& model, const BlockChain& chain, const Prices& prices,
                      StrategyFilter filter) {
  if (!filter) {
    const bool saving_pays = prices.seconds_per_byte * prices.in_flight > 0;
    filter = saving_pays ? every_strategy_of(model) : without_recomputation(model);
  }
  return ChainSolver(model, chain, prices, std::move(filter)).run();
}

double work_of_relaxing(const TimeModel& model, const BlockChain& chain) {
  double work = 0;
  for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
    for (const BlockChain::Node& node : chain.patterns[id].nodes) {
      work += std::pow(static_cast<double>(model.candidates(node.kind).size()), 3) / 4;
    }
  }
  return work;
}

}  // namespace shardwright
