"""Stores what a release writes, so that every later release can be tested on it.

    write_corpus.py PROGRAM FOLDER

FOLDER has `cases.json` and `inputs/`. Each case gets a plan, a checkpoint of the same search after
two rounds, and its exports, all gzipped.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

NO_PLAN = 3


def write_case(program, folder, name, case, scratch):
    def run(*arguments):
        command = [program, *map(str, arguments), "--quiet"]
        status = subprocess.run(command, cwd=folder / "inputs", stdout=subprocess.PIPE).returncode
        if status not in (0, NO_PLAN):
            sys.exit(f"{name}: {' '.join(command)} ended with status {status}")

    def store(path):
        (folder / f"{name}.{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))

    plan, checkpoint = scratch / "plan.json", scratch / "checkpoint.h5"
    options = [*case["options"].split(), "--gap", 0, "--rounds", 2]
    run("solve", case["input"], *options, "--checkpoint", checkpoint, "-o", plan)
    store(plan)
    store(checkpoint)
    for target in case.get("exports", []):
        model = ["--model", case["input"]] if target == "onnx" else []
        export = scratch / ("export.onnx" if target == "onnx" else f"{target}.json")
        run("export", plan, "--to", target, "-o", export, *model)
        store(export)


def main():
    program, folder = (Path(argument).absolute() for argument in sys.argv[1:])
    for name, case in json.loads((folder / "cases.json").read_text()).items():
        with tempfile.TemporaryDirectory() as scratch:
            write_case(str(program), folder, name, case, Path(scratch))


if __name__ == "__main__":
    main()
