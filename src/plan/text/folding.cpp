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

// The entries of one fold that one rank has seen.
struct Alike {
  std::size_t first_index = 0;
  std::vector<std::int64_t> numbers;  // In their names.

  static auto fields(auto& self) { return std::tie(self.first_index, self.numbers); }
};

template <class Entry>
class Folder {
 public:
  Fold<Entry>& add(const Entry& entry, std::size_t index) {
    return add(entry, {index, {take_apart(entry.name).number.value_or(0)}});
  }

  // `entry` is the first of `alike`.
  Fold<Entry>& add(const Entry& entry, const Alike& alike) {
    const NumberedName name = take_apart(entry.name);
    const std::uint32_t pattern =
        patterns_.intern({name.before, name.number.has_value(), name.after});
    auto& [fold, seen] = folds_[{pattern, look_of(entry)}];
    if (seen.numbers.empty()) {
      fold.first = entry;
      seen.first_index = alike.first_index;
    }
    seen.numbers.insert(seen.numbers.end(), alike.numbers.begin(), alike.numbers.end());
    return fold;
  }

  std::vector<Alike> take_numbers() {
    std::vector<Alike> all;
    for (auto& entry : folds_) all.push_back(std::move(entry.second.second));
    return all;
  }

  std::vector<Fold<Entry>> take_folds() {
    std::vector<Fold<Entry>> all;
    for (auto& entry : folds_) {
      auto& [fold, seen] = entry.second;
      const NumberedName first = take_apart(fold.first.name);
      fold.name = seen.numbers.size() == 1
                      ? fold.first.name
                      : first.before + ranges_text(std::move(seen.numbers)) + first.after;
      all.push_back(std::move(fold));
    }
    return all;
  }

 private:
  Interner<std::tuple<std::string, bool, std::string>> patterns_;
  std::map<std::pair<std::uint32_t, decltype(look_of(Entry()))>, std::pair<Fold<Entry>, Alike>>
      folds_;
};

template <class Entry>
std::vector<Fold<Entry>> fold(const LazyList<Entry>& entries) {
  Folder<Entry> folder;
  std::size_t index = 0;
  for (const Entry& entry : entries) {
    Fold<Entry>& own = folder.add(entry, index);
    own.members.push_back(index++);
    own.member_names.push_back(entry.name);
  }
  return folder.take_folds();
}

}  // namespace

std::vector<Fold<PlacedTensor>> fold_tensors(const LazyList<PlacedTensor>& tensors) {
  return fold(tensors);
}

std::vector<Fold<PlacedOperator>> fold_operators(const LazyList<PlacedOperator>& operators) {
  return fold(operators);
}

std::vector<Fold<PlacedTensor>> fold_tensors_briefly(const LazyList<PlacedTensor>& tensors,
                                                     const Communicator& ranks) {
  Folder<PlacedTensor> own;
  auto reader = tensors.reader();
  const Communicator::Share share = ranks.share_of(tensors.size());
  for (std::size_t index = share.first; index < share.last; ++index) own.add(reader[index], index);
  std::vector<Alike> parts = ranks.gather(own.take_numbers());
  std::ranges::sort(parts, {}, &Alike::first_index);
  Folder<PlacedTensor> all;
  for (const Alike& alike : parts) all.add(reader[alike.first_index], alike);
  return all.take_folds();
}

}  // namespace shardwright
