#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace shardwright {

// Gives each distinct value an id. Ids count from zero, in the order of first appearance.
template <class Value>
class Interner {
 public:
  Interner() = default;
  Interner(const Interner& other) {
    for (const Value* value : other.values_) intern(*value);
  }
  Interner(Interner&&) noexcept = default;
  Interner& operator=(Interner&&) noexcept = default;

  std::uint32_t intern(Value value) {
    const auto [entry, is_new] = ids_.try_emplace(std::move(value), values_.size());
    if (is_new) values_.push_back(&entry->first);
    return entry->second;
  }

  const Value& operator[](std::uint32_t id) const { return *values_[id]; }
  std::size_t size() const { return values_.size(); }

 private:
  std::map<Value, std::uint32_t> ids_;
  std::vector<const Value*> values_;
};

}  // namespace shardwright
