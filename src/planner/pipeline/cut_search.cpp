#include "planner/pipeline/cut_search.h"

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

namespace shardwright {

// One depth-first search, for makespans in one range.
class CutSearch::Descent {
 public:
  Descent(const ScheduleFloors& known, double step_seconds, double shortest_makespan,
          double longest_makespan)
      : schedule_(known.schedule),
        cuts_(schedule_.part_count() + 1, known.floors.block_count()),
        limits_(known, cuts_, step_seconds, shortest_makespan, longest_makespan) {
    cuts_.front() = 0;
  }

  // Calls `visit` for the cuts that are not ruled out, until it returns false. Returns false then,
  // or after `most_steps`.
  bool run(std::int64_t most_steps, const std::function<bool(const Cuts&)>& visit) {
    steps_left_ = most_steps;
    visit_ = &visit;
    return !limits_.can_pack_all() || place({0, schedule_.part_count()});
  }

 private:
  using Sizes = boost::container::small_vector<std::uint32_t, 32>;

  // Parts are placed from the last to the first. But a V is placed from both ends in turn, which
  // completes one stage after the other.
  std::uint32_t next_of(UnplacedParts left) const {
    const bool takes_first =
        schedule_.kind == ScheduleKind::zb_v && (left.end - left.first) % 2 == 1;
    return takes_first ? left.first : left.end - 1;
  }

  // Moves the cut that the part has in common with the other unplaced parts.
  void resize(std::uint32_t part, UnplacedParts left, std::uint32_t size) {
    if (part == left.first) {
      cuts_[part + 1] = cuts_[part] + size;
    } else {
      cuts_[part] = cuts_[part + 1] - size;
    }
  }

  // The numbers of blocks that the part might have. Those near an even share come first.
  Sizes sizes_for(std::uint32_t part, UnplacedParts left) {
    const std::uint32_t block_count = cuts_[left.end] - cuts_[left.first];
    const std::uint32_t part_count = left.end - left.first;
    Sizes sizes;
    for (std::uint32_t size = part_count == 1 ? block_count : 1;
         size <= block_count - part_count + 1; ++size) {
      resize(part, left, size);
      if (!limits_.might_fit(part)) break;
      sizes.push_back(size);
    }
    const double even = static_cast<double>(block_count) / part_count;
    std::ranges::sort(sizes, {},
                      [&](std::uint32_t size) { return std::pair(std::abs(size - even), size); });
    return sizes;
  }

  bool place(UnplacedParts left) {
    if (left.first == left.end) return report();
    const std::uint32_t part = next_of(left);
    // While no stage is half placed, what remains depends on the placed parts only by two cuts.
    const bool is_between_stages = schedule_.kind != ScheduleKind::interleaved &&
                                   schedule_.chunk_of(part) + 1 == schedule_.chunks;
    const std::uint32_t state =
        (part * (cuts_.back() + 1) + cuts_[left.first]) * (cuts_.back() + 1) + cuts_[left.end];
    if (is_between_stages && dead_ends_.contains(state)) return true;
    const UnplacedParts rest =
        part == left.first ? UnplacedParts{part + 1, left.end} : UnplacedParts{left.first, part};
    const std::size_t found_before = found_count_;
    const StageLimits::Stage saved = limits_.stage_of(part);
    for (const std::uint32_t size : sizes_for(part, left)) {
      if (steps_left_-- <= 0) return false;
      resize(part, left, size);
      if (limits_.add_to_stage(part) && limits_.can_pack(rest) && !place(rest)) return false;
      limits_.stage_of(part) = saved;
    }
    if (is_between_stages && found_count_ == found_before) dead_ends_.insert(state);
    return true;
  }

  bool report() {
    constexpr std::int64_t kPartRunsPerStep = 32;
    ++found_count_;
    if (ScheduleSimulation::can_simulate(schedule_)) {
      steps_left_ -= schedule_.part_count() * schedule_.micro_batches / kPartRunsPerStep;
      if (limits_.is_critical_path_too_long()) return true;
    }
    return (*visit_)({cuts_.begin(), cuts_.end() - 1});
  }

  const Schedule& schedule_;
  Cuts cuts_;  // And then the number of blocks.
  StageLimits limits_;
  boost::unordered_flat_set<std::uint32_t> dead_ends_;
  std::int64_t steps_left_ = 0;
  std::size_t found_count_ = 0;
  const std::function<bool(const Cuts&)>* visit_ = nullptr;
};

// Unless the schedule is interleaved, the search is a dynamic program. Most proofs take few steps.
std::int64_t CutSearch::most_steps(Effort effort) const {
  return effort == Effort::thorough ? 400'000
                                    : 400 + 8 * std::int64_t{known_.schedule.part_count()};
}

bool CutSearch::for_open_makespans(double step_seconds, double least, double most,
                                   const std::function<bool(double, double)>& visit) const {
  constexpr double kNarrow = 0.008;
  const bool prices_end_of_step = std::ranges::any_of(
      known_.planes.all(),
      [](const SchedulePlanes::Plane& plane) { return plane.relaxation->prices.update > 0; });
  if (!prices_end_of_step || most - least <= kNarrow * step_seconds) return visit(least, most);
  if (Descent(known_, step_seconds, least, most).run(most_steps(Effort::quick), [](const Cuts&) {
        return false;
      })) {
    return true;
  }
  const double middle = (least + most) / 2;
  return for_open_makespans(step_seconds, middle, most, visit) &&
         for_open_makespans(step_seconds, least, middle, visit);
}

CutSearch::Verdict CutSearch::test(double step_seconds, Effort effort) {
  known_.planes.update();
  Verdict verdict;
  verdict.is_ruled_out =
      for_open_makespans(step_seconds, 0, step_seconds, [&](double least, double most) {
        return Descent(known_, step_seconds, least, most)
            .run(most_steps(effort), [&](const Cuts& cuts) {
              verdict.cuts = cuts;
              return false;
            });
      });
  return verdict;
}

std::optional<std::set<Cuts>> CutSearch::list(double step_seconds, std::size_t most_cuts) {
  known_.planes.update();
  std::set<Cuts> found;
  const bool is_complete =
      for_open_makespans(step_seconds, 0, step_seconds, [&](double least, double most) {
        return Descent(known_, step_seconds, least, most)
            .run(most_steps(Effort::thorough), [&](const Cuts& cuts) {
              found.insert(cuts);
              return found.size() <= most_cuts;
            });
      });
  return is_complete ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace shardwright
