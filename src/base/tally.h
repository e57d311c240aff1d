#pragma once

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <vector>

namespace shardwright {

// Sorts numbered items into classes by a key, so that work can be done once for each class.
class Tally {
 public:
  using Key = std::array<std::uint32_t, 5>;
  struct Class {
    std::uint32_t first = 0;  // The item that was added first.
    std::uint32_t count = 0;
  };

  // Returns the number of the item's class. The item may stand for `count` of its class.
  std::uint32_t add(const Key& key, std::uint32_t item, std::uint32_t count = 1) {
    const auto [entry, is_new] = numbers_.try_emplace(key, classes_.size());
    if (is_new) classes_.push_back({item, 0});
    classes_[entry->second].count += count;
    return entry->second;
  }

  // In the order of their first items.
  const std::vector<Class>& classes() const { return classes_; }

 private:
  // Keys are looked up tens of millions of times, and these two are inlined.
  struct Hash {
    std::size_t operator()(const Key& key) const {
      std::size_t hash = 0;
      for (const std::uint32_t field : key) hash = hash * 1'000'003 + field;
      return hash;
    }
  };
  struct Equal {
    bool operator()(const Key& a, const Key& b) const {
      return std::equal(a.begin(), a.end(), b.begin(), std::equal_to<>());
    }
  };

  boost::unordered_flat_map<Key, std::uint32_t, Hash, Equal> numbers_;
  std::vector<Class> classes_;
};

}  // namespace shardwright
