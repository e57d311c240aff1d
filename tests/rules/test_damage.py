"""A faulty operator is refused or read, but never crashes the reader."""

import random
import unittest
from dataclasses import replace

import numpy as np
from cases import Case, package_cases, wide_cases
from onnx import AttributeProto, NodeProto
from reading import Refused, read, types_with_rules
from test_onnx_runtime import CASES as ONNX_RUNTIME_CASES

CASES_OF_EACH_TYPE = 4
FAULTS_IN_EACH_CASE = 12
ODD_NUMBERS = (0, 1, -1, 2, 5, -7, 2**31, 2**62, -(2**63), 2**63 - 1)


def damaged_array(array, rng):
    if array.dtype == np.int64 and array.size > 0 and rng.random() < 0.6:
        array = array.copy()
        array.flat[rng.randrange(array.size)] = rng.choice(ODD_NUMBERS)
        return array
    shape = [rng.choice([0, 1, 2, 3]) for _ in range(rng.randrange(6))]
    return np.ones(shape, rng.choice([array.dtype, np.int64, np.float32]))


def damaged(case, rng):
    node, inputs = NodeProto(), dict(case.inputs)
    node.CopyFrom(case.nodes[0])
    numbers = [a for a in node.attribute if a.type == AttributeProto.INT or a.ints]
    kind = rng.random()
    if kind < 0.3 and numbers:
        attribute = rng.choice(numbers)
        attribute.i = rng.choice(ODD_NUMBERS)
        if attribute.ints:
            attribute.ints[rng.randrange(len(attribute.ints))] = attribute.i
    elif kind < 0.45 and node.input:
        node.input[rng.randrange(len(node.input))] = ""
    elif kind < 0.5:
        del node.input[rng.randrange(3) :]
    elif inputs:
        name = rng.choice(list(inputs))
        inputs[name] = damaged_array(inputs[name], rng)
    return replace(case, nodes=[node], inputs=inputs)


class DamageTest(unittest.TestCase):
    def test_every_type_survives_wrong_shapes_and_numbers(self):
        rng = random.Random(0)
        by_type = {op_type: [] for op_type in sorted(types_with_rules())}
        for case in [*wide_cases(), *package_cases()]:
            if len(case.nodes) == 1:
                by_type.get(case.nodes[0].op_type, []).append(case)
        for one in ONNX_RUNTIME_CASES:
            pairs = zip(one.node.input, one.inputs, strict=True)
            inputs = {name: array for name, array in pairs if name}
            outputs = dict.fromkeys(filter(None, one.node.output))
            case = Case(one.node.op_type, [one.node], 21, inputs, outputs)
            by_type[f"{one.node.domain}.{case.name}".lstrip(".")] += [case] * CASES_OF_EACH_TYPE
        refused = 0
        for cases in by_type.values():
            for case in (
                rng.sample(cases, min(len(cases), CASES_OF_EACH_TYPE)) * FAULTS_IN_EACH_CASE
            ):
                faulty = damaged(case, rng)
                with self.subTest(case.name):
                    try:
                        read(faulty.model())
                    except Refused as error:
                        self.assertRegex(str(error), "^(operator|tensor) '")
                        refused += 1
        self.assertGreater(refused, 1000)
