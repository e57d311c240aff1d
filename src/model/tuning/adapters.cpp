#include "model/tuning/adapters.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/analysis/repetition.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The weight that a tensor is, or is a transposed or converted copy of.
std::optional<TensorId> weight_behind(const Graph& graph, TensorId id) {
  while (graph.tensor(id).kind == TensorKind::result) {
    const Operator& op = graph.operators()[graph.producer_of(id)];
    const std::string_view type = op.known_type();
    if (type != "Transpose" && type != "Cast" && type != "Identity") return std::nullopt;
    id = op.inputs[0];
  }
  return graph.tensor(id).kind == TensorKind::parameter ? std::optional(id) : std::nullopt;
}

bool is_projection(const Graph& graph, const Operator& op) {
  const std::string_view type = op.known_type();
  if (type != "MatMul" && type != "BatchMatMul" && type != "Gemm") return false;
  const std::optional<TensorId> weight = weight_behind(graph, op.inputs[1]);
  if (!weight || weight_behind(graph, op.inputs[0])) return false;
  const Shape& shape = graph.tensor(*weight).shape;
  return shape.size() == 2 && element_count(shape) > 0;
}

// Finds the tensors that reach a TopK without passing through a product, as a router's scores do.
std::vector<bool> find_routing_scores(const Graph& graph) {
  std::vector<bool> is_score(graph.tensor_count());
  for (std::size_t index = graph.operators().size(); index-- > 0;) {
    const Operator op = graph.operators()[index];
    const bool makes_scores =
        std::ranges::any_of(op.outputs, [&](TensorId id) -> bool { return is_score[id]; });
    if (op.known_type() == "TopK" || (makes_scores && op.type->work != Work::contraction)) {
      for (const TensorId id : op.inputs) is_score[id] = true;
    }
  }
  return is_score;
}

// A number before a dot would be read as a layer's, so a name that ends in one gets no dot.
std::string name_within(std::string_view name, std::string_view part) {
  const bool ends_in_number = !name.empty() && name.back() >= '0' && name.back() <= '9';
  return fmt::format("{}{}{}", name, ends_in_number ? '_' : '.', part);
}

// Copies a graph tensor by tensor, so that each adapter runs right after its projection.
class AdapterAdder {
 public:
  AdapterAdder(const Graph& source, std::int64_t rank)
      : source_(source),
        rank_(rank),
        layers_(source),
        is_routing_score_(find_routing_scores(source)),
        graph_(source.empty_copy()) {}

  Graph run() {
    while (copies_.size() < source_.tensor_count()) {
      const OperatorId producer = source_.producer_of(copies_.size());
      if (producer == kNoOperator) {
        copies_.push_back(graph_.add_tensor(source_.named_tensor(copies_.size())));
      } else if (gets_adapter(producer)) {
        copies_.push_back(copy_with_adapter(source_.operators()[producer]));
      } else {
        copy(source_.operators()[producer]);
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
    const Operator& copied =
        graph_.copy_operator(source_, op, inputs_of(op), source_.results_of(op));
    copies_.insert(copies_.end(), copied.outputs.begin(), copied.outputs.end());
  }

  // The sum takes over the name of the projection's result, which pins and outputs refer to.
  TensorId copy_with_adapter(const Operator& op) {
    const NamedTensor result = source_.named_tensor(op.outputs[0]);
    const NamedTensor base(name_within(result.name, "base_layer"), result);
    const TensorId projected = graph_.copy_operator(source_, op, inputs_of(op), {base}).outputs[0];

    const std::int64_t width = result.shape.back();
    const std::int64_t input_width = element_count(source_.tensor(op.inputs[1]).shape) / width;
    const std::int64_t transposes_input =
        source_.attribute_of(op, op.type_name == "Gemm" ? "transA" : "transpose_a", 0);
    TensorId x = copies_[op.inputs[0]];
    x = multiply(op, "lora_A", x, {rank_, input_width}, transposes_input);
    x = multiply(op, "lora_B", x, {width, rank_}, 0);
    const std::string sum = name_within(source_.name_of(op), "add_lora");
    return graph_
        .add_operator(sum, "Add", {projected, x}, {result.name}, {},
                      {source_.notes_of(op).scope, {}})
        .outputs[0];
  }

  TensorId multiply(const Operator& projection, std::string_view part, TensorId x, Shape shape,
                    std::int64_t transposes_input) {
    const std::string name = name_within(source_.name_of(projection), part);
    const std::string result = name_within(source_.name_of(projection.outputs[0]), part);
    const TensorId matrix = adapter_of(projection, part, std::move(shape));
    const Attributes attributes{{"transpose_a", {transposes_input}}, {"transpose_b", {1}}};
    return graph_
        .add_operator(name, "MatMul", {x, matrix}, {result}, attributes,
                      {source_.notes_of(projection).scope, {}})
        .outputs[0];
  }

  // Projections that share a weight share its adapter too.
  TensorId adapter_of(const Operator& projection, std::string_view part, Shape shape) {
    constexpr std::string_view kSuffix = ".weight";
    std::string module = source_.name_of(weight_behind(source_, projection.inputs[1]).value());
    if (module.ends_with(kSuffix)) module.resize(module.size() - kSuffix.size());
    const std::string name = fmt::format("{}.{}{}", module, part, kSuffix);
    const auto [entry, is_new] = adapters_.try_emplace(name);
    if (is_new) {
      const ElementType type = source_.tensor(projection.inputs[0]).type;
      entry->second = graph_.add_tensor({name, std::move(shape), type, TensorKind::parameter});
    }
    return entry->second;
  }

  const Graph& source_;
  std::int64_t rank_;
  Layers layers_;
  std::vector<bool> is_routing_score_;
  Graph graph_;
  std::vector<TensorId> copies_;  // Of the source's tensors, as far as they have been copied.
  std::map<std::string, TensorId> adapters_;
};

}  // namespace

Graph with_adapters(const Graph& graph, std::int64_t rank) {
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.tensor(id).kind != TensorKind::parameter || !is_adapter(graph.name_of(id))) continue;
    throw InputError(
        fmt::format("the model has adapters already, such as '{}'; leave out --lora, and give "
                    "--frozen for the other weights",
                    graph.name_of(id)));
  }
  return AdapterAdder(graph, rank).run();
}

bool is_adapter(std::string_view weight_name) {
  return weight_name.ends_with(".lora_A.weight") || weight_name.ends_with(".lora_B.weight");
}

}  // namespace shardwright
