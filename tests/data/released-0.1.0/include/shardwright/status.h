#pragma once

#include <cstdint>

namespace shardwright {

// What a search has proved.
enum class Status : std::uint8_t {
  optimal,     // There is a plan, and the lower bound meets its cost.
  feasible,    // There is a plan; a cheaper one may exist.
  infeasible,  // No plan exists.
  unknown,     // None was found in the time given, and none was ruled out.
};

constexpr bool has_plan(Status status) {
  return status == Status::optimal || status == Status::feasible;
}

}  // namespace shardwright
