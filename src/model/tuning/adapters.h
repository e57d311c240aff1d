#pragma once

#include <string_view>

#include "model/graph/graph.h"

namespace shardwright {

// Adds LoRA's adapters: each projection y = xW of a numbered layer becomes y = xW + (xA)B. They are
// named and shaped as in PEFT. Throws an InputError if the graph has no such projection, or has
// adapters already.
Graph with_adapters(const Graph& graph, std::int64_t rank);

bool is_adapter(std::string_view weight_name);

}  // namespace shardwright
