#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph/tensor.h"

namespace shardwright {

// What a file says of its operators' results, where sizes may be symbolic. It stands in where
// inference cannot tell.
class Declarations {
 public:
  struct Entry {
    std::vector<std::string> sizes;  // Numbers, names or formulas. Empty for one that is unknown.
    std::int64_t type_code = 0;      // ONNX's, or 0 if it is unknown.
  };

  void add(const std::string& tensor, Entry entry) { entries_[tensor] = std::move(entry); }
  void bind(const std::string& name, std::int64_t size) { sizes_.try_emplace(name, size); }
  // Binds the names that the declaration of an inferred tensor gives to its sizes.
  void learn_from(const Tensor& tensor);

  // Nothing unless every size is known.
  std::optional<Shape> shape_of(const std::string& tensor) const;
  ElementType type_of(const std::string& tensor, const ElementType& fallback) const;

 private:
  std::unordered_map<std::string, Entry> entries_;
  std::map<std::string, std::int64_t> sizes_;
};

// The sizes that the user gave to symbolic dimensions. Remembers which the model asked for.
class DimensionBindings {
 public:
  explicit DimensionBindings(std::map<std::string, std::int64_t> sizes);

  // Of a name, or of a formula of names.
  std::optional<std::int64_t> find(const std::string& name);
  // `user` says what has this dimension, for the error if it is unbound.
  std::int64_t size_of(const std::string& name, std::string_view user);
  const std::map<std::string, std::int64_t>& sizes() const { return sizes_; }
  // A binding that the model never asked for is probably a typing error.
  void expect_all_used() const;

 private:
  std::map<std::string, std::int64_t> sizes_;
  std::map<std::string, std::int64_t> unused_;
};

}  // namespace shardwright
