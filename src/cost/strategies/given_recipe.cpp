#include "cost/strategies/given_recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "shardwright/error.h"

namespace shardwright {
namespace {

// The devices between two sizes of nested groups, which are counted from the closest device.
struct Span {
  std::int64_t inner = 1;
  std::int64_t outer = 1;

  bool contains(Span other) const {
    return inner < outer && inner <= other.inner && other.outer <= outer;
  }
};

// Where the groups of each degree lie in a stage.
struct DegreeSpans {
  explicit DegreeSpans(const GivenRecipe& given) {
    const std::int64_t first = given.has_closest_experts ? given.expert : 1;
    tensor = {first, first * given.tensor};
    context = {tensor.outer, tensor.outer * given.context};
    expert.inner =
        given.has_closest_experts || given.has_experts_on_tensor_axis() ? 1 : given.tensor;
    expert.outer = expert.inner * given.expert;
    replica.outer = given.tensor * given.context * given.data;
    replica.inner = given.zero > 0 ? given.tensor * given.shard_count() : replica.outer;
  }

  // The size of each kind of group, and its key in a recipe. The smallest comes first.
  using Group = std::pair<std::int64_t, std::string_view>;
  std::array<Group, 5> groups() const {
    std::array<Group, 5> all{{{tensor.outer, "tp"},
                              {context.outer, "cp"},
                              {expert.outer, "ep"},
                              {replica.inner, "shard_group"},
                              {replica.outer, "dp"}}};
    std::ranges::sort(all);
    return all;
  }

  Span tensor;
  Span context;
  Span expert;
  Span replica;  // Each of these devices has all that ZeRO shards.
};

void expect_nested_groups(const GivenRecipe& given, const DegreeSpans& spans) {
  if (given.expert_tensor.value_or(1) != 1 && given.expert_tensor != given.tensor) {
    throw InputError(fmt::format("etp must be 1, or tp, which is {}", given.tensor));
  }
  const auto expect_divisor = [&](std::int64_t size, std::string_view key, std::int64_t value) {
    if (spans.replica.outer % size == 0) return;
    throw InputError(fmt::format("{}={} does not divide dp x cp, which is {}; give one that does",
                                 key, value, given.data * given.context));
  };
  expect_divisor(spans.expert.outer, "ep", given.expert);
  expect_divisor(spans.replica.inner, "shard_group", given.shard_count());
  const auto groups = spans.groups();
  for (std::size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].first % groups[i - 1].first == 0) continue;
    throw InputError(fmt::format("the groups of {} and {} do not nest; let one divide the other",
                                 groups[i - 1].second, groups[i].second));
  }
  if (!has_nested_groups(given)) throw InputError("ep does not divide dp; give one that does");
}

// From the outermost axis to the closest.
std::vector<Span> axes_between_groups(const DegreeSpans& spans) {
  std::vector<Span> axes;
  std::int64_t inner = 1;
  for (const auto& [size, key] : spans.groups()) {
    if (size > inner) axes.insert(axes.begin(), {inner, size});
    inner = size;
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

std::string_view recipe_word_for(Recompute recompute) {
  return recompute == Recompute::always ? "full" : name_of(recompute);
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

bool GivenRecipe::has_experts_on_tensor_axis() const {
  if (tensor == 1 || expert == 1 || has_closest_experts) return false;
  return expert_tensor ? expert_tensor == 1 : context * data % expert != 0;
}

Schedule GivenRecipe::schedule_for(std::int64_t batch) const {
  return {schedule.value_or(ScheduleKind::one_f_one_b), static_cast<std::uint32_t>(stages),
          static_cast<std::uint32_t>(chunks.value_or(1)), batch / data / micro_batch.value()};
}

std::string layers_text(std::span<const std::int64_t> layers) {
  std::vector<std::string> runs;
  while (!layers.empty()) {
    const std::int64_t count = layers.front();
    const auto length =
        std::ranges::find_if(layers, [&](std::int64_t other) { return other != count; }) -
        layers.begin();
    runs.push_back(length == 1 ? std::to_string(count) : fmt::format("{}*{}", count, length));
    layers = layers.subspan(length);
  }
  return fmt::format("{}", fmt::join(runs, ":"));
}

std::string recipe_text(const GivenRecipe& recipe) {
  std::vector<std::string> entries;
  const auto add = [&](bool is_stated, std::string_view key, const auto& value) {
    if (is_stated) entries.push_back(fmt::format("{}={}", key, value));
  };
  add(recipe.tensor > 1, "tp", recipe.tensor);
  add(recipe.stages > 1, "pp", recipe.stages);
  add(recipe.context > 1, "cp", recipe.context);
  add(true, "dp", recipe.data);
  add(recipe.expert > 1, "ep", recipe.expert);
  add(recipe.has_experts_on_tensor_axis(), "etp", 1);
  add(recipe.chunks > 1, "vp", recipe.chunks.value_or(1));
  add(recipe.schedule.has_value(), "schedule", name_of(recipe.schedule.value_or(ScheduleKind())));
  add(!recipe.layers.empty(), "layers", layers_text(recipe.layers));
  add(recipe.micro_batch.has_value(), "micro_batch", recipe.micro_batch.value_or(1));
  add(recipe.zero > 0, "zero", recipe.zero);
  add(recipe.zero > 0 && recipe.shard_count() < recipe.context * recipe.data, "shard_group",
      recipe.shard_count());
  add(recipe.is_sequence_parallel, "sequence_parallel", 1);
  add(recipe.recompute != Recompute::never, "recompute", recipe_word_for(recipe.recompute));
  return fmt::format("{}", fmt::join(entries, ","));
}

bool has_nested_groups(const GivenRecipe& given) {
  const DegreeSpans spans(given);
  std::int64_t inner = 1;
  for (const auto& [size, key] : spans.groups()) {
    if (size % inner != 0) return false;
    inner = size;
  }
  return inner == spans.replica.outer;
}

MeshRecipe lay_out(const GivenRecipe& given) {
  given.device_count();  // It throws before a product can overflow.
  const DegreeSpans spans(given);
  expect_nested_groups(given, spans);
  std::vector<Mesh::Axis> axes;
  Recipe recipe;
  std::map<std::string, int> name_counts;
  for (const Span span : axes_between_groups(spans)) {
    const AxisSet axis = only(axes.size());
    const bool is_expert = spans.expert.contains(span);
    const bool is_replica = spans.replica.contains(span);
    std::string name = is_expert ? "expert" : is_replica ? "replica" : "data";
    if (spans.tensor.contains(span)) {
      recipe.tensor |= axis;
      name = "tensor";
    } else if (spans.context.contains(span)) {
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
