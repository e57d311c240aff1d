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

std::string name_of_all(const std::vector<std::string>& names) {
  if (names.size() == 1) return names.front();
  std::vector<std::int64_t> numbers;
  numbers.reserve(names.size());
  for (const std::string& name : names) numbers.push_back(take_apart(name).number.value_or(0));
  const NumberedName first = take_apart(names.front());
  return first.before + ranges_text(std::move(numbers)) + first.after;
}

template <class Entry>
std::vector<Fold<Entry>> fold(const LazyList<Entry>& entries) {
  Interner<std::tuple<std::string, bool, std::string>> patterns;
  std::map<std::pair<std::uint32_t, decltype(look_of(Entry()))>, Fold<Entry>> alike;
  std::size_t index = 0;
  for (const Entry& entry : entries) {
    const NumberedName name = take_apart(entry.name);
    const std::uint32_t pattern =
        patterns.intern({name.before, name.number.has_value(), name.after});
    Fold<Entry>& own = alike[{pattern, look_of(entry)}];
    if (own.members.empty()) own.first = entry;
    own.members.push_back(index++);
    own.member_names.push_back(entry.name);
  }
  std::vector<Fold<Entry>> folds;
  for (auto& entry : alike) {
    entry.second.name = name_of_all(entry.second.member_names);
    folds.push_back(std::move(entry.second));
  }
  return folds;
}

}  // namespace

std::vector<Fold<PlacedTensor>> fold_tensors(const LazyList<PlacedTensor>& tensors) {
  return fold(tensors);
}

std::vector<Fold<PlacedOperator>> fold_operators(const LazyList<PlacedOperator>& operators) {
  return fold(operators);
}

}  // namespace shardwright
