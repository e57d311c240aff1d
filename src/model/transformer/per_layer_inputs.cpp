#include "model/transformer/per_layer_inputs.h"

namespace shardwright::decoder {

std::vector<TensorId> per_layer_inputs(Builder& net, TensorId tokens, TensorId embedded) {
  const std::optional<PerLayerInputsConfig>& config = net.config().per_layer_inputs;
  if (!config) return {};
  const Shape features{std::ssize(net.config().layers), config->width};
  const std::int64_t all_widths = element_count(features);

  const std::string table = inside(net.names().body, "embed_tokens_per_layer");
  TensorId rows = net.weight(table + ".weight", {config->vocabulary_size, all_widths});
  rows = net.scale(table + ".scale", net.apply(table, "Gather", {rows, tokens}));
  rows = net.reshape(table + ".layers", rows, features);

  const std::string projection = inside(net.names().body, "per_layer_model_projection");
  TensorId x =
      net.scale(projection + ".scale", net.linear(projection, embedded, all_widths, false));
  x = net.norm(inside(net.names().body, "per_layer_projection_norm"),
               net.reshape(projection + ".layers", x, features));

  const std::string sum = inside(net.names().body, "per_layer_inputs");
  x = net.scale(sum + ".scale", net.apply(sum, "Add", {x, rows}));
  std::vector<std::string> parts(features[0]);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = std::to_string(i);
  return net.apply_for_parts(sum + ".split", "Split", x, parts, {{"axis", {2}}});
}

TensorId add_per_layer_input(Builder& net, const std::string& layer, TensorId stream,
                             TensorId input) {
  const std::int64_t width = net.width_of(input);
  const std::string gate = inside(layer, "per_layer_input_gate");
  TensorId x = net.activate(gate + ".act_fn", net.linear(gate, stream, width, false));
  input = net.reshape(inside(layer, "per_layer_input"), input, {width});
  x = net.apply(gate + ".product", "Mul", {x, input});
  x = net.linear(inside(layer, "per_layer_projection"), x, net.config().width, false);
  x = net.norm(inside(layer, "post_per_layer_input_norm"), x);
  return net.apply(inside(layer, "per_layer_residual"), "Add", {stream, x});
}

}  // namespace shardwright::decoder
