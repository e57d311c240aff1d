#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace shardwright {

enum class NumberType : std::uint8_t { uint8, uint32, uint64, int64, float32, float64 };

constexpr NumberType type_of(std::uint8_t /*example*/) { return NumberType::uint8; }
constexpr NumberType type_of(std::uint32_t /*example*/) { return NumberType::uint32; }
constexpr NumberType type_of(std::uint64_t /*example*/) { return NumberType::uint64; }
constexpr NumberType type_of(std::int64_t /*example*/) { return NumberType::int64; }
constexpr NumberType type_of(float /*example*/) { return NumberType::float32; }
constexpr NumberType type_of(double /*example*/) { return NumberType::float64; }

// Named columns of numbers, to which state is saved and from which it is loaded. One function does
// both for each class, so saving and loading cannot disagree.
class Archive {
 public:
  virtual ~Archive() = default;
  virtual bool is_loading() const { return false; }
  // Whether this is being loaded from a checkpoint without that column.
  virtual bool lacks(const std::string& /*column*/) const { return false; }

  // Saving appends `numbers` to the column. Loading fills them with the column's next values.
  template <class Number>
  void transfer(const std::string& column, std::span<Number> numbers) {
    if (!numbers.empty())
      transfer_bytes(column, type_of(Number()), std::as_writable_bytes(numbers));
  }

 private:
  virtual void transfer_bytes(const std::string& column, NumberType type,
                              std::span<std::byte> bytes) = 0;
};

}  // namespace shardwright
