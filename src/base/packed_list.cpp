#include "base/packed_list.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/groups.h"

namespace shardwright {

PackedList::PackedList(std::span<const std::uint32_t> values) {
  for (const std::uint32_t value : values) push_back(value);
}

// A number that is far from all anchors so far becomes one. Ids that rise at different rates, such
// as those of results and of weights, soon lie far apart, and so get anchors of their own.
PackedList::Page PackedList::pack(std::span<const std::uint32_t> values) {
  constexpr std::uint32_t kReach = 2048;
  std::array<std::uint32_t, kPageLength> anchors{};
  std::array<Entry, kPageLength> entries;
  std::uint16_t anchor_count = 0;
  for (std::size_t i = 0; i < kPageLength; ++i) {
    std::uint16_t anchor = 0;
    while (anchor < anchor_count && values[i] - anchors[anchor] + kReach > 2 * kReach) ++anchor;
    if (anchor == anchor_count) anchors[anchor_count++] = values[i];
    entries[i] = {anchor, static_cast<std::int16_t>(values[i] - anchors[anchor])};
  }
  const Page page{static_cast<std::uint32_t>(anchors_.size()), intern(entries)};
  anchors_.insert(anchors_.end(), anchors.begin(), anchors.begin() + anchor_count);
  return page;
}

// Pages that only have the same hash are stored apart.
std::uint32_t PackedList::intern(std::span<const Entry> entries) {
  const std::string_view text(reinterpret_cast<const char*>(entries.data()), entries.size_bytes());
  const auto first_new = static_cast<std::uint32_t>(entries_.size());
  const auto [known, is_new] =
      first_entries_.try_emplace(std::hash<std::string_view>()(text), first_new);
  if (!is_new && std::equal(entries.begin(), entries.end(), &entries_[known->second])) {
    return known->second;
  }
  entries_.insert(entries_.end(), entries.begin(), entries.end());
  return first_new;
}

void PackedList::pack_tail() {
  for (std::size_t first = 0; first < tail_.size(); first += kPageLength) {
    pages_.push_back(pack(std::span(tail_).subspan(first, kPageLength)));
  }
  packed_count_ += tail_.size();
  tail_.clear();
}

void PackedList::set(std::size_t index, std::uint32_t value) {
  if (index >= packed_count_) {
    tail_[index - packed_count_] = value;
    return;
  }
  const std::size_t first = index - index % kPageLength;
  std::vector<std::uint32_t> values = slice(first, first + kPageLength).to_vector();
  values[index - first] = value;
  pages_[index / kPageLength] = pack(values);
}

std::size_t PackedList::bytes() const {
  return std::span(tail_).size_bytes() + std::span(pages_).size_bytes() +
         std::span(anchors_).size_bytes() + std::span(entries_).size_bytes();
}

PackedGroups PackedGroups::by_key(const PackedList& keys, std::size_t key_count) {
  const Groups<std::uint32_t> indices(key_count, [&](const auto& add) {
    for (std::uint32_t index = 0; index < keys.size(); ++index) {
      if (const std::optional<std::uint32_t> key = keys.find(index)) add(*key, index);
    }
  });
  PackedGroups groups;
  for (std::size_t key = 0; key < key_count; ++key) groups.push_back(indices[key]);
  return groups;
}

}  // namespace shardwright
