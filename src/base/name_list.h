#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "base/packed_list.h"

namespace shardwright {

// A list of names, most of which differ from an earlier one only in a number, such as a layer's.
// Each name is stored as its largest number and the text around that, and equal texts only once.
class NameList {
 public:
  // A name as two numbers. Two names of one list are equal if their codes are.
  struct Code {
    std::uint32_t stem = 0;
    std::uint32_t number = 0;

    bool operator==(const Code&) const = default;
  };

  // A list in a form that can be sent to another rank.
  struct Packet {
    std::vector<std::string> stem_texts;
    std::vector<std::size_t> stem_positions;
    std::vector<Code> codes;

    static auto fields(auto& self) {
      return std::tie(self.stem_texts, self.stem_positions, self.codes);
    }
  };

  std::size_t size() const { return stems_.size(); }
  std::string operator[](std::size_t index) const;
  Code code_at(std::size_t index) const { return {stems_[index], numbers_[index]}; }
  // A name without a code is not in the list. One with a code may be.
  std::optional<Code> find_code(std::string_view name) const;
  // Where the name's number begins. Absent if it has none.
  std::optional<std::size_t> position_of_number(std::size_t index) const;
  Packet packet() const;

  // Gives a name its code, without adding it to the list.
  Code encode(std::string_view name);
  void push_back(Code code);
  void push_back(std::string_view name) { push_back(encode(name)); }
  void append(const Packet& packet);

 private:
  // A name without its number, and the position where that belongs.
  using Stem = std::pair<std::string_view, std::size_t>;
  struct StemHash {
    std::size_t operator()(const Stem& stem) const {
      return std::hash<std::string_view>()(stem.first) + stem.second;
    }
  };

  std::uint32_t intern(Stem stem);

  Arena texts_;
  std::vector<Stem> distinct_stems_;
  boost::unordered_flat_map<Stem, std::uint32_t, StemHash> stem_ids_;
  // These two are by name.
  PackedList stems_;
  PackedList numbers_;
};

}  // namespace shardwright
