#pragma once

#include "mindspore/model/model.h"
#include "problem/source.h"

namespace shardwright::mindspore {

// A model without an obstacle as a problem for the search. Costs are rounded down, so that bounds
// hold for the unrounded model. The model must outlive it.
class Source final : public ProblemSource {
 public:
  explicit Source(const Model& model) : model_(model) {}
  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

 private:
  const Model& model_;
};

}  // namespace shardwright::mindspore
