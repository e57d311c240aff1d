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

// Eager attention has kept its scores, so its backward pass need not compute them again.
PassSeconds arithmetic_seconds(double flops, const NodeKind& kind, const KernelRates& rates) {
  if (flops == 0) return {};
  const double forward = flops / rates.flops_per_second(kind);
  const double passes = kind.arithmetic.backward_passes;
  return {forward, forward * (rates.is_eager_attention(kind) ? std::min(passes, 2.0) : passes)};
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

// An operand is read once to find its scale and once to round it, and written in 8 bits both plain
// and transposed. That is done to the activations that go in, and to the gradients that come back.
PassSeconds cast_seconds(const NodeKind& kind, std::span<const Port> ports,
                         const KernelRates& rates) {
  constexpr double kTimesItsBytes = 3;
  PassSeconds seconds;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const bool is_input = i < kind.rule.inputs.size();
    if (kind.operands[i].is_weight || (!is_input && !kind.operands[i].has_gradient)) continue;
    (is_input ? seconds.forward : seconds.backward) +=
        kTimesItsBytes * static_cast<double>(ports[i].bytes) / rates.product_bytes_per_second;
  }
  return seconds;
}

}  // namespace

std::vector<double> whole_extents(const NodeKind& kind) {
  std::vector<double> extents;
  for (const Rule::Factor& factor : kind.rule.factors) {
    extents.push_back(static_cast<double>(factor.size));
  }
  return extents;
}

double iterations_of(const Rule::Dimension& loops, std::span<const double> extents) {
  double product = 1;
  for (const FactorId factor : loops) product *= extents[factor];
  return product;
}

Rule::Dimension loops_of_scores(const NodeKind& attention) {
  const std::vector<Rule::Dimension>& products = attention.arithmetic.products;
  Rule::Dimension loops;
  std::ranges::set_intersection(products.front(), products.back(), std::back_inserter(loops));
  return loops;
}

PassSeconds operation_seconds(const NodeKind& kind, std::span<const double> extents, double load,
                              const Candidate& candidate, const KernelRates& rates) {
  if (kind.work == Work::none) return {};
  const PassSeconds arithmetic =
      arithmetic_seconds(load * forward_flops(kind.arithmetic, extents), kind, rates);
  // Inner tensors are written and read; on the way back so are their gradients.
  const auto inner_bytes = static_cast<double>(candidate.inner_bytes);
  const bool has_backward = kind.is_loss ? kind.operands[0].has_gradient : arithmetic.backward > 0;
  const bool is_eager = rates.is_eager_attention(kind);
  const double rate = arithmetic.forward > 0 && !is_eager ? rates.product_bytes_per_second
                                                          : rates.elementwise_bytes_per_second;
  const PassSeconds memory{
      (forward_bytes(kind, candidate.ports) + 2 * inner_bytes) / rate,
      (backward_bytes(kind, candidate.ports) + (has_backward ? 3 * inner_bytes : 0)) / rate};
  const PassSeconds casts =
      rates.casts_to_fp8(kind) ? cast_seconds(kind, candidate.ports, rates) : PassSeconds();
  const auto seconds_of = [&](double PassSeconds::*pass) {
    const double device = is_eager ? arithmetic.*pass + memory.*pass
                                   : rates.overlapped(arithmetic.*pass, memory.*pass);
    return rates.with_launches(device + casts.*pass, kind);
  };
  return {seconds_of(&PassSeconds::forward), seconds_of(&PassSeconds::backward)};
}

double weight_gradient_share(const NodeKind& kind) {
  const bool trains = std::ranges::any_of(kind.operands, [](const Operand& operand) {
    return operand.is_weight && operand.has_gradient;
  });
  if (!trains || kind.work == Work::attention) return 0;
  if (kind.work == Work::lookup) return 1;
  // A product with a frozen matrix may still train its bias, which takes none of its arithmetic.
  const bool has_frozen_matrix = std::ranges::any_of(kind.operands, [](const Operand& operand) {
    return operand.is_weight && !operand.has_gradient && operand.view.size() > 1;
  });
  if (has_frozen_matrix) return 0;
  const double passes = kind.arithmetic.backward_passes;
  return passes > 0 ? 1 / std::max(passes, 1.0) : 0;
}

Totals least_totals(const NodeKind& kind, const Deployment& deployment) {
  if (kind.work == Work::none) return {};
  const double flops = forward_flops(kind.arithmetic, whole_extents(kind)) /
                       static_cast<double>(deployment.mesh.device_count());
  const KernelRates rates(deployment);
  const auto [forward, backward] = arithmetic_seconds(flops, kind, rates);
  const double share = weight_gradient_share(kind);
  return {forward, (1 - share) * backward, share * backward};
}

double model_flops(const NodeKind& kind) {
  return forward_flops(kind.arithmetic, whole_extents(kind)) *
         (1 + std::min(kind.arithmetic.backward_passes, 2.0));
}

}  // namespace shardwright
