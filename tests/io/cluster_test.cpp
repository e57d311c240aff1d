#include "cli/program.h"
#include "io/json/json_printer.h"
#include "io/settings/cluster_file.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Level = Cluster::Level;

const std::filesystem::path kToyCluster = kRepository / "tests/data/cluster-1.json";

class ClusterTest : public Program<FileTest> {
 protected:
  Cluster read(std::string_view text) const { return load_cluster(write("cluster.json", text)); }

  Outcome search(const std::string& cluster) const {
    return run(0, fmt::format("solve {} --mesh a=4,b=2 --cluster {} --checkpoint search.h5 -o "
                              "plan.json --rounds 3",
                              word(kMlp), cluster));
  }
};

TEST_F(ClusterTest, ReadsEveryNumberOfAFile) {
  const Cluster expected{.name = "toy",
                         .memory_bytes = std::int64_t{16} << 30,
                         .flops_per_second = 100e12,
                         .memory_bytes_per_second = 1e12,
                         .levels = {{"node", 2, 100e9, 1e-6},
                                    {"rack", 4, 20e9, 4e-6},
                                    {"spine", Cluster::kAllDevices, 5e9, 9e-6}},
                         .launch_seconds = 3e-6,
                         .efficiency = 0.5,
                         .exposed_share = 0.4};
  EXPECT_TRUE(load_cluster(kToyCluster) == expected);
  EXPECT_EQ(expected.devices_per_node(), 2);
}

TEST_F(ClusterTest, AFileInheritsWhatItLeavesOutFromItsBase) {
  Cluster expected = cluster_named("a100");
  expected.efficiency = 0.6;
  expected.levels[0].devices = 4;
  EXPECT_TRUE(read(R"({"base": "A100", "efficiency": 0.6,
                       "levels": [{"name": "node", "devices": 4}, {"name": "network"}]})") ==
              expected);
  EXPECT_THAT(load_cluster(kRepository / "examples/h100-racks.cluster.json").levels,
              ElementsAre(cluster_named("h100").levels[0], Level{"rack", 32, 50e9, 5e-6},
                          Level{"spine", Cluster::kAllDevices, 12.5e9, 10e-6}));
}

TEST_F(ClusterTest, WhatIsWrittenIsReadBackToTheLastBit) {
  for (const char* name : {"a100", "a100-40gb", "h100", "h200", "b200", "gb200-nvl72"}) {
    EXPECT_EQ(cluster_option(read(json_text(cluster_object(cluster_named(name))))), name);
  }
  for (int i = 2; i < 300; ++i) {
    const Cluster cluster = load_cluster(fmt::format(
        R"({{"base": "h100", "efficiency": {}, "launch_seconds": {}}})", 1.0 / i, 1e-9 / i));
    ASSERT_TRUE(load_cluster(cluster_option(cluster)) == cluster) << i;
  }
}

TEST_F(ClusterTest, RefusalsNameTheFileAndTheField) {
  const std::string sound = bytes_of(kToyCluster);
  const std::vector<std::array<std::string, 3>> cases{
      {"cluster/1", "cluster/2", "format must be"},
      {R"("name": "toy")", R"("base": "v100")", "base must be one of a100,"},
      {"efficiency", "eficiency", "eficiency is not a field"},
      {R"("devices": 4)", R"("size": 4)", "levels[1].size is not a field"},
      {R"("flops_per_second": 100e12,)", "", "flops_per_second is missing"},
      {R"(, "latency_seconds": 9e-6)", "", "levels[2].latency_seconds is missing"},
      {"17179869184", "16", "memory_bytes must be bytes"},
      {"20e9", "20", "levels[1].bytes_per_second must be bytes per second"},
      {"4e-6", "4", "levels[1].latency_seconds must be seconds"},
      {"0.5", "50", "efficiency must be a share"},
      {"0.4", R"("0.4")", "exposed_share must be a share"},
      {R"("devices": 4)", R"("devices": 5)", "levels[1] joins 5 devices; give a larger multiple"},
      {R"("devices": 4,)", "", "levels[1] joins all devices, but is not the last"},
      {R"("spine",)", R"("spine", "devices": 8,)", "the last level must join all"},
      {"toy", R"(t\u001boy)", "name must be"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { read(replaced(sound, entry[0], entry[1])); }),
                AllOf(HasSubstr("cluster.json: "), HasSubstr(entry[2])));
  }
  EXPECT_THAT(error_of([&] { read(R"({"base": "h100", "levels": []})"); }), HasSubstr("1 to 8"));
  EXPECT_THAT(error_of([] { load_cluster("h1000"); }),
              AllOf(HasSubstr("'h1000' and no such file"), HasSubstr("h200")));
}

TEST_F(ClusterTest, APlanHoldsItsClusterAsAFileWould) {
  const std::string options = "--mesh a=4,b=2 --rounds 3 ";
  const json::object first = solve(0, kMlp, options + "--cluster " + word(kToyCluster));
  write("pasted.json", json::serialize(first.at("options").at("cluster")));
  EXPECT_TRUE(without_run(solve(0, kMlp, options + "--cluster pasted.json")) == without_run(first));
  EXPECT_GT(first.at("cost").as_double(),
            solve(0, kMlp, options + kFlatRates).at("cost").as_double());
}

TEST_F(ClusterTest, ACheckpointKnowsItsClusterByContentAndNeedsNoFile) {
  write("a.json", bytes_of(kToyCluster));
  ASSERT_EQ(search("a.json").status, 0);
  const json::object solved = without_run(plan());
  rename(path("a.json"), path("b.json"));
  EXPECT_EQ(run(0, fmt::format("inspect search.h5 {} -o plan.json", word(kMlp))).status, 0);
  EXPECT_TRUE(without_run(plan()) == solved);
  EXPECT_EQ(run(0, fmt::format("check {} plan.json", word(kMlp))).status, 0);
  EXPECT_EQ(search("b.json").status, 0);

  write("a.json", replaced(bytes_of(kToyCluster), "20e9", "21e9"));
  const Outcome refused = search("a.json");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, AllOf(HasSubstr("another problem"), HasSubstr("--cluster")));
}

}  // namespace
}  // namespace shardwright
