"""torchtitan loads the exported module, validates it, and builds its model without memory."""

import importlib
import sys
from unittest import mock

import launches
import torch
from torchtitan.config.loader import ConfigLoader
from torchtitan.distributed import activation_remat
from torchtitan.distributed.parallelism_context import DistributedTopology, ParallelismContext
from torchtitan.models.common.moe import MoE

SCHEDULES = {
    "gpipe": "GPipe",
    "1f1b": "1F1B",
    "interleaved": "Interleaved1F1B",
    "zb-v": "ZBVZeroBubble",
}
REMATS = {
    "none": type(None),
    "selective": activation_remat.DefaultActivationRematConfig,
    "full": activation_remat.FullActivationRematConfig,
}


def loaded(launch):
    sys.modules.pop(launch.path.stem, None)
    importlib.invalidate_caches()
    with (
        mock.patch.object(sys, "path", [str(launch.path.parent), *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
        # Otherwise the rules for CUDA graphs are passed over.
        mock.patch("torchtitan.distributed.cuda_graph.cuda_graphs_supported", return_value=True),
    ):
        return ConfigLoader().load([f"--module={launch.path.stem}", "--config=plan"])


class TorchtitanTest(launches.LauncherCase):
    launcher = "torchtitan"
    file_name = "my_run.py"
    models = [
        "llama-3-8b",
        "qwen3-30b-a3b",
        "deepseek-v3",
        "qwen3-8b",
        "deepseek-v2-lite",
        "gpt-oss-120b",
        "llama-3-70b",
        "mistral-7b",
        "mixtral-8x7b",
        "qwen2.5-7b",
    ]

    def check_degrees(self, launch, config):
        parallelism, training = config.parallelism, config.training
        context = ParallelismContext.from_config(
            parallelism, DistributedTopology(launch.devices), dump_folder=str(self.folder)
        )
        self.assertEqual((context.tp, context.pp), (launch.tp, launch.pp))
        self.assertEqual((context.cp, context.ep), (launch.cp, launch.ep))
        self.assertEqual(context.dp_replicate * context.dp_shard, launch.dp)
        self.assertEqual(context.dp_shard * context.cp, launch.shards)
        self.assertEqual(parallelism.fsdp_reshard_after_forward == "always", launch.zero == 3)
        self.assertEqual(parallelism.enable_sequence_parallel, launch.sequence_parallel)
        self.assertIsInstance(config.activation_remat, REMATS[launch.recompute])
        self.assertEqual(training.max_context_length, launch.sequence)
        self.assertEqual(training.num_tokens_per_train_step, launch.batch * launch.sequence)
        tokens = training.num_tokens_per_microbatch_per_dp_rank
        self.assertEqual(tokens, launch.micro_batch * launch.sequence)

    def check_pipeline(self, launch, parallelism, model):
        parts = parallelism.pipeline_parallel_module_fqns_per_model_part
        layers = [f"layers.{name}" for name in model.layers]
        self.assertEqual(sum(parts, []), ["tok_embeddings", *layers, "norm", "lm_head"])
        self.assertTrue(all(parts) and all(map(model.get_submodule, sum(parts, []))))
        counts = [sum(name in layers for name in part) for part in parts]
        self.assertEqual(counts, launch.layers_of_parts)
        self.assertEqual(len(parts), launch.pp * launch.vp)
        self.assertEqual(parallelism.pipeline_parallel_schedule, SCHEDULES[launch.schedule])
        self.assertEqual(parallelism.num_pp_microbatches, launch.micro_batches)

    def check_rules_that_only_a_run_would(self, launch, model):
        self.assertNotEqual(launch.zero, 1)
        self.assert_divides(launch.dp * launch.micro_batch, launch.batch)
        if launch.schedule == "1f1b":
            self.assertGreaterEqual(launch.micro_batches, launch.pp)
        if launch.schedule == "interleaved":
            self.assert_divides(max(1, launch.micro_batches // launch.pp), launch.micro_batches)
        if launch.schedule == "zb-v":
            self.assertEqual(launch.vp, 2)
        if launch.tp > 1 and any(model.traverse(MoE.Config)):
            self.assertEqual(launch.etp, 1)
        if model.first_feed_forward:
            self.assert_divides(launch.tp, model.first_feed_forward.w2.in_features)

    def check(self, launch):
        config = loaded(launch)
        self.check_degrees(launch, config)
        self.check_rules_that_only_a_run_would(launch, config.model)
        with torch.device("meta"):
            model = config.model.build()
        self.assertEqual(sum(each.numel() for each in model.parameters()), launch.parameter_count)
        rope = config.model.layers[0].attention.rope
        self.assertEqual(rope.theta, launch.rope_base or rope.theta)
        if launch.pp > 1:
            self.check_pipeline(launch, config.parallelism, model)

    def test_takes_solved_plans(self):
        self.check_solved_launches(self.check)

    def test_takes_any_legal_recipe(self):
        keys = {
            "tp": [1, 1, 2, 4],
            "pp": [1, 2, 3],
            "cp": [1, 1, 2],
            "dp": [1, 2, 4, 8],
            "ep": [1, 2, 4],
            "etp": [1],
            "schedule": list(SCHEDULES),
            "micro_batch": [1, 2],
            "zero": [0, 2, 3],
            "shard_group": [None, None, 2],
            "sequence_parallel": [0, 1],
            "recompute": list(REMATS),
        }
        self.check_given_launches(self.check, keys)

    def test_initialises_every_weight_of_a_model_of_any_shape(self):
        tiny = {"hidden_size": 48, "num_attention_heads": 6, "num_key_value_heads": 3}
        tiny |= {"intermediate_size": 40, "moe_intermediate_size": 24, "vocab_size": 101}
        tiny |= {"num_hidden_layers": 4, "head_dim": 8, "num_experts_per_tok": 2}
        sizes = "--recipe dp=1 --dim batch=1,sequence=256 --time-limit 1e-6"
        for family, settings in [
            ("llama", {"attention_bias": True, "tie_word_embeddings": True}),
            ("mistral", {"sliding_window": 16}),
            ("qwen3_moe", {"num_experts": 5, "mlp_only_layers": [1]}),
            ("deepseek_v2", {"n_routed_experts": 5, "first_k_dense_replace": 1}),
            ("gpt_oss", {"num_local_experts": 5}),
        ]:
            with self.subTest(family):
                config = tiny | settings | {"model_type": family}
                launch = self.launch("predict", config, *sizes.split())
                self.check(launch)
                model = loaded(launch).model.build()
                with torch.no_grad():
                    for weight in model.parameters():
                        weight.fill_(torch.nan)
                    model.init_states()
                self.assertTrue(all(weight.isfinite().all() for weight in model.parameters()))
