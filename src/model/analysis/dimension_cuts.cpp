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
  using Sizes = boost::container::small_vector<std::int64_t, 3>;

  std::uint32_t dimension = 0;
  bool is_output = false;
  const Rule* rule = nullptr;
  const Rule::Dimension* factors = nullptr;
  // For each factor, a dimension of the same operator that is that factor alone.
  boost::container::small_vector<std::optional<std::uint32_t>, 2> twins = {};

  const Rule::Factor& factor(std::size_t index) const { return rule->factors[(*factors)[index]]; }
  Sizes sizes() const {
    Sizes result;
    for (const FactorId id : *factors) result.push_back(rule->factors[id].size);
    return result;
  }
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
std::vector<Product> unite_single_factors(const Graph& graph, const PackedList& first_dimensions,
                                          DisjointSets& sets) {
  std::vector<Product> products;
  std::vector<std::optional<std::uint32_t>> first_uses;  // By factor.
  for (const Operator& op : graph.operators()) {
    const Rule& rule = graph.rule_of(op);
    const std::size_t first_product = products.size();
    first_uses.assign(rule.factors.size(), std::nullopt);
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool is_output) {
      const std::uint32_t dimension = first_dimensions[tensor] + index;
      if (factors.size() == 1) {
        if (!first_uses[factors[0]]) first_uses[factors[0]] = dimension;
        sets.unite(*first_uses[factors[0]], dimension);
      } else if (factors.size() > 1 && rule.size_of(factors) != 0) {
        products.push_back({dimension, is_output, &rule, &factors});
      }
    });
    for (Product& product : std::span(products).subspan(first_product)) {
      for (const FactorId factor : *product.factors) product.twins.push_back(first_uses[factor]);
    }
  }
  return products;
}

// If dimensions are merged and later split in the same way, the parts on both sides share classes.
void unite_equal_parts(const std::vector<Product>& products, DisjointSets& sets) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    std::map<std::pair<std::uint32_t, Product::Sizes>, const Product*> firsts;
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
    SeamSet seams;
    std::int64_t leading = 1;
    for (std::size_t i = 0; i + 1 < product.twins.size(); ++i) {
      leading *= product.factor(i).size;
      seams.insert(leading);
      (product.is_output ? merged_ : split_).insert(leading);
      // A part that follows an unsplittable one can be sharded only if the view separates them.
      if (!product.factor(i).is_splittable && product.factor(i + 1).is_splittable)
        needed_.insert(leading);
    }
    if (!common_) {
      common_ = seams;
      first_ = &product;
    }
    for (auto seam = common_->begin(); seam != common_->end();) {
      seam = seams.contains(*seam) ? std::next(seam) : common_->erase(seam);
    }
    shares_leading_part_ =
        shares_leading_part_ && product.twins[0] && product.sizes() == first_->sizes();
  }

  // A dimension that is the first factor of every product.
  std::optional<std::uint32_t> leading_part() const {
    return shares_leading_part_ ? first_->twins[0] : std::nullopt;
  }
  std::int64_t leading_size() const { return first_->factor(0).size; }

  std::vector<std::int64_t> worth_keeping() const {
    std::vector<std::int64_t> cuts;
    std::ranges::copy_if(*common_, std::back_inserter(cuts), [&](std::int64_t seam) {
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
  std::optional<SeamSet> common_;  // A cut anywhere else would cross some factor.
  const Product* first_ = nullptr;
  bool shares_leading_part_ = true;
};

// The cuts that a class's own products ask for.
struct OwnCuts {
  std::uint32_t dimension_class = 0;
  DimensionCuts::Cuts cuts;
  std::optional<std::uint32_t> leading_part;
};

// The classes that have any, by the sizes of their leading parts.
std::multimap<std::int64_t, OwnCuts> find_own_cuts(const std::vector<Product>& products,
                                                   DisjointSets& sets) {
  std::vector<std::pair<std::uint32_t, const Product*>> by_class;
  by_class.reserve(products.size());
  for (const Product& one : products) by_class.emplace_back(sets.find(one.dimension), &one);
  std::ranges::sort(by_class);
  std::multimap<std::int64_t, OwnCuts> found;
  for (auto next = by_class.begin(); next != by_class.end();) {
    const std::uint32_t own_class = next->first;
    Seams seams;
    for (; next != by_class.end() && next->first == own_class; ++next) seams.add(*next->second);
    OwnCuts own{own_class, seams.worth_keeping(), seams.leading_part()};
    if (!own.cuts.empty()) found.emplace(seams.leading_size(), std::move(own));
  }
  return found;
}

}  // namespace

DimensionCuts::DimensionCuts(const Graph& graph)
    : first_dimensions_(number_dimensions(graph)), classes_(first_dimensions_.back()) {
  const std::vector<Product> products = unite_single_factors(graph, first_dimensions_, classes_);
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
