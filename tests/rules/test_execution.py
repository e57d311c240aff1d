"""Every rule, by running its operator on shards with ONNX's reference evaluator."""

import collections
import unittest
import warnings

import numpy as np
import onnx
from cases import package_cases, wide_cases
from local_forms import local_form_of
from reading import read, types_with_rules
from shards import Rule, evaluate, run_sharded

# These have nothing to split.
ALWAYS_WHOLE = {
    "BlackmanWindow",
    "EyeLike",
    "HammingWindow",
    "HannWindow",
    "MelWeightMatrix",
    "Shape",
    "Size",
}
# The evaluator loops in Python, so large cases are slow and tell no more.
MOST_ELEMENTS = 2000
# This many cases of each type are split along two mesh axes, and the others along one.
CASES_ON_TWO_AXES = 3


def is_worth_running(case):
    node = case.nodes[0]
    arrays = [*case.inputs.values(), *case.outputs.values()]
    is_random = node.op_type == "Bernoulli" or case.name.startswith("test_training_dropout")
    return (
        len(case.nodes) == 1
        and node.op_type in types_with_rules()
        and not node.domain
        and not is_random
        and all(array.size <= MOST_ELEMENTS for array in arrays)
        # Sums in half precision depend too much on their order.
        and all(array.dtype.kind in "iub" or array.dtype.itemsize >= 4 for array in arrays)
    )


def rule_of(case):
    return Rule(read(case.model())["operators"][0], case.nodes[0])


def check(case, rule, axis_count):
    """Returns how many strategies it has run."""
    node = case.nodes[0]
    inputs = [case.inputs.get(name) for name in node.input]
    expected = evaluate(node, inputs, case.opset)
    for output, operand in zip(expected, rule.outputs, strict=True):
        np.testing.assert_array_equal(output.shape, rule.shape(operand))
    strategies = list(rule.strategies(axis_count))
    for strategy in strategies:
        outputs = run_sharded(node, inputs, case.opset, rule, strategy, local_form_of(node.op_type))
        for actual, desired in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(actual, desired, 1e-4, 1e-4, err_msg=f"factors {strategy}")
    return len(strategies)


class ExecutionTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def test_shards_add_up_to_the_whole_for_every_type(self):
        cases, strategies = collections.Counter(), collections.Counter()
        for case in [*wide_cases(), *filter(is_worth_running, package_cases())]:
            op_type = case.nodes[0].op_type
            with self.subTest(case.name):
                axis_count = 2 if cases[op_type] < CASES_ON_TWO_AXES else 1
                strategies[op_type] += check(case, rule_of(case), axis_count)
                cases[op_type] += 1
        standard = {
            s.name for s in onnx.defs.get_all_schemas() if not s.domain
        } & types_with_rules()
        self.assertEqual(standard - set(cases), set(), "types without a case")
        self.assertEqual(standard - set(+strategies), ALWAYS_WHOLE, "types that no case splits")
        print(f"{strategies.total()} strategies in {cases.total()} cases of {len(cases)} types")

    def test_a_wrong_rule_is_noticed(self):
        for name in ("test_softmax_axis_1", "test_hardmax_axis_1", "test_cumsum_1d"):
            case = next(case for case in package_cases() if case.name == name)
            rule = rule_of(case)
            rule.splittable = range(len(rule.sizes))
            with self.subTest(name), self.assertRaisesRegex(AssertionError, "Not equal to tol"):
                check(case, rule, 1)
