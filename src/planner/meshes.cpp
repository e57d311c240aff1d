#include "planner/meshes.h"

#include <numeric>

namespace shardwright {
namespace {

// Falling, from at most `most`.
std::vector<std::int64_t> divisors_of(std::int64_t number, std::int64_t most) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = std::min(number, most); divisor >= 1; --divisor) {
    if (number % divisor == 0) divisors.push_back(divisor);
  }
  return divisors;
}

class MeshList {
 public:
  explicit MeshList(std::int64_t devices) : devices_(devices) {}

  // Any axis can have any use, so meshes that differ in their names alone are the same.
  void add(std::vector<Mesh::Axis> inner) {
    std::int64_t data = devices_;
    for (const Mesh::Axis& axis : inner) data /= axis.size;
    inner.insert(inner.begin(), {"data", data});
    std::erase_if(inner, [&](const Mesh::Axis& axis) {
      return axis.size == 1 && (devices_ > 1 || axis.name != "data");
    });
    if (inner.size() == 1) inner.front().name = "data";
    const auto has_same_sizes = [&](const Mesh& mesh) {
      return std::ranges::equal(mesh.axes(), inner, {}, &Mesh::Axis::size, &Mesh::Axis::size);
    };
    if (std::ranges::none_of(meshes, has_same_sizes)) meshes.emplace_back(std::move(inner));
  }

  std::vector<Mesh> meshes;

 private:
  std::int64_t devices_;
};

// Enough to give every group of devices an example, and for long sequences a few larger sizes.
std::vector<std::int64_t> context_sizes(std::int64_t groups, const Batching& batching) {
  constexpr std::int64_t kLongSequence = 16384;
  const std::int64_t length = batching.sequence_length();
  const std::int64_t least = groups / std::gcd(groups, batching.batch_size());
  std::vector<std::int64_t> sizes;
  if (least <= length) sizes.push_back(least);
  for (std::int64_t size = 2 * least; groups % size == 0 && 2 * length / size >= kLongSequence;
       size *= 2) {
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace

std::vector<Mesh> sensible_meshes(std::int64_t devices, const TimeModel& model) {
  constexpr std::int64_t kWidestTensorParallelism = 16;
  const std::int64_t node = std::min(model.deployment().cluster.devices_per_node(), devices);
  const std::vector<std::int64_t> widths =
      divisors_of(devices, std::min(node, kWidestTensorParallelism));
  MeshList list(devices);
  const std::int64_t shared = std::gcd(devices, model.expert_count());
  std::vector<std::int64_t> expert_sizes = divisors_of(shared, shared);
  std::ranges::reverse(expert_sizes);
  for (const std::int64_t experts : expert_sizes) {
    if (experts >= std::min(shared, widths.front()) && experts > 1) list.add({{"expert", experts}});
  }
  for (const std::int64_t width : widths) list.add({{"model", width}});
  // The other sizes of the closest axis are left to meshes of two axes, which are far quicker to
  // solve.
  const std::int64_t groups = devices / widths.front();
  for (const std::int64_t context : context_sizes(groups, model.analysis().batching)) {
    list.add({{"context", context}, {"model", widths.front()}});
  }
  const std::int64_t experts = std::gcd(groups, model.expert_count());
  list.add({{"expert", experts}, {"model", widths.front()}});
  if (model.expert_count() > 1 && widths.size() > 2) {
    // Experts and tensors share a node.
    list.add(
        {{"expert", std::gcd(widths.front() / widths[widths.size() - 2], model.expert_count())},
         {"model", widths[widths.size() - 2]}});
  }
  return std::move(list.meshes);
}

std::vector<std::int64_t> next_micro_batch_counts(std::int64_t batch, std::int64_t count) {
  std::vector<std::int64_t> counts;
  std::int64_t rest = batch / count;
  for (std::int64_t prime = 2; rest > 1; ++prime) {
    if (prime * prime > rest) prime = rest;
    if (rest % prime == 0) counts.push_back(count * prime);
    while (rest % prime == 0) rest /= prime;
  }
  return counts;
}

Bytes least_state_bytes(const TimeModel& model) {
  const Training& training = model.deployment().training;
  Bytes total = 0;
  for (NodeId node = model.step().kernel_count; node < model.step().nodes.size(); ++node) {
    const NodeKind& kind = model.step().kind_of(node);
    if (kind.role != NodeRole::parameter) continue;
    const int bytes = kind.operands[0].element_bytes;
    const int trained = kind.operands[0].has_gradient
                            ? training.gradient_bytes(bytes) + training.state_bytes(bytes)
                            : 0;
    total += element_count(kind.operands[0].view) * (bytes + trained);
  }
  return total / model.deployment().mesh.device_count();
}

}  // namespace shardwright
