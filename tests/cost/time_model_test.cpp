#include <numeric>

#include "cost/time/model_source.h"
#include "plan/time/breakdown.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/recognise_sharding.h"
#include "problem/evaluate.h"
#include "search/random.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

constexpr Layout::Role kCopies = Layout::kCopies;
constexpr Layout::Role kPartial = Layout::kPartial;

double sent_by(const Breakdown& breakdown, Collective collective) {
  return breakdown.bytes_sent[static_cast<std::size_t>(collective)];
}
double sent_in_all(const Breakdown& breakdown) {
  return std::reduce(breakdown.bytes_sent.begin(), breakdown.bytes_sent.end());
}
Bytes memory_of(const Breakdown& breakdown, MemoryKind kind) {
  return breakdown.memory[static_cast<std::size_t>(kind)];
}

// y = relu(x A^T + a) B^T + b on 8 devices, with x [512, 1024] and A [4096, 1024], in float32.
class Mlp : public testing::Test {
 protected:
  static constexpr double kRing = 7.0 / 8;
  static constexpr Bytes kMatrixBytes = Bytes{4} * 2 * 4096 * 1024;
  static constexpr Bytes kWeightBytes = kMatrixBytes + Bytes{4} * (4096 + 1024);
  static constexpr Bytes kOutputBytes = Bytes{4} * 512 * 1024;

  // A role for the one axis, by name: an operator's in its result, a tensor's in its gradient.
  static Breakdown with_roles(const std::map<std::string, Layout::Role>& roles,
                              Phase phase = Phase::training) {
    const TimeModel model(read_graph(kMlp), deployment_on("x=8", phase));
    return break_down(model, best_among(model, [&](NodeId node, const Candidate& candidate) {
                        const Port& port = candidate.ports.back();
                        const Layout& layout =
                            candidate.ports.size() > 1 ? port.value : port.gradient;
                        return layout.role_of(0) == roles.at(std::string(model.name_of(node)));
                      }));
  }

  static Breakdown data_parallel(Layout::Role matrices, Layout::Role biases) {
    return with_roles({{"x", 0},
                       {"node_linear", 0},
                       {"node_relu", 0},
                       {"node_linear_1", 0},
                       {"y", 0},
                       {"0.weight", matrices},
                       {"2.weight", matrices},
                       {"0.bias", biases},
                       {"2.bias", biases}});
  }

  static Breakdown tensor_parallel(Phase phase) {
    return with_roles({{"x", kCopies},
                       {"node_linear", 1},
                       {"node_relu", 1},
                       {"node_linear_1", kPartial},
                       {"y", kCopies},
                       {"0.weight", 0},
                       {"0.bias", 0},
                       {"2.weight", 1},
                       {"2.bias", kCopies}},
                      phase);
  }
};

TEST_F(Mlp, DataParallelismAllReducesEachGradientOnce) {
  const Breakdown breakdown = data_parallel(kCopies, kCopies);
  EXPECT_EQ(sent_by(breakdown, Collective::all_reduce), 2 * kRing * kWeightBytes);
  EXPECT_EQ(sent_in_all(breakdown), 2 * kRing * kWeightBytes);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::weights), kWeightBytes);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::gradients), kWeightBytes);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::optimizer), 2 * kWeightBytes);
}

TEST_F(Mlp, ShardingTheOptimizerMovesNoMore) {
  const Breakdown breakdown = data_parallel(kPartial, kPartial);
  EXPECT_EQ(sent_in_all(breakdown), 2 * kRing * kWeightBytes);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::optimizer), 2 * kWeightBytes / 8);
}

