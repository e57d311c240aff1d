#include "planner/meshes.h"

#include <algorithm>
#include <numeric>

namespace shardwright {
namespace {

std::vector<std::int64_t> falling_divisors_of(std::int64_t number, std::int64_t most) {
  std::vector<std::int64_t> divisors = divisors_of(number);
  std::erase_if(divisors, [&](std::int64_t divisor) { return divisor > most; });
  std::ranges::reverse(divisors);
  return divisors;
}

// Adds the mesh with these inner axes and a data axis of the remaining devices, unless it is there.
void add_mesh(std::int64_t devices, std::vector<Mesh::Axis> axes, std::vector<Mesh>& meshes) {
  std::int64_t data = devices;
  for (const Mesh::Axis& axis : axes) data /= axis.size;
  axes.insert(axes.begin(), {"data", data});
  std::erase_if(axes, [](const Mesh::Axis& axis) { return axis.size == 1; });
  Mesh mesh(axes.size() > 1 ? std::move(axes) : std::vector<Mesh::Axis>{{"data", devices}});
  if (std::ranges::none_of(meshes, [&](const Mesh& one) { return have_same_sizes(one, mesh); })) {
    meshes.push_back(std::move(mesh));
  }
}

// Sizes of a context axis: the least that leaves an example for each of the other `groups` of
// devices, and for long sequences a few larger ones.
std::vector<std::int64_t> context_sizes(std::int64_t groups, std::int64_t batch,
                                        std::int64_t sequence) {
  constexpr std::int64_t kLongSequence = 16384;
  const std::int64_t least = groups / std::gcd(groups, batch);
  std::vector<std::int64_t> sizes;
  if (least <= sequence) sizes.push_back(least);
  for (std::int64_t size = 2 * least; groups % size == 0 && 2 * sequence / size >= kLongSequence;
       size *= 2) {
    sizes.push_back(size);
  }
  return sizes;
}

// Every way to cut one of the axes in two. The innermost axes, and the smallest, come first.
std::vector<Shape> with_one_axis_split(const Shape& sizes) {
  std::vector<Shape> results;
  for (std::ptrdiff_t axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
    for (const std::int64_t inner : divisors_of(sizes[axis])) {
      if (inner == 1 || inner == sizes[axis]) continue;
      Shape& split = results.emplace_back(sizes);
      split[axis] = inner;
      split.insert(split.begin() + axis, sizes[axis] / inner);
    }
  }
  return results;
}

std::vector<Shape> with_one_factor_moved(const Shape& sizes) {
  std::vector<Shape> results;
  for (std::size_t from = 0; from < sizes.size(); ++from) {
    for (std::size_t to = 0; to < sizes.size(); ++to) {
      for (const std::int64_t prime : prime_factors_of(sizes[from])) {
        if (to == from || prime == sizes[from]) continue;
        Shape& moved = results.emplace_back(sizes);
        moved[from] /= prime;
        moved[to] *= prime;
      }
    }
  }
  return results;
}

Shape sizes_of(const Mesh& mesh) {
  Shape sizes;
  for (const Mesh::Axis& axis : mesh.axes()) sizes.push_back(axis.size);
  return sizes;
}

std::int64_t outermost_unit_of(const Cluster& cluster) {
  const std::size_t level_count = cluster.levels.size();
  return level_count > 1 ? cluster.levels[level_count - 2].devices : 1;
}

}  // namespace

MeshCatalogue::MeshCatalogue(std::int64_t devices, const TimeModel& model,
                             std::vector<std::string> pins)
    : devices_(devices),
      pins_(std::move(pins)),
      node_size_(std::min(model.deployment().cluster.devices_per_node(), devices)),
      outermost_unit_(outermost_unit_of(model.deployment().cluster)),
      expert_count_(model.expert_count()),
      batch_size_(model.analysis().batching.batch_size()),
      sequence_length_(model.analysis().batching.sequence_length()) {}

// A checkpoint of format 1 has a plan on one of these and does not say which, so none may go.
std::vector<Mesh> MeshCatalogue::usual() const {
  constexpr std::int64_t kWidestTensorParallelism = 16;
  const std::vector<std::int64_t> widths =
      falling_divisors_of(devices_, std::min(node_size_, kWidestTensorParallelism));
  const std::int64_t widest = widths.front();
  std::vector<Mesh> meshes;
  const std::int64_t most_experts = std::gcd(devices_, expert_count_);
  for (const std::int64_t experts : divisors_of(most_experts)) {
    if (experts >= std::min(most_experts, widest) && experts > 1 && !is_pinned("model")) {
      add_mesh(devices_, {{"expert", experts}}, meshes);
    }
  }
  for (const std::int64_t width : widths) add_mesh(devices_, {{"model", width}}, meshes);
  const std::int64_t groups = devices_ / widest;
  for (const std::int64_t context : context_sizes(groups, batch_size_, sequence_length_)) {
    add_mesh(devices_, {{"context", context}, {"model", widest}}, meshes);
  }
  add_mesh(devices_, {{"expert", std::gcd(groups, expert_count_)}, {"model", widest}}, meshes);
  if (expert_count_ > 1 && widths.size() > 2) {
    // Experts and tensor parallelism share a node.
    const std::int64_t narrowest = widths[widths.size() - 2];
    add_mesh(devices_,
             {{"expert", std::gcd(widest / narrowest, expert_count_)}, {"model", narrowest}},
             meshes);
  }
  for (Mesh& mesh : meshes) {
    if (mesh.axis_count() == 1) mesh = named({devices_});
  }
  return meshes;
}

std::vector<Mesh> MeshCatalogue::with_axes(std::size_t count) const {
  std::vector<Shape> all{{devices_}};
  for (std::size_t axes = 1; axes < count; ++axes) {
    std::vector<Shape> finer;
    for (const Shape& sizes : all) {
      // Splitting only the outermost axis reaches each mesh once.
      for (Shape& split : with_one_axis_split({sizes.front()})) {
        split.insert(split.end(), sizes.begin() + 1, sizes.end());
        finer.push_back(std::move(split));
      }
    }
    all = std::move(finer);
  }
  std::vector<Mesh> meshes;
  for (const Shape& sizes : all) meshes.push_back(named(sizes));
  return meshes;
}

std::vector<Mesh> MeshCatalogue::with_short_context_axis() const {
  constexpr std::int64_t kWidest = 8;
  const std::int64_t last = falling_divisors_of(devices_, std::min(node_size_, kWidest)).front();
  std::vector<Mesh> meshes;
  for (const std::int64_t context :
       falling_divisors_of(devices_ / last, std::min(sequence_length_, kWidest))) {
    const std::int64_t data = devices_ / last / context;
    if (context > 1 && last > 1 && data > 1) meshes.push_back(named({data, context, last}));
  }
  return meshes;
}

std::vector<Mesh> MeshCatalogue::near(const Mesh& mesh) const {
  const Shape sizes = sizes_of(mesh);
  std::vector<Mesh> meshes;
  for (Shape& other :
       sizes.size() < kMostAxes ? with_one_axis_split(sizes) : with_one_factor_moved(sizes)) {
    if (other.size() < kMostAxes) continue;
    // Two axes that both cross only the outermost links are about as fast in either order.
    if (other[2] % outermost_unit_ == 0 && other[0] < other[1]) std::swap(other[0], other[1]);
    meshes.push_back(named(other));
  }
  return meshes;
}

bool MeshCatalogue::has_meshes_of_more_axes() const {
  std::size_t factor_count = 0;
  for (std::int64_t rest = devices_; rest > 1; rest /= prime_factors_of(rest).front()) {
    ++factor_count;
  }
  return factor_count > kMostAxes;
}

Mesh MeshCatalogue::named(const Shape& sizes) const {
  std::vector<Mesh::Axis> axes{{"data", sizes[0]}};
  if (sizes.size() == 1) return Mesh({{is_pinned("model") ? "model" : "data", sizes[0]}});
  const bool suits_experts = expert_count_ % sizes[1] == 0 || is_pinned("expert");
  if (sizes.size() == 2) {
    axes.push_back({suits_experts && !is_pinned("model") ? "expert" : "model", sizes[1]});
  } else {
    const char* middle = sequence_length_ > 1 || is_pinned("context") ? "context" : "group";
    axes.push_back({suits_experts && !is_pinned("context") ? "expert" : middle, sizes[1]});
    axes.push_back({"model", sizes[2]});
  }
  return Mesh(std::move(axes));
}

bool MeshCatalogue::is_pinned(std::string_view axis) const {
  return std::ranges::any_of(pins_, [&](const std::string& pin) {
    return pin.find(axis, pin.rfind('=')) != std::string::npos;
  });
}

bool have_same_sizes(const Mesh& one, const Mesh& other) {
  return std::ranges::equal(one.axes(), other.axes(), {}, &Mesh::Axis::size, &Mesh::Axis::size);
}

std::vector<std::int64_t> divisors_of(std::int64_t number) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor != 0) continue;
    divisors.push_back(divisor);
    if (divisor != number / divisor) divisors.push_back(number / divisor);
  }
  std::ranges::sort(divisors);
  return divisors;
}

std::vector<std::int64_t> prime_factors_of(std::int64_t number) {
  std::vector<std::int64_t> primes;
  for (std::int64_t prime = 2; number > 1; ++prime) {
    if (prime > number / prime) prime = number;
    if (number % prime == 0) primes.push_back(prime);
    while (number % prime == 0) number /= prime;
  }
  return primes;
}

}  // namespace shardwright
