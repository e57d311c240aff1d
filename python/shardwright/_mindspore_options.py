"""MindSpore's option functions. What they set holds for every later `solve` of this process."""

import json

from shardwright._errors import InputError
from shardwright._program import run

Value = bool | int | float

ALGORITHM_PARAMETERS = frozenset(
    {
        "algo_approxi_epsilon",
        "elementwise_op_strategy_follow",
        "enable_algo_approxi",
        "fully_use_devices",
        "tensor_slice_align_enable",
        "tensor_slice_align_size",
    }
)

_given: dict[str, Value] = {}


def given_values() -> dict[str, Value]:
    return dict(_given)


def arguments_for(values: dict[str, Value]) -> list[str]:
    return [f"--set={name}={str(value).lower()}" for name, value in values.items()]


def _listed(values: dict[str, Value]) -> dict[str, Value]:
    """Asks the program for every option's value. The program refuses a wrong name or value."""
    lines = run(["options", *arguments_for(values)]).splitlines()
    pairs = (line.split("=") for line in lines if line and not line.startswith("#"))
    return {name.strip(): json.loads(value) for name, value in pairs}


def _expect_group(name: str, is_parameter: bool) -> None:
    if name in ALGORITHM_PARAMETERS and not is_parameter:
        raise InputError(f"'{name}' is an algorithm parameter; use set_algo_parameters")
    if name not in ALGORITHM_PARAMETERS and is_parameter:
        known = ", ".join(sorted(ALGORITHM_PARAMETERS))
        raise InputError(f"'{name}' is no algorithm parameter; those are {known}")


def _set(values: dict[str, Value], are_parameters: bool) -> None:
    for name in values:
        _expect_group(name, are_parameters)
    _listed(_given | values)
    _given.update(values)


def _get(name: str, is_parameter: bool) -> Value:
    _expect_group(name, is_parameter)
    values = _listed(_given)
    if name not in values:
        raise InputError(f"there is no option '{name}'; `shardwright options` lists them")
    return values[name]


def set_cost_model_context(**values: Value) -> None:
    """Sets options such as `costmodel_beta`. If one is wrong, none changes."""
    _set(values, False)


def get_cost_model_context(name: str) -> Value:
    """Returns the value that was set, or else MindSpore's default."""
    return _get(name, False)


def reset_cost_model_context() -> None:
    for name in _given.keys() - ALGORITHM_PARAMETERS:
        del _given[name]


def set_algo_parameters(**values: Value) -> None:
    """Sets options such as `fully_use_devices`. If one is wrong, none changes."""
    _set(values, True)


def get_algo_parameters(name: str) -> Value:
    """Returns the value that was set, or else MindSpore's default."""
    return _get(name, True)


def reset_algo_parameters() -> None:
    for name in _given.keys() & ALGORITHM_PARAMETERS:
        del _given[name]
