#pragma once

#include "mindspore/model/model.h"
#include "problem/source.h"

namespace shardwright::mindspore {

// MindSpore's model as a problem for the search. Costs are rounded down, so that bounds hold for
// the unrounded model. The model must have no `infeasibility_reason`, and must outlive this.
class Source final : public ProblemSource {
 public:
  explicit Source(const Model& model) : model_(model) {}
  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

 private:
  const Model& model_;
};

}  // namespace shardwright::mindspore
