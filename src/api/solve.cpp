#include <fmt/format.h>

#include <memory>

#include "api/checkpointer.h"
#include "api/commands.h"
#include "api/free_plan.h"
#include "api/progress.h"
#include "api/threads.h"
#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "plan/text/summary.h"
#include "plan/text/text.h"
#include "planner/contest_search.h"
#include "planner/fewest_devices.h"
#include "planner/launch/launcher_search.h"
#include "planner/planner.h"

namespace shardwright {
namespace {

// Runs a search under the request's limits, with its progress reports and checkpoints.
class Solver {
 public:
  Solver(const ResolvedRequest& request, const Communicator& ranks, SolverMemo& memo)
      : request_(request), ranks_(ranks), memo_(memo) {}

  // Returns nothing if the search was saved and left unfinished.
  std::optional<Plan> run() {
    return on_threads(request_.threads, [&]() -> std::optional<Plan> {
      read();
      ranks_.mark_end_of("reading");
      if (request_.problem.devices == ProblemOptions::kFewestDevices) choose_devices();
      start_search();
      ranks_.mark_end_of("analysis");
      if (search_until_stopped()) return finish();
      leave_unfinished();
      return std::nullopt;
    });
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

  // Passes at the time limit, at --stop-after or on a signal, whichever comes first.
  Deadline first_deadline() const {
    std::optional<Clock::time_point> moment = end_of_time();
    if (const auto stop = request_.checkpoint
                              ? moment_after(request_.checkpoint->stop_after_seconds)
                              : std::nullopt) {
      moment = std::min(moment.value_or(*stop), *stop);
    }
    return Deadline(moment, request_.stop_request);
  }

  void read() {
    if (request_.checkpoint)
      checkpointer_.emplace(*request_.checkpoint, ranks_, request_.on_warning);
    if (!memo_.instance) {
      ProblemOptions problem = request_.problem;
      if (problem.devices == ProblemOptions::kFewestDevices) {
        problem.devices = std::max<std::int64_t>(problem.step.stages.value_or(1), 1);
      }
      memo_.instance.emplace(
          request_.input, std::move(problem), ranks_,
          checkpointer_ ? checkpointer_->cost_model_version() : kCostModelVersion);
    }
    for (const std::string& warning : memo_.instance->warnings()) request_.on_warning(warning);
    if (request_.training_run.tokens && memo_.instance->model() == nullptr) {
      throw InputError("a contest problem has no step time; leave out --tokens");
    }
    reading_seconds_ = seconds_since(start_);
  }

  // Half of the time is left for the best plan on those devices.
  void choose_devices() {
    const std::optional<double> limit = request_.search.time_limit_seconds;
    const auto report_count = [&](std::int64_t count) {
      const std::string activity = "trying " + plural(count, "device");
      request_.on_progress(
          {total_seconds(), 0, {}, 0, fmt::format("{:6.1f} s  {}", total_seconds(), activity)});
    };
    fewest_ = find_fewest_devices(
        memo_.model_input(), settings_from(request_.problem, request_.search),
        {limit ? moment_after(*limit / 2) : std::nullopt, request_.stop_request}, report_count,
        ranks_);
    memo_.devices = fewest_->found.value_or(fewest_->most_tried);
  }

  void add_answers(Plan& plan) const {
    auto* model = std::get_if<ModelPlan>(&plan.content);
    if (model == nullptr) return;
    model->run_options = request_.training_run;
    if (!fewest_) return;
    model->least_devices = fewest_->least;
    if (fewest_->found || has_plan(plan.status)) return;
    plan.status = Status::unknown;  // Not every number of devices was tried.
    plan.lower_bound = 0.0;
    plan.reason = fmt::format("none of the numbers of devices tried, up to {}, has one; there, {}",
                              fewest_->most_tried, plan.reason);
  }

  void start_search() {
    const Instance& instance = *memo_.instance;
    SearchSettings settings = settings_from(request_.problem, request_.search);
    if (checkpointer_) {
      const SearchIdentity identity{instance.input_checksum(), instance.options(),
                                    request_.search.seed, request_.search.epsilon};
      checkpointer_->claim_for(request_.input.filename(), identity, request_.search.gap);
    } else {
      // Only a search that will not be resumed may stop in the middle of a round.
      settings.deadline = first_deadline();
    }
    if (const Problem* problem = instance.contest_problem()) {
      take(std::make_unique<ContestSearch>(*problem, instance.options().memory_limit_bytes,
                                           settings, ranks_, request_.on_warning));
    } else if (instance.model()->launcher) {
      search_ = std::make_unique<LauncherSearch>(memo_.model_input(), settings, ranks_,
                                                 request_.on_warning);
    } else {
      take(make_planner(settings));
    }
    if (checkpointer_) checkpointer_->resume(*resumable_);
    first_round_ = search_->rounds();
  }

  void take(std::unique_ptr<ResumableSearch> search) {
    resumable_ = search.get();
    search_ = std::move(search);
  }

  std::unique_ptr<Planner> make_planner(const SearchSettings& settings) {
    auto planner =
        std::make_unique<Planner>(memo_.model_input(), settings, ranks_, request_.on_warning);
    if (!memo_.nodes.empty() && !memo_.devices) planner->learn_from(memo_.nodes);
    planner_ = planner.get();
    return planner;
  }

  // Returns false if the search was told to stop and go on in a later run. Such a run first gets
  // some work done, so that a chain of them ends.
  bool search_until_stopped() {
    const Deadline end = checkpointer_ ? Deadline(end_of_time()) : first_deadline();
    const Deadline stop = first_deadline();
    while (!search_->is_finished() && !end.has_passed(ranks_)) {
      const bool must_advance = checkpointer_ && !resumable_->has_advanced();
      if (checkpointer_ && !must_advance) {
        if (stop.has_passed(ranks_) && !end.has_passed(ranks_)) return false;
        if (checkpointer_->is_due()) save();
      }
      search_->run_round({stop, must_advance});
      if (checkpointer_) checkpointer_->note_progress();
      report_progress();
    }
    if (checkpointer_) save();
    return true;
  }

  void report_progress() {
    if (ranks_.rank() > 0) return;
    const std::string activity = search_->activity();
    const Progress progress =
        describe_progress(search_->standing(), search_->rounds(), total_seconds(),
                          request_.problem.cost_model, search_->cost_unit(), activity);
    remember({progress.elapsed_seconds, progress.cost, progress.lower_bound}, history_);
    request_.on_progress(progress);
  }

  bool save() {
    const Clock::time_point start = Clock::now();
    const bool is_saved = checkpointer_->save(*resumable_, total_seconds());
    saving_seconds_ += seconds_since(start);
    return is_saved;
  }

  void leave_unfinished() {
    const std::string path = request_.checkpoint->path.string();
    if (save()) {
      const std::string activity = search_->activity();
      unfinished_ = {search_->standing().status,
                     fmt::format("Saved round {}{} to {}. Run the same command again to go on.\n",
                                 search_->rounds(), activity.empty() ? "" : " (" + activity + ")",
                                 printable(path)),
                     true};
      return;
    }
    const bool keeps_plan = request_.plan_path && has_plan(search_->standing().status);
    if (keeps_plan) finish();
    throw InputError(
        fmt::format("{}: the search was told to stop, but could not be saved{}; remove the cause "
                    "above, and run the same command again",
                    path, keeps_plan ? ", so only its best plan was written" : ""));
  }

  Plan finish() {
    ranks_.mark_end_of("search");
    const Clock::time_point start = Clock::now();
    Plan plan = search_->plan(Deadline(end_of_time(), request_.stop_request));
    if (planner_ != nullptr && has_plan(plan.status)) memo_.nodes = planner_->nodes();
    add_answers(plan);
    Run& run = plan.run;
    run.seconds = total_seconds();
    run.first_round = first_round_;
    run.threads = request_.threads;
    run.phase_seconds.emplace(run.phase_seconds.begin(), "reading", reading_seconds_);
    run.phase_seconds.emplace_back("checking", seconds_since(start));
    if (checkpointer_) run.phase_seconds.emplace_back("saving", saving_seconds_);
    run.history = history_;
    if (has_plan(plan.status)) {
      run.history.push_back({run.seconds, to_double(plan.cost), to_double(plan.lower_bound)});
    }
    ranks_.mark_end_of("checking");
    write(plan);
    return plan;
  }

  void write(const Plan& plan) const {
    try {
      if (request_.plan_path) write_plan(plan, *request_.plan_path, ranks_);
    } catch (const InputError& error) {
      throw UnwrittenPlanError(error, summarise(plan, ranks_));
    }
  }

  const Clock::time_point start_ = Clock::now();
  const ResolvedRequest& request_;
  const Communicator& ranks_;
  SolverMemo& memo_;
  std::optional<Checkpointer> checkpointer_;
  std::unique_ptr<PlanSearch> search_;
  // These two are the same as `search_`, if that is of their kind.
  ResumableSearch* resumable_ = nullptr;
  const Planner* planner_ = nullptr;
  std::optional<FewestDevices> fewest_;
  Report unfinished_;
  std::vector<Milestone> history_;
  std::int64_t first_round_ = 0;
  double reading_seconds_ = 0;
  double saving_seconds_ = 0;
};

}  // namespace

Report run_solve(const SolveRequest& request, const Communicator& ranks) {
  const ResolvedRequest resolved = resolve(request, ranks);
  SolverMemo memo;
  Solver solver(resolved, ranks, memo);
  const std::optional<Plan> plan = solver.run();
  if (!plan) return solver.unfinished();
  Report report{plan->status, summarise(*plan, ranks)};
  if (resolved.problem.step.launcher && has_plan(plan->status)) {
    report.summary += compare_launcher_with_free_plan(*plan, resolved, memo, ranks);
  }
  return report;
}

PlannerInput SolverMemo::model_input() const {
  PlannerInput input = *instance.value().model();
  Deployment& deployment = input.deployment;
  deployment.memory_limit = memory_limit.value_or(deployment.memory_limit);
  return devices ? on_devices(std::move(input), *devices) : input;
}

std::optional<double> share_of_time_left(std::optional<double> seconds, Clock::time_point start,
                                         double share) {
  constexpr double kLeastSeconds = 0.01;
  if (!seconds) return std::nullopt;
  return std::max(share * (*seconds - seconds_since(start)), kLeastSeconds);
}

Plan find_plan(const ResolvedRequest& request, const Communicator& ranks, SolverMemo& memo) {
  return Solver(request, ranks, memo).run().value();
}

}  // namespace shardwright
