class InputError(ValueError):
    """A model, a plan or an option cannot be used. The message says why, and what to do."""


class NoPlanError(RuntimeError):
    """Nothing fits, or nothing that fits was found in time. The message is the summary."""


class SolverError(RuntimeError):
    """The program or its launcher failed, or was stopped before it had finished."""


class SolverWarning(UserWarning):
    """A warning that the solver printed, such as of an operator that it cannot shard."""
