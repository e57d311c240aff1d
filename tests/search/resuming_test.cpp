#include "io/checkpoint/checkpoint_file.h"
#include "search/search.h"
#include "support/files.h"
#include "support/knapsack_chain.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

// Holds all that a search saves, so that two searches can be compared in full.
class MemoryArchive final : public Archive {
 public:
  explicit MemoryArchive(Search& search) { search.persist(*this); }
  bool has(const std::string& column) const { return columns_.contains(column); }
  bool operator==(const MemoryArchive& other) const { return columns_ == other.columns_; }

 private:
  void transfer_bytes(const std::string& column, NumberType /*type*/,
                      std::span<std::byte> bytes) override {
    columns_[column].insert(columns_[column].end(), bytes.begin(), bytes.end());
  }

  std::map<std::string, Buffer> columns_;
};

class Resuming : public FileTest {
 protected:
  // Saves a search that all ranks share, or that each has to itself, and loads it the other way.
  void hand_over(std::optional<Search>& search, bool is_shared, const ProblemSource& source,
                 const SearchSettings& settings) {
    const std::string name = std::to_string(++file_count_);
    const std::string first_ranks_file = world_.all_gather(std::vector{path(name).string()})[0];
    if (is_shared || world_.rank() == 0) {
      write_checkpoint(
          first_ranks_file, {}, {}, [&](Archive& to) { search->persist(to); },
          is_shared ? world_ : Communicator());
    }
    world_.any(false);  // Waits for rank 0.
    const std::uint64_t fingerprint = search->fingerprint();
    const Communicator readers = is_shared ? Communicator() : world_;
    search.emplace(source, settings, readers);
    ASSERT_EQ(search->fingerprint(), fingerprint);
    CheckpointFile::open(first_ranks_file, readers).value().load([&](Archive& from) {
      search->persist(from);
    });
    world_.any(false);
  }

  const Communicator world_ = Communicator::world();
  int file_count_ = 0;
};

// The trees get deep enough for workers to be added, and for branches to lose their warm starts.
TEST_F(Resuming, OnOtherRanksTakesTheCourseOfAnUninterruptedSearch) {
  std::vector<std::uint64_t> seeds{0, 4, 7};  // Between them, they have each kind of setting below.
  if (is_long_run() || world_.size() == 1) seeds.insert(seeds.end(), {1, 2, 3, 5, 6, 8});
  for (const std::uint64_t seed : seeds) {
    SCOPED_TRACE(seed);
    const Problem problem = knapsack_chain(seed);
    const StoredProblem source(problem);
    SearchSettings settings;
    settings.rounds = 200;
    settings.presolve.region_count = seed % 3 == 0 ? 1 : 2 + seed % 4;
    if (seed % 2 == 0) settings.warm_start_budget_bytes = 10'000;
    if (seed == 7) settings.largest_branched_bytes = 0;
    // These two are undivided. One gets smoothed duals, and the other keeps its plain ones.
    if (seed == 0) settings.plain_rounds = 20;
    if (seed == 3) settings.plain_rounds = *settings.rounds;

    Search straight(source, settings, Communicator());
    std::optional<Search> resumed(std::in_place, source, settings, world_);
    bool is_shared = true;
    bool was_smoothed = false;
    for (std::int64_t round = 0; !straight.is_finished(); ++round) {
      if (round < 3 || round % 23 == 0) {
        hand_over(resumed, is_shared, source, settings);
        is_shared = !is_shared;
        was_smoothed |= MemoryArchive(straight).has("shared/walkers/0/guide/smoothed/rounds");
      }
      straight.run_round();
      resumed->run_round();
      ASSERT_EQ(resumed->solution().strategies, straight.solution().strategies) << round;
      ASSERT_TRUE(is_shared || MemoryArchive(*resumed) == MemoryArchive(straight)) << round;
    }
    ASSERT_TRUE(resumed->is_finished());
    EXPECT_TRUE(was_smoothed || seed != 0);
  }
}

}  // namespace
}  // namespace shardwright
