#include "io/onnx/onnx_tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "model/graph/call.h"
#include "model/import/masks.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using onnx::TensorProto;

// Raw data is little-endian.
std::uint64_t bits_of(std::string_view element) {
  std::uint64_t bits = 0;
  for (std::size_t i = element.size(); i-- > 0;) {
    bits = bits << 8 | static_cast<unsigned char>(element[i]);
  }
  return bits;
}

std::int64_t integer_from(std::uint64_t bits, const ElementType& type) {
  const int unused_bits = type.name.starts_with("int") ? 64 - 8 * type.bytes : 0;
  return static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
}

double half_from(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  const double beyond_range = fraction == 0 ? HUGE_VAL : NAN;
  const double finite =
      std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return ((bits >> 15 & 1) != 0 ? -1 : 1) * (exponent == 31 ? beyond_range : finite);
}

double real_from(std::uint64_t bits, const ElementType& type) {
  if (!type.is_float) return static_cast<double>(integer_from(bits, type));
  if (type.bytes == 8) return std::bit_cast<double>(bits);
  if (type == kFloat32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == kBfloat16) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
  return half_from(bits);
}

// Whether values of this type are decoded. Quantised types are not, since no shape or mask is
// computed from them.
bool is_decoded(const ElementType& type) { return type.is_float ? type.bytes > 1 : type.bits >= 8; }

// The bits of each element, from whichever field holds them.
std::vector<std::uint64_t> elements_of(const TensorProto& proto, const ElementType& type) {
  std::vector<std::uint64_t> elements;
  std::string_view raw = proto.raw_data();
  for (; std::ssize(raw) >= type.bytes; raw.remove_prefix(type.bytes)) {
    elements.push_back(bits_of(raw.substr(0, type.bytes)));
  }
  elements.insert(elements.end(), proto.int32_data().begin(), proto.int32_data().end());
  elements.insert(elements.end(), proto.int64_data().begin(), proto.int64_data().end());
  elements.insert(elements.end(), proto.uint64_data().begin(), proto.uint64_data().end());
  for (const float real : proto.float_data())
    elements.push_back(std::bit_cast<std::uint32_t>(real));
  for (const double real : proto.double_data()) {
    elements.push_back(std::bit_cast<std::uint64_t>(real));
  }
  return elements;
}

// The bits of each element of a sparse tensor, zeros included. Nothing if its data is not there.
std::vector<std::uint64_t> elements_of(const onnx::SparseTensorProto& proto, const Tensor& tensor) {
  const std::vector<std::uint64_t> values = elements_of(proto.values(), tensor.type);
  const std::vector<std::uint64_t> indices = elements_of(proto.indices(), kInt64);
  if (proto.values().dims_size() != 1 || proto.values().dims(0) != std::ssize(values)) return {};
  std::vector<std::uint64_t> elements(element_count(tensor.shape));
  // An index is either a row of coordinates or a position in row-major order.
  const Shape sizes = proto.indices().dims_size() == 2 ? tensor.shape : Shape{std::ssize(elements)};
  if (indices.size() != values.size() * sizes.size()) return {};
  auto index = indices.begin();
  for (const std::uint64_t bits : values) {
    std::uint64_t position = 0;
    for (const std::int64_t size : sizes) {
      if (std::cmp_greater_equal(*index, size)) {
        throw InputError(fmt::format("index {} is out of range for size {}; correct it",
                                     static_cast<std::int64_t>(*index), size));
      }
      position = position * size + *index++;
    }
    elements[position] = bits;
  }
  return elements;
}

void decode_values(const std::vector<std::uint64_t>& elements, Tensor& tensor) {
  if (std::ssize(elements) != element_count(tensor.shape)) return;
  Reals reals;
  for (const std::uint64_t bits : elements) reals.push_back(real_from(bits, tensor.type));
  tensor.pattern = pattern_of_values(tensor.shape, reals);
  if (std::ssize(elements) > kMostKnownValues) return;
  if (tensor.type.is_float) {
    tensor.reals = std::move(reals);
    return;
  }
  Integers& values = tensor.values.emplace();
  for (const std::uint64_t bits : elements) values.push_back(integer_from(bits, tensor.type));
}

