#include "plan/time/accountant.h"

#include <tbb/parallel_for.h>

#include "cost/time/node_totals.h"
#include "cost/time/roofline.h"
#include "partition/mpi/share_out.h"

namespace shardwright {
namespace {

constexpr std::size_t kRunLength = 256;

std::size_t run_count(const StepGraph& step) { return step.nodes.size() / kRunLength + 1; }

void count_bytes(std::span<const Transfer> transfers, std::int64_t count, const Network& network,
                 PartAccount& account) {
  for (const Transfer& transfer : transfers) {
    account.bytes_sent[static_cast<std::size_t>(transfer.collective)] +=
        static_cast<double>(count) * network.bytes_sent(transfer);
  }
}

}  // namespace

void PartAccount::add(const PartAccount& other) {
  totals.add(other.totals);
  for (const auto field : {&PartAccount::model_flops, &PartAccount::compute_seconds,
                           &PartAccount::communication_seconds, &PartAccount::bytes_received,
                           &PartAccount::bytes_sent_back, &PartAccount::bytes_reduced}) {
    this->*field += other.*field;
  }
  std::ranges::transform(bytes_sent, other.bytes_sent, bytes_sent.begin(), std::plus{});
}

EdgeCosts::Entry Accountant::entry_of(EdgeId id) const {
  const StepGraph::Link& edge = step_.edges[id];
  return model_.edge_costs(edge.kind).at(strategies_[edge.source], strategies_[edge.reader],
                                         slower_.limits_of(id));
}

void Accountant::for_each_node(std::size_t run, const auto& visit) const {
  const std::size_t end = std::min((run + 1) * kRunLength, step_.nodes.size());
  for (auto node = static_cast<NodeId>(run * kRunLength); node < end; ++node) {
    visit(node, model_.candidate_of(node, strategies_[node]));
  }
}

// Calls `visit(node, live_range, bytes)` for this rank's share of all that is ever in memory.
void Accountant::for_each_live_range(const EntryOfEdge& entry_of_edge, const auto& visit) const {
  // The threads price the edges of a batch of runs, which may mean finding their paths.
  constexpr std::size_t kRunsInBatch = 64;
  std::vector<std::vector<EdgeCosts::Entry>> entries(kRunsInBatch);
  for (std::size_t first = runs_.first; first < runs_.last; first += kRunsInBatch) {
    const std::size_t count = std::min(kRunsInBatch, runs_.last - first);
    for_each_in_share(count, {}, [&](std::size_t i) {
      entries[i].clear();
      for (const EdgeId id : edges_[first + i]) entries[i].push_back(entry_of_edge(id));
    });
    for (std::size_t i = 0; i < count; ++i) for_each_live_range_in(first + i, entries[i], visit);
  }
}

void Accountant::for_each_live_range_in(std::size_t run, std::span<const EdgeCosts::Entry> entries,
                                        const auto& visit) const {
  for_each_node(run, [&](NodeId node, const Candidate& chosen) {
    for (const auto& live_range : step_.nodes[node].live_ranges) {
      visit(node, live_range, bytes_held(chosen, live_range));
    }
  });
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const StepGraph::Link& edge = step_.edges[edges_[run][i]];
    for (const auto& live_range : edge.live_ranges) {
      visit(edge.source, live_range, entries[i].bytes_held(live_range));
    }
  }
}

void Accountant::for_each_live_range(const auto& visit) const {
  for_each_live_range([&](EdgeId id) { return entry_of(id); }, visit);
}

Profile Accountant::profile_with(const EntryOfEdge& entry_of_edge) const {
  ProfileBuilder builder(step_.step_count);
  // The model may refuse an edge when it first prices it, which only one rank does.
  ranks_.fail_together([&] {
    for_each_live_range(entry_of_edge, [&](NodeId, const auto& live_range, Bytes bytes) {
      builder.add(live_range.begin, live_range.end, bytes);
    });
  });
  Profile profile = builder.build();
  ranks_.all_reduce_sum(profile);
  return profile;
}

Accountant::Accountant(const TimeModel& model, std::span<const Strategy> strategies,
                       const Communicator& ranks)
    : model_(model),
      step_(model.step()),
      strategies_(strategies),
      ranks_(ranks),
      runs_(ranks.share_of(run_count(step_))),
      edges_(run_count(step_),
             [&](const auto& add) {
               for (EdgeId id = 0; id < step_.edges.size(); ++id) {
                 add(step_.edges[id].source / kRunLength, id);
               }
             }),
      profile_(profile_with([&](EdgeId id) { return entry_of(id); })) {
  const Bytes limit = model.deployment().memory_limit;
  if (peak_memory() <= limit) return;
  const Bytes least_peak = peak_of(profile_with([&](EdgeId id) {
    const StepGraph::Link& edge = step_.edges[id];
    return model.edge_costs(edge.kind).bound_at(strategies[edge.source], strategies[edge.reader]);
  }));
  slower_ = slow_down_to_fit(model, strategies, std::max(limit, least_peak), profile_);
}

