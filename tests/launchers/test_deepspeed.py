"""DeepSpeed's own parser takes the exported file, and it trains with it on CPU ranks."""

import json
import os
import subprocess
import sys
from unittest import mock

import launches

os.environ |= {"DS_ACCELERATOR": "cpu", "HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo"}

import deepspeed_ranks  # noqa: E402
from deepspeed.module_inject.auto_ep_presets.registry import PRESET_MODELS  # noqa: E402
from deepspeed.runtime.config import DeepSpeedConfig  # noqa: E402

TINY_LLAMA = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 64,
}


def parsed(launch):
    with (
        mock.patch("deepspeed.comm.get_rank", return_value=0),
        mock.patch("deepspeed.comm.get_world_size", return_value=launch.devices),
    ):
        return DeepSpeedConfig(str(launch.path))


class DeepSpeedTest(launches.LauncherCase):
    launcher = "deepspeed"
    file_name = "run.json"
    models = [
        "llama-3-8b",
        "mixtral-8x7b",
        "qwen3-30b-a3b",
        "gemma-3-1b",
        "deepseek-v2-lite",
        "gpt-oss-120b",
        "gpt2",
        "mpt-7b",
        "qwen1.5-moe-a2.7b",
        "qwen2.5-7b",
    ]

    def check_degrees(self, launch, config):
        experts = config.expert_parallel_config
        # It counts an example once for each device of AutoTP.
        self.assertEqual(config.train_batch_size, launch.batch * launch.tp)
        self.assertEqual(config.train_micro_batch_size_per_gpu, launch.micro_batch)
        self.assertEqual(config.gradient_accumulation_steps, launch.micro_batches)
        self.assertEqual(config.zero_optimization_stage, launch.zero)
        self.assertEqual(config.tensor_parallel_config.autotp_size or 1, launch.tp)
        self.assertEqual(experts.autoep_size if experts.enabled else 1, launch.ep)
        self.assertTrue(config.bfloat16_config.enabled)
        self.assertEqual("gradient_checkpointing" in launch.printed, launch.recompute == "full")

    def check_rules_that_only_a_run_would(self, launch):
        config = launch.config
        self.assertEqual((launch.pp, launch.cp, launch.sequence_parallel), (1, 1, 0))
        self.assertEqual(launch.shards, launch.dp if launch.zero else 1)
        if launch.tp > 1:
            self.assertNotIn(config["model_type"], ["gpt2", "mpt"])
            self.assert_divides(launch.tp, config["num_key_value_heads"])
        if launch.tp > 1 and "num_experts_per_tok" in config:
            self.assertEqual((launch.etp, launch.ep > 1), (1, True))
        if launch.ep > 1:
            known = [name for preset in PRESET_MODELS.values() for name in preset.hf_model_types]
            self.assertIn(config["model_type"], known)
            keys = {"num_local_experts", "num_experts", "n_routed_experts"} & config.keys()
            self.assert_divides(launch.ep, config[keys.pop()])
            self.assert_divides(launch.ep, launch.devices)

    def check(self, launch):
        self.check_degrees(launch, parsed(launch))
        self.check_rules_that_only_a_run_would(launch)

    def test_takes_solved_plans(self):
        self.check_solved_launches(self.check)

    def test_takes_any_legal_recipe(self):
        keys = {
            "tp": [1, 2, 4],
            "dp": [1, 2, 3, 8],
            "ep": [1, 2, 4],
            "etp": [1],
            "micro_batch": [1, 2, 4],
            "zero": [0, 1, 2, 3],
            "recompute": ["none", "full"],
        }
        self.check_given_launches(self.check, keys)

    def train_on_two_ranks(self, files):
        command = [sys.executable, deepspeed_ranks.__file__, self.folder, *files]
        ranks = []
        for rank in "01":
            place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
            log = self.enterContext((self.folder / f"{rank}.log").open("w"))
            ranks.append(subprocess.Popen(command, env=os.environ | place, stdout=log, stderr=log))
            self.addCleanup(ranks[-1].kill)
        for rank, process in enumerate(ranks):
            status = process.wait(timeout=600)
            self.assertEqual(status, 0, (self.folder / f"{rank}.log").read_text()[-4000:])

    def test_trains_as_one_process_does(self):
        # AutoTP comes last, because a process keeps its groups.
        recipes = [f"dp=2,zero={stage}" for stage in range(4)] + ["tp=2"]
        tolerances = {}
        for recipe in recipes:
            for precision, tolerance in [("fp32", 1e-4), ("bf16", 0.1)]:
                options = f"--recipe {recipe},micro_batch=2 --precision {precision}"
                options += " --dim batch=8,sequence=16 --time-limit 1e-6"
                launch = self.launch("predict", TINY_LLAMA, *options.split())
                file = launch.path.rename(self.folder / f"{recipe},{precision}.json")
                tolerances[file] = tolerance
        self.train_on_two_ranks(tolerances)
        expected = deepspeed_ranks.losses_of_one_process(self.folder)
        self.assertLess(expected[-1], expected[0] - 0.5)
        for file, tolerance in tolerances.items():
            losses = json.loads(file.with_suffix(".losses").read_text())
            for loss, truth in zip(losses, expected, strict=True):
                self.assertAlmostEqual(loss, truth, delta=tolerance, msg=file.stem)
