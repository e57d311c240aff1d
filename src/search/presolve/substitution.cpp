#include "search/presolve/substitution.h"

#include <array>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

namespace shardwright {
namespace {

// A table whose entry (i, j) is rows[i] + columns[j].
struct Separation {
  TableId rows = 0;
  TableId columns = 0;
};

// Operations on tables, each worked out once for the same operands. Real problems repeat a few
// tables thousands of times.
class TableAlgebra {
 public:
  TableAlgebra(const TablePool& old_tables, const TablePool& maps)
      : old_tables_(old_tables), maps_(maps) {
    tables_.reserve(2 * old_tables.entry_count());  // Unused capacity takes no RAM.
  }

  const TablePool& tables() const { return tables_; }
  TablePool release_tables() { return std::move(tables_); }

  // Entry i is old[map[i]].
  TableId pick(TableId old, TableId map) {
    return remember({kPick, old, map}, [&] {
      for (const auto i : maps_[map]) values_.push_back(old_tables_[old][i]);
    });
  }

  // An old edge's table, seen through the maps of its two ends.
  enum View : std::uint8_t { kUpright, kTransposed, kDiagonal };
  TableId pick_pairs(TableId old, Strategy columns, TableId first, TableId second, View view) {
    return remember({view, old, columns, first, second}, [&] {
      const Table table = old_tables_[old];
      const Table rows_of = maps_[first];
      const Table columns_of = maps_[second];
      values_.resize(rows_of.size() * (view == kDiagonal ? 1 : columns_of.size()));
      Cost* out = values_.data();
      const auto take = [&](auto row, auto column) { *out++ = table[row * columns + column]; };
      if (view == kDiagonal) {
        for (std::size_t i = 0; i < rows_of.size(); ++i) take(rows_of[i], columns_of[i]);
      } else if (view == kUpright) {
        for (const auto row : rows_of) {
          for (const auto column : columns_of) take(row, column);
        }
      } else {
        for (const auto column : columns_of) {
          for (const auto row : rows_of) take(row, column);
        }
      }
    });
  }

  TableId sum(TableId a, TableId b) {
    return remember({kSum, a, b}, [&] {
      std::ranges::transform(tables_[a], tables_[b], std::back_inserter(values_), add_costs);
    });
  }

  std::optional<Separation> separate(TableId table, Strategy columns) {
    const auto [entry, is_new] = separations_.try_emplace({table, columns});
    if (is_new) entry->second = find_separation(table, columns);
    return entry->second;
  }

 private:
  enum Operation : std::uint8_t { kPick = kDiagonal + 1, kSum };
  using Key = std::array<std::uint32_t, 5>;

  TableId remember(const Key& key, const auto& fill_values) {
    const auto [entry, is_new] = results_.try_emplace(key);
    if (is_new) {
      values_.clear();
      fill_values();
      entry->second = tables_.intern(values_);
    }
    return entry->second;
  }

  std::optional<Separation> find_separation(TableId id, Strategy column_count) {
    const Table table = tables_[id];
    std::vector<Cost> rows;
    std::vector<Cost> columns(column_count, kForbidden);
    bool columns_known = false;
    for (std::size_t start = 0; start < table.size(); start += column_count) {
      const Table row = table.subspan(start, column_count);
      const Cost least = rows.emplace_back(std::ranges::min(row));
      if (least == kForbidden) continue;
      for (Strategy j = 0; j < column_count; ++j) {
        const Cost rest = row[j] == kForbidden ? kForbidden : row[j] - least;
        if (columns_known && rest != columns[j]) return std::nullopt;
        columns[j] = rest;
      }
      columns_known = true;
    }
    return Separation{tables_.intern(rows), tables_.intern(columns)};
  }

  const TablePool& old_tables_;
  const TablePool& maps_;
  TablePool tables_;
  std::vector<Cost> values_;
  boost::unordered_flat_map<Key, TableId> results_;
  boost::unordered_flat_map<std::pair<TableId, Strategy>, std::optional<Separation>> separations_;
};

// Builds the substituted problem in `draft_`. Until finish(), its table ids refer to the algebra's
// pool, which also holds intermediate results.
class Substituter {
 public:
  Substituter(const Problem& old, const Substitution& substitution)
      : old_(old), substitution_(substitution), algebra_(old.tables, substitution.maps) {}

  Substituted run() {
    add_nodes();
    add_edges();
    merge_memory(draft_.edge_memory);
    fold_separable_memory();
    fold_separable_edges();
    merge_memory(draft_.node_memory);
    return {finish(), edges_merged_};
  }

 private:
  static constexpr TableId kNoTable = std::numeric_limits<TableId>::max();

  void charge(TableId& total, TableId table) {
    total = total == kNoTable ? table : algebra_.sum(total, table);
  }

  Strategy columns_of(const Edge& edge) const {
    return static_cast<Strategy>(algebra_.tables()[draft_.node_costs[edge.second]].size());
  }

  void add_nodes() {
    draft_.node_costs.assign(substitution_.leader_count, kNoTable);
    for (NodeId node = 0; node < old_.node_count(); ++node) {
      charge(draft_.node_costs[substitution_.leader[node]],
             algebra_.pick(old_.node_costs[node], substitution_.map[node]));
    }
    for (const MemoryTerm& term : old_.node_memory) {
      draft_.node_memory.push_back({substitution_.leader[term.owner], term.begin, term.end,
                                    algebra_.pick(term.bytes, substitution_.map[term.owner])});
    }
  }

