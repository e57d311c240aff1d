#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cost/step/analysis.h"

namespace shardwright {

// The places at which launchers cut a model: after the embedding, between the layers, and before
// the head. They state cuts as the number of layers in each part.
class LayerCuts {
 public:
  explicit LayerCuts(const Analysis& analysis);

  // The first block of the embedding, of each layer, and of the head.
  const std::vector<std::uint32_t>& starts() const { return starts_; }
  // False if the graph does not name its layers, or has so many that a block holds several.
  bool has_layers() const { return has_layers_; }
  std::int64_t layer_count() const { return std::ssize(starts_) - 2; }

  // Throws an InputError unless the parts have all layers, and each has something to run.
  std::vector<std::uint32_t> first_blocks_for(std::span<const std::int64_t> layers) const;
  // The reverse. It is empty if the cuts cannot be stated in layers.
  std::vector<std::int64_t> layers_for(std::span<const std::uint32_t> first_blocks) const;

 private:
  std::vector<std::uint32_t> starts_{0};
  bool has_layers_ = false;
};

}  // namespace shardwright
