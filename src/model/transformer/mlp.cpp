#include "model/transformer/mlp.h"

namespace shardwright::decoder {
namespace {

struct Routing {
  TensorId experts = kNoTensor;  // [batch, sequence, chosen].
  TensorId shares = kNoTensor;   // [batch, sequence, chosen, 1].
};

Routing route(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  x = net.apply(name + ".scores", config.scoring, {net.linear(name, x, config.count, false)});
  const std::vector<TensorId> best = net.apply_for_parts(
      name + ".top_k", "TopK", x, {"scores", "experts"}, {{"k", {config.count_per_token}}});
  TensorId shares = best[0];
  if (config.normalises_scores) {
    const TensorId total = net.apply(name + ".total", "ReduceSum", {shares}, {{"axes", {-1}}});
    shares = net.apply(name + ".normalise", "Div", {shares, total});
  }
  return {best[1], net.apply(name + ".shares", "Unsqueeze", {shares}, {{"axes", {3}}})};
}

TensorId routed_experts(Builder& net, const std::string& name, TensorId x, const Routing& routing) {
  const ExpertsConfig& config = net.config().experts;
  const std::int64_t model_width = net.config().width;
  x = net.apply(name + ".rows", "Unsqueeze", {x}, {{"axes", {2}}});
  const TensorId gate_up =
      net.weight(name + ".gate_up_proj", {config.count, 2 * config.width, model_width});
  x = net.apply(name + ".gate_up", kExpertMatMul, {x, gate_up, routing.experts});
  const std::vector<TensorId> halves =
      net.split(name + ".gate_up", x, {"gate", "up"}, {config.width, config.width});
  x = net.apply(name + ".act_fn", net.config().activation, {halves[0]});
  x = net.apply(name + ".product", "Mul", {x, halves[1]});
  const TensorId down = net.weight(name + ".down_proj", {config.count, model_width, config.width});
  x = net.apply(name + ".down", kExpertMatMul, {x, down, routing.experts});
  x = net.apply(name + ".weigh", "Mul", {x, routing.shares});
  return net.apply(name + ".combine", "ReduceSum", {x}, {{"axes", {2}}, {"keepdims", {0}}});
}

// Qwen's shared expert has a gate and is named "shared_expert". DeepSeek's has no gate and is named
// "shared_experts".
TensorId shared_expert(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  if (!config.gates_shared) return gated_mlp(net, name + ".shared_experts", x, config.shared_width);
  const TensorId result = gated_mlp(net, name + ".shared_expert", x, config.shared_width);
  const std::string gate = name + ".shared_expert_gate";
  const TensorId share = net.apply(gate + ".sigmoid", "Sigmoid", {net.linear(gate, x, 1, false)});
  return net.apply(gate + ".weigh", "Mul", {result, share});
}

}  // namespace

TensorId gated_mlp(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  const TransformerConfig& config = net.config();
  const TensorId gate = net.linear(name + ".gate_proj", x, width, config.has_mlp_bias);
  const TensorId activated = net.apply(name + ".act_fn", config.activation, {gate});
  const TensorId up = net.linear(name + ".up_proj", x, width, config.has_mlp_bias);
  x = net.apply(name + ".product", "Mul", {activated, up});
  return net.linear(name + ".down_proj", x, config.width, config.has_mlp_bias);
}

TensorId mixture_of_experts(Builder& net, const std::string& name, TensorId x) {
  const Routing routing = route(net, name + ".gate", x);
  const TensorId routed = routed_experts(net, name + ".experts", x, routing);
  if (net.config().experts.shared_width == 0) return routed;
  return net.apply(name + ".add_shared", "Add", {routed, shared_expert(net, name, x)});
}

}  // namespace shardwright::decoder
