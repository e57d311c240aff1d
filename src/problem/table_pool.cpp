#include "problem/table_pool.h"

#include <algorithm>
#include <string_view>

namespace shardwright {

TableId TablePool::intern(Table values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  const std::size_t hash = std::hash<std::string_view>{}(bytes);
  const auto [first, last] = ids_by_hash_.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    if (std::ranges::equal((*this)[entry->second], values)) return entry->second;
  }
  const auto id = static_cast<TableId>(size());
  values_.insert(values_.end(), values.begin(), values.end());
  offsets_.push_back(values_.size());
  ids_by_hash_.emplace(hash, id);
  return id;
}

TableId TableCopier::operator()(TableId id) {
  const auto [entry, is_new] = copies_.try_emplace(id);
  if (is_new) entry->second = to_.intern(from_[id]);
  return entry->second;
}

}  // namespace shardwright
