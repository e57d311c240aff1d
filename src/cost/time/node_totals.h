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

// The node's own part comes first. Most nodes have no other.
boost::container::small_vector<PartShare, 2> shares_of_node(const TimeModel& model, NodeId node,
                                                            const Candidate& candidate);

// What it costs a part to receive a tensor, and to send back its gradient if it has one. A send's
// exposed share holds up the receiving part, and the rest is only a delay.
Totals totals_of_send(double seconds, bool has_gradient, const Cluster& cluster);

}  // namespace shardwright
