#include "model/graph/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "shardwright/error.h"

namespace shardwright {
namespace {

// One operand of a signature: whether it starts with '*', and the letters of each dimension.
struct ShapePattern {
  bool has_leading = false;
  std::vector<std::string_view> dimensions;
};

std::vector<ShapePattern> parse_patterns(std::string_view text) {
  std::vector<ShapePattern> patterns(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      patterns.emplace_back();
    } else if (text[i] == '*') {
      patterns.back().has_leading = true;
    } else if (text[i] == '(') {
      const std::size_t close = text.find(')', i);
      patterns.back().dimensions.push_back(text.substr(i + 1, close - i - 1));
      i = close;
    } else {
      patterns.back().dimensions.push_back(text.substr(i, 1));
    }
  }
  return patterns;
}

class SignatureMatcher {
 public:
  SignatureMatcher(std::string_view signature, std::span<const Shape> shapes)
      : shapes_(shapes),
        inputs_(parse_patterns(signature.substr(0, signature.find("->")))),
        outputs_(parse_patterns(signature.substr(signature.find("->") + 2))) {}

  Rule run() {
    if (shapes_.size() != inputs_.size()) {
      throw InputError(fmt::format("it needs {} inputs, but has {}; correct the graph",
                                   inputs_.size(), shapes_.size()));
    }
    std::vector<Shape> leading;
    for (std::size_t i = 0; i < inputs_.size(); ++i) leading.push_back(leading_shape(i));
    const Rule::Operand all_leading = rule_.splittable(broadcast_shape(leading));
    // Dimensions of one letter go first, since their sizes are needed to take products apart.
    bind_letters(false);
    bind_letters(true);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      rule_.inputs.push_back(
          operand(inputs_[i], broadcast_operand(rule_, all_leading, leading[i])));
    }
    for (const ShapePattern& output : outputs_) {
      rule_.outputs.push_back(operand(output, output.has_leading ? all_leading : Rule::Operand()));
    }
    return std::move(rule_);
  }

 private:
  Shape leading_shape(std::size_t input) const {
    const Shape& shape = shapes_[input];
    const std::size_t named = inputs_[input].dimensions.size();
    if (shape.size() < named || (shape.size() > named && !inputs_[input].has_leading)) {
      throw InputError(fmt::format(
          "input {} has the shape {}, but needs {}{} dimensions; {}", input, to_string(shape),
          inputs_[input].has_leading ? "at least " : "", named, "correct the shapes"));
    }
    return {shape.begin(), shape.end() - static_cast<std::ptrdiff_t>(named)};
  }

  void bind_letters(bool of_products) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const std::vector<std::string_view>& dimensions = inputs_[input].dimensions;
      const std::size_t first = shapes_[input].size() - dimensions.size();
      for (std::size_t i = 0; i < dimensions.size(); ++i) {
        if ((dimensions[i].size() > 1) == of_products) bind(dimensions[i], input, first + i);
      }
    }
  }

  // Matches one dimension's letters with its size. At most one of them may still be unbound.
  void bind(std::string_view letters, std::size_t input, std::size_t dimension) {
    const std::int64_t size = shapes_[input][dimension];
    std::int64_t known = 1;
    char unknown = 0;
    for (const char letter : letters) {
      const auto factor = letters_.find(letter);
      if (factor == letters_.end()) {
        unknown = letter;
      } else {
        known *= rule_.size_of(factor->second);
      }
    }
    if (unknown == 0 ? size != known : known == 0 || size % known != 0) {
      throw InputError(fmt::format(
          "mismatched shapes: dimension {} of input {} has size {}, but must be {}{}; {}",
          dimension, input, size, unknown == 0 ? "" : "a multiple of ", known,
          "correct the shapes"));
    }
    if (unknown == 0) return;
    letters_[unknown] = unknown >= 'a' ? rule_.splittable(size / known) : rule_.whole(size / known);
  }

  Rule::Operand operand(const ShapePattern& pattern, Rule::Operand leading) const {
    for (const std::string_view letters : pattern.dimensions) {
      Rule::Dimension& dimension = leading.emplace_back();
      for (const char letter : letters) {
        std::ranges::copy(letters_.at(letter), std::back_inserter(dimension));
      }
    }
    return leading;
  }

  std::span<const Shape> shapes_;
  std::vector<ShapePattern> inputs_;
  std::vector<ShapePattern> outputs_;
  std::map<char, Rule::Dimension> letters_;
  Rule rule_;
};

// Consumes a shape's dimensions from the major end, one factor at a time.
struct ShapeCursor {
  explicit ShapeCursor(Shape shape) : left(std::move(shape)), operand(left.size()) { skip_ones(); }

  bool is_done() const { return dimension == left.size(); }
  void take(const Rule::Dimension& factor, std::int64_t size) {
    operand[dimension].push_back(factor.front());
    left[dimension] /= size;
    taken *= size;
    skip_ones();
  }
  void skip_ones() {
    while (!is_done() && left[dimension] == 1) ++dimension;
  }

