#pragma once

#include <span>

#include "mindspore/model/model.h"
#include "plan/sharding.h"

// Between the strategies of the nodes of MindSpore's model and their description by name.
namespace shardwright::mindspore {

// Where a tensor is stored or produced. One without a node lies as its reader wants it, or whole.
GridLayout layout_at_rest(const Model& model, std::span<const Strategy> strategies,
                          TensorId tensor);

Sharding describe_sharding(const Model& model, std::span<const Strategy> strategies);
std::vector<Strategy> recognise_sharding(const Model& model, const Sharding& sharding);

}  // namespace shardwright::mindspore
