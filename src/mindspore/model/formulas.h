#pragma once

#include "mindspore/model/record.h"
#include "mindspore/model/strategies.h"

namespace shardwright::mindspore {

// One strategy of a node, and what it costs there.
struct Candidate {
  Placement placement;
  RawCost raw;
  CostRecord record;
};

Candidate price_placement(const NodeKind& kind, Placement placement, std::int64_t devices,
                          const CostWeights& cost_weights);

// Prices a Reshape as the redistribution that it amounts to. Its output's memory is not included.
Candidate price_reshape(const Operand& input, const RedistributionCost& elements,
                        const GridLayout& from, std::int64_t devices,
                        const CostWeights& cost_weights);

// Whether the devices hold copies of a parameter's slices, whose gradients they must all-reduce.
bool is_mirrored(const GridLayout& layout, std::int64_t devices);

}  // namespace shardwright::mindspore
