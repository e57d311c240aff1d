#include <fmt/format.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include "api/checkpointer.h"
#include "api/commands.h"
#include "api/progress.h"
#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "plan/make_plan.h"
#include "plan/text/summary.h"
#include "planner/survey.h"

namespace shardwright {
namespace {

class Solver {
 public:
  Solver(const SolveRequest& request, const Communicator& ranks, int threads,
         std::optional<Instance>& instance)
      : request_(request), ranks_(ranks), threads_(threads), instance_(instance) {}

  // Nothing, if the search was saved and left unfinished.
  std::optional<Plan> run() {
    read();
    SearchSettings settings = settings_from(request_.problem, request_.search);
    // A search can be resumed only from the end of a whole round.
    if (!checkpointer_) settings.deadline = Deadline(end_of_time(), request_.stop_request);
    pose(settings);
    if (const auto infeasibility_reason =
            survey_ ? survey_->model().infeasibility_reason() : std::nullopt) {
      return finish({{Status::infeasible, {}, 0, 0, *infeasibility_reason}, {}});
    }
    std::optional<Search> search(std::in_place, survey_ ? survey_->problem().source() : *contest_,
                                 settings, ranks_);
    if (!checkpointer_) {
      while (!is_finished(*search)) run_round(*search);
    } else if (!search_with_checkpoints(*search)) {
      leave_unfinished(*search);
      return std::nullopt;
    }
    const SearchResult result{search->solution(), search->statistics()};
    search.reset();  // The plan needs the room.
    return finish(result);
  }

  const Report& unfinished() const { return unfinished_; }

 private:
  double seconds_before() const { return checkpointer_ ? checkpointer_->seconds_before() : 0; }
  double total_seconds() const { return seconds_before() + seconds_since(start_); }

  std::optional<Clock::time_point> moment_after(std::optional<double> seconds) const {
    if (!seconds) return std::nullopt;
    constexpr double kPracticallyForever = 1e9;
    const std::chrono::duration<double> wait(std::min(*seconds, kPracticallyForever));
    return start_ + std::chrono::duration_cast<Clock::duration>(wait);
  }

  std::optional<Clock::time_point> end_of_time() const {
    const std::optional<double> limit = request_.search.time_limit_seconds;
    return limit ? moment_after(*limit - seconds_before()) : std::nullopt;
  }

  void warn(const std::string& warning) const {
    if (request_.on_warning && ranks_.rank() == 0) request_.on_warning(warning);
  }

  void read() {
    if (request_.checkpoint) {
      checkpointer_.emplace(*request_.checkpoint, ranks_, [this](auto& text) { warn(text); });
    }
    if (!instance_) instance_.emplace(request_.input, request_.problem, ranks_);
    for (const std::string& warning : instance_->warnings()) warn(warning);
    reading_seconds_ = seconds_since(start_);
  }

  void pose(const SearchSettings& settings) {
    const Clock::time_point start = Clock::now();
    if (checkpointer_) {
      checkpointer_->claim_for(request_.input.filename(), {instance_->input_checksum(),
                                                           instance_->options(),
                                                           request_.search.seed,
                                                           request_.search.epsilon,
                                                           {}});
    }
    if (const Problem* problem = instance_->contest_problem()) {
      contest_.emplace(*problem);
      return;
    }
    model_ = *instance_->model();
    model_.deployment.memory_limit =
        request_.problem.memory_limit_bytes.value_or(model_.deployment.memory_limit);
    survey_.emplace(model_, settings, ranks_,
                    [this](const std::string& setup, const Solution& standing) {
                      report_progress(standing, 0, kSecondsPerCost, setup);
                    });
    if (checkpointer_) checkpointer_->set_cost_unit(survey_->model().cost_unit());
    for (const std::string& warning : survey_->model().warnings()) warn(warning);
    survey_seconds_ = seconds_since(start);
  }

  Solution standing_of(const Search& search) const {
    return survey_ ? survey_->with_known(search.standing()) : search.standing();
  }

  // The survey's plan and bound count too, once the search has had a round.
  bool is_finished(const Search& search) const {
    return search.is_finished() || (survey_ && search.statistics().rounds > 0 &&
                                    is_within(standing_of(search), request_.search.gap));
  }

  void report_progress(const Solution& standing, std::int64_t rounds,
                       std::optional<double> cost_unit, std::string_view setup = "") {
    if (ranks_.rank() > 0) return;
    const Progress progress = describe_progress(standing, rounds, total_seconds(),
                                                request_.problem.cost_model, cost_unit, setup);
    // One setup's bound says nothing of the next.
    remember({progress.elapsed_seconds, progress.cost, setup.empty() ? progress.lower_bound : 0},
             history_);
    if (request_.on_progress) request_.on_progress(progress);
  }

  void run_round(Search& search) {
    search.run_round();
    report_progress(standing_of(search), search.statistics().rounds,
                    survey_ ? std::optional(survey_->model().cost_unit()) : std::nullopt);
  }

