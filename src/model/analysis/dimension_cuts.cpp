#include "model/analysis/dimension_cuts.h"

#include <algorithm>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

namespace shardwright {
namespace {

// A dimension that a rule makes of several factors.
struct Product {
  // What all the operators with one rule have in common.
  struct Form {
    bool is_output = false;
    std::vector<Rule::Factor> factors;
    std::uint32_t sizes = 0;  // Equal for forms whose factors have the same sizes.
  };

  std::uint32_t dimension = 0;
  const Form* form = nullptr;
  // For each factor, a dimension of the same operator that is that factor alone, or kNoTwin.
  PackedList::Slice twins;
};

constexpr std::uint32_t kNoTwin = PackedList::kAbsent;

class ProductList : public IndexedList<ProductList, Product> {
 public:
  std::size_t size() const { return dimensions_.size(); }
  Product operator[](std::size_t index) const {
    return {dimensions_[index], &distinct_forms_[forms_[index]], twins_[index]};
  }

  // `twins` is by factor of the rule.
  void push_back(std::uint32_t dimension, const Rule& rule, const Rule::Dimension& factors,
                 bool is_output, std::span<const std::uint32_t> twins) {
    const auto [number, is_new] = form_numbers_.try_emplace(&factors, distinct_forms_.size());
    if (is_new) add_form(rule, factors, is_output);
    dimensions_.push_back(dimension);
    forms_.push_back(number->second);
    boost::container::small_vector<std::uint32_t, 4> own_twins;
    for (const FactorId factor : factors) own_twins.push_back(twins[factor]);
    twins_.push_back(own_twins);
  }

 private:
  void add_form(const Rule& rule, const Rule::Dimension& factors, bool is_output) {
    Product::Form form{is_output, {}};
    Shape sizes;
    for (const FactorId factor : factors) {
      form.factors.push_back(rule.factors[factor]);
      sizes.push_back(rule.factors[factor].size);
    }
    form.sizes = sizes_.intern(std::move(sizes));
    distinct_forms_.push_back(std::move(form));
  }

  std::vector<Product::Form> distinct_forms_;
  boost::unordered_flat_map<const Rule::Dimension*, std::uint32_t> form_numbers_;
  Interner<Shape> sizes_;
  PackedList dimensions_;
  PackedList forms_;
  PackedGroups twins_;
};

PackedList number_dimensions(const Graph& graph) {
  PackedList firsts;
  std::uint32_t count = 0;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    firsts.push_back(count);
    count += graph.tensor(id).shape.size();
  }
  firsts.push_back(count);
  return firsts;
}

// Unites the dimensions that are one factor, and returns those that are several.
ProductList unite_single_factors(const Graph& graph, const PackedList& first_dimensions,
                                 DisjointSets& sets) {
  ProductList products;
  std::vector<std::uint32_t> first_uses;  // By factor.
  for (const Operator& op : graph.operators()) {
    const Rule& rule = graph.rule_of(op);
    first_uses.assign(rule.factors.size(), kNoTwin);
    bool has_products = false;
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool) {
      has_products |= factors.size() > 1;
      if (factors.size() != 1) return;
      const std::uint32_t dimension = first_dimensions[tensor] + index;
      if (first_uses[factors[0]] == kNoTwin) first_uses[factors[0]] = dimension;
      sets.unite(first_uses[factors[0]], dimension);
    });
    if (!has_products) continue;
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool is_output) {
      if (factors.size() <= 1 || rule.size_of(factors) == 0) return;
      products.push_back(first_dimensions[tensor] + index, rule, factors, is_output, first_uses);
    });
  }
  return products;
}

// If dimensions are merged and later split in the same way, the parts on both sides share classes.
void unite_equal_parts(const ProductList& products, DisjointSets& sets) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    // The first product of each class and sizes.
    boost::unordered_flat_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> firsts;
    for (std::uint32_t index = 0; index < products.size(); ++index) {
      const Product product = products[index];
      const std::pair key(sets.find(product.dimension), product.form->sizes);
      const Product first = products[firsts.try_emplace(key, index).first->second];
      for (std::size_t i = 0; i < product.twins.size(); ++i) {
        if (first.twins[i] != kNoTwin && product.twins[i] != kNoTwin) {
          has_changed |= sets.unite(first.twins[i], product.twins[i]);
        }
      }
    }
  }
}

