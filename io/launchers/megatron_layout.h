#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The value of --pipeline-model-parallel-layout, such as "Et*7|(t*9|)*2t*7L", and the layers of
// each part that it stands for.
namespace shardwright {

// There are at least two parts.
std::string megatron_layout(std::span<const std::int64_t> layers);
// Throws an InputError.
std::vector<std::int64_t> layers_of_megatron_layout(std::string_view layout);

}  // namespace shardwright
