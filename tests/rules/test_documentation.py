"""The tables of operators in docs/inputs.md."""

import re
import unittest
from pathlib import Path

from reading import types_with_rules

PAGE = Path(__file__).parents[2] / "docs/inputs.md"


def types_under(header):
    table = PAGE.read_text().split(header)[1].split("\n\n")[0]
    rows = [row.split("|", 2)[2] for row in table.strip().splitlines()]
    return set(re.findall(r"\w+", " ".join(rows)))


class DocumentationTest(unittest.TestCase):
    def test_they_list_exactly_the_types_that_have_a_rule(self):
        listed = types_under("| Kind | ONNX | MindSpore |")
        listed |= {f"com.microsoft.{name}" for name in types_under("| Kind | Types |")}
        own = {name for name in types_with_rules() if name.startswith("shardwright.")}
        self.assertEqual(listed, types_with_rules() - own)
