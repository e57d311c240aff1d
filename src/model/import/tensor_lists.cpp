#include "model/import/tensor_lists.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardwright {
namespace {

// Input 1 is the size of each part, or the one size of all but the last.
Integers part_sizes(const Call& call) {
  constexpr std::int64_t kMostParts = 4096;
  if (call.has_input(1) && !call.shape(1).empty()) return call.values(1);
  const std::int64_t total = call.shape(0)[call.axis(0)];
  const std::int64_t usual = call.single("split", 1, 1);
  if (usual < 1 || total / usual > kMostParts) {
    throw InputError(fmt::format("it must make 1 to {} parts; correct their size", kMostParts));
  }
  Integers sizes;
  for (std::int64_t left = total; left > 0; left -= usual) sizes.push_back(std::min(left, usual));
  return sizes;
}

}  // namespace

NamedGraph::Node TensorLists::as_split(NamedGraph::Node node, const Call& call) {
  if (node.outputs.size() != 1) throw InputError("it needs exactly one output; correct the graph");
  const Integers sizes = part_sizes(call);
  List& list = lists_[node.outputs[0]];
  if (!call.has_input(1) && call.integer("keepdims", 1) == 0) {
    list.dropped_axis = call.integer("axis", 0);
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    list.parts.push_back(fmt::format("{}[{}]", node.outputs[0], i));
  }
  node.type_name = "Split";
  node.inputs.resize(1);
  node.outputs = list.parts;
  node.attributes.set("split", sizes);
  return node;
}

NamedGraph::Node TensorLists::as_view(NamedGraph::Node node, const Call& call) const {
  const List& list = lists_.at(node.inputs[0]);
  const std::int64_t count = std::ssize(list.parts);
  const std::int64_t position = call.single("position", 1);
  if (position < -count || position >= count) {
    throw InputError(fmt::format("there is no part {} among {}; correct it", position, count));
  }
  node.type_name = list.dropped_axis ? "Squeeze" : "Identity";
  node.inputs = {list.parts[position < 0 ? position + count : position]};
  if (list.dropped_axis) node.attributes.set("axes", {*list.dropped_axis});
  return node;
}

}  // namespace shardwright
