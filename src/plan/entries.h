#pragma once

#include <algorithm>
#include <map>

#include "plan/sharding.h"
#include "problem/problem.h"
#include "shardwright/error.h"

// Helps a cost model to find the strategies behind a sharding, and to name an entry in an error.
namespace shardwright {

// Such as "data+model,_".
std::string layout_text(const std::vector<AxisNames>& layout);
std::string entry_text(const PlacedTensor& tensor);
std::string entry_text(const PlacedOperator& op);

// Returns the first candidate that the entry describes, or throws an InputError.
Strategy find_strategy(const auto& entry, const auto& candidates, const auto& is_described) {
  const auto match = std::ranges::find_if(candidates, is_described);
  if (match != candidates.end()) return static_cast<Strategy>(match - candidates.begin());
  throw InputError(entry_text(entry) + " matches no strategy of the model");
}

// Hands out the entries of a sharding's lists, each once and in order.
class EntryReader {
 public:
  template <class Entry>
  const Entry& next(const std::vector<Entry>& list, const std::string& name) {
    const std::size_t position = positions_[&list]++;
    if (position < list.size() && list[position].name == name) return list[position];
    throw InputError("the model has '" + name + "' where the plan has " +
                     (position < list.size() ? "'" + list[position].name + "'" : "nothing more"));
  }

  void expect_finished(const Sharding& sharding) {
    for (const auto* list : {&sharding.operators, &sharding.losses}) expect_finished(*list);
    for (const auto* list : {&sharding.tensors, &sharding.parameters}) expect_finished(*list);
  }

 private:
  template <class Entry>
  void expect_finished(const std::vector<Entry>& list) {
    const std::size_t position = positions_[&list];
    if (position == list.size()) return;
    throw InputError("the plan has '" + list[position].name + "', which the model lacks");
  }

  std::map<const void*, std::size_t> positions_;
};

}  // namespace shardwright
