#include "model/transformer/mlp.h"

namespace shardwright::decoder {
namespace {

struct Routing {
  TensorId experts = kNoTensor;  // [batch, sequence, chosen].
  TensorId shares = kNoTensor;   // [batch, sequence, chosen, 1].
};

Routing route(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  x = net.linear(name, x, config.count, config.has_bias);
  x = net.apply(name + ".scores", config.scoring, {x});
  const std::vector<TensorId> best = net.apply_for_parts(
      name + ".top_k", "TopK", x, {"scores", "experts"}, {{"k", {config.count_per_token}}});
  TensorId shares = best[0];
  if (config.normalises_scores) {
    const TensorId total = net.apply(name + ".total", "ReduceSum", {shares}, {{"axes", {-1}}});
    shares = net.apply(name + ".normalise", "Div", {shares, total});
  }
  return {best[1], net.apply(name + ".shares", "Unsqueeze", {shares}, {{"axes", {3}}})};
}

// Each row's product with its expert's matrix, which is stacked in the weight "name_proj".
TensorId expert_linear(Builder& net, const std::string& name, TensorId x, std::int64_t width,
                       const Routing& routing) {
  const ExpertsConfig& config = net.config().experts;
  Shape shape{config.count, width, net.width_of(x)};
  Attributes attributes;
  if (config.is_transposed) {
    std::swap(shape[1], shape[2]);
    attributes.set("transpose_b", {0});
  }
  std::vector inputs{x, net.weight(name + "_proj", shape), routing.experts};
  if (config.has_bias) inputs.push_back(net.weight(name + "_proj_bias", {config.count, width}));
  return net.apply(name, kExpertMatMul, std::move(inputs), attributes);
}

// Multiplies the two parts of the last dimension, each `width` wide, after activating the first.
TensorId apply_gate(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  const std::vector<TensorId> parts =
      net.split(name + ".gate_up", x, {"gate", "up"}, {width, width});
  return net.apply(name + ".product", "Mul", {net.activate(name + ".act_fn", parts[0]), parts[1]});
}

// Strided slices would keep the hidden units from being split, so the pairs get a dimension.
TensorId apply_interleaved_gate(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  const Shape pairs{net.batch(), net.sequence(), config.count_per_token, config.width, 2};
  x = net.apply(name + ".pairs", "Reshape", {x}, {{"shape", pairs}});
  return net.apply(name + ".units", "Squeeze", {apply_gate(net, name, x, 1)}, {{"axes", {4}}});
}

TensorId routed_experts(Builder& net, const std::string& name, TensorId x, const Routing& routing) {
  const ExpertsConfig& config = net.config().experts;
  x = net.apply(name + ".rows", "Unsqueeze", {x}, {{"axes", {2}}});
  x = expert_linear(net, name + ".gate_up", x, 2 * config.width, routing);
  x = config.interleaves_gate ? apply_interleaved_gate(net, name, x)
                              : apply_gate(net, name, x, config.width);
  x = expert_linear(net, name + ".down", x, net.config().width, routing);
  x = net.apply(name + ".weigh", "Mul", {x, routing.shares});
  return net.apply(name + ".combine", "ReduceSum", {x}, {{"axes", {2}}, {"keepdims", {0}}});
}

// Qwen's shared expert has a gate and is named "shared_expert". DeepSeek's has no gate and is named
// "shared_experts".
TensorId shared_expert(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  if (!config.gates_shared) return dense_mlp(net, name + ".shared_experts", x, config.shared_width);
  const TensorId result = dense_mlp(net, name + ".shared_expert", x, config.shared_width);
  const std::string gate = name + ".shared_expert_gate";
  const TensorId share = net.apply(gate + ".sigmoid", "Sigmoid", {net.linear(gate, x, 1, false)});
  return net.apply(gate + ".weigh", "Mul", {result, share});
}

}  // namespace

TensorId dense_mlp(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  const TransformerConfig& config = net.config();
  const auto widen = [&](const char* part) {
    return net.linear(name + part, x, width, config.has_mlp_bias);
  };
  TensorId hidden =
      net.activate(name + ".act_fn", widen(config.has_mlp_gate ? ".gate_proj" : ".up_proj"));
  if (config.has_mlp_gate)
    hidden = net.apply(name + ".product", "Mul", {hidden, widen(".up_proj")});
  return net.linear(name + ".down_proj", hidden, config.width, config.has_mlp_bias);
}

TensorId mixture_of_experts(Builder& net, const std::string& name, TensorId x) {
  const Routing routing = route(net, name + "." + net.config().experts.router_name, x);
  const TensorId routed = routed_experts(net, name + ".experts", x, routing);
  if (net.config().experts.shared_width == 0) return routed;
  return net.apply(name + ".add_shared", "Add", {routed, shared_expert(net, name, x)});
}

}  // namespace shardwright::decoder
