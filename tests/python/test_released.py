"""What each release wrote still opens, and programs written against it still run.

write_corpus.py made the files in tests/data/released-*.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from program_case import REPOSITORY, ProgramCase

RELEASES = sorted((REPOSITORY / "tests/data").glob("released-*"))
NO_PLAN = 3


class ReleasedFiles(ProgramCase):
    def for_each_case(self, test):
        """Calls `test(case, plan, exit_status)` with the case's files in the current folder."""
        self.assertTrue(RELEASES)
        for release in RELEASES:
            for name, case in json.loads((release / "cases.json").read_text()).items():
                with self.subTest(release=release.name, case=name):
                    self.setUp()
                    shutil.copytree(release / "inputs", self.folder, dirs_exist_ok=True)
                    for stored in release.glob(f"{name}.*.gz"):
                        unzipped = self.folder / stored.stem.removeprefix(f"{name}.")
                        unzipped.write_bytes(gzip.decompress(stored.read_bytes()))
                    plan = self.read("plan.json")
                    test(case, plan, 0 if "cost" in plan else NO_PLAN)

    def test_plans_are_valid_and_can_be_reported(self):
        def test(case, plan, status):
            self.run_program("check", case["input"], "plan.json", status=status)
            self.run_program("report", "plan.json", "-o", "report.html")
            self.assertIn(plan["status"], (self.folder / "report.html").read_text())

        self.for_each_case(test)

    def test_exports_are_as_they_were(self):
        def test(case, plan, status):
            for target in case.get("exports", []):
                model = ["--model", case["input"]] if target == "onnx" else []
                name = "export.onnx" if target == "onnx" else f"{target}.json"
                self.run_program("export", "plan.json", "--to", target, "-o", f"new-{name}", *model)
                self.assertEqual(
                    (self.folder / f"new-{name}").read_bytes(), (self.folder / name).read_bytes()
                )

        self.for_each_case(test)

    def assert_as_good(self, name, case, released):
        plan = self.read(name)
        self.assertEqual("cost" in plan, "cost" in released)
        if "options" in released and "cost_model_version" in released["options"]:
            version = released["options"]["cost_model_version"]
            self.assertEqual(plan["options"]["cost_model_version"], version)
        if "cost" in plan:
            self.assertLessEqual(plan["cost"], released["cost"] * (1 + 1e-9))
            self.run_program("check", case["input"], name)

    def test_a_bound_that_a_fix_has_made_false_is_not_kept(self):
        def test(case, plan, status):
            if case["input"] in ("pinned-result.graph.json", "merged-batch.graph.json"):
                options = [*case["options"].split(), "--checkpoint", "checkpoint.h5"]
                self.run_program("solve", case["input"], *options, "-o", "later.json")
                self.assertLess(self.read("later.json")["cost"], 0.6 * plan["lower_bound"])

        self.for_each_case(test)

    def test_checkpoints_show_their_best_plan(self):
        def test(case, plan, status):
            self.assertIn(case["input"], self.run_program("inspect", "checkpoint.h5").stdout)
            command = ("inspect", "checkpoint.h5", case["input"], "-o", "best.json")
            self.run_program(*command, status=status)
            self.assert_as_good("best.json", case, plan)

        self.for_each_case(test)

    def test_checkpoints_resume_under_their_cost_model(self):
        def test(case, plan, status):
            options = [*case["options"].split(), "--gap", 0, "--checkpoint", "checkpoint.h5"]
            for rounds in 3, 4:
                command = ("solve", case["input"], *options, "--rounds", rounds, "-o", "later.json")
                self.run_program(*command, status=status)
                self.assert_as_good("later.json", case, plan)
                if status == 0:
                    self.assertGreaterEqual(self.read("later.json")["run"]["first_round"], 1)

        self.for_each_case(test)


class ReleasedInterfaces(ProgramCase):
    def run_in_new_folder(self, *command):
        self.setUp()
        environment = os.environ | {
            "PYTHONPATH": str(REPOSITORY / "python"),
            "SHARDWRIGHT_PROGRAM": os.path.abspath(os.environ["SHARDWRIGHT_PROGRAM"]),
        }
        process = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        self.assertEqual(process.returncode, 0, process.stderr)

    def test_python_programs_run(self):
        for release in RELEASES:
            self.run_in_new_folder(sys.executable, "-B", release / "program.py", release / "inputs")

    def test_cpp_programs_build_and_run(self):
        build = Path(os.environ["SHARDWRIGHT_BUILD_DIR"]).absolute()
        program = self.folder / "program"
        for release in RELEASES:
            headers = [REPOSITORY / "include"]
            # The library's name has its minor version. While that stays, so does the binary form.
            minor_version = release.name.removeprefix("released-").rpartition(".")[0]
            if (build / f"libshardwright.so.{minor_version}").exists():
                headers.append(release / "include")
            for folder in headers:
                link = (f"-L{build}", f"-Wl,-rpath,{build}", "-lshardwright", "-o", program)
                compiler = ("mpicxx", "-std=c++20", "-DOMPI_SKIP_MPICXX", f"-I{folder}")
                self.run_in_new_folder(*compiler, release / "program.cpp", *link)
                self.run_in_new_folder(program, release / "inputs")
