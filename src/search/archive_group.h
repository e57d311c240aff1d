#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/archive.h"
#include "search/search_space.h"

namespace shardwright {

// Whether a loaded array must have its full length, or may also be empty.
enum class Need : std::uint8_t { required, optional };

// A group (a folder) of the search's checkpoint. Each call saves a value or loads it, depending on
// the archive. A region's data is stored under that region's id, so any number of ranks can load
// it. Data that all ranks hold alike is saved by the first rank only. Nothing here communicates.
//
// The names that callers pass are part of the checkpoint format, and must not change. A loaded
// length, count or strategy that does not suit the problem is an InputError.
class ArchiveGroup {
 public:
  ArchiveGroup(Archive& archive, const SearchSpace& space) : archive_(&archive), space_(&space) {}

  ArchiveGroup operator/(const std::string& name) const {
    ArchiveGroup inner = *this;
    inner.folder_ += name + "/";
    return inner;
  }
  bool is_loading() const { return archive_->is_loading(); }
  const SearchSpace& space() const { return *space_; }
  // While loading, throws an InputError about the value `name` unless `is_sound`.
  void expect(bool is_sound, const std::string& name) const;

  template <class Number>
  void number(const std::string& name, Number& value) const {
    using Stored = std::conditional_t<std::is_integral_v<Number>, std::int64_t, Number>;
    auto stored = static_cast<Stored>(value);
    if (has_shared()) archive_->transfer("shared/" + folder_ + name, std::span(&stored, 1));
    value = static_cast<Number>(stored);
    expect(static_cast<Stored>(value) == stored, name);  // This also rejects NaN.
  }
  void number(const std::string& name, WideCost& value) const;

  // Saves `size` and returns it, or returns the saved size, which may be at most `most`.
  std::size_t count(const std::string& name, std::size_t size, std::size_t most) const;

  // Saves `is_set` and returns it, or returns the saved flag. Older checkpoints lack this one, and
  // then it is false.
  bool newer_flag(const std::string& name, bool is_set) const;

  // Saves or loads whether `value` is present, and returns that. Loading makes a default value, for
  // the caller to load into.
  template <class Value>
  bool has(const std::string& name, std::optional<Value>& value) const {
    if (count(name, value ? 1 : 0, 1) == 0) {
      value.reset();
    } else if (!value) {
      value.emplace();
    }
    return value.has_value();
  }

  void array(const std::string& name, auto& values, std::size_t most) const {
    if (has_shared()) transfer("shared/" + folder_ + name, values, most);
  }

  void by_time_point(const std::string& name, auto& values, Need need = Need::required) const {
    array(name, values, space_->headroom.size());
    expect(values.size() == space_->headroom.size() || (values.empty() && need == Need::optional),
           name);
  }
  void prices(std::vector<double>& values, Need need = Need::required) const;

  // One array for each part on this rank, each of `length_of(part)` elements. With Need::optional
  // they may be empty.
  void by_part(const std::string& name, auto& arrays, const auto& length_of,
               Need need = Need::required) const {
    arrays.resize(space_->parts.size());
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      if (index == space_->regions.separator_index() && !has_shared()) continue;
      const std::size_t length = std::invoke(length_of, space_->parts[index]);
      transfer(folder_of_part(index) + folder_ + name, arrays[index], length);
      expect(arrays[index].size() == length || (arrays[index].empty() && need == Need::optional),
             name);
    }
  }

  void assignment(const std::string& name, Assignment& strategies) const;
  void assignments(const std::string& name, std::vector<Assignment>& list, std::size_t most) const;

 private:
  bool has_shared() const { return is_loading() || space_->regions.communicator().rank() == 0; }
  std::string folder_of_part(std::size_t index) const;

  void transfer(const std::string& column, auto& values, std::size_t most) const {
    std::uint64_t length = values.size();
    archive_->transfer(column + "_length", std::span(&length, 1));
    expect(length <= most, column);
    values.resize(length);
    archive_->transfer(column, std::span(values));
    expect(
        !is_loading() || std::ranges::none_of(values, [](auto value) { return std::isnan(value); }),
        column);
  }

  Archive* archive_;
  const SearchSpace* space_;
  std::string folder_;
};

}  // namespace shardwright
