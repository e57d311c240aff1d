#include "plan/time/shared_profile.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace shardwright {
namespace {

struct PageOfChanges {
  std::size_t number = 0;
  std::vector<Bytes> changes;

  static auto fields(auto& self) { return std::tie(self.number, self.changes); }
};

// Returns what all ranks have for this rank's share of the pages.
std::vector<PageOfChanges> send_to_owners(std::vector<std::vector<Bytes>> pages,
                                          const Communicator& ranks) {
  std::vector<std::vector<PageOfChanges>> outgoing(ranks.size());
  for (std::size_t number = 0; number < pages.size(); ++number) {
    if (pages[number].empty()) continue;
    outgoing[ranks.owner_of(number, pages.size())].push_back({number, std::move(pages[number])});
  }
  return ranks.all_to_all(std::move(outgoing));
}

}  // namespace

// A parallel prefix sum: each rank sums its own stretch, and starts from the total of those before.
SharedProfile::SharedProfile(Builder own, const Communicator& ranks)
    : ranks_(ranks), step_count_(own.step_count_) {
  const Communicator::Share share = ranks.share_of(own.pages_.size());
  first_ = share.first * kPageLength;
  own_.resize((share.last - share.first) * kPageLength);
  for (const PageOfChanges& page : send_to_owners(std::move(own.pages_), ranks)) {
    Bytes* const sums = &own_[(page.number - share.first) * kPageLength];
    std::transform(sums, sums + kPageLength, page.changes.begin(), sums, std::plus{});
  }
  const std::vector<Bytes> totals =
      ranks.all_gather(std::vector{std::reduce(own_.begin(), own_.end())});
  if (own_.empty()) return;
  own_.front() += std::reduce(totals.begin(), totals.begin() + ranks.rank());
  std::partial_sum(own_.begin(), own_.end(), own_.begin());
  own_.resize(std::min<std::size_t>(own_.size(), step_count_ - first_));
}

std::vector<SharedProfile::Point> SharedProfile::peaks_between(
    std::span<const TimePoint> bounds) const {
  const auto own_point_at = [&](TimePoint time) {
    return own_.begin() + (std::clamp<TimePoint>(time, first_, first_ + own_.size()) - first_);
  };
  std::vector<Point> peaks;
  std::vector<Point> own_peaks;
  for (std::size_t i = 0; i + 1 < bounds.size(); ++i) {
    peaks.push_back({bounds[i], 0});
    const auto end = own_point_at(bounds[i + 1]);
    const auto fullest = std::max_element(own_point_at(bounds[i]), end);
    if (fullest == end) continue;
    own_peaks.push_back({static_cast<TimePoint>(first_ + (fullest - own_.begin())), *fullest});
  }
  for (const Point& point : ranks_.all_gather(std::move(own_peaks))) {
    Point& peak = peaks[std::ranges::upper_bound(bounds, point.time) - bounds.begin() - 1];
    if (point.bytes > peak.bytes) peak = point;
  }
  return peaks;
}

SharedProfile::Point SharedProfile::peak() const {
  return peaks_between(std::array<TimePoint, 2>{0, step_count_}).front();
}

std::vector<SharedProfile::Point> SharedProfile::points_over(Bytes limit) const {
  std::vector<Point> points;
  for (TimePoint i = 0; i < own_.size(); ++i) {
    if (own_[i] > limit) points.push_back({first_ + i, own_[i]});
  }
  return ranks_.all_gather(std::move(points));
}

}  // namespace shardwright
