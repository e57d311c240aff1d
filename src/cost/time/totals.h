#pragma once

#include <array>
#include <compare>
#include <vector>

namespace shardwright {

// The seconds that add up over the nodes and edges of one part of a model. The step time follows
// from them alone (step_time.h). The same fields also hold the weights of a linear function of
// them.
struct Totals {
  // For one micro-batch: a pass's compute, and the communication that the device waits for.
  double forward = 0;
  double backward = 0;  // Without the weights' gradients.
  double weight_gradient = 0;
  // For one micro-batch: all of a pass's communication, including what runs behind compute.
  double forward_traffic = 0;
  double backward_traffic = 0;
  // For one micro-batch: how long the part's inputs, and their gradients, are on their way.
  double send = 0;
  double send_back = 0;
  // Once a step: the optimizer with the communication that it waits for, and the rest of the
  // communication that is done once.
  double update = 0;
  double step_traffic = 0;

  void add(const Totals& other, double times = 1);
  auto operator<=>(const Totals&) const = default;
};

inline constexpr std::array kTotalsFields{
    &Totals::forward,         &Totals::backward,         &Totals::weight_gradient,
    &Totals::forward_traffic, &Totals::backward_traffic, &Totals::send,
    &Totals::send_back,       &Totals::update,           &Totals::step_traffic};

inline void Totals::add(const Totals& other, double times) {
  for (const auto field : kTotalsFields) this->*field += times * other.*field;
}

inline double weighted_sum(const Totals& weights, const Totals& totals) {
  double sum = 0;
  for (const auto field : kTotalsFields) sum += weights.*field * totals.*field;
  return sum;
}

// A linear function of a plan's totals, with weights for each part. The search can minimise one.
// The empty one stands for the plain sum: the step time if no device ever waits for another stage
// or for more than the exposed share of its weights' traffic.
using Objective = std::vector<Totals>;

}  // namespace shardwright
