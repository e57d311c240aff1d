#include "model/tuning/quantised_weights.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardwright {

void freeze_integer_weights(Graph& graph) {
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const std::optional<Quantised>& quantised = graph.tensor(id).quantised;
    if (quantised && quantised->is_integer) graph.freeze(id);
  }
}

bool has_quantised_weights(const Graph& graph) {
  return graph.has_tensor([](const Tensor& tensor) { return tensor.quantised.has_value(); });
}

std::string quantisation_warning(const Graph& graph, Phase phase) {
  double narrow_count = 0;
  double narrow_bytes = 0;
  double widened_count = 0;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Tensor& tensor = graph.tensor(id);
    if (!tensor.quantised) continue;
    const auto count = static_cast<double>(element_count(tensor.shape));
    if (stays_quantised(tensor, phase)) {
      narrow_count += count;
      narrow_bytes += count * tensor.quantised->element_bytes;
    } else {
      widened_count += count;
    }
  }
  if (narrow_count + widened_count == 0) {
    return "quantization_config is not used by this cost model: the model is planned unquantised";
  }
  const double percent = 100 / static_cast<double>(graph.parameter_count());
  std::string text = "quantization_config: ";
  if (narrow_count > 0) {
    text += fmt::format(
        "{:.1f}% of the parameters {}are stored in {:.2f} bits each with their scales, and are "
        "widened at no cost inside the products that read them{}",
        narrow_count * percent, phase == Phase::training ? "are not trained, " : "",
        8 * narrow_bytes / narrow_count, widened_count > 0 ? "; " : "");
  }
  if (widened_count > 0) {
    text += fmt::format(
        "{:.1f}% of the parameters are quantised in the checkpoint, but are trained, and so are "
        "planned unquantised; they keep their width under --phase inference, --lora or --frozen",
        widened_count * percent);
  }
  return text;
}

}  // namespace shardwright
