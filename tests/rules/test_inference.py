"""Shapes, element types and folded values, against ONNX's own node tests."""

import collections
import unittest

import numpy as np
from cases import DEBIAN_FOLDER, debian_cases, package_cases
from onnx import helper
from reading import Refused, read, types_with_rules

# Element types of 6 bits.
ODD_TYPES = {"float6_e2m3fn", "float6_e3m2fn"}
# The reader itself works these out.
WITHOUT_RULES = {"Constant", "If", "Loop", "Scan", "SequenceAt", "SequenceConstruct"}
WITHOUT_RULES |= {"OptionalGetElement", "OptionalHasElement"}
# The first version whose operators are defined by bodies with data-dependent branches and loops.
BRANCHING_OPSET = 27


def is_supported(case):
    has_rules = all(
        not node.domain and node.op_type in types_with_rules() | WITHOUT_RULES
        for node in case.nodes
    )
    arrays = [*case.inputs.values(), *case.outputs.values()]
    has_work = any(node.op_type not in ("Constant", "OptionalHasElement") for node in case.nodes)
    has_batched_scan = case.opset < 9 and any(node.op_type == "Scan" for node in case.nodes)
    has_rules &= not has_batched_scan
    return has_rules and has_work and not ODD_TYPES & {array.dtype.name for array in arrays}


def is_decidable(case):
    return case.opset < BRANCHING_OPSET or all(node.op_type != "If" for node in case.nodes)


class InferenceTest(unittest.TestCase):
    def check_output(self, tensor, expected):
        self.assertEqual(tuple(tensor["shape"]), expected.shape)
        self.assertEqual(tensor["type"], helper.np_dtype_to_tensor_dtype(expected.dtype))
        if tensor["values"] is None:
            return "unfolded"
        if expected.dtype.kind in "iub":
            self.assertEqual(tensor["values"], expected.ravel().tolist())
        else:
            values = np.array(tensor["values"], float)
            tolerance = 1e-4 if expected.itemsize > 2 else 1e-2
            np.testing.assert_allclose(values, expected.ravel().astype(float), tolerance, 1e-5)
        return "folded"

    def check(self, cases):
        counts = collections.Counter()
        for case in cases:
            with self.subTest(case.name):
                if not is_supported(case):
                    self.assertRaises(Refused, read, case.model())
                    counts["refused"] += 1
                    continue
                tensors = read(case.model())["tensors"]
                counts["read"] += 1
                for name, expected in case.outputs.items():
                    counts[self.check_output(tensors[name], expected)] += 1
        print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
        return counts

    def test_the_cases_of_the_python_package(self):
        counts = self.check(filter(is_decidable, package_cases()))
        self.assertGreater(counts["read"], 1500)
        self.assertGreater(counts["folded"], 500)

    @unittest.skipUnless(DEBIAN_FOLDER.is_dir(), "libonnx-testdata is not installed")
    def test_the_cases_of_onnx_1_12(self):
        # That version stores bfloat16 as uint16.
        counts = self.check(case for case in debian_cases() if "BFLOAT16" not in case.name)
        self.assertGreater(counts["read"], 800)
        self.assertGreater(counts["folded"], 250)