  // Returns whether the search is finished. Every run makes a round, so a chain of runs ends.
  bool search_with_checkpoints(Search& search) {
    checkpointer_->resume(search);
    first_round_ = search.statistics().rounds;
    const Deadline end(end_of_time());
    const Deadline stop(moment_after(request_.checkpoint->stop_after_seconds),
                        request_.stop_request);
    while (!is_finished(search) && !end.has_passed(ranks_)) {
      const bool has_advanced = search.statistics().rounds > first_round_;
      if (has_advanced && stop.has_passed(ranks_)) return false;
      if (has_advanced && checkpointer_->is_due()) save(search);
      run_round(search);
    }
    save(search);
    return true;
  }

  bool save(Search& search) {
    const Clock::time_point start = Clock::now();
    const bool is_saved = checkpointer_->save(search, total_seconds());
    saving_seconds_ += seconds_since(start);
    return is_saved;
  }

  void leave_unfinished(Search& search) {
    const std::string path = request_.checkpoint->path.string();
    if (save(search)) {
      unfinished_ = {search.standing().status,
                     fmt::format("Saved round {} to {}. Run the same command again to go on.\n",
                                 search.statistics().rounds, printable(path)),
                     true};
      return;
    }
    const bool keeps_plan = request_.plan_path && has_plan(standing_of(search).status);
    if (keeps_plan) finish({search.solution(), search.statistics()});
    throw InputError(
        fmt::format("{}: the search was told to stop, but could not be saved{}; remove the cause "
                    "above, and run the same command again",
                    path, keeps_plan ? ", so only its best plan was written" : ""));
  }

  Plan finish(const SearchResult& result) const {
    const Clock::time_point start = Clock::now();
    Plan plan = survey_ ? survey_->plan_from(result.solution)
                        : make_plan(*instance_->contest_problem(),
                                    instance_->options().memory_limit_bytes, result.solution);
    const SearchStatistics& statistics = result.statistics;
    plan.run = {total_seconds(),
                statistics.rounds,
                first_round_,
                threads_,
                statistics.region_count,
                statistics.nodes_costed,
                statistics.nodes_searched,
                {{"reading", reading_seconds_},
                 {"cutting", statistics.cutting_seconds},
                 {"costing", statistics.costing_seconds},
                 {"presolve", statistics.presolve_seconds},
                 {"search", statistics.search_seconds},
                 {"checking", seconds_since(start)}},
                statistics.eliminations,
                statistics.strategies_dominated,
                history_};
    if (has_plan(plan.status))
      plan.run.history.push_back(
          {plan.run.seconds, to_double(plan.cost), to_double(plan.lower_bound)});
    if (checkpointer_) plan.run.phase_seconds.emplace_back("saving", saving_seconds_);
    if (survey_)
      plan.run.phase_seconds.emplace(plan.run.phase_seconds.begin() + 1, "survey", survey_seconds_);
    try {
      ranks_.fail_together([&] {
        if (ranks_.rank() == 0 && request_.plan_path) write_plan(plan, *request_.plan_path);
      });
    } catch (const InputError& error) {
      throw UnwrittenPlanError(error, ranks_.rank() == 0 ? summarise(plan) : "");
    }
    return plan;
  }

  const Clock::time_point start_ = Clock::now();
  const SolveRequest& request_;
  const Communicator& ranks_;
  int threads_;
  std::optional<Instance>& instance_;
  std::optional<Checkpointer> checkpointer_;
  PlannerInput model_;
  // One of these two has the problem.
  std::optional<Survey> survey_;
  std::optional<StoredProblem> contest_;
  Report unfinished_;
  std::vector<Milestone> history_;
  std::int64_t first_round_ = 0;
  double survey_seconds_ = 0;
  double reading_seconds_ = 0;
  double saving_seconds_ = 0;
};

// Calls `work(solver)` on the threads that the request allows.
auto with_solver(const ResolvedRequest& request, const Communicator& ranks,
                 std::optional<Instance>& instance, const auto& work) {
  const int threads = request.threads;
  // An arena alone would never get more threads than CPUs. The limit holds for the whole process,
  // so it is never lowered.
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  const tbb::global_control limit(
      kLimit, std::max<std::size_t>(threads, tbb::global_control::active_value(kLimit)));
  // A new arena keeps a slot for its caller, so MPI is still called from this thread.
  return tbb::task_arena(threads).execute([&] {
    Solver solver(request, ranks, threads, instance);
    return work(solver);
  });
}

}  // namespace

Report run_solve(const SolveRequest& request, const Communicator& ranks) {
  std::optional<Instance> instance;
  return with_solver(resolve(request, ranks), ranks, instance, [&](Solver& solver) {
    const std::optional<Plan> plan = solver.run();
    return plan ? Report{plan->status, ranks.rank() == 0 ? summarise(*plan) : ""}
                : solver.unfinished();
  });
}

Plan find_plan(const ResolvedRequest& request, const Communicator& ranks,
               std::optional<Instance>& instance) {
  return with_solver(request, ranks, instance, [](Solver& solver) { return solver.run().value(); });
}

}  // namespace shardwright
