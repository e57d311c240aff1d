#include "model/analysis/views.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "base/disjoint_sets.h"

namespace shardwright {
namespace {

// Calls `visit(tensor, index, factors, is_output)` for each dimension of each operand.
void for_each_dimension(const Operator& op, const Rule& rule, const auto& visit) {
  const auto visit_operands = [&](const auto& tensors, const auto& operands, bool is_output) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      for (std::size_t index = 0; index < operands[i].size(); ++index) {
        visit(tensors[i], index, operands[i][index], is_output);
      }
    }
  };
  visit_operands(op.inputs, rule.inputs, false);
  visit_operands(op.outputs, rule.outputs, true);
}

// A dimension that a rule makes of several factors.
struct Product {
  std::uint32_t dimension = 0;
  bool is_output = false;
  std::vector<Rule::Factor> factors;
  // For each factor, a dimension of the same operator that is that factor alone.
  std::vector<std::optional<std::uint32_t>> twins;

  Shape sizes() const {
    Shape result;
    for (const Rule::Factor& factor : factors) result.push_back(factor.size);
    return result;
  }
};

// If dimensions are merged and later split in the same way, the parts on both sides share classes.
void unite_equal_parts(const std::vector<Product>& products, DisjointSets& sets) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    std::map<std::pair<std::uint32_t, Shape>, const Product*> firsts;
    for (const Product& product : products) {
      const Product& first =
          *firsts.try_emplace({sets.find(product.dimension), product.sizes()}, &product)
               .first->second;
      for (std::size_t i = 0; i < product.twins.size(); ++i) {
        if (first.twins[i] && product.twins[i]) {
          has_changed |= sets.unite(*first.twins[i], *product.twins[i]);
        }
      }
    }
  }
}

// Collects the boundaries between the factors of one class's products, to choose where to cut it.
class Seams {
 public:
  void add(const Product& product) {
    const std::vector<Rule::Factor>& factors = product.factors;
    std::set<std::int64_t> seams;
    std::int64_t leading = 1;
    for (std::size_t i = 0; i + 1 < factors.size(); ++i) {
      leading *= factors[i].size;
      seams.insert(leading);
      (product.is_output ? merged_ : split_).insert(leading);
      // A part that follows an unsplittable one can be sharded only if the view separates them.
      if (!factors[i].is_splittable && factors[i + 1].is_splittable) needed_.insert(leading);
    }
    if (!common_) {
      common_ = seams;
      first_ = &product;
    }
    std::erase_if(*common_, [&](std::int64_t seam) { return !seams.contains(seam); });
    shares_leading_part_ =
        shares_leading_part_ && product.twins[0] && product.sizes() == first_->sizes();
  }

  // A dimension that is the first factor of every product.
  std::optional<std::uint32_t> leading_part() const {
    return shares_leading_part_ ? first_->twins[0] : std::nullopt;
  }
  std::int64_t leading_size() const { return first_->factors[0].size; }

  std::vector<std::int64_t> worth_keeping() const {
    std::vector<std::int64_t> cuts;
    std::ranges::copy_if(*common_, std::back_inserter(cuts), [&](std::int64_t seam) {
      return seam > 0 &&
             (needed_.contains(seam) || (merged_.contains(seam) && split_.contains(seam)));
    });
    return cuts;
  }

 private:
  std::set<std::int64_t> merged_;
  std::set<std::int64_t> split_;
  std::set<std::int64_t> needed_;
  std::optional<std::set<std::int64_t>> common_;  // A cut anywhere else would cross some factor.
  const Product* first_ = nullptr;
  bool shares_leading_part_ = true;
};

Shape parts_of(std::int64_t size, const std::vector<std::int64_t>& cuts) {
  Shape parts;
  std::int64_t leading = 1;
  for (const std::int64_t cut : cuts) parts.push_back(cut / std::exchange(leading, cut));
  parts.push_back(size / leading);
  return parts;
}

}  // namespace

Views::Views(const Graph& graph) : graph_(graph), first_dimensions_{0} {
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    first_dimensions_.push_back(first_dimensions_.back() + graph.tensor(id).shape.size());
  }
  find_cuts();
  for (TensorId id = 0; id < graph.tensor_count(); ++id) shapes_.push_back(&view_of(id));
  const auto is_cut = [&](TensorId id) { return of(id).size() != graph.tensor(id).shape.size(); };
  for (const Operator& op : graph.operators()) {
    const bool has_cuts =
        std::ranges::any_of(op.inputs, is_cut) || std::ranges::any_of(op.outputs, is_cut);
    rules_.push_back(has_cuts ? &cut_rules_[cut_rules_.intern(cut_rule_of(op))]
                              : &graph.rule_of(op));
  }
  first_dimensions_ = std::vector<std::uint32_t>();
  classes_ = std::vector<std::uint32_t>();
  cuts_.clear();
}