  TableId reindex(TableId table, const Edge& edge) {
    const NodeId first = substitution_.leader[edge.first];
    const NodeId second = substitution_.leader[edge.second];
    TableAlgebra::View view = first < second ? TableAlgebra::kUpright : TableAlgebra::kTransposed;
    if (first == second) view = TableAlgebra::kDiagonal;
    return algebra_.pick_pairs(table, old_.strategy_count(edge.second),
                               substitution_.map[edge.first], substitution_.map[edge.second], view);
  }

  void add_edges() {
    boost::unordered_flat_map<std::pair<NodeId, NodeId>, EdgeId> ids;
    const auto ends_of = [&](const Edge& edge) -> std::pair<NodeId, NodeId> {
      return std::minmax(substitution_.leader[edge.first], substitution_.leader[edge.second]);
    };
    for (const Edge& edge : old_.edges) {
      const auto ends = ends_of(edge);
      if (ends.first == ends.second) {
        charge(draft_.node_costs[ends.first], reindex(edge.costs, edge));
        continue;
      }
      const auto [entry, is_new] = ids.try_emplace(ends, draft_.edges.size());
      if (is_new) draft_.edges.push_back({ends.first, ends.second, kNoTable});
      edges_merged_ += is_new ? 0 : 1;
      charge(draft_.edges[entry->second].costs, reindex(edge.costs, edge));
    }
    for (const MemoryTerm& term : old_.edge_memory) {
      const auto ends = ends_of(old_.edges[term.owner]);
      const TableId bytes = reindex(term.bytes, old_.edges[term.owner]);
      if (ends.first == ends.second) {
        draft_.node_memory.push_back({ends.first, term.begin, term.end, bytes});
      } else {
        draft_.edge_memory.push_back({ids.at(ends), term.begin, term.end, bytes});
      }
    }
  }

  // Sums the terms that have the same owner and interval.
  void merge_memory(std::vector<MemoryTerm>& terms) {
    const auto key = [](const MemoryTerm& term) {
      return std::tie(term.owner, term.begin, term.end);
    };
    std::ranges::stable_sort(terms, {}, key);
    std::vector<MemoryTerm> merged;
    for (const MemoryTerm& term : terms) {
      if (!merged.empty() && key(merged.back()) == key(term)) {
        charge(merged.back().bytes, term.bytes);
      } else {
        merged.push_back(term);
      }
    }
    terms = std::move(merged);
  }

  void fold_separable_memory() {
    std::erase_if(draft_.edge_memory, [&](const MemoryTerm& term) {
      const Edge& edge = draft_.edges[term.owner];
      const std::optional<Separation> parts = algebra_.separate(term.bytes, columns_of(edge));
      if (parts) {
        draft_.node_memory.push_back({edge.first, term.begin, term.end, parts->rows});
        draft_.node_memory.push_back({edge.second, term.begin, term.end, parts->columns});
      }
      return parts.has_value();
    });
  }

  void fold_separable_edges() {
    std::vector<bool> holds_memory(draft_.edges.size());
    for (const MemoryTerm& term : draft_.edge_memory) holds_memory[term.owner] = true;
    std::vector<Edge> kept;
    std::vector<EdgeId> new_ids;
    for (const Edge& edge : draft_.edges) {
      const std::optional<Separation> parts = algebra_.separate(edge.costs, columns_of(edge));
      const bool folds = parts && !holds_memory[new_ids.size()];
      new_ids.push_back(static_cast<EdgeId>(kept.size()));
      if (folds) {
        charge(draft_.node_costs[edge.first], parts->rows);
        charge(draft_.node_costs[edge.second], parts->columns);
      } else {
        kept.push_back(edge);
      }
    }
    draft_.edges = std::move(kept);
    for (MemoryTerm& term : draft_.edge_memory) term.owner = new_ids[term.owner];
  }

  Problem finish() {
    const auto for_each_id = [&](const auto& visit) {
      for (TableId& costs : draft_.node_costs) visit(costs);
      for (Edge& edge : draft_.edges) visit(edge.costs);
      for (MemoryTerm& term : draft_.node_memory) visit(term.bytes);
      for (MemoryTerm& term : draft_.edge_memory) visit(term.bytes);
    };
    draft_.tables = algebra_.release_tables();
    std::vector<bool> is_used(draft_.tables.size());
    for_each_id([&](TableId id) { is_used[id] = true; });
    const std::vector<TableId> new_ids = draft_.tables.retain(is_used);
    for_each_id([&](TableId& id) { id = new_ids[id]; });
    draft_.step_count = old_.step_count;
    draft_.memory_limit = old_.memory_limit;
    return std::move(draft_);
  }

  const Problem& old_;
  const Substitution& substitution_;
  TableAlgebra algebra_;
  Problem draft_;
  std::int64_t edges_merged_ = 0;
};

}  // namespace

std::vector<Strategy> Substitution::expand(std::span<const Strategy> strategies) const {
  std::vector<Strategy> expanded(leader.size());
  for (std::size_t node = 0; node < leader.size(); ++node) {
    expanded[node] = static_cast<Strategy>(maps[map[node]][strategies[leader[node]]]);
  }
  return expanded;
}

Substituted substitute(const Problem& problem, const Substitution& substitution) {
  return Substituter(problem, substitution).run();
}

}  // namespace shardwright
