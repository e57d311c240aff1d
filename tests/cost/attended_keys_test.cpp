// Attention's arithmetic, against closed forms and against counting pairs one by one.
#include <fmt/format.h>

#include "cost/time/roofline.h"
#include "search/random.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

constexpr double kFlopsPerPair = 4 * 8 * 128;

TensorId add_heads(Graph& graph, const std::string& name, std::int64_t length) {
  return graph.add_tensor({name, {1, 8, length, 128}, kBfloat16, TensorKind::input});
}

TensorId add_result(Graph& graph, const char* type, std::vector<TensorId> inputs,
                    const Attributes& attributes = {}) {
  const std::string name = fmt::format("op{}", graph.operators().size());
  return graph.add_operator(name, type, std::move(inputs), {name}, attributes).outputs[0];
}

Graph attention_graph(std::int64_t queries, std::int64_t keys, std::int64_t past,
                      const Attributes& attributes = {}) {
  Graph graph;
  std::vector inputs{add_heads(graph, "q", queries), add_heads(graph, "k", keys),
                     add_heads(graph, "v", keys)};
  if (past > 0) {
    inputs.insert(inputs.end(),
                  {kNoTensor, add_heads(graph, "past_k", past), add_heads(graph, "past_v", past)});
  }
  graph.add_output(add_result(graph, "Attention", inputs, attributes));
  return graph;
}

// Queries and keys are one view of one tensor.
Graph shared_query_key_graph(bool is_written_out) {
  Graph graph;
  TensorId x = graph.add_tensor({"qk", {1, 16384, 1024}, kBfloat16, TensorKind::input});
  const TensorId values = add_heads(graph, "v", 16384);
  x = add_result(graph, "Reshape", {x}, {{"shape", {1, 16384, 8, 128}}});
  x = add_result(graph, "Transpose", {x}, {{"perm", {0, 2, 1, 3}}});
  if (is_written_out) {
    x = add_result(graph, "MatMul",
                   {x, add_result(graph, "Transpose", {x}, {{"perm", {0, 1, 3, 2}}})});
    x = add_result(graph, "MatMul", {add_result(graph, "Softmax", {x}), values});
  } else {
    x = add_result(graph, "Attention", {x, x, values});
  }
  graph.add_output(x);
  return graph;
}

NodeKind attention_kind(Graph graph, int version = kCostModelVersion) {
  Deployment deployment = deployment_on("data=1", Phase::inference);
  deployment.version = version;
  const TimeModel model(std::move(graph), deployment);
  NodeId node = 0;
  while (model.step().kind_of(node).work != Work::attention) ++node;
  return model.step().kind_of(node);
}

double attention_flops(Graph graph, int version = kCostModelVersion) {
  return model_flops(attention_kind(std::move(graph), version));
}

const Attributes kCausalOnly{{"is_causal", {1}}};
const Attributes kCausalWindow{{"is_causal", {1}}, {"left_window_size", {127}}};

TEST(AttendedKeys, AViewThatIsBothQueryAndKeyMeetsEveryPair) {
  for (const bool is_written_out : {false, true}) {
    const NodeKind kind = attention_kind(shared_query_key_graph(is_written_out));
    EXPECT_EQ(model_flops(kind), 1'099'511'627'776);
    EXPECT_EQ(kind.arithmetic.keys_per_query, 16384);
  }
}

