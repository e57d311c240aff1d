#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace shardwright {

using SizeLookup = std::function<std::optional<std::int64_t>(const std::string&)>;

// Evaluates a symbolic dimension as exporters write it: a name, or a formula such as "past +
// 2*(s//4)", with + - * / // % **, floor, ceiling, Min, Max and Mod. Returns nothing if the text
// has an unknown name, is no such formula, or does not come to a whole number of 0 or more.
std::optional<std::int64_t> evaluate_size(const std::string& text, const SizeLookup& look_up);

}  // namespace shardwright
