#include "plan/solved_plan.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using CheckTest = SolvedPlanTest;

auto is_refused_for(const std::string& cause) {
  return AllOf(StartsWith("error: "), HasSubstr(cause));
}

TEST_F(CheckTest, SaysThatAnEditedStatusAndBoundAreNotVerified) {
  json::value plan = solve(mlp, "--mesh x=4 --dim batch=4096");
  plan.at("status") = "optimal";
  plan.at("lower_bound") = plan.at("cost");
  const std::string verdict = verdict_on(plan);
  const std::size_t unverified = verdict.find("Not verified");
  ASSERT_NE(unverified, std::string::npos) << verdict;
  EXPECT_THAT(verdict.substr(0, unverified),
              AllOf(StartsWith("The plan is valid in its layouts, cost and memory: "),
                    Not(HasSubstr("optimal")), Not(HasSubstr("bound"))));
  EXPECT_THAT(verdict.substr(unverified), AllOf(HasSubstr("status optimal, and the lower bound"),
                                                HasSubstr("baselines"), HasSubstr("recipe")));
}

TEST_F(CheckTest, RefusesABaselineOrRecipeThatContradictsItselfOrThePlan) {
  const json::value plan = solve(mlp, "--mesh a=2,b=4 --dim batch=4096 --recompute never");
  for (const std::string entry : {"/recipe", "/baselines/1"}) {
    const auto with = [&](const char* field, const json::value& value) {
      return verdict_with(plan, entry + field, value);
    };
    EXPECT_THAT(with("/tensor", 3), is_refused_for("degree of 3"));
    EXPECT_THAT(with("/context", 2), is_refused_for("degrees for 16 devices"));
    EXPECT_THAT(with("/mesh", "a=16"), is_refused_for("is for 16 devices"));
    EXPECT_THAT(with("/mesh", "a"), is_refused_for("no valid mesh"));
    EXPECT_THAT(with("/cost", 1.0), is_refused_for(".cost as 1,"));
    EXPECT_THAT(with("/peak_memory", 1), is_refused_for(".peak_memory as 1,"));
    EXPECT_THAT(with("/fits", false), is_refused_for("is said not to fit"));
    EXPECT_THAT(with("/recompute", true), is_refused_for("the options forbid"));

    json::value faster = plan;
    const double seconds = number(plan.at("cost")) / 2;
    faster.at_pointer(entry + "/cost") = seconds;
    faster.at_pointer(entry + "/breakdown/compute_seconds") = seconds;
    faster.at_pointer(entry + "/breakdown/communication_seconds") = 0;
    EXPECT_THAT(verdict_on(faster), is_refused_for("below the lower bound"));
    faster.at("status") = "feasible";
    EXPECT_THAT(verdict_with(faster, "/lower_bound", 0), is_refused_for("less than the plan"));
  }
}

TEST_F(CheckTest, RefusesMeshesThatContradictThePlan) {
  const json::value plan = solve(mlp, "--devices 8 --dim batch=4096 --micro-batches 1");
  EXPECT_THAT(verdict_on(plan), HasSubstr("the other meshes"));
  EXPECT_THAT(verdict_with(plan, "/meshes/0/mesh", "other=8"), is_refused_for("own mesh"));
  EXPECT_THAT(verdict_with(plan, "/meshes/0/cost", 1.0), is_refused_for("own cost"));
  const auto with_other = [&](const char* entry) {
    return verdict_with(plan, "/meshes/1",
                        json::parse(fmt::format(R"({{"micro_batches": 1, {}}})", entry)));
  };
  EXPECT_THAT(with_other(R"("mesh": "x=4", "status": "infeasible")"),
              is_refused_for("is for 4 devices"));
  EXPECT_THAT(with_other(R"("mesh": "x=8", "status": "unknown", "lower_bound": 0)"),
              is_refused_for("lower bound cannot be"));
  EXPECT_THAT(with_other(R"("mesh": "x=8", "status": "feasible", "cost": 0, "lower_bound": 0)"),
              is_refused_for("below the lower bound"));
  EXPECT_THAT(with_other(R"("mesh": "x=8", "status": "optimal", "cost": 2, "lower_bound": 1)"),
              is_refused_for("is called optimal"));
  EXPECT_THAT(
      with_other(R"("mesh": "x=8", "status": "unknown", "lower_bound": 0, "refusal": "no")"),
      StartsWith("The plan is valid"));
}

