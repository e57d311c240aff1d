#include "search/tree/branch_and_bound.h"

#include <bit>
#include <utility>

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

constexpr std::size_t kFirstWorkerCount = 2;
constexpr std::size_t kMostWorkers = 1024;
constexpr Strategy kWidestRootOnlyShortlist = 4;

// Collective. A partitioned problem keeps the cores busy with its regions. A whole one needs more
// workers for that, as many as the budget for their messages allows.
std::size_t most_workers_for(const SearchSpace& space) {
  constexpr std::size_t kMessageBudgetBytes = std::size_t{384} << 20;
  if (space.regions.region_count() > 1) return kFirstWorkerCount;
  return std::min(kMostWorkers, kMessageBudgetBytes / (warm_start_bytes(space) + 1));
}

}  // namespace

BranchAndBound::BranchAndBound(const SearchSpace& space, const Communicator& all_ranks,
                               const SearchSettings& settings)
    : space_(space),
      is_root_only_(space.regions.region_count() > 1 &&
                    warm_start_bytes(space) > settings.largest_branched_bytes),
      widest_shortlist_(is_root_only_
                            ? std::min(settings.widest_shortlist, kWidestRootOnlyShortlist)
                            : settings.widest_shortlist),
      worker_ranks_(space.regions.communicator().size() == 1 ? all_ranks : Communicator()),
      most_workers_(most_workers_for(space)),
      plain_rounds_(settings.plain_rounds),
      rounds_per_doubling_(settings.rounds_per_doubling),
      slots_(is_root_only_ ? 1 : kFirstWorkerCount),
      open_(space, settings.warm_start_budget_bytes),
      best_(space) {
  slots_.back().bound = 0;  // All workers start at the root, but only the last one owns it.
}

// Workers go to ranks round-robin, so adding workers never changes the rank of an existing one.
bool BranchAndBound::is_mine(std::size_t worker) const {
  return static_cast<int>(worker % worker_ranks_.size()) == worker_ranks_.rank();
}

Worker& BranchAndBound::add_worker(std::uint32_t number) {
  WorkerSlot& slot = slots_[number];
  slot.worker = std::make_unique<Worker>(space_, number, slot.bound.has_value(), widest_shortlist_);
  return *slot.worker;
}

// Checkpoints store a worker under the name "walker", and the workers' current assignments under
// "choices". Those names are part of the format, and must stay.
void BranchAndBound::persist_worker(std::uint32_t number, const ArchiveGroup& group) {
  WorkerSlot& slot = slots_[number];
  if (group.count("walker", slot.worker ? 1 : 0, 1) > 0) {
    (slot.worker ? *slot.worker : add_worker(number)).persist(group);
  }
  if (group.has("next", slot.next)) slot.next->persist(group / "next", Need::required);
  group.number("is_next_a_child", slot.is_next_a_child);
}

void BranchAndBound::persist(const ArchiveGroup& group) {
  if (group.is_loading() || worker_ranks_.rank() == 0) {
    slots_.resize(group.count("walker", slots_.size(), kMostWorkers));
    group.expect(!slots_.empty(), "walker_count");
    for (WorkerSlot& slot : slots_) {
      if (group.has("walker_bound", slot.bound)) group.number("walker_bound", *slot.bound);
    }
    group.assignments("choices", current_assignments_, slots_.size());
    open_.persist(group / "open");
    best_.persist(group / "best");
    group.number("proved", proved_);
    is_smoothed_ = group.newer_flag("is_smoothed", is_smoothed_);
  }
  for (std::uint32_t number = 0; number < slots_.size(); ++number) {
    if (is_mine(number)) persist_worker(number, group / "walkers" / std::to_string(number));
  }
}

RoundResult BranchAndBound::advance(std::uint32_t number, const RoundInput& input) {
  WorkerSlot& slot = slots_[number];
  if (!slot.worker) add_worker(number).start();
  if (slot.next) {
    slot.worker->enter(*std::exchange(slot.next, std::nullopt), slot.is_next_a_child, input);
  }
  return slot.worker->advance(input);
}

std::vector<RoundResult> BranchAndBound::advance_all(const Random& random) {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number < slots_.size(); ++number) {
    if (is_mine(number)) numbers.push_back(number);
  }
  const RoundInput input{best_,
                         current_assignments_,
                         !is_root_only_ && !open_.is_full(),
                         slots_.size() == 1,
                         is_smoothed_,
                         random};
  std::vector<RoundResult> results(numbers.size());
  const auto work = [&](std::size_t i) { results[i] = advance(numbers[i], input); };
  if (space_.regions.communicator().size() == 1) {
    tbb::parallel_for(std::size_t{0}, numbers.size(), work);
  } else {
    for (std::size_t i = 0; i < numbers.size(); ++i) work(i);  // MPI allows no threads here.
  }
  results = worker_ranks_.all_gather(std::move(results));
  std::ranges::sort(results, {}, &RoundResult::worker);
  return results;
}

