#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

// The axes that the operator names, or all of them if it names none.
std::vector<std::size_t> chosen_axes(const Call& call, std::size_t input_index) {
  const std::size_t rank = call.shape(0).size();
  Integers all(rank);
  std::iota(all.begin(), all.end(), 0);
  const Integers named = call.find_list("axes", input_index).value_or(all);
  mark_axes(named, rank);
  std::vector<std::size_t> axes;
  for (const std::int64_t axis : named) axes.push_back(normalise_axis(axis, rank));
  return axes;
}

std::int64_t checked_size(double size) {
  if (size >= 0 && size <= static_cast<double>(kMostElements))
    return static_cast<std::int64_t>(size);
  throw InputError(fmt::format("it makes a dimension of size {}; correct the graph", size));
}

// The new size of each axis of a Resize. An axis that it does not resample has no entry.
using NewSizes = std::map<std::size_t, std::int64_t>;

NewSizes sizes_from_scales(const Call& call, const std::vector<std::size_t>& axes) {
  // Upsample, and Resize before version 11 of ONNX, have no region before their scales.
  const std::size_t input = call.inputs.size() == 2 ? 1 : 2;
  const Reals* attribute = call.attributes.find_reals("scales");
  const Reals scales = attribute != nullptr ? *attribute : call.numbers(input);
  expect_shapes(scales.size() == axes.size(), "it needs one scale for each axis");
  NewSizes sizes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // The size is computed in single precision, to round as ONNX runtimes do.
    const float size = static_cast<float>(call.shape(0)[axes[i]]) * static_cast<float>(scales[i]);
    if (scales[i] != 1) sizes[axes[i]] = checked_size(size);
  }
  return sizes;
}

NewSizes sizes_from_targets(const Call& call, const std::vector<std::size_t>& axes,
                            const Integers& targets) {
  expect_shapes(targets.size() == axes.size(), "it needs one size for each axis");
  const std::string_view policy =
      call.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto old_size = [&](std::size_t i) { return static_cast<double>(call.shape(0)[axes[i]]); };
  Reals scales;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    scales.push_back(static_cast<double>(targets[i]) / old_size(i));
  }
  NewSizes sizes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (policy != "stretch") {
      const double scale =
          policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
      sizes[axes[i]] = checked_size(std::round(scale * old_size(i)));
    } else if (targets[i] != call.shape(0)[axes[i]]) {
      sizes[axes[i]] = targets[i];
    }
  }
  return sizes;
}

// The rule of DepthToSpace: blocks that are stacked in the channels are laid out in space.
Rule unstacking(const Call& call, const Shape& stacked, std::int64_t block_size) {
  Rule rule;
  const Rule::Operand loops = rule.splittable(
      Shape{stacked[0], stacked[1] / block_size / block_size, stacked[2], stacked[3]});
  const Rule::Dimension down = rule.whole(block_size);
  const Rule::Dimension across = rule.whole(block_size);
  rule.inputs = {loops};
  rule.inputs[0][1] = call.word("mode", {"DCR", "CRD"}) == "DCR"
                          ? joined(rule, {down, across, loops[1]})
                          : joined(rule, {loops[1], down, across});
  rule.outputs = {
      {loops[0], loops[1], joined(rule, {loops[2], down}), joined(rule, {loops[3], across})}};
  return rule;
}

std::int64_t block_size_of(const Call& call) {
  const std::int64_t size = call.integer("blocksize", 0);
  if (size < 1 || size > INT32_MAX) {
    throw InputError("'blocksize' must be from 1 to 2^31; give it as an attribute");
  }
  expect_shapes(call.shape(0).size() == 4, "input 0 needs four dimensions");
  return size;
}

}  // namespace

