#include "planner/relaxation/cutting_planes.h"

#include <cmath>

#include "cost/time/step_time.h"
#include "planner/formulation.h"

namespace shardwright {
namespace {

// What the whole memory limit costs at the first and at the last price, as shares of the step.
constexpr double kFirstPrice = 0.1;
constexpr double kLastPrice = 3;
constexpr double kPriceStep = 6;

bool is_for_memory_alone(const Prices& prices) { return prices.passes + prices.update == 0; }

Prices state_only(Prices prices) {
  prices.in_flight = 0;
  return prices;
}

}  // namespace

std::vector<Prices> CuttingPlanes::prices() const {
  std::vector<Prices> all;
  for (const ChainRelaxation& relaxation : relaxations_) all.push_back(relaxation.prices);
  return all;
}

const ChainRelaxation* CuttingPlanes::find(const Prices& prices) const {
  const auto found = std::ranges::find(relaxations_, prices, &ChainRelaxation::prices);
  return found == relaxations_.end() ? nullptr : &*found;
}

const ChainRelaxation& CuttingPlanes::state_only_of(const ChainRelaxation& relaxation) const {
  return *find(state_only(relaxation.prices));
}

bool CuttingPlanes::add(const Prices& prices) {
  if (find(prices) != nullptr) return true;
  const bool has_stages = model_.deployment().pipeline.stages > 1;
  if (has_stages && prices.in_flight > 0 && !add(state_only(prices))) return false;
  ChainRelaxation relaxation = relax(model_, *chain_, prices, ranks_);
  if (std::isinf(relaxation.cost)) return false;
  relaxations_.push_back(std::move(relaxation));
  return true;
}

Mixture CuttingPlanes::mixture_for(std::span<const Load> loads, const StageDemand& demand) const {
  const double seconds = Prices{.passes = demand.passes, .update = 1}.cost_of(loads.front());
  double most = kFirstPrice * seconds / demand.memory_limit;
  for (const ChainRelaxation& relaxation : relaxations_) {
    if (is_for_memory_alone(relaxation.prices)) continue;
    most = std::max(most, kPriceStep * relaxation.prices.seconds_per_byte);
  }
  return best_mixture(loads, demand, most);
}

Prices CuttingPlanes::next_prices(const Mixture& mixture, const StageDemand& demand) const {
  const Prices memory_alone{.seconds_per_byte = 1, .in_flight = demand.in_flight};
  const bool is_dear =
      mixture.prices.seconds_per_byte * demand.memory_limit * (1 + kLastPrice * mixture.overflow) >
      kLastPrice * mixture.seconds;
  const bool is_known = std::ranges::any_of(
      relaxations_, [&](const ChainRelaxation& one) { return one.prices.is_near(memory_alone); });
  return mixture.overflow > 0 && is_dear && !is_known ? memory_alone : mixture.prices;
}

StrategyFilter CuttingPlanes::strategies_in_use() const {
  std::vector<std::vector<Strategy>> plans;
  for (const ChainRelaxation& relaxation : relaxations_) {
    plans.push_back(relaxation.strategies_of(*chain_));
  }
  return strategies_near(model_, plans);
}

StageDemand demand_of(const Schedule& schedule, const Deployment& deployment) {
  const OverlapWindow window(schedule);
  return {.passes = window.micro_batches / window.makespan_share,
          .window_micro_batches = window.micro_batches,
          .window_share = window.makespan_share,
          .memory_limit = static_cast<double>(deployment.memory_limit),
          .limits_overlap = deployment.rules().limits_overlap};
}

}  // namespace shardwright
