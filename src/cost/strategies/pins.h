#pragma once

#include <map>
#include <string>
#include <vector>

#include "cost/step/dataflow.h"

namespace shardwright {

// The layouts that a user has fixed, each as "GLOB=data+model,_". Of two that match, the later
// holds.
class Pins {
 public:
  // Throws an InputError for one that is malformed, or that matches nothing.
  Pins(const std::vector<std::string>& texts, const Graph& graph, const Dataflow& dataflow,
       const Views& views, const Mesh& mesh);

  bool holds(TensorId root) const { return by_root_.contains(root); }
  // Those of the root's view that meet its pin, if the view has these sizes; none without a pin.
  // Throws an InputError if none does.
  std::vector<Layout> layouts_of(TensorId root, const Shape& sizes) const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Pin {
    std::string text;
    TensorId tensor = 0;  // The root, or a transposed form of it.
    std::vector<AxisSet> dimensions;
  };

  void add(const std::string& text);

  const Graph& graph_;
  const Dataflow& dataflow_;
  const Views& views_;
  const Mesh& mesh_;
  std::map<TensorId, Pin> by_root_;
  std::vector<std::string> warnings_;
};

}  // namespace shardwright
