#pragma once

#include <google/protobuf/message_lite.h>

#include <string>
#include <vector>

#include "base/lazy_list.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

// Protobuf messages as their bytes, which take a fraction of the memory of parsed ones. A long list
// is compressed too. It holds only the chunks of one ChunkShare, and counts the other messages.
class MessageList {
 public:
  explicit MessageList(ChunkShare share) : share_(share) {}

  std::size_t size() const { return size_; }
  std::size_t chunk_count() const { return chunk_count_of(size_); }
  // All the list's messages must be `Message`s.
  template <class Message>
  std::vector<Message> chunk(std::size_t number) const {
    const std::vector<std::string> texts = texts_of(number);
    std::vector<Message> messages(texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i) parse(texts[i], messages[i]);
    return messages;
  }

  bool wants_next() const { return share_.has_entry(size_); }
  void push_back(const google::protobuf::MessageLite& message);
  // Counts a message that is not wanted.
  void pass_over();
  // Call this after the last message.
  void finish();
  // Collective. Gets the chunks that the other ranks hold.
  void gather(const Communicator& ranks);

 private:
  static void parse(const std::string& bytes, google::protobuf::MessageLite& message);
  void end_chunk();
  std::vector<std::string> texts_of(std::size_t chunk) const;

  ChunkShare share_;
  std::size_t size_ = 0;
  std::vector<std::string> chunks_;  // Empty for a chunk outside the share.
  std::vector<std::string> latest_;  // The messages that are in no chunk yet.
};

}  // namespace shardwright
