#include "cost/time/ram_estimate.h"

namespace shardwright {

double ram_for_graph(std::size_t operator_count, int rank_count) {
  constexpr double kBytesOnEveryRank = 60;
  constexpr double kBytesOnOneRank = 280;
  return (kBytesOnEveryRank + kBytesOnOneRank / rank_count) * static_cast<double>(operator_count);
}

double ram_for_search(const ModelSource& source, std::size_t region_count, int rank_count) {
  constexpr double kBytesPerEdge = 1000;
  constexpr double kBytesPerMessageEntry = 16;
  constexpr double kBytesPerTableEntry = 12;
  const StepGraph& step = source.model().step();
  const bool has_memory = source.variation().memory_limit != kNoMemoryLimit;
  std::vector<std::size_t> uses(step.edge_kinds.size());
  std::vector<std::size_t> table_counts(uses.size(), 1);
  double bytes = 0;
  for (EdgeId id = 0; id < step.edges.size(); ++id) {
    const StepGraph::Link edge = step.edges[id];
    const EdgeKind& kind = step.edge_kinds[edge.kind];
    const auto rows = static_cast<double>(source.offered(kind.source).size());
    const auto columns = static_cast<double>(source.offered(kind.reader).size());
    bytes += kBytesPerEdge + kBytesPerMessageEntry * std::max(rows, columns);
    // Each region has its own copy of the tables that it needs.
    if (++uses[edge.kind] > region_count) continue;
    if (has_memory && uses[edge.kind] == 1) table_counts[edge.kind] += step.edge_ranges[id].size();
    bytes += kBytesPerTableEntry * static_cast<double>(table_counts[edge.kind]) * rows * columns;
  }
  const auto sharers = static_cast<double>(std::min<std::size_t>(region_count, rank_count));
  return ram_for_graph(source.model().graph().operators().size(), rank_count) + bytes / sharers;
}

}  // namespace shardwright
