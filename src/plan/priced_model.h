#pragma once

#include <memory>

#include "plan/plan.h"
#include "problem/source.h"

namespace shardwright {

// A graph under either cost model, as solving and checking see it.
class PricedModel {
 public:
  struct Totals {
    double cost = 0;
    Bytes peak_memory = 0;
  };

  virtual ~PricedModel() = default;

  virtual const Deployment& deployment() const = 0;
  // Null under MindSpore's model.
  virtual const TimeModel* timed() const { return nullptr; }
  virtual std::vector<std::string> warnings() const = 0;
  // Why no plan exists, if that is plain without a search. Then there is no problem to search.
  virtual std::optional<std::string> infeasibility_reason() const = 0;

  // With nothing tied yet.
  virtual const ProblemSource& source() const = 0;
  virtual const Ties& ties() const = 0;
  virtual NodeId node_count() const = 0;
  virtual std::size_t edge_count() const = 0;
  virtual std::size_t strategy_count(NodeId node) const = 0;
  virtual const std::string& name_of(NodeId node) const = 0;
  // What one unit of the search's cost stands for.
  virtual double cost_unit() const = 0;

  // Collective. Fills in rank 0's plan from the unrounded model, without the search's tables.
  // Throws an InputError if the strategies do not go together.
  virtual Totals describe(std::span<const Strategy> strategies, const Communicator& ranks,
                          ModelPlan& plan) const = 0;
  // The reverse. Throws an InputError that names the first entry that is missing, left over, or
  // not what any strategy gives.
  virtual std::vector<Strategy> recognise(const Sharding& sharding) const = 0;

  // By how much the search's rounding can put a plan's cost below the true one.
  double rounding_of(double cost) const;
};

// The graph as its cost model wants it, to be shared by any number of meshes.
std::shared_ptr<const Graph> as_priced(Graph graph, const Deployment& deployment);
// Throws an InputError.
std::unique_ptr<PricedModel> price_model(std::shared_ptr<const Graph> graph,
                                         const Deployment& deployment);

}  // namespace shardwright
