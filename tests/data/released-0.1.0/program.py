"""Uses every name in this release's Python package. It is never changed, and must always pass.

program.py INPUTS_FOLDER
"""

import json
import sys
from pathlib import Path

import shardwright

inputs = Path(sys.argv[1])
options: shardwright.Options = {
    "mesh": {"data": 2, "model": 2},
    "cluster": inputs / "cluster-1.json",
    "memory": "1GiB",
    "dims": {"batch": 8, "sequence": 128},
    "phase": "training",
    "cost_model": "time",
    "pins": {"*.q_proj.weight": "model,_"},
    "micro_batches": "auto",
    "recompute": "auto",
    "optimizer": "adam",
    "precision": "bf16",
    "gradient_precision": "fp32",
    "portable": True,
    "tie_layers": True,
    "gap": 0.01,
    "time_limit": 600,
    "rounds": 3,
    "epsilon": 0.1,
    "seed": 2,
    "threads": 1,
    "checkpoint": "search.h5",
    "checkpoint_every": 60,
    "launcher": ["env"],
    "scratch": ".",
}
plan = shardwright.solve(json.loads((inputs / "llama.json").read_text()), **options)
assert plan.status in ("optimal", "feasible") and plan.summary
assert 0 < plan.lower_bound <= plan.cost and plan.peak_memory_bytes <= 2**30
assert plan.mesh == {"data": 2, "model": 2}
layout: shardwright.Layout = plan.parameters["model.layers.0.self_attn.q_proj.weight"]
assert layout == (("model",), ())
plan.save("plan.json")
assert shardwright.Plan.load("plan.json").document == plan.document

shardwright.set_cost_model_context(costmodel_gamma=0.5)
shardwright.set_algo_parameters(tensor_slice_align_enable=True)
assert shardwright.get_cost_model_context("costmodel_gamma") == 0.5
assert shardwright.get_algo_parameters("tensor_slice_align_enable") is True
shardwright.reset_cost_model_context()
shardwright.reset_algo_parameters()
assert shardwright.get_algo_parameters("tensor_slice_align_enable") is False

mlp = inputs / "mlp.graph.json"
small: shardwright.Options = {"devices": 2, "dims": {"batch": 8}}
assert shardwright.solve(mlp, cost_model="mindspore", config=inputs / "options-1.txt", **small)
for error, model in (shardwright.NoPlanError, mlp), (shardwright.InputError, "missing.json"):
    try:
        shardwright.solve(model, memory=1, **small)
    except error:
        continue
    raise AssertionError(f"no {error.__name__}")
assert issubclass(shardwright.SolverError, Exception)
assert issubclass(shardwright.SolverWarning, Warning)
