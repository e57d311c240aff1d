#include "planner/launch/launcher_search.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "io/huggingface/config_reader.h"
#include "io/settings/problem_options.h"
#include "plan/time/breakdown.h"
#include "planner/meshes.h"
#include "planner/prediction/prediction.h"
#include "support/models.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

constexpr double kNoRecipe = std::numeric_limits<double>::infinity();

// A decoder that is wide enough for traffic and arithmetic to matter beside the launches.
std::string small_decoder(std::string_view family, std::int64_t layers, std::mt19937& random) {
  const std::int64_t width = 2048 << random() % 2;
  return fmt::format(
      R"({{"model_type": "{}", "num_hidden_layers": {}, "hidden_size": {}, "head_dim": {},
           "intermediate_size": {}, "num_attention_heads": 8, "num_key_value_heads": {},
           "vocab_size": {}, "n_positions": 8192, "tie_word_embeddings": {},
           "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 2048}})",
      family, layers, width, width / 8, 3 * width, 2 << random() % 2, 8192 << random() % 4,
      random() % 3 == 0);
}

PlannerInput input_for_launcher(Launcher launcher, const std::string& config, std::int64_t devices,
                                std::int64_t batch, std::int64_t node_size) {
  ProblemOptions options;
  options.step.launcher = name_of(launcher);
  options.step.recompute = Recompute::by_layer;
  Cluster cluster = cluster_named("h100");
  set_devices_per_host(node_size, cluster);
  PlannerInput input;
  input.deployment = deployment_of(options, Mesh({{"data", devices}}), cluster,
                                   stack_of(options, kCostModelVersion), kCostModelVersion);
  input.deployment.memory_limit = kNoMemoryLimit;
  const boost::json::value document = parse_json(config);
  input.graph =
      with_losses(build_transformer(read_transformer_config(JsonField(document)), batch, 4096),
                  Phase::training);
  input.chooses_mesh = input.chooses_micro_batches = true;
  input.pipelines.stages.reset();
  input.launcher = launcher;
  return input;
}

// Lists every recipe by plain loops over the keys of `predict`, apart from the search's own lists.
class AllRecipes {
 public:
  AllRecipes(const PlannerInput& input, std::int64_t batch)
      : rules_(rules_of(*input.launcher)),
        job_{input.graph->config().get(), batch, 4096, input.deployment} {
    const std::int64_t devices = input.device_count();
    recipe_.has_closest_experts = rules_.has_closest_experts;
    for (recipe_.tensor = 1; recipe_.tensor <= devices; ++recipe_.tensor) {
      for (recipe_.stages = 1; recipe_.stages <= devices; ++recipe_.stages) {
        for (recipe_.context = 1; recipe_.context <= devices; ++recipe_.context) {
          recipe_.data = devices / recipe_.tensor / recipe_.stages / recipe_.context;
          if (recipe_.device_count() == devices && batch % recipe_.data == 0) add_experts();
        }
      }
    }
  }

  std::vector<GivenRecipe> recipes;

 private:
  void add_experts() {
    for (const std::int64_t expert :
         divisors_of(std::max<std::int64_t>(job_.model->experts.count, 1))) {
      recipe_.expert = expert;
      recipe_.expert_tensor = recipe_.tensor;
      add_storages();
      recipe_.expert_tensor = 1;
      if (recipe_.has_experts_on_tensor_axis() && expert % recipe_.tensor == 0) add_storages();
    }
  }

  void add_storages() {
    for (recipe_.zero = 0; recipe_.zero <= 3; ++recipe_.zero) {
      for (const std::int64_t group : divisors_of(recipe_.data * recipe_.context)) {
        recipe_.shard_group = group;
        const bool is_listed =
            recipe_.zero == 0 ? group == 1 : group > 1 && group % recipe_.context == 0;
        if (is_listed && has_nested_groups(recipe_)) add_passes();
      }
    }
  }

  void add_passes() {
    for (const std::int64_t size : divisors_of(job_.batch / recipe_.data)) {
      for (const Recompute recompute :
           {Recompute::never, Recompute::selective, Recompute::always}) {
        for (const bool is_sequence_parallel : std::set{false, recipe_.tensor > 1}) {
          recipe_.micro_batch = size;
          recipe_.recompute = recompute;
          recipe_.is_sequence_parallel = is_sequence_parallel;
          add_schedules();
        }
      }
    }
  }

