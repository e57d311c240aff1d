"""Both frameworks load what `export` writes, and give each device the same shard."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jax
import jax_devices  # noqa: F401  It asks for eight devices.
import numpy as np
import shardwright
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor._utils import _compute_local_shape_and_global_offset

INSTALLED = Path(sys.executable).with_name("shardwright")
PROGRAM = os.path.abspath(os.environ.get("SHARDWRIGHT_PROGRAM") or INSTALLED)
SHAPE = (16, 32)
GRAPH = {
    "tensors": [{"name": "x", "shape": [8, 16]}, {"name": "w", "shape": SHAPE, "parameter": True}],
    "operators": [{"name": "y", "type": "MatMul", "inputs": ["x", "w"]}],
}


def exported(plan, target):
    with tempfile.TemporaryDirectory() as folder:
        plan.save(f"{folder}/plan.json")
        command = [PROGRAM, "export", "plan.json", "--to", target, "-o", "out.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "out.json").read_text())


class ExportedLayouts(unittest.TestCase):
    def test_the_installed_program_writes_layouts_on_which_the_frameworks_agree(self):
        for layout, shard in [("a+b,_", (2, 32)), ("b,a", (4, 16)), ("_,b", (16, 8))]:
            plan = shardwright.solve(GRAPH, mesh="a=2,b=4", portable=True, pins={"w": layout})
            for_jax, for_torch = exported(plan, "jax"), exported(plan, "dtensor")
            devices = np.array(jax.devices()).reshape(for_jax["mesh_shape"])
            spec = [axes and tuple(axes) for axes in for_jax["partition_specs"]["w"]]
            sharding = NamedSharding(Mesh(devices, for_jax["axis_names"]), PartitionSpec(*spec))
            self.assertEqual(sharding.shard_shape(SHAPE), shard)
            kinds = {"Shard": Shard, "Replicate": Replicate}
            placements = [eval(text, kinds) for text in for_torch["placements"]["w"]]
            for place in itertools.product(*map(range, for_torch["mesh_shape"])):
                slices = sharding.devices_indices_map(SHAPE)[devices[place]]
                self.assertEqual(
                    _compute_local_shape_and_global_offset(
                        SHAPE, for_torch["mesh_shape"], list(place), placements
                    ),
                    (shard, tuple(one.start or 0 for one in slices)),
                )
