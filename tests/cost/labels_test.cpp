// Labels, masks and constants, however they are reshaped, must not keep a loss from being split.
#include "cost/time/time_model.h"
#include "plan/time/breakdown.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/recognise_sharding.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

// A language model without layers, whose loss is PyTorch's
// `cross_entropy(logits.view(-1, V), labels.view(-1))`.
class LossGraph {
 public:
  static constexpr std::int64_t kBatch = 8;
  static constexpr std::int64_t kSequence = 2048;
  static constexpr std::int64_t kTokens = kBatch * kSequence;
  static constexpr std::int64_t kClasses = 32000;

  explicit LossGraph(bool flattens_first) {
    TensorId x = source({kBatch, kSequence}, TensorKind::input);
    if (flattens_first) x = flatten(x);
    x = apply("Gather", {source({kClasses, 64}, TensorKind::parameter, kFloat32), x});
    x = apply("MatMul", {x, source({64, kClasses}, TensorKind::parameter, kFloat32)});
    scores_ = flattens_first ? x : apply("Reshape", {x}, {{"shape", {kTokens, kClasses}}});
  }

  TensorId source(Shape shape, TensorKind kind, ElementType type = kInt64) {
    return graph_.add_tensor({next_name(), std::move(shape), type, kind});
  }
  TensorId apply(const std::string& type, std::vector<TensorId> inputs,
                 const Attributes& attributes = {}) {
    return graph_.add_operator(next_name(), type, std::move(inputs), {next_name()}, attributes)
        .outputs[0];
  }
  TensorId flatten(TensorId x) { return apply("Reshape", {x}, {{"shape", {kTokens}}}); }

  Graph with_loss(TensorId labels, bool counts_labels) && {
    TensorId divisor = source({}, TensorKind::constant, kFloat32);
    if (counts_labels) {
      const TensorId counted = apply("NotEqual", {labels, source({}, TensorKind::constant)});
      divisor = apply("ReduceSum", {counted}, {{"keepdims", {0}}});
    }
    graph_.add_output(apply("Div", {apply("SoftmaxCrossEntropyLoss", {scores_, labels}), divisor}));
    return std::move(graph_);
  }

 private:
  std::string next_name() const { return "t" + std::to_string(graph_.tensor_count()); }

  Graph graph_;
  TensorId scores_ = 0;
};

using MakeLabels = std::function<TensorId(LossGraph&, TensorKind)>;

std::map<std::string, MakeLabels> ways_to_make_labels() {
  constexpr std::int64_t kBatch = LossGraph::kBatch;
  constexpr std::int64_t kSequence = LossGraph::kSequence;
  const auto from = [](const Shape& shape, const std::string& type,
                       const Attributes::Values& values) -> MakeLabels {
    return [=](LossGraph& net, TensorKind kind) {
      Attributes attributes;
      for (const auto& [name, integers] : values) attributes.set(name, integers);
      return net.flatten(net.apply(type, {net.source(shape, kind)}, attributes));
    };
  };
  return {{"flat",
           [](LossGraph& net, TensorKind kind) { return net.source({LossGraph::kTokens}, kind); }},
          {"merged", from({kBatch, kSequence}, "Identity", {})},
          {"merged from another shape", from({2, 4 * kSequence}, "Identity", {})},
          {"shifted", from({kBatch, kSequence + 1}, "Slice",
                           {{"starts", {1}}, {"ends", {kSequence + 1}}, {"axes", {1}}})},
          {"cut from a larger batch",
           from({2 * kBatch, kSequence}, "Slice", {{"starts", {0}}, {"ends", {kBatch}}})},
          {"broadcast", from({1, kSequence}, "Expand", {{"shape", {kBatch, kSequence}}})},
          {"tiled", from({2, kSequence}, "Tile", {{"repeats", {4, 1}}})},
          {"summed up over the batch", from({kBatch, kSequence}, "CumSum", {{"axis", {0}}})}};
}

void expect_split_logits(Graph graph, const std::string& mesh, bool is_portable) {
  Deployment deployment = deployment_on(mesh);
  deployment.is_portable = is_portable;
  const TimeModel model(std::move(graph), deployment);
  const std::vector<Strategy> best =
      best_among(model, [](NodeId, const Candidate&) { return true; });
  // A device holds its share of the logits and of their gradient, and little else.
  const Bytes share = 4 * LossGraph::kTokens * LossGraph::kClasses / deployment.mesh.device_count();
  EXPECT_LT(break_down(model, best).peak_memory(), 3.5 * static_cast<double>(share));
  EXPECT_EQ(recognise_sharding(model, describe_sharding(model, best), {}), best);
}

TEST(Labels, TheLossIsSplitWhereverTheyComeFrom) {
  for (const auto& [way, make_labels] : ways_to_make_labels()) {
    for (int variant = 0; variant < 8; ++variant) {
      SCOPED_TRACE(way + ", variant " + std::to_string(variant));
      const auto make_graph = [&make = make_labels, variant] {
        LossGraph net((variant & 1) != 0);
        const TensorId labels =
            make(net, (variant & 2) != 0 ? TensorKind::constant : TensorKind::input);
        return std::move(net).with_loss(labels, (variant & 4) != 0);
      };
      expect_split_logits(make_graph(), "data=8", true);
      // With more devices than examples, the sequence must be split.
      expect_split_logits(make_graph(), "data=16", false);
    }
  }
}

TEST(Labels, ReshapedLikeTheLogitsTheyStayInTheLossKernel) {
  LossGraph net(false);
  const TensorId labels = net.source({LossGraph::kBatch, LossGraph::kSequence}, TensorKind::input);
  const TensorId flat = net.flatten(labels);
  expect_split_logits(std::move(net).with_loss(flat, false), "data=16", true);
}

}  // namespace
}  // namespace shardwright
