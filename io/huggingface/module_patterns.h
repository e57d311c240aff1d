#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

namespace shardwright {

// The modules that a list in a quantization_config names, with all that lies inside them. An entry
// is a part of a module's path between dots, such as "lm_head" or "layers.3.mlp", or else a glob or
// a regular expression for the path's beginning. The latter may be marked with "re:".
class ModulePatterns {
 public:
  // These two throw an InputError for an expression that is faulty, or too slow to match.
  explicit ModulePatterns(const std::vector<std::string>& entries);
  bool matches(const std::string& path) const;

 private:
  struct Expression;

  std::unordered_set<std::string> parts_;
  std::shared_ptr<const Expression> expression_;  // For all entries that are no plain parts.
};

}  // namespace shardwright
