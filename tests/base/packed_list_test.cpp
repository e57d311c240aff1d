#include "base/packed_list.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "base/name_map.h"
#include "base/team.h"

namespace shardwright {
namespace {

constexpr std::size_t kLongerThanTail = 20'000;

std::vector<std::uint32_t> unpacked(const PackedList& list) { return {list.begin(), list.end()}; }

// Each layer reads its own results, a weight from a list that came first, and one shared table.
std::vector<std::uint32_t> inputs_of_layers(std::uint32_t layer_count) {
  std::vector<std::uint32_t> ids;
  for (std::uint32_t layer = 0; layer < layer_count; ++layer) {
    const std::uint32_t result = 5'000'000 + 23 * layer;
    ids.insert(ids.end(), {result, 10'000 + 9 * layer, result + 7, 3, PackedList::kAbsent,
                           result - 1, result + 22});
  }
  return ids;
}

TEST(PackedList, ReturnsWhatWasPutInWhateverTheSpreadOfTheNumbers) {
  std::mt19937 random(1);
  for (const int bits : {1, 11, 12, 13, 16, 17, 32}) {
    std::vector<std::uint32_t> values(kLongerThanTail);
    // Subtracting 1 makes some of them wrap around to the largest number.
    for (std::uint32_t& value : values) value = (random() >> (32 - bits)) - 1;
    PackedList list(values);
    ASSERT_EQ(unpacked(list), values) << bits;
    for (int change = 0; change < 300; ++change) {
      const std::size_t index = random() % values.size();
      list.set(index, values[index] = random());
    }
    ASSERT_EQ(unpacked(list), values) << bits;
  }
}

TEST(PackedList, TakesASmallShareOfTheMemoryWhereLayersRepeat) {
  const std::vector<std::uint32_t> ids = inputs_of_layers(50'000);
  const PackedList list(ids);
  EXPECT_EQ(unpacked(list), ids);
  EXPECT_LT(list.bytes(), std::span(ids).size_bytes() / 10);
}

TEST(PackedList, AppendsListsWhetherOrNotTheirPagesLineUp) {
  std::mt19937 random(5);
  std::vector<std::uint32_t> expected;
  PackedList joined;
  for (const std::size_t length : {Team::kStretchLength, Team::kStretchLength, kLongerThanTail,
                                   std::size_t{0}, Team::kStretchLength}) {
    std::vector<std::uint32_t> part(length);
    for (std::size_t i = 0; i < length; ++i)
      part[i] = i < 5'000 ? i % 64 + expected.size() : random();
    joined.append(PackedList(part));
    expected.insert(expected.end(), part.begin(), part.end());
    ASSERT_EQ(unpacked(joined), expected);
  }
}

TEST(PackedGroups, HoldTheIndicesOfEachKeyInOrder) {
  std::mt19937 random(2);
  std::vector<std::vector<std::uint32_t>> expected(5'000);
  PackedList keys;
  for (std::uint32_t index = 0; index < kLongerThanTail; ++index) {
    keys.push_back(index % 7 == 0 ? PackedList::kAbsent : random() % expected.size());
    if (keys.find(index)) expected[keys[index]].push_back(index);
  }
  const PackedGroups groups = PackedGroups::by_key(keys, expected.size());
  ASSERT_EQ(groups.size(), expected.size());
  for (std::size_t key = 0; key < expected.size(); ++key) {
    ASSERT_EQ(groups[key].to_vector(), expected[key]) << key;
  }
}

// Short names from few letters, so that many differ only in a digit, a zero or a number's place.
std::string random_name(std::mt19937& random) {
  constexpr std::string_view kLetters("00129a.\0\xff", 9);
  std::string name;
  for (auto length = random() % 7; length > 0; --length)
    name += kLetters[random() % kLetters.size()];
  return name;
}

TEST(NameList, ReturnsEveryNameLetterForLetter) {
  std::vector<std::string> names{"",
                                 "0",
                                 "007",
                                 "4294967295",
                                 "a99999999999999999999b",
                                 "1.2.3",
                                 std::string(300, 'x') + "12"};
  std::mt19937 random(3);
  while (names.size() < kLongerThanTail) names.push_back(random_name(random));
  NameList list;
  for (const std::string& name : names) list.push_back(name);
  for (std::size_t i = 0; i < names.size(); ++i) ASSERT_EQ(list[i], names[i]);
}

TEST(NameMap, AgreesWithAStandardMapAlsoAfterAMove) {
  std::mt19937 random(4);
  std::map<std::string, std::size_t> expected;
  NameMap<std::size_t> first;
  for (std::size_t i = 0; i < 2 * kLongerThanTail; ++i) {
    const std::string name = random_name(random);
    const auto [value, is_new] = first.try_emplace(name, i);
    ASSERT_EQ(is_new, expected.try_emplace(name, i).second) << name;
    ASSERT_EQ(value, expected[name]) << name;
  }
  NameMap<std::size_t> moved;
  moved = std::move(first);
  for (std::size_t i = 0; i < kLongerThanTail; ++i) {
    const std::string name = random_name(random);
    ASSERT_EQ(moved.find(name) != nullptr, expected.contains(name)) << name;
  }
}

}  // namespace
}  // namespace shardwright
