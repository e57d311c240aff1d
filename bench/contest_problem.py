"""A contest problem as arrays, and the simplifications that anyone would make for a MIP solver."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORBIDDEN = 10**18

Integers = NDArray[np.int64]


@dataclass
class Usage:
    """Bytes for each strategy of a node, held during the times [start, end)."""

    node: int
    start: int
    end: int
    bytes: Integers


@dataclass
class Problem:
    node_costs: dict[int, Integers]
    edge_costs: dict[tuple[int, int], Integers]  # A row for each strategy of the lower node.
    usages: list[Usage]
    limit: int | None

    def charge(self, first: int, second: int, table: Integers) -> None:
        """Adds an edge's table. Parallel edges merge, and a loop becomes a cost of its node."""
        if first == second:
            self.node_costs[first] = add_costs(self.node_costs[first], np.diagonal(table))
        elif first > second:
            self.charge(second, first, table.T)
        else:
            known = self.edge_costs.get((first, second))
            self.edge_costs[first, second] = table if known is None else add_costs(known, table)


def add_costs(a: Integers, b: Integers) -> Integers:
    return (a + b).clip(max=FORBIDDEN)


def read_json(path: Path) -> Any:  # noqa: ANN401
    content = path.read_bytes()
    return json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)


def read_problem(path: Path) -> Problem:
    source = read_json(path)["problem"]
    nodes, edges = source["nodes"], source["edges"]
    costs = {node: np.minimum(row, FORBIDDEN) for node, row in enumerate(nodes["costs"])}
    usages = [
        Usage(node, start, end, np.array(nodes["usages"][node]))
        for node, (start, end) in enumerate(nodes["intervals"])
        if start < end
    ]
    problem = Problem(costs, {}, usages, source.get("usage_limit"))
    for (first, second), table in zip(edges["nodes"], edges["costs"], strict=True):
        problem.charge(first, second, np.minimum(table, FORBIDDEN).reshape(len(costs[first]), -1))
    return problem


def find_leaders(problem: Problem) -> dict[int, tuple[int, Integers]]:
    """For each node: the leader whose strategy decides its own, and the map between the two."""
    parents: dict[int, tuple[int, Integers]] = {}

    def root_of(node: int) -> int:
        while node in parents:
            node = parents[node][0]
        return node

    for (first, second), table in problem.edge_costs.items():
        allowed = table < FORBIDDEN
        for leader, follower, rows in ((first, second, allowed), (second, first, allowed.T)):
            is_forced = len(rows) > 1 and rows.sum(axis=1).max() <= 1
            if is_forced and follower not in parents and root_of(leader) != follower:
                parents[follower] = (leader, rows.argmax(axis=1))

    def leader_of(node: int) -> tuple[int, Integers]:
        strategies = np.arange(len(problem.node_costs[node]))
        while node in parents:
            node, follows = parents[node]
            strategies = strategies[follows]
        return node, strategies

    return {node: leader_of(node) for node in problem.node_costs}


def substitute(problem: Problem, leaders: dict[int, tuple[int, Integers]]) -> Problem:
    costs: dict[int, Integers] = {}
    for node, (leader, strategies) in leaders.items():
        own = problem.node_costs[node][strategies]
        costs[leader] = add_costs(costs[leader], own) if leader in costs else own
    usages = [
        Usage(leaders[use.node][0], use.start, use.end, use.bytes[leaders[use.node][1]])
        for use in problem.usages
    ]
    result = Problem(costs, {}, usages, problem.limit)
    for (first, second), table in problem.edge_costs.items():
        (first_leader, rows), (second_leader, columns) = leaders[first], leaders[second]
        result.charge(first_leader, second_leader, table[np.ix_(rows, columns)])
    return result


def fold_separable_edges(problem: Problem) -> None:
    """A table that is a row plus a column needs no variables."""
    for (first, second), table in list(problem.edge_costs.items()):
        rows = table.min(axis=1)
        rest = table - rows[:, None]
        if table.max() < FORBIDDEN and (rest == rest[0]).all():
            problem.node_costs[first] = add_costs(problem.node_costs[first], rows)
            problem.node_costs[second] = add_costs(problem.node_costs[second], rest[0])
            del problem.edge_costs[first, second]


def simplify(problem: Problem) -> Problem:
    """Contracts follower edges and drops forbidden strategies, until nothing more changes."""
    while True:
        smaller = substitute(problem, find_leaders(problem))
        allowed = {
            node: (node, np.flatnonzero(costs < FORBIDDEN))
            for node, costs in smaller.node_costs.items()
        }
        smaller = substitute(smaller, allowed)
        fold_separable_edges(smaller)
        if len(smaller.node_costs) == len(problem.node_costs):
            return smaller
        problem = smaller
