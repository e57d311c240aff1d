#include "plan/check_alternatives.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shardwright/error.h"

namespace shardwright {
namespace {

// The number of devices along every subset of the axes.
std::set<std::int64_t> possible_degrees(const Mesh& mesh) {
  std::set<std::int64_t> degrees{1};
  for (const Mesh::Axis& axis : mesh.axes()) {
    for (const std::int64_t degree : std::set(degrees)) degrees.insert(degree * axis.size);
  }
  return degrees;
}

class AlternativesChecker {
 public:
  AlternativesChecker(const Plan& plan, double slack)
      : plan_(plan), model_(std::get<ModelPlan>(plan.content)), slack_(slack) {}

  void run() {
    for (std::size_t i = 0; i < model_.baselines.size(); ++i) {
      field_ = fmt::format("baselines[{}]", i);
      check_uniform_plan(model_.baselines[i]);
    }
    field_ = "recipe";
    if (model_.recipe) check_uniform_plan(*model_.recipe);
    for (std::size_t i = 0; i < model_.configurations.size(); ++i) {
      field_ = fmt::format("meshes[{}]", i);
      if (i == 0 && has_plan(plan_.status)) check_chosen(model_.configurations[i]);
      check_configuration(model_.configurations[i]);
    }
    field_ = "launch.runners_up";
    if (model_.launch) check_runners_up(*model_.launch);
    field_ = "least_devices";
    expect(!has_plan(plan_.status) || model_.least_devices <= model_.deployment.device_count(),
           "is more than the devices of its own plan");
    field_ = "frontier";
    if (!model_.frontier.empty()) check_frontier();
    field_ = "shortfall";
    if (model_.infeasibility) check_infeasibility(*model_.infeasibility);
  }

 private:
  void expect(bool holds, std::string_view complaint) const {
    if (!holds) throw InputError(fmt::format("its {} {}", field_, complaint));
  }

  Mesh mesh_of(const std::string& text, std::int64_t stages) const {
    Mesh mesh;
    try {
      mesh = Mesh::parse(text);
    } catch (const InputError& error) {
      expect(false, fmt::format("has no valid mesh: {}", error.what()));
    }
    const std::int64_t devices = model_.deployment.device_count();
    const std::int64_t own = mesh.device_count() * stages;
    expect(own == devices, fmt::format("is for {} devices, but the plan is for {}", own, devices));
    return mesh;
  }

  // A plan with stages is shown beside some without, even if the user asked for stages.
  bool is_only_for_comparison(std::int64_t stages) const {
    return stages == 1 && model_.deployment.pipeline.stages > 1;
  }

  // Another plan that fits is a counterexample to `infeasible`, and to any bound above its cost.
  void expect_no_counterexample(double cost) const {
    expect(plan_.status != Status::infeasible, "fits, but the status is infeasible");
    const double bound = to_double(plan_.lower_bound);
    expect(cost >= bound - slack_,
           fmt::format("fits and costs {}, which is below the lower bound {}", cost, bound));
  }

  void check_degrees(const UniformPlan& other) const {
    const Mesh mesh = mesh_of(other.mesh, other.pipeline.stages);
    const std::set<std::int64_t> degrees = possible_degrees(mesh);
    for (const std::int64_t degree : {other.replicate, other.shard, other.tensor, other.context,
                                      other.expert, other.weight_shards}) {
      expect(degrees.contains(degree),
             fmt::format("has a degree of {}, which no axes of its mesh make up", degree));
    }
    double devices = 1;  // Four degrees could overflow an integer.
    for (const std::int64_t degree : {other.replicate, other.shard, other.tensor, other.context}) {
      devices *= static_cast<double>(degree);
    }
    expect(
        devices == static_cast<double>(mesh.device_count()),
        fmt::format("has degrees for {} devices, but a mesh of {}", devices, mesh.device_count()));
  }

  void check_uniform_plan(const UniformPlan& other) const {
    check_degrees(other);
    expect(!other.recomputes || model_.deployment.may_recompute_layers(),
           "recomputes, which the options forbid");
    const Bytes peak = other.breakdown.peak_memory();
    expect(other.fits == (peak <= plan_.memory_limit),
           fmt::format("is said {}to fit, but needs {} bytes under a limit of {}",
                       other.fits ? "" : "not ", peak, plan_.memory_limit));
    if (!other.fits || is_only_for_comparison(other.pipeline.stages)) return;
    const double cost = other.breakdown.seconds();
    expect_no_counterexample(cost);
    // Release 0.1.0, which wrote version 1, could list a faster recipe without adopting it.
    if (!has_plan(plan_.status) || model_.deployment.version == 1) return;
    expect(cost >= to_double(plan_.cost) - slack_,
           fmt::format("fits and costs {}, which is less than the plan", cost));
  }

  void check_chosen(const RankedConfiguration& chosen) const {
    const Deployment& deployment = model_.deployment;
    expect(chosen.mesh == deployment.mesh.to_string() &&
               chosen.micro_batches == deployment.micro_batches &&
               chosen.stages == deployment.pipeline.stages,
           "should be the plan's own mesh, stages and micro-batches");
    expect(has_plan(chosen.status) && std::abs(chosen.cost - to_double(plan_.cost)) <= slack_,
           "should have the plan's own cost");
  }

  void check_configuration(const RankedConfiguration& one) const {
    if (!one.refusal.empty()) return;
    mesh_of(one.mesh, one.stages);
    if (one.status == Status::infeasible || is_only_for_comparison(one.stages)) return;
    if (has_plan(one.status)) {
      expect_no_counterexample(one.cost);
      expect(one.lower_bound <= one.cost + slack_, "has a lower bound above its own cost");
      expect(one.status != Status::optimal || one.lower_bound >= one.cost - slack_,
             "is called optimal, but has a lower bound below its cost");
    }
    expect(plan_.status != Status::infeasible, "is not ruled out, but the status is infeasible");
    const double bound = to_double(plan_.lower_bound);
    expect(one.lower_bound >= bound - slack_,
           fmt::format("is only bounded by {}, so the plan's lower bound cannot be {}",
                       one.lower_bound, bound));
  }

  void check_runners_up(const Launch& launch) const {
    for (const RunnerUp& other : launch.runners_up) {
      expect(other.recipe.device_count() == model_.deployment.device_count(),
             "has a recipe for another number of devices");
      expect(other.breakdown.peak_memory() <= plan_.memory_limit, "has a recipe that does not fit");
      expect(has_plan(plan_.status) && other.breakdown.seconds() >= to_double(plan_.cost) - slack_,
             "has a recipe that beats the plan");
    }
  }

  void check_frontier() const {
    const auto is_own = [&](const FrontierPoint& point) {
      return point.peak_memory == plan_.peak_memory &&
             std::abs(point.cost - to_double(plan_.cost)) <= slack_;
    };
    expect(std::ranges::any_of(model_.frontier, is_own), "lacks the plan's own cost and memory");
  }

  void check_infeasibility(const InfeasibilityReport& report) const {
    expect(!has_plan(plan_.status), "says that nothing fits, but there is a plan");
    expect(plan_.status != Status::infeasible || report.least_memory > plan_.memory_limit,
           "has a plan within the limit, but the status is infeasible");
    expect(report.proved_too_little < report.least_memory,
           "has a plan under a limit that it calls too little");
  }

  const Plan& plan_;
  const ModelPlan& model_;
  double slack_;
  std::string field_;  // The plan file's name for what is being checked.
};

}  // namespace

void check_alternatives(const Plan& plan, double slack) { AlternativesChecker(plan, slack).run(); }

}  // namespace shardwright
