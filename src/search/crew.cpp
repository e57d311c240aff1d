#include "search/crew.h"

#include "search/round_down.h"

namespace shardwright {
namespace {

// Each has its own messages, so more would slow the bound down wherever cores are few.
constexpr std::size_t kWalkerCount = 2;

// Collective. No choice of allowed strategies costs more, so a bound above it proves there is none.
WideCost dearest_choice(const Regions& regions) {
  const auto of_part = [&](std::size_t index) {
    const Problem& problem = regions.parts()[index].problem;
    std::vector<Cost> largest(problem.tables.size());
    for (TableId id = 0; id < largest.size(); ++id) {
      for (const Cost cost : problem.tables[id]) {
        if (cost != kForbidden) largest[id] = std::max(largest[id], cost);
      }
    }
    WideCost total = 0;
    for (const TableId costs : problem.node_costs) total += largest[costs];
    for (const Edge& edge : problem.edges) total += largest[edge.costs];
    return total;
  };
  const std::vector<WideCost> shares = regions.gather(of_part);
  return std::accumulate(shares.begin(), shares.end(), of_part(regions.separator_index()));
}

struct Finding {
  double lower_bound = 0;
  Assignment plan;  // Empty if the walker has not changed it.

  static auto fields(auto& self) { return std::tie(self.lower_bound, self.plan); }
};

}  // namespace

void Crew::for_each_walker(const auto& work) {
  if (space_.regions.communicator().size() == 1) {
    tbb::parallel_for(std::size_t{0}, walkers_.size(), work);
  } else {
    for (std::size_t i = 0; i < walkers_.size(); ++i) work(i);  // They call MPI.
  }
}

Crew::Crew(const SearchSpace& space, const Communicator& all_ranks, Strategy widest_shortlist)
    : space_(space),
      walker_ranks_(space.regions.communicator().size() == 1 ? all_ranks : Communicator()),
      all_ranks_(all_ranks),
      dearest_(dearest_choice(space.regions)),
      is_small_(Branching::suits(space.regions)),
      incumbent_(space) {
  const Communicator::Share share = walker_ranks_.share_of(kWalkerCount);
  walkers_ = std::vector<std::optional<Walker>>(share.last - share.first);
  for_each_walker(
      [&](std::size_t i) { walkers_[i].emplace(space, share.first + i, widest_shortlist); });
}

void Crew::walk(const Random& round_random) {
  std::vector<Finding> findings(walkers_.size());
  for_each_walker([&](std::size_t i) {
    Incumbent own = incumbent_;
    walkers_[i]->advance(own, round_random);
    findings[i].lower_bound = walkers_[i]->lower_bound();
    // Only totals may decide this, since ranks that share a walker see different strategies.
    if (own.plan() &&
        (!plan() || own.plan()->cost < plan()->cost || own.plan()->excess != plan()->excess)) {
      findings[i].plan = own.plan()->strategies;
    }
  });
  for (Finding& finding : walker_ranks_.concatenate(std::move(findings))) {
    lower_bound_ = std::max(lower_bound_, to_cost_bound(finding.lower_bound));
    // Rounded to nearest, the dearest cost is still below any larger double.
    if (finding.lower_bound > static_cast<double>(dearest_)) is_hopeless_ = true;
    if (!finding.plan.empty()) incumbent_.merge(std::move(finding.plan));
  }
}

void Crew::branch(std::size_t count) {
  if (!branching_) branching_.emplace(space_, all_ranks_, lower_bound_, dearest_);
  branching_->advance(count, incumbent_);
  const std::optional<Cost> open = branching_->least_open_bound();
  if (!plan() && !open) is_hopeless_ = true;
  const WideCost proved =
      std::min<WideCost>(open.value_or(kLargestCost), plan() ? plan()->cost : kLargestCost);
  lower_bound_ = std::max(lower_bound_, static_cast<Cost>(proved));
}

void Crew::run_round(std::int64_t round, const Random& random) {
  walk(random);
  // The walkers usually settle a problem sooner, so they have the first rounds to themselves.
  constexpr std::int64_t kRoundsPerDoubling = 8;
  constexpr std::int64_t kMostDoublings = 3;
  const std::int64_t doublings = std::min(round / kRoundsPerDoubling, kMostDoublings);
  if (is_small_ && doublings > 0) branch(std::size_t{1} << doublings);
}

}  // namespace shardwright