const Shape& Views::view_of(TensorId tensor) {
  const Shape& shape = graph_.tensor(tensor).shape;
  if (cuts_.empty()) return shape;
  Shape view;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    std::ranges::copy(parts_of(shape[i], cuts_of(tensor, i)), std::back_inserter(view));
  }
  return view == shape ? shape : cut_shapes_[cut_shapes_.intern(std::move(view))];
}

void Views::find_cuts() {
  DisjointSets sets(first_dimensions_.back());
  std::vector<Product> products;
  for (const Operator& op : graph_.operators()) {
    const Rule& rule = graph_.rule_of(op);
    std::vector<std::optional<std::uint32_t>> first_use(rule.factors.size());
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool) {
      if (factors.size() != 1) return;
      const std::uint32_t dimension = first_dimensions_[tensor] + index;
      if (!first_use[factors[0]]) first_use[factors[0]] = dimension;
      sets.unite(*first_use[factors[0]], dimension);
    });
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool is_output) {
      if (factors.size() < 2 || rule.size_of(factors) == 0) return;
      Product& product = products.emplace_back();
      product.dimension = first_dimensions_[tensor] + index;
      product.is_output = is_output;
      for (const FactorId factor : factors) {
        product.factors.push_back(rule.factors[factor]);
        product.twins.push_back(first_use[factor]);
      }
    });
  }
  unite_equal_parts(products, sets);
  for (std::uint32_t i = 0; i < first_dimensions_.back(); ++i) classes_.push_back(sets.find(i));

  std::map<std::uint32_t, Seams> seams;
  for (const Product& product : products) seams[classes_[product.dimension]].add(product);
  // Tokens are merged from batch and sequence, and then with their choices of experts. So a class
  // takes over the cuts of its leading part, which is smaller and comes first.
  std::multimap<std::int64_t, std::uint32_t> by_size;
  for (const auto& entry : seams) by_size.emplace(entry.second.leading_size(), entry.first);
  for (const auto& entry : by_size) {
    const Seams& own = seams[entry.second];
    Cuts cuts = own.worth_keeping();
    if (own.leading_part() && !cuts.empty()) {
      const Cuts& inner = cuts_[classes_[*own.leading_part()]];
      cuts.insert(cuts.begin(), inner.begin(), inner.end());
    }
    cuts_[entry.second] = std::move(cuts);
  }
  std::erase_if(cuts_, [](const auto& entry) { return entry.second.empty(); });
}

const Views::Cuts& Views::cuts_of(TensorId tensor, std::size_t dimension) const {
  static const Cuts none;
  const auto entry = cuts_.find(classes_[first_dimensions_[tensor] + dimension]);
  return entry == cuts_.end() ? none : entry->second;
}

Rule Views::cut_rule_of(const Operator& op) const {
  const Rule& rule = graph_.rule_of(op);
  // A factor that is a dimension by itself comes apart with that dimension.
  std::vector<Shape> parts;
  for (const Rule::Factor& factor : rule.factors) parts.push_back({factor.size});
  for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool) {
    if (factors.size() != 1) return;
    parts[factors[0]] = parts_of(rule.factors[factors[0]].size, cuts_of(tensor, index));
  });
  Rule result;
  std::vector<Rule::Dimension> new_factors(parts.size());
  for (FactorId factor = 0; factor < parts.size(); ++factor) {
    for (const std::int64_t size : parts[factor]) {
      new_factors[factor].push_back(static_cast<FactorId>(result.factors.size()));
      result.factors.push_back({size, rule.factors[factor].is_splittable});
    }
  }

  const auto convert = [&](TensorId tensor, const Rule::Operand& operand) {
    Rule::Operand view;
    for (std::size_t index = 0; index < operand.size(); ++index) {
      view.emplace_back();
      std::int64_t leading = 1;
      for (const FactorId factor : operand[index]) {
        for (const FactorId part : new_factors[factor]) {
          if (std::ranges::binary_search(cuts_of(tensor, index), leading)) view.emplace_back();
          view.back().push_back(part);
          leading *= result.factors[part].size;
        }
      }
    }
    return view;
  };
  std::ranges::transform(op.inputs, rule.inputs, std::back_inserter(result.inputs), convert);
  std::ranges::transform(op.outputs, rule.outputs, std::back_inserter(result.outputs), convert);
  result.serial_steps = rule.serial_steps;
  for (Rule::Product product : rule.products) {
    for (const FactorId factor : std::exchange(product.loops, {})) {
      std::ranges::copy(new_factors[factor], std::back_inserter(product.loops));
    }
    result.products.push_back(std::move(product));
  }
  return result;
}

}  // namespace shardwright
