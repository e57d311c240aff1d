#!/usr/bin/env python3
"""Predicted and measured step times of a small Llama under many plans, on four gloo processes."""

import argparse
import datetime
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shardwright.torch
import torch
import torch.distributed as dist
from tables import format_table
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

RANKS = 4
MESH = {"data": 2, "model": 2}
BATCH, LENGTH, VOCABULARY = 8, 128, 1024
ALL = "data+model"


def make_model() -> torch.nn.Module:
    # Without this, transformers would take our kernels.py for an optional package of that name.
    sys.modules["kernels"] = None  # type: ignore[assignment]
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=256,
        intermediate_size=768,
        num_hidden_layers=2,
        num_attention_heads=4,
        use_cache=False,
    )
    return LlamaForCausalLM(config)


def uniform(batch: str = "_", sequence: str = "_", stored: str = "_") -> dict[str, str]:
    """Pins that split the tokens of every product alike. Weights are split only for storage."""
    return {
        "*_proj.weight": f"{stored},_",
        "lm_head.weight": f"{stored},_",
        "linear*": f"{batch},{sequence},_",
        "scaled_dot_product_attention*": f"{batch},_,{sequence},_",
    }


def tensor_parallel(heads: str, batch: str = "_", stored: str = "_") -> dict[str, str]:
    return {
        "*_proj.weight": f"{heads},{stored}",
        "*.o_proj.weight": f"{stored},{heads}",
        "*.down_proj.weight": f"{stored},{heads}",
        "scaled_dot_product_attention*": f"{batch},{heads},_,_",
        "silu*": f"{batch},_,{heads}",
    }


CASES: dict[str, shardwright.Options] = {
    "data parallel": {"pins": uniform(ALL)},
    "data parallel, recomputed": {"pins": uniform(ALL), "recompute": "always"},
    "FSDP": {"pins": uniform(ALL, stored=ALL)},
    "FSDP, recomputed": {"pins": uniform(ALL, stored=ALL), "recompute": "always"},
    "split sequence": {"pins": uniform(sequence=ALL)},
    "tensor parallel": {"pins": tensor_parallel(ALL)},
    "tensor parallel, recomputed": {"pins": tensor_parallel(ALL), "recompute": "always"},
    "tensor and data parallel": {"pins": tensor_parallel("model", "data")},
    "tensor parallel and FSDP": {"pins": tensor_parallel("model", "data", "data")},
    "every product split by columns": {"pins": {"linear*": f"_,_,{ALL}"}},
    "every product's result in two pieces": {"pins": uniform("data")},
    "every product's result whole": {"pins": uniform()},
}


def calibrate(program: Path, cluster: Path) -> None:
    command = ["mpirun", "--oversubscribe", "-n", str(RANKS), str(program), "calibrate"]
    subprocess.run([*command, "-o", str(cluster)], stdout=sys.stderr, check=True)


def solve_all(cluster: Path) -> list[shardwright.Plan]:
    model, tokens = make_model(), torch.empty(BATCH, LENGTH, dtype=torch.long)
    common: shardwright.Options = {"mesh": MESH, "cluster": cluster, "rounds": 12}
    plans = [shardwright.torch.solve(model, tokens, **(common | case)) for case in CASES.values()]
    if len({str([plan.document["operators"], plan.parameters]) for plan in plans}) < len(plans):
        raise SystemExit("two cases have the same plan on this cluster")
    return plans


def step_seconds(plan: shardwright.Plan, mesh: DeviceMesh, repeats: int) -> float:
    """The median step time, after one step to warm up. A step ends when its last rank does."""
    torch.manual_seed(0)
    tokens, labels = torch.randint(VOCABULARY, (2, BATCH, LENGTH))
    model = shardwright.torch.apply(make_model(), tokens, plan, mesh)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    ends = []
    for _ in range(1 + repeats):
        shardwright.torch.cross_entropy(model(tokens).logits, labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        dist.barrier()
        ends.append(time.perf_counter())
    return statistics.median(end - start for start, end in itertools.pairwise(ends))


def time_on_rank(rank: int, folder: Path, plans: list[shardwright.Plan], repeats: int) -> None:
    store, patience = f"file://{folder}/store", datetime.timedelta(minutes=2)
    dist.init_process_group("gloo", store, patience, RANKS, rank)
    mesh = init_device_mesh("cpu", tuple(MESH.values()), mesh_dim_names=tuple(MESH))
    seconds = [step_seconds(plan, mesh, repeats) for plan in plans]
    if rank == 0:
        (folder / "seconds.json").write_text(json.dumps(seconds))
    dist.destroy_process_group()


def ranks_of(values: list[float]) -> list[float]:
    """Each value's rank, for Spearman's correlation. Equal values share their mean rank."""
    return [sorted(values).index(value) + (values.count(value) - 1) / 2 for value in values]


def print_comparison(predicted: list[float], measured: list[float]) -> None:
    errors = [guess / truth - 1 for guess, truth in zip(predicted, measured, strict=True)]
    cases = sorted(zip(predicted, CASES, measured, errors, strict=True))
    rows = [
        [name, f"{1000 * guess:.0f}", f"{1000 * truth:.0f}", f"{error:+.0%}"]
        for guess, name, truth, error in cases
    ]
    print(format_table(["Plan", "Predicted ms", "Measured ms", "Error"], rows))
    correlation = statistics.correlation(ranks_of(predicted), ranks_of(measured))
    sizes = [abs(error) for error in errors]
    print(
        f"Spearman's rank correlation is {correlation:.2f}. The median error is "
        f"{statistics.median(sizes):.0%}, and the worst is {max(sizes):.0%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--cluster", type=Path, help="a cluster file, in place of calibrating")
    parser.add_argument("--repeats", type=int, default=5, help="of which the median is taken")
    options = parser.parse_args()
    program = options.build.absolute() / "shardwright"
    os.environ |= {"SHARDWRIGHT_PROGRAM": str(program), "GLOO_SOCKET_IFNAME": "lo"}
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cluster = options.cluster or folder / "cluster.json"
        if not options.cluster:
            calibrate(program, cluster)
        plans = solve_all(cluster.absolute())
        arguments = (folder, plans, options.repeats)
        torch.multiprocessing.start_processes(time_on_rank, arguments, RANKS, start_method="fork")
        measured = json.loads((folder / "seconds.json").read_text())
    print_comparison([plan.cost for plan in plans], measured)


if __name__ == "__main__":
    main()
