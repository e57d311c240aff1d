#pragma once

#include <map>
#include <optional>

#include <set>
#include "base/warn.h"
#include "planner/launch/recipe_pricer.h"
#include "planner/plan_search.h"

namespace shardwright {

// A best-first branch and bound over the recipes that a launcher can run. Each recipe that neither
// a bound nor an estimate rules out is priced as `predict` would. A round takes the most promising
// few, and shares them out among the ranks and their threads. It takes seconds, and has no state to
// save.
class LauncherSearch final : public PlanSearch {
 public:
  // Collective. Throws an InputError on all ranks.
  LauncherSearch(PlannerInput input, const SearchSettings& settings, const Communicator& ranks,
                 const Warn& warn = {});
  LauncherSearch(const LauncherSearch&) = delete;
  LauncherSearch& operator=(const LauncherSearch&) = delete;

  bool is_finished() override { return open_bounds_.empty(); }
  void run_round(const Interruption& interruption) override;
  Solution standing() const override;
  std::int64_t rounds() const override { return bounded_count_ > 0 ? 1 : 0; }
  std::string activity() const override;
  std::optional<double> cost_unit() const override { return kSecondsPerCost; }
  Plan plan(const Deadline& deadline) override;

 private:
  // What is to be done next with a node.
  enum class Step : std::uint8_t { bound_work, bound_split, bound_recipe, price };

  struct Node {
    GivenRecipe recipe;
    Step step = Step::bound_split;
    double least_seconds = 0;
    double likely_seconds = 0;  // As in a RecipeVerdict.
  };

  // Recipes of one family differ only in details, and the summary lists the best of a few families.
  using Family = std::array<std::int64_t, 5>;
  static Family family_of(const GivenRecipe& recipe);

  void add(Node node);
  double best_seconds() const;
  double least_seconds() const;
  double runner_up_cutoff(const Node& node) const;
  int take_first(std::multimap<double, Node>& nodes, std::vector<Node>& batch);
  std::vector<Node> take_batch();
  RecipeVerdict judge(const Node& node) const;
  void learn(Node node, RecipeVerdict verdict);
  std::string coverage() const;
  Plan plan_without_recipe() const;

  PlannerInput input_;
  double gap_;
  Communicator ranks_;
  RecipeModels models_{input_};
  std::optional<RecipeSpace> space_;
  std::optional<RecipePricer> pricer_;
  // By step, and then by the time that each node's best recipe is likely to take.
  std::array<std::multimap<double, Node>, 4> open_;
  std::multiset<double> open_bounds_;
  std::vector<RunnerUp> found_;  // The best of each family, the fastest first.
  // The least bound of the nodes that have been left.
  double least_closed_seconds_ = std::numeric_limits<double>::infinity();
  std::int64_t bounded_count_ = 0;
  std::int64_t priced_count_ = 0;
  std::int64_t refused_count_ = 0;
};

}  // namespace shardwright
