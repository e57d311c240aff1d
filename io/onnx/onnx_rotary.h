#pragma once

#include "model/import/named_graph.h"

namespace shardwright {

// Makes constants of the parameters that are tables of a rotary embedding's cosines and sines.
// Their values may lie in another file, so they are known by their use.
void settle_rotary_tables(NamedGraph& graph);

}  // namespace shardwright
