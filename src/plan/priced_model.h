#pragma once

#include <memory>
#include <span>

#include "cost/ties.h"
#include "model/graph/graph.h"
#include "partition/mpi/communicator.h"
#include "plan/plan.h"
#include "problem/source.h"

namespace shardwright {

class TimeModel;

// A graph under some cost model, as solving and checking see it. `price_model` makes one.
class PricedModel {
 public:
  struct Totals {
    double cost = 0;
    Bytes peak_memory = 0;
  };

  virtual ~PricedModel() = default;

  virtual const Deployment& deployment() const = 0;
  // Null unless the cost model is the time model.
  virtual const TimeModel* timed() const { return nullptr; }
  virtual std::vector<std::string> warnings() const = 0;
  // Why no plan exists, if that is plain without a search. In that case, do not call `source`.
  virtual std::optional<std::string> infeasibility_reason() const = 0;

  // The problem to search, before the ties are applied.
  virtual const ProblemSource& source() const = 0;
  virtual const Ties& ties() const = 0;
  virtual NodeId node_count() const = 0;
  virtual std::size_t edge_count() const = 0;
  virtual std::size_t strategy_count(NodeId node) const = 0;
  virtual std::string name_of(NodeId node) const = 0;
  // What one unit of the search's integer cost stands for.
  virtual double cost_unit() const = 0;

  // Collective. Fills in the plan from the unrounded model, without the search's tables.
  // Throws an InputError if the strategies do not go together.
  virtual Totals describe(std::span<const Strategy> strategies, const Communicator& ranks,
                          ModelPlan& plan) const = 0;
  // Collective. Finds the strategies that `describe` turns into this sharding. Throws an InputError
  // that names the first entry that is missing, left over, or not what any strategy gives.
  virtual std::vector<Strategy> recognise(const Sharding& sharding,
                                          const Communicator& ranks) const = 0;

  // By how much the search's rounding can put a plan's cost below the true one.
  double rounding_of(double cost) const;
};

// Prepares a graph for its cost model: adds adapters and losses, and freezes weights. Any number of
// meshes can share the result.
std::shared_ptr<const Graph> as_priced(Graph graph, const Deployment& deployment);

}  // namespace shardwright
