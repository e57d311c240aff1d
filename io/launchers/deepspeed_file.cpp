// Writes DeepSpeed's JSON file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/json/json_printer.h"
#include "io/launchers/each_file.h"

namespace shardwright {
namespace {

boost::json::object deepspeed_settings(const Job& job, const GivenRecipe& recipe) {
  boost::json::object settings;
  // DeepSpeed checks this number before it makes AutoTP's groups, and so would refuse the true one.
  if (recipe.tensor == 1) settings["train_batch_size"] = job.batch;
  settings["train_micro_batch_size_per_gpu"] = recipe.micro_batch.value();
  settings["gradient_accumulation_steps"] = recipe.schedule_for(job.batch).micro_batches;
  settings["zero_optimization"] = {{"stage", recipe.zero}, {"overlap_comm", recipe.zero > 0}};
  if (job.precision() != "fp32") {
    settings[job.precision()] = {{"enabled", true}};
    if (keeps_fp32_gradients(job)) settings["data_types"] = {{"grad_accum_dtype", "fp32"}};
  }
  if (recipe.tensor > 1) settings["tensor_parallel"] = {{"autotp_size", recipe.tensor}};
  if (recipe.expert > 1) {
    settings["expert_parallel"] = {{"enabled", true}, {"autoep_size", recipe.expert}};
  }
  // This turns nothing on, but tells `predict --from` that the model recomputes.
  if (recipe.recompute != Recompute::never) settings["activation_checkpointing"].emplace_object();
  if (recipe.zero > 0 && job.deployment.training.optimizer.name != "adam") {
    settings["zero_allow_untested_optimizer"] = true;
  }
  return settings;
}

std::string left_to_deepspeed_script(const Job& job, const GivenRecipe& recipe) {
  const Training& training = job.deployment.training;
  std::string text = fmt::format(
      "TRAIN.py is your script. It supplies the model, the data, and the optimizer ({}) with its "
      "learning rate.",
      training.optimizer.name);
  if (!training.frozen.empty()) text += "\nIt must freeze the weights that the plan does.";
  if (training.lora_rank) {
    text += fmt::format("\nIt must add the adapters, of rank {}.", *training.lora_rank);
  }
  if (recipe.recompute != Recompute::never) {
    text +=
        "\nIt must recompute each layer, which the file cannot turn on: in transformers, call "
        "model.gradient_checkpointing_enable().";
  }
  return text;
}

}  // namespace

LaunchFile deepspeed_file(const Job& job, const GivenRecipe& recipe,
                          const std::filesystem::path& path, const Warn& /*warn*/) {
  std::vector<std::string> lines;
  for (const auto& member : deepspeed_settings(job, recipe)) {
    lines.push_back(
        fmt::format(R"(  "{}": {})", std::string(member.key()), json_text(member.value())));
  }
  return {fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n")),
          fmt::format("{} TRAIN.py --deepspeed {}", torchrun_command(nodes_of(job, recipe)),
                      path_word(path)),
          left_to_deepspeed_script(job, recipe)};
}

}  // namespace shardwright
