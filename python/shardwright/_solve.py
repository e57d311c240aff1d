import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from shardwright._json_file import read_json
from shardwright._mindspore_options import arguments_for, given_values
from shardwright._plan import Launcher, Plan
from shardwright._program import run

FilePath = str | os.PathLike[str]
Model = FilePath | Mapping[str, Any]


class Options(TypedDict, total=False):
    """The options of `shardwright solve`, and two that say how to start the program."""

    mesh: str | Mapping[str, int]
    devices: int | Literal["fewest"]
    for_: Launcher  # --for, since `for` is a keyword.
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
    frozen: str | Sequence[str]
    lora: int
    tokens: int | str  # Such as "15T".
    price: float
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
    flag = "--" + {"dims": "dim", "pins": "pin", "for_": "for"}.get(name, name).replace("_", "-")
    if isinstance(value, Mapping):
        pairs = [f"{key}={entry}" for key, entry in value.items()]
        is_one_word = name in ("mesh", "recipe")
        return [f"{flag}={text}" for text in ([",".join(pairs)] if is_one_word else pairs)]
    if isinstance(value, bool) or value is None:
        return [flag] if value else []
    if isinstance(value, list | tuple):
        return [f"{flag}={entry}" for entry in value]
    return [f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]


@contextmanager
def output_of(
    command: str,
    model: Model,
    options: Options,
    own_arguments: Sequence[str] = (),
    needs_plan: bool = True,
) -> Iterator[tuple[Path, str]]:
    """Runs a command on a model. Yields the path of its `-o`, and its summary."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{command}() has no option '{min(unknown)}'; see shardwright.Options")
    launcher = options.pop("launcher", None) or ()
    with tempfile.TemporaryDirectory(dir=options.pop("scratch", None)) as name:
        folder = Path(name).absolute()
        written = folder / "model.json"
        if isinstance(model, Mapping):
            written.write_text(json.dumps(dict(model)))
            model = written
        path = folder / "output"
        arguments = [word for pair in options.items() for word in arguments_of(*pair)]
        arguments += [*own_arguments, *arguments_for(given_values())]
        arguments = [command, os.path.abspath(model), "-o", str(path), *arguments]
        output = run(arguments, launcher, needs_plan, temporary_input=written)
        lines = output.splitlines(True)
        yield path, "".join(line for line in lines if not line.startswith(("Wrote ", "Next: ")))


def solve(model: Model, **options: Unpack[Options]) -> Plan:
    """Plans a model: a file that the program reads, or the content of a config or of graph JSON.

    Raises an InputError for bad input, and a NoPlanError if nothing fits.
    """
    with output_of("solve", model, options) as (path, summary):
        return Plan(Plan.load(path).document, summary)


def predict(
    model: Model,
    recipe: str | Mapping[str, int | str] | None = None,
    *,
    from_file: FilePath | None = None,
    **options: Unpack[Options],
) -> Plan:
    """Prices a recipe, or the layout in a file of Megatron's arguments or of DeepSpeed.

    If it does not fit, the plan's status is "infeasible".
    """
    arguments = [*arguments_of("recipe", recipe), *arguments_of("from", from_file)]
    with output_of("predict", model, options, arguments, needs_plan=False) as (path, summary):
        return Plan(Plan.load(path).document, summary)


def scaling(
    model: Model, device_counts: Iterable[int], **options: Unpack[Options]
) -> dict[int, Plan]:
    """The best plan on each number of devices. A number on which nothing fits is left out."""
    counts = sorted(set(device_counts))
    arguments = [f"--devices={','.join(map(str, counts))}"]
    with output_of("scaling", model, options, arguments) as (folder, _):
        documents = {count: read_json(folder / f"plan-{count}.json") for count in counts}
    return {
        count: Plan(document)
        for count, document in documents.items()
        if isinstance(document, dict) and "cost" in document
    }
