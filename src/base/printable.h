#pragma once

#include <string>
#include <string_view>

namespace shardwright {

// Names come from the user's files. This spells out their control characters, so that none can
// break a line or send commands to a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code >= ' ' && code != 0x7f) {
      result += character;
    } else {
      result += {'\\', 'x', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return result;
}

}  // namespace shardwright
