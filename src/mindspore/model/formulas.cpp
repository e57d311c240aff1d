#include "mindspore/model/formulas.h"

#include <numeric>

namespace shardwright::mindspore {
namespace {

double bytes_of(const Operand& operand, const GridLayout& layout) {
  return static_cast<double>(layout.slice_elements()) * operand.element_bytes;
}

bool is_data_parallel(const GridLayout& first_input, std::int64_t devices) {
  return !first_input.shape.empty() && first_input.cuts_of(0) == devices;
}

double gradient_bytes(const Operand& operand, const GridLayout& layout, std::int64_t devices) {
  return operand.is_parameter && is_mirrored(layout, devices) ? bytes_of(operand, layout) : 0;
}

class Formulas {
 public:
  Formulas(const NodeKind& kind, const Placement& placement, std::int64_t devices)
      : kind_(kind), placement_(placement), devices_(devices) {}

  RawCost raw_cost() const {
    switch (kind_.family) {
      case Family::matmul:
        return matmul();
      case Family::dropout:
        return {1.125 * input(0), 0, gradients_from(0)};
      case Family::prelu:
        return {all_inputs(), 0, gradients_from(1)};
      case Family::cross_entropy:
        return {all_inputs(), 0, 0};
      case Family::convolution:
      case Family::batch_norm:
        return {all_inputs(), 0, gradients_at_first_size()};
      case Family::reduction:
        return {input(0) + reduced(), reduced(), gradients_from(0)};
      case Family::mean:
        return {input(0) + 2 * reduced(), reduced(), gradients_from(0)};
      case Family::gather:
        return gather();
      case Family::reshape:
      case Family::holder:
        return {};
      default:
        return {all_inputs(), 0, gradients_from(0)};
    }
  }

  double memory() const {
    double bytes = 0;
    for (std::size_t i = 0; i < placement_.inputs.size(); ++i) {
      bytes += kind_.inputs[i].copies_held * input(i);
    }
    for (std::size_t i = 0; i < placement_.outputs.size(); ++i) {
      bytes += kind_.outputs[i].copies_held * output(i);
    }
    return bytes;
  }

 private:
  double input(std::size_t i) const { return bytes_of(kind_.inputs[i], placement_.inputs[i]); }
  double output(std::size_t i) const { return bytes_of(kind_.outputs[i], placement_.outputs[i]); }
  double gradient(std::size_t i) const {
    return gradient_bytes(kind_.inputs[i], placement_.inputs[i], devices_);
  }

  double sum_from(std::size_t first, const auto& bytes_of_input) const {
    double bytes = 0;
    for (std::size_t i = first; i < kind_.inputs.size(); ++i) bytes += bytes_of_input(i);
    return bytes;
  }
  double all_inputs() const {
    return sum_from(0, [&](std::size_t i) { return input(i); });
  }
  double gradients_from(std::size_t first) const {
    return sum_from(first, [&](std::size_t i) { return gradient(i); });
  }
  double gradients_at_first_size() const {
    return sum_from(0, [&](std::size_t i) {
      return gradient(i) / kind_.inputs[i].element_bytes * kind_.inputs[0].element_bytes;
    });
  }

  double summed() const { return placement_.sums_across_devices ? output(0) : 0; }
  double reduced() const {
    return kind_.is_cross_batch && is_data_parallel(placement_.inputs[0], devices_) ? 0 : summed();
  }

  // A Gemm with a bias is a MatMul and the addition after it.
  RawCost matmul() const {
    const double addend = kind_.inputs.size() > 2 ? output(0) : 0;
    return {all_inputs() + addend + summed(), summed(), gradients_from(1)};
  }

  RawCost gather() const {
    if (!placement_.sums_across_devices) return {all_inputs(), 0, gradients_at_first_size()};
    const Extents table = placement_.inputs[0].slice_shape();
    const std::int64_t row = table.size() == 2 ? table[1 - kind_.gather_axis] : 1;
    const auto elements = static_cast<double>(placement_.inputs[1].slice_elements() * row);
    return {3 * input(0) + 7 * input(1), elements * kind_.outputs[0].element_bytes,
            gradients_at_first_size()};
  }

  const NodeKind& kind_;
  const Placement& placement_;
  std::int64_t devices_;
};

}  // namespace

bool is_mirrored(const GridLayout& layout, std::int64_t devices) {
  const Extents cuts = layout.cuts();
  return std::accumulate(cuts.begin(), cuts.end(), std::int64_t{1}, std::multiplies{}) < devices;
}

Candidate price_placement(const NodeKind& kind, Placement placement, std::int64_t devices,
                          const CostWeights& cost_weights) {
  const Formulas formulas(kind, placement, devices);
  const RawCost raw = formulas.raw_cost();
  CostRecord record = cost_weights.operator_record(
      raw, !placement.inputs.empty() && is_data_parallel(placement.inputs[0], devices));
  record.memory_with_reuse = formulas.memory();
  return {std::move(placement), raw, record};
}

Candidate price_reshape(const Operand& input, const RedistributionCost& elements,
                        const GridLayout& from, std::int64_t devices,
                        const CostWeights& cost_weights) {
  const RawCost raw{input.element_bytes * elements.computation,
                    input.element_bytes * (elements.forward + elements.backward),
                    gradient_bytes(input, from, devices)};
  CostRecord record = cost_weights.operator_record(raw, is_data_parallel(from, devices));
  record.communication_forward = 0;  // As in MindSpore, inference does not see a Reshape's traffic.
  record.memory_with_reuse = input.copies_held * bytes_of(input, from);
  return {{}, raw, record};
}

}  // namespace shardwright::mindspore
