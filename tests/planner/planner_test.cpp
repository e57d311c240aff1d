// The planner, called directly, against solving every configuration on its own.
#include "planner/planner.h"

#include <map>
#include <random>

#include "cli/solving.h"
#include "mindspore/price_model.h"
#include "plan/time/choices.h"
#include "planner/conclusion.h"
#include "planner/like_layers.h"
#include "planner/model_bounds.h"
#include "planner/solutions.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

const std::filesystem::path kSmallInputs = kRepository / "tests/data/released-0.1.0/inputs";

// Columns in memory. It saves at first, and loads once `loader` has been called.
class MemoryArchive final : public Archive {
 public:
  bool is_loading() const override { return is_loading_; }
  StateLoader loader() {
    return [this](const auto& persist) {
      is_loading_ = true;
      offsets_.clear();
      persist(*this);
    };
  }

 private:
  void transfer_bytes(const std::string& name, NumberType /*type*/,
                      std::span<std::byte> bytes) override {
    Buffer& column = columns_[name];
    if (!is_loading_) return void(column.insert(column.end(), bytes.begin(), bytes.end()));
    std::ranges::copy(std::span(column).subspan(offsets_[name], bytes.size()), bytes.begin());
    offsets_[name] += bytes.size();
  }

  bool is_loading_ = false;
  std::map<std::string, Buffer> columns_;
  std::map<std::string, std::size_t> offsets_;
};

class PlannerTest : public FileTest {
 protected:
  static PlannerInput choosing_all(Graph graph, std::int64_t devices, Bytes limit) {
    Deployment deployment = deployment_on(fmt::format("data={}", devices));
    deployment.memory_limit = limit;
    deployment.recompute = Recompute::by_layer;
    return {"model", as_priced(std::move(graph), deployment), {}, deployment, true, true};
  }

  static PlannerInput fixed_to(PlannerInput input, const Mesh& mesh, std::int64_t micro_batches) {
    input.deployment.mesh = mesh;
    input.deployment.micro_batches = micro_batches;
    input.chooses_mesh = input.chooses_micro_batches = false;
    return input;
  }

  static Graph small_llama(std::int64_t batch) {
    return read_graph(kSmallInputs / "llama.json", {{"batch", batch}, {"sequence", 2048}});
  }
  Graph graph_of(const Net& net) const { return read_graph(write("graph.json", net.text())); }

  std::unique_ptr<Planner> planner_for(const PlannerInput& input) {
    return std::make_unique<Planner>(input, settings, Communicator(),
                                     [this](const std::string& text) { warnings.push_back(text); });
  }

  static Plan finished(PlanSearch& search) {
    while (!search.is_finished()) search.run_round({});
    return search.plan({});
  }
  Plan plan_for(const PlannerInput& input) { return finished(*planner_for(input)); }

  static const ModelPlan& model_of(const Plan& plan) { return std::get<ModelPlan>(plan.content); }

  SearchSettings settings{.gap = 0, .deadline = {}, .rounds = 40, .presolve = {}};
  std::vector<std::string> warnings;
};

TEST_F(PlannerTest, ListsEachMeshOnce) {
  const TimeModel model(graph_of(stack(1, 8, 8)), deployment_on("x=1"));
  for (const std::int64_t devices : {1, 7, 12, 64, 360}) {
    std::array<std::set<Shape>, 4> expected;
    expected[1] = {{devices}};
    for (std::int64_t a = 2; a < devices; ++a) {
      if (devices % a == 0) expected[2].insert({a, devices / a});
      for (std::int64_t b = 2; a * b < devices; ++b) {
        if (devices % (a * b) == 0) expected[3].insert({a, b, devices / (a * b)});
      }
    }
    for (std::size_t axes = 1; axes <= 3; ++axes) {
      std::vector<Shape> listed;
      for (const Mesh& mesh : MeshCatalogue(devices, model, {}).with_axes(axes)) {
        Shape& sizes = listed.emplace_back();
        for (const Mesh::Axis& axis : mesh.axes()) sizes.push_back(axis.size);
      }
      EXPECT_THAT(listed, testing::UnorderedElementsAreArray(expected[axes])) << devices;
    }
  }
}

