"""Runs the `shardwright` program."""

import contextlib
import os
import shlex
import subprocess
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from shardwright._errors import InputError, NoPlanError, SolverError, SolverWarning

BAD_INPUT = 2
NO_PLAN = 3
UNFINISHED = 75


def program_path() -> Path:
    path = Path(os.environ.get("SHARDWRIGHT_PROGRAM") or Path(__file__).parent / "bin/shardwright")
    if not path.is_file():
        raise SolverError(
            f"there is no program at {path}; install the package with pip, or set "
            "SHARDWRIGHT_PROGRAM to a program that you have built"
        )
    return path.absolute()


def messages_in(log: str, kind: str) -> list[str]:
    prefix = f"shardwright: {kind}: "
    return [line.partition(prefix)[2] for line in log.splitlines() if prefix in line]


def depth_of_caller() -> int:
    """The `stacklevel` at which the caller's warning names the user's own line."""
    own = (str(Path(__file__).parent), contextlib.__file__)
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    users = (i for i, frame in enumerate(frames, 1) if not frame.f_code.co_filename.startswith(own))
    return next(users, 1)


def environment_of_lone_process() -> dict[str, str]:
    """If this script is an MPI rank or a task of srun, the program must not take itself for one."""
    of_a_rank = ("OMPI_COMM_WORLD_", "PMIX_", "PMI_", "SLURM_STEP_NUM_TASKS")
    return {name: value for name, value in os.environ.items() if not name.startswith(of_a_rank)}


def run(
    arguments: Sequence[str],
    launcher: str | Sequence[str] = (),
    needs_plan: bool = True,
    temporary_input: Path | None = None,
) -> str:
    """Runs the program and returns its output. Its warnings and errors become Python's.

    They do not name the temporary input, which the user never saw.
    """
    words = shlex.split(launcher) if isinstance(launcher, str) else list(launcher)
    command = [*words, str(program_path()), *arguments]
    try:
        process = subprocess.run(
            command,
            env=None if words else environment_of_lone_process(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise SolverError(f"cannot start {command[0]}: {error.strerror}") from error
    log = process.stderr
    if temporary_input:
        log = log.replace(str(temporary_input), "the model")
    for warning in messages_in(log, "warning"):
        warnings.warn(warning, SolverWarning, stacklevel=depth_of_caller())
    if process.returncode == 0 or (process.returncode == NO_PLAN and not needs_plan):
        return process.stdout
    errors = messages_in(log, "error")
    if process.returncode == BAD_INPUT and errors:
        raise InputError(errors[0])
    if process.returncode == NO_PLAN and process.stdout:
        raise NoPlanError(process.stdout)
    if process.returncode == UNFINISHED and process.stdout:
        raise SolverError(process.stdout)
    # Nobody could repeat a command whose input is gone, so its arguments are left out.
    started = shlex.join(command[: len(words) + 2] if str(temporary_input) in command else command)
    raise SolverError(f"{started} ended with status {process.returncode}:\n{log}")


def main() -> None:
    """The `shardwright` command. The program takes this process's place, to get its signals."""
    os.execv(program_path(), ["shardwright", *sys.argv[1:]])
