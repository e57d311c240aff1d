#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/interner.h"
#include "base/name_map.h"
#include "model/graph/tensor.h"

namespace shardwright {

// The shapes and types that a file declares for its operators' results, where sizes may be
// symbolic. They are used where shape inference cannot tell.
class Declarations {
 public:
  struct Entry {
    std::vector<std::string> sizes;  // Numbers, names or formulas. Empty for one that is unknown.
    std::int64_t type_code = 0;      // ONNX's, or 0 if it is unknown.

    auto operator<=>(const Entry&) const = default;
  };

  void add(const std::string& tensor, Entry entry) {
    entries_[tensor] = distinct_entries_.intern(std::move(entry));
  }
  // Notes a shape that inference must agree with.
  void require(const std::string& tensor, Shape shape) {
    required_shapes_[tensor] = distinct_shapes_.intern(std::move(shape));
  }
  void bind(const std::string& name, std::int64_t size) { sizes_.try_emplace(name, size); }
  // Binds the symbolic sizes in a tensor's declaration to the sizes that were inferred for it.
  void learn_from(const std::string& tensor, const Shape& shape);

  // A tensor's declared shape, or nothing unless all its sizes are known.
  std::optional<Shape> shape_of(const std::string& tensor) const;
  ElementType type_of(const std::string& tensor, const ElementType& fallback) const;
  // Null if none is required.
  const Shape* required_shape_of(const std::string& tensor) const;

 private:
  const Entry* entry_of(const std::string& tensor) const;

  Interner<Entry> distinct_entries_;
  Interner<Shape> distinct_shapes_;
  NameMap<std::uint32_t> entries_;
  NameMap<std::uint32_t> required_shapes_;
  std::map<std::string, std::int64_t> sizes_;
};

// The sizes that the user gave to symbolic dimensions. Remembers which the model asked for.
class DimensionBindings {
 public:
  explicit DimensionBindings(std::map<std::string, std::int64_t> sizes);

  // The size of a name or of a formula of names, if all of them are bound.
  std::optional<std::int64_t> find(const std::string& name);
  // Like find(), but throws an InputError if it is unbound. `user` says what has this dimension.
  std::int64_t size_of(const std::string& name, std::string_view user);
  const std::map<std::string, std::int64_t>& sizes() const { return sizes_; }
  // Throws an InputError for a binding that the model never asked for, which is probably a typo.
  void expect_all_used() const;

 private:
  std::map<std::string, std::int64_t> sizes_;
  std::map<std::string, std::int64_t> unused_;
};

}  // namespace shardwright
