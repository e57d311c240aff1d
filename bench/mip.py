"""The usual mixed-integer form of a contest problem.

A binary for each strategy, and a variable for each allowed pair on an edge, whose sums over a row
and over a column equal the two ends' binaries.
"""

import bisect
from dataclasses import dataclass, field

import numpy as np
from contest_problem import FORBIDDEN, Integers, Problem, Usage

# Past this many coefficients, the memory at each time is written as the last one's plus the change.
MOST_MEMORY_COEFFICIENTS = 5_000_000


@dataclass
class Row:
    variables: Integers
    coefficients: Integers
    total: int
    is_equation: bool  # Otherwise the sum is at most the total.


@dataclass
class Mip:
    """Each variable lies between 0 and its ceiling. The binaries come first."""

    costs: list[int] = field(default_factory=list)
    ceilings: list[int] = field(default_factory=list)
    binary_count: int = 0
    rows: list[Row] = field(default_factory=list)

    def add_variables(self, costs: Integers, ceiling: int = 1) -> Integers:
        self.costs += costs.tolist()
        self.ceilings += [ceiling] * len(costs)
        return np.arange(len(self.costs) - len(costs), len(self.costs))

    def add_row(
        self, terms: list[tuple[Integers, Integers]], total: int, is_equation: bool
    ) -> None:
        """`terms` are variables with their coefficients. A variable may occur in several."""
        variables, places = np.unique(np.concatenate([t[0] for t in terms]), return_inverse=True)
        coefficients = np.zeros(len(variables), np.int64)
        np.add.at(coefficients, places, np.concatenate([t[1] for t in terms]))
        used = coefficients != 0
        self.rows.append(Row(variables[used], coefficients[used], total, is_equation))


def add_edge(mip: Mip, table: Integers, first: Integers, second: Integers) -> None:
    allowed = table < FORBIDDEN
    pairs = np.zeros_like(table)
    pairs[allowed] = mip.add_variables(table[allowed])
    for binaries, lines, masks in ((first, pairs, allowed), (second, pairs.T, allowed.T)):
        for binary, line, mask in zip(binaries, lines, masks, strict=True):
            variables = np.concatenate(([binary], line[mask]))
            coefficients = np.ones_like(variables)
            coefficients[0] = -1
            mip.rows.append(Row(variables, coefficients, 0, True))


def peak_times(usages: list[Usage]) -> list[int]:
    """The times at which memory can peak: a usage starts, and one ends before the next starts."""
    starts = sorted({usage.start for usage in usages})
    return sorted({starts[bisect.bisect_left(starts, usage.end) - 1] for usage in usages})


def add_memory(mip: Mip, problem: Problem, binaries: dict[int, Integers]) -> None:
    if problem.limit is None:
        return
    times = peak_times(problem.usages)
    least = np.zeros(len(times), np.int64)
    spans = []
    for usage in problem.usages:
        steps = range(bisect.bisect_left(times, usage.start), bisect.bisect_left(times, usage.end))
        least[steps.start : steps.stop] += usage.bytes.min()
        if np.ptp(usage.bytes) > 0:
            spans.append((steps, binaries[usage.node], usage.bytes - usage.bytes.min()))
    room = [problem.limit - int(used) for used in least]

    terms: list[list[tuple[Integers, Integers]]] = [[] for _ in range(len(times) + 1)]
    if sum(len(steps) * len(extra) for steps, _, extra in spans) <= MOST_MEMORY_COEFFICIENTS:
        for steps, variables, extra in spans:
            for step in steps:
                terms[step].append((variables, extra))
        for step in filter(terms.__getitem__, range(len(times))):
            mip.add_row(terms[step], room[step], False)
        return
    for steps, variables, extra in spans:
        terms[steps.start].append((variables, extra))
        terms[steps.stop].append((variables, -extra))
    one = np.ones(1, np.int64)
    for step in range(len(times)):
        used = mip.add_variables(0 * one, room[step])
        mip.add_row([*terms[step], (used, -one)], 0, True)
        terms[step + 1].append((used, one))


def build_mip(problem: Problem) -> Mip:
    mip = Mip()
    binaries = {node: mip.add_variables(costs) for node, costs in problem.node_costs.items()}
    mip.binary_count = len(mip.costs)
    for variables in binaries.values():
        mip.rows.append(Row(variables, np.ones_like(variables), 1, True))
    for (first, second), table in problem.edge_costs.items():
        add_edge(mip, table, binaries[first], binaries[second])
    add_memory(mip, problem, binaries)
    return mip
