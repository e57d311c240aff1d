#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>

#include "planner/relaxation/pattern_problem.h"

namespace shardwright {

// A block's sequence of patterns, solved for every pair of choices of its first inlet and its last
// outlet. Neighbours are joined in pairs, and then those pairs, and equal pairs only once. So a
// thousand like layers take about a dozen products.
class BlockProblem {
 public:
  using Choices = PatternProblem::Choices;
  using PatternSolver = std::function<std::shared_ptr<const PatternProblem>(std::uint32_t)>;

  BlockProblem(std::span<const std::uint32_t> patterns, const PatternSolver& solve);

  const PatternProblem& first_pattern() const { return *runs_.front().pattern; }
  // These two are as in PatternProblem.
  const CostMatrix& costs() const { return costs_of(whole_); }
  Choices choices_for(std::uint32_t inlet_choice, std::uint32_t outlet_choice) const;

 private:
  // A run of segments: one pattern, or two shorter runs.
  struct Run {
    std::shared_ptr<const PatternProblem> pattern;
    std::array<std::uint32_t, 2> halves = {};
    CostMatrix costs = {};
  };
  // By run, inlet and outlet.
  using KnownChoices = std::map<std::array<std::uint32_t, 3>, Choices>;

  const CostMatrix& costs_of(std::uint32_t run) const;
  const Choices& choices_in(std::uint32_t run, std::uint32_t inlet, std::uint32_t outlet,
                            KnownChoices& known) const;

  std::vector<Run> runs_;
  std::uint32_t whole_ = 0;
};

// The choice between two parts of a chain that costs least, given each choice's cost up to there
// and the choice at the end of the second part.
std::uint32_t best_choice_before(std::span<const double> costs_before, const CostMatrix& second,
                                 std::uint32_t outlet_choice);

}  // namespace shardwright
