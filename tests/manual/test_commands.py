"""Runs the commands that the manual and --help show, page by page and in order."""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).absolute().parents[2]
DATA = REPOSITORY / "tests/data"
PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
PROGRAM = os.path.abspath(os.environ["SHARDWRIGHT_PROGRAM"])
COMMAND = re.compile(r"^ *((?:(?:build/)?shardwright|mpirun -n|jobs/loop\.sh) .*)$", re.MULTILINE)
# Every search gets one round, and the rest of its command line stays as it is.
WRAPPER = f"""#!/bin/sh
case "$1" in solve | frontier) exec '{PROGRAM}' "$@" --rounds 1 ;; esac
exec '{PROGRAM}' "$@"
"""


def commands_in(text):
    """Without those that are only a form, with a word in capitals to fill in."""
    commands = COMMAND.findall(text.replace("\\\n", " "))
    return [line for line in commands if not re.search(r"COMMAND|\[options\]|two_meshes", line)]


class Manual(unittest.TestCase):
    def enter_new_folder(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("examples", "jobs"):
            (self.folder / name).symlink_to(REPOSITORY / name)
        (self.folder / "config.json").symlink_to(REPOSITORY / "examples/llama-3-8b.json")
        model = gzip.decompress((DATA / "mlp.onnx.gz").read_bytes())
        (self.folder / "model.onnx").write_bytes(model)
        problem = gzip.compress((DATA / "contest.json").read_bytes())
        (self.folder / "problem.json.gz").write_bytes(problem)
        (self.folder / "build").mkdir()
        (self.folder / "build/shardwright").write_text(WRAPPER)
        (self.folder / "build/shardwright").chmod(0o755)

    def shell(self, command):
        environment = os.environ | {"PATH": f"{self.folder}/build:{os.environ['PATH']}"}
        process = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual(process.returncode, 0, f"{command}\n{process.stderr}")
        return process.stdout

    def stand_in_for_mindspore(self):
        """It saves the same form of file that we export."""
        self.shell("shardwright export plan.json --to mindspore -o saved.json")

    def test_the_pages_commands_run(self):
        count = 0
        for page in PAGES:
            self.enter_new_folder()
            for command in commands_in(page.read_text()):
                with self.subTest(page=page.name):
                    if "--names saved.json" in command:
                        self.stand_in_for_mindspore()
                    self.shell(command)
                count += 1
        self.assertGreater(count, 20)

    def test_the_examples_of_help_run(self):
        self.enter_new_folder()
        names = re.findall(r"^  (\w+)  +[A-Z]", self.shell("shardwright --help"), re.MULTILINE)
        self.assertIn("calibrate", names)
        for name in names:
            examples = self.shell(f"shardwright help {name}").partition("Examples:\n")[2]
            self.assertIn(f"shardwright {name}", examples)
            self.shell(examples)

    def test_the_python_page_runs(self):
        self.enter_new_folder()
        page = (REPOSITORY / "docs/python.md").read_text()
        (self.folder / "page.py").write_text(
            "".join(re.findall(r"```python\n(.*?)```", page, re.S))
        )
        self.shell(
            f"SHARDWRIGHT_PROGRAM=build/shardwright PYTHONPATH='{REPOSITORY}/python' "
            f"'{sys.executable}' -B page.py"
        )
        self.assertIn("cost", json.loads((self.folder / "plan.json").read_text()))

    def test_the_readme_shows_what_its_first_command_prints(self):
        self.enter_new_folder()
        readme = (REPOSITORY / "README.md").read_text()
        printed = self.shell(commands_in(readme)[0])
        shown = readme.split("```text\n")[1].split("```")[0]
        lines = [line.split() for line in printed.splitlines()]
        for line in shown.splitlines():
            self.assertIn(line.split(), lines)

    def test_usage_lists_every_option_of_solve(self):
        self.enter_new_folder()
        usage = (REPOSITORY / "docs/usage.md").read_text()
        for option in re.findall(r"--[a-z-]+", self.shell("shardwright help solve")):
            self.assertIn(option, usage)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                    self.assertIn(anchor, anchors, page.name)
