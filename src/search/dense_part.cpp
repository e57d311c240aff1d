#include "search/dense_part.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

template <class Real>
Real to_real(Cost cost) {
  return cost == kForbidden ? kInfinity : static_cast<Real>(cost);
}

}  // namespace

DensePart::Arc DensePart::Arc::reversed(NodeId source) const {
  const std::size_t size = std::size_t{height} * width;
  const std::size_t other_way_up = is_reversed ? first_entry - size : first_entry + size;
  return {other_way_up, width, height, source, edge, slot, !is_reversed, holds_memory};
}

DensePart::DensePart(const Problem& problem)
    : problem_(problem),
      node_memory_(group_by_owner(problem.node_memory, problem.node_count())),
      edge_memory_(group_by_owner(problem.edge_memory, problem.edges.size())) {
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    const Strategy count = problem.strategy_count(node);
    first_strategies_.push_back(first_strategies_.back() + count);
    padded_starts_.push_back(padded_starts_.back() + padded(count));
    greatest_padded_width_ = std::max(greatest_padded_width_, padded(count));
  }
  run_rounded_down([&] { convert_tables(); });
}

void DensePart::convert_tables() {
  boost::unordered_flat_map<std::pair<TableId, Strategy>, std::size_t> converted;
  const auto convert = [&](TableId table, const Edge& edge) {
    const auto [entry, is_new] = converted.try_emplace({table, strategy_count(edge.first)});
    if (is_new) entry->second = add_matrix(table, edge);
    return entry->second;
  };
  std::vector<std::size_t> first_entries;
  for (const Edge& edge : problem_.edges) first_entries.push_back(convert(edge.costs, edge));
  memory_entries_ = Groups<std::size_t>(problem_.edges.size(), [&](const auto& add) {
    for (const MemoryTerm& term : problem_.edge_memory) {
      add(term.owner, convert(term.bytes, problem_.edges[term.owner]));
    }
  });
  matrices_.resize(matrices_.size() + kPadding);
  matrices_.shrink_to_fit();
  link_arcs(first_entries);
}

std::size_t DensePart::add_matrix(TableId table, const Edge& edge) {
  const Table values = problem_.tables[table];
  const std::size_t rows = strategy_count(edge.first);
  const std::size_t columns = strategy_count(edge.second);
  const std::size_t upright = matrices_.size();
  matrices_.resize(upright + 2 * values.size());
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < columns; ++j) {
      const auto value = to_real<float>(values[i * columns + j]);
      matrices_[upright + i * columns + j] = value;
      matrices_[upright + values.size() + j * rows + i] = value;
    }
  }
  return upright;
}

// Messages are stored in the order of their edges' earlier nodes, which is the order in which a
// forward pass reads them.
void DensePart::link_arcs(std::span<const std::size_t> first_entries) {
  std::vector<std::pair<NodeId, Arc>> forward;
  for (EdgeId id = 0; id < problem_.edges.size(); ++id) {
    const Edge& edge = problem_.edges[id];
    const Arc upright{.first_entry = first_entries[id],
                      .height = strategy_count(edge.first),
                      .width = strategy_count(edge.second),
                      .target = edge.second,
                      .edge = id,
                      .holds_memory = !edge_memory_[id].empty()};
    forward.emplace_back(std::min(edge.first, edge.second),
                         edge.first < edge.second ? upright : upright.reversed(edge.first));
  }
  std::ranges::stable_sort(forward, {}, &std::pair<NodeId, Arc>::first);
  for (auto& [source, arc] : forward) {
    arc.slot = slot_count_;
    slot_count_ += padded(std::max(arc.height, arc.width)) / kPadding;
  }
  forward_arcs_ = Groups<Arc>(node_count(), [&](const auto& add) {
    for (const auto& entry : forward) add(entry.first, entry.second);
  });
  backward_arcs_ = Groups<Arc>(node_count(), [&](const auto& add) {
    for (const auto& entry : forward) add(entry.second.target, entry.second.reversed(entry.first));
  });
  slots_ = Groups<Slot>(node_count(), [&](const auto& add) {
    for (const auto& entry : forward) add(entry.second.target, entry.second.slot);
    for (const auto& entry : forward) add(entry.first, entry.second.slot);
  });
}

void DensePart::price_node(NodeId node, const MemoryPrices& prices, std::span<double> costs) const {
  std::ranges::transform(problem_.costs_of(node), costs.begin(), to_real<double>);
  for (const MemoryTerm& term : node_memory_[node]) {
    const double price = prices.of(term);
    if (price == 0) continue;
    double* cost = costs.data();
    for (const Bytes bytes : problem_.tables[term.bytes])
      *cost++ += price * static_cast<double>(bytes);
  }
}

Matrix DensePart::add_priced_memory(const Arc& arc, Strategy first, Matrix rows,
                                    const MemoryPrices& prices, Floats& scratch) const {
  const std::size_t count = std::size_t{rows.height} * rows.width;
  const std::size_t offset = std::size_t{first + (arc.is_reversed ? arc.height : 0)} * arc.width;
  const std::size_t* bytes = memory_entries_[arc.edge].data();
  for (const MemoryTerm& term : edge_memory_[arc.edge]) {
    const auto price = static_cast<float>(prices.of(term));
    const float* addend = &matrices_[*bytes++ + offset];
    if (price == 0) continue;
    scratch.resize(std::max(scratch.size(), count + kPadding));
    best_kernels().add_scaled(rows.values, price, addend, count, scratch.data());
    rows.values = scratch.data();
  }
  return rows;
}

}  // namespace shardwright
