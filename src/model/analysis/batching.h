#pragma once

#include <cstdint>
#include <vector>

#include "model/analysis/views.h"

namespace shardwright {

// Which dimensions of each view run over the batch, and which over the sequence. They are the first
// two of the first input, followed through the operators' rules.
class Batching {
 public:
  using Marks = std::uint8_t;
  static constexpr Marks kBatch = 1;
  static constexpr Marks kSequence = 2;

  Batching(const Graph& graph, const Views& views);

  std::int64_t batch_size() const { return batch_size_; }
  // 1 unless the input is made of tokens.
  std::int64_t sequence_length() const { return sequence_length_; }
  Marks marks_of(TensorId tensor, std::size_t dimension) const {
    return marks_[first_dimensions_[tensor] + dimension];
  }
  // Adds a tensor's marks to those of the factors that its operand is made of.
  void mark_factors(TensorId tensor, const Rule::Operand& operand,
                    std::vector<Marks>& factors) const;

  // Its view in one of `count` micro-batches.
  Shape micro_view(TensorId tensor, std::int64_t count) const;

 private:
  void mark_inputs();
  bool spread_through(OperatorId id);

  const Graph& graph_;
  const Views& views_;
  std::int64_t batch_size_ = 1;
  std::int64_t sequence_length_ = 1;
  std::vector<std::uint32_t> first_dimensions_{0};
  std::vector<Marks> marks_;
};

}  // namespace shardwright
