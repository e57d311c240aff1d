#include "support/mindspore_cases.h"

#include "cli/program.h"
#include "cli/solving.h"
#include "mindspore/deployment.h"
#include "mindspore/model/model.h"
#include "support/models.h"

// The known answers from MindSpore's own tests, for its operators and its search.
namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string set_options_of(const json::object& known) {
  std::string text;
  for (const auto& option : known.at("options").as_object()) {
    text += fmt::format(" --set {}={}", std::string_view(option.key()), serialize(option.value()));
  }
  return text;
}

using SearchCases = Program<FileTest>;

TEST_F(SearchCases, ReachTheDerivedObjectiveAndTheExpectedStrategies) {
  for (const json::object& known : mindspore_cases("search")) {
    SCOPED_TRACE(known.at("id"));
    const json::object graph{{"tensors", known.at("tensors")},
                             {"operators", known.at("operators")}};
    const json::object plan =
        solve(0, write("graph.json", serialize(graph)),
              fmt::format("--cost-model mindspore --devices {} --gap 0{}",
                          known.at("devices").as_int64(), set_options_of(known)));
    EXPECT_EQ(plan.at("status"), "optimal");
    EXPECT_NEAR(number(plan.at("cost")), number(known.at("derived").at("objective")), 1e-6);
    if (known.at("tie_dependent").as_bool()) continue;
    for (const auto& expected : known.at("expected").as_object()) {
      EXPECT_EQ(strategy_of(plan, expected.key()), serialize(expected.value())) << expected.key();
    }
  }
}

class OperatorCases : public SolvingTest {
 protected:
  // A Reshape's candidates are those of the first node, which holds its input.
  std::vector<mindspore::Candidate> candidates_of(const Net& net, const json::object& known,
                                                  bool fully_uses_devices) {
    Deployment deployment{binary_mesh(known.at("devices").as_int64()),
                          {},
                          Phase::training,
                          kLargestMemory,
                          CostModel::mindspore};
    deployment.options.set("fully_use_devices", fully_uses_devices);
    set_mindspore_options(deployment, deployment.options);
    const mindspore::Model model(read_graph(write("graph.json", net.text())), deployment);
    return model.nodes().candidate_list_of(0).candidates;
  }

  static std::vector<std::string> add_inputs(const json::object& known, Net& net) {
    std::vector<std::string> names;
    for (const json::value& shape : known.at("input_shapes").as_array()) {
      net.input(names.emplace_back(std::to_string(names.size())), json::value_to<Shape>(shape));
    }
    return names;
  }

  static json::value list_of(const Extents& numbers) {
    return json::array(numbers.begin(), numbers.end());
  }

  static json::value strategy_json(const mindspore::Candidate& candidate) {
    json::array strategy;
    for (const GridLayout& input : candidate.placement.inputs)
      strategy.push_back(list_of(input.cuts()));
    return strategy;
  }

  static const mindspore::Candidate& with_strategy(const std::vector<mindspore::Candidate>& all,
                                                   const json::value& strategy) {
    const auto match = std::ranges::find(all, strategy, strategy_json);
    if (match == all.end()) throw std::runtime_error("no candidate is " + serialize(strategy));
    return *match;
  }
};

TEST_F(OperatorCases, EnumerateInMindSporesOrder) {
  for (const json::object& known : mindspore_cases("enumeration")) {
    SCOPED_TRACE(known.at("id"));
    Net net;
    net.op("op", known.at("family") == "unary" ? "ReLU" : "Add", add_inputs(known, net));
    json::array strategies;
    for (const auto& one : candidates_of(net, known, true))
      strategies.push_back(strategy_json(one));
    EXPECT_EQ(strategies.size(), known.at("expected").at("count").as_int64());
    EXPECT_EQ(strategies, known.at("derived").at("strategies"));
  }
}

TEST_F(OperatorCases, HaveMindSporesDeviceMatricesAndTensorMaps) {
  for (const json::object& known : mindspore_cases("layout")) {
    SCOPED_TRACE(known.at("id"));
    const std::string type(known.at("type").as_string());
    Net net;
    net.op("op", type, add_inputs(known, net),
           fmt::format(R"("attrs": {}, "shape": {})", serialize(known.at("attrs")),
                       serialize(known.at("output_shape"))));
    const auto candidates = candidates_of(net, known, type != "Reshape");
    const mindspore::Placement& found = with_strategy(candidates, known.at("strategy")).placement;
    const json::value& expected = known.at("expected");
    for (std::size_t i = 0; i < found.inputs.size(); ++i) {
      EXPECT_EQ(list_of(found.inputs[i].device_matrix), expected.at("device_matrix"));
      EXPECT_EQ(list_of(found.inputs[i].tensor_map), expected.at("input_maps").at(i));
    }
    const json::value output_map =
        type == "Reshape" ? solve_on(static_cast<int>(known.at("devices").as_int64()), net)
                                .at("operators")
                                .at(0)
                                .at("outputs")
                                .at(0)
                                .at("tensor_map")
                          : list_of(found.outputs[0].tensor_map);
    EXPECT_EQ(output_map, expected.at("output_map"));
  }
}

