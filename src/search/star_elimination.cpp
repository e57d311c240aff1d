#include "search/star_elimination.h"

#include <array>

#include "search/elimination.h"
#include "search/round_down.h"

namespace shardwright {
namespace {

// Stands in for infinity, so that a choice with fewer forbidden pairs counts as better.
constexpr double kForbiddenPenalty = 0x1p100;

// What a region leaves to the separators. Nodes are numbered along its boundary.
struct Remainder {
  Factors factors;
  std::vector<Strategy> sizes;
  double constant = 0;
  bool is_exact = false;

  static auto fields(auto& self) {
    return std::tie(self.factors, self.sizes, self.constant, self.is_exact);
  }
};

std::vector<Strategy> sizes_of(const Shortlist& shortlist, NodeId node_count) {
  std::vector<Strategy> sizes(node_count);
  for (NodeId node = 0; node < node_count; ++node) {
    sizes[node] = static_cast<Strategy>(shortlist[node].size());
  }
  return sizes;
}

bool keeps_every_strategy(const Problem& problem, const std::vector<Strategy>& sizes) {
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (sizes[node] < problem.strategy_count(node)) return false;
  }
  return true;
}

Factors pruned_tables(const SearchSpace& space, const PricedCosts& costs, std::size_t index,
                      const Shortlist& shortlist) {
  const DensePart& part = space.parts[index];
  const auto axis_of = [&](NodeId node) {
    return Factors::Axis{node, static_cast<Strategy>(shortlist[node].size())};
  };
  const auto copy = [&](const double* row, NodeId node, double* out) {
    for (const Strategy strategy : shortlist[node]) {
      *out++ = std::min(row[strategy], kForbiddenPenalty);
    }
    return out;
  };
  Factors factors;
  Values scratch;
  for (NodeId node = 0; node < part.problem().node_count(); ++node) {
    copy(&costs.nodes[index][part.start_of(node)], node,
         factors.add(std::array{axis_of(node)}).data());
    for (const DensePart::Arc& arc : part.arcs_to_later(node)) {
      double* out = factors.add(std::array{axis_of(arc.target), axis_of(node)}).data();
      for (const Strategy row : shortlist[node]) {
        out = copy(part.priced_rows(arc, row, 1, costs.prices, scratch), arc.target, out);
      }
    }
  }
  return factors;
}

void add_remainder(const Remainder& remainder, std::span<const NodeId> boundary, Factors& factors,
                   std::vector<Strategy>& sizes) {
  for (std::size_t i = 0; i < boundary.size(); ++i) {
    sizes[boundary[i]] = std::min(sizes[boundary[i]], remainder.sizes[i]);
  }
  std::vector<Factors::Axis> axes;
  for (std::size_t factor = 0; factor < remainder.factors.size(); ++factor) {
    axes.clear();
    for (const Factors::Axis& axis : remainder.factors.axes(factor)) {
      axes.push_back({boundary[axis.node], axis.size});
    }
    std::ranges::copy(remainder.factors.values(factor), factors.add(axes).begin());
  }
  factors.add({})[0] = remainder.constant;
}

class StarElimination {
 public:
  StarElimination(const SearchSpace& space, const PricedCosts& costs,
                  std::span<const Shortlist> shortlists, std::size_t table_limit, Random random)
      : space_(space),
        regions_(space.regions),
        costs_(costs),
        shortlists_(shortlists),
        table_limit_(table_limit),
        random_(random),
        eliminations_(regions_.parts().size()) {}

  Proposal run() {
    const std::vector<Remainder> remainders = regions_.gather(
        [&](std::size_t index) { return rounded_down([&] { return eliminate_interior(index); }); });
    run_rounded_down([&] { eliminate_separators(remainders); });
    const Elimination& top = *eliminations_.back();
    Proposal proposal{choose(), std::nullopt};
    if (keeps_every_strategy(regions_.separators().problem, top.sizes()) &&
        std::ranges::all_of(remainders, &Remainder::is_exact)) {
      proposal.lower_bound = costs_.prices.bound_from(top.constant(), space_.headroom);
    }
    return proposal;
  }

 private:
  const Elimination& eliminate(std::size_t index, const Factors& factors,
                               std::vector<Strategy> sizes, NodeId count) {
    const Random random = random_.derive(regions_.parts()[index].id);
    return eliminations_[index].emplace(
        factors, choose_order(factors, std::move(sizes), count, table_limit_, random));
  }

  Remainder eliminate_interior(std::size_t index) {
    const Part& part = regions_.parts()[index];
    const Elimination& elimination =
        eliminate(index, pruned_tables(space_, costs_, index, shortlists_[index]),
                  sizes_of(shortlists_[index], part.problem.node_count()), part.interior_count());
    const std::vector<Strategy>& sizes = elimination.sizes();
    return {elimination.remainder(part.interior_count()),
            {sizes.begin() + part.interior_count(), sizes.end()},
            elimination.constant(),
            keeps_every_strategy(part.problem, sizes)};
  }

  void eliminate_separators(const std::vector<Remainder>& remainders) {
    const std::size_t index = regions_.separator_index();
    const NodeId count = regions_.separators().problem.node_count();
    Factors factors = pruned_tables(space_, costs_, index, shortlists_[index]);
    std::vector<Strategy> sizes = sizes_of(shortlists_[index], count);
    for (RegionId region = 0; region < remainders.size(); ++region) {
      add_remainder(remainders[region], regions_.boundary_of(region), factors, sizes);
    }
    eliminate(index, factors, std::move(sizes), count);
  }

  // Chooses places in the shortlists, from the separators down, and then looks them up.
  Assignment choose() const {
    Assignment chosen;
    for (const Part& part : regions_.parts()) chosen.emplace_back(part.problem.node_count());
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
  const PricedCosts& costs_;
  std::span<const Shortlist> shortlists_;
  std::size_t table_limit_;
  Random random_;
  std::vector<std::optional<Elimination>> eliminations_;
};

}  // namespace

Proposal eliminate_stars(const SearchSpace& space, const PricedCosts& costs,
                         std::span<const Shortlist> shortlists, std::size_t table_limit,
                         Random random) {
  return StarElimination(space, costs, shortlists, table_limit, random).run();
}

}  // namespace shardwright
