#include "io/plan/plan_hdf5.h"

#include <fmt/format.h>

#include "io/hdf5/hdf5_file.h"
#include "io/limits.h"
#include "io/plan/plan_file.h"

namespace shardwright {
namespace {

constexpr std::string_view kHdf5PlanFormat = "shardwright-plan-hdf5/1";

void write_bytes(const Hdf5File& file, const std::string& name, std::string_view bytes) {
  file.write(name, NumberType::uint8, std::as_bytes(std::span(bytes)));
}

template <class Values>
Values read_dataset(const Hdf5File& file, const std::string& name, NumberType type) {
  Values values(file.length_of(name), 0);
  if (!values.empty()) file.read(name, type, 0, std::as_writable_bytes(std::span(values)));
  return values;
}

void write_hdf5_list(const Hdf5File& file, const std::string& key, const JsonList& list) {
  std::string bytes;
  std::vector<std::uint64_t> ends;
  for (const std::string& chunk : list.packed_chunks) ends.push_back((bytes += chunk).size());
  file.set_number<std::uint64_t>(key, list.size);
  write_bytes(file, key + "/chunks", bytes);
  file.write(key + "/ends", NumberType::uint64, std::as_bytes(std::span(ends)));
}

JsonList read_hdf5_list(const Hdf5File& file, const std::string& key) {
  JsonList list{file.number<std::uint64_t>(key), {}};
  const auto bytes = read_dataset<std::string>(file, key + "/chunks", NumberType::uint8);
  const auto ends =
      read_dataset<std::vector<std::uint64_t>>(file, key + "/ends", NumberType::uint64);
  const bool is_sound = list.size <= kChunkLength * ends.size() &&
                        chunk_count_of(list.size) == ends.size() && std::ranges::is_sorted(ends) &&
                        (ends.empty() || ends.back() == bytes.size());
  if (!is_sound) throw InputError(fmt::format("the chunks of '{}' do not add up", key));
  std::uint64_t start = 0;
  for (const std::uint64_t end : ends) {
    list.packed_chunks.push_back(bytes.substr(start, end - start));
    start = end;
  }
  return list;
}

JsonDocument read_hdf5_document(const Hdf5File& file) {
  const std::string text =
      unpack_text(read_dataset<std::string>(file, "document", NumberType::uint8));
  InputFile outline(view_bytes(text));
  JsonDocument document = parse_json_document(outline, kLongListsOfPlan, kMostDocumentBytes);
  for (auto& [key, list] : document.lists) list = read_hdf5_list(file, key);
  return document;
}

}  // namespace

bool is_hdf5(std::string_view head) { return head.starts_with("\x89HDF\r\n"); }

std::string plan_as_hdf5(std::string_view outline, const JsonLists& lists) {
  return Hdf5File::make_image([&](const Hdf5File& file) {
    file.set_text("format", std::string(kHdf5PlanFormat));
    write_bytes(file, "document", pack_text(outline));
    for (const auto& [key, list] : lists) write_hdf5_list(file, key, list);
  });
}

JsonDocument plan_from_hdf5(std::string_view bytes) {
  std::string format;
  try {
    const Hdf5File file = Hdf5File::open_image(bytes);
    format = file.text("format");
    if (format == kHdf5PlanFormat) return read_hdf5_document(file);
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "this HDF5 file is damaged or no plan ({}); give the file that `solve -o` wrote",
        error.what()));
  }
  throw InputError(fmt::format(
      R"(its format is "{}", but this version of Shardwright reads "{}"; give a plan that it wrote)",
      format, kHdf5PlanFormat));
}

}  // namespace shardwright