TEST_F(CheckTest, NeverVouchesForInfeasibleAndRefusesItBesideAPlan) {
  json::value plan = solve(mlp, "--mesh x=4 --dim batch=4096");
  plan.at("status") = "infeasible";
  plan.as_object()["reason"] = "nothing fits";
  EXPECT_THAT(verdict_on(plan), is_refused_for("but it has a cost"));
  plan.as_object().erase("cost");
  EXPECT_THAT(verdict_on(plan), is_refused_for("fits, but the status is infeasible"));

  plan = solve(mlp, "--mesh x=4 --dim batch=4096 --memory 1MiB");
  EXPECT_THAT(verdict_on(plan), AllOf(Not(HasSubstr("valid")), HasSubstr("Not verified"),
                                      HasSubstr("the status infeasible")));
  EXPECT_THAT(verdict_with(plan, "/shortfall/least_memory", 1), is_refused_for("within the limit"));
}

TEST_F(CheckTest, RefusesAnEditedParallelismAndNamesFieldsThatItCannotKnow) {
  json::value plan = solve(mlp, "--mesh x=4 --dim batch=4096");
  for (const std::string field : {"data", "tensor", "zero_stage", "examples_per_device"}) {
    EXPECT_THAT(verdict_with(plan, "/parallelism/" + field, 7),
                is_refused_for("parallelism." + field + " as 7"));
  }
  plan.as_object()["measured_seconds"] = 1;
  plan.at("parallelism").as_object()["pipeline"] = 4;
  EXPECT_THAT(verdict_on(plan),
              HasSubstr("no such field for this plan: measured_seconds and pipeline"));
}

TEST_F(CheckTest, NamesAMalformedEntryBeforeAnyOtherFault) {
  json::value plan = solve(mlp, "--mesh x=4 --dim batch=4096");
  plan.at_pointer("/parameters/0/shape") = "wide";
  const auto names_it = AllOf(is_refused_for("edited.json: parameters[0].shape must be a list"),
                              Not(HasSubstr("not a true plan")));
  EXPECT_THAT(verdict_on(plan), names_it);
  EXPECT_THAT(verdict_with(plan, "/operators/0/name", "other"), names_it);
}

TEST_F(CheckTest, RefusesATransposeThatIsHeldUnlikeItsInput) {
  json::value plan = solve(decoder(), "--mesh x=4 --dim batch=4,sequence=512");
  json::array& operators = plan.at("operators").as_array();
  json::value* transpose = std::ranges::find_if(
      operators, [](const json::value& op) { return op.at("type") == "Transpose"; });
  ASSERT_NE(transpose, operators.end());
  transpose->as_object()["fused_into"] = "nothing";
  EXPECT_THAT(verdict_on(plan), is_refused_for("differs from how its input is held"));
}

TEST_F(CheckTest, AcceptsEntriesThatAreSpelledOtherwise) {
  json::value plan = solve(mlp, "--mesh x=4 --dim batch=4096");
  json::object& first = plan.at_pointer("/operators/0").as_object();
  const json::value name = first.at("name");
  first.erase("name");
  first["name"] = name;
  first["remark"] = 1;
  EXPECT_THAT(verdict_on(plan), AllOf(StartsWith("The plan is valid"),
                                      HasSubstr("no such field for this plan: remark")));
}

TEST_F(CheckTest, OnlyAdviceOfAnOlderVersionMayDiffer) {
  const json::value plan =
      solve(mlp, "--mesh x=4 --dim batch=65536 --pin *.weight=_,_" + kFlatRates);
  json::value older = plan;
  older.at("options").as_object().erase("stack");
  older.at_pointer("/options/cost_model_version") = 1;
  EXPECT_THAT(verdict_on(older), AllOf(StartsWith("The plan is valid"), Not(HasSubstr("Note"))));
  for (const auto& [pointer, name] :
       {std::pair{"/pace/simulated_exposed_seconds", "simulated_exposed_seconds"},
        {"/fusion/groups", "fusion"},
        {"/parameters/0/fusion_group", "fusion_group"},
        {"/seconds_by_layer", "seconds_by_layer"},
        {"/memory_over_step/weights/0", "memory_over_step"}}) {
    EXPECT_THAT(verdict_with(plan, pointer, 77), is_refused_for(name));
    EXPECT_THAT(verdict_with(older, pointer, 77),
                AllOf(StartsWith("The plan is valid"),
                      HasSubstr(fmt::format("works out its {} differently", name))));
  }
  for (const char* pointer : {"/peak_memory", "/breakdown/compute_seconds",
                              "/pace/examples_per_second", "/parallelism/tensor"}) {
    EXPECT_THAT(verdict_with(older, pointer, 77), is_refused_for("as 77"));
  }
}

}  // namespace
}  // namespace shardwright
