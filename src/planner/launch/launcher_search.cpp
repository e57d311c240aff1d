#include "planner/launch/launcher_search.h"

#include <fmt/format.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cmath>

#include <atomic>
#include "plan/text/text.h"
#include "planner/model_bounds.h"
#include "planner/prediction/prediction.h"
#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

constexpr double kNoPlanSeconds = std::numeric_limits<double>::infinity();
constexpr std::size_t kRunnerUpCount = 4;
// The search does not improve a runner-up by less than this gap, nor look for one that is so much
// slower than the plan.
constexpr double kRunnerUpGap = 0.02;
constexpr double kMostSlowdown = 1.5;
constexpr double kSameSeconds = 1e-6;  // As a share. Sums in different orders differ by less.

}  // namespace

LauncherSearch::LauncherSearch(PlannerInput input, const SearchSettings& settings,
                               const Communicator& ranks, const Warn& warn)
    : input_(std::move(input)), gap_(settings.gap), ranks_(ranks) {
  ranks.fail_together([&] {
    try {
      const TimeModel& model = models_.unsplit(1, Recompute::never, true);
      space_.emplace(input_, model);
      if (const auto warning = space_->warning_of_unused_schedule(); warning && warn)
        warn(*warning);
      pricer_.emplace(models_, *space_, model.analysis().batching.batch_size());
      for (GivenRecipe& split : space_->splits()) {
        const double seconds = pricer_->least_seconds_of(split);
        add({std::move(split), Step::bound_work, seconds});
      }
    } catch (const InputError& error) {
      throw InputError(input_.file_name + ": " + error.what());
    }
  });
}

// Only without stages does the ZeRO stage make much of a difference.
LauncherSearch::Family LauncherSearch::family_of(const GivenRecipe& recipe) {
  return {recipe.tensor, recipe.stages, recipe.context, recipe.expert,
          recipe.stages == 1 ? recipe.zero : 0};
}

// The early steps give bounds that are far too low. In the order of those, every split would come
// before the first plan, and so be bounded without a cutoff.
void LauncherSearch::add(Node node) {
  constexpr std::array kUsualTimesBound{1.2, 1.05, 1.03, 1.0};  // By step.
  double queue_seconds = node.least_seconds * kUsualTimesBound[static_cast<std::size_t>(node.step)];
  if (node.step <= Step::bound_split) {
    const GivenRecipe& split = node.recipe;
    const std::int64_t passes =
        space_->micro_batches_of(split) * std::ssize(space_->layers().starts());
    queue_seconds *=
        1 + static_cast<double>(split.stages * (split.stages - 1)) / static_cast<double>(passes);
  }
  queue_seconds = std::max(queue_seconds, node.likely_seconds);
  open_bounds_.insert(node.least_seconds);
  open_[static_cast<std::size_t>(node.step)].emplace(queue_seconds, std::move(node));
}

double LauncherSearch::best_seconds() const {
  return found_.empty() ? kNoPlanSeconds : found_.front().breakdown.seconds();
}

double LauncherSearch::least_seconds() const {
  return std::min({least_closed_seconds_, best_seconds(),
                   open_bounds_.empty() ? kNoPlanSeconds : *open_bounds_.begin()});
}

// A node whose bound is this high has no runner-up to offer.
double LauncherSearch::runner_up_cutoff(const Node& node) const {
  double seconds = kMostSlowdown * best_seconds();
  for (std::size_t i = 0; i < std::min(found_.size(), kRunnerUpCount + 1); ++i) {
    const bool is_own_family = (node.step > Step::bound_split || node.recipe.stages > 1) &&
                               family_of(found_[i].recipe) == family_of(node.recipe);
    if (is_own_family || i == kRunnerUpCount) {
      seconds = std::min(seconds, found_[i].breakdown.seconds());
    }
  }
  return (1 - std::max(kRunnerUpGap, gap_)) * seconds;
}

// Returns the work that the node adds to the batch, which is none if the node is ruled out by now.
int LauncherSearch::take_first(std::multimap<double, Node>& nodes, std::vector<Node>& batch) {
  // A node that is left because of its estimate keeps its bound, and so may widen the gap.
  constexpr double kMostGainOverBalancedCuts = 0.04;
  constexpr std::array kWorkOfStep{1, 2, 1, 50};
  Node node = std::move(nodes.extract(nodes.begin()).mapped());
  open_bounds_.erase(open_bounds_.find(node.least_seconds));
  const double hoped_seconds =
      std::max(node.least_seconds, (1 - kMostGainOverBalancedCuts) * node.likely_seconds);
  if (hoped_seconds >= std::max((1 - gap_) * best_seconds(), runner_up_cutoff(node)) &&
      !found_.empty()) {
    least_closed_seconds_ = std::min(least_closed_seconds_, node.least_seconds);
    return 0;
  }
  return kWorkOfStep[static_cast<std::size_t>(batch.emplace_back(std::move(node)).step)];
}

