#pragma once

#include <array>

#include "io/json/json_list.h"
#include "model/import/named_graph.h"

namespace shardwright {

inline constexpr std::array<std::string_view, 2> kLongListsOfGraph{"tensors", "operators"};

// Graph JSON: the lists "tensors" and "operators", as docs/inputs.md describes them. Collective.
// The document needs only the chunks of this rank's ChunkShare.
NamedGraph read_graph_json(const JsonDocument& document, DimensionBindings& dimensions,
                           const Communicator& ranks);

}  // namespace shardwright
