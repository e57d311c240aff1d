#pragma once

#include <boost/json/array.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/lazy_list.h"
#include "io/json/json.h"

namespace shardwright {

// A JSON list that may have millions of entries. It holds each chunk of them as compressed text,
// which takes about a hundredth of the memory of parsed values.
struct JsonList {
  std::size_t size = 0;
  std::vector<std::string> packed_chunks;

  // Throws an InputError if the chunk is damaged. Parsing into a monotonic `storage` saves a heap
  // allocation for each part.
  boost::json::array chunk(std::size_t number, const boost::json::storage_ptr& storage = {}) const;
  // Calls `visit(entry)` for each entry of a chunk. `key` names the list in messages.
  void for_each_in_chunk(std::string_view key, std::size_t number, const auto& visit) const {
    boost::json::monotonic_resource storage;
    std::size_t index = number * kChunkLength;
    for (const boost::json::value& entry : chunk(number, &storage)) {
      visit(JsonField(entry, path_of_entry(key, index++)));
    }
  }
  // The same, and returns the results.
  auto read_chunk(std::string_view key, std::size_t number, const auto& read) const {
    std::vector<std::invoke_result_t<decltype(read), const JsonField&>> results;
    results.reserve(std::min(size, kChunkLength));
    for_each_in_chunk(key, number, [&](const JsonField& entry) { results.push_back(read(entry)); });
    return results;
  }
  static std::string path_of_entry(std::string_view key, std::size_t index);

  bool operator==(const JsonList&) const = default;
  static auto fields(auto& self) { return std::tie(self.size, self.packed_chunks); }
};

using JsonLists = std::map<std::string, JsonList, std::less<>>;  // By key.

// A text as one zlib stream, and back. Unpacking throws an InputError if it is damaged.
std::string pack_text(std::string_view text);
std::string unpack_text(std::string_view packed);

// A document whose long lists are kept apart. Each is a member of the outermost object, where it
// is left as an empty list.
struct JsonDocument {
  boost::json::value outline;
  JsonLists lists;

  // Throws an InputError if the member is missing or no list.
  const JsonList& list(std::string_view key) const;
};

// Like parse_json, with the lists of these keys kept apart. `most_bytes` limits what is held.
// Their chunks outside `share` are checked for their syntax alone, and are left empty.
JsonDocument parse_json_document(InputFile& file, std::span<const std::string_view> long_lists,
                                 std::uint64_t most_bytes,
                                 JsonDialect dialect = JsonDialect::strict, ChunkShare share = {});

}  // namespace shardwright