void BranchAndBound::assign(std::size_t worker, Branch branch, bool is_child) {
  slots_[worker].bound = branch.lower_bound;
  if (!is_mine(worker)) return;
  slots_[worker].next = std::move(branch);
  slots_[worker].is_next_a_child = is_child;
}

// Diving finds good plans, while taking the best open branch raises the bound. So odd and even
// workers use different shares. Smoothed branches are slow, and fewer can go to diving.
double BranchAndBound::diving_share(std::size_t worker) const {
  if (is_smoothed_) return worker % 2 == 0 ? 0 : 0.3;
  return worker % 2 == 0 ? 0.3 : 0.8;
}

// A worker dives into the first child whose bound lies within its share of the gap; the others
// become open branches.
void BranchAndBound::take_children(std::size_t worker, std::vector<Branch> children,
                                   const WarmStart& start) {
  slots_[worker].bound.reset();
  if (!children.empty() && children.front().depth == 1) open_.set_root_start(start);
  const double highest =
      proved_ + diving_share(worker) * (static_cast<double>(best_.cutoff()) - proved_);
  for (Branch& child : children) {
    if (reaches(child.lower_bound, best_.cutoff())) continue;
    child.start = start;
    if (!slots_[worker].bound && child.lower_bound <= highest) {
      assign(worker, std::move(child), true);
    } else {
      open_.add(std::move(child));
    }
  }
}

// Plain branches are quick, and settle most problems. If a wide gap outlasts them, their bounds
// have not converged and their splits were poorly chosen.
bool BranchAndBound::needs_smoothing(std::int64_t round) const {
  constexpr double kNarrowGap = 1e-3;
  return !is_smoothed_ && round + 1 >= plain_rounds_ && plan() && open_.size() > 0 &&
         proved_ < (1 - kNarrowGap) * static_cast<double>(best_.cutoff()) &&
         can_be_smoothed(space_);
}

// Every poor split doubles the work below it, so the tree starts again. The best plan and the
// proved bound stay.
void BranchAndBound::restart_smoothed() {
  is_smoothed_ = true;
  slots_ = std::vector<WorkerSlot>(kFirstWorkerCount);
  current_assignments_.clear();
  open_.clear();
  open_.add({.lower_bound = proved_, .allowed = StrategySet(space_), .start = open_.root_start()});
}

// The number of workers must not depend on the cores, or the plan would. On few cores more workers
// delay the dives, so they are added only as the tree grows. Doubling at equal intervals soon fills
// a large machine, and on a small one keeps the workers in proportion to the work done so far.
void BranchAndBound::add_slots(std::int64_t round) {
  const std::size_t count = slots_.size();
  const std::size_t more = std::min(2 * count, most_workers_);
  const std::size_t intervals = std::min<std::size_t>(count, std::bit_width(count) + 1);
  if (count < more && more <= open_.size() &&
      round >= rounds_per_doubling_ * static_cast<std::int64_t>(intervals)) {
    slots_.resize(more);
  }
}

// Gives the best open branches to the idle workers.
void BranchAndBound::hand_out_branches(std::int64_t round) {
  open_.cut_off(best_.cutoff());
  add_slots(round);
  for (std::size_t worker = 0; worker < slots_.size() && open_.size() > 0; ++worker) {
    if (!slots_[worker].bound) assign(worker, open_.take_best(), false);
  }
}

EliminationCounts BranchAndBound::run_round(std::int64_t round, const Random& random) {
  std::vector<RoundResult> results = advance_all(random);
  current_assignments_.clear();
  EliminationCounts eliminations;
  for (RoundResult& result : results) {
    if (!result.plan.empty()) best_.merge(std::move(result.plan));
    current_assignments_.push_back(std::move(result.current));
    eliminations += result.eliminations;
  }
  for (RoundResult& result : results) {
    if (result.is_at_root) proved_ = std::max(proved_, result.lower_bound);
    if (slots_[result.worker].bound) slots_[result.worker].bound = result.lower_bound;
    if (result.has_left_branch)
      take_children(result.worker, std::move(result.children), result.start);
  }
  if (needs_smoothing(round)) restart_smoothed();
  hand_out_branches(round);

  double least = open_.least_bound();
  for (const WorkerSlot& slot : slots_) least = std::min(least, slot.bound.value_or(kInfinity));
  proved_ = std::max(proved_, least);
  return eliminations;
}

Cost BranchAndBound::lower_bound() const {
  return static_cast<Cost>(std::min<WideCost>(to_cost_bound(proved_), best_.cutoff()));
}

bool BranchAndBound::has_ruled_out_every_plan() const {
  return !plan() && reaches(proved_, best_.cutoff());
}

}  // namespace shardwright
