#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardwright {

// How far a stack's step times were from measured runs that it was not fitted to.
struct StackError {
  std::int64_t run_count = 0;
  double median = 0;  // Both are shares of the measured time.
  double ninetieth_percentile = 0;

  bool operator==(const StackError&) const = default;
};

// The software that runs a step: what it reaches of the hardware's rates, and what it adds. The
// defaults add nothing. docs/stacks.md explains each field.
struct Stack {
  std::string name = "plain";

  // Shares of the cluster's sustained arithmetic rate.
  double product_efficiency = 1;
  double attention_efficiency = 1;
  // These two multiply `product_efficiency`.
  double fp8_efficiency = 1;
  double expert_efficiency = 1;
  // Shares of the cluster's memory rate. Unfused operators move more bytes, and so reach less.
  double elementwise_efficiency = 1;
  double optimizer_efficiency = 1;

  double kernel_seconds = 0;   // What the device needs to start and drain a kernel.
  double launch_seconds = 0;   // What the host needs to launch one.
  double routing_seconds = 0;  // What each pass through a mixture of experts waits for the host.
  // The memory traffic of adding one micro-batch's gradient to those before.
  double accumulation_bytes_per_weight = 0;

  // The shares of each kind of traffic that compute does not hide. Above 1, devices also wait for
  // each other.
  double activation_exposed_share = 1;
  double weight_exposed_share = 0.25;
  double send_exposed_share = 0.25;

  // Under selective recomputation: the share of a layer's forward pass that runs again, and the
  // share of its activations that is kept.
  double selective_recomputed_share = 0;
  double selective_kept_share = 1;

  double activation_factor = 1;  // What a layer keeps, as a multiple of what fused kernels need.
  double loss_bytes_per_logit = 0;
  double extra_bytes_per_weight = 0;
  double fragmentation = 0;   // What the allocator holds unused, as a share of the tensors' bytes.
  double reserved_bytes = 0;  // What the driver and the libraries take outside the allocator.

  double bucket_bytes = 0;  // Smaller weights share their collectives, up to this size.
  bool has_eager_attention = false;
  bool has_ampere_attention = false;  // Its attention lacks the instructions of later GPUs.
  bool has_fp32_gradients = false;
  // Projections of one input run as one product, so their gradients of it need no adding up.
  bool fuses_projections = false;
  // It keeps an activation's shard in place of a gathered copy, and gathers it again for the
  // backward pass.
  bool regathers_activations = false;
  // Devices with copies of a tensor each send a part of it to the next stage.
  bool splits_sends = false;
  // It cuts a pipeline by arithmetic, and not into equal numbers of layers.
  bool balances_stages = false;

  std::optional<StackError> error = {};

  double reserved_bytes_on(std::int64_t device_bytes) const;
  // The most bytes of tensors that fit on a device, beside the allocator's and the runtime's own.
  std::int64_t tensor_limit_on(std::int64_t device_bytes) const;
  // What the allocator takes from the device for so many bytes of tensors.
  double allocator_bytes(double tensor_bytes) const { return tensor_bytes * (1 + fragmentation); }

  bool operator==(const Stack&) const = default;
};

struct StackNumber {
  std::string_view key;
  double Stack::*field;
  double least;  // The physical range.
  double most;
  // How far real software commonly differs from a base. 0 for a setting, which `fit` leaves alone.
  double spread;
};

struct StackSwitch {
  std::string_view key;
  bool Stack::*field;
};

std::span<const StackNumber> stack_numbers();
std::span<const StackSwitch> stack_switches();

}  // namespace shardwright
