import math
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from shardwright._errors import InputError
from shardwright._hdf5_file import SIGNATURE, read_hdf5
from shardwright._json_file import parse_json, unzipped, write_json
from shardwright._program import run

FORMATS = ("shardwright-plan/1", "shardwright-plan/2")

Launcher = Literal["megatron", "torchtitan", "deepspeed", "maxtext"]

Layout = tuple[tuple[str, ...], ...]
"""For each dimension of a tensor, the mesh axes that split it, major first."""


def layout_of(entry: dict[str, Any]) -> Layout:
    """The layout of a tensor's entry in a plan. Refuses an entry that has a `view`."""
    if "view" in entry:
        raise InputError(
            f"'{entry.get('name') or entry['tensor']}' is not cut into one contiguous shard for "
            "each dimension; solve with portable=True"
        )
    return tuple(tuple(axes) for axes in entry["layout"])


@dataclass(frozen=True)
class Plan:
    """A plan that fits, or a prediction. `document` is the whole plan file."""

    document: dict[str, Any] = field(repr=False)
    summary: str = field(default="", repr=False, compare=False)  # Empty in a loaded plan.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads JSON or HDF5. From HDF5, the long lists are read-only sequences."""
        try:
            data = unzipped(Path(path).read_bytes())
            document = read_hdf5(data) if data.startswith(SIGNATURE) else parse_json(data)
        except ValueError as error:
            raise InputError(f"{path}: {error}; give a file that `solve` wrote") from error
        if not isinstance(document, dict) or document.get("format") not in FORMATS:
            raise InputError(
                f"{path}: this is no {' or '.join(FORMATS)}; give a file that `solve` wrote"
            )
        if "cost" not in document:
            raise InputError(f"{path}: it holds no plan: {document.get('reason')}")
        return cls(document)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, and replaces an earlier file in one step."""
        write_json(Path(path), self.document)

    def export(
        self, to: Launcher | Literal["dtensor", "jax", "mindspore"], path: str | os.PathLike[str]
    ) -> str:
        """Writes the file that a launcher or a framework loads. Returns how to use it."""
        with tempfile.TemporaryDirectory() as folder:
            plan = Path(folder) / "plan.json"
            self.save(plan)
            try:
                return run(["export", str(plan), f"--to={to}", f"--output={os.fspath(path)}"])
            except InputError as error:
                raise InputError(str(error).removeprefix(f"{plan}: ")) from None

    @property
    def status(self) -> str:
        return str(self.document["status"])

    @property
    def cost(self) -> float:
        """Predicted seconds per step, MindSpore's objective, or a contest problem's integer."""
        cost: float = self.document["cost"]
        return cost

    @property
    def lower_bound(self) -> float:
        bound: float = self.document["lower_bound"]
        return bound

    @property
    def peak_memory_bytes(self) -> int:
        return int(self.document["peak_memory"])

    @property
    def mesh(self) -> dict[str, int]:
        """The size of each axis of one stage. Devices are numbered row-major, stage by stage."""
        return {axis["name"]: axis["size"] for axis in self.document.get("mesh", [])}

    @property
    def stages(self) -> int:
        """The number of pipeline stages, which is 1 without a pipeline."""
        return int(self.document.get("pipeline", {}).get("stages", 1))

    @property
    def micro_batches(self) -> int:
        return int(self.document.get("options", {}).get("micro_batches", 1))

    @property
    def devices(self) -> int:
        return self.stages * math.prod(self.mesh.values())

    @property
    def recipe(self) -> dict[str, int | str]:
        """The layout as `predict` takes it, without its neutral keys. Empty in a free plan."""
        entries = self.document.get("launch", {}).get("recipe", "").split(",")
        pairs = [entry.split("=") for entry in entries if entry]
        return {key: int(value) if value.isdigit() else value for key, value in pairs}

    @property
    def training_run(self) -> dict[str, float]:
        """The predicted `steps`, `days`, `device_hours` and `cost`. Empty without `tokens`."""
        return dict(self.document.get("training_run", {}))

    @property
    def parameters(self) -> dict[str, Layout]:
        """The layout in which each weight is stored."""
        return {entry["name"]: layout_of(entry) for entry in self.document.get("parameters", [])}

    def __repr__(self) -> str:
        stages = f"{self.stages} stages of " if self.stages > 1 else ""
        return f"<Plan {self.status}, cost {self.cost:g}, {stages}mesh {self.mesh}>"
