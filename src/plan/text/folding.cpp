#include "plan/text/folding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/interner.h"

namespace shardwright {
namespace {

// A name, cut in three at its first number.
struct NumberedName {
  std::string before;
  std::optional<std::int64_t> number;
  std::string after;
};

NumberedName take_apart(const std::string& name) {
  const std::size_t start = name.find_first_of("0123456789");
  if (start == std::string::npos) return {name, {}, {}};
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(&name[start], name.data() + name.size(), number);
  if (error != std::errc()) return {name, {}, {}};
  return {name.substr(0, start), number, name.substr(end - name.data())};
}

std::string ranges_text(std::vector<std::int64_t> numbers) {
  constexpr std::size_t kMostRanges = 5;
  std::ranges::sort(numbers);
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  if (ranges.size() <= kMostRanges) return fmt::format("{{{}}}", fmt::join(ranges, ","));
  return fmt::format("{{{} of {}-{}}}", numbers.size(), numbers.front(), numbers.back());
}

auto look_of(const PlacedTensor& tensor) {
  return std::tuple(tensor.shape, tensor.view, tensor.layout, tensor.partial);
}

auto look_of(const PlacedOperator& op) {
  std::vector<decltype(look_of(PlacedTensor()))> operands;
  for (const PlacedTensor& input : op.inputs) operands.push_back(look_of(input));
  for (const PlacedTensor& output : op.outputs) operands.push_back(look_of(output));
  return std::tuple(op.type, op.is_recomputed, op.fused_into.has_value(), std::move(operands));
}

template <class Entry>
std::vector<Fold> fold(std::span<const Entry> entries) {
  Interner<std::tuple<std::string, bool, std::string>> patterns;
  std::map<std::pair<std::uint32_t, decltype(look_of(Entry()))>, std::vector<std::size_t>> alike;
  std::vector<std::int64_t> numbers;
  for (const Entry& entry : entries) {
    const NumberedName name = take_apart(entry.name);
    const std::uint32_t pattern =
        patterns.intern({name.before, name.number.has_value(), name.after});
    alike[{pattern, look_of(entry)}].push_back(numbers.size());
    numbers.push_back(name.number.value_or(0));
  }
  std::vector<Fold> folds;
  for (auto& [key, members] : alike) {
    std::vector<std::int64_t> own;
    for (const std::size_t member : members) own.push_back(numbers[member]);
    const std::string& first = entries[members.front()].name;
    const NumberedName name = take_apart(first);
    folds.push_back({own.size() == 1 ? first : name.before + ranges_text(own) + name.after,
                     std::move(members)});
  }
  return folds;
}

}  // namespace

std::vector<Fold> fold_tensors(std::span<const PlacedTensor> tensors) { return fold(tensors); }
std::vector<Fold> fold_operators(std::span<const PlacedOperator> operators) {
  return fold(operators);
}

}  // namespace shardwright
