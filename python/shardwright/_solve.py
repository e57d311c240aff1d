import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from shardwright._mindspore_options import arguments_for, given_values
from shardwright._plan import Plan
from shardwright._program import run

FilePath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The options of `shardwright solve`, and two that say how to start the program."""

    mesh: str | Mapping[str, int]
    devices: int
    cluster: FilePath
    network: str  # Of a whole node, such as "400Gb".
    stack: FilePath
    attention: Literal["flash", "eager"]
    memory: int | str
    dims: Mapping[str, int]
    phase: Literal["training", "inference"]
    cost_model: Literal["time", "mindspore"]
    pins: Mapping[str, str]  # From a glob to a layout such as "data+model,_".
    micro_batches: int | Literal["auto"]
    stages: int | Literal["auto"]
    schedule: Literal["gpipe", "1f1b", "interleaved", "zb-h1", "zb-v", "zb-2p", "auto"]
    chunks: int | Literal["auto"]
    recompute: Literal["auto", "never", "always", "selective"]
    optimizer: str
    precision: str
    gradient_precision: str
    shard_gradients: bool
    portable: bool
    tie_layers: bool
    config: FilePath
    gap: float
    time_limit: float
    rounds: int
    epsilon: float
    seed: int
    threads: int
    checkpoint: FilePath
    checkpoint_every: float
    launcher: str | Sequence[str]  # Such as "mpirun -n 8".
    scratch: FilePath  # A folder that all ranks can see, if the system's temporary one is not.


def arguments_of(name: str, value: object) -> list[str]:
    flag = "--" + {"dims": "dim", "pins": "pin"}.get(name, name).replace("_", "-")
    if isinstance(value, Mapping):
        pairs = [f"{key}={entry}" for key, entry in value.items()]
        return [f"{flag}={text}" for text in ([",".join(pairs)] if name == "mesh" else pairs)]
    if isinstance(value, bool) or value is None:
        return [flag] if value else []
    return [f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]


def solve(model: FilePath | Mapping[str, Any], **options: Unpack[Options]) -> Plan:
    """Plans a model: a file that the program reads, or the content of a config or of graph JSON.

    Raises an InputError for bad input, and a NoPlanError if nothing fits.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"solve() has no option '{min(unknown)}'; see shardwright.Options")
    launcher = options.pop("launcher", None) or ()
    with tempfile.TemporaryDirectory(dir=options.pop("scratch", None)) as name:
        folder = Path(name).absolute()
        if isinstance(model, Mapping):
            (folder / "model.json").write_text(json.dumps(dict(model)))
            model = folder / "model.json"
        plan_path = folder / "plan.json"
        arguments = [word for pair in options.items() for word in arguments_of(*pair)]
        arguments += arguments_for(given_values())
        output = run(["solve", os.path.abspath(model), "-o", str(plan_path), *arguments], launcher)
        summary = "".join(line for line in output.splitlines(True) if not line.startswith("Wrote "))
        return Plan(Plan.load(plan_path).document, summary)
