#include "cli/manual.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "io/settings/option_forms.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Flags = std::vector<Flag>;

Flags joined(std::initializer_list<Flags> groups) {
  Flags all;
  for (const Flags& group : groups) all.insert(all.end(), group.begin(), group.end());
  all.push_back({"quiet", "", "show no progress"});
  all.push_back({"help", "", "show this text"});
  return all;
}

// The flags of one group of the option table. `problem` has the defaults that --help names.
Flags flags_in(OptionGroup group, ProblemOptions problem = {}) {
  SearchOptions search;
  CheckpointOptions checkpoint;
  TrainingRunOptions run;
  Flags flags;
  for (const OptionRows& rows :
       {option_rows(problem), option_rows(run), option_rows(search), option_rows(checkpoint)}) {
    for (const OptionRow& row : rows) {
      if (row.group != group) continue;
      flags.push_back({std::string(row.name), std::string(row.value_name), row.help, row.choices,
                       is_repeatable(row)});
    }
  }
  // These two have no field of their own: they are other ways to write --set.
  if (group == OptionGroup::pricing) {
    flags.push_back({"config", "FILE", "such options as JSON, or as lines of NAME=VALUE"});
  }
  if (group == OptionGroup::alias) {
    flags.push_back({"tie-layers", "", "repeated layers share their strategies"});
  }
  return flags;
}

// The flags of a command that searches, after its own.
Flags search_flags(Flags flags) {
  for (const OptionGroup group :
       {OptionGroup::model, OptionGroup::pricing, OptionGroup::alias, OptionGroup::step,
        OptionGroup::training_run, OptionGroup::search}) {
    for (Flag& flag : flags_in(group)) flags.push_back(std::move(flag));
  }
  return flags;
}

// For a command that takes only some of an option's usual values.
void narrow(Flags& flags, std::string_view name, std::string help, std::string choices) {
  Flag& flag = *std::ranges::find(flags, name, &Flag::name);
  flag.help = std::move(help);
  flag.choices = std::move(choices);
}

CommandPage solve_page() {
  const Flags own{{"output", "FILE",
                   "write the plan to this file, as HDF5 if it ends in .h5; - is standard output"}};
  return {"solve",
          "INPUT [-o PLAN]",
          "Find the fastest plan that fits in memory",
          R"(INPUT is an ONNX model, a Hugging Face config.json or its folder, graph JSON or
a contest problem, plain or gzipped. Under mpirun, the ranks share the work.)",
          R"(  shardwright solve config.json --devices 16 --for megatron \
      --dim batch=64,sequence=8192 --tokens 100B --price 2.5 -o launch.json
  shardwright solve config.json --mesh data=32,model=8 \
      --dim batch=256 --dim sequence=8192 -o plan.json
  mpirun -n 2 shardwright solve model.onnx --devices 8 --memory 40GiB
  shardwright solve problem.json.gz --time-limit 600 --checkpoint search.h5)",
          joined({search_flags(own), flags_in(OptionGroup::saving)})};
}

CommandPage frontier_page() {
  const Flags own{{"output", "FOLDER", "write the plans to this folder"},
                  {"points", "N", "at most so many plans (8)"}};
  Flags flags = search_flags(own);
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "for"; });
  narrow(flags, "devices", "the number of devices, which leaves the mesh to the solver", "");
  narrow(flags, "cost-model", "only time", "time");
  return {"frontier",
          "INPUT [-o FOLDER]",
          "Trade step time against memory",
          R"(Finds plans from the fastest that fits down to the smallest. The time limit is
for all of them. For a launcher, use solve --for with each --memory instead.)",
          "  shardwright frontier model.onnx --mesh data=4,model=2 --points 4 -o plans",
          joined({flags})};
}

