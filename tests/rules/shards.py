"""Runs an operator shard by shard, as its rule says that devices may."""

import itertools
import math

import numpy as np
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator
from reading import value

# The evaluator knows these operators only by their newer names.
NEWER_NAMES = {"Scatter": "ScatterElements"}


def evaluate(node, inputs, opset):
    """The inputs are in the node's order, with None for one that is left out."""
    names = ["" if array is None else f"input{i}" for i, array in enumerate(inputs)]
    renamed = helper.make_node(NEWER_NAMES.get(node.op_type, node.op_type), names, node.output)
    renamed.attribute.extend(node.attribute)
    feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
    graph = helper.make_graph(
        [renamed],
        "graph",
        [
            value(name, a.shape, helper.np_dtype_to_tensor_dtype(a.dtype))
            for name, a in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    with np.errstate(all="ignore"):
        outputs = ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)
    return [np.asarray(output) for output in outputs]


class Rule:
    def __init__(self, operator, node):
        self.sizes = [size for size, _ in operator["factors"]]
        self.splittable = [i for i, factor in enumerate(operator["factors"]) if factor[1]]
        by_name = iter(operator["input_factors"])
        self.inputs = [next(by_name, None) if name else None for name in node.input]
        self.outputs = operator["output_factors"]
        self.combines = operator["combines"]

    def shape(self, operand):
        return [math.prod(self.sizes[factor] for factor in dimension) for dimension in operand]

    def strategies(self, axis_count):
        """Each axis, of size 2, is given to one factor or to none. Cuts that are not contiguous
        count too, since views allow them."""
        for count in range(1, axis_count + 1):
            for factors in itertools.combinations_with_replacement(self.splittable, count):
                if all(self.can_cut(f, 2 ** factors.count(f)) for f in factors):
                    yield factors

    def can_cut(self, factor, pieces):
        dimensions = itertools.chain(*filter(None, self.inputs + self.outputs))
        is_alone = all(dimension == [factor] for dimension in dimensions if factor in dimension)
        size = self.sizes[factor]
        return size >= pieces and (is_alone or size % pieces == 0)


class Shard:
    """One device's share of an operator."""

    def __init__(self, node, inputs, opset, rule, strategy, position):
        self.rule, self.opset, self.whole_inputs = rule, opset, inputs
        self.node = NodeProto()
        self.node.CopyFrom(node)
        self.strategy = strategy
        self.ranges = [range(size) for size in rule.sizes]
        for factor, half in zip(strategy, position, strict=True):
            middle = (len(self.ranges[factor]) + 1) // 2
            self.ranges[factor] = (
                self.ranges[factor][middle:] if half else self.ranges[factor][:middle]
            )
        self.inputs = [
            array if operand is None else array[self.index(operand)]
            for array, operand in zip(inputs, rule.inputs, strict=True)
        ]

    def positions(self, dimension):
        """The indices that this device holds of a dimension, which is a list of factors."""
        positions = np.zeros(1, np.int64)
        for factor in dimension:
            own = np.array(self.ranges[factor], np.int64)
            positions = np.add.outer(positions * self.rule.sizes[factor], own).ravel()
        return positions

    def index(self, operand):
        return np.ix_(*map(self.positions, operand)) if operand else ...

    def size(self, dimension):
        return math.prod(len(self.ranges[factor]) for factor in dimension)

    def whole_size(self, dimension):
        return math.prod(self.rule.sizes[factor] for factor in dimension)

    def shape(self, operand):
        return np.array([self.size(dimension) for dimension in operand], np.int64)

    def summed_factors(self, output=0):
        kept = set(itertools.chain(*self.rule.outputs[output]))
        return [factor for factor in self.rule.splittable if factor not in kept]

    def attribute(self, name, default=None):
        found = [helper.get_attribute_value(a) for a in self.node.attribute if a.name == name]
        return found[0] if found else default

    def set_attribute(self, name, value):
        others = [attribute for attribute in self.node.attribute if attribute.name != name]
        del self.node.attribute[:]
        self.node.attribute.extend([*others, helper.make_attribute(name, value)])

    def input(self, index):
        return self.inputs[index] if index < len(self.inputs) else None

    def run(self):
        return evaluate(self.node, self.inputs, self.opset)

    def group(self, output=0):
        """The devices that have the same part of an output, this one included."""
        positions = itertools.product((0, 1), repeat=len(self.strategy))
        shards = [
            Shard(self.node, self.whole_inputs, self.opset, self.rule, self.strategy, position)
            for position in positions
        ]
        kept = list(itertools.chain(*self.rule.outputs[output]))
        return [shard for shard in shards if all(shard.ranges[f] == self.ranges[f] for f in kept)]


def run_sharded(node, inputs, opset, rule, strategy, local_form):
    """Devices that hold the same part of an output hold terms of a sum, unless they have
    combined them."""
    totals = None
    for position in itertools.product((0, 1), repeat=len(strategy)):
        shard = Shard(node, inputs, opset, rule, strategy, position)
        pieces = local_form(shard)
        totals = totals or [
            np.zeros(rule.shape(operand), piece.dtype)
            for operand, piece in zip(rule.outputs, pieces, strict=True)
        ]
        for total, operand, piece in zip(totals, rule.outputs, pieces, strict=True):
            np.testing.assert_array_equal(piece.shape, shard.shape(operand), "a shard's shape")
            if rule.combines:
                total[shard.index(operand)] = piece
            else:
                total[shard.index(operand)] += piece
    return totals
