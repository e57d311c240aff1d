#include "problem/table_pool.h"

#include <algorithm>

#include "base/checksum.h"

namespace shardwright {

TableId TablePool::intern(Table values) {
  const auto id = static_cast<TableId>(size());
  // If two different tables have the same hash, the later one is filed under the next free hash.
  for (std::uint64_t hash = checksum_of(std::as_bytes(values));; ++hash) {
    const auto [entry, is_new] = ids_by_hash_.try_emplace(hash, id);
    if (is_new) break;
    // Given raw pointers, std::equal compares with vector instructions.
    const Table known = (*this)[entry->second];
    if (std::equal(known.data(), known.data() + known.size(), values.data(),
                   values.data() + values.size()))
      return entry->second;
  }
  values_.insert(values_.end(), values.begin(), values.end());
  offsets_.push_back(values_.size());
  return id;
}

std::vector<TableId> TablePool::retain(const std::vector<bool>& is_kept) {
  std::vector<TableId> new_ids(size());
  std::vector<std::size_t> offsets{0};
  for (TableId id = 0; id < size(); ++id) {
    if (!is_kept[id]) continue;
    new_ids[id] = static_cast<TableId>(offsets.size() - 1);
    const Table table = (*this)[id];
    if (offsets.back() < offsets_[id]) std::ranges::copy(table, values_.data() + offsets.back());
    offsets.push_back(offsets.back() + table.size());
  }
  values_.resize(offsets.back());
  offsets_ = std::move(offsets);
  erase_if(ids_by_hash_, [&](const auto& entry) { return !is_kept[entry.second]; });
  for (auto& entry : ids_by_hash_) entry.second = new_ids[entry.second];
  return new_ids;
}

TableId TableCopier::operator()(TableId id) {
  const auto [entry, is_new] = copies_.try_emplace(id);
  if (is_new) entry->second = to_.intern(from_[id]);
  return entry->second;
}

}  // namespace shardwright
