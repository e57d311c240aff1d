#include "io/onnx/onnx_parameters.h"

#include <unordered_set>

#include "io/onnx/onnx_nodes.h"
#include "io/onnx/onnx_quantised.h"
#include "io/onnx/onnx_rotary.h"
#include "io/onnx/onnx_tensor.h"

namespace shardwright {
namespace {

// The index of an operator's first input that is a setting or a statistic, and so is not trained.
// All later inputs are so too. SIZE_MAX if there is none.
std::size_t first_untrained_input(std::string_view type_name) {
  static const std::map<std::string_view, std::size_t> firsts{{"BatchNormalization", 3},
                                                              {"DequantizeLinear", 1},
                                                              {"NegativeLogLikelihoodLoss", 2},
                                                              {"OneHot", 1},
                                                              {"QuantizeLinear", 1},
                                                              {"Resize", 1},
                                                              {"RotaryEmbedding", 1},
                                                              {"STFT", 1},
                                                              {"SoftmaxCrossEntropyLoss", 2},
                                                              {"Upsample", 1}};
  const auto entry = firsts.find(type_name);
  return entry == firsts.end() ? SIZE_MAX : entry->second;
}

// Collects the tensors that are read as untrained inputs. Nodes come after their producers, so
// going backwards traces such a tensor through Identity, Cast and Concat to its initializer.
void find_untrained(const NamedGraph& graph, std::unordered_set<std::string>& untrained) {
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const NamedNode& form = graph.nodes.form_of(index);
    for (const auto& body : form.bodies) find_untrained(*body, untrained);
    const std::string& type = form.type_name;
    const bool copies = (type == "Identity" || type == "Cast" || type == "Concat") &&
                        !form.outputs.empty() && !untrained.empty();
    if (!copies && first_untrained_input(type) >= form.inputs.size()) continue;
    const NamedNode node = graph.nodes[index];
    if (copies && !untrained.contains(node.outputs[0])) continue;
    const std::size_t first = copies ? 0 : first_untrained_input(type);
    for (std::size_t i = first; i < node.inputs.size(); ++i) untrained.insert(node.inputs[i]);
  }
}

void settle(NamedGraph& graph, const std::unordered_set<std::string>& untrained) {
  graph.sources.change_each([&](NamedTensor& source) {
    if (source.kind != TensorKind::parameter) return;
    if (untrained.contains(source.name)) {
      source.kind = TensorKind::constant;
    } else {
      source.reals.reset();
      source.pattern = {};
    }
  });
}

NamedTensor with_kind(NamedTensor tensor, const onnx::TensorProto& data,
                      bool has_external_weights) {
  expect_text(tensor.name);
  // If the model stores its weights externally, a larger tensor that is stored inline is no weight:
  // the exporter has folded it from constants.
  constexpr std::int64_t kExternalFromBytes = 1024;
  const std::int64_t count = element_count(tensor.shape);
  const bool is_folded =
      has_external_weights && !is_external(data) && count * tensor.type.bytes > kExternalFromBytes;
  // Scalars, masks and the rotary embedding's frequencies ("inv_freq") are not trained either.
  if (tensor.type.is_float && count > 1 && !is_folded && !tensor.pattern.above_diagonal &&
      !tensor.name.ends_with("inv_freq")) {
    tensor.kind = TensorKind::parameter;
  }
  return tensor;
}

}  // namespace

bool is_external(const onnx::TensorProto& proto) {
  return proto.data_location() == onnx::TensorProto::EXTERNAL;
}

NamedTensor initializer_from(const onnx::TensorProto& proto, const std::string& name,
                             bool has_external_weights) {
  return with_kind(constant_from(proto, name), proto, has_external_weights);
}

// Writers leave sparse tensors inline, whatever they do with the others.
NamedTensor initializer_from(const onnx::SparseTensorProto& proto, const std::string& name) {
  return with_kind(constant_from(proto, name), proto.values(), false);
}

void settle_parameters(NamedGraph& graph) {
  std::unordered_set<std::string> untrained;
  find_untrained(graph, untrained);
  for (NamedGraph* part : with_bodies(graph)) settle(*part, untrained);
  settle_rotary_tables(graph);
  settle_quantised_weights(graph);
}

}  // namespace shardwright
