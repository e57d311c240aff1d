#include "search/presolve/headroom.h"

#include <unordered_map>

namespace shardwright {
namespace {

using Range = std::ranges::minmax_result<Bytes>;

// The memory terms of the parts on this rank, with the least and greatest entry of each. Thousands
// of terms share a table, so each table is scanned only once.
class Terms {
 public:
  Terms(const Regions& regions, TimePoint step_count)
      : regions_(regions), step_count_(step_count), ranges_(regions.parts().size()) {
    regions.for_each_part([&](std::size_t index) {
      const TablePool& tables = regions.parts()[index].problem.tables;
      ranges_[index].resize(tables.size());
      for (TableId id = 0; id < tables.size(); ++id) {
        if (!tables[id].empty()) ranges_[index][id] = std::ranges::minmax(tables[id]);
      }
    });
  }

  // Collective. The sum over all parts of what `add(term, range, builder)` adds for each term.
  Profile sum(const auto& add) const {
    const auto profile_of = [&](std::size_t first_part, std::size_t last_part) {
      ProfileBuilder builder(step_count_);
      for (std::size_t index = first_part; index < last_part; ++index) {
        const Problem& problem = regions_.parts()[index].problem;
        for (const auto* terms : {&problem.node_memory, &problem.edge_memory}) {
          for (const MemoryTerm& term : *terms) add(term, ranges_[index][term.bytes], builder);
        }
      }
      return builder.build();
    };
    const std::size_t separators = regions_.separator_index();
    Profile total = profile_of(0, separators);
    regions_.communicator().all_reduce_sum(total);
    std::ranges::transform(total, profile_of(separators, separators + 1), total.begin(),
                           std::plus{});
    return total;
  }

  std::span<const Range> ranges_of(std::size_t part) const { return ranges_[part]; }

 private:
  const Regions& regions_;
  TimePoint step_count_;
  std::vector<std::vector<Range>> ranges_;  // By part and table.
};

// Subtracts from each term its least entry, and drops the terms that are then all zero.
void subtract_least(std::span<const Range> ranges, TablePool& tables,
                    std::vector<MemoryTerm>& terms) {
  std::erase_if(terms,
                [&](auto& term) { return ranges[term.bytes].min == ranges[term.bytes].max; });
  std::unordered_map<TableId, TableId> rests;
  for (MemoryTerm& term : terms) {
    const Bytes least = ranges[term.bytes].min;
    if (least == 0) continue;
    const auto [rest, is_new] = rests.try_emplace(term.bytes);
    if (is_new) {
      std::vector<Bytes> bytes(tables[term.bytes].begin(), tables[term.bytes].end());
      for (Bytes& entry : bytes) entry -= least;
      rest->second = tables.intern(bytes);
    }
    term.bytes = rest->second;
  }
}

// The time points whose memory constraints are not redundant. A constraint is redundant if it can
// never be violated, or only together with one that is kept.
std::vector<TimePoint> deciding_points(const Regions& regions, const Profile& headroom) {
  const auto count = static_cast<TimePoint>(headroom.size());
  const Terms terms(regions, count);
  const Profile most = terms.sum(
      [](auto term, Range bytes, auto& sum) { sum.add(term.begin, term.end, bytes.max); });
  // How many terms have begun, and how many have ended, by each time point.
  const Profile begun =
      terms.sum([&](auto term, Range, auto& sum) { sum.add(term.begin, count, 1); });
  const Profile ended =
      terms.sum([&](auto term, Range, auto& sum) { sum.add(term.end, count, 1); });
  // A time point is redundant if its extra room over the tightest one covers all that is live at it
  // but not at the tightest. In a deep model this leaves only the time points near the turn from
  // the forward pass to the backward pass.
  const auto tightest =
      static_cast<TimePoint>(std::ranges::min_element(headroom) - headroom.begin());
  const Profile most_beyond_tightest = terms.sum([&](auto term, Range bytes, auto& sum) {
    if (tightest < term.begin || term.end <= tightest) sum.add(term.begin, term.end, bytes.max);
  });

  std::vector<TimePoint> kept;
  for (TimePoint point = 0; point < count; ++point) {
    if (most[point] <= headroom[point]) continue;
    if (point != tightest && most_beyond_tightest[point] <= headroom[point] - headroom[tightest])
      continue;
    // If no term has ended since an earlier time point, all that was live then is still live. So
    // this one, unless it has more room, makes the earlier one redundant.
    while (!kept.empty() && ended[kept.back()] == ended[point] &&
           headroom[point] <= headroom[kept.back()]) {
      kept.pop_back();
    }
    // Conversely, if no term has begun since the last kept time point, and that has no more room,
    // this one is redundant.
    const bool is_covered = !kept.empty() && begun[kept.back()] == begun[point] &&
                            headroom[kept.back()] <= headroom[point];
    if (!is_covered) kept.push_back(point);
  }
  return kept;
}

// Renumbers the time points so that only `kept` remain, and drops the terms that cover none of
// them.
void keep_points(const std::vector<TimePoint>& kept, Problem& problem) {
  const auto renumber = [&](TimePoint point) {
    return static_cast<TimePoint>(std::ranges::lower_bound(kept, point) - kept.begin());
  };
  for (auto* terms : {&problem.node_memory, &problem.edge_memory}) {
    for (MemoryTerm& term : *terms) {
      term.begin = renumber(term.begin);
      term.end = renumber(term.end);
    }
    std::erase_if(*terms, [](const MemoryTerm& term) { return term.begin == term.end; });
  }
  problem.step_count = static_cast<TimePoint>(kept.size());
}

void forbid_oversized(const IntervalMinima& headroom, Problem& problem) {
  for (const MemoryTerm& term : problem.node_memory) {
    const Bytes room = headroom.of(term.begin, term.end);
    const Table bytes = problem.tables[term.bytes];
    if (std::ranges::max(bytes) <= room) continue;
    const Table old_costs = problem.costs_of(term.owner);
    std::vector<Cost> costs(old_costs.begin(), old_costs.end());
    for (std::size_t i = 0; i < costs.size(); ++i) {
      if (bytes[i] > room) costs[i] = kForbidden;
    }
    problem.node_costs[term.owner] = problem.tables.intern(costs);
  }
}

}  // namespace

void tighten_memory(Regions& regions, Profile& headroom) {
  const Terms terms(regions, static_cast<TimePoint>(headroom.size()));
  const Profile least = terms.sum(
      [](auto term, Range bytes, auto& sum) { sum.add(term.begin, term.end, bytes.min); });
  std::ranges::transform(headroom, least, headroom.begin(), std::minus{});
  regions.for_each_part([&](std::size_t index) {
    Problem& problem = regions.parts()[index].problem;
    subtract_least(terms.ranges_of(index), problem.tables, problem.node_memory);
    subtract_least(terms.ranges_of(index), problem.tables, problem.edge_memory);
  });

  const std::vector<TimePoint> kept = deciding_points(regions, headroom);
  for (std::size_t i = 0; i < kept.size(); ++i) headroom[i] = headroom[kept[i]];
  headroom.resize(kept.size());
  const IntervalMinima minima(headroom);
  regions.for_each_part([&](std::size_t index) {
    keep_points(kept, regions.parts()[index].problem);
    forbid_oversized(minima, regions.parts()[index].problem);
  });
}

}  // namespace shardwright
