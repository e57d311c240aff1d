#include <fmt/format.h>

#include <functional>
#include <utility>

#include "io/json/json.h"
#include "io/limits.h"
#include "io/plan/figures_reader.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"

namespace shardwright {
namespace {

std::vector<PlacedTensor> read_tensors(const JsonField& list, std::string_view name_key,
                                       std::string_view partial_key) {
  return read_each(list, [&](const JsonField& field) {
    PlacedTensor tensor{field[name_key].text(),
                        field["shape"].integers(),
                        {},
                        read_each(field["layout"], std::mem_fn(&JsonField::texts)),
                        {}};
    if (const auto view = field.find("view")) tensor.view = view->integers();
    if (const auto partial = field.find(partial_key)) tensor.partial = partial->texts();
    if (const auto flag = field.find("recomputed")) tensor.is_recomputed = flag->flag();
    if (const auto matrix = field.find("device_matrix")) {
      tensor.grid = {matrix->integers(), field["tensor_map"].integers()};
    }
    return tensor;
  });
}

PlacedOperator read_placed_operator(const JsonField& field) {
  PlacedOperator op{field["name"].text(), field["type"].text(),
                    read_each(field["strategy"], std::mem_fn(&JsonField::integers)),
                    read_tensors(field["inputs"], "tensor", "partial"),
                    read_tensors(field["outputs"], "tensor", "partial")};
  if (const auto last = field.find("fused_into")) op.fused_into = last->text();
  if (const auto flag = field.find("recomputed")) op.is_recomputed = flag->flag();
  return op;
}

void read_model_plan(const JsonField& document, Plan& plan) {
  ModelPlan& model = plan.content.emplace<ModelPlan>(ModelPlan{read_deployment(document), {}});
  for (const auto& entry : document["options"]["dimensions"].members()) {
    model.dimensions[entry.first] = entry.second.count();
  }
  const bool has_stages = model.deployment.pipeline.stages > 1;
  if (const auto format = has_stages ? kPipelinedPlanFormat : kPlanFormat;
      document["format"].text() != format) {
    document["format"].reject(
        fmt::format(R"("{}" for a plan {} stages)", format, has_stages ? "with" : "without"));
  }
  read_alternatives(document, model);
  if (plan.status != Status::infeasible) plan.lower_bound = document["lower_bound"].number();
  if (const auto recipe = document.find("given_recipe")) model.given_recipe = recipe->text();
  if (const auto run = document.find("training_run")) {
    model.run_options.tokens = (*run)["tokens"].positive_integer();
    if (const auto price = run->find("price")) model.run_options.price = price->number();
  }
  if (!plan.has_choices()) return;
  plan.peak_memory = document["peak_memory"].integer();
  plan.cost = document["cost"].number();
  model.sharding = {read_each(document["operators"], read_placed_operator),
                    read_each(document["losses"], read_placed_operator),
                    read_tensors(document["tensors"], "name", "gradient_partial"),
                    read_tensors(document["parameters"], "name", "optimizer_axes")};
  if (!has_stages) return;
  for (const char* list : {"operators", "losses"}) {
    for (const JsonField& op : document[list].elements()) {
      const std::int64_t part = op["part"].integer();
      if (part < 0 || part >= model.deployment.schedule().part_count()) {
        op["part"].reject("the number of one of the pipeline's parts");
      }
      model.sharding.parts.push_back(static_cast<std::uint32_t>(part));
    }
  }
}

void read_contest_plan(const JsonField& document, Plan& plan) {
  plan.peak_memory = document["peak_memory"].integer();
  plan.cost = document["cost"].integer();
  plan.lower_bound = document["lower_bound"].integer();
  ContestPlan contest;
  if (const auto options = document.find("options")) {
    contest.memory_option = (*options)["memory"].integer();
  }
  contest.strategies = read_each(document["strategies"], [](const JsonField& field) {
    if (!std::in_range<Strategy>(field.integer())) field.reject("the number of a strategy");
    return static_cast<Strategy>(field.integer());
  });
  plan.content = std::move(contest);
}

Plan read_document(const JsonField& document) {
  const auto format = document.find("format");
  if (!format) throw InputError("this is not a plan; give the file that `solve -o` wrote");
  if (format->text() != kPlanFormat && format->text() != kPipelinedPlanFormat) {
    format->reject(fmt::format(R"("{}" or "{}" for this version of Shardwright)", kPlanFormat,
                               kPipelinedPlanFormat));
  }
  Plan plan;
  plan.status = read_status(document["status"]);
  if (!has_plan(plan.status)) plan.reason = document["reason"].text();
  if (const auto limit = document.find("memory_limit")) plan.memory_limit = limit->integer();
  if (document.find("mesh")) {
    read_model_plan(document, plan);
  } else if (has_plan(plan.status)) {
    read_contest_plan(document, plan);
  }
  return plan;
}

}  // namespace

PlanFile::PlanFile(InputFile& file)
    : document_(parse_json(file, kMostDocumentBytes)), plan_(read_document(JsonField(document_))) {}

PlanFile PlanFile::open(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    InputFile file(path);
    return PlanFile(file);
  });
}

}  // namespace shardwright
