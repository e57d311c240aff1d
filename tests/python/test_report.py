"""The report, as headless Chromium draws it."""

import json
import re
import shutil
import subprocess
import unittest
from html.parser import HTMLParser

from program_case import LLAMA, REPOSITORY, ProgramCase

BROWSER = [
    "chromium",
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
SIZES = "--dim batch=64,sequence=8192 --rounds 5"
STAGED = "--mesh data=2 --stages 4 --micro-batches 8 --dim batch=16,sequence=4096 --gap 0.1"
PASS_HINT = re.compile(r"([a-z ]+), micro-batch (\d+), part (\d+): (\S+) s from (\S+) s")


class Page(HTMLParser):
    """The elements and texts that are shown."""

    def __init__(self, document):
        super().__init__()
        self.tags, self.texts, self.attributes = [], [], []
        self.rows, self.boxes = [], []
        self.feed(document[document.index("<main>") : document.index("</main>")])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += [value or "" for _, value in attributes]
        if tag == "tr":
            self.rows.append([])
        if tag == "rect" and dict(attributes).get("class", "").startswith("box"):
            self.boxes.append(dict(attributes))

    def handle_data(self, data):
        self.texts.append(data)
        if self.rows:
            self.rows[-1].append(data)
        if self.boxes:
            self.boxes[-1].setdefault("hint", data)

    def row(self, first):
        """The texts from the start of a table's row on."""
        return next(row for row in self.rows if row[:1] == [first])

    def passes(self):
        """The start and end of each (pass, micro-batch, part) in the timeline."""
        hints = [PASS_HINT.fullmatch(box["hint"]) for box in self.boxes]
        return {
            (kind, int(micro_batch), int(part)): (float(start), float(start) + float(seconds))
            for kind, micro_batch, part, seconds, start in (hint.groups() for hint in hints if hint)
        }


def with_even_parts(plan, micro_batches, makespan, forward=2, deferred=0):
    """Gives the plan times for which the schedules have closed forms, and updates of 3 s."""
    plan["options"]["micro_batches"] = plan["pipeline"]["micro_batches"] = micro_batches
    plan["pipeline"]["makespan_seconds"] = makespan
    for part in plan["pipeline"]["parts"]:
        part |= {"forward_seconds": forward, "backward_seconds": 2 * forward}
        part |= {"deferred_seconds": deferred, "send_seconds": 0, "send_back_seconds": 0}
    for stage in plan["pipeline"]["by_stage"]:
        stage["update_seconds"] = 3
    return plan | {"cost": makespan + 3}


@unittest.skipUnless(shutil.which(BROWSER[0]), "Chromium is not installed")
class Report(ProgramCase):
    def show(self, plan="plan.json", search=None):
        self.run_program("report", plan, "-o", "report.html")
        path = self.folder / "report.html"
        if search is not None:
            typing = (
                f"const box = document.querySelector('input'); box.value = {json.dumps(search)};"
                "box.dispatchEvent(new Event('input'));"
            )
            path.write_text(f"{path.read_text()}<script>{typing}</script>")
        profile = f"--user-data-dir={self.folder / 'profile'}"
        command = [*BROWSER, profile, "--dump-dom", path.as_uri()]
        page = Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        self.assertNotIn("fault", page.attributes)
        for word in ("NaN", "undefined", "Infinity"):
            self.assertNotIn(word, " ".join(page.texts + page.attributes))
        return page

    def show_edited(self, plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))
        return self.show()

    def test_a_plan_of_a_frontier_has_every_part(self):
        options = f"--mesh data=8,model=8 {SIZES} --memory 100GiB --points 3 -o plans"
        self.run_program("frontier", LLAMA, *options.split())
        page = self.show("plans/plan-1.json")
        milliseconds = 1000 * self.read("plans/plan-1.json")["cost"]
        self.assertLessEqual(
            {
                "The plan fits, and is proved optimal.",
                f"{milliseconds:.4g} ms",
                "FSDP",
                "Time by layer",
                "reduce-scatter",
                "limit, 100 GiB",
                "Cost and bound over the search",
                "Predicted step time against memory",
                "model.layers.{0-31}.mlp.up_proj.weight",
            },
            set(page.texts),
        )
        self.assertEqual(page.tags.count("svg"), 4)
        self.assertGreater(page.tags.count("img"), 50)
        self.assertNotRegex((self.folder / "report.html").read_text(), r"(src|href)=|url\(|@import")

    def test_a_given_recipe_that_does_not_fit_is_shown_with_its_figures(self):
        options = f"--recipe dp=8 {SIZES} --memory 1GiB --time-limit 0.01 -o plan.json"
        self.run_program("predict", LLAMA, *options.split(), status=3)
        texts = self.show("plan.json").texts
        self.assertTrue(any(text.startswith("It does not fit") for text in texts))
        self.assertIn("predicted step time", texts)

    def test_the_search_finds_one_layer_among_a_hundred_thousand_operators(self):
        config = json.loads(LLAMA.read_text()) | {"num_hidden_layers": 4200}
        plan = self.solve(config, "--mesh x=2 --dim batch=2,sequence=64 --memory 1PiB --rounds 1")
        self.assertGreater(len(plan["operators"]), 100_000)
        page = self.show(search="LAYERS.4100.mlp.down matmul")
        self.assertIn("1 of 1 rows", page.texts)
        self.assertTrue(any(text.endswith("}.mlp.down_proj") for text in page.texts))
        self.assertLess(len(page.tags), 5000)

    def test_names_stay_text(self):
        name = "</script><script>document.body.remove()</script><!--<u>é\u2028 &amp; ${x}"
        graph = {
            "tensors": [{"name": name, "shape": [8, 8], "parameter": True}],
            "operators": [{"name": f"{name}!", "type": "Mul", "inputs": [name, name]}],
        }
        self.solve(graph, "--mesh x=2")
        (self.folder / "plan.json").rename(self.folder / "<u>.json")
        page = self.show("<u>.json")
        self.assertLessEqual({name, f"{name}!", "<u>.json"}, set(page.texts))
        self.assertNotIn("u", page.tags)

    def test_the_page_begins_as_the_summary_does_and_says_what_the_status_covers(self):
        options = f"--mesh pp=2,model=8 {SIZES} -o plan.json".split()
        summary = self.run_program("solve", LLAMA, *options).stdout
        plan = self.read("plan.json")
        refused = {"mesh": "x=16", "micro_batches": 1, "status": "unknown", "lower_bound": 0}
        plan |= {"coverage": "<u>all</u>", "meshes": [refused | {"refusal": "too large"}]}
        page = self.show_edited(plan)
        overview = summary.partition("\n\n")[0]
        self.assertIn("despite the name pp", overview)
        self.assertTrue(
            " ".join(page.texts).partition("plan.json ")[2].startswith(" ".join(overview.split()))
        )
        self.assertIn("only for these meshes: <u>all</u>.", " ".join(page.texts))
        self.assertIn("not searched: too large", page.texts)

    def test_every_kind_of_plan_has_a_page(self):
        data = REPOSITORY / "tests/data"
        self.assertIn("A contest problem", self.show(data / "contest.plan-1.json").texts)
        self.assertIn("MatMul", self.show(data / "mlp.mindspore-plan-1.json").texts)
        self.assertIn("predicted step time", self.show(data / "mlp.plan-1.json").texts)
        self.solve(LLAMA, f"--devices 2 {SIZES} --memory 1GiB", status=3)
        self.assertLessEqual({"What fills the memory", "nothing fits"}, set(self.show().texts))

    def test_a_released_plan_has_a_page_with_one_step_time(self):
        page = self.show(REPOSITORY / "tests/data/released-0.1.0/devices.plan.json.gz")
        self.assertIn("Memory per device over the step", page.texts)
        self.assertNotRegex(" ".join(page.texts), "simulated|[Ss]tage|bubble")

    def test_a_plan_with_stages_is_described_by_stage(self):
        plan = self.solve(LLAMA, f"{STAGED} --schedule 1f1b")
        page = self.show(search="layers.17.mlp.up_proj")
        text = " ".join(page.texts)
        self.assertIn("on 8 h100 devices (4 stages of data=2)", text)
        self.assertIn("4 stages of data=2", page.texts)
        self.assertEqual(len(page.boxes), 4 * 8 * 2 + 4)
        self.assertEqual(sum(int(page.row(str(stage))[1]) for stage in range(4)), 32)

        unstaged = min(mesh["cost"] for mesh in plan["meshes"] if "stages" not in mesh)
        self.assertLess(unstaged, plan["lower_bound"])
        self.assertIn(f"{unstaged / plan['cost'] - 1:.1%}", page.row("best plan without stages"))
        self.assertIn("only for the pipeline that was asked for", text)

        uses = ["compute", *plan["seconds_by_collective"], "other waits", "pipeline bubble"]
        self.assertAlmostEqual(sum(float(page.row(use)[2][:-1]) for use in uses), 100, delta=0.2)

        part = next(op["part"] for op in plan["operators"] if op["name"].endswith("17.mlp.up_proj"))
        found = [row for row in page.rows if row and "mlp.up_proj" in row[0]]
        self.assertEqual(len(found), 2)  # The operator and its weight.
        for row in found:
            self.assertIn(f" {part} part {part}, for the 1 found", " ".join(row))

    def test_the_timeline_of_gpipe_is_its_closed_form(self):
        plan = self.solve(LLAMA, f"{STAGED} --schedule gpipe")
        page = self.show_edited(with_even_parts(plan, 8, makespan=66))
        expected = {}
        for stage in range(4):
            for micro_batch in range(8):
                forward, backward = 2 * (stage + micro_batch), 22 + 4 * (3 - stage + micro_batch)
                expected["forward", micro_batch, stage] = (forward, forward + 2)
                expected["backward", micro_batch, stage] = (backward, backward + 4)
        self.assertEqual(page.passes(), expected)
        self.assertEqual(page.texts.count("update: 3 s from 66 s"), 4)

        first = page.boxes[0]
        pixels_per_second = float(first["width"]) / 2
        lanes = sorted({float(box["y"]) for box in page.boxes})
        for box in page.boxes[:-4]:
            *_, part, seconds, start = PASS_HINT.fullmatch(box["hint"]).groups()
            self.assertEqual(float(box["y"]), lanes[int(part)])
            self.assertAlmostEqual(float(box["width"]), pixels_per_second * float(seconds))
            self.assertAlmostEqual(
                float(box["x"]) - float(first["x"]), pixels_per_second * float(start)
            )

    def test_a_long_step_is_drawn_by_its_start_and_its_end(self):
        count = 10_000
        makespan = 6 * count + 3  # ZB-V takes K t + (P - 1) f / 2, with a whole stage's t and f.
        plan = self.solve(LLAMA, f"{STAGED} --schedule zb-v")
        page = self.show_edited(with_even_parts(plan, count, makespan, forward=1, deferred=1))
        self.assertLess((self.folder / "report.html").stat().st_size, 250_000)
        text = " ".join(page.texts)
        self.assertIn("Of the step's 240,000 passes", text)
        passes = page.passes()
        self.assertEqual(passes["forward", 0, 7], (7, 8))
        self.assertEqual(passes["weight gradient", count - 1, 3][1], makespan)
        # Stage 3 never waits after its first pass, so a gap in its lane would be a lost box.
        gap = map(int, re.search(r"from (\d+) s to (\d+) s is left out", text).groups())
        starts = {start for (_, _, part), (start, _) in passes.items() if part in (3, 4)}
        self.assertLessEqual(set(range(3, makespan)) - set(range(*gap)), starts)

    def test_a_pipeline_that_disagrees_with_its_options_is_not_drawn(self):
        plan = self.solve(LLAMA, f"{STAGED} --schedule interleaved --chunks 2")
        pipeline, options = plan["pipeline"], plan["options"]
        for change in (
            {"pipeline": pipeline | {"parts": pipeline["parts"][1:]}},
            {"pipeline": pipeline | {"makespan_seconds": 2 * pipeline["makespan_seconds"]}},
            {"options": options | {"micro_batches": 9}},  # Two groups cannot share them.
            {"options": options | {"micro_batches": 2**20}},
        ):
            (self.folder / "plan.json").write_text(json.dumps(plan | change))
            self.run_program("report", "plan.json", "-o", "report.html")
            self.assertIn('"timeline":null', (self.folder / "report.html").read_text())
        self.assertIn("The schedule is not drawn", " ".join(self.show().texts))

    def test_names_stay_text_in_the_stages(self):
        plan = self.solve(LLAMA, STAGED)
        part = plan["pipeline"]["parts"][0]
        del part["first_layer"]
        part["first_operator"] = plan["meshes"][-1]["mesh"] = "</script><u>"
        page = self.show_edited(plan)
        self.assertIn("</script><u>", " ".join(page.row("0")))
        self.assertNotIn("u", page.tags)

    def test_the_plan_is_never_replaced_and_other_files_are_refused(self):
        plan = self.solve(LLAMA, f"--mesh x=64 {SIZES}")
        self.run_program("report", "plan.json", "-o", "plan.json", status=2)
        self.assertEqual(self.read("plan.json"), plan)
        self.assertIn("not a plan", self.run_program("report", LLAMA, "-o", "x", status=2).stderr)
