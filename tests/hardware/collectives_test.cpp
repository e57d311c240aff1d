#include "hardware/collectives.h"

#include "calibration/fit_links.h"
#include "hardware/network.h"
#include "hardware/presets.h"
#include "io/table/cells.h"
#include "support/files.h"

namespace shardwright {
namespace {

constexpr std::array kRealCollectives{Collective::all_gather, Collective::all_to_all,
                                      Collective::reduce_scatter, Collective::all_reduce};

// What nccl-tests calls the bus bandwidth, for a buffer so large that latency is nothing.
double bus_rate(const char* mesh, Collective collective, const Cluster& cluster) {
  const Network network(Mesh::parse(mesh), cluster);
  const Transfer transfer{collective, 1, 1e15};
  return network.bytes_sent(transfer) / network.seconds(transfer);
}

Cluster round_cluster() {
  Cluster cluster;
  cluster.levels = {{"node", 8, 400e9, 1e-6, 1}, {"network", Cluster::kAllDevices, 10e9, 1e-5, 1}};
  return cluster;
}

TEST(Nccl, ARingGoesAtTheRateOfItsSlowestLevel) {
  const Cluster cluster = round_cluster();
  EXPECT_NEAR(bus_rate("x=8", Collective::all_gather, cluster), 400e9, 1e6);
  EXPECT_NEAR(bus_rate("x=64", Collective::all_gather, cluster), 8 * 10e9, 1e6);
  EXPECT_NEAR(bus_rate("x=8,y=8", Collective::reduce_scatter, cluster), 10e9, 1e6);
  EXPECT_NEAR(bus_rate("x=64", Collective::all_reduce, cluster), 8 * 10e9, 1e6);
}

TEST(Nccl, AnAllReduceOnTwoNodesBeatsTheNetworksRate) {
  EXPECT_NEAR(bus_rate("x=16", Collective::all_reduce, round_cluster()), 80e9 * 2 * 15 / 16, 1e6);
}

TEST(Nccl, AnAllToAllHasOnlyEachDevicesOwnPort) {
  EXPECT_NEAR(bus_rate("x=16", Collective::all_to_all, round_cluster()), 10e9 * 15 / 8, 1e6);
}

// The planner's bound for more micro-batches rests on this.
TEST(Nccl, TwiceTheBytesTakeLongerButAtMostTwiceAsLong) {
  for (const char* mesh : {"x=2", "x=8", "x=16", "x=1024", "x=64,y=8"}) {
    const Network network(Mesh::parse(mesh), cluster_named("h100"));
    for (const Collective collective : kRealCollectives) {
      for (int exponent = 0; exponent < 36; ++exponent) {
        for (const double bucket : {0.0, 1e8}) {
          const double once = network.seconds({collective, 1, std::ldexp(1, exponent)}, bucket);
          const double twice = network.seconds({collective, 1, std::ldexp(2, exponent)}, bucket);
          EXPECT_GT(twice, once);
          EXPECT_LE(twice, 2 * once * (1 + 1e-12));
        }
      }
    }
  }
}

TEST(Nccl, AJobLinesUpWithTheRacks) {
  const Cluster racks = cluster_named("gb200");
  const Transfer gather{Collective::all_gather, 0b10, 1e9};
  EXPECT_EQ(Network(Mesh::parse("a=4,b=64"), racks).seconds(gather),
            Network(Mesh::parse("a=1,b=64"), racks).seconds(gather));
}

TEST(Nccl, ANodesNetworkIsSharedByItsDevices) {
  for (const auto& [name, devices] : {std::pair{"h100", 8}, {"gb200", 4}}) {
    Cluster cluster = cluster_named(name);
    set_host_network_rate(800e9, cluster);
    EXPECT_EQ(cluster.levels.back().bytes_per_second, 100e9 / devices);
  }
}

using MeasuredCollectives = SharedFileTest;

TEST_F(MeasuredCollectives, ArePredictedWithin15Percent) {
  InputFile file(shared("measured/collectives.csv"));
  const Sheet table = read_table(file, std::array<std::string_view, 1>{"seconds"});
  const std::map<std::string, std::optional<Collective>> kinds{
      {"all_reduce", Collective::all_reduce},
      {"all_gather", Collective::all_gather},
      {"all_to_all", Collective::all_to_all},
      {"reduce_scatter", Collective::reduce_scatter},
      {"send_recv", std::nullopt}};
  Errors held_out;
  for (const Sheet::Row& row : table.rows) {
    if (row.line % 2 == 0) continue;
    const Cells cells(table, row, '.');
    Cluster cluster = cluster_named(cells.text("gpu").value());
    if (const auto rate = cells.positive_number("node_network_gbit"))
      set_host_network_rate(*rate * 1e9, cluster);
    const std::int64_t devices = cells.whole_number("gpus", 1).value();
    held_out.add(predicted_seconds({kinds.at(cells.text("collective").value()), devices,
                                    devices / cells.whole_number("gpus_per_node", 1).value(),
                                    cells.positive_number("bytes").value()},
                                   cluster),
                 cells.positive_number("seconds").value());
  }
  EXPECT_GT(held_out.count(), 200);
  EXPECT_LT(held_out.percentile(0.5), 0.15);
}

}  // namespace
}  // namespace shardwright
