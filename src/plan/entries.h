#pragma once

#include <algorithm>

#include "plan/sharding.h"
#include "problem/problem.h"
#include "shardwright/error.h"

// Helps a cost model to find the strategies behind a sharding, and to name an entry in an error.
namespace shardwright {

// Such as "data+model,_".
std::string layout_text(const std::vector<AxisNames>& layout);
std::string entry_text(const PlacedTensor& tensor);
std::string entry_text(const PlacedOperator& op);
// `planned` is null if the plan's list has ended.
std::string mismatch_text(std::string_view name, const std::string* planned);

// Equal entries have equal hashes.
std::size_t hash_of(const PlacedOperator& op);

InputError unmatched(const auto& entry) {
  return InputError(entry_text(entry) + " matches no strategy of the model");
}

// Returns the first candidate that the entry describes, or throws an InputError.
Strategy find_strategy(const auto& entry, const auto& candidates, const auto& is_described) {
  const auto match = std::ranges::find_if(candidates, is_described);
  if (match != candidates.end()) return static_cast<Strategy>(match - candidates.begin());
  throw unmatched(entry);
}

// Returns a list's entry at `index`, or throws an InputError unless it has that name.
const auto& entry_named(std::string_view name, auto& reader, std::size_t index) {
  if (index < reader.size() && reader[index].name == name) return reader[index];
  throw InputError(mismatch_text(name, index < reader.size() ? &reader[index].name : nullptr));
}

// Throws an InputError if the list has more entries than the model's `count`.
template <class Entry>
void expect_no_more(const LazyList<Entry>& list, std::size_t count) {
  if (list.size() <= count) return;
  throw InputError("the plan has '" + list.reader()[count].name + "', which the model lacks");
}

}  // namespace shardwright
