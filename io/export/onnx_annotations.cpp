#include "io/export/onnx_annotations.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "io/onnx/onnx_stream.h"
#include "io/onnx/wire_message.h"
#include "launchers/framework_layouts.h"
#include "plan/entries.h"

// ONNX's sharding messages are newer than the schema that some systems have installed, so this file
// writes their fields by number.
namespace shardwright {
namespace {

constexpr std::int64_t kIrVersion = 11;
constexpr int kConfigurationsOfNode = 10;
constexpr const char* kConfigurationName = "shardwright";

void expect_room(std::size_t bytes) {
  if (bytes <= kLargestMessageBytes) return;
  throw InputError(
      "with every device listed for every tensor it would pass protobuf's limit of 2 GiB; save its "
      "weights as external data, or export to dtensor or jax");
}

std::string sharded_dimension(std::size_t dimension, const std::vector<ShardListing::Cut>& cuts) {
  Message message;
  message.AddVarint(1, dimension);  // axis
  for (const ShardListing::Cut& cut : cuts) {
    Message simple;
    simple.AddVarint(1, cut.size);         // dim_value
    simple.AddVarint(3, cut.shard_count);  // num_shards
    message.AddLengthDelimited(2, encoded(simple));
  }
  return encoded(message);
}

// A ShardingSpecProto without its tensor's name. A negative device stands for a group of them.
std::string nameless_spec(const ShardListing& listing) {
  Message spec;
  std::int64_t key = 0;
  for (const std::vector<std::int64_t>& holders : listing.holders) {
    spec.AddVarint(2, holders.size() == 1 ? holders.front() : --key);  // device
    if (holders.size() == 1) continue;
    Message group;
    group.AddVarint(1, key);
    for (const std::int64_t device : holders) group.AddVarint(2, device);
    spec.AddLengthDelimited(3, encoded(group));  // index_to_device_group_map
  }
  for (const auto& [dimension, cuts] : listing.cuts)
    spec.AddLengthDelimited(4, sharded_dimension(dimension, cuts));
  return encoded(spec);
}

bool is_split(const PlacedOperator& op) {
  const auto has_axes = [](const PlacedTensor& tensor) {
    return std::ranges::any_of(tensor.layout, [](const AxisNames& axes) { return !axes.empty(); });
  };
  return std::ranges::any_of(op.inputs, has_axes) || std::ranges::any_of(op.outputs, has_axes);
}

class Annotator {
 public:
  Annotator(onnx::ModelProto& model, const Mesh& mesh)
      : model_(model), mesh_(mesh), bytes_(model.ByteSizeLong()) {}

  void annotate(const Sharding& sharding) {
    std::unordered_map<std::string_view, onnx::NodeProto*> makers;
    for (onnx::NodeProto& node : *model_.mutable_graph()->mutable_node()) {
      for (const std::string& output : node.output()) makers[output] = &node;
    }
    for (const PlacedOperator& op : sharding.operators) {
      const auto maker = makers.find(op.outputs.at(0).name);
      if (maker != makers.end()) {
        annotate(op, *maker->second);
      } else if (is_split(op)) {
        throw InputError(
            fmt::format("operator '{}' lies in a function, a branch, a loop or a sequence, where "
                        "it cannot be annotated; export to dtensor or jax, or give a model without "
                        "those (onnx.inliner removes functions) and solve again",
                        op.name));
      }
    }
    // Annotations say how a node reads a weight, and not how that is stored.
    add_note("shardwright.mesh", mesh_.to_string());
    for (const PlacedTensor& weight : sharding.parameters) {
      const std::string view = weight.view ? " of " + to_string(*weight.view) : "";
      add_note("shardwright.stored." + weight.name, layout_text(weight.layout) + view);
    }
    Message configuration;
    configuration.AddLengthDelimited(1, kConfigurationName);
    configuration.AddVarint(2, mesh_.device_count());
    model_.mutable_unknown_fields()->AddLengthDelimited(kConfigurationsOfModel,
                                                        encoded(configuration));
    model_.set_ir_version(std::max(model_.ir_version(), kIrVersion));
  }

 private:
  void add_note(const std::string& key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *model_.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }

  // A partial sum has no annotation. It follows from the inputs'.
  void annotate(const PlacedOperator& op, onnx::NodeProto& node) {
    std::map<std::string, const std::string*> specs;
    const auto add = [&](const std::vector<PlacedTensor>& tensors, const auto& names) {
      for (const PlacedTensor& tensor : tensors) {
        if (!tensor.partial.empty() || std::ranges::count(names, tensor.name) == 0) continue;
        const std::string* spec = &spec_of(tensor);
        if (*specs.try_emplace(tensor.name, spec).first->second == *spec) continue;
        throw InputError(
            fmt::format("operator '{}' reads '{}' in two layouts, and ONNX has one for each "
                        "tensor; put an Identity before one of the two, and solve again",
                        op.name, tensor.name));
      }
    };
    add(op.inputs, node.input());
    add(op.outputs, node.output());
    Message configuration;
    configuration.AddLengthDelimited(1, kConfigurationName);
    for (const auto& [name, spec] : specs) {
      Message named;
      named.AddLengthDelimited(1, name);
      configuration.AddLengthDelimited(2, encoded(named) + *spec);
      bytes_ += spec->size();
    }
    expect_room(bytes_);
    node.mutable_unknown_fields()->AddLengthDelimited(kConfigurationsOfNode,
                                                      encoded(configuration));
  }

  const std::string& spec_of(const PlacedTensor& tensor) {
    std::string& spec = specs_[{tensor.shape, tensor.view, tensor.layout}];
    if (spec.empty()) spec = nameless_spec(list_shards(tensor, mesh_));
    return spec;
  }

  onnx::ModelProto& model_;
  const Mesh& mesh_;
  std::size_t bytes_;
  std::map<std::tuple<Shape, std::optional<Shape>, std::vector<AxisNames>>, std::string> specs_;
};

}  // namespace

std::string annotated_onnx(const std::string& model, const Sharding& sharding, const Mesh& mesh) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(model) || !proto.has_graph()) {
    throw InputError(
        "this is not an ONNX model; only a plan that was made from one can be written into it");
  }
  if (InputFile file(view_bytes(model)); parse_onnx_without_weights(file).has_shardings) {
    throw InputError("it has sharding annotations already; give the model without them");
  }
  Annotator(proto, mesh).annotate(sharding);
  expect_room(proto.ByteSizeLong());
  return proto.SerializeAsString();
}

}  // namespace shardwright
