"""Finds how to split a neural network over a mesh of devices.

`shardwright.torch` and `shardwright.jax` capture a model and apply its plan.
"""

from shardwright._errors import InputError, NoPlanError, SolverError, SolverWarning
from shardwright._mindspore_options import (
    get_algo_parameters,
    get_cost_model_context,
    reset_algo_parameters,
    reset_cost_model_context,
    set_algo_parameters,
    set_cost_model_context,
)
from shardwright._plan import Layout, Plan
from shardwright._solve import Options, predict, scaling, solve

__all__ = [
    "InputError",
    "Layout",
    "NoPlanError",
    "Options",
    "Plan",
    "SolverError",
    "SolverWarning",
    "get_algo_parameters",
    "get_cost_model_context",
    "predict",
    "reset_algo_parameters",
    "reset_cost_model_context",
    "scaling",
    "set_algo_parameters",
    "set_cost_model_context",
    "solve",
]
