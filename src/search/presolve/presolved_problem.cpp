#include "search/presolve/presolved_problem.h"

#include <fmt/format.h>

#include <utility>

#include "search/presolve/headroom.h"

namespace shardwright {
namespace {

// A region is left with a table over its whole boundary. If that is wide, most separators have to
// be held fixed in every elimination, and plans suffer.
constexpr std::size_t kWidestBoundary = 8;

bool is_narrow(const Regions& regions) {
  for (RegionId region = 0; region < regions.region_count(); ++region) {
    if (regions.boundary_of(region).size() > kWidestBoundary) return false;
  }
  return true;
}

// Collective. One rank decides, as for the cut itself.
RegionId most_narrow_regions(const Skeleton& skeleton, const Communicator& ranks) {
  std::vector<RegionId> count;
  if (ranks.rank() == 0) {
    RegionId tried = 2;
    while (tried <= default_region_count(skeleton) &&
           widest_boundary(skeleton, cut_into_regions(skeleton, tried)) <= kWidestBoundary) {
      tried *= 2;
    }
    count.push_back(tried / 2);
  }
  return ranks.concatenate(std::move(count)).front();
}

}  // namespace

Solution nothing_works() {
  return {.status = Status::infeasible,
          .strategies = {},
          .reason = "every choice of strategies is forbidden or passes the memory limit"};
}

Solution nothing_found() {
  return {
      .status = Status::unknown,
      .strategies = {},
      .reason =
          "none that fits was found before the search stopped, and none was ruled out; allow more "
          "time, rounds or memory"};
}

Reduction::Reduction(Regions built, const ReductionSettings& settings, bool drop_dominated,
                     const Communicator& all_ranks, const Deadline& deadline)
    : drop_dominated_(drop_dominated), all_ranks_(all_ranks), deadline_(deadline) {
  add_stage(std::move(built));
  const Bytes limit = regions().separators().problem.memory_limit;
  headroom_.assign(regions().separators().problem.step_count, limit);
  tighten();
  if (verdict_) {
    verdict_->reason = fmt::format(
        "even the smallest strategies hold {} bytes at once, and the memory limit is {} bytes",
        limit - std::ranges::min(headroom_), limit);
    return;
  }
  if (settings.presolve) shrink();
  if (verdict_) return;

  if (should_gather(settings)) presolve_whole(settings);
  if (verdict_) return;
  Regions& last = stages_.back().regions;
  last.for_each_part([&](std::size_t index) { normalise_edges(last.parts()[index].problem); });
}

bool Reduction::should_gather(const ReductionSettings& settings) const {
  if (is_whole()) return true;
  constexpr std::size_t kAllowanceIfWide = 6;
  return size() <= settings.largest_gathered_size * (is_narrow(regions()) ? 1 : kAllowanceIfWide);
}

void Reduction::presolve_whole(const ReductionSettings& settings) {
  if (!is_whole()) {
    add_stage(Regions(StoredProblem(retire_stage()), 1, all_ranks_));
    if (settings.presolve) shrink();
  }
  // A smaller problem has fewer steps that matter, and with fewer steps more is dominated.
  if (settings.presolve && !verdict_) shrink();
  if (verdict_) return;

  const Problem whole = retire_stage();
  const StoredProblem source(whole);
  const RegionId count = settings.region_count ? *settings.region_count
                                               : most_narrow_regions(source.skeleton(), all_ranks_);
  add_stage(Regions(source, count, all_ranks_));
}

// The last stage as one problem. The stage keeps only what `restore` needs: the number of nodes.
Problem Reduction::retire_stage() {
  const auto take = [](Part& part) {
    Problem husk;
    husk.node_costs.resize(part.problem.node_count());
    return std::exchange(part.problem, std::move(husk));
  };
  if (is_whole()) return take(stages_.back().regions.parts().front());
  Problem whole = regions().assemble();
  for (Part& part : stages_.back().regions.parts()) take(part);
  return whole;
}

void Reduction::add_stage(Regions regions) {
  const std::size_t owned_count = regions.owned_count();
  stages_.push_back({std::move(regions), std::vector<std::vector<Substitution>>(owned_count)});
}

void Reduction::tighten() {
  tighten_memory(stages_.back().regions, headroom_);
  if (is_overdrawn(headroom_)) verdict_ = nothing_works();
}

void Reduction::shrink() {
  Stage& stage = stages_.back();
  const std::vector<PresolveResult> results = stage.regions.gather([&](std::size_t index) {
    Part& part = stage.regions.parts()[index];
    return presolve(part.problem, part.interior_count(), stage.histories[index], drop_dominated_,
                    deadline_);
  });
  for (const PresolveResult& result : results) {
    counts_.eliminations += result.counts.eliminations;
    counts_.strategies_dominated += result.counts.strategies_dominated;
  }
  if (std::ranges::any_of(results, &PresolveResult::allows_nothing)) {
    verdict_ = nothing_works();
  } else {
    tighten();
  }
  // Ranks that stopped early may hold different problems now.
  if (deadline_.has_passed(all_ranks_)) verdict_ = nothing_found();
}

std::size_t Reduction::size() const {
  const std::vector<std::size_t> sizes = regions().gather([&](std::size_t index) {
    const Problem& problem = regions().parts()[index].problem;
    constexpr std::size_t kEntriesPerElement = 16;
    return kEntriesPerElement * (problem.node_count() + problem.edges.size()) +
           problem.tables.entry_count();
  });
  return std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
}

std::vector<Strategy> Reduction::restore(Assignment assignment) const {
  std::vector<Strategy> strategies;
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    if (stage != stages_.rbegin()) assignment = stage->regions.distribute(strategies);
    stage->regions.for_each_owned([&](std::size_t index) {
      const std::vector<Substitution>& history = stage->histories[index];
      for (auto step = history.rbegin(); step != history.rend(); ++step) {
        assignment[index] = step->expand(assignment[index]);
      }
    });
    strategies = stage->regions.collect(assignment);
  }
  return strategies;
}

}  // namespace shardwright
