#include "io/settings/option_rows.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <regex>

#include "base/numbers.h"
#include "cost/deployment.h"
#include "cost/step/blocks.h"
#include "hardware/presets.h"
#include "io/settings/stack_file.h"
#include "layout/mesh.h"
#include "plan/launch.h"
#include "schedule/schedule.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr int kMostThreads = 4096;
constexpr int kMostLoraRank = 4096;

bool is_positive(double number) { return number > 0; }
bool is_not_negative(double number) { return number >= 0; }
bool is_network_rate(double bits) { return bits >= 1e9 && bits <= 1e15; }
bool is_count_of_parts(double count) { return count >= 0 && count <= kMostBlocks; }

// The names of an enumeration's values, in order and separated by blanks.
template <class Enum>
std::string names_up_to(Enum last) {
  std::string names(name_of(Enum()));
  for (int i = 1; i <= static_cast<int>(last); ++i) {
    names += fmt::format(" {}", name_of(static_cast<Enum>(i)));
  }
  return names;
}

}  // namespace

// Plans list their options in the order of these rows.
// clang-format off
OptionRows option_rows(ProblemOptions& problem) {
  OptionRows rows{
      {OptionGroup::model, "mesh", "AXES", "mesh", &problem.mesh,
       "named axes, such as data=32,model=8; the last joins the closest devices"},
      {OptionGroup::pricing, "cost-model", "NAME", "cost_model", &problem.cost_model,
       fmt::format("time or mindspore ({})", name_of(problem.cost_model)), names_up_to(CostModel::mindspore)},
      {OptionGroup::alias, "phase", "PHASE", "phase", &problem.phase,
       "training or inference (training)", names_up_to(Phase::inference)},
      {OptionGroup::model, "dim", "NAME=N", "dimensions", &problem.dimensions,
       "the size of a symbolic dimension; a config.json has batch and sequence", "",
       {"0 or more", is_not_negative}},
      {OptionGroup::model, "devices", "N", "devices", &problem.devices,
       "the number of devices, which leaves the mesh to the solver; or fewest, the least that fit", "fewest",
       {fmt::format("from 1 to {}, or fewest", Mesh::kMostDevices),
        [](double count) { return count >= 0 && count <= Mesh::kMostDevices; }}},
      {OptionGroup::pricing, "cluster", "NAME_OR_FILE", "cluster", &problem.cluster,
       "devices and links: a100, h100, h200, b200 and others, or a file (h100)",
       boost::erase_all_copy(cluster_preset_names(), ",")},
      {OptionGroup::alias, "memory", "BYTES", "memory", &problem.memory_limit_bytes,
       "for a device's tensors, such as 70GiB or 70g (all that the stack leaves)", "",
       {"more than 0 bytes", is_positive}, parse_bytes}};
  for (OptionRow& row : option_rows(problem.step)) rows.push_back(std::move(row));
  rows.push_back({OptionGroup::pricing, "set", "NAME=VALUE", "set", &problem.mindspore,
                  "one of MindSpore's options, by its own name"});
  return rows;
}

