#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace shardwright {

// A value made by the first thread that asks for it. `make` must not start parallel work.
template <class Value>
class Lazy {
 public:
  const Value& get(const auto& make) const {
    if (const Value* made = made_.load(std::memory_order_acquire)) return *made;
    const std::scoped_lock lock(mutex_);
    // NOLINTNEXTLINE(modernize-make-unique): this way the value need not be movable.
    if (!value_) value_.reset(new Value(make()));
    made_.store(value_.get(), std::memory_order_release);
    return *value_;
  }

  bool is_made() const { return made_.load(std::memory_order_acquire) != nullptr; }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const Value> value_;
  mutable std::atomic<const Value*> made_ = nullptr;  // Spares later calls the lock.
};

}  // namespace shardwright
