#include "planner/pipeline/cut_moves.h"

#include <algorithm>

#include "search/random.h"

namespace shardwright {

double seconds_with_penalty(double seconds, double overflow) {
  constexpr double kOverflowPenalty = 10;
  return seconds * (1 + kOverflowPenalty * overflow);
}

std::optional<Cuts> with_block_moved(Cuts cuts, std::size_t block_count, std::uint32_t from_part,
                                     std::uint32_t to_part) {
  if (from_part == to_part || end_of_part(cuts, from_part, block_count) == cuts[from_part] + 1) {
    return std::nullopt;
  }
  for (std::uint32_t part = from_part + 1; part <= to_part; ++part) --cuts[part];
  for (std::uint32_t part = to_part + 1; part <= from_part; ++part) ++cuts[part];
  return cuts;
}

// Each move takes a block from a part on the critical path. Moves that change nothing are taken
// too, since several paths are often equally long.
CutEstimate improved_cuts(CutEstimate start, const Schedule& schedule, std::size_t block_count,
                          std::int64_t most_moves,
                          const std::function<CutEstimate(Cuts)>& estimate) {
  constexpr std::int64_t kMostPartRuns = 4'000'000;
  const std::uint32_t count = schedule.part_count();
  const auto spare_blocks = static_cast<std::int64_t>(block_count - count);
  const std::int64_t moves = std::min(
      {most_moves, 4 * spare_blocks * count, kMostPartRuns / (count * schedule.micro_batches)});
  Random random(1);
  CutEstimate best = std::move(start);
  for (std::int64_t move = 0; move < moves && !best.critical.empty(); ++move) {
    std::vector<double> pull{0};
    for (std::uint32_t part = 0; part < count; ++part) {
      const Totals& weights = best.critical[part];
      const double weight = weights.forward + weights.forward_traffic + weights.backward;
      const std::uint32_t size = end_of_part(best.cuts, part, block_count) - best.cuts[part];
      pull.push_back(pull.back() + (1 + weight) * (size - 1));
    }
    const double drawn = pull.back() * random.uniform();
    const auto from = std::ranges::upper_bound(pull, drawn) - pull.begin() - 1;
    if (auto moved = with_block_moved(best.cuts, block_count, from, random.below(count))) {
      CutEstimate other = estimate(std::move(*moved));
      if (other.seconds <= best.seconds) best = std::move(other);
    }
  }
  return best;
}

}  // namespace shardwright
