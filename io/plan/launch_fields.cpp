#include "io/plan/launch_fields.h"

#include "io/huggingface/config_reader.h"
#include "io/plan/figures_reader.h"
#include "io/plan/plan_fields.h"
#include "io/runs/recipe_fields.h"

namespace shardwright {
namespace {

GivenRecipe read_launch_recipe(const JsonField& field, const Launch& launch) {
  const GivenRecipe recipe = naming_file(
      field.path(), [&] { return read_recipe_text(field.text(), std::nullopt, launch.launcher); });
  const bool divides_batch = recipe.micro_batch && launch.batch % recipe.data == 0 &&
                             launch.batch / recipe.data % *recipe.micro_batch == 0;
  if (!divides_batch) field.reject("one whose dp x micro_batch divides the batch");
  if (recipe.stages > 1 && !(recipe.schedule && recipe.schedule_for(launch.batch).is_defined())) {
    field.reject("one with a schedule that suits its vp");
  }
  return recipe;
}

}  // namespace

boost::json::object launch_object(const Launch& launch) {
  boost::json::object object;
  if (launch.launcher) object["launcher"] = name_of(*launch.launcher);
  if (launch.recipe) object["recipe"] = recipe_text(*launch.recipe);
  if (!launch.layout.empty()) object["layout"] = launch.layout;
  object["batch"] = launch.batch;
  object["sequence"] = launch.sequence;
  boost::json::array others;
  for (const RunnerUp& other : launch.runners_up) {
    others.push_back({{"recipe", recipe_text(other.recipe)},
                      {"layout", other.layout},
                      {"cost", other.breakdown.seconds()},
                      {"peak_memory", other.breakdown.peak_memory()},
                      {"breakdown", breakdown_object(other.breakdown)}});
  }
  if (!others.empty()) object["runners_up"] = std::move(others);
  if (launch.model) object["model"] = parse_json(launch.model->json);
  return object;
}

Launch read_launch(const JsonField& field) {
  Launch launch{.launcher = {},
                .recipe = {},
                .batch = field["batch"].positive_integer(),
                .sequence = field["sequence"].positive_integer()};
  if (const auto name = field.find("launcher")) {
    launch.launcher = launcher_named(name->text());
    if (!launch.launcher) name->reject("megatron, torchtitan, deepspeed or maxtext");
  }
  if (const auto recipe = field.find("recipe")) launch.recipe = read_launch_recipe(*recipe, launch);
  if (const auto layout = field.find("layout")) launch.layout = layout->text();
  if (const auto model = field.find("model")) {
    launch.model = std::make_shared<TransformerConfig>(
        naming_file(model->path(), [&] { return read_transformer_config(*model); }));
  }
  if (const auto others = field.find("runners_up")) {
    launch.runners_up = read_each(*others, [&](const JsonField& other) {
      return RunnerUp{read_launch_recipe(other["recipe"], launch),
                      read_breakdown(other["breakdown"]), other["layout"].text()};
    });
  }
  return launch;
}

}  // namespace shardwright
