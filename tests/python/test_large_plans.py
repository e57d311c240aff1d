"""Plans of several chunks, as JSON and as HDF5, on one rank and on several."""

import gzip
import json
import random
import zlib

import h5py
import shardwright
from families import FAMILIES
from program_case import REPOSITORY, ProgramCase

OPTIONS = ["--mesh", "data=4,model=2", "--dim", "batch=8,sequence=512", "--memory", "1PiB"]
LONG_LISTS = ["operators", "losses", "tensors", "parameters", "edges"]


def without_run(document):
    return {key: value for key, value in document.items() if key != "run"}


class LargePlans(ProgramCase):
    def setUp(self):
        super().setUp()
        FAMILIES["transformer"].write(3500, self.folder / "model")

    def write_plan(self, name, *more, ranks=None):
        self.run_program("solve", "model", *OPTIONS, *more, "-o", name, ranks=ranks)
        return self.folder / name

    def read_as_documented(self, path):
        with h5py.File(path) as file:
            self.assertEqual(file.attrs["format"], b"shardwright-plan-hdf5/1")
            document = json.loads(zlib.decompress(file["document"][:]))
            for key in LONG_LISTS:
                start = 0
                for end in file[key]["ends"]:
                    document[key] += json.loads(zlib.decompress(file[key]["chunks"][start:end]))
                    start = end
                self.assertEqual(len(document[key]), file.attrs[key])
        return document

    def test_both_formats_say_the_same_on_any_number_of_ranks(self):
        text = self.write_plan("one.json")
        expected = without_run(self.read("one.json"))
        self.assertGreater(len(expected["operators"]), 3 * 1024)
        self.write_plan("three.json", ranks=3)
        self.assertEqual(without_run(self.read("three.json")), expected)
        packed = self.write_plan("three.H5", ranks=3)
        self.assertEqual(without_run(self.read_as_documented(packed)), expected)
        self.assertLess(packed.stat().st_size, text.stat().st_size / 10)

        plan = shardwright.Plan.load(packed)
        self.assertEqual(without_run(plan.document), expected)
        self.assertEqual(plan.document["operators"][-1], expected["operators"][-1])
        self.assertEqual(plan.document["operators"][1020:1030], expected["operators"][1020:1030])
        plan.save(self.folder / "saved.json")
        self.assertEqual(self.read("saved.json"), self.read_as_documented(packed))

    def test_every_command_reads_both_formats(self):
        self.write_plan("plan.h5", "--stages", "2", "--micro-batches", "2", "--gap", "0.2")
        shardwright.Plan.load(self.folder / "plan.h5").save(self.folder / "plan.js")
        outputs = []
        for name in ("plan.h5", "plan.js"):
            checked = self.run_program("check", "model", name, ranks=3).stdout
            self.run_program("report", name, "-o", "page.html")
            self.run_program("export", name, "--to", "jax", "-o", "layouts.json")
            page = (self.folder / "page.html").read_text().replace(name, "")
            data = json.JSONDecoder().raw_decode(page, page.index('{"format"'))[0]
            outputs.append((checked, data, self.read("layouts.json")))
        self.assertIn("The plan is valid", outputs[0][0])
        self.assertEqual(outputs[0], outputs[1])

    def test_check_finds_what_is_wrong_in_the_last_ranks_share(self):
        text = self.write_plan("plan.json").read_text()

        def check_after(change, status):
            plan = json.loads(text)
            change(plan)
            (self.folder / "changed.json").write_text(json.dumps(plan))
            process = self.run_program("check", "model", "changed.json", ranks=3, status=status)
            return process.stdout + process.stderr

        count = len(json.loads(text)["edges"])
        cases = [
            (lambda plan: plan["edges"][-1].update(tensor="x"), 2, f"edges[{count - 1}].tensor"),
            (
                lambda plan: plan["operators"][3400].pop("type"),
                2,
                "operators[3400].type is missing",
            ),
            (lambda plan: plan["operators"][3400].update(name="x"), 2, "where the plan has 'x'"),
            (lambda plan: plan["parameters"][-2].update(shape=[7]), 2, "matches no strategy"),
            (lambda plan: plan["operators"][-1].update(mine=1), 0, "for this plan: mine"),
        ]
        for change, status, message in cases:
            self.assertIn(message, check_after(change, status))


class Hdf5Files(ProgramCase):
    MODEL = REPOSITORY / "examples/mlp.graph.json"
    PLAN = REPOSITORY / "tests/data/mlp.plan-hdf5-1.h5.gz"

    def test_format_1_still_opens(self):
        self.assertIn("is valid", self.run_program("check", self.MODEL, self.PLAN).stdout)
        self.assertEqual(shardwright.Plan.load(self.PLAN).mesh, {"data": 2, "model": 4})

    def test_damage_is_found_or_harmless(self):
        whole = gzip.decompress(self.PLAN.read_bytes())
        expected = self.run_program("check", self.MODEL, self.PLAN).stdout
        path = self.folder / "plan.h5"
        chance = random.Random(1)
        for place in chance.sample([i for i in range(8, len(whole)) if whole[i]], 25):
            flipped = whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :]
            for damaged in (flipped, whole[:place]):
                path.write_bytes(damaged)
                process = self.run_program("check", self.MODEL, "plan.h5", status=None)
                if process.stdout != expected:
                    self.assertEqual(process.returncode, 2)
                    self.assertRegex(process.stderr, "plan.h5.* (damaged|reads)")

    def test_a_newer_format_is_named(self):
        path = self.folder / "plan.h5"
        path.write_bytes(gzip.decompress(self.PLAN.read_bytes()))
        with h5py.File(path, "r+") as file:
            file.attrs.modify("format", b"shardwright-plan-hdf5/2")
        self.assertIn("hdf5/2", self.run_program("check", self.MODEL, path, status=2).stderr)
        with self.assertRaisesRegex(shardwright.InputError, "hdf5/2"):
            shardwright.Plan.load(path)
