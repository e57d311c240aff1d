"""Builds small ONNX models, and has Shardwright read them through dump_rules."""

import atexit
import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

from onnx import TensorProto, helper, numpy_helper

PROGRAM = Path(os.environ.get("SHARDWRIGHT_BUILD_DIR", "build")) / "dump_rules"
OPSET = 23


class Refused(Exception):
    pass


@functools.cache
def types_with_rules():
    return set(subprocess.check_output([PROGRAM, "--types"], text=True).split())


@functools.cache
def reader():
    """One process serves all tests, which read thousands of models."""
    process = subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def read(model, **dimensions):
    """Returns the graph as Shardwright reads it, with its tensors by name."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model.SerializeToString())
        sizes = " ".join(f"{name} {size}" for name, size in dimensions.items())
        print(f'"{file.name}" {sizes}', file=reader().stdin, flush=True)
        answer = reader().stdout.readline()
    if not answer:
        reader.cache_clear()
        raise RuntimeError("dump_rules crashed")
    graph = json.loads(answer)
    if "error" in graph:
        raise Refused(graph["error"])
    graph["tensors"] = {tensor["name"]: tensor for tensor in graph["tensors"]}
    return graph


def node(op_type, inputs, outputs, **attributes):
    """Names are separated by spaces, and _ is one that is left out."""
    inputs, outputs = (
        ["" if name == "_" else name for name in text.split()] for text in (inputs, outputs)
    )
    return helper.make_node(op_type, inputs, outputs, **attributes)


def value(name, shape, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def graph_of(nodes, inputs=(), constants=None, outputs=None, declared=()):
    """By default the outputs are those of the last node. They have no declared shape."""
    return helper.make_graph(
        nodes,
        "graph",
        list(inputs),
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output if name],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
        value_info=list(declared),
    )


def model_of(*arguments, opset=OPSET, functions=(), **keywords):
    return helper.make_model(
        graph_of(*arguments, **keywords),
        opset_imports=[helper.make_opsetid("", opset)],
        functions=list(functions),
    )
