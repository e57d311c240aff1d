#include "search/elimination/star_elimination.h"

#include "search/bound/round_down.h"
#include "search/elimination/elimination.h"

namespace shardwright {
namespace {

// Stands in for infinity, so that an assignment with fewer forbidden pairs counts as better.
constexpr double kForbiddenPenalty = 0x1p100;

// What remains of a region once its interior is eliminated. Nodes are numbered by their place in
// its boundary.
struct Remainder {
  Factors factors;
  std::vector<Strategy> sizes;
  double constant = 0;
  bool is_exact = false;
  EliminationCounts eliminations;

  static auto fields(auto& self) {
    return std::tie(self.factors, self.sizes, self.constant, self.is_exact, self.eliminations);
  }
};

std::vector<Strategy> sizes_of(const Shortlist& shortlist, NodeId node_count) {
  std::vector<Strategy> sizes(node_count);
  for (NodeId node = 0; node < node_count; ++node) {
    sizes[node] = static_cast<Strategy>(shortlist[node].size());
  }
  return sizes;
}

bool is_exact(const Shortlist& shortlist, const std::vector<Strategy>& sizes) {
  return shortlist.is_complete() && sizes == sizes_of(shortlist, static_cast<NodeId>(sizes.size()));
}

// Adds a part's costs, for the shortlisted strategies, to an elimination. They come from the
// problem's own integers, so that the elimination can tell apart what floats cannot.
class PrunedPart {
 public:
  PrunedPart(const SearchSpace& space, const MemoryPrices& prices, std::size_t index,
             const Shortlist& shortlist)
      : part_(space.parts[index]), prices_(prices), shortlist_(shortlist) {}

  // Appends the scopes of the part's edges. Returns how many entries its pruned tables have in all.
  std::size_t add_scopes(Scopes& scopes) const {
    std::size_t entries = 0;
    for (NodeId node = 0; node < part_.node_count(); ++node) entries += shortlist_[node].size();
    for (const Edge& edge : part_.problem().edges) {
      if (shortlist_[edge.first].size() == 1 || shortlist_[edge.second].size() == 1) continue;
      scopes.nodes.push_back(edge.first);
      scopes.nodes.push_back(edge.second);
      scopes.end_scope();
      entries += shortlist_[edge.first].size() * shortlist_[edge.second].size();
    }
    return entries;
  }

  void add_costs(Elimination& elimination) const {
    for (NodeId node = 0; node < part_.node_count(); ++node) {
      const Cost* table = part_.problem().costs_of(node).data();
      const Strategy* strategies = shortlist_[node].data();
      elimination.add_node(node, [&](Strategy i) {
        return priced(table, part_.node_memory_of(node), strategies[i]);
      });
    }
    for (EdgeId id = 0; id < part_.problem().edges.size(); ++id) add_edge(id, elimination);
  }

 private:
  double priced(const Cost* table, std::span<const MemoryTerm> terms, std::size_t entry) const {
    double value =
        table[entry] == kForbidden ? kForbiddenPenalty : static_cast<double>(table[entry]);
    for (const MemoryTerm& term : terms) {
      const double price = prices_.of(term);
      if (price > 0)
        value += price * static_cast<double>(part_.problem().tables[term.bytes][entry]);
    }
    return value;
  }

  void add_edge(EdgeId id, Elimination& elimination) const {
    const Problem& problem = part_.problem();
    const Edge edge = problem.edges[id];
    const Cost* table = problem.tables[edge.costs].data();
    const std::span<const MemoryTerm> terms = part_.edge_memory_of(id);
    const std::size_t width = part_.strategy_count(edge.second);
    const Strategy* rows = shortlist_[edge.first].data();
    const Strategy* columns = shortlist_[edge.second].data();
    elimination.add_pair(edge.first, edge.second, [&](Strategy i, Strategy j) {
      return priced(table, terms, rows[i] * width + columns[j]);
    });
  }

  const DensePart& part_;
  const MemoryPrices& prices_;
  const Shortlist& shortlist_;
};

// All regions' remainders, renumbered as tables over the separators.
Factors join(const Regions& regions, std::span<const Remainder> remainders) {
  Factors joined;
  std::vector<Factors::Axis> axes;
  for (RegionId region = 0; region < remainders.size(); ++region) {
    const Factors& factors = remainders[region].factors;
    for (std::size_t factor = 0; factor < factors.size(); ++factor) {
      axes.clear();
      for (const Factors::Axis& axis : factors.axes(factor)) {
        axes.push_back({regions.boundary_of(region)[axis.node], axis.size});
      }
      std::ranges::copy(factors.values(factor), joined.add(axes).begin());
    }
    joined.add({})[0] = remainders[region].constant;
  }
  return joined;
}

class StarElimination {
 public:
  StarElimination(const SearchSpace& space, const MemoryPrices& prices,
                  std::span<const Shortlist> shortlists, std::size_t table_limit, Random random)
      : space_(space),
        regions_(space.regions),
        prices_(prices),
        shortlists_(shortlists),
        table_limit_(table_limit),
        random_(random),
        eliminations_(regions_.parts().size()) {}

