#include "io/input.h"

#include <onnx/onnx_pb.h>

#include "io/stream/input_file.h"
#include "problem/evaluate.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kContest = R"({"problem": {"name": "tiny", "usage_limit": 50,
  "nodes": {"intervals": [[30, 70], [40, 9000000000], [5, 5]], "costs": [[15], [55, 65.0], [1, 2]],
            "usages": [[10], [25, 45], [99, 99]]},
  "edges": {"nodes": [[0, 1], [2, 1]], "costs": [[30, 40], [1, 1e18, 3, 4]]}}})";

constexpr const char* kGraph = R"({
  "tensors": [{"name": "x", "shape": ["batch", 32], "dtype": "float16"},
              {"name": "w", "shape": [64, 32.0], "dtype": "float16", "parameter": true}],
  "operators": [{"name": "mm", "type": "MatMul", "inputs": ["x", "w"], "attrs": {"transpose_b": true}},
                {"name": "up", "type": "Cast", "inputs": ["mm"], "shape": [8, 64], "dtype": "float32"}]})";

class InputTest : public FileTest {
 protected:
  std::string error_in(std::string_view content,
                       const std::map<std::string, std::int64_t>& dimensions = {}) {
    return error_of([&] { read_input(write("input", content), dimensions); });
  }
};

TEST_F(InputTest, ReadsAContestProblemHoweverItStarts) {
  for (const std::string& text : {std::string(kContest), "\xEF\xBB\xBF\r\n" + std::string(kContest),
                                  replaced(kContest, "{", R"({"note": [1, {"a": null}], )")}) {
    const Problem problem = std::get<Problem>(read_input(write("p.json", text), {}));
    EXPECT_EQ(problem.memory_limit, 50);
    const Evaluation evaluation = evaluate(problem, std::vector<Strategy>{0, 1, 1});
    EXPECT_EQ(static_cast<Cost>(evaluation.cost), 15 + 65 + 2 + 40 + 4);
    EXPECT_EQ(peak_of(evaluation.memory), 55);
    EXPECT_EQ(evaluate(problem, std::vector<Strategy>{0, 1, 0}).forbidden_count, 1);
  }
}

TEST_F(InputTest, NamesThePlaceOfAFaultInAContestProblem) {
  const auto error_with = [&](auto from, auto to) {
    return error_in(replaced(kContest, from, to));
  };
  EXPECT_THAT(error_with("[30, 40]", "[30]"),
              HasSubstr("problem.edges.costs[0] has 1 numbers, but needs 2"));
  EXPECT_THAT(error_with("[2, 1]", "[3, 1]"), HasSubstr("problem.edges.nodes[1] names node 3"));
  EXPECT_THAT(error_with("65.0", "-1"),
              HasSubstr("problem.nodes.costs[1] holds a negative number"));
  EXPECT_THAT(error_with("65.0", "6.5"), HasSubstr("problem.nodes.costs[1] holds 6.5"));
  EXPECT_THAT(error_with("50", "\"50\""), HasSubstr("problem.usage_limit holds a string"));
  EXPECT_THAT(error_with("usages", "usage"), HasSubstr("problem.nodes.usages is missing"));
  EXPECT_THAT(error_with("[15],", "[15]"), HasSubstr("line 2, column"));
  EXPECT_THAT(error_with("}}}", "}}} {"), HasSubstr("not valid JSON"));
}

TEST_F(InputTest, ReadsGraphJson) {
  const Graph graph = read_graph(write("g.json", kGraph), {{"batch", 8}});
  EXPECT_EQ(graph.parameter_count(), 64 * 32);
  ASSERT_EQ(graph.outputs().size(), 1);
  EXPECT_EQ(graph.tensor(graph.outputs()[0]).type, kFloat32);
  EXPECT_THAT(error_in(kGraph),
              HasSubstr("'batch' of 'x' is unbound; give its size with --dim batch=N"));
  EXPECT_THAT(error_in(kGraph, {{"batch", 4}}),
              HasSubstr("declared as [8, 64], but its inputs make it [4, 64]"));
  EXPECT_THAT(error_in(kGraph, {{"batch", 8}, {"seq", 1}}),
              HasSubstr("no symbolic dimension 'seq'"));
  EXPECT_THAT(error_in(replaced(kGraph, "32.0", "-1"), {{"batch", 8}}),
              HasSubstr("tensors[1].shape[1] must be"));
}

