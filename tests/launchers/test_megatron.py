"""Megatron's own parser and validators take the exported arguments."""

import contextlib
import io
import json
import os
import shlex
import sys
from unittest import mock

import launches
from megatron.core import parallel_state
from megatron.core.transformer.transformer_block import get_num_layers_to_build
from megatron.training import arguments
from megatron.training.argument_utils import core_transformer_config_from_args

# What the user supplies. The fused kernels are in Transformer Engine, which needs a GPU.
OTHER_ARGUMENTS = "--mock-data --tokenizer-type NullTokenizer --train-iters 1 --lr 1e-4"
WITHOUT_KERNELS = {"apply_rope_fusion": False, "moe_permute_fusion": False}


def parsed(launch):
    words = shlex.split(launch.path.read_text()) + OTHER_ARGUMENTS.split()
    environment = {"WORLD_SIZE": str(launch.devices), "RANK": "0"}
    if "CUDA_DEVICE_MAX_CONNECTIONS=1" in launch.printed:
        environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    with (
        mock.patch.object(sys, "argv", ["pretrain_gpt.py", *words]),
        mock.patch.dict(os.environ, environment),
        mock.patch.object(arguments, "get_device_arch_version", return_value=9),
        mock.patch("torch.cuda.get_device_capability", return_value=(9, 0)),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        args = arguments.validate_args(arguments.parse_args())
        vars(args).update(WITHOUT_KERNELS, padded_vocab_size=args.vocab_size)
        return args, core_transformer_config_from_args(args)


def attention_parameters(config):
    width, heads = config.hidden_size, config.num_attention_heads
    if config.multi_latent_attention:
        queries = heads * (config.qk_head_dim + config.qk_pos_emb_head_dim)
        rank = config.q_lora_rank
        count = rank * (width + 1 + queries) if rank else width * queries
        count += config.kv_lora_rank * (
            width + 1 + heads * (config.qk_head_dim + config.v_head_dim)
        )
        return count + width * (config.qk_pos_emb_head_dim + heads * config.v_head_dim)
    qkv = (heads + 2 * config.num_query_groups) * config.kv_channels
    count = qkv * (width + (config.add_bias_linear or config.add_qkv_bias))
    count += width * (heads * config.kv_channels + config.add_bias_linear)
    count += 2 * config.kv_channels * config.qk_layernorm
    return count + heads * (config.softmax_type == "learnable")


def mlp_parameters(config, units):
    inputs = units * (1 + config.gated_linear_unit)
    biases = (inputs + config.hidden_size) * config.add_bias_linear
    return (inputs + units) * config.hidden_size + biases


def experts_parameters(config):
    router = config.hidden_size + config.add_bias_linear
    count = config.num_moe_experts * (router + mlp_parameters(config, config.moe_ffn_hidden_size))
    count += mlp_parameters(config, config.moe_shared_expert_intermediate_size or 0) * bool(
        config.moe_shared_expert_intermediate_size
    )
    return count + config.hidden_size * config.moe_shared_expert_gate


def expert_layer_count(config):
    if not config.num_moe_experts:
        return 0
    return config.num_layers if config.moe_layer_freq == 1 else sum(config.moe_layer_freq)


def parameter_count(args, config):
    """Megatron cannot build its model without a GPU, so this counts from its configuration."""
    width, layers, sparse = config.hidden_size, config.num_layers, expert_layer_count(config)
    count = args.vocab_size * width * (1 + args.untie_embeddings_and_output_weights)
    if args.position_embedding_type == "learned_absolute":
        count += args.max_position_embeddings * width
    count += (2 * layers + 1) * width * (1 + (config.normalization == "LayerNorm"))
    count += layers * attention_parameters(config)
    count += (layers - sparse) * mlp_parameters(config, config.ffn_hidden_size)
    return count + (sparse and sparse * experts_parameters(config))


def zero_stage(args):
    if args.use_megatron_fsdp:
        return {"optim_grads": 2, "optim_grads_params": 3}[args.data_parallel_sharding_strategy]
    return int(args.use_distributed_optimizer)


class MegatronTest(launches.LauncherCase):
    launcher = "megatron"
    file_name = "run.args"
    models = [
        "llama-3-8b",
        "mixtral-8x7b",
        "deepseek-v3",
        "qwen3-8b",
        "deepseek-v2-lite",
        "gpt-oss-120b",
        "gpt2",
        "llama-3-70b",
        "mistral-7b",
        "nemotron-minitron-8b",
        "qwen1.5-moe-a2.7b",
        "qwen2.5-7b",
        "qwen3-30b-a3b",
    ]

    def check_degrees(self, launch, args, config):
        self.assertEqual(config.tensor_model_parallel_size, launch.tp)
        self.assertEqual(config.pipeline_model_parallel_size, launch.pp)
        self.assertEqual(config.virtual_pipeline_model_parallel_size or 1, launch.vp)
        self.assertEqual(config.context_parallel_size, launch.cp)
        self.assertEqual(args.data_parallel_size, launch.dp)
        self.assertEqual(config.expert_model_parallel_size, launch.ep)
        self.assertEqual(config.expert_tensor_parallel_size, launch.etp or launch.tp)
        self.assertEqual(config.sequence_parallel, launch.sequence_parallel)
        self.assertEqual(config.recompute_granularity or "none", launch.recompute)
        self.assertEqual(zero_stage(args), launch.zero)
        instances = launch.dp * launch.cp // launch.shards if launch.zero else 1
        self.assertEqual(args.num_distributed_optimizer_instances, instances)
        self.assertEqual(args.micro_batch_size, launch.micro_batch)
        self.assertEqual((args.global_batch_size, args.seq_length), (launch.batch, launch.sequence))
        for part, layers in enumerate(launch.layers_of_parts):
            chunk, stage = divmod(part, launch.pp)
            with mock.patch.multiple(
                parallel_state,
                get_pipeline_model_parallel_rank=mock.Mock(return_value=stage),
                get_virtual_pipeline_model_parallel_world_size=lambda: launch.vp,
            ):
                self.assertEqual(get_num_layers_to_build(config, chunk), layers)

    def check_rules_that_only_a_run_would(self, launch, args, config):
        expert_devices = config.expert_tensor_parallel_size * launch.ep * launch.pp
        self.assert_divides(
            expert_devices * args.num_distributed_optimizer_instances, launch.devices
        )
        if launch.vp > 1:
            self.assert_divides(launch.pp, launch.micro_batches)
        if launch.sequence_parallel:
            self.assert_divides(launch.tp * launch.cp, launch.sequence)
        if expert_layer_count(config) < config.num_layers:
            self.assert_divides(launch.tp, config.ffn_hidden_size)
        if config.num_moe_experts:
            self.assert_divides(config.expert_tensor_parallel_size, config.moe_ffn_hidden_size)
            self.assertTrue(launch.tp == 1 or launch.sequence_parallel)

    def check_round_trip(self, launch):
        options = f"--devices {launch.devices} --memory {launch.plan['memory_limit']}"
        command = f"predict config.json --from run.args {options} --time-limit 1e-6 -o again.json"
        predicted = launches.run_program(*command.split(), folder=self.folder)
        self.assertEqual(predicted.returncode, 0, predicted.stderr)
        again = json.loads((self.folder / "again.json").read_text())
        self.assertEqual(again["launch"]["recipe"], launch.plan["launch"]["recipe"])
        self.assertAlmostEqual(again["cost"] / launch.plan["cost"], 1, places=3)

    def check(self, launch):
        args, config = parsed(launch)
        self.check_degrees(launch, args, config)
        self.check_rules_that_only_a_run_would(launch, args, config)
        self.assertEqual(parameter_count(args, config), launch.parameter_count)
        self.assertEqual(args.rotary_base, launch.rope_base or args.rotary_base)
        self.check_round_trip(launch)

    def test_takes_solved_plans(self):
        self.check_solved_launches(self.check)

    def test_takes_any_legal_recipe(self):
        keys = {
            "tp": [1, 2, 4, 16],
            "pp": [1, 2, 3],
            "cp": [1, 1, 2],
            "dp": [1, 2, 4, 8],
            "ep": [1, 2, 4],
            "etp": [None, 1],
            "schedule": ["1f1b", "interleaved"],
            "micro_batch": [1, 2],
            "zero": [0, 1, 2, 3],
            "shard_group": [None, None, 2],
            "sequence_parallel": [0, 1, 1],
            "recompute": ["none", "selective", "full"],
        }
        self.check_given_launches(self.check, keys)

    def test_takes_each_precision_and_optimizer(self):
        config = json.loads((launches.EXAMPLES / "gpt2.json").read_text())
        sizes = "--recipe dp=2,zero=1 --dim batch=2,sequence=64 --time-limit 1e-6"
        for option, name, value in [
            ("--precision fp16", "fp16", True),
            ("--precision fp8", "fp8", "hybrid"),
            ("--precision bf16", "accumulate_allreduce_grads_in_fp32", True),
            ("--gradient-precision bf16", "accumulate_allreduce_grads_in_fp32", False),
            ("--optimizer adam-bf16", "use_precision_aware_optimizer", True),
        ]:
            with self.subTest(option):
                launch = self.launch("predict", config, *sizes.split(), *option.split())
                self.assertEqual(getattr(parsed(launch)[0], name), value)
                self.check_round_trip(launch)
