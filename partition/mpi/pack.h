#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

// Serialisation for messages between ranks of one program. A value can be packed if it is trivially
// copyable, a vector or string of such values, or of a type whose static `fields(self)` returns a
// std::tie of its members.
namespace shardwright {

using Buffer = std::vector<std::byte>;

// Adds room at the end, and returns where it starts.
inline std::byte* extend(Buffer& buffer, std::size_t size) {
  buffer.resize(buffer.size() + size);
  return buffer.data() + (buffer.size() - size);
}

template <class T>
concept HasFields = requires(T& value) {
  T::fields(value);
};

template <class T>
void pack(const T& value, Buffer& buffer) {
  const auto append = [&](const void* data, std::size_t size) {
    std::copy_n(static_cast<const std::byte*>(data), size, extend(buffer, size));
  };
  if constexpr (std::is_trivially_copyable_v<T>) {
    append(&value, sizeof(T));
  } else if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { (pack(field, buffer), ...); }, T::fields(value));
  } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
    pack(value.size(), buffer);
    append(value.data(), value.size() * sizeof(typename T::value_type));
  } else {
    pack(value.size(), buffer);
    for (const auto& element : value) pack(element, buffer);
  }
}

// Reads one value from the front of `bytes`, and moves past it.
template <class T>
void unpack(std::span<const std::byte>& bytes, T& value) {
  const auto take = [&](void* data, std::size_t size) {
    if (size > 0) std::memcpy(data, bytes.data(), size);
    bytes = bytes.subspan(size);
  };
  if constexpr (std::is_trivially_copyable_v<T>) {
    take(&value, sizeof(T));
  } else if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (unpack(bytes, field), ...); }, T::fields(value));
  } else {
    std::size_t size = 0;
    unpack(bytes, size);
    value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      take(value.data(), size * sizeof(typename T::value_type));
    } else {
      for (auto& element : value) unpack(bytes, element);
    }
  }
}

}  // namespace shardwright
