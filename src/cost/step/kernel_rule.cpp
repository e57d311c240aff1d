#include "cost/step/kernel_rule.h"

#include <algorithm>
#include <map>

namespace shardwright {
namespace {

// Records which factors of different operators are the same loop, or are made of finer loops.
class FactorForest {
 public:
  FactorId add(Rule::Factor factor) {
    nodes_.push_back({factor, {}});
    return static_cast<FactorId>(nodes_.size() - 1);
  }
  std::size_t size() const { return nodes_.size(); }
  const Rule::Factor& operator[](FactorId id) const { return nodes_[id].factor; }

  Rule::Dimension leaves_of(const Rule::Dimension& dimension) const {
    Rule::Dimension leaves;
    for (Rule::Dimension pending(dimension.rbegin(), dimension.rend()); !pending.empty();) {
      const Rule::Dimension& parts = nodes_[pending.back()].parts;
      if (parts.empty()) leaves.push_back(pending.back());
      pending.pop_back();
      pending.insert(pending.end(), parts.rbegin(), parts.rend());
    }
    return leaves;
  }

  void forbid_splitting(const Rule::Dimension& dimension) {
    for (const FactorId leaf : leaves_of(dimension)) nodes_[leaf].factor.is_splittable = false;
  }

  // Makes two factorisations of one dimension equal. From the point where they have no common
  // refinement, both stay whole.
  void unify(const Rule::Dimension& one, const Rule::Dimension& other) {
    for (;;) {
      const Rule::Dimension left = leaves_of(one);
      const Rule::Dimension right = leaves_of(other);
      const auto [a, b] = std::ranges::mismatch(left, right);
      if (a == left.end() || b == right.end()) return;
      const bool is_smaller = std::pair((*this)[*a].size, *a) < std::pair((*this)[*b].size, *b);
      if (refine(is_smaller ? *b : *a, is_smaller ? *a : *b)) continue;
      forbid_splitting({a, left.end()});
      forbid_splitting({b, right.end()});
      return;
    }
  }

 private:
  struct Node {
    Rule::Factor factor;
    Rule::Dimension parts;  // The factors that replace this one, if any.
  };

  bool refine(FactorId whole, FactorId major) {
    const Rule::Factor factor = (*this)[whole];
    const std::int64_t major_size = (*this)[major].size;
    if (major_size == 0 || factor.size % major_size != 0) return false;
    if (!factor.is_splittable) nodes_[major].factor.is_splittable = false;
    Rule::Dimension parts{major};
    if (factor.size > major_size)
      parts.push_back(add({factor.size / major_size, factor.is_splittable}));
    nodes_[whole].parts = std::move(parts);
    return true;
  }

  std::vector<Node> nodes_;
};

// Dimensions of size 1 have no factors, and may all point at one of the root's.
Rule::Operand in_root_order(const Rule::Operand& operand, const Dataflow::Alias& alias) {
  if (alias.root_dimensions.empty()) return operand;
  Rule::Operand result(operand.size());
  for (std::size_t i = 0; i < operand.size(); ++i) {
    if (!operand[i].empty()) result[alias.root_dimensions[i]] = operand[i];
  }
  return result;
}

class Composer {
 public:
  Composer(const Kernel& kernel, const Graph& graph, const Views& views, const Dataflow& dataflow)
      : kernel_(kernel), graph_(graph), views_(views), dataflow_(dataflow) {}

  KernelRule run(const KernelList& kernels) {
    if (kernel_.members.size() == 1) {
      const Rule& rule = views_.rule_of(kernel_.members[0]);
      result_.rule = rule;
      result_.rule.inputs.clear();
      result_.members = {{rule.inputs, rule.outputs, {}}};
    } else {
      for (const OperatorId id : kernel_.members) add_member(id);
      renumber();
    }
    for (std::size_t i = 0; i < kernel_.members.size(); ++i) {
      KernelRule::Member& member = result_.members[i];
      for (std::uint32_t input = 0; input < member.inputs.size(); ++input) {
        const Dataflow::Read read{kernel_.members[i], input};
        const bool is_inner = made_inside_.contains(alias_of(read).root) || kernels.absorbs(read);
        member.kernel_inputs.push_back(
            is_inner ? std::nullopt : std::optional(add_input(read, member.inputs[input])));
      }
    }
    result_.rule.outputs = result_.members.back().outputs;
    return std::move(result_);
  }

