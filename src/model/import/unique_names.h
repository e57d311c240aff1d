#pragma once

#include <string>
#include <unordered_map>

namespace shardwright {

class UniqueNames {
 public:
  void reserve(const std::string& name) { uses_.try_emplace(name, 1); }

  // The wish, with a number appended if it is taken.
  std::string like(const std::string& wish) {
    std::string name = wish;
    while (!uses_.try_emplace(name, 1).second) {
      name = wish;
      name.append("_").append(std::to_string(++uses_[wish]));
    }
    return name;
  }

 private:
  std::unordered_map<std::string, std::size_t> uses_;
};

}  // namespace shardwright
