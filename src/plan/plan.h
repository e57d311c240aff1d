#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cost/time/time_model.h"
#include "mindspore/model/record.h"
#include "plan/time/breakdown.h"
#include "problem/elimination_counts.h"
#include "shardwright/status.h"

// The answer in the input's own names. docs/plan-format.md describes each field.
namespace shardwright {

using AxisNames = std::vector<std::string>;

// A layout in MindSpore's terms.
struct GridPlacement {
  Shape device_matrix;
  Shape tensor_map;

  bool operator==(const GridPlacement&) const = default;
};

struct PlacedTensor {
  std::string name;
  Shape shape;
  std::optional<Shape> view;      // If the layout is not one contiguous cut per dimension.
  std::vector<AxisNames> layout;  // For each dimension of the view, or else of the shape.
  // The axes over which it is a partial sum; for a shared tensor or a parameter, its gradient.
  AxisNames partial;
  std::optional<GridPlacement> grid = {};  // Under MindSpore's cost model.
  bool is_recomputed = false;              // Of a shared tensor.

  bool operator==(const PlacedTensor&) const = default;
};

struct PlacedOperator {
  std::string name;
  std::string type;
  std::vector<Shape> strategy;  // Pieces per dimension of each input.
  std::vector<PlacedTensor> inputs;
  std::vector<PlacedTensor> outputs;
  std::optional<std::string> fused_into =
      {};  // The last operator of its kernel, if that is another.
  bool is_recomputed = false;

  bool operator==(const PlacedOperator&) const = default;
};

// Every choice that was made for a model.
struct Sharding {
  std::vector<PlacedOperator> operators;
  std::vector<PlacedOperator> losses;  // Appended for training.
  std::vector<PlacedTensor> tensors;   // Inputs, outputs, and those with several readers.
  std::vector<PlacedTensor> parameters;
};

// The steps that move a tensor under the time model, and those that move its gradient back.
struct ReshardingPath {
  Shape view;
  std::vector<PlannedStep> value;
  std::vector<PlannedStep> gradient;

  static auto fields(auto& self) { return std::tie(self.view, self.value, self.gradient); }
};

// The same under MindSpore's.
struct RedistributionPath {
  Redistribution redistribution;
  mindspore::CostRecord record;
};

// A tensor's way to a reader. An end without an operator is where the tensor is held.
struct PlacedEdge {
  std::string tensor;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::uint32_t input = 0;  // Of that operator.
  std::uint32_t route = 0;
};

// Layers repeat their routes, so each is kept once.
struct Traffic {
  std::vector<PlacedEdge> edges;
  std::vector<std::variant<ReshardingPath, RedistributionPath>> routes;
};

// Under MindSpore's cost model. With those of the edges they add up to the whole.
struct Records {
  mindspore::CostRecord whole;
  std::vector<mindspore::CostRecord> operators;
  std::map<std::string, mindspore::CostRecord> shared_parameters;
};

// Which gradients are reduced together.
struct Fusion {
  // The predicted seconds for which reductions go on after the backward pass.
  struct Exposure {
    double fused = 0;
    double unfused = 0;
    double bucketed = 0;  // In groups of a fixed size.
  };

  std::int64_t algorithm = 0;        // MindSpore's 1 or 2; 0 for the least exposure.
  std::vector<std::int64_t> groups;  // For each parameter; 0 if its gradient is not reduced.
  std::optional<Exposure> exposure;  // Under the time model.

