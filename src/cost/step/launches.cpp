#include "cost/step/launches.h"
#include "cost/step/kernel_rule.h"

namespace shardwright {
namespace {

double iterations_in_batch(const Rule::Dimension& loops, const NodeKind& kind,
                           std::int64_t micro_batches) {
  double product = 1;
  for (const FactorId factor : loops) {
    const bool is_batch = (kind.marks[factor] & Batching::kBatch) != 0;
    product *= static_cast<double>(kind.rule.factors[factor].size * (is_batch ? micro_batches : 1));
  }
  return product;
}

// A rough measure of a kernel's time, in multiplications. It is for the whole batch, so that the
// shares are the same for any number of micro-batches.
double length_of(const NodeKind& kind, std::int64_t micro_batches) {
  // A GPU multiplies about this often while a kernel without products makes one element.
  constexpr double kMultiplicationsPerElement = 600;
  if (kind.work == Work::none) return 0;
  if (kind.arithmetic.products.empty()) {
    return kMultiplicationsPerElement *
           iterations_in_batch(factors_of(kind.rule.outputs), kind, micro_batches);
  }
  double sum = 0;
  for (const Rule::Dimension& loops : kind.arithmetic.products) {
    sum += kind.arithmetic.unmasked_share * iterations_in_batch(loops, kind, micro_batches);
  }
  return sum;
}

}  // namespace

void share_out_launches(std::span<NodeKind> kernels, std::int64_t micro_batches) {
  double launches = 0;
  double length = 0;
  for (const NodeKind& kind : kernels) {
    launches += kind.work == Work::none ? 0 : 1;
    length += length_of(kind, micro_batches);
  }
  if (length == 0) return;
  for (NodeKind& kind : kernels) {
    kind.launch_count = launches * (length_of(kind, micro_batches) / length);
  }
}

}  // namespace shardwright
