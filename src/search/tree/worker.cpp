#include "search/tree/worker.h"

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

constexpr int kStepsPerRound = 2;
constexpr double kChanceToRecombine = 0.4;

// Whether the incumbent has changed. Only its totals are compared, since the ranks that share a
// worker hold different strategies and must agree on the answer.
bool differs(const std::optional<EvaluatedAssignment>& after,
             const std::optional<EvaluatedAssignment>& before) {
  return after && (!before || after->cost != before->cost || after->excess != before->excess);
}

}  // namespace

Worker::Worker(const SearchSpace& space, std::uint32_t number, bool owns_branch,
               Strategy widest_shortlist)
    : space_(space),
      number_(number),
      owns_branch_(owns_branch),
      dual_(space, number % 2 == 0 ? 0.1 : 0.03),
      heuristic_(dual_, widest_shortlist) {}

void Worker::start() {
  dual_.start();
  heuristic_.start();
}

// "is_guest", "guide" and "scout" are names in the checkpoint format, and must stay.
void Worker::persist(const ArchiveGroup& group) {
  bool is_guest = !owns_branch_;
  group.number("is_guest", is_guest);
  owns_branch_ = !is_guest;
  dual_.persist(group / "guide");
  heuristic_.persist(group / "scout");
}

void Worker::enter(Branch branch, bool is_child, const RoundInput& input) {
  dual_.enter(std::move(branch), input.is_smoothed, input.random.derive(~number_));
  owns_branch_ = true;
  if (!is_child) heuristic_.abandon_walk();
}

RoundResult Worker::advance(const RoundInput& input) {
  Random random = input.random.derive(number_);
  Incumbent best = input.best;
  RoundResult result;
  if (!best.plan()) offer_rounding(best);
  if (!best.plan() && !owns_branch_ && dual_.is_at_root()) {
    seek_first_plan(best, random);
  } else if (!space_.is_out_of_time()) {
    explore(input, best, random);
    if (input.is_alone) seek_first_plan(best, random);
    try_to_close(best, random);
    if (owns_branch_) leave_if_done(input.may_split, best, random, result);
  }
  result.worker = number_;
  result.lower_bound = dual_.lower_bound();
  result.is_at_root = dual_.is_at_root();
  result.current = heuristic_.current();
  result.eliminations = heuristic_.take_eliminations();
  if (differs(best.plan(), input.best.plan())) result.plan = best.plan()->strategies;
  return result;
}

void Worker::seek_first_plan(Incumbent& best, Random& random) {
  constexpr int kTriesPerRound = 3;
  for (int i = 0; i < kTriesPerRound && !best.plan() && !space_.is_out_of_time(); ++i) {
    heuristic_.seek_first_plan(best, random);
  }
}

void Worker::explore(const RoundInput& input, Incumbent& best, Random& random) {
  dual_.ascend(best.plan().has_value(), best.cutoff());
  offer_rounding(best);
  const auto should_go_on = [&] { return !is_ruled_out(best) && !space_.is_out_of_time(); };
  // All workers draw the same neighbourhood sizes, so that they finish the round at about one time.
  Random common = input.random;
  for (int step = 0; step < kStepsPerRound && should_go_on(); ++step) {
    heuristic_.take_step(best, heuristic_.draw_neighbourhood(common), random);
  }
  if (common.chance(kChanceToRecombine) && best.plan() && should_go_on()) {
    heuristic_.recombine(best, input.current_assignments, heuristic_.draw_neighbourhood(common),
                         random);
  }
}

// Message passing in floats cannot close the last millionth of a gap. But that near the cutoff,
// reduced-cost fixing leaves few strategies, and one exact elimination can often cover them all.
void Worker::try_to_close(Incumbent& best, Random& random) {
  constexpr double kNear = 1 - 1e-5;
  if (dual_.lower_bound() < kNear * static_cast<double>(best.cutoff())) return;
  if (is_ruled_out(best) || space_.is_out_of_time()) return;
  dual_.fix_by_reduced_cost(best.cutoff());
  heuristic_.solve_remaining(best, random);
}

void Worker::leave_if_done(bool may_split, Incumbent& best, Random& random, RoundResult& result) {
  if (!is_ruled_out(best)) {
    if (!may_split || !dual_.has_stalled(best.cutoff()) || space_.is_out_of_time()) return;
    result.children = dual_.split(best.cutoff(), Random(random.next()));
    if (result.children.empty()) {
      offer_rounding(best);
    } else {
      result.start = dual_.warm_start();
    }
  }
  result.has_left_branch = true;
  owns_branch_ = false;
  dual_.leave();
}

void Worker::offer_rounding(Incumbent& best) const {
  if (!dual_.rounding().is_plan()) return;
  best.combine_with(dual_.rounding(), dual_.relaxation().prices());
}

bool Worker::is_ruled_out(const Incumbent& best) const {
  return reaches(dual_.lower_bound(), best.cutoff());
}

}  // namespace shardwright
