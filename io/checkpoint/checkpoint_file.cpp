#include "io/checkpoint/checkpoint_file.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <map>
#include <numeric>

#include "base/checksum.h"
#include "io/stream/raw_file.h"
#include "shardwright/error.h"

// HDF5 is often built without MPI. So rank 0 only lays the file out, and every rank then writes its
// columns into their places.
namespace shardwright {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSealBytes = Hdf5File::kPageBytes;
constexpr std::size_t kBlockBytes = 1 << 20;

// For each column, the offset at which its next numbers are written or read.
using Offsets = std::map<std::string, std::uint64_t>;

struct Column {
  std::string name;
  NumberType type{};
  std::uint64_t size_bytes = 0;

  static auto fields(auto& self) { return std::tie(self.name, self.type, self.size_bytes); }
};

class Measurer final : public Archive {
 public:
  std::vector<Column> columns() const {
    std::vector<Column> all;
    all.reserve(columns_.size());
    for (const auto& entry : columns_) all.push_back(entry.second);
    return all;
  }

 private:
  void transfer_bytes(const std::string& name, NumberType type,
                      std::span<std::byte> bytes) override {
    columns_.try_emplace(name, Column{name, type}).first->second.size_bytes += bytes.size();
  }

  std::map<std::string, Column> columns_;
};

class Writer final : public Archive {
 public:
  Writer(const RawFile& file, Offsets offsets) : file_(file), offsets_(std::move(offsets)) {}

 private:
  void transfer_bytes(const std::string& name, NumberType /*type*/,
                      std::span<std::byte> bytes) override {
    file_.write(offsets_.at(name), bytes);
    offsets_.at(name) += bytes.size();
  }

  const RawFile& file_;
  Offsets offsets_;  // In the file.
};

class Loader final : public Archive {
 public:
  explicit Loader(const Hdf5File& file) : file_(file) {}
  bool is_loading() const override { return true; }
  bool lacks(const std::string& column) const override { return !file_.has(column); }

 private:
  void transfer_bytes(const std::string& name, NumberType type,
                      std::span<std::byte> bytes) override {
    file_.read(name, type, offsets_[name], bytes);
    offsets_[name] += bytes.size();
  }

  const Hdf5File& file_;
  Offsets offsets_;  // In the column.
};

// HDF5 does not recover from a failed write, so this finds out first whether one would fail.
void expect_room(const fs::path& path, std::span<const Column> columns) {
  const std::uint64_t layout_bytes = (16 + 4 * columns.size()) * Hdf5File::kPageBytes;
  std::uint64_t total_bytes = layout_bytes;
  for (const Column& column : columns) total_bytes += column.size_bytes;
  const RawFile file(path, O_WRONLY | O_CREAT | O_EXCL);
  file.resize(total_bytes);
  file.write(0, Buffer(layout_bytes));
  file.sync();
}

std::vector<std::uint64_t> lay_out(const fs::path& path, const CheckpointHeader& header,
                                   std::span<const Column> columns) {
  expect_room(path, columns);
  Hdf5File file = Hdf5File::create(path);
  write_header(header, file);
  std::vector<std::uint64_t> offsets;
  for (const Column& column : columns) {
    offsets.push_back(file.reserve(column.name, column.type, column.size_bytes));
  }
  file.close();
  RawFile(path, O_WRONLY).sync();
  return offsets;
}

// This rank's term of the checksum of all that follows the seal.
std::uint64_t checksum_share(const RawFile& file, const Communicator& ranks) {
  const std::uint64_t size = std::max(file.size_bytes(), kSealBytes) - kSealBytes;
  const Communicator::Share share = ranks.share_of((size + kBlockBytes - 1) / kBlockBytes);
  std::uint64_t sum = 0;
  Buffer bytes;
  for (std::size_t block = share.first; block < share.last; ++block) {
    bytes.resize(std::min(kBlockBytes, size - block * kBlockBytes));
    file.read(kSealBytes + block * kBlockBytes, bytes);
    sum += checksum_of(bytes, block);
  }
  return sum;
}

// What a file with this content starts with.
Buffer seal_for(const RawFile& file, const Communicator& ranks) {
  std::vector<std::uint64_t> shares;
  ranks.fail_together([&] { shares.push_back(checksum_share(file, ranks)); });
  shares = ranks.all_gather(std::move(shares));
  const std::string line = fmt::format("A Shardwright checkpoint in HDF5, with checksum {:016x}\n",
                                       std::reduce(shares.begin(), shares.end()));
  Buffer seal(kSealBytes);
  std::ranges::copy(std::as_bytes(std::span(line)), seal.begin());
  return seal;
}

bool is_sealed(const RawFile& file, const Communicator& ranks) {
  Buffer seal;
  ranks.fail_together([&] {
    seal.resize(std::min(kSealBytes, file.size_bytes()));
    file.read(0, seal);
  });
  return !ranks.any(seal != seal_for(file, ranks));
}

// A later format may be sealed in another way. HDF5 may have put its name anywhere.
bool may_have_other_format(const RawFile& file) {
  const std::string_view stem =
      kSearchCheckpointFormat.substr(0, kSearchCheckpointFormat.find('/'));
  const std::uint64_t size = file.size_bytes();
  std::string text;
  for (std::uint64_t offset = 0; offset < size; offset += kBlockBytes) {
    text.resize(std::min<std::uint64_t>(kBlockBytes + Hdf5File::kPageBytes, size - offset));
    file.read(offset, std::as_writable_bytes(std::span(text)));
    const std::size_t place = text.find(stem);
    if (place < kBlockBytes) return !is_known_checkpoint_format(text.c_str() + place);
  }
  return false;
}

}  // namespace

