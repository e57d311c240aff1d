"""Runs Calculon, an analytical model of GPT training, on the rows that it can express."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measured import Row

# The system file, and the memory and its rate where they differ from the file's.
SYSTEMS = {
    "a100-80": ("a100_80g", {}),
    "a100-40": ("a100_80g", {"GiB": 40, "GBps": 1555}),
    "h100": ("h100_80g_nvl8", {}),
}
RECOMPUTATION = {"": "none", "none": "none", "selective": "attn_only", "full": "full"}


def can_express(row: Row, config: dict[str, Any]) -> bool:
    """It has GPT's layer with eager attention, 1F1B with or without chunks, and ZeRO-1 at most."""
    return (
        config["model_type"] == "gpt2"
        and row["gpu"] in SYSTEMS
        and row["attention"] == "eager"
        and row["schedule"] in ("", "1f1b", "interleaved")
        and row["zero"] in ("", "0", "1")
    )


def application_of(row: Row, config: dict[str, Any]) -> dict[str, int]:
    return {
        "hidden": config["n_embd"],
        "feedforward": 4 * config["n_embd"],
        "seq_size": int(row["sequence"]),
        "attn_heads": config["n_head"],
        "attn_size": config["n_embd"] // config["n_head"],
        "num_blocks": config["n_layer"],
    }


def execution_of(row: Row) -> dict[str, Any]:
    tensor, stages, data = int(row["tp"]), int(row["pp"]), int(row["dp"])
    node = int(row["gpus_per_node"])
    splits_sequence = row["sequence_parallel"] == "1"
    return {
        "num_procs": int(row["gpus"]),
        "tensor_par": tensor,
        "pipeline_par": stages,
        "data_par": data,
        "tensor_par_net": int(tensor > node),
        "data_par_net": int(tensor * data > node),
        "pipeline_par_net": int(tensor * data * stages > node),
        "batch_size": int(row["global_batch"]),
        "microbatch_size": int(row["micro_batch"]),
        "datatype": "float16",
        "fused_activation": False,
        "attention_type": "multihead",
        "activation_recompute": RECOMPUTATION[row["recompute"]],
        "pipeline_interleaving": int(row["vp"]),
        "optimizer_sharding": row["zero"] == "1" and data > 1,
        "tensor_par_comm_type": "rs_ag" if splits_sequence else "p2p_rs_ag",
        "tensor_par_overlap": "none",
        "seq_par_ag_redo": splits_sequence and row["recompute"] != "full",
        "data_par_overlap": False,
        "weight_offload": False,
        "activations_offload": False,
        "optimizer_offload": False,
        "training": True,
    }


def system_of(row: Row, repository: Path) -> dict[str, Any]:
    name, memory = SYSTEMS[row["gpu"]]
    system = dict(json.loads((repository / "systems" / f"{name}.json").read_text()))
    system["mem1"] |= memory
    # Otherwise it refuses any layout that leaves a part of a node to another kind of parallelism.
    system["networks"][0]["must_be_filled"] = False
    if row["node_network_gbit"]:
        gigabytes = float(row["node_network_gbit"]) / 8 / int(row["gpus_per_node"])
        system["networks"][1]["bandwidth"] = gigabytes
    return system


def run_calculon(repository: Path, arguments: list[str | Path]) -> None:
    command = [sys.executable, "-B", repository / "bin" / "calculon", *arguments]
    environment = os.environ | {"PYTHONPATH": str(repository)}
    subprocess.run(list(map(str, command)), env=environment, capture_output=True, check=False)


def predicted_row(row: Row, repository: Path) -> Row:
    """The prediction is empty if Calculon refuses the row, as it does if it would not fit."""
    config = json.loads(Path(row["model"]).read_text())
    seconds = ""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{name}.json" for name in ("model", "run", "system", "result")]
        if can_express(row, config):
            contents = application_of(row, config), execution_of(row), system_of(row, repository)
            for path, content in zip(files, contents, strict=False):
                path.write_text(json.dumps(content))
            run_calculon(repository, ["llm", *files])
        if files[-1].exists():
            seconds = str(json.loads(files[-1].read_text())["total_time"])
    return row | {"predicted_seconds": seconds, "predicted_memory_bytes": "", "predicted_fits": ""}


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(archive) as tar:
            tar.extractall(folder)
        (repository,) = Path(folder).iterdir()
        yield repository


def predict_with_calculon(archive: Path, rows: list[Row]) -> list[Row]:
    with unpacked(archive) as repository, ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda row: predicted_row(row, repository), rows))


def search_with_calculon(archive: Path, row: Row, cores: int) -> dict[str, Any]:
    """Its best execution for the row's model, devices and batch, by exhaustive search."""
    config = json.loads(Path(row["model"]).read_text())
    with unpacked(archive) as repository:
        model, system, result = (repository / f"{name}.json" for name in ("model", "own", "best"))
        model.write_text(json.dumps(application_of(row, config)))
        hardware = system_of(row, repository)
        hardware["mem2"]["GiB"] = 0  # It then skips offloading, as we do.
        system.write_text(json.dumps(hardware))
        sizes = [row["gpus"], row["global_batch"], "float16"]
        # The stack that it is compared under has neither overlap.
        flags = [f"--cpus={cores}", "--no-tp-overlap", "--no-dp-overlap"]
        run_calculon(repository, ["loe", model, *sizes, system, result, *flags])
        return dict(json.loads(result.read_text())["0"])
