#include "planner/relaxation/stitching.h"

#include <cmath>
#include <set>

#include "plan/time/accountant.h"
#include "plan/time/choices.h"
#include "schedule/in_flight.h"

namespace shardwright {
namespace {

// Chooses a relaxation for each block of one stage, greedily as for a knapsack.
class StageKnapsack {
 public:
  // The stage's time under each of its linear functions, and then its bytes at each fullest moment.
  using Sums = std::vector<double>;

  struct Choice {
    std::vector<std::size_t> relaxations;  // For each of blocks().
    Sums sums;
  };

  StageKnapsack(const TimeModel& cut, const CuttingPlanes& planes, std::uint32_t stage)
      : functions_(linear_functions_of(demand_of(cut.deployment().schedule(), cut.deployment()))) {
    const Schedule schedule = cut.deployment().schedule();
    std::vector<std::uint32_t> cuts = cut.deployment().pipeline.first_blocks;
    if (cuts.empty()) cuts = {0};
    cuts.push_back(planes.chain().block_count());
    const std::set<std::vector<std::int64_t>> moments = in_flight_at_peaks(schedule, stage);
    for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
      const std::uint32_t part = schedule.part_of(stage, chunk);
      for (std::uint32_t block = cuts[part]; block < cuts[part + 1]; ++block) {
        blocks_.push_back(block);
        std::vector<Sums>& options = options_.emplace_back();
        for (const ChainRelaxation& relaxation : planes.relaxations()) {
          options.push_back(sums_of(relaxation.load_of(block, block + 1), moments, chunk));
        }
      }
    }
  }

  const std::vector<std::uint32_t>& blocks() const { return blocks_; }
  double bytes_of(const Sums& sums) const {
    return std::ranges::max(std::span(sums).subspan(functions_.size()));
  }

  // If nothing fits, this is the choice that comes nearest.
  Choice solve(double limit) const {
    std::vector<Choice> uniform;
    for (std::size_t i = 0; i < options_.front().size(); ++i) uniform.push_back(all_from(i));
    const auto rank_of = [&](const Choice& choice) { return rank_within(limit, choice.sums); };
    Choice fastest =
        std::ranges::min(uniform, {}, [&](const Choice& one) { return seconds_of(one.sums); });
    Choice fitting = std::ranges::min(uniform, {}, rank_of);
    while (bytes_of(fastest.sums) > limit && shrink(fastest, limit)) continue;
    for (Choice* choice : {&fastest, &fitting}) {
      while (change_best(*choice, [&](const Sums& sums) { return rank_within(limit, sums); }))
        continue;
    }
    return std::ranges::min(fitting, fastest, {}, rank_of);
  }

 private:
  static std::set<std::vector<std::int64_t>> in_flight_at_peaks(const Schedule& schedule,
                                                                std::uint32_t stage) {
    std::set<std::vector<std::int64_t>> moments;
    for (Moment& moment : fullest_moments(schedule, stage)) {
      ++moment.others_in_flight[schedule.chunk_of(moment.part)];
      moments.insert(std::move(moment.others_in_flight));
    }
    return moments;
  }

  Sums sums_of(const Load& load, const std::set<std::vector<std::int64_t>>& moments,
               std::uint32_t chunk) const {
    Sums sums;
    for (const Totals& weights : functions_) sums.push_back(weighted_sum(weights, load.totals));
    for (const std::vector<std::int64_t>& in_flight : moments) {
      sums.push_back(load.state_bytes + static_cast<double>(in_flight[chunk]) * load.saved_bytes);
    }
    return sums;
  }

  double seconds_of(const Sums& sums) const {
    return std::ranges::max(std::span(sums).first(functions_.size()));
  }

  // Times are rounded, so that noise in the sums makes no layer differ from the others.
  std::pair<double, float> rank_within(double limit, const Sums& sums) const {
    return {std::max(std::round(bytes_of(sums)), limit), static_cast<float>(seconds_of(sums))};
  }

