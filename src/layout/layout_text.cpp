#include "layout/layout_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "shardwright/error.h"

namespace shardwright {

std::vector<std::string> split_list(const std::string& text, const char* separators) {
  const std::string inner = boost::trim_copy_if(text, boost::is_any_of("[]() "));
  std::vector<std::string> words;
  if (!inner.empty()) boost::split(words, inner, boost::is_any_of(separators));
  for (std::string& word : words) boost::trim(word);
  return words;
}

AxisSet parse_axes(const std::string& text, const Mesh& mesh, AxisSet& taken, bool is_ordered) {
  AxisSet axes = 0;
  for (const std::string& name : split_list(text == "_" ? "" : text, "+,")) {
    const auto axis = std::ranges::find(mesh.axes(), name, &Mesh::Axis::name);
    if (axis == mesh.axes().end()) {
      throw InputError(fmt::format("the mesh has no axis '{}'; use {} or _", name,
                                   fmt::join(mesh.names_of(~AxisSet{0}), ", ")));
    }
    const AxisSet bit = only(axis - mesh.axes().begin());
    if ((taken & bit) != 0) throw InputError(fmt::format("'{}' is used twice; use it once", name));
    if (is_ordered && !are_minor_to(bit, axes)) {
      throw InputError("axes split a dimension in the mesh's order; write them in that order");
    }
    taken |= bit;
    axes |= bit;
  }
  return axes & mesh.axes_above_one();
}

std::vector<AxisSet> parse_dimensions(const std::string& text, const Mesh& mesh, AxisSet& taken) {
  std::vector<AxisSet> dimensions;
  for (const std::string& axes : split_list(text, ",")) {
    dimensions.push_back(parse_axes(axes, mesh, taken, true));
  }
  return dimensions;
}

}  // namespace shardwright