// A batch has a fixed amount of work, so that the plan does not depend on ranks or threads. It
// starts with a dive: a few nodes of each step that promise a far better plan.
std::vector<LauncherSearch::Node> LauncherSearch::take_batch() {
  constexpr int kWorkOfBatch = 400;
  constexpr int kWorkOfDive = 30;
  constexpr double kFarBetter = 0.8;
  const auto likely_seconds_of = [](const std::multimap<double, Node>& nodes) {
    return nodes.empty() ? kNoPlanSeconds : nodes.begin()->first;
  };
  std::vector<Node> batch;
  for (std::multimap<double, Node>& nodes : open_) {
    for (int work = 0;
         work < kWorkOfDive && likely_seconds_of(nodes) < kFarBetter * best_seconds();) {
      work += take_first(nodes, batch);
    }
  }
  for (int work = 0; work < kWorkOfBatch && !is_finished();) {
    work += take_first(*std::ranges::min_element(open_, {}, likely_seconds_of), batch);
  }
  std::ranges::stable_sort(batch, std::greater{}, &Node::step);  // The long ones start first.
  return batch;
}

// The cost model refuses a few recipes, such as those with too many axes, and the coverage counts
// them.
RecipeVerdict LauncherSearch::judge(const Node& node) const {
  const double cutoff = std::max(best_seconds(), runner_up_cutoff(node));
  try {
    if (node.step == Step::bound_work) return pricer_->bound_work(node.recipe, cutoff);
    if (node.step == Step::bound_split) return pricer_->bound_split(node.recipe, cutoff);
    if (node.step == Step::bound_recipe) return pricer_->bound_recipe(node.recipe, cutoff);
    return pricer_->price(node.recipe, cutoff);
  } catch (const InputError&) {
    return {.is_refused = true};
  }
}

void LauncherSearch::learn(Node node, RecipeVerdict verdict) {
  const double least = std::max(node.least_seconds, verdict.least_seconds);
  if (verdict.is_refused) ++refused_count_;
  ++(node.step == Step::price ? priced_count_ : bounded_count_);
  if (node.step == Step::price || least >= std::max(best_seconds(), runner_up_cutoff(node))) {
    least_closed_seconds_ = std::min(least_closed_seconds_, least);
  } else if (node.step != Step::bound_split) {
    add({node.recipe, node.step == Step::bound_work ? Step::bound_split : Step::price, least,
         std::min(verdict.likely_seconds, kLongestSeconds)});
  } else {
    for (GivenRecipe& recipe : space_->storages_of(node.recipe)) {
      add({std::move(recipe), Step::bound_recipe, least});
    }
  }
  if (!verdict.breakdown) return;
  RunnerUp found{with_schedule(std::move(node.recipe), verdict.schedule), *verdict.breakdown};
  found.recipe.layers = std::move(verdict.layers);
  const auto seconds_of = [](const RunnerUp& one) { return one.breakdown.seconds(); };
  const auto known = std::ranges::find(found_, family_of(found.recipe),
                                       [](const RunnerUp& one) { return family_of(one.recipe); });
  if (known == found_.end()) {
    found_.push_back(std::move(found));
  } else if (seconds_of(found) < (1 - kSameSeconds) * seconds_of(*known)) {
    *known = std::move(found);
  }
  std::ranges::stable_sort(found_, {}, seconds_of);
}

// The ranks take the nodes in turn, so that each gets its share of the long ones.
void LauncherSearch::run_round(const Interruption& /*interruption*/) {
  std::vector<Node> batch = take_batch();
  std::vector<std::size_t> own;
  for (std::size_t i = ranks_.rank(); i < batch.size(); i += ranks_.size()) own.push_back(i);
  std::vector<RecipeVerdict> verdicts(own.size());
  std::atomic<std::size_t> next = 0;
  // Isolation keeps a thread that waits within one node from starting on another.
  tbb::parallel_for(0, tbb::this_task_arena::max_concurrency(), [&](int /*thread*/) {
    for (std::size_t i = next++; i < own.size(); i = next++) {
      tbb::this_task_arena::isolate([&] { verdicts[i] = judge(batch[own[i]]); });
    }
  });
  const std::vector<std::size_t> indices = ranks_.all_gather(std::move(own));
  std::vector<RecipeVerdict> in_order(batch.size());
  verdicts = ranks_.all_gather(std::move(verdicts));
  for (std::size_t i = 0; i < indices.size(); ++i) in_order[indices[i]] = std::move(verdicts[i]);
  for (std::size_t i = 0; i < batch.size(); ++i) learn(std::move(batch[i]), std::move(in_order[i]));
}