  Proposal run() {
    const std::vector<Remainder> remainders = regions_.gather(
        [&](std::size_t index) { return rounded_down([&] { return eliminate_interior(index); }); });
    run_rounded_down([&] { eliminate_separators(remainders); });
    const Elimination& top = *eliminations_.back();
    Proposal proposal{choose(), std::nullopt, top.counts()};
    for (const Remainder& remainder : remainders) proposal.eliminations += remainder.eliminations;
    if (is_exact(shortlists_.back(), top.sizes()) &&
        std::ranges::all_of(remainders, &Remainder::is_exact)) {
      proposal.lower_bound = prices_.bound_from(top.constant(), space_.headroom);
    }
    return proposal;
  }

 private:
  // Eliminates the first `count` nodes of part `index`, with the tables `more` added to its own.
  const Elimination& eliminate(std::size_t index, const Factors& more, std::vector<Strategy> sizes,
                               NodeId count) {
    const PrunedPart part(space_, prices_, index, shortlists_[index]);
    Scopes scopes;
    const std::size_t entries = part.add_scopes(scopes);
    for (std::size_t factor = 0; factor < more.size(); ++factor) {
      for (const Factors::Axis& axis : more.axes(factor)) scopes.nodes.push_back(axis.node);
      scopes.end_scope();
    }
    const Random random = random_.derive(regions_.parts()[index].id);
    Elimination& elimination = eliminations_[index].emplace(
        choose_order(scopes, std::move(sizes), count, table_limit_, random), entries);
    part.add_costs(elimination);
    for (std::size_t factor = 0; factor < more.size(); ++factor) {
      elimination.add_table(more.axes(factor), more.values(factor));
    }
    elimination.run();
    return elimination;
  }

  Remainder eliminate_interior(std::size_t index) {
    const RegionProblem& part = regions_.parts()[index];
    const Elimination& elimination = eliminate(
        index, {}, sizes_of(shortlists_[index], part.problem.node_count()), part.interior_count());
    const std::vector<Strategy>& sizes = elimination.sizes();
    return {elimination.remainder(part.interior_count()),
            {sizes.begin() + part.interior_count(), sizes.end()},
            elimination.constant(),
            is_exact(shortlists_[index], sizes),
            elimination.counts()};
  }

  void eliminate_separators(const std::vector<Remainder>& remainders) {
    const std::size_t index = regions_.separator_index();
    const NodeId count = regions_.separators().problem.node_count();
    // A separator that one region has fixed is fixed for all.
    std::vector<Strategy> sizes = sizes_of(shortlists_[index], count);
    for (RegionId region = 0; region < remainders.size(); ++region) {
      const std::span<const NodeId> boundary = regions_.boundary_of(region);
      for (std::size_t i = 0; i < boundary.size(); ++i) {
        sizes[boundary[i]] = std::min(sizes[boundary[i]], remainders[region].sizes[i]);
      }
    }
    eliminate(index, join(regions_, remainders), std::move(sizes), count);
  }

  // Back-substitution, first for the separators and then for the regions. It yields positions in
  // the shortlists, which are then turned into strategies.
  Assignment choose() const {
    Assignment chosen;
    for (const RegionProblem& part : regions_.parts())
      chosen.emplace_back(part.problem.node_count());
    const auto look_up = [&](std::size_t index) {
      for (NodeId node = 0; node < chosen[index].size(); ++node) {
        chosen[index][node] = shortlists_[index][node][chosen[index][node]];
      }
    };
    eliminations_.back()->choose(chosen.back());
    regions_.for_each_owned([&](std::size_t index) {
      regions_.copy_boundary(index, chosen);
      eliminations_[index]->choose(chosen[index]);
      look_up(index);
    });
    look_up(regions_.separator_index());
    return chosen;
  }

  const SearchSpace& space_;
  const Regions& regions_;
  const MemoryPrices& prices_;
  std::span<const Shortlist> shortlists_;
  std::size_t table_limit_;
  Random random_;
  std::vector<std::optional<Elimination>> eliminations_;
};

}  // namespace

Proposal eliminate_stars(const SearchSpace& space, const MemoryPrices& prices,
                         std::span<const Shortlist> shortlists, std::size_t table_limit,
                         Random random) {
  return StarElimination(space, prices, shortlists, table_limit, random).run();
}

}  // namespace shardwright
