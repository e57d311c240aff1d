#include "search/tree/worker.h"

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

constexpr int kStepsPerRound = 2;
constexpr double kChanceToRecombine = 0.4;

// Only totals may decide this, since ranks that share a walker see different strategies.
bool differs(const std::optional<Choice>& after, const std::optional<Choice>& before) {
  return after && (!before || after->cost != before->cost || after->excess != before->excess);
}

}  // namespace

Walker::Walker(const SearchSpace& space, std::uint32_t number, bool is_guest,
               Strategy widest_shortlist)
    : space_(space),
      number_(number),
      is_guest_(is_guest),
      guide_(space, number % 2 == 0 ? 0.1 : 0.03),
      scout_(guide_, widest_shortlist) {}

void Walker::start() {
  guide_.start();
  scout_.start();
}

void Walker::persist(const Record& record) {
  record.number("is_guest", is_guest_);
  guide_.persist(record / "guide");
  scout_.persist(record / "scout");
}

void Walker::enter(Branch branch, bool is_child, const Random& round_random) {
  guide_.enter(std::move(branch), round_random.derive(~number_));
  is_guest_ = false;
  if (!is_child) scout_.abandon_walk();
}

Finding Walker::advance(const Briefing& briefing) {
  Random random = briefing.random.derive(number_);
  Incumbent best = briefing.best;
  Finding finding;
  if (!best.plan()) offer_rounding(best);
  if (!best.plan() && is_guest_ && guide_.is_at_root()) {
    seek_first_plan(best, random);
  } else if (!space_.is_out_of_time()) {
    explore(briefing, best, random);
    if (briefing.is_alone) seek_first_plan(best, random);
    try_to_close(best, random);
    if (!is_guest_) leave_if_done(briefing.may_split, best, random, finding);
  }
  finding.walker = number_;
  finding.lower_bound = guide_.lower_bound();
  finding.is_at_root = guide_.is_at_root();
  finding.choice = scout_.choice();
  finding.eliminations = scout_.take_eliminations();
  if (differs(best.plan(), briefing.best.plan())) finding.plan = best.plan()->strategies;
  return finding;
}

void Walker::seek_first_plan(Incumbent& best, Random& random) {
  constexpr int kTriesPerRound = 3;
  for (int i = 0; i < kTriesPerRound && !best.plan() && !space_.is_out_of_time(); ++i) {
    scout_.seek_first_plan(best, random);
  }
}

void Walker::explore(const Briefing& briefing, Incumbent& best, Random& random) {
  guide_.settle(best.plan().has_value());
  offer_rounding(best);
  const auto should_go_on = [&] { return !is_ruled_out(best) && !space_.is_out_of_time(); };
  // All walkers prune alike, so that they finish the round at about the same time.
  Random common = briefing.random;
  for (int step = 0; step < kStepsPerRound && should_go_on(); ++step) {
    scout_.take_step(best, scout_.draw_pruning(common), random);
  }
  if (common.chance(kChanceToRecombine) && best.plan() && should_go_on()) {
    scout_.recombine(best, briefing.choices, scout_.draw_pruning(common), random);
  }
}

// Floats cannot close the last millionth of a gap. But so near the cutoff few strategies are left,
// and often an elimination can take them all.
void Walker::try_to_close(Incumbent& best, Random& random) {
  constexpr double kNear = 1 - 1e-5;
  if (guide_.lower_bound() < kNear * static_cast<double>(best.cutoff())) return;
  if (is_ruled_out(best) || space_.is_out_of_time()) return;
  guide_.narrow(best.cutoff());
  scout_.exhaust(best, random);
}

void Walker::leave_if_done(bool may_split, Incumbent& best, Random& random, Finding& finding) {
  if (!is_ruled_out(best)) {
    if (!may_split || !guide_.has_stalled(best.cutoff()) || space_.is_out_of_time()) return;
    finding.children = guide_.split(best.cutoff(), Random(random.next()));
    if (finding.children.empty()) offer_rounding(best);
  }
  finding.has_left_branch = true;
  is_guest_ = true;
}

void Walker::offer_rounding(Incumbent& best) const {
  if (!guide_.rounding().is_plan()) return;
  best.combine_with(guide_.rounding(), guide_.relaxation().prices());
}

bool Walker::is_ruled_out(const Incumbent& best) const {
  return reaches(guide_.lower_bound(), best.cutoff());
}

}  // namespace shardwright
