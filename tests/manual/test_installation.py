"""What cmake --install gives, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["SHARDWRIGHT_BUILD_DIR"]).absolute()


class Installation(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.prefix = cls.folder / "my prefix"
        install = ["cmake", "--install", BUILD, "--prefix", cls.folder / "first"]
        subprocess.run(install, check=True, capture_output=True)
        (cls.folder / "first").rename(cls.prefix)
        cls.share = cls.prefix / "share"
        cls.examples = cls.share / "doc/shardwright/examples"

    def output_of(self, *command):
        if shutil.which(command[0]) is None:
            self.skipTest(f"{command[0]} is not installed")
        process = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)
        return process.stdout

    def test_the_program_solves(self):
        model = self.examples / "mlp.graph.json"
        program = self.prefix / "bin/shardwright"
        summary = self.output_of(program, "solve", model, "--devices", "4", "--dim", "batch=64")
        self.assertIn("Predicted step time", summary)

    def test_the_example_builds_and_solves_on_its_own_communicators(self):
        source = self.examples / "library"
        self.output_of("cmake", "-S", source, "-B", "example", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.output_of("cmake", "--build", "example")
        model = self.examples / "mlp.graph.json"
        summaries = self.output_of("mpirun", "-n", "3", "example/two_meshes", model)
        self.assertRegex(summaries, r"\(data=8\)")
        self.assertRegex(summaries, r"\(data=2,model=4\)")
        self.assertCountEqual(re.findall(r"(\d) ranks?\b", summaries), ["1", "2"])

    def test_the_library_exports_only_the_public_api(self):
        library = next(self.prefix.glob("lib*/**/libshardwright.so"))
        symbols = self.output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
        names = set(re.findall(r" T shardwright::(\w+)", symbols))
        self.assertEqual(names, {"Session", "MindSporeOptions", "version"})

    def test_bash_completes_commands_options_and_choices(self):
        script = self.share / "bash-completion/completions/shardwright"
        complete = (
            'source "$0"; COMP_WORDS=(shardwright "$@"); COMP_CWORD=$#; '
            '_shardwright; echo "${COMPREPLY[@]}"'
        )
        for words, expected in (
            (["c"], ["check", "calibrate", "completion"]),
            (["solve", "m.onnx", "--me"], ["--mesh", "--memory"]),
            (["export", "--to", "m"], ["megatron", "maxtext", "mindspore"]),
            (["solve", "--phase", "inference", "m"], []),
        ):
            self.assertEqual(
                self.output_of("bash", "-c", complete, script, *words).split(), expected
            )

    def test_fish_completes_choices(self):
        script = self.share / "fish/vendor_completions.d/shardwright.fish"
        complete = 'source $argv[1]; complete -C "shardwright solve --phase t"'
        self.assertEqual(self.output_of("fish", "-c", complete, script).split()[0], "training")

    def test_zsh_completes_choices(self):
        # Its completion runs only in a terminal.
        complete = """zmodload zsh/zpty; zpty shell zsh -f
            zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -uD"
            zpty -w shell $'shardwright solve --phase tr\\t\\C-aprint -l '
            zpty -w shell exit; zpty -r shell"""
        output = self.output_of("zsh", "-fc", complete, "zsh", self.share / "zsh/site-functions")
        self.assertIn("training", output.split())
