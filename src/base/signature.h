#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/iterator/indirect_iterator.hpp>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace shardwright {

// All that a computation depends on, as one string of bytes to look its result up by. Real numbers
// count by their bits, so that a NaN equals itself.
class Signature {
 public:
  // Takes numbers, pointers, and optionals and lists of those. A struct lists its members in a
  // static `fields(self)`, as it does to be sent to another rank.
  void add(const auto&... values) { (append(values), ...); }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  template <class Value>
  void append(const std::optional<Value>& value) {
    append(value.has_value());
    if (value) append(*value);
  }

  template <class Value>
  void append(const Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for what it points at.
      append_bytes(&value, sizeof(Value));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      append(value.size());
      if (!value.empty()) append_bytes(value.data(), value.size());
    } else if constexpr (requires { Value::fields(value); }) {
      std::apply([this](const auto&... fields) { this->add(fields...); }, Value::fields(value));
    } else {
      append(value.size());
      for (const auto& element : value) append(element);
    }
  }

  void append_bytes(const void* data, std::size_t count) {
    bytes_.resize(bytes_.size() + count, boost::container::default_init);
    std::memcpy(bytes_.data() + (bytes_.size() - count), data, count);
  }

  boost::container::small_vector<char, 128> bytes_;
};

// The results of one computation, by the signature of its arguments. They never move.
template <class Result>
class Memo {
 public:
  const Result& get(const Signature& signature, const auto& compute) {
    if (const auto known = results_.find(signature.bytes()); known != results_.end()) {
      return known->second;
    }
    return results_.emplace(signature.bytes(), compute()).first->second;
  }

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  std::unordered_map<std::string, Result, TextHash, std::equal_to<>> results_;
};

// Like an Interner, for values that are told apart by their signatures. They never move.
template <class Value>
class DistinctValues {
 public:
  template <class Given>
  std::uint32_t intern(const Signature& signature, Given&& value) {
    return ids_.get(signature, [&] {
      values_.push_back(std::make_shared<const Value>(std::forward<Given>(value)));
      return static_cast<std::uint32_t>(values_.size() - 1);
    });
  }

  const Value& operator[](std::uint32_t id) const { return *values_[id]; }
  std::size_t size() const { return values_.size(); }
  auto begin() const { return boost::make_indirect_iterator(values_.begin()); }
  auto end() const { return boost::make_indirect_iterator(values_.end()); }

 private:
  std::vector<std::shared_ptr<const Value>> values_;  // Quicker to index than a deque.
  Memo<std::uint32_t> ids_;
};

}  // namespace shardwright
