#include "planner/launch/recipe_pricer.h"

#include <cmath>
#include <set>

#include "plan/time/breakdown.h"
#include "planner/launch/layer_cut_choice.h"
#include "planner/pipeline/usual_cuts.h"

namespace shardwright {

// Lists promising cuts under a recipe's schedules, and then prices them in full, best first.
class RecipePricer::CutPricer {
 public:
  CutPricer(const RecipePricer& pricer, const GivenRecipe& recipe, const TimeModel& model,
            std::span<const Strategy> strategies, double cutoff_seconds)
      : pricer_(pricer),
        layers_(pricer.space_.layers()),
        model_(model),
        strategies_(strategies),
        pipeline_(pricer.pipeline_of(loads_of_plan(model, layers_, strategies), recipe)),
        cutoff_seconds_(cutoff_seconds),
        verdict_{cutoff_seconds} {}

  RecipeVerdict run(std::span<const Schedule> schedules) {
    for (const Schedule& schedule : schedules) add_schedule(pricer_.facts_of(schedule));
    improve_best_starts();
    price_candidates();
    return std::move(verdict_);
  }

 private:
  struct Start {
    const ScheduleFacts* facts = nullptr;
    CutEstimate estimate;
  };

  struct CutCandidate {
    double least_seconds = 0;
    Schedule schedule;
    Cuts cuts;
  };

  void add_candidate(const ScheduleFacts& facts, Cuts cuts) {
    const double seconds = LayerCutChoice(pipeline_, facts).least_seconds_of(cuts);
    if (seconds >= cutoff_seconds_) return;
    candidates_.push_back({seconds, facts.schedule(), std::move(cuts)});
  }

  // Where `predict` cuts if it is told no layers, or nothing if that is not between layers.
  std::optional<Cuts> usual_cuts_of(const Schedule& schedule) const {
    Cuts cuts = usual_cuts(model_, layers_, schedule.part_count());
    for (std::uint32_t& cut : cuts) {
      const auto start = std::ranges::find(layers_.starts(), cut);
      if (start == layers_.starts().end()) return std::nullopt;
      cut = start - layers_.starts().begin();
    }
    return cuts;
  }

  void add_schedule(const ScheduleFacts& facts) {
    const Schedule& schedule = facts.schedule();
    const LayerCutBound bound(pipeline_, facts);
    if (bound.rules_out(cutoff_seconds_)) return;
    if (!pricer_.space_.rules().has_uneven_stages) {
      const std::int64_t each = layers_.layer_count() / schedule.part_count();
      Cuts cuts{0};
      while (cuts.size() < schedule.part_count()) cuts.push_back(1 + each * cuts.size());
      return add_candidate(facts, std::move(cuts));
    }
    const LayerCutChoice choice(pipeline_, facts);
    const double least = bound.least_seconds();
    if (least >= cutoff_seconds_) return;
    if (choice.has_few_cuts() || schedule.part_count() == pipeline_.layers().size()) {
      for (Cuts& cuts : choice.all_cuts()) add_candidate(facts, std::move(cuts));
      return;
    }
    verdict_.least_seconds = std::min(verdict_.least_seconds, least);
    if (std::optional<Cuts> usual = usual_cuts_of(schedule)) add_candidate(facts, *usual);
    starts_.push_back({&facts, choice.balanced_cuts()});
  }

  void improve_best_starts() {
    constexpr std::size_t kMostStarts = 2;
    constexpr double kMostGainByMoves = 0.02;
    std::ranges::stable_sort(starts_, {}, [](const Start& one) { return one.estimate.seconds; });
    double to_beat = cutoff_seconds_;
    for (const Start& start : std::span(starts_).first(std::min(starts_.size(), kMostStarts))) {
      if ((1 - kMostGainByMoves) * start.estimate.seconds >= to_beat) return;
      CutEstimate best = LayerCutChoice(pipeline_, *start.facts).improved(start.estimate);
      to_beat = std::min(to_beat, best.seconds);
      add_candidate(*start.facts, std::move(best.cuts));
    }
  }

