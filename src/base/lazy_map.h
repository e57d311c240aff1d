#pragma once

#include <map>
#include <mutex>

#include "base/lazy.h"

namespace shardwright {

// A Lazy value for each key. Threads make the values of different keys side by side.
template <class Key, class Value>
class LazyMap {
 public:
  const Value& get(const Key& key, const auto& make) const {
    std::unique_lock lock(mutex_);
    const Lazy<Value>& value = values_[key];
    lock.unlock();
    return value.get(make);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<Key, Lazy<Value>> values_;
};

}  // namespace shardwright
