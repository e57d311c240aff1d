"""Writes the samples that fuzzing starts from, and a dictionary: samples.py FOLDER PROGRAM."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
DATA = REPOSITORY / "tests/data"
ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")
NUMBERS = ["0", "-1", "1e18", "0.5", "1e308", "2147483648", "4611686018427387904", "[]", "null"]


def source_text(*patterns):
    return "".join(path.read_text() for each in patterns for path in sorted(REPOSITORY.glob(each)))


def graphs():
    """The known cases, and every type of operator on one, two and three inputs."""
    cases = json.loads((DATA / "mindspore-cases.json").read_text())
    for group in cases.values():
        for case in group if isinstance(group, list) else []:
            if "operators" in case:
                yield {key: case[key] for key in ("tensors", "operators")}
    tensors = [
        {"name": "x", "shape": [2, 4, 4, 4]},
        {"name": "w", "shape": [4, 4, 4, 4], "parameter": True},
        {"name": "i", "shape": [4], "dtype": "int64"},
    ]
    for name in set(re.findall(r'"([A-Z]\w+)"', source_text("src/model/ops/operator_types.cpp"))):
        for inputs in (["x"], ["x", "w"], ["x", "i", "w"]):
            operator = {"name": "y", "type": name, "inputs": inputs, "attrs": {}}
            yield {"tensors": tensors, "operators": [operator]}
            yield {"tensors": tensors, "operators": [operator | {"attrs": {"axis": 1}}]}


def configs():
    config = json.loads((REPOSITORY / "examples/llama-3-8b.json").read_text())
    config |= {"num_hidden_layers": 1, "n_layer": 1, "num_local_experts": 2, "sliding_window": 4}
    for name in set(re.findall(r'\{"([a-z]\w+)",', source_text("io/huggingface/*_families.cpp"))):
        yield config | {"model_type": name}


def fresh_plan(program):
    command = [program, "solve", DATA / "mlp.onnx.gz", "--devices", "4", "--rounds", "1"]
    output = subprocess.run([*command, "-o", "/dev/stdout"], capture_output=True, check=True).stdout
    return json.JSONDecoder().raw_decode(output.decode())[0]


def samples(program):
    def stored(pattern):
        return [path.read_bytes() for path in DATA.glob(pattern)]

    def encoded(values):
        return [json.dumps(value).encode() for value in values]

    contest = (DATA / "contest.json").read_text()
    models = [path for path in ONNX_TESTS.glob("*/*/model.onnx") if path.stat().st_size < 4000]
    strategy = {"stage": 0, "parallel_strategy": [[2, 1], [1, 1]]}
    options = {"mesh": "a=2", "cluster": "h100", "dimensions": {"b": 1}, "set": {}, "step": {}}
    return {
        "graph": encoded(graphs()),
        "onnx": [*map(Path.read_bytes, models), *map(gzip.decompress, stored("*.onnx.gz"))],
        "contest": [contest.encode(), contest.encode("utf-16"), gzip.compress(contest.encode())],
        "config": encoded(configs()),
        "cluster": stored("cluster-*") + encoded([{"base": "a100", "levels": [{"name": "node"}]}]),
        "stack": stored("stack-*") + encoded([{"base": "megatron", "fragmentation": 0.1}]),
        "table": [(REPOSITORY / "examples/runs.csv").read_bytes()],
        "launcher": [
            (REPOSITORY / "examples" / name).read_bytes()
            for name in ("llama-3-70b.args", "zero-3.deepspeed.json")
        ],
        "options": [*stored("options-*"), "a=1".encode("utf-16"), "{}".encode("utf-32")],
        "plan": stored("*plan-*") + encoded([fresh_plan(program)]),
        "strategies": encoded([{"parallel_strategy_item": {"Default/MatMul-op0": strategy}}]),
        "checkpoint": [bytes(4), *encoded([options])],
    }


def main(folder, program):
    for reader, contents in samples(program).items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(contents):
            (folder / reader / f"sample-{index}").write_bytes(content)
    sources = source_text("io/**/*.cpp", "src/model/**/*.cpp", "src/mindspore/options/*.cpp")
    words = sorted(set(re.findall(r'"([\w-]{2,60})"', sources)))
    lines = [f'"{word}"' for word in words + NUMBERS] + [f'"\\"{word}\\":1,"' for word in words]
    (folder / "dictionary").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
