#include "search/presolve/presolved_problem.h"

#include <fmt/format.h>

#include <utility>

#include "search/presolve/headroom.h"

namespace shardwright {
namespace {

// Eliminating a region's interior leaves a table over its whole boundary. If the boundary is wider
// than this, most separators must be fixed in every elimination, and plans get worse.
constexpr std::size_t kWidestBoundary = 8;

bool is_narrow(const Regions& regions) {
  for (RegionId region = 0; region < regions.region_count(); ++region) {
    if (regions.boundary_of(region).size() > kWidestBoundary) return false;
  }
  return true;
}

// Collective. The most regions, as a power of two, whose boundaries are all narrow. Rank 0 decides,
// since METIS may cut differently on other machines.
RegionId most_narrow_regions(const Topology& topology, const Communicator& ranks) {
  std::vector<RegionId> count;
  if (ranks.rank() == 0) {
    RegionId tried = 2;
    while (tried <= default_region_count(topology) &&
           widest_boundary(topology, cut_into_regions(topology, tried)) <= kWidestBoundary) {
      tried *= 2;
    }
    count.push_back(tried / 2);
  }
  return ranks.all_gather(std::move(count)).front();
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

PresolvedProblem::PresolvedProblem(Regions built, const PresolveSettings& settings,
                                   bool drop_dominated, const Communicator& all_ranks,
                                   const Deadline& deadline)
    : drop_dominated_(drop_dominated), all_ranks_(all_ranks), deadline_(deadline) {
  add_level(std::move(built));
  const Bytes limit = regions().separators().problem.memory_limit;
  headroom_.assign(regions().separators().problem.step_count, limit);
  tighten();
  if (verdict_) {
    verdict_->reason = fmt::format(
        "even the smallest strategies hold {} bytes at once, and the memory limit is {} bytes",
        limit - std::ranges::min(headroom_), limit);
    return;
  }
  if (settings.is_enabled) shrink();
  if (verdict_) return;

  if (should_gather(settings)) presolve_whole(settings);
  if (verdict_) return;
  Regions& last = levels_.back().regions;
  last.for_each_part([&](std::size_t index) { normalise_edges(last.parts()[index].problem); });
}

bool PresolvedProblem::should_gather(const PresolveSettings& settings) const {
  if (is_whole()) return true;
  constexpr std::size_t kAllowanceIfWide = 6;
  return size() <= settings.largest_gathered_size * (is_narrow(regions()) ? 1 : kAllowanceIfWide);
}

void PresolvedProblem::presolve_whole(const PresolveSettings& settings) {
  if (!is_whole()) {
    add_level(Regions(StoredProblem(release_level()), 1, all_ranks_));
    if (settings.is_enabled) shrink();
  }
  // A second presolve pays off: a smaller problem has fewer time points that matter, and with fewer
  // time points more strategies are dominated.
  if (settings.is_enabled && !verdict_) shrink();
  if (verdict_) return;

  const Problem whole = release_level();
  const StoredProblem source(whole);
  const RegionId count = settings.region_count ? *settings.region_count
                                               : most_narrow_regions(source.topology(), all_ranks_);
  add_level(Regions(source, count, all_ranks_));
}

// Returns the last level as one problem, and frees its parts. They keep only what restore() needs:
// their numbers of nodes.
Problem PresolvedProblem::release_level() {
  const auto take = [](RegionProblem& part) {
    Problem placeholder;
    placeholder.node_costs.resize(part.problem.node_count());
    return std::exchange(part.problem, std::move(placeholder));
  };
  if (is_whole()) return take(levels_.back().regions.parts().front());
  Problem whole = regions().assemble();
  for (RegionProblem& part : levels_.back().regions.parts()) take(part);
  return whole;
}

void PresolvedProblem::add_level(Regions regions) {
  const std::size_t owned_count = regions.owned_count();
  levels_.push_back({std::move(regions), std::vector<std::vector<Substitution>>(owned_count)});
}

void PresolvedProblem::tighten() {
  tighten_memory(levels_.back().regions, headroom_);
  if (is_overdrawn(headroom_)) verdict_ = nothing_works();
}

void PresolvedProblem::shrink() {
  Level& level = levels_.back();
  const std::vector<PresolveResult> results = level.regions.gather([&](std::size_t index) {
    RegionProblem& part = level.regions.parts()[index];
    return presolve(part.problem, part.interior_count(), level.histories[index], drop_dominated_,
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

std::size_t PresolvedProblem::size() const {
  const std::vector<std::size_t> sizes = regions().gather([&](std::size_t index) {
    const Problem& problem = regions().parts()[index].problem;
    constexpr std::size_t kEntriesPerElement = 16;
    return kEntriesPerElement * (problem.node_count() + problem.edges.size()) +
           problem.tables.entry_count();
  });
  return std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
}

std::vector<Strategy> PresolvedProblem::restore(Assignment assignment) const {
  std::vector<Strategy> strategies;
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
    if (level != levels_.rbegin()) assignment = level->regions.distribute(strategies);
    level->regions.for_each_owned([&](std::size_t index) {
      const std::vector<Substitution>& history = level->histories[index];
      for (auto step = history.rbegin(); step != history.rend(); ++step) {
        assignment[index] = step->expand(assignment[index]);
      }
    });
    strategies = level->regions.collect(assignment);
  }
  return strategies;
}

}  // namespace shardwright