TEST_F(PlannerTest, FindsTheBestOfEveryMeshAndNumberOfMicroBatches) {
  std::mt19937 random(1);
  int limits_that_bind = 0;
  for (int trial = 0; trial < 6; ++trial) {
    const std::int64_t devices = std::array{8, 12, 18}[random() % 3];
    const std::int64_t batch = std::array{4, 6, 9}[random() % 3];
    const std::int64_t width = 128 << (random() % 3);
    Net net;
    net.input("x", {batch, width, width})
        .weight("up", {width, 4 * width})
        .weight("down", {4 * width, width});
    net.op("h", "MatMul", {"x", "up"}).op("a", "ReLU", {"h"}).op("y", "MatMul", {"a", "down"});
    PlannerInput input = choosing_all(graph_of(net), devices, kLargestMemory);
    input.deployment.is_portable = trial % 4 == 3;
    const Plan roomy = plan_for(input);
    input.deployment.memory_limit = 1;
    const Bytes least = model_of(plan_for(input)).infeasibility.value().least_memory;
    // Every fourth limit is too low, and the others lie between the least and the fastest plan's.
    input.deployment.memory_limit =
        trial % 4 == 1 ? least / 2 : least + (roomy.peak_memory - least) * (trial % 3) / 4;
    const Plan chosen = plan_for(input);
    EXPECT_EQ(model_of(chosen).coverage, "every mesh");

    double best = std::numeric_limits<double>::infinity();
    const MeshCatalogue meshes(devices, *input.price(input.deployment)->timed(), {});
    for (std::size_t axes = 1; axes <= 3; ++axes) {
      for (const Mesh& mesh : meshes.with_axes(axes)) {
        for (const std::int64_t count : divisors_of(batch)) {
          const Plan plan = plan_for(fixed_to(input, mesh, count));
          if (has_plan(plan.status)) best = std::min(best, to_double(plan.cost));
        }
      }
    }
    ASSERT_EQ(has_plan(chosen.status), std::isfinite(best)) << trial;
    if (!has_plan(chosen.status)) continue;
    EXPECT_NEAR(to_double(chosen.cost) / best, 1, 1e-6) << trial;
    EXPECT_LE(to_double(chosen.lower_bound), best * (1 + 1e-9)) << trial;
    if (best > 1.001 * to_double(roomy.cost)) ++limits_that_bind;
  }
  EXPECT_GE(limits_that_bind, 3);
}

TEST_F(PlannerTest, FindsAWideModelAxisThatIsNotUsual) {
  Graph mlp = read_graph(kSmallInputs / "mlp.graph.json", {{"batch", 4096}});
  const PlannerInput input = choosing_all(std::move(mlp), 256, Bytes{80} << 30);
  const Plan chosen = plan_for(input);
  const double wide = to_double(plan_for(fixed_to(input, Mesh::parse("data=16,model=16"), 1)).cost);
  const Mesh usual = Mesh::parse("data=32,model=8");
  EXPECT_LT(wide, to_double(plan_for(fixed_to(input, usual, 1)).cost));
  EXPECT_LE(to_double(chosen.cost), wide * (1 + 1e-6));
  EXPECT_EQ(model_of(chosen).coverage, "every mesh of up to 3 axes");
}

TEST_F(PlannerTest, DoesNotAssumeThatMicroBatchesNeverHelp) {
  PlannerInput input =
      choosing_all(read_graph(kSmallInputs / "merged-batch.graph.json"), 8, kLargestMemory);
  input.chooses_mesh = false;
  input.deployment.is_portable = true;
  const Plan plan = plan_for(input);
  EXPECT_EQ(plan.status, Status::optimal);
  EXPECT_NEAR(to_double(plan.cost), 0.198e-3, 1e-6);
  EXPECT_EQ(model_of(plan).deployment.micro_batches, 2);
}

TEST_F(PlannerTest, KnowsThatABroadcastOverTheBatchIsCheaperForOneExample) {
  Net net;
  net.input("x", {8, 4096, 64}, "bfloat16").weight("w", {64, 64}, "bfloat16");
  net.weight("positions", {4096, 64}, "bfloat16").op("h", "MatMul", {"x", "w"});
  net.op("y", "Add", {"h", "positions"});
  PlannerInput input = choosing_all(graph_of(net), 1, kLargestMemory);
  input.chooses_mesh = false;
  const double singly = to_double(plan_for(fixed_to(input, input.deployment.mesh, 8)).cost);
  EXPECT_LT(singly, to_double(plan_for(fixed_to(input, input.deployment.mesh, 1)).cost));
  EXPECT_EQ(to_double(plan_for(input).cost), singly);
}

