#include <fmt/format.h>

#include <cmath>

#include "base/numbers.h"
#include "io/json/json_events.h"
#include "io/json/json_list.h"
#include "io/json/json_printer.h"
#include "io/json/python_infinity.h"

// Builds a document from the parser's events. Boost's own builder can misread a number's last
// digit, and its value_stack drops the first of two equal keys before their values can be compared.
namespace shardwright {
namespace {

namespace json = boost::json;

// Collects a long list's entries as text, and packs each chunk when it is full.
class ListBuilder {
 public:
  explicit ListBuilder(ChunkShare share) : share_(share) {}

  bool wants_next() const { return share_.has_entry(list_.size); }
  void add(const json::value& entry) {
    text_ += text_.empty() ? '[' : ',';
    append_json_text(entry, text_);
    end_entry();
  }
  void end_entry() {
    if (++list_.size % kChunkLength == 0) end_chunk();
  }
  // Counts a key or a value that is not wanted, with the marks around it.
  void pass_over(std::size_t token_bytes) { saved_bytes_ += token_bytes + 4; }

  JsonList finish() {
    if (list_.size % kChunkLength != 0) end_chunk();
    return std::exchange(list_, {});
  }

  // About how many bytes of the text are not held.
  std::uint64_t saved_bytes() const { return saved_bytes_; }

 private:
  void end_chunk() {
    std::string& packed = list_.packed_chunks.emplace_back();
    if (text_.empty()) return;
    text_ += ']';
    packed = pack_text(text_);
    saved_bytes_ += text_.size() - std::min(packed.size(), text_.size());
    text_.clear();
  }

  ChunkShare share_;
  JsonList list_;
  std::string text_;
  std::uint64_t saved_bytes_ = 0;
};

class DocumentBuilder : public JsonHandler {
 public:
  DocumentBuilder(std::span<const std::string_view> long_lists, ChunkShare share,
                  json::storage_ptr storage)
      : long_lists_(long_lists), storage_(std::move(storage)), long_list_(share) {}

  JsonDocument release() { return {std::move(values_.back()), std::move(lists_)}; }
  std::uint64_t saved_bytes() const { return long_list_.saved_bytes(); }

  bool on_object_begin(Error& /*error*/) {
    ++depth_;
    return true;
  }
  bool on_object_end(std::size_t size, Error& error) {
    --depth_;
    if (is_skipping_) return skip_value();
    json::object object(size, storage_);
    for (std::size_t back = size; back > 0; --back) {
      const std::string& key = *(keys_.end() - back);
      json::value& value = *(values_.end() - back);
      const auto [member, is_new] = object.emplace(key, nullptr);
      const bool is_other_list = depth_ == 0 && key == twice_given_list_;
      if (!is_new && (member->value() != value || is_other_list)) {
        return refuse(
            fmt::format("the object that ends here gives \"{}\" two values; keep one", key), error);
      }
      member->value() = std::move(value);
    }
    keys_.resize(keys_.size() - size);
    values_.resize(values_.size() - size);
    return add(std::move(object));
  }
  bool on_array_begin(Error& /*error*/) {
    if (++depth_ == kDepthOfLongLists) {
      is_in_long_list_ = !keys_.empty() && std::ranges::count(long_lists_, keys_.back()) > 0;
    }
    return true;
  }
  bool on_array_end(std::size_t size, Error& /*error*/) {
    if (depth_-- == kDepthOfLongLists && std::exchange(is_in_long_list_, false)) {
      return end_long_list();
    }
    if (is_skipping_) return skip_value();
    json::array array(std::move_iterator(values_.end() - size), std::move_iterator(values_.end()),
                      storage_);
    values_.resize(values_.size() - size);
    return add(std::move(array));
  }
  bool on_key(Text end, std::size_t size, Error& /*error*/) {
    if (is_skipping_) return skip_token(size);
    keys_.push_back(whole_token(end));
    return true;
  }
  bool on_string(Text end, std::size_t size, Error& /*error*/) {
    if (is_skipping_) return skip_value(size);
    return add(json::string(whole_token(end), storage_));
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
  static constexpr int kDepthOfLongLists = 2;

  bool is_at_entry() const { return is_in_long_list_ && depth_ == kDepthOfLongLists; }

  bool add(auto value) {
    if (is_skipping_) return skip_value();
    drop_token();
    values_.emplace_back(std::move(value));
    if (is_at_entry()) {
      long_list_.add(values_.back());
      values_.pop_back();
      is_skipping_ = !long_list_.wants_next();
    }
    return true;
  }

  bool skip_token(std::size_t bytes) {
    drop_token();
    long_list_.pass_over(bytes);
    return true;
  }

  bool skip_value(std::size_t bytes = 0) {
    if (is_at_entry()) {
      long_list_.end_entry();
      is_skipping_ = !long_list_.wants_next();
    }
    return skip_token(bytes);
  }

  bool end_long_list() {
    is_skipping_ = false;
    JsonList list = long_list_.finish();
    if (const auto earlier = lists_.find(keys_.back());
        earlier != lists_.end() && earlier->second != list) {
      twice_given_list_ = keys_.back();
    }
    lists_[keys_.back()] = std::move(list);
    return add(json::array());
  }

  std::span<const std::string_view> long_lists_;
  json::storage_ptr storage_;
  int depth_ = 0;  // How many lists and objects are open.
  bool is_in_long_list_ = false;
  bool is_skipping_ = false;  // The entry of a long list that is open, or next, is not wanted.
  ListBuilder long_list_;
  JsonLists lists_;
  std::optional<std::string> twice_given_list_;

  // The values and keys read so far in the lists and objects that are still open.
  std::vector<json::value> values_;
  std::vector<std::string> keys_;
};

template <class Translate = std::identity>
JsonDocument build_document(InputFile& file, std::span<const std::string_view> long_lists,
                            std::uint64_t most_bytes, bool allows_any_bytes, ChunkShare share,
                            const json::storage_ptr& storage = {}) {
  const auto watch = [&](const DocumentBuilder& builder) {
    const std::uint64_t read = file.bytes_read();
    file.expect_in_proportion(read);
    file.expect_room_for(read - std::min(builder.saved_bytes(), read), most_bytes);
  };
  return parse_events<DocumentBuilder, Translate>(file, watch, allows_any_bytes, long_lists, share,
                                                  storage)
      .release();
}

}  // namespace

JsonDocument parse_json_document(InputFile& file, std::span<const std::string_view> long_lists,
                                 std::uint64_t most_bytes, JsonDialect dialect, ChunkShare share) {
  if (file.peek().empty()) throw InputError("the file is empty; copy or export it again");
  if (dialect == JsonDialect::python)
    return build_document<PythonInfinity>(file, long_lists, most_bytes, false, share);
  return build_document(file, long_lists, most_bytes, false, share);
}

json::value parse_json(InputFile& file, std::uint64_t most_bytes, JsonDialect dialect) {
  return parse_json_document(file, {}, most_bytes, dialect).outline;
}

json::value parse_json(std::string_view text, const json::storage_ptr& storage) {
  InputFile file(view_bytes(text));
  return build_document(file, {}, text.size(), true, {}, storage).outline;
}

}  // namespace shardwright
