#include "mindspore/deployment.h"

#include <fmt/format.h>

#include "shardwright/error.h"

namespace shardwright {

void set_mindspore_options(Deployment& deployment, MindSporeOptions options) {
  deployment.options = std::move(options);
  deployment.switches = option_values(deployment);
}

OptionValues option_values(const Deployment& deployment) {
  OptionValues values = values_of(deployment.options, deployment.cost_model);
  values.run_phase = deployment.phase == Phase::training ? 0 : 1;
  return values;
}

Mesh binary_mesh(std::int64_t devices) {
  constexpr std::int64_t kMostDevices = 4096;
  if (devices < 1 || devices > kMostDevices || (devices & (devices - 1)) != 0) {
    throw InputError(fmt::format(
        "the mindspore cost model needs a power of two of devices, from 1 to {}, not {}; change "
        "the count, or use --cost-model time",
        kMostDevices, devices));
  }
  std::vector<Mesh::Axis> axes;
  for (; devices > 1; devices /= 2) axes.push_back({fmt::format("d{}", axes.size()), 2});
  return axes.empty() ? Mesh() : Mesh(std::move(axes));
}

}  // namespace shardwright
