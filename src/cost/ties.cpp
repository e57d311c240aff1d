#include "cost/ties.h"

#include <array>
#include <map>

#include "base/disjoint_sets.h"
#include "model/analysis/repetition.h"

namespace shardwright {
namespace {

using Sort = std::tuple<std::string_view, std::uint32_t, std::uint32_t>;

Sort sort_of(const Graph& graph, const TieSubject& node) {
  const Operator& op = graph.operators()[node.owner];
  return {op.type_name, node.operand, node.strategies};
}

void tie_layers(const Graph& graph, std::span<const TieSubject> nodes, DisjointSets& sets) {
  const Layers layers(graph);
  Interner<Sort> sorts;
  std::map<std::pair<Layer, std::uint32_t>, std::uint32_t> counts;
  std::map<std::array<std::uint32_t, 4>, NodeId> firsts;
  for (NodeId node = 0; node < nodes.size(); ++node) {
    if (nodes[node].owner == kNoOperator) continue;
    const std::optional<Layer>& layer = layers[nodes[node].owner];
    if (!layer) continue;
    const std::uint32_t sort = sorts.intern(sort_of(graph, nodes[node]));
    const std::uint32_t ordinal = counts[{*layer, sort}]++;
    sets.unite(
        firsts.try_emplace({layer->list, sort, ordinal, nodes[node].pins}, node).first->second,
        node);
  }
}

void tie_clones(const Graph& graph, std::span<const TieSubject> nodes, DisjointSets& sets) {
  const std::vector<OperatorId> originals = find_originals(graph);
  std::map<std::tuple<OperatorId, Sort, std::uint32_t>, NodeId> firsts;
  for (NodeId node = 0; node < nodes.size(); ++node) {
    if (nodes[node].owner == kNoOperator) continue;
    const std::tuple key(originals[nodes[node].owner], sort_of(graph, nodes[node]),
                         nodes[node].pins);
    sets.unite(firsts.try_emplace(key, node).first->second, node);
  }
}

}  // namespace

Ties::Ties(const Graph& graph, std::span<const TieSubject> nodes, const StrategySwitches& options) {
  DisjointSets sets(nodes.size());
  if (options.ties_layers) tie_layers(graph, nodes, sets);
  if (options.ties_clones) tie_clones(graph, nodes, sets);
  NodeId group_count = 0;
  for (NodeId node = 0; node < nodes.size(); ++node) {
    const NodeId first = sets.find(node);
    groups_.push_back(first == node ? group_count++ : groups_[first]);
  }
  follower_count_ = std::ssize(nodes) - group_count;
  if (follower_count_ == 0) groups_ = {};
}

std::optional<NodeId> Ties::first_breach(std::span<const Strategy> strategies) const {
  std::vector<Strategy> by_group;
  for (NodeId node = 0; node < groups_.size(); ++node) {
    if (groups_[node] == by_group.size()) by_group.push_back(strategies[node]);
    if (by_group[groups_[node]] != strategies[node]) return node;
  }
  return std::nullopt;
}

}  // namespace shardwright
