#include "model/import/declarations.h"

#include <fmt/format.h>

#include "model/import/size_expression.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

std::optional<std::int64_t> size_in(const std::map<std::string, std::int64_t>& sizes,
                                    const std::string& name) {
  const auto entry = sizes.find(name);
  return entry == sizes.end() ? std::nullopt : std::optional(entry->second);
}

}  // namespace

void Declarations::add_all(const Packet& packet) {
  entries_.set_all(packet.entries);
  required_shapes_.set_all(packet.required_shapes);
}

void Declarations::learn_from(const std::string& tensor, const Shape& shape) {
  const Entry* entry = entries_.find(tensor);
  if (entry == nullptr || entry->sizes.size() != shape.size()) return;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::string& name = entry->sizes[i];
    // Some exporters write a question mark for every size that they do not know.
    if (name.find_first_not_of("?0123456789") != std::string::npos) bind(name, shape[i]);
  }
}

std::optional<Shape> Declarations::shape_of(const std::string& tensor) const {
  const Entry* entry = entries_.find(tensor);
  if (entry == nullptr) return std::nullopt;
  Shape shape;
  for (const std::string& text : entry->sizes) {
    const std::optional<std::int64_t> size =
        evaluate_size(text, [&](const std::string& name) { return size_in(sizes_, name); });
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

ElementType Declarations::type_of(const std::string& tensor, const ElementType& fallback) const {
  const std::int64_t code = entries_.find(tensor)->type_code;
  return code == 0 ? fallback : element_type_of_onnx_code(code);
}

DimensionBindings::DimensionBindings(std::map<std::string, std::int64_t> sizes)
    : sizes_(std::move(sizes)) {}

std::optional<std::int64_t> DimensionBindings::find(const std::string& name) {
  if (const std::optional<std::int64_t> known = size_in(found_, name)) return known;
  const std::optional<std::int64_t> size = evaluate_size(name, [&](const std::string& symbol) {
    const std::optional<std::int64_t> given = size_in(sizes_, symbol);
    if (given) found_[symbol] = *given;
    return given;
  });
  if (size) found_[name] = *size;
  return size;
}

std::int64_t DimensionBindings::size_of(const std::string& name, std::string_view user) {
  if (const std::optional<std::int64_t> size = find(name)) return *size;
  const bool is_formula = name.find_first_of("+-*/%(") != std::string::npos;
  throw InputError(
      fmt::format("the dimension '{0}' of {1} is unbound; give its size with --dim {2}{0}{2}=N{3}",
                  name, user, is_formula ? "'" : "",
                  is_formula ? ", or give each name in it a size that makes it whole" : ""));
}

void DimensionBindings::expect_all_used() const {
  for (const auto& [name, size] : sizes_) {
    if (found_.contains(name)) continue;
    throw InputError(
        fmt::format("there is no symbolic dimension '{0}'; remove or correct --dim {0}", name));
  }
}

}  // namespace shardwright
