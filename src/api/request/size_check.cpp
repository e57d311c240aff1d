#include "api/request/read_model.h"

#include <fmt/format.h>

#include "cost/time/ram_estimate.h"

namespace shardwright {

Input read_input_within(const Ram& ram, InputFile& file,
                        const std::map<std::string, std::int64_t>& dimensions) {
  return read_input(file, dimensions, [&](std::size_t operator_count) {
    const double needed = ram_for_graph(operator_count, ram.rank_count);
    if (needed <= ram.bytes_per_rank) return;
    throw InputError(fmt::format("its graph needs {}; {}", ram.shortage_text(needed),
                                 ram.ranks_on_host > 1
                                     ? "start fewer ranks on each host, or use more hosts"
                                     : "use more hosts, or one with more RAM"));
  });
}

}  // namespace shardwright
