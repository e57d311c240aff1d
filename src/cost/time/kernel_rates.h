#pragma once

#include "cost/deployment.h"
#include "cost/step/kinds.h"

namespace shardwright {

// What kernels reach on a cluster under a stack. A cluster with a flat efficiency overrides the
// stack: all rates are that share of the peak, and no kernel has a fixed cost.
class KernelRates {
 public:
  explicit KernelRates(const Deployment& deployment);

  double flops_per_second(const NodeKind& kind) const;
  // Whether the kernel rounds its operands to 8 bits before it multiplies them.
  bool casts_to_fp8(const NodeKind& kind) const;
  // Eager attention writes its scores to memory, between separate kernels.
  bool is_eager_attention(const NodeKind& kind) const {
    return kind.work == Work::attention && deployment_.stack.has_eager_attention;
  }
  // The time of two things that run side by side, such as arithmetic and its memory traffic.
  double overlapped(double one_seconds, double other_seconds) const;
  // The time of a pass, if the device needs `device_seconds` for it.
  double with_launches(double device_seconds, const NodeKind& kind) const;

  double product_bytes_per_second = 0;
  double elementwise_bytes_per_second = 0;
  double optimizer_bytes_per_second = 0;
  double accumulation_seconds_per_weight = 0;

 private:
  double efficiency_of(const NodeKind& kind) const;

  const Deployment& deployment_;
};

}  // namespace shardwright