TimePoint Accountant::fullest_point(std::optional<std::uint32_t> stage) const {
  if (step_.stage_starts.empty()) stage.reset();
  const auto begin = profile_.begin() + (stage ? step_.stage_starts[*stage] : 0);
  const auto end = stage ? profile_.begin() + step_.stage_starts[*stage + 1] : profile_.end();
  return std::max_element(begin, end) - profile_.begin();
}

std::vector<PartAccount> Accountant::accounts_of(std::size_t run) const {
  std::vector<PartAccount> parts(model_.deployment().schedule().part_count());
  const auto micro_batches = static_cast<double>(model_.deployment().micro_batches);
  for_each_node(run, [&](NodeId node, const Candidate& chosen) {
    parts[step_.part_of(node)].model_flops += micro_batches * model_flops(step_.kind_of(node));
    for (const PartShare& share : shares_of_node(model_, node, chosen)) {
      PartAccount& part = parts[share.part];
      part.totals.add(share.totals);
      part.bytes_received += share.bytes_received;
      part.bytes_sent_back += share.bytes_sent_back;
      part.bytes_reduced += share.bytes_reduced;
      if (!share.holds_node) continue;
      part.compute_seconds += chosen.compute_seconds;
      part.communication_seconds += chosen.communication_seconds;
      for (const Transfer& transfer : chosen.transfers) {
        count_bytes({&transfer, 1}, chosen.count_of(transfer), model_.network(), part);
      }
    }
  });
  for (const EdgeId id : edges_[run]) {
    const StepGraph::Link& edge = step_.edges[id];
    const EdgeCosts& costs = model_.edge_costs(edge.kind);
    const EdgeCosts::Entry entry = entry_of(id);
    PartAccount& part = parts[step_.part_of(edge.reader)];
    part.communication_seconds += entry.seconds;
    if (entry.value_seconds + entry.gradient_seconds == 0) continue;
    part.totals.add(costs.totals_of(entry));
    for (const EdgeCosts::RepeatedResharding& resharding : costs.reshardings(
             strategies_[edge.source], strategies_[edge.reader], slower_.limits_of(id))) {
      count_bytes(resharding.transfers, resharding.count, model_.network(), part);
    }
  }
  return parts;
}

std::vector<PartAccount> Accountant::accounts() const {
  std::vector<std::vector<PartAccount>> mine(runs_.last - runs_.first);
  tbb::parallel_for(runs_.first, runs_.last,
                    [&](std::size_t run) { mine[run - runs_.first] = accounts_of(run); });
  std::vector<PartAccount> parts(model_.deployment().schedule().part_count());
  for (const std::vector<PartAccount>& run : ranks_.all_gather(std::move(mine))) {
    for (std::size_t part = 0; part < parts.size(); ++part) parts[part].add(run[part]);
  }
  return parts;
}

StepTime Accountant::step_time(std::span<const PartAccount> accounts) const {
  std::vector<Totals> totals;
  for (const PartAccount& account : accounts) totals.push_back(account.totals);
  const Deployment& deployment = model_.deployment();
  return StepTimer(deployment.schedule(), deployment.rules().limits_overlap).time_of(totals);
}

std::vector<MemoryByKind> Accountant::memory_at(std::span<const TimePoint> points) const {
  const auto index_from = [&](TimePoint point) {
    return static_cast<TimePoint>(std::ranges::lower_bound(points, point) - points.begin());
  };
  std::vector<ProfileBuilder> builders(kMemoryKindCount, ProfileBuilder(points.size()));
  for_each_live_range([&](NodeId, const auto& live_range, Bytes bytes) {
    builders[static_cast<std::size_t>(live_range.kind)].add(index_from(live_range.begin),
                                                            index_from(live_range.end), bytes);
  });
  std::vector<MemoryByKind> memory(points.size());
  for (std::size_t kind = 0; kind < kMemoryKindCount; ++kind) {
    Profile bytes = builders[kind].build();
    ranks_.all_reduce_sum(bytes);
    for (std::size_t i = 0; i < points.size(); ++i) memory[i][kind] = bytes[i];
  }
  return memory;
}

std::vector<Bytes> Accountant::bytes_by_node(TimePoint point) const {
  std::vector<Bytes> held(step_.nodes.size());
  for_each_live_range([&](NodeId node, const auto& live_range, Bytes bytes) {
    if (live_range.begin <= point && point < live_range.end) held[node] += bytes;
  });
  return held;
}

}  // namespace shardwright
