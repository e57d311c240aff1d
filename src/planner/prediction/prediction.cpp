#include "planner/prediction/prediction.h"

#include <fmt/format.h>

#include "plan/text/text.h"
#include "plan/time/priced_by_time.h"
#include "planner/model_bounds.h"
#include "planner/pipeline/layer_cuts.h"
#include "planner/pipeline/usual_cuts.h"
#include "planner/prediction/recipe_models.h"
#include "schedule/simulation.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

std::int64_t micro_batches_of(const GivenRecipe& given, const Graph& graph) {
  const Views views(graph);
  const std::int64_t batch = Batching(graph, views).batch_size();
  const std::int64_t size = given.micro_batch.value_or(
      given.stages > 1 ? 1 : std::max<std::int64_t>(batch / given.data, 1));
  if (batch % given.data == 0 && batch / given.data % size == 0) return batch / given.data / size;
  throw InputError(fmt::format(
      "a batch of {} is no multiple of dp x micro_batch, which is {} x {}; change one of them",
      batch, given.data, size));
}

void expect_degrees_are_used(const GivenRecipe& given, const TimeModel& model) {
  if (given.expert > model.expert_count()) {
    throw InputError(model.expert_count() == 1
                         ? "the model has no experts; leave out ep"
                         : fmt::format("the model has {} experts; give an ep of at most that",
                                       model.expert_count()));
  }
  if (given.context > std::max<std::int64_t>(model.analysis().batching.sequence_length(), 1)) {
    throw InputError("cp is more than the length of the model's sequence; give a smaller one");
  }
}

std::uint32_t chunks_of(const GivenRecipe& given, ScheduleKind kind, std::int64_t block_count) {
  constexpr std::int64_t kUsualBlocksOfPart = 2;
  if (kind == ScheduleKind::zb_v && given.chunks.value_or(1) == 1) return 2;
  if (given.chunks) return *given.chunks;
  if (!given.layers.empty())
    return std::max<std::int64_t>(std::ssize(given.layers) / given.stages, 1);
  if (kind != ScheduleKind::interleaved) return 1;
  return std::max<std::int64_t>(block_count / given.stages / kUsualBlocksOfPart, 2);
}

std::vector<std::uint32_t> cuts_of_recipe(const GivenRecipe& given, const TimeModel& model,
                                          std::uint32_t part_count) {
  const LayerCuts layers(model.analysis());
  if (given.layers.empty()) return usual_cuts(model, layers, part_count);
  if (given.layers.size() == part_count) return layers.first_blocks_for(given.layers);
  throw InputError(fmt::format("layers lists {}, but pp x vp is {}; make them agree",
                               plural(std::ssize(given.layers), "part"), part_count));
}

Pipeline pipeline_of_recipe(const GivenRecipe& given, const TimeModel& model) {
  Schedule schedule = model.deployment().schedule();
  const std::int64_t blocks = std::ssize(model.analysis().block_starts()) - 1;
  schedule.kind = given.schedule.value_or(schedule.has_backward ? ScheduleKind::one_f_one_b
                                                                : ScheduleKind::gpipe);
  // Launchers call both of these 1F1B, and tell them apart by the chunks.
  if (schedule.kind == ScheduleKind::one_f_one_b || schedule.kind == ScheduleKind::interleaved) {
    const bool has_chunks = chunks_of(given, schedule.kind, blocks) > 1;
    schedule.kind = has_chunks ? ScheduleKind::interleaved : ScheduleKind::one_f_one_b;
  }
  schedule.chunks = chunks_of(given, schedule.kind, blocks);
  if (schedule.part_count() > blocks) {
    throw InputError(
        fmt::format("pp x vp is {}, but the model can be cut into at most {} parts; give fewer",
                    schedule.part_count(), blocks));
  }
  if (!schedule.is_defined() || !ScheduleSimulation::can_simulate(schedule)) {
    throw InputError(fmt::format(
        "the schedule {} has no order for pp={} and vp={} with {}; change vp or micro_batch",
        name_of(schedule.kind), schedule.stages, schedule.chunks,
        micro_batches_text(schedule.micro_batches)));
  }
  return {schedule.stages, schedule.kind, schedule.chunks,
          cuts_of_recipe(given, model, schedule.part_count())};
}

// The recipe with all that it left to a default.
GivenRecipe completed(GivenRecipe given, const TimeModel& model) {
  const Deployment& deployment = model.deployment();
  const Pipeline& pipeline = deployment.pipeline;
  given.micro_batch =
      model.analysis().batching.batch_size() / given.data / deployment.micro_batches;
  given.is_sequence_parallel = given.is_sequence_parallel && given.tensor > 1;
  given.chunks = pipeline.chunks;
  given.schedule.reset();
  given.layers.clear();
  if (!pipeline.is_cut()) return given;
  given.schedule = pipeline.kind;
  given.layers = LayerCuts(model.analysis()).layers_for(pipeline.first_blocks);
  return given;
}

}  // namespace

Prediction predict(const PlannerInput& input, const GivenRecipe& given) {
  const RecipeModels models(input);
  const RecipeModel recipe = models.model_of(given, micro_batches_of(given, *input.graph));
  const TimeModel& uncut = *recipe.model;
  expect_degrees_are_used(given, uncut);
  const Pipeline pipeline = given.stages > 1 ? pipeline_of_recipe(given, uncut) : Pipeline();
  auto model = std::make_unique<PricedByTime>(uncut, pipeline);
  GivenRecipe complete = completed(given, *model->timed());
  return {std::move(model), strategies_of(recipe), std::move(complete)};
}

Plan plan_of(const Prediction& prediction, const PlannerInput& input, std::string recipe_text) {
  const PricedModel& model = *prediction.model;
  const Deployment& deployment = model.deployment();
  ModelPlan content{deployment, input.dimensions, model.ties().follower_count()};
  content.given_recipe = std::move(recipe_text);
  const Batching& batching = model.timed()->analysis().batching;
  content.launch = {input.launcher, prediction.recipe, batching.batch_size(),
                    batching.sequence_length(), input.graph->config()};
  const PricedModel::Totals totals = model.describe(prediction.strategies, {}, content);
  Plan plan;
  plan.status = Status::feasible;
  plan.cost = totals.cost;
  plan.lower_bound =
      std::min(least_seconds_of(*model.timed(), deployment.device_count()), totals.cost);
  plan.peak_memory = totals.peak_memory;
  plan.memory_limit = deployment.memory_limit;
  plan.content = std::move(content);
  if (plan.peak_memory <= plan.memory_limit) return plan;
  plan.status = Status::infeasible;
  plan.reason = fmt::format("the given recipe needs {} on a device, and the limit is {}",
                            bytes_text(static_cast<double>(plan.peak_memory)),
                            bytes_text(static_cast<double>(plan.memory_limit)));
  return plan;
}

}  // namespace shardwright
