#include "io/onnx/onnx_stream.h"

#include <fmt/format.h>

#include <limits>

#include "io/limits.h"
#include "io/onnx/onnx_parameters.h"
#include "io/onnx/onnx_tensor.h"
#include "io/onnx/wire_reader.h"

namespace shardwright {
namespace {

// These fields are newer than the oldest schema that we build with.
constexpr int kOverloadOfNode = 8;
constexpr int kMetadataOfNode = 9;
constexpr int kDefaultsOfFunction = 11;
constexpr int kValueInfoOfFunction = 12;
constexpr int kOverloadOfFunction = 13;

// PyTorch lists the modules around a node as "['', 'model', 'model.layers.3', 'linear']". The
// result is "/model/model.layers.3/linear".
std::string module_path_in(const onnx::StringStringEntryProto& entry) {
  std::string path;
  if (entry.key() != "pkg.torch.onnx.name_scopes") return path;
  for (const char letter : entry.value()) {
    if (std::string_view("[]' ").find(letter) != std::string_view::npos) continue;
    path += letter == ',' ? '/' : letter;
  }
  return path;
}

// Parses the wire format by hand down to every tensor, so that weights can be skipped. Protobuf's
// generated classes parse the fields that are kept.
class ModelParser {
 public:
  ModelParser(InputFile& file, ChunkShare share) : wire_(file), model_(share) {}

  OnnxModel run() {
    while (!wire_.is_at_end()) {
      const Field field = wire_.field(std::numeric_limits<std::int64_t>::max());
      model_.has_shardings |= field.number == kConfigurationsOfModel;
      if (field.number == onnx::ModelProto::kGraphFieldNumber) {
        read_model_graph(field);
      } else if (field.number == onnx::ModelProto::kFunctionsFieldNumber) {
        read_function(field, model_.functions.emplace_back());
      } else if (field.number == onnx::ModelProto::kOpsetImportFieldNumber) {
        const auto opset = parsed<onnx::OperatorSetIdProto>(field);
        if (opset.domain().empty() || opset.domain() == "ai.onnx") model_.opset = opset.version();
      } else {
        wire_.skip(field.length);
      }
    }
    wire_.expect(model_.opset > 0);
    for (MessageList* list : {&model_.nodes, &model_.initializers, &model_.value_info}) {
      list->finish();
    }
    return std::move(model_);
  }

 private:
  using Field = WireReader::Field;

  void for_each_field(const Field& message, const auto& visit) {
    wire_.expect(message.has_length && message.length > 0);
    const std::uint64_t end = wire_.position() + message.length;
    while (wire_.position() < end) visit(wire_.field(end));
  }

  void keep(const Field& field, google::protobuf::MessageLite& owner) {
    wire_.expect(owner.MergeFromString(field.header + wire_.take(field.length)));
  }

  template <class Proto>
  Proto parsed(const Field& field) {
    Proto message;
    wire_.expect(field.has_length && message.ParseFromString(wire_.take(field.length)));
    return message;
  }

  onnx::ValueInfoProto read_value_info(const Field& field) {
    wire_.expect(field.length > 0);
    return parsed<onnx::ValueInfoProto>(field);
  }

  std::string overload_suffix(const Field& field) {
    return field.length > 0 ? fmt::format(":{}", wire_.take(field.length)) : "";
  }

  void read_field_of_graph(const Field& field, onnx::GraphProto& graph) {
    switch (field.number) {
      case onnx::GraphProto::kNodeFieldNumber:
        return read_node(field, *graph.add_node());
      case onnx::GraphProto::kInitializerFieldNumber:
        return read_tensor(field, *graph.add_initializer());
      case onnx::GraphProto::kSparseInitializerFieldNumber:
        return read_sparse_tensor(field, *graph.add_sparse_initializer());
      case onnx::GraphProto::kInputFieldNumber:
        return graph.mutable_input()->Add(read_value_info(field));
      case onnx::GraphProto::kOutputFieldNumber:
        return graph.mutable_output()->Add(read_value_info(field));
      case onnx::GraphProto::kValueInfoFieldNumber:
        return graph.mutable_value_info()->Add(read_value_info(field));
      default:
        return wire_.skip(field.length);
    }
  }

  // Null unless the field of the model's graph is an entry of a long list.
  MessageList* long_list_of(const Field& field) {
    switch (field.number) {
      case onnx::GraphProto::kNodeFieldNumber:
        return &model_.nodes;
      case onnx::GraphProto::kInitializerFieldNumber:
        return &model_.initializers;
      case onnx::GraphProto::kValueInfoFieldNumber:
        return &model_.value_info;
      default:
        return nullptr;
    }
  }

