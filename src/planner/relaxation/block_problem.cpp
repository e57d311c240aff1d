#include "planner/relaxation/block_problem.h"

namespace shardwright {

BlockProblem::BlockProblem(std::span<const std::uint32_t> patterns, const PatternSolver& solve) {
  std::map<std::uint32_t, std::uint32_t> singles;
  std::vector<std::uint32_t> level;
  for (const std::uint32_t pattern : patterns) {
    const auto [run, is_new] = singles.try_emplace(pattern, runs_.size());
    if (is_new) runs_.push_back({solve(pattern)});
    level.push_back(run->second);
  }
  std::map<std::array<std::uint32_t, 2>, std::uint32_t> pairs;
  const auto joined = [&](std::uint32_t first, std::uint32_t second) {
    const auto [run, is_new] = pairs.try_emplace({first, second}, runs_.size());
    if (!is_new) return run->second;
    const std::vector<double> free(costs_of(first).width());
    runs_.push_back({nullptr,
                     {first, second},
                     min_plus_product(costs_of(first), free, costs_of(second).transposed())});
    return run->second;
  };
  while (level.size() > 1) {
    std::vector<std::uint32_t> next;
    for (std::size_t i = 0; i < level.size(); i += 2) {
      next.push_back(i + 1 < level.size() ? joined(level[i], level[i + 1]) : level[i]);
    }
    level = std::move(next);
  }
  whole_ = level.front();
}

const CostMatrix& BlockProblem::costs_of(std::uint32_t run) const {
  return runs_[run].pattern ? runs_[run].pattern->costs() : runs_[run].costs;
}

const BlockProblem::Choices& BlockProblem::choices_in(std::uint32_t run, std::uint32_t inlet,
                                                      std::uint32_t outlet,
                                                      KnownChoices& known) const {
  const auto [entry, is_new] = known.try_emplace({run, inlet, outlet});
  Choices& choices = entry->second;
  if (!is_new) return choices;
  if (runs_[run].pattern) return choices = runs_[run].pattern->choices_for(inlet, outlet);
  const auto [first, second] = runs_[run].halves;
  const std::uint32_t middle = best_choice_before(costs_of(first)[inlet], costs_of(second), outlet);
  choices = choices_in(first, inlet, middle, known);
  const Choices& rest = choices_in(second, middle, outlet, known);
  choices.strategies.insert(choices.strategies.end(), rest.strategies.begin(),
                            rest.strategies.end());
  choices.load.add(rest.load);
  return choices;
}

BlockProblem::Choices BlockProblem::choices_for(std::uint32_t inlet_choice,
                                                std::uint32_t outlet_choice) const {
  KnownChoices known;
  return choices_in(whole_, inlet_choice, outlet_choice, known);
}

std::uint32_t best_choice_before(std::span<const double> costs_before, const CostMatrix& second,
                                 std::uint32_t outlet_choice) {
  std::vector costs(costs_before.begin(), costs_before.end());
  for (std::size_t i = 0; i < costs.size(); ++i) costs[i] += second[i][outlet_choice];
  return std::ranges::min_element(costs) - costs.begin();
}

}  // namespace shardwright
