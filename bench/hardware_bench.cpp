// Compares the presets' collectives and kernels with published measurements.
//   hardware_bench FOLDER   where FOLDER has collectives.csv and kernels.csv

#include <fmt/format.h>

#include <map>

#include "calibration/fit_links.h"
#include "cost/time/time_model.h"
#include "hardware/presets.h"
#include "io/settings/stack_file.h"
#include "io/table/cells.h"

namespace shardwright {
namespace {

using ErrorsByGroup = std::map<std::string, Errors>;

void for_each_row(const std::filesystem::path& path, const auto& visit) {
  naming_file(path, [&] {
    InputFile file(path);
    const Sheet table = read_table(file, std::array<std::string_view, 2>{"gpu", "seconds"});
    for (const Sheet::Row& row : table.rows) visit(Cells(table, row, '.'), row.line);
  });
}

void print(std::string_view title, const ErrorsByGroup& groups) {
  fmt::print("| {} | Rows | Median error | 90th percentile |\n|---|---|---|---|\n", title);
  for (const auto& [name, errors] : groups) {
    fmt::print("| {} | {} | {:.1f}% | {:.1f}% |\n", name, errors.count(),
               100 * errors.percentile(0.5), 100 * errors.percentile(0.9));
  }
  fmt::print("\n");
}

std::optional<Collective> collective_named(std::string name) {
  std::ranges::replace(name, '_', '-');
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    if (name_of(static_cast<Collective>(i)) == name) return static_cast<Collective>(i);
  }
  return std::nullopt;
}

// The constants of the formulas were chosen on the file's even lines.
void compare_collectives(const std::filesystem::path& path) {
  ErrorsByGroup groups;
  for_each_row(path, [&](const Cells& cells, std::size_t line) {
    Cluster cluster = cluster_named(cells.text("gpu").value());
    if (const auto gigabits = cells.positive_number("node_network_gbit")) {
      set_host_network_rate(*gigabits * 1e9, cluster);
    }
    const std::int64_t devices = cells.whole_number("gpus", 1).value();
    const TimedCollective timed{collective_named(cells.text("collective").value()), devices,
                                devices / cells.whole_number("gpus_per_node", 1).value(),
                                cells.positive_number("bytes").value(),
                                cells.positive_number("seconds").value()};
    for (const std::string& group :
         {cells.text("collective").value(), "source " + cells.text("source").value(),
          std::string(line % 2 == 0 ? "All, even lines (fitted)" : "All, odd lines (held out)")}) {
      groups[group].add(predicted_seconds(timed, cluster), timed.seconds);
    }
  });
  print("Collective", groups);
}

Graph graph_of_kernel(const Cells& cells) {
  const auto size = [&](const char* column) { return cells.whole_number(column, 1).value(); };
  Graph graph;
  const auto add = [&](const char* name, Shape shape, TensorKind kind) {
    return graph.add_tensor({name, std::move(shape), kBfloat16, kind});
  };
  if (cells.text("kernel") == "gemm") {
    const TensorId x = add("x", {size("m"), size("k")}, TensorKind::input);
    const TensorId w = add("w", {size("k"), size("n")}, TensorKind::parameter);
    graph.add_output(graph.add_operator("layers.0.product", "MatMul", {x, w}, {"y"}).outputs[0]);
    return graph;
  }
  const auto heads = [&](const char* name, const char* count) {
    return add(name, {size("batch"), size(count), size("sequence"), size("head_dim")},
               TensorKind::input);
  };
  std::vector inputs{heads("q", "heads"), heads("k", "kv_heads"), heads("v", "kv_heads")};
  graph.add_output(
      graph.add_operator("attention", "Attention", inputs, {"y"}, {{"is_causal", {1}}}).outputs[0]);
  return graph;
}

// Kernels that ran alone, with nothing to wait for but their own start.
void compare_kernels(const std::filesystem::path& path) {
  ErrorsByGroup groups;
  for_each_row(path, [&](const Cells& cells, std::size_t) {
    Deployment deployment{Mesh({{"data", 1}}), cluster_named(cells.text("gpu").value()),
                          Phase::inference};
    deployment.stack = load_stack(
        R"({"kernel_seconds": 5e-6, "attention_efficiency": 0.75, "fp8_efficiency": 0.9})");
    if (cells.text("precision") == "fp8") deployment.training.product_format = NumberFormat::fp8;
    const TimeModel model(graph_of_kernel(cells), deployment);
    const std::string kernel = cells.text("kernel").value() + " " + cells.text("precision").value();
    for (const std::string& group : {kernel, "on " + cells.text("gpu").value()}) {
      groups[group].add(model.candidate_of(0, 0).pass.forward,
                        cells.positive_number("seconds").value());
    }
  });
  print("Kernel", groups);
}

}  // namespace
}  // namespace shardwright

int main(int argc, char** argv) try {
  if (argc != 2) throw shardwright::InputError("usage: hardware_bench FOLDER");
  shardwright::compare_collectives(std::filesystem::path(argv[1]) / "collectives.csv");
  shardwright::compare_kernels(std::filesystem::path(argv[1]) / "kernels.csv");
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