void seal_checkpoint(const fs::path& path, const Communicator& ranks) {
  std::optional<RawFile> file;
  ranks.fail_together([&] { file.emplace(path, O_RDWR); });
  const Buffer seal = seal_for(*file, ranks);
  ranks.fail_together([&] {
    if (ranks.rank() > 0) return;
    file->write(0, seal);
    file->sync();
  });
}

void write_checkpoint(const fs::path& path, const CheckpointHeader& header,
                      std::vector<Strategy> plan, const Persist& persist,
                      const Communicator& ranks) {
  const auto persist_all = [&](Archive& archive) {
    if (ranks.rank() == 0) archive.transfer("plan", std::span(plan));
    persist(archive);
  };
  Measurer measurer;
  persist_all(measurer);
  const std::vector<Column> columns = ranks.all_gather(measurer.columns());
  std::vector<std::uint64_t> starts;
  ranks.fail_together([&] {
    if (ranks.rank() == 0) starts = lay_out(path, header, columns);
  });
  starts = ranks.all_gather(std::move(starts));
  Offsets offsets;
  for (std::size_t i = 0; i < columns.size(); ++i) offsets[columns[i].name] = starts[i];

  ranks.fail_together([&] {
    const RawFile file(path, O_WRONLY);
    Writer writer(file, std::move(offsets));
    persist_all(writer);
    file.sync();
  });
  seal_checkpoint(path, ranks);
}

std::optional<CheckpointFile> CheckpointFile::open(const fs::path& path,
                                                   const Communicator& ranks) {
  std::optional<RawFile> bytes;
  ranks.fail_together([&] { bytes.emplace(path, O_RDONLY); });
  // The seal comes first, since damage leaves HDF5 in a state that it complains of at exit.
  const bool is_sound = is_sealed(*bytes, ranks);
  std::optional<CheckpointFile> opened;
  std::string format(kSearchCheckpointFormat);
  try {
    ranks.fail_together([&] {
      if (!is_sound && !may_have_other_format(*bytes)) return;
      opened = CheckpointFile(Hdf5File::open_to_read(path), ranks);
      format = opened->file_.text("format");
      if (is_known_checkpoint_format(format)) opened->header_ = read_header(opened->file_);
    });
  } catch (const InputError&) {
    if (is_sound) throw;
  }
  if (is_known_checkpoint_format(format)) return is_sound ? opened : std::nullopt;
  throw InputError(fmt::format(
      "its format is '{}', which is newer than this version's '{}'; use a newer Shardwright",
      format, kPlannerCheckpointFormat));
}

std::vector<Strategy> CheckpointFile::plan() const {
  if (!has_plan(header_.standing.status)) return {};
  std::vector<Strategy> strategies(file_.length_of("plan"));
  Loader(file_).transfer("plan", std::span(strategies));
  return strategies;
}

void CheckpointFile::load(const Persist& persist) const {
  Loader loader(file_);
  ranks_.fail_together([&] { persist(loader); });
}

}  // namespace shardwright
