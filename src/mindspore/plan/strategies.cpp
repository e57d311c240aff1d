#include "mindspore/plan/strategies.h"

#include <fmt/format.h>

#include <bit>
#include <unordered_map>

#include "mindspore/model/families.h"
#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

Shape cuts_of(const PlacedTensor& tensor, const Mesh& mesh) {
  Shape cuts;
  for (const AxisNames& names : tensor.layout) {
    cuts.push_back(1);
    for (const Mesh::Axis& axis : mesh.axes()) {
      if (std::ranges::count(names, axis.name) > 0) cuts.back() *= axis.size;
    }
  }
  return cuts;
}

Shape regular_cuts_of(const PlacedTensor& tensor, const PlacedOperator& op, const Mesh& mesh) {
  Shape cuts = cuts_of(tensor, mesh);
  const auto is_regular = [](std::int64_t cut, std::int64_t size) {
    return std::has_single_bit(static_cast<std::uint64_t>(cut)) && size % cut == 0;
  };
  if (!tensor.view && std::ranges::equal(cuts, tensor.shape, is_regular)) return cuts;
  throw InputError(fmt::format(
      "operator '{}' does not cut '{}' into a power of two of equal, contiguous pieces, as "
      "MindSpore must; solve with --cost-model mindspore",
      op.name, tensor.name));
}

std::string type_of(const PlacedOperator& op) {
  const bool is_batched = op.type == "MatMul" && std::ranges::any_of(op.inputs, [](const auto& in) {
                            return in.shape.size() > 2;
                          });
  return is_batched ? "BatchMatMul" : std::string(mindspore_name_of(op.type));
}

// MindSpore adds the bias of a Gemm or a Conv in a separate BiasAdd operator.
bool has_bias(const PlacedOperator& op) {
  return (op.type == "Gemm" || op.type == "Conv") && op.inputs.size() == 3 && !op.outputs.empty();
}

class Translator {
 public:
  Translator(const Sharding& sharding, const Mesh& mesh) : mesh_(mesh) {
    for (const PlacedTensor& weight : sharding.parameters) weights_[weight.name] = weight.name;
    for (const PlacedOperator& op : sharding.operators) add(op);
  }

  std::vector<PrimitiveStrategy> primitives;

 private:
  std::string weight_behind(const PlacedTensor& tensor) const {
    const auto weight = weights_.find(tensor.name);
    return weight == weights_.end() ? "" : weight->second;
  }

  void add(const PlacedOperator& op) {
    const std::size_t count =
        has_bias(op) ? 2 : std::min(op.inputs.size(), traits_of(op.type).data_inputs);
    if (count == 0 || op.outputs.empty() || op.type == "Shape") return;
    if (op.type == "Cast" || op.type == "Identity") {
      weights_[op.outputs[0].name] = weight_behind(op.inputs[0]);
    }
    if (op.type == "Identity") return;
    PrimitiveStrategy primitive{op.name, type_of(op), "", {}};
    for (const PlacedTensor& input : std::span(op.inputs).first(count)) {
      primitive.cuts.push_back(regular_cuts_of(input, op, mesh_));
      if (primitive.weight.empty()) primitive.weight = weight_behind(input);
    }
    primitives.push_back(std::move(primitive));
    if (!has_bias(op)) return;
    primitives.push_back(
        {op.name + "/BiasAdd",
         "BiasAdd",
         weight_behind(op.inputs[2]),
         {regular_cuts_of(op.outputs[0], op, mesh_), regular_cuts_of(op.inputs[2], op, mesh_)}});
  }

  const Mesh& mesh_;
  // The weight behind each tensor that is a weight, or a Cast or Identity of one.
  std::unordered_map<std::string, std::string> weights_;
};

}  // namespace

std::vector<PrimitiveStrategy> primitive_strategies(const Sharding& sharding, const Mesh& mesh) {
  return Translator(sharding, mesh).primitives;
}

std::vector<KeyedStrategy> keyed_by_name(const std::vector<PrimitiveStrategy>& primitives) {
  std::vector<KeyedStrategy> entries;
  entries.reserve(primitives.size());
  for (const PrimitiveStrategy& one : primitives) entries.push_back({one.name, one.cuts});
  return entries;
}

std::vector<KeyedStrategy> keyed_by_weight(const std::vector<PrimitiveStrategy>& primitives,
                                           std::vector<std::string>& overruled) {
  std::vector<KeyedStrategy> entries;
  std::unordered_map<std::string, std::size_t> positions;
  for (const PrimitiveStrategy& one : primitives) {
    if (one.weight.empty()) continue;
    const auto [place, is_new] = positions.emplace(one.type + "_" + one.weight, entries.size());
    if (is_new) entries.push_back({place->first, one.cuts});
    if (entries[place->second].cuts != one.cuts) overruled.push_back(one.name);
  }
  return entries;
}

}  // namespace shardwright::mindspore
