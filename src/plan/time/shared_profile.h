#pragma once

#include <span>
#include <vector>

#include "partition/mpi/communicator.h"
#include "problem/profile.h"

namespace shardwright {

// A memory profile of which each rank holds one stretch of time.
class SharedProfile {
 public:
  // One rank's intervals. A rank's kernels run close together, and again in the backward pass, so
  // it keeps only the pages of time points at which one of its intervals begins or ends.
  class Builder {
   public:
    explicit Builder(TimePoint step_count)
        : step_count_(step_count), pages_(step_count / kPageLength + 1) {}

    void add(TimePoint begin, TimePoint end, Bytes bytes) {
      if (bytes == 0) return;
      change_at(begin) += bytes;
      change_at(end) -= bytes;
    }

   private:
    friend class SharedProfile;

    Bytes& change_at(TimePoint point) {
      std::vector<Bytes>& page = pages_[point / kPageLength];
      if (page.empty()) page.resize(kPageLength);
      return page[point % kPageLength];
    }

    TimePoint step_count_;
    std::vector<std::vector<Bytes>> pages_;
  };

  struct Point {
    TimePoint time = 0;
    Bytes bytes = 0;
  };

  // The functions from here on are collective. The profile is the sum of all ranks' intervals.
  SharedProfile(Builder own, const Communicator& ranks);

  // For each two neighbours in `bounds`, the first of the fullest points between them. The later
  // bound is left out.
  std::vector<Point> peaks_between(std::span<const TimePoint> bounds) const;
  Point peak() const;
  // In the order of time.
  std::vector<Point> points_over(Bytes limit) const;

 private:
  static constexpr TimePoint kPageLength = 512;

  Communicator ranks_;
  TimePoint step_count_;
  TimePoint first_ = 0;  // Of this rank's stretch.
  Profile own_;
};

}  // namespace shardwright
