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
  // Returns `read(entry)` for each entry of a chunk. `key` names the list in messages.
  auto read_chunk(std::string_view key, std::size_t number, const auto& read) const {
    boost::json::monotonic_resource storage;
    const boost::json::array entries = chunk(number, &storage);
    return map_range(ChunkRange(number, size), [&](std::size_t index) {
      return read(JsonField(entries[index % kChunkLength], path_of_entry(key, index)));
    });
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
JsonDocument parse_json_document(InputFile& file, std::span<const std::string_view> long_lists,
                                 std::uint64_t most_bytes,
                                 JsonDialect dialect = JsonDialect::strict);

}  // namespace shardwright
