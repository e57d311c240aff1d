#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// Values grouped by a small integer key, in flat storage and in the order given.
template <class Value>
class Groups {
 public:
  Groups() = default;

  // `list(add)` calls `add(key, value)` for every value. It is called twice: to count, then to
  // fill.
  Groups(std::size_t key_count, const auto& list) : offsets_(key_count + 1) {
    list([&](std::size_t key, const Value&) { ++offsets_[key + 1]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    values_.resize(offsets_.back());
    std::vector<std::uint32_t> next = offsets_;
    list([&](std::size_t key, const Value& value) { values_[next[key]++] = value; });
  }

  std::span<const Value> operator[](std::size_t key) const {
    return {values_.data() + offsets_[key], offsets_[key + 1] - offsets_[key]};
  }

 private:
  std::vector<std::uint32_t> offsets_;
  std::vector<Value> values_;
};

inline Groups<MemoryTerm> group_by_owner(std::span<const MemoryTerm> terms,
                                         std::size_t owner_count) {
  return {owner_count, [&](const auto& add) {
            for (const MemoryTerm& term : terms) add(term.owner, term);
          }};
}

inline Groups<EdgeId> edges_by_node(const Problem& problem) {
  return {problem.node_count(), [&](const auto& add) {
            for (EdgeId id = 0; id < problem.edges.size(); ++id) {
              add(problem.edges[id].first, id);
              add(problem.edges[id].second, id);
            }
          }};
}

}  // namespace shardwright
