#pragma once

#include <algorithm>
#include <memory>
#include <memory_resource>
#include <string_view>
#include <vector>

namespace shardwright {

// Holds millions of short texts without the overhead of one allocation each. What it has stored
// never moves, and lives as long as the arena or any copy of it.
class Arena {
 public:
  Arena() = default;
  // The copy stores new texts apart, so that different threads may add to the two.
  Arena(const Arena& other) : stores_(other.stores_) { stores_.push_back(new_store()); }
  Arena(Arena&&) noexcept = default;
  Arena& operator=(Arena&&) noexcept = default;

  std::string_view store(std::string_view text) {
    if (text.empty()) return {};
    auto* const copy = static_cast<char*>(stores_.back()->allocate(text.size(), 1));
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }

 private:
  using Store = std::pmr::monotonic_buffer_resource;
  static std::shared_ptr<Store> new_store() { return std::make_shared<Store>(); }

  std::vector<std::shared_ptr<Store>> stores_{new_store()};
};

}  // namespace shardwright
