#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/interned_name_map.h"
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
    static auto fields(auto& self) { return std::tie(self.sizes, self.type_code); }
  };
  // The declared and required shapes, in a form that can be sent to another rank.
  struct Packet {
    InternedNameMap<Entry>::Packet entries;
    InternedNameMap<Shape>::Packet required_shapes;

    static auto fields(auto& self) { return std::tie(self.entries, self.required_shapes); }
  };

  Packet packet() const { return {entries_.packet(), required_shapes_.packet()}; }
  void add_all(const Packet& packet);

  void add(const std::string& tensor, Entry entry) { entries_.set(tensor, std::move(entry)); }
  // Notes a shape that inference must agree with, for a tensor that is also added.
  void require(const std::string& tensor, Shape shape) {
    required_shapes_.set(tensor, std::move(shape));
  }
  void bind(const std::string& name, std::int64_t size) { sizes_.try_emplace(name, size); }
  // Binds the symbolic sizes in a tensor's declaration to the sizes that were inferred for it.
  void learn_from(const std::string& tensor, const Shape& shape);

  bool has(const std::string& tensor) const { return entries_.find(tensor) != nullptr; }
  // A tensor's declared shape, or nothing unless all its sizes are known.
  std::optional<Shape> shape_of(const std::string& tensor) const;
  ElementType type_of(const std::string& tensor, const ElementType& fallback) const;
  // Null if none is required.
  const Shape* required_shape_of(const std::string& tensor) const {
    return required_shapes_.find(tensor);
  }

 private:
  InternedNameMap<Entry> entries_;
  InternedNameMap<Shape> required_shapes_;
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
  // The names and formulas whose sizes have been found so far.
  const std::map<std::string, std::int64_t>& found() const { return found_; }
  // Throws an InputError for a binding that the model never asked for, which is probably a typo.
  void expect_all_used() const;

 private:
  std::map<std::string, std::int64_t> sizes_;
  std::map<std::string, std::int64_t> found_;
};

}  // namespace shardwright
