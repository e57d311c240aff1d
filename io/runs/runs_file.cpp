#include "io/runs/runs_file.h"

#include <fmt/format.h>

#include "io/runs/recipe_fields.h"
#include "io/settings/cluster_file.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kRequiredColumns{"model", "gpu", "sequence",
                                                           "global_batch"};

// A name stands for models/NAME.json. A path may start from the table's folder or from this one.
fs::path model_path(const Cells& cells, const fs::path& folder) {
  const std::string name = cells.text("model").value();
  const fs::path named = folder / "models" / (name + ".json");
  const fs::path in_lower_case = folder / "models" / (cells.word("model").value() + ".json");
  for (const fs::path& path : {named, folder / name, fs::path(name), in_lower_case}) {
    if (std::error_code ignored; exists(path, ignored)) return path;
  }
  throw UnsupportedValue(
      fmt::format("there is no model '{}'; give its path, or save its config.json as {}", name,
                  named.string()));
}

std::string cluster_of_row(const std::string& gpu, const fs::path& folder) {
  std::error_code ignored;
  return names_cluster_file(gpu) && exists(folder / gpu, ignored) ? (folder / gpu).string() : gpu;
}

ProblemOptions options_of_row(const Cells& cells) {
  ProblemOptions options;
  if (const auto size = cells.whole_number("sequence", 1)) options.dimensions["sequence"] = *size;
  if (const auto size = cells.whole_number("global_batch", 1)) options.dimensions["batch"] = *size;
  options.step.precision = cells.word("precision");
  options.step.attention = cells.word("attention");
  if (const auto gigabits = cells.positive_number("node_network_gbit")) {
    if (gigabits < 1 || gigabits > 1e6) cells.reject("node_network_gbit", "gigabits from 1 to 1e6");
    options.step.network_bits_per_second = static_cast<std::int64_t>(*gigabits * 1e9);
  }
  return options;
}

RunSetting read_run_setting(const Cells& cells, const fs::path& folder) {
  RunSetting setting;
  setting.options = options_of_row(cells);
  setting.gpus_per_node = cells.whole_number("gpus_per_node", 1);
  setting.stack = cells.text("stack").value_or("");
  setting.states_sequence_parallel = cells.text("sequence_parallel").has_value();
  try {
    setting.recipe =
        read_recipe(cells, cells.whole_number("gpus", 1), {.micro_batch = 1, .zero = 1});
    for (const char* column : {"model", "gpu"}) {
      if (!cells.text(column)) throw UnsupportedValue(fmt::format("it names no {}", column));
    }
    setting.model = model_path(cells, folder);
    setting.gpu = cluster_of_row(cells.text("gpu").value(), folder);
  } catch (const UnsupportedValue& error) {
    setting.refusal = error.what();
  }
  return setting;
}

Measurement read_measurement(const Cells& cells) {
  constexpr double kLeastBytes = 1 << 16;  // Catches a figure in GiB.
  Measurement measured{cells.positive_number("step_seconds"),
                       cells.positive_number("peak_memory_bytes")};
  if (measured.memory_bytes.value_or(kLeastBytes) < kLeastBytes) {
    cells.reject("peak_memory_bytes", "in bytes, such as 64424509440 for 60 GiB");
  }
  const std::string kind = cells.word("memory_kind").value_or("allocated");
  if (kind != "allocated" && kind != "reserved")
    cells.reject("memory_kind", "allocated or reserved");
  measured.counts_reserved_memory = kind == "reserved";
  measured.ran_out_of_memory = cells.flag("out_of_memory").value_or(false);
  return measured;
}

}  // namespace

RunsFile read_runs(const fs::path& path) {
  return naming_file(path, [&] {
    InputFile file(path);
    RunsFile result{read_table(file, kRequiredColumns), {}};
    if (result.table.rows.empty())
      throw InputError("it has a header but no rows; add a row for each run");
    const std::optional<char> decimal_mark = find_decimal_mark(
        result.table, std::array<std::string_view, 2>{"step_seconds", "peak_memory_bytes"});
    for (const Sheet::Row& row : result.table.rows) {
      const Cells cells(result.table, row, decimal_mark);
      result.runs.push_back({row.line, cells.word("source").value_or(""),
                             cells.word("sweep").value_or(""),
                             read_run_setting(cells, path.parent_path()), read_measurement(cells)});
    }
    return result;
  });
}

}  // namespace shardwright
