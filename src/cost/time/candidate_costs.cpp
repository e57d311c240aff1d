#include "cost/time/candidate_costs.h"

#include <cmath>

#include "cost/step/kernel_rule.h"
#include "cost/time/roofline.h"

namespace shardwright {
namespace {

class CandidatePricer {
 public:
  CandidatePricer(const NodeKind& kind, const Network& network, const Deployment& deployment,
                  Candidate& candidate)
      : kind_(kind),
        network_(network),
        deployment_(deployment),
        stack_(deployment.stack),
        rates_(deployment),
        micro_batches_(static_cast<double>(deployment.micro_batches)),
        candidate_(candidate) {}

  void run() {
    if (kind_.is_in_layer && deployment_.phase == Phase::training) {
      candidate_.activation_factor =
          stack_.activation_factor * (is_selective() ? stack_.selective_kept_share : 1);
    }
    kind_.role == NodeRole::operation ? price_operation() : price_holder();
  }

 private:
  bool is_selective() const {
    return kind_.is_in_layer && deployment_.recompute == Recompute::selective;
  }

  // An operation's transfers run in every pass.
  void price_operation() {
    const std::vector<double> extents = extents_of(kind_, candidate_.loops, network_.mesh());
    const double load = kind_.experts ? load_of_experts() : load_of_attention();
    candidate_.inner_bytes = inner_bytes(extents, load);
    if (candidate_.expert_axes != 0) add_all_to_alls(extents, load);
    if (kind_.combines_results) add_all_reduce_of_results();
    PassSeconds& pass = candidate_.pass;
    pass = operation_seconds(kind_, extents, load, candidate_, rates_);
    // A recomputed layer's activations are gone after its backward pass, so nothing can be put off.
    const double weight_gradient =
        candidate_.is_recomputed ? 0 : weight_gradient_share(kind_) * pass.backward;
    if (is_selective()) pass.backward += selectively_recomputed_share() * pass.forward;

    const int replays = candidate_.is_recomputed ? 1 : 0;
    const int backward_runs = replays + (kind_.arithmetic.backward_passes > 0 ? 1 : 0);
    const double share = deployment_.exposed_shares().activations;
    candidate_.transfer_count = deployment_.micro_batches * (1 + backward_runs);
    candidate_.compute_seconds = micro_batches_ * ((1 + replays) * pass.forward + pass.backward);
    candidate_.communication_seconds = 0;
    double traffic = 0;
    for (const Transfer& transfer : candidate_.transfers) {
      const double seconds = network_.seconds(transfer);
      traffic += seconds;
      candidate_.communication_seconds +=
          static_cast<double>(candidate_.transfer_count) * share * seconds;
    }
    candidate_.totals = {.forward = pass.forward + share * traffic,
                         .backward = pass.backward - weight_gradient + replays * pass.forward +
                                     backward_runs * share * traffic,
                         .weight_gradient = weight_gradient,
                         .forward_traffic = traffic,
                         .backward_traffic = backward_runs * traffic};
  }

  double selectively_recomputed_share() const {
    if (std::ranges::none_of(kind_.operands, &Operand::has_gradient)) return 0;
    return rates_.is_eager_attention(kind_) ? 1 : stack_.selective_recomputed_share;
  }

  // Portable plans split the queries into contiguous pieces. These run under an explicit mask, as
  // eager attention always does, so causal attention skips none of its work.
  double load_of_attention() const {
    bool runs_under_mask = rates_.is_eager_attention(kind_);
    for (FactorId factor = 0; deployment_.is_portable && factor < kind_.marks.size(); ++factor) {
      runs_under_mask |= (kind_.marks[factor] & Batching::kSequence) != 0 &&
                         axes_of_factor(candidate_.loops, factor) != 0;
    }
    return runs_under_mask ? 1 / kind_.arithmetic.unmasked_share : 1;
  }

  // Every device's tokens are assumed to be spread evenly over the experts.
  double load_of_experts() const {
    const std::int64_t count = kind_.experts->count;
    const std::int64_t groups = network_.mesh().size_of(candidate_.expert_axes);
    const std::int64_t most_experts = (count + groups - 1) / groups;
    return static_cast<double>(most_experts * groups) / static_cast<double>(count);
  }

  double bytes_of(const Rule::Dimension& loops, std::span<const double> extents) const {
    return iterations_of(loops, extents) * kind_.arithmetic.element_bytes;
  }

  Bytes inner_bytes(std::span<const double> extents, double load) const {
    // The scores after the softmax, a mask for dropout of half their size, and the scores after it.
    constexpr double kCopiesOfScores = 2.5;
    if (kind_.is_loss) {
      const std::int64_t logits = kind_.operands[0].elements_in(candidate_.ports[0].bytes);
      return std::llround(stack_.loss_bytes_per_logit * static_cast<double>(logits));
    }
    if (rates_.is_eager_attention(kind_)) {
      return std::llround(kCopiesOfScores * bytes_of(loops_of_scores(kind_), extents));
    }
    if (!kind_.experts) return 0;
    Bytes bytes = 0;
    for (const Rule::Dimension& loops : kind_.experts->activations) {
      bytes += static_cast<Bytes>(std::ceil(load * bytes_of(loops, extents)));
    }
    return bytes;
  }

