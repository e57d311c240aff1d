#include "cost/step/key_heads.h"

#include <algorithm>
#include <utility>

namespace shardwright {
namespace {

bool has_factor(const Rule::Operand& operand, FactorId factor) {
  return std::ranges::binary_search(factors_of({&operand, 1}), factor);
}

bool has_query_heads(const Rule::Operand& operand, const GroupedHeads& heads) {
  return std::ranges::any_of(operand, [&](const Rule::Dimension& dimension) {
    return dimension.size() > 1 && dimension[0] == heads.key_heads && dimension[1] == heads.group;
  });
}

bool reads_query_heads(const KernelRule::Member& member, const GroupedHeads& heads) {
  return std::ranges::any_of(
      member.inputs, [&](const Rule::Operand& input) { return has_query_heads(input, heads); });
}

bool are_grouped_heads(const KernelRule& kernel, const GroupedHeads& heads) {
  const Rule& rule = kernel.rule;
  const auto is_apart = [&](const Rule::Operand& operand) {
    return has_factor(operand, heads.group) && !has_query_heads(operand, heads);
  };
  const auto is_of_keys = [&](const Rule::Operand& operand) {
    return has_factor(operand, heads.key_heads) && !has_factor(operand, heads.group);
  };
  const auto takes_apart = [&](const KernelRule::Member& member) {
    return reads_query_heads(member, heads) && std::ranges::any_of(member.outputs, is_apart);
  };
  return std::ranges::none_of(kernel.members, takes_apart) &&
         rule.factors[heads.key_heads].is_splittable && rule.factors[heads.group].is_splittable &&
         std::ranges::none_of(rule.inputs, is_apart) &&
         std::ranges::any_of(rule.inputs, is_of_keys);
}

// The changed rule has two more factors, which are whole copies of the two loops.
Rule::Operand with_whole_heads(Rule::Operand operand, const Rule& rule, const GroupedHeads& heads) {
  const auto first_copy = static_cast<FactorId>(rule.factors.size());
  for (Rule::Dimension& dimension : operand) {
    std::ranges::replace(dimension, heads.key_heads, first_copy);
    std::ranges::replace(dimension, heads.group, first_copy + 1);
  }
  return operand;
}

}  // namespace

std::optional<GroupedHeads> find_grouped_heads(const KernelRule& attention) {
  if (attention.rule.outputs.size() != 1) return std::nullopt;
  for (const Rule::Dimension& dimension : attention.rule.outputs[0]) {
    if (dimension.size() < 2) continue;
    const GroupedHeads heads{dimension[0], dimension[1]};
    if (are_grouped_heads(attention, heads)) return heads;
  }
  return std::nullopt;
}

bool shares_key_heads(const NodeKind& kind, const Layout& loops, const Mesh& mesh) {
  if (!kind.grouped_heads) return false;
  const FactorId key_heads = kind.grouped_heads->key_heads;
  const std::int64_t pieces = mesh.size_of(loops.axes_of(static_cast<Layout::Role>(key_heads)));
  return kind.rule.factors[key_heads].size % pieces != 0;
}

Rule::Operand with_shared_key_heads(Rule::Operand operand, const Rule& rule,
                                    const GroupedHeads& heads) {
  if (!has_query_heads(operand, heads)) return with_whole_heads(std::move(operand), rule, heads);
  for (Rule::Dimension& dimension : operand) std::erase(dimension, heads.group);
  return operand;
}

Rule with_shared_key_heads(Rule rule, const GroupedHeads& heads) {
  for (auto* operands : {&rule.inputs, &rule.outputs}) {
    for (Rule::Operand& operand : *operands) operand = with_shared_key_heads(operand, rule, heads);
  }
  const std::int64_t group = std::exchange(rule.factors[heads.group].size, 1);
  rule.factors.push_back({rule.factors[heads.key_heads].size, false});
  rule.factors.push_back({group, false});
  rule.factors[heads.key_heads].size *= group;
  return rule;
}

KernelRule with_shared_key_heads(KernelRule kernel, const GroupedHeads& heads) {
  for (KernelRule::Member& member : kernel.members) {
    const bool reads_queries = reads_query_heads(member, heads);
    for (auto* operands : {&member.inputs, &member.outputs}) {
      for (Rule::Operand& operand : *operands) {
        operand = reads_queries ? with_shared_key_heads(operand, kernel.rule, heads)
                                : with_whole_heads(operand, kernel.rule, heads);
      }
    }
  }
  kernel.rule = with_shared_key_heads(std::move(kernel.rule), heads);
  return kernel;
}

}  // namespace shardwright
