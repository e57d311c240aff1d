#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/graph/tensor.h"
#include "shardwright/error.h"

namespace shardwright {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

// An operator's attributes: integers, real numbers or text. A single number is a list of one.
class Attributes {
 public:
  using Values = std::map<std::string, Integers, std::less<>>;

  Attributes(std::initializer_list<Values::value_type> values = {}) : Attributes(Values(values)) {}
  explicit Attributes(const Values& values);

  void set(const std::string& name, Integers value) { put(name, std::move(value)); }
  void set_reals(const std::string& name, Reals value) { put(name, std::move(value)); }
  void set_text(const std::string& name, std::string value) { put(name, std::move(value)); }
  Values values() const;
  // These three return null if the attribute is absent.
  const Integers* find(std::string_view name) const;
  const Reals* find_reals(std::string_view name) const;
  const std::string* find_text(std::string_view name) const;
  // Whether a rule has looked the attribute up. If none has, it has no effect.
  bool was_found(std::string_view name) const;
  // Counts those as found that were found among attributes with the same signature.
  void take_findings_of(const Attributes& twin) const;
  void add_to(Signature& signature) const;
  static auto fields(auto& self) { return std::tie(self.entries_); }

 private:
  using Value = std::variant<Integers, Reals, std::string>;
  struct Entry {
    std::string name;
    Value value;
    mutable bool was_found = false;

    static auto fields(auto& self) { return std::tie(self.name, self.value); }
  };

  void put(const std::string& name, Value value);
  template <class Type>
  const Type* find_as(std::string_view name) const;

  std::vector<Entry> entries_;  // A name may have a value of each type.
};

// Files give "auto_pad" and "pad_mode" as words, which are stored as codes. This is the code of the
// "same" padding, which keeps an image's size.
inline constexpr std::int64_t kSamePadding = 1;
// kSamePadding or 0, for a word that names a padding. Throws an InputError for an unknown word.
std::int64_t padding_code(std::string_view word);

// Thrown if the shape of a result depends on values that are not known before the model runs.
class UnknownValues : public InputError {
 public:
  using InputError::InputError;
};

// One use of an operator, as its rule sees it. Asking for an input or attribute that is missing or
// out of range throws an InputError.
struct Call {
  std::vector<const Tensor*> inputs;  // Null for an optional input that is left out.
  const Attributes& attributes;
  std::size_t output_count = 1;
  std::size_t output = 0;                     // The output whose type or values are being inferred.
  std::vector<std::string> input_names = {};  // For messages.

  void add_input(const Tensor* tensor, std::string_view name) {
    inputs.push_back(tensor);
    input_names.emplace_back(name);
  }
  bool has_input(std::size_t index) const {
    return index < inputs.size() && inputs[index] != nullptr;
  }
  // The same call with only these of its inputs, in this order.
  Call with_inputs(std::initializer_list<std::size_t> indices) const;
  const Tensor& input(std::size_t index) const;
  const Shape& shape(std::size_t index) const { return input(index).shape; }
  // The shapes of the first `count` inputs.
  std::vector<Shape> shapes(std::size_t count) const;
  const Integers& values(std::size_t index) const;
  // An input's values, whether they are integers or real numbers.
  Reals numbers(std::size_t index) const;

  std::int64_t integer(std::string_view attribute, std::int64_t fallback) const;
  std::string_view text(std::string_view attribute, std::string_view fallback) const;
  // A text attribute that must be one of `choices`. If it is absent, it is the first of them.
  std::string_view word(std::string_view attribute,
                        std::initializer_list<std::string_view> choices) const;
  // Newer versions of ONNX pass as an input what older ones had as an attribute.
  std::optional<Integers> find_list(std::string_view attribute, std::size_t input_index) const;
  Integers list(std::string_view attribute, std::size_t input_index) const;
  std::int64_t single(std::string_view attribute, std::size_t input_index,
                      std::optional<std::int64_t> fallback = std::nullopt) const;
  // The attribute "axis", as a dimension of input 0. A negative axis counts from the end.
  std::size_t axis(std::int64_t fallback) const;
};

std::size_t normalise_axis(std::int64_t axis, std::size_t dimension_count);
// One flag for each dimension, set if `axes` names it.
std::vector<bool> mark_axes(const Integers& axes, std::size_t dimension_count);

// What a Slice keeps of one dimension.
struct SliceRange {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};
std::vector<SliceRange> slice_ranges(const Call& call);

}  // namespace shardwright
