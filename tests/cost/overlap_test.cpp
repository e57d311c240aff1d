#include "cost/time/overlap.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <map>
#include <random>

namespace shardwright {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Gradients = std::vector<GradientReduction>;
using Groups = std::vector<std::int64_t>;

// An all-reduce along the last axis takes the launch and one second per byte.
Network toy_network(double launch_seconds, double far_latency_seconds = 0) {
  Cluster cluster;
  cluster.efficiency = 1;
  cluster.levels = {{"node", 2, 1, 0}, {"network", Cluster::kAllDevices, 0.5, far_latency_seconds}};
  cluster.launch_seconds = launch_seconds;
  return {Mesh::parse("far=4,near=2"), cluster};
}

// A GradientReduction only refers to its transfers.
std::span<const Transfer> kept(std::vector<Transfer> transfers) {
  static std::deque<std::vector<Transfer>> lists;
  return lists.emplace_back(std::move(transfers));
}

GradientReduction near_gradient(double ready_seconds, double bytes) {
  return {ready_seconds, kept({{Collective::all_reduce, 0b10, bytes}}), bytes};
}

// With one kind, every gradient has one transfer; with more, it has up to two, or none.
Gradients random_gradients(std::size_t count, std::size_t kind_count, std::mt19937& random) {
  constexpr std::array<Transfer, 5> kKinds{{{Collective::all_reduce, 0b10},
                                            {Collective::all_reduce, 0b01},
                                            {Collective::reduce_scatter, 0b01},
                                            {Collective::all_gather, 0b11},
                                            {Collective::local, 0b10}}};
  const std::uint32_t longest_gap = 2 + random() % 40;
  Gradients gradients(count);
  double seconds = 0;
  for (GradientReduction& gradient : gradients) {
    if (random() % 4 != 0) seconds += 0.7 * static_cast<double>(random() % longest_gap);
    gradient.ready_seconds = seconds;
    gradient.bytes = static_cast<double>(random() % 10);
    std::vector<Transfer> transfers(kind_count == 1 ? 1 : random() % 3);
    for (Transfer& transfer : transfers) {
      transfer = kKinds[random() % kind_count];
      transfer.bytes = gradient.bytes;
    }
    gradient.transfers = kept(std::move(transfers));
  }
  return gradients;
}

// Plays contiguous groups, one after the other.
double played_exposure(const Gradients& gradients, const Groups& groups,
                       double backward_end_seconds, const Network& network) {
  double clock = 0;
  std::map<std::pair<Collective, AxisSet>, double> bytes;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    for (const Transfer& transfer : gradients[i].transfers)
      bytes[{transfer.collective, transfer.axes}] += transfer.bytes;
    if (i + 1 < gradients.size() && groups[i + 1] == groups[i]) continue;
    clock = std::max(clock, gradients[i].ready_seconds);
    for (const auto& [kind, sum] : bytes) clock += network.seconds({kind.first, kind.second, sum});
    bytes.clear();
  }
  return std::max(clock, backward_end_seconds) - backward_end_seconds;
}

// Indexed by the number of groups.
std::vector<double> least_exposures(const Gradients& gradients, double backward_end_seconds,
                                    const Network& network) {
  std::vector<double> least(gradients.size() + 1, std::numeric_limits<double>::infinity());
  for (std::uint32_t cuts = 0; cuts < 1U << (gradients.size() - 1); ++cuts) {
    Groups groups{1};
    for (std::size_t i = 0; i + 1 < gradients.size(); ++i)
      groups.push_back(groups.back() + (cuts >> i & 1));
    least[groups.back()] = std::min(
        least[groups.back()], played_exposure(gradients, groups, backward_end_seconds, network));
  }
  return least;
}

bool counts_up_from_one(const Groups& groups) {
  const auto jumps = [](std::int64_t group, std::int64_t next) {
    return next != group && next != group + 1;
  };
  return groups.front() == 1 && std::ranges::adjacent_find(groups, jumps) == groups.end();
}

