#include "plan/breakdown.h"

#include <numeric>

#include "problem/profile.h"

namespace shardwright {
namespace {

// Calls `visit(holding, bytes)` for all that is ever in memory.
void for_each_holding(const TimeModel& model, std::span<const Strategy> strategies,
                      const auto& visit) {
  const StepGraph& step = model.step();
  for (NodeId node = 0; node < step.nodes.size(); ++node) {
    const Candidate& chosen = model.candidates_of(node)[strategies[node]];
    for (const auto& holding : step.nodes[node].holdings) {
      visit(holding, bytes_held(chosen, holding.what));
    }
  }
  for (const StepGraph::Link& edge : step.edges) {
    const EdgePrices::Price price =
        model.edge_prices(edge.kind).at(strategies[edge.source], strategies[edge.reader]);
    for (const auto& holding : edge.holdings) {
      visit(holding, price.buffers[static_cast<std::size_t>(holding.what)]);
    }
  }
}

std::array<Bytes, kMemoryKindCount> memory_at_peak(const TimeModel& model,
                                                   std::span<const Strategy> strategies) {
  ProfileBuilder builder(model.step().step_count);
  for_each_holding(model, strategies, [&](const auto& holding, Bytes bytes) {
    builder.add(holding.begin, holding.end, bytes);
  });
  const Profile profile = builder.build();
  const auto fullest = static_cast<Step>(std::ranges::max_element(profile) - profile.begin());
  std::array<Bytes, kMemoryKindCount> memory{};
  for_each_holding(model, strategies, [&](const auto& holding, Bytes bytes) {
    if (holding.begin <= fullest && fullest < holding.end) {
      memory[static_cast<std::size_t>(holding.kind)] += bytes;
    }
  });
  return memory;
}

}  // namespace

Bytes Breakdown::peak_memory() const { return std::reduce(memory.begin(), memory.end()); }

Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies) {
  Breakdown result;
  const auto count_bytes = [&](const std::vector<Transfer>& transfers) {
    for (const Transfer& transfer : transfers) {
      result.bytes_sent[static_cast<std::size_t>(transfer.collective)] +=
          model.network().bytes_sent(transfer);
    }
  };
  for (NodeId node = 0; node < model.step().nodes.size(); ++node) {
    const Candidate& chosen = model.candidates_of(node)[strategies[node]];
    result.compute_seconds += chosen.compute_seconds;
    result.communication_seconds += model.communication_seconds(chosen);
    count_bytes(chosen.transfers);
  }
  for (const StepGraph::Link& edge : model.step().edges) {
    const EdgePrices& prices = model.edge_prices(edge.kind);
    result.communication_seconds +=
        prices.at(strategies[edge.source], strategies[edge.reader]).seconds;
    count_bytes(prices.transfers(strategies[edge.source], strategies[edge.reader]));
  }
  result.memory = memory_at_peak(model, strategies);
  return result;
}

}  // namespace shardwright
