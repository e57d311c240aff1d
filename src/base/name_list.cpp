#include "base/name_list.h"

#include <boost/container/small_vector.hpp>

namespace shardwright {
namespace {

struct NumberInName {
  std::size_t position = 0;
  std::size_t length = 0;  // 0 if the name has no number.
  std::uint32_t value = PackedList::kAbsent;
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Leading zeros count as text, so that printing the value gives its digits back.
NumberInName largest_number_in(std::string_view name) {
  constexpr std::size_t kMostDigits = 9;
  NumberInName largest;
  for (std::size_t i = 0; i < name.size();) {
    if (!is_digit(name[i])) {
      ++i;
      continue;
    }
    NumberInName number{i, 0, 0};
    do {
      number.value = 10 * number.value + (name[i++] - '0');
    } while (++number.length < kMostDigits && number.value > 0 && i < name.size() &&
             is_digit(name[i]));
    if (largest.length == 0 || number.value > largest.value) largest = number;
  }
  return largest;
}

struct SplitName {
  explicit SplitName(std::string_view name) : number(largest_number_in(name)) {
    letters.resize(name.size() - number.length, boost::container::default_init);
    name.copy(letters.data(), number.position);
    name.copy(letters.data() + number.position, name.npos, number.position + number.length);
  }

  std::string_view text() const { return {letters.data(), letters.size()}; }

  NumberInName number;
  boost::container::small_vector<char, 128> letters;  // All but the number's.
};

}  // namespace

std::optional<NameList::Code> NameList::find_code(std::string_view name) const {
  const SplitName split(name);
  const auto known = stem_ids_.find(Stem(split.text(), split.number.position));
  if (known == stem_ids_.end()) return std::nullopt;
  return Code{known->second, split.number.value};
}

std::uint32_t NameList::intern(Stem stem) {
  if (const auto known = stem_ids_.find(stem); known != stem_ids_.end()) return known->second;
  distinct_stems_.emplace_back(texts_.store(stem.first), stem.second);
  return stem_ids_.emplace(distinct_stems_.back(), stem_ids_.size()).first->second;
}

NameList::Code NameList::encode(std::string_view name) {
  const SplitName split(name);
  return {intern({split.text(), split.number.position}), split.number.value};
}

void NameList::push_back(Code code) {
  stems_.push_back(code.stem);
  numbers_.push_back(code.number);
}

std::optional<std::size_t> NameList::position_of_number(std::size_t index) const {
  if (!numbers_.find(index)) return std::nullopt;
  return distinct_stems_[stems_[index]].second;
}

NameList::Packet NameList::packet() const {
  Packet packet;
  for (const auto& [text, position] : distinct_stems_) {
    packet.stem_texts.emplace_back(text);
    packet.stem_positions.push_back(position);
  }
  for (std::size_t i = 0; i < size(); ++i) packet.codes.push_back(code_at(i));
  return packet;
}

void NameList::append(const Packet& packet) {
  std::vector<std::uint32_t> stems(packet.stem_texts.size());
  for (std::size_t i = 0; i < stems.size(); ++i) {
    stems[i] = intern({packet.stem_texts[i], packet.stem_positions[i]});
  }
  for (const Code code : packet.codes) push_back(Code{stems[code.stem], code.number});
}

std::string NameList::operator[](std::size_t index) const {
  const auto [text, position] = distinct_stems_[stems_[index]];
  const std::optional<std::uint32_t> number = numbers_.find(index);
  const std::string digits = number ? std::to_string(*number) : "";
  std::string name;
  name.reserve(text.size() + digits.size());
  name.append(text.substr(0, position)).append(digits).append(text.substr(position));
  return name;
}

}  // namespace shardwright
