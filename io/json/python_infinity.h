#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace shardwright {

// Python writes an infinite number as the bare word Infinity, which is not JSON. This puts a huge
// number of the same length in its place, so errors keep their columns. Text may come in pieces.
class PythonInfinity {
 public:
  // The result lasts until the next call, and no longer than the piece.
  std::string_view operator()(std::string_view piece) {
    if (is_plain(piece)) {
      is_in_string_ ^= std::ranges::count(piece, '"') % 2 != 0;
      follows_number_ = is_digit(piece.back());
      return piece;
    }
    text_ = piece;
    for (char& letter : text_) letter = translate(letter);
    return text_;
  }

 private:
  static constexpr std::string_view kWord = "Infinity";
  static constexpr std::string_view kNumber = "1.00e308";

  static bool is_digit(unsigned char letter) { return std::isdigit(letter) != 0; }

  // Whether nothing in the piece is changed, and each quote in it opens or closes a string. Nearly
  // all pieces are so, and this is many times quicker than going letter by letter.
  bool is_plain(std::string_view piece) const {
    const auto has = [&](std::string_view text) { return piece.find(text) != piece.npos; };
    const std::string_view end = piece.substr(piece.size() - std::min(piece.size(), kWord.size()));
    return !piece.empty() && matched_ == 0 && !is_escaped_ && !has("\\") && !has(kWord) &&
           end.find(kWord[0]) == end.npos;
  }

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
    follows_number_ = is_digit(letter);
    return letter;
  }

  std::string text_;
  std::size_t matched_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool follows_number_ = false;
};

}  // namespace shardwright
