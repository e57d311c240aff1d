#include "plan/check.h"

#include <fmt/format.h>

#include "api/commands.h"
#include "api/request/size_check.h"
#include "api/threads.h"
#include "base/printable.h"
#include "io/input.h"
#include "io/json/json.h"
#include "io/plan/plan_file.h"
#include "io/stream/shared_file.h"
#include "mindspore/price_model.h"
#include "partition/mpi/cpus.h"
#include "partition/mpi/share_out.h"
#include "plan/check_alternatives.h"
#include "plan/text/text.h"
#include "plan/time/describe_pipeline.h"
#include "planner/prediction/check_launch.h"

namespace shardwright {
namespace {

// A plan does not list its cuts, but they follow from the parts of its operators.
std::unique_ptr<PricedModel> price_as_planned(const std::shared_ptr<const Graph>& graph,
                                              const ModelPlan& plan, const Team& team) {
  Deployment deployment = plan.deployment;
  if (deployment.pipeline.stages > 1) {
    deployment.pipeline.first_blocks =
        first_blocks_of(TimeModel(graph, deployment, team), plan.sharding.parts);
  }
  return price_model(graph, deployment, team);
}

UnconfirmedFields check_against(Input input, const PlanFile& file, const Communicator& ranks) {
  const Plan& plan = file.plan();
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  auto* problem = std::get_if<Problem>(&input);
  if ((model == nullptr) == (problem == nullptr)) {
    throw InputError("one of them is for a model, and the other for a contest problem");
  }
  if (model != nullptr) {
    const auto graph = as_priced(std::get<Graph>(std::move(input)), model->deployment);
    const std::unique_ptr<PricedModel> priced = price_as_planned(graph, *model, team_of(ranks));
    const CheckedPlan checked = check_plan(*priced, plan, ranks);
    check_launch(*priced, *model, checked.strategies);
    return file.expect_claims_of(checked.truth, ranks);
  }
  problem->memory_limit =
      std::get<ContestPlan>(plan.content).memory_option.value_or(problem->memory_limit);
  check_plan(*problem, plan);
  return {};
}

// A file without a plan has nothing to price, but it can still contradict itself.
void check_absence_of_plan(const PlanFile& file) {
  const Plan& plan = file.plan();
  if (JsonField(file.document()).find("cost")) {
    throw InputError(fmt::format("its status is {}, but it has a cost", name_of(plan.status)));
  }
  if (const auto* model = std::get_if<ModelPlan>(&plan.content)) {
    check_alternatives(plan, 0);
    file.expect_claims_of(*model);
  }
}

auto naming_both_files(const std::filesystem::path& input_path,
                       const std::filesystem::path& plan_path, const auto& check) {
  try {
    return check();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a true plan for {}: {}; solve again for one that is",
                                 plan_path.string(), input_path.string(), error.what()));
  }
}

std::map<std::string, std::int64_t> dimensions_of(const Plan& plan) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  return model != nullptr ? model->dimensions : ModelPlan().dimensions;
}

Input read_input_of(const Plan& plan, const std::filesystem::path& path,
                    const Communicator& ranks) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  const CostModel cost_model = model != nullptr ? model->deployment.cost_model : CostModel::time;
  return read_input_in_shares(path, dimensions_of(plan), ranks,
                              size_check_for(find_ram(ranks), cost_model))
      .content;
}

std::string cost_text(const Plan& plan) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  if (model == nullptr) return "cost " + count_text(std::get<Cost>(plan.cost));
  const Mesh& mesh = model->deployment.mesh;
  return model->deployment.cost_model == CostModel::time
             ? fmt::format("predicted step time {} on {}", seconds_text(to_double(plan.cost)),
                           printable(meshes_text(model->deployment)))
             : fmt::format("objective {} on {}", number_text(to_double(plan.cost)),
                           plural(mesh.device_count(), "device"));
}

std::string names_text(const std::set<std::string>& names) {
  constexpr std::size_t kMostNames = 8;
  std::vector<std::string> shown(names.begin(), names.end());
  if (shown.size() > kMostNames) {
    shown.resize(kMostNames);
    shown.push_back(fmt::format("{} more", names.size() - kMostNames));
  }
  return printable(list_text(shown, "and"));
}

void write_verified(const Plan& plan, const UnconfirmedFields& fields, TextWriter& out) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  const std::string limit =
      plan.memory_limit == kNoMemoryLimit ? "no limit" : fmt::format("limit {}", plan.memory_limit);
  out.line(fmt::format(
      "The plan is valid in its {}, cost and memory: {}; peak memory {} bytes, {}.",
      model != nullptr ? "layouts" : "strategies", cost_text(plan), plan.peak_memory, limit));
  if (model == nullptr) return;
  if (model->launch)
    out.line("Its layouts follow the recipe " + recipe_text(*model->launch->recipe));
  if (!has_plan(plan.status)) out.line("As it says, it does not fit.");
  out.line(fmt::format("Verified too: each figure of the file that follows from the layouts{}.",
                       fields.outdated.empty() ? "" : ", but for those in the note"));
  if (fields.outdated.empty()) return;
  out.line(fmt::format(
      "Note: the plan is of cost model version {}, and this release works out its {} differently. "
      "That changes neither its cost nor its memory.",
      model->deployment.version, names_text(fields.outdated)));
}

