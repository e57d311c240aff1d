#include <fmt/format.h>

#include <boost/json.hpp>
#include <set>

#include "model/transformer/transformer.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

namespace json = boost::json;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t kBatch = 3;
constexpr std::int64_t kSequence = 10;

// As transformers and the checkpoints' metadata count them.
const std::map<std::string, std::int64_t> kPublishedCounts{{"deepseek-v2-lite", 15'706'484'224},
                                                           {"deepseek-v3", 671'026'404'352},
                                                           {"gemma-2-9b", 9'241'705'984},
                                                           {"gemma-3-1b", 999'885'952},
                                                           {"gemma-7b", 8'537'680'896},
                                                           {"gpt2", 124'439'808},
                                                           {"gpt-oss-120b", 116'829'156'672},
                                                           {"llama-3-70b", 70'553'706'496},
                                                           {"llama-3-8b", 8'030'261'248},
                                                           {"mistral-7b", 7'241'732'096},
                                                           {"mixtral-8x7b", 46'702'792'704},
                                                           {"mpt-7b", 6'649'286'656},
                                                           {"nemotron-minitron-8b", 8'271'699'968},
                                                           {"qwen1.5-moe-a2.7b", 14'315'784'192},
                                                           {"qwen2.5-7b", 7'615'616'512},
                                                           {"qwen3-30b-a3b", 30'532'122'624},
                                                           {"qwen3-8b", 8'190'735'360}};

class FamiliesTest : public FileTest {
 protected:
  Graph graph_of(const std::string& config) const {
    return read_graph(write("config.json", config), {{"batch", kBatch}, {"sequence", kSequence}});
  }

  // `changes` holds members of an object.
  Graph example(const std::string& name, const std::string& changes = "") const {
    json::object config =
        json::parse(bytes_of(kRepository / "examples" / (name + ".json"))).as_object();
    const json::object members = json::parse(fmt::format("{{{}}}", changes)).as_object();
    for (const auto& member : members) config[member.key()] = member.value();
    return graph_of(json::serialize(config));
  }

  std::int64_t count_by_default(std::string_view family, int width, int layers) const {
    return graph_of(fmt::format(R"({{"model_type": "{}", "hidden_size": {},
                                     "num_hidden_layers": {}}})",
                                family, width, layers))
        .parameter_count();
  }
};

Shape shape_of(const Graph& graph, std::string_view name) {
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.name_of(id) == name) return graph.tensor(id).shape;
  }
  return {-1};
}

// One for each layer; 0 where it has none.
Integers windows_of(const Graph& graph) {
  Integers windows;
  for (const Operator& op : graph.operators()) {
    if (op.type_name == "Attention") windows.push_back(graph.attribute_of(op, "window", 0));
  }
  return windows;
}

std::vector<std::string> types_under(const Graph& graph, std::string_view prefix) {
  std::vector<std::string> types;
  for (const Operator& op : graph.operators()) {
    if (graph.name_of(op).starts_with(prefix)) types.emplace_back(op.type_name);
  }
  return types;
}

Integers layers_with_experts(const Graph& graph) {
  Integers layers;
  for (std::int64_t i = 0; i < std::ssize(windows_of(graph)); ++i) {
    if (!types_under(graph, fmt::format("model.layers.{}.mlp.experts", i)).empty()) {
      layers.push_back(i);
    }
  }
  return layers;
}

TEST_F(FamiliesTest, ExamplesHaveThePublishedParameterCounts) {
  for (const auto& [name, count] : kPublishedCounts) {
    EXPECT_EQ(example(name).parameter_count(), count) << name;
  }
}

TEST_F(FamiliesTest, DefaultsDescribeThePublishedModelsThatTheyAreTakenFrom) {
  EXPECT_EQ(count_by_default("llama", 4096, 32), 6'738'415'616);  // Llama 2 7B.
  EXPECT_EQ(count_by_default("mistral", 4096, 32), kPublishedCounts.at("mistral-7b"));
  EXPECT_EQ(count_by_default("mixtral", 4096, 32), kPublishedCounts.at("mixtral-8x7b"));
  EXPECT_EQ(count_by_default("qwen2_moe", 2048, 24), kPublishedCounts.at("qwen1.5-moe-a2.7b"));
  EXPECT_EQ(count_by_default("gemma", 3072, 28), kPublishedCounts.at("gemma-7b"));
  EXPECT_EQ(count_by_default("gpt2", 768, 12), kPublishedCounts.at("gpt2"));
  EXPECT_EQ(count_by_default("deepseek_v3", 7168, 61), kPublishedCounts.at("deepseek-v3"));
  EXPECT_EQ(count_by_default("gpt_oss", 2880, 36), kPublishedCounts.at("gpt-oss-120b"));
}

TEST_F(FamiliesTest, WeightsHaveTheNamesAndShapesOfTransformers) {
  const std::vector<std::tuple<std::string, std::string, Shape>> weights{
      {"mixtral-8x7b", "model.layers.3.mlp.gate.weight", {8, 4096}},
      {"mixtral-8x7b", "model.layers.3.mlp.experts.gate_up_proj", {8, 28672, 4096}},
      {"mixtral-8x7b", "model.layers.3.mlp.experts.down_proj", {8, 4096, 14336}},
      {"gpt2", "transformer.h.3.attn.c_attn.weight", {768, 2304}},
      {"gpt2", "transformer.h.3.mlp.c_proj.weight", {3072, 768}},
      {"qwen2.5-7b", "model.layers.3.self_attn.k_proj.bias", {512}},
      {"qwen1.5-moe-a2.7b", "model.layers.3.mlp.shared_expert_gate.weight", {1, 2048}},
      {"gemma-3-1b", "model.layers.3.self_attn.q_norm.weight", {256}},
      {"gemma-2-9b", "model.layers.3.post_feedforward_layernorm.weight", {3584}},
      {"deepseek-v3", "model.layers.3.self_attn.kv_a_proj_with_mqa.weight", {576, 7168}},
      {"deepseek-v3", "model.layers.3.self_attn.kv_b_proj.weight", {32768, 512}},
      {"deepseek-v3", "model.layers.3.mlp.shared_experts.up_proj.weight", {2048, 7168}},
      {"deepseek-v2-lite", "model.layers.3.mlp.shared_experts.up_proj.weight", {2816, 2048}},
      {"gpt-oss-120b", "model.layers.3.self_attn.sinks", {64}},
      {"gpt-oss-120b", "model.layers.3.mlp.router.bias", {128}},
      {"gpt-oss-120b", "model.layers.3.mlp.experts.gate_up_proj", {128, 2880, 5760}},
      {"gpt-oss-120b", "model.layers.3.mlp.experts.gate_up_proj_bias", {128, 5760}},
      {"mpt-7b", "transformer.blocks.3.attn.Wqkv.weight", {12288, 4096}},
      {"mpt-7b", "transformer.blocks.3.ffn.down_proj.weight", {4096, 16384}},
      {"nemotron-minitron-8b", "model.layers.3.input_layernorm.bias", {4096}}};
  for (const auto& [model, name, shape] : weights) {
    EXPECT_EQ(shape_of(example(model), name), shape) << name;
  }
}

TEST_F(FamiliesTest, EveryOperatorIsNamedAfterItsLayerAndEveryResultIsUsed) {
  for (const auto& entry : kPublishedCounts) {
    const Graph graph = example(entry.first);
    std::set<std::string> names;
    std::set<TensorId> unread;
    std::string numbered;  // An 'x' for each operator that names a layer.
    for (const Operator& op : graph.operators()) {
      EXPECT_TRUE(names.emplace(graph.name_of(op)).second) << graph.name_of(op);
      const bool in_layer = graph.name_of(op).starts_with("model.layers.") ||
                            graph.name_of(op).starts_with("transformer.h.") ||
                            graph.name_of(op).starts_with("transformer.blocks.");
      numbered += in_layer ? 'x' : '-';
      for (const TensorId id : op.inputs) unread.erase(id);
      unread.insert(op.outputs.begin(), op.outputs.end());
    }
    EXPECT_THAT(numbered, testing::MatchesRegex("-{1,3}x+-{2,5}")) << entry.first;
    EXPECT_THAT(unread, ElementsAre(graph.outputs().at(0))) << entry.first;
    EXPECT_EQ(graph.name_of(graph.outputs().at(0)), "logits");
  }
}

TEST_F(FamiliesTest, RepeatedLayersEqualThoseThatAreBuiltAgain) {
  for (const auto& entry : kPublishedCounts) {
    const Graph graph = example(entry.first);
    const Graph built =
        build_transformer(*graph.config(), kBatch, kSequence, LikeLayers::built_again);
    EXPECT_TRUE(listing_of(graph) == listing_of(built)) << entry.first;
  }
}

TEST_F(FamiliesTest, ExpertsAreOneChainThatKeepsBatchAndSequenceApart) {
  const Graph graph = example("mixtral-8x7b");
  EXPECT_THAT(types_under(graph, "model.layers.3.mlp.experts"),
              ElementsAre("Unsqueeze", kExpertMatMul, "Split", "Swish", "Mul", kExpertMatMul, "Mul",
                          "ReduceSum"));
  EXPECT_THAT(shape_of(graph, "model.layers.3.mlp.experts.product"),
              ElementsAre(kBatch, kSequence, 2, 14336));
  EXPECT_THAT(shape_of(graph, "model.layers.3.mlp.experts.combine"),
              ElementsAre(kBatch, kSequence, 4096));
}

TEST_F(FamiliesTest, ExpertsWithBiasesAreOneKernelThatSplitsExpertsAndHiddenUnits) {
  const TimeModel model(example("gpt-oss-120b", R"("num_hidden_layers": 1)"), deployment_on("x=2"));
  std::vector<NodeId> mixtures;
  for (NodeId node = 0; node < model.step().kernel_count; ++node) {
    if (model.step().kind_of(node).experts) mixtures.push_back(node);
  }
  ASSERT_EQ(mixtures.size(), 1);
  const std::vector<std::uint32_t>& stacks =
      model.step().kind_of(mixtures[0]).experts->stacked_inputs;
  std::set<std::vector<Bytes>> shares;
  for (const Candidate& candidate : model.candidates_of(mixtures[0])) {
    std::vector<Bytes> bytes_per_expert;
    bytes_per_expert.reserve(stacks.size());
    for (const std::uint32_t input : stacks)
      bytes_per_expert.push_back(candidate.ports[input].bytes / 128);
    shares.insert(bytes_per_expert);
  }
  // Half of the elements, at 2 bytes each. The last bias has no hidden units.
  constexpr Bytes kWidth = 2880;
  EXPECT_TRUE(shares.contains({2 * kWidth * kWidth, 2 * kWidth, kWidth * kWidth, kWidth}));
  EXPECT_TRUE(shares.contains({2 * kWidth * kWidth, 2 * kWidth, kWidth * kWidth, 2 * kWidth}));
}

TEST_F(FamiliesTest, MptHasATableOfPositionsUnlessItUsesAlibi) {
  const auto rows = [&](const std::string& changes) {
    return shape_of(example("mpt-7b", changes), "transformer.wpe.weight")[0];
  };
  EXPECT_EQ(rows(""), -1);
  EXPECT_EQ(rows(R"("attn_config": null, "learned_pos_emb": null)"), -1);
  EXPECT_EQ(rows(R"("attn_config": {"alibi": false}, "learned_pos_emb": false)"), -1);
  EXPECT_EQ(rows(R"("attn_config": {"alibi": false}, "learned_pos_emb": null)"), 2048);
  EXPECT_EQ(rows(R"("attn_config": null)"), 2048);
  EXPECT_EQ(rows(R"("attn_config": null, "max_seq_len": 4)"), kSequence);
}

TEST_F(FamiliesTest, MptWithBiasesAndPositionsHasAsManyWeightsAsGpt2) {
  const Graph graph = graph_of(R"({"model_type": "mpt", "d_model": 768, "n_layers": 12,
      "vocab_size": 50257, "max_seq_len": 1024, "learned_pos_emb": true, "no_bias": false})");
  EXPECT_EQ(graph.parameter_count(), kPublishedCounts.at("gpt2"));
}

TEST_F(FamiliesTest, NemotronSquaresItsReluAndRotatesPartOfEachHead) {
  const Graph graph = example("nemotron-minitron-8b");
  EXPECT_THAT(types_under(graph, "model.layers.3.mlp."),
              ElementsAre("MatMul", "Relu", "Square", "MatMul"));
  EXPECT_THAT(shape_of(graph, "model.rotary_emb.cos"), ElementsAre(1, kSequence, 32));
  const Graph quarter =
      example("nemotron-minitron-8b", R"("rope_parameters": {"partial_rotary_factor": 0.25})");
  EXPECT_THAT(shape_of(quarter, "model.rotary_emb.cos"), ElementsAre(1, kSequence, 16));
}

TEST_F(FamiliesTest, LatentAttentionHasWiderKeysThanValues) {
  const Graph graph = example("deepseek-v3");
  EXPECT_THAT(shape_of(graph, "model.layers.0.self_attn.keys"),
              ElementsAre(kBatch, 128, kSequence, 192));
  EXPECT_THAT(shape_of(graph, "model.layers.0.self_attn"),
              ElementsAre(kBatch, 128, kSequence, 128));
  EXPECT_THAT(shape_of(example("deepseek-v3", R"("q_lora_rank": null)"),
                       "model.layers.0.self_attn.q_proj.weight"),
              ElementsAre(128 * 192, 7168));
}

TEST_F(FamiliesTest, EachFamilyHasItsOwnPatternOfWindows) {
  const auto windows = [&](const std::string& name, const std::string& changes = "") {
    return windows_of(example(name, changes + R"("num_hidden_layers": 4)"));
  };
  EXPECT_THAT(windows("mistral-7b"), Each(4096));
  EXPECT_THAT(windows("mistral-7b", R"("sliding_window": null,)"), Each(0));
  EXPECT_THAT(windows("mixtral-8x7b"), Each(0));
  EXPECT_THAT(windows("gpt-oss-120b"), ElementsAre(128, 0, 128, 0));
  EXPECT_THAT(windows("gemma-2-9b"), ElementsAre(4096, 0, 4096, 0));
  EXPECT_THAT(windows("gemma-3-1b", R"("sliding_window_pattern": 3,)"),
              ElementsAre(512, 512, 0, 512));
  EXPECT_THAT(windows("gemma-3-1b", R"("layer_types": ["full_attention", "sliding_attention",
                                                       "full_attention", "full_attention"],)"),
              ElementsAre(0, 512, 0, 0));
  const std::string unused = R"("sliding_window": 7, "max_window_layers": 2,)";
  const std::string used = unused + R"("use_sliding_window": true,)";
  EXPECT_THAT(windows("qwen2.5-7b", unused), Each(0));
  EXPECT_THAT(windows("qwen2.5-7b", used), ElementsAre(0, 0, 7, 7));
  EXPECT_THAT(windows("qwen1.5-moe-a2.7b", used), ElementsAre(7, 0, 0, 0));
  EXPECT_THAT(windows("qwen3-30b-a3b", used), Each(7));
}

TEST_F(FamiliesTest, SomeLayersOfAMixtureAreDense) {
  EXPECT_THAT(layers_with_experts(example("deepseek-v3", R"("num_hidden_layers": 5)")),
              ElementsAre(3, 4));
  EXPECT_THAT(layers_with_experts(example("qwen3-30b-a3b", R"("num_hidden_layers": 7,
                  "decoder_sparse_step": 2, "mlp_only_layers": [3])")),
              ElementsAre(1, 5));
}

TEST_F(FamiliesTest, ReadsTheNameUnderWhichTransformersSavesQwensExperts) {
  const Graph graph = graph_of(R"({"model_type": "qwen3_moe", "hidden_size": 64,
                                   "num_hidden_layers": 1, "num_local_experts": 9})");
  EXPECT_THAT(shape_of(graph, "model.layers.0.mlp.gate.weight"), ElementsAre(9, 64));
}

TEST_F(FamiliesTest, RefusalsNameTheFileAndTheKey) {
  const std::vector<std::array<std::string, 3>> cases{
      {"gpt2", R"("model_type": "bert")", "'bert' is not supported"},
      {"gpt2", R"("n_positions": 9)", "a sequence of 10 is too long"},
      {"gpt2", R"("n_head": 7)", "n_embd must be a multiple of n_head (7)"},
      {"gpt2", R"("add_cross_attention": true)", "add_cross_attention is true"},
      {"mistral-7b", R"("hidden_size": null)", "hidden_size is missing"},
      {"mistral-7b", R"("sliding_window": -1)", "sliding_window must be"},
      {"mistral-7b", R"("hidden_act": "xielu")", "hidden_act must be"},
      {"mixtral-8x7b", R"("num_experts_per_tok": 9)", "at most num_local_experts (8)"},
      {"gemma-3-1b", R"("layer_types": ["full_attention"])", "layer_types has 1 entries"},
      {"gemma-3-1b", R"("num_hidden_layers": 1, "layer_types": ["x"])", "layer_types[0] must be"},
      {"gemma-3-1b", R"("use_bidirectional_attention": true)", "use_bidirectional_attention"},
      {"gemma-3-1b", R"("head_dim": null)", "head_dim is missing"},
      {"qwen3-30b-a3b", R"("mlp_only_layers": [48])", "mlp_only_layers[0] must be"},
      {"qwen3-30b-a3b", R"("decoder_sparse_step": 0)", "decoder_sparse_step must be"},
      {"mpt-7b", R"("attn_config": {"qk_ln": true})", "attn_config.qk_ln must be false"},
      {"mpt-7b", R"("attn_config": {"attn_type": "x"})", "attn_type must be multihead_attention"},
      {"nemotron-minitron-8b", R"("partial_rotary_factor": 2)", "partial_rotary_factor must be"},
      {"deepseek-v2-lite", R"("num_experts_per_tok": null)", "num_experts_per_tok is missing"},
      {"deepseek-v3", R"("first_k_dense_replace": -1)", "first_k_dense_replace must be"},
      {"deepseek-v3", R"("moe_layer_freq": 2)", "moe_layer_freq must be 1"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { example(entry[0], entry[1]); }),
                AllOf(HasSubstr("config.json: "), HasSubstr(entry[2])));
  }
}

TEST_F(FamiliesTest, QuantisationIsWarnedOf) {
  EXPECT_THAT(example("gpt2").warnings(), testing::IsEmpty());
  EXPECT_THAT(example("gpt2", R"("quantization_config": {"bits": 4})").warnings(),
              testing::ElementsAre(testing::HasSubstr("unquantised")));
}

}  // namespace
}  // namespace shardwright