TEST_F(Mlp, FullShardingGathersAgainWhatTheBackwardPassNeeds) {
  const Breakdown breakdown = data_parallel(0, 0);
  // The input needs no gradient, so only the second matrix is gathered twice.
  EXPECT_EQ(sent_by(breakdown, Collective::all_gather),
            kRing * (kWeightBytes + kMatrixBytes / 2.0));
  EXPECT_EQ(sent_by(breakdown, Collective::reduce_scatter), kRing * kWeightBytes);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::weights), kWeightBytes / 8);
  // A gathered matrix and its unreduced gradient, at once.
  EXPECT_GE(memory_of(breakdown, MemoryKind::buffers), kMatrixBytes);
}

TEST_F(Mlp, TensorParallelismAllReducesTheOutputOnce) {
  for (const Phase phase : {Phase::training, Phase::inference}) {
    const Breakdown breakdown = tensor_parallel(phase);
    EXPECT_EQ(sent_by(breakdown, Collective::all_reduce), 2 * kRing * kOutputBytes);
    EXPECT_EQ(sent_in_all(breakdown), 2 * kRing * kOutputBytes);
    EXPECT_EQ(memory_of(breakdown, MemoryKind::optimizer) > 0, phase == Phase::training);
  }
}

TEST_F(Mlp, InferenceOnOneDeviceHoldsTheWeightsTheInputAndTwoActivations) {
  const TimeModel model(read_graph(kMlp), deployment_on("x=1", Phase::inference));
  const Breakdown breakdown = break_down(model, std::vector<Strategy>(model.step().nodes.size()));
  EXPECT_EQ(breakdown.peak_memory(), kWeightBytes + kOutputBytes + 2 * (4 * kOutputBytes));
  EXPECT_EQ(breakdown.communication_seconds, 0);
}

