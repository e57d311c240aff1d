#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <list>
#include <utility>
#include <vector>

namespace shardwright {

// Long lists are made, sent, stored and checked in chunks of this many entries.
inline constexpr std::size_t kChunkLength = 1024;

constexpr std::size_t chunk_count_of(std::size_t size) {
  return (size + kChunkLength - 1) / kChunkLength;
}

// The entries [first, end) of a list.
struct ChunkRange {
  ChunkRange(std::size_t chunk, std::size_t size)
      : first(std::min(chunk * kChunkLength, size)), end(std::min(first + kChunkLength, size)) {}

  std::size_t first;
  std::size_t end;
};

// The chunks of a file's long lists that one of several readers parses. The readers take turns,
// since a list's length is known only at its end. All take the first chunk, which shows what kind
// of file it is.
struct ChunkShare {
  std::size_t reader = 0;
  std::size_t reader_count = 1;

  bool has_turn_at(std::size_t chunk) const { return chunk % reader_count == reader; }
  bool has_entry(std::size_t index) const {
    return index < kChunkLength || has_turn_at(index / kChunkLength);
  }
};

// A list that may be too long to hold. Its entries are made anew, a chunk at a time, whenever they
// are read. Any number of threads may read it.
template <class Entry>
class LazyList {
 public:
  using ChunkMaker = std::function<std::vector<Entry>(ChunkRange)>;

  LazyList() = default;
  LazyList(std::size_t size, ChunkMaker make) : size_(size), make_(std::move(make)) {}
  explicit LazyList(std::vector<Entry> entries)
      : size_(entries.size()), make_([all = std::move(entries)](ChunkRange range) {
          return std::vector<Entry>(all.data() + range.first, all.data() + range.end);
        }) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::size_t chunk_count() const { return chunk_count_of(size_); }
  std::vector<Entry> chunk(std::size_t number) const { return make_(ChunkRange(number, size_)); }

  // Reads entries by their index, which is quick as long as it stays within a few chunks. The list
  // must outlive it.
  class Reader {
   public:
    explicit Reader(const LazyList& list) : list_(&list) {}

    std::size_t size() const { return list_->size(); }
    // The entry is valid until the next call.
    const Entry& operator[](std::size_t index) {
      constexpr std::size_t kMostChunks = 4;
      const std::size_t number = index / kChunkLength;
      const auto known = std::ranges::find(chunks_, number, &NumberedChunk::first);
      if (known != chunks_.end()) {
        chunks_.splice(chunks_.begin(), chunks_, known);
      } else {
        if (chunks_.size() == kMostChunks) chunks_.pop_back();
        chunks_.emplace_front(number, list_->chunk(number));
      }
      return chunks_.front().second.at(index % kChunkLength);
    }

   private:
    using NumberedChunk = std::pair<std::size_t, std::vector<Entry>>;

    const LazyList* list_;
    std::list<NumberedChunk> chunks_;  // The one that was read last comes first.
  };

  // For one pass, in which an entry is valid until the next.
  class Iterator {
   public:
    using value_type = Entry;                // NOLINT(readability-identifier-naming)
    using difference_type = std::ptrdiff_t;  // NOLINT(readability-identifier-naming)

    explicit Iterator(const LazyList& list) : reader_(list) {}

    const Entry& operator*() const { return reader_[index_]; }
    const Entry* operator->() const { return &**this; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    void operator++(int) { ++index_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return index_ == reader_.size(); }

   private:
    mutable Reader reader_;
    std::size_t index_ = 0;
  };

  Reader reader() const { return Reader(*this); }
  Iterator begin() const { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

  std::vector<Entry> all() const {
    std::vector<Entry> entries;
    for (std::size_t number = 0; number < chunk_count(); ++number) {
      std::ranges::move(chunk(number), std::back_inserter(entries));
    }
    return entries;
  }

 private:
  std::size_t size_ = 0;
  ChunkMaker make_;
};

// The results of `make(index)` for one chunk.
auto map_range(ChunkRange range, const auto& make) {
  std::vector<decltype(make(range.first))> entries;
  entries.reserve(range.end - range.first);
  for (std::size_t index = range.first; index < range.end; ++index) entries.push_back(make(index));
  return entries;
}

}  // namespace shardwright
