import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from shardwright._errors import InputError
from shardwright._json_file import read_json, write_json

FORMATS = ("shardwright-plan/1", "shardwright-plan/2")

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
    """A plan that fits. `document` is the whole plan file."""

    document: dict[str, Any] = field(repr=False)
    summary: str = field(default="", repr=False, compare=False)  # Empty in a loaded plan.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            document = read_json(Path(path))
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
        """Replaces an earlier file in one step."""
        write_json(Path(path), self.document)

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
    def parameters(self) -> dict[str, Layout]:
        """The layout in which each weight is stored."""
        return {entry["name"]: layout_of(entry) for entry in self.document.get("parameters", [])}

    def __repr__(self) -> str:
        stages = f"{self.stages} stages of " if self.stages > 1 else ""
        return f"<Plan {self.status}, cost {self.cost:g}, {stages}mesh {self.mesh}>"
