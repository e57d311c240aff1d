#include "cost/time/model_source.h"

#include <tbb/parallel_for.h>

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace shardwright {
namespace {

Cost to_cost(double seconds) {
  if (std::isinf(seconds)) return kForbidden;
  return static_cast<Cost>(std::min(seconds, kLongestSeconds) / kSecondsPerCost);
}

class SubgraphBuilder {
 public:
  SubgraphBuilder(const TimeModel& model, const ModelSource& source, Bytes memory_limit,
                  MemoryPenalty penalty)
      : model_(model), source_(source), penalty_(penalty) {
    problem_.step_count = model_.step().step_count;
    problem_.memory_limit = memory_limit;
  }

  Problem run(const Subgraph& subgraph) {
    for (const NodeId node : subgraph.nodes) {
      add_node(model_.step().nodes[node], problem_.node_count() < subgraph.charged_count);
    }
    for (const Subgraph::Link& link : subgraph.edges) add_edge(link);
    return std::move(problem_);
  }

 private:
  enum class Content : std::uint8_t { zeros, node_costs, node_bytes, edge_costs, edge_bytes };
  // The second field is a node's kind or an edge's variant.
  using TableKey = std::tuple<Content, KindId, std::uint32_t, When>;

  bool counts_memory() const { return problem_.memory_limit != kNoMemoryLimit; }

  // The live ranges that the penalty applies to.
  template <class What>
  std::vector<LiveRange<What>> penalised(const std::vector<LiveRange<What>>& live_ranges) const {
    std::vector<LiveRange<What>> found;
    if (penalty_.cost_per_byte == 0) return found;
    std::ranges::copy_if(live_ranges, std::back_inserter(found), [&](const auto& live_range) {
      return live_range.begin <= penalty_.point && penalty_.point < live_range.end;
    });
    return found;
  }

  // Nodes or edges of one kind share a table of costs if they hold the same things.
  template <class What>
  std::uint32_t id_of_contents(const std::vector<LiveRange<What>>& live_ranges) {
    std::vector<std::pair<std::uint32_t, When>> contents;
    for (const auto& one : live_ranges) {
      contents.emplace_back(static_cast<std::uint32_t>(one.what), one.when);
    }
    return penalised_contents_.intern(std::move(contents));
  }

  Cost cost_with_penalty(double seconds, Bytes bytes) const {
    const double penalty = penalty_.cost_per_byte * static_cast<double>(bytes);
    return add_costs(to_cost(seconds),
                     static_cast<Cost>(std::min(penalty, kLongestSeconds / kSecondsPerCost)));
  }

  // Interns the result of `make` the first time that it is asked for.
  TableId table(const TableKey& key, const auto& make) {
    const auto [entry, is_new] = tables_.try_emplace(key);
    if (is_new) entry->second = problem_.tables.intern(make());
    return entry->second;
  }

  TableId node_table(const TableKey& key, const auto& value_of) {
    return table(key, [&] {
      const KindId kind = std::get<1>(key);
      const std::vector<Candidate>& candidates = model_.candidates(kind);
      std::vector<std::int64_t> values;
      for (const Strategy strategy : source_.offered(kind))
        values.push_back(value_of(candidates[strategy]));
      return values;
    });
  }

  void add_node(const StepGraph::Node& node, bool is_charged) {
    const NodeId id = problem_.node_count();
    const auto held = penalised(node.live_ranges);
    const Content content = is_charged ? Content::node_costs : Content::zeros;
    problem_.node_costs.push_back(node_table(
        {content, node.kind, id_of_contents(held), When::always}, [&](const Candidate& one) {
          if (!is_charged) return Cost{0};
          Bytes bytes = 0;
          for (const auto& live_range : held) bytes += bytes_held(one, live_range);
          return cost_with_penalty(one.compute_seconds + one.communication_seconds, bytes);
        }));
    if (!is_charged || !counts_memory()) return;
    for (const auto& live_range : node.live_ranges) {
      const TableId bytes =
          node_table({Content::node_bytes, node.kind, live_range.what, live_range.when},
                     [&](auto& one) { return bytes_held(one, live_range); });
      problem_.node_memory.push_back({id, live_range.begin, live_range.end, bytes});
    }
  }

  TableId edge_table(const TableKey& key, const auto& value_of) {
    return table(key, [&] {
      const std::uint32_t variant = std::get<1>(key);
      if (std::exchange(priced_variant_, variant) != variant) {
        const auto& [kind, range] = edge_variants_[variant];
        const EdgeKind& ends = model_.step().edge_kinds[kind];
        entries_ = model_.edge_costs(kind).among(source_.offered(ends.source),
                                                 source_.offered(ends.reader), range);
      }
      std::vector<std::int64_t> values(entries_.size());
      std::ranges::transform(entries_, values.begin(), value_of);
      return values;
    });
  }

  void add_edge(const Subgraph::Link& link) {
    const StepGraph::Link& edge = model_.step().edges[link.id];
    const auto id = static_cast<EdgeId>(problem_.edges.size());
    const std::uint32_t variant =
        edge_variants_.intern({edge.kind, source_.peak_ranges().of(link.id)});
    const auto held = penalised(edge.live_ranges);
    const TableId costs = edge_table(
        {Content::edge_costs, variant, id_of_contents(held), When::always}, [&](auto& entry) {
          Bytes bytes = 0;
          for (const auto& live_range : held) bytes += entry.bytes_held(live_range);
          return cost_with_penalty(entry.seconds, bytes);
        });
    problem_.edges.push_back({link.first, link.second, costs});
    if (!counts_memory()) return;
    for (const auto& live_range : edge.live_ranges) {
      const TableId bytes =
          edge_table({Content::edge_bytes, variant, static_cast<std::uint32_t>(live_range.what),
                      live_range.when},
                     [&](auto& entry) { return entry.bytes_held(live_range); });
      problem_.edge_memory.push_back({id, live_range.begin, live_range.end, bytes});
    }
  }

  const TimeModel& model_;
  const ModelSource& source_;
  MemoryPenalty penalty_;
  Interner<std::vector<std::pair<std::uint32_t, When>>> penalised_contents_;
  // Edges of one kind share their tables if they offer the same paths.
  Interner<std::pair<KindId, PeakRange>> edge_variants_;
  // The entries of the latest variant are kept, since all of an edge's tables are made from them.
  std::optional<std::uint32_t> priced_variant_;
  std::vector<EdgeCosts::Entry> entries_;
  std::map<TableKey, TableId> tables_;
  Problem problem_;
};

}  // namespace

ModelSource::ModelSource(const TimeModel& model, Bytes memory_limit, StrategyFilter filter)
    : model_(model),
      memory_limit_(memory_limit),
      filter_(std::move(filter)),
      offered_(model.step().node_kinds.size()) {}

const std::vector<Strategy>& ModelSource::offered(KindId kind) const {
  return offered_[kind].get([&] {
    if (filter_) return filter_(kind);
    std::vector<Strategy> all(model_.candidates(kind).size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  });
}

std::vector<Strategy> ModelSource::in_model(std::vector<Strategy> strategies) const {
  for (NodeId node = 0; filter_ && node < strategies.size(); ++node) {
    strategies[node] = offered(model_.step().nodes[node].kind).at(strategies[node]);
  }
  return strategies;
}

Topology ModelSource::topology() const {
  const StepGraph& step = model_.step();
  Topology topology{static_cast<NodeId>(step.nodes.size()), {}, step.edge_kinds.size()};
  for (const StepGraph::Link& edge : step.edges) {
    topology.edges.push_back({edge.source, edge.reader});
  }
  // A held tensor comes right after the kernel that makes it, or else before the first that reads
  // it.
  topology.sweep_order.assign(step.nodes.size(), 2 * step.kernel_count);
  for (NodeId kernel = 0; kernel < step.kernel_count; ++kernel)
    topology.sweep_order[kernel] = 2 * kernel + 1;
  for (const StepGraph::Link& edge : step.edges) {
    const NodeId held = std::max(edge.source, edge.reader);
    if (held < step.kernel_count) continue;
    topology.sweep_order[held] = std::min(
        topology.sweep_order[held], held == edge.reader ? 2 * edge.source + 2 : 2 * edge.reader);
  }
  return topology;
}

std::vector<Problem> ModelSource::build(std::span<const Subgraph> subgraphs) const {
  std::vector<Problem> problems(subgraphs.size());
  tbb::parallel_for(std::size_t{0}, subgraphs.size(), [&](std::size_t i) {
    problems[i] = SubgraphBuilder(model_, *this, memory_limit_, penalty_).run(subgraphs[i]);
  });
  return problems;
}

Cost rounded_cost_of(const TimeModel& model, std::span<const Strategy> strategies) {
  Cost cost = 0;
  for (NodeId node = 0; node < strategies.size(); ++node) {
    const Candidate& chosen = model.candidates_of(node)[strategies[node]];
    cost = add_costs(cost, to_cost(chosen.compute_seconds + chosen.communication_seconds));
  }
  for (const StepGraph::Link& edge : model.step().edges) {
    const EdgeCosts& costs = model.edge_costs(edge.kind);
    cost = add_costs(cost,
                     to_cost(costs.at(strategies[edge.source], strategies[edge.reader]).seconds));
  }
  return cost;
}

}  // namespace shardwright