Solution LauncherSearch::standing() const {
  const double least = least_seconds();
  if (std::isinf(least)) return proved_infeasible("");
  Solution standing = only_bound(cost_of_seconds(least));
  if (found_.empty()) return standing;
  standing.cost = cost_of_seconds(best_seconds());
  standing.status =
      least >= (1 - kSameSeconds) * best_seconds() ? Status::optimal : Status::feasible;
  if (standing.status == Status::optimal) standing.lower_bound = standing.cost;
  return standing;
}

std::string LauncherSearch::activity() const {
  return fmt::format("{} layouts bounded, {} priced", count_text(bounded_count_),
                     count_text(priced_count_));
}

std::string LauncherSearch::coverage() const {
  const LauncherRules& rules = space_->rules();
  std::string text = fmt::format("the layouts that {} can run", rules.title);
  if (!space_->layers().has_layers()) text += " without stages";
  if (!rules.unpriced.empty()) text += fmt::format(", except those with {}", rules.unpriced);
  if (refused_count_ == 0) return text;
  return fmt::format("{}; and not {} that the cost model refuses", text,
                     count_text(refused_count_));
}

Plan LauncherSearch::plan_without_recipe() const {
  const TimeModel& model = models_.unsplit(1, Recompute::never, true);
  const Batching& batching = model.analysis().batching;
  ModelPlan content{input_.deployment, input_.dimensions};
  content.deployment.micro_batches = 1;
  content.launch = {input_.launcher, std::nullopt, batching.batch_size(),
                    batching.sequence_length(), input_.graph->config()};
  Plan plan;
  plan.status = standing().status;
  plan.lower_bound = std::min(least_seconds(), kLongestSeconds);
  plan.memory_limit = input_.deployment.memory_limit;
  plan.content = std::move(content);
  const std::string finding = plan.status == Status::infeasible ? "none of its layouts fits"
                              : open_bounds_.empty()
                                  ? "no cuts were found that fit"
                                  : "time ran out before a layout was found that fits";
  plan.reason = space_->reason_for_emptiness().value_or(fmt::format(
      "for {}, {} in {}. Weights, gradients and optimizer state alone take {} on each device if "
      "spread evenly; try --devices fewest",
      space_->rules().title, finding, bytes_text(static_cast<double>(plan.memory_limit)),
      bytes_text(static_cast<double>(state_bytes(model)) /
                 static_cast<double>(input_.device_count()))));
  return plan;
}

Plan LauncherSearch::plan(const Deadline& /*deadline*/) {
  Plan plan = found_.empty() ? plan_without_recipe()
                             : plan_of(predict(input_, found_.front().recipe), input_, "");
  auto& content = std::get<ModelPlan>(plan.content);
  content.coverage = coverage();
  plan.run.rounds = rounds();
  plan.run.layouts_bounded = bounded_count_;
  plan.run.layouts_priced = priced_count_;
  record_statistics({}, ranks_, plan.run);
  if (found_.empty()) return plan;
  const double seconds = to_double(plan.cost);
  if (!has_plan(plan.status) || std::abs(seconds - best_seconds()) > kSameSeconds * seconds) {
    throw std::logic_error("the search's recipe does not get the same prediction again");
  }
  plan.status = standing().status;
  plan.lower_bound = plan.status == Status::optimal ? seconds : least_seconds();
  Launch& launch = content.launch.value();
  launch.layout = space_->rules().words_for(space_->job(), launch.recipe.value());
  for (RunnerUp other : std::span(found_).subspan(1)) {
    if (launch.runners_up.size() == kRunnerUpCount) break;
    if (other.breakdown.seconds() > kMostSlowdown * seconds) break;
    other.layout = space_->rules().words_for(space_->job(), other.recipe);
    launch.runners_up.push_back(std::move(other));
  }
  return plan;
}

}  // namespace shardwright
