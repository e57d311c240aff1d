#pragma once

#include <cstdint>
#include <string_view>

#include "model/graph/rule.h"
#include "model/import/folding.h"
#include "model/ops/result_types.h"

namespace shardwright {

// What an operator spends its time on.
enum class Work : std::uint8_t {
  none,         // A view of its input.
  streaming,    // Reading each operand once.
  lookup,       // Reading as much of input 0 as it writes.
  contraction,  // One multiply-add for each combination of the factors of input 1 and the result.
  attention,    // Two contractions, whose scores never reach memory.
  opaque,       // Heavy or unknown. Priced as streaming, but a kernel of its own: never fused.
  compound,     // The rule's products in one kernel, whose inner results never reach memory.
};

// What the backward pass needs of the forward pass.
enum class Keeps : std::uint8_t {
  nothing,
  fixed_inputs,  // The inputs without a gradient, such as indices and conditions.
  factors,       // The two multiplied inputs: each is needed for the gradient of the other.
  inputs,
  output,
  everything,
};

// All that Shardwright knows of one type of operator.
struct OperatorType {
  std::string_view names;  // Separated by spaces: ONNX's, then MindSpore's where it differs.
  Rule (*rule)(const Call&) = nullptr;
  Work work = Work::streaming;
  Keeps keeps = Keeps::nothing;
  folds::Values (*fold)(const Call&, const Shape&) = nullptr;
  ResultType result_type = ResultType::promoted;
  // Its results are never partial sums. Devices that split what it reduces combine theirs within
  // the operator: by the maximum, for example.
  bool combines_results = false;
};

// Null for a name without a rule.
const OperatorType* find_operator_type(std::string_view name);
// Like the above, but it tells Einsums apart by their number of inputs, which decides their work.
const OperatorType* find_operator_type(std::string_view name, std::size_t input_count);
std::vector<std::string_view> operator_type_names();

// False for a type that has had a rule only since version 2 of the cost model.
bool is_in_version_1(const OperatorType& type);

// Stands in for a type without a rule. Every device runs such an operator whole.
const OperatorType& unknown_operator_type();

// The loss that training appends to logits. No input file has it.
inline constexpr std::string_view kCrossEntropy = "shardwright.CrossEntropy";

// The product of a mixture of experts. Its inputs are rows [..., k], stacked weights [experts, n,
// k] and each row's expert [...], and optionally stacked biases [experts, n]. Its result is rows
// [..., n]. If "transpose_b" is 0, the weights are [experts, k, n].
inline constexpr std::string_view kExpertMatMul = "shardwright.ExpertMatMul";
inline constexpr std::size_t kBiasesOfExperts = 3;
// ONNX's own has the same inputs, but one row for all of a token's experts.
inline bool is_expert_matmul(std::string_view type_name) {
  return type_name == kExpertMatMul || type_name == "GroupedMatMul";
}

// The input of an Attention, after all of ONNX's, that holds a sink for each query head.
inline constexpr std::size_t kSinksOfAttention = 7;
// The input after that: the keys that each query reads, from a kTopKeys.
inline constexpr std::size_t kChosenKeysOfAttention = 8;

// The indexer of sparse attention. Its inputs are queries [batch, heads, sequence, width], keys
// [batch, 1, sequence, width] and the heads' weights [batch, sequence, heads]. Its result is the
// positions of each query's "k" best keys among the earlier ones.
inline constexpr std::string_view kTopKeys = "shardwright.TopKeys";

// The recurrence of linear attention and of state-space layers. At each token, a head's state
// decays, gains the product of a key and a value, and is multiplied by a query. With "delta_rule"
// it is first multiplied by the key too. The inputs are queries and keys [batch, sequence, groups,
// n], values [batch, sequence, heads, p], and any number of gates [batch, sequence, heads] and of
// weights [heads] or [heads, n]. The result has the shape of the values.
inline constexpr std::string_view kLinearScan = "shardwright.LinearScan";

}  // namespace shardwright
