#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <tuple>

#include <vector>

namespace shardwright {

using TableId = std::uint32_t;
using Table = std::span<const std::int64_t>;

// Flat storage for tables of integers, in which equal tables are stored once.
// A table has no shape of its own: that comes from the node or edge that points at it.
class TablePool {
 public:
  // Invalidates every Table that this pool has handed out. `values` must not be one of them.
  TableId intern(Table values);

  void reserve(std::size_t entry_count) { values_.reserve(entry_count); }
  // Drops the tables that are not marked in `is_kept`, and returns the new id of each that is.
  std::vector<TableId> retain(const std::vector<bool>& is_kept);

  Table operator[](TableId id) const {
    return {values_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }
  std::size_t size() const { return offsets_.size() - 1; }
  std::size_t entry_count() const { return values_.size(); }

  // The hash index is not sent to other ranks, since they only read the pool.
  static auto fields(auto& self) { return std::tie(self.values_, self.offsets_); }

 private:
  std::vector<std::int64_t> values_;
  std::vector<std::size_t> offsets_{0};
  boost::unordered_flat_map<std::uint64_t, TableId> ids_by_hash_;
};

// Copies tables from one pool to another, each at most once.
class TableCopier {
 public:
  TableCopier(const TablePool& from, TablePool& to) : from_(from), to_(to) {}
  TableId operator()(TableId id);

 private:
  const TablePool& from_;
  TablePool& to_;
  boost::unordered_flat_map<TableId, TableId> copies_;
};

}  // namespace shardwright
