#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace shardwright {

// Python writes an infinite number as the bare word Infinity, which is not JSON. This puts a huge
// number of the same length in its place, so errors keep their columns. Text may come in pieces.
class PythonInfinity {
 public:
  // The result lasts until the next call.
  std::string_view operator()(std::string_view piece) {
    text_ = piece;
    for (char& letter : text_) letter = translate(letter);
    return text_;
  }

 private:
  static constexpr std::string_view kWord = "Infinity";
  static constexpr std::string_view kNumber = "1.00e308";

  char translate(char letter) {
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || letter != '"';
      is_escaped_ = !is_escaped_ && letter == '\\';
      return letter;
    }
    if (matched_ > 0 || (letter == kWord[0] && !follows_number_)) {
      // No JSON has a question mark outside its strings, so the parser refuses any other word.
      const char result = letter == kWord[matched_] ? kNumber[matched_] : '?';
      matched_ = (matched_ + 1) % kWord.size();
      return result;
    }
    is_in_string_ = letter == '"';
    follows_number_ = std::isdigit(static_cast<unsigned char>(letter)) != 0;
    return letter;
  }

  std::string text_;
  std::size_t matched_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool follows_number_ = false;
};

}  // namespace shardwright
