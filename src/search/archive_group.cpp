#include "search/archive_group.h"

#include <fmt/format.h>

#include "shardwright/error.h"

namespace shardwright {

void ArchiveGroup::expect(bool is_sound, const std::string& name) const {
  if (is_sound || !is_loading()) return;
  throw InputError(fmt::format(
      "its '{}' does not suit the problem; choose another checkpoint to start afresh", name));
}

void ArchiveGroup::number(const std::string& name, WideCost& value) const {
  auto high = static_cast<std::int64_t>(value >> 64);
  auto low = static_cast<std::uint64_t>(value);
  number(name + "_high", high);
  number(name, low);
  value = WideCost{high} << 64 | low;
}

std::size_t ArchiveGroup::count(const std::string& name, std::size_t size, std::size_t most) const {
  number(name + "_count", size);
  expect(size <= most, name + "_count");
  return size;
}

bool ArchiveGroup::newer_flag(const std::string& name, bool is_set) const {
  if (archive_->lacks("shared/" + folder_ + name)) return false;
  number(name, is_set);
  return is_set;
}

void ArchiveGroup::prices(std::vector<double>& values, Need need) const {
  by_time_point("prices", values, need);
  // A bound holds only at prices of 0 or more.
  expect(
      std::ranges::all_of(values, [](double price) { return price >= 0 && std::isfinite(price); }),
      "prices");
}

void ArchiveGroup::assignment(const std::string& name, Assignment& strategies) const {
  by_part(name, strategies, &DensePart::node_count);
  if (!is_loading()) return;
  for (std::size_t index = 0; index < strategies.size(); ++index) {
    const DensePart& part = space_->parts[index];
    for (NodeId node = 0; node < part.node_count(); ++node) {
      expect(strategies[index][node] < part.first_of(node + 1) - part.first_of(node), name);
    }
  }
}

void ArchiveGroup::assignments(const std::string& name, std::vector<Assignment>& list,
                               std::size_t most) const {
  list.resize(count(name, list.size(), most));
  for (Assignment& strategies : list) assignment(name, strategies);
}

std::string ArchiveGroup::folder_of_part(std::size_t index) const {
  if (index == space_->regions.separator_index()) return "separators/";
  return fmt::format("regions/{}/", space_->regions.parts()[index].id);
}

}  // namespace shardwright
