#!/usr/bin/env python3
"""Solves a contest problem with CP-SAT or HiGHS, and prints its progress as lines of JSON.

The first line comes when the model is built, and the clock starts only then. A solver that overruns
the limit by two seconds is stopped, and keeps what it had by then.
"""

import argparse
import json
import math
import signal
import time
from pathlib import Path

import numpy as np
from contest_problem import read_problem, simplify
from mip import Mip, build_mip


class Reporter:
    def __init__(self, limit_seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, limit_seconds + 2)
        self.start = time.monotonic()
        self.latest: dict[str, float] = {}
        self.report()

    def report(self, **figures: float) -> None:
        """Prints `cost` and `bound` if they changed. `optimal=True` says the gap is proved."""
        news = {name: value for name, value in figures.items() if math.isfinite(value)}
        if not figures or self.latest | news != self.latest:
            self.latest |= news
            print(json.dumps({"seconds": time.monotonic() - self.start, **self.latest}), flush=True)


# Each solver is imported only where it runs: OR-Tools has a HiGHS of its own, and the two clash.
def run_cp_sat(mip: Mip, options: argparse.Namespace) -> None:
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    for ceiling in mip.ceilings:
        model.proto.variables.add().domain.extend([0, ceiling])
    for row in mip.rows:
        linear = model.proto.constraints.add().linear
        linear.vars.extend(row.variables.tolist())
        linear.coeffs.extend(row.coefficients.tolist())
        linear.domain.extend([row.total if row.is_equation else 0, row.total])
    priced = np.flatnonzero(mip.costs).tolist()
    model.proto.objective.vars.extend(priced)
    model.proto.objective.coeffs.extend([mip.costs[variable] for variable in priced])

    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = options.time_limit
    solver.parameters.num_workers = options.cores
    solver.parameters.random_seed = options.seed
    solver.parameters.relative_gap_limit = options.gap
    reporter = Reporter(options.time_limit)
    solver.best_bound_callback = lambda bound: reporter.report(bound=bound)

    class OnPlan(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            reporter.report(cost=self.objective_value, bound=self.best_objective_bound)

    status = solver.solve(model, OnPlan())
    if status == cp_model.MODEL_INVALID:
        raise SystemExit(f"CP-SAT refuses the model: {solver.solution_info()}")
    if status == cp_model.OPTIMAL:
        reporter.report(
            cost=solver.objective_value, bound=solver.best_objective_bound, optimal=True
        )


def run_highs(mip: Mip, options: argparse.Namespace) -> None:
    import highspy

    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    settings = {
        "time_limit": options.time_limit,
        "threads": options.cores,
        "mip_rel_gap": options.gap,
    }
    for name, value in {**settings, "random_seed": options.seed, "log_to_console": False}.items():
        solver.setOptionValue(name, value)
    count = len(mip.costs)
    columns = np.arange(count, dtype=np.int32)
    solver.addVars(count, np.zeros(count), np.array(mip.ceilings, float))
    solver.changeColsCost(count, columns, np.array(mip.costs, float))
    solver.changeColsIntegrality(mip.binary_count, columns, np.ones(mip.binary_count, np.uint8))
    starts = np.cumsum([0, *(len(row.variables) for row in mip.rows)], dtype=np.int32)
    solver.addRows(
        len(mip.rows),
        np.array([row.total if row.is_equation else -math.inf for row in mip.rows], float),
        np.array([row.total for row in mip.rows], float),
        starts[-1],
        starts,
        np.concatenate([row.variables for row in mip.rows], dtype=np.int32),
        np.concatenate([row.coefficients for row in mip.rows], dtype=float),
    )

    reporter = Reporter(options.time_limit)
    for callback in (solver.cbMipImprovingSolution, solver.cbMipInterrupt):
        callback.subscribe(
            lambda event: reporter.report(
                cost=event.data_out.mip_primal_bound, bound=event.data_out.mip_dual_bound
            )
        )
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kOptimal:
        cost = solver.getInfo().objective_function_value
        bound = solver.getInfo().mip_dual_bound if options.gap > 0 else cost
        reporter.report(cost=cost, bound=bound, optimal=True)


PEERS = {"CP-SAT": run_cp_sat, "HiGHS": run_highs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver", choices=PEERS)
    parser.add_argument("problem", type=Path)
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--gap", type=float, default=0)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    PEERS[options.solver](build_mip(simplify(read_problem(options.problem))), options)


if __name__ == "__main__":
    main()
