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

struct NamedLayer {
  std::string list;
  std::uint64_t number = 0;

  bool operator==(const NamedLayer&) const = default;
  static auto fields(auto& self) { return std::tie(self.list, self.number); }
};

// The layer given by the first number that stands between `before` and one of the characters
// `after`.
std::optional<NamedLayer> find_layer(std::string_view text, std::string_view before,
                                     std::string_view after) {
  for (std::size_t at = text.find(before); at != text.npos; at = text.find(before, at + 1)) {
    std::uint64_t number = 0;
    const auto [end, error] =
        std::from_chars(text.begin() + at + before.size(), text.end(), number);
    if (error != std::errc() || end == text.end() || after.find(*end) == after.npos) continue;
    return NamedLayer{std::string(text.substr(0, at)), number};
  }
  return std::nullopt;
}

std::optional<NamedLayer> layer_in(std::string_view text) {
  if (std::optional<NamedLayer> layer = find_layer(text, "-CellList/", "-")) return layer;
  if (std::optional<NamedLayer> layer = find_layer(text, ".", "./")) return layer;
  return find_layer(text, "/", "/");
}

// What the names of a stretch of operators say of their layers.
struct LayerClues {
  std::vector<NamedLayer> layers;
  // These two are by operator, and at most one of them is present.
  PackedList named;      // In `layers`.
  PackedList producers;  // An earlier operator, whose layer is this one's too.

  void add(const Graph& graph, const Operator& op) {
    const std::string& scope = graph.notes_of(op).scope;
    if (!scope.empty()) return push_back(layer_in(scope));
    if (const std::optional<NamedLayer> layer = layer_in(graph.name_of(op)))
      return push_back(layer);
    for (const TensorId id : op.inputs) {
      if (graph.tensor(id).kind == TensorKind::parameter) {
        return push_back(layer_in(graph.name_of(id)));
      }
    }
    for (const TensorId id : op.inputs) {
      if (graph.tensor(id).kind == TensorKind::result) return push_back({}, graph.producer_of(id));
    }
    push_back({});
  }

  void push_back(const std::optional<NamedLayer>& layer,
                 OperatorId producer = PackedList::kAbsent) {
    if (layer && (layers.empty() || layers.back() != layer)) layers.push_back(*layer);
    named.push_back(layer ? layers.size() - 1 : PackedList::kAbsent);
    producers.push_back(producer);
  }

  static auto fields(auto& self) { return std::tie(self.layers, self.named, self.producers); }
};

}  // namespace

Layers::Layers(const Graph& graph, const Team& team) {
  const auto read_names = [&](std::size_t first, std::size_t end) {
    LayerClues clues;
    for (const Operator& op : graph.operators().slice(first, end)) clues.add(graph, op);
    return clues;
  };
  Interner<std::string> lists;
  team.for_each_stretch(graph.operators().size(), read_names, [&](const LayerClues& clues) {
    std::vector<Layer> layers;
    layers.reserve(clues.layers.size());
    for (const NamedLayer& one : clues.layers)
      layers.push_back({lists.intern(one.list), one.number});
    for (std::size_t i = 0; i < clues.named.size(); ++i) {
      if (const std::optional<std::uint32_t> named = clues.named.find(i)) {
        push_back(layers[*named]);
      } else {
        const std::optional<OperatorId> producer = clues.producers.find(i);
        push_back(producer ? (*this)[*producer] : std::nullopt);
      }
    }
  });
}

void Layers::push_back(std::optional<Layer> layer) {
  if (layer && (layers_.empty() || layers_.back() != layer)) layers_.push_back(*layer);
  runs_.push_back(layer ? layers_.size() - 1 : PackedList::kAbsent);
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
