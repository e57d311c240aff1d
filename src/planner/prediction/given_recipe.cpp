#include "planner/prediction/given_recipe.h"

#include <fmt/format.h>

#include <map>

#include "shardwright/error.h"

namespace shardwright {
namespace {

// An axis spans the devices between two sizes of nested groups.
struct Span {
  std::int64_t inner = 1;
  std::int64_t outer = 1;
};

// Experts reuse the tensor degree's devices only if the other degrees are too few for them.
bool has_experts_on_tensor_axis(const GivenRecipe& given) {
  return given.context * given.data % given.expert != 0;
}

// Each group's size in devices, counted from the closest, with what a message calls it.
std::map<std::int64_t, std::string> nested_groups(const GivenRecipe& given, std::int64_t expert_end,
                                                  std::int64_t shard_end) {
  const std::int64_t all = given.tensor * given.context * given.data;
  const std::string expert = fmt::format("ep={}", given.expert);
  const std::string shard = fmt::format("shard_group={}", shard_end / given.tensor);
  for (const auto& [size, name] : {std::pair(expert_end, expert), std::pair(shard_end, shard)}) {
    if (all % size == 0) continue;
    throw InputError(fmt::format("{} does not divide dp x cp, which is {}; give one that does",
                                 name, given.data * given.context));
  }
  return {{given.tensor, fmt::format("tp={}", given.tensor)},
          {given.tensor * given.context, fmt::format("cp={}", given.context)},
          {expert_end, expert},
          {shard_end, shard},
          {all, "dp"}};
}

// From the outermost axis to the closest.
std::vector<Span> spans_between(const std::map<std::int64_t, std::string>& groups) {
  std::vector<Span> spans;
  std::int64_t inner = 1;
  for (const auto& [size, name] : groups) {
    if (size % inner != 0) {
      throw InputError(fmt::format("the groups of {} and {} do not nest; let one divide the other",
                                   groups.at(inner), name));
    }
    if (size > inner) spans.insert(spans.begin(), {inner, size});
    inner = size;
  }
  if (spans.empty()) spans.emplace_back();
  return spans;
}

}  // namespace

std::int64_t GivenRecipe::device_count() const {
  double count = 1;
  for (const std::int64_t degree : {tensor, stages, context, data}) {
    count *= static_cast<double>(degree);
  }
  if (count <= Mesh::kMostDevices) return static_cast<std::int64_t>(count);
  throw InputError(
      fmt::format("tp x pp x cp x dp may be at most {}; give smaller degrees", Mesh::kMostDevices));
}

MeshRecipe lay_out(const GivenRecipe& given) {
  const std::int64_t all = given.device_count() / given.stages;
  const std::int64_t expert_begin = has_experts_on_tensor_axis(given) ? 1 : given.tensor;
  const std::int64_t expert_end = expert_begin * given.expert;
  const std::int64_t shard_end =
      given.zero > 0 && given.shard_group ? given.tensor * *given.shard_group : all;
  std::vector<Mesh::Axis> axes;
  Recipe recipe;
  std::map<std::string, int> name_counts;
  for (const Span span : spans_between(nested_groups(given, expert_end, shard_end))) {
    const AxisSet axis = only(axes.size());
    const bool is_expert =
        span.inner >= expert_begin && span.outer <= expert_end && given.expert > 1;
    const bool is_replica = span.inner >= shard_end && shard_end < all;
    std::string name = is_expert ? "expert" : is_replica ? "replica" : "data";
    if (span.inner < given.tensor) {
      recipe.tensor |= axis;
      name = "tensor";
    } else if (span.inner < given.tensor * given.context) {
      recipe.context |= axis;
      name = "context";
    } else {
      recipe.data |= axis;
    }
    if (is_expert) recipe.expert |= axis;
    if (is_replica) recipe.whole_optimizer |= axis;
    if (const int count = ++name_counts[name]; count > 1) name += std::to_string(count);
    axes.push_back({std::move(name), span.outer / span.inner});
  }
  if (given.zero == 3) recipe.shard = (recipe.data | recipe.context) & ~recipe.whole_optimizer;
  recipe.shards_optimizer = given.zero > 0;
  recipe.recomputes = given.recompute == Recompute::always;
  recipe.is_sequence_parallel = given.is_sequence_parallel;
  return {Mesh(std::move(axes)), recipe};
}

}  // namespace shardwright
