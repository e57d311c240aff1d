#pragma once

#include <string>

#include "base/name_map.h"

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
  NameMap<std::uint32_t> uses_;
};

}  // namespace shardwright
