#include "layout/mesh.h"

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <charconv>

#include "shardwright/error.h"

namespace shardwright {
namespace {

[[noreturn]] void reject(std::string_view mesh, std::string_view cause) {
  throw InputError(fmt::format(
      "mesh '{}': {}; write NAME=SIZE for each axis, as in data=32,model=8", mesh, cause));
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

Mesh::Axis parse_axis(std::string_view mesh, std::string_view text) {
  const std::size_t equals = text.find('=');
  if (text.empty()) reject(mesh, "an axis is empty");
  if (equals == std::string_view::npos) reject(mesh, fmt::format("'{}' has no '='", text));
  Mesh::Axis axis{std::string(trim(text.substr(0, equals)))};
  const std::string_view size = trim(text.substr(equals + 1));
  const auto [end, error] = std::from_chars(size.begin(), size.end(), axis.size);
  if (error != std::errc() || end != size.end()) {
    reject(mesh, fmt::format("the size of '{}' is '{}', not a number of devices", axis.name, size));
  }
  return axis;
}

}  // namespace

Mesh::Mesh(std::vector<Axis> axes) : axes_(std::move(axes)) {
  const auto fail = [&](const std::string& cause) { reject(to_string(), cause); };
  if (axes_.empty()) fail("it has no axes");
  if (axes_.size() > kMostAxes) fail(fmt::format("it has more than {} axes", kMostAxes));
  std::int64_t devices = 1;
  for (const Axis& axis : axes_) {
    if (axis.name.empty()) fail("an axis has no name");
    // A layout is written as "data+model,_".
    if (axis.name == "_" || axis.name.find_first_of("+, ") != std::string::npos) {
      fail(fmt::format("the name '{}' is '_' or holds '+', ',' or a space", axis.name));
    }
    if (std::ranges::count(axes_, axis.name, &Axis::name) > 1) {
      fail(fmt::format("two axes are named '{}'", axis.name));
    }
    if (axis.size < 1) fail(fmt::format("the size of '{}' is less than 1", axis.name));
    if (axis.size > kMostDevices / devices) {
      fail(fmt::format("it has more than {} devices", kMostDevices));
    }
    devices *= axis.size;
  }
}

Mesh Mesh::parse(std::string_view text) {
  std::vector<Axis> axes;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    axes.push_back(parse_axis(text, trim(text.substr(start, end - start))));
    start = end + 1;
  }
  return Mesh(std::move(axes));
}

std::int64_t Mesh::size_of(AxisSet axes) const {
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (contains(axes, axis)) size *= axes_[axis].size;
  }
  return size;
}

AxisSet Mesh::axes_above_one() const {
  AxisSet axes = 0;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis].size > 1) axes |= only(axis);
  }
  return axes;
}

std::vector<std::string> Mesh::names_of(AxisSet axes) const {
  std::vector<std::string> names;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (contains(axes, axis)) names.push_back(axes_[axis].name);
  }
  return names;
}

std::string Mesh::to_string() const {
  std::string text;
  for (const Axis& axis : axes_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", axis.name, axis.size);
  }
  return text;
}

bool is_named_like_pipeline(const Mesh::Axis& axis) {
  const std::string name = boost::to_lower_copy(axis.name);
  return axis.size > 1 && (name.starts_with("pp") || name.ends_with("pp") ||
                           boost::contains(name, "pipe") || boost::contains(name, "stage"));
}

}  // namespace shardwright
