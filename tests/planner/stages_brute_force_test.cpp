// The planner with stages, against trying every schedule, every cut and every strategy.
#include <bit>

#include "cli/solving.h"
#include "mindspore/price_model.h"
#include "plan/time/accountant.h"
#include "planner/planner.h"
#include "search/random.h"
#include "support/models.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

// A chain of products of unequal sizes. Some share a weight, some results skip ahead, and some
// chains name their layers.
Net random_chain(std::uint64_t length, Random& random) {
  const std::string scope = random.below(3) == 0 ? "op_{1}{0}" : "layers.{0}.{1}";
  std::vector<std::pair<std::string, std::int64_t>> results{{"x", 256 << random.below(3)}};
  std::map<Shape, std::string> weights;
  Net net;
  net.input("x", {24, 64 << random.below(5), results[0].second}, "bfloat16");
  for (std::uint64_t layer = 0; layer < length; ++layer) {
    const auto name = [&](const char* what) {
      return fmt::format(fmt::runtime(scope), layer, what);
    };
    const Shape shape{results.back().second, 256 << (2 * random.below(3))};
    if (!weights.contains(shape) || random.below(2) == 0) {
      net.weight(weights[shape] = name("w"), shape, "bfloat16");
    }
    std::string x = name("product");
    net.op(x, "MatMul", {results.back().first, weights[shape]});
    const auto [earlier, width] = results[random.below(results.size())];
    if (width == shape[1]) {
      net.op(x = name("sum"), "Add", {name("product"), earlier});
    } else if (random.below(2) == 0) {
      net.op(x = name("gelu"), "Gelu", {name("product")});
    }
    results.emplace_back(x, shape[1]);
  }
  return net;
}

struct TimeAndMemory {
  double seconds = 0;
  Bytes peak = 0;
};

// Every assignment of strategies that no edge forbids. Returns nothing if there are more than
// `most`.
std::vector<std::vector<Strategy>> all_assignments(const TimeModel& model, std::size_t most) {
  std::vector<std::vector<Strategy>> all{{}};
  for (NodeId node = 0; node < model.step().nodes.size(); ++node) {
    std::vector<std::vector<Strategy>> longer;
    for (std::vector<Strategy>& plan : all) {
      const auto is_forbidden = [&](const StepGraph::Link& edge) {
        return std::max(edge.source, edge.reader) == node &&
               std::isinf(
                   model.edge_costs(edge.kind).at(plan[edge.source], plan[edge.reader]).seconds);
      };
      for (plan.push_back(0); plan.back() < model.candidates_of(node).size(); ++plan.back()) {
        if (std::ranges::none_of(model.step().edges, is_forbidden)) longer.push_back(plan);
      }
    }
    if (longer.size() > most) return {};
    all = std::move(longer);
  }
  return all;
}

std::vector<Pipeline> all_pipelines(const TimeModel& model, const PipelineChoice& choice) {
  const std::size_t block_count = model.analysis().block_starts().size() - 1;
  std::vector<Pipeline> pipelines;
  for (const Schedule& schedule :
       choice.schedules_for(model.deployment().schedule(), block_count)) {
    for (std::uint32_t firsts = 1; firsts < 1U << block_count; firsts += 2) {
      Pipeline pipeline{schedule.stages, schedule.kind, schedule.chunks};
      for (std::uint32_t block = 0; block < block_count; ++block) {
        if ((firsts >> block & 1U) != 0) pipeline.first_blocks.push_back(block);
      }
      if (pipeline.first_blocks.size() == schedule.part_count()) pipelines.push_back(pipeline);
    }
  }
  return pipelines;
}

// Returns nothing if that would be too much work.
std::vector<TimeAndMemory> price_all_plans(const PlannerInput& input) {
  constexpr std::size_t kMostPlans = 12'000;
  Deployment deployment = input.deployment;
  deployment.pipeline.stages = input.pipelines.stages.value();
  const TimeModel uncut(input.graph, deployment);
  const std::vector<Pipeline> pipelines = all_pipelines(uncut, input.pipelines);
  const auto assignments = all_assignments(uncut, kMostPlans / (pipelines.size() + 1));
  std::vector<TimeAndMemory> plans;
  for (const Pipeline& pipeline : pipelines) {
    const TimeModel model(uncut, pipeline);
    for (const std::vector<Strategy>& strategies : assignments) {
      const Accountant accountant(model, strategies, {});
      plans.push_back(
          {accountant.step_time(accountant.accounts()).seconds, accountant.peak_memory()});
    }
  }
  return plans;
}

