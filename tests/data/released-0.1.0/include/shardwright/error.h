#pragma once

#include <stdexcept>

namespace shardwright {

// A fault in what the user gave us. The message names the place, the cause and the remedy.
// In a collective call every rank throws the same one.
class [[gnu::visibility("default")]] InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shardwright
