#pragma once

#include <numeric>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// Bytes at each step.
using Profile = std::vector<Bytes>;

// Sums intervals into a profile, in constant time for each.
class ProfileBuilder {
 public:
  explicit ProfileBuilder(Step step_count) : changes_(std::size_t{step_count} + 1) {}

  void add(Step begin, Step end, Bytes bytes) {
    changes_[begin] += bytes;
    changes_[end] -= bytes;
  }

  Profile build() const {
    Profile profile(changes_.size() - 1);
    std::partial_sum(changes_.begin(), changes_.end() - 1, profile.begin());
    return profile;
  }

 private:
  std::vector<Bytes> changes_;
};

inline Bytes peak_of(const Profile& profile) {
  return profile.empty() ? 0 : *std::max_element(profile.begin(), profile.end());
}

}  // namespace shardwright
