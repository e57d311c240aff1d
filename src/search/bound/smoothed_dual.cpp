#include "search/bound/smoothed_dual.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "search/simd/portable_math.h"

// The constants in this file were tuned on contest problems. They affect speed, but never the
// validity of a bound.
namespace shardwright {
namespace {

constexpr int kSoftSweepsPerRound = 24;

// Nesterov's schedule. The first sweeps in a branch make jumps that must not be extrapolated.
double momentum_after(double sweeps) { return std::min(0.99, sweeps / (sweeps + 3)); }

// Each edge's soft minimum lies below its minimum by about the temperature, so the gap is shared
// among the edges. A branch starts hot, which lets the messages move far from its parent's.
double temperature_at(double rounds, double gap, std::size_t edge_count) {
  constexpr double kFirst = 1.2;
  constexpr double kLast = 0.45;
  constexpr double kCooling = 0.8;
  return std::max(kLast, kFirst * portable::pow(kCooling, rounds)) * gap /
         static_cast<double>(edge_count + 1);
}

// A node's likely strategies, each with its weight in the smoothed solution.
class Mixture {
 public:
  struct Member {
    Strategy strategy = 0;
    double weight = 0;
    double charge = 0;  // What it pays for its memory, less the mixture's mean.
  };

  void weigh(std::span<const float> belief, double temperature) {
    list_likely(belief, static_cast<float>(temperature), likely_);
    members_.clear();
    double total = 0;
    const float least = std::ranges::min(belief);
    for (const Strategy strategy : likely_) {
      const double rise = belief[strategy] - least;
      members_.push_back({strategy, rise == 0 ? 1 : portable::exp(-rise / temperature)});
      total += members_.back().weight;
    }
    for (Member& member : members_) member.weight /= total;
  }

  void charge(Table bytes, double price) {
    if (price == 0 || members_.size() == 1) return;
    const double middle = mean_of(bytes);
    for (Member& member : members_) {
      member.charge += price * (static_cast<double>(bytes[member.strategy]) - middle);
    }
  }

  double mean_of(Table bytes) const {
    double sum = 0;
    for (const Member& one : members_) sum += one.weight * static_cast<double>(bytes[one.strategy]);
    return sum;
  }
  double covariance_with_charge(Table bytes) const {
    double sum = 0;
    for (const Member& one : members_) {
      sum += one.weight * one.charge * static_cast<double>(bytes[one.strategy]);
    }
    return sum;
  }
  std::span<const Member> members() const { return members_; }

