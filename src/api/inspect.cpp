#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/checkpointer.h"
#include "api/commands.h"
#include "api/progress.h"
#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "plan/text/summary.h"
#include "planner/contest_search.h"
#include "planner/planner.h"

namespace shardwright {
namespace {

std::string describe(const CheckpointHeader& header) {
  const std::string options = fmt::format("{}", fmt::join(option_texts(header.identity), " "));
  const std::string progress =
      describe_progress(header.standing, header.rounds, header.seconds,
                        header.identity.problem.cost_model, header.identity.cost_unit)
          .text;
  const std::string version =
      header.identity.cost_unit ? fmt::format(", cost model version {}", header.cost_model_version)
                                : "";
  return fmt::format("Format    {}{}\nInput     {}\nOptions   {}\nStatus    {}\nProgress  {}\n",
                     header.format(), version, printable(header.input_name), printable(options),
                     name_of(header.standing.status),
                     progress.substr(progress.find_first_not_of(' ')));
}

std::unique_ptr<ResumableSearch> search_of(const Instance& instance,
                                           const CheckpointHeader& header) {
  const SearchOptions options{.gap = header.gap,
                              .time_limit_seconds = {},
                              .rounds = {},
                              .epsilon = header.identity.epsilon,
                              .seed = header.identity.seed,
                              .threads = {}};
  const SearchSettings settings = settings_from(header.identity.problem, options);
  const Warn ignore = [](const std::string& /*warning*/) {};
  if (const Problem* problem = instance.contest_problem()) {
    return std::make_unique<ContestSearch>(*problem, instance.options().memory_limit_bytes,
                                           settings, Communicator(), ignore);
  }
  return std::make_unique<Planner>(*instance.model(), settings, Communicator(), ignore);
}

Plan best_plan(const CheckpointFile& file, const InspectRequest& request) {
  const CheckpointHeader& header = file.header();
  const Instance instance(*request.input, header.identity.problem, {}, header.cost_model_version);
  if (instance.input_checksum() != header.identity.input_checksum) {
    throw InputError(
        fmt::format("{}: {}", request.checkpoint.string(), other_input_complaint(header)));
  }
  const std::unique_ptr<ResumableSearch> search = search_of(instance, header);
  naming_file(request.checkpoint, [&] { search->restore(summary_in(file), loader_of(file)); });
  Plan plan = search->plan({});
  plan.run = {};
  plan.run.seconds = header.seconds;
  plan.run.rounds = plan.run.first_round = header.rounds;
  return plan;
}

}  // namespace

Report run_inspect(InspectRequest request) {
  request = resolve(std::move(request));
  const CheckpointFile file =
      open_sound_checkpoint(request.checkpoint, Communicator(), request.on_warning).file;
  Report report{file.header().standing.status, describe(file.header())};
  if (!request.input) return report;
  if (request.plan_path && report.status == Status::unknown) {
    throw InputError(request.checkpoint.string() + ": its search has no plan yet; let it run on");
  }
  const Plan plan = best_plan(file, request);
  report.summary += fmt::format("\n{}", summarise(plan));
  if (request.plan_path)
    keeping_summary(report.summary, [&] { write_plan(plan, *request.plan_path); });
  return report;
}

}  // namespace shardwright