TEST(BestGroups, ExposeAsLittleAsBruteForce) {
  constexpr double kTolerance = 1e-9;
  std::mt19937 random(1);
  int partly_fused = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    SCOPED_TRACE(trial);
    const auto launch_seconds = static_cast<double>(random() % 12);
    const Network network = toy_network(launch_seconds, static_cast<double>(random() % 4));
    const std::size_t kind_count = 1 + random() % 5;
    const Gradients gradients = random_gradients(1 + random() % 11, kind_count, random);
    const double end_seconds =
        gradients.back().ready_seconds + (trial % 3 == 0 ? static_cast<double>(random() % 60) : 0);
    const std::vector<double> least = least_exposures(gradients, end_seconds, network);
    const double optimum = std::ranges::min(least);

    const Groups groups = best_groups(gradients, end_seconds, network);
    ASSERT_TRUE(counts_up_from_one(groups));
    ASSERT_NEAR(played_exposure(gradients, groups, end_seconds, network), optimum, kTolerance);
    ASSERT_NEAR(exposed_seconds(gradients, groups, end_seconds, network), optimum, kTolerance);
    const auto fewest = std::ranges::find_if(
                            least, [&](double seconds) { return seconds < optimum + kTolerance; }) -
                        least.begin();
    ASSERT_TRUE(kind_count > 1 || groups.back() == fewest);
    partly_fused += groups.back() > 1 && groups.back() < std::ssize(gradients);
  }
  EXPECT_GT(partly_fused, 1000);
}

TEST(BestGroups, BeatBucketsAndNoFusionOnManyGradients) {
  std::mt19937 random(1);
  for (const double launch_seconds : {0.0, 0.1, 30.0}) {
    const Network network = toy_network(launch_seconds);
    const Gradients gradients = random_gradients(200'000, 5, random);
    const double end_seconds = gradients.back().ready_seconds;
    const auto exposed = [&](const Groups& groups) {
      return exposed_seconds(gradients, groups, end_seconds, network);
    };
    const Groups groups = best_groups(gradients, end_seconds, network);
    EXPECT_TRUE(counts_up_from_one(groups));
    const double rounding_seconds = 1e-10 * end_seconds;
    EXPECT_LE(exposed(groups), exposed(Groups(gradients.size())) + rounding_seconds);
    EXPECT_LE(exposed(groups), exposed(bucket_groups(gradients, 100)) + rounding_seconds);
  }
}

TEST(BestGroups, FuseEverythingThatIsHiddenAnyway) {
  const Gradients gradients{near_gradient(0, 4), near_gradient(10, 4), near_gradient(20, 4)};
  EXPECT_THAT(best_groups(gradients, 20, toy_network(1)), ElementsAre(1, 1, 2));
  EXPECT_THAT(best_groups(gradients, 33, toy_network(1)), ElementsAre(1, 1, 1));
}

TEST(ExposedSeconds, RunsGroupsInTheOrderOfTheirLastGradients) {
  const Network network = toy_network(1);
  const Gradients gradients{near_gradient(0, 4), near_gradient(1, 2), near_gradient(2, 3)};
  EXPECT_EQ(exposed_seconds(gradients, Groups{0, 0, 0}, 2, network), 5 + 3 + 4 - 2);
  EXPECT_EQ(exposed_seconds(gradients, Groups{7, 7, 7}, 2, network), 10);
  EXPECT_EQ(exposed_seconds(gradients, Groups{1, 9, 1}, 2, network), 1 + 3 + 8 - 2);
  EXPECT_EQ(exposed_seconds(gradients, Groups{0, 5, 5}, 2, network), 5 + 6 - 2);
  EXPECT_EQ(exposed_seconds(gradients, Groups{0, 5, 5}, 50, network), 0);
}

TEST(BucketGroups, CloseOnReachingTheSize) {
  Gradients gradients;
  for (const double bytes : {10, 15, 24, 30, 99, 1}) gradients.push_back(near_gradient(0, bytes));
  EXPECT_THAT(bucket_groups(gradients, 25), ElementsAre(1, 1, 2, 2, 3, 4));
}

TEST(Overlap, NoGradientsExposeNothing) {
  EXPECT_THAT(best_groups({}, 1, toy_network(1)), IsEmpty());
  EXPECT_THAT(bucket_groups({}, 25), IsEmpty());
  EXPECT_EQ(exposed_seconds({}, {}, 1, toy_network(1)), 0);
}

}  // namespace
}  // namespace shardwright
