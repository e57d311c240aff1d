#!/usr/bin/env python3
"""Writes a model of any depth, from one of two families.

`transformer` is a config.json with the layers of Llama 3 8B, and `transformer-json` and
`transformer-onnx` are the same model as graph JSON and as ONNX. `different` is a graph of residual
blocks that all differ in size, so that no two share a table.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from decoder_graph import write_graph_json, write_onnx
from solver import solve

Json = dict[str, Any]

MESH = "data=8,context=4,model=8"
SEQUENCE = 8192
PROBLEM_OPTIONS = ["--mesh", MESH, "--dim", "batch=64", "--dim", f"sequence={SEQUENCE}"]


def transformer(layers: int) -> Json:
    example = Path(__file__).parents[1] / "examples" / "llama-3-8b.json"
    return {**json.loads(example.read_text()), "num_hidden_layers": layers}


def different(layers: int) -> Json:
    def width(layer: int) -> int:
        return 4096 + 2 * layer

    tensors: list[Json] = [
        {"name": "0.x", "shape": ["batch", "sequence", width(0)], "dtype": "bfloat16"}
    ]
    operators: list[Json] = []

    def apply(name: str, kind: str, *inputs: str) -> str:
        operators.append({"name": name, "type": kind, "inputs": inputs})
        return name

    def project(name: str, x: str, rows: int, columns: int) -> str:
        weight = {"name": f"{name}.weight", "shape": [rows, columns], "dtype": "bfloat16"}
        tensors.append({**weight, "parameter": True})
        return apply(name, "MatMul", x, f"{name}.weight")

    for i in range(layers):
        x, inner = f"{i}.x", 3 * width(i) + 1
        active = apply(f"{i}.act", "Gelu", project(f"{i}.up", x, width(i), inner))
        down = project(f"{i}.down", active, inner, width(i + 1))
        apply(f"{i + 1}.x", "Add", down, project(f"{i}.skip", x, width(i), width(i + 1)))
    return {"tensors": tensors, "operators": operators}


@dataclass
class Family:
    write_layers: Callable[[int, Path], object]
    operators_per_layer: int

    def write(self, operators: int, path: Path) -> Path:
        """Writes a model with at least this many operators."""
        self.write_layers(-(-operators // self.operators_per_layer), path)
        return path


FAMILIES = {
    "transformer": Family(lambda count, path: path.write_text(json.dumps(transformer(count))), 24),
    "transformer-json": Family(lambda count, path: write_graph_json(count, SEQUENCE, path), 24),
    "transformer-onnx": Family(lambda count, path: write_onnx(count, SEQUENCE, path), 24),
    "different": Family(lambda count, path: path.write_text(json.dumps(different(count))), 5),
}


def binding_problem(family: str, operators: int, folder: Path, build: Path) -> list[str]:
    """Writes a model, and returns the arguments that solve it under a memory limit that binds.

    The limit is 0.9 of the fastest plan's peak, which for like layers is measured on 100 of them
    and scaled up.
    """
    layers_in_sample = operators if family == "different" else 100
    sample_size = min(operators, layers_in_sample * FAMILIES[family].operators_per_layer)
    sample = FAMILIES[family].write(sample_size, folder / "sample")
    unlimited = [str(sample), *PROBLEM_OPTIONS, "--memory", "1PiB", "--rounds", "1"]
    fastest = solve(build, 0, unlimited, threads=2, plan_name="plan.h5").plan
    limit = int(0.9 * fastest["peak_memory"] * operators / sample_size)
    model = FAMILIES[family].write(operators, folder / f"{family}-{operators}")
    return [str(model), *PROBLEM_OPTIONS, "--memory", str(limit)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("operators", type=int)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    FAMILIES[options.family].write(options.operators, options.output)
    print("Solve it with:", *PROBLEM_OPTIONS)


if __name__ == "__main__":
    main()
