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

std::vector<double> whole_extents(const NodeKind& kind) {
  std::vector<double> extents;
  for (const Rule::Factor& factor : kind.rule.factors) {
    extents.push_back(static_cast<double>(factor.size));
  }
  return extents;
}

double arithmetic_seconds(double flops, const Arithmetic& arithmetic, const Cluster& cluster) {
  return flops * arithmetic.element_bytes / (2 * cluster.flops_per_second * cluster.efficiency);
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
  const double arithmetic =
      arithmetic_seconds(load * forward_flops(kind.arithmetic, extents), kind.arithmetic, cluster);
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

double weight_gradient_share(const NodeKind& kind) {
  const bool trains = std::ranges::any_of(kind.operands, [](const Operand& operand) {
    return operand.is_weight && operand.has_gradient;
  });
  if (!trains || kind.work == Work::attention) return 0;
  if (kind.work == Work::lookup) return 1;
  return kind.arithmetic.backward_passes > 0 ? 1 / kind.arithmetic.backward_passes : 0;
}

Totals least_totals(const NodeKind& kind, const Deployment& deployment) {
  if (kind.work == Work::none) return {};
  const double flops = forward_flops(kind.arithmetic, whole_extents(kind)) /
                       static_cast<double>(deployment.mesh.device_count());
  const double forward = arithmetic_seconds(flops, kind.arithmetic, deployment.cluster);
  const double backward = forward * kind.arithmetic.backward_passes;
  const double share = weight_gradient_share(kind);
  return {forward, (1 - share) * backward, share * backward};
}

double model_flops(const NodeKind& kind) {
  return forward_flops(kind.arithmetic, whole_extents(kind)) *
         (1 + std::min(kind.arithmetic.backward_passes, 2.0));
}

}  // namespace shardwright
