#pragma once

#include <functional>

#include "model/import/named_graph.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

// Adds what one chunk of a file's list holds to an empty graph: sources, nodes without bodies, and
// declared shapes. Threads call it side by side, each with its own graph and bindings.
using ChunkReader =
    std::function<void(std::size_t chunk, DimensionBindings& dimensions, NamedGraph& part)>;

// Collective. Each rank reads the chunks of its ChunkShare, and all ranks add the results to
// `graph` in the file's order. All throw the InputError of the first chunk that has one.
void read_chunks(std::size_t chunk_count, const ChunkReader& read, const Communicator& ranks,
                 DimensionBindings& dimensions, NamedGraph& graph);

}  // namespace shardwright
