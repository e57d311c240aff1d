#include "mindspore/model/record.h"

namespace shardwright::mindspore {
namespace {

// MindSpore takes one byte off each total of a data-parallel strategy, so that it wins ties.
RawCost with_bonus(const RawCost& raw) {
  const auto lessened = [](double bytes) { return bytes > 1 ? bytes - 1 : bytes; };
  const double forward = lessened(raw.forward);
  return {lessened(raw.computation), forward, lessened(raw.forward + raw.gradient) - forward};
}

}  // namespace

double CostWeights::refined(double bytes) const {
  if (bytes <= 1e-6) return bytes;
  return bytes <= options_.small_transfer_bytes ? options_.small_transfer_price
                                                : bytes + options_.large_transfer_surcharge;
}

CostRecord CostWeights::operator_record(RawCost raw, bool is_data_parallel) const {
  if (is_data_parallel) raw = with_bonus(raw);
  const double forward = refined(raw.forward);
  return {.computation = raw.computation,
          .communication = forward + raw.gradient,
          .communication_without_parameter = forward,
          .communication_with_partial_para = forward + options_.gamma * raw.gradient,
          .communication_forward = forward};
}

CostRecord CostWeights::edge_record(const RedistributionCost& elements, int element_bytes) const {
  const double forward = refined(element_bytes * elements.forward);
  const double backward = refined(element_bytes * elements.backward);
  return {.computation = element_bytes * elements.computation,
          .communication = forward + backward,
          .communication_without_parameter = forward + backward,
          .communication_with_partial_para = forward + backward,
          .communication_forward = forward,
          .communication_redis_forward = forward,
          .communication_redis_backward = backward};
}

CostRecord CostWeights::sum(const CostRecord& a, const CostRecord& b) const {
  const double total = a.communication + b.communication;
  const double without = a.communication_without_parameter + b.communication_without_parameter;
  return {.computation = a.computation + b.computation,
          .communication = total,
          .communication_without_parameter = without,
          .communication_with_partial_para = without + options_.gamma * (total - without),
          .communication_forward = a.communication_forward + b.communication_forward,
          .memory_with_reuse = a.memory_with_reuse + b.memory_with_reuse};
}

double CostWeights::objective(const CostRecord& record) const {
  const double communication = options_.run_phase == 0 ? record.communication_with_partial_para
                                                       : record.communication_forward;
  return options_.alpha * record.computation + options_.beta * communication;
}

}  // namespace shardwright::mindspore
