#include "io/onnx/message_list.h"

#include <google/protobuf/io/coded_stream.h>

#include <utility>

#include "base/pack.h"
#include "io/json/json_list.h"
#include "io/limits.h"

namespace shardwright {
namespace {

// An everyday model has no more, and is spared the time.
constexpr std::size_t kUncompressedChunks = 32;

struct NumberedChunk {
  std::size_t number = 0;
  std::string bytes;

  static auto fields(auto& self) { return std::tie(self.number, self.bytes); }
};

}  // namespace

void MessageList::push_back(const google::protobuf::MessageLite& message) {
  latest_.push_back(message.SerializeAsString());
  pass_over();
}

void MessageList::pass_over() {
  if (++size_ % kChunkLength == 0) end_chunk();
}

void MessageList::finish() {
  if (size_ % kChunkLength != 0) end_chunk();
}

void MessageList::gather(const Communicator& ranks) {
  if (share_.reader_count == 1) return;
  std::vector<NumberedChunk> own;
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    if (share_.has_turn_at(i)) own.push_back({i, std::move(chunks_[i])});
  }
  for (NumberedChunk& chunk : ranks.all_gather(std::move(own))) {
    chunks_[chunk.number] = std::move(chunk.bytes);
  }
  share_ = {};
}

void MessageList::end_chunk() {
  if (latest_.empty()) {
    chunks_.emplace_back();
    return;
  }
  Buffer bytes;
  pack(std::exchange(latest_, {}), bytes);
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  chunks_.push_back(chunks_.size() < kUncompressedChunks ? std::string(text) : pack_text(text));
}

std::vector<std::string> MessageList::texts_of(std::size_t chunk) const {
  const std::string text =
      chunk < kUncompressedChunks ? chunks_[chunk] : unpack_text(chunks_[chunk]);
  std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  std::vector<std::string> messages;
  unpack(bytes, messages);
  return messages;
}

void MessageList::parse(const std::string& bytes, google::protobuf::MessageLite& message) {
  // Protobuf limits the depth of a message, and each subgraph is three levels.
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(4 * kMostNesting);
  if (!message.ParseFromCodedStream(&stream)) throw InputError("it is damaged; export it again");
}

}  // namespace shardwright
