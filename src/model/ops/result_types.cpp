#include "model/ops/result_types.h"

namespace shardwright {
namespace {

ElementType promoted_type(const Call& call) {
  ElementType result = call.input(0).type;
  for (const Tensor* other : call.inputs) {
    if (other == nullptr || !other->type.is_float) continue;
    const bool is_wider = other->type.bytes > result.bytes &&
                          element_count(other->shape) >= element_count(call.shape(0));
    if (!result.is_float || is_wider) result = other->type;
  }
  return result;
}

ElementType named_type(const Call& call, const ElementType& fallback) {
  for (const std::string_view name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    if (const std::int64_t code = call.integer(name, 0)) return element_type_of_onnx_code(code);
  }
  return fallback;
}

ElementType requantised_type(const Call& call) {
  for (const std::size_t input : {7U, 8U}) {
    if (call.has_input(input) && call.input(input).type.bytes == 1) return call.input(input).type;
  }
  return kFloat32;
}

}  // namespace

ElementType result_type(ResultType kind, const Call& call) {
  const auto value_and = [&](const ElementType& further) {
    return call.output == 0 ? call.input(0).type : further;
  };
  switch (kind) {
    case ResultType::promoted:
      return promoted_type(call);
    case ResultType::first_input:
      return call.input(0).type;
    case ResultType::third_input:
      return call.input(2).type;
    case ResultType::last_input:
      return call.input(call.inputs.size() - 1).type;
    case ResultType::unread_input:
      return call.input(1).type;
    case ResultType::boolean:
      return kBool;
    case ResultType::int32:
      return kInt32;
    case ResultType::int64:
      return kInt64;
    case ResultType::attribute:
      return named_type(call, kFloat32);
    case ResultType::attribute_or_input:
      return named_type(call, call.input(0).type);
    case ResultType::index_and_value:
      return call.output + 1 < call.output_count ? kInt32 : call.input(0).type;
    case ResultType::table_and_lengths:
      return call.output == 1 ? kInt32 : call.input(2).type;
    case ResultType::value_and_index:
      return value_and(kInt64);
    case ResultType::value_and_mask:
      return value_and(kBool);
    case ResultType::value_and_statistics:
      return call.output == 1 || call.output == 2 ? kFloat32 : promoted_type(call);
    case ResultType::value_and_state:
      return value_and(call.input(call.has_input(3) ? 3 : 0).type);
    case ResultType::quantised:
      return named_type(call, call.has_input(2) ? call.input(2).type : kUint8);
    case ResultType::requantised:
      return requantised_type(call);
    case ResultType::dequantised:
      return named_type(call, call.input(1).type);
    case ResultType::quantised_with_scale:
      return call.output == 1 ? kFloat32 : kUint8;
    case ResultType::float32:
      break;
  }
  return kFloat32;
}

}  // namespace shardwright