// Collects the boundaries between the factors of one class's products, to choose where to cut it.
class Seams {
 public:
  void add(const Product& product) {
    const std::vector<Rule::Factor>& factors = product.form->factors;
    SeamSet seams;
    std::int64_t leading = 1;
    for (std::size_t i = 0; i + 1 < factors.size(); ++i) {
      leading *= factors[i].size;
      seams.insert(leading);
      (product.form->is_output ? merged_ : split_).insert(leading);
      // A part that follows an unsplittable one can be sharded only if the view separates them.
      if (!factors[i].is_splittable && factors[i + 1].is_splittable) needed_.insert(leading);
    }
    if (first_.form == nullptr) {
      common_ = seams;
      first_ = product;
    }
    for (auto seam = common_.begin(); seam != common_.end();) {
      seam = seams.contains(*seam) ? std::next(seam) : common_.erase(seam);
    }
    shares_leading_part_ = shares_leading_part_ && product.twins[0] != kNoTwin &&
                           product.form->sizes == first_.form->sizes;
  }

  // A dimension that is the first factor of every product.
  std::optional<std::uint32_t> leading_part() const {
    return shares_leading_part_ ? std::optional(first_.twins[0]) : std::nullopt;
  }
  std::int64_t leading_size() const { return first_.form->factors[0].size; }

  std::vector<std::int64_t> worth_keeping() const {
    std::vector<std::int64_t> cuts;
    std::ranges::copy_if(common_, std::back_inserter(cuts), [&](std::int64_t seam) {
      return seam > 0 &&
             (needed_.contains(seam) || (merged_.contains(seam) && split_.contains(seam)));
    });
    return cuts;
  }

 private:
  using SeamSet = boost::container::small_flat_set<std::int64_t, 4>;

  SeamSet merged_;
  SeamSet split_;
  SeamSet needed_;
  SeamSet common_;  // A cut anywhere else would cross some factor.
  Product first_;
  bool shares_leading_part_ = true;
};

// The cuts that a class's own products ask for.
struct OwnCuts {
  std::uint32_t dimension_class = 0;
  DimensionCuts::Cuts cuts;
  std::optional<std::uint32_t> leading_part;
};

// The classes that have any, by the sizes of their leading parts.
std::multimap<std::int64_t, OwnCuts> find_own_cuts(const ProductList& products,
                                                   DisjointSets& sets) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> by_class;
  by_class.reserve(products.size());
  for (const Product& one : products) {
    by_class.emplace_back(sets.find(one.dimension), by_class.size());
  }
  std::ranges::sort(by_class);
  std::multimap<std::int64_t, OwnCuts> found;
  for (auto next = by_class.begin(); next != by_class.end();) {
    const std::uint32_t own_class = next->first;
    Seams seams;
    for (; next != by_class.end() && next->first == own_class; ++next)
      seams.add(products[next->second]);
    OwnCuts own{own_class, seams.worth_keeping(), seams.leading_part()};
    if (!own.cuts.empty()) found.emplace(seams.leading_size(), std::move(own));
  }
  return found;
}

}  // namespace

DimensionCuts::DimensionCuts(const Graph& graph)
    : first_dimensions_(number_dimensions(graph)), classes_(first_dimensions_.back()) {
  const ProductList products = unite_single_factors(graph, first_dimensions_, classes_);
  unite_equal_parts(products, classes_);
  // Tokens are merged from batch and sequence, and then with their choices of experts. So a class
  // takes over the cuts of its leading part, which is smaller and comes first.
  for (auto& [size, own] : find_own_cuts(products, classes_)) {
    const auto inner =
        own.leading_part ? cuts_.find(classes_.find(*own.leading_part)) : cuts_.end();
    if (inner != cuts_.end()) {
      own.cuts.insert(own.cuts.begin(), inner->second.begin(), inner->second.end());
    }
    cuts_[own.dimension_class] = std::move(own.cuts);
  }
}

const DimensionCuts::Cuts& DimensionCuts::of(TensorId tensor, std::size_t dimension) {
  static const Cuts none;
  const auto entry = cuts_.find(classes_.find(first_dimensions_[tensor] + dimension));
  return entry == cuts_.end() ? none : entry->second;
}

}  // namespace shardwright
