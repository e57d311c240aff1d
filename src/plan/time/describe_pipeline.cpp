#include "plan/time/describe_pipeline.h"

#include <fmt/format.h>

#include "model/analysis/repetition.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// An encoder and a decoder, say, each number their layers anew, so a number would not name a layer.
void drop_ambiguous_layer_numbers(std::vector<PipelineFigures::Part>& parts,
                                  std::optional<Layer> last) {
  std::optional<std::uint64_t> next;
  bool are_consecutive = true;
  for (const PipelineFigures::Part& part : parts) {
    if (!part.first_layer) continue;
    are_consecutive = are_consecutive && next.value_or(*part.first_layer) == *part.first_layer;
    next = *part.first_layer + part.layers;
  }
  if (are_consecutive && last && next == last->number + 1) return;
  for (PipelineFigures::Part& part : parts) part.first_layer.reset();
}

void add_layers(const TimeModel& model, std::span<const Strategy> strategies,
                std::vector<PipelineFigures::Part>& parts) {
  const StepGraph& step = model.step();
  const Layers& layers = model.analysis().layers;
  std::optional<Layer> current;
  for (NodeId kernel = 0; kernel < step.kernel_count; ++kernel) {
    PipelineFigures::Part& part = parts[step.part_of(kernel)];
    if (part.first_operator.empty()) {
      const OperatorId first = model.analysis().kernels[kernel].members.front();
      part.first_operator = model.graph().name_of(model.graph().operators()[first]);
    }
    const std::optional<Layer>& layer = layers[step.nodes[kernel].subject];
    const bool reads_weight =
        std::ranges::any_of(step.kind_of(kernel).operands, &Operand::is_weight);
    if (!reads_weight || !layer || std::exchange(current, layer) == layer) continue;
    if (part.layers++ == 0) part.first_layer = layer->number;
    if (model.candidate_of(kernel, strategies[kernel]).is_recomputed) ++part.recomputed_layers;
  }
  drop_ambiguous_layer_numbers(parts, current);
}

void add_received_tensors(const TimeModel& model, std::vector<PipelineFigures::Part>& parts) {
  const StepGraph& step = model.step();
  for (const auto& [node, crossing] : step.crossings) {
    for (const auto& [operand, part] : crossing.sends) {
      TensorId tensor = step.nodes[node].subject;
      if (node < step.kernel_count) {
        const Operator& op = model.graph().operators()[step.nodes[node].subject];
        tensor = op.outputs[operand - step.kind_of(node).rule.inputs.size()];
      }
      parts[part].receives.emplace_back(model.graph().name_of(tensor));
    }
  }
}

}  // namespace

PipelineFigures describe_pipeline(const Accountant& accountant,
                                  std::span<const Strategy> strategies) {
  const TimeModel& model = accountant.model();
  const Schedule schedule = model.deployment().schedule();
  const auto count = static_cast<double>(schedule.micro_batches);
  const std::vector<PartAccount>& accounts = accountant.accounts();
  const StepTime time = accountant.step_time(accounts);
  PipelineFigures figures{{}, {}, time.makespan_seconds};

  std::vector<TimePoint> peaks;
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    peaks.push_back(accountant.peak(stage).time);
  }
  for (const MemoryByKind& memory : accountant.memory_at(peaks)) figures.stages.push_back({memory});

  for (std::uint32_t part = 0; part < accounts.size(); ++part) {
    const PartAccount& account = accounts[part];
    const PartActivities& seconds = time.parts[part];
    figures.parts.push_back({seconds});
    PipelineFigures::Stage& stage = figures.stages[schedule.stage_of(part)];
    std::ranges::transform(stage.bytes_sent, account.bytes_sent, stage.bytes_sent.begin(),
                           std::plus{});
    stage.bytes_handed_on += count * account.bytes_sent_back;
    if (part + 1 < accounts.size())
      stage.bytes_handed_on += count * accounts[part + 1].bytes_received;
    stage.bytes_for_shared_weights += account.bytes_reduced;
    stage.busy_seconds += count * (seconds.forward + seconds.backward + seconds.weight_gradient);
    stage.update_seconds += account.totals.update;
  }
  add_layers(model, strategies, figures.parts);
  add_received_tensors(model, figures.parts);
  return figures;
}

std::vector<std::uint32_t> parts_of_operators(const TimeModel& model) {
  const OperatorList& operators = model.graph().operators();
  const std::uint32_t last_part = model.deployment().schedule().part_count() - 1;
  std::vector<std::uint32_t> parts(operators.size(), last_part);
  for (auto id = static_cast<OperatorId>(operators.size()); id-- > 0;) {
    if (const auto kernel = model.analysis().kernels.number_of(id)) {
      parts[id] = model.step().part_of(*kernel);
    }
    for (const TensorId input : operators[id].inputs) {
      const OperatorId producer = model.graph().producer_of(input);
      if (producer != kNoOperator) parts[producer] = std::min(parts[producer], parts[id]);
    }
  }
  return parts;
}

std::vector<std::uint32_t> first_blocks_of(const TimeModel& model,
                                           std::span<const std::uint32_t> operator_parts) {
  if (operator_parts.size() != model.graph().operators().size()) {
    throw InputError(fmt::format("it gives parts to {} operators, but the model has {}",
                                 operator_parts.size(), model.graph().operators().size()));
  }
  const std::vector<NodeId>& starts = model.analysis().block_starts();
  std::vector<std::uint32_t> firsts;
  for (NodeId kernel = 0; kernel < model.step().kernel_count; ++kernel) {
    const std::size_t part = operator_parts[model.step().nodes[kernel].subject];
    if (part + 1 == firsts.size()) continue;
    const auto block = std::ranges::lower_bound(starts, kernel);
    if (part != firsts.size() || *block != kernel) {
      throw InputError(
          fmt::format("its part {} cannot begin at '{}'", part, model.name_of(kernel)));
    }
    firsts.push_back(block - starts.begin());
  }
  return firsts;
}

}  // namespace shardwright
