#pragma once

#include <mutex>
#include <optional>

namespace shardwright {

// A value made by the first thread that asks for it. `make` must not start parallel work.
template <class Value>
class Lazy {
 public:
  const Value& get(const auto& make) const {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Value> value_;
};

}  // namespace shardwright
