#include "model/graph/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwright/error.h"

namespace shardwright {
namespace {

SliceRange clamp_range(std::int64_t start, std::int64_t end, std::int64_t step, std::int64_t size) {
  if (step == 0) throw InputError("a step is 0; correct the graph");
  if (size == 0) return {};
  step = std::clamp(step, -size, size);
  const auto from_front = [&](std::int64_t index) { return index < 0 ? index + size : index; };
  start = std::clamp<std::int64_t>(from_front(start), 0, step > 0 ? size : size - 1);
  end = step > 0 ? std::clamp<std::int64_t>(from_front(end), 0, size)
                 : std::clamp<std::int64_t>(from_front(end), -1, size - 1);
  const std::int64_t distance = std::max<std::int64_t>(0, step > 0 ? end - start : start - end);
  return {start, step, (distance + std::abs(step) - 1) / std::abs(step)};
}

}  // namespace

Attributes::Attributes(const Values& values) {
  for (const auto& [name, value] : values) set(name, value);
}

void Attributes::put(const std::string& name, Value value) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.name == name && entry.value.index() == value.index();
  });
  entries_.push_back({name, std::move(value)});
}

template <class Type>
const Type* Attributes::find_as(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.name != name || !std::holds_alternative<Type>(entry.value)) continue;
    entry.was_found = true;
    return &std::get<Type>(entry.value);
  }
  return nullptr;
}

const Integers* Attributes::find(std::string_view name) const { return find_as<Integers>(name); }

const Reals* Attributes::find_reals(std::string_view name) const { return find_as<Reals>(name); }

const std::string* Attributes::find_text(std::string_view name) const {
  return find_as<std::string>(name);
}

Attributes::Values Attributes::values() const {
  Values values;
  for (const Entry& entry : entries_) {
    if (const auto* integers = std::get_if<Integers>(&entry.value)) values[entry.name] = *integers;
  }
  return values;
}

bool Attributes::was_found(std::string_view name) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.was_found && entry.name == name; });
}

void Attributes::take_findings_of(const Attributes& twin) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].was_found |= twin.entries_[i].was_found;
  }
}

void Attributes::add_to(Signature& signature) const {
  signature.add(entries_.size());
  for (const Entry& entry : entries_) {
    signature.add(entry.name, entry.value.index());
    std::visit([&](const auto& value) { signature.add(value); }, entry.value);
  }
}

std::int64_t padding_code(std::string_view word) {
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
  };
  if (is_among({"SAME_UPPER", "SAME_LOWER", "SAME", "same"})) return kSamePadding;
  if (is_among({"NOTSET", "VALID", "valid", "PAD", "pad", ""})) return 0;
  throw InputError(fmt::format("'{}' is no kind of padding; use same, valid or pad", word));
}

Call Call::with_inputs(std::initializer_list<std::size_t> indices) const {
  Call call{{}, attributes, output_count, output};
  for (const std::size_t index : indices) {
    has_input(index) ? call.add_input(inputs[index], input_names[index])
                     : call.add_input(nullptr, "");
  }
  return call;
}

const Tensor& Call::input(std::size_t index) const {
  if (!has_input(index)) throw InputError(fmt::format("input {} is missing; add it", index));
  return *inputs[index];
}

std::vector<Shape> Call::shapes(std::size_t count) const {
  std::vector<Shape> result;
  for (std::size_t index = 0; index < count; ++index) result.push_back(shape(index));
  return result;
}

const Integers& Call::values(std::size_t index) const {
  const Tensor& tensor = input(index);
  if (tensor.values) return *tensor.values;
  throw UnknownValues(fmt::format(
      "its shape depends on the values of '{}', which come from the data or from an operator that "
      "is not evaluated beforehand; export the model with static shapes and folded constants",
      input_names[index]));
}

Reals Call::numbers(std::size_t index) const {
  if (input(index).reals) return *input(index).reals;
  return {values(index).begin(), values(index).end()};
}