  void add_all_to_alls(std::span<const double> extents, double load) {
    const auto all_to_all = [&](const Rule::Dimension& loops) {
      return Transfer{Collective::all_to_all, candidate_.expert_axes,
                      load * bytes_of(loops, extents)};
    };
    candidate_.transfers = {all_to_all(kind_.experts->activations.front()),
                            all_to_all(factors_of(kind_.rule.outputs))};
  }

  // The devices that split what is reduced combine the results that lack it.
  void add_all_reduce_of_results() {
    const Rule& rule = kind_.rule;
    Transfer transfer{Collective::all_reduce, 0, 0};
    for (std::size_t i = rule.inputs.size(); i < candidate_.ports.size(); ++i) {
      const Port& result = candidate_.ports[i];
      const AxisSet axes = network_.mesh().axes_above_one() &
                           result.value.axes_of(Layout::kCopies) &
                           ~candidate_.loops.axes_of(Layout::kCopies);
      transfer.axes |= axes;
      if (axes != 0) transfer.bytes += static_cast<double>(result.bytes);
    }
    if (transfer.axes != 0) candidate_.transfers = {transfer};
  }

  // A holder adds up its readers' gradients. A weight's transfers run beside compute.
  void price_holder() {
    const bool gets_one_gradient = stack_.fuses_projections && kind_.is_read_only_by_projections;
    const std::size_t gradients = kind_.gradient_count + (kind_.adds_adapter_gradient ? 1 : 0);
    const double additions =
        gets_one_gradient ? 0 : std::max(static_cast<double>(gradients) - 1, 0.0);
    const auto bytes = static_cast<double>(candidate_.ports[0].bytes);
    candidate_.pass.backward = 3 * additions * bytes / rates_.elementwise_bytes_per_second;
    const double update_seconds = kind_.is_trained_weight() ? add_optimizer() : 0;
    const double share = deployment_.exposed_shares().weights;
    double once = 0;
    double each = 0;
    candidate_.communication_seconds = 0;
    for (const Transfer& transfer : candidate_.transfers) {
      const double seconds = network_.seconds(transfer, stack_.bucket_bytes);
      const std::int64_t count = candidate_.count_of(transfer);
      (count > 1 ? each : once) += seconds;
      candidate_.communication_seconds += static_cast<double>(count) * share * seconds;
    }
    candidate_.compute_seconds = update_seconds + micro_batches_ * candidate_.pass.backward;
    candidate_.totals = {.backward = candidate_.pass.backward + share * each,
                         .backward_traffic = each,
                         .update = update_seconds + share * once,
                         .step_traffic = std::max(1 - share, 0.0) * once};
  }

  // Returns the seconds of the update.
  double add_optimizer() {
    const Training& training = deployment_.training;
    const double weight_bytes = kind_.operands[0].element_bytes;
    const double gradient_bytes = training.gradient_bytes(weight_bytes);
    const Port& port = candidate_.ports[0];
    const AxisSet state_axes = port.gradient.axes_of(Layout::kPartial);
    const std::int64_t shards = network_.mesh().size_of(state_axes);
    const std::int64_t elements = kind_.operands[0].elements_in(port.bytes);
    const std::int64_t own_elements = (elements + shards - 1) / shards;
    const Bytes state_bytes = whole_bytes(own_elements, training.state_bytes(weight_bytes));
    candidate_.gradient_bytes =
        whole_bytes(training.shards_gradients ? own_elements : elements, gradient_bytes);
    candidate_.optimizer_bytes =
        state_bytes + std::llround(stack_.extra_bytes_per_weight * static_cast<double>(elements));
    if (deployment_.micro_batches > 1) {
      candidate_.pass.backward +=
          rates_.accumulation_seconds_per_weight * static_cast<double>(elements);
    }
    if (state_axes != 0) {
      candidate_.transfers = {
          {Collective::reduce_scatter, state_axes, static_cast<double>(elements) * gradient_bytes},
          {Collective::all_gather, state_axes, static_cast<double>(port.bytes)}};
      if (training.shards_gradients) candidate_.reduction_count = deployment_.micro_batches;
    }
    // The update reads and writes the state, reads the gradient and writes the weight.
    const Bytes touched =
        2 * state_bytes + whole_bytes(own_elements, weight_bytes + gradient_bytes);
    return static_cast<double>(touched) / rates_.optimizer_bytes_per_second;
  }

  const NodeKind& kind_;
  const Network& network_;
  const Deployment& deployment_;
  const Stack& stack_;
  KernelRates rates_;
  double micro_batches_;
  Candidate& candidate_;
};

}  // namespace

void price_candidate(const NodeKind& kind, const Network& network, const Deployment& deployment,
                     Candidate& candidate) {
  CandidatePricer(kind, network, deployment, candidate).run();
}

}  // namespace shardwright
