#include "search/tree/branch_and_bound.h"

#include <utility>

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

constexpr std::size_t kFirstWalkerCount = 2;
constexpr std::size_t kMostWalkers = 16;
constexpr std::int64_t kRoundsPerWalker = 64;  // Before their number doubles.
constexpr Strategy kWidestLeanShortlist = 4;

// Collective. Regions already give the cores work. A whole problem has only walkers to offer.
std::size_t most_walkers_for(const SearchSpace& space) {
  constexpr std::size_t kMessageBudgetBytes = std::size_t{64} << 20;
  if (space.regions.region_count() > 1) return kFirstWalkerCount;
  return std::min(kMostWalkers, kMessageBudgetBytes / (warm_start_bytes(space) + 1));
}

}  // namespace

Crew::Crew(const SearchSpace& space, const Communicator& all_ranks, const SearchSettings& settings)
    : space_(space),
      is_lean_(space.regions.region_count() > 1 &&
               warm_start_bytes(space) > settings.largest_branched_bytes),
      widest_shortlist_(is_lean_ ? std::min(settings.widest_shortlist, kWidestLeanShortlist)
                                 : settings.widest_shortlist),
      walker_ranks_(space.regions.communicator().size() == 1 ? all_ranks : Communicator()),
      most_walkers_(most_walkers_for(space)),
      seats_(is_lean_ ? 1 : kFirstWalkerCount),
      open_(space, settings.warm_start_budget_bytes),
      best_(space) {
  seats_.back().bound = 0;  // All start at the root, but it is the last one's.
}

// In turn, so that no walker has to move when more join.
bool Crew::is_mine(std::size_t walker) const {
  return static_cast<int>(walker % walker_ranks_.size()) == walker_ranks_.rank();
}

Walker& Crew::add_walker(std::uint32_t number) {
  Seat& seat = seats_[number];
  seat.walker = std::make_unique<Walker>(space_, number, !seat.bound, widest_shortlist_);
  return *seat.walker;
}

void Crew::persist_walker(std::uint32_t number, const Record& record) {
  Seat& seat = seats_[number];
  if (record.count("walker", seat.walker ? 1 : 0, 1) > 0) {
    (seat.walker ? *seat.walker : add_walker(number)).persist(record);
  }
  if (record.has("next", seat.next)) seat.next->persist(record / "next", Need::required);
  record.number("is_next_a_child", seat.is_next_a_child);
}

void Crew::persist(const Record& record) {
  if (record.is_loading() || walker_ranks_.rank() == 0) {
    seats_.resize(record.count("walker", seats_.size(), kMostWalkers));
    record.expect(!seats_.empty(), "walker_count");
    for (Seat& seat : seats_) {
      if (record.has("walker_bound", seat.bound)) record.number("walker_bound", *seat.bound);
    }
    record.assignments("choices", choices_, seats_.size());
    open_.persist(record / "open");
    best_.persist(record / "best");
    record.number("proved", proved_);
  }
  for (std::uint32_t number = 0; number < seats_.size(); ++number) {
    if (is_mine(number)) persist_walker(number, record / "walkers" / std::to_string(number));
  }
}

Finding Crew::advance(std::uint32_t number, const Briefing& briefing) {
  Seat& seat = seats_[number];
  if (!seat.walker) add_walker(number).start();
  if (seat.next) {
    seat.walker->enter(*std::exchange(seat.next, std::nullopt), seat.is_next_a_child,
                       briefing.random);
  }
  return seat.walker->advance(briefing);
}

std::vector<Finding> Crew::advance_all(const Random& random) {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number < seats_.size(); ++number) {
    if (is_mine(number)) numbers.push_back(number);
  }
  const Briefing briefing{best_, choices_, !is_lean_ && !open_.is_full(), seats_.size() == 1,
                          random};
  std::vector<Finding> findings(numbers.size());
  const auto work = [&](std::size_t i) { findings[i] = advance(numbers[i], briefing); };
  if (space_.regions.communicator().size() == 1) {
    tbb::parallel_for(std::size_t{0}, numbers.size(), work);
  } else {
    for (std::size_t i = 0; i < numbers.size(); ++i) work(i);  // They call MPI.
  }
  findings = walker_ranks_.concatenate(std::move(findings));
  std::ranges::sort(findings, {}, &Finding::walker);
  return findings;
}

void Crew::assign(std::size_t walker, Branch branch, bool is_child) {
  seats_[walker].bound = branch.lower_bound;
  if (!is_mine(walker)) return;
  seats_[walker].next = std::move(branch);
  seats_[walker].is_next_a_child = is_child;
}

// A walker dives on into the likelier child while that is among the more promising branches. Good
// plans lie deep in the tree, and the bound rises at its top, so some dive further than others.
void Crew::take_children(std::size_t walker, std::vector<Branch> children) {
  seats_[walker].bound.reset();
  if (!children.empty() && children.front().depth == 1)
    open_.set_root_start(children.front().start);
  const double share_of_gap = walker % 2 == 0 ? 0.3 : 0.8;
  const double highest = proved_ + share_of_gap * (static_cast<double>(best_.cutoff()) - proved_);
  for (Branch& child : children) {
    if (reaches(child.lower_bound, best_.cutoff())) continue;
    if (!seats_[walker].bound && child.lower_bound <= highest) {
      assign(walker, std::move(child), true);
    } else {
      open_.add(std::move(child));
    }
  }
}

// More walkers join as the tree grows. Where cores are few, they would only delay the first dives.
void Crew::hand_out_branches(std::int64_t round) {
  open_.cut_off(best_.cutoff());
  const std::size_t doubled = 2 * seats_.size();
  if (doubled <= std::min(most_walkers_, open_.size()) &&
      round >= kRoundsPerWalker * std::ssize(seats_)) {
    seats_.resize(doubled);
  }
  for (std::size_t walker = 0; walker < seats_.size() && open_.size() > 0; ++walker) {
    if (!seats_[walker].bound) assign(walker, open_.take_best(), false);
  }
}

EliminationCounts Crew::run_round(std::int64_t round, const Random& random) {
  std::vector<Finding> findings = advance_all(random);
  choices_.clear();
  EliminationCounts eliminations;
  for (Finding& finding : findings) {
    if (!finding.plan.empty()) best_.merge(std::move(finding.plan));
    choices_.push_back(std::move(finding.choice));
    eliminations += finding.eliminations;
  }
  for (Finding& finding : findings) {
    if (finding.is_at_root) proved_ = std::max(proved_, finding.lower_bound);
    if (seats_[finding.walker].bound) seats_[finding.walker].bound = finding.lower_bound;
    if (finding.has_left_branch) take_children(finding.walker, std::move(finding.children));
  }
  hand_out_branches(round);

  double least = open_.least_bound();
  for (const Seat& seat : seats_) least = std::min(least, seat.bound.value_or(kInfinity));
  proved_ = std::max(proved_, least);
  return eliminations;
}

Cost Crew::lower_bound() const {
  return static_cast<Cost>(std::min<WideCost>(to_cost_bound(proved_), best_.cutoff()));
}

bool Crew::has_ruled_out_every_plan() const { return !plan() && reaches(proved_, best_.cutoff()); }

}  // namespace shardwright
