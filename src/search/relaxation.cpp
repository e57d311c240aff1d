#include "search/relaxation.h"

#include <algorithm>

#include "search/certificate.h"
#include "search/round_down.h"

namespace shardwright {
namespace {

using Arcs = std::span<const DensePart::Arc>;

// The values that an array over all of a part's nodes holds for its boundary.
Values boundary_values(const Values& values, const DensePart& dense, const Part& part) {
  return {values.data() + dense.start_of(part.interior_count()), values.data() + values.size()};
}

// What a part adds to the bound: the minima that it can take alone, and the rest by strategy.
struct BoundShare {
  double settled = 0;
  Values boundary;

  static auto fields(auto& self) { return std::tie(self.settled, self.boundary); }
};

}  // namespace

// Walks over the nodes of one part. `own_costs` is what each has before this part's messages.
class Relaxation::Visitor {
 public:
  Visitor(Relaxation& relaxation, std::size_t part, const Values& own_costs)
      : part_(relaxation.space_.parts[part]),
        prices_(relaxation.costs_.prices),
        state_(relaxation.states_[part]),
        own_costs_(own_costs),
        offer_(part_.greatest_width()) {}

  void go_forward(NodeId node_count) {
    for (NodeId node = 0; node < node_count; ++node) {
      if (part_.arcs_to_later(node).empty()) continue;
      update_belief(node);
      send(node, part_.arcs_to_later(node));
    }
  }

  void go_back(NodeId node_count, std::vector<Strategy>* rounding) {
    for (NodeId node = node_count; node-- > 0;) {
      if (rounding != nullptr) (*rounding)[node] = best_given_later(node, *rounding);
      update_belief(node);
      send(node, part_.arcs_to_earlier(node));
    }
  }

  void update_belief(NodeId node) {
    double* belief = start_from_earlier(node);
    for (const DensePart::Arc& arc : part_.arcs_to_later(node)) {
      kernels_.add_scaled(belief, 1, message_on(arc), part_.width_of(node), belief);
    }
  }

  void send(NodeId node, Arcs arcs) {
    const Strategy height = part_.problem().strategy_count(node);
    for (const DensePart::Arc& arc : arcs) {
      kernels_.send_message(belief_of(node), state_.shares[node], message_on(arc),
                            part_.priced_rows(arc, 0, height, prices_, scratch_), height,
                            part_.width_of(arc.target), offer_.data(), message_on(arc));
    }
  }

  double* belief_of(NodeId node) { return &state_.beliefs[part_.start_of(node)]; }

 private:
  double* message_on(const DensePart::Arc& arc) {
    return &state_.messages[part_.message_start_of(arc.edge)];
  }

  double* start_from_earlier(NodeId node) {
    double* belief = belief_of(node);
    std::copy_n(&own_costs_[part_.start_of(node)], part_.width_of(node), belief);
    for (const DensePart::Arc& arc : part_.arcs_to_earlier(node)) {
      kernels_.add_scaled(belief, 1, message_on(arc), part_.width_of(node), belief);
    }
    return belief;
  }

  Strategy best_given_later(NodeId node, const std::vector<Strategy>& chosen) {
    double* scores = start_from_earlier(node);
    const Strategy count = part_.problem().strategy_count(node);
    const auto best = [&] {
      return static_cast<Strategy>(std::min_element(scores, scores + count) - scores);
    };
    for (const DensePart::Arc& arc : part_.arcs_to_later(node)) {
      const double* row =
          part_.priced_rows(arc.reversed(node), chosen[arc.target], 1, prices_, scratch_);
      kernels_.add_scaled(scores, 1, row, part_.width_of(node), scores);
    }
    if (scores[best()] == kInfinity) update_belief(node);  // A dead end: go by the messages alone.
    return best();
  }

