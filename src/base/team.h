#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/pack.h"

namespace shardwright {

// Those who share the work on a long list. `team_of` (share_out.h) makes a team of ranks and their
// threads, so code that is given one need not know MPI.
class Team {
 public:
  using Task = std::function<Buffer(std::size_t index)>;
  // Has some member do each of `count` tasks, and returns all results in order.
  using Runner = std::function<std::vector<Buffer>(std::size_t count, const Task& task)>;

  // A stretch this long takes about 10 ms, and fills whole pages of a PackedList.
  static constexpr std::size_t kStretchLength = 1 << 15;

  // This thread alone, which takes a whole list as one stretch.
  Team() = default;
  explicit Team(Runner run, std::size_t stretch_length = kStretchLength)
      : run_(std::move(run)), stretch_length_(stretch_length) {}

  // Collective. Cuts [0, count) into stretches, for each of which one member calls
  // `work(first, end)`. When all are done, every rank calls `take` with each result in order.
  void for_each_stretch(std::size_t count, const auto& work, const auto& take) const {
    if (!run_ || count <= stretch_length_) return take(work(0, count));
    const auto work_and_pack = [&](std::size_t index) {
      Buffer packed;
      pack(work(index * stretch_length_, std::min((index + 1) * stretch_length_, count)), packed);
      return packed;
    };
    for (Buffer& packed : run_((count + stretch_length_ - 1) / stretch_length_, work_and_pack)) {
      decltype(work(0, count)) result;
      std::span<const std::byte> bytes = packed;
      unpack(bytes, result);
      packed = Buffer();
      take(result);
    }
  }

 private:
  Runner run_;
  std::size_t stretch_length_ = 0;
};

}  // namespace shardwright
