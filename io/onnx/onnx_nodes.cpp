#include "io/onnx/onnx_nodes.h"

#include <fmt/format.h>

#include "io/json/json.h"
#include "io/onnx/onnx_tensor.h"

namespace shardwright {
namespace {

using Proto = onnx::AttributeProto;

// Operator rules follow the newest opset. These attributes give them an older opset's defaults.
Attributes defaults_of_version(const std::string& type_name, std::int64_t opset) {
  if (opset < 13 &&
      (type_name == "Softmax" || type_name == "LogSoftmax" || type_name == "Hardmax")) {
    return {{"opset", {opset}}, {"axis", {1}}};
  }
  if (opset < 9 && type_name == "Scan") return {{"opset", {opset}}};
  return opset < 20 && type_name == "DFT" ? Attributes{{"axis", {1}}} : Attributes();
}

void set_filling(const onnx::TensorProto& proto, Attributes& attributes) {
  const NamedTensor filling = constant_from(proto, "value");
  if (!filling.values && !filling.reals && filling.type.bytes > 1) {
    throw InputError("its value is not in the file; export the model again");
  }
  attributes.set("to", {filling.type.onnx_code});
  if (filling.values) attributes.set("value", *filling.values);
  if (filling.reals) attributes.set_reals("value", *filling.reals);
}

void set_attribute(const std::string& name, const Proto& proto, Attributes& attributes) {
  switch (proto.type()) {
    case Proto::INT:
      return attributes.set(name, {proto.i()});
    case Proto::INTS:
      return attributes.set(name, Integers(proto.ints().begin(), proto.ints().end()));
    case Proto::FLOATS:
      return attributes.set_reals(name, Reals(proto.floats().begin(), proto.floats().end()));
    case Proto::STRING:
      if (name == "auto_pad") return attributes.set(name, {padding_code(proto.s())});
      return attributes.set_text(name, proto.s());
    default:  // No other kind of attribute affects shapes or layouts.
      return;
  }
}

}  // namespace

void expect_text(const std::string& name) {
  if (!is_utf8(name)) throw InputError(fmt::format("the name '{}' is not UTF-8; rename it", name));
}

bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

Attributes attributes_from(const std::string& type_name, const AttributeProtos& protos,
                           std::int64_t opset) {
  Attributes attributes = defaults_of_version(type_name, opset);
  for (const auto& [name, proto] : protos) {
    if (type_name == "ConstantOfShape" && name == "value") set_filling(proto->t(), attributes);
    set_attribute(name, *proto, attributes);
  }
  return attributes;
}

NamedTensor constant_from(const AttributeProtos& protos, const std::string& name) {
  const std::string kind = protos.size() == 1 ? protos.begin()->first : "";
  if (kind == "value") return constant_from(protos.at(kind)->t(), name);
  if (kind == "sparse_value") return constant_from(protos.at(kind)->sparse_tensor(), name);
  NamedTensor tensor{
      name, {}, kind.starts_with("value_int") ? kInt64 : kFloat32, TensorKind::constant};
  if (kind == "value_int") {
    tensor.values = Integers{protos.at(kind)->i()};
  } else if (kind == "value_float") {
    tensor.reals = Reals{protos.at(kind)->f()};
  } else if (kind == "value_ints") {
    tensor.values.emplace(protos.at(kind)->ints().begin(), protos.at(kind)->ints().end());
    tensor.shape = {std::ssize(*tensor.values)};
  } else if (kind == "value_floats") {
    tensor.reals.emplace(protos.at(kind)->floats().begin(), protos.at(kind)->floats().end());
    tensor.shape = {std::ssize(*tensor.reals)};
  } else {
    throw InputError("it needs one numeric value; export the model again");
  }
  return tensor;
}

std::optional<Declarations::Entry> declaration_from(const onnx::TypeProto& value_type) {
  const onnx::TypeProto::Tensor& type = value_type.tensor_type();
  if (!type.has_shape()) return std::nullopt;
  Declarations::Entry entry{{}, type.elem_type()};
  for (const auto& dimension : type.shape().dim()) {
    const bool is_number = dimension.has_dim_value() && dimension.dim_value() >= 0;
    entry.sizes.push_back(is_number ? std::to_string(dimension.dim_value())
                                    : dimension.dim_param());
  }
  return entry;
}

}  // namespace shardwright
