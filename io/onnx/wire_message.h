#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <stdexcept>
#include <string>

namespace shardwright {

// A protobuf message whose schema we do not have, put together by its fields' numbers.
using Message = google::protobuf::UnknownFieldSet;

inline std::string encoded(const Message& message) {
  std::string bytes;
  if (!message.SerializeToString(&bytes))
    throw std::length_error("a message is too long for protobuf");
  return bytes;
}

}  // namespace shardwright