TEST_F(OperatorCases, HaveMindSporesRawCosts) {
  for (const json::object& known : mindspore_cases("operator_cost")) {
    Net net;
    std::vector<std::string> inputs;
    for (const json::value& tensor : known.at("tensors").as_array()) {
      const auto add = tensor.at("parameter").as_bool() ? &Net::weight : &Net::input;
      (net.*add)(inputs.emplace_back(tensor.at("name").as_string()),
                 json::value_to<Shape>(tensor.at("shape")), tensor.at("dtype").as_string().c_str());
    }
    net.pinned("op", std::string(known.at("type").as_string()), inputs,
               serialize(known.at("strategy")));
    const mindspore::RawCost raw = candidates_of(net, known, false).at(0).raw;
    EXPECT_EQ(raw.computation, number(known.at("expected").at("forward_computation")));
    EXPECT_EQ(raw.gradient, number(known.at("expected").at("backward_communication")));
  }
}

// Upstream's network: stacks of dense layers on one input, summed and fed to a mean loss.
TEST_F(OperatorCases, FuseTheGradientsOfTheWholeNetwork) {
  for (const json::object& known : mindspore_cases("fusion")) {
    SCOPED_TRACE(known.at("id"));
    Net net;
    net.input("x", {128, 128}).input("labels", {128, 128});
    for (const json::value& node : known.at("nodes").as_array()) {
      const std::string name(node.at("name").as_string());
      auto inputs = json::value_to<std::vector<std::string>>(node.at("inputs"));
      if (const json::value* parameters = node.as_object().if_contains("parameters")) {
        const std::string weight(parameters->as_object().begin()->key());
        net.weight(weight, {128, 128});
        net.op(name, "MatMul", {inputs.empty() ? "x" : inputs[0], weight});
      } else if (name == "cross_entropy") {
        net.op(name, "SoftmaxCrossEntropyWithLogits", {inputs[0], "labels"});
      } else {
        net.pinned(name, name == "add" ? "Add" : "ReduceMean", inputs,
                   name == "add" ? "[[4, 1], [4, 1]]" : "[[4]]");
      }
    }
    const json::object plan = solve_on(4, net, set_options_of(known));
    json::object groups;
    for (const json::value& weight : plan.at("parameters").as_array()) {
      const json::value* group = weight.as_object().if_contains("fusion_group");
      if (group != nullptr) groups[weight.at("name").as_string()] = *group;
    }
    EXPECT_EQ(groups, known.at("expected"));
  }
}

using SharedMindSpore = Program<SharedFileTest>;

TEST_F(SharedMindSpore, SolvesGpt2AndResNet) {
  for (const auto& [model, devices] :
       {std::pair{"gpt2", 8}, {"gpt2", 64}, {"resnet50", 8}, {"resnet50", 256}}) {
    const json::object plan = solve(0, shared(fmt::format("models/{}.onnx.gz", model)),
                                    fmt::format("--cost-model mindspore --devices {}", devices));
    EXPECT_GE(number(plan.at("lower_bound")), 0.999 * number(plan.at("cost"))) << model;
    EXPECT_EQ(plan.at("memory_limit"), std::int64_t{16} << 30);
  }
}

TEST_F(SharedMindSpore, NamesTheOperatorWhoseBatchCannotBeCut) {
  const Outcome outcome =
      run(2, fmt::format("solve {} --cost-model mindspore --devices 1024 -o plan.json",
                         word(shared("models/resnet50.onnx.gz"))));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("'node_Conv_646'"), HasSubstr("batch of 256")));
  EXPECT_EQ(plan().at("status"), "infeasible");
}

TEST_F(SharedMindSpore, GivesOnePlanOnAnyRanksAndThroughACheckpoint) {
  const std::filesystem::path gpt2 = shared("models/gpt2.onnx.gz");
  const std::string options =
      "--cost-model mindspore --devices 8 --set costmodel_gamma=0.3 --gap 0";
  expect_same_plan_on_any_ranks(gpt2, options + " --rounds 2");
  const json::object direct = without_run(plan());
  solve(0, gpt2, options + " --rounds 1 --checkpoint search.h5");
  EXPECT_TRUE(without_run(solve(2, gpt2, options + " --rounds 2 --checkpoint search.h5")) ==
              direct);
  EXPECT_EQ(run(0, fmt::format("inspect search.h5 {} -o plan.json", word(gpt2))).status, 0);
  EXPECT_TRUE(without_run(plan()) == direct);
  const Outcome other =
      run(0, fmt::format("solve {} {} --set costmodel_beta=50 --checkpoint search.h5", word(gpt2),
                         options));
  EXPECT_THAT(other.errors, HasSubstr("without --set costmodel_beta=50"));
}

}  // namespace
}  // namespace shardwright
