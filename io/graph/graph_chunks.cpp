#include "io/graph/graph_chunks.h"

#include <tbb/parallel_for_each.h>

#include <algorithm>

#include "base/lazy_list.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// What a chunk holds. Like layers share their forms and the text of their names, so a node takes
// about 40 bytes here.
struct ChunkPacket {
  std::size_t chunk = 0;
  ListPacket<Tensor> sources;
  ListPacket<NamedNode> nodes;
  Declarations::Packet declarations;
  std::vector<std::string> found_dimensions;
  std::optional<std::string> error;

  static auto fields(auto& self) {
    return std::tie(self.chunk, self.sources, self.nodes, self.declarations, self.found_dimensions,
                    self.error);
  }
};

void fill(ChunkPacket& packet, const ChunkReader& read, DimensionBindings dimensions) {
  try {
    NamedGraph part;
    read(packet.chunk, dimensions, part);
    packet.sources = part.sources.packet();
    packet.nodes = part.nodes.packet();
    packet.declarations = part.declarations.packet();
    for (const auto& [name, size] : dimensions.found()) packet.found_dimensions.push_back(name);
  } catch (const InputError& error) {
    packet.error = error.what();
  }
}

void add_packet(const ChunkPacket& packet, DimensionBindings& dimensions, NamedGraph& graph) {
  if (packet.error) throw InputError(*packet.error);
  graph.sources.append(packet.sources);
  graph.nodes.append(packet.nodes);
  graph.declarations.add_all(packet.declarations);
  for (const std::string& name : packet.found_dimensions) dimensions.find(name);
}

}  // namespace

// The chunks go in batches, so that no rank holds the packets of all. A batch is rounded up so that
// all ranks have equally many turns in it, and a rank's threads share out its turns.
void read_chunks(std::size_t chunk_count, const ChunkReader& read, const Communicator& ranks,
                 DimensionBindings& dimensions, NamedGraph& graph) {
  constexpr std::size_t kChunksInBatch = 64;
  const ChunkShare share{static_cast<std::size_t>(ranks.rank()),
                         static_cast<std::size_t>(ranks.size())};
  const std::size_t batch_length =
      (kChunksInBatch + share.reader_count - 1) / share.reader_count * share.reader_count;
  for (std::size_t first = 0; first < chunk_count; first += batch_length) {
    std::vector<ChunkPacket> packets;
    for (std::size_t chunk = first; chunk < std::min(first + batch_length, chunk_count); ++chunk) {
      if (share.has_turn_at(chunk)) packets.emplace_back().chunk = chunk;
    }
    tbb::parallel_for_each(packets, [&](ChunkPacket& packet) { fill(packet, read, dimensions); });
    packets = ranks.all_gather(std::move(packets));
    std::ranges::sort(packets, {}, &ChunkPacket::chunk);
    for (const ChunkPacket& packet : packets) add_packet(packet, dimensions, graph);
  }
}

}  // namespace shardwright