// Packed floats, and packed integers of one byte, look just like raw data.
bool is_laid_out_raw(int field, const ElementType& type) {
  return field == TensorProto::kRawDataFieldNumber || field == TensorProto::kFloatDataFieldNumber ||
         field == TensorProto::kDoubleDataFieldNumber ||
         (field == TensorProto::kInt32DataFieldNumber && type.bytes == 1);
}

// The tensor that a header describes, or nothing if the header is invalid. constant_from() reports
// that error later, when the tensor's name is known.
std::optional<NamedTensor> tensor_if_sound(const TensorProto& header) {
  try {
    NamedTensor tensor{"",
                       {header.dims().begin(), header.dims().end()},
                       element_type_of_onnx_code(header.data_type())};
    element_count(tensor.shape);
    return tensor;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool repeats(std::string_view bytes, std::string_view element) {
  return bytes.empty() ||
         (bytes.starts_with(element) &&
          bytes.substr(element.size()) == bytes.substr(0, bytes.size() - element.size()));
}

}  // namespace

bool may_be_positions(const TensorProto& header, std::int64_t length) {
  constexpr int kLongestVector = 1 << 23;
  return header.data_type() == TensorProto::INT64 && length <= kLongestVector &&
         std::ranges::count(header.dims(), 1) + 1 == header.dims_size();
}

std::string scan_for_triangle(const TensorProto& header, int field, std::int64_t length,
                              const std::function<std::string_view(std::int64_t)>& next_bytes) {
  const std::optional<NamedTensor> tensor = tensor_if_sound(header);
  if (!tensor || !is_square(tensor->shape) || !is_decoded(tensor->type) ||
      !is_laid_out_raw(field, tensor->type) ||
      length != element_count(tensor->shape) * tensor->type.bytes) {
    return {};
  }
  const int width = tensor->type.bytes;
  const std::int64_t side = tensor->shape.back();
  std::string shown;
  std::string hidden;
  for (std::int64_t row = 0; row < length / (side * width); ++row) {
    const std::string_view bytes = next_bytes(side * width);
    if (row == 0) {
      shown = bytes.substr(0, width);
      hidden = bytes.substr(width, width);
      const auto value = [&](const std::string& raw) {
        return real_from(bits_of(raw), tensor->type);
      };
      if (!are_mask_values(value(shown), value(hidden))) return {};
    }
    const std::int64_t diagonal = row % side;
    const std::int64_t previous = std::max<std::int64_t>(diagonal - 1, 0);
    if (!repeats(bytes.substr(previous * width, (diagonal - previous + 1) * width), shown) ||
        !repeats(bytes.substr((diagonal + 1) * width), hidden)) {
      return {};
    }
  }
  return hidden;
}

NamedTensor constant_from(const TensorProto& proto, const std::string& name) {
  try {
    NamedTensor tensor{name,
                       {proto.dims().begin(), proto.dims().end()},
                       element_type_of_onnx_code(proto.data_type()),
                       TensorKind::constant};
    element_count(tensor.shape);
    if (!is_decoded(tensor.type)) return tensor;
    decode_values(elements_of(proto, tensor.type), tensor);
    if (!proto.doc_string().empty() && is_square(tensor.shape)) {
      tensor.pattern.above_diagonal = real_from(bits_of(proto.doc_string()), tensor.type);
    }
    return tensor;
  } catch (const InputError& error) {
    throw InputError(fmt::format("tensor '{}': {}", name, error.what()));
  }
}

NamedTensor constant_from(const onnx::SparseTensorProto& proto, const std::string& name) {
  TensorProto header;
  *header.mutable_dims() = proto.dims();
  header.set_data_type(proto.values().data_type());
  NamedTensor tensor = constant_from(header, name);
  if (!is_decoded(tensor.type) || element_count(tensor.shape) > kMostKnownValues) return tensor;
  try {
    decode_values(elements_of(proto, tensor), tensor);
  } catch (const InputError& error) {
    throw InputError(fmt::format("tensor '{}': {}", name, error.what()));
  }
  return tensor;
}

}  // namespace shardwright
