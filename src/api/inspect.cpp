#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/checkpointer.h"
#include "api/commands.h"
#include "api/progress.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "plan/make_plan.h"
#include "plan/text/summary.h"
#include "planner/survey.h"

namespace shardwright {
namespace {

std::string describe(const CheckpointHeader& header) {
  const std::string options = fmt::format("{}", fmt::join(option_texts(header.identity), " "));
  const std::string progress =
      describe_progress(header.standing, header.rounds, header.seconds,
                        header.identity.problem.cost_model, header.identity.cost_unit)
          .text;
  return fmt::format("Format    {}\nInput     {}\nOptions   {}\nStatus    {}\nProgress  {}\n",
                     kCheckpointFormat, printable(header.input_name), printable(options),
                     name_of(header.standing.status),
                     progress.substr(progress.find_first_not_of(' ')));
}

// The survey comes to the same problem as it did before the search.
Plan plan_of(const Instance& instance, const SearchIdentity& identity, const Solution& solution) {
  if (const Problem* problem = instance.contest_problem()) {
    return make_plan(*problem, instance.options().memory_limit_bytes, solution);
  }
  SearchOptions search;
  search.seed = identity.seed;
  search.epsilon = identity.epsilon;
  const Survey survey(*instance.model(), settings_from(identity.problem, search), Communicator());
  return survey.plan_from(solution);
}

Plan best_plan(const CheckpointFile& file, const InspectRequest& request) {
  const CheckpointHeader& header = file.header();
  const Instance instance(*request.input, header.identity.problem);
  if (instance.input_checksum() != header.identity.input_checksum) {
    throw InputError(
        fmt::format("{}: {}", request.checkpoint.string(), other_input_complaint(header)));
  }
  Solution solution = header.standing;
  solution.strategies = naming_file(request.checkpoint, [&] { return file.plan(); });
  try {
    Plan plan = plan_of(instance, header.identity, solution);
    plan.run.seconds = header.seconds;
    plan.run.rounds = plan.run.first_round = header.rounds;
    return plan;
  } catch (const std::logic_error&) {
    throw InputError(request.checkpoint.string() +
                     ": it was made by a build that prices this input differently; use that build");
  }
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
  if (request.plan_path) write_plan(plan, *request.plan_path);
  report.summary += fmt::format("\n{}", summarise(plan));
  return report;
}

}  // namespace shardwright
