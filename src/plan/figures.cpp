#include "plan/figures.h"

#include <numeric>
#include <set>

namespace shardwright {

Bytes Breakdown::peak_memory() const { return std::reduce(memory.begin(), memory.end()); }

double per_second(std::int64_t count_per_step, const Breakdown& breakdown) {
  return breakdown.seconds() > 0 ? static_cast<double>(count_per_step) / breakdown.seconds() : 0;
}

double flops_utilisation(const Breakdown& breakdown, const Deployment& deployment) {
  return breakdown.model_flops * per_second(1, breakdown) /
         (deployment.cluster.flops_per_second * static_cast<double>(deployment.device_count()));
}

std::int64_t Fusion::group_count() const {
  std::set<std::int64_t> used(groups.begin(), groups.end());
  used.erase(0);
  return std::ssize(used);
}

}  // namespace shardwright
