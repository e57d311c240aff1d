#include "planner/leaner_plan.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>
#include <deque>

#include "partition/mpi/share_out.h"
#include "plan/time/accountant.h"
#include "plan/time/choices.h"

namespace shardwright {
namespace {

// Sums of the same times differ by this share at most, in whatever order they are added.
constexpr double kRoundingShare = 1e-12;

using ChoiceSet = boost::unordered_flat_set<std::pair<KindId, Strategy>>;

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

// Collective. The kinds and strategies of the plan for which there is a leaner strategy, edges
// aside.
ChoiceSet find_choices_that_may_shrink(const TimeModel& model, std::span<const Strategy> plan,
                                       const Communicator& ranks) {
  const std::vector<NodeChoice> choices = count_choices(model, plan, ranks);
  const auto leaner_counts = share_out(choices.size(), ranks, [&](std::size_t i) {
    const CandidateList candidates = model.candidates(choices[i].kind);
    const Candidate& chosen = candidates[choices[i].strategy];
    return std::ranges::count_if(candidates,
                                 [&](const Candidate& one) { return is_leaner(one, chosen); });
  });
  ChoiceSet found;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (leaner_counts[i] > 0) found.emplace(choices[i].kind, choices[i].strategy);
  }
  return found;
}

// Tied nodes form a group, and change together. Without ties, each node is a group.
class TieBreaker {
 public:
  TieBreaker(const TimeModel& model, std::span<const Strategy> plan, const ChoiceSet& may_shrink)
      : model_(model),
        step_(model.step()),
        groups_(model.ties().groups()),
        members_(PackedGroups::by_key(PackedList(groups_), groups_.size())),
        plan_(plan.begin(), plan.end()),
        is_waiting_(plan.size(), true) {
    for (NodeId node = 0; node < plan.size(); ++node) {
      may_shrink_.push_back(may_shrink.contains({step_.nodes[node].kind, plan[node]}));
    }
  }

  std::vector<Strategy> run() {
    for (NodeId group = 0; group < plan_.size(); ++group) visit(group);
    for (; !waiting_.empty(); waiting_.pop_front()) visit(waiting_.front());
    return std::move(plan_);
  }

 private:
  NodeId group_of(NodeId node) const { return groups_.empty() ? node : groups_[node]; }

  // If the group takes another strategy, its neighbours get another turn. One that sends to another
  // stage stays as it is.
  void visit(NodeId group) {
    is_waiting_[group] = false;
    nodes_.assign({group});
    if (!groups_.empty()) nodes_ = members_[group].to_vector();
    const auto crosses = [&](NodeId node) { return step_.crossings.contains(node); };
    if (nodes_.empty() || !may_shrink_[nodes_.front()] || std::ranges::any_of(nodes_, crosses))
      return;
    list_edges(group);
    const Strategy before = plan_[nodes_.front()];
    choose(known_.get(signature_of_group(), [&] { return leanest_strategy(); }));
    if (plan_[nodes_.front()] == before) return;
    for (const EdgeId id : edges_) {
      const NodeId source = group_of(step_.edges[id].source);
      const NodeId neighbour = source != group ? source : group_of(step_.edges[id].reader);
      if (!is_waiting_[neighbour]) waiting_.push_back(neighbour);
      is_waiting_[neighbour] = true;
    }
  }

  void list_edges(NodeId group) {
    edges_.clear();
    for (const NodeId node : nodes_) {
      for (const EdgeId id : step_.edges_by_source[node]) edges_.push_back(id);
      for (const EdgeId id : step_.edges_by_reader[node]) {
        if (group_of(step_.edges[id].source) != group) edges_.push_back(id);
      }
    }
    std::ranges::sort(edges_);
  }

  // Like layers meet the same choice over and over.
  Signature signature_of_group() const {
    Signature signature;
    const NodeId group = group_of(nodes_.front());
    signature.add(nodes_.size(), plan_[nodes_.front()]);
    for (const NodeId node : nodes_) signature.add(step_.nodes[node].kind);
    for (const EdgeId id : edges_) {
      const StepGraph::Link edge = step_.edges[id];
      const auto end_of = [&](NodeId node) {
        return group_of(node) == group ? 0 : plan_[node] + 1;
      };
      signature.add(edge.kind, end_of(edge.source), end_of(edge.reader));
    }
    return signature;
  }

  void choose(Strategy strategy) {
    for (const NodeId node : nodes_) plan_[node] = strategy;
  }

  // What the group and its edges add to the plan. Absent if an edge is forbidden.
  std::optional<Totals> totals_of_group() const {
    Totals totals;
    for (const NodeId node : nodes_) totals.add(model_.candidate_of(node, plan_[node]).totals);
    for (const EdgeId id : edges_) {
      const StepGraph::Link edge = step_.edges[id];
      const EdgeCosts& costs = model_.edge_costs(edge.kind);
      const EdgeCosts::Entry entry = costs.at(plan_[edge.source], plan_[edge.reader]);
      if (std::isinf(entry.seconds)) return std::nullopt;
      totals.add(costs.totals_of(entry));
    }
    return totals;
  }

  // Tries strategies out on the plan, so the caller must then choose one.
  Strategy leanest_strategy() {
    const CandidateList candidates = model_.candidates_of(nodes_.front());
    const std::optional<Totals> before = totals_of_group();
    Strategy best = plan_[nodes_.front()];
    for (Strategy other = 0; before && other < candidates.size(); ++other) {
      if (!is_leaner(candidates[other], candidates[best])) continue;
      choose(other);
      const std::optional<Totals> after = totals_of_group();
      if (after && is_no_slower(*after, *before) && is_no_slower(*before, *after)) best = other;
    }
    return best;
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const std::vector<NodeId>& groups_;
  PackedGroups members_;
  std::vector<Strategy> plan_;
  std::vector<bool> may_shrink_;  // By node.
  std::vector<bool> is_waiting_;  // By group: it has a turn to come.
  std::deque<NodeId> waiting_;    // For a turn after their first.
  Memo<Strategy> known_;
  // Of the group that has its turn.
  std::vector<NodeId> nodes_;
  std::vector<EdgeId> edges_;
};

// The predicted seconds and the peak memory.
std::pair<double, Bytes> price_in_full(const TimeModel& model, std::span<const Strategy> plan,
                                       const Communicator& ranks) {
  const Accountant accountant(model, plan, ranks);
  return {accountant.step_time(accountant.accounts()).seconds, accountant.peak_memory()};
}

}  // namespace

std::vector<Strategy> with_less_memory(const TimeModel& model, std::vector<Strategy> plan,
                                       const Communicator& ranks) {
  std::vector<Strategy> leaner =
      TieBreaker(model, plan, find_choices_that_may_shrink(model, plan, ranks)).run();
  if (leaner == plan) return plan;
  // The above has not looked at the buffers of reshardings, or at the slower paths that a plan may
  // need to fit.
  const auto [seconds, peak] = price_in_full(model, plan, ranks);
  const auto [leaner_seconds, leaner_peak] = price_in_full(model, leaner, ranks);
  const bool is_tie = std::abs(leaner_seconds - seconds) <= kRoundingShare * seconds;
  return is_tie && leaner_peak <= peak ? std::move(leaner) : std::move(plan);
}

}  // namespace shardwright
