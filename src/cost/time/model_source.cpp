#include "cost/time/model_source.h"

#include <tbb/parallel_for.h>

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "cost/time/node_totals.h"
#include "cost/time/step_time.h"

namespace shardwright {
namespace {

class SubgraphBuilder {
 public:
  SubgraphBuilder(const TimeModel& model, const ModelSource& source)
      : model_(model),
        step_(model.step()),
        source_(source),
        limits_(source.variation().limits),
        memory_limit_(source.variation().memory_limit.value_or(model.deployment().memory_limit)) {
    problem_.step_count = step_.step_count + limits_.objectives.size();
    problem_.memory_limit = memory_limit_;
    if (limits_.objectives.empty()) return;
    problem_.memory_limit = std::max(counts_memory() ? memory_limit_ : 0, limits_.most);
  }

  Problem run(const Subgraph& subgraph) {
    for (const NodeId node : subgraph.nodes) {
      problem_.node_count() < subgraph.charged_count ? add_node(node) : add_free_node(node);
    }
    for (const Subgraph::Link& link : subgraph.edges) add_edge(link);
    return std::move(problem_);
  }

 private:
  enum class Content : std::uint8_t { constant, node_costs, node_bytes, edge_costs, edge_bytes };
  // The second field is a node's kind or an edge's variant. The third tells its tables apart.
  using TableKey = std::pair<std::pair<Content, KindId>, std::array<std::int64_t, 3>>;

  template <class What>
  static std::array<std::int64_t, 3> key_of(const LiveRange<What>& live_range) {
    const int variant = 2 * static_cast<int>(live_range.when) +
                        (live_range.kind == MemoryKind::activations ? 1 : 0);
    return {static_cast<std::int64_t>(live_range.what), variant, live_range.count};
  }

  bool counts_memory() const { return memory_limit_ != kNoMemoryLimit; }

  // Without stages, the plain sum has terms of its own, which round as the first release's did.
  std::optional<Totals> weights_of(const Objective& objective, std::uint32_t part) const {
    if (!objective.empty()) return objective[part];
    if (step_.part_starts.empty()) return std::nullopt;
    return plain_weights(model_.deployment().schedule());
  }

  // Interns the result of `make` the first time that it is asked for.
  TableId table(const TableKey& key, const auto& make) {
    const auto [entry, is_new] = tables_.try_emplace(key);
    if (is_new) entry->second = problem_.tables.intern(make());
    return entry->second;
  }

  TableId node_table(NodeId node, Content content, std::array<std::int64_t, 3> key,
                     const auto& value_of) {
    const KindId kind = step_.nodes[node].kind;
    return table({{content, kind}, key}, [&] {
      const CandidateList candidates = model_.candidates(kind);
      std::vector<std::int64_t> values;
      for (const Strategy strategy : source_.offered(kind)) {
        values.push_back(value_of(candidates[strategy]));
      }
      return values;
    });
  }

  TableId constant_table(NodeId node, std::int64_t value) {
    return node_table(node, Content::constant, {value}, [&](const Candidate&) { return value; });
  }

  TableId node_costs(NodeId node, const Objective& objective, Cost most) {
    const std::optional<Totals> own = weights_of(objective, step_.part_of(node));
    // A node that reaches into other parts is priced by their weights too, and shares no table.
    const std::int64_t owner = step_.crossings.contains(node) ? ++unshared_count_ : 0;
    return node_table(
        node, Content::node_costs, {weights_.intern(own), owner, most}, [&](const Candidate& one) {
          double seconds = own ? 0 : one.compute_seconds + one.communication_seconds;
          if (own) {
            for (const PartShare& share : shares_of_node(model_, node, one)) {
              seconds += weighted_sum(weights_of(objective, share.part).value(), share.totals);
            }
          }
          return std::min(to_cost(seconds), most);
        });
  }

  void add_free_node(NodeId node) { problem_.node_costs.push_back(constant_table(node, 0)); }

  void add_node(NodeId node) {
    const NodeId id = problem_.node_count();
    problem_.node_costs.push_back(node_costs(node, source_.variation().objective, kForbidden));
    TimePoint point = step_.step_count;
    for (const Objective& objective : limits_.objectives) {
      problem_.node_memory.push_back(
          {id, point, point + 1, node_costs(node, objective, limits_.most + 1)});
      ++point;
    }
    if (node == 0 && !limits_.objectives.empty()) even_out_limits(id);
    if (!counts_memory()) return;
    for (const auto& live_range : step_.node_ranges[node]) {
      const TableId bytes = node_table(node, Content::node_bytes, key_of(live_range),
                                       [&](auto& one) { return bytes_held(one, live_range); });
      problem_.node_memory.push_back({id, live_range.begin, live_range.end, bytes});
    }
  }

