#include "search/reduction.h"

#include <fmt/format.h>

#include "search/headroom.h"
#include "search/presolve.h"

namespace shardwright {
namespace {

// A region is left with a table over its whole boundary. If that is wide, most separators have to
// be held fixed in every elimination, and plans suffer.
bool is_narrow(const Regions& regions) {
  constexpr std::size_t kWidestBoundary = 8;
  for (RegionId region = 0; region < regions.region_count(); ++region) {
    if (regions.boundary_of(region).size() > kWidestBoundary) return false;
  }
  return true;
}

}  // namespace

Reduction::Reduction(Regions built, const ReductionSettings& settings) {
  add_stage(std::move(built));
  const Bytes limit = regions().separators().problem.memory_limit;
  headroom_.assign(regions().separators().problem.step_count, limit);
  tighten();
  if (infeasibility_) {
    infeasibility_ = fmt::format(
        "even the smallest strategies hold {} bytes at once, and the memory limit is {} bytes",
        limit - std::ranges::min(headroom_), limit);
    return;
  }
  if (settings.presolve) shrink();

  if (!infeasibility_ && size() <= settings.largest_gathered_size) presolve_whole(settings);
  for (Part& part : stages_.back().regions.parts()) normalise_edges(part.problem);
}

void Reduction::presolve_whole(const ReductionSettings& settings) {
  const Communicator all_ranks = regions().communicator();
  add_stage(Regions(StoredProblem(regions().assemble()), 1, Communicator()));
  // A smaller problem has fewer steps that matter, and with fewer steps more is dominated.
  for (int pass = 0; pass < 2 && settings.presolve && !infeasibility_; ++pass) shrink();
  if (infeasibility_) return;

  const Problem whole = regions().assemble();
  for (RegionId count = settings.region_count.value_or(default_region_count(whole.node_count()));
       count > 1; count /= 2) {
    Regions cut(StoredProblem(whole), count, all_ranks);
    if (settings.region_count || is_narrow(cut)) return add_stage(std::move(cut));
  }
  add_stage(Regions(StoredProblem(whole), 1, Communicator()));
}

void Reduction::add_stage(Regions regions) {
  const std::size_t owned_count = regions.owned_count();
  stages_.push_back({std::move(regions), std::vector<std::vector<Substitution>>(owned_count)});
}

void Reduction::tighten() {
  tighten_memory(stages_.back().regions, headroom_);
  if (is_overdrawn(headroom_)) infeasibility_ = kNothingWorks;
}

void Reduction::shrink() {
  Stage& stage = stages_.back();
  const std::vector<int> failures = stage.regions.gather([&](std::size_t index) {
    Part& part = stage.regions.parts()[index];
    return presolve(part.problem, part.interior_count(), stage.histories[index]) ? 0 : 1;
  });
  if (std::ranges::max(failures) > 0) {
    infeasibility_ = kNothingWorks;
  } else {
    tighten();
  }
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