CommandPage scaling_page() {
  Flags flags = search_flags({});
  std::erase_if(flags,
                [](const Flag& flag) { return flag.name == "mesh" || flag.name == "devices"; });
  narrow(flags, "cost-model", "only time", "time");
  const Flags own{{"devices", "N,N,...", "the numbers of devices, such as 64,128,256"},
                  {"output", "FOLDER", "write the plans to this folder"}};
  return {"scaling",
          "INPUT --devices N,N,... [-o FOLDER]",
          "Compare the best plans on several numbers of devices",
          "The batch stays the same. The time limit is for all of the plans.",
          R"(  shardwright scaling config.json --devices 8,16,32 --for megatron \
      --dim batch=64,sequence=8192 --tokens 100B --price 2.5)",
          joined({own, flags})};
}

CommandPage predict_page() {
  const Flags own{
      {"recipe", "KEY=VALUE,...",
       "of tp, pp, cp, dp, ep, etp, vp, schedule, layers, micro_batch, zero, shard_group, "
       "sequence_parallel and recompute"},
      {"from", "FILE", "Megatron's arguments or a DeepSpeed file, in place of --recipe"},
      {"runs", "FILE", "a table of runs in CSV, in place of INPUT and --recipe"},
      {"output", "FILE", "write the plan, or the table with its predictions, to this file"}};
  Flags flags = search_flags(own);
  constexpr std::array kSaidByRecipe{"mesh",     "micro-batches", "recompute",      "stages",
                                     "schedule", "chunks",        "shard-gradients"};
  std::erase_if(flags,
                [&](const Flag& flag) { return std::ranges::count(kSaidByRecipe, flag.name) > 0; });
  narrow(flags, "devices", "the number of devices, from which a missing dp follows", "");
  narrow(flags, "cost-model", "only time", "time");
  return {"predict",
          "INPUT --recipe RECIPE | INPUT --from FILE | --runs TABLE",
          "Predict the step time and memory of a layout that you give",
          R"(Exits with 3 if the recipe does not fit. It also searches for 5 s, or as
--time-limit says, to show what a free plan would gain.)",
          R"(  shardwright predict config.json --dim batch=64,sequence=8192 \
      --recipe tp=2,pp=2,dp=8,zero=1,sequence_parallel=1 --time-limit 1
  shardwright predict --runs examples/runs.csv -o predicted.csv)",
          joined({flags})};
}

CommandPage fit_page() {
  const Flags own{{"output", "FILE", "the stack file"},
                  {"stack", "NAME_OR_FILE", "the stack to start from (the rows', or megatron)"},
                  {"hold", "NUMBER", "keep this number of the stack as it is", "", true},
                  {"cluster", "NAME_OR_FILE", "in place of each row's gpu"},
                  {"threads", "N", "(all cores)"}};
  return {"fit",
          "TABLE -o STACK",
          "Fit a stack to measured runs, for --stack",
          "TABLE is as for predict --runs, with five or more measured runs.",
          "  shardwright fit examples/runs.csv -o mine.stack.json",
          joined({own})};
}

CommandPage check_page() {
  return {"check",
          "INPUT PLAN",
          "Recompute a plan's cost and memory",
          "Exits with 0 if all that the plan says is true. The plan holds its options.\n"
          "Under mpirun, the ranks share the work.",
          "  shardwright check config.json plan.json",
          joined({})};
}

CommandPage inspect_page() {
  return {"inspect",
          "CHECKPOINT [INPUT [-o PLAN]]",
          "Show where a saved search stands",
          "With the search's input, it shows the best plan too. The search may be running.",
          R"(  shardwright inspect search.h5
  shardwright inspect search.h5 problem.json.gz -o best.json)",
          joined({{{"output", "FILE", "write the best plan to this file"}}})};
}

CommandPage report_command_page() {
  return {"report",
          "PLAN -o PAGE",
          "Write a plan as one HTML page",
          "The page needs no network and no other file.",
          "  shardwright report plan.json -o plan.html",
          joined({{{"output", "FILE", "the page"}}})};
}

