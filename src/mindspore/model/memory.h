#pragma once

#include <vector>

#include "mindspore/model/kinds.h"
#include "mindspore/model/wiring.h"
#include "shardwright/options.h"

namespace shardwright::mindspore {

// MindSpore's "memory with reuse": which of its operands each operator is charged for.
class MemoryRules {
 public:
  MemoryRules(const Graph& graph, const Wiring& wiring, Phase phase);

  // Sets the copies that are held of each operand.
  void charge(OperatorId id, NodeKind& kind) const;

 private:
  bool keeps_input(const Operator& op, std::size_t input) const;
  bool keeps_outputs(const Operator& op) const;
  bool is_charged(OperatorId id, std::size_t input) const;
  bool any_involved(const Operator& op, std::size_t first, std::size_t last) const;

  const Graph& graph_;
  const Wiring& wiring_;
  Phase phase_;
  // In inference: whether each operator's outputs are live at the peak.
  std::vector<bool> is_critical_;
};

}  // namespace shardwright::mindspore
