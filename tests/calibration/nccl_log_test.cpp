#include "io/runs/nccl_log.h"

#include <boost/algorithm/string/replace.hpp>

#include "cli/program.h"
#include "io/settings/cluster_file.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

class NcclLogs : public Program<FileTest> {
 protected:
  const std::string example_log = bytes_of(kRepository / "examples/all_reduce.log");

  // As older versions print it: without the program's name, a group or a root.
  static std::string log_of_all_gather(const Cluster& cluster, int hosts) {
    std::string text = "# nThread 1 nGpus 1 minBytes 1024\n# Using devices\n";
    for (int rank = 0; rank < 8 * hosts; ++rank) {
      text += fmt::format("#   Rank {:2} Pid 77 on host{} device {} [0x10] A100-SXM4-40GB\n", rank,
                          rank / 8, rank % 8);
    }
    text += "#  size  count  type  time  algbw  busbw  error  time  algbw  busbw  error\n";
    for (std::int64_t bytes = 1024; bytes < (std::int64_t{1} << 33); bytes *= 2) {
      const auto size = static_cast<double>(bytes);
      const double seconds =
          predicted_seconds({Collective::all_gather, 8L * hosts, hosts, size}, cluster);
      text += fmt::format(
          "host0:77:78 [0] NCCL INFO Launch mode Parallel\r\n{0} {0} int8 {1:.2f} {2:.2f} {2:.2f} "
          "0e+00 1 1 1 0e+00\r\n",
          bytes, 1e6 * seconds, size / seconds / 1e9);
    }
    return text;
  }
};

TEST_F(NcclLogs, AreReadWithTheirDevicesAndOutOfPlaceTimes) {
  const std::string unnamed =
      replaced(example_log, "# Collective test starting: all_reduce_perf\n", "");
  for (const std::string& text :
       {example_log, unnamed, boost::replace_all_copy(example_log, " ", "\xC2\xA0"),
        boost::replace_all_copy(example_log, "\n", "\n[1,0]<stdout>:")}) {
    const NcclLog log = read_nccl_log(write("log.txt", text));
    EXPECT_EQ(log.device_name, "NVIDIA H100 80GB HBM3");
    ASSERT_EQ(log.measurements.size(), 9U);
    const TimedCollective& first = log.measurements.front();
    EXPECT_EQ(std::tuple(first.collective, first.devices, first.hosts, first.bytes),
              std::tuple(std::optional(Collective::all_reduce), 4, 2, 65536));
    EXPECT_NEAR(first.seconds, 61.5e-6, 1e-12);
  }
}

TEST_F(NcclLogs, GiveBackTheClusterThatMadeThem) {
  Cluster truth = cluster_named("a100-40gb");
  truth.levels[0].bytes_per_second = 200e9;
  truth.levels[1].bytes_per_second = 3e9;
  truth.levels[1].latency_seconds = 80e-6;
  write("all_gather_1.log", log_of_all_gather(truth, 1));
  write("all_gather_4.log", log_of_all_gather(truth, 4));
  const Outcome outcome = run(0, "calibrate all_gather_1.log all_gather_4.log -o mine.json");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const Cluster found = load_cluster(path("mine.json"));
  EXPECT_EQ(found.memory_bytes, truth.memory_bytes);
  EXPECT_NEAR(found.levels[0].bytes_per_second, 200e9, 2e9);
  EXPECT_NEAR(found.levels[1].bytes_per_second, 3e9, 3e7);
  EXPECT_NEAR(found.levels[1].latency_seconds, 80e-6, 2e-6);
  EXPECT_THAT(run(0, "calibrate all_gather_1.log -o mine.json").output,
              HasSubstr("not measured, so as in the base"));
}

TEST_F(NcclLogs, ThatCannotBeUsedAreRefusedWithTheCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"hello\n", "log.txt: it has no results of nccl-tests"},
           {log_of_all_gather(cluster_named("a100"), 1), "an unnamed collective"},
           {replaced(example_log, "all_reduce_perf", "broadcast_perf"),
            "a collective that no plan uses"},
           {replaced(example_log, "61.5", "oops"), "line 14: its time is not a number"},
           {boost::replace_all_copy(example_log, "Rank", ""), "no devices are listed"},
           {boost::replace_all_copy(example_log, "H100", "V100"),
            "no preset for the device 'NVIDIA V100"}}) {
    write("log.txt", text);
    const Outcome outcome = run(0, "calibrate log.txt -o mine.json");
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
  }
}

}  // namespace
}  // namespace shardwright
