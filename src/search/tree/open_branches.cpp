#include "search/tree/open_branches.h"

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

constexpr std::size_t kColdBudgetBytes = std::size_t{128} << 20;
constexpr std::size_t kOverheadBytes = 256;

double first_key(const auto& branches) {
  return branches.empty() ? kInfinity : branches.begin()->first;
}

void persist_in_order(const ArchiveGroup& group, std::multimap<double, Branch>& branches,
                      Need need_of_start) {
  const std::size_t count = group.count("branch", branches.size(), kColdBudgetBytes);
  if (!group.is_loading()) {
    for (auto& entry : branches) entry.second.persist(group, need_of_start);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    Branch branch;
    branch.persist(group, need_of_start);
    branches.emplace(branch.lower_bound, std::move(branch));
  }
}

}  // namespace

OpenBranches::OpenBranches(const SearchSpace& space, std::size_t warm_budget_bytes) {
  const std::size_t strategy_count = space.sum_over_parts([&](std::size_t index) {
    return space.parts[index].first_of(space.parts[index].node_count());
  });
  const std::size_t cold_bytes = kOverheadBytes + strategy_count / 8;
  most_cold_ = kColdBudgetBytes / cold_bytes + 1;
  most_warm_ = warm_budget_bytes / (cold_bytes + warm_start_bytes(space));
}

double OpenBranches::least_bound() const { return std::min(first_key(warm_), first_key(cold_)); }

void OpenBranches::add(Branch branch) {
  warm_.emplace(branch.lower_bound, std::move(branch));
  if (warm_.size() <= most_warm_) return;
  auto worst = warm_.extract(std::prev(warm_.end()));
  worst.mapped().start = {};
  cold_.insert(std::move(worst));
}

Branch OpenBranches::take_best() {
  if (!warm_.empty() && first_key(warm_) <= first_key(cold_)) {
    return std::move(warm_.extract(warm_.begin()).mapped());
  }
  Branch branch = std::move(cold_.extract(cold_.begin()).mapped());
  branch.start = root_start_;
  return branch;
}

void OpenBranches::cut_off(WideCost cutoff) {
  for (ByBound* branches : {&warm_, &cold_}) {
    while (!branches->empty() && reaches(branches->rbegin()->first, cutoff)) {
      branches->erase(std::prev(branches->end()));
    }
  }
}

void OpenBranches::persist(const ArchiveGroup& group) {
  persist_in_order(group / "warm", warm_, Need::required);
  persist_in_order(group / "cold", cold_, Need::optional);
  root_start_.persist(group / "root_start", size() > 0 ? Need::required : Need::optional);
}

}  // namespace shardwright
