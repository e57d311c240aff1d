#pragma once

#include <boost/container/small_vector.hpp>

#include "cost/time/time_model.h"

namespace shardwright {

// What a node adds to one part of a pipeline.
struct PartShare {
  std::uint32_t part = 0;
  Totals totals = {};
  bool holds_node = false;  // The part runs the node, or has a copy of its weight.
  // By each device: what comes from the part before for one micro-batch, what goes back there, and
  // what is sent once a step to add up the gradients of a weight's copies.
  double bytes_received = 0;
  double bytes_sent_back = 0;
  double bytes_reduced = 0;
};

using PartShares = boost::container::small_vector<PartShare, 2>;

// The node's own part comes first. Most nodes have no other.
PartShares shares_of_node(const TimeModel& model, NodeId node, const Candidate& candidate);
// Only the shares of other parts, and what they add to the node's own.
void add_shares_of_crossing(const StepGraph::Crossing& crossing, const NodeKind& kind,
                            const Candidate& candidate, const Network& network,
                            const Deployment& deployment, PartShares& shares);

// What each device sends to the next stage, if it has this piece of a tensor.
double bytes_to_send(const Port& port, const Deployment& deployment);

// What it costs a part to receive a tensor, and to send back its gradient if it has one. A send's
// exposed share holds up the receiving part, and the rest is only a delay.
Totals totals_of_send(double seconds, bool has_gradient, const Deployment& deployment);

}  // namespace shardwright
