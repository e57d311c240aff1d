#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "base/packed_list.h"
#include "cost/time/overlap.h"

// A collective costs a latency and a time per byte, so a group costs the sending time of its
// gradients and one latency for each kind of collective in it. A pass forward finds how soon each
// prefix of the gradients can be done. A pass back then picks long groups that keep to that time.
//
// A group is the gradients from `first` up to, but without, `end`.
namespace shardwright {
namespace {

// Times that differ by less than this share differ by rounding, which must not cost a group.
constexpr double kRounding = 1e-13;

struct TransferTimes {
  std::vector<double> latency_seconds;            // By kind of collective.
  PackedGroups kinds;                             // By gradient.
  std::vector<double> sending_seconds_before{0};  // By gradient, and one more.

  double sending_seconds(std::size_t first, std::size_t end) const {
    return sending_seconds_before[end] - sending_seconds_before[first];
  }
};

TransferTimes times_of(std::span<const GradientReduction> gradients, const Network& network) {
  TransferTimes times;
  std::map<std::pair<Collective, AxisSet>, std::size_t> kind_ids;
  times.sending_seconds_before.reserve(gradients.size() + 1);
  std::vector<std::uint32_t> kinds;
  for (const GradientReduction& gradient : gradients) {
    kinds.clear();
    double sending_seconds = 0;
    for (const Transfer& transfer : gradient.transfers) {
      const auto [entry, is_new] =
          kind_ids.try_emplace({transfer.collective, transfer.axes}, kind_ids.size());
      if (is_new)
        times.latency_seconds.push_back(network.seconds({transfer.collective, transfer.axes, 0}));
      kinds.push_back(entry->second);
      sending_seconds += network.seconds(transfer) - times.latency_seconds[entry->second];
    }
    times.kinds.push_back(kinds);
    times.sending_seconds_before.push_back(times.sending_seconds_before.back() + sending_seconds);
  }
  return times;
}

// The last group of a prefix.
struct LastGroup {
  std::size_t first = 0;
  double seconds = 0;
  double done_seconds = std::numeric_limits<double>::infinity();
};

class GroupFinder {
 public:
  GroupFinder(std::span<const GradientReduction> gradients, const Network& network)
      : gradients_(gradients),
        times_(times_of(gradients, network)),
        soonest_{{.done_seconds = gradients.front().ready_seconds}},
        counted_for_end_(times_.latency_seconds.size()) {
    soonest_.reserve(gradients.size() + 1);
    for (std::size_t end = 1; end <= gradients.size(); ++end) {
      note_uses_by(end - 1);
      while (done_in_time_ + 1 < end &&
             soonest_[done_in_time_ + 1].done_seconds <= ready_seconds(end)) {
        ++done_in_time_;
      }
      soonest_.push_back(soonest_group(end));
    }
  }

  std::vector<std::int64_t> groups(double backward_end_seconds) {
    const double soonest_seconds = soonest_.back().done_seconds;
    double deadline_seconds =
        std::max(backward_end_seconds, soonest_seconds + kRounding * std::abs(soonest_seconds));
    std::vector<std::int64_t> starts_group(gradients_.size());
    for (std::size_t end = gradients_.size(); end > 0;) {
      const LastGroup group = longest_group(end, deadline_seconds);
      starts_group[group.first] = 1;
      deadline_seconds -= group.seconds;
      end = group.first;
    }
    std::partial_sum(starts_group.begin(), starts_group.end(), starts_group.begin());
    return starts_group;
  }

 private:
  struct Use {
    std::size_t kind = 0;
    std::size_t gradient = 0;
  };

  double ready_seconds(std::size_t end) const { return gradients_[end - 1].ready_seconds; }

  LastGroup group_of(std::size_t first, std::size_t end, double latency_seconds) const {
    const double seconds = latency_seconds + times_.sending_seconds(first, end);
    return {first, seconds, std::max(soonest_[first].done_seconds, ready_seconds(end)) + seconds};
  }

  void note_uses_by(std::size_t gradient) {
    for (const std::size_t kind : times_.kinds[gradient]) {
      std::erase_if(last_uses_, [&](const Use& use) { return use.kind == kind; });
      last_uses_.insert(last_uses_.begin(), {kind, gradient});
    }
  }

  // The latency is the same for all `first` between two last uses. There, a later `first` is better
  // while the prefix before it is done in time, and no better after that: a gradient delays the
  // prefix by at least the sending time that it takes from the group.
  LastGroup soonest_group(std::size_t end) const {
    LastGroup best;
    double latency_seconds = 0;
    std::size_t stretch_end = end;
    const auto try_stretch_from = [&](std::size_t stretch_first) {
      if (stretch_first == stretch_end) return;
      for (const std::size_t first : {done_in_time_ + 1, done_in_time_}) {
        const LastGroup group =
            group_of(std::clamp(first, stretch_first, stretch_end - 1), end, latency_seconds);
        if (group.done_seconds <= best.done_seconds) best = group;
      }
      stretch_end = stretch_first;
    };
    for (const Use& use : last_uses_) {
      try_stretch_from(use.gradient + 1);
      latency_seconds += times_.latency_seconds[use.kind];
    }
    try_stretch_from(0);
    return best;
  }

  // This looks no further back than the group before the one it returns, or it would have merged
  // the two. So all calls together take linear time.
  LastGroup longest_group(std::size_t end, double deadline_seconds) {
    LastGroup longest = soonest_[end];
    double latency_seconds = 0;
    for (std::size_t first = end; first-- > 0;) {
      for (const std::size_t kind : times_.kinds[first]) {
        if (counted_for_end_[kind] != end) latency_seconds += times_.latency_seconds[kind];
        counted_for_end_[kind] = end;
      }
      const LastGroup group = group_of(first, end, latency_seconds);
      if (ready_seconds(end) + group.seconds > deadline_seconds) break;
      if (first < longest.first && group.done_seconds <= deadline_seconds) longest = group;
    }
    return longest;
  }

  std::span<const GradientReduction> gradients_;
  TransferTimes times_;
  std::vector<LastGroup> soonest_;  // By the length of the prefix.
  std::vector<Use> last_uses_;      // The last use of each kind, the latest first.
  std::size_t done_in_time_ = 0;    // The longest prefix done when the newest gradient is ready.
  std::vector<std::size_t> counted_for_end_;  // By kind.
};

}  // namespace

std::vector<std::int64_t> best_groups(std::span<const GradientReduction> gradients,
                                      double backward_end_seconds, const Network& network) {
  if (gradients.empty()) return {};
  return GroupFinder(gradients, network).groups(backward_end_seconds);
}

}  // namespace shardwright
