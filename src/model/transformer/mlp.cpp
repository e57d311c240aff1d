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

// DBRX has a weight for each of an expert's three matrices, and all are [experts, hidden, width].
TensorId three_matrix_experts(Builder& net, const std::string& name, TensorId x,
                              const Routing& routing) {
  const ExpertsConfig& config = net.config().experts;
  const auto multiply = [&](const char* part, TensorId rows, std::int64_t transposes) {
    const TensorId stack =
        net.weight(name + part, {config.count, config.width, net.config().width});
    return net.apply(name + part + ".product", kExpertMatMul, {rows, stack, routing.experts},
                     {{"transpose_b", {transposes}}});
  };
  const TensorId gate = net.activate(name + ".act_fn", multiply(".w1", x, 1));
  return multiply(".w2", net.apply(name + ".product", "Mul", {gate, multiply(".v1", x, 1)}), 0);
}

TensorId two_matrix_experts(Builder& net, const std::string& name, TensorId x,
                            const Routing& routing) {
  const ExpertsConfig& config = net.config().experts;
  const std::int64_t width = net.width_of(x);
  if (net.config().has_mlp_gate) {
    x = expert_linear(net, name + ".gate_up", x, 2 * config.width, routing);
    x = config.interleaves_gate ? apply_interleaved_gate(net, name, x)
                                : apply_gate(net, name, x, config.width);
  } else {
    x = net.activate(name + ".act_fn", expert_linear(net, name + ".up", x, config.width, routing));
  }
  return expert_linear(net, name + ".down", x, width, routing);
}

TensorId routed_experts(Builder& net, const std::string& name, TensorId x, const Routing& routing) {
  x = net.apply(name + ".rows", "Unsqueeze", {x}, {{"axes", {2}}});
  x = net.config().experts.has_separate_gate ? three_matrix_experts(net, name + ".mlp", x, routing)
                                             : two_matrix_experts(net, name, x, routing);
  x = net.apply(name + ".weigh", "Mul", {x, routing.shares});
  return net.apply(name + ".combine", "ReduceSum", {x}, {{"axes", {2}}, {"keepdims", {0}}});
}

TensorId shared_expert(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  const TensorId result = dense_mlp(net, inside(name, config.shared_name), x, config.shared_width);
  if (!config.gates_shared) return result;
  const std::string gate = name + ".shared_expert_gate";
  const TensorId share = net.apply(gate + ".sigmoid", "Sigmoid", {net.linear(gate, x, 1, false)});
  return net.apply(gate + ".weigh", "Mul", {result, share});
}

TensorId hidden_units(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  const DecoderNames& names = net.names();
  const auto widen = [&](std::string_view part, std::int64_t result_width) {
    return net.linear(inside(name, part), x, result_width, net.config().has_mlp_bias);
  };
  if (!net.config().has_mlp_gate) return net.activate(name + ".act_fn", widen(names.mlp_up, width));
  if (!names.fused_gate_up.empty()) {
    return apply_gate(net, name, widen(names.fused_gate_up, 2 * width), width);
  }
  const TensorId gate = net.activate(name + ".act_fn", widen("gate_proj", width));
  return net.apply(name + ".product", "Mul", {gate, widen(names.mlp_up, width)});
}

}  // namespace

TensorId dense_mlp(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  return net.linear(inside(name, net.names().mlp_down), hidden_units(net, name, x, width),
                    net.config().width, net.config().has_mlp_bias);
}

TensorId mixture_of_experts(Builder& net, const std::string& name, TensorId x) {
  const ExpertsConfig& config = net.config().experts;
  const bool has_bias = net.config().has_mlp_bias;
  const Routing routing = route(net, inside(name, config.router_name), x);
  TensorId routed = x;
  if (config.latent_width) {
    routed = net.linear(name + ".fc1_latent_proj", routed, *config.latent_width, has_bias);
  }
  routed = routed_experts(net, name + ".experts", routed, routing);
  if (config.latent_width) {
    routed = net.linear(name + ".fc2_latent_proj", routed, net.config().width, has_bias);
  }
  if (config.shared_width == 0) return routed;
  return net.apply(name + ".add_shared", "Add", {routed, shared_expert(net, name, x)});
}

TensorId add_experts_beside_mlp(Builder& net, const std::string& layer, TensorId stream,
                                TensorId mlp_result) {
  mlp_result = net.norm(layer + ".post_feedforward_layernorm_1", mlp_result);

  const std::string router = layer + ".router";
  const TensorId scale = net.weight(router + ".scale", {net.config().width});
  Routing routing = route(net, router + ".proj",
                          net.apply(router + ".norm", "RMSNormalization", {stream, scale}));
  TensorId scales = net.weight(router + ".per_expert_scale", {net.config().experts.count});
  scales = net.apply(router + ".chosen_scales", "Gather", {scales, routing.experts});
  scales = net.apply(router + ".scales", "Unsqueeze", {scales}, {{"axes", {3}}});
  routing.shares = net.apply(router + ".scaled_shares", "Mul", {routing.shares, scales});

  TensorId routed = net.norm(layer + ".pre_feedforward_layernorm_2", stream);
  routed = routed_experts(net, layer + ".experts", routed, routing);
  routed = net.norm(layer + ".post_feedforward_layernorm_2", routed);
  return net.apply(layer + ".add_experts", "Add", {mlp_result, routed});
}

}  // namespace shardwright::decoder
