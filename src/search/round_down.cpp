#include "search/round_down.h"

#include <cfenv>
#include <cmath>

namespace shardwright {

[[gnu::noinline]] void run_rounded_down(const std::function<void()>& work) {
  struct Restore {
    int mode = std::fegetround();
    ~Restore() { std::fesetround(mode); }
  } const restore;
  std::fesetround(FE_DOWNWARD);
  work();
}

Cost to_cost_bound(double bound) {
  if (bound >= static_cast<double>(kLargestCost)) return kLargestCost;
  return bound > 0 ? static_cast<Cost>(std::ceil(bound)) : 0;
}

}  // namespace shardwright
