#pragma once

#include "hardware/network.h"
#include "planner/launch/layer_loads.h"
#include "planner/launch/schedule_facts.h"
#include "planner/pipeline/cut_moves.h"

namespace shardwright {

// The loads of a recipe on its stages, whatever the schedule. Here a block of Cuts is an entry of
// the loads: the embedding, a layer or the head.
class LayerPipeline {
 public:
  // The deployment gives the cluster, the stack and the memory limit, and must outlive it.
  LayerPipeline(LayerLoads loads, std::int64_t stage_devices, std::uint32_t stages,
                const Deployment& deployment);

  const std::vector<LayerLoad>& layers() const { return loads_.layers; }
  const Load& total() const { return loads_before_.back(); }
  double memory_limit() const { return static_cast<double>(deployment_.memory_limit); }
  // What the head's stage has beside its parts.
  Load copies_for(const ScheduleFacts& facts) const;

  Load load_of(std::uint32_t first, std::uint32_t end) const;
  double seconds_of(std::uint32_t first, std::uint32_t end) const {
    return seconds_before_[end] - seconds_before_[first];
  }
  // What it costs to bring the input of a part's first layer from one stage to another.
  Totals receiving(std::uint32_t layer, std::uint32_t from_stage, std::uint32_t to_stage) const;
  // No part that gets its input from another stage spends less on it.
  const Totals& least_receiving() const { return least_receiving_; }

  // The layers between the embedding and the head are mostly alike. So many of them need at least
  // the usual load, and all at least the least.
  const LayerLoad& usual_layer() const { return usual_; }
  std::int64_t usual_count() const { return usual_count_; }
  const LayerLoad& least_layer() const { return least_; }

  // No cuts make a step shorter, or fit if this is infinite. It counts no bubble.
  double least_seconds(std::int64_t micro_batches) const;

 private:
  void compare_layers();
  void find_least_receiving();

  LayerLoads loads_;
  const Deployment& deployment_;
  std::uint32_t stages_;
  Network network_;
  std::vector<Load> loads_before_{1};
  std::vector<double> seconds_before_{0};
  LayerLoad usual_;
  LayerLoad least_;
  std::int64_t usual_count_ = 0;
  Totals least_receiving_;
};

}  // namespace shardwright
