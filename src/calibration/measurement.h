#pragma once

#include <optional>
#include <vector>

#include "stack/stack.h"

namespace shardwright {

// What was seen of one training run.
struct Measurement {
  std::optional<double> seconds;
  std::optional<double> memory_bytes;   // At the peak, on the fullest device.
  bool counts_reserved_memory = false;  // That is all that the allocator held, not only tensors.
  bool ran_out_of_memory = false;

  bool is_empty() const { return !seconds && !memory_bytes && !ran_out_of_memory; }
  // A prediction of `memory_bytes`.
  double counted_bytes(double tensor_bytes, const Stack& stack) const {
    return counts_reserved_memory ? stack.allocator_bytes(tensor_bytes) : tensor_bytes;
  }
};

// Errors of predictions, as shares of the measured values.
class Errors {
 public:
  void add(double predicted, double measured) { errors_.push_back(predicted / measured - 1); }

  std::int64_t count() const { return std::ssize(errors_); }
  // These need at least one error. `share` is 0.5 for the median.
  double percentile(double share) const;
  double bias() const;  // The median of the errors with their signs.

 private:
  std::vector<double> errors_;
};

}  // namespace shardwright
