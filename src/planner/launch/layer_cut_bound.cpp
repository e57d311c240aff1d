#include "planner/launch/layer_cut_bound.h"

#include <cmath>

#include "cost/time/model_source.h"
#include "planner/pipeline/path_lengths.h"

namespace shardwright {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// Sums round differently in different orders, and that must rule nothing out.
constexpr double kRoundingRoom = 1 + 1e-9;

double whole_layers_in(double room, double each) {
  return each > 0 ? std::floor(kRoundingRoom * room / each) : kNever;
}

}  // namespace

LayerCutBound::LayerCutBound(const LayerPipeline& pipeline, const ScheduleFacts& facts)
    : pipeline_(pipeline), facts_(facts) {
  for (std::uint32_t stage = 0; stage < facts.schedule().stages; ++stage) {
    stages_.push_back(limits_of(stage));
  }
}

LayerCutBound::Stage LayerCutBound::limits_of(std::uint32_t stage) const {
  const Schedule& schedule = facts_.schedule();
  const ScheduleFacts::Stage& facts = facts_.stages()[stage];
  const Totals& receiving = pipeline_.least_receiving();
  const double exposed = receiving.forward + receiving.backward;
  Stage limits{.fixed_seconds = facts.received_parts * exposed};
  double bytes = stage == facts_.stage_of_head() ? pipeline_.copies_for(facts_).state_bytes : 0;
  for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
    const std::uint32_t part = schedule.part_of(stage, chunk);
    const bool is_end = part == 0 || part + 1 == schedule.part_count();
    const LayerLoad& least = !is_end     ? pipeline_.least_layer()
                             : part == 0 ? pipeline_.layers().front()
                                         : pipeline_.layers().back();
    bytes += least.state_bytes + static_cast<double>(facts.in_flight[chunk]) * least.saved_bytes;
    (is_end ? limits.fixed_seconds : limits.least_layers) += is_end ? least.seconds() : 1;
  }
  const LayerLoad& usual = pipeline_.usual_layer();
  const double room = kRoundingRoom * pipeline_.memory_limit() - bytes;
  const auto fewest_in_flight = static_cast<double>(std::ranges::min(facts.in_flight));
  limits.most_layers =
      room < 0
          ? -1
          : limits.least_layers +
                whole_layers_in(room, usual.state_bytes + fewest_in_flight * usual.saved_bytes);
  if (stage == 0) return limits;
  limits.earlier_seconds =
      facts.earlier_runs *
      (pipeline_.layers().front().seconds() + stage * (receiving.send + receiving.send_back) +
       (stage - 1) * (pipeline_.least_layer().seconds() + exposed));
  return limits;
}

// Some stage has at least the mean of the totals that end a step.
double LayerCutBound::step_seconds_for(double makespan) const {
  double seconds = 0;
  for (const StepEnding& ending : facts_.endings()) {
    const double rest = weighted_sum(ending.weights, pipeline_.total().totals) / stages_.size();
    seconds = std::max(seconds, ending.makespan_weight * makespan + rest);
  }
  return seconds;
}

// Later stages lie on fewer paths, so the mean path is shortest if they are filled first.
bool LayerCutBound::rules_out_makespan(double makespan) const {
  const double usual = pipeline_.usual_layer().seconds();
  const double layer_seconds = pipeline_.seconds_of(1, pipeline_.layers().size() - 1);
  auto layers_left = static_cast<double>(pipeline_.usual_count());
  double all_room = 0;
  double mean_path = 0;
  for (std::uint32_t number = stages_.size(); number-- > 0;) {
    const Stage& stage = stages_[number];
    const ScheduleFacts::Stage& facts = facts_.stages()[number];
    const double room =
        (kRoundingRoom * makespan - stage.earlier_seconds) / facts.own_runs - stage.fixed_seconds;
    if (stage.most_layers < 0 || room < stage.least_layers * pipeline_.least_layer().seconds()) {
      return true;
    }
    const double layers = std::min({whole_layers_in(room, usual), stage.most_layers, layers_left});
    layers_left -= layers;
    all_room += room;
    mean_path += facts.mean_runs * (stage.fixed_seconds + layers * usual);
  }
  mean_path += facts_.stages().back().mean_runs *
               (layer_seconds - static_cast<double>(pipeline_.usual_count()) * usual);
  return layers_left > 0 || all_room < layer_seconds || mean_path > kRoundingRoom * makespan;
}

