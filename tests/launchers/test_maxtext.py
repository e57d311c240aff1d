"""MaxText takes the exported file, and builds its model on the mesh, without memory."""

import math
import os
from unittest import mock

import launches

os.environ |= {
    "DECOUPLE_GCLOUD": "TRUE",  # Otherwise it looks for Google's cloud.
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_force_host_platform_device_count=192",
}

import jax  # noqa: E402
import numpy  # noqa: E402
from flax import nnx  # noqa: E402
from maxtext.configs import pyconfig  # noqa: E402
from maxtext.utils import max_utils, model_creation_utils  # noqa: E402

REMATS = {"none": None, "selective": "minimal", "full": "full"}
DEVICES_OF_NODE = 8


def loaded(launch):
    words = ["run_name=test", f"base_output_directory={launch.path.parent}", "jax_cache_dir="]
    words += ["skip_jax_distributed_system=true", "log_config=false"]
    with mock.patch("jax.devices", return_value=jax.devices()[: launch.devices]):
        return pyconfig.initialize(["train.py", str(launch.path), *words])


def mesh_of(launch, config):
    """CPUs belong to no slice, so MaxText's own function cannot arrange them."""
    per_slice = launch.devices // config.num_slices
    ici = max_utils.fill_unspecified_mesh_axes(list(config.ici_parallelism), per_slice, "ICI")
    dcn = max_utils.fill_unspecified_mesh_axes(
        list(config.dcn_parallelism), config.num_slices, "DCN"
    )
    devices = numpy.reshape(jax.devices()[: launch.devices], numpy.multiply(ici, dcn))
    return jax.sharding.Mesh(devices, config.mesh_axes)


class MaxTextTest(launches.LauncherCase):
    launcher = "maxtext"
    file_name = "run.yml"
    models = [
        "llama-3-8b",
        "mixtral-8x7b",
        "deepseek-v3",
        "qwen3-8b",
        "deepseek-v2-lite",
        "gemma-2-9b",
        "gemma-7b",
        "gpt-oss-120b",
        "gpt2",
        "llama-3-70b",
        "qwen2.5-7b",
        "qwen3-30b-a3b",
    ]

    def check_degrees(self, launch, config, mesh):
        sizes = mesh.shape
        self.assertEqual(
            sizes["tensor_sequence" if launch.sequence_parallel else "tensor"], launch.tp
        )
        self.assertEqual((sizes["stage"], sizes["context"]), (launch.pp, launch.cp))
        self.assertEqual(sizes["expert"], launch.ep)
        self.assertEqual(sizes["data"] * sizes["fsdp"] * sizes["expert"], launch.dp)
        weight_shards = sizes["fsdp"] * sizes["context"] * sizes["expert"]
        self.assertEqual(weight_shards, launch.shards if launch.zero == 3 else 1)
        self.assertEqual(config.shard_optimizer_over_data, launch.zero == 1)
        self.assertEqual(config.remat_policy, REMATS[launch.recompute])
        self.assertEqual(config.max_target_length, launch.sequence)
        self.assertEqual(config.global_batch_size_to_train_on, launch.batch)
        if launch.pp == 1:
            self.assertEqual(config.gradient_accumulation_steps, launch.micro_batches)
        else:
            self.assertEqual(config.num_pipeline_microbatches, launch.micro_batches)
            stages = [config.num_layers_per_pipeline_stage] * launch.pp
            self.assertEqual(stages, launch.layers_of_parts)

    def check_rules_that_only_a_run_would(self, launch, config):
        self.assertEqual(math.prod(config.ici_parallelism), min(launch.devices, DEVICES_OF_NODE))
        axes = zip(config.mesh_axes, config.ici_parallelism, config.dcn_parallelism, strict=True)
        order = ["expert", "tensor", "tensor_sequence", "context", "fsdp", "data", "stage"]
        spans = {name: (inside, across) for name, inside, across in axes}
        crosses = False
        for inside, across in map(spans.get, order):
            self.assertFalse(crosses and inside > 1, "the ranks are in another order than planned")
            crosses = crosses or across > 1
        self.assert_divides(launch.tp, config.num_kv_heads)
        self.assert_divides(launch.ep, config.num_experts)
        self.assert_divides(launch.dp, config.micro_batch_size_to_train_on)

    def check_model(self, launch, config, mesh):
        _, model = model_creation_utils.create_nnx_abstract_model(config, mesh)
        weights = jax.tree.leaves(nnx.state(model, nnx.Param))
        self.assertEqual(sum(weight.size for weight in weights), launch.parameter_count)
        for weight in weights:
            weight.sharding.shard_shape(weight.shape)  # It raises an error for an uneven split.
        self.assertEqual(config.rope_max_timescale, launch.rope_base or config.rope_max_timescale)

    def check(self, launch):
        config = loaded(launch)
        mesh = mesh_of(launch, config)
        self.check_degrees(launch, config, mesh)
        self.check_rules_that_only_a_run_would(launch, config)
        self.check_model(launch, config, mesh)

    def test_takes_solved_plans(self):
        self.check_solved_launches(self.check)

    def test_takes_any_legal_recipe(self):
        keys = {
            "tp": [1, 2, 4],
            "pp": [1, 2],
            "cp": [1, 1, 2],
            "dp": [1, 2, 3, 4, 8],
            "ep": [1, 2, 4],
            "schedule": ["gpipe"],
            "micro_batch": [1, 3],
            "zero": [0, 1, 3, 3],
            "shard_group": [None, None, 4],
            "sequence_parallel": [0, 1],
            "recompute": list(REMATS),
        }
        self.check_given_launches(self.check, keys)