TEST(TimeModel, LlamaDoesSixOperationsPerWeightAndTokenAndKeepsSixteenBytesPerWeight) {
  Deployment deployment = deployment_on("x=1");
  deployment.cluster.memory_bytes_per_second = 1e30;
  const TimeModel model(read_graph(kLlamaConfig, {{"batch", 2}, {"sequence", 1024}}), deployment);
  const Breakdown breakdown = break_down(model, std::vector<Strategy>(model.step().nodes.size()));

  constexpr double kTokens = 2 * 1024;
  constexpr double kMatrixWeights = 8'030'261'248.0 - 128256 * 4096 - 65 * 4096;
  constexpr double kCausalAttention = 3.5 * 32 * 2 * 1025 * 4096;
  const Cluster& cluster = deployment.cluster;
  EXPECT_NEAR(
      breakdown.compute_seconds * cluster.flops_per_second * cluster.efficiency.value() / kTokens,
      6 * kMatrixWeights + kCausalAttention, 1e3);
  EXPECT_EQ(memory_of(breakdown, MemoryKind::weights) +
                memory_of(breakdown, MemoryKind::gradients) +
                memory_of(breakdown, MemoryKind::optimizer),
            16 * 8'030'261'248);
  // Kept by each layer, for each token: the inputs of two norms and of two projections, the
  // queries, keys, values and result of attention, and three tensors of the MLP's width.
  constexpr double kLayerElements = 4 * 4096 + (2 * 4096 + 2 * 1024) + 3 * 14336;
  EXPECT_GE(memory_of(breakdown, MemoryKind::activations), 2 * kTokens * 32 * kLayerElements);
}

TEST(TimeModel, SplitQueriesShareCausalAttentionEvenly) {
  Graph graph;
  const TensorId x = graph.add_tensor({"x", {1, 1, 65536, 128}, kBfloat16, TensorKind::input});
  graph.add_output(
      graph.add_operator("a", "Attention", {x, x, x}, {"y"}, {{"is_causal", {1}}}).outputs[0]);
  const TimeModel model(std::move(graph), deployment_on("x=8", Phase::inference));
  const CandidateList whole_and_split = model.candidates_of(0);
  ASSERT_EQ(whole_and_split.size(), 2);
  EXPECT_DOUBLE_EQ(whole_and_split[1].compute_seconds / whole_and_split[0].compute_seconds,
                   1.0 / 8);
}

TEST(TimeModel, PortableSplitQueriesSkipNoWork) {
  const auto seconds = [](bool is_portable) {
    Deployment deployment = deployment_on("x=8", Phase::inference);
    deployment.is_portable = is_portable;
    deployment.pins = {"model.layers.0.self_attn=_,_,x,_"};
    const TimeModel model(read_graph(kLlamaConfig, {{"batch", 1}, {"sequence", 65536}}),
                          deployment);
    NodeId node = 0;
    while (model.step().kind_of(node).work != Work::attention) ++node;
    return model.candidate_of(node, 0).compute_seconds;
  };
  EXPECT_DOUBLE_EQ(seconds(true), 2 * 65536.0 / 65537 * seconds(false));
}

TEST(TimeModel, AConcatOfManyInputsHasFewStrategies) {
  Graph graph;
  const TensorId x = graph.add_tensor({"x", {64, 8}, kFloat32, TensorKind::input});
  graph.add_operator("join", "Concat", std::vector<TensorId>(1000, x), {"y"}, {{"axis", {1}}});
  EXPECT_EQ(TimeModel(std::move(graph), deployment_on("a=2,b=2")).candidates_of(0).size(), 4);
}

TEST(TimeModel, TablesAgreeWithTheBreakdownForAnyStrategies) {
  for (const Phase phase : {Phase::training, Phase::inference}) {
    const TimeModel model(read_graph(kLlamaConfig, {{"batch", 6}, {"sequence", 100}}),
                          deployment_on("a=3,b=4", phase));
    const Problem problem =
        build_whole(ModelSource(model, {.peak_ranges = {.others = {.has_only_fastest = true}}}));
    const Problem with_smallest_buffers = whole_problem(model);
    Random random(1);
    for (int trial = 0; trial < 5; ++trial) {
      std::vector<Strategy> chosen;
      for (NodeId node = 0; node < problem.node_count(); ++node) {
        chosen.push_back(random.below(problem.strategy_count(node)));
      }
      const Evaluation evaluation = evaluate(problem, chosen);
      const Breakdown breakdown = break_down(model, chosen);
      EXPECT_EQ(peak_of(evaluation.memory), breakdown.peak_memory());
      EXPECT_LE(peak_of(evaluate(with_smallest_buffers, chosen).memory), breakdown.peak_memory());
      // The tables of the plan's largest function give its step time, and the plain sum's no more.
      const Accountant accountant(model, chosen, {});
      const Problem largest =
          build_whole(ModelSource(model, {accountant.step_time(accountant.accounts()).critical}));
      EXPECT_NEAR(static_cast<double>(evaluate(largest, chosen).cost) * kSecondsPerCost,
                  breakdown.seconds(), 1e-8);
      EXPECT_LE(static_cast<double>(evaluation.cost) * kSecondsPerCost, breakdown.seconds());
      EXPECT_EQ(recognise_sharding(model, describe_sharding(model, chosen), {}), chosen);
    }
  }
}

using ExportedModels = SharedFileTest;

// Megatron's layouts for the weights, which are then never resharded, and a replicated residual
// stream. How attention, the MLP and all gradients are laid out is left to the search.
bool is_megatron(const TimeModel& model, NodeId node, const Candidate& candidate) {
  const NodeKind& kind = model.step().kind_of(node);
  const Port& first = candidate.ports.front();
  if (kind.role == NodeRole::parameter) {
    const std::string name = model.name_of(node);
    if (name.ends_with("norm.weight")) return first.gradient == Layout();
    const bool by_input = name.ends_with("o_proj.weight") || name.ends_with("down_proj.weight");
    return first.gradient.role_of(0) == (by_input ? 1 : 0);
  }
  if (kind.work == Work::contraction && kind.operands[1].view.size() == 2) {
    return candidate.ports[1].value != Layout();
  }
  const auto is_like_residual = [](const Operand& operand) {
    return operand.view.size() <= 3 && std::ranges::count(operand.view, 14336) == 0 &&
           std::ranges::count(operand.view, 128256) == 0;
  };
  return !std::ranges::all_of(kind.operands, is_like_residual) ||
         std::ranges::all_of(candidate.ports,
                             [](const Port& port) { return port.value == Layout(); });
}

TEST_F(ExportedModels, ATensorParallelLlamaLayerMovesFourAllReducesOfItsActivations) {
  Deployment deployment = deployment_on("model=8");
  deployment.cluster.exposed_share = 1e4;
  const TimeModel model(read_graph(shared("models/llama-3-8b.onnx.gz")), deployment);
  const std::vector<Strategy> chosen = best_among(
      model,
      [&](NodeId node, const Candidate& candidate) { return is_megatron(model, node, candidate); });

  // A layer runs from its first use of a weight to the next layer's. An edge belongs to the layer
  // of the operation at its source or, for a shared tensor, at its reader.
  std::vector<NodeId> layer_starts;
  for (const StepGraph::Link& edge : model.step().edges) {
    if (model.name_of(edge.source).ends_with("input_layernorm.weight")) {
      layer_starts.push_back(edge.reader);
    }
  }
  ASSERT_EQ(layer_starts.size(), 32);
  std::vector<Transfer> transfers;
  for (const StepGraph::Link& edge : model.step().edges) {
    const NodeId operation = std::min(edge.source, edge.reader);
    if (operation < layer_starts[10] || operation >= layer_starts[11]) continue;
    for (const auto& resharding :
         model.edge_costs(edge.kind).reshardings(chosen[edge.source], chosen[edge.reader])) {
      std::ranges::copy(resharding.transfers, std::back_inserter(transfers));
    }
  }
  constexpr double kActivationBytes = 2.0 * 64 * 4096 * 4096;
  ASSERT_EQ(transfers.size(), 4);
  for (const Transfer& transfer : transfers) {
    EXPECT_EQ(transfer.collective, Collective::all_reduce);
    EXPECT_EQ(transfer.bytes, kActivationBytes);
  }
  // The embedding and the output projection add one each, and the loss next to nothing.
  EXPECT_NEAR(sent_in_all(break_down(model, chosen)) / (2 * 7.0 / 8 * kActivationBytes), 32 * 4 + 2,
              0.01);
}

TEST_F(ExportedModels, Gpt2SplitsBatchAndSequenceThroughItsMergedDimensionsForFree) {
  const TimeModel model(read_graph(shared("models/gpt2.onnx.gz")),
                        deployment_on("a=4,b=2", Phase::inference));
  const std::vector<Strategy> chosen =
      best_among(model, [&](NodeId node, const Candidate& candidate) {
        const NodeKind& kind = model.step().kind_of(node);
        const Shape& view = kind.operands.back().view;
        const bool is_by_token = view.size() >= 3 && view[0] == 64 && view[1] == 1024;
        return !is_by_token || candidate.ports.back().value == Layout().with(0b01, 0).with(0b10, 1);
      });
  const std::vector<PlacedOperator> operators = describe_sharding(model, chosen).operators.all();
  const auto gemm = std::ranges::find(operators, "Gemm", &PlacedOperator::type);
  EXPECT_EQ(gemm->inputs[0].view, Shape({64, 1024, 768}));
  EXPECT_EQ(gemm->strategy[0], Shape({8, 1}));
  for (const StepGraph::Link& edge : model.step().edges) {
    if (model.name_of(edge.reader) != gemm->name && model.name_of(edge.source) != gemm->name) {
      continue;
    }
    if (model.step().kind_of(edge.source).role == NodeRole::parameter) continue;
    EXPECT_EQ(model.edge_costs(edge.kind).at(chosen[edge.source], chosen[edge.reader]).seconds, 0);
  }
}

}  // namespace
}  // namespace shardwright
