#include "search/bound/round_down.h"

#include <algorithm>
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

bool reaches(double bound, WideCost cutoff) {
  constexpr double kBeyondAnySum = 0x1p120;
  return static_cast<WideCost>(std::ceil(std::clamp(bound, 0.0, kBeyondAnySum))) >= cutoff;
}

}  // namespace shardwright
