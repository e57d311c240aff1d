#include "planner/pipeline/cut_search.h"

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

#include "planner/pipeline/path_lengths.h"

namespace shardwright {
namespace {

// Sums round differently in different orders, and that must rule nothing out.
constexpr double kSlack = 1 + 1e-9;

}  // namespace

// One depth-first search, for makespans in one range.
class CutSearch::Descent {
 public:
  Descent(const CutSearch& search, double step_seconds, double shortest_makespan,
          double longest_makespan)
      : search_(search),
        schedule_(search.schedule_),
        planes_(search.planes_.all()),
        step_seconds_(kSlack * step_seconds),
        shortest_makespan_(shortest_makespan),
        makespan_(kSlack * longest_makespan),
        cuts_(schedule_.part_count() + 1, search.floors_.block_count()),
        stages_(schedule_.stages) {
    cuts_.front() = 0;
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) add_budgets(plane);
    for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
      const BlockSeconds before = seconds_of_parts(0, stage, 0, stage);
      for (const LongPath& path : search.paths_[stage]) {
        limit_stage(stage, least_of(path.own), before.on_path(path.before) + sends_on(path, stage));
      }
    }
  }

  // Calls `visit` for the cuts that are not ruled out, until it returns false. Returns false then,
  // or after `most_steps`.
  bool run(std::int64_t most_steps, const std::function<bool(const Cuts&)>& visit) {
    steps_left_ = most_steps;
    visit_ = &visit;
    for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
      if (!has_room(stages_[stage])) return true;
      stages_[stage].capacity = capacity_up_to(schedule_.part_of(stage, schedule_.chunks - 1));
    }
    const Unplaced all{0, schedule_.part_count()};
    return !can_pack(all, planes_.size()) || place(all);
  }

 private:
  using Sizes = boost::container::small_vector<std::uint32_t, 32>;

  // The parts from `first` up to, but without, `end`. The cuts at both ends are known.
  struct Unplaced {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };

  struct Stage {
    // By plane: the cost of the parts that are placed and the least surcharges of the others, less
    // the worth of the stage's memory. The paths so far allow each cost to be as high as its limit.
    boost::container::small_vector<double, 12> costs;
    boost::container::small_vector<double, 12> limits;
    double capacity = 0;  // Of its unplaced parts, in usual blocks.
  };

  const Prices& prices_of(std::size_t plane) const { return planes_[plane].relaxation->prices; }

  // The step takes this many makespans, plus what the plane counts as the end of the step.
  double makespan_weight(std::size_t plane) const {
    return 1 - prices_of(plane).window_traffic * search_.planes_.demand().window_share;
  }

  double most_for_end_of_step(std::size_t plane) const {
    return prices_of(plane).update * (step_seconds_ - makespan_weight(plane) * shortest_makespan_);
  }

  void add_budgets(std::size_t plane) {
    const Prices& prices = prices_of(plane);
    std::vector<double>& before = offsets_before_.emplace_back(1);
    for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
      Stage& stage = stages_[schedule_.stage_of(part)];
      double offset = planes_[plane].least_surcharges[part];
      const bool is_first_chunk = part < schedule_.stages;
      if (is_first_chunk) {
        offset -= kSlack * prices.seconds_per_byte * search_.planes_.demand().memory_limit;
        stage.costs.push_back(0);
        stage.limits.push_back(prices.passes > 0 ? std::numeric_limits<double>::infinity()
                                                 : most_for_end_of_step(plane));
      }
      stage.costs.back() += offset;
      before.push_back(before.back() + offset - (is_first_chunk ? most_for_end_of_step(plane) : 0));
    }
  }

  // A plane for memory alone gives an infinite time if its cost is positive.
  double seconds_for(std::size_t plane, double cost) const {
    return cost > 0 ? cost / prices_of(plane).passes : 0;
  }

  double cost_of_part(std::size_t plane, std::uint32_t part) const {
    return planes_[plane].cost_of(cuts_[part], cuts_[part + 1], planes_[plane].shares[part]);
  }

  // For parts that begin with the first part, or have a stage each.
  BlockSeconds seconds_of_parts(std::uint32_t first_part, std::uint32_t end_part,
                                std::size_t first_block, std::size_t end_block) const {
    BlockSeconds seconds{0, search_.floors_.passes_of_blocks(first_block, end_block)};
    for (std::size_t plane = 0; plane < planes_.size() && first_part < end_part; ++plane) {
      const std::vector<double>& offsets = offsets_before_[plane];
      const double share = planes_[plane].least_shares_so_far[end_part - 1];
      const double cost = planes_[plane].cost_of(first_block, end_block, share) +
                          offsets[end_part] - offsets[first_part];
      seconds.all = std::max(seconds.all, std::min(seconds_for(plane, cost), 2 * makespan_));
    }
    return seconds;
  }

  // The stage's chunks from `first` up to, but without, `end`. They must be placed.
  BlockSeconds seconds_of_chunks(std::uint32_t stage, std::uint32_t first,
                                 std::uint32_t end) const {
    BlockSeconds seconds;
    for (std::uint32_t chunk = first; chunk < end; ++chunk) {
      const std::uint32_t part = schedule_.part_of(stage, chunk);
      seconds.all += cost_of_part(0, part) + surcharge_of(0, part);
      seconds.passes.add(search_.floors_.passes_of_blocks(cuts_[part], cuts_[part + 1]));
    }
    return seconds;
  }

  double surcharge_of(std::size_t plane, std::uint32_t part) const {
    return planes_[plane].surcharge_of(cuts_[part], search_.planes_.is_sent_to(part));
  }

  double sends_on(const LongPath& path, std::uint32_t part) const {
    const Totals& before = search_.least_sends_before_[part + 1];
    const Totals& all = search_.least_sends_before_.back();
    return path.before.forward * before.send + path.before.backward * before.send_back +
           path.after.forward * (all.send - before.send) +
           path.after.backward * (all.send_back - before.send_back);
  }

  // A path runs all of the stage `count` times, and takes `other_seconds` besides. It must fit in
  // the makespan, and with the end of the step in the step.
  void limit_stage(std::uint32_t stage, double count, double other_seconds) {
    auto& limits = stages_[stage].limits;
    if (other_seconds > makespan_) rule_out(stages_[stage]);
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
  void limit_later_chunks(std::uint32_t part, double count, double earlier_count,
                          double other_seconds) {
    const std::uint32_t stage = schedule_.stage_of(part);
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
      const Prices& prices = prices_of(plane);
      if (prices.update == 0) continue;
      double seconds = makespan_weight(plane) * other_seconds -
                       prices.seconds_per_byte * search_.planes_.demand().memory_limit;
      for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
        const std::uint32_t own = schedule_.part_of(stage, chunk);
        const double runs = makespan_weight(plane) * (own < part ? earlier_count : count);
        seconds += std::min(runs / prices.passes, 1.0) *
                   (cost_of_part(plane, own) + surcharge_of(plane, own));
      }
      if (seconds > step_seconds_) rule_out(stages_[stage]);
    }
  }

  static void rule_out(Stage& stage) { stage.limits[0] = -std::numeric_limits<double>::infinity(); }

  // The paths through `part`, of whose stage the chunks from `first_placed` on are placed.
  void follow_paths(std::uint32_t part, std::uint32_t first_placed) {
    const std::uint32_t stage = schedule_.stage_of(part);
    const std::uint32_t chunk = schedule_.chunk_of(part);
    const BlockSeconds before = seconds_of_parts(0, part, 0, cuts_[part]);
    const BlockSeconds earlier = seconds_of_chunks(stage, first_placed, chunk);
    const BlockSeconds own = seconds_of_chunks(stage, chunk, schedule_.chunks);
    BlockSeconds after;
    if (schedule_.chunks == 1) {
      after = seconds_of_parts(part + 1, schedule_.part_count(), cuts_[part + 1], cuts_.back());
    }
    for (const LongPath& path : search_.paths_[part]) {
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

  // What the stage's unplaced blocks may cost under one plane.
  static double room_on(const Stage& stage, std::size_t plane) {
    return stage.limits[plane] - stage.costs[plane];
  }

  bool has_room(const Stage& stage) const {
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
      if (room_on(stage, plane) < 0) return false;
    }
    return true;
  }

  // How many usual blocks might fit in the stage's parts up to and with `part`.
  double capacity_up_to(std::uint32_t part) const {
    double count = std::numeric_limits<double>::infinity();
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
      const double cost = planes_[plane].usual_costs[part];
      if (cost > 0)
        count = std::min(count, room_on(stages_[schedule_.stage_of(part)], plane) / cost);
    }
    return std::floor(kSlack * count);
  }

  // Whether the remaining blocks might fit in the remaining parts. Usual blocks count whole, and
  // all blocks count under the first `plane_count` planes.
  bool can_pack(Unplaced left, std::size_t plane_count) const {
    if (left.first == left.end) return true;
    const std::span<const Stage> stages(stages_.begin() + left.first,
                                        stages_.begin() + std::min(left.end, schedule_.stages));
    double capacity = 0;
    for (const Stage& stage : stages) capacity += stage.capacity;
    const std::vector<std::int64_t>& usual = search_.planes_.usual_count_before();
    if (capacity < static_cast<double>(usual[cuts_[left.end]] - usual[cuts_[left.first]]))
      return false;
    for (std::size_t plane = 0; plane < plane_count; ++plane) {
      double room = 0;
      for (const Stage& stage : stages) room += room_on(stage, plane);
      const double share = planes_[plane].least_shares_so_far[left.end - 1];
      if (kSlack * room < planes_[plane].cost_of(cuts_[left.first], cuts_[left.end], share))
        return false;
    }
    return true;
  }

  // Parts are placed from the last to the first. But a V is placed from both ends in turn, which
  // completes one stage after the other.
  std::uint32_t next_of(Unplaced left) const {
    const bool takes_first =
        schedule_.kind == ScheduleKind::zb_v && (left.end - left.first) % 2 == 1;
    return takes_first ? left.first : left.end - 1;
  }

  // Moves the cut that the part has in common with the other unplaced parts.
  void resize(std::uint32_t part, Unplaced left, std::uint32_t size) {
    if (part == left.first) {
      cuts_[part + 1] = cuts_[part] + size;
    } else {
      cuts_[part] = cuts_[part + 1] - size;
    }
  }

  // The numbers of blocks that the part might have. Those near an even share come first.
  Sizes sizes_for(std::uint32_t part, Unplaced left) {
    const Stage& stage = stages_[schedule_.stage_of(part)];
    const std::uint32_t block_count = cuts_[left.end] - cuts_[left.first];
    const std::uint32_t part_count = left.end - left.first;
    Sizes sizes;
    for (std::uint32_t size = part_count == 1 ? block_count : 1;
         size <= block_count - part_count + 1; ++size) {
      resize(part, left, size);
      bool fits = true;
      for (std::size_t plane = 0; fits && plane < planes_.size(); ++plane) {
        fits = cost_of_part(plane, part) <= kSlack * room_on(stage, plane);
      }
      if (!fits) break;
      sizes.push_back(size);
    }
    const double even = static_cast<double>(block_count) / part_count;
    std::ranges::sort(sizes, {},
                      [&](std::uint32_t size) { return std::pair(std::abs(size - even), size); });
    return sizes;
  }

  // Adds the part to its stage. Returns false if that is too much for the stage.
  bool add_to_stage(std::uint32_t part) {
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

  bool place(Unplaced left) {
    if (left.first == left.end) return report();
    const std::uint32_t part = next_of(left);
    // While no stage is half placed, what remains depends on the placed parts only by two cuts.
    const bool is_between_stages = schedule_.kind != ScheduleKind::interleaved &&
                                   schedule_.chunk_of(part) + 1 == schedule_.chunks;
    const std::uint32_t state =
        (part * (cuts_.back() + 1) + cuts_[left.first]) * (cuts_.back() + 1) + cuts_[left.end];
    if (is_between_stages && dead_ends_.contains(state)) return true;
    const Unplaced rest =
        part == left.first ? Unplaced{part + 1, left.end} : Unplaced{left.first, part};
    const std::size_t found_before = found_count_;
    const Stage saved = stages_[schedule_.stage_of(part)];
    for (const std::uint32_t size : sizes_for(part, left)) {
      if (steps_left_-- <= 0) return false;
      resize(part, left, size);
      if (add_to_stage(part) && can_pack(rest, 1) && !place(rest)) return false;
      stages_[schedule_.stage_of(part)] = saved;
    }
    if (is_between_stages && found_count_ == found_before) dead_ends_.insert(state);
    return true;
  }

  // A stage's least time for one micro-batch, once all of its parts are placed.
  double seconds_of_stage(std::uint32_t stage) const {
    double seconds = 0;
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
      seconds = std::max(
          seconds, seconds_for(plane, stages_[stage].costs[plane] - most_for_end_of_step(plane)));
    }
    return seconds;
  }

  // With all cuts known, a simulation finds longer paths than the closed forms do.
  bool is_critical_path_too_long() {
    constexpr std::int64_t kPartRunsPerStep = 32;
    if (!ScheduleSimulation::can_simulate(schedule_)) return false;
    steps_left_ -= schedule_.part_count() * schedule_.micro_batches / kPartRunsPerStep;
    PipelineFloors least;
    for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
      const std::uint32_t chunk = schedule_.chunk_of(part);
      least.parts.push_back(seconds_of_chunks(schedule_.stage_of(part), chunk, chunk + 1));
      least.sends.push_back(search_.floors_.receiving(cuts_[part], schedule_, part));
    }
    for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage)
      least.stages.push_back(seconds_of_stage(stage));
    const auto& simulation = search_.simulation_.get([&] { return ScheduleSimulation(schedule_); });
    return least_makespan(schedule_, simulation, least) > makespan_;
  }

  bool report() {
    ++found_count_;
    if (is_critical_path_too_long()) return true;
    return (*visit_)({cuts_.begin(), cuts_.end() - 1});
  }

  const CutSearch& search_;
  const Schedule& schedule_;
  const std::vector<SchedulePlanes::Plane>& planes_;
  double step_seconds_;
  double shortest_makespan_;
  double makespan_;  // The longest.
  Cuts cuts_;        // And then the number of blocks.
  std::vector<Stage> stages_;
  // By plane and part: the least surcharges, less the worth of the budgets, of the earlier parts.
  std::vector<std::vector<double>> offsets_before_;
  boost::unordered_flat_set<std::uint32_t> dead_ends_;
  std::int64_t steps_left_ = 0;
  std::size_t found_count_ = 0;
  const std::function<bool(const Cuts&)>* visit_ = nullptr;
};

