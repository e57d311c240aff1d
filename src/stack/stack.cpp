#include "stack/stack.h"

#include <algorithm>
#include <array>

namespace shardwright {

// A cluster file may describe a device far smaller than a GPU, whose runtime is smaller too.
double Stack::reserved_bytes_on(std::int64_t device_bytes) const {
  constexpr double kMostReservedShare = 0.125;
  return std::min(reserved_bytes, kMostReservedShare * static_cast<double>(device_bytes));
}

std::int64_t Stack::tensor_limit_on(std::int64_t device_bytes) const {
  const double left = static_cast<double>(device_bytes) - reserved_bytes_on(device_bytes);
  return static_cast<std::int64_t>(left / (1 + fragmentation));
}

std::span<const StackNumber> stack_numbers() {
  // An efficiency may pass 1 a little, since a sustained rate is itself a share of the peak.
  static constexpr std::array<StackNumber, 21> kNumbers{{
      {"product_efficiency", &Stack::product_efficiency, 0.2, 1.25, 0.15},
      {"attention_efficiency", &Stack::attention_efficiency, 0.1, 1.25, 0.2},
      {"fp8_efficiency", &Stack::fp8_efficiency, 0.3, 1.25, 0.15},
      {"expert_efficiency", &Stack::expert_efficiency, 0.2, 1, 0.15},
      {"elementwise_efficiency", &Stack::elementwise_efficiency, 0.05, 1, 0.15},
      {"optimizer_efficiency", &Stack::optimizer_efficiency, 0.05, 1, 0.15},
      {"kernel_seconds", &Stack::kernel_seconds, 0, 1e-4, 1e-5},
      {"launch_seconds", &Stack::launch_seconds, 0, 1e-3, 5e-5},
      {"routing_seconds", &Stack::routing_seconds, 0, 1e-2, 5e-4},
      {"accumulation_bytes_per_weight", &Stack::accumulation_bytes_per_weight, 0, 32, 4},
      {"activation_exposed_share", &Stack::activation_exposed_share, 0.05, 2, 0.3},
      {"weight_exposed_share", &Stack::weight_exposed_share, 0.05, 2, 0.3},
      {"send_exposed_share", &Stack::send_exposed_share, 0, 2, 0.4},
      {"selective_recomputed_share", &Stack::selective_recomputed_share, 0, 1, 0.25},
      {"selective_kept_share", &Stack::selective_kept_share, 0.05, 1, 0.25},
      {"activation_factor", &Stack::activation_factor, 0.5, 3, 0.25},
      {"loss_bytes_per_logit", &Stack::loss_bytes_per_logit, 0, 20, 3},
      {"extra_bytes_per_weight", &Stack::extra_bytes_per_weight, 0, 8, 1.5},
      {"fragmentation", &Stack::fragmentation, 0, 0.5, 0.04},
      {"reserved_bytes", &Stack::reserved_bytes, 0, 1e10, 1e9},
      {"bucket_bytes", &Stack::bucket_bytes, 0, 1e10, 0},
  }};
  return kNumbers;
}

std::span<const StackSwitch> stack_switches() {
  static constexpr std::array<StackSwitch, 7> kSwitches{{
      {"eager_attention", &Stack::has_eager_attention},
      {"ampere_attention", &Stack::has_ampere_attention},
      {"fp32_gradients", &Stack::has_fp32_gradients},
      {"fuses_projections", &Stack::fuses_projections},
      {"regathers_activations", &Stack::regathers_activations},
      {"splits_sends", &Stack::splits_sends},
      {"balances_stages", &Stack::balances_stages},
  }};
  return kSwitches;
}

}  // namespace shardwright
