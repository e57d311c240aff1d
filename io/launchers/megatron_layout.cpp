#include "io/launchers/megatron_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "base/numbers.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::int64_t kMostLayoutSymbols = 200'000;

std::string layer_symbols(std::int64_t count) {
  return count < 2 ? std::string(count, 't') : fmt::format("t*{}", count);
}

[[noreturn]] void reject_layout() {
  throw InputError("it must be E, the layers and L, cut by bars, as in 'Et*7|(t*9|)*2t*7L'");
}

// Takes "*3" from the start of `rest`, if it is there.
std::int64_t take_repeats(std::string_view& rest) {
  if (!rest.starts_with('*')) return 1;
  const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
  const std::optional<std::int64_t> count = parse_whole_number(rest.substr(1, end - 1));
  if (!count || *count > kMostLayoutSymbols) reject_layout();
  rest.remove_prefix(end);
  return *count;
}

// Writes out each "x*n" and "(...)*n". Brackets do not nest.
std::string without_repeats(std::string_view rest) {
  std::string symbols;
  while (!rest.empty()) {
    const bool is_group = rest.starts_with('(');
    const std::size_t end = is_group ? rest.find_first_of("()", 1) : 0;
    if (end == std::string_view::npos || (is_group && rest[end] != ')')) reject_layout();
    const std::string unit =
        is_group ? without_repeats(rest.substr(1, end - 1)) : std::string(1, rest[0]);
    rest.remove_prefix(end + 1);
    const std::int64_t repeats = unit.empty() ? 0 : take_repeats(rest);
    if (std::ssize(symbols) + repeats * std::ssize(unit) > kMostLayoutSymbols) reject_layout();
    for (std::int64_t i = 0; i < repeats; ++i) symbols += unit;
  }
  return symbols;
}

}  // namespace

std::string megatron_layout(std::span<const std::int64_t> layers) {
  std::string layout = fmt::format("E{}|", layer_symbols(layers.front()));
  for (auto middle = layers.subspan(1, layers.size() - 2); !middle.empty();) {
    const auto differs = [&](std::int64_t count) { return count != middle.front(); };
    const auto repeats = std::ranges::find_if(middle, differs) - middle.begin();
    const std::string part = layer_symbols(middle.front()) + "|";
    layout += repeats == 1 ? part : fmt::format("({})*{}", part, repeats);
    middle = middle.subspan(repeats);
  }
  return layout + layer_symbols(layers.back()) + "L";
}

std::vector<std::int64_t> layers_of_megatron_layout(std::string_view layout) {
  const std::string symbols = without_repeats(boost::erase_all_copy(std::string(layout), ","));
  if (!symbols.starts_with('E') || symbols.find_first_not_of("tm|", 1) != symbols.size() - 1 ||
      !symbols.ends_with('L')) {
    reject_layout();
  }
  std::vector<std::int64_t> layers{0};
  for (const char symbol : symbols) {
    if (symbol == '|') layers.push_back(0);
    if (symbol == 't') ++layers.back();
  }
  return layers;
}

}  // namespace shardwright