  void add_schedules() {
    using enum ScheduleKind;
    const std::int64_t layers = std::ssize(job_.model->layers);
    recipe_.schedule.reset();
    recipe_.chunks = 1;
    if (recipe_.stages == 1) return add_if_legal();
    for (const ScheduleKind kind : {gpipe, one_f_one_b, interleaved, zb_h1, zb_v}) {
      for (std::int64_t chunks = 1; chunks * recipe_.stages <= layers + 2; ++chunks) {
        recipe_.schedule = kind;
        recipe_.chunks = chunks;
        if (recipe_.schedule_for(job_.batch).is_defined())
          add_cuts(chunks * recipe_.stages, layers);
      }
    }
  }

  void add_cuts(std::int64_t parts, std::int64_t layers) {
    for (std::int64_t count = 0; count <= layers; ++count) {
      if (parts == 1 ? count < layers : count == 0 && !recipe_.layers.empty()) continue;
      recipe_.layers.push_back(count);
      parts == 1 ? add_if_legal() : add_cuts(parts - 1, layers - count);
      recipe_.layers.pop_back();
    }
  }

  void add_if_legal() {
    if (rules_.broken_rule(job_, recipe_).empty()) recipes.push_back(recipe_);
  }

  const LauncherRules& rules_;
  Job job_;
  GivenRecipe recipe_;
};

Breakdown predicted_breakdown(const PlannerInput& input, const GivenRecipe& recipe) {
  const Prediction prediction = predict(input, recipe);
  return break_down(*prediction.model->timed(), prediction.strategies);
}

Plan plan_for_launcher(const PlannerInput& input) {
  SearchSettings settings;
  settings.gap = 0;
  LauncherSearch search(input, settings, {});
  while (!search.is_finished()) search.run_round({});
  return search.plan({});
}

// `unlimited` has each recipe's figures without a limit, the fastest first. Under a limit a recipe
// may take slower paths with smaller buffers, so it is predicted again.
double fastest_that_fits(const PlannerInput& input, std::span<const RunnerUp> unlimited) {
  const Bytes limit = input.deployment.memory_limit;
  double best = kNoRecipe;
  for (const RunnerUp& one : unlimited) {
    if (one.breakdown.seconds() >= best) break;
    if (one.breakdown.peak_memory() > limit + limit / 4) continue;
    const Breakdown limited = predicted_breakdown(input, one.recipe);
    if (limited.peak_memory() <= limit) best = std::min(best, limited.seconds());
  }
  return best;
}

class LauncherBruteForce : public testing::TestWithParam<int> {};