CutSearch::CutSearch(const Schedule& schedule, const CuttingPlanes& planes,
                     const ChainFloors& floors)
    : schedule_(schedule), floors_(floors), planes_(schedule, planes) {
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    paths_.push_back(long_paths_through(schedule, part));
    const auto [first, end] = planes_.first_blocks_of(part);
    Totals least = floors.receiving(first, schedule, part);
    for (std::size_t block = first + 1; block < end; ++block) {
      const Totals other = floors.receiving(block, schedule, part);
      least = {.send = std::min(least.send, other.send),
               .send_back = std::min(least.send_back, other.send_back)};
    }
    least.add(least_sends_before_.back());
    least_sends_before_.push_back(least);
  }
}

// Unless the schedule is interleaved, the search is a dynamic program. Most proofs take few steps.
std::int64_t CutSearch::most_steps(Effort effort) const {
  return effort == Effort::thorough ? 400'000 : 400 + 8 * std::int64_t{schedule_.part_count()};
}

bool CutSearch::for_open_makespans(double step_seconds, double least, double most,
                                   const std::function<bool(double, double)>& visit) const {
  constexpr double kNarrow = 0.008;
  const bool prices_end_of_step = std::ranges::any_of(
      planes_.all(),
      [](const SchedulePlanes::Plane& plane) { return plane.relaxation->prices.update > 0; });
  if (!prices_end_of_step || most - least <= kNarrow * step_seconds) return visit(least, most);
  if (Descent(*this, step_seconds, least, most).run(most_steps(Effort::quick), [](const Cuts&) {
        return false;
      })) {
    return true;
  }
  const double middle = (least + most) / 2;
  return for_open_makespans(step_seconds, middle, most, visit) &&
         for_open_makespans(step_seconds, least, middle, visit);
}

CutSearch::Verdict CutSearch::test(double step_seconds, Effort effort) {
  planes_.update();
  Verdict verdict;
  verdict.is_ruled_out =
      for_open_makespans(step_seconds, 0, step_seconds, [&](double least, double most) {
        return Descent(*this, step_seconds, least, most)
            .run(most_steps(effort), [&](const Cuts& cuts) {
              verdict.cuts = cuts;
              return false;
            });
      });
  return verdict;
}

std::optional<std::set<Cuts>> CutSearch::list(double step_seconds, std::size_t most_cuts) {
  planes_.update();
  std::set<Cuts> found;
  const bool is_complete =
      for_open_makespans(step_seconds, 0, step_seconds, [&](double least, double most) {
        return Descent(*this, step_seconds, least, most)
            .run(most_steps(Effort::thorough), [&](const Cuts& cuts) {
              found.insert(cuts);
              return found.size() <= most_cuts;
            });
      });
  return is_complete ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace shardwright
