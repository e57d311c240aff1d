#include "search/elimination/pruning.h"

#include <algorithm>

namespace shardwright {
namespace {

class PartPruner {
 public:
  PartPruner(std::size_t part, const Relaxation& relaxation, const MemoryPrices& prices,
             std::span<const Assignment* const> references, const Neighbourhood& neighbourhood,
             const Random& random)
      : part_(part),
        dense_(relaxation.space().parts[part]),
        relaxation_(relaxation),
        prices_(prices),
        references_(references),
        neighbourhood_(neighbourhood),
        random_(random.derive(relaxation.space().regions.parts()[part].id)),
        scores_(dense_.greatest_padded_width()) {}

  Shortlist run(NodeId node_count) {
    bool is_free = true;
    for (NodeId node = 0; node < node_count; ++node) {
      if (node == 0 || random_.chance(1 / neighbourhood_.free_run_length)) {
        is_free = random_.chance(neighbourhood_.free_share);
      }
      list(node, is_free ? neighbourhood_.width : 1);
      shortlist_.add(kept_);
    }
    return std::move(shortlist_);
  }

 private:
  void list(NodeId node, Strategy width) {
    kept_.clear();
    for (const Assignment* reference : references_) {
      const Strategy strategy = (*reference)[part_][node];
      if (kept_.size() < width && std::ranges::count(kept_, strategy) == 0) {
        kept_.push_back(strategy);
      }
    }
    if (kept_.size() == width && !shortlist_.is_complete()) return;

    const std::span<float> scores = score(node);
    for (const Strategy strategy : kept_) scores[strategy] = kInfinity;
    for (;;) {
      const Strategy best = place_of_least(scores);
      if (scores[best] == kInfinity) return;
      if (kept_.size() == width) return shortlist_.mark_incomplete();
      kept_.push_back(best);
      scores[best] = kInfinity;
      if (kept_.size() == width && !shortlist_.is_complete()) return;
    }
  }

  // Reduced costs at the new prices, with noise.
  std::span<float> score(NodeId node) {
    const std::span scores(scores_.data(), dense_.strategy_count(node));
    std::copy_n(relaxation_.belief_of(part_, node), scores.size(), scores.begin());
    for (const MemoryTerm& term : dense_.node_memory_of(node)) {
      const auto rise = static_cast<float>(prices_.of(term) - relaxation_.prices().of(term));
      if (rise == 0) continue;
      float* value = scores.data();
      for (const Bytes bytes : dense_.problem().tables[term.bytes]) {
        *value++ += rise * static_cast<float>(bytes);
      }
    }
    const float least = std::min(std::ranges::min(scores), std::numeric_limits<float>::max());
    for (float& value : scores) {
      // The added unit lets the noise break ties.
      value =
          (value - least + 1) / static_cast<float>(1 + neighbourhood_.noise * random_.uniform());
    }
    return scores;
  }

  std::size_t part_;
  const DensePart& dense_;
  const Relaxation& relaxation_;
  const MemoryPrices& prices_;
  std::span<const Assignment* const> references_;
  const Neighbourhood& neighbourhood_;
  Random random_;
  Shortlist shortlist_;
  std::vector<Strategy> kept_;
  std::vector<float> scores_;
};

}  // namespace

std::vector<Shortlist> prune(const Relaxation& relaxation, const MemoryPrices& prices,
                             std::span<const Assignment* const> references,
                             const Neighbourhood& neighbourhood, Random random) {
  const Regions& regions = relaxation.space().regions;
  std::vector<Shortlist> shortlists(regions.parts().size());
  shortlists.back() =
      PartPruner(regions.separator_index(), relaxation, prices, references, neighbourhood, random)
          .run(regions.separators().problem.node_count());
  regions.for_each_owned([&](std::size_t index) {
    const RegionProblem& part = regions.parts()[index];
    shortlists[index] = PartPruner(index, relaxation, prices, references, neighbourhood, random)
                            .run(part.interior_count());
    for (const NodeId separator : part.boundary) {
      shortlists[index].add(shortlists.back()[separator]);
    }
  });
  return shortlists;
}

}  // namespace shardwright
