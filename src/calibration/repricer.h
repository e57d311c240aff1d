#pragma once

#include <map>
#include <memory>

#include "cost/time/step_time.h"
#include "cost/time/time_model.h"

namespace shardwright {

// Prices one plan again and again, under other numbers of its stack. It keeps each distinct choice
// of the plan once, with how often it occurs, and prices those with the cost model's own functions.
// That takes microseconds, where a new model would take many milliseconds.
class Repricer {
 public:
  struct Figures {
    double seconds = 0;
    double peak_bytes = 0;
    double limit_bytes = 0;
  };

  Repricer(const TimeModel& model, std::span<const Strategy> strategies);

  // Of the stack, only the numbers that can be fitted count.
  Figures under(const Stack& stack) const;
  // Notes the critical path through a pipeline.
  void find_critical_path(const Stack& stack);
  // Like `under`, but quicker: a pipeline's time is that of the noted path.
  Figures along_critical_path(const Stack& stack) const;

 private:
  // A kind of node with one of its strategies.
  struct Choice {
    NodeKind kind;
    Candidate candidate;
    std::map<std::uint32_t, double> counts_by_part = {};
  };
  struct CrossingNode {
    std::size_t choice = 0;
    std::uint32_t part = 0;
    StepGraph::Crossing crossing;
  };
  // What is in memory at one time point.
  struct Snapshot {
    TimePoint point = 0;
    Bytes edge_bytes = 0;  // No number of a stack changes these.
    // By choice, what it holds and as which kind of memory.
    std::map<std::tuple<std::size_t, std::uint32_t, MemoryKind>, std::uint32_t> counts = {};
  };
  struct Priced {
    std::vector<Totals> parts;
    Figures figures;  // Without the seconds.
  };

  void add_node(const TimeModel& model, NodeId node, std::size_t choice);
  void add_edges(const TimeModel& model, std::span<const Strategy> strategies);
  Priced price(const Stack& stack) const;

  Deployment deployment_;
  std::unique_ptr<Network> network_;
  StepTimer timer_;
  std::vector<Choice> choices_;
  std::vector<CrossingNode> crossing_nodes_;
  std::vector<EdgeTraffic> activation_traffic_;  // By part, like the next.
  std::vector<EdgeTraffic> weight_traffic_;
  std::vector<Snapshot> snapshots_;
  Objective critical_;
};

}  // namespace shardwright
