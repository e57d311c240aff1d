#include "plan/time/accountant.h"

#include "cost/time/node_totals.h"
#include "cost/time/roofline.h"
#include "partition/mpi/share_out.h"
#include "plan/time/kernel_runs.h"

namespace shardwright {
namespace {

void count_bytes(std::span<const Transfer> transfers, std::int64_t count, const Network& network,
                 PartAccount& account) {
  for (const Transfer& transfer : transfers) {
    account.bytes_sent[static_cast<std::size_t>(transfer.collective)] +=
        static_cast<double>(count) * network.bytes_sent(transfer);
  }
}

PartAccount account_of_share(const PartShare& share, const Candidate& chosen,
                             const Network& network) {
  PartAccount account{.totals = share.totals,
                      .bytes_received = share.bytes_received,
                      .bytes_sent_back = share.bytes_sent_back,
                      .bytes_reduced = share.bytes_reduced};
  if (!share.holds_node) return account;
  account.compute_seconds = chosen.compute_seconds;
  account.communication_seconds = chosen.communication_seconds;
  for (const Transfer& transfer : chosen.transfers) {
    count_bytes({&transfer, 1}, chosen.count_of(transfer), network, account);
  }
  return account;
}

// The part of a Tally's key that gives an item a class of its own, if it is to have one.
std::uint32_t key_if_alone(bool is_alone, std::uint32_t item) { return is_alone ? item + 1 : 0; }

}  // namespace

void PartAccount::add(const PartAccount& other, double times) {
  totals.add(other.totals, times);
  for (const auto field : {&PartAccount::model_flops, &PartAccount::compute_seconds,
                           &PartAccount::communication_seconds, &PartAccount::bytes_received,
                           &PartAccount::bytes_sent_back, &PartAccount::bytes_reduced}) {
    this->*field += times * other.*field;
  }
  for (std::size_t i = 0; i < bytes_sent.size(); ++i) bytes_sent[i] += times * other.bytes_sent[i];
}

EdgeCosts::Entry Accountant::entry_of(EdgeId id) const {
  const StepGraph::Link& edge = step_.edges[id];
  return model_.edge_costs(edge.kind).at(strategies_[edge.source], strategies_[edge.reader],
                                         slower_.limits_of(id));
}

// It also has the run's live ranges made, since this is the work that the threads share.
Accountant::PricedEdges Accountant::price_edges_of(std::size_t run,
                                                   const EntryOfEdge& entry_of_edge) const {
  for (const NodeId node : nodes_of_run(step_, run)) step_.node_ranges.prepare(node);
  PricedEdges priced;
  Tally tally;
  for_each_edge_of_run(step_, run, [&](EdgeId id, const StepGraph::Link& edge) {
    step_.edge_ranges.prepare(id);
    priced.class_numbers.push_back(
        tally.add({edge.kind, strategies_[edge.source], strategies_[edge.reader],
                   step_.part_of(edge.reader), key_if_alone(slower_.limits.contains(id), id)},
                  id));
  });
  priced.class_numbers.shrink_to_fit();
  priced.classes = tally.classes();
  priced.entries.reserve(priced.classes.size());
  for (const Tally::Class& one : priced.classes) priced.entries.push_back(entry_of_edge(one.first));
  return priced;
}

std::vector<Accountant::PricedEdges> Accountant::price_edges(
    const EntryOfEdge& entry_of_edge) const {
  return work_on_share(run_count_of(step_), ranks_,
                       [&](std::size_t run) { return price_edges_of(run, entry_of_edge); });
}

// Calls `visit(id, edge, entry)` for this rank's share.
void Accountant::for_each_priced_edge(std::span<const PricedEdges> edges, const auto& visit) const {
  for (std::size_t run = runs_.first; run < runs_.last; ++run) {
    const PricedEdges& priced = edges[run - runs_.first];
    auto number = priced.class_numbers.begin();
    for_each_edge_of_run(step_, run, [&](EdgeId id, const StepGraph::Link& edge) {
      visit(id, edge, priced.entries[*number++]);
    });
  }
}

// Calls `visit(node, live_range, bytes)` for this rank's share of all that is ever in memory.
void Accountant::for_each_live_range(std::span<const PricedEdges> edges, const auto& visit) const {
  for (std::size_t run = runs_.first; run < runs_.last; ++run) {
    for (const NodeId node : nodes_of_run(step_, run)) {
      const Candidate& chosen = model_.candidate_of(node, strategies_[node]);
      for (const NodeRange& range : step_.node_ranges[node]) {
        visit(node, range, bytes_held(chosen, range));
      }
    }
  }
  for_each_priced_edge(edges, [&](EdgeId id, const StepGraph::Link& edge, const auto& entry) {
    if (entry.buffers == decltype(entry.buffers){}) return;  // Most edges reshard nothing.
    for (const EdgeRange& range : step_.edge_ranges[id]) {
      visit(edge.source, range, entry.bytes_held(range));
    }
  });
}

SharedProfile Accountant::profile_with(std::span<const PricedEdges> edges) const {
  SharedProfile::Builder builder(step_.step_count);
  // The model may refuse a node when it first prices it, which only one rank does.
  ranks_.fail_together([&] {
    for_each_live_range(edges, [&](NodeId, const auto& live_range, Bytes bytes) {
      builder.add(live_range.begin, live_range.end, bytes);
    });
  });
  return {std::move(builder), ranks_};
}

Accountant::Accountant(const TimeModel& model, std::span<const Strategy> strategies,
                       const Communicator& ranks)
    : model_(model),
      step_(model.step()),
      strategies_(strategies),
      ranks_(ranks),
      runs_(ranks.share_of(run_count_of(step_))),
      edges_(price_edges([&](EdgeId id) { return entry_of(id); })),
      profile_(profile_with(edges_)),
      peaks_(find_peaks()) {
  if (peak_memory() > model.deployment().memory_limit) take_slower_paths();
}

std::vector<SharedProfile::Point> Accountant::find_peaks() const {
  if (step_.stage_starts.empty()) return {profile_.peak()};
  return profile_.peaks_between(step_.stage_starts);
}

SharedProfile::Point Accountant::peak(std::optional<std::uint32_t> stage) const {
  if (stage && !step_.stage_starts.empty()) return peaks_[*stage];
  return *std::ranges::max_element(peaks_, {}, &SharedProfile::Point::bytes);
}

Overflows Accountant::find_overflows(Bytes target) const {
  struct PathInUse {
    TimePoint time = 0;
    EdgePath path;
  };
  Overflows overflows;
  for (const auto& [time, bytes] : profile_.points_over(target)) {
    overflows[time].excess_bytes = bytes - target;
  }
  if (overflows.empty()) return overflows;
  std::vector<PathInUse> in_use;
  for_each_priced_edge(edges_, [&](EdgeId id, const StepGraph::Link&, const auto& entry) {
    for (const EdgeRange& range : step_.edge_ranges[id]) {
      // No path changes the size of the copy.
      if (range.what == EdgeBuffer::resharded_copy || entry.bytes_held(range) == 0) continue;
      for (auto at = overflows.lower_bound(range.begin);
           at != overflows.end() && at->first < range.end; ++at) {
        in_use.push_back({at->first, {id, range.what}});
      }
    }
  });
  in_use = ranks_.all_gather(std::move(in_use));
  std::ranges::stable_sort(in_use, {}, [](const PathInUse& one) { return one.path.edge; });
  for (const auto& [time, path] : in_use) overflows[time].paths.push_back(path);
  return overflows;
}

void Accountant::take_slower_paths() {
  const auto with_smallest_paths = [&](EdgeId id) {
    const StepGraph::Link edge = step_.edges[id];
    return model_.edge_costs(edge.kind).bound_at(strategies_[edge.source],
                                                 strategies_[edge.reader]);
  };
  const Bytes least_peak = profile_with(price_edges(with_smallest_paths)).peak().bytes;
  slower_ = slow_down_to_fit(
      model_, strategies_, find_overflows(std::max(model_.deployment().memory_limit, least_peak)));
  if (slower_.limits.empty()) return;
  edges_ = price_edges([&](EdgeId id) { return entry_of(id); });
  profile_ = profile_with(edges_);
  peaks_ = find_peaks();
}

PartAccount Accountant::account_of_edge(EdgeId id, const EdgeCosts::Entry& entry) const {
  PartAccount account{.totals = {}, .communication_seconds = entry.seconds};
  if (entry.value_seconds + entry.gradient_seconds == 0) return account;
  const StepGraph::Link edge = step_.edges[id];
  const EdgeCosts& costs = model_.edge_costs(edge.kind);
  account.totals = costs.totals_of(entry);
  for (const EdgeCosts::RepeatedResharding& resharding : costs.reshardings(
           strategies_[edge.source], strategies_[edge.reader], slower_.limits_of(id))) {
    count_bytes(resharding.transfers, resharding.count, model_.network(), account);
  }
  return account;
}

std::vector<Accountant::AccountOfPart> Accountant::accounts_of(std::size_t run) const {
  Tally nodes;
  for (const NodeId node : nodes_of_run(step_, run)) {
    nodes.add({step_.nodes[node].kind, strategies_[node], step_.part_of(node),
               key_if_alone(step_.crossings.contains(node), node)},
              node);
  }
  std::map<std::uint32_t, PartAccount> parts;
  const auto micro_batches = static_cast<double>(model_.deployment().micro_batches);
  for (const auto& [node, count] : nodes.classes()) {
    const Candidate& chosen = model_.candidate_of(node, strategies_[node]);
    parts[step_.part_of(node)].model_flops +=
        count * micro_batches * model_flops(step_.kind_of(node));
    for (const PartShare& share : shares_of_node(model_, node, chosen)) {
      parts[share.part].add(account_of_share(share, chosen, model_.network()), count);
    }
  }
  const PricedEdges& edges = edges_[run - runs_.first];
  for (std::size_t i = 0; i < edges.classes.size(); ++i) {
    const auto [id, count] = edges.classes[i];
    parts[step_.part_of(step_.edges[id].reader)].add(account_of_edge(id, edges.entries[i]), count);
  }
  std::vector<AccountOfPart> accounts;
  accounts.reserve(parts.size());
  for (const auto& [part, account] : parts) accounts.push_back({part, account});
  return accounts;
}

const std::vector<PartAccount>& Accountant::accounts() const {
  if (!accounts_.empty()) return accounts_;
  accounts_.resize(model_.deployment().schedule().part_count());
  for (const auto& [part, account] : share_out_and_join(
           run_count_of(step_), ranks_, [&](std::size_t run) { return accounts_of(run); })) {
    accounts_[part].add(account);
  }
  return accounts_;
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
  for_each_live_range(edges_, [&](NodeId, const auto& live_range, Bytes bytes) {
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
  for_each_live_range(edges_, [&](NodeId node, const auto& live_range, Bytes bytes) {
    if (live_range.begin <= point && point < live_range.end) held[node] += bytes;
  });
  return held;
}

}  // namespace shardwright
