#include "search/certificate.h"

#include <algorithm>

namespace shardwright {
namespace {

// Takes minima over one end of an edge, for each strategy of the other.
class EdgeMinimiser {
 public:
  EdgeMinimiser(const DensePart& part, const Prices& prices)
      : part_(part), prices_(prices), offer_(part.greatest_width()) {}

  // out[j] + the result is the least of share * belief[i] - incoming[i] + the arc's cost.
  double across(NodeId source, const DensePart::Arc& arc, const double* belief, double share,
                const double* incoming, Values& out) {
    const Strategy height = part_.problem().strategy_count(source);
    return best_kernels().send_message(belief, share, incoming,
                                       part_.priced_rows(arc, 0, height, prices_, scratch_), height,
                                       part_.width_of(arc.target), offer_.data(), out.data());
  }

 private:
  const DensePart& part_;
  const Prices& prices_;
  Values offer_;
  Values scratch_;
};

// Calls `visit(node, arc, message, reply, least)` for each edge. Its cost, less the message at the
// earlier node, the reply at the later one, and `least`, is never negative.
void for_each_reply(const DensePart& part, const Values& messages, const Prices& prices,
                    const auto& visit) {
  EdgeMinimiser minimise(part, prices);
  Values reply(part.greatest_width());
  for (NodeId node = 0; node < part.problem().node_count(); ++node) {
    for (const DensePart::Arc& arc : part.arcs_to_later(node)) {
      const double* message = &messages[part.message_start_of(arc.edge)];
      const double least = minimise.across(node, arc, message, 0, message, reply);
      visit(node, arc, message, reply.data(), least);
    }
  }
}

std::span<double> values_of(const DensePart& part, NodeId node, Values& values) {
  return {&values[part.start_of(node)], part.width_of(node)};
}

}  // namespace

double reparametrise(const DensePart& part, const Values& messages, const Prices& prices,
                     Values& nodes) {
  const auto add = [&](NodeId node, const double* addend) {
    const std::span<double> own = values_of(part, node, nodes);
    best_kernels().add_scaled(own.data(), 1, addend, own.size(), own.data());
  };
  double total = 0;
  for_each_reply(part, messages, prices,
                 [&](NodeId node, auto arc, auto* message, auto* reply, double least) {
                   add(node, message);
                   add(arc.target, reply);
                   total += least;
                 });
  return total;
}

double sum_of_minima(const DensePart& part, NodeId node_count, const Values& values) {
  double total = 0;
  for (NodeId node = 0; node < node_count; ++node) {
    total += *std::min_element(values.data() + part.start_of(node),
                               values.data() + part.start_of(node + 1));
  }
  return total;
}

// A strategy adds to the bound what it lies above its node's minimum, and for each edge the least
// by which that edge and the neighbour must then lie above theirs.
Values strategy_bounds(const DensePart& part, const Values& messages, const Prices& prices,
                       Values priced_nodes, const Profile& headroom) {
  const NodeId node_count = part.problem().node_count();
  Values surplus = std::move(priced_nodes);
  const double edges = reparametrise(part, messages, prices, surplus);
  const double bound =
      prices.bound_from(edges + sum_of_minima(part, node_count, surplus), headroom);
  Values bounds(surplus.size(), bound);
  if (bound == kInfinity) return bounds;
  for (NodeId node = 0; node < node_count; ++node) {
    const double least = std::ranges::min(values_of(part, node, surplus));
    for (double& value : values_of(part, node, surplus)) value -= least;
  }
  std::ranges::transform(bounds, surplus, bounds.begin(), std::plus{});

  EdgeMinimiser minimise(part, prices);
  Values minima(part.greatest_width());
  const auto charge = [&](NodeId source, DensePart::Arc arc, const double* at_source,
                          const double* at_target, double least) {
    const double base =
        minimise.across(source, arc, &surplus[part.start_of(source)], 1, at_source, minima);
    const std::span<double> target = values_of(part, arc.target, bounds);
    for (std::size_t j = 0; j < target.size(); ++j) {
      if (target[j] != kInfinity) target[j] += minima[j] + base - at_target[j] - least;
    }
  };
  for_each_reply(part, messages, prices,
                 [&](NodeId node, auto arc, auto* message, auto* reply, double least) {
                   charge(node, arc, message, reply, least);
                   charge(arc.target, arc.reversed(node), reply, message, least);
                 });
  return bounds;
}

}  // namespace shardwright