 private:
  Dataflow::Alias alias_of(Dataflow::Read read) const {
    return dataflow_.alias_of(graph_.operators()[read.reader].inputs[read.operand]);
  }

  static void for_each_dimension(KernelRule::Member& member, const auto& visit) {
    for (auto* operands : {&member.inputs, &member.outputs}) {
      for (Rule::Operand& operand : *operands) std::ranges::for_each(operand, visit);
    }
  }

  void add_member(OperatorId id) {
    const Rule& rule = views_.rule_of(id);
    const auto first = static_cast<FactorId>(forest_.size());
    for (const Rule::Factor& factor : rule.factors) forest_.add(factor);
    KernelRule::Member member{rule.inputs, rule.outputs, {}};
    for_each_dimension(member, [&](Rule::Dimension& dimension) {
      for (FactorId& factor : dimension) factor += first;
    });
    for (std::uint32_t i = 0; i < member.inputs.size(); ++i) {
      const Dataflow::Alias alias = alias_of({id, i});
      const auto made = made_inside_.find(alias.root);
      if (made == made_inside_.end()) continue;
      const Rule::Operand read = in_root_order(member.inputs[i], alias);
      for (std::size_t d = 0; d < read.size(); ++d) forest_.unify(made->second[d], read[d]);
    }
    // Only the last member may leave a partial sum.
    if (id != kernel_.members.back()) {
      Rule::Dimension summed;
      std::ranges::set_difference(factors_of(member.inputs), factors_of(member.outputs),
                                  std::back_inserter(summed));
      forest_.forbid_splitting(summed);
    }
    const TensorIds outputs = graph_.operators()[id].outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) made_inside_[outputs[i]] = member.outputs[i];
    result_.members.push_back(std::move(member));
  }

  void renumber() {
    std::map<FactorId, FactorId> numbers;
    Rule& rule = result_.rule;
    for (KernelRule::Member& member : result_.members) {
      for_each_dimension(member, [&](Rule::Dimension& dimension) {
        dimension = forest_.leaves_of(dimension);
        for (FactorId& factor : dimension) {
          const auto [entry, is_new] = numbers.try_emplace(factor, numbers.size());
          if (is_new) rule.factors.push_back(forest_[factor]);
          factor = entry->second;
        }
      });
      for (const Rule::Operand& operand : member.inputs) forbid_diagonals(operand);
      for (const Rule::Operand& operand : member.outputs) forbid_diagonals(operand);
    }
  }

  // Where a tensor meets its own transpose, one loop runs over two dimensions and cannot be split.
  void forbid_diagonals(const Rule::Operand& operand) {
    Rule::Dimension seen;
    for (const Rule::Dimension& dimension : operand) {
      for (const FactorId factor : dimension) {
        if (std::ranges::count(seen, factor) > 0) result_.rule.forbid_splitting({factor});
        seen.push_back(factor);
      }
    }
  }

  // Reads of one tensor share an input if they always want the same piece.
  std::uint32_t add_input(Dataflow::Read read, const Rule::Operand& as_read) {
    Rule& rule = result_.rule;
    const auto is_splittable = [&](FactorId id) { return rule.factors[id].is_splittable; };
    Rule::Operand operand = in_root_order(as_read, alias_of(read));
    Rule::Operand piece = operand;
    for (Rule::Dimension& dimension : piece) {
      if (std::ranges::none_of(dimension, is_splittable)) dimension.clear();
    }
    const auto [entry, is_new] =
        inputs_by_piece_.try_emplace({alias_of(read).root, std::move(piece)}, rule.inputs.size());
    if (is_new) {
      result_.first_reads.push_back(read);
      rule.inputs.push_back(std::move(operand));
    }
    return entry->second;
  }

  const Kernel& kernel_;
  const Graph& graph_;
  const Views& views_;
  const Dataflow& dataflow_;
  FactorForest forest_;
  std::map<TensorId, Rule::Operand> made_inside_;
  std::map<std::pair<TensorId, Rule::Operand>, std::uint32_t> inputs_by_piece_;
  KernelRule result_;
};

}  // namespace

KernelRule compose(const Kernel& kernel, const Graph& graph, const Views& views,
                   const Dataflow& dataflow, const KernelList& kernels) {
  return Composer(kernel, graph, views, dataflow).run(kernels);
}

}  // namespace shardwright