  Choice all_from(std::size_t relaxation) const {
    Choice choice{std::vector(blocks_.size(), relaxation), Sums(options_[0][0].size())};
    for (const std::vector<Sums>& options : options_) {
      std::ranges::transform(choice.sums, options[relaxation], choice.sums.begin(), std::plus{});
    }
    return choice;
  }

  // Makes the change of one block that lowers `rank_of(sums)` most. Returns false if none does.
  bool change_best(Choice& choice, const auto& rank_of) const {
    auto best_rank = rank_of(choice.sums);
    std::optional<std::pair<std::size_t, std::size_t>> best;
    Sums best_sums;
    Sums sums = choice.sums;
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      const Sums& before = options_[block][choice.relaxations[block]];
      for (std::size_t option = 0; option < options_[block].size(); ++option) {
        const Sums& after = options_[block][option];
        for (std::size_t i = 0; i < sums.size(); ++i)
          sums[i] = choice.sums[i] + (after[i] - before[i]);
        if (const auto rank = rank_of(sums); rank < best_rank) {
          best_rank = rank;
          best = {block, option};
          best_sums = sums;
        }
      }
    }
    if (!best) return false;
    choice.relaxations[best->first] = best->second;
    choice.sums = std::move(best_sums);
    return true;
  }

  // Makes the change that costs least time for each byte of the excess that it saves.
  bool shrink(Choice& choice, double limit) const {
    const double bytes = bytes_of(choice.sums);
    const double seconds = seconds_of(choice.sums);
    return change_best(choice, [&](const Sums& sums) {
      const double saved = std::round(bytes - std::max(bytes_of(sums), limit - 1));
      return static_cast<float>(saved > 0 ? (seconds_of(sums) - seconds) / saved
                                          : std::numeric_limits<double>::infinity());
    });
  }

  std::vector<Totals> functions_;
  std::vector<std::uint32_t> blocks_;
  std::vector<std::vector<Sums>> options_;  // By block and relaxation.
};

}  // namespace

// The knapsacks leave out the buffers of the running pass. Each try sets aside what the tries
// before it have needed for those.
std::optional<std::vector<Strategy>> stitch_plan(const TimeModel& cut, const CuttingPlanes& planes,
                                                 const Communicator& ranks) {
  constexpr int kMostTries = 4;
  const auto limit = static_cast<double>(cut.deployment().memory_limit);
  std::vector<StageKnapsack> stages;
  for (std::uint32_t stage = 0; stage < cut.deployment().pipeline.stages; ++stage)
    stages.emplace_back(cut, planes, stage);
  std::vector<double> counted_bytes(stages.size());
  std::vector<double> buffer_bytes(stages.size());
  std::vector<Strategy> strategies(cut.step().nodes.size());
  for (int count = 0; count < kMostTries; ++count) {
    const std::vector<Strategy> before = strategies;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const StageKnapsack::Choice choice = stages[stage].solve(limit - buffer_bytes[stage]);
      counted_bytes[stage] = stages[stage].bytes_of(choice.sums);
      for (std::size_t i = 0; i < choice.relaxations.size(); ++i) {
        const ChainRelaxation& relaxation = planes.relaxations()[choice.relaxations[i]];
        relaxation.copy_block(planes.chain(), stages[stage].blocks()[i], strategies);
      }
    }
    const bool is_repeated = count > 0 && strategies == before;
    if (is_repeated || cut.ties().first_breach(strategies) ||
        rounded_cost_of(cut, strategies, ranks) == kForbidden)
      break;
    const Accountant accountant(cut, strategies, ranks);
    if (accountant.peak_memory() <= cut.deployment().memory_limit) return strategies;
    for (std::uint32_t stage = 0; stage < stages.size(); ++stage) {
      const Bytes peak = accountant.peak(stage).bytes;
      buffer_bytes[stage] =
          std::max(buffer_bytes[stage], static_cast<double>(peak) - counted_bytes[stage]);
    }
  }
  return std::nullopt;
}

}  // namespace shardwright