TEST_F(InputTest, GraphJsonTakesTextsScalesAndUnknownTypesWithAShape) {
  const std::string text = R"({"tensors": [{"name": "x", "shape": [2, 3, 4]}], "operators": [
    {"name": "e", "type": "Einsum", "inputs": ["x", "x"], "attrs": {"equation": "bik,bjk->bij"}},
    {"name": "r", "type": "Resize", "inputs": ["e"], "attrs": {"scales": [1, 1.5, 2], "mode": "linear"}},
    {"name": "w", "type": "Wiggle", "inputs": ["r"], "shape": [7]}]})";
  const Graph graph = read_graph(write("g.json", text));
  EXPECT_EQ(graph.tensor(graph.operators()[1].outputs[0]).shape, Shape({2, 4, 6}));
  EXPECT_THAT(graph.warnings(), testing::ElementsAre(HasSubstr("Wiggle (1)")));
  EXPECT_THAT(error_in(replaced(text, R"(, "shape": [7])", "")),
              AllOf(HasSubstr("operator 'w'"), HasSubstr("no rule")));
}

TEST_F(InputTest, RefusesWhatItWouldOtherwisePassOver) {
  const auto error_with = [&](auto from, auto to) {
    return error_in(replaced(kGraph, from, to), {{"batch", 8}});
  };
  EXPECT_THAT(error_with("parameter", "is_parameter"),
              HasSubstr("tensors[1].is_parameter is not a known field"));
  EXPECT_THAT(error_with("attrs", "attributes"), HasSubstr("not a known field"));
  EXPECT_THAT(error_with("true}}", R"(true, "transA": 1}})"),
              HasSubstr("has no attribute 'transA'"));
  EXPECT_THAT(error_in(replaced(kContest, "[30, 70]", "[70, 30]")),
              HasSubstr("ends before it starts"));
  EXPECT_THAT(error_in(replaced(unzipped_bytes_of(kMlp), "node_relu", "node_rel\xff")),
              HasSubstr("not UTF-8"));
}

TEST_F(InputTest, BuildsLlamasWithThePublishedParameterCounts) {
  const std::map<std::string, std::int64_t> dimensions{{"batch", 1}, {"sequence", 16}};
  EXPECT_EQ(read_graph(kLlamaConfig, dimensions).parameter_count(), 8'030'261'248);
  const std::string small = R"({"model_type": "llama", "hidden_size": 2048, "head_dim": 64,
    "intermediate_size": 8192, "num_attention_heads": 32, "num_key_value_heads": 8, "rope_scaling": null,
    "num_hidden_layers": 16, "vocab_size": 128256, "tie_word_embeddings": true})";
  EXPECT_EQ(read_graph(write("3.2-1b", small), dimensions).parameter_count(), 1'235'814'400);
  EXPECT_THAT(error_in(replaced(small, "llama", "mamba"), dimensions),
              HasSubstr("'mamba' is not supported"));
  EXPECT_THAT(error_in(replaced(small, ": 8,", ": 5,"), dimensions),
              HasSubstr("multiple of num_key_value_heads"));
}

TEST_F(InputTest, RefusesEveryCutOffFile) {
  const std::string unzipped = unzipped_bytes_of(kMlp);
  EXPECT_EQ(read_graph(write("mlp", unzipped)).parameter_count(), 8'393'728);
  for (const std::string& whole :
       {bytes_of(kMlp), unzipped, std::string(kContest), std::string(kGraph)}) {
    for (std::size_t length = 2; length < whole.size(); ++length) {
      ASSERT_THAT(error_in(whole.substr(0, length)),
                  AllOf(HasSubstr(path("input")), HasSubstr("cut off")))
          << length;
    }
  }
}

TEST_F(InputTest, SurvivesAnyDamagedByteInAnOnnxModel) {
  const std::string sound = unzipped_bytes_of(kMlp);
  int refused = 0;
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string damaged = sound;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << (i % 8)));
    refused += error_in(damaged) == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(InputTest, SaysWhatIsWrongWithOtherFiles) {
  EXPECT_THAT(error_of([&] { read_input(path("none"), {}); }), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { input_file_at(path("")); }), HasSubstr("has no config.json"));
  EXPECT_THAT(error_in(""), HasSubstr("empty"));
  EXPECT_THAT(error_in("hello"), HasSubstr("neither an ONNX model nor"));
  EXPECT_THAT(error_in("{}"), HasSubstr("has none of"));
}

