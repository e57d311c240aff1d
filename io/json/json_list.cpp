#include "io/json/json_list.h"

#include <fmt/format.h>

#define ZLIB_CONST
#include <zlib.h>

#include "io/limits.h"

namespace shardwright {

std::string pack_text(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::bad_alloc();
  }
  return packed.substr(0, size);
}

std::string unpack_text(std::string_view packed) {
  constexpr std::uint64_t kUsualExpansion = 64;
  for (std::uint64_t room = kUsualExpansion * (packed.size() + 1);; room *= 2) {
    std::string text(std::min(room, kMostDocumentBytes), '\0');
    uLongf size = text.size();
    const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                  reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    if (status == Z_OK) {
      text.resize(size);
      return text;
    }
    if (status != Z_BUF_ERROR || room >= kMostDocumentBytes) {
      throw InputError("a compressed part of it is damaged; copy the file again");
    }
  }
}

boost::json::array JsonList::chunk(std::size_t number,
                                   const boost::json::storage_ptr& storage) const {
  boost::json::value entries = parse_json(unpack_text(packed_chunks[number]), storage);
  const ChunkRange range(number, size);
  if (!entries.is_array() || entries.get_array().size() != range.end - range.first) {
    throw InputError("a chunk of one of its lists has the wrong length; copy the file again");
  }
  return std::move(entries.get_array());
}

std::string JsonList::path_of_entry(std::string_view key, std::size_t index) {
  return fmt::format("{}[{}]", key, index);
}

const JsonList& JsonDocument::list(std::string_view key) const {
  const JsonField member = JsonField(outline)[key];
  const auto found = lists.find(key);
  if (found == lists.end() || !member.value().is_array()) member.reject("a list");
  return found->second;
}

}  // namespace shardwright
