#include "planner/pipeline/stage_limits.h"

#include <cmath>

namespace shardwright {
namespace {

// Sums round differently in different orders, and that must rule nothing out.
constexpr double kSlack = 1 + 1e-9;

}  // namespace

ScheduleFloors::ScheduleFloors(const Schedule& given, const CuttingPlanes& cutting_planes,
                               const ChainFloors& chain_floors)
    : schedule(given), floors(chain_floors), planes(given, cutting_planes) {
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    paths.push_back(long_paths_through(schedule, part));
    const auto [first, end] = planes.first_blocks_of(part);
    Totals least = floors.receiving(first, schedule, part);
    for (std::size_t block = first + 1; block < end; ++block) {
      const Totals other = floors.receiving(block, schedule, part);
      least = {.send = std::min(least.send, other.send),
               .send_back = std::min(least.send_back, other.send_back)};
    }
    least.add(least_sends_before.back());
    least_sends_before.push_back(least);
  }
}

StageLimits::StageLimits(const ScheduleFloors& known, const Cuts& cuts, double step_seconds,
                         double shortest_makespan, double longest_makespan)
    : known_(known),
      schedule_(known.schedule),
      planes_(known.planes.all()),
      cuts_(cuts),
      step_seconds_(kSlack * step_seconds),
      shortest_makespan_(shortest_makespan),
      makespan_(kSlack * longest_makespan),
      stages_(schedule_.stages) {
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) add_budgets(plane);
  for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
    const BlockSeconds before = seconds_of_parts(0, stage, 0, stage);
    for (const LongPath& path : known.paths[stage]) {
      limit_stage(stage, least_of(path.own), before.on_path(path.before) + sends_on(path, stage));
    }
    stages_[stage].capacity = capacity_up_to(schedule_.part_of(stage, schedule_.chunks - 1));
  }
}

// The step takes this many makespans, plus what the plane counts as the end of the step.
double StageLimits::makespan_weight(std::size_t plane) const {
  return 1 - prices_of(plane).window_traffic * known_.planes.demand().window_share;
}

double StageLimits::most_for_end_of_step(std::size_t plane) const {
  return prices_of(plane).update * (step_seconds_ - makespan_weight(plane) * shortest_makespan_);
}

void StageLimits::add_budgets(std::size_t plane) {
  const Prices& prices = prices_of(plane);
  std::vector<double>& before = offsets_before_.emplace_back(1);
  for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
    Stage& stage = stages_[schedule_.stage_of(part)];
    double offset = planes_[plane].least_surcharges[part];
    const bool is_first_chunk = part < schedule_.stages;
    if (is_first_chunk) {
      offset -= kSlack * prices.seconds_per_byte * known_.planes.demand().memory_limit;
      stage.costs.push_back(0);
      stage.limits.push_back(prices.passes > 0 ? std::numeric_limits<double>::infinity()
                                               : most_for_end_of_step(plane));
    }
    stage.costs.back() += offset;
    before.push_back(before.back() + offset - (is_first_chunk ? most_for_end_of_step(plane) : 0));
  }
}

// A plane for memory alone gives an infinite time if its cost is positive.
double StageLimits::seconds_for(std::size_t plane, double cost) const {
  return cost > 0 ? cost / prices_of(plane).passes : 0;
}

double StageLimits::cost_of_part(std::size_t plane, std::uint32_t part) const {
  return planes_[plane].cost_of(cuts_[part], cuts_[part + 1], planes_[plane].shares[part]);
}

// For parts that begin with the first part, or have a stage each.
BlockSeconds StageLimits::seconds_of_parts(std::uint32_t first_part, std::uint32_t end_part,
                                           std::size_t first_block, std::size_t end_block) const {
  BlockSeconds seconds{0, known_.floors.passes_of_blocks(first_block, end_block)};
  for (std::size_t plane = 0; plane < planes_.size() && first_part < end_part; ++plane) {
    const std::vector<double>& offsets = offsets_before_[plane];
    const double share = planes_[plane].least_shares_so_far[end_part - 1];
    const double cost = planes_[plane].cost_of(first_block, end_block, share) + offsets[end_part] -
                        offsets[first_part];
    seconds.all = std::max(seconds.all, std::min(seconds_for(plane, cost), 2 * makespan_));
  }
  return seconds;
}

