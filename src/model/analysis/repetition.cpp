#include "model/analysis/repetition.h"

#include <charconv>
#include <map>

namespace shardwright {
namespace {

// For each tensor, the first tensor that stands for the same data. The caller fills in the results.
std::vector<TensorId> original_sources(const Graph& graph) {
  using Look = std::tuple<TensorKind, Shape, int, std::optional<Integers>>;
  std::map<Look, TensorId> firsts;
  std::vector<TensorId> originals;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Tensor& tensor = graph.tensor(id);
    const bool is_itself =
        tensor.kind == TensorKind::parameter || tensor.kind == TensorKind::result;
    originals.push_back(
        is_itself ? id
                  : firsts
                        .try_emplace(
                            {tensor.kind, tensor.shape, tensor.type.onnx_code, tensor.values}, id)
                        .first->second);
  }
  return originals;
}

}  // namespace

Layers::Layers(const Graph& graph) {
  for (const Operator& op : graph.operators()) {
    const std::optional<Layer> layer = layer_of(graph, op);
    if (layer && (layers_.empty() || layers_.back() != layer)) layers_.push_back(*layer);
    runs_.push_back(layer ? layers_.size() - 1 : PackedList::kAbsent);
  }
}

// The layer given by the first number that stands between `before` and one of the characters
// `after`.
std::optional<Layer> Layers::find(std::string_view text, std::string_view before,
                                  std::string_view after) {
  for (std::size_t at = text.find(before); at != text.npos; at = text.find(before, at + 1)) {
    std::uint64_t number = 0;
    const auto [end, error] =
        std::from_chars(text.begin() + at + before.size(), text.end(), number);
    if (error != std::errc() || end == text.end() || after.find(*end) == after.npos) continue;
    return Layer{list_names_.intern(std::string(text.substr(0, at))), number};
  }
  return std::nullopt;
}

std::optional<Layer> Layers::layer_in(std::string_view text) {
  if (const std::optional<Layer> layer = find(text, "-CellList/", "-")) return layer;
  if (const std::optional<Layer> layer = find(text, ".", "./")) return layer;
  return find(text, "/", "/");
}

std::optional<Layer> Layers::layer_of(const Graph& graph, const Operator& op) {
  const std::string& scope = graph.notes_of(op).scope;
  if (!scope.empty()) return layer_in(scope);
  if (const std::optional<Layer> layer = layer_in(graph.name_of(op))) return layer;
  for (const TensorId id : op.inputs) {
    if (graph.tensor(id).kind == TensorKind::parameter) return layer_in(graph.name_of(id));
  }
  for (const TensorId id : op.inputs) {
    if (graph.tensor(id).kind == TensorKind::result) return (*this)[graph.producer_of(id)];
  }
  return std::nullopt;
}

std::vector<OperatorId> find_originals(const Graph& graph) {
  std::vector<TensorId> original_tensors = original_sources(graph);
  std::map<std::tuple<std::string_view, RuleId, std::vector<TensorId>>, OperatorId> firsts;
  std::vector<OperatorId> originals;
  for (const Operator& op : graph.operators()) {
    std::vector<TensorId> inputs;
    for (const TensorId id : op.inputs) inputs.push_back(original_tensors[id]);
    const OperatorId original =
        firsts.try_emplace({op.type_name, op.rule, inputs}, originals.size()).first->second;
    originals.push_back(original);
    for (std::size_t i = 0; i < op.outputs.size(); ++i) {
      original_tensors[op.outputs[i]] = graph.operators()[original].outputs[i];
    }
  }
  return originals;
}

}  // namespace shardwright
