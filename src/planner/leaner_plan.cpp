#include "planner/leaner_plan.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "plan/time/accountant.h"
#include "problem/groups.h"

namespace shardwright {
namespace {

// Sums of the same times differ by this share at most, in whatever order they are added.
constexpr double kRounding = 1e-12;

bool is_no_slower(const Totals& one, const Totals& other) {
  return std::ranges::all_of(kTotalsFields, [&](const auto field) {
    return one.*field <= other.*field * (1 + kRounding);
  });
}

// What some nodes and their edges add to a plan.
struct Footprint {
  Totals totals = {};
  bool is_forbidden = false;
  std::vector<std::pair<TimePoint, Bytes>> memory_changes = {};

  void hold(const auto& live_range, Bytes bytes) {
    memory_changes.emplace_back(live_range.begin, bytes);
    memory_changes.emplace_back(live_range.end, -bytes);
  }
};

bool holds_less(Footprint one, const Footprint& other) {
  std::vector<std::pair<TimePoint, Bytes>>& changes = one.memory_changes;
  for (const auto& [point, bytes] : other.memory_changes) changes.emplace_back(point, -bytes);
  std::ranges::sort(changes);
  Bytes excess = 0;
  bool is_ever_less = false;
  for (std::size_t i = 0; i + 1 < changes.size(); ++i) {
    excess += changes[i].second;
    if (changes[i + 1].first == changes[i].first) continue;
    if (excess > 0) return false;
    is_ever_less = is_ever_less || excess < 0;
  }
  return is_ever_less;
}

Bytes bytes_of_operands(const Candidate& candidate) {
  Bytes bytes = candidate.optimizer_bytes;
  for (const Port& port : candidate.ports) bytes += port.bytes;
  return bytes;
}

class TieBreaker {
 public:
  TieBreaker(const TimeModel& model, std::vector<Strategy> plan)
      : model_(model),
        step_(model.step()),
        plan_(std::move(plan)),
        members_(plan_.size(),
                 [&](const auto& add) {
                   for (NodeId node = 0; node < plan_.size(); ++node) add(group_of(node), node);
                 }),
        edges_(plan_.size(), [&](const auto& add) {
          for (EdgeId id = 0; id < step_.edges.size(); ++id) {
            const NodeId source = group_of(step_.edges[id].source);
            const NodeId reader = group_of(step_.edges[id].reader);
            add(source, id);
            if (reader != source) add(reader, id);
          }
        }) {}

  std::vector<Strategy> run() {
    std::deque<NodeId> waiting;
    for (NodeId group = 0; group < plan_.size(); ++group) waiting.push_back(group);
    for (; !waiting.empty(); waiting.pop_front()) {
      if (members_[waiting.front()].empty() || !shrink(waiting.front())) continue;
      for (const EdgeId id : edges_[waiting.front()]) {
        const NodeId source = group_of(step_.edges[id].source);
        waiting.push_back(source != waiting.front() ? source : group_of(step_.edges[id].reader));
      }
    }
    return std::move(plan_);
  }

 private:
  NodeId group_of(NodeId node) const {
    return model_.ties().groups().empty() ? node : model_.ties().groups()[node];
  }

  void choose(NodeId group, Strategy strategy) {
    for (const NodeId node : members_[group]) plan_[node] = strategy;
  }

  Footprint footprint_of(NodeId group) const {
    Footprint footprint;
    for (const NodeId node : members_[group]) {
      const Candidate& chosen = model_.candidates_of(node)[plan_[node]];
      footprint.totals.add(chosen.totals);
      for (const auto& live_range : step_.nodes[node].live_ranges) {
        footprint.hold(live_range, bytes_held(chosen, live_range));
      }
    }
    for (const EdgeId id : edges_[group]) {
      const StepGraph::Link& edge = step_.edges[id];
      const EdgeCosts& costs = model_.edge_costs(edge.kind);
      const EdgeCosts::Entry entry = costs.at(plan_[edge.source], plan_[edge.reader]);
      if (std::isinf(entry.seconds)) return {.is_forbidden = true};
      footprint.totals.add(costs.totals_of(entry));
      for (const auto& live_range : edge.live_ranges) {
        footprint.hold(live_range, entry.bytes_held(live_range));
      }
    }
    return footprint;
  }

  // Returns whether the group has taken another strategy. One that sends to another stage stays.
  bool shrink(NodeId group) {
    const auto crosses = [&](NodeId node) { return step_.crossings.contains(node); };
    if (std::ranges::any_of(members_[group], crosses)) return false;
    const NodeId node = members_[group].front();
    const std::vector<Candidate>& candidates = model_.candidates_of(node);
    const Strategy first = plan_[node];
    Strategy best = first;
    std::optional<Footprint> least;
    for (Strategy other = 0; other < candidates.size(); ++other) {
      if (!is_no_slower(candidates[other].totals, candidates[best].totals) ||
          bytes_of_operands(candidates[other]) >= bytes_of_operands(candidates[best])) {
        continue;
      }
      if (!least) least = footprint_of(group);
      choose(group, other);
      Footprint tried = footprint_of(group);
      if (!tried.is_forbidden && is_no_slower(tried.totals, least->totals) &&
          is_no_slower(least->totals, tried.totals) && holds_less(tried, *least)) {
        best = other;
        least = std::move(tried);
      }
    }
    choose(group, best);
    return best != first;
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::vector<Strategy> plan_;
  Groups<NodeId> members_;
  Groups<EdgeId> edges_;
};

}  // namespace

std::vector<Strategy> with_less_memory(const TimeModel& model, std::vector<Strategy> plan,
                                       const Communicator& ranks) {
  const std::vector<Strategy> leaner =
      ranks.all_gather(ranks.rank() == 0 ? TieBreaker(model, plan).run() : std::vector<Strategy>());
  if (leaner == plan) return plan;
  // The above has priced only the fastest reshardings, and a plan may need slower ones to fit.
  const Accountant before(model, plan, ranks);
  const Accountant after(model, leaner, ranks);
  const double seconds = before.step_time(before.accounts()).seconds;
  const bool is_tie =
      std::abs(after.step_time(after.accounts()).seconds - seconds) <= kRounding * seconds;
  return is_tie && after.peak_memory() <= before.peak_memory() ? leaner : plan;
}

}  // namespace shardwright
