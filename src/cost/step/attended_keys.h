#pragma once

#include <optional>

#include "cost/step/analysis.h"

namespace shardwright {

// What attention's causal mask and window leave of its keys, past ones included.
struct AttendedKeys {
  double share = 1;      // Of all pairs of a query and a key.
  double per_query = 0;  // The mean. It is 0 unless the cost model counts pairs.
};

AttendedKeys attended_keys(const Analysis& analysis, const Kernel& attention);

// The input of an Attention that holds its past keys, if any. The past values come next.
std::optional<std::size_t> past_keys_of(const Graph& graph, const Operator& attention);

}  // namespace shardwright
