#pragma once

#include <functional>
#include <optional>
#include <type_traits>

#include "problem/problem.h"

namespace shardwright {

// Runs `work` while this thread rounds towards minus infinity. It is compiled apart from its
// callers, since a compiler that sees both would move arithmetic across the change of mode.
void run_rounded_down(const std::function<void()>& work);

// Returns `work()`, computed while this thread rounds towards minus infinity. A result made only of
// sums, minima and products of positive numbers then never exceeds the exact one, which is what a
// bound needs. `work` must not start parallel work, since other threads would not follow.
auto rounded_down(const auto& work) {
  std::optional<std::invoke_result_t<decltype(work)>> result;
  run_rounded_down([&] { result.emplace(work()); });
  return std::move(*result);
}

// Costs are whole numbers, so a bound on them may be rounded up.
Cost to_cost_bound(double bound);
// Whether a bound shows that nothing costs less than `cutoff`.
bool reaches(double bound, WideCost cutoff);

}  // namespace shardwright
