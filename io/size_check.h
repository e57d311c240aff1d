#pragma once

#include <cstddef>
#include <functional>

namespace shardwright {

// A reader calls this with about how many operators a model has, before it builds the graph. It may
// refuse the model with an InputError.
using SizeCheck = std::function<void(std::size_t operator_count)>;

inline void accept_any_size(std::size_t /*operator_count*/) {}

}  // namespace shardwright