Rule pad(const Call& call) {
  const Integers pads = call.list("pads", 1);
  const std::vector<std::size_t> axes = chosen_axes(call, 3);
  expect_shapes(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  Rule rule = like_first_input(call);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto before = static_cast<double>(pads[i]);
    const auto after = static_cast<double>(pads[axes.size() + i]);
    if (before == 0 && after == 0) continue;
    resize_axis(rule, axes[i],
                checked_size(before + after + static_cast<double>(call.shape(0)[axes[i]])));
  }
  return rule;
}

Rule centre_crop_or_pad(const Call& call) {
  const Integers sizes = call.list("shape", 1);
  const std::vector<std::size_t> axes = chosen_axes(call, SIZE_MAX);
  expect_shapes(sizes.size() == axes.size(), "it needs one size for each axis");
  Rule rule = like_first_input(call);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] != call.shape(0)[axes[i]]) resize_axis(rule, axes[i], sizes[i]);
  }
  return rule;
}

Rule resize(const Call& call) {
  const std::vector<std::size_t> axes = chosen_axes(call, SIZE_MAX);
  const Integers targets = call.find_list("sizes", 3).value_or(Integers());
  NewSizes sizes =
      targets.empty() ? sizes_from_scales(call, axes) : sizes_from_targets(call, axes, targets);
  // TensorFlow's modes move the samples even where the size stays.
  if (call.text("coordinate_transformation_mode", "").starts_with("tf_")) {
    for (const std::size_t axis : axes) sizes.try_emplace(axis, call.shape(0)[axis]);
  }
  Rule rule = like_first_input(call);
  for (const auto& entry : sizes) resize_axis(rule, entry.first, entry.second);
  return rule;
}

Rule depth_to_space(const Call& call) {
  const std::int64_t size = block_size_of(call);
  expect_shapes(call.shape(0)[1] % (size * size) == 0,
                "the channels are no whole number of blocks");
  return unstacking(call, call.shape(0), size);
}

Rule space_to_depth(const Call& call) {
  const std::int64_t size = block_size_of(call);
  const Shape& image = call.shape(0);
  expect_shapes(image[2] % size == 0 && image[3] % size == 0,
                "the image is no whole number of blocks");
  const std::int64_t channels = element_count(Shape{image[1], size, size});
  Rule rule = unstacking(call, {image[0], channels, image[2] / size, image[3] / size}, size);
  std::swap(rule.inputs, rule.outputs);
  return rule;
}

// Any point of the grid may read any point of the image.
Rule grid_sample(const Call& call) {
  const Shape sizes = spatial_part(call.shape(0));
  const Shape& grid = call.shape(1);
  expect_shapes(grid.size() == call.shape(0).size() && grid[0] == call.shape(0)[0] &&
                    grid.back() == std::ssize(sizes),
                "the grid does not suit the image");
  Rule rule;
  const Rule::Operand points = rule.splittable(grid);
  rule.forbid_splitting(points.back());
  const Rule::Operand planes{points[0], rule.splittable(call.shape(0)[1])};
  rule.inputs = {with_whole_sizes(rule, planes, sizes), points};
  rule.outputs = {planes};
  rule.outputs[0].insert(rule.outputs[0].end(), points.begin() + 1, points.end() - 1);
  return rule;
}

Rule affine_grid(const Call& call) {
  const Shape image = call.list("size", 1);
  Shape sizes = spatial_part(image);
  const std::int64_t count = std::ssize(sizes);
  expect_shapes(call.shape(0) == Shape{image[0], count, count + 1},
                "the matrices do not suit the size");
  sizes.push_back(count);
  Rule rule = rule_from_signature("bRC->b", call.shapes(1));
  rule.outputs[0] = with_whole_sizes(rule, rule.outputs[0], sizes);
  return rule;
}

// A region may lie in any image of the batch.
Rule region_align(const Call& call) {
  Rule rule = rule_from_signature("BcHW,rP,r->rc", call.shapes(3));
  rule.outputs[0] = with_whole_sizes(
      rule, rule.outputs[0], {call.integer("output_height", 1), call.integer("output_width", 1)});
  return rule;
}

}  // namespace shardwright::rules
