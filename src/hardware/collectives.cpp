#include "hardware/collectives.h"

#include <algorithm>
#include <cmath>

namespace shardwright {
namespace {

// NCCL's protocol for small messages spends half of the links' rate on flags. The one for large
// messages has the whole rate, but synchronises at every hop.
constexpr double kSmallMessageRateShare = 0.5;
constexpr double kLargeMessageHopSeconds = 3e-6;
// A switch that reduces spares each device a part of its traffic, in groups of more than four.
constexpr double kShareLeftBySwitch = 0.75;
constexpr double kMostMembersWithoutSwitch = 4;
// A send between nodes has too few channels to fill a network port.
constexpr double kNetworkShareOfSend = 0.55;

// One level as a group sees it.
struct Crossing {
  double inner_units;  // The group's devices, or its units of the level before.
  double units;

  double parties() const { return inner_units / units; }
  double doublings() const { return std::ceil(std::log2(parties())); }
};

Crossing crossing_of(const CollectiveGroup& group, std::size_t level) {
  return {level == 0 ? group.members : group.units[level - 1], group.units[level]};
}

double sustained_rate(const Cluster::Level& level) {
  return level.bytes_per_second * level.sustained_share;
}

// Level by level, at one flat efficiency. The members that share a node exchange there, and each
// then uses its own link on the next level for its share of the rest, and so on outwards.
double seconds_by_levels(Collective collective, double bytes, const CollectiveGroup& group,
                         const Cluster& cluster, double efficiency) {
  // In an all-to-all every byte has one destination, so neighbours cannot share the far traffic.
  const bool is_personal = collective == Collective::all_to_all;
  double pass_seconds = 0;
  for (std::size_t i = 0; i < group.units.size(); ++i) {
    const Cluster::Level& level = cluster.levels[i];
    const Crossing crossing = crossing_of(group, i);
    const double share_sent = (crossing.parties() - 1) /
                              (is_personal ? crossing.inner_units : group.members / crossing.units);
    pass_seconds += level.latency_seconds * crossing.doublings() +
                    bytes * share_sent / (level.bytes_per_second * efficiency);
  }
  return passes_of(collective) * pass_seconds;
}

double seconds_by_best_protocol(double hops, double wire_seconds) {
  return std::min(wire_seconds / kSmallMessageRateShare,
                  hops * kLargeMessageHopSeconds + wire_seconds);
}

// All levels carry their traffic at once, so the slowest one counts. `share_of(level, crossing)` is
// the share of the buffer that a device sends on a level.
double wire_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster,
                    const auto& share_of) {
  double seconds = 0;
  for (std::size_t i = 0; i < group.units.size(); ++i) {
    const Crossing crossing = crossing_of(group, i);
    if (crossing.parties() <= 1) continue;
    seconds = std::max(seconds, bytes * share_of(i, crossing) / sustained_rate(cluster.levels[i]));
  }
  return seconds;
}

// A ring passes nearly the whole buffer through every unit, whose members share that among their
// ports.
double ring_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster) {
  const auto share_of = [&](std::size_t, Crossing crossing) {
    return (group.members - 1) / group.members * crossing.inner_units / group.members;
  };
  return seconds_by_best_protocol(group.members - 1, wire_seconds(bytes, group, cluster, share_of));
}

// Half of an all-reduce that first reduces within each node, and then up a tree of the nodes. In
// a tree of two, each node sends only half as much.
double tree_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster) {
  const auto share_of = [&](std::size_t level, Crossing crossing) {
    const double parties = crossing.parties();
    if (level > 0) return std::min(parties - 1, 2.0) / 2 * crossing.inner_units / group.members;
    const bool uses_switch =
        cluster.levels[0].reduces_in_switch && parties > kMostMembersWithoutSwitch;
    return (parties - 1) / parties * (uses_switch ? kShareLeftBySwitch : 1);
  };
  const double hops = crossing_of(group, 0).parties() - 1 + std::ceil(std::log2(group.units[0]));
  return seconds_by_best_protocol(hops, wire_seconds(bytes, group, cluster, share_of));
}

double all_to_all_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster) {
  const auto share_of = [](std::size_t, Crossing crossing) {
    return 1 / crossing.units - 1 / crossing.inner_units;
  };
  return seconds_by_best_protocol(group.members - 1, wire_seconds(bytes, group, cluster, share_of));
}

// NCCL takes the fastest of its algorithms and protocols.
double seconds_in_nccl(Collective collective, double bytes, const CollectiveGroup& group,
                       const Cluster& cluster) {
  double pass_seconds = collective == Collective::all_to_all
                            ? all_to_all_seconds(bytes, group, cluster)
                            : ring_seconds(bytes, group, cluster);
  if (collective == Collective::all_reduce) {
    pass_seconds = std::min(pass_seconds, tree_seconds(bytes, group, cluster));
  }
  for (std::size_t i = 0; i < group.units.size(); ++i) {
    pass_seconds += cluster.levels[i].latency_seconds * crossing_of(group, i).doublings();
  }
  return passes_of(collective) * pass_seconds;
}

}  // namespace

double collective_seconds(Collective collective, double bytes, const CollectiveGroup& group,
                          const Cluster& cluster) {
  if (collective == Collective::local) return 0;
  return cluster.launch_seconds +
         (cluster.efficiency
              ? seconds_by_levels(collective, bytes, group, cluster, *cluster.efficiency)
              : seconds_in_nccl(collective, bytes, group, cluster));
}

// Whatever the order, the data of all other units must come in through each unit's ports on the
// outermost level that the group crosses.
double least_gather_seconds(double bytes, const CollectiveGroup& group, const Cluster& cluster) {
  for (std::size_t i = group.units.size(); i-- > 0;) {
    const Cluster::Level& level = cluster.levels[i];
    const Crossing crossing = crossing_of(group, i);
    if (crossing.parties() <= 1) continue;
    const double share = (crossing.inner_units - crossing.units) / group.members *
                         (level.reduces_in_switch ? kShareLeftBySwitch : 1);
    return bytes * share /
           (level.bytes_per_second * cluster.efficiency.value_or(level.sustained_share));
  }
  return 0;
}

double send_seconds(double bytes, std::size_t level, const Cluster& cluster) {
  const Cluster::Level& links = cluster.levels[level];
  const double share = links.sustained_share * (level > 0 ? kNetworkShareOfSend : 1);
  return cluster.launch_seconds + links.latency_seconds +
         bytes / (links.bytes_per_second * cluster.efficiency.value_or(share));
}

}  // namespace shardwright
