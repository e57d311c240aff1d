"""Measures every family against its module, and tries its doors. As a script, it writes the
results into docs/families.md."""

import json
import math
import re
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import shardwright.torch
import test_solve_config
import transformers
from module_flops import module_flops
from test_config_families import (
    CASES,
    IS_LONG,
    PROGRAM,
    SEQUENCE,
    attended_pairs,
    module_of,
    run_solve,
    text_of,
)

PAGE = Path(__file__).parents[2] / "docs/families.md"
TABLE_ROWS = re.compile(r"(?<=---\|\n)(\| `\w+` \|.*\n)+")
LAUNCHERS = ("megatron", "torchtitan", "deepspeed", "maxtext")
# Transformers has no class for these.
ALIASES = {"kimi_k2": "deepseek_v3"}
# Capture takes long, so it gets two layers. In a family that mixes kinds of layer, they differ.
TWO_LAYERS = {"num_hidden_layers": 2, "first_k_dense_replace": 1, "full_attention_interval": 2}
TWO_LAYERS |= {"attn_layer_period": 2, "attn_layer_offset": 1}
SHORT_CHUNK = 40


def config_of(text, **changes):
    return transformers.AutoConfig.for_model(**json.loads(text) | changes)


def deviations(family, changes):
    """Of our parameters, our FLOPs, and our FLOPs from the uncorrected count."""
    text = text_of(ALIASES.get(family, family), changes)
    plan, errors = run_solve(json.dumps(json.loads(text) | {"model_type": family}))
    assert plan, errors
    config = config_of(text)
    module = module_of(config)
    parameter_count = sum(weight.numel() for weight in module.parameters())
    flops = corrected = module_flops(module, config, SEQUENCE, attended_pairs)
    if hasattr(config, "chunk_size"):
        config = config_of(text, chunk_size=SHORT_CHUNK)
        corrected = module_flops(module_of(config), config, SEQUENCE, attended_pairs)
    our_flops = plan["breakdown"]["model_flops"]
    return (
        sum(math.prod(weight["shape"]) for weight in plan["parameters"]) / parameter_count - 1,
        our_flops / (corrected.counted - corrected.discarded) - 1,
        our_flops / flops.counted - 1,
    )


def is_exported(config, launcher):
    """Exit status 2 is a refusal, and any other failure is a fault."""
    options = f"--for {launcher} --dim batch=8,sequence=256 --recipe dp=8 --memory 10000GiB"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        for command in (
            f"predict config.json {options} --rounds 1 --threads 1 -o plan.json",
            f"export plan.json --to {launcher} -o launch",
        ):
            run = subprocess.run([PROGRAM, *command.split()], cwd=folder, capture_output=True)
            assert run.returncode in (0, 2), run.stderr
            if run.returncode != 0:
                return False
    return True


def is_captured(config, sizes):
    options = {"mesh": "data=2", "memory": "10000GiB", "rounds": 1, "threads": 1}
    try:
        with warnings.catch_warnings(action="ignore"):
            shardwright.torch.solve_config(config, dims={"batch": 2, **sizes}, **options)
    except Exception as error:  # PyTorch raises its own kinds, and a user sees those.
        print(f"{config['architectures'][0]}: {str(error)[:200]}")
        return False
    return True


def with_architecture(text):
    """The whole config, as a checkpoint has it."""
    config = config_of(text)
    module = module_of(config)
    named = module if isinstance(module, transformers.PreTrainedModel) else module.model
    return json.loads(config.to_json_string()) | {"architectures": [type(named).__name__]}


def answer(flag):
    return "yes" if flag else "no"


def percent(deviation):
    return f"{deviation:+.2%}" if round(deviation, 4) else "0"


def cells_of_built_in(family):
    original = ALIASES.get(family, family)
    cases = CASES[original]
    measured = [deviations(family, changes) for changes in cases]
    parameters, flops, uncorrected = (max(one, key=abs) for one in zip(*measured, strict=True))
    assert abs(parameters) <= 0.001, f"{family}: the parameters are off by {parameters:%}"
    assert abs(flops) <= 0.02, f"{family}: the FLOPs are off by {flops:%}"
    renamed = {"model_type": family}
    configs = [json.loads(text_of(original, TWO_LAYERS | case)) | renamed for case in cases[:2]]
    launchers = [name for name in LAUNCHERS if any(is_exported(one, name) for one in configs)]
    small = with_architecture(text_of(original, cases[0] | TWO_LAYERS)) | renamed
    return [
        *map(percent, (parameters, flops, uncorrected)),
        "yes",
        answer(is_captured(small, {"sequence": 16})),
        ", ".join(launchers),
    ]


def measured_cells():
    """By model_type."""
    cells = {family: cells_of_built_in(family) for family in [*CASES, *ALIASES]}
    for config, sizes, _ in test_solve_config.CASES:
        family = getattr(transformers, config["architectures"][0]).config_class.model_type
        named = config | {"model_type": family}
        plan, _ = run_solve(json.dumps(named))
        launchers = [name for name in LAUNCHERS if is_exported(named, name)]
        cells[family] = ["", "", "", answer(plan), answer(is_captured(named, sizes))]
        cells[family].append(", ".join(launchers))
    return cells


def fresh_page():
    page = PAGE.read_text()
    rows = [row.split("|")[1:4] for row in TABLE_ROWS.search(page)[0].splitlines()]
    by_hand = {row[0].strip(" `"): [cell.strip() for cell in row[1:]] for row in rows}
    table = "".join(
        f"| `{family}` | {' | '.join(by_hand.get(family, ['', '']) + cells)} |\n"
        for family, cells in sorted(measured_cells().items())
    )
    return TABLE_ROWS.sub(lambda _: table, page, count=1)


class FamilyTable(unittest.TestCase):
    maxDiff = None

    def test_each_row_says_what_sets_its_family_apart(self):
        self.assertNotRegex(TABLE_ROWS.search(PAGE.read_text())[0], r"(?m)^\| `\w+` \| +\|")

    if IS_LONG:

        def test_counts_are_those_of_the_modules_and_the_page_is_fresh(self):
            self.assertEqual(PAGE.read_text(), fresh_page(), f"rewrite it by running {__file__}")


if __name__ == "__main__":
    PAGE.write_text(fresh_page())