  // Many cuts can be about as fast, or nearly fit. Those that are not priced count for the bound.
  void price_candidates() {
    constexpr double kMostNodesPriced = 30'000;
    constexpr double kTie = 1e-7;
    std::ranges::stable_sort(candidates_, {}, &CutCandidate::least_seconds);
    double nodes_priced = 0;
    for (const CutCandidate& candidate : candidates_) {
      if (candidate.least_seconds >= (1 - kTie) * cutoff_seconds_) return;
      if (nodes_priced > kMostNodesPriced) {
        verdict_.least_seconds = std::min(verdict_.least_seconds, candidate.least_seconds);
        return;
      }
      price_in_full(candidate);
      nodes_priced += static_cast<double>(model_.step().nodes.size());
    }
  }

  void price_in_full(const CutCandidate& candidate) {
    const Schedule& schedule = candidate.schedule;
    Pipeline pipeline{schedule.stages, schedule.kind, schedule.chunks};
    for (const std::uint32_t cut : candidate.cuts) {
      pipeline.first_blocks.push_back(layers_.starts()[cut]);
    }
    const Breakdown breakdown = break_down(TimeModel(model_, pipeline), strategies_);
    if (breakdown.peak_memory() > model_.deployment().memory_limit ||
        breakdown.seconds() >= cutoff_seconds_) {
      return;
    }
    cutoff_seconds_ = breakdown.seconds();
    verdict_ = {std::min(verdict_.least_seconds, cutoff_seconds_), breakdown, schedule,
                layers_.layers_for(pipeline.first_blocks)};
  }