TEST_F(PlannerTest, TriesTheMultiplesOfMicroBatchesThatAPinDoesNotSuit) {
  PlannerInput input =
      choosing_all(read_graph(kSmallInputs / "merged-batch.graph.json"), 8, kLargestMemory);
  input.chooses_mesh = false;
  input.deployment.is_portable = true;
  input.deployment.pins = {"up=data,_"};
  EXPECT_NE(error_of([&] { plan_for(fixed_to(input, input.deployment.mesh, 1)); }), "no error");
  EXPECT_EQ(model_of(plan_for(input)).deployment.micro_batches, 2);
}

TEST_F(PlannerTest, ClaimsNothingOfMeshesThatItHasYetToBound) {
  Graph mlp = read_graph(kSmallInputs / "mlp.graph.json", {{"batch", 4096}});
  const std::unique_ptr<Planner> planner =
      planner_for(choosing_all(std::move(mlp), 256, kLargestMemory));
  Cost highest_bound = 0;
  while (!planner->is_finished()) {
    planner->run_round({});
    highest_bound = std::max(highest_bound, planner->standing().lower_bound);
  }
  EXPECT_EQ(highest_bound, planner->standing().lower_bound);
  EXPECT_GT(highest_bound, 0);
}

TEST_F(PlannerTest, KeepsAPlanThatTurnsUpWhileItExplainsWhyThereIsNone) {
  const PlannerInput input =
      fixed_to(choosing_all(small_llama(8), 4, 410 << 20), Mesh::parse("a=2,b=2"), 1);
  ModelCache models(input, {});
  const ConfigurationSpace space(input, models);
  Configurations tree(0);
  space.start(tree);
  tree.nodes[0].least_peak = Bytes{1} << 30;  // As if time had run out after the first bound.
  const Plan plan =
      conclude({input, space, *models.get(tree.nodes[0]), models.chains(), settings, {}}, tree);
  EXPECT_EQ(plan.status, Status::feasible);
  EXPECT_FALSE(model_of(plan).infeasibility);
}

TEST_F(PlannerTest, WhereMicroBatchesAreSaidNeverToHelpTheyDoNot) {
  for (const std::int64_t batch : {6, 8}) {
    const PlannerInput input = choosing_all(small_llama(batch), 6, kLargestMemory);
    ASSERT_TRUE(
        more_micro_batches_never_help(*input.price(input.deployment)->timed(), input.deployment));
    std::map<std::int64_t, double> costs;
    for (const std::int64_t count : divisors_of(batch)) {
      costs[count] = to_double(plan_for(fixed_to(input, Mesh::parse("a=3,b=2"), count)).cost);
      for (const std::int64_t divisor : divisors_of(count)) {
        EXPECT_GE(costs[count], costs[divisor] * (1 - 1e-6)) << count << " " << divisor;
      }
    }
  }
}

TEST_F(PlannerTest, PricingMemoryBoundsAConfigurationFarBetterThanIgnoringIt) {
  PlannerInput input =
      fixed_to(choosing_all(small_llama(8), 4, 400 << 20), Mesh::parse("a=2,b=2"), 1);
  settings.rounds = 10;
  const std::unique_ptr<Planner> planner = planner_for(input);
  planner->run_round({});
  ASSERT_EQ(planner->nodes()[0].rounds_searched, 0);
  const double bound = static_cast<double>(planner->standing().lower_bound) * kSecondsPerCost;
  const Plan plan = finished(*planner);
  input.deployment.memory_limit = kLargestMemory;
  const double unlimited = to_double(plan_for(input).cost);
  EXPECT_GT(bound, 1.05 * unlimited);
  EXPECT_LE(bound, to_double(plan.cost));
}

TEST_F(PlannerTest, ListsTheMeshesThatItCouldNotSearch) {
  PlannerInput input = choosing_all(graph_of(stack(1, 64, 64)), 4, kLargestMemory);
  input.deployment.pins = {"h.0.w=model,data"};
  const Plan plan = plan_for(input);
  const RankedConfiguration& last = model_of(plan).configurations.back();
  EXPECT_EQ(last.mesh, "model=4");
  EXPECT_THAT(last.refusal, HasSubstr("data"));
  EXPECT_THAT(model_of(plan).coverage, HasSubstr("listed"));
  input.deployment.pins = {"h.0.w=rack,_"};
  EXPECT_THAT(error_of([&] { plan_for(input); }), HasSubstr("rack"));
}

