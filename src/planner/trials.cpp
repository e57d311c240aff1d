#include "planner/trials.h"

#include <fmt/format.h>

#include "plan/text/text.h"
#include "planner/meshes.h"
#include "planner/recipes.h"

namespace shardwright {
namespace {

constexpr std::int64_t kBoundingRounds = 4;
constexpr std::int64_t kFirstRounds = 2;
constexpr std::int64_t kLaterRounds = 32;
constexpr double kCloseEnough = 0.002;

class TrialRunner {
 public:
  TrialRunner(const PlannerInput& instance, const SearchSettings& settings,
              const Communicator& ranks, const TrialReport& report)
      : instance_(instance), settings_(settings), ranks_(ranks), report_(report) {
    if (!instance.chooses_mesh) {
      setups_ = {instance.deployment};
      return;
    }
    Deployment plain = instance.deployment;
    plain.pins.clear();
    plain.micro_batches = 1;
    plain.mesh = Mesh();
    for (const Mesh& mesh :
         sensible_meshes(instance.deployment.mesh.device_count(), *instance.price(plain)->timed()))
      setups_.emplace_back(instance.deployment).mesh = mesh;
  }

  Trials run() {
    for (const Deployment& setup : setups_) {
      if (trials_.empty() || !is_out_of_time()) {
        add(setup);
      } else {
        trials_.push_back({setup, is_too_large() ? too_large() : nothing_found()});
      }
    }
    ranks_.fail_together([&] {
      if (trials_.empty()) throw InputError(first_refusal_.value());
    });
    if (is_too_large()) {
      add_smallest_setups();
    } else if (instance_.has_choice()) {
      look_at_each();
      search_the_best_first();
    }
    return std::move(result_);
  }

 private:
  bool is_out_of_time() const { return settings_.deadline.has_passed(ranks_); }
  bool is_too_large() const { return result_.least_state > instance_.deployment.memory_limit; }

  Solution too_large() const {
    return {Status::infeasible,
            {},
            0,
            0,
            fmt::format("even spread over all devices, the weights with any gradients and "
                        "optimizer state take {} on each, which is over the memory limit",
                        bytes_text(static_cast<double>(result_.least_state)))};
  }

  SearchSettings settings_for(std::int64_t rounds) const {
    SearchSettings settings = settings_;
    settings.gap = 0;
    settings.rounds = rounds;
    return settings;
  }

  void report(const Trial& trial) const {
    if (!report_ || !instance_.has_choice()) return;
    const Deployment& setup = trial.deployment;
    report_(fmt::format("{}, {}", setup.mesh.to_string(), micro_batches_text(setup.micro_batches)),
            trial.best);
  }

  // A mesh may lack an axis that a pin names, and a model may not allow micro-batches.
  void add(const Deployment& deployment) {
    Trial trial{deployment, nothing_found()};
    try {
      std::unique_ptr<PricedModel> model;
      ranks_.fail_together([&] { model = instance_.price(deployment); });
      batch_size_ = model->timed()->analysis().batching.batch_size();
      result_.least_state = least_state_bytes(*model->timed());
      if (const std::optional<std::string> infeasibility_reason = model->infeasibility_reason()) {
        trial.best = {Status::infeasible, {}, 0, 0, *infeasibility_reason};
        trial.has_been_seen = true;
      } else {
        bound(*model->timed(), trial);
      }
    } catch (const InputError& error) {
      if (!first_refusal_) first_refusal_ = error.what();
      return;
    }
    if (is_too_large()) trial.best = too_large();
    report(trials_.emplace_back(std::move(trial)));
  }

  void add_with(std::int64_t micro_batches, Deployment deployment) {
    deployment.micro_batches = micro_batches;
    const bool is_known = std::ranges::any_of(trials_, [&](const Trial& trial) {
      return trial.deployment.micro_batches == micro_batches &&
             trial.deployment.mesh.axes() == deployment.mesh.axes();
    });
    if (!is_known) add(deployment);
  }

  // Nothing fits, so all that is left to find out is by how much.
  void add_smallest_setups() {
    for (const Deployment& setup : setups_) {
      if (instance_.chooses_micro_batches && !is_out_of_time()) add_with(batch_size_, setup);
    }
  }

  void bound(const TimeModel& model, Trial& trial) {
    const Solution fastest = relaxed(model)->solve(settings_for(kBoundingRounds), ranks_);
    if (!has_plan(fastest.status)) {
      trial.best = fastest;
      return;
    }
    trial.best.lower_bound = fastest.lower_bound;
    trial.least_peak = break_down(model, fastest.strategies, ranks_).peak_memory();
    if (trial.least_peak <= trial.deployment.memory_limit) {
      trial.best = fastest;
      trial.is_settled = fastest.status == Status::optimal;
    }
    if (is_very_large(*instance_.graph)) return;
    for (const NamedRecipe& recipe : baselines_for(model)) {
      if (is_out_of_time()) return;
      if (const std::optional<TriedRecipe> tried = try_recipe(model, recipe)) note(*tried, trial);
    }
  }

