#include "io/plan/plan_hdf5.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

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

// Collective. On rank 0, where each chunk of the list ends among those of all ranks.
std::vector<std::uint64_t> ends_of_chunks(const JsonList& own, const Communicator& ranks) {
  std::vector<std::uint64_t> sizes;
  for (const std::string& chunk : own.packed_chunks) sizes.push_back(chunk.size());
  std::vector<std::uint64_t> ends = ranks.gather(std::move(sizes));
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return ends;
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

Hdf5PlanWriter::Hdf5PlanWriter(std::string_view outline, JsonLists own_chunks,
                               const Communicator& ranks)
    : lists_(std::move(own_chunks)), ranks_(ranks) {
  std::map<std::string, std::vector<std::uint64_t>> ends;
  for (const auto& [key, list] : lists_) ends[key] = ends_of_chunks(list, ranks);
  const auto fill = [&](const Hdf5File& file) {
    file.set_text("format", std::string(kHdf5PlanFormat));
    write_bytes(file, "document", pack_text(outline));
    for (const auto& [key, list] : lists_) {
      file.set_number<std::uint64_t>(key, list.size);
      file.write(key + "/ends", NumberType::uint64, std::as_bytes(std::span(ends[key])));
    }
    for (const auto& [key, of_list] : ends) {
      const std::uint64_t size = of_list.empty() ? 0 : of_list.back();
      const std::uint64_t offset = file.reserve(key + "/chunks", NumberType::uint8, size);
      if (size > 0) rooms_.push_back({offset, size, key});
    }
  };
  ranks.fail_together([&] {
    if (ranks.rank() == 0) frame_ = Hdf5File::make_image(fill);
  });
  std::ranges::sort(rooms_, {}, &Room::offset);
  rooms_ = ranks.all_gather(std::move(rooms_));
}

void Hdf5PlanWriter::write(std::ostream& out) {
  std::uint64_t written = 0;
  const auto write_frame_up_to = [&](std::uint64_t end) {
    for (; ranks_.rank() == 0 && written < end; ++written) {
      out.put(written < frame_.start.size() ? frame_.start[written] : '\0');
    }
  };
  for (const Room& room : rooms_) {
    write_frame_up_to(room.offset);
    ranks_.gather_in_turn(std::move(lists_[room.key].packed_chunks),
                          [&](const std::vector<std::string>& chunks) {
                            for (const std::string& chunk : chunks) out << chunk;
                          });
    written += room.size;
  }
  write_frame_up_to(frame_.size);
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