// The stage's chunks from `first` up to, but without, `end`. They must be placed.
BlockSeconds StageLimits::seconds_of_chunks(std::uint32_t stage, std::uint32_t first,
                                            std::uint32_t end) const {
  BlockSeconds seconds;
  for (std::uint32_t chunk = first; chunk < end; ++chunk) {
    const std::uint32_t part = schedule_.part_of(stage, chunk);
    seconds.all += cost_of_part(0, part) + surcharge_of(0, part);
    seconds.passes.add(known_.floors.passes_of_blocks(cuts_[part], cuts_[part + 1]));
  }
  return seconds;
}

double StageLimits::surcharge_of(std::size_t plane, std::uint32_t part) const {
  return planes_[plane].surcharge_of(cuts_[part], known_.planes.is_sent_to(part));
}

double StageLimits::sends_on(const LongPath& path, std::uint32_t part) const {
  const Totals& before = known_.least_sends_before[part + 1];
  const Totals& all = known_.least_sends_before.back();
  return path.before.forward * before.send + path.before.backward * before.send_back +
         path.after.forward * (all.send - before.send) +
         path.after.backward * (all.send_back - before.send_back);
}

// A path runs all of the stage `count` times, and takes `other_seconds` besides. It must fit in
// the makespan, and with the end of the step in the step.
void StageLimits::limit_stage(std::uint32_t stage, double count, double other_seconds) {
  auto& limits = stages_[stage].limits;
  if (other_seconds > makespan_) stages_[stage].rule_out();
  for (std::size_t plane = 0; count > 0 && plane < planes_.size(); ++plane) {
    const double runs = prices_of(plane).passes / count;
    limits[plane] =
        std::min(limits[plane], runs * (makespan_ - other_seconds) + most_for_end_of_step(plane));
    if (prices_of(plane).update == 0) continue;
    const double weight = makespan_weight(plane);
    limits[plane] = std::min(
        limits[plane], std::max(runs / weight, 1.0) * (step_seconds_ - weight * other_seconds));
  }
}

// A path runs the stage's chunks from `part` on `count` times, and the earlier ones less often. A
// part's cost under a plane counts as far as the path runs it. All of the stage must be placed.
void StageLimits::limit_later_chunks(std::uint32_t part, double count, double earlier_count,
                                     double other_seconds) {
  const std::uint32_t stage = schedule_.stage_of(part);
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    const Prices& prices = prices_of(plane);
    if (prices.update == 0) continue;
    double seconds = makespan_weight(plane) * other_seconds -
                     prices.seconds_per_byte * known_.planes.demand().memory_limit;
    for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
      const std::uint32_t own = schedule_.part_of(stage, chunk);
      const double runs = makespan_weight(plane) * (own < part ? earlier_count : count);
      seconds += std::min(runs / prices.passes, 1.0) *
                 (cost_of_part(plane, own) + surcharge_of(plane, own));
    }
    if (seconds > step_seconds_) stages_[stage].rule_out();
  }
}

// The paths through `part`, of whose stage the chunks from `first_placed` on are placed.
void StageLimits::follow_paths(std::uint32_t part, std::uint32_t first_placed) {
  const std::uint32_t stage = schedule_.stage_of(part);
  const std::uint32_t chunk = schedule_.chunk_of(part);
  const BlockSeconds before = seconds_of_parts(0, part, 0, cuts_[part]);
  const BlockSeconds earlier = seconds_of_chunks(stage, first_placed, chunk);
  const BlockSeconds own = seconds_of_chunks(stage, chunk, schedule_.chunks);
  BlockSeconds after;
  if (schedule_.chunks == 1) {
    after = seconds_of_parts(part + 1, schedule_.part_count(), cuts_[part + 1], cuts_.back());
  }
  for (const LongPath& path : known_.paths[part]) {
    const double count =
        std::min(least_of(path.own), least_of(chunk > 0 ? path.own_earlier : path.own));
    const double elsewhere =
        before.on_path(path.before) + after.on_path(path.after) + sends_on(path, part);
    limit_stage(
        stage, count,
        elsewhere + earlier.on_path(path.own_earlier, count) + own.on_path(path.own, count));
    if (first_placed == 0 && count < least_of(path.own)) {
      limit_later_chunks(part, least_of(path.own), count,
                         elsewhere + earlier.on_path(path.own_earlier, count) +
                             own.on_path(path.own, least_of(path.own)));
    }
  }
}

