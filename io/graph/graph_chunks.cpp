#include "io/graph/graph_chunks.h"

#include "partition/mpi/share_out.h"

namespace shardwright {
namespace {

// What a chunk holds. Like layers share their forms and the text of their names, so a node takes
// about 40 bytes here.
struct ChunkPacket {
  ListPacket<Tensor> sources;
  ListPacket<NamedNode> nodes;
  Declarations::Packet declarations;
  std::vector<std::string> found_dimensions;
  std::optional<std::string> error;

  static auto fields(auto& self) {
    return std::tie(self.sources, self.nodes, self.declarations, self.found_dimensions, self.error);
  }
};

ChunkPacket read_packet(std::size_t chunk, const ChunkReader& read, DimensionBindings dimensions) {
  ChunkPacket packet;
  try {
    NamedGraph part;
    read(chunk, dimensions, part);
    packet.sources = part.sources.packet();
    packet.nodes = part.nodes.packet();
    packet.declarations = part.declarations.packet();
    for (const auto& [name, size] : dimensions.found()) packet.found_dimensions.push_back(name);
  } catch (const InputError& error) {
    packet.error = error.what();
  }
  return packet;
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
  const auto rank_count = static_cast<std::size_t>(ranks.size());
  const std::size_t turns = (std::min(chunk_count, kChunksInBatch) + rank_count - 1) / rank_count;
  for (std::size_t first = 0; first < chunk_count; first += turns * rank_count) {
    const std::vector<ChunkPacket> by_rank =
        share_out(turns * rank_count, ranks, [&](std::size_t index) {
          const std::size_t chunk = first + index % turns * rank_count + index / turns;
          return chunk < chunk_count ? read_packet(chunk, read, dimensions) : ChunkPacket();
        });
    for (std::size_t i = 0; i < by_rank.size(); ++i) {
      add_packet(by_rank[i % rank_count * turns + i / rank_count], dimensions, graph);
    }
  }
}

}  // namespace shardwright
