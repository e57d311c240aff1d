#include "cost/time/kernel_rates.h"

#include <algorithm>
#include <cmath>

namespace shardwright {
namespace {

// These two come from measured kernels (docs/stacks.md).
constexpr double kProductShareOfMemoryRate = 0.85;
// Fused attention reaches half of its rate where a query reads this many keys. Each block of
// queries has a fixed cost, and the blocks on a mask's edge are computed whole.
constexpr double kKeysForHalfRate = 270;

// std::hypot does not round alike on all platforms.
double root_of_squares(double one, double other) { return std::sqrt(one * one + other * other); }

NumberFormat format_of(double element_bytes, const Training& training) {
  if (element_bytes <= 2) return element_bytes <= 1 ? NumberFormat::fp8 : NumberFormat::half;
  if (element_bytes > kFloat32.bytes) return NumberFormat::fp64;
  return training.product_format == NumberFormat::tf32 ? NumberFormat::tf32 : NumberFormat::fp32;
}

}  // namespace

KernelRates::KernelRates(const Deployment& deployment) : deployment_(deployment) {
  const Cluster& cluster = deployment.cluster;
  const Stack& stack = deployment.stack;
  const auto reached = [&](double share) {
    return cluster.memory_bytes_per_second * cluster.efficiency.value_or(share);
  };
  product_bytes_per_second = reached(kProductShareOfMemoryRate);
  elementwise_bytes_per_second = reached(stack.elementwise_efficiency);
  optimizer_bytes_per_second = reached(stack.optimizer_efficiency);
  if (cluster.efficiency) return;
  accumulation_seconds_per_weight = stack.accumulation_bytes_per_weight / product_bytes_per_second;
}

// Attention and the products outside the layers, such as the head, keep their precision.
bool KernelRates::casts_to_fp8(const NodeKind& kind) const {
  return deployment_.training.product_format == NumberFormat::fp8 && kind.is_in_layer &&
         kind.work == Work::contraction && !kind.arithmetic.products.empty() &&
         std::ranges::any_of(kind.operands, &Operand::is_weight);
}

double KernelRates::efficiency_of(const NodeKind& kind) const {
  const Cluster& cluster = deployment_.cluster;
  const Stack& stack = deployment_.stack;
  double share = stack.product_efficiency;
  if (kind.experts) share *= stack.expert_efficiency;
  if (casts_to_fp8(kind)) share *= stack.fp8_efficiency;
  if (kind.work == Work::attention && !stack.has_eager_attention) {
    const double keys = std::max(kind.arithmetic.keys_per_query, 1.0);
    share = stack.attention_efficiency * keys / (keys + kKeysForHalfRate) *
            (stack.has_ampere_attention ? cluster.ampere_share : 1);
  }
  return std::min(share * cluster.sustained_share, 1.0);
}

double KernelRates::flops_per_second(const NodeKind& kind) const {
  const Cluster& cluster = deployment_.cluster;
  const NumberFormat format = casts_to_fp8(kind)
                                  ? NumberFormat::fp8
                                  : format_of(kind.arithmetic.element_bytes, deployment_.training);
  return cluster.flops_per_second_in(format) *
         (cluster.efficiency ? *cluster.efficiency : efficiency_of(kind));
}

// Real kernels hide the shorter of the two less well as it comes near the longer.
double KernelRates::overlapped(double one_seconds, double other_seconds) const {
  return deployment_.cluster.efficiency ? std::max(one_seconds, other_seconds)
                                        : root_of_squares(one_seconds, other_seconds);
}

// The slower of host and device sets the pace. Where the two are equal, they wait for each other
// now and then: the fourth root of the fourth powers adds 19% there, and soon nothing.
double KernelRates::with_launches(double device_seconds, const NodeKind& kind) const {
  if (deployment_.cluster.efficiency || device_seconds == 0) return device_seconds;
  const Stack& stack = deployment_.stack;
  const double device = device_seconds + stack.kernel_seconds * kind.arithmetic.serial_steps;
  const double host = stack.launch_seconds * kind.launch_count;
  return std::sqrt(root_of_squares(device * device, host * host)) +
         (kind.experts ? stack.routing_seconds : 0);
}

}  // namespace shardwright
