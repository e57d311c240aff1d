#include "search/branching.h"

namespace shardwright {
namespace {

struct Size {
  std::size_t nodes = 0;
  std::size_t entries = 0;  // Of all edges' tables, and one for each memory term.
};
constexpr Size kLargestProblem{500, 1'000'000};

// Branching pauses while the open branches take more than this. Its bound still holds.
constexpr std::size_t kMostOpenBytes = std::size_t{256} << 20;

std::size_t bytes_of(const Branch& branch) {
  return 2 * sizeof(Branch) + std::span(branch.strategies).size_bytes() +
         std::span(branch.prices).size_bytes();
}

}  // namespace

bool Branching::suits(const Regions& regions) {
  const auto size_of = [&](std::size_t index) {
    const Problem& problem = regions.parts()[index].problem;
    Size size{regions.parts()[index].interior_count(), problem.node_memory.size()};
    for (const Edge& edge : problem.edges) size.entries += problem.tables[edge.costs].size();
    return size;
  };
  Size total{regions.separators().boundary.size(), size_of(regions.separator_index()).entries};
  for (const Size& size : regions.gather(size_of)) {
    total.nodes += size.nodes;
    total.entries += size.entries;
  }
  return total.nodes <= kLargestProblem.nodes && total.entries <= kLargestProblem.entries;
}

Branching::Branching(const SearchSpace& space, const Communicator& all_ranks, Cost lower_bound,
                     WideCost dearest)
    : space_(space), all_ranks_(all_ranks), dearest_(dearest), problem_(space.regions.assemble()) {
  open_.emplace(lower_bound, root_branch(problem_, lower_bound));
}

void Branching::advance(std::size_t count, Incumbent& incumbent) {
  const WideCost cutoff = incumbent.plan() ? incumbent.plan()->cost : dearest_ + 1;
  while (!open_.empty() && open_.rbegin()->first >= cutoff) open_.erase(std::prev(open_.end()));
  if (open_.empty() || open_.size() * bytes_of(open_.begin()->second) > kMostOpenBytes) return;
  std::vector<Branch> batch;
  while (batch.size() < count && !open_.empty()) {
    batch.push_back(std::move(open_.extract(open_.begin()).mapped()));
  }

  const Communicator::Share share = all_ranks_.share_of(batch.size());
  std::vector<Exploration> mine(share.last - share.first);
  tbb::parallel_for(share.first, share.last, [&](std::size_t i) {
    mine[i - share.first] = explore(problem_, space_.headroom, batch[i], cutoff);
  });
  for (Exploration& exploration : all_ranks_.concatenate(std::move(mine))) {
    for (Branch& child : exploration.children) open_.emplace(child.lower_bound, std::move(child));
    if (!exploration.plan.empty()) incumbent.merge(space_.regions.distribute(exploration.plan));
  }
}

std::optional<Cost> Branching::least_open_bound() const {
  return open_.empty() ? std::nullopt : std::optional(open_.begin()->first);
}

}  // namespace shardwright