TEST(AttendedKeys, PastKeysCausalMasksAndWindowsFollowTheClosedForms) {
  EXPECT_EQ(attention_flops(attention_graph(1024, 1024, 31744)), 137'438'953'472);
  EXPECT_EQ(attention_flops(attention_graph(32768, 1024, 0, kCausalOnly)), 135'293'566'976);
  EXPECT_EQ(attention_flops(attention_graph(8192, 8192, 0, kCausalWindow)), 4'261'675'008);
}

TEST(AttendedKeys, VersionOneKeepsItsCounts) {
  EXPECT_EQ(attention_flops(shared_query_key_graph(false), 1), 67'108'864);
  EXPECT_EQ(attention_flops(attention_graph(1024, 1024, 31744), 1), 4'294'967'296);
  EXPECT_EQ(attention_flops(attention_graph(32768, 1024, 0, kCausalOnly), 1), 68'719'476'736);
  EXPECT_EQ(attention_flops(attention_graph(8192, 8192, 0, kCausalWindow), 1), 137'438'953'472);
  EXPECT_EQ(attention_kind(attention_graph(8, 8, 0), 1).arithmetic.keys_per_query, 0);
}

TEST(AttendedKeys, AgreeWithCountingPairs) {
  Random random(1);
  const auto draw = [&](std::int64_t least) {
    return least + static_cast<std::int64_t>(random.below(9));
  };
  for (int trial = 0; trial < 300; ++trial) {
    const std::int64_t queries = draw(1), keys = draw(1), past = draw(0);
    const std::int64_t left = draw(-1), right = draw(-1), is_causal = trial % 2;
    double pairs = 0;
    for (std::int64_t at = past; at < past + queries; ++at) {
      for (std::int64_t key = 0; key < past + keys; ++key) {
        const bool is_hidden = (is_causal != 0 && key > at) || (left >= 0 && key < at - left) ||
                               (right >= 0 && key > at + right);
        if (!is_hidden) ++pairs;
      }
    }
    const NodeKind kind = attention_kind(attention_graph(queries, keys, past,
                                                         {{"is_causal", {is_causal}},
                                                          {"left_window_size", {left}},
                                                          {"right_window_size", {right}}}));
    ASSERT_NEAR(model_flops(kind) / kFlopsPerPair, pairs, 1e-9) << trial;
    ASSERT_NEAR(kind.arithmetic.keys_per_query * static_cast<double>(queries), pairs, 1e-9)
        << trial;
  }
}

TEST(AttendedKeys, ACacheWithLengthsIsTakenToBeFull) {
  Graph graph;
  const TensorId queries = add_heads(graph, "q", 2);
  const TensorId cache = add_heads(graph, "cache", 100);
  const TensorId lengths = graph.add_tensor({"lengths", {1}, kInt64, TensorKind::input});
  graph.add_output(add_result(graph, "Attention",
                              {queries, cache, cache, kNoTensor, kNoTensor, kNoTensor, lengths},
                              kCausalOnly));
  EXPECT_EQ(attention_kind(std::move(graph)).arithmetic.keys_per_query, 99.5);
}

TEST(AttendedKeys, TheWindowOfAConfigIncludesTheQuery) {
  const Graph graph =
      read_graph(kRepository / "examples/mistral-7b.json", {{"batch", 1}, {"sequence", 8192}});
  EXPECT_EQ(attention_kind(graph).arithmetic.keys_per_query, (4097 / 2.0 + 4096) / 2);
}

class WindowedMask : public FileTest {
 protected:
  Graph graph_with(std::string_view fields) const {
    return read_graph(write("graph.json", fmt::format(R"({{
        "tensors": [{{"name": "q", "shape": [8, 64, 128]}}, {{"name": "k", "shape": [8, 128, 64]}},
                    {{"name": "v", "shape": [8, 64, 128]}}, {{"name": "mask", "shape": [64, 64], {}}}],
        "operators": [{{"name": "scores", "type": "MatMul", "inputs": ["q", "k"]}},
                      {{"name": "masked", "type": "Add", "inputs": ["scores", "mask"]}},
                      {{"name": "weights", "type": "Softmax", "inputs": ["masked"]}},
                      {{"name": "y", "type": "MatMul", "inputs": ["weights", "v"]}}]}})",
                                                      fields)));
  }
};

TEST_F(WindowedMask, NarrowsWrittenOutAttention) {
  EXPECT_EQ(attention_flops(graph_with(R"("causal_mask": true)")), kFlopsPerPair * 64 * 65 / 2);
  EXPECT_EQ(attention_flops(graph_with(R"("causal_mask": true, "window": 2)")),
            kFlopsPerPair * (1 + 63 * 2));
}

TEST_F(WindowedMask, MustBeCausal) {
  EXPECT_THAT(error_of([&] { graph_with(R"("window": 2)"); }),
              testing::HasSubstr("window must be absent unless causal_mask"));
}

}  // namespace
}  // namespace shardwright
