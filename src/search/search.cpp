#include "search/search.h"

#include <utility>

#include "base/checksum.h"

namespace shardwright {
namespace {

std::int64_t owned_node_count(const Regions& regions) {
  std::int64_t count = 0;
  for (const RegionProblem& part : regions.parts()) count += part.interior_count();
  return count;
}

}  // namespace

Search::Search(const ProblemSource& source, const SearchSettings& settings,
               const Communicator& communicator)
    : settings_(settings), communicator_(communicator) {
  const Clock::time_point start = Clock::now();
  Regions built(source, settings_.presolve.region_count, communicator_);
  statistics_.region_count = built.region_count();
  statistics_.nodes_costed = communicator_.all_gather(std::vector{owned_node_count(built)});
  statistics_.nodes_searched.resize(communicator_.size());
  statistics_.cutting_seconds = built.cutting_seconds();
  statistics_.costing_seconds = seconds_since(start) - built.cutting_seconds();

  const Clock::time_point presolve_start = Clock::now();
  presolved_.emplace(std::move(built), settings_.presolve, settings_.drop_dominated, communicator_,
                     settings_.deadline);
  statistics_.eliminations = presolved_->counts().eliminations;
  statistics_.strategies_dominated = presolved_->counts().strategies_dominated;
  if (!presolved_->verdict()) {
    space_.emplace(presolved_->regions(), presolved_->headroom(), settings_.deadline);
    tree_.emplace(*space_, communicator_, settings_);
    statistics_.region_count = space_->regions.region_count();
    statistics_.nodes_searched = communicator_.all_gather(
        std::vector{tree_->has_workers() ? owned_node_count(space_->regions) : 0});
  }
  statistics_.presolve_seconds = seconds_since(presolve_start);
}

bool Search::is_finished() const {
  const Solution now = standing();
  if (!tree_ || now.status == Status::optimal || now.status == Status::infeasible) return true;
  return is_within(now, settings_.gap) ||
         (settings_.rounds && statistics_.rounds >= *settings_.rounds) ||
         settings_.deadline.has_passed(communicator_);
}

void Search::run_round() {
  const Clock::time_point start = Clock::now();
  statistics_.eliminations +=
      tree_->run_round(statistics_.rounds, Random(settings_.seed).derive(statistics_.rounds));
  ++statistics_.rounds;
  statistics_.search_seconds += seconds_since(start);
}

Solution Search::standing() const {
  if (!tree_) return *presolved_->verdict();
  Solution solution;
  if (tree_->plan()) {
    solution.cost = static_cast<Cost>(std::min<WideCost>(tree_->plan()->cost, kLargestCost));
    solution.status = tree_->lower_bound() >= solution.cost ? Status::optimal : Status::feasible;
  } else {
    solution = tree_->has_ruled_out_every_plan() ? nothing_works() : nothing_found();
  }
  solution.lower_bound = tree_->lower_bound();
  return solution;
}

Solution Search::solution() const {
  Solution solution = standing();
  if (has_plan(solution.status))
    solution.strategies = presolved_->restore(tree_->plan()->strategies);
  return solution;
}

std::uint64_t Search::fingerprint() const {
  if (!space_) return 0;
  const auto checksum_of_value = [](const auto& value) {
    Buffer bytes;
    pack(value, bytes);
    return checksum_of(bytes);
  };
  return checksum_of_value(space_->headroom) + space_->sum_over_parts([&](std::size_t index) {
    return checksum_of_value(space_->regions.parts()[index]);
  });
}

void Search::persist(Archive& archive) {
  if (communicator_.rank() == 0 || archive.is_loading()) {
    archive.transfer("shared/rounds", std::span(&statistics_.rounds, 1));
  }
  if (!tree_) return;
  const ArchiveGroup group(archive, *space_);
  group.expect(statistics_.rounds >= 0 && statistics_.rounds < kLargestCost, "rounds");
  tree_->persist(group);
}

SearchResult search(const ProblemSource& source, const SearchSettings& settings,
                    const Communicator& communicator) {
  Search running(source, settings, communicator);
  while (!running.is_finished()) running.run_round();
  return {running.solution(), running.statistics()};
}

}  // namespace shardwright
