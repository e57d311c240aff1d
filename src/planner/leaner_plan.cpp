#include "planner/leaner_plan.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "partition/mpi/share_out.h"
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

bool is_leaner(const Candidate& one, const Candidate& other) {
  return is_no_slower(one.totals, other.totals) &&
         bytes_of_operands(one) < bytes_of_operands(other);
}

// Collective. Flags the nodes that have a leaner strategy than the plan's, their edges aside.
std::vector<bool> find_nodes_that_may_shrink(const TimeModel& model, std::span<const Strategy> plan,
                                             const Communicator& ranks) {
  Interner<std::pair<KindId, Strategy>> distinct;
  std::vector<std::uint32_t> choices;
  for (NodeId node = 0; node < plan.size(); ++node) {
    choices.push_back(distinct.intern({model.step().nodes[node].kind, plan[node]}));
  }
  const auto leaner_counts = share_out(distinct.size(), ranks, [&](std::size_t id) {
    const CandidateList candidates = model.candidates(distinct[id].first);
    const Candidate& chosen = candidates[distinct[id].second];
    return std::ranges::count_if(candidates,
                                 [&](const Candidate& one) { return is_leaner(one, chosen); });
  });
  std::vector<bool> flags;
  for (const std::uint32_t choice : choices) flags.push_back(leaner_counts[choice] > 0);
  return flags;
}

class TieBreaker {
 public:
  TieBreaker(const TimeModel& model, std::vector<Strategy> plan, std::vector<bool> may_shrink)
      : model_(model),
        step_(model.step()),
        plan_(std::move(plan)),
        may_shrink_(std::move(may_shrink)),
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
      totals.add(model_.candidate_of(node, plan_[node]).totals);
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
    if (!may_shrink_[node]) return false;
    const CandidateList candidates = model_.candidates_of(node);
    const Strategy first = plan_[node];
    Strategy best = first;
    std::optional<Totals> before;
    for (Strategy other = 0; other < candidates.size(); ++other) {
      if (!is_leaner(candidates[other], candidates[best])) continue;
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
  std::vector<bool> may_shrink_;  // By node.
  Groups<NodeId> members_;
  Groups<EdgeId> edges_;
};

}  // namespace

std::vector<Strategy> with_less_memory(const TimeModel& model, std::vector<Strategy> plan,
                                       const Communicator& ranks) {
  const std::vector<bool> may_shrink = find_nodes_that_may_shrink(model, plan, ranks);
  const std::vector<Strategy> leaner = ranks.all_gather(
      ranks.rank() == 0 ? TieBreaker(model, plan, may_shrink).run() : std::vector<Strategy>());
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
