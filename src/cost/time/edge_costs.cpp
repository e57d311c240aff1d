#include "cost/time/edge_costs.h"

namespace shardwright {

EdgeCosts::EdgeCosts(const EdgeKind& kind, const Operand& as_read, const Deployment& deployment,
                     const ReshardingPlanner& values, const ReshardingPlanner& gradients,
                     std::span<const Candidate> sources, std::span<const Candidate> readers)
    : kind_(kind),
      as_read_(&as_read),
      micro_batches_(deployment.micro_batches),
      exposed_share_(as_read.is_weight ? deployment.cluster.exposed_share : 1),
      values_(&values),
      gradients_(&gradients) {
  const auto end_of = [&](const Candidate& candidate, std::uint32_t operand) {
    const Port& port = candidate.ports[operand];
    return End{values.id_of(port.value), gradients.id_of(port.gradient), candidate.is_recomputed};
  };
  for (const Candidate& one : sources) sources_.push_back(end_of(one, kind.source_operand));
  for (const Candidate& one : readers) readers_.push_back(end_of(one, kind.reader_operand));
}

std::int64_t EdgeCosts::forward_count(End to) const {
  const bool moves_again = to.is_recomputed || (as_read_->is_weight && as_read_->is_kept);
  return micro_batches_ * (moves_again ? 2 : 1);
}

// The gradient of a weight that is stored as it is used adds up in place, and is reduced once.
std::int64_t EdgeCosts::backward_count(End from, End to) const {
  return as_read_->is_weight && from.value == to.value ? 1 : micro_batches_;
}

EdgeCosts::Entry EdgeCosts::price_of(End from, End to, const Resharding& forward,
                                     const Resharding& backward) const {
  if ((kind_.must_match && from.value != to.value) ||
      (kind_.is_within_layer && from.is_recomputed != to.is_recomputed)) {
    return {std::numeric_limits<double>::infinity()};
  }
  return {exposed_share_ * (static_cast<double>(forward_count(to)) * forward.seconds +
                            static_cast<double>(backward_count(from, to)) * backward.seconds),
          {forward.peak_bytes, forward.copy_bytes, backward.peak_bytes},
          to.is_recomputed};
}

EdgeCosts::Entry EdgeCosts::at(Strategy source, Strategy reader) const {
  const End from = sources_[source];
  const End to = readers_[reader];
  return price_of(from, to, values_->reshardings_from(from.value)[to.value],
                  as_read_->has_gradient ? gradients_->reshardings_from(to.gradient)[from.gradient]
                                         : Resharding());
}

std::vector<EdgeCosts::Entry> EdgeCosts::among(std::span<const Strategy> sources,
                                               std::span<const Strategy> readers) const {
  const bool has_gradient = as_read_->has_gradient;
  std::vector<std::span<const Resharding>> returns(readers.size());
  for (std::size_t i = 0; has_gradient && i < readers.size(); ++i) {
    returns[i] = gradients_->reshardings_from(readers_[readers[i]].gradient);
  }
  std::vector<Entry> prices;
  prices.reserve(sources.size() * readers.size());
  for (const Strategy source : sources) {
    const End from = sources_[source];
    const std::span<const Resharding> departures = values_->reshardings_from(from.value);
    for (std::size_t i = 0; i < readers.size(); ++i) {
      const End to = readers_[readers[i]];
      prices.push_back(price_of(from, to, departures[to.value],
                                has_gradient ? returns[i][from.gradient] : Resharding()));
    }
  }
  return prices;
}

std::array<EdgeCosts::RepeatedResharding, 2> EdgeCosts::reshardings(Strategy source,
                                                                    Strategy reader) const {
  const End from = sources_[source];
  const End to = readers_[reader];
  return {RepeatedResharding{values_->transfers(from.value, to.value), forward_count(to)},
          as_read_->has_gradient
              ? RepeatedResharding{gradients_->transfers(to.gradient, from.gradient),
                                   backward_count(from, to)}
              : RepeatedResharding()};
}

std::vector<PlannedStep> EdgeCosts::value_steps(Strategy source, Strategy reader) const {
  return values_->steps(sources_[source].value, readers_[reader].value);
}

std::vector<PlannedStep> EdgeCosts::gradient_steps(Strategy source, Strategy reader) const {
  if (!as_read_->has_gradient) return {};
  return gradients_->steps(readers_[reader].gradient, sources_[source].gradient);
}

}  // namespace shardwright
