#include "model/tuning/adapters.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>
#include <map>

#include "model/analysis/repetition.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The weight that a tensor is, or is a transposed or converted copy of. Null if there is none.
const Tensor* weight_behind(const Graph& graph, TensorId id) {
  while (graph.tensors()[id].kind == TensorKind::result) {
    const Operator& op = graph.operators()[graph.tensors()[id].producer];
    const std::string_view type = op.known_type();
    if (type != "Transpose" && type != "Cast" && type != "Identity") return nullptr;
    id = op.inputs[0];
  }
  return graph.tensors()[id].kind == TensorKind::parameter ? &graph.tensors()[id] : nullptr;
}

bool is_projection(const Graph& graph, const Operator& op) {
  const std::string_view type = op.known_type();
  if (type != "MatMul" && type != "BatchMatMul" && type != "Gemm") return false;
  const Tensor* weight = weight_behind(graph, op.inputs[1]);
  return weight != nullptr && weight->shape.size() == 2 && element_count(weight->shape) > 0 &&
         weight_behind(graph, op.inputs[0]) == nullptr;
}

// Finds the tensors that reach a TopK without passing through a product, as a router's scores do.
std::vector<bool> find_routing_scores(const Graph& graph) {
  std::vector<bool> is_score(graph.tensors().size());
  for (const Operator& op : boost::adaptors::reverse(graph.operators())) {
    const bool makes_scores =
        std::ranges::any_of(op.outputs, [&](TensorId id) -> bool { return is_score[id]; });
    if (op.known_type() == "TopK" || (makes_scores && op.type->work != Work::contraction)) {
      for (const TensorId id : op.inputs) is_score[id] = true;
    }
  }
  return is_score;
}

// A number before a dot would be read as a layer's, so a name that ends in one gets no dot.
std::string name_within(const std::string& name, std::string_view part) {
  const bool ends_in_number = !name.empty() && name.back() >= '0' && name.back() <= '9';
  return fmt::format("{}{}{}", name, ends_in_number ? '_' : '.', part);
}

// Copies a graph tensor by tensor, so that each adapter runs right after its projection.
class AdapterAdder {
 public:
  AdapterAdder(const Graph& source, std::int64_t rank)
      : source_(source),
        rank_(rank),
        layers_(find_layers(source)),
        is_routing_score_(find_routing_scores(source)),
        graph_(source.empty_copy()) {}

  Graph run() {
    while (copies_.size() < source_.tensors().size()) {
      const Tensor& tensor = source_.tensors()[copies_.size()];
      if (tensor.producer == kNoOperator) {
        copies_.push_back(graph_.add_tensor(tensor));
      } else if (gets_adapter(tensor.producer)) {
        copies_.push_back(copy_with_adapter(source_.operators()[tensor.producer]));
      } else {
        copy(source_.operators()[tensor.producer]);
      }
    }
    if (adapters_.empty()) {
      throw InputError(
          "--lora finds no MatMul or Gemm with a weight matrix in a numbered layer; name the "
          "operators or weights as in 'layers.3.q_proj', or put the adapters in the model and "
          "give --frozen for the other weights");
    }
    for (const TensorId output : source_.outputs()) graph_.add_output(copies_[output]);
    return std::move(graph_);
  }

 private:
  bool gets_adapter(OperatorId id) const {
    const Operator& op = source_.operators()[id];
    return layers_[id] && is_projection(source_, op) && !is_routing_score_[op.outputs[0]];
  }

  std::vector<TensorId> inputs_of(const Operator& op) const {
    std::vector<TensorId> inputs;
    inputs.reserve(op.inputs.size());
    for (const TensorId id : op.inputs) inputs.push_back(copies_[id]);
    return inputs;
  }

  void copy(const Operator& op) {
    std::vector<Tensor> results;
    results.reserve(op.outputs.size());
    for (const TensorId id : op.outputs) results.push_back(source_.tensors()[id]);
    const Operator& copied = graph_.copy_operator(source_, op, inputs_of(op), std::move(results));
    copies_.insert(copies_.end(), copied.outputs.begin(), copied.outputs.end());
  }

  // The sum takes over the name of the projection's result, which pins and outputs refer to.
  TensorId copy_with_adapter(const Operator& op) {
    const Tensor& result = source_.tensors()[op.outputs[0]];
    Tensor base = result;
    base.name = name_within(result.name, "base_layer");
    const TensorId projected =
        graph_.copy_operator(source_, op, inputs_of(op), {std::move(base)}).outputs[0];

    const std::int64_t width = result.shape.back();
    const std::int64_t input_width = element_count(source_.tensors()[op.inputs[1]].shape) / width;
    const std::int64_t transposes_input =
        source_.attribute_of(op, op.type_name == "Gemm" ? "transA" : "transpose_a", 0);
    TensorId x = copies_[op.inputs[0]];
    x = multiply(op, "lora_A", x, {rank_, input_width}, transposes_input);
    x = multiply(op, "lora_B", x, {width, rank_}, 0);
    const std::string sum = name_within(op.name, "add_lora");
    return graph_.add_operator(sum, "Add", {projected, x}, {result.name}, {}, {op.notes.scope, {}})
        .outputs[0];
  }

  TensorId multiply(const Operator& projection, std::string_view part, TensorId x, Shape shape,
                    std::int64_t transposes_input) {
    const std::string name = name_within(projection.name, part);
    const std::string result = name_within(source_.tensors()[projection.outputs[0]].name, part);
    const TensorId matrix = adapter_of(projection, part, std::move(shape));
    const Attributes attributes{{"transpose_a", {transposes_input}}, {"transpose_b", {1}}};
    return graph_
        .add_operator(name, "MatMul", {x, matrix}, {result}, attributes,
                      {projection.notes.scope, {}})
        .outputs[0];
  }

  // Projections that share a weight share its adapter too.
  TensorId adapter_of(const Operator& projection, std::string_view part, Shape shape) {
    constexpr std::string_view kSuffix = ".weight";
    std::string_view module = weight_behind(source_, projection.inputs[1])->name;
    if (module.ends_with(kSuffix)) module.remove_suffix(kSuffix.size());
    const std::string name = fmt::format("{}.{}{}", module, part, kSuffix);
    const auto [entry, is_new] = adapters_.try_emplace(name);
    if (is_new) {
      const ElementType type = source_.tensors()[projection.inputs[0]].type;
      entry->second = graph_.add_tensor({name, std::move(shape), type, TensorKind::parameter});
    }
    return entry->second;
  }

  const Graph& source_;
  std::int64_t rank_;
  std::vector<std::optional<Layer>> layers_;
  std::vector<bool> is_routing_score_;
  Graph graph_;
  std::vector<TensorId> copies_;  // Of the source's tensors, as far as they have been copied.
  std::map<std::string, TensorId> adapters_;
};

}  // namespace

Graph with_adapters(const Graph& graph, std::int64_t rank) {
  for (const Tensor& tensor : graph.tensors()) {
    if (tensor.kind != TensorKind::parameter || !is_adapter(tensor.name)) continue;
    throw InputError(
        fmt::format("the model has adapters already, such as '{}'; leave out --lora, and give "
                    "--frozen for the other weights",
                    tensor.name));
  }
  return AdapterAdder(graph, rank).run();
}

bool is_adapter(std::string_view weight_name) {
  return weight_name.ends_with(".lora_A.weight") || weight_name.ends_with(".lora_B.weight");
}

}  // namespace shardwright
