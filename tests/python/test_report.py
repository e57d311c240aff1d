"""The report, as headless Chromium draws it."""

import json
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


class Page(HTMLParser):
    """The elements and texts that are shown."""

    def __init__(self, document):
        super().__init__()
        self.tags, self.texts, self.attributes = [], [], []
        self.feed(document[document.index("<main>") : document.index("</main>")])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += [value or "" for _, value in attributes]

    def handle_data(self, data):
        self.texts.append(data)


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

    def test_a_plan_of_a_frontier_has_every_part(self):
        options = f"--mesh data=8,model=8 {SIZES} --points 3 -o plans"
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
                "limit, 80 GiB",
                "Cost and bound over the search",
                "Predicted step time against memory",
                "model.layers.{0-31}.mlp.up_proj.weight",
            },
            set(page.texts),
        )
        self.assertEqual(page.tags.count("svg"), 4)
        self.assertGreater(page.tags.count("img"), 50)
        self.assertNotRegex((self.folder / "report.html").read_text(), r"(src|href)=|url\(|@import")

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
        (self.folder / "plan.json").write_text(json.dumps(plan))
        page = self.show()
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

    def test_the_plan_is_never_replaced_and_other_files_are_refused(self):
        plan = self.solve(LLAMA, f"--mesh x=64 {SIZES}")
        self.run_program("report", "plan.json", "-o", "plan.json", status=2)
        self.assertEqual(self.read("plan.json"), plan)
        self.assertIn("not a plan", self.run_program("report", LLAMA, "-o", "x", status=2).stderr)
