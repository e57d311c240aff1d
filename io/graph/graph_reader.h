#pragma once

#include "io/json/json.h"
#include "model/import/named_graph.h"

namespace shardwright {

// Graph JSON: the lists "tensors" and "operators", as docs/inputs.md describes them.
NamedGraph read_graph_json(const JsonField& document, DimensionBindings& dimensions);

}  // namespace shardwright
