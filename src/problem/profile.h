#pragma once

#include <numeric>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// A memory profile: bytes at each time point.
using Profile = std::vector<Bytes>;

// Sums intervals into a profile, in constant time for each.
class ProfileBuilder {
 public:
  explicit ProfileBuilder(TimePoint step_count) : changes_(std::size_t{step_count} + 1) {}

  void add(TimePoint begin, TimePoint end, Bytes bytes) {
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

// Range-minimum queries on a profile, by a bottom-up segment tree.
class IntervalMinima {
 public:
  explicit IntervalMinima(const Profile& values) : size_(values.size()), tree_(size_) {
    tree_.insert(tree_.end(), values.begin(), values.end());
    for (std::size_t i = size_; i-- > 1;) tree_[i] = std::min(tree_[2 * i], tree_[2 * i + 1]);
  }

  Bytes of(std::size_t begin, std::size_t end) const {
    Bytes least = kNoMemoryLimit;
    for (begin += size_, end += size_; begin < end; begin /= 2, end /= 2) {
      if (begin % 2 == 1) least = std::min(least, tree_[begin++]);
      if (end % 2 == 1) least = std::min(least, tree_[--end]);
    }
    return least;
  }

 private:
  std::size_t size_;
  std::vector<Bytes> tree_;
};

inline Bytes peak_of(const Profile& profile) {
  return profile.empty() ? 0 : *std::max_element(profile.begin(), profile.end());
}

}  // namespace shardwright
