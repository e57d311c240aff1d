#pragma once

#include <cstdint>
#include <vector>

#include "model/analysis/views.h"

namespace shardwright {

// Marks the dimensions of each view that run over the batch or over the sequence. The marks start
// at the first two dimensions of the first input, and follow the operators' rules.
class Batching {
 public:
  using Marks = std::uint8_t;
  static constexpr Marks kBatch = 1;
  static constexpr Marks kSequence = 2;

  Batching(const Graph& graph, const Views& views);

  std::int64_t batch_size() const { return batch_size_; }
  // The length is 1 unless the first input is made of tokens.
  std::int64_t sequence_length() const { return sequence_length_; }
  Marks marks_of(TensorId tensor, std::size_t dimension) const {
    return marks_[first_dimensions_[tensor] + dimension];
  }
  // The marks of each factor of an operator's rule over views.
  std::vector<Marks> marks_of_factors(OperatorId id) const;
  // Adds the marks of a tensor's dimensions to the factors that make up those dimensions.
  void mark_factors(TensorId tensor, const Rule::Operand& operand,
                    std::vector<Marks>& factors) const;

  // A tensor's view in one of `count` micro-batches.
  Shape micro_view(TensorId tensor, std::int64_t count) const;

 private:
  struct Sweep;

  void mark_inputs();
  void find_marks_of_factors(const Operator& op, const Rule& rule,
                             std::vector<Marks>& factors) const;
  bool spread_through(OperatorId id, Sweep& sweep);

  const Graph& graph_;
  const Views& views_;
  std::int64_t batch_size_ = 1;
  std::int64_t sequence_length_ = 1;
  PackedList first_dimensions_;  // Each tensor's start in `marks_`.
  std::vector<Marks> marks_;
};

}  // namespace shardwright