CommandPage export_page() {
  const Flags own{
      {"to", "NAME", "megatron, torchtitan, deepspeed, maxtext, dtensor, jax, onnx or mindspore",
       "megatron torchtitan deepspeed maxtext dtensor jax onnx mindspore"},
      {"output", "FILE",
       "the target's own file; a MindSpore checkpoint is protobuf unless it ends in .json"},
      {"model", "FILE", "for onnx: the model to copy and annotate"},
      {"form", "FORM",
       "for mindspore: operators, or checkpoint for those that read a weight (operators)",
       "operators checkpoint"},
      {"names", "FILE", "for mindspore: operators' strategies that it saved, for its names"}};
  return {"export",
          "PLAN --to NAME -o FILE",
          "Write a plan as a file that a launcher or a framework loads",
          R"(A launcher needs a plan from solve --for, or from predict. A plan that was
solved with --portable suits PyTorch, JAX and ONNX alike.)",
          R"(  shardwright export launch.json --to megatron -o megatron.args
  shardwright solve model.onnx --mesh data=4,model=2 --portable -o mlp.json
  shardwright export mlp.json --to dtensor -o placements.json
  shardwright export mlp.json --to onnx --model model.onnx -o sharded.onnx)",
          joined({own})};
}

CommandPage reshard_page() {
  const Flags own{
      {"shape", "SHAPE", "of the tensor, such as 512,4096"},
      {"dtype", "TYPE", "of its elements (float32)", "float32 bfloat16 float16"},
      {"from", "LAYOUT",
       "such as data+model,_; for mindspore a device matrix and a tensor map, such as 2,4:1,-1"},
      {"to", "LAYOUT", "likewise"},
      {"mesh", "AXES", "for time: named axes, such as data=32,model=8"},
      {"partial", "AXES", "for time: those over which it starts as a partial sum"},
      {"to-shape", "SHAPE", "for mindspore: reshape it on the way"}};
  return {"reshard",
          "--shape SHAPE --from LAYOUT --to LAYOUT",
          "Price the steps from one layout to another",
          "A layout names the mesh axes of each dimension, and _ for one that is whole.",
          R"(  shardwright reshard --mesh data=4,model=8 --shape 512,4096 \
      --from data,model --to model,_)",
          joined({own, flags_in(OptionGroup::pricing)})};
}

CommandPage options_page() {
  ProblemOptions defaults;
  defaults.cost_model = CostModel::mindspore;
  return {"options",
          "",
          "List MindSpore's options with their values",
          "What it prints is a file for --config.",
          "  shardwright options --set costmodel_beta=50 > options.txt",
          joined({flags_in(OptionGroup::pricing, defaults), flags_in(OptionGroup::alias)})};
}

CommandPage calibrate_page() {
  return {
      "calibrate",
      "[LOG...] -o CLUSTER",
      "Describe a cluster by measurements, for --cluster",
      R"(Each LOG is the output of nccl-tests. Without any, it measures the ranks as
devices; start one for each.)",
      R"(  shardwright calibrate examples/all_reduce.log -o mine.json
  mpirun -n 2 shardwright calibrate -o here.json)",
      joined({{{"output", "FILE", "the cluster file"},
               {"cluster", "NAME_OR_FILE", "the cluster to start from (by the logs' devices)"}}})};
}

CommandPage completion_page() {
  return {"completion",
          "bash|zsh|fish",
          "Print a script that completes commands in a shell",
          "cmake --install and the .deb put these where the shells look for them.",
          "  source <(shardwright completion bash)",
          joined({})};
}

}  // namespace

std::span<const CommandPage> command_pages() {
  static const std::vector<CommandPage> pages{
      solve_page(),     predict_page(), fit_page(),     scaling_page(),
      frontier_page(),  check_page(),   inspect_page(), report_command_page(),
      export_page(),    reshard_page(), options_page(), calibrate_page(),
      completion_page()};
  return pages;
}

const CommandPage& command_page(std::string_view name) {
  std::vector<std::string_view> names;
  for (const CommandPage& page : command_pages()) {
    if (page.name == name) return page;
    names.push_back(page.name);
  }
  const std::string cause =
      name.empty() ? "give a command" : fmt::format("there is no command '{}'", name);
  throw InputError(
      fmt::format("{}; use one of {}, or see shardwright --help", cause, fmt::join(names, ", ")));
}

}  // namespace shardwright
