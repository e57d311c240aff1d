#include "search/bound/dual_bound.h"

#include <algorithm>

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

// A lower bound on an edge's table. For strategies i of its earlier node and j of its later one,
// both of finite belief, cost(i, j) >= message[i] + reply[j] + least.
struct EdgeBound {
  const float* message = nullptr;
  const float* reply = nullptr;
  float least = 0;
};

class EdgeMinimiser {
 public:
  EdgeMinimiser(const Relaxation& relaxation, std::size_t index)
      : relaxation_(relaxation),
        index_(index),
        part_(relaxation.space().parts[index]),
        offer_(part_.greatest_padded_width()) {}

  // Sends a message over the arc. Afterwards out[j] plus the returned value is the minimum over i
  // of share * belief[i] - incoming[i] + cost(i, j).
  float across(const DensePart::Arc& arc, const float* belief, float share, const float* incoming,
               Floats& out) {
    const Matrix costs = part_.priced_rows(arc, 0, arc.height, relaxation_.prices(), scratch_);
    return kernels_.send_message(belief, share, incoming, costs, offer_.data(), out.data());
  }

  // Calls `visit(earlier node, arc, its EdgeBound)` for each edge.
  void for_each_edge(const auto& visit) {
    Floats reply(part_.greatest_padded_width());
    for (NodeId node = 0; node < part_.node_count(); ++node) {
      for (const DensePart::Arc& arc : part_.arcs_to_later(node)) {
        const float* message = &relaxation_.messages()[index_][arc.slot * kPadding];
        const float least = across(arc, relaxation_.belief_of(index_, node), 0, message, reply);
        visit(node, arc, EdgeBound{message, reply.data(), least});
      }
    }
  }

 private:
  const Kernels& kernels_ = best_kernels();
  const Relaxation& relaxation_;
  std::size_t index_;
  const DensePart& part_;
  Floats offer_;
  Floats scratch_;
};

auto values_of(const DensePart& part, NodeId node, auto& values) {
  return std::span(&values[part.first_of(node)], part.strategy_count(node));
}

void add(std::span<double> sums, const auto* addend) {
  for (double& sum : sums) sum += *addend++;
}

double sum_of_minima(const DensePart& part, NodeId node_count, const std::vector<double>& values) {
  double total = 0;
  for (NodeId node = 0; node < node_count; ++node) {
    total += std::ranges::min(values_of(part, node, values));
  }
  return total;
}

// A part's costs after reparametrisation: each edge's `message` and `reply` are added to its two
// nodes, and its `least` is all that remains of the edge.
struct ReparametrisedCosts {
  ReparametrisedCosts(const Relaxation& relaxation, std::size_t part)
      : nodes(relaxation.priced_nodes(part)) {
    const DensePart& dense = relaxation.space().parts[part];
    EdgeMinimiser(relaxation, part).for_each_edge([&](NodeId node, auto& arc, EdgeBound edge) {
      add(values_of(dense, node, nodes), edge.message);
      add(values_of(dense, arc.target, nodes), edge.reply);
      edges += edge.least;
    });
  }

  std::vector<double> nodes;
  double edges = 0;  // The sum of the edges' remaining minima.
};

// A region's contribution to the bound: the sum of its edges' and interior nodes' minima, and a
// cost for each strategy on its boundary. A separator's minimum must wait for all its regions.
struct BoundShare {
  double settled = 0;
  std::vector<double> boundary;

  static auto fields(auto& self) { return std::tie(self.settled, self.boundary); }
};

}  // namespace

