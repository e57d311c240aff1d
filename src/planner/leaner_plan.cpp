#include "planner/leaner_plan.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "plan/time/accountant.h"
#include "problem/groups.h"

namespace shardwright {
namespace {

// Sums of the same times differ by this share at most, in whatever order they are added.
constexpr double kRoundingShare = 1e-12;

bool is_no_slower(const Totals& one, const Totals& other) {
  return std::ranges::all_of(kTotalsFields, [&](const auto field) {
    return one.*field <= other.*field * (1 + kRoundingShare);
  });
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

  // What the group and its edges add to the plan. Absent if an edge is forbidden.
  std::optional<Totals> totals_of(NodeId group) const {
    Totals totals;
    for (const NodeId node : members_[group])
      totals.add(model_.candidates_of(node)[plan_[node]].totals);
    for (const EdgeId id : edges_[group]) {
      const StepGraph::Link& edge = step_.edges[id];
      const EdgeCosts& costs = model_.edge_costs(edge.kind);
      const EdgeCosts::Entry entry = costs.at(plan_[edge.source], plan_[edge.reader]);
      if (std::isinf(entry.seconds)) return std::nullopt;
      totals.add(costs.totals_of(entry));
    }
    return totals;
  }

  // Returns whether the group has taken another strategy. One that sends to another stage stays.
  bool shrink(NodeId group) {
    const auto crosses = [&](NodeId node) { return step_.crossings.contains(node); };
    if (std::ranges::any_of(members_[group], crosses)) return false;
    const NodeId node = members_[group].front();
    const std::vector<Candidate>& candidates = model_.candidates_of(node);
    const Strategy first = plan_[node];
    Strategy best = first;
    std::optional<Totals> before;
    for (Strategy other = 0; other < candidates.size(); ++other) {
      if (!is_no_slower(candidates[other].totals, candidates[best].totals) ||
          bytes_of_operands(candidates[other]) >= bytes_of_operands(candidates[best])) {
        continue;
      }
      if (!before) before = totals_of(group);
      choose(group, other);
      const std::optional<Totals> after = totals_of(group);
      if (before && after && is_no_slower(*after, *before) && is_no_slower(*before, *after))
        best = other;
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
  // The above has not looked at the buffers of reshardings, or at the slower paths that a plan may
  // need to fit.
  const Accountant before(model, plan, ranks);
  const Accountant after(model, leaner, ranks);
  const double seconds = before.step_time(before.accounts()).seconds;
  const bool is_tie =
      std::abs(after.step_time(after.accounts()).seconds - seconds) <= kRoundingShare * seconds;
  return is_tie && after.peak_memory() <= before.peak_memory() ? leaner : plan;
}

}  // namespace shardwright
