#include "io/onnx/onnx_quantised.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "base/name_map.h"
#include "model/ops/operator_types.h"

namespace shardwright {
namespace {

using Node = NamedGraph::Node;

// The inputs of a quantised operator that are data, weights or biases. Its others are scales, zero
// points and the like. Null for any other type.
const std::vector<std::size_t>* data_inputs_of(std::string_view type_name) {
  static const std::map<std::string_view, std::vector<std::size_t>> inputs{
      {"ConvInteger", {0, 1}},
      {"DequantizeLinear", {0}},
      {"MatMulInteger", {0, 1}},
      {"QLinearConv", {0, 3, 8}},
      {"QLinearMatMul", {0, 3}},
      {"com.microsoft.DequantizeLinear", {0}},
      {"com.microsoft.DynamicQuantizeLSTM", {0, 1, 2, 3, 7}},
      {"com.microsoft.DynamicQuantizeMatMul", {0, 1, 4}},
      {"com.microsoft.GatherBlockQuantized", {0}},
      {"com.microsoft.MatMulBnb4", {0, 1}},
      {"com.microsoft.MatMulInteger16", {0, 1}},
      {"com.microsoft.MatMulIntegerToFloat", {0, 1, 6}},
      {"com.microsoft.MatMulNBits", {0, 1, 5}},
      {"com.microsoft.QAttention", {0, 1, 2}},
      {"com.microsoft.QGemm", {0, 3, 6}},
      {"com.microsoft.QMoE", {0, 2, 4, 5, 7, 8, 10}}};
  const auto entry = inputs.find(type_name);
  return entry == inputs.end() ? nullptr : &entry->second;
}

// The bits of each element that the operator finds in a weight of bytes.
std::int64_t packed_bits_of(const Node& node) {
  const Call call{{}, node.attributes};
  if (node.type_name == "com.microsoft.QMoE") return call.integer("expert_weight_bits", 4);
  const bool packs = node.type_name == "com.microsoft.MatMulNBits" ||
                     node.type_name == "com.microsoft.MatMulBnb4" ||
                     node.type_name == "com.microsoft.GatherBlockQuantized";
  return packs ? call.integer("bits", 4) : 8;
}

// How many of an operator's first inputs reach its result, converted, rearranged or scaled.
std::size_t passed_input_count(std::string_view type) {
  if (type == "Mul") return 2;
  const bool passes = type == "Identity" || type == "Cast" || type == "Transpose" ||
                      type == "Reshape" || type == "Sub";
  return passes ? 1 : 0;
}

class QuantisedWeights {
 public:
  // Nodes come after their producers, so going backwards traces a use to its initializer.
  void find_uses(const NamedGraph& graph) {
    if (graph.nodes.has_type("DynamicQuantizeLinear")) find_dynamic_scales(graph);
    for (std::size_t index = graph.nodes.size(); index-- > 0;) {
      const Node node = graph.nodes[index];
      for (const auto& body : node.bodies) find_uses(*body, node);
      const std::int64_t bits = packed_bits_of(node);
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        Use& use = uses_.try_emplace(node.inputs[i], Use{.packed_bits = bits}).first;
        if (use.packed_bits != bits) use.packed_bits = 8;
        note_use(node, i, use);
      }
    }
  }

  void settle(NamedGraph& graph) const {
    graph.sources.change_each([&](NamedTensor& source) {
      if (const Use* use = uses_.find(source.name)) settle(source, *use);
    });
  }

 private:
  struct Use {
    bool is_quantised = false;   // A quantised operator reads it as data.
    bool is_multiplied = false;  // It is a table, or reaches a product.
    bool is_setting = false;
    std::int64_t packed_bits = 8;
  };

  void find_dynamic_scales(const NamedGraph& graph) {
    for (const Node& node : graph.nodes) {
      if (node.type_name == "DynamicQuantizeLinear" && node.outputs.size() > 1) {
        dynamic_scales_.insert(node.outputs[1]);
      }
    }
  }

  // A loop's inputs, such as the stacked weights of a Scan, are used as its body's are.
  void find_uses(const NamedGraph& body, const Node& owner) {
    find_uses(body);
    for (std::size_t i = 0; i < std::min(body.inputs.size(), owner.inputs.size()); ++i) {
      if (const Use* use = uses_.find(body.inputs[i])) uses_.try_emplace(owner.inputs[i], *use);
    }
  }

  void note_use(const Node& node, std::size_t input, Use& use) const {
    if (const auto* data_inputs = data_inputs_of(node.type_name)) {
      (std::ranges::count(*data_inputs, input) > 0 ? use.is_quantised : use.is_setting) = true;
      return;
    }
    // A weight's scale is multiplied by that of the data, to rescale an integer product.
    use.is_setting |= node.type_name == "Mul" && node.inputs.size() == 2 &&
                      dynamic_scales_.contains(node.inputs[1 - input]);
    const OperatorType* type = find_operator_type(node.type_name);
    use.is_multiplied |= (type != nullptr && type->work == Work::contraction && input < 2) ||
                         (node.type_name == "Gather" && input == 0);
    if (input >= passed_input_count(node.type_name) || node.outputs.empty()) return;
    if (const Use* result = uses_.find(node.outputs[0])) {
      use.is_quantised |= result->is_quantised && node.type_name != "Mul";
      use.is_multiplied |= result->is_multiplied;
    }
  }

  static void settle(NamedTensor& source, const Use& use) {
    if (source.kind == TensorKind::parameter && use.is_setting) {
      source.kind_in_version_1 = std::exchange(source.kind, TensorKind::constant);
    }
    const ElementType type = source.type;
    const bool is_weight = use.is_quantised || (use.is_multiplied && type.bytes == 1);
    if (!is_weight || source.kind != TensorKind::constant || type.is_float || type == kBool ||
        element_count(source.shape) <= 1 || source.pattern.above_diagonal) {
      return;
    }
    source.kind_in_version_1 = std::exchange(source.kind, TensorKind::parameter);
    source.is_frozen = true;
    if (type != kUint8 || (use.packed_bits != 2 && use.packed_bits != 4)) return;
    source.type = element_type_named(use.packed_bits == 2 ? "uint2" : "uint4");
    source.shape.back() *= 8 / use.packed_bits;
    source.is_declared_as_bytes = true;
    source.values.reset();
  }

  NameMap<Use> uses_;
  std::unordered_set<std::string> dynamic_scales_;
};

bool has_signs_of_quantisation(const NamedGraph* graph) {
  const auto is_quantised = [](const Node& form) {
    return data_inputs_of(form.type_name) != nullptr || form.type_name == "DynamicQuantizeLinear";
  };
  const auto is_of_bytes = [](const Tensor& source) {
    return source.type.bytes == 1 && !source.type.is_float && source.type != kBool;
  };
  return std::ranges::any_of(graph->nodes.distinct_forms(), is_quantised) ||
         std::ranges::any_of(graph->sources.distinct_tensors(), is_of_bytes);
}

}  // namespace

void settle_quantised_weights(NamedGraph& graph) {
  const std::vector<NamedGraph*> parts = with_bodies(graph);
  if (std::ranges::none_of(parts, has_signs_of_quantisation)) return;
  QuantisedWeights weights;
  weights.find_uses(graph);
  for (NamedGraph* part : parts) weights.settle(*part);
}

}  // namespace shardwright
