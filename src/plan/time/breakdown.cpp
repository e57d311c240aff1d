#include "plan/time/breakdown.h"

#include <tbb/parallel_for.h>

#include "cost/time/roofline.h"
#include "problem/groups.h"
#include "problem/profile.h"

namespace shardwright {
namespace {

// The ranks share out blocks of nodes, each with the edges that its nodes are the sources of. Sums
// are taken by block, so that they round alike on any number of ranks.
constexpr std::size_t kBlockSize = 256;

class Accountant {
 public:
  Accountant(const TimeModel& model, std::span<const Strategy> strategies)
      : model_(model),
        step_(model.step()),
        strategies_(strategies),
        edges_(block_count(), [&](const auto& add) {
          for (const StepGraph::Link& edge : step_.edges) add(edge.source / kBlockSize, &edge);
        }) {}

  std::size_t block_count() const { return step_.nodes.size() / kBlockSize + 1; }

  // Without memory.
  Breakdown time_of(std::size_t block) const {
    Breakdown result;
    const auto count_bytes = [&](const std::vector<Transfer>& transfers, std::int64_t count) {
      for (const Transfer& transfer : transfers) {
        result.bytes_sent[static_cast<std::size_t>(transfer.collective)] +=
            static_cast<double>(count) * model_.network().bytes_sent(transfer);
      }
    };
    for_each_node(block, [&](const StepGraph::Node& node, const Candidate& chosen) {
      result.model_flops += static_cast<double>(model_.deployment().micro_batches) *
                            model_flops(step_.node_kinds[node.kind]);
      result.compute_seconds += chosen.compute_seconds;
      result.communication_seconds += chosen.communication_seconds;
      count_bytes(chosen.transfers, chosen.transfer_count);
    });
    for (const StepGraph::Link* edge : edges_[block]) {
      result.communication_seconds += price_of(*edge).seconds;
      for (const EdgeCosts::RepeatedResharding& trip :
           model_.edge_costs(edge->kind)
               .reshardings(strategies_[edge->source], strategies_[edge->reader])) {
        count_bytes(trip.transfers, trip.count);
      }
    }
    return result;
  }

  // Calls `visit(node, holding, bytes)` for all that is ever in memory.
  void for_each_live_range(Communicator::Share blocks, const auto& visit) const {
    for (std::size_t block = blocks.first; block < blocks.last; ++block) {
      for_each_node(block, [&](const StepGraph::Node& node, const Candidate& chosen) {
        for (const auto& live_range : node.live_ranges)
          visit(static_cast<NodeId>(&node - step_.nodes.data()), live_range,
                bytes_held(chosen, live_range));
      });
      for (const StepGraph::Link* edge : edges_[block]) {
        const EdgeCosts::Entry price = price_of(*edge);
        for (const auto& live_range : edge->live_ranges) {
          visit(edge->source, live_range, price.bytes_held(live_range));
        }
      }
    }
  }

 private:
  void for_each_node(std::size_t block, const auto& visit) const {
    const std::size_t end = std::min((block + 1) * kBlockSize, step_.nodes.size());
    for (auto node = static_cast<NodeId>(block * kBlockSize); node < end; ++node) {
      visit(step_.nodes[node], model_.candidates_of(node)[strategies_[node]]);
    }
  }

