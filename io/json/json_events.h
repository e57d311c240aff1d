#pragma once

#include <boost/json/basic_parser_impl.hpp>
#include <functional>
#include <string>
#include <utility>

#include "io/limits.h"
#include "io/stream/input_file.h"

// JSON as a stream of events, for the readers that build something from it.
namespace shardwright {

// A file is parsed in pieces, and this joins a token that the end of a piece has cut in two. A
// handler derives from it and adds the other events. Boost.JSON fixes the names and signatures.
class JsonHandler {
 public:
  static constexpr std::size_t max_object_size = boost::json::object::max_size();
  static constexpr std::size_t max_array_size = boost::json::array::max_size();
  static constexpr std::size_t max_key_size = kMostFieldBytes;
  static constexpr std::size_t max_string_size = kMostFieldBytes;
  using Error = boost::system::error_code;
  using Text = boost::json::string_view;

  bool on_key_part(Text part, std::size_t /*size*/, Error& /*error*/) { return keep(part); }
  bool on_string_part(Text part, std::size_t /*size*/, Error& /*error*/) { return keep(part); }
  bool on_number_part(Text part, Error& error) {
    constexpr std::size_t kLongestNumber = 1000;
    return start_.size() > kLongestNumber ? refuse("this number is too long; correct it", error)
                                          : keep(part);
  }
  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*part*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*part*/, Error& /*error*/) { return true; }

  const std::string& complaint() const { return complaint_; }

 protected:
  // A handler must call one of these two at the end of every key, string and number.
  std::string whole_token(Text end) {
    return std::exchange(start_, {}).append(end.data(), end.size());
  }
  void drop_token() { start_.clear(); }

  // Ends the parse, with an error that says where.
  bool refuse(std::string complaint, Error& error) {
    complaint_ = std::move(complaint);
    error = boost::json::error::syntax;
    return false;
  }

 private:
  bool keep(Text part) {
    start_.append(part.data(), part.size());
    return true;
  }

  std::string start_;
  std::string complaint_;
};

struct TextPosition {
  std::size_t line = 1;
  std::size_t column = 1;

  void advance(std::string_view text);
};

InputError syntax_error(const JsonHandler::Error& error, const std::string& complaint,
                        const TextPosition& position);

// Parses the rest of the file. After each piece, it calls `watch(parser.handler())`. The parser
// sees what a `Translate` makes of each piece.
template <class Handler, class Translate = std::identity>
Handler parse_events(InputFile& file, const auto& watch, bool allows_any_bytes = false,
                     const auto&... handler_arguments) {
  Translate translate;
  boost::json::parse_options options;
  options.max_depth = kMostNesting;
  options.allow_invalid_utf8 = allows_any_bytes;
  boost::json::basic_parser<Handler> parser(options, handler_arguments...);
  TextPosition position;
  for (bool more = true; more;) {
    const std::string_view text = translate(file.next());
    more = !text.empty();
    JsonHandler::Error error;
    std::size_t used = 0;
    if (!parser.done()) used = parser.write_some(more, more ? text.data() : "", text.size(), error);
    if (error && !more)
      error = boost::json::error::incomplete;  // Boost calls half a `true` a syntax error.
    if (!error && text.find_first_not_of(" \t\r\n", used) != std::string_view::npos) {
      error = boost::json::error::extra_data;
    }
    position.advance(error ? text.substr(0, used) : text);
    if (error) throw syntax_error(error, parser.handler().complaint(), position);
    watch(parser.handler());
  }
  return std::move(parser.handler());
}

}  // namespace shardwright
