#include "base/packed_list.h"

#include <algorithm>
#include <array>

#include "base/checksum.h"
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
  const auto first_new = static_cast<std::uint32_t>(entries_.size());
  const auto [known, is_new] =
      first_entries_.try_emplace(checksum_of(std::as_bytes(entries)), first_new);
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

void PackedList::append(const PackedList& other) {
  if (!tail_.empty()) return append(other, std::identity());
  std::vector<std::uint32_t> own_first_entries;  // For each of its distinct pages.
  for (std::size_t first = 0; first < other.entries_.size(); first += kPageLength) {
    own_first_entries.push_back(intern(std::span(other.entries_).subspan(first, kPageLength)));
  }
  const auto anchor_count = static_cast<std::uint32_t>(anchors_.size());
  for (const Page page : other.pages_) {
    pages_.push_back(
        {anchor_count + page.first_anchor, own_first_entries[page.first_entry / kPageLength]});
  }
  anchors_.insert(anchors_.end(), other.anchors_.begin(), other.anchors_.end());
  packed_count_ += other.packed_count_;
  tail_ = other.tail_;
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

void PackedGroups::append(const PackedGroups& other) {
  for (std::size_t i = 1; i < other.starts_.size(); ++i) {
    starts_.push_back(values_.size() + other.starts_[i]);
  }
  values_.append(other.values_);
}

PackedGroups PackedGroups::by_key(const PackedList& keys, std::size_t key_count) {
  const Groups<std::uint32_t> indices(key_count, [&](const auto& add) {
    std::uint32_t index = 0;
    keys.for_each([&](std::uint32_t key) {
      if (key != PackedList::kAbsent) add(key, index);
      ++index;
    });
  });
  PackedGroups groups;
  for (std::size_t key = 0; key < key_count; ++key) groups.push_back(indices[key]);
  return groups;
}

}  // namespace shardwright
