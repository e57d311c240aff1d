#include <gmock/gmock.h>

#include "cost/time/resharding_planner.h"
#include "hardware/presets.h"

namespace shardwright {
namespace {

// Four devices to a node, 100 B/s within it and 10 B/s between nodes, and no latency.
Network toy_network(std::string_view mesh) {
  Cluster cluster;
  cluster.efficiency = 1;
  cluster.levels = {{"node", 4, 100, 0}, {"network", Cluster::kAllDevices, 10, 0}};
  cluster.launch_seconds = 1e-9;
  return {Mesh::parse(mesh), cluster};
}

// Released plans and checkpoints depend on these numbers, so they must never change.
TEST(ClusterPresets, VersionOneIsAsReleased) {
  const auto preset = [](const char* name, std::int64_t gibibytes, double flops, double memory_rate,
                         std::int64_t node_size, double nvlink_rate, double network_rate) {
    return Cluster{name,
                   gibibytes << 30,
                   flops,
                   memory_rate,
                   {{"node", node_size, nvlink_rate, 2e-6},
                    {"network", Cluster::kAllDevices, network_rate, 5e-6}},
                   5e-6,
                   0.75,
                   0.25};
  };
  for (const int version : {kAsFirstReleased, 1}) {
    EXPECT_EQ(cluster_preset_names(version), "a100, a100-40gb, h100, h200, b200, gb200-nvl72");
    for (const Cluster& released : {preset("a100", 80, 312e12, 2.039e12, 8, 300e9, 25e9),
                                    preset("a100-40gb", 40, 312e12, 1.555e12, 8, 300e9, 25e9),
                                    preset("h100", 80, 989e12, 3.35e12, 8, 450e9, 50e9),
                                    preset("h200", 141, 989e12, 4.8e12, 8, 450e9, 50e9),
                                    preset("b200", 180, 2250e12, 8e12, 8, 900e9, 50e9),
                                    preset("gb200-nvl72", 186, 2500e12, 8e12, 72, 900e9, 50e9)}) {
      EXPECT_TRUE(cluster_named(released.name, version) == released) << released.name;
    }
  }
}

TEST(Network, PricesCollectivesLevelByLevel) {
  const Network network = toy_network("far=2,near=4");
  EXPECT_NEAR(network.seconds({Collective::all_gather, 0b10, 800}), 600.0 / 100, 1e-6);
  EXPECT_NEAR(network.seconds({Collective::all_reduce, 0b01, 800}), 2 * 400.0 / 10, 1e-6);
  // The four links of a node share the 400 bytes that it lacks.
  EXPECT_NEAR(network.seconds({Collective::all_gather, 0b11, 800}), 6 + 100.0 / 10, 1e-6);
  EXPECT_NEAR(network.seconds({Collective::all_to_all, 0b11, 800}), 3 + 400.0 / 10, 1e-6);
}

TEST(Network, AGroupThatStraddlesNodesPaysForIt) {
  const Transfer gather{Collective::all_gather, 0b10, 900};
  EXPECT_GT(toy_network("a=4,b=3").seconds(gather), 4 * toy_network("a=1,b=3").seconds(gather));
}

// Nodes of 2 devices, and racks of 8.
Network three_levels(std::string_view mesh) {
  Cluster cluster;
  cluster.efficiency = 1;
  cluster.levels = {
      {"node", 2, 100, 1}, {"rack", 8, 10, 10}, {"spine", Cluster::kAllDevices, 1, 100}};
  return {Mesh::parse(mesh), cluster};
}

TEST(Network, EachOfThreeLevelsCarriesItsShare) {
  const Network network = three_levels("racks=3,nodes=4,devices=2");
  const double latency = 1 + 2 * 10 + 2 * 100;
  // Scattering 2,400 bytes leaves 1,200 after the node, 300 after the rack, and at last 100.
  EXPECT_NEAR(network.seconds({Collective::reduce_scatter, 0b111, 2400}),
              latency + 1200.0 / 100 + 900.0 / 10 + 200.0 / 1, 1e-9);
  // Of 23 others, 1 is in the node, 6 more are in the rack, and 16 are beyond it.
  EXPECT_NEAR(network.seconds({Collective::all_to_all, 0b111, 2400}),
              latency + 100.0 / 100 + 600.0 / 10 + 1600.0 / 1, 1e-9);
}

TEST(Network, ALevelThatAGroupDoesNotCrossCostsNothing) {
  const Network network = three_levels("racks=3,nodes=4,devices=2");
  EXPECT_NEAR(network.seconds({Collective::all_gather, 0b010, 400}), 2 * 10 + 300.0 / 10, 1e-9);
  EXPECT_NEAR(network.seconds({Collective::all_gather, 0b101, 600}),
              1 + 300.0 / 100 + 2 * 100 + 200.0 / 1, 1e-9);
}

TEST(ReshardingPlanner, TakesTheObviousCollectives) {
  const Network network = toy_network("x=4");
  const ReshardingPlanner planner({8, 8}, 4, network);
  const auto id = [&](Layout::Role role) { return planner.id_of(Layout().with(1, role)); };
  const auto collectives = [&](Layout::Role from, Layout::Role to) {
    std::vector<Collective> result;
    for (const Transfer& step : planner.transfers(id(from), id(to))) {
      result.push_back(step.collective);
    }
    return result;
  };
  using testing::ElementsAre;
  EXPECT_THAT(collectives(Layout::kCopies, 0), ElementsAre());
  EXPECT_THAT(collectives(0, Layout::kCopies), ElementsAre(Collective::all_gather));
  EXPECT_THAT(collectives(0, 1), ElementsAre(Collective::all_to_all));
  EXPECT_THAT(collectives(Layout::kPartial, 1), ElementsAre(Collective::reduce_scatter));
  EXPECT_THAT(collectives(Layout::kPartial, Layout::kCopies), ElementsAre(Collective::all_reduce));
  EXPECT_EQ(planner.between(id(0), id(Layout::kCopies)).copy_bytes, 256);
  EXPECT_EQ(planner.between(id(Layout::kCopies), id(Layout::kPartial)).peak_bytes, 0);
}

TEST(ReshardingPlanner, CanKeepToEvenLayouts) {
  const Network network(Mesh::parse("a=2,b=8"), cluster_named("h100", 1));
  const Shape shape{2, (1 << 24) + 1};
  const auto splits_the_odd_dimension = [&](bool stays_even) {
    const ReshardingPlanner planner(shape, 4, network, stays_even);
    const auto steps =
        planner.steps(planner.id_of(Layout().with(0b01, 0)), planner.id_of(Layout()));
    return std::ranges::any_of(steps,
                               [](const PlannedStep& step) { return step.result.axes_of(1) != 0; });
  };
  // Slicing along the near axis first spares the far links.
  EXPECT_TRUE(splits_the_odd_dimension(false));
  EXPECT_FALSE(splits_the_odd_dimension(true));
}

}  // namespace
}  // namespace shardwright
