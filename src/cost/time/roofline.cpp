#include "cost/time/roofline.h"

#include <algorithm>

namespace shardwright {
namespace {

double forward_flops(const Arithmetic& arithmetic, std::span<const double> extents) {
  double multiplications = 0;
  for (const Rule::Dimension& loops : arithmetic.products)
    multiplications += iterations_of(loops, extents);
  return 2 * arithmetic.unmasked_share * multiplications;
}

double forward_bytes(const NodeKind& kind, std::span<const Port> ports) {
  double bytes = 0;
  for (const Port& port : ports) bytes += static_cast<double>(port.bytes);
  if (kind.work == Work::lookup) bytes += static_cast<double>(ports.back().bytes - ports[0].bytes);
  return bytes;
}

// The backward pass reads what was kept and the outputs' gradients, and writes the inputs'
// gradients.
double backward_bytes(const NodeKind& kind, std::span<const Port> ports) {
  double bytes = 0;
  bool only_hands_on = true;  // An addition passes its gradient on without any traffic.
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Operand& operand = kind.operands[i];
    const int uses = (operand.is_kept ? 1 : 0) + (operand.has_gradient ? 1 : 0);
    bytes += uses * static_cast<double>(ports[i].bytes);
    if (operand.is_kept || (operand.has_gradient && ports[i].bytes != ports.back().bytes)) {
      only_hands_on = false;
    }
  }
  return only_hands_on ? 0 : bytes;
}

}  // namespace

double streaming_seconds(double bytes, const Cluster& cluster) {
  return bytes / (cluster.memory_bytes_per_second * cluster.efficiency);
}

double iterations_of(const Rule::Dimension& loops, std::span<const double> extents) {
  double product = 1;
  for (const FactorId factor : loops) product *= extents[factor];
  return product;
}

PassSeconds operation_seconds(const NodeKind& kind, std::span<const double> extents, double load,
                              const Candidate& candidate, const Cluster& cluster) {
  if (kind.work == Work::none) return {};
  const double arithmetic = load * forward_flops(kind.arithmetic, extents) *
                            kind.arithmetic.element_bytes /
                            (2 * cluster.flops_per_second * cluster.efficiency);
  // The experts' activations are written and read; on the way back so are their gradients.
  const auto inner_bytes = static_cast<double>(candidate.expert_bytes);
  const double backward_inner_bytes = kind.arithmetic.backward_passes > 0 ? 3 * inner_bytes : 0;
  return {
      std::max(arithmetic,
               streaming_seconds(forward_bytes(kind, candidate.ports) + 2 * inner_bytes, cluster)),
      std::max(arithmetic * kind.arithmetic.backward_passes,
               streaming_seconds(backward_bytes(kind, candidate.ports) + backward_inner_bytes,
                                 cluster))};
}

double model_flops(const NodeKind& kind) {
  std::vector<double> extents;
  for (const Rule::Factor& factor : kind.rule.factors)
    extents.push_back(static_cast<double>(factor.size));
  return forward_flops(kind.arithmetic, extents) *
         (1 + std::min(kind.arithmetic.backward_passes, 2.0));
}

}  // namespace shardwright
