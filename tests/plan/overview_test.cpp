#include "plan/text/overview.h"
#include "hardware/presets.h"
#include "io/plan/plan_file.h"
#include "plan/solved_plan.h"
#include "plan/text/summary.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class OverviewTest : public SolvedPlanTest {
 protected:
  // The words of the summary's first line, after its label.
  std::string headline() const {
    EXPECT_THAT(summary, StartsWith("Plan "));
    return boost::trim_copy(summary.substr(4, summary.find('\n') - 4));
  }
};

// The degrees of a decoder's projection, read off the pieces of [batch, sequence, in] x [in, out].
void expect_degrees_of_projection(const json::value& plan, std::string_view name) {
  const auto pieces =
      json::value_to<std::vector<Shape>>(named(plan.at("operators"), name).at("strategy"));
  const json::value& parallelism = plan.at("parallelism");
  EXPECT_EQ(parallelism.at("data"), pieces[0][0]);
  EXPECT_EQ(parallelism.at("context"), pieces[0][1]);
  EXPECT_EQ(parallelism.at("tensor"), pieces[1][0] * pieces[1][1]);
}

TEST_F(OverviewTest, AnAxisNamedModelNeedNotBeTensorParallel) {
  const json::value plan = solve(decoder(), "--mesh data=4,model=8 --dim batch=64,sequence=8192");
  expect_degrees_of_projection(plan, "model.layers.1.mlp.up_proj");
  const json::object& weight = named(plan.at("parameters"), "model.layers.1.mlp.up_proj.weight");
  ASSERT_EQ(weight.at("layout"), json::parse("[[], []]"));
  ASSERT_EQ(weight.at("optimizer_axes").as_array().size(), 2);
  EXPECT_EQ(headline(),
            "data parallel 32, ZeRO-1; no tensor, context, expert or pipeline parallelism");
  EXPECT_THAT(
      summary,
      AllOf(HasSubstr("the batch over data=4,model=8"), HasSubstr("optimizer state in 32 shards"),
            HasSubstr("2 examples (16,384 tokens) on a device; no recomputation")));
}

TEST_F(OverviewTest, AnAxisNamedLikeAPipelineIsNone) {
  solve(mlp, "--mesh pp=2,Stage=2,dp=2 --dim batch=4096");
  EXPECT_THAT(summary, HasSubstr("despite the name pp or Stage, every device runs every layer"));
  solve(mlp, "--mesh dp=2 --dim batch=4096");
  EXPECT_THAT(summary, Not(HasSubstr("despite")));
}

TEST_F(OverviewTest, DecodingIsTensorParallel) {
  const json::value plan =
      solve(decoder(), "--mesh x=8 --phase inference --dim batch=8,sequence=1" + kFlatRates);
  expect_degrees_of_projection(plan, "model.layers.0.mlp.up_proj");
  EXPECT_THAT(headline(), StartsWith("tensor parallel 8"));
  EXPECT_THAT(summary, AllOf(Not(HasSubstr("ZeRO-3:")), Not(HasSubstr("no recomputation"))));
}

TEST_F(OverviewTest, HeadsThatAreSplitOnlyInAttentionAreContextParallel) {
  const json::value plan = solve(decoder(), "--mesh x=8 --dim batch=1,sequence=65536");
  expect_degrees_of_projection(plan, "model.layers.0.mlp.up_proj");
  EXPECT_THAT(headline(), StartsWith("context parallel 8, "));
  EXPECT_EQ(plan.at("parallelism").at("ulysses"), 8);
  EXPECT_THAT(summary, HasSubstr("1/8 of 1 example (8,192 tokens) on a device"));
}

TEST_F(OverviewTest, CountsExpertsMicroBatchesAndRecomputedLayers) {
  solve(decoder(R"("model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2)"),
        "--mesh x=8 --dim batch=32,sequence=1024 --micro-batches 2 --recompute always");
  EXPECT_THAT(headline(), StartsWith("data parallel 8, expert parallel 8"));
  EXPECT_THAT(summary, HasSubstr("2 examples (2,048 tokens) on a device in each of 2 "
                                 "micro-batches; 2 of 2 layers recomputed"));
}

TEST_F(OverviewTest, ShardedWeightsAreZero3OnlyIfTheyAreGathered) {
  Net net;
  net.input("x", {65536, 1024}).weight("w", {1024, 1024}, "float16");
  net.op("wide", "Cast", {"w"}, R"("attrs": {"to": 1})").op("y", "MatMul", {"x", "wide"});
  const std::filesystem::path graph = write("graph.json", net.text());
  json::value plan = solve(graph, "--mesh a=4 --pin w=_,a --pin x=a,_ --pin y=a,_");
  EXPECT_THAT(headline(), StartsWith("data parallel 4, ZeRO-3; "));
  EXPECT_EQ(plan.at_pointer("/parallelism/weights/0/weight_shards"), 4);
  plan = solve(graph, "--mesh a=4 --pin w=_,a --pin x=_,_ --pin y=_,a");
  EXPECT_THAT(headline(), StartsWith("tensor parallel 4, no ZeRO; "));
}

