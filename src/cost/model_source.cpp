#include "cost/model_source.h"

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>

#include <map>

namespace shardwright {
namespace {

Cost to_cost(double seconds) {
  return static_cast<Cost>(std::min(seconds, kLongestSeconds) / kSecondsPerCost);
}

// The tables of one kind of edge.
struct EdgeTables {
  std::vector<Cost> costs;
  std::array<std::vector<Bytes>, kEdgeBufferCount> buffers;
};

EdgeTables tabulate(const TimeModel& model, KindId id) {
  const EdgeKind& kind = model.step().edge_kinds[id];
  const EdgePrices& prices = model.edge_prices(id);
  const std::size_t rows = model.candidates(kind.source).size();
  const std::size_t columns = model.candidates(kind.reader).size();
  EdgeTables tables;
  for (Strategy source = 0; source < rows; ++source) {
    for (Strategy reader = 0; reader < columns; ++reader) {
      const EdgePrices::Price price = prices.at(source, reader);
      tables.costs.push_back(to_cost(price.seconds));
      for (std::size_t i = 0; i < kEdgeBufferCount; ++i) {
        tables.buffers[i].push_back(price.buffers[i]);
      }
    }
  }
  return tables;
}

class ExcerptBuilder {
 public:
  ExcerptBuilder(const TimeModel& model, const std::map<KindId, EdgeTables>& edge_tables)
      : model_(model), edge_tables_(edge_tables) {}

  Problem run(const Excerpt& excerpt) {
    problem_.step_count = model_.step().step_count;
    problem_.memory_limit = model_.deployment().memory_limit;
    for (const NodeId node : excerpt.nodes) {
      add_node(model_.step().nodes[node], problem_.node_count() < excerpt.charged_count);
    }
    for (const Excerpt::Link& link : excerpt.edges) add_edge(link);
    return std::move(problem_);
  }

 private:
  enum class Content : std::uint8_t { zeros, node_costs, node_bytes, edge_costs, edge_bytes };

  // Interns the result of `make` the first time that it is asked for.
  TableId table(Content content, KindId kind, std::uint32_t detail, const auto& make) {
    const auto [entry, is_new] = tables_.try_emplace({content, kind, detail});
    if (is_new) entry->second = problem_.tables.intern(make());
    return entry->second;
  }

  TableId node_table(Content content, KindId kind, std::uint32_t detail, const auto& value_of) {
    return table(content, kind, detail, [&] {
      std::vector<std::int64_t> values;
      std::ranges::transform(model_.candidates(kind), std::back_inserter(values), value_of);
      return values;
    });
  }

  void add_node(const StepGraph::Node& node, bool is_charged) {
    const NodeId id = problem_.node_count();
    problem_.node_costs.push_back(node_table(
        is_charged ? Content::node_costs : Content::zeros, node.kind, 0, [&](const Candidate& one) {
          return is_charged ? to_cost(one.compute_seconds + model_.communication_seconds(one)) : 0;
        }));
    if (!is_charged) return;
    for (const auto& holding : node.holdings) {
      const TableId bytes = node_table(Content::node_bytes, node.kind, holding.what,
                                       [&](auto& one) { return bytes_held(one, holding.what); });
      problem_.node_memory.push_back({id, holding.begin, holding.end, bytes});
    }
  }

  void add_edge(const Excerpt::Link& link) {
    const StepGraph::Link& edge = model_.step().edges[link.id];
    const EdgeTables& tables = edge_tables_.at(edge.kind);
    const auto id = static_cast<EdgeId>(problem_.edges.size());
    problem_.edges.push_back(
        {link.first, link.second,
         table(Content::edge_costs, edge.kind, 0, [&] { return Table(tables.costs); })});
    for (const auto& holding : edge.holdings) {
      const auto buffer = static_cast<std::uint32_t>(holding.what);
      const TableId bytes = table(Content::edge_bytes, edge.kind, buffer,
                                  [&] { return Table(tables.buffers[buffer]); });
      problem_.edge_memory.push_back({id, holding.begin, holding.end, bytes});
    }
  }

  const TimeModel& model_;
  const std::map<KindId, EdgeTables>& edge_tables_;
  std::map<std::tuple<Content, KindId, std::uint32_t>, TableId> tables_;
  Problem problem_;
};

}  // namespace

Skeleton ModelSource::skeleton() const {
  const StepGraph& step = model_.step();
  Skeleton skeleton{static_cast<NodeId>(step.nodes.size()),
                    {},
                    step.step_count,
                    model_.deployment().memory_limit};
  for (const StepGraph::Link& edge : step.edges) {
    skeleton.edges.push_back({edge.source, edge.reader});
  }
  return skeleton;
}

std::vector<Problem> ModelSource::build(std::span<const Excerpt> excerpts) const {
  std::map<KindId, EdgeTables> edge_tables;
  for (const Excerpt& excerpt : excerpts) {
    for (const Excerpt::Link& link : excerpt.edges) {
      edge_tables.try_emplace(model_.step().edges[link.id].kind);
    }
  }
  tbb::parallel_for_each(edge_tables,
                         [&](auto& entry) { entry.second = tabulate(model_, entry.first); });
  std::vector<Problem> problems(excerpts.size());
  tbb::parallel_for(std::size_t{0}, excerpts.size(), [&](std::size_t i) {
    problems[i] = ExcerptBuilder(model_, edge_tables).run(excerpts[i]);
  });
  return problems;
}

}  // namespace shardwright
