#include "cost/strategies/pins.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "cost/limits.h"
#include "layout/layout_text.h"

namespace shardwright {

Pins::Pins(const std::vector<std::string>& texts, const Graph& graph, const Dataflow& dataflow,
           const Views& views, const Mesh& mesh)
    : graph_(graph), dataflow_(dataflow), views_(views), mesh_(mesh) {
  for (const std::string& text : texts) {
    try {
      add(text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--pin '{}': {}", text, error.what()));
    }
  }
}

void Pins::add(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos)
    throw InputError("write GLOB=LAYOUT, as in '*.weight=data+model,_'");
  const std::string glob = text.substr(0, equals);
  AxisSet taken = 0;
  const std::vector<AxisSet> dimensions = parse_dimensions(text.substr(equals + 1), mesh_, taken);
  bool has_match = false;
  std::vector<TensorId> misfits;
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    const Tensor& tensor = graph_.tensor(id);
    const TensorId root = dataflow_.root_of(id);
    const std::string name = graph_.name_of(id);
    const bool is_named = name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    if (!is_named || graph_.tensor(root).kind == TensorKind::constant) continue;
    if (suits_rank(dimensions, tensor.shape.size())) {
      by_root_[root] = {text, id, dimensions};
      has_match = true;
    } else {
      misfits.push_back(id);
    }
  }
  if (misfits.empty() && has_match) return;
  if (misfits.empty()) {
    throw InputError("it matches no weight, input or result; a plan file lists their names");
  }
  const std::string example = fmt::format("'{}' has the shape {}", graph_.name_of(misfits[0]),
                                          to_string(graph_.tensor(misfits[0]).shape));
  if (!has_match)
    throw InputError(example + "; write one entry for each dimension, with _ for whole");
  warnings_.push_back(fmt::format(
      "--pin '{}' skips {} of the tensors that it matches, for their number of dimensions: {}",
      text, misfits.size(), example));
}

std::vector<TensorId> Pins::roots() const {
  std::vector<TensorId> roots;
  roots.reserve(by_root_.size());
  for (const auto& entry : by_root_) roots.push_back(entry.first);
  return roots;
}

// Where a view takes a dimension apart, one contiguous cut may be impossible. In that case the
// pin's axes may split any of the dimension's parts.
std::vector<Layout> Pins::layouts_of(TensorId root, const Shape& sizes) const {
  const auto entry = by_root_.find(root);
  if (entry == by_root_.end()) return {};
  const Pin& pin = entry->second;
  const Tensor& tensor = graph_.tensor(pin.tensor);
  std::vector<Layout> contiguous;
  std::vector<Layout> others;
  const std::vector<Layout> layouts = all_layouts(sizes, mesh_, false, kMostCandidates);
  expect_few_candidates(layouts.size(), tensor.shape, mesh_);
  for (const Layout& layout : layouts) {
    const auto dimensions =
        parts_by_dimension(tensor.shape, views_.of(pin.tensor),
                           from_root(layout, dataflow_.alias_of(pin.tensor).root_dimensions));
    bool meets = true;
    bool is_contiguous = true;
    for (std::size_t i = 0; i < dimensions.size(); ++i) {
      AxisSet axes = 0;
      for (const SplitPart& part : dimensions[i]) axes |= part.axes;
      meets = meets && axes == pin.dimensions[i];
      is_contiguous = is_contiguous && merge_parts(dimensions[i], mesh_);
    }
    if (meets) (is_contiguous ? contiguous : others).push_back(layout);
  }
  if (!contiguous.empty()) return contiguous;
  if (!others.empty()) return others;
  throw InputError(fmt::format(
      "--pin '{}' cuts a dimension of '{}' {} into more pieces than it has elements; use fewer "
      "axes",
      pin.text, graph_.name_of(pin.tensor),
      to_string(sizes == views_.of(root) ? tensor.shape : sizes)));
}

}  // namespace shardwright
