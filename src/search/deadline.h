#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

class Deadline {
 public:
  // It never passes.
  Deadline() = default;
  // It passes at the moment, or as soon as the flag is set. All ranks have the same of the two.
  explicit Deadline(std::optional<Clock::time_point> moment,
                    const std::atomic<bool>* flag = nullptr)
      : moment_(moment), flag_(flag) {}

  // Collective. Ranks see it pass at different moments, so those that work together vote.
  bool has_passed(const Communicator& ranks) const {
    if (!moment_ && flag_ == nullptr) return false;
    return ranks.any((moment_ && Clock::now() >= *moment_) || (flag_ != nullptr && *flag_));
  }

 private:
  std::optional<Clock::time_point> moment_;
  const std::atomic<bool>* flag_ = nullptr;
};

}  // namespace shardwright