  Shape left;
  Rule::Operand operand;
  std::size_t dimension = 0;
  std::int64_t taken = 1;
};

}  // namespace

Rule::Dimension Rule::splittable(std::int64_t size) {
  if (size == 1) return {};
  factors.push_back({size, true});
  return {static_cast<FactorId>(factors.size() - 1)};
}

Rule::Dimension Rule::whole(std::int64_t size) {
  Dimension dimension = splittable(size);
  forbid_splitting(dimension);
  return dimension;
}

Rule::Operand Rule::splittable(const Shape& shape) {
  Operand operand;
  for (const std::int64_t size : shape) operand.push_back(splittable(size));
  return operand;
}

Rule::Operand Rule::whole(const Shape& shape) {
  Operand operand;
  for (const std::int64_t size : shape) operand.push_back(whole(size));
  return operand;
}

void Rule::forbid_splitting(const Dimension& dimension) {
  for (const FactorId factor : dimension) factors[factor].is_splittable = false;
}

std::int64_t Rule::size_of(const Dimension& dimension) const {
  std::int64_t size = 1;
  for (const FactorId factor : dimension) size *= factors[factor].size;
  return size;
}

Shape Rule::shape_of(const Operand& operand) const {
  Shape shape;
  for (const Dimension& dimension : operand) shape.push_back(size_of(dimension));
  return shape;
}

Rule::Dimension factors_of(std::span<const Rule::Operand> operands) {
  Rule::Dimension factors;
  for (const Rule::Operand& operand : operands) {
    for (const Rule::Dimension& dimension : operand)
      factors.insert(factors.end(), dimension.begin(), dimension.end());
  }
  std::ranges::sort(factors);
  factors.erase(std::unique(factors.begin(), factors.end()), factors.end());
  return factors;
}

Rule::Dimension reduced_factors(std::span<const Rule::Operand> operands,
                                std::span<const Rule::Operand> outputs) {
  Rule::Dimension reduced = factors_of(operands);
  std::erase_if(reduced, [&](FactorId factor) {
    return std::ranges::all_of(outputs, [&](const Rule::Operand& output) {
      return std::ranges::binary_search(factors_of({&output, 1}), factor);
    });
  });
  return reduced;
}

Shape broadcast_shape(std::span<const Shape> shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size()) {
      result.insert(result.begin(), shape.size() - result.size(), 1);
    }
    auto merged = result.rbegin();
    for (auto size = shape.rbegin(); size != shape.rend(); ++size, ++merged) {
      if (*size != 1 && *merged != 1 && *size != *merged) {
        throw InputError(fmt::format(
            "mismatched shapes: sizes {} and {} cannot be broadcast together; correct the shapes",
            *merged, *size));
      }
      if (*size != 1) *merged = *size;
    }
  }
  return result;
}

Rule::Operand broadcast_operand(const Rule& rule, const Rule::Operand& full, const Shape& shape) {
  const Shape full_shape = rule.shape_of(full);
  if (broadcast_shape(std::vector{full_shape, shape}) != full_shape) {
    throw InputError(fmt::format("mismatched shapes: {} cannot be broadcast to {}; {}",
                                 to_string(shape), to_string(full_shape), "correct the shapes"));
  }
  Rule::Operand operand(full.end() - std::ssize(shape), full.end());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) operand[i].clear();
  }
  return operand;
}

Rule rule_from_signature(std::string_view signature, std::span<const Shape> inputs) {
  return SignatureMatcher(signature, inputs).run();
}

Rule reshape_rule(const Shape& from, const Shape& to) {
  if (element_count(from) != element_count(to)) {
    throw InputError(
        fmt::format("mismatched shapes: {} and {} differ in their number of elements; {}",
                    to_string(from), to_string(to), "correct the shapes"));
  }
  Rule rule;
  if (element_count(from) == 0) {
    rule.inputs = {rule.whole(from)};
    rule.outputs = {rule.whole(to)};
    return rule;
  }
  ShapeCursor input(from);
  ShapeCursor output(to);
  while (!input.is_done() || !output.is_done()) {
    const std::int64_t shared =
        input.taken == output.taken
            ? std::gcd(input.left[input.dimension], output.left[output.dimension])
            : 1;
    if (shared > 1) {
      const Rule::Dimension factor = rule.splittable(shared);
      input.take(factor, shared);
      output.take(factor, shared);
    } else {
      ShapeCursor& behind = input.taken <= output.taken ? input : output;
      const std::int64_t size = behind.left[behind.dimension];
      behind.take(rule.whole(size), size);
    }
  }
  rule.inputs = {input.operand};
  rule.outputs = {output.operand};
  return rule;
}

}  // namespace shardwright
