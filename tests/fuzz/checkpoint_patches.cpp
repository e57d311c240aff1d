#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "fuzz/readers.h"
#include "io/checkpoint/checkpoint_file.h"
#include "io/stream/raw_file.h"
#include "search/search.h"
#include "support/knapsack_chain.h"

namespace shardwright {
namespace {

// The checkpoint of a search with open branches, to be damaged and loaded again.
class SavedSearch {
 public:
  SavedSearch() {
    settings_.presolve.region_count = 2;
    Search search(source_, settings_, Communicator());
    for (int round = 0; round < 40 && !search.is_finished(); ++round) search.run_round();
    CheckpointHeader header;
    header.standing = search.standing();
    write_checkpoint(
        path_, header, search.solution().strategies, [&](Archive& to) { search.persist(to); },
        Communicator());
    const RawFile file(path_, O_RDONLY);
    bytes_.resize(file.size_bytes());
    file.read(0, bytes_);
    find_places();
  }
  ~SavedSearch() { remove(path_); }
  SavedSearch(const SavedSearch&) = delete;
  SavedSearch& operator=(const SavedSearch&) = delete;

  // A patch is three bytes for the place and one for its new value.
  void load_with(std::string_view patches) const {
    Buffer bytes = bytes_;
    for (; patches.size() >= 4; patches.remove_prefix(4)) {
      std::uint32_t place = 0;
      std::memcpy(&place, patches.data(), 3);
      bytes[places_[place % places_.size()]] = static_cast<std::byte>(patches[3]);
    }
    RawFile(path_, O_WRONLY).write(0, bytes);
    seal_checkpoint(path_, Communicator());
    const CheckpointFile file = CheckpointFile::open(path_, Communicator()).value();
    file.plan();
    Search search(source_, settings_, Communicator());
    file.load([&](Archive& from) { search.persist(from); });
    search.solution();
  }

 private:
  // Lists the bytes that are worth patching: the first 64 of each page. Each column and each piece
  // of metadata starts a page, and most of the rest is padding.
  void find_places() {
    for (std::size_t page = Hdf5File::kPageBytes; page < bytes_.size();
         page += Hdf5File::kPageBytes) {
      const std::size_t end = std::min(page + Hdf5File::kPageBytes, bytes_.size());
      for (std::size_t place = page; place < std::min(end, page + 64); ++place)
        places_.push_back(place);
    }
  }

  const Problem problem_ = knapsack_chain(1);
  const StoredProblem source_{problem_};
  SearchSettings settings_;
  const std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("shardwright-" + std::to_string(getpid()) + ".h5");
  Buffer bytes_;
  std::vector<std::size_t> places_;
};

}  // namespace

void read_patched_checkpoint(std::string_view patches) {
  static const SavedSearch saved;
  saved.load_with(patches);
}

}  // namespace shardwright
