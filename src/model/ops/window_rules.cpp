#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

// How a kernel slides over spatial dimensions of these sizes, by ONNX's names or MindSpore's.
class Window {
 public:
  Window(const Call& call, Shape sizes, const Shape& weights_kernel)
      : call_(call), sizes_(std::move(sizes)) {
    kernel_ = find_list({"kernel_shape", "kernel_size"}, sizes_.size(), 1).value_or(weights_kernel);
    strides_ = list_or({"strides", "stride"}, sizes_.size(), 1);
    dilations_ = list_or({"dilations", "dilation"}, sizes_.size(), 1);
    pads_ = list_or({"pads", "pad", "pad_list"}, 2 * sizes_.size(), 0);
    has_pads_in_pairs_ = call.attributes.find("pads") == nullptr;
    keeps_size_ = call.integer("auto_pad", call.integer("pad_mode", 0)) == kSamePadding;
    rounds_up_ = call.integer("ceil_mode", 0) != 0;
  }

  // If no attribute describes the window, a declared output shape is used as it is.
  Shape output_sizes() const {
    const Integers* declared = call_.attributes.find("shape");
    if (!is_described_ && !keeps_size_ && declared != nullptr &&
        declared->size() == call_.shape(0).size()) {
      return {declared->begin() + kFirstSpatial, declared->end()};
    }
    if (kernel_.empty()) throw InputError("'kernel_shape' is missing; give it as an attribute");
    Shape sizes;
    for (std::size_t i = 0; i < sizes_.size(); ++i) sizes.push_back(output_size(i));
    return sizes;
  }

  // The output sizes of a transposed convolution: those of the image that a plain convolution with
  // this window would reduce to `sizes_`.
  Shape transposed_sizes() {
    const Integers extra = list_or({"output_padding"}, sizes_.size(), 0);
    if (const auto given = find_list({"output_shape"}, sizes_.size(), 1)) return *given;
    Shape sizes;
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      const std::int64_t stretched = element_count(Shape{sizes_[i], strides_[i]});
      const std::int64_t reach =
          element_count(Shape{kernel_[i], dilations_[i]}) - dilations_[i] + 1;
      sizes.push_back(keeps_size_ ? stretched
                                  : stretched - strides_[i] + reach + extra[i] - pad_before(i) -
                                        pad_after(i));
    }
    return sizes;
  }

  const Integers& strides() const { return strides_; }

 private:
  using Names = std::initializer_list<std::string_view>;

  // The first attribute among `names` that is given, as `count` numbers. MindSpore also allows one
  // number for all, or two leading numbers for the batch and the channels.
  std::optional<Integers> find_list(Names names, std::size_t count, std::int64_t least) {
    for (const std::string_view name : names) {
      const Integers* given = call_.attributes.find(name);
      if (given == nullptr) continue;
      is_described_ = true;
      const auto is_valid = [&](std::int64_t n) { return n >= least && n <= INT32_MAX; };
      if (std::ranges::all_of(*given, is_valid)) {
        if (given->size() == 1) return Integers(count, given->front());
        if (given->size() == count || given->size() == count + kFirstSpatial) {
          return Integers(given->end() - static_cast<std::ptrdiff_t>(count), given->end());
        }
      }
      throw InputError(
          fmt::format("'{}' must be {} numbers from {} to 2^31; correct it", name, count, least));
    }
    return std::nullopt;
  }

  Integers list_or(Names names, std::size_t count, std::int64_t neutral) {
    return find_list(names, count, neutral).value_or(Integers(count, neutral));
  }

  std::int64_t pad_before(std::size_t i) const { return pads_[has_pads_in_pairs_ ? 2 * i : i]; }
  std::int64_t pad_after(std::size_t i) const {
    return pads_[has_pads_in_pairs_ ? 2 * i + 1 : sizes_.size() + i];
  }

  std::int64_t output_size(std::size_t i) const {
    const std::int64_t stride = strides_[i];
    if (keeps_size_) return (sizes_[i] + stride - 1) / stride;
    const std::int64_t before = pad_before(i);
    const std::int64_t padded = before + sizes_[i] + pad_after(i);
    if (kernel_[i] - 1 > (padded - 1) / dilations_[i]) {
      throw InputError("mismatched shapes: the kernel is larger than the input; correct them");
    }
    const std::int64_t room = padded - (kernel_[i] - 1) * dilations_[i] - 1;
    const std::int64_t last = (room + (rounds_up_ ? stride - 1 : 0)) / stride;
    // A window that rounding adds does not count if it starts in the padding.
    return rounds_up_ && last * stride >= before + sizes_[i] ? last : last + 1;
  }

  const Call& call_;
  Shape sizes_;
  Integers kernel_;
  Integers strides_;
  Integers dilations_;
  Integers pads_;
  // True if pads alternate between before and after. ONNX lists all "before" first.
  bool has_pads_in_pairs_ = false;
  bool keeps_size_ = false;
  bool rounds_up_ = false;
  bool is_described_ = false;
};

