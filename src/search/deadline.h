#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

class Deadline {
 public:
  // A deadline that never passes.
  Deadline() = default;
  // A deadline that passes at `moment`, or as soon as `flag` is set. If one rank has a moment or a
  // flag, all ranks must have one, since has_passed() communicates only then.
  explicit Deadline(std::optional<Clock::time_point> moment,
                    const std::atomic<bool>* flag = nullptr)
      : moment_(moment), flag_(flag) {}

  // Collective. True on all ranks once the deadline has passed on any, so that they stop together.
  bool has_passed(const Communicator& ranks) const {
    if (!moment_ && flag_ == nullptr) return false;
    return ranks.any((moment_ && Clock::now() >= *moment_) || (flag_ != nullptr && *flag_));
  }

 private:
  std::optional<Clock::time_point> moment_;
  const std::atomic<bool>* flag_ = nullptr;
};

}  // namespace shardwright