bool LayerCutBound::rules_out(double step_seconds) const {
  double makespan = std::min(step_seconds, kLongestSeconds);
  for (const StepEnding& ending : facts_.endings()) {
    const double rest = weighted_sum(ending.weights, pipeline_.total().totals) / stages_.size();
    if (rest > step_seconds) return true;
    if (ending.makespan_weight == 0) continue;
    makespan = std::min(makespan, (step_seconds - rest) / ending.makespan_weight);
  }
  return rules_out_makespan(makespan);
}

double LayerCutBound::least_makespan_by_shares() const {
  constexpr double kPrecision = 1e-5;
  if (rules_out_makespan(kLongestSeconds)) return kNever;
  double low = std::max(pipeline_.seconds_of(0, pipeline_.layers().size()), kSecondsPerCost) *
               static_cast<double>(facts_.schedule().micro_batches) / stages_.size();
  double high = kLongestSeconds;
  while (high > (1 + kPrecision) * low) {
    const double middle = std::min(2 * low, (low + high) / 2);
    (rules_out_makespan(middle) ? low : high) = middle;
  }
  return low;
}

// With one chunk, a part's own cuts settle all paths through it and its memory. So dynamic
// programming finds the cuts whose longest path is shortest.
double LayerCutBound::least_makespan_by_parts(Cuts& cuts) const {
  const auto count = static_cast<std::uint32_t>(pipeline_.layers().size());
  const auto parts = static_cast<std::uint32_t>(stages_.size());
  const Totals& receiving = pipeline_.least_receiving();
  const double exposed = receiving.forward + receiving.backward;
  const double hop = exposed + receiving.send + receiving.send_back;
  // By the end of the latest part: the longest path so far. By part too: where that part begins.
  std::vector<double> longest(count + 1, kNever);
  std::vector<Cuts> firsts(parts, Cuts(count + 1));
  longest[0] = 0;
  for (std::uint32_t part = 0; part < parts; ++part) {
    const std::vector<LongPath> paths = long_paths_through(facts_.schedule(), part);
    const auto in_flight = static_cast<double>(facts_.stages()[part].in_flight[0]);
    const double own_receiving = part > 0 ? exposed : 0;
    const double limit = kRoundingRoom * pipeline_.memory_limit() -
                         (part + 1 == parts ? pipeline_.copies_for(facts_).state_bytes : 0);
    for (std::uint32_t end = count; end > part; --end) {
      longest[end] = kNever;
      double bytes = pipeline_.layers()[end - 1].backward_bytes;
      for (std::uint32_t first = end; first-- > part;) {
        const LayerLoad& layer = pipeline_.layers()[first];
        bytes += layer.state_bytes + in_flight * layer.saved_bytes;
        const double own = pipeline_.seconds_of(first, end) + own_receiving;
        if (bytes > limit || facts_.stages()[part].own_runs * own > longest[end]) break;
        const double before = pipeline_.seconds_of(0, first) + (part * hop - own_receiving);
        const double after = pipeline_.seconds_of(end, count) + (parts - 1 - part) * hop;
        double seconds = longest[first];
        for (const LongPath& path : paths) {
          seconds = std::max(seconds, least_of(path.before) * before + least_of(path.own) * own +
                                          least_of(path.after) * after);
        }
        if (seconds >= longest[end]) continue;
        longest[end] = seconds;
        firsts[part][end] = first;
      }
    }
    longest[part] = kNever;
  }
  cuts.assign(parts, 0);
  for (std::uint32_t part = parts, end = count; part-- > 0;) end = cuts[part] = firsts[part][end];
  return longest[count] / kRoundingRoom;
}

double LayerCutBound::least_seconds(Cuts* cuts) const {
  Cuts best;
  const double makespan =
      facts_.schedule().chunks == 1 ? least_makespan_by_parts(best) : least_makespan_by_shares();
  if (std::isinf(makespan)) return kNever;
  if (cuts != nullptr) *cuts = std::move(best);
  return step_seconds_for(makespan);
}

}  // namespace shardwright