// The rule of a convolution without its bias. Spatial dimensions stay whole, since a device would
// need a halo from its neighbours.
Rule convolve(const Call& call) {
  const Shape& data = call.shape(0);
  const Shape& weights = call.shape(1);
  const std::int64_t group_count = call.integer("group", 1);
  expect_shapes(data.size() > kFirstSpatial && weights.size() == data.size() && group_count > 0 &&
                    data[1] % group_count == 0 && data[1] / group_count == weights[1] &&
                    weights[0] % group_count == 0 &&
                    call.integer("out_channel", weights[0]) == weights[0],
                "the weights do not suit the data");
  Rule rule;
  const Rule::Dimension batch = rule.splittable(data[0]);
  const Rule::Dimension groups = rule.splittable(group_count);
  const Rule::Dimension read = rule.splittable(weights[1]);
  const Rule::Dimension written = joined(rule, {groups, rule.splittable(weights[0] / group_count)});
  rule.inputs = {with_whole_sizes(rule, {batch, joined(rule, {groups, read})}, spatial_part(data)),
                 with_whole_sizes(rule, {written, read}, spatial_part(weights))};
  const Window window(call, spatial_part(data), spatial_part(weights));
  rule.outputs = {with_whole_sizes(rule, {batch, written}, window.output_sizes())};
  return rule;
}

// In a transposed convolution, an element of the result meets only every stride-th weight. A factor
// that the kernel and the result share expresses that. Version 1 of the cost model counts by it.
void add_transposed_axis(std::int64_t kernel, std::int64_t size, std::int64_t stride, Rule& rule) {
  element_count(Shape{size});
  const std::int64_t shared = std::gcd(std::gcd(kernel, size), stride);
  const Rule::Dimension phase = rule.whole(shared);
  rule.inputs[1].push_back(joined(rule, {rule.whole(kernel / shared), phase}));
  rule.outputs[0].push_back(joined(rule, {rule.whole(size / shared), phase}));
}

}  // namespace

// The further inputs, a bias or zero points, have one number for all filters or one for each.
Rule convolution(const Call& call) {
  Rule rule = convolve(call);
  broadcast_other_inputs(call, {rule.outputs[0][1]}, rule);
  return rule;
}

// Its result is rounded, so it cannot be a partial sum. The inputs are the data, the weights and
// the result, each with a scale and a zero point, and then a bias.
Rule quantised_convolution(const Call& call) {
  constexpr int kWeights = 3;
  Rule rule = convolve(call.with_inputs({0, kWeights}));
  forbid_partial_sums(rule);
  const Rule::Operand weights = rule.inputs[1];
  rule.products = {{loops_over(weights, rule.outputs[0]), {0, kWeights}}};
  rule.inputs.pop_back();
  while (rule.inputs.size() < call.inputs.size()) {
    const std::size_t i = rule.inputs.size();
    rule.inputs.push_back(i == kWeights ? weights : leading(call, i, {weights[0]}, rule));
  }
  return rule;
}

// It ends in an activation. The further inputs are a bias, and a tensor that is added first.
Rule fused_convolution(const Call& call) {
  Rule rule = convolution(call.with_inputs({0, 1, 2}));
  forbid_partial_sums(rule);
  broadcast_other_inputs(call, rule.outputs[0], rule);
  return rule;
}

