#include "io/runs/recipe_fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "base/numbers.h"
#include "cost/pipeline_choice.h"
#include "cost/step/blocks.h"
#include "launchers/rules.h"

namespace shardwright {
namespace {

constexpr auto kRecipeKeys = std::to_array<std::string_view>(
    {"tp", "pp", "cp", "dp", "ep", "etp", "vp", "schedule", "layers", "micro_batch", "zero",
     "shard_group", "sequence_parallel", "recompute"});

Recompute read_recompute(const Cells& cells) {
  const std::string name = cells.word("recompute").value_or("none");
  if (name == "none" || name == "never") return Recompute::never;
  if (name == "full" || name == "always") return Recompute::always;
  if (name != "selective") cells.reject("recompute", "none, selective or full");
  return Recompute::selective;
}

std::optional<ScheduleKind> read_schedule(const Cells& cells) {
  const std::optional<std::string> name = cells.word("schedule");
  if (!name) return std::nullopt;
  if (const std::optional<ScheduleKind> kind = schedule_named(*name)) return kind;
  std::vector<std::string_view> known;
  for (std::size_t i = 0; i < kScheduleKindCount; ++i) {
    known.push_back(name_of(static_cast<ScheduleKind>(i)));
  }
  throw UnsupportedValue(fmt::format("the schedule '{}' is not supported; use one of {}", *name,
                                     fmt::join(known, ", ")));
}

// Reads "7:9:9:7", or "7:9*2:7" for the same.
std::vector<std::int64_t> read_layers_of_parts(const Cells& cells) {
  constexpr auto kMost = static_cast<std::int64_t>(kMostBlocks);
  const std::optional<std::string> text = cells.text("layers");
  std::vector<std::string> runs;
  if (text) boost::split(runs, *text, boost::is_any_of(":"));
  std::vector<std::int64_t> layers;
  for (const std::string& run : runs) {
    const std::size_t star = run.find('*');
    const auto count = parse_whole_number(boost::trim_copy(run.substr(0, star)));
    const auto times =
        star == std::string::npos ? 1 : parse_whole_number(boost::trim_copy(run.substr(star + 1)));
    if (count < 0 || count > kMost || times < 1 || times > kMost - std::ssize(layers)) {
      cells.reject("layers", "the layers of each part, such as 7:9:9:7 or 7:9*2:7");
    }
    layers.insert(layers.end(), times.value(), count.value());
  }
  return layers;
}

void fit_to_devices(std::int64_t devices, bool has_data_degree, GivenRecipe& recipe) {
  if (!has_data_degree) {
    recipe.data =
        std::max<std::int64_t>(devices / recipe.tensor / recipe.stages / recipe.context, 1);
  }
  double product = 1;
  for (const std::int64_t degree : {recipe.tensor, recipe.stages, recipe.context, recipe.data}) {
    product *= static_cast<double>(degree);
  }
  if (product == static_cast<double>(devices)) return;
  throw UnsupportedValue(fmt::format(
      "tp x pp x cp x dp is {}, but there are {} devices; make them agree", product, devices));
}

Sheet table_of_recipe(const std::string& text) {
  Sheet table{{}, {{}}};
  std::vector<std::string> entries;
  for (const std::string& entry : boost::split(entries, text, boost::is_any_of(",;"))) {
    if (boost::trim_copy(entry).empty()) continue;
    const std::size_t equals = entry.find('=');
    const std::string key = column_key(boost::trim_copy(entry.substr(0, equals)));
    if (equals == std::string::npos || std::ranges::count(kRecipeKeys, key) == 0) {
      throw InputError(fmt::format("'{}' is not KEY=VALUE with one of the keys {}", entry,
                                   fmt::join(kRecipeKeys, ", ")));
    }
    if (table.column(key)) throw InputError(fmt::format("{} is given twice; give it once", key));
    table.header.push_back(key);
    table.rows[0].cells.push_back(boost::trim_copy(entry.substr(equals + 1)));
  }
  if (table.header.empty()) throw InputError("it is empty; give degrees, as in tp=8,dp=16");
  return table;
}

}  // namespace

GivenRecipe read_recipe(const Cells& cells, std::optional<std::int64_t> devices,
                        const GivenRecipe& usual) {
  GivenRecipe recipe = usual;
  recipe.tensor = cells.whole_number("tp", 1).value_or(1);
  recipe.stages = cells.whole_number("pp", 1).value_or(1);
  recipe.context = cells.whole_number("cp", 1).value_or(1);
  recipe.data = cells.whole_number("dp", 1).value_or(1);
  recipe.expert = cells.whole_number("ep", 1).value_or(1);
  recipe.expert_tensor = cells.whole_number("etp", 1);
  recipe.layers = read_layers_of_parts(cells);
  recipe.chunks = cells.whole_number("vp", 1);
  if (const auto size = cells.whole_number("micro_batch", 1)) recipe.micro_batch = size;
  recipe.zero = cells.whole_number("zero", 0).value_or(usual.zero);
  if (recipe.zero > 3) cells.reject("zero", "0, 1, 2 or 3");
  recipe.shard_group = cells.whole_number("shard_group", 1);
  recipe.is_sequence_parallel =
      cells.flag("sequence_parallel").value_or(usual.is_sequence_parallel);
  recipe.recompute = read_recompute(cells);
  recipe.schedule = read_schedule(cells);
  if (devices) fit_to_devices(*devices, cells.text("dp").has_value(), recipe);
  return recipe;
}

GivenRecipe read_recipe_text(const std::string& text, std::optional<std::int64_t> devices,
                             std::optional<Launcher> launcher) {
  const Sheet table = table_of_recipe(text);
  GivenRecipe recipe = read_recipe(Cells(table, table.rows[0], '.'), devices, {});
  recipe.has_closest_experts = launcher && rules_of(*launcher).has_closest_experts;
  lay_out(recipe);  // It throws if the degrees do not nest.
  return recipe;
}

}  // namespace shardwright