class StagesByBruteForce : public FileTest {
 protected:
  PlannerInput random_input(Random& random) const {
    const bool splits = random.below(3) > 0;
    const std::uint64_t length = splits ? 2 + random.below(2) : 3 + random.below(4);
    Deployment deployment = deployment_on(
        splits ? "x=2" : "x=1", random.below(8) == 0 ? Phase::inference : Phase::training);
    deployment.micro_batches = std::array{1, 2, 3, 4, 6, 8, 12}[random.below(7)];
    deployment.recompute = !splits || random.below(3) == 0 ? Recompute::by_layer : Recompute::never;
    for (auto& level : deployment.cluster.levels) level.bytes_per_second /= 1 << random.below(7);
    if (splits) deployment.pins = {"x=x,_,_"};
    if (splits && length > 2)
      deployment.pins.emplace_back(random.below(2) == 0 ? "*w*=_,x" : "*w*=_,_");
    Graph graph = read_graph(write("graph.json", random_chain(length, random).text()));
    PlannerInput input{"model", as_priced(std::move(graph), deployment), {}, deployment};
    input.pipelines.stages = 2 + random.below(std::min<std::uint64_t>(length - 1, 3));
    if (deployment.phase == Phase::training && random.below(2) == 0) {
      input.pipelines.kind = static_cast<ScheduleKind>(random.below(kScheduleKindCount));
    }
    return input;
  }

  static Plan solved(const PlannerInput& input, double gap) {
    Planner planner(input, {.gap = gap, .deadline = {}, .rounds = 200, .presolve = {}}, {},
                    [](const std::string&) {});
    while (!planner.is_finished()) planner.run_round({});
    return planner.plan({});
  }

  void compare(int count, std::optional<ScheduleKind> kind) const;
};

void StagesByBruteForce::compare(int count, std::optional<ScheduleKind> kind) const {
  int limits_that_bind = 0;
  for (int seed = 0, tried = 0; tried < count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    PlannerInput input = random_input(random);
    if (kind) input.pipelines.kind = kind;
    const std::vector<TimeAndMemory> plans = price_all_plans(input);
    if (plans.empty()) continue;
    ++tried;
    const TimeAndMemory fastest = std::ranges::min(plans, {}, &TimeAndMemory::seconds);
    const Bytes least = std::ranges::min(plans, {}, &TimeAndMemory::peak).peak;
    const double place = 1.3 * random.uniform() - 0.1;
    const Bytes limit =
        least + static_cast<Bytes>(place * static_cast<double>(fastest.peak - least));
    double best = std::numeric_limits<double>::infinity();
    for (const TimeAndMemory& plan : plans) {
      if (plan.peak <= limit) best = std::min(best, plan.seconds);
    }
    input.deployment.memory_limit = std::max<Bytes>(limit, 1);

    const double gap = seed % 4 == 0 ? 0.05 : 0;
    const Plan plan = solved(input, gap);
    EXPECT_EQ(plan.status == Status::infeasible, std::isinf(best));
    EXPECT_EQ(has_plan(plan.status), std::isfinite(best));
    if (!has_plan(plan.status)) continue;
    EXPECT_LE(plan.peak_memory, limit);
    EXPECT_LE(to_double(plan.lower_bound), best * (1 + 1e-7));
    EXPECT_GE(to_double(plan.cost), best * (1 - 1e-7));
    EXPECT_LE(gap_between(plan.cost, plan.lower_bound), gap + 1e-5);
    if (best > 1.001 * fastest.seconds) ++limits_that_bind;
  }
  EXPECT_GT(limits_that_bind, count / 5);
}

TEST_F(StagesByBruteForce, PlanAndBoundAgree) {
  compare(is_long_run() ? 4000 : case_count(80), std::nullopt);
}

// A free choice of the schedule never tries this one.
TEST_F(StagesByBruteForce, PlanAndBoundAgreeUnderZb2p) {
  compare(is_long_run() ? 1000 : case_count(20), ScheduleKind::zb_2p);
}

TEST(PipelineChoice, HasZb2pOnlyByName) {
  Deployment deployment = deployment_on("x=1");
  deployment.pipeline.stages = 2;
  const auto count = [&](const PipelineChoice& choice) {
    return std::ranges::count(choice.schedules_for(deployment.schedule(), 8), ScheduleKind::zb_2p,
                              &Schedule::kind);
  };
  EXPECT_EQ(count({.stages = 2}), 0);
  EXPECT_EQ(count({.stages = 2, .kind = schedule_named("zb-2p")}), 1);
}

}  // namespace
}  // namespace shardwright