 private:
  std::vector<Strategy> likely_;
  std::vector<Member> members_;
};

// `rises` holds, for each time point, the difference from the one before.
void add_during(const MemoryTerm& term, double value, std::vector<double>& rises) {
  rises[term.begin] += value;
  rises[term.end] -= value;
}

}  // namespace

// The smoothed dual's derivatives by the price of each time point, in bytes.
struct SmoothedDual::Slopes {
  std::vector<double> excess;
  // How fast the excess falls as the logarithms of all prices rise, while the messages stay.
  std::vector<double> response;
};

bool can_be_smoothed(const SearchSpace& space) {
  return space.regions.region_count() == 1 && space.parts.front().problem().edge_memory.empty();
}

SmoothedDual::SmoothedDual(const SearchSpace& space) : space_(space), relaxation_(space) {}

void SmoothedDual::start(const WarmStart& from) {
  relaxation_.set_messages(from.messages);
  prices_ = former_prices_ = from.prices;
}

void SmoothedDual::persist(const ArchiveGroup& group) {
  relaxation_.persist(group);
  group.prices(prices_);
  (group / "former").prices(former_prices_);
  group.number("rounds", rounds_);
  group.expect(rounds_ >= 0 && std::isfinite(rounds_), "rounds");
}

void SmoothedDual::ascend(const StrategySet& allowed, double gap) {
  const DensePart& whole = space_.parts.front();
  const double temperature = temperature_at(rounds_, gap, whole.problem().edges.size());
  marginals_.assign(1, std::vector<double>(whole.first_of(whole.node_count())));
  for (int sweep = 0; sweep < kSoftSweepsPerRound && !space_.is_out_of_time(); ++sweep) {
    relaxation_.set_costs(MemoryPrices(prices_), allowed);
    const double momentum = momentum_after(rounds_ * kSoftSweepsPerRound + sweep);
    relaxation_.sweep_softly(static_cast<float>(temperature), static_cast<float>(momentum));
    update_prices(weigh_strategies(temperature), momentum, gap / space_.limit_bytes());
  }
  ++rounds_;
}

// Adds the last sweep's weights to the marginals, and returns the slopes that they imply.
SmoothedDual::Slopes SmoothedDual::weigh_strategies(double temperature) {
  const DensePart& whole = space_.parts.front();
  const TablePool& tables = whole.problem().tables;
  const std::vector<double> zeros(prices_.size() + 1);
  Slopes slopes{zeros, zeros};
  Mixture mixture;
  for (NodeId node = 0; node < whole.node_count(); ++node) {
    const double own_temperature = temperature * space_.degrees.front()[node].chain_count();
    mixture.weigh({relaxation_.belief_of(0, node), whole.strategy_count(node)}, own_temperature);
    for (const Mixture::Member& member : mixture.members()) {
      marginals_.front()[whole.first_of(node) + member.strategy] +=
          member.weight / kSoftSweepsPerRound;
    }
    for (const MemoryTerm& term : whole.node_memory_of(node)) {
      mixture.charge(tables[term.bytes], relaxation_.prices().of(term));
    }
    for (const MemoryTerm& term : whole.node_memory_of(node)) {
      add_during(term, mixture.mean_of(tables[term.bytes]), slopes.excess);
      const double covariance = mixture.covariance_with_charge(tables[term.bytes]);
      add_during(term, std::abs(covariance) / own_temperature, slopes.response);
    }
  }
  for (std::vector<double>* rises : {&slopes.excess, &slopes.response}) {
    rises->pop_back();
    std::partial_sum(rises->begin(), rises->end(), rises->begin());
  }
  for (std::size_t point = 0; point < prices_.size(); ++point) {
    slopes.excess[point] -= static_cast<double>(space_.headroom[point]);
  }
  return slopes;
}

// A damped Newton step for each price, with the same momentum as the messages. Larger steps would
// outrun the messages, and make both swing. `least_total` lets prices rise that are all zero.
void SmoothedDual::update_prices(const Slopes& slopes, double momentum, double least_total) {
  constexpr double kDamping = 0.8;
  // Momentum adds up the steps, and their sum must stay small.
  const double largest_step = 0.04 * (1 - momentum);
  double total = least_total;
  double overflow = 1;
  double priced_response = 0;
  for (std::size_t point = 0; point < prices_.size(); ++point) {
    total += prices_[point];
    overflow += std::max(slopes.excess[point], 0.0);
    priced_response += prices_[point] * slopes.response[point];
  }
  // Without this, a time point at which no node is undecided would take the largest step.
  const double least_response = 0.1 * priced_response / total + 1e-3 * space_.limit_bytes();
  for (std::size_t point = 0; point < prices_.size(); ++point) {
    const double excess = slopes.excess[point];
    const double step = kDamping * excess / (slopes.response[point] + least_response);
    // Steps are relative, so the time points that overflow share an amount from which to grow.
    const double base = prices_[point] + 0.5 * total * std::max(excess, 0.0) / overflow;
    const double next = prices_[point] + base * std::clamp(step, -largest_step, largest_step);
    const double change = next - std::exchange(former_prices_[point], next);
    prices_[point] =
        std::clamp(next + momentum * change, 0.0, kHighestPriceOfLimit / space_.limit_bytes());
  }
}

}  // namespace shardwright
