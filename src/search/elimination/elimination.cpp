#include "search/elimination/elimination.h"

#include <algorithm>
#include <numeric>

#include "search/presolve/shapes.h"

namespace shardwright {

Elimination::Elimination(EliminationOrder order, std::size_t entries_to_add)
    : order_(std::move(order)),
      positions_(order_.sizes.size()),
      buckets_(order_.sizes.size(), kNoTable),
      last_leaves_(order_.sizes.size()) {
  std::iota(positions_.begin(), positions_.end(), order_.nodes.size());
  for (std::uint32_t i = 0; i < order_.nodes.size(); ++i) positions_[order_.nodes[i]] = i;
  values_.reserve(entries_to_add + order_.entries_made + kPadding);
  for (NodeId node = 0; node < order_.sizes.size(); ++node) {
    scope_ = {node};
    link_table();
  }
  values_.resize(value_count_ + kPadding);
}

void Elimination::run() {
  for (const NodeId node : order_.nodes) eliminate(node);
}

std::size_t Elimination::entry_count(std::span<const NodeId> scope) const {
  std::size_t entries = 1;
  for (const NodeId node : scope) entries *= order_.sizes[node];
  return entries;
}

void Elimination::sort_scope() {
  std::ranges::sort(scope_, {}, [&](NodeId node) { return positions_[node]; });
  scope_.erase(std::unique(scope_.begin(), scope_.end()), scope_.end());
}

// Makes room for a new table over `scope_`. This may invalidate pointers to earlier tables.
double* Elimination::begin_table() {
  const std::size_t needed = value_count_ + entry_count(scope_) + kPadding;
  constexpr std::size_t kStride = 1024;  // Growing by this much at a time keeps resizing rare.
  if (needed > values_.size()) {
    values_.resize(std::max(needed, std::min(needed + kStride, values_.capacity())));
  }
  return &values_[value_count_];
}

// Puts the new table in the bucket of its first node.
void Elimination::link_table() {
  std::uint32_t& bucket = buckets_[scope_.front()];
  tables_.push_back({value_count_, static_cast<std::uint32_t>(nodes_.size()),
                     static_cast<std::uint32_t>(scope_.size()), bucket});
  bucket = static_cast<std::uint32_t>(tables_.size() - 1);
  for (const NodeId node : scope_) nodes_.push_back(node);
  value_count_ += entry_count(scope_);
}

std::uint32_t Elimination::table_with_same_scope() const {
  if (scope_.size() == 1) return scope_.front();
  std::uint32_t id = buckets_[scope_.front()];
  while (id != kNoTable && !std::ranges::equal(scope_of(tables_[id]), scope_)) {
    id = tables_[id].next_in_bucket;
  }
  return id;
}

// Adds the new table to an existing one over the same nodes, and returns true. If there is none,
// links it as a table of its own.
bool Elimination::merge_or_link_table() {
  const double* values = &values_[value_count_];
  if (scope_.empty()) {
    constant_ += *values;
    return true;
  }
  const std::uint32_t existing = table_with_same_scope();
  if (existing == kNoTable) {
    link_table();
    return false;
  }
  double* sums = &values_[tables_[existing].first_value];
  const std::size_t entries = entry_count(scope_);
  for (std::size_t i = 0; i < entries; ++i) sums[i] += values[i];
  if (scope_.size() == 2) ++counts_.edge;
  return true;
}

// Calls `visit(length)` for each row of the new table, that is, each run of entries along its first
// node. `rows_` then points at the matching entries of the tables that go into it.
void Elimination::step_through_rows(std::size_t table_count, const auto& visit) {
  for (std::size_t t = 0; t < table_count; ++t) rows_[t].stride = scope_.empty() ? 0 : strides_[t];
  const Strategy length = scope_.empty() ? 1 : order_.sizes[scope_.front()];
  counters_.assign(scope_.size(), 0);
  for (;;) {
    visit(length);
    std::size_t axis = 1;
    for (; axis < scope_.size(); ++axis) {
      const std::size_t* strides = &strides_[axis * table_count];
      if (++counters_[axis] < order_.sizes[scope_[axis]]) {
        for (std::size_t t = 0; t < table_count; ++t) rows_[t].first += strides[t];
        break;
      }
      for (std::size_t t = 0; t < table_count; ++t) {
        rows_[t].first -= strides[t] * (counters_[axis] - 1);
      }
      counters_[axis] = 0;
    }
    if (axis >= scope_.size()) return;
  }
}

void Elimination::add_table(std::span<const Factors::Axis> axes, std::span<const double> values) {
  scope_.clear();
  for (const Factors::Axis& axis : axes) {
    if (order_.sizes[axis.node] > 1) scope_.push_back(axis.node);
  }
  sort_scope();
  strides_.resize(scope_.size());
  std::size_t stride = 1;
  for (const Factors::Axis& axis : axes) {
    const auto place = std::ranges::find(scope_, axis.node);
    if (place != scope_.end()) strides_[place - scope_.begin()] = stride;
    stride *= axis.size;
  }
  double* out = begin_table();
  rows_.assign(1, {values.data(), 0});
  step_through_rows(1, [&](Strategy length) {
    for (std::size_t i = 0; i < length; ++i) *out++ = rows_[0].first[i * rows_[0].stride];
  });
  merge_or_link_table();
}

void Elimination::eliminate(NodeId node) {
  scope_.clear();
  std::size_t table_count = 0;
  for (std::uint32_t id = buckets_[node]; id != kNoTable; id = tables_[id].next_in_bucket) {
    const auto others = scope_of(tables_[id]).subspan(1);
    scope_.insert(scope_.end(), others.begin(), others.end());
    ++table_count;
  }
  sort_scope();
  double* out = begin_table();

  rows_.clear();
  strides_.assign(scope_.size() * table_count, 0);
  for (std::uint32_t id = buckets_[node]; id != kNoTable; id = tables_[id].next_in_bucket) {
    std::size_t stride = order_.sizes[node];
    std::size_t axis = 0;
    for (const NodeId other : scope_of(tables_[id]).subspan(1)) {
      while (scope_[axis] != other) ++axis;
      strides_[axis * table_count + rows_.size()] = stride;
      stride *= order_.sizes[other];
    }
    rows_.push_back({&values_[tables_[id].first_value], 0});
  }
  step_through_rows(table_count, [&](Strategy length) {
    kernels_.least_sums(rows_.data(), table_count, order_.sizes[node], length, out);
    out += length;
  });
  const bool was_merged = merge_or_link_table();
  count(node, was_merged);
}

// Counts the elimination of `node`, whose neighbours are in `scope_`.
void Elimination::count(NodeId node, bool are_neighbours_joined) {
  const EliminationShape shape = shape_of(node, scope_, are_neighbours_joined);
  ++(counts_.*shape);
  if (scope_.size() == 1) last_leaves_[scope_.front()] = shape;
  // A node without neighbours was the last of its component. So the leaf that was last eliminated
  // into it is counted again, as a `two_nodes` elimination.
  if (scope_.empty() && last_leaves_[node] != nullptr) {
    --(counts_.*last_leaves_[node]);
    ++counts_.two_nodes;
  }
}

Factors Elimination::remainder(NodeId offset) const {
  Factors remainder;
  std::vector<Factors::Axis> axes;
  for (const Entry& table : tables_) {
    const NodeId first = scope_of(table).front();
    if (order_.sizes[first] == 1 || positions_[first] < order_.nodes.size()) continue;
    axes.clear();
    for (const NodeId node : scope_of(table)) axes.push_back({node - offset, order_.sizes[node]});
    const std::span<double> values = remainder.add(axes);
    std::copy_n(&values_[table.first_value], values.size(), values.begin());
  }
  return remainder;
}

void Elimination::choose(std::span<Strategy> strategies) const {
  std::vector<double> sums;
  for (auto node = order_.nodes.rbegin(); node != order_.nodes.rend(); ++node) {
    sums.assign(order_.sizes[*node], 0);
    for (std::uint32_t id = buckets_[*node]; id != kNoTable; id = tables_[id].next_in_bucket) {
      const double* row = &values_[tables_[id].first_value];
      std::size_t stride = sums.size();
      for (const NodeId other : scope_of(tables_[id]).subspan(1)) {
        row += stride * strategies[other];
        stride *= order_.sizes[other];
      }
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += row[i];
    }
    strategies[*node] = static_cast<Strategy>(std::ranges::min_element(sums) - sums.begin());
  }
}

}  // namespace shardwright
