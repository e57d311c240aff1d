#include <fmt/format.h>

#include <cmath>

#include "base/numbers.h"
#include "io/json/json.h"
#include "io/json/json_events.h"
#include "io/json/python_infinity.h"

// Builds a document from the parser's events. Boost's own builder can misread a number's last
// digit, and its value_stack drops the first of two equal keys before their values can be compared.
namespace shardwright {
namespace {

namespace json = boost::json;

class DocumentBuilder : public JsonHandler {
 public:
  json::value release() { return std::move(values_.back()); }

  static bool on_object_begin(Error& /*error*/) { return true; }
  bool on_object_end(std::size_t size, Error& error) {
    json::object object(size);
    for (std::size_t back = size; back > 0; --back) {
      const std::string& key = *(keys_.end() - back);
      json::value& value = *(values_.end() - back);
      const auto [member, is_new] = object.emplace(key, nullptr);
      if (!is_new && member->value() != value) {
        return refuse(
            fmt::format("the object that ends here gives \"{}\" two values; keep one", key), error);
      }
      member->value() = std::move(value);
    }
    keys_.resize(keys_.size() - size);
    values_.resize(values_.size() - size);
    return add(std::move(object));
  }
  static bool on_array_begin(Error& /*error*/) { return true; }
  bool on_array_end(std::size_t size, Error& /*error*/) {
    json::array array(std::move_iterator(values_.end() - size), std::move_iterator(values_.end()));
    values_.resize(values_.size() - size);
    return add(std::move(array));
  }
  bool on_key(Text end, std::size_t /*size*/, Error& /*error*/) {
    keys_.push_back(whole_token(end));
    return true;
  }
  bool on_string(Text end, std::size_t /*size*/, Error& /*error*/) {
    return add(json::string(whole_token(end)));
  }
  bool on_int64(std::int64_t value, Text /*end*/, Error& /*error*/) { return add(value); }
  bool on_uint64(std::uint64_t value, Text /*end*/, Error& /*error*/) { return add(value); }
  bool on_double(double roughly, Text end, Error& /*error*/) {
    const std::string text = whole_token(end);
    const double real = parse_real_number(text).value_or(roughly);
    const auto whole = real == std::floor(real) ? parse_whole_number(text) : std::nullopt;
    return whole ? add(*whole) : add(real);
  }
  bool on_bool(bool value, Error& /*error*/) { return add(value); }
  bool on_null(Error& /*error*/) { return add(nullptr); }

 private:
  bool add(auto value) {
    drop_token();
    values_.emplace_back(std::move(value));
    return true;
  }

  // The values and keys read so far in the lists and objects that are still open.
  std::vector<json::value> values_;
  std::vector<std::string> keys_;
};

template <class Translate = std::identity>
json::value build_document(InputFile& file, std::uint64_t most_bytes, bool allows_any_bytes) {
  const auto watch = [&](const DocumentBuilder&) {
    file.expect_room_for(file.bytes_read(), most_bytes);
  };
  return parse_events<DocumentBuilder, Translate>(file, watch, allows_any_bytes).release();
}

}  // namespace

json::value parse_json(InputFile& file, std::uint64_t most_bytes, JsonDialect dialect) {
  if (file.peek().empty()) throw InputError("the file is empty; copy or export it again");
  if (dialect == JsonDialect::python)
    return build_document<PythonInfinity>(file, most_bytes, false);
  return build_document(file, most_bytes, false);
}

json::value parse_json(std::string_view text) {
  InputFile file(view_bytes(text));
  return build_document(file, text.size(), true);
}

}  // namespace shardwright