  const Kernels& kernels_ = best_kernels();
  const DensePart& part_;
  const Prices& prices_;
  State& state_;
  const Values& own_costs_;
  Values offer_;
  Values scratch_;
};

Relaxation::Relaxation(const SearchSpace& space)
    : space_(space), costs_(space, Prices(std::vector<double>(space.headroom.size()))) {
  for (const DensePart& part : space.parts) {
    State& state = states_.emplace_back();
    state.beliefs.resize(part.start_of(part.problem().node_count()));
    state.messages.resize(part.message_size());
    state.shares.resize(part.problem().node_count());
  }
  set_shares();
}

// A node shares its belief among the chains through it: as many as it has edges on its busier side.
void Relaxation::set_shares() {
  const Regions& regions = space_.regions;
  const auto set = [&](std::size_t index, NodeId node, std::size_t edges_from_elsewhere) {
    const DensePart& part = space_.parts[index];
    const std::size_t chains = std::max({part.arcs_to_earlier(node).size() + edges_from_elsewhere,
                                         part.arcs_to_later(node).size(), std::size_t{1}});
    states_[index].shares[node] = 1.0 / static_cast<double>(chains);
  };
  const auto degrees = regions.gather([&](std::size_t index) {
    const Part& part = regions.parts()[index];
    std::vector<std::size_t> of_boundary;
    for (NodeId node = 0; node < part.problem.node_count(); ++node) {
      set(index, node, 0);
      if (node >= part.interior_count()) {
        of_boundary.push_back(space_.parts[index].arcs_to_earlier(node).size());
      }
    }
    return of_boundary;
  });
  std::vector<std::size_t> from_regions(regions.separators().boundary.size());
  for (RegionId region = 0; region < degrees.size(); ++region) {
    for (std::size_t i = 0; i < degrees[region].size(); ++i) {
      from_regions[regions.boundary_of(region)[i]] += degrees[region][i];
    }
  }
  for (NodeId node = 0; node < from_regions.size(); ++node) {
    set(regions.separator_index(), node, from_regions[node]);
  }
  regions.for_each_owned([&](std::size_t index) {
    NodeId node = regions.parts()[index].interior_count();
    for (const NodeId separator : regions.parts()[index].boundary) {
      states_[index].shares[node++] = states_.back().shares[separator];
    }
  });
}

void Relaxation::add_to_separators(RegionId region, std::span<const double> boundary_values,
                                   Values& separator_values) const {
  const DensePart& separators = space_.parts.back();
  for (const NodeId separator : space_.regions.boundary_of(region)) {
    double* values = &separator_values[separators.start_of(separator)];
    const std::size_t width = separators.width_of(separator);
    best_kernels().add_scaled(values, 1, boundary_values.data(), width, values);
    boundary_values = boundary_values.subspan(width);
  }
}

void Relaxation::pass_messages(Assignment* rounding) {
  const Regions& regions = space_.regions;
  const auto offers = regions.gather([&](std::size_t index) {
    const Part& part = regions.parts()[index];
    Visitor visitor(*this, index, costs_.nodes[index]);
    visitor.go_forward(part.interior_count());
    for (NodeId node = part.interior_count(); node < part.problem.node_count(); ++node) {
      visitor.update_belief(node);
    }
    return boundary_values(states_[index].beliefs, space_.parts[index], part);
  });

  Values separator_costs = costs_.nodes.back();
  for (RegionId region = 0; region < offers.size(); ++region) {
    add_to_separators(region, offers[region], separator_costs);
  }
  Visitor separators(*this, regions.separator_index(), separator_costs);
  separators.go_forward(regions.separators().problem.node_count());
  separators.go_back(regions.separators().problem.node_count(),
                     rounding != nullptr ? &rounding->back() : nullptr);

  regions.for_each_owned([&](std::size_t index) {
    const Part& part = regions.parts()[index];
    const DensePart& dense = space_.parts[index];
    Visitor visitor(*this, index, costs_.nodes[index]);
    NodeId node = part.interior_count();
    for (const NodeId separator : part.boundary) {
      std::copy_n(separators.belief_of(separator), dense.width_of(node), visitor.belief_of(node));
      visitor.send(node, dense.arcs_to_earlier(node));
      ++node;
    }
    if (rounding != nullptr) regions.copy_boundary(index, *rounding);
    visitor.go_back(part.interior_count(), rounding != nullptr ? &(*rounding)[index] : nullptr);
  });
}

Assignment Relaxation::sweep_and_round() {
  Assignment rounding;
  for (const Part& part : space_.regions.parts()) rounding.emplace_back(part.problem.node_count());
  pass_messages(&rounding);
  return rounding;
}

Values Relaxation::bound_by_strategy() const {
  return rounded_down([&] {
    return strategy_bounds(space_.parts.front(), states_.front().messages, costs_.prices,
                           costs_.nodes.front(), space_.headroom);
  });
}

double Relaxation::lower_bound() const {
  const auto share_of = [&](std::size_t index) {
    const Part& part = space_.regions.parts()[index];
    const DensePart& dense = space_.parts[index];
    Values nodes = costs_.nodes[index];
    const double edges = reparametrise(dense, states_[index].messages, costs_.prices, nodes);
    return BoundShare{edges + sum_of_minima(dense, part.interior_count(), nodes),
                      boundary_values(nodes, dense, part)};
  };
  const std::vector<BoundShare> shares = space_.regions.gather(
      [&](std::size_t index) { return rounded_down([&] { return share_of(index); }); });

  return rounded_down([&] {
    const DensePart& separators = space_.parts.back();
    Values nodes = costs_.nodes.back();
    double total = reparametrise(separators, states_.back().messages, costs_.prices, nodes);
    for (RegionId region = 0; region < shares.size(); ++region) {
      total += shares[region].settled;
      add_to_separators(region, shares[region].boundary, nodes);
    }
    total += sum_of_minima(separators, separators.problem().node_count(), nodes);
    return costs_.prices.bound_from(total, space_.headroom);
  });
}

}  // namespace shardwright
