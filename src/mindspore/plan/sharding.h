#pragma once

#include <span>

#include "mindspore/model/model.h"
#include "plan/sharding.h"

// Translates between the nodes' strategies under MindSpore's model and a plan's named layouts.
namespace shardwright::mindspore {

// The layout in which a tensor is stored or produced. A tensor that no node holds lies as its only
// reader wants it, or else whole.
GridLayout layout_at_rest(const Model& model, std::span<const Strategy> strategies,
                          TensorId tensor);

Sharding describe_sharding(const Model& model, std::span<const Strategy> strategies);
std::vector<Strategy> recognise_sharding(const Model& model, const Sharding& sharding);

}  // namespace shardwright::mindspore