TEST_F(OverviewTest, NamesThePartsThatAreSplitOtherwise) {
  Net net;
  net.input("x", {8192, 1024}).weight("u", {1024, 3072}).weight("v", {1024, 1024});
  net.op("big", "MatMul", {"x", "u"}).op("small", "MatMul", {"x", "v"});
  solve(write("graph.json", net.text()),
        "--mesh a=4 --phase inference --pin x=_,_ --pin big=a,_ --pin u=_,_ --pin small=_,a "
        "--pin v=_,a");
  EXPECT_EQ(headline(),
            "data parallel 4 in 75% of the FLOPs; no context, expert or pipeline parallelism");
  EXPECT_THAT(summary, HasSubstr("small (25% of the FLOPs): the features over a=4"));
}

TEST(Overview, ExplainsTheRunnerUpByItsBreakdown) {
  const auto baseline = [](const char* name, double compute, double communication, bool fits) {
    UniformPlan other;
    other.name = name;
    other.recomputes = true;
    other.breakdown = {0, compute, communication, {}, {Bytes{3} << 30}};
    other.fits = fits;
    return other;
  };
  ModelPlan plan;
  plan.breakdown = {0, 8, 2};
  plan.parallelism.emplace().layers = 4;
  plan.baselines = {baseline("last", 20, 2, true), baseline("second", 11, 1, true),
                    baseline("large", 1, 1, false), baseline("same", 8, 2, true)};
  std::vector<std::string> texts;
  for (const OverviewLine& line : overview_of(plan)) {
    if (line.label == "Why" || !texts.empty()) texts.push_back(line.text);
  }
  EXPECT_THAT(texts, testing::ElementsAre(
                         "the baseline 'same' is just as fast",
                         "the runner-up, 'second', takes 20.0% longer: 3.000 s more compute (it "
                         "recomputes every layer) and 1.000 s less exposed communication",
                         "the baseline 'large' does not fit: it needs 3.00 GiB"));
}

class CoverageTest : public FileTest {
 protected:
  void SetUp() override {
    plan.status = Status::optimal;
    plan.cost = plan.lower_bound = 1.0;
    plan.memory_limit = 1024;
    ModelPlan& model = plan.content.emplace<ModelPlan>();
    model.deployment.mesh = Mesh::parse("m0=4");
    model.deployment.cluster = cluster_named("h100");
    model.breakdown = {0, 1, 0};
    model.throughput.emplace();
    model.coverage = "every mesh of up to 2 axes";
    for (int i = 0; i < 100; ++i) {
      const double seconds = 1 + i;
      model.configurations.push_back({fmt::format("m{}=4", i / 2), 1 + i % 2, Status::optimal,
                                      seconds, seconds, i == 0, i < 96 ? "" : "too many layouts"});
    }
  }

  Plan plan;
};

TEST_F(CoverageTest, TheSummaryQualifiesTheStatusAndShowsEachMeshOnce) {
  const std::string text = summarise(plan);
  EXPECT_THAT(text, AllOf(HasSubstr("the plan is optimal, on the meshes covered"),
                          HasSubstr("only for these meshes: every mesh of up to 2 axes."),
                          HasSubstr("\nm5=4 "), Not(HasSubstr("\nm6=4 ")), HasSubstr("and 42 more"),
                          HasSubstr("4 configurations could not be searched, such as m48=4 with 1 "
                                    "micro-batch: too many layouts")));
  EXPECT_EQ(text.find("\nm1=4 "), text.rfind("\nm1=4 "));
  plan.status = Status::infeasible;
  EXPECT_THAT(summarise(plan), HasSubstr("The status holds only for these meshes: every mesh"));
}

TEST_F(CoverageTest, ThePlanFileKeepsTheCoverageAndTheRefusals) {
  write_plan(plan, path("plan.json"));
  const json::value file = json::parse(bytes_of(path("plan.json")));
  EXPECT_EQ(file.at("coverage"), "every mesh of up to 2 axes");
  EXPECT_EQ(file.at_pointer("/meshes/99/refusal"), "too many layouts");
  EXPECT_FALSE(file.at("meshes").at(0).as_object().contains("refusal"));
}

}  // namespace
}  // namespace shardwright
