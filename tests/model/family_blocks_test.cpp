// The blocks that set families of config.json apart. tests/frameworks compares each family's
// weights and arithmetic with those of transformers.
#include <fmt/format.h>

#include <sstream>

#include "model/transformer/transformer.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class FamilyBlocksTest : public FileTest {
 protected:
  Graph graph_from(const std::string& text) const {
    return read_graph(write("config.json", text), {{"batch", 2}, {"sequence", 24}});
  }
  // `keys` holds further members of the object, each after a comma.
  Graph small(std::string_view family, std::string_view keys = "") const {
    return graph_from(fmt::format(
        R"({{"model_type": "{}", "hidden_size": 4096, "num_hidden_layers": 4 {}}})", family, keys));
  }

  static Operator operator_named(const Graph& graph, const std::string& name) {
    for (const Operator& op : graph.operators()) {
      if (graph.name_of(op) == name) return op;
    }
    throw std::out_of_range("no operator is named " + name);
  }
  static std::string first_input(const Graph& graph, const std::string& name) {
    return graph.name_of(operator_named(graph, name).inputs[0]);
  }
  static Shape splittable_sizes(const Graph& graph, const std::string& name) {
    Shape sizes;
    for (const Rule::Factor& factor : graph.rule_of(operator_named(graph, name)).factors) {
      if (factor.is_splittable) sizes.push_back(factor.size);
    }
    std::ranges::sort(sizes);
    return sizes;
  }
};

TEST_F(FamilyBlocksTest, BothBranchesOfAParallelBlockReadTheLayersInput) {
  EXPECT_EQ(first_input(small("cohere"), "model.layers.1.mlp.up_proj"),
            "model.layers.1.input_layernorm");
  const std::string norm = "gpt_neox.layers.1.post_attention_layernorm";
  EXPECT_EQ(first_input(small("gpt_neox"), norm), "gpt_neox.layers.0.mlp_residual");
  EXPECT_EQ(first_input(small("gpt_neox", R"(, "use_parallel_residual": false)"), norm),
            "gpt_neox.layers.1.attention_residual");
}

TEST_F(FamilyBlocksTest, ALaterNormReadsTheBranchOrTheSum) {
  EXPECT_EQ(first_input(small("olmo2"), "model.layers.0.post_attention_layernorm"),
            "model.layers.0.self_attn.o_proj");
  const Graph opt = small("opt", R"(, "num_attention_heads": 8, "do_layer_norm_before": false)");
  EXPECT_EQ(first_input(opt, "model.decoder.layers.0.self_attn_layer_norm"),
            "model.decoder.layers.0.attention_residual");
}

TEST_F(FamilyBlocksTest, ABranchMayBeAddedToItsNormalisedInput) {
  const Graph bloom = small("bloom", R"(, "apply_residual_connection_post_layernorm": true)");
  EXPECT_EQ(first_input(bloom, "transformer.h.1.attention_residual"),
            "transformer.h.1.input_layernorm");
  EXPECT_EQ(first_input(bloom, "transformer.h.1.mlp_residual"),
            "transformer.h.1.post_attention_layernorm");
}

TEST_F(FamilyBlocksTest, ALayerReusesTheKeysOfTheLastOfItsKindThatHasThem) {
  const auto input = [](const Graph& graph, int layer, std::size_t index) {
    const Operator& op = operator_named(graph, fmt::format("model.layers.{}.self_attn", layer));
    return graph.name_of(op.inputs[index]);
  };
  const Graph gemma = small("gemma4_text", R"(, "num_kv_shared_layers": 2, "layer_types":
      ["sliding_attention", "full_attention", "sliding_attention", "full_attention"])");
  EXPECT_EQ(input(gemma, 2, 1), "model.layers.0.self_attn.k_rotary");
  EXPECT_EQ(input(gemma, 3, 2), "model.layers.1.self_attn.v_norm");
  const Graph glm = small("glm_moe_dsa", R"(, "index_topk_pattern": "FFSS")");
  EXPECT_EQ(input(glm, 3, 3), "model.layers.1.self_attn.indexer");
}

TEST_F(FamilyBlocksTest, AScanSplitsAllButTheSequenceAndTheKeysWidth) {
  // The batch, 8 groups of 16 heads, and a value's width.
  EXPECT_THAT(splittable_sizes(small("mamba2"), "backbone.layers.0.mixer.scan"),
              ElementsAre(2, 8, 16, 64));
}

TEST_F(FamilyBlocksTest, AFusedProjectionSplitsByKeyHeads) {
  EXPECT_THAT(splittable_sizes(small("phi3", R"(, "num_key_value_heads": 8)"),
                               "model.layers.0.self_attn.qkv_proj.split"),
              ElementsAre(2, 8, 24));
}

