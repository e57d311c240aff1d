#pragma once

#include <cstddef>

namespace shardwright {

// The version of the cost model that new plans and checkpoints are made with.
inline constexpr int kCostModelVersion = 2;

// Version 1 exactly as release 0.1.0 formulated it: the same nodes, strategies and tables in the
// same order. Its only use is to decode the strategy numbers in that release's checkpoints, and no
// file may name it. Each of its plans is a plan of version 1 at no higher cost.
inline constexpr int kAsFirstReleased = 0;

// What tells one version of the cost model from another. A released version may gain plans, but
// every later release must accept its plans and give them the same cost and memory.
struct CostModelRules {
  // Operators are not fused where that would keep a kernel from splitting the batch or sequence.
  bool fusion_keeps_tokens_splittable = false;
  // An operator must produce a pinned result in the pinned layout if it can.
  bool pins_bind_producers = false;
  // A pin only rules plans out. Otherwise a pinned result also ends its kernel and gets a buffer of
  // its own, and a pinned node is not tied to the unpinned ones of other layers.
  bool pins_only_restrict = false;
  // A resharding may take a slower path whose buffers are smaller, if the fastest would not fit.
  bool allows_slower_paths = false;
  // Compute hides the weights' traffic only for as long as it lasts.
  bool limits_overlap = false;
  // Kernels and memory are priced under a Stack. Otherwise the cluster's flat shares are all there
  // is.
  bool has_stacks = false;
  // Attention is priced by the pairs of a query and a key that it reads, past keys included.
  // Otherwise a causal mask leaves half, and only the windows of a config.json count.
  bool counts_attended_pairs = false;
  // Tensors without elements are left out, and attention may share its key heads. Otherwise the
  // graph first goes through `as_in_version_1`.
  bool has_later_operator_rules = false;
  // A graph of more operators is not recomputed unless --recompute asks for that.
  std::size_t most_operators_to_recompute = 50'000;
};

// `version` is from kAsFirstReleased to kCostModelVersion.
const CostModelRules& rules_of_version(int version);

}  // namespace shardwright
