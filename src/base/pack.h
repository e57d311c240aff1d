#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

// Serialisation for messages between ranks of one program. A value can be packed if it is trivially
// copyable, a vector, string, optional or variant of such values, or of a type whose static
// `fields(self)` returns a std::tie of its members.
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

template <class T, template <class...> class Template>
inline constexpr bool kIsInstance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsInstance<Template<Arguments...>, Template> = true;

template <class... Alternatives>
std::variant<Alternatives...> blank_alternative(const std::variant<Alternatives...>& /*type*/,
                                                std::size_t index) {
  return std::array{std::variant<Alternatives...>(Alternatives())...}.at(index);
}

template <class T>
void pack(const T& value, Buffer& buffer) {
  const auto append = [&](const void* data, std::size_t size) {
    std::copy_n(static_cast<const std::byte*>(data), size, extend(buffer, size));
  };
  if constexpr (std::is_trivially_copyable_v<T>) {
    append(&value, sizeof(T));
  } else if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { (pack(field, buffer), ...); }, T::fields(value));
  } else if constexpr (kIsInstance<T, std::optional>) {
    pack(value.has_value(), buffer);
    if (value) pack(*value, buffer);
  } else if constexpr (kIsInstance<T, std::variant>) {
    pack(value.index(), buffer);
    std::visit([&](const auto& alternative) { pack(alternative, buffer); }, value);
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
  } else if constexpr (kIsInstance<T, std::optional>) {
    bool has_value = false;
    unpack(bytes, has_value);
    value.reset();
    if (has_value) unpack(bytes, value.emplace());
  } else if constexpr (kIsInstance<T, std::variant>) {
    std::size_t index = 0;
    unpack(bytes, index);
    value = blank_alternative(value, index);
    std::visit([&](auto& alternative) { unpack(bytes, alternative); }, value);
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
