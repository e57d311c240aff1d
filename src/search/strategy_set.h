#pragma once

#include <cstdint>
#include <vector>

#include "search/archive_group.h"
#include "search/search_space.h"

namespace shardwright {

// A subset of the strategies of the parts on this rank, numbered as by DensePart::first_of. Only
// the separators' own part restricts a separator: its copies in the regions keep all strategies.
// Threads may change different parts at once.
class StrategySet {
 public:
  StrategySet() = default;
  // The set of all strategies.
  explicit StrategySet(const SearchSpace& space) {
    for (const DensePart& part : space.parts) {
      words_.emplace_back(word_count(part), ~Word{0});
    }
  }

  bool contains(std::size_t part, std::size_t strategy) const {
    return (words_[part][strategy / kWordBits] >> strategy % kWordBits & 1) != 0;
  }
  void erase(std::size_t part, std::size_t strategy) {
    words_[part][strategy / kWordBits] &= ~(Word{1} << strategy % kWordBits);
  }

  void persist(const ArchiveGroup& group) { group.by_part("allowed", words_, word_count); }
  static auto fields(auto& self) { return std::tie(self.words_); }

 private:
  using Word = std::uint64_t;
  static constexpr std::size_t kWordBits = 64;

  static std::size_t word_count(const DensePart& part) {
    return part.first_of(part.node_count()) / kWordBits + 1;
  }

  std::vector<std::vector<Word>> words_;
};

}  // namespace shardwright
