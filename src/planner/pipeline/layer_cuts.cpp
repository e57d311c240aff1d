#include "planner/pipeline/layer_cuts.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "shardwright/error.h"

namespace shardwright {

LayerCuts::LayerCuts(const Analysis& analysis) {
  const std::vector<NodeId>& blocks = analysis.block_starts();
  std::set<Layer> layers;
  bool follows_layer = false;
  for (std::uint32_t block = 0; block + 1 < blocks.size(); ++block) {
    bool is_layer = false;
    for (NodeId kernel = blocks[block]; kernel < blocks[block + 1]; ++kernel) {
      const std::optional<Layer> layer = analysis.layer_of(kernel);
      if (layer) layers.insert(*layer);
      is_layer = is_layer || layer;
    }
    if (block > 0 && (is_layer || follows_layer)) starts_.push_back(block);
    follows_layer = is_layer;
  }
  has_layers_ = !layers.empty() && std::ssize(layers) == layer_count();
}

std::vector<std::uint32_t> LayerCuts::first_blocks_for(std::span<const std::int64_t> layers) const {
  if (!has_layers_) throw InputError("the model cannot be cut after each layer; leave out layers");
  if (const std::int64_t sum = std::reduce(layers.begin(), layers.end()); sum != layer_count()) {
    throw InputError(fmt::format("the parts have {} layers, but the model has {}; make them agree",
                                 sum, layer_count()));
  }
  std::vector<std::uint32_t> first_blocks{0};
  std::int64_t placed = 0;
  for (const std::int64_t count : layers.first(layers.size() - 1)) {
    if (count == 0 && first_blocks.size() > 1) {
      throw InputError("only the first and the last part can do without a layer; give each one");
    }
    placed += count;
    first_blocks.push_back(starts_[1 + placed]);
  }
  return first_blocks;
}

std::vector<std::int64_t> LayerCuts::layers_for(std::span<const std::uint32_t> first_blocks) const {
  std::vector<std::int64_t> layers;
  std::int64_t placed = 0;
  for (const std::uint32_t block : first_blocks.subspan(1)) {
    const auto start = std::ranges::find(starts_, block);
    if (!has_layers_ || start == starts_.end()) return {};
    layers.push_back(start - starts_.begin() - 1 - placed);
    placed += layers.back();
  }
  layers.push_back(layer_count() - placed);
  return layers;
}

}  // namespace shardwright
