#!/usr/bin/env python3
"""Times `solve --for`, beside the unrestricted search and Calculon's exhaustive one."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from calculon_peer import search_with_calculon
from pipelines import CASES, CORES, EXAMPLES, median_run
from tables import format_table

LAUNCHERS = ("megatron", "torchtitan", "deepspeed", "maxtext")
# The layers, the width, the heads, the devices and the batch. Larger cases take Calculon very long.
GPT_CASES = ((48, 6144, 64, 8, 4),)


def launcher_rows(options: argparse.Namespace) -> list[list[str]]:
    rows = []
    for model, devices, batch, sequence in CASES:
        arguments = [str(EXAMPLES / f"{model}.json"), "--devices", str(devices)]
        arguments += ["--dim", f"batch={batch},sequence={sequence}"]
        for launcher in options.launchers:
            outcome = median_run(options, [*arguments, "--for", launcher])
            cost, bound = outcome.plan.get("cost"), outcome.plan.get("lower_bound")
            rows.append(
                [
                    f"{model} on {devices:,}",
                    launcher,
                    f"{cost:.3f} s" if cost else outcome.plan["status"],
                    f"{1 - bound / cost:.2%}" if cost else "",
                    f"{outcome.plan['run']['layouts_priced']:,}",
                    f"{outcome.seconds:.1f}",
                ]
            )
    return rows


def calculon_row(options: argparse.Namespace, case: tuple[int, ...], folder: Path) -> list[str]:
    layers, width, heads, devices, batch = case
    model = folder / "config.json"
    shape = {"n_layer": layers, "n_embd": width, "n_head": heads, "n_positions": 2048}
    model.write_text(json.dumps({"model_type": "gpt2", **shape}))
    arguments = [str(model), "--devices", str(devices), "--dim", f"batch={batch},sequence=2048"]
    arguments += ["--for", "megatron", "--cluster", "a100-80", "--stack", "megatron-2022"]
    ours = median_run(options, [*arguments, "--precision", "fp16"])
    row = {"model": str(model), "gpu": "a100-80", "gpus": str(devices), "node_network_gbit": ""}
    row |= {"global_batch": str(batch), "sequence": "2048"}
    start = time.monotonic()
    theirs = search_with_calculon(options.calculon, row, CORES)["execution"]
    seconds = time.monotonic() - start
    degrees = "tp={tensor_par},pp={pipeline_par},dp={data_par},vp={pipeline_interleaving}"
    return [
        f"{layers} layers of width {width:,} on {devices:,}",
        f"{ours.seconds:.1f}",
        f"{seconds:.1f}",
        f"{seconds / ours.seconds:.0f}",
        ours.plan["launch"]["recipe"].partition(",schedule")[0],
        degrees.format(**theirs),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--launchers", nargs="*", choices=LAUNCHERS, default=LAUNCHERS)
    parser.add_argument("--calculon", type=Path, help="an archive of its repository")
    parser.add_argument("--gap", type=float, default=0.001)
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is taken")
    options = parser.parse_args()

    header = ["Model", "Launcher", "Predicted step", "Gap", "Layouts priced", "Seconds"]
    print(format_table(header, launcher_rows(options)), flush=True)
    if not options.calculon:
        return
    with tempfile.TemporaryDirectory() as folder:
        rows = [calculon_row(options, case, Path(folder)) for case in GPT_CASES]
    header = ["GPT on A100s", "Our seconds", "Calculon's", "Ratio", "Our degrees", "Calculon's"]
    print(format_table(header, rows), end="")


if __name__ == "__main__":
    main()
