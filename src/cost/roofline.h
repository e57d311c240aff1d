#pragma once

#include <span>

#include "cost/candidates.h"

namespace shardwright {

double streaming_seconds(double bytes, const Cluster& cluster);

// Forward and backward on one device, each the longer of its arithmetic and its memory traffic.
// `trips` is the length of each of the rule's loops there.
double operation_seconds(const NodeKind& kind, std::span<const double> trips,
                         std::span<const Port> ports, const Cluster& cluster);

}  // namespace shardwright