TEST_F(FamilyBlocksTest, AnIndexerSplitsItsQueriesAndFeedsAttention) {
  const Graph graph = small("deepseek_v32", R"(, "index_topk": 5)");
  EXPECT_THAT(splittable_sizes(graph, "model.layers.0.self_attn.indexer"), ElementsAre(2, 24));
  const TensorId chosen = operator_named(graph, "model.layers.0.self_attn").inputs.back();
  EXPECT_THAT(graph.tensor(chosen).shape, ElementsAre(2, 24, 5));
}

TEST_F(FamilyBlocksTest, AWrapperIsPlannedAsItsTextModelWithAWarning) {
  const auto wrapped = [&](std::string_view outer, std::string_view inner) {
    return graph_from(
        fmt::format(R"({{{}, "text_config": {{"hidden_size": 4096, "num_hidden_layers": 4 {}}}}})",
                    outer, inner));
  };
  const Graph llava = wrapped(R"("model_type": "llava")", R"(, "model_type": "llama")");
  EXPECT_EQ(llava.parameter_count(), small("llama").parameter_count());
  EXPECT_THAT(llava.warnings(), ElementsAre(HasSubstr("only the text model of 'llava'")));
  EXPECT_EQ(
      wrapped(R"("model_type": "mistral3", "tie_word_embeddings": true)", "").parameter_count(),
      small("mistral").parameter_count() - std::int64_t{32000} * 4096);
  EXPECT_THAT(error_of([&] { wrapped(R"("model_type": "gemma3")", R"(, "head_dim": 0)"); }),
              HasSubstr("text_config.head_dim must be"));
  EXPECT_THAT(error_of([&] { wrapped(R"("model_type": "clip")", R"(, "model_type": "bert")"); }),
              HasSubstr("text_config.model_type 'bert' is not supported"));
}

TEST_F(FamilyBlocksTest, PythonsInfinityIsANumberButNoOtherWordIs) {
  EXPECT_EQ(small("mamba2", R"(, "a": "\"Inf\\", "limit": [-Infinity,Infinity])").parameter_count(),
            small("mamba2").parameter_count());
  for (const std::string word : {"Inf", "Infinite", "1Infinity"}) {
    EXPECT_THAT(error_of([&] { small("mamba2", R"(, "limit": )" + word); }),
                HasSubstr("not valid JSON"));
  }
}

TEST_F(FamilyBlocksTest, FaultySettingsAreRefusedByTheirKey) {
  const std::vector<std::array<std::string, 3>> cases{
      {"gemma4_text", R"(, "num_kv_shared_layers": 1)", "num_kv_shared_layers must be few enough"},
      {"glm_moe_dsa", R"(, "index_topk_pattern": "FSX")", "index_topk_pattern must be an F or"},
      {"glm_moe_dsa", R"(, "index_topk_pattern": "SFSS")", "layer 0 shares an indexer"},
      {"dbrx", R"(, "attn_config": {"kv_n_heads": 5})", "attn_config.kv_n_heads must be"},
      {"mamba2", R"(, "n_groups": 3)", "num_heads must be a multiple of n_groups"},
      {"mamba2", R"(, "expand": 3)", "num_heads must be expand x"},
      {"nemotron_h", R"(, "hybrid_override_pattern": "MX")", "hybrid_override_pattern must be"},
      {"smollm3", R"(, "no_rope_layers": [1])", "no_rope_layers has 1 entries"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { small(entry[0], entry[1]); }), HasSubstr(entry[2]));
  }
}

class SharedConfigsTest : public SharedFileTest {};

TEST_F(SharedConfigsTest, EveryDecoderHasItsParameterCount) {
  const std::filesystem::path folder = shared("cases/models/configs");
  std::istringstream rows(bytes_of(folder / "parameters.csv"));
  std::string row;
  std::getline(rows, row);  // The header. The last column is the text model's count.
  std::vector<std::string> names;
  while (std::getline(rows, row)) {
    const std::string& name = names.emplace_back(row.substr(0, row.find(',')));
    const auto read = [&] {
      return read_graph(folder / (name + ".json"), {{"batch", 1}, {"sequence", 16}});
    };
    if (name == "bert-base" || name == "flan-t5-base") {
      EXPECT_THAT(error_of(read), HasSubstr("is not supported"));
    } else {
      EXPECT_EQ(read().parameter_count(), std::stoll(row.substr(row.rfind(',') + 1))) << name;
    }
  }
  EXPECT_THAT(names, Contains("mamba-codestral-7b"));
}

TEST_F(SharedConfigsTest, RepeatedLayersEqualThoseThatAreBuiltAgain) {
  std::size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(shared("cases/models/configs"))) {
    const std::string name = file.path().filename();
    if (!name.ends_with(".json") || name == "bert-base.json" || name == "flan-t5-base.json")
      continue;
    const Graph graph = read_graph(file, {{"batch", 1}, {"sequence", 16}});
    const Graph built = build_transformer(*graph.config(), 1, 16, LikeLayers::built_again);
    EXPECT_TRUE(listing_of(graph) == listing_of(built)) << name;
    ++count;
  }
  EXPECT_GT(count, 20);
}

}  // namespace
}  // namespace shardwright
