#include "io/plan/plan_file.h"
#include "mindspore/price_model.h"
#include "plan/check.h"
#include "plan/make_plan.h"
#include "plan/text/folding.h"
#include "shardwright/shardwright.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

// One layer with tied embeddings, on a mesh that divides little of it evenly.
constexpr const char* kSmallLlama =
    R"({"model_type": "llama", "hidden_size": 2048, "vocab_size": 5003,
  "intermediate_size": 8192, "num_attention_heads": 8, "num_hidden_layers": 1, "tie_word_embeddings": true})";

// A sharding whose entries can be changed.
struct Entries {
  explicit Entries(const Sharding& sharding)
      : operators(sharding.operators.all()),
        losses(sharding.losses.all()),
        tensors(sharding.tensors.all()),
        parameters(sharding.parameters.all()) {}

  std::vector<PlacedOperator> operators;
  std::vector<PlacedOperator> losses;
  std::vector<PlacedTensor> tensors;
  std::vector<PlacedTensor> parameters;
};

class PlanTest : public FileTest {
 protected:
  void SetUp() override {
    SolveRequest request;
    request.input = write("config.json", kSmallLlama);
    request.plan_path = path("plan.json");
    request.problem.mesh = "a=3,b=2";
    request.problem.dimensions = {{"batch", 6}, {"sequence", 512}};
    request.search.rounds = 3;
    Session().solve(request);
    plan = PlanFile::open(path("plan.json")).plan();
    const Deployment& deployment = std::get<ModelPlan>(plan.content).deployment;
    model = price_model(
        as_priced(read_graph(request.input, request.problem.dimensions), deployment), deployment);
  }

  std::string error_after(const std::function<void(Plan&, Entries&)>& change) const {
    Plan changed = plan;
    Sharding& sharding = std::get<ModelPlan>(changed.content).sharding;
    Entries entries(sharding);
    change(changed, entries);
    sharding = {LazyList(entries.operators), LazyList(entries.losses), LazyList(entries.tensors),
                LazyList(entries.parameters)};
    return error_of([&] { check_plan(*model, changed); });
  }

  Plan plan;
  std::unique_ptr<PricedModel> model;
};

std::vector<PlacedTensor*> tensors_in(Entries& sharding) {
  std::vector<PlacedTensor*> all;
  const auto add = [&](std::vector<PlacedTensor>& tensors) {
    for (PlacedTensor& tensor : tensors) all.push_back(&tensor);
  };
  for (auto* operators : {&sharding.operators, &sharding.losses}) {
    for (PlacedOperator& op : *operators) {
      add(op.inputs);
      add(op.outputs);
    }
  }
  add(sharding.tensors);
  add(sharding.parameters);
  return all;
}

TEST_F(PlanTest, CheckAcceptsItAndRejectsAnyOneLayoutChanged) {
  EXPECT_EQ(error_after([](Plan&, Entries&) {}), "no error");
  Entries entries(std::get<ModelPlan>(plan.content).sharding);
  const std::size_t count = tensors_in(entries).size();
  ASSERT_GT(count, 80);
  for (std::size_t i = 0; i < count; ++i) {
    const auto change = [&](Plan&, Entries& sharding) {
      AxisNames& axes = tensors_in(sharding)[i]->layout.front();
      axes = axes.empty() ? AxisNames{"a"} : AxisNames{};
    };
    EXPECT_NE(error_after(change), "no error") << i;
  }
}

TEST_F(PlanTest, CheckNamesEachFalseClaim) {
  EXPECT_THAT(error_after([](Plan& p, auto&) { p.cost = 0.999 * to_double(p.cost); }),
              HasSubstr("gives cost as"));
  EXPECT_THAT(error_after([](Plan& p, auto&) { --p.peak_memory; }),
              HasSubstr("gives peak_memory as"));
  EXPECT_THAT(error_after([](Plan& p, auto&) { p.memory_limit = p.peak_memory - 1; }),
              HasSubstr("over its limit"));
  EXPECT_THAT(error_after([](Plan& p, auto&) { p.lower_bound = 2 * to_double(p.cost); }),
              HasSubstr("above its own cost"));
  EXPECT_THAT(error_after([](Plan& p, auto&) {
                p.status = Status::optimal;
                p.lower_bound = 0.99 * to_double(p.cost);
              }),
              HasSubstr("called optimal"));
  EXPECT_THAT(error_after([](Plan&, Entries& s) { s.operators.pop_back(); }),
              HasSubstr("the model has 'lm_head'"));
  EXPECT_THAT(error_after([](Plan&, Entries& s) { s.parameters.push_back(s.parameters[0]); }),
              HasSubstr("the model lacks"));
}

TEST(PlanFormat, Version1StillOpensAndChecks) {
  const std::filesystem::path data = kRepository / "tests/data";
  EXPECT_TRUE(has_plan(Session().check(kMlp, data / "mlp.plan-1.json").status));
  EXPECT_TRUE(has_plan(
      Session()
          .check(kRepository / "examples/mlp.graph.json", data / "mlp.mindspore-plan-1.json")
          .status));
  EXPECT_TRUE(
      has_plan(Session().check(data / "contest.json", data / "contest.plan-1.json").status));
}

TEST(WeightGroups, FoldLayersThatAreShardedAlike) {
  std::vector<PlacedTensor> weights;
  for (int layer = 0; layer < 12; ++layer) {
    const AxisNames axes = layer == 3 ? AxisNames{"x"} : AxisNames{};
    weights.push_back({"h." + std::to_string(layer) + ".ln_1", {8}, {}, {axes}, {}});
    weights.push_back({"h." + std::to_string(layer) + ".ln_2", {8}, {}, {{}}, {}});
  }
  weights.push_back({"head", {8}, {}, {{}}, {}});
  std::vector<std::string> names;
  for (const auto& group : fold_tensors(LazyList(weights))) names.push_back(group.name);
  EXPECT_THAT(names,
              testing::ElementsAre("h.{0-2,4-11}.ln_1", "h.3.ln_1", "h.{0-11}.ln_2", "head"));
}

}  // namespace
}  // namespace shardwright