  // A problem has one limit for all time points. The first node fills up those with a lower one.
  void even_out_limits(NodeId id) {
    const Bytes limit = problem_.memory_limit;
    problem_.node_memory.push_back(
        {id, step_.step_count, problem_.step_count, constant_table(0, limit - limits_.most)});
    if (!counts_memory()) return;
    problem_.node_memory.push_back(
        {id, 0, step_.step_count, constant_table(0, limit - memory_limit_)});
  }

  TableId edge_table(std::uint32_t variant, Content content, std::array<std::int64_t, 3> key,
                     const auto& value_of) {
    return table({{content, variant}, key}, [&] {
      if (std::exchange(priced_variant_, variant) != variant) {
        const auto& [kind, range] = edge_variants_[variant];
        const EdgeKind& ends = step_.edge_kinds[kind];
        entries_ = model_.edge_costs(kind).among(source_.offered(ends.source),
                                                 source_.offered(ends.reader), range);
      }
      std::vector<std::int64_t> values(entries_.size());
      std::ranges::transform(entries_, values.begin(), value_of);
      return values;
    });
  }

  TableId edge_costs(const StepGraph::Link& edge, std::uint32_t variant, const Objective& objective,
                     Cost most) {
    const std::optional<Totals> weights = weights_of(objective, step_.part_of(edge.reader));
    std::optional<EdgeCosts::Rates> rates;
    if (weights) rates = model_.edge_costs(edge.kind).rates_under(*weights);
    return edge_table(
        variant, Content::edge_costs, {weights_.intern(weights), most}, [&](const auto& entry) {
          return std::min(to_cost(rates ? rates->seconds_of(entry) : entry.seconds), most);
        });
  }

  void add_edge(const Subgraph::Link& link) {
    const StepGraph::Link& edge = step_.edges[link.id];
    const auto id = static_cast<EdgeId>(problem_.edges.size());
    const Variation& variation = source_.variation();
    const std::uint32_t variant =
        edge_variants_.intern({edge.kind, variation.peak_ranges.of(link.id)});
    problem_.edges.push_back(
        {link.first, link.second, edge_costs(edge, variant, variation.objective, kForbidden)});
    TimePoint point = step_.step_count;
    for (const Objective& objective : limits_.objectives) {
      problem_.edge_memory.push_back(
          {id, point, point + 1, edge_costs(edge, variant, objective, limits_.most + 1)});
      ++point;
    }
    if (!counts_memory()) return;
    for (const auto& live_range : step_.edge_ranges[link.id]) {
      const TableId bytes = edge_table(variant, Content::edge_bytes, key_of(live_range),
                                       [&](auto& entry) { return entry.bytes_held(live_range); });
      problem_.edge_memory.push_back({id, live_range.begin, live_range.end, bytes});
    }
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const ModelSource& source_;
  const ObjectiveLimits& limits_;
  Bytes memory_limit_;
  Interner<std::optional<Totals>> weights_;
  std::int64_t unshared_count_ = 0;
  // Edges of one kind share their tables if they offer the same paths.
  Interner<std::pair<KindId, PeakRange>> edge_variants_;
  // The entries of the latest variant are kept, since all of an edge's tables are made from them.
  std::optional<std::uint32_t> priced_variant_;
  std::vector<EdgeCosts::Entry> entries_;
  std::map<TableKey, TableId> tables_;
  Problem problem_;
};

}  // namespace

Cost to_cost(double seconds) {
  if (std::isinf(seconds)) return kForbidden;
  return static_cast<Cost>(std::min(seconds, kLongestSeconds) / kSecondsPerCost);
}

ModelSource::ModelSource(const TimeModel& model, Variation variation)
    : model_(model), variation_(std::move(variation)), offered_(model.step().node_kinds.size()) {}

const std::vector<Strategy>& ModelSource::offered(KindId kind) const {
  return offered_[kind].get([&] {
    if (variation_.filter) return variation_.filter(kind);
    std::vector<Strategy> all(model_.strategy_count(kind));
    std::iota(all.begin(), all.end(), 0);
    return all;
  });
}

std::vector<Strategy> ModelSource::in_model(std::vector<Strategy> strategies) const {
  for (NodeId node = 0; variation_.filter && node < strategies.size(); ++node) {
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
    problems[i] = SubgraphBuilder(model_, *this).run(subgraphs[i]);
  });
  return problems;
}

}  // namespace shardwright
