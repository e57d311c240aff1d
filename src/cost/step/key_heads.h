#pragma once

#include <optional>

#include "cost/step/kernel_rule.h"
#include "cost/step/kinds.h"

// In grouped attention, the query heads are two loops: over the key heads, and over each one's
// group. A mesh axis splits only one loop, so an axis of 8 could not split 32 query heads that have
// 2 key heads. It does so by *sharing* the key heads: it splits the query heads as one loop, and
// each device reads all key heads and uses those that its queries need.
namespace shardwright {

// Absent unless the kernel's queries have both loops in one dimension, as has all that is made from
// them, and its keys have only the first.
std::optional<GroupedHeads> find_grouped_heads(const KernelRule& attention);

// Whether the axes on the key heads' loop cannot split that loop evenly, and so share it.
bool shares_key_heads(const NodeKind& kind, const Layout& loops, const Mesh& mesh);

// The rule under which key heads are shared. The loop that was over the key heads is over all query
// heads, and the group's has one step. Whatever has only one of the two is whole in it.
Rule with_shared_key_heads(Rule rule, const GroupedHeads& heads);
// The same for an operand, of the rule before that change.
Rule::Operand with_shared_key_heads(Rule::Operand operand, const Rule& rule,
                                    const GroupedHeads& heads);
// The same for a kernel. A member that repeats the key heads for their groups is whole in them.
KernelRule with_shared_key_heads(KernelRule kernel, const GroupedHeads& heads);

}  // namespace shardwright