  // Each entry of a long list leaves the graph as soon as it has been read. Clearing keeps its
  // memory for the next.
  void read_model_graph(const Field& message) {
    const auto take_out = [](auto& entries, MessageList& list) {
      for (const auto& entry : entries) list.push_back(entry);
      entries.Clear();
    };
    onnx::GraphProto& graph = model_.graph;
    for_each_field(message, [&](const Field& field) {
      if (MessageList* list = long_list_of(field); list != nullptr && !list->wants_next()) {
        wire_.skip(field.length);
        return list->pass_over();
      }
      read_field_of_graph(field, graph);
      model_.has_external_weights |= std::ranges::any_of(graph.initializer(), is_external);
      take_out(*graph.mutable_node(), model_.nodes);
      take_out(*graph.mutable_initializer(), model_.initializers);
      take_out(*graph.mutable_value_info(), model_.value_info);
    });
  }

  void read_subgraph(const Field& message, onnx::GraphProto& graph) {
    model_.has_subgraphs = true;
    if (++depth_ >= kMostNesting) {
      throw InputError(
          fmt::format("its subgraphs are nested more than {} deep; flatten them", kMostNesting));
    }
    for_each_field(message, [&](const Field& field) { read_field_of_graph(field, graph); });
    --depth_;
  }

  void read_function(const Field& message, OnnxFunction& function) {
    std::string overload;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case onnx::FunctionProto::kNodeFieldNumber:
          return read_node(field, *function.proto.add_node());
        case kDefaultsOfFunction:
          return read_attribute(field, function.defaults.emplace_back());
        case kValueInfoOfFunction:
          return function.value_info.push_back(read_value_info(field));
        case kOverloadOfFunction:
          overload = overload_suffix(field);
          return;
        default:
          return keep(field, function.proto);
      }
    });
    function.proto.mutable_name()->append(overload);
  }

  void read_node(const Field& message, onnx::NodeProto& node) {
    std::string overload;
    for_each_field(message, [&](const Field& field) {
      if (field.number == onnx::NodeProto::kAttributeFieldNumber) {
        read_attribute(field, *node.add_attribute());
      } else if (field.number == kOverloadOfNode) {
        overload = overload_suffix(field);
      } else if (field.number == kMetadataOfNode) {
        node.mutable_doc_string()->append(
            module_path_in(parsed<onnx::StringStringEntryProto>(field)));
        wire_.forget(field.length);
      } else if (field.number == onnx::NodeProto::kDocStringFieldNumber ||
                 field.number > kMetadataOfNode) {
        wire_.skip(field.length);
      } else {
        keep(field, node);
      }
    });
    node.mutable_op_type()->append(overload);
  }

  void read_attribute(const Field& message, onnx::AttributeProto& attribute) {
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case onnx::AttributeProto::kTFieldNumber:
          return read_tensor(field, *attribute.mutable_t());
        case onnx::AttributeProto::kGFieldNumber:
          return read_subgraph(field, *attribute.mutable_g());
        case onnx::AttributeProto::kSparseTensorFieldNumber:
          return read_sparse_tensor(field, *attribute.mutable_sparse_tensor());
        case onnx::AttributeProto::kTensorsFieldNumber:
        case onnx::AttributeProto::kGraphsFieldNumber:
        case onnx::AttributeProto::kSparseTensorsFieldNumber:
          return wire_.skip(field.length);
        default:
          return keep(field, attribute);
      }
    });
  }

  void read_sparse_tensor(const Field& message, onnx::SparseTensorProto& tensor) {
    const auto read_part = [&](const Field& part, onnx::TensorProto& proto) {
      for_each_field(part, [&](const Field& field) {
        field.length <= kLongestKeptSparseField ? keep(field, proto) : wire_.skip(field.length);
      });
    };
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case onnx::SparseTensorProto::kValuesFieldNumber:
          return read_part(field, *tensor.mutable_values());
        case onnx::SparseTensorProto::kIndicesFieldNumber:
          return read_part(field, *tensor.mutable_indices());
        default:
          return keep(field, tensor);
      }
    });
  }

  // This relies on the shape and type coming before the data, as ONNX's writers order them.
  void read_tensor(const Field& message, onnx::TensorProto& tensor) {
    std::string above_diagonal;
    for_each_field(message, [&](const Field& field) {
      const auto length = static_cast<std::int64_t>(field.length);
      if (length <= kLongestKeptField || may_be_positions(tensor, length))
        return keep(field, tensor);
      std::string row;
      std::int64_t left = length;
      above_diagonal = scan_for_triangle(tensor, field.number, length, [&](std::int64_t count) {
        row = wire_.take(count);
        wire_.forget(count);
        left -= count;
        return std::string_view(row);
      });
      wire_.skip(left);
    });
    tensor.set_doc_string(above_diagonal);
  }

  WireReader wire_;
  OnnxModel model_;
  int depth_ = 0;  // How many subgraphs are open.
};

}  // namespace

OnnxModel parse_onnx_without_weights(InputFile& file, ChunkShare share) {
  return ModelParser(file, share).run();
}

}  // namespace shardwright