// The further inputs are offsets, a bias and a mask. The first and the last are by groups of
// channels, which therefore stay whole.
Rule deformable_convolution(const Call& call) {
  Rule rule = convolve(call);
  const Rule::Operand data = rule.inputs[0];
  rule.forbid_splitting(data[1]);
  for (const Rule::Dimension& first : {data[0], rule.outputs[0][1], data[0]}) {
    rule.inputs.push_back(leading(call, rule.inputs.size(), {first}, rule));
  }
  return rule;
}

// Each channel has a kernel of its own. The further inputs are a bias and the samples before the
// first, and the second output is those for the next call.
Rule causal_convolution(const Call& call) {
  Rule rule = rule_from_signature("bcL,cOK->bcL", call.shapes(2));
  const Rule::Operand data = rule.inputs[0];
  const std::int64_t history =
      element_count(Shape{call.shape(1)[2] - 1, call.integer("dilation", 1)});
  rule.inputs.push_back(leading(call, 2, {data[1]}, rule));
  rule.inputs.push_back(leading(call, 3, {data[0], data[1]}, rule));
  rule.outputs.push_back({data[0], data[1], rule.whole(history)});
  return rule;
}

Rule transposed_convolution(const Call& call) {
  const Shape& data = call.shape(0);
  const Shape& weights = call.shape(1);
  const std::int64_t group_count = call.integer("group", 1);
  expect_shapes(data.size() > kFirstSpatial && weights.size() == data.size() && group_count > 0 &&
                    data[1] % group_count == 0 && data[1] == weights[0],
                "the weights do not suit the data");
  Rule rule;
  const Rule::Dimension batch = rule.splittable(data[0]);
  const Rule::Dimension groups = rule.splittable(group_count);
  const Rule::Dimension read = joined(rule, {groups, rule.splittable(data[1] / group_count)});
  const Rule::Dimension written = rule.splittable(weights[1]);
  rule.inputs = {with_whole_sizes(rule, {batch, read}, spatial_part(data)), {read, written}};
  rule.outputs = {{batch, joined(rule, {groups, written})}};
  Window window(call, spatial_part(data), spatial_part(weights));
  const Shape sizes = window.transposed_sizes();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    add_transposed_axis(weights[kFirstSpatial + i], sizes[i], window.strides()[i], rule);
  }
  rule.products = {{loops_over(rule.inputs[0], rule.inputs[1]), {0, 1}}};
  broadcast_other_inputs(call, {rule.outputs[0][1]}, rule);
  return rule;
}

// A MaxPool's second output says where each maximum was.
Rule pooling(const Call& call) {
  const Shape sizes = spatial_part(call.shape(0));
  const Shape output_sizes = Window(call, sizes, {}).output_sizes();
  Rule rule;
  const Rule::Operand planes = rule.splittable(Shape{call.shape(0)[0], call.shape(0)[1]});
  rule.inputs = {with_whole_sizes(rule, planes, sizes)};
  rule.outputs.assign(2, with_whole_sizes(rule, planes, output_sizes));
  return rule;
}

Rule global_pooling(const Call& call) {
  spatial_part(call.shape(0));
  Rule rule = like_first_input(call);
  std::fill(rule.outputs[0].begin() + kFirstSpatial, rule.outputs[0].end(), Rule::Dimension());
  return rule;
}

Rule columns_to_image(const Call& call) {
  const Shape& columns = call.shape(0);
  const Shape image = call.list("image_shape", 1);
  const Shape block = call.list("block_shape", 2);
  const std::int64_t block_size = element_count(block);
  element_count(image);
  expect_shapes(columns.size() == 3 && block.size() == image.size() && block_size > 0 &&
                    columns[1] % block_size == 0 &&
                    columns[2] == element_count(Window(call, image, block).output_sizes()),
                "the columns do not suit the image and its blocks");
  Rule rule;
  const Rule::Operand planes = rule.splittable(Shape{columns[0], columns[1] / block_size});
  rule.inputs = {
      {planes[0], joined(rule, {planes[1], rule.whole(block_size)}), rule.whole(columns[2])}};
  rule.outputs = {with_whole_sizes(rule, planes, image)};
  return rule;
}

}  // namespace shardwright::rules
