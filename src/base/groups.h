#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace shardwright {

// Values grouped by a small integer key, in flat storage and in the order given.
template <class Value>
class Groups {
 public:
  Groups() = default;

  // `list(add)` calls `add(key, value)` for every value. It is called twice: to count, then to
  // fill. While it fills, offsets_[key + 1] moves from the start of the key's values to their end.
  Groups(std::size_t key_count, const auto& list) : offsets_(key_count + 2) {
    list([&](std::size_t key, const Value&) { ++offsets_[key + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    values_.resize(offsets_.back());
    list([&](std::size_t key, const Value& value) { values_[offsets_[key + 1]++] = value; });
  }

  std::span<const Value> operator[](std::size_t key) const {
    return {values_.data() + offsets_[key], offsets_[key + 1] - offsets_[key]};
  }

 private:
  std::vector<std::uint32_t> offsets_;
  std::vector<Value> values_;
};

}  // namespace shardwright