TEST_F(InputTest, IsNotMisledByAKeyOfAnotherKindOfFile) {
  const std::string config = R"({"model_type": "gpt2", "n_embd": 64, "n_head": 2, "n_layer": 1,
                                 "n_positions": 16, "vocab_size": 128})";
  // Both embeddings, the last norm, and a layer's 12 d^2 + 13 d.
  constexpr int kConfigParameters = (128 + 16 + 2 + 12 * 64 + 13) * 64;
  for (const std::string member :
       {R"("format": "pt")", R"("format": 2)", R"("format": "shardwright-plan/1")",
        R"("format": "shardwright-cluster/1")", R"("problem": "regression")",
        R"("problem": {"nodes": 4, "usage_limit": "none"})", R"("operators": ["gelu"])",
        R"("tensors": 12)", R"("tensors": [], "operators": [])", R"("model_type": "gpt2")",
        R"("num_hidden_layers": 1)", R"("base": "h100")"}) {
    SCOPED_TRACE(member);
    const auto with_member = [&](const std::string& text) {
      return write("input", replaced(text, "{", "{" + member + ", "));
    };
    EXPECT_EQ(read_graph(with_member(config), {{"batch", 2}, {"sequence", 16}}).parameter_count(),
              kConfigParameters);
    if (!member.starts_with(R"("tensors)") && !member.starts_with(R"("operators)")) {
      EXPECT_EQ(read_graph(with_member(kGraph), {{"batch", 8}}).parameter_count(), 64 * 32);
    }
    if (member.starts_with(R"("problem)")) continue;
    // After a long note, the problem is read as a document instead of a stream.
    for (const std::size_t note_bytes : {0, 70'000}) {
      const std::string noted =
          replaced(kContest, "{", R"({"note": ")" + std::string(note_bytes, 'x') + "\", ");
      EXPECT_EQ(std::get<Problem>(read_input(with_member(noted), {})).memory_limit, 50);
    }
  }
}

TEST_F(InputTest, NamesPlansAndClusterFilesAsWhatTheyAre) {
  for (const char* name : {"mlp.plan-1.json", "contest.plan-1.json"}) {
    EXPECT_THAT(error_in(bytes_of(kRepository / "tests/data" / name)), HasSubstr("is a plan"));
  }
  EXPECT_THAT(error_in(bytes_of(kRepository / "tests/data/cluster-1.json")),
              HasSubstr("is a cluster file"));
  EXPECT_THAT(error_in(R"({"base": "a100"})"), HasSubstr("is a cluster file"));
  EXPECT_THAT(error_in(R"({"format": "pt"})"), HasSubstr("has none of"));
}

TEST_F(InputTest, SkipsWeightsThatAreInsideAnOnnxModel) {
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(unzipped_bytes_of(kMlp)));
  for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) {
    weight.clear_external_data();
    weight.clear_data_location();
    weight.mutable_raw_data()->resize(
        4 * element_count(Shape(weight.dims().begin(), weight.dims().end())));
  }
  EXPECT_EQ(read_graph(write("full.onnx", model.SerializeAsString())).parameter_count(), 8'393'728);
}

using ExportedInputs = SharedFileTest;

// Reading compares every inferred shape with the one that the exporter recorded.
TEST_F(ExportedInputs, HaveThePublishedOperatorsAndParameters) {
  const auto expect = [](const std::string& name, std::size_t operators, std::int64_t parameters) {
    const Graph graph = read_graph(shared("models/" + name + ".onnx.gz"));
    EXPECT_EQ(graph.operators().size(), operators) << name;
    EXPECT_EQ(graph.parameter_count(), parameters) << name;
    EXPECT_THAT(graph.warnings(), testing::IsEmpty()) << name;
  };
  expect("gpt2", 546, 124'439'808);
  expect("t5-large", 2923, 737'668'096);
  expect("llama-3-8b", 2431, 8'030'261'248);
  expect("llama-3.1-405b", 9495, 405'853'388'800);
  expect("mixtral-8x7b", 3245, 46'702'792'704);
  expect("resnet50", 175, 25'557'032);
  expect("mlp", 3, 8'393'728);
}

TEST_F(ExportedInputs, OnlyADecodersOwnAttentionIsCausal) {
  const auto causal_softmaxes = [](const std::string& name,
                                   const std::map<std::string, std::int64_t>& dimensions = {}) {
    const Graph graph = read_graph(shared("models/" + name + ".onnx.gz"), dimensions);
    return std::ranges::count_if(graph.operators(), [&](const Operator& op) {
      return op.type_name == "Softmax" && graph.tensor(op.inputs[0]).is_causal_mask;
    });
  };
  EXPECT_EQ(causal_softmaxes("gpt2"), 12);
  EXPECT_EQ(causal_softmaxes("llama-3-8b"), 32);
  EXPECT_EQ(causal_softmaxes("mixtral-8x7b"), 32);
  EXPECT_EQ(causal_softmaxes("t5-large"), 24);
  EXPECT_EQ(causal_softmaxes("bert-large", {{"batch", 64}, {"sequence", 512}}), 0);
}

TEST_F(ExportedInputs, BertsShapesFollowFromItsIntegerTensors) {
  const Graph graph =
      read_graph(shared("models/bert-large.onnx.gz"), {{"batch", 64}, {"sequence", 512}});
  EXPECT_EQ(graph.tensor(graph.outputs()[0]).shape, Shape({64, 512, 30522}));
  EXPECT_EQ(graph.parameter_count(), 366'428'986);
}

}  // namespace
}  // namespace shardwright