TEST_P(LauncherBruteForce, FindsWhatPredictFindsOverAllRecipes) {
  const int seed = GetParam();
  std::mt19937 random(seed);
  const auto launcher = static_cast<Launcher>(seed % 4);
  const bool has_experts = seed / 4 % 2 == 1;
  const bool is_gpt2 = launcher == Launcher::megatron && seed / 8 % 2 == 1;
  const std::int64_t devices = seed < 16 ? 4 : 6 + 2 * (seed / 16 % 2);
  const std::int64_t batch = devices == 6 ? 6 : 4;
  const std::string config = small_decoder(has_experts ? "qwen3_moe"
                                           : is_gpt2   ? "gpt2"
                                                       : "llama",
                                           seed < 8 ? 2 : 2 + seed % 3, random);
  PlannerInput input = input_for_launcher(launcher, config, devices, batch, 2);

  std::vector<RunnerUp> all;
  for (const GivenRecipe& recipe : AllRecipes(input, batch).recipes) {
    all.push_back({recipe, predicted_breakdown(input, recipe)});
  }
  ASSERT_GE(all.size(), 8);  // The fewest: four stages of ZeRO, with and without recomputation.
  std::ranges::sort(all, {}, [](const RunnerUp& one) { return one.breakdown.peak_memory(); });
  const Bytes least = all.front().breakdown.peak_memory();
  std::ranges::sort(all, {}, [](const RunnerUp& one) { return one.breakdown.seconds(); });
  const Bytes most = all.front().breakdown.peak_memory();
  for (const Bytes limit :
       {least * 3 / 4, least, (3 * least + most) / 4, (least + most) / 2, most - 1, 4 * most}) {
    input.deployment.memory_limit = limit;
    const double best = fastest_that_fits(input, all);
    const Plan plan = plan_for_launcher(input);
    SCOPED_TRACE(fmt::format("limit {} for {}", limit, config));
    ASSERT_EQ(plan.status, best == kNoRecipe ? Status::infeasible : Status::optimal);
    if (best != kNoRecipe) {
      EXPECT_NEAR(to_double(plan.cost), best, 1e-6 * best);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LauncherBruteForce, testing::Range(0, is_long_run() ? 48 : 9));

// These models have too many cuts to try, so the bounds are tested on random ones.
class LauncherBounds : public testing::TestWithParam<int> {
 protected:
  template <class Value>
  Value any_of(const std::vector<Value>& values) {
    return values[random() % values.size()];
  }

  // Even cuts, with a few layers moved.
  std::vector<std::int64_t> random_layers(std::int64_t parts, std::int64_t count) {
    std::vector<std::int64_t> layers(parts, 1);
    layers.front() = layers.back() = 0;
    for (std::int64_t i = 0; i < count + 2 - parts; ++i) {
      ++layers[random() % 4 == 0 ? random() % parts : i % parts];
    }
    return layers;
  }

  std::mt19937 random{static_cast<std::uint32_t>(GetParam())};
};

TEST_P(LauncherBounds, NeverExceedAPrediction) {
  constexpr std::int64_t kLayers = 18;
  constexpr std::int64_t kBatch = 96;
  const int seed = GetParam();
  const auto launcher =
      std::array{Launcher::megatron, Launcher::torchtitan, Launcher::maxtext}[seed % 3];
  const std::string config = small_decoder(seed % 2 == 0 ? "llama" : "qwen3_moe", kLayers, random);
  PlannerInput input = input_for_launcher(launcher, config, any_of<std::int64_t>({24, 32, 48}),
                                          kBatch, any_of<std::int64_t>({4, 8}));
  const RecipeModels models(input);
  const RecipeSpace space(input, models.unsplit(1, Recompute::never, true));
  const std::vector<GivenRecipe> splits = space.splits();
  for (int tested = 0; tested < 8;) {
    const GivenRecipe split = any_of(splits);
    const GivenRecipe stored = any_of(space.storages_of(split));
    const std::vector<Schedule> schedules = space.schedules_of(stored);
    if (schedules.empty() || lay_out(stored).mesh.axis_count() > 3) continue;
    ++tested;
    const Schedule schedule = any_of(schedules);
    GivenRecipe recipe = with_schedule(stored, schedule);
    if (recipe.stages > 1 && space.rules().has_uneven_stages) {
      recipe.layers = random_layers(schedule.part_count(), kLayers);
    }
    SCOPED_TRACE(recipe_text(recipe));
    const Breakdown truth = predicted_breakdown(input, recipe);
    // With just its own schedule and its own memory, nothing else can hide a bound that is too
    // high.
    PlannerInput tight = input;
    tight.deployment.memory_limit = truth.peak_memory();
    tight.pipelines = {schedule.stages, schedule.kind, schedule.chunks};
    const RecipeModels tight_models(tight);
    const RecipeSpace tight_space(tight, models.unsplit(1, Recompute::never, true));
    const RecipePricer pricer(tight_models, tight_space, kBatch);
    const double seconds = truth.seconds() * (1 + 1e-9);
    EXPECT_LE(pricer.least_seconds_of(split), seconds);
    EXPECT_LE(pricer.bound_work(split, 2 * seconds).least_seconds, seconds);
    EXPECT_LE(pricer.bound_split(split, 2 * seconds).least_seconds, seconds);
    EXPECT_LE(pricer.bound_recipe(stored, 2 * seconds).least_seconds, seconds);
    EXPECT_LE(pricer.price(stored, 2 * seconds).least_seconds, seconds);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LauncherBounds, testing::Range(0, is_long_run() ? 120 : 6));

}  // namespace
}  // namespace shardwright
