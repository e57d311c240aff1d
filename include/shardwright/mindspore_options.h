#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>

namespace shardwright {

enum class CostModel : std::uint8_t { time, mindspore };

// The options of MindSpore's search, by its own names; docs/mindspore.md lists them. An unknown
// name, or a value out of range, is an InputError and changes nothing.
class [[gnu::visibility("default")]] MindSporeOptions {
 public:
  using Value = std::variant<bool, std::int64_t, double>;
  using Values = std::map<std::string, Value, std::less<>>;

  void set(std::string_view name, Value value);
  // Sets an option from text, such as "true" or "1e-3".
  void set_text(std::string_view name, std::string_view text);
  // Sets the options that a file lists, as a JSON object or as lines of NAME=VALUE.
  void load(const std::filesystem::path& path);

  // The value that was set, or else the option's default under `model`.
  Value get(std::string_view name, CostModel model = CostModel::mindspore) const;
  const Values& given() const { return given_; }

  void reset(std::string_view name);
  void reset() { given_.clear(); }

 private:
  Values given_;
};

}  // namespace shardwright
