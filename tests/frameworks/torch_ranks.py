"""Four gloo processes on this machine, which are started once and run many functions."""

import atexit
import contextlib
import datetime
import functools
import gc
import multiprocessing.connection
import os
import tempfile
import traceback
import warnings

import torch
import torch.distributed as dist

RANK_COUNT = 4
TIMEOUT_SECONDS = 300

# The ranks are forked, and a pool of OpenMP threads does not survive that.
torch.set_num_threads(1)


def serve(rank, store, pipe):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    gc.freeze()  # Otherwise each collection scans, and so copies, all of the parent's objects.
    warnings.simplefilter("ignore")  # Otherwise each rank repeats PyTorch's deprecation warnings.
    dist.init_process_group(
        "gloo",
        init_method=f"file://{store}",
        rank=rank,
        world_size=RANK_COUNT,
        timeout=datetime.timedelta(seconds=TIMEOUT_SECONDS),
    )
    while job := pipe.recv():
        try:
            pipe.send((job(), None))
        except Exception:
            pipe.send((None, traceback.format_exc()))
    dist.destroy_process_group()


class Ranks:
    def __init__(self):
        # Imports and the first export take longer than most tests. Forked ranks inherit both.
        context = multiprocessing.get_context("fork")
        self.folder = tempfile.TemporaryDirectory()
        self.pipes, self.processes = [], []
        for rank in range(RANK_COUNT):
            ours, theirs = context.Pipe()
            arguments = (rank, f"{self.folder.name}/store", theirs)
            self.pipes.append(ours)
            self.processes.append(context.Process(target=serve, args=arguments, daemon=True))
            self.processes[-1].start()
        atexit.register(self.stop)

    def stop(self):
        for pipe in self.pipes:
            with contextlib.suppress(OSError):
                pipe.send(None)
        for process in self.processes:
            process.join(timeout=3)
            process.kill()
        self.folder.cleanup()

    def run(self, job):
        for pipe in self.pipes:
            pipe.send(job)
        results = {}
        while waiting := [pipe for pipe in self.pipes if pipe not in results]:
            ready = multiprocessing.connection.wait(waiting, TIMEOUT_SECONDS)
            if not ready:
                raise AssertionError("a rank hangs")
            results[ready[0]], error = ready[0].recv()
            if error:
                raise AssertionError(error)
        return [results[pipe] for pipe in self.pipes]


@functools.cache
def running_ranks():
    return Ranks()


def on_all_ranks(function, *arguments):
    """Returns each rank's result. A failure replaces all ranks, since some may be left waiting."""
    try:
        return running_ranks().run(functools.partial(function, *arguments))
    except BaseException:
        running_ranks().stop()
        running_ranks.cache_clear()
        raise
