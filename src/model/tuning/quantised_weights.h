#pragma once

#include <string>

#include "model/graph/graph.h"
#include "shardwright/options.h"

// Weights that a checkpoint stores in fewer bits than the model's type. They keep that width only
// as long as they are not trained, since an update needs the wider type.
namespace shardwright {

inline bool stays_quantised(const Tensor& tensor, Phase phase) {
  return tensor.quantised && (tensor.is_frozen || phase == Phase::inference);
}

// Models are trained from wider copies of 8-bit or 4-bit floats, but integers are the result of a
// calibration that training would undo.
void freeze_integer_weights(Graph& graph);

bool has_quantised_weights(const Graph& graph);

// Tells the user what was assumed, given the graph as it is priced.
std::string quantisation_warning(const Graph& graph, Phase phase);

}  // namespace shardwright
