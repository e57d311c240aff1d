#include "search/crew.h"

namespace shardwright {
namespace {

// Each has its own messages, so more would slow the bound down wherever cores are few.
constexpr std::size_t kWalkerCount = 2;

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
      incumbent_(space) {
  const Communicator::Share share = walker_ranks_.share_of(kWalkerCount);
  walkers_ = std::vector<std::optional<Walker>>(share.last - share.first);
  for_each_walker(
      [&](std::size_t i) { walkers_[i].emplace(space, share.first + i, widest_shortlist); });
}

void Crew::run_round(const Random& round_random) {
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
  // With even prices, the memory that a piece takes is judged by size and duration alone.
  const Prices even(std::vector<double>(space_.headroom.size(), 1));
  for (Finding& finding : walker_ranks_.concatenate(std::move(findings))) {
    lower_bound_ = std::max(lower_bound_, finding.lower_bound);
    if (finding.plan.empty()) continue;
    incumbent_.combine_with(evaluate_choice(space_, std::move(finding.plan)), even);
  }
}

}  // namespace shardwright
