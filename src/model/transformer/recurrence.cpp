#include "model/transformer/recurrence.h"

namespace shardwright::decoder {
namespace {

// The widths of all heads or groups together.
std::int64_t all_keys(const RecurrenceConfig& config) {
  return config.group_count * config.key_width;
}
std::int64_t all_values(const RecurrenceConfig& config) {
  return config.head_count * config.value_width;
}
std::int64_t scanned_width(const RecurrenceConfig& config) {
  return 2 * all_keys(config) + all_values(config);
}

// Each channel sees its own last few tokens, and is then activated.
TensorId short_convolution(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  const std::int64_t channels = net.width_of(x);
  const Attributes swap{{"perm", {0, 2, 1}}};
  std::vector inputs{net.apply(name + ".channels_first", "Transpose", {x}, swap),
                     net.weight(name + ".weight", {channels, 1, config.convolution_length})};
  if (config.has_convolution_bias) inputs.push_back(net.weight(name + ".bias", {channels}));
  x = net.apply(name, "Conv", std::move(inputs),
                {{"group", {channels}}, {"pads", {config.convolution_length - 1, 0}}});
  x = net.apply(name + ".channels_last", "Transpose", {x}, swap);
  return net.apply(name + ".act", "Swish", {x});
}

// The queries, keys and values of a scan, which share one convolution.
std::vector<TensorId> convolved_heads(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  x = short_convolution(net, name + ".conv1d", x);
  std::vector<TensorId> parts =
      net.split_by_groups(name + ".conv1d", x, config.group_count, {"queries", "keys", "values"},
                          {all_keys(config), all_keys(config), all_values(config)});
  parts[2] = net.reshape(name + ".values", parts[2], {config.head_count, config.value_width});
  return parts;
}

TensorId gate_scan(Builder& net, const std::string& name, TensorId x, TensorId gates) {
  return net.apply(name + ".gated", "Mul", {x, net.apply(name + ".gate_act", "Swish", {gates})});
}

// Every channel is a head, and all of them share one B and one C.
TensorId mamba(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  const std::int64_t channels = config.head_count;
  x = net.linear(name + ".in_proj", x, 2 * channels, config.has_bias);
  const std::vector<TensorId> halves =
      net.split(name + ".in_proj", x, {"values", "gates"}, {channels, channels});
  const TensorId values = short_convolution(net, name + ".conv1d", halves[0]);

  x = net.linear(name + ".x_proj", values, config.step_rank + 2 * config.key_width, false);
  const std::vector<TensorId> parts =
      net.split(name + ".x_proj", x, {"dt", "b", "c"},
                {config.step_rank, config.key_width, config.key_width});
  const auto as_group = [&](const std::string& norm, TensorId part) {
    return net.reshape(norm + ".group", net.rms_norm(norm, part), {1, config.key_width});
  };
  const TensorId steps =
      net.linear(name + ".dt_proj", net.rms_norm(name + ".dt_layernorm", parts[0]), channels, true);
  x = net.apply(
      name + ".scan", kLinearScan,
      {as_group(name + ".c_layernorm", parts[2]), as_group(name + ".b_layernorm", parts[1]),
       net.reshape(name + ".values", values, {channels, 1}), steps,
       net.weight(name + ".A_log", {channels, config.key_width}),
       net.weight(name + ".D", {channels})});
  return gate_scan(net, name, net.reshape(name + ".merge_heads", x, {channels}), halves[1]);
}

TensorId mamba2(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  const std::int64_t width = all_values(config);
  const std::int64_t scanned = scanned_width(config);
  x = net.linear(name + ".in_proj", x, width + scanned + config.head_count, config.has_bias);
  const std::vector<TensorId> parts =
      net.split_by_groups(name + ".in_proj", x, config.group_count, {"gates", "scanned", "dt"},
                          {width, scanned, config.head_count});

  std::vector<TensorId> inputs =
      convolved_heads(net, name, net.reshape(name + ".scanned", parts[1], {scanned}));
  inputs.push_back(net.reshape(name + ".dt", parts[2], {config.head_count}));
  for (const char* weight : {".dt_bias", ".A_log", ".D"}) {
    inputs.push_back(net.weight(name + weight, {config.head_count}));
  }
  x = net.apply(name + ".scan", kLinearScan, std::move(inputs));

  // The norm spans one group, but each channel has a weight of its own.
  x = net.reshape(name + ".groups", x, {config.group_count, width / config.group_count});
  x = net.unweighted_norm(name + ".norm", gate_scan(net, name, x, parts[0]));
  x = net.reshape(name + ".merge_heads", x, {width});
  return net.apply(name + ".norm.weigh", "Mul", {x, net.weight(name + ".norm.weight", {width})});
}

// Two results [batch, sequence, width], from a projection each or from one with both their names.
std::vector<TensorId> project_pair(Builder& net, const std::string& prefix, TensorId x,
                                   const std::vector<std::string>& parts, const Integers& widths) {
  const RecurrenceConfig& config = net.config().recurrence;
  if (!config.fuses_projections) {
    return {net.linear(prefix + parts[0], x, widths[0], false),
            net.linear(prefix + parts[1], x, widths[1], false)};
  }
  const std::string fused = prefix + parts[0] + parts[1];
  x = net.linear(fused, x, widths[0] + widths[1], false);
  const std::vector<TensorId> groups =
      net.split_by_groups(fused, x, config.group_count, parts, widths);
  return {net.reshape(prefix + parts[0], groups[0], {widths[0]}),
          net.reshape(prefix + parts[1], groups[1], {widths[1]})};
}

// "z" gates the result, "b" is how strongly a token is written, and "a" how fast the state decays.
TensorId gated_delta_net(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  const std::string prefix = name + ".in_proj_";
  const std::vector<TensorId> wide =
      project_pair(net, prefix, x, {"qkv", "z"}, {scanned_width(config), all_values(config)});
  std::vector<TensorId> inputs = convolved_heads(net, name, wide[0]);
  for (const TensorId gate :
       project_pair(net, prefix, x, {"b", "a"}, {config.head_count, config.head_count})) {
    inputs.push_back(gate);
  }
  for (const char* weight : {".dt_bias", ".A_log"}) {
    inputs.push_back(net.weight(name + weight, {config.head_count}));
  }
  x = net.apply(name + ".scan", kLinearScan, std::move(inputs), {{"delta_rule", {1}}});
  x = net.reshape(name + ".merge_heads", net.rms_norm(name + ".norm", x), {all_values(config)});
  return gate_scan(net, name, x, wide[1]);
}

}  // namespace

TensorId recurrent_mixer(Builder& net, const std::string& name, TensorId x) {
  const RecurrenceConfig& config = net.config().recurrence;
  switch (config.kind) {
    case RecurrenceKind::mamba:
      x = mamba(net, name, x);
      break;
    case RecurrenceKind::mamba2:
      x = mamba2(net, name, x);
      break;
    case RecurrenceKind::gated_delta:
      x = gated_delta_net(net, name, x);
      break;
  }
  return net.linear(name + ".out_proj", x, net.config().width, config.has_bias);
}

}  // namespace shardwright::decoder