OptionRows option_rows(StepOptions& step) {
  return {
      {OptionGroup::step, "for", "LAUNCHER", "launcher", &step.launcher,
       "only what megatron, torchtitan, deepspeed or maxtext can run, under its stack", names_up_to(Launcher::maxtext)},
      {OptionGroup::step, "micro-batches", "K", "micro_batches", &step.micro_batches,
       "a number or auto (1; auto with --devices or --stages)", "auto", {"1 or more, or auto", is_not_negative}},
      {OptionGroup::step, "recompute", "WHEN", "recompute", &step.recompute,
       "a layer's activations: auto, never, always or selective (auto)", names_up_to(Recompute::selective)},
      {OptionGroup::step, "optimizer", "NAME", "optimizer", &step.optimizer,
       "adam, adam-bf16, adam-8bit, momentum or sgd (adam)", "adam adam-bf16 adam-8bit momentum sgd"},
      {OptionGroup::step, "precision", "TYPE", "precision", &step.precision,
       "of weights and activations: bf16, fp16, fp32, or fp8 or tf32 for products (the model's)", "bf16 fp16 fp32 fp8 tf32"},
      {OptionGroup::step, "gradient-precision", "TYPE", "gradient_precision",
       &step.gradient_precision, "of the weights' gradients (the stack's)", "bf16 fp16 fp32"},
      {OptionGroup::step, "pin", "GLOB=LAYOUT", "pins", &step.pins,
       "fix the layout of matching tensors, as in '*.q_proj.weight=data+model,_'"},
      {OptionGroup::step, "portable", "", "portable", &step.portable,
       "only layouts that PyTorch, JAX and ONNX can all express"},
      {OptionGroup::step, "stages", "P", "stages", &step.stages,
       "pipeline stages, or auto; --mesh is one stage's, and --devices counts all (1; auto with --for)", "auto",
       {fmt::format("from 1 to {}, or auto", kMostBlocks), is_count_of_parts}},
      {OptionGroup::step, "schedule", "NAME", "schedule", &step.schedule,
       "gpipe, 1f1b, interleaved, zb-h1, zb-v, zb-2p or auto (auto)", "auto " + names_up_to(ScheduleKind::zb_2p)},
      {OptionGroup::step, "chunks", "V", "chunks", &step.chunks,
       "parts of the model on each stage, or auto (auto)", "auto",
       {fmt::format("from 1 to {}, or auto", kMostBlocks), is_count_of_parts}},
      {OptionGroup::step, "shard-gradients", "", "shard_gradients", &step.shard_gradients,
       "shard the gradients wherever the optimizer's state is, as ZeRO-2 does"},
      {OptionGroup::step, "frozen", "GLOB", "frozen", &step.frozen,
       "weights that are not trained, such as '*.embed_tokens.*'"},
      {OptionGroup::step, "lora", "RANK", "lora", &step.lora_rank,
       "freeze all weights, and add adapters to the layers' projections", "",
       {fmt::format("from 1 to {}", kMostLoraRank), [](double rank) { return rank >= 1 && rank <= kMostLoraRank; }}},
      {OptionGroup::step, "attention", "KERNEL", "attention", &step.attention,
       "flash or eager (the stack's)", "flash eager"},
      {OptionGroup::step, "network", "RATE", "network", &step.network_bits_per_second,
       "of a whole node, such as 400Gb or 50GB (the cluster's)", "",
       {"from 1Gb to 1000Tb", is_network_rate}, parse_network_rate},
      {OptionGroup::step, "stack", "NAME_OR_FILE", "stack", &step.stack,
       "the software that runs the step: megatron, torchtitan and others, or a file (megatron)",
       boost::erase_all_copy(built_in_stack_names(), ",")}};
}

OptionRows option_rows(SearchOptions& search) {
  return {
      {OptionGroup::search, "gap", "G", "", &search.gap,
       "stop when cost and bound are this close (0.001)", "",
       {"at least 0 and below 1; 0.01 is 1%", [](double gap) { return gap >= 0 && gap < 1; }}},
      {OptionGroup::search, "time-limit", "S", "", &search.time_limit_seconds,
       "stop after S seconds (60, unless --rounds is given)", "",
       {"more than 0 seconds", is_positive}},
      {OptionGroup::search, "rounds", "N", "", &search.rounds,
       "stop after N rounds", "", {"1 or more", is_positive}},
      {OptionGroup::alias, "epsilon", "E", "epsilon", &search.epsilon,
       "keep at most ceil(1/E) strategies per node in an elimination", "",
       {"above 0 and at most 1", [](double epsilon) { return epsilon > 0 && epsilon <= 1; }}},
      {OptionGroup::search, "seed", "N", "seed", &search.seed,
       "of the search's random choices (1)", "", {"0 or more", is_not_negative}},
      {OptionGroup::search, "threads", "N", "", &search.threads,
       "per rank (its share of the node)", "",
       {fmt::format("from 1 to {}", kMostThreads),
        [](double count) { return count >= 1 && count <= kMostThreads; }}}};
}