std::string claim_of_status(const Plan& plan) {
  if (plan.status == Status::infeasible) return "the status infeasible: that no plan fits";
  if (plan.status == Status::optimal) return "the status optimal, and the lower bound behind it";
  return "the lower bound";
}

// The claims that only a search could confirm.
std::vector<std::string> claims_of_search(const Plan& plan) {
  std::vector<std::string> claims;
  const auto add = [&](bool is_claimed, std::string claim) {
    if (is_claimed) claims.push_back(std::move(claim));
  };
  add(has_plan(plan.status) || !plan.has_choices(), claim_of_status(plan));
  if (const auto* model = std::get_if<ModelPlan>(&plan.content)) {
    add(model->launch && !model->launch->runners_up.empty(), "the figures of the runners-up");
    add(model->least_devices.has_value(), "that fewer devices would not do");
    add(!model->coverage.empty(), "the coverage: " + printable(model->coverage));
    add(model->configurations.size() > 1,
        "the costs and bounds of the other meshes and micro-batches");
    add(!model->baselines.empty(), "the figures of the baselines");
    add(model->recipe.has_value(), "the figures of the recipe");
    add(!model->frontier.empty(), "the other plans of the frontier");
    add(model->infeasibility.has_value(), "how much memory would do");
  }
  return claims;
}

void write_unverified(const Plan& plan, const UnconfirmedFields& fields, TextWriter& out) {
  const std::vector<std::string> claims = claims_of_search(plan);
  if (!claims.empty()) {
    out.line(
        "Not verified, since that takes a search; only compared with the plan's other figures:");
  }
  for (const std::string& claim : claims) out.line("  " + claim);
  if (fields.unknown.empty()) return;
  out.line(fmt::format("Not verified, since this release writes no such field for this plan: {}.",
                       names_text(fields.unknown)));
}

Report check_open_plan(const std::filesystem::path& input_path, const PlanFile& file,
                       const std::filesystem::path& plan_path, const Communicator& ranks) {
  const Plan& plan = file.plan();
  std::filesystem::path path;
  ranks.fail_together([&] { path = input_file_at(input_path); });
  TextWriter out;
  UnconfirmedFields fields;
  if (plan.has_choices()) {
    Input content = read_input_of(plan, path, ranks);
    fields = naming_both_files(path, plan_path,
                               [&] { return check_against(std::move(content), file, ranks); });
    write_verified(plan, fields, out);
  } else {
    read_on_every_rank(path, ranks, [](InputFile& /*only_opened*/) {});
    naming_both_files(path, plan_path, [&] { check_absence_of_plan(file); });
    out.line(fmt::format("There is no plan to check ({}): {}.", name_of(plan.status),
                         printable(plan.reason)));
  }
  write_unverified(plan, fields, out);
  return {plan.status, ranks.rank() == 0 ? out.text() : ""};
}

// A check that passes has read every entry. If it fails, a malformed entry is the fault to report.
Report check_files(const std::filesystem::path& input_path, const std::filesystem::path& plan_path,
                   const Communicator& ranks) {
  const PlanFile file = PlanFile::open_lazily(plan_path, ranks);
  try {
    return check_open_plan(input_path, file, plan_path, ranks);
  } catch (const InputError&) {
    naming_file(plan_path, [&] { file.expect_well_formed(ranks); });
    throw;
  }
}

}  // namespace

void expect_true_plan(InputFile& input, const std::filesystem::path& input_path,
                      const PlanFile& file, const std::filesystem::path& plan_path) {
  Input content =
      naming_file(input_path, [&] { return read_input(input, dimensions_of(file.plan())); });
  naming_both_files(input_path, plan_path, [&] { check_against(std::move(content), file, {}); });
}

Report run_check(const std::filesystem::path& input_path, const std::filesystem::path& plan_path,
                 const Communicator& ranks) {
  const int share = count_cpus(ranks).share;
  const int threads = ranks.any(!ranks.allows_threads()) ? 1 : share;
  std::error_code ignored;
  if (!ranks.any(!exists(input_path, ignored))) {
    return on_threads(threads, [&] { return check_files(input_path, plan_path, ranks); });
  }
  // An input that only rank 0 has is enough.
  return on_first_rank(ranks, [&] {
    return on_threads(threads, [&] { return check_files(input_path, plan_path, {}); });
  });
}

}  // namespace shardwright
