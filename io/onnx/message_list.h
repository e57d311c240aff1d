#pragma once

#include <google/protobuf/message_lite.h>

#include <memory>
#include <string>
#include <vector>

#include "base/lazy_list.h"

namespace shardwright {

// Collects protobuf messages as their bytes, which take a fraction of the memory of parsed ones. A
// long list is compressed too.
class MessageList {
 public:
  void push_back(const google::protobuf::MessageLite& message);

  // Ends the list. All its messages must be `Message`s.
  template <class Message>
  LazyList<Message> finish() {
    end_chunk();
    const auto list = std::make_shared<const MessageList>(std::move(*this));
    const auto parse_chunk = [list](ChunkRange range) {
      const std::vector<std::string> texts = list->chunk(range.first / kChunkLength);
      std::vector<Message> messages(texts.size());
      for (std::size_t i = 0; i < texts.size(); ++i) parse(texts[i], messages[i]);
      return messages;
    };
    return {list->size_, parse_chunk};
  }

 private:
  static void parse(const std::string& bytes, google::protobuf::MessageLite& message);
  void end_chunk();
  std::vector<std::string> chunk(std::size_t number) const;

  std::size_t size_ = 0;
  std::vector<std::string> chunks_;
  std::vector<std::string> latest_;  // The messages that are in no chunk yet.
};

}  // namespace shardwright
