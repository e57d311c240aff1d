#include "plan/time/breakdown.h"

#include <tbb/parallel_for.h>

#include <functional>

#include "cost/time/roofline.h"
#include "problem/groups.h"
#include "problem/profile.h"

namespace shardwright {
namespace {

// The ranks share out blocks of nodes, each with the edges that start at its nodes. Sums are taken
// by block, so that they round alike on any number of ranks.
constexpr std::size_t kBlockSize = 256;

class Accountant {
 public:
  // Collective.
  Accountant(const TimeModel& model, std::span<const Strategy> strategies,
             const Communicator& ranks)
      : model_(model),
        step_(model.step()),
        strategies_(strategies),
        ranks_(ranks),
        blocks_(ranks.share_of(block_count())),
        edges_(block_count(),
               [&](const auto& add) {
                 for (EdgeId id = 0; id < step_.edges.size(); ++id)
                   add(step_.edges[id].source / kBlockSize, id);
               }),
        profile_(profile_with([&](EdgeId id) { return entry_of(id); })) {
    const Bytes limit = model.deployment().memory_limit;
    if (peak_of(profile_) <= limit) return;
    const Bytes least_peak = peak_of(profile_with([&](EdgeId id) {
      const StepGraph::Link& edge = step_.edges[id];
      return model.edge_costs(edge.kind).bound_at(strategies[edge.source], strategies[edge.reader]);
    }));
    slower_ = slow_down_to_fit(model, strategies, std::max(limit, least_peak), profile_);
  }

  const SlowerPaths& slower_paths() const { return slower_; }
  const Profile& profile() const { return profile_; }
  // The blocks that this rank accounts for.
  Communicator::Share blocks() const { return blocks_; }

  // Fills in all but the memory.
  Breakdown time_of(std::size_t block) const {
    Breakdown result;
    const auto count_bytes = [&](const std::vector<Transfer>& transfers, std::int64_t count) {
      for (const Transfer& transfer : transfers) {
        result.bytes_sent[static_cast<std::size_t>(transfer.collective)] +=
            static_cast<double>(count) * model_.network().bytes_sent(transfer);
      }
    };
    for_each_node(block, [&](NodeId node, const Candidate& chosen) {
      result.model_flops +=
          static_cast<double>(model_.deployment().micro_batches) * model_flops(step_.kind_of(node));
      result.compute_seconds += chosen.compute_seconds;
      result.communication_seconds += chosen.communication_seconds;
      count_bytes(chosen.transfers, chosen.transfer_count);
    });
    for (const EdgeId id : edges_[block]) {
      const StepGraph::Link& edge = step_.edges[id];
      result.communication_seconds += entry_of(id).seconds;
      for (const EdgeCosts::RepeatedResharding& resharding :
           model_.edge_costs(edge.kind).reshardings(
               strategies_[edge.source], strategies_[edge.reader], slower_.limits_of(id))) {
        count_bytes(resharding.transfers, resharding.count);
      }
    }
    return result;
  }

  // Calls `visit(node, live_range, bytes)` for this rank's share of all that is ever in memory.
  void for_each_live_range(const auto& visit) const {
    for_each_live_range([&](EdgeId id) { return entry_of(id); }, visit);
  }

  // Calls `visit(node, kind, bytes)` for this rank's share of what is in memory at the peak.
  void for_each_at_peak(const auto& visit) const {
    const auto fullest =
        static_cast<TimePoint>(std::ranges::max_element(profile_) - profile_.begin());
    for_each_live_range([&](NodeId node, const auto& live_range, Bytes bytes) {
      if (live_range.begin <= fullest && fullest < live_range.end)
        visit(node, live_range.kind, bytes);
    });
  }

 private:
  std::size_t block_count() const { return step_.nodes.size() / kBlockSize + 1; }

  void for_each_node(std::size_t block, const auto& visit) const {
    const std::size_t end = std::min((block + 1) * kBlockSize, step_.nodes.size());
    for (auto node = static_cast<NodeId>(block * kBlockSize); node < end; ++node) {
      visit(node, model_.candidates_of(node)[strategies_[node]]);
    }
  }

  void for_each_live_range(const auto& entry_of_edge, const auto& visit) const {
    for (std::size_t block = blocks_.first; block < blocks_.last; ++block) {
      for_each_node(block, [&](NodeId node, const Candidate& chosen) {
        for (const auto& live_range : step_.nodes[node].live_ranges) {
          visit(node, live_range, bytes_held(chosen, live_range));
        }
      });
      for (const EdgeId id : edges_[block]) {
        const EdgeCosts::Entry entry = entry_of_edge(id);
        for (const auto& live_range : step_.edges[id].live_ranges) {
          visit(step_.edges[id].source, live_range, entry.bytes_held(live_range));
        }
      }
    }
  }

  // Collective.
  Profile profile_with(const std::function<EdgeCosts::Entry(EdgeId)>& entry_of_edge) const {
    ProfileBuilder builder(step_.step_count);
    for_each_live_range(entry_of_edge, [&](NodeId, const auto& live_range, Bytes bytes) {
      builder.add(live_range.begin, live_range.end, bytes);
    });
    Profile profile = builder.build();
    ranks_.all_reduce_sum(profile);
    return profile;
  }

  EdgeCosts::Entry entry_of(EdgeId id) const {
    const StepGraph::Link& edge = step_.edges[id];
    return model_.edge_costs(edge.kind).at(strategies_[edge.source], strategies_[edge.reader],
                                           slower_.limits_of(id));
  }

  const TimeModel& model_;
  const StepGraph& step_;
  std::span<const Strategy> strategies_;
  Communicator ranks_;
  Communicator::Share blocks_;
  Groups<EdgeId> edges_;
  SlowerPaths slower_;
  Profile profile_;
};

}  // namespace

SlowerPaths slower_paths_of(const TimeModel& model, std::span<const Strategy> strategies,
                            const Communicator& ranks) {
  return Accountant(model, strategies, ranks).slower_paths();
}

Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks) {
  const Accountant accountant(model, strategies, ranks);
  const Communicator::Share blocks = accountant.blocks();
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
  accountant.for_each_at_peak([&](NodeId, MemoryKind kind, Bytes bytes) {
    total.memory[static_cast<std::size_t>(kind)] += bytes;
  });
  ranks.all_reduce_sum(total.memory);
  return total;
}

std::vector<MemoryByKind> memory_over_step(const TimeModel& model,
                                           std::span<const Strategy> strategies,
                                           const Communicator& ranks) {
  constexpr std::size_t kMostRuns = 256;
  const Accountant accountant(model, strategies, ranks);
  const Profile& profile = accountant.profile();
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
  accountant.for_each_live_range([&](NodeId, const auto& live_range, Bytes bytes) {
    builders[static_cast<std::size_t>(live_range.kind)].add(run_from(live_range.begin),
                                                            run_from(live_range.end), bytes);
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
  Accountant(model, strategies, Communicator())
      .for_each_at_peak(
          [&](NodeId node, MemoryKind, Bytes bytes) { holders[node].bytes += bytes; });
  std::erase_if(holders, [](const Holder& holder) { return holder.bytes == 0; });
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  holders.resize(std::min(holders.size(), kCount));
  return holders;
}

}  // namespace shardwright
