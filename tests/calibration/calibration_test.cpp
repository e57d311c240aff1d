#include "calibration/matrix_product.h"
#include "calibration/measure_cluster.h"
#include "cli/program.h"
#include "hardware/network.h"

namespace shardwright {
namespace {

// A kernel that skipped any of its work would report too high a rate.
TEST(Calibration, TheTimedProductIsAWholeOne) {
  constexpr std::size_t kSide = kMatrixSide;
  std::vector<float> left(kSide * kSide);
  std::vector<float> right(left.size());
  std::vector<float> expected(left.size());
  for (std::size_t i = 0; i < left.size(); ++i) {
    left[i] = static_cast<float>(i % 7);
    right[i] = static_cast<float>(i % 11);
  }
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t k = 0; k < kSide; ++k)
      expected[i] += left[i / kSide * kSide + k] * right[k * kSide + i % kSide];
  }
  std::vector<float> product(left.size());
  multiply_matrices(left.data(), right.data(), product.data());
  EXPECT_EQ(product, expected);
}

TEST(Calibration, FittingRecoversTheLinksThatGaveTheTimes) {
  Cluster cluster;
  cluster.efficiency = 1;
  cluster.levels = {{"", Cluster::kAllDevices, 3e9, 7e-6}};
  const Network network(Mesh::parse("x=6"), cluster);
  const auto timed = [&](double bytes) {
    TimedCollectives all{bytes};
    for (const Collective kind : {Collective::all_gather, Collective::reduce_scatter,
                                  Collective::all_to_all, Collective::all_reduce}) {
      all.seconds += network.seconds({kind, 1, bytes});
    }
    return all;
  };
  const Cluster::Level level = fit_level(6, timed(24), timed(1e7));
  EXPECT_NEAR(level.bytes_per_second / 3e9, 1, 1e-3);
  EXPECT_NEAR(level.latency_seconds / 7e-6, 1, 1e-3);
}

using Calibrate = Program<FileTest>;

TEST_F(Calibrate, WritesAClusterThatSolveTakes) {
  const Outcome outcome = run(2, "calibrate -o here.json");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const json::value written = json::parse(bytes_of(path("here.json")));
  const json::value used =
      solve(0, kMlp, "--devices 2 --cluster here.json").at("options").at("cluster");
  EXPECT_EQ(used.at("name"), "calibrated");
  EXPECT_EQ(used.at("memory_bytes"), written.at("memory_bytes"));
  EXPECT_EQ(used.at("levels").as_array().size(), 1);
}

TEST_F(Calibrate, NeedsRanksAndAPlaceToWrite) {
  EXPECT_THAT(run(0, "calibrate -o here.json").errors, testing::HasSubstr("mpirun"));
  EXPECT_EQ(run(2, "calibrate -o no/such/place.json").status, 2);
}

}  // namespace
}  // namespace shardwright
