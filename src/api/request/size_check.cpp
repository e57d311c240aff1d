#include "api/request/size_check.h"

#include <fmt/format.h>

#include "cost/time/ram_estimate.h"
#include "shardwright/error.h"

namespace shardwright {

SizeCheck size_check_for(Ram ram, CostModel cost_model, bool is_for_launcher) {
  if (is_for_launcher || cost_model != CostModel::time) ram.rank_count = 1;
  return [ram](std::size_t operator_count) {
    const double needed = ram_for_graph(operator_count, ram.rank_count);
    if (needed <= ram.bytes_per_rank) return;
    throw InputError(fmt::format("its graph needs {}; {}", ram.shortage_text(needed),
                                 ram.ranks_on_host > 1
                                     ? "start fewer ranks on each host, or use more hosts"
                                     : "use more hosts, or one with more RAM"));
  };
}

}  // namespace shardwright