std::string_view Call::text(std::string_view attribute, std::string_view fallback) const {
  const std::string* value = attributes.find_text(attribute);
  return value == nullptr ? fallback : *value;
}

std::string_view Call::word(std::string_view attribute,
                            std::initializer_list<std::string_view> choices) const {
  const std::string_view given = text(attribute, *choices.begin());
  if (std::ranges::count(choices, given) > 0) return given;
  throw InputError(fmt::format("'{}' is no kind of {}; use one of {}", given, attribute,
                               fmt::join(choices.begin(), choices.end(), ", ")));
}

std::int64_t Call::integer(std::string_view attribute, std::int64_t fallback) const {
  const Integers* value = attributes.find(attribute);
  if (value == nullptr) return fallback;
  if (value->size() == 1) return value->front();
  throw InputError(fmt::format("the attribute '{}' must be one number; correct it", attribute));
}

std::optional<Integers> Call::find_list(std::string_view attribute, std::size_t input_index) const {
  const Integers* value = attributes.find(attribute);
  if (has_input(input_index) && (input(input_index).values || value == nullptr)) {
    return values(input_index);
  }
  return value == nullptr ? std::nullopt : std::optional(*value);
}

Integers Call::list(std::string_view attribute, std::size_t input_index) const {
  if (std::optional<Integers> found = find_list(attribute, input_index)) return *found;
  throw InputError(fmt::format("'{}' is missing; give it as an attribute or as input {}", attribute,
                               input_index));
}

std::int64_t Call::single(std::string_view attribute, std::size_t input_index,
                          std::optional<std::int64_t> fallback) const {
  if (fallback && !has_input(input_index)) return integer(attribute, *fallback);
  Reals given;
  if (has_input(input_index)) {
    given = numbers(input_index);
  } else {
    for (const std::int64_t value : list(attribute, input_index))
      given.push_back(static_cast<double>(value));
  }
  if (given.size() == 1 && std::abs(given[0]) <= static_cast<double>(kMostElements)) {
    return static_cast<std::int64_t>(given[0]);
  }
  throw InputError(fmt::format("'{}' must be one number within 2^52; correct it", attribute));
}

std::size_t Call::axis(std::int64_t fallback) const {
  return normalise_axis(integer("axis", fallback), shape(0).size());
}

std::size_t normalise_axis(std::int64_t axis, std::size_t dimension_count) {
  const auto count = static_cast<std::int64_t>(dimension_count);
  if (axis < -count || axis >= count) {
    throw InputError(
        fmt::format("axis {} is out of range for {} dimensions; correct it", axis, count));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::vector<bool> mark_axes(const Integers& axes, std::size_t dimension_count) {
  std::vector<bool> marks(dimension_count);
  for (const std::int64_t axis : axes) {
    const std::size_t index = normalise_axis(axis, dimension_count);
    if (marks[index]) throw InputError(fmt::format("axis {} is named twice; name it once", axis));
    marks[index] = true;
  }
  return marks;
}

std::vector<SliceRange> slice_ranges(const Call& call) {
  const Shape& shape = call.shape(0);
  const Integers starts = call.list("starts", 1);
  const Integers ends = call.list("ends", 2);
  Integers first_axes(starts.size());
  std::iota(first_axes.begin(), first_axes.end(), 0);
  const Integers axes = call.find_list("axes", 3).value_or(first_axes);
  const Integers steps = call.find_list("steps", 4).value_or(Integers(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    throw InputError("its starts, ends, axes and steps differ in length; correct the graph");
  }
  std::vector<SliceRange> ranges;
  for (const std::int64_t size : shape) ranges.push_back({0, 1, size});
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::size_t axis = normalise_axis(axes[i], shape.size());
    ranges[axis] = clamp_range(starts[i], ends[i], steps[i], shape[axis]);
  }
  return ranges;
}

}  // namespace shardwright
