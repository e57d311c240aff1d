#include "search/pruning.h"

#include <algorithm>

namespace shardwright {
namespace {

class PartPruner {
 public:
  PartPruner(const SearchSpace& space, std::size_t part, const Relaxation& relaxation,
             const PricedCosts& costs, std::span<const Assignment* const> favourites,
             const Pruning& pruning, const Random& random)
      : part_(part),
        dense_(space.parts[part]),
        beliefs_(relaxation.beliefs(part)),
        old_costs_(relaxation.costs().nodes[part]),
        new_costs_(costs.nodes[part]),
        favourites_(favourites),
        pruning_(pruning),
        random_(random.derive(space.regions.parts()[part].id)) {}

  Shortlist run(NodeId node_count) {
    Shortlist shortlist;
    bool is_free = true;
    for (NodeId node = 0; node < node_count; ++node) {
      if (node == 0 || random_.chance(1 / pruning_.free_run_length)) {
        is_free = random_.chance(pruning_.free_share);
      }
      list(node, is_free ? pruning_.width : 1);
      shortlist.add(kept_);
    }
    return shortlist;
  }

 private:
  bool is_kept(Strategy strategy) const {
    return std::ranges::find(kept_, strategy) != kept_.end();
  }

  void list(NodeId node, Strategy width) {
    kept_.clear();
    for (const Assignment* favourite : favourites_) {
      const Strategy strategy = (*favourite)[part_][node];
      if (kept_.size() < width && !is_kept(strategy)) kept_.push_back(strategy);
    }
    if (kept_.size() == width) return;

    ranked_.clear();
    double least = std::numeric_limits<double>::max();
    for (Strategy strategy = 0; strategy < dense_.problem().strategy_count(node); ++strategy) {
      const std::size_t i = dense_.start_of(node) + strategy;
      const double score =
          beliefs_[i] == kInfinity ? kInfinity : beliefs_[i] - old_costs_[i] + new_costs_[i];
      least = std::min(least, score);
      if (!is_kept(strategy)) ranked_.emplace_back(score, strategy);
    }
    // The added unit lets the noise break ties.
    for (auto& entry : ranked_) {
      entry.first = (entry.first - least + 1) / (1 + pruning_.noise * random_.uniform());
    }
    const auto last = ranked_.begin() +
                      static_cast<std::ptrdiff_t>(std::min(width - kept_.size(), ranked_.size()));
    std::partial_sort(ranked_.begin(), last, ranked_.end());
    for (auto entry = ranked_.begin(); entry != last; ++entry) kept_.push_back(entry->second);
  }

  std::size_t part_;
  const DensePart& dense_;
  const Values& beliefs_;
  const Values& old_costs_;
  const Values& new_costs_;
  std::span<const Assignment* const> favourites_;
  const Pruning& pruning_;
  Random random_;
  std::vector<Strategy> kept_;
  std::vector<std::pair<double, Strategy>> ranked_;
};

}  // namespace

std::vector<Shortlist> prune(const SearchSpace& space, const Relaxation& relaxation,
                             const PricedCosts& costs,
                             std::span<const Assignment* const> favourites, const Pruning& pruning,
                             Random random) {
  const Regions& regions = space.regions;
  std::vector<Shortlist> shortlists(regions.parts().size());
  shortlists.back() =
      PartPruner(space, regions.separator_index(), relaxation, costs, favourites, pruning, random)
          .run(regions.separators().problem.node_count());
  regions.for_each_owned([&](std::size_t index) {
    const Part& part = regions.parts()[index];
    shortlists[index] = PartPruner(space, index, relaxation, costs, favourites, pruning, random)
                            .run(part.interior_count());
    for (const NodeId separator : part.boundary) {
      shortlists[index].add(shortlists.back()[separator]);
    }
  });
  return shortlists;
}

}  // namespace shardwright
