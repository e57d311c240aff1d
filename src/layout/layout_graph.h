#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/resharding.h"

namespace shardwright {

using LayoutId = std::uint32_t;

// All layouts of a tensor, and the steps that lead from one to another. It knows no prices, so
// tensors of many sizes can share one.
class LayoutGraph {
 public:
  struct Step {
    Collective collective = Collective::local;
    AxisSet axes = 0;
    LayoutId result = 0;
  };

  // `layouts` are all that the shape has. With `stays_even`, no step leads to an uneven one.
  LayoutGraph(std::vector<Layout> layouts, std::span<const std::int64_t> shape, const Mesh& mesh,
              bool stays_even);

  // Two shapes for which this is equal have the same graph.
  static std::vector<std::int64_t> key_of(std::span<const std::int64_t> shape, const Mesh& mesh,
                                          bool stays_even);

  std::span<const Layout> layouts() const { return layouts_; }
  LayoutId id_of(const Layout& layout) const { return ids_.at(layout); }
  // The steps from one layout are numbered from its first step up to that of the next layout.
  std::uint32_t first_step_from(LayoutId layout) const { return first_steps_[layout]; }
  const Step& step(std::uint32_t number) const { return steps_[number]; }
  std::size_t step_count() const { return steps_.size(); }

 private:
  std::vector<Layout> layouts_;
  boost::unordered_flat_map<Layout, LayoutId> ids_;
  std::vector<std::uint32_t> first_steps_{0};
  std::vector<Step> steps_;
};

}  // namespace shardwright
