#include "planner/pipeline/usual_cuts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cost/time/roofline.h"

namespace shardwright {
namespace {

using BlockNumbers = std::vector<std::uint32_t>;

// Each cut lies where the sum of the weights comes nearest to an even share.
BlockNumbers cuts_by_weight(std::span<const double> weights, std::uint32_t part_count) {
  std::vector<double> before(weights.size() + 1);
  std::partial_sum(weights.begin(), weights.end(), before.begin() + 1);
  BlockNumbers cuts{0};
  for (std::uint32_t part = 1; part < part_count; ++part) {
    const double share = before.back() * part / part_count;
    const auto nearest = std::ranges::min_element(
        before.begin() + cuts.back() + 1, before.end() - (part_count - part), {},
        [&](double sum) { return std::abs(sum - share); });
    cuts.push_back(static_cast<std::uint32_t>(nearest - before.begin()));
  }
  return cuts;
}

std::vector<double> flops_by_block(const TimeModel& model) {
  const std::vector<NodeId>& starts = model.analysis().block_starts();
  std::vector<double> flops(starts.size() - 1);
  for (std::size_t block = 0; block < flops.size(); ++block) {
    for (NodeId kernel = starts[block]; kernel < starts[block + 1]; ++kernel) {
      flops[block] += model_flops(model.step().kind_of(kernel));
    }
  }
  return flops;
}

}  // namespace

// Where the layers do not divide evenly, launchers count the embedding and the head as layers too.
// The last part then gets no more than the others, since the head is slow.
BlockNumbers usual_cuts(const TimeModel& model, const LayerCuts& layers, std::uint32_t part_count) {
  if (model.deployment().stack.balances_stages) {
    return cuts_by_weight(flops_by_block(model), part_count);
  }
  BlockNumbers units = layers.starts();
  if (units.size() < part_count) {
    units.resize(model.analysis().block_starts().size() - 1);
    std::iota(units.begin(), units.end(), 0);
  }
  const std::size_t count = units.size();
  const bool has_even_layers = count > 2 && (count - 2) % part_count == 0;
  BlockNumbers cuts{0};
  for (std::size_t part = 1; part < part_count; ++part) {
    cuts.push_back(units[has_even_layers ? 1 + (count - 2) / part_count * part
                                         : (count * part + part_count - 1) / part_count]);
  }
  return cuts;
}

}  // namespace shardwright