  EdgeCosts::Entry price_of(const StepGraph::Link& edge) const {
    return model_.edge_costs(edge.kind).at(strategies_[edge.source], strategies_[edge.reader]);
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  Groups<const StepGraph::Link*> edges_;
};

// Collective.
Profile profile_of(const Accountant& accountant, TimePoint step_count, const Communicator& ranks) {
  ProfileBuilder builder(step_count);
  accountant.for_each_live_range(ranks.share_of(accountant.block_count()),
                                 [&](NodeId, const auto& live_range, Bytes bytes) {
                                   builder.add(live_range.begin, live_range.end, bytes);
                                 });
  Profile profile = builder.build();
  ranks.all_reduce_sum(profile);
  return profile;
}

// Calls `visit(node, kind, bytes)` for this rank's share of what is in memory at the fullest step.
void for_each_at_peak(const Accountant& accountant, TimePoint step_count, const Communicator& ranks,
                      const auto& visit) {
  const Profile profile = profile_of(accountant, step_count, ranks);
  const auto fullest = static_cast<TimePoint>(std::ranges::max_element(profile) - profile.begin());
  accountant.for_each_live_range(ranks.share_of(accountant.block_count()),
                                 [&](NodeId node, const auto& live_range, Bytes bytes) {
                                   if (live_range.begin <= fullest && fullest < live_range.end)
                                     visit(node, live_range.kind, bytes);
                                 });
}

}  // namespace

Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks) {
  const Accountant accountant(model, strategies);
  const Communicator::Share blocks = ranks.share_of(accountant.block_count());
  std::vector<Breakdown> mine(blocks.last - blocks.first);
  tbb::parallel_for(blocks.first, blocks.last, [&](std::size_t block) {
    mine[block - blocks.first] = accountant.time_of(block);
  });
  Breakdown total;
  for (const Breakdown& one : ranks.all_gather(std::move(mine))) {
    total.model_flops += one.model_flops;
    total.compute_seconds += one.compute_seconds;
    total.communication_seconds += one.communication_seconds;
    std::ranges::transform(total.bytes_sent, one.bytes_sent, total.bytes_sent.begin(), std::plus{});
  }
  for_each_at_peak(accountant, model.step().step_count, ranks,
                   [&](NodeId, MemoryKind kind, Bytes bytes) {
                     total.memory[static_cast<std::size_t>(kind)] += bytes;
                   });
  ranks.all_reduce_sum(total.memory);
  return total;
}

std::vector<MemoryByKind> memory_over_step(const TimeModel& model,
                                           std::span<const Strategy> strategies,
                                           const Communicator& ranks) {
  constexpr std::size_t kMostRuns = 256;
  const Accountant accountant(model, strategies);
  const Profile profile = profile_of(accountant, model.step().step_count, ranks);
  const std::size_t count = std::min(profile.size(), kMostRuns);
  std::vector<TimePoint> steps;
  for (std::size_t run = 0; run < count; ++run) {
    const Bytes* const all = profile.data();
    steps.push_back(std::max_element(all + run * profile.size() / count,
                                     all + (run + 1) * profile.size() / count) -
                    all);
  }
  const auto run_from = [&](TimePoint step) {
    return static_cast<TimePoint>(std::ranges::lower_bound(steps, step) - steps.begin());
  };
  std::vector<ProfileBuilder> builders(kMemoryKindCount, ProfileBuilder(count));
  accountant.for_each_live_range(ranks.share_of(accountant.block_count()),
                                 [&](NodeId, const auto& live_range, Bytes bytes) {
                                   builders[static_cast<std::size_t>(live_range.kind)].add(
                                       run_from(live_range.begin), run_from(live_range.end), bytes);
                                 });
  std::vector<MemoryByKind> memory(count);
  for (std::size_t kind = 0; kind < kMemoryKindCount; ++kind) {
    Profile bytes = builders[kind].build();
    ranks.all_reduce_sum(bytes);
    for (std::size_t run = 0; run < count; ++run) memory[run][kind] = bytes[run];
  }
  return memory;
}

std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies) {
  constexpr std::size_t kCount = 5;
  std::vector<Holder> holders;
  for (NodeId node = 0; node < strategies.size(); ++node) holders.push_back({model.name_of(node)});
  for_each_at_peak(Accountant(model, strategies), model.step().step_count, Communicator(),
                   [&](NodeId node, MemoryKind, Bytes bytes) { holders[node].bytes += bytes; });
  std::erase_if(holders, [](const Holder& holder) { return holder.bytes == 0; });
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  holders.resize(std::min(holders.size(), kCount));
  return holders;
}

}  // namespace shardwright
