#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/warn.h"
#include "planner/branching.h"
#include "planner/formulation.h"
#include "planner/plan_search.h"

namespace shardwright {

// A branch and bound over all that is chosen outside one problem: the numbers of stages and
// micro-batches, the mesh, the schedule and the cuts. A round is either a batch of short tasks,
// which groups of ranks do side by side, or a round of the search of one configuration without
// stages in depth, on all ranks.
class Planner final : public ResumableSearch {
 public:
  // Collective. Throws an InputError on all ranks.
  Planner(PlannerInput input, const SearchSettings& settings, const Communicator& ranks, Warn warn);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // Takes over the bounds of a planner of the same model under a higher memory limit. Call it
  // first.
  void learn_from(const std::vector<PlannerNode>& roomier);
  const std::vector<PlannerNode>& nodes() const { return tree_.nodes; }

  bool is_finished() override;
  void run_round(const Interruption& interruption) override;
  Solution standing() const override;
  std::int64_t rounds() const override;
  std::string activity() const override;
  std::optional<double> cost_unit() const override { return cost_unit_; }
  bool has_advanced() const override { return has_advanced_; }

  SearchSummary summarise() override;
  void save(Archive& archive) override;
  void resume(const SearchSummary& saved, const StateLoader& load) override;
  void restore(const SearchSummary& saved, const StateLoader& load) override;
  Plan plan(const Deadline& deadline) override;

 private:
  // The search of one node in depth.
  struct DeepSearch {
    DeepSearch(std::size_t index, std::shared_ptr<const PricedModel> priced, Objective weights,
               const SearchSettings& settings, const Communicator& ranks);

    Solution solution() const { return formulation->in_model(search.solution()); }

    std::size_t node;
    std::shared_ptr<const PricedModel> model;
    Objective objective;
    std::unique_ptr<Formulation> formulation;
    Search search;
    Cost priced_cost = kForbidden;  // In the tables, of the latest plan that was priced in full.
    std::optional<std::uint64_t> fingerprint;  // Computed at the first save.
  };

  std::shared_ptr<const PricedModel> model_of(std::size_t node);
  std::optional<std::size_t> next_to_search() const;
  void look_ahead();
  void run_pending_tasks(const Interruption& interruption);
  bool has_ram_to_search(std::size_t node);
  void start_search(std::size_t node);
  void note_standing();
  bool are_tables_too_low() const;
  bool is_time_to_settle() const;
  void settle(const Interruption& interruption);
  void fetch_strategies();
  // Returns the node that was being searched in depth, if any.
  std::optional<std::size_t> load_nodes(const SearchSummary& saved, const StateLoader& load);
  std::optional<std::size_t> persist_nodes(Archive& archive, std::optional<std::size_t> searched);

  PlannerInput input_;
  SearchSettings settings_;
  Communicator ranks_;
  Warn warn_;
  ModelCache models_{input_, ranks_};
  std::optional<ConfigurationSpace> space_;
  std::optional<Branching> branching_;
  Configurations tree_;
  std::optional<DeepSearch> deep_;
  // What interrupted tasks had found. It counts for the plan, but is not saved, so that a resumed
  // run takes the course of an uninterrupted one.
  std::vector<TaskOutcome> cut_short_;
  double cost_unit_ = kSecondsPerCost;
  double task_seconds_ = 0;
  bool has_advanced_ = false;
};

}  // namespace shardwright