OptionRows option_rows(TrainingRunOptions& run) {
  return {
      {OptionGroup::training_run, "tokens", "COUNT", "", &run.tokens,
       "predict the days and device-hours of a run of so many, such as 15T or 300B", "",
       {"1 or more", is_positive}, parse_token_count},
      {OptionGroup::training_run, "price", "PRICE", "", &run.price,
       "of a device-hour, to predict that run's cost", "",
       {"from 0 to 1e9", [](double price) { return price >= 0 && price <= 1e9; }}}};
}

OptionRows option_rows(CheckpointOptions& checkpoint) {
  return {
      {OptionGroup::saving, "checkpoint", "FILE", "", &checkpoint.path,
       "resume from this file if it exists, and save to it"},
      {OptionGroup::saving, "checkpoint-every", "S", "", &checkpoint.every_seconds,
       "save every S seconds (300)", "", {"0 seconds or more", is_not_negative}},
      {OptionGroup::saving, "stop-after", "S", "", &checkpoint.stop_after_seconds,
       "save and stop after S seconds of this run, as on SIGUSR1", "",
       {"0 seconds or more", is_not_negative}}};
}
// clang-format on

std::int64_t parse_network_rate(std::string_view text) {
  static const std::regex kRate(R"(([0-9.]{1,20}) ?([GgTt])(b|B|bit|bits|byte|bytes)?(/s|ps)?)");
  constexpr std::size_t kLongest = 40;
  std::match_results<std::string_view::const_iterator> parts;
  if (text.size() <= kLongest && std::regex_match(text.begin(), text.end(), parts, kRate)) {
    const bool is_bytes = parts[3] == "B" || parts.str(3).starts_with("byte");
    const double bits = parse_real_number(parts.str(1)).value_or(0) * (is_bytes ? 8 : 1) *
                        (boost::iequals(parts.str(2), "g") ? 1e9 : 1e12);
    return static_cast<std::int64_t>(std::min(bits, 0x1p62));
  }
  throw InputError(fmt::format(
      "--network needs a rate with its unit, such as 400Gb in bits or 50GB in bytes, not '{}'",
      text));
}

std::int64_t parse_token_count(std::string_view text) {
  static const std::map<std::string, double> kUnits{{"", 1},    {"k", 1e3}, {"m", 1e6},
                                                    {"b", 1e9}, {"g", 1e9}, {"t", 1e12}};
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  const auto unit =
      kUnits.find(boost::to_lower_copy(boost::trim_copy(std::string(end, text.end()))));
  if (error == std::errc() && unit != kUnits.end()) {
    count *= unit->second;
    if (count >= 1 && count < 0x1p62) return std::llround(count);
  }
  throw InputError(fmt::format("--tokens needs a count such as 15T, 300B or 2e9, not '{}'", text));
}

std::int64_t parse_bytes(std::string_view text) {
  if (const auto bytes = parse_whole_number(text); bytes >= 1 && bytes < 0x1p62) return *bytes;
  double amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
  const std::string unit = boost::to_lower_copy(boost::trim_copy(std::string(end, text.end())));
  constexpr std::string_view kPrefixes = "kmgtp";
  const std::size_t prefix = unit.empty() ? std::string::npos : kPrefixes.find(unit.front());
  const std::string rest = prefix == std::string::npos ? unit : unit.substr(1);
  if (prefix != std::string::npos) amount *= std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
  const bool is_unit =
      rest.empty() || rest == "b" || (prefix != std::string::npos && (rest == "i" || rest == "ib"));
  if (error == std::errc() && is_unit && amount >= 1 && amount < 0x1p62) {
    return static_cast<std::int64_t>(amount);
  }
  throw InputError(fmt::format("--memory needs a size such as 80GiB or 500MB, not '{}'", text));
}

}  // namespace shardwright
