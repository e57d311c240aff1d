#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "base/archive.h"
#include "shardwright/error.h"

namespace shardwright {

// Saves values to the columns of one folder of an archive, or loads them from there.
class Columns {
 public:
  Columns(Archive& archive, std::string folder) : archive_(archive), folder_(std::move(folder)) {}

  Columns operator/(const std::string& name) const { return {archive_, folder_ + name + "/"}; }

  // An integer, a flag, an enumerator or a double.
  template <class Number>
  void number(const std::string& name, Number& value) const {
    auto stored = static_cast<Stored<Number>>(value);
    archive_.transfer(folder_ + name, std::span(&stored, 1));
    value = static_cast<Number>(stored);
  }

  // An array whose length is fixed.
  void array(const std::string& name, auto& values) const {
    archive_.transfer(folder_ + name, std::span(values.data(), values.size()));
  }

  // The length of a vector. Its elements are left to the caller.
  void length(const std::string& name, auto& values) const {
    constexpr std::size_t kLongest = std::size_t{1} << 28;
    std::size_t count = values.size();
    number(name + "_length", count);
    if (count > kLongest) throw InputError("its " + folder_ + name + " is too long");
    values.resize(count);
  }

  void text(const std::string& name, std::string& value) const {
    std::vector<std::uint32_t> bytes;
    for (const unsigned char byte : value) bytes.push_back(byte);
    length(name, bytes);
    array(name, bytes);
    value.assign(bytes.begin(), bytes.end());
  }

 private:
  template <class Number>
  using Stored = std::conditional_t<std::is_floating_point_v<Number>, double, std::int64_t>;

  Archive& archive_;
  std::string folder_;
};

}  // namespace shardwright
