#pragma once

#include <optional>

#include "base/warn.h"
#include "planner/plan_search.h"

namespace shardwright {

// The search of a contest problem, which leaves nothing to choose outside it.
class ContestSearch final : public ResumableSearch {
 public:
  // The problem must outlive it. `memory_option` is the limit that the user gave, if any.
  ContestSearch(const Problem& problem, std::optional<Bytes> memory_option,
                const SearchSettings& settings, const Communicator& ranks, Warn warn)
      : problem_(problem),
        memory_option_(memory_option),
        source_(problem),
        settings_(settings),
        ranks_(ranks),
        warn_(std::move(warn)) {}

  bool is_finished() override;
  void run_round(const Interruption& /*interruption*/) override { search().run_round(); }
  Solution standing() const override;
  std::int64_t rounds() const override { return search_ ? search_->statistics().rounds : 0; }
  bool has_advanced() const override { return rounds() > first_round_; }

  SearchSummary summarise() override;
  void save(Archive& archive) override { search().persist(archive); }
  void resume(const SearchSummary& saved, const StateLoader& load) override;
  void restore(const SearchSummary& saved, const StateLoader& load) override;
  Plan plan(const Deadline& deadline) override;

 private:
  Search& search();
  Solution solution() const;

  const Problem& problem_;
  std::optional<Bytes> memory_option_;
  StoredProblem source_;
  SearchSettings settings_;
  Communicator ranks_;
  Warn warn_;
  std::optional<Search> search_;
  Solution restored_ = nothing_found();       // The best plan and bound of earlier runs.
  std::optional<std::uint64_t> fingerprint_;  // Computed at the first save.
  std::int64_t first_round_ = 0;
};

}  // namespace shardwright
