#include "planner/launch/layer_cut_choice.h"

#include <numeric>

namespace shardwright {
namespace {

// Deals the layers one by one to the stage that would then end first, among those with memory left.
std::vector<std::uint32_t> deal_layers(const LayerPipeline& pipeline, const ScheduleFacts& facts,
                                       const LayerCutBound& bound) {
  const Schedule& schedule = facts.schedule();
  std::vector<std::uint32_t> layers(schedule.stages, schedule.chunks);
  --layers.front();
  --layers[facts.stage_of_head()];
  const auto lateness_of = [&](std::uint32_t stage) {
    const double count = layers[stage] + 1;
    return std::pair(count > bound.most_layers_of(stage),
                     bound.fixed_seconds_of(stage) + count * pipeline.usual_layer().seconds());
  };
  for (std::size_t left = pipeline.layers().size() - schedule.part_count(); left > 0; --left) {
    std::uint32_t first = 0;
    for (std::uint32_t stage = 1; stage < schedule.stages; ++stage) {
      if (lateness_of(stage) < lateness_of(first)) first = stage;
    }
    ++layers[first];
  }
  return layers;
}

}  // namespace

std::vector<Totals> LayerCutChoice::totals_of(const Cuts& cuts) const {
  const Schedule& schedule = facts_.schedule();
  std::vector<Totals> parts;
  parts.reserve(cuts.size());
  for (std::uint32_t part = 0; part < cuts.size(); ++part) {
    parts.push_back(pipeline_.load_of(cuts[part], end_of_part(cuts, part, count_)).totals);
    if (part == 0) continue;
    parts.back().add(
        pipeline_.receiving(cuts[part], schedule.stage_of(part - 1), schedule.stage_of(part)));
  }
  parts.back().add(pipeline_.copies_for(facts_).totals);
  return parts;
}

// The sum over the stages, each as a share of the limit.
double LayerCutChoice::overflow_of(const Cuts& cuts, double limit) const {
  const Schedule& schedule = facts_.schedule();
  double overflow = 0;
  std::vector<double> saved(schedule.chunks);
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    double state = stage == facts_.stage_of_head() ? pipeline_.copies_for(facts_).state_bytes : 0;
    for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
      const std::uint32_t part = schedule.part_of(stage, chunk);
      const Load load = pipeline_.load_of(cuts[part], end_of_part(cuts, part, count_));
      state += load.state_bytes;
      saved[chunk] = load.saved_bytes;
    }
    double most = 0;
    for (const Moment& moment : facts_.fullest_moments_of(stage)) {
      if (moment.pass != Pass::backward) continue;
      const LayerLoad& last = pipeline_.layers()[end_of_part(cuts, moment.part, count_) - 1];
      const double own = saved[schedule.chunk_of(moment.part)] + last.backward_bytes;
      most = std::max(most, std::inner_product(saved.begin(), saved.end(),
                                               moment.others_in_flight.begin(), own));
    }
    overflow += std::max((state + most) / limit - 1, 0.0);
  }
  return overflow;
}

double LayerCutChoice::least_seconds_of(const Cuts& cuts) const {
  constexpr double kRounding = 1e-9;
  if (overflow_of(cuts, pipeline_.memory_limit()) > kRounding) {
    return std::numeric_limits<double>::infinity();
  }
  return facts_.timer().time_of(totals_of(cuts)).seconds * (1 - kRounding);
}

CutEstimate LayerCutChoice::estimate(Cuts cuts) const {
  // The loads leave out a part's input and output, and their gradients, while they are on their
  // way.
  constexpr double kTensorsInTransit = 4;
  const double margin = kTensorsInTransit * pipeline_.layers().back().received_bytes;
  const double overflow = overflow_of(cuts, std::max(pipeline_.memory_limit() - margin, 1.0));
  StepTime time = facts_.timer().time_of(totals_of(cuts));
  // Cuts that nearly fit are still no plan.
  constexpr double kLeastOverflow = 0.01;
  const double seconds =
      seconds_with_penalty(time.seconds, overflow > 0 ? kLeastOverflow + overflow : 0);
  return {std::move(cuts), seconds, std::move(time.critical)};
}

bool LayerCutChoice::has_few_cuts() const {
  constexpr double kMostPartRuns = 100'000;
  const Schedule& schedule = facts_.schedule();
  const std::uint32_t parts = schedule.part_count();
  double count = 1;
  for (std::uint32_t i = 1; i < parts; ++i) count = count * (count_ - parts + i) / i;
  const auto work = static_cast<double>(parts * (schedule.micro_batches + schedule.chunks));
  return count * work <= kMostPartRuns;
}

std::vector<Cuts> LayerCutChoice::all_cuts() const {
  std::vector<bool> is_first(count_ - 1);
  std::fill_n(is_first.begin(), facts_.schedule().part_count() - 1, true);
  std::vector<Cuts> all;
  do {
    Cuts& cuts = all.emplace_back(1);
    for (std::uint32_t layer = 1; layer < count_; ++layer) {
      if (is_first[layer - 1]) cuts.push_back(layer);
    }
  } while (std::prev_permutation(is_first.begin(), is_first.end()));
  return all;
}

// An interleaved pipeline stalls least if each chunk has the same size on all stages. So all stages
// give their odd layers to the same chunks: the first ones or the last.
Cuts LayerCutChoice::cuts_for(std::span<const std::uint32_t> layers_by_stage,
                              bool starts_large) const {
  const Schedule& schedule = facts_.schedule();
  Cuts cuts{0};
  for (std::uint32_t part = 0; part + 1 < schedule.part_count(); ++part) {
    const std::uint32_t stage = schedule.stage_of(part);
    const std::uint32_t chunk = schedule.chunk_of(part);
    const std::uint32_t blocks =
        layers_by_stage[stage] + (stage == 0 ? 1 : 0) + (stage == facts_.stage_of_head() ? 1 : 0);
    const std::uint32_t place = starts_large ? chunk : schedule.chunks - 1 - chunk;
    cuts.push_back(cuts.back() + blocks / schedule.chunks +
                   (place < blocks % schedule.chunks ? 1 : 0));
  }
  return cuts;
}

CutEstimate LayerCutChoice::balanced_cuts() const {
  const LayerCutBound bound(pipeline_, facts_);
  const std::vector<std::uint32_t> layers = deal_layers(pipeline_, facts_, bound);
  Cuts other = cuts_for(layers, false);
  if (facts_.schedule().chunks == 1) bound.least_seconds(&other);
  return std::ranges::min(estimate(cuts_for(layers, true)), estimate(std::move(other)), {},
                          &CutEstimate::seconds);
}

// Moves leave the parts irregular, which is not worth a gain that nobody could measure.
CutEstimate LayerCutChoice::improved(const CutEstimate& start) const {
  constexpr std::int64_t kMostMoves = 200;
  constexpr double kLeastGain = 5e-4;
  CutEstimate best = improved_cuts(start, facts_.schedule(), count_, kMostMoves,
                                   [&](Cuts cuts) { return estimate(std::move(cuts)); });
  return best.seconds < (1 - kLeastGain) * start.seconds ? best : start;
}

}  // namespace shardwright
