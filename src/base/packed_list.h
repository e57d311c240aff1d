#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/indexed_list.h"

namespace shardwright {

// A list of numbers that takes almost no memory where it repeats itself, as the ids in a model's
// layers do: each layer has the ids of the one before, shifted.
//
// The list is cut into pages. A page writes each number as a small offset from one of a few
// anchors, and pages that differ only in their anchors share their offsets. Reading an element
// takes constant time.
class PackedList : public IndexedList<PackedList, std::uint32_t> {
 public:
  static constexpr std::uint32_t kAbsent = std::numeric_limits<std::uint32_t>::max();

  PackedList() = default;
  explicit PackedList(std::span<const std::uint32_t> values);

  std::size_t size() const { return packed_count_ + tail_.size(); }
  [[gnu::always_inline]] std::uint32_t operator[](std::size_t index) const {
    if (index >= packed_count_) return tail_[index - packed_count_];
    const Page page = pages_[index / kPageLength];
    const Entry entry = entries_[page.first_entry + index % kPageLength];
    return anchors_[page.first_anchor + entry.anchor] + entry.offset;
  }
  // The element, unless it is kAbsent.
  std::optional<std::uint32_t> find(std::size_t index) const {
    const std::uint32_t value = (*this)[index];
    return value == kAbsent ? std::nullopt : std::optional(value);
  }

  // Calls `visit(value)` for each element, in half the time that iterators take.
  void for_each(const auto& visit) const {
    for (const Page page : pages_) {
      const std::uint32_t* const anchors = &anchors_[page.first_anchor];
      for (const Entry entry : std::span(entries_).subspan(page.first_entry, kPageLength)) {
        visit(anchors[entry.anchor] + entry.offset);
      }
    }
    for (const std::uint32_t value : tail_) visit(value);
  }

  void push_back(std::uint32_t value) {
    tail_.push_back(value);
    if (tail_.size() == kLongestTail) pack_tail();
  }
  // This is quickest if size() is a multiple of kLongestTail, since whole pages are then copied.
  void append(const PackedList& other);
  // Appends `change(value)` for each of its values.
  void append(const PackedList& other, const auto& change) {
    other.for_each([&](std::uint32_t value) { push_back(change(value)); });
  }
  // Far slower than push_back, since it packs a page again.
  void set(std::size_t index, std::uint32_t value);

  // The memory that the elements take.
  std::size_t bytes() const;
  static auto fields(auto& self) {
    return std::tie(self.packed_count_, self.pages_, self.anchors_, self.entries_, self.tail_);
  }

 private:
  static constexpr std::size_t kPageLength = 128;
  static constexpr std::size_t kLongestTail = 32 * kPageLength;

  struct Page {
    std::uint32_t first_anchor = 0;
    std::uint32_t first_entry = 0;
  };
  struct Entry {
    std::uint16_t anchor = 0;
    std::int16_t offset = 0;

    bool operator==(const Entry&) const = default;
  };

  Page pack(std::span<const std::uint32_t> values);
  std::uint32_t intern(std::span<const Entry> entries);
  void pack_tail();

  std::size_t packed_count_ = 0;
  std::vector<Page> pages_;
  std::vector<std::uint32_t> anchors_;
  std::vector<Entry> entries_;
  // Where each distinct page's entries start, by their hash.
  std::unordered_map<std::size_t, std::uint32_t> first_entries_;
  // The latest elements, not yet packed. A short list has no others.
  std::vector<std::uint32_t> tail_;
};

// A list of lists of numbers, in two PackedLists.
class PackedGroups {
 public:
  PackedGroups() { starts_.push_back(0); }
  // Group k has the indices at which `keys` is k, rising. A key may be PackedList::kAbsent.
  static PackedGroups by_key(const PackedList& keys, std::size_t key_count);

  std::size_t size() const { return starts_.size() - 1; }
  [[gnu::always_inline]] PackedList::Slice operator[](std::size_t group) const {
    return joined(group, group + 1);
  }
  // The numbers of the groups [first, end).
  [[gnu::always_inline]] PackedList::Slice joined(std::size_t first, std::size_t end) const {
    return values_.slice(starts_[first], starts_[end]);
  }

  void push_back(const auto& group) {
    for (const std::uint32_t value : group) values_.push_back(value);
    starts_.push_back(values_.size());
  }
  void append(const PackedGroups& other);

  static auto fields(auto& self) { return std::tie(self.starts_, self.values_); }

 private:
  PackedList starts_;
  PackedList values_;
};

}  // namespace shardwright