bool StageLimits::has_room(const Stage& stage) const {
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    if (stage.room_on(plane) < 0) return false;
  }
  return true;
}

// How many usual blocks might fit in the stage's parts up to and with `part`.
double StageLimits::capacity_up_to(std::uint32_t part) const {
  double count = std::numeric_limits<double>::infinity();
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    const double cost = planes_[plane].usual_costs[part];
    if (cost > 0) count = std::min(count, stages_[schedule_.stage_of(part)].room_on(plane) / cost);
  }
  return std::floor(kSlack * count);
}

// Usual blocks count whole, and all blocks count under the first `plane_count` planes.
bool StageLimits::can_pack(UnplacedParts left, std::size_t plane_count) const {
  if (left.first == left.end) return true;
  const std::span<const Stage> stages(stages_.begin() + left.first,
                                      stages_.begin() + std::min(left.end, schedule_.stages));
  double capacity = 0;
  for (const Stage& stage : stages) capacity += stage.capacity;
  const std::vector<std::int64_t>& usual = known_.planes.usual_count_before();
  if (capacity < static_cast<double>(usual[cuts_[left.end]] - usual[cuts_[left.first]]))
    return false;
  for (std::size_t plane = 0; plane < plane_count; ++plane) {
    double room = 0;
    for (const Stage& stage : stages) room += stage.room_on(plane);
    const double share = planes_[plane].least_shares_so_far[left.end - 1];
    if (kSlack * room < planes_[plane].cost_of(cuts_[left.first], cuts_[left.end], share))
      return false;
  }
  return true;
}

bool StageLimits::can_pack_all() const {
  return std::ranges::all_of(stages_, [&](const Stage& stage) { return has_room(stage); }) &&
         can_pack({0, schedule_.part_count()}, planes_.size());
}

bool StageLimits::might_fit(std::uint32_t part) const {
  const Stage& stage = stages_[schedule_.stage_of(part)];
  bool fits = true;
  for (std::size_t plane = 0; fits && plane < planes_.size(); ++plane) {
    fits = cost_of_part(plane, part) <= kSlack * stage.room_on(plane);
  }
  return fits;
}

bool StageLimits::add_to_stage(std::uint32_t part) {
  const std::uint32_t number = schedule_.stage_of(part);
  Stage& stage = stages_[number];
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    stage.costs[plane] += cost_of_part(plane, part) + surcharge_of(plane, part) -
                          planes_[plane].least_surcharges[part];
  }
  const std::uint32_t chunk = schedule_.chunk_of(part);
  follow_paths(part, chunk);
  // Only then do the paths through a later chunk count the passes of an earlier one unequally.
  if (schedule_.splits_backward() && chunk + 1 < schedule_.chunks) {
    follow_paths(schedule_.part_of(number, chunk + 1), chunk);
  }
  if (!has_room(stage)) return false;
  if (chunk > 0) stage.capacity = capacity_up_to(schedule_.part_of(number, chunk - 1));
  return true;
}

// A stage's least time for one micro-batch, once all of its parts are placed.
double StageLimits::seconds_of_stage(std::uint32_t stage) const {
  double seconds = 0;
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    seconds = std::max(
        seconds, seconds_for(plane, stages_[stage].costs[plane] - most_for_end_of_step(plane)));
  }
  return seconds;
}

bool StageLimits::is_critical_path_too_long() const {
  PipelineFloors least;
  for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
    const std::uint32_t chunk = schedule_.chunk_of(part);
    least.parts.push_back(seconds_of_chunks(schedule_.stage_of(part), chunk, chunk + 1));
    least.sends.push_back(known_.floors.receiving(cuts_[part], schedule_, part));
  }
  for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage)
    least.stages.push_back(seconds_of_stage(stage));
  const auto& simulation = known_.simulation.get([&] { return ScheduleSimulation(schedule_); });
  return least_makespan(schedule_, simulation, least) > makespan_;
}

}  // namespace shardwright
