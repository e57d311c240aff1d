#include "calibration/repricer.h"

#include <numeric>
#include <set>

#include "cost/time/candidate_costs.h"
#include "cost/time/node_totals.h"
#include "plan/time/accountant.h"

namespace shardwright {
namespace {

// Other numbers can move the peak: to the loss, or to the first or the last stage.
std::set<TimePoint> likely_peaks(const Accountant& accountant) {
  const TimeModel& model = accountant.model();
  const std::uint32_t stages = model.deployment().pipeline.stages;
  if (stages > 1) {
    return {accountant.peak().time, accountant.peak(0).time, accountant.peak(stages - 1).time};
  }
  return {accountant.peak().time, std::min(model.step().kernel_count, model.step().step_count - 1)};
}

}  // namespace

Repricer::Repricer(const TimeModel& model, std::span<const Strategy> strategies)
    : deployment_(model.deployment()),
      network_(std::make_unique<Network>(deployment_.mesh, deployment_.cluster,
                                         deployment_.pipeline.stages)),
      timer_(deployment_.schedule()),
      activation_traffic_(deployment_.schedule().part_count()),
      weight_traffic_(activation_traffic_.size()) {
  const Accountant accountant(model, strategies, {});
  for (const TimePoint point : likely_peaks(accountant)) {
    snapshots_.push_back(
        {point, accountant.profile().peaks_between(std::array{point, point + 1}).front().bytes});
  }
  std::map<std::pair<KindId, Strategy>, std::size_t> numbers;
  for (NodeId node = 0; node < strategies.size(); ++node) {
    const auto [entry, is_new] =
        numbers.try_emplace({model.step().nodes[node].kind, strategies[node]}, choices_.size());
    if (is_new) {
      choices_.push_back({model.step().kind_of(node), model.candidate_of(node, strategies[node])});
    }
    add_node(model, node, entry->second);
  }
  add_edges(model, strategies);
  find_critical_path(deployment_.stack);
}

void Repricer::add_node(const TimeModel& model, NodeId node, std::size_t choice) {
  const StepGraph& step = model.step();
  if (const auto crossing = step.crossings.find(node); crossing != step.crossings.end()) {
    crossing_nodes_.push_back({choice, step.part_of(node), crossing->second});
  } else {
    ++choices_[choice].counts_by_part[step.part_of(node)];
  }
  const Candidate& candidate = choices_[choice].candidate;
  for (const auto& range : step.node_ranges[node]) {
    if (!applies(range.when, candidate.is_recomputed)) continue;
    for (Snapshot& snapshot : snapshots_) {
      if (snapshot.point < range.begin || snapshot.point >= range.end) continue;
      snapshot.edge_bytes -= bytes_held(candidate, range);
      snapshot.counts[{choice, range.what, range.kind}] += range.count;
    }
  }
}

void Repricer::add_edges(const TimeModel& model, std::span<const Strategy> strategies) {
  const StepGraph& step = model.step();
  for (const StepGraph::Link& edge : step.edges) {
    const EdgeCosts& costs = model.edge_costs(edge.kind);
    const EdgeTraffic traffic =
        costs.traffic_of(costs.at(strategies[edge.source], strategies[edge.reader]));
    const bool is_weight = step.kind_of(edge.source).role == NodeRole::parameter;
    EdgeTraffic& sum =
        (is_weight ? weight_traffic_ : activation_traffic_)[step.part_of(edge.reader)];
    sum = {sum.forward + traffic.forward, sum.backward + traffic.backward, sum.once + traffic.once};
  }
}

Repricer::Priced Repricer::price(const Stack& stack) const {
  Deployment deployment = deployment_;
  for (const StackNumber& number : stack_numbers()) {
    if (number.spread > 0) deployment.stack.*number.field = stack.*number.field;
  }
  Priced priced;
  const ExposedShares exposed = deployment.exposed_shares();
  for (std::size_t part = 0; part < weight_traffic_.size(); ++part) {
    priced.parts.push_back(weight_traffic_[part].totals_under(exposed.weights));
    priced.parts.back().add(activation_traffic_[part].totals_under(exposed.activations));
  }
  std::vector<Candidate> candidates;
  candidates.reserve(choices_.size());
  for (const Choice& choice : choices_) {
    Candidate& candidate = candidates.emplace_back(choice.candidate);
    price_candidate(choice.kind, *network_, deployment, candidate);
    for (const auto& [part, count] : choice.counts_by_part) {
      priced.parts[part].add(candidate.totals, count);
    }
  }
  for (const auto& [choice, part, crossing] : crossing_nodes_) {
    PartShares shares{{part, candidates[choice].totals, true}};
    add_shares_of_crossing(crossing, choices_[choice].kind, candidates[choice], *network_,
                           deployment, shares);
    for (const PartShare& share : shares) priced.parts[share.part].add(share.totals);
  }
  for (const Snapshot& snapshot : snapshots_) {
    Bytes bytes = snapshot.edge_bytes;
    for (const auto& [held, count] : snapshot.counts) {
      const auto [choice, what, kind] = held;
      bytes += count * bytes_held(candidates[choice], {.what = what, .kind = kind});
    }
    priced.figures.peak_bytes = std::max(priced.figures.peak_bytes, static_cast<double>(bytes));
  }
  priced.figures.limit_bytes =
      static_cast<double>(deployment.stack.tensor_limit_on(deployment.cluster.memory_bytes));
  return priced;
}

Repricer::Figures Repricer::under(const Stack& stack) const {
  Priced priced = price(stack);
  priced.figures.seconds = timer_.time_of(priced.parts).seconds;
  return priced.figures;
}

void Repricer::find_critical_path(const Stack& stack) {
  if (deployment_.pipeline.stages > 1) critical_ = timer_.time_of(price(stack).parts).critical;
}

Repricer::Figures Repricer::along_critical_path(const Stack& stack) const {
  if (critical_.empty()) return under(stack);
  Priced priced = price(stack);
  priced.figures.seconds = std::inner_product(critical_.begin(), critical_.end(),
                                              priced.parts.begin(), 0.0, std::plus{}, weighted_sum);
  return priced.figures;
}

}  // namespace shardwright
