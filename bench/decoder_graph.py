"""A decoder of any depth, operator by operator, as graph JSON or as ONNX.

It has the operators that the program builds from Llama 3 8B's config.json. Both files are written
as a stream, since ten million operators would not fit in the objects of the `onnx` package.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

WIDTH, INNER_WIDTH, VOCABULARY, HEADS, KEY_HEADS, HEAD_WIDTH = 4096, 14336, 128256, 32, 8, 128


@dataclass
class Source:
    """A weight, or else a constant. One with `values` is a list of integers."""

    name: str
    shape: list[int]
    is_weight: bool = True
    values: list[int] | None = None


@dataclass
class Operator:
    name: str
    type: str
    inputs: list[str]
    attributes: dict[str, int | list[int]] = field(default_factory=dict)


def projection(name: str, x: str, rows: int, columns: int) -> Iterator[Source | Operator]:
    yield Source(f"{name}.weight", [rows, columns])
    yield Operator(name, "MatMul", [x, f"{name}.weight"])


def norm(name: str, x: str) -> Iterator[Source | Operator]:
    yield Source(f"{name}.weight", [WIDTH])
    yield Operator(name, "RMSNormalization", [x, f"{name}.weight"])


def attention(name: str, x: str) -> Iterator[Source | Operator]:
    swap: dict[str, int | list[int]] = {"perm": [0, 2, 1, 3]}
    for part, heads in [("q", HEADS), ("k", KEY_HEADS), ("v", KEY_HEADS)]:
        own = f"{name}.{part}_proj"
        yield from projection(own, x, WIDTH, heads * HEAD_WIDTH)
        yield Operator(f"{own}.heads", "Reshape", [own], {"shape": [0, 0, heads, HEAD_WIDTH]})
        yield Operator(f"{own}.transpose", "Transpose", [f"{own}.heads"], swap)
    for part in "qk":
        rotated = [f"{name}.{part}_proj.transpose", "cos", "sin"]
        yield Operator(f"{name}.{part}_rotary", "RotaryEmbedding", rotated)
    operands = [f"{name}.q_rotary", f"{name}.k_rotary", f"{name}.v_proj.transpose"]
    yield Operator(name, "Attention", operands, {"is_causal": 1})
    yield Operator(f"{name}.transpose", "Transpose", [name], swap)
    yield Operator(f"{name}.merge_heads", "Reshape", [f"{name}.transpose"], {"shape": [0, 0, -1]})
    yield from projection(f"{name}.o_proj", f"{name}.merge_heads", WIDTH, WIDTH)


def layer(name: str, x: str) -> Iterator[Source | Operator]:
    yield from norm(f"{name}.input_layernorm", x)
    yield from attention(f"{name}.self_attn", f"{name}.input_layernorm")
    middle, normed = f"{name}.attention_residual", f"{name}.post_attention_layernorm"
    yield Operator(middle, "Add", [x, f"{name}.self_attn.o_proj"])
    yield from norm(normed, middle)
    mlp = f"{name}.mlp"
    yield from projection(f"{mlp}.gate_proj", normed, WIDTH, INNER_WIDTH)
    yield Operator(f"{mlp}.act_fn", "Swish", [f"{mlp}.gate_proj"])
    yield from projection(f"{mlp}.up_proj", normed, WIDTH, INNER_WIDTH)
    yield Operator(f"{mlp}.product", "Mul", [f"{mlp}.act_fn", f"{mlp}.up_proj"])
    yield from projection(f"{mlp}.down_proj", f"{mlp}.product", INNER_WIDTH, WIDTH)
    yield Operator(f"{name}.mlp_residual", "Add", [middle, f"{mlp}.down_proj"])


def decoder(layers: int, sequence: int) -> Iterator[Source | Operator]:
    for table in ("cos", "sin"):
        yield Source(table, [1, sequence, HEAD_WIDTH // 2], is_weight=False)
    x = "model.embed_tokens"
    yield Source(f"{x}.weight", [VOCABULARY, WIDTH])
    yield Operator(x, "Gather", [f"{x}.weight", "input_ids"])
    for number in range(layers):
        yield from layer(f"model.layers.{number}", x)
        x = f"model.layers.{number}.mlp_residual"
    yield from norm("model.norm", x)
    yield from projection("logits", "model.norm", WIDTH, VOCABULARY)


def write_graph_json(layers: int, sequence: int, path: Path) -> None:
    def tensors() -> Iterator[dict[str, object]]:
        yield {"name": "input_ids", "shape": ["batch", "sequence"], "dtype": "int64"}
        for one in decoder(layers, sequence):
            if isinstance(one, Source):
                kind = "parameter" if one.is_weight else "constant"
                yield {"name": one.name, "shape": one.shape, "dtype": "bfloat16", kind: True}

    def operators() -> Iterator[dict[str, object]]:
        for one in decoder(layers, sequence):
            if isinstance(one, Operator):
                fields = {"name": one.name, "type": one.type, "inputs": one.inputs}
                yield {**fields, "attrs": one.attributes}

    with path.open("w") as file:
        for start, entries in [('{"tensors": [', tensors()), ('], "operators": [', operators())]:
            file.write(start + json.dumps(next(entries)))
            file.writelines(",\n" + json.dumps(entry) for entry in entries)
        file.write("]}\n")


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Protobuf's wire format, from each field's number in onnx.proto and its value."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(parts)


def repeated(number: int, values: Iterable[int | str]) -> list[tuple[int, int | str | bytes]]:
    return [(number, value) for value in values]


INT64, BFLOAT16 = 7, 16  # ONNX's codes for types of elements,
INT, INTS = 2, 7  # and for types of attributes.


def initializer(source: Source) -> bytes:
    """All but lists of integers are stored in another file, which is never read."""
    head = [*repeated(1, source.shape), (2, INT64 if source.values else BFLOAT16), (8, source.name)]
    if source.values:
        return message(*head, *repeated(7, source.values))
    return message(*head, (13, message((1, "location"), (2, "weights"))), (14, 1))


def node(operator: Operator) -> bytes:
    attributes = [
        message((1, name), (3, value), (20, INT))
        if isinstance(value, int)
        else message((1, name), *repeated(8, value), (20, INTS))
        for name, value in operator.attributes.items()
    ]
    names = [(2, operator.name), (3, operator.name), (4, operator.type)]
    return message(*repeated(1, operator.inputs), *names, *((5, one) for one in attributes))


def value_info(name: str, element_type: int, sizes: list[str | int]) -> bytes:
    dimensions = [(1, message((1 if isinstance(size, int) else 2, size))) for size in sizes]
    tensor_type = message((1, element_type), (2, message(*dimensions)))
    return message((1, name), (2, message((1, tensor_type))))


def graph_fields(layers: int, sequence: int) -> Iterator[bytes]:
    """ONNX takes a Reshape's target as an input, which all layers share."""
    targets: set[str] = set()
    for one in decoder(layers, sequence):
        if isinstance(one, Source):
            yield message((5, initializer(one)))
        elif isinstance(target := one.attributes.get("shape"), list):
            name = f"shape{target}"
            if name not in targets:
                targets.add(name)
                yield message((5, initializer(Source(name, [len(target)], False, target))))
            yield message((1, node(Operator(one.name, one.type, [*one.inputs, name]))))
        else:
            yield message((1, node(one)))
    yield message((11, value_info("input_ids", INT64, ["batch", "sequence"])))
    yield message((12, value_info("logits", BFLOAT16, ["batch", "sequence", VOCABULARY])))


def write_onnx(layers: int, sequence: int, path: Path) -> None:
    graph = bytearray()
    for part in graph_fields(layers, sequence):
        graph += part
    path.write_bytes(message((1, 11), (8, message((2, 24))), (7, bytes(graph))))
