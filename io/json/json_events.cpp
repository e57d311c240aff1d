#include "io/json/json_events.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

std::string cause_of(const JsonHandler::Error& error) {
  using Code = boost::json::error;
  if (error == Code::incomplete) return "the JSON is cut off; copy or export the file again";
  if (error == Code::too_deep) {
    return fmt::format("the JSON is nested more than {} deep; check that it is the right file",
                       kMostNesting);
  }
  if (error == Code::key_too_large || error == Code::string_too_large) {
    return fmt::format("this string is longer than {} MiB; shorten it", kMostFieldBytes >> 20);
  }
  return fmt::format("not valid JSON in UTF-8 ({}); correct it", error.message());
}

}  // namespace

void TextPosition::advance(std::string_view text) {
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    ++line;
    column = 1;
    text.remove_prefix(end + 1);
  }
  column += text.size();
}

InputError syntax_error(const JsonHandler::Error& error, const std::string& complaint,
                        const TextPosition& position) {
  return InputError{fmt::format("line {}, column {}: {}", position.line, position.column,
                                complaint.empty() ? cause_of(error) : complaint)};
}

}  // namespace shardwright
