// Writes a Python module whose function `plan` returns a configuration of torchtitan's trainer.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/launchers/each_file.h"
#include "io/launchers/torchtitan_model.h"
#include "launchers/torchtitan.h"

namespace shardwright {
namespace {

constexpr std::string_view kModuleCode =
    R"("""A configuration for torchtitan 0.4, written by Shardwright.

{words}
"""

from functools import partial

from torch import nn
from torchtitan.components.data import ConcatThenSplitPackingConfig, GrainDataLoader
from torchtitan.components.data.text_datasets import DATASETS
from torchtitan.components.loss import ChunkedLossWrapper, CrossEntropyLoss
from torchtitan.components.optim import AdamW, Optim, OptimizersContainer
from torchtitan.config import TrainingConfig, transform
from torchtitan.config.parallelism import ParallelismConfig
from torchtitan.distributed import activation_remat, context_parallel
from torchtitan.models import common
from torchtitan.models.base.sharding import ShardingConfig
from torchtitan.models.common import attention, config_utils, decoder_sharding
from torchtitan.models.common.attention import cp_attention, cp_mla
{imports}from torchtitan.trainer import Trainer

# Set these for your run.
TOKENIZER_FOLDER = "./assets/hf"
DATASET = "c4"
LEARNING_RATE = 3e-4
STEPS = 1000

# The step
SEQUENCE = {sequence}
BATCH = {batch}
MICRO_BATCH = {micro_batch}
ATTENTION = "{attention}"

# The model
{constants}{functions}{helpers}

def plan() -> Trainer.Config:
    parallelism = ParallelismConfig(
{parallelism}    )
    tokens = MICRO_BATCH * SEQUENCE
    optimizer = AdamW.Config(pattern=".*", lr=LEARNING_RATE, moment_dtype="{moments}")
    return Trainer.Config(
        model={model},
        parallelism=parallelism,
        activation_remat={remat},
        training=TrainingConfig(
            max_context_length=SEQUENCE,
            num_tokens_per_microbatch_per_dp_rank=tokens,
            num_tokens_per_train_step=BATCH * SEQUENCE,
            mixed_precision_param="{precision}",
            disable_cuda_graphs={has_expert_degree},
            steps=STEPS,
        ),
        optim=Optim.Config(optimizer=OptimizersContainer.Config(optimizers=[optimizer])),
        loss=ChunkedLossWrapper.Config(
            loss_fn=CrossEntropyLoss.Config(global_vocab_size=VOCABULARY)
        ),
        dataloader=GrainDataLoader.Config(
            dataset=ConcatThenSplitPackingConfig(dataset=DATASETS[DATASET]),
            max_num_documents=max(16, tokens // 512),
        ),
        hf_assets_path=TOKENIZER_FOLDER,
    )
)";

constexpr std::string_view kPartsCode = R"(

def parts(*layer_counts: int) -> list[list[str]]:
    names = (f"layers.{index}" for index in range(LAYERS))
    modules = [[next(names) for _ in range(count)] for count in layer_counts]
    modules[0].insert(0, "tok_embeddings")
    modules[-1] += ["norm", "lm_head"]
    return modules
)";

constexpr std::string_view kContextCode = R"(

def with_context_parallelism(config: Model.Config) -> Model.Config:
    kernels = {
        attention.FlexInnerAttention: cp_attention.AllGatherKVFlexInnerAttention,
        attention.SlidingWindowFlexInnerAttention: (
            cp_attention.AllGatherKVSlidingWindowFlexInnerAttention
        ),
        attention.MLAAttention: cp_mla.AllGatherKVMLAFlexAttention,
    }
    return transform.ContextParallelTransform(inner_attention_map=kernels).transform(config)
)";

std::string parallelism_arguments(const Job& job, const GivenRecipe& recipe) {
  std::string text;
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format("        {}={},\n", name, value);
  };
  const Schedule schedule = recipe.schedule_for(job.batch);
  const std::int64_t shards = recipe.shard_count() / recipe.context;
  add("data_parallel_replicate_degree", recipe.data / shards);
  add("data_parallel_shard_degree", shards);
  add("fsdp_reshard_after_forward", recipe.zero == 3 ? R"("always")" : R"("never")");
  // Whole gradients are reduced once in a step. A pipeline does that by itself.
  if (recipe.zero == 0 && recipe.stages == 1) add("fsdp_defer_gradient_reduction", "True");
  add("tensor_parallel_degree", recipe.tensor);
  add("enable_sequence_parallel", recipe.is_sequence_parallel ? "True" : "False");
  add("expert_parallel_degree", recipe.expert);
  add("context_parallel_degree", recipe.context);
  if (recipe.context > 1) {
    add("context_parallel_load_balancer", "context_parallel.HeadTailCPLoadBalancer.Config()");
  }
  add("pipeline_parallel_degree", recipe.stages);
  if (recipe.stages == 1) return text;
  add("pipeline_parallel_schedule", fmt::format(R"("{}")", torchtitan_name_of(schedule.kind)));
  add("pipeline_parallel_module_fqns_per_model_part",
      fmt::format("parts({})", fmt::join(recipe.layers, ", ")));
  add("num_pp_microbatches", schedule.micro_batches);
  return text;
}

std::string_view remat_expression(Recompute recompute) {
  if (recompute == Recompute::always) return "activation_remat.FullActivationRematConfig()";
  if (recompute == Recompute::selective) return "activation_remat.DefaultActivationRematConfig()";
  return "None";
}

std::string torchtitan_module(const Job& job, const GivenRecipe& recipe, const Warn& warn) {
  using fmt::arg;
  const TorchtitanModel model = torchtitan_model(job, warn);
  const bool is_fp32 = job.precision() == "fp32";
  const bool has_context = recipe.context > 1;
  const bool has_bf16_moments = job.deployment.training.optimizer.name == "adam-bf16";
  return fmt::format(kModuleCode,
                     arg("words", rules_of(Launcher::torchtitan).words_for(job, recipe)),
                     arg("imports", model.imports), arg("constants", model.constants),
                     arg("functions", model.functions), arg("sequence", job.sequence),
                     arg("batch", job.batch), arg("micro_batch", recipe.micro_batch.value()),
                     // Only flex attention can gather keys over cp, or work in 32 bits.
                     arg("attention", has_context || is_fp32 ? "flex" : "varlen"),
                     arg("helpers", fmt::format("{}{}", recipe.stages > 1 ? kPartsCode : "",
                                                has_context ? kContextCode : "")),
                     arg("parallelism", parallelism_arguments(job, recipe)),
                     arg("model", has_context ? "with_context_parallelism(model(parallelism))"
                                              : "model(parallelism)"),
                     arg("remat", remat_expression(recipe.recompute)),
                     arg("precision", is_fp32 ? "float32" : "bfloat16"),
                     arg("moments", has_bf16_moments ? "bfloat16" : "parameter"),
                     arg("has_expert_degree", recipe.expert > 1 ? "True" : "False"));
}

}  // namespace

LaunchFile torchtitan_file(const Job& job, const GivenRecipe& recipe,
                           const std::filesystem::path& path, const Warn& warn) {
  const std::string name = path.stem().string();
  if (path.extension() != ".py" || name.find('.') != std::string::npos || name == "torchtitan") {
    warn("torchtitan imports the file as a module, so it needs a name like my_run.py; rename it");
  }
  return {torchtitan_module(job, recipe, warn),
          fmt::format("PYTHONPATH={} {} -m torchtitan.train --module={} --config=plan",
                      path_word(path.has_parent_path() ? path.parent_path() : "."),
                      torchrun_command(nodes_of(job, recipe)), shell_word(name)),
          "At the top of the file, set your tokenizer, data set, learning rate and steps."};
}

}  // namespace shardwright