  std::int64_t group_count() const;
};

// What a step gets done under the time model, and how its communication plays out in a simulation.
struct Throughput {
  std::int64_t examples = 0;
  std::int64_t tokens = 0;  // None if the input is not made of them.
  std::int64_t layers = 0;  // That could be recomputed.
  std::int64_t recomputed_layers = 0;
  double communication_seconds = 0;
  double exposed_seconds = 0;
};

// A recipe in the degrees that launchers take. The expert degree is a part of the other ones.
struct UniformPlan {
  std::string name;
  std::string mesh;
  std::int64_t replicate = 1;
  std::int64_t shard = 1;
  std::int64_t tensor = 1;
  std::int64_t context = 1;
  std::int64_t expert = 1;
  std::int64_t micro_batches = 1;
  std::int64_t weight_shards = 1;  // Over data and context axes.
  bool shards_optimizer = false;
  bool recomputes = false;
  bool is_even = true;  // Whether the degrees divide all that they split.
  Breakdown breakdown;
  bool fits = false;
};

// One of the meshes and numbers of micro-batches that were tried.
struct RankedConfiguration {
  std::string mesh;
  std::int64_t micro_batches = 1;
  Status status = Status::unknown;
  double cost = 0;
  double lower_bound = 0;
  bool is_chosen = false;
  std::string refusal = {};  // Why it could not be searched, if it could not.
};

// Why nothing fits.
struct InfeasibilityReport {
  Bytes least_memory = 0;       // Under which a plan was found.
  Bytes proved_too_little = 0;  // The most under which none exists, if that is above the limit.
  // Of that plan at its peak.
  MemoryByKind memory{};
  std::vector<Holder> largest;
  std::vector<std::string> pins = {};  // Without which there is a plan.
  bool is_cut_short = false;
};

struct FrontierPoint {
  Bytes peak_memory = 0;
  double cost = 0;
  double lower_bound = 0;
};

// Where the predicted time goes, and how memory rises and falls.
struct StepProfile {
  // A layer, or a run of kernels outside any.
  struct Stretch {
    std::string first_operator;
    std::optional<std::uint64_t> layer;
    double compute_seconds = 0;
    double communication_seconds = 0;
  };

  std::vector<Stretch> stretches;
  std::array<double, kCollectiveCount> seconds_by_collective{};
  std::vector<MemoryByKind> memory;
};

struct ModelPlan {
  Deployment deployment;
  std::map<std::string, std::int64_t> dimensions;
  std::int64_t tied_count = 0;  // Of the choices that follow an earlier one.
  // All of these are empty if there is no plan.
  Sharding sharding = {};
  Traffic traffic = {};
  std::variant<Breakdown, Records> account = {};  // By the cost model.
  std::optional<Fusion> fusion = {};
  std::optional<Throughput> throughput = {};
  std::optional<StepProfile> profile = {};
  // What other searches found.
  std::vector<UniformPlan> baselines = {};
  std::optional<UniformPlan> recipe = {};
  std::vector<RankedConfiguration> setups = {};
  // The meshes for which the status and the lower bound hold, if the planner chose the mesh, as in
  // "every mesh of up to 2 axes, and 9 of the 28 with 3".
  std::string coverage = {};
  std::optional<InfeasibilityReport> infeasibility = {};
  std::vector<FrontierPoint> frontier = {};
};

struct ContestPlan {
  std::optional<Bytes> memory_option;  // Given in place of the file's own limit.
  std::vector<Strategy> strategies = {};
};

// Where a search stood.
struct Milestone {
  double seconds = 0;
  std::optional<double> cost;
  double lower_bound = 0;
};

// All that may differ between two runs that find the same plan.
struct Run {
  double seconds = 0;  // With those of the runs that this one resumes, as are the rounds.
  std::int64_t rounds = 0;
  std::int64_t first_round = 0;
  int threads = 1;
  std::int64_t regions = 0;
  std::vector<std::int64_t> nodes_costed;    // By each rank, without the separators.
  std::vector<std::int64_t> nodes_searched;  // Likewise, after presolve.
  std::vector<std::pair<std::string, double>> phase_seconds;
  EliminationCounts eliminations = {};
  std::int64_t strategies_dominated = 0;
  std::vector<Milestone> history = {};  // Of this run.
};

// A contest problem's own integer; or seconds, or MindSpore's objective.
using Amount = std::variant<std::int64_t, double>;

inline double to_double(const Amount& amount) {
  return std::visit([](auto value) { return static_cast<double>(value); }, amount);
}

inline double gap_between(const Amount& cost, const Amount& lower_bound) {
  return to_double(cost) > 0 ? 1 - to_double(lower_bound) / to_double(cost) : 0;
}

struct Plan {
  Status status = Status::unknown;
  std::string reason;  // Why there is no plan.
  Amount cost;         // With a plan, as is the peak.
  Amount lower_bound;  // Unless infeasible.
  Bytes peak_memory = 0;
  Bytes memory_limit = kNoMemoryLimit;
  std::variant<ContestPlan, ModelPlan> content;
  Run run;
};

// For each of `rank` dimensions, the axes that split it.
std::vector<AxisNames> axis_names(const Layout& layout, std::size_t rank, const Mesh& mesh);

std::string_view name_of(Status status);

}  // namespace shardwright