DualBound::DualBound(const Relaxation& relaxation)
    : relaxation_(relaxation), space_(relaxation.space()) {
  const Regions& regions = space_.regions;
  const auto share_of = [&](std::size_t index) {
    const DensePart& part = space_.parts[index];
    const NodeId interior_count = regions.parts()[index].interior_count();
    const ReparametrisedCosts costs(relaxation, index);
    const auto boundary = std::span(costs.nodes).subspan(part.first_of(interior_count));
    return BoundShare{costs.edges + sum_of_minima(part, interior_count, costs.nodes),
                      {boundary.begin(), boundary.end()}};
  };
  const std::vector<BoundShare> shares = regions.gather(
      [&](std::size_t index) { return rounded_down([&] { return share_of(index); }); });

  run_rounded_down([&] {
    const DensePart& separators = space_.parts.back();
    ReparametrisedCosts costs(relaxation, regions.separator_index());
    separators_ = std::move(costs.nodes);
    double total = costs.edges;
    for (RegionId region = 0; region < shares.size(); ++region) {
      total += shares[region].settled;
      const double* values = shares[region].boundary.data();
      for (const NodeId separator : regions.boundary_of(region)) {
        add(values_of(separators, separator, separators_), values);
        values += separators.strategy_count(separator);
      }
    }
    total += sum_of_minima(separators, separators.node_count(), separators_);
    lower_bound_ = relaxation.prices().bound_from(total, space_.headroom);
  });
}

// How far each strategy's reparametrised cost lies above its node's minimum, in the padded layout.
Floats DualBound::reduced_costs_of(std::size_t part) const {
  const DensePart& dense = space_.parts[part];
  const RegionProblem& whole = space_.regions.parts()[part];
  const bool is_region = part != space_.regions.separator_index();
  const std::vector<double> own =
      is_region ? ReparametrisedCosts(relaxation_, part).nodes : separators_;
  Floats reduced_costs(dense.padded_start_of(dense.node_count()));
  for (NodeId node = 0; node < dense.node_count(); ++node) {
    const std::span<const double> values =
        node < whole.interior_count()
            ? values_of(dense, node, own)
            : values_of(space_.parts.back(), whole.boundary[node - whole.interior_count()],
                        separators_);
    const double least = std::ranges::min(values);
    const float* belief = relaxation_.belief_of(part, node);
    for (std::size_t i = 0; i < values.size(); ++i) {
      reduced_costs[dense.padded_start_of(node) + i] =
          belief[i] == kInfinity ? kInfinity : static_cast<float>(values[i] - least);
    }
  }
  return reduced_costs;
}

// Forcing a strategy raises the bound by its reduced cost. Each of its node's edges adds to that
// the least amount by which the edge and the neighbour must then exceed their own minima.
std::vector<double> DualBound::bound_by_strategy(std::size_t part) const {
  const DensePart& dense = space_.parts[part];
  std::vector<double> bounds(dense.first_of(dense.node_count()), lower_bound_);
  if (lower_bound_ == kInfinity) return bounds;
  run_rounded_down([&] {
    const Floats reduced_costs = reduced_costs_of(part);
    for (NodeId node = 0; node < dense.node_count(); ++node) {
      add(values_of(dense, node, bounds), &reduced_costs[dense.padded_start_of(node)]);
    }
    EdgeMinimiser minimiser(relaxation_, part);
    Floats minima(dense.greatest_padded_width());
    const auto charge = [&](NodeId source, const DensePart::Arc& arc, const float* at_source,
                            const float* at_target, double least) {
      const double base = minimiser.across(arc, &reduced_costs[dense.padded_start_of(source)], 1,
                                           at_source, minima);
      const std::span<double> target = values_of(dense, arc.target, bounds);
      for (std::size_t j = 0; j < target.size(); ++j) {
        if (target[j] == kInfinity) continue;
        target[j] += std::max(0.0, minima[j] + base - at_target[j] - least);
      }
    };
    minimiser.for_each_edge([&](NodeId node, auto& arc, EdgeBound edge) {
      charge(node, arc, edge.message, edge.reply, edge.least);
      charge(arc.target, arc.reversed(node), edge.reply, edge.message, edge.least);
    });
  });
  return bounds;
}

}  // namespace shardwright
