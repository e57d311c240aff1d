#pragma once

#include <map>
#include <string>
#include <vector>

#include "cost/step/dataflow.h"

namespace shardwright {

// The layouts that a user has fixed, each written as "GLOB=data+model,_". If two pins match a
// tensor, the later one wins.
class Pins {
 public:
  // Throws an InputError for a pin that is malformed or matches nothing.
  Pins(const std::vector<std::string>& texts, const Graph& graph, const Dataflow& dataflow,
       const Views& views, const Mesh& mesh);

  bool has(TensorId root) const { return by_root_.contains(root); }
  // The pinned tensors, in rising order.
  std::vector<TensorId> roots() const;
  // The layouts that meet the root's pin if its view has these sizes. The list is empty if the root
  // has no pin. Throws an InputError if no layout meets the pin.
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
