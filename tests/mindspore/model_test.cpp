#include <random>

#include "cli/solving.h"
#include "mindspore/deployment.h"
#include "mindspore/plan/accounts.h"
#include "support/models.h"

// Expected figures are worked out from MindSpore's formulas, in the comments beside them.
namespace shardwright {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// These options turn the refinement off, so a record holds the raw computation, forward and
// backward bytes.
constexpr const char* kRaw =
    "--set costmodel_communi_threshold=0 --set costmodel_communi_bias=0 --set "
    "fully_use_devices=false";

class MindSporeModel : public SolvingTest {
 protected:
  static double field(const json::object& plan, std::string_view op, std::string_view name) {
    return number(named(plan.at("operators"), op).at("record").at(name));
  }

  // Looks at the operator named "op", on 8 devices.
  std::array<double, 3> raw_cost(const Net& net) {
    const json::object plan = solve_on(8, net, kRaw);
    const double forward = field(plan, "op", "communication_without_parameter");
    return {field(plan, "op", "computation_cost"), forward,
            field(plan, "op", "communication_cost") - forward};
  }

  std::string reason(const Net& net, const std::string& options = "") {
    const json::object plan = solve_on(8, net, options);
    EXPECT_EQ(plan.at("status"), "infeasible");
    return std::string(plan.at("reason").as_string());
  }
};

Net matmul(const std::string& strategy) {
  return Net()
      .input("x", {128, 64})
      .weight("w", {64, 32})
      .pinned("op", "MatMul", {"x", "w"}, strategy);
}

TEST_F(MindSporeModel, RefinesTrafficAndGivesDataParallelismABonus) {
  EXPECT_NEAR(number(solve_on(8, matmul("[[2,4],[4,1]]")).at("cost")), 3701555.2, 1e-6);
  const json::object plan = solve_on(8, matmul("[[8,1],[1,1]]"));
  EXPECT_NEAR(number(plan.at("cost")), 15563.4, 1e-9);
  EXPECT_EQ(field(plan, "op", "computation_cost"), 12287);
  EXPECT_EQ(field(plan, "op", "communication_cost"), 8191);
  EXPECT_EQ(plan.at("record").at("memory_with_reuse"), 4096 + 8192);
}

TEST_F(MindSporeModel, PricesEachFamilyOfOperators) {
  const auto on = [](bool is_weight) {
    Net net;
    return is_weight ? net.weight("x", {16, 32}) : net.input("x", {16, 32});
  };
  // A slice of x under [[2,2]] is 8 * 16 * 4 = 512 bytes.
  EXPECT_THAT(raw_cost(on(true).pinned("op", "ReLU", {"x"}, "[[2,2]]")), ElementsAre(512, 0, 512));
  EXPECT_THAT(raw_cost(on(true).pinned("op", "ReLU", {"x"}, "[[2,4]]")), ElementsAre(256, 0, 0));
  EXPECT_THAT(raw_cost(on(false).pinned("op", "Dropout", {"x"}, "[[2,2]]")),
              ElementsAre(576, 0, 0));
  EXPECT_THAT(raw_cost(on(false).pinned("op", "Softmax", {"x"}, "[[4,1]]")),
              ElementsAre(512, 0, 0));
  const auto reduce = [&](const char* type, const char* strategy, const char* attributes) {
    return raw_cost(on(false).pinned("op", type, {"x"}, strategy, attributes));
  };
  EXPECT_THAT(reduce("ReduceSum", "[[2,2]]", R"("axis": [1])"), ElementsAre(512 + 32, 32, 0));
  EXPECT_THAT(reduce("ReduceMax", "[[2,2]]", R"("axis": [1])"), ElementsAre(512 + 32, 32, 0));
  EXPECT_THAT(reduce("ReduceMean", "[[2,2]]", R"("axis": [1])"), ElementsAre(512 + 64, 32, 0));
  EXPECT_THAT(reduce("ReduceSum", "[[4,1]]", R"("axis": [1])"), ElementsAre(512, 0, 0));
  EXPECT_THAT(reduce("ReduceSum", "[[8,1]]", R"("axis": [0])"), ElementsAre(256 + 127, 127, 0));
  EXPECT_THAT(reduce("ReduceSum", "[[8,1]]", R"("axis": [0], "cross_batch": true)"),
              ElementsAre(255, 0, 0));
  EXPECT_THAT(
      raw_cost(on(false).weight("b", {32}).pinned("op", "BiasAdd", {"x", "b"}, "[[2,2],[2]]")),
      ElementsAre(512 + 64, 0, 64));
  EXPECT_THAT(raw_cost(on(false).weight("g", {32}).weight("b", {32}).pinned(
                  "op", "LayerNorm", {"x", "g", "b"}, "[[4,1],[1],[1]]")),
              ElementsAre(512 + 256, 0, 256));
  EXPECT_THAT(
      raw_cost(on(true)
                   .input("y", {16, 32})
                   .pinned("op", "SoftmaxCrossEntropyWithLogits", {"x", "y"}, "[[4,1],[4,1]]")),
      ElementsAre(1024, 0, 0));
  // A MatMul pays for the gradient of its second input alone.
  EXPECT_THAT(
      raw_cost(on(true).input("y", {32, 8}).pinned("op", "MatMul", {"x", "y"}, "[[2,2],[2,1]]")),
      ElementsAre(512 + 512 + 256, 256, 0));
}

TEST_F(MindSporeModel, PricesAndPlacesAConvolution) {
  // Slices of 2 * 2 * 8 * 8 and 4 * 2 * 3 * 3 elements. The gradient counts at the data's size.
  EXPECT_THAT(raw_cost(Net()
                           .input("x", {4, 4, 8, 8}, "float16")
                           .weight("w", {8, 4, 3, 3})
                           .pinned("op", "Conv2D", {"x", "w"}, "[[2,2,1,1],[2,2,1,1]]",
                                   R"("pad_mode": "same")")),
              ElementsAre(512 + 288, 0, 144));
  const json::value op = json::parse(bytes_of(path("plan.json"))).at("operators").at(0);
  EXPECT_EQ(serialize(op.at("inputs").at(0).at("device_matrix")), "[2,2,1,1,2]");
  EXPECT_EQ(serialize(op.at("inputs").at(0).at("tensor_map")), "[4,3,2,1]");
  EXPECT_EQ(serialize(op.at("inputs").at(1).at("tensor_map")), "[0,3,-1,-1]");
  EXPECT_EQ(serialize(op.at("outputs").at(0).at("tensor_map")), "[4,0,2,1]");
  EXPECT_EQ(serialize(op.at("outputs").at(0).at("layout")), R"([["d0"],["d2"],[],[]])");
}

TEST_F(MindSporeModel, PricesAndPlacesEachFormOfGather) {
  const auto gather = [&](const char* strategy, int axis = 0) {
    return Net()
        .weight("table", {64, 32})
        .input("ids", {16, 4}, "int32")
        .pinned("op", "Gather", {"table", "ids"}, strategy, fmt::format(R"("axis": {})", axis));
  };
  const auto output_layout = [&] {
    return serialize(json::parse(bytes_of(path("plan.json")))
                         .at("operators")
                         .at(0)
                         .at("outputs")
                         .at(0)
                         .at("layout"));
  };
  EXPECT_THAT(raw_cost(gather("[[1,2],[4,1]]")), ElementsAre(4096 + 64, 0, 4096));
  EXPECT_EQ(output_layout(), R"([["d1","d2"],[],["d0"]])");
  // 3 * 1024 + 7 * 256, and 64 indices times 16 columns.
  EXPECT_THAT(raw_cost(gather("[[4,2],[1,1]]")), ElementsAre(4864, 4096, 0));
  EXPECT_EQ(output_layout(), R"([["d0","d1"],[],["d2"]])");
  EXPECT_THAT(raw_cost(gather("[[4,1],[1,1]]")), ElementsAre(7936, 8192, 2048));
  EXPECT_EQ(output_layout(), R"([["d1","d2"],[],[]])");
  EXPECT_THAT(raw_cost(gather("[[4,1],[2,1]]")), ElementsAre(7040, 4096, 2048));
  EXPECT_EQ(output_layout(), R"([["d0"],[],[]])");
  EXPECT_THAT(raw_cost(gather("[[2,4],[1,1]]", 1)), ElementsAre(4864, 8192, 0));
  EXPECT_EQ(output_layout(), R"([["d0","d1","d2"],[],[]])");
  for (const char* illegal : {"[[1,8],[1,1]]", "[[2,2],[1,1]]", "[[2,1],[1,4]]"}) {
    EXPECT_THAT(error_of([&] { raw_cost(gather(illegal)); }), HasSubstr("Gather allows"))
        << illegal;
  }
}

Net rows_to_columns(const char* type = "float32") {
  return Net()
      .weight("x", {64, 64}, type)
      .pinned("a", "Neg", {"x"}, "[[8,1]]")
      .pinned("b", "Neg", {"a"}, "[[1,8]]");
}

TEST_F(MindSporeModel, ShowsAnEdgesStepsAndRecord) {
  const json::value gathered = solve_on(8, rows_to_columns()).at("edges").at(0);
  EXPECT_EQ(serialize(gathered.at("steps")),
            R"([{"step":"concat","dim":0,"device_axis":0,"group":8},)"
            R"({"step":"split","dim":1,"device_axis":0,"group":8}])");
  EXPECT_EQ(serialize(gathered.at("operators")), R"(["AllGather","StridedSlice"])");
  EXPECT_EQ(gathered.at("record"), json::parse(R"({"computation_cost": 6144,
    "communication_cost": 12288, "communication_without_parameter": 12288,
    "communication_with_partial_para": 12288, "communication_forward": 9216,
    "communication_redis_forward": 9216, "communication_redis_backward": 3072,
    "memory_with_reuse": 5120})"));
  const json::value permuted =
      solve_on(8, rows_to_columns(), "--set enable_alltoall=true").at("edges").at(0).at("record");
  EXPECT_EQ(permuted.at("computation_cost"), 4096);
  EXPECT_EQ(permuted.at("communication_cost"), 5120 + 5120);
}

TEST_F(MindSporeModel, ForbidsSendingBooleans) {
  EXPECT_EQ(solve_on(8, rows_to_columns("int8")).at("status"), "optimal");
  EXPECT_EQ(solve_on(8, rows_to_columns("bool")).at("status"), "infeasible");
}

// MindSpore would price the Reshape by its cheapest output, whatever the reader takes.
TEST_F(MindSporeModel, PricesAReshapeByWhatItsReaderTakes) {
  const auto net = [](const char* strategy) {
    return Net()
        .input("x", {64, 8, 8})
        .pinned("a", "Neg", {"x"}, "[[8,1,1]]")
        .op("op", "Reshape", {"a"}, R"("shape": [64, 64])")
        .pinned("b", "Neg", {"op"}, strategy);
  };
  // Twice the slice for the Reshape itself, less the bonus.
  EXPECT_THAT(raw_cost(net("[[8,1]]")), ElementsAre(4 * 1024 - 1, 0, 0));
  EXPECT_THAT(raw_cost(net("[[1,8]]")),
              ElementsAre(4 * (1536 + 1024) - 1, 4 * (2048 + 256) - 1, 0));
  const json::object plan = solve_on(8, net("[[1,8]]"));
  EXPECT_EQ(strategy_of(plan, "op"), "[[8,1,1]]");
  EXPECT_EQ(field(plan, "op", "communication_forward"), 0);
}

TEST_F(MindSporeModel, CountsWhatTrainingKeepsOnce) {
  const json::object plan =
      solve_on(1, Net()
                      .input("x", {4, 8})
                      .weight("w", {8, 16})
                      .weight("v", {16, 2})
                      .input("c", {4, 2})
                      .op("blind", "Exp", {"x"})
                      .op("mm", "MatMul", {"blind", "w"})
                      .op("relu", "ReLU", {"mm"})
                      .op("reuses", "MatMul", {"relu", "v"})
                      .op("gelu", "GeLU", {"reuses"})
                      .op("add", "Add", {"gelu", "c"})
                      .op("div", "RealDiv", {"gelu", "add"})
                      .input("labels", {4, 2})
                      .op("loss", "SoftmaxCrossEntropyWithLogits", {"div", "labels"}));
  for (const auto& [op, bytes] : {std::pair{"blind", 0},
                                  {"mm", 128 + 512},
                                  {"relu", 256},
                                  {"reuses", 128},
                                  {"gelu", 32 + 32},
                                  {"add", 0},
                                  {"div", 32 + 32},
                                  {"loss", 16 + 32}}) {
    EXPECT_EQ(field(plan, op, "memory_with_reuse"), bytes) << op;
  }
}

TEST_F(MindSporeModel, CountsASharedWeightTwiceAndGivesItOneLayout) {
  Net net;
  net.weight("w", {16, 16})
      .pinned("a", "Neg", {"w"}, "[[2,4]]")
      .op("b", "Neg", {"w"})
      .op("c", "Neg", {"w"});
  const json::object plan = solve_on(8, net);
  EXPECT_EQ(plan.at("peak_memory"), 2 * 128);
  EXPECT_EQ(plan.at("parameters").at(0).at("record").at("memory_with_reuse"), 128);
  EXPECT_EQ(strategy_of(plan, "c"), "[[2,4]]");
  EXPECT_EQ(solve_on(8, net.pinned("d", "Neg", {"w"}, "[[4,2]]")).at("status"), "infeasible");
}

TEST_F(MindSporeModel, CountsOnlyWhatIsAliveAtThePeakInInference) {
  // After "wide" the live outputs are its own and that of "skip".
  const json::object plan = solve_on(2,
                                     Net()
                                         .input("x", {4, 8})
                                         .weight("up", {8, 64})
                                         .weight("down", {64, 8})
                                         .op("skip", "Neg", {"x"})
                                         .op("wide", "MatMul", {"skip", "up"})
                                         .op("narrow", "MatMul", {"wide", "down"})
                                         .op("sum", "Add", {"narrow", "skip"}),
                                     "--phase inference");
  EXPECT_EQ(plan.at("peak_memory"), (128 + 1024) / 2);
  EXPECT_EQ(field(plan, "narrow", "memory_with_reuse"), 0);
}

TEST_F(MindSporeModel, LetsDisconnectedGraphsShareTheLimitInBothPhases) {
  Net net;
  for (const std::string part : {"a", "b"}) {
    net.input(part + "x", {64, 4096}).weight(part + "w", {4096, 64});
    net.op(part, "MatMul", {part + "x", part + "w"});
  }
  for (const std::string options :
       {"--phase training --set costmodel_beta=4000", "--phase inference --set costmodel_beta=1"}) {
    const json::object loose = solve_on(8, net, options);
    EXPECT_EQ(strategy_of(loose, "a"), strategy_of(loose, "b"));
    const std::int64_t limit = loose.at("peak_memory").as_int64() - 1;
    const json::object tight = solve_on(8, net, fmt::format("{} --memory {}", options, limit));
    EXPECT_EQ(tight.at("status"), "optimal");
    EXPECT_NE(strategy_of(tight, "a"), strategy_of(tight, "b")) << options;
  }
}

TEST_F(MindSporeModel, KeepsTheQuirksOfEnumeration) {
  // Cutting the middle dimension would be cheapest, were it not lost for the shorter operand's 1.
  const json::object lost = solve_on(
      8, Net().input("x", {2, 1, 64, 1}).input("y", {3, 1, 5}).op("op", "Add", {"x", "y"}));
  EXPECT_EQ(strategy_of(lost, "op"), "[[1,1,1,1],[1,1,1]]");
  // An Add could use only one device or all.
  const json::object fewer =
      solve_on(8, Net().input("x", {4, 3}).input("b", {3}).op("op", "BiasAdd", {"x", "b"}));
  EXPECT_EQ(strategy_of(fewer, "op"), "[[4,1],[1]]");
}

TEST_F(MindSporeModel, SaysWhyThereIsNoPlan) {
  const Net small = Net().input("x", {2, 1}).weight("w", {1, 2}).op("mm", "MatMul", {"x", "w"});
  EXPECT_THAT(reason(small), AllOf(HasSubstr("'mm'"), HasSubstr("fully_use_devices=false")));
  EXPECT_THAT(reason(stack(1, 8, 8), "--set tensor_slice_align_enable=true"),
              HasSubstr("multiples of 16"));
  EXPECT_THAT(reason(rows_to_columns(), "--set elementwise_op_strategy_follow=true"),
              AllOf(HasSubstr("'b'"), HasSubstr("elementwise_op_strategy_follow=false")));
}

TEST_F(MindSporeModel, RefusesWhatMindSporeRefuses) {
  for (const auto& one : {std::pair{"[[3,1],[1,1]]", "no power of two"},
                          {"[[1,1],[1,64]]", "does not divide 32"},
                          {"[[2,4],[2,1]]", "in two ways"},
                          {"[[8,1],[1,2]]", "needs 16 devices"},
                          {"[[2,1],[1,1]]", "fully_use_devices"},
                          {"[[8,1]]", "needs 2 lists"}}) {
    EXPECT_THAT(error_of([&] { solve_on(8, matmul(one.first)); }),
                AllOf(HasSubstr("operator 'op'"), HasSubstr(one.second)));
  }
  for (const int devices : {3, 6, 8192}) {
    EXPECT_THAT(error_of([&] { solve_on(devices, stack(1, 8, 8)); }), HasSubstr("power of two"));
  }
}

TEST_F(MindSporeModel, CheckNamesAFalseRecordStepOrTie) {
  solve_on(8, rows_to_columns());
  EXPECT_THAT(
      error_after([](json::value& plan) { plan.at_pointer("/record/communication_forward") = 1; }),
      HasSubstr("record.communication_forward as 1, but that is 9216"));
  EXPECT_THAT(error_after([](json::value& plan) { plan.at_pointer("/edges/0/steps/1/dim") = 0; }),
              HasSubstr("edges[0].steps[1].dim"));
  EXPECT_THAT(
      error_after([](json::value& plan) { plan.at_pointer("/operators/1/strategy/0/0") = 2; }),
      HasSubstr("operators[1].strategy"));
  solve_on(8, stack(2, 8, 64).op("tail", "Softmax", {"h.1.act"}),
           "--set dp_algo_single_loop=false --memory 12000");
  EXPECT_THAT(error_after([](json::value& plan) {
                plan.at_pointer("/options/set").as_object().erase("dp_algo_single_loop");
              }),
              HasSubstr("unlike what it is tied to"));
}

// Two layers of the same few operators, each of which reads any earlier tensors.
Net random_layers(std::mt19937& random) {
  const std::array<std::pair<const char*, int>, 6> types{
      {{"MatMul", 2}, {"Mul", 2}, {"Add", 2}, {"ReLU", 1}, {"Transpose", 1}, {"Reshape", 1}}};
  const std::array chosen{types[random() % 3], types[random() % types.size()],
                          types[random() % types.size()]};
  Net net;
  std::vector<std::string> tensors{"w"};
  net.weight("w", {32, 32});
  for (int i = 0; i < 6; ++i) {
    const auto& [type, arity] = chosen[i % 3];
    std::vector<std::string> inputs{tensors[random() % tensors.size()]};
    if (arity == 2) inputs.push_back(i % 3 == 0 ? fmt::format("w{}", i) : tensors.back());
    if (i % 3 == 0) net.weight(inputs.back(), {32, 32});
    net.op(tensors.emplace_back(fmt::format("h.{}.op{}", i / 3, i % 3)), type, inputs,
           R"("shape": [32, 32])");
  }
  return net;
}

// The objective and memory of every plan that keeps the ties, from the records and not the tables.
std::vector<std::pair<double, Bytes>> all_plans(const mindspore::Model& model) {
  std::vector<std::pair<double, Bytes>> plans;
  std::vector<Strategy> strategies(model.nodes().nodes.size());
  for (NodeId carried = 0; carried < strategies.size();) {
    if (!model.ties().first_breach(strategies)) {
      error_of([&] {
        const mindspore::Accounts accounts = draw_up_accounts(model, strategies);
        plans.emplace_back(model.cost_weights().objective(accounts.whole), accounts.memory);
      });
    }
    for (carried = 0; carried < strategies.size(); strategies[carried++] = 0) {
      if (++strategies[carried] < model.nodes().candidate_list_of(carried).candidates.size()) break;
    }
  }
  return plans;
}

TEST_F(MindSporeModel, FindsWhatBruteForceFindsUnderLimitsAndTies) {
  int bound_by_memory = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Net net = random_layers(random);
    Deployment deployment{
        binary_mesh(2), {}, Phase::training, kLargestMemory, CostModel::mindspore};
    deployment.options.set("dp_algo_single_loop", seed % 2 == 0);
    set_mindspore_options(deployment, deployment.options);
    auto plans =
        all_plans(mindspore::Model(read_graph(write("graph.json", net.text())), deployment));
    const Bytes limit = plans.empty() ? Bytes{1} << 30 : std::ranges::min(plans).second - 1;
    std::erase_if(plans, [&](const auto& plan) { return plan.second > limit; });
    const json::object plan = solve_on(
        2, net, fmt::format("--memory {} --set dp_algo_single_loop={}", limit, seed % 2 == 0));
    ASSERT_EQ(plan.at("status"), plans.empty() ? "infeasible" : "optimal");
    if (plans.empty()) continue;
    ++bound_by_memory;
    EXPECT_NEAR(number(plan.at("cost")), std::ranges::min(plans).first, 1e-6);
  }
  EXPECT_GE(bound_by_memory, 10);
}

}  // namespace
}  // namespace shardwright