TEST_F(PlannerTest, SavedAndResumedAfterEveryTaskItComesToTheSamePlan) {
  settings.rounds = 4;
  const PlannerInput input = choosing_all(small_llama(8), 4, 300 << 20);
  const Plan unbroken = plan_for(input);
  const Interruption at_once{Deadline(Clock::now()), true};
  std::unique_ptr<Planner> planner = planner_for(input);
  int runs = 0;
  for (; !planner->is_finished(); ++runs) {
    planner->run_round(at_once);
    const SearchSummary summary = planner->summarise();
    MemoryArchive archive;
    planner->save(archive);
    planner = planner_for(input);
    planner->resume(summary, archive.loader());
  }
  const Plan resumed = planner->plan({});
  EXPECT_GT(runs, 10);
  EXPECT_EQ(resumed.cost, unbroken.cost);
  EXPECT_EQ(resumed.lower_bound, unbroken.lower_bound);
  EXPECT_TRUE(model_of(resumed).sharding.operators.all() ==
              model_of(unbroken).sharding.operators.all());
  EXPECT_EQ(model_of(resumed).configurations.size(), model_of(unbroken).configurations.size());
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(PlannerTest, AProblemThatPresolvesDifferentlyKeepsItsPlanAndBound) {
  settings.rounds = 4;
  const PlannerInput input =
      fixed_to(choosing_all(small_llama(8), 4, 400 << 20), Mesh::parse("a=2,b=2"), 1);
  const std::unique_ptr<Planner> first = planner_for(input);
  while (!first->is_finished()) first->run_round({});
  SearchSummary summary = first->summarise();
  MemoryArchive archive;
  first->save(archive);
  ++summary.fingerprint;

  settings.rounds = 6;
  const std::unique_ptr<Planner> second = planner_for(input);
  second->resume(summary, archive.loader());
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("presolves")));
  EXPECT_EQ(second->standing().cost, summary.best.cost);
  EXPECT_EQ(second->standing().lower_bound, summary.best.lower_bound);
  EXPECT_EQ(finished(*second).run.rounds, 6);
}

TEST_F(PlannerTest, PrefersLikeLayersWhereUnlikeOnesGainLessThanTheGap) {
  PlannerInput input = fixed_to(choosing_all(graph_of(stack(6, 65536, 4096)), 8, kLargestMemory),
                                Mesh::parse("x=8"), 1);
  input.deployment.recompute = Recompute::never;
  input.deployment.memory_limit = plan_for(input).peak_memory * 93 / 100;
  const auto layouts_in = [](const Plan& plan) {
    std::set<std::vector<AxisNames>> layouts;
    for (const PlacedTensor& weight : model_of(plan).sharding.parameters)
      layouts.insert(weight.layout);
    return layouts.size();
  };
  const Plan fastest = plan_for(input);
  ASSERT_GT(layouts_in(fastest), 1);

  settings.gap = 0.05;
  const std::unique_ptr<PricedModel> model = input.price(input.deployment);
  const std::vector<Strategy> strategies = model->recognise(model_of(fastest).sharding, {});
  const Cost cost = rounded_cost_of(*model->timed(), strategies);
  const Solution unlike{Status::feasible, strategies, cost, 0, ""};
  const std::optional<Solution> like =
      with_like_layers(*model->timed(), {}, unlike, cost + cost / 20, settings, {});
  ASSERT_TRUE(like);
  EXPECT_FALSE(model->timed()->ties_with_like_layers().first_breach(like->strategies));
  EXPECT_FALSE(with_like_layers(*model->timed(), {}, unlike, cost, settings, {}));

  const Plan plan = plan_for(input);
  EXPECT_EQ(layouts_in(plan), 1);
  EXPECT_LE(gap_between(plan.cost, plan.lower_bound), 0.05);
}

TEST(Solutions, ABoundAboveAPlanIsAFault) {
  const Solution plan{Status::feasible, {0}, 10, 3, ""};
  EXPECT_EQ(combined(plan, only_bound(10)).status, Status::optimal);
  EXPECT_THROW(combined(plan, only_bound(11)), std::logic_error);
  EXPECT_THROW(combined(plan, proved_infeasible("")), std::logic_error);
}

}  // namespace
}  // namespace shardwright
