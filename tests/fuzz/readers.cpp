#include "fuzz/readers.h"

#include "io/checkpoint/checkpoint_header.h"
#include "io/export/layout_files.h"
#include "io/export/strategy_file.h"
#include "io/huggingface/config_reader.h"
#include "io/input.h"
#include "io/launchers/launcher_reader.h"
#include "io/limits.h"
#include "io/report/report_page.h"
#include "io/runs/recipe_fields.h"
#include "io/settings/cluster_file.h"
#include "io/settings/options_reader.h"
#include "io/settings/stack_file.h"
#include "io/table/cells.h"
#include "mindspore/deployment.h"
#include "mindspore/price_model.h"
#include "plan/check.h"

namespace shardwright {
namespace {

const std::filesystem::path kData = SHARDWRIGHT_REPOSITORY "/tests/data";

// The cost models trust the shapes and attributes that a reader gives them, so they are fuzzed too.
void price_if_small(Graph graph, CostModel model) {
  constexpr std::size_t kMostOperators = 12;
  if (graph.operators().size() > kMostOperators) return;
  const Deployment deployment{binary_mesh(2), cluster_named("h100"), Phase::training,
                              Bytes{1} << 36, model};
  price_model(as_priced(std::move(graph), deployment), deployment);
}

FuzzedReader input_reader(const std::map<std::string, std::int64_t>& dimensions = {}) {
  return [dimensions](std::string_view bytes) {
    InputFile file(view_bytes(bytes));
    Input input = read_input(file, dimensions);
    const CostModel model = bytes.size() % 2 == 0 ? CostModel::time : CostModel::mindspore;
    if (auto* graph = std::get_if<Graph>(&input)) price_if_small(std::move(*graph), model);
  };
}

// A config of many thousand layers is valid, but so slow that the fuzzer would report a hang.
void read_any_config(std::string_view bytes) {
  constexpr std::size_t kMostLayers = 64;
  InputFile file(view_bytes(bytes));
  const boost::json::value document = parse_json(file, kMostSettingsBytes);
  if (read_transformer_config(JsonField(document)).layers.size() > kMostLayers) return;
  input_reader({{"batch", 2}, {"sequence", 8}})(bytes);
}

// Ignores a command's refusal, so that the next command is fuzzed with the same input.
void try_command(const auto& command) {
  try {
    command();
  } catch (const InputError&) {
    return;
  }
}

void read_any_plan(InputFile& bytes) {
  static const Input contest = read_input(kData / "contest.json", {});
  const PlanFile file(bytes);
  try_command([&] { report_page(file, "title"); });
  if (!has_plan(file.plan().status)) return;
  const auto* model = std::get_if<ModelPlan>(&file.plan().content);
  if (model == nullptr) return check_plan(std::get<Problem>(contest), file.plan());
  const Deployment& deployment = model->deployment;
  try_command([&] { dtensor_json(model->sharding, deployment.mesh); });
  try_command([&] { jax_json(model->sharding, deployment.mesh); });
  Graph mlp = std::get<Graph>(read_input(kData / "mlp.onnx.gz", {}));
  const auto priced = price_model(as_priced(std::move(mlp), deployment), deployment);
  file.expect_claims_of(check_plan(*priced, file.plan()).truth);
}

void read_any_table(InputFile& file) {
  constexpr std::array<std::string_view, 1> kColumns{"step_seconds"};
  const Sheet table = read_table(file, kColumns);
  for (const Sheet::Row& row : table.rows) {
    const Cells cells(table, row, find_decimal_mark(table, kColumns));
    cells.positive_number("step_seconds");
    lay_out(read_recipe(cells, cells.whole_number("gpus", 1), {}));
  }
}

void read_any_launcher_file(InputFile& file) {
  ProblemOptions options;
  if (file.peek().size() % 2 == 0) options.devices = 512;
  recipe_text(read_launcher_file(file, options, [](const std::string&) {}).recipe);
}

FuzzedReader file_reader(const auto& read) {
  return [read](std::string_view bytes) {
    InputFile file(view_bytes(bytes));
    read(file);
  };
}

// Input that starts like JSON goes straight to the reader of a checkpoint's options, since HDF5's
// own checksum would reject a patch to them before that reader saw it.
void read_any_checkpoint(std::string_view bytes) {
  if (!bytes.starts_with('{')) return read_patched_checkpoint(bytes);
  SearchIdentity identity;
  read_saved_options(std::string(bytes), identity);
}

}  // namespace

const std::map<std::string, FuzzedReader>& fuzzed_readers() {
  // The first three differ in the samples that they start from.
  static const std::map<std::string, FuzzedReader> readers{
      {"graph", input_reader()},
      {"onnx", input_reader()},
      {"contest", input_reader()},
      {"config", read_any_config},
      {"cluster", file_reader([](InputFile& file) {
         read_cluster(JsonField(parse_json(file, kMostSettingsBytes)));
       })},
      {"stack", file_reader([](InputFile& file) {
         read_stack(JsonField(parse_json(file, kMostSettingsBytes)));
       })},
      {"table", file_reader(read_any_table)},
      {"launcher", file_reader(read_any_launcher_file)},
      {"options", file_reader([](InputFile& file) { read_options(file); })},
      {"plan", file_reader(read_any_plan)},
      {"strategies", file_reader([](InputFile& file) { mindspore::read_strategy_json(file); })},
      {"checkpoint", read_any_checkpoint}};
  return readers;
}

}  // namespace shardwright
