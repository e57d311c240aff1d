#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace shardwright {

using SizeLookup = std::function<std::optional<std::int64_t>(const std::string&)>;

// A symbolic dimension as exporters write it: a name, or a formula such as "past + 2*(s//4)", with
// + - * / // % **, floor, ceiling, Min, Max and Mod. Nothing if it has a name that is not known, is
// no such formula, or does not come to a size.
std::optional<std::int64_t> evaluate_size(const std::string& text, const SizeLookup& look_up);

}  // namespace shardwright
