#include "partition/mpi/cpus.h"

#include "partition/mpi/ram.h"
#include "support/files.h"

namespace shardwright {
namespace {

class CpuQuota : public FileTest {
 protected:
  void put(const std::string& name, std::string_view content) const {
    create_directories(path(name).parent_path());
    write(name, content);
  }
};

TEST_F(CpuQuota, IsTheLeastOnTheWayDownToTheGroup) {
  EXPECT_EQ(cpu_quota(path("")), std::nullopt);
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(path("")), std::nullopt);
  put("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_quota(path("")), 8);
  put("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(path("")), 2.5);
}

TEST_F(CpuQuota, IsReadFromVersionOneToo) {
  put("proc/self/cgroup", "5:memory:/other\n4:cpu,cpuacct:/job\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(path("")), std::nullopt);
  put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n");
  put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(cpu_quota(path("")), 4);
}

TEST_F(CpuQuota, HasACounterpartForRamInBothVersions) {
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(ram_quota(path("")), std::nullopt);
  put("sys/fs/cgroup/job/memory.max", "4000000000\n");
  EXPECT_EQ(ram_quota(path("")), 4e9);
  put("proc/self/cgroup", "5:memory:/other\n");
  put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "3000000000\n");
  EXPECT_EQ(ram_quota(path("")), 3e9);
}

}  // namespace
}  // namespace shardwright