  const RecipePricer& pricer_;
  const LayerCuts& layers_;
  const TimeModel& model_;
  std::span<const Strategy> strategies_;
  LayerPipeline pipeline_;
  double cutoff_seconds_;
  RecipeVerdict verdict_;
  std::vector<Start> starts_;
  std::vector<CutCandidate> candidates_;
};

RecipePricer::RecipePricer(const RecipeModels& models, const RecipeSpace& space, std::int64_t batch)
    : models_(models), space_(space), floors_(models, space.layers(), batch) {}

LayerPipeline RecipePricer::pipeline_of(LayerLoads loads, const GivenRecipe& recipe) const {
  return {std::move(loads), recipe.device_count() / recipe.stages,
          static_cast<std::uint32_t>(recipe.stages), models_.input().deployment};
}

const ScheduleFacts& RecipePricer::facts_of(const Schedule& schedule) const {
  return *facts_.get(schedule, [&] { return std::make_unique<ScheduleFacts>(schedule); });
}

// Schedules of many chunks come last, and mostly have the least bound.
double RecipePricer::least_seconds_under(const LayerPipeline& pipeline,
                                         const std::vector<Schedule>& schedules,
                                         double cutoff_seconds) const {
  if (schedules.empty()) return std::numeric_limits<double>::infinity();
  const double without_bubble = pipeline.least_seconds(schedules.front().micro_batches);
  if (without_bubble >= cutoff_seconds || schedules.front().stages == 1) return without_bubble;
  double least = cutoff_seconds;
  for (auto schedule = schedules.rbegin(); schedule != schedules.rend(); ++schedule) {
    const LayerCutBound bound(pipeline, facts_of(*schedule));
    if (!bound.rules_out(least)) least = std::min(least, bound.least_seconds());
  }
  return std::max(least, without_bubble);
}

// With the state and one micro-batch's activations spread evenly.
bool RecipePricer::might_fit(const GivenRecipe& split) const {
  const LayerLoad& example = floors_.load_of_example(split.recompute);
  const auto examples = static_cast<double>(split.data * split.micro_batch.value());
  return (example.state_bytes + examples * example.saved_bytes) /
             static_cast<double>(split.device_count()) <=
         static_cast<double>(models_.input().deployment.memory_limit);
}

double RecipePricer::least_seconds_of(const GivenRecipe& split) const {
  const double each = floors_.load_of_example(split.recompute).seconds();
  const std::int64_t examples = space_.micro_batches_of(split) * *split.micro_batch * split.data;
  return each * static_cast<double>(examples) / static_cast<double>(split.device_count());
}

LayerPipeline RecipePricer::with_least_state(LayerLoads activations,
                                             const GivenRecipe& split) const {
  activations.add(floors_.least_state_of(split));
  return pipeline_of(std::move(activations), split);
}

RecipeVerdict RecipePricer::bound_work(const GivenRecipe& split, double cutoff_seconds) const {
  const std::int64_t count = space_.micro_batches_of(split);
  if (!might_fit(split)) return {};
  const double least = floors_.seconds_without_experts(split) * static_cast<double>(count) /
                       static_cast<double>(split.stages);
  if (least >= cutoff_seconds) return {least};
  return {with_least_state(floors_.activations_of(split), split).least_seconds(count)};
}

RecipeVerdict RecipePricer::bound_split(const GivenRecipe& split, double cutoff_seconds) const {
  const LayerPipeline pipeline = with_least_state(floors_.activations_of(split), split);
  std::set<Schedule> legal;
  for (const GivenRecipe& recipe : space_.storages_of(split)) {
    for (const Schedule& schedule : space_.schedules_of(recipe)) legal.insert(schedule);
  }
  return {least_seconds_under(pipeline, {legal.begin(), legal.end()}, cutoff_seconds)};
}

RecipeVerdict RecipePricer::bound_recipe(const GivenRecipe& recipe, double cutoff_seconds) const {
  const std::vector<Schedule> schedules = space_.schedules_of(recipe);
  if (schedules.empty()) return {};
  const LayerLoads weights = floors_.weights_of(recipe);
  LayerLoads loads;
  const auto least_with = [&](LayerLoads activations) {
    loads = std::move(activations);
    loads.add(weights);
    return least_seconds_under(pipeline_of(loads, recipe), schedules, cutoff_seconds);
  };
  RecipeVerdict verdict{least_with(floors_.activations_of(recipe))};
  if (verdict.least_seconds < cutoff_seconds && cuts_context_axis(recipe)) {
    verdict.least_seconds = least_with(floors_.activations_on_own_axes(recipe));
  }
  if (verdict.least_seconds < cutoff_seconds && recipe.stages > 1) {
    verdict.likely_seconds =
        likely_seconds_under(std::move(loads), recipe, schedules, cutoff_seconds);
  }
  return verdict;
}

// The floors do not tell the passes apart, so each gets a third, as in a product with a weight.
double RecipePricer::likely_seconds_under(LayerLoads floors, const GivenRecipe& recipe,
                                          const std::vector<Schedule>& schedules,
                                          double cutoff_seconds) const {
  for (LayerLoad& layer : floors.layers) {
    Totals& totals = layer.totals;
    totals.forward = totals.backward = totals.weight_gradient = layer.seconds() / 3;
  }
  const LayerPipeline pipeline = pipeline_of(std::move(floors), recipe);
  double likely = std::numeric_limits<double>::infinity();
  for (auto schedule = schedules.rbegin(); schedule != schedules.rend(); ++schedule) {
    const ScheduleFacts& facts = facts_of(*schedule);
    if (LayerCutBound(pipeline, facts).rules_out(std::min(likely, cutoff_seconds))) continue;
    const LayerCutChoice choice(pipeline, facts);
    likely = std::min(likely, choice.has_few_cuts() ? 0 : choice.balanced_cuts().seconds);
  }
  return likely;
}

RecipeVerdict RecipePricer::price(const GivenRecipe& recipe, double cutoff_seconds) const {
  const RecipeModel priced = models_.model_of(recipe, space_.micro_batches_of(recipe));
  const TimeModel& model = *priced.model;
  const std::vector<Strategy> strategies = strategies_of(priced);
  if (recipe.stages > 1) {
    return CutPricer(*this, recipe, model, strategies, cutoff_seconds)
        .run(space_.schedules_of(recipe));
  }
  const Breakdown breakdown = break_down(model, strategies);
  if (breakdown.peak_memory() > model.deployment().memory_limit) return {};
  if (breakdown.seconds() >= cutoff_seconds) return {breakdown.seconds()};
  return {breakdown.seconds(), breakdown, model.deployment().schedule()};
}

}  // namespace shardwright
