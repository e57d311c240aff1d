#include "search/guide.h"

#include "search/portable_math.h"

namespace shardwright {
namespace {

constexpr int kSweepsPerMove = 3;

double bound_without_limit(Relaxation& relaxation) {
  for (int i = 0; i < 2 * kSweepsPerMove; ++i) relaxation.sweep();
  return std::max(0.0, relaxation.lower_bound());
}

}  // namespace

Guide::Guide(const SearchSpace& space, double overflow_share)
    : space_(space),
      overflow_share_(overflow_share),
      relaxation_(space),
      lower_bound_(bound_without_limit(relaxation_)),
      prices_(space, lower_bound_) {}

void Guide::sweep_at(const Multipliers& prices) {
  relaxation_.set_prices(Prices(prices.per_step()));
  for (int i = 1; i < kSweepsPerMove; ++i) relaxation_.sweep();
  rounding_ = evaluate_choice(space_, relaxation_.sweep_and_round());
}

void Guide::look_at(const Multipliers& prices) {
  sweep_at(prices);
  lower_bound_ = std::max(lower_bound_, relaxation_.lower_bound());
}

void Guide::settle(bool has_plan) {
  constexpr double kFirstMove = 0.7;
  constexpr double kMovesToSlowDown = 10;
  constexpr double kSlowingPower = 0.7;
  const auto move_prices = [&] {
    if (has_plan) ++settled_moves_;
    const double pace = portable::pow(1 + settled_moves_ / kMovesToSlowDown, -kSlowingPower);
    prices_.adjust(rounding_.excess, overflow_share_ / pace, kFirstMove * pace);
  };
  // Early on the prices are far off. Later, time is better spent on the plan.
  constexpr int kEarlyMoves = 80;
  if (settled_moves_ < kEarlyMoves) {
    sweep_at(prices_);
    move_prices();
  }
  look_at(prices_);
  move_prices();
}

}  // namespace shardwright