  void note(const TriedRecipe& tried, Trial& trial) {
    const UniformPlan& figures = tried.figures;
    const Bytes peak = figures.breakdown.peak_memory();
    trial.least_peak = std::min(trial.least_peak, peak);
    if (figures.fits) trial.best = combined(std::move(trial.best), without_bound(tried.solution));
    const auto known = std::ranges::find(result_.baselines, figures.name, &UniformPlan::name);
    if (known == result_.baselines.end()) return result_.baselines.push_back(figures);
    // Of those that do not fit, a plainer one says more than one that is a little smaller.
    const bool is_notable = figures.fits || peak + peak / 20 < known->breakdown.peak_memory();
    if (is_notable && is_better(figures, *known)) *known = figures;
  }

  // Also false of the best, once it is near its own bound.
  bool leaves_hope(const Trial& trial) const {
    Cost best = kForbidden;
    for (const Trial& other : trials_) best = std::min(best, cost_of(other.best));
    return static_cast<double>(bound_of(trial.best)) <
           (1 - kCloseEnough) * static_cast<double>(best);
  }

  // Of those with about the lowest bound the first, since the plainer meshes are listed first.
  Trial* next_to_look_at() {
    constexpr double kAbout = 1.02;
    std::vector<Trial*> waiting;
    double least = std::numeric_limits<double>::infinity();
    for (Trial& trial : trials_) {
      if (trial.has_been_seen || !leaves_hope(trial)) continue;
      waiting.push_back(&trial);
      least = std::min(least, static_cast<double>(trial.best.lower_bound));
    }
    std::erase_if(waiting, [&](const Trial* trial) {
      return static_cast<double>(trial->best.lower_bound) > kAbout * least;
    });
    return waiting.empty() ? nullptr : waiting.front();
  }

  // Without a limit, no multiple of a number of micro-batches is faster than that number. So a
  // trial's first bound stands for its multiples until those are added.
  void look_at_each() {
    while (!is_out_of_time()) {
      Trial* const next = next_to_look_at();
      if (next == nullptr) return;
      next->has_been_seen = true;
      const std::size_t index = next - trials_.data();
      const Deployment setup = next->deployment;
      for (const std::int64_t count : next_micro_batch_counts(batch_size_, setup.micro_batches)) {
        if (instance_.chooses_micro_batches) add_with(count, setup);
      }
      search(trials_[index], kFirstRounds);
    }
  }

  void search_the_best_first() {
    std::vector<Trial*> order;
    for (Trial& trial : trials_) order.push_back(&trial);
    std::ranges::stable_sort(order, {}, [](const Trial* trial) { return cost_of(trial->best); });
    for (Trial* trial : order) {
      if (trial->has_been_seen && !is_out_of_time()) search(*trial, kLaterRounds);
    }
  }

  void search(Trial& trial, std::int64_t rounds) {
    if (!leaves_hope(trial)) return;
    const std::unique_ptr<PricedModel> model = instance_.price(trial.deployment);
    const Formulation formulation(*model);
    for (Search search(formulation.source(), settings_for(rounds), ranks_);; search.run_round()) {
      trial.best = combined(std::move(trial.best), formulation.in_model(search.solution()));
      if (search.is_finished() || !leaves_hope(trial)) break;
    }
    report(trial);
  }

  const PlannerInput& instance_;
  const SearchSettings& settings_;
  const Communicator& ranks_;
  const TrialReport& report_;
  std::vector<Deployment> setups_;
  Trials result_;
  std::vector<Trial>& trials_ = result_.all;
  std::int64_t batch_size_ = 1;
  std::optional<std::string> first_refusal_;
};

}  // namespace

Trials try_setups(const PlannerInput& instance, const SearchSettings& settings,
                  const Communicator& ranks, const TrialReport& report) {
  return TrialRunner(instance, settings, ranks, report).run();
}

Cost cost_of(const Solution& solution) {
  return has_plan(solution.status) ? solution.cost : kForbidden;
}
Cost bound_of(const Solution& solution) {
  return solution.status == Status::infeasible ? kForbidden : solution.lower_bound;
}

// The cheaper plan and the higher bound, of two answers to one problem.
Solution combined(Solution one, const Solution& other) {
  const Cost bound = std::max(bound_of(one), bound_of(other));
  if (cost_of(other) < cost_of(one) || other.status == Status::infeasible) one = other;
  if (one.status == Status::infeasible) return one;
  one.lower_bound = std::min(bound, cost_of(one));
  if (has_plan(one.status))
    one.status = one.lower_bound == one.cost ? Status::optimal : Status::feasible;
  return one;
}

Solution without_bound(Solution solution) {
  solution.status = Status::feasible;
  solution.lower_bound = 0;
  return solution;
}

}  // namespace shardwright
