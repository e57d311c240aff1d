"""The program under signals, kills and the job scripts, and its checkpoints under h5py."""

import json
import os
import pty
import random
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from contextlib import suppress
from pathlib import Path

import h5py

ROOT = Path(__file__).parents[2]
PROGRAM = str(Path(os.environ["SHARDWRIGHT_BUILD_DIR"]).absolute() / "shardwright")
PROBLEM = [
    str(ROOT / "examples/llama-3-8b.json"),
    *["--mesh", "data=8,model=4", "--dim", "batch=32", "--dim", "sequence=4096"],
    *["--memory", "30GiB", "--gap", "0", "--threads", "1", "-o", "plan.json"],
]
SAVING = ["--checkpoint", "search.h5"]
ENDLESS = ["--rounds", "1000000"]
IS_LONG = "SHARDWRIGHT_LONG_TESTS" in os.environ


def solve(ranks, *options):
    launcher = ["mpirun", "-n", str(ranks), "--bind-to", "none"] if ranks else []
    return [*launcher, PROGRAM, "solve", *PROBLEM, *options]


def ranks_below(parent):
    """MPICH's mpirun starts them through a proxy."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            for pid in map(int, children.read_text().split()):
                if Path(f"/proc/{pid}/comm").read_text() == "shardwright\n":
                    yield pid
                else:
                    yield from ranks_below(pid)


class Watched:
    """A run whose progress goes to a terminal, where it comes ten times a second."""

    def __init__(self, command, folder):
        self.shown = ""
        reader, writer = pty.openpty()
        # A killed mpirun does not clear its files away.
        scratch = {"TMPDIR": str(folder), "OMPI_MCA_btl_vader_backing_directory": str(folder)}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | scratch | {"TERM": "xterm"},
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            # A shell makes its background jobs ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        os.close(writer)
        self.listener = threading.Thread(target=self.listen, args=[reader])
        self.listener.start()

    def listen(self, reader):
        with suppress(OSError):
            while text := os.read(reader, 4096):
                self.shown += text.decode()
        os.close(reader)

    def await_plan(self):
        while " cost " not in self.shown and self.process.poll() is None:
            time.sleep(0.01)
        return self

    def ranks(self):
        return list(ranks_below(self.process.pid))

    def finish(self):
        try:
            return self.process.wait(300)
        finally:
            self.process.kill()
            self.listener.join()

    def progress(self):
        lines = re.findall(r"([\d.]+) s  round (\d+) ", self.shown)
        return [(float(seconds), int(rounds)) for seconds, rounds in lines]


class Interruptions(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, command):
        run = Watched(command, self.folder)
        self.addCleanup(run.process.terminate)
        return run

    def expect(self, status, run):
        self.assertEqual(run.finish(), status, run.shown)
        return run.shown

    def take_plan(self):
        plan = json.loads((self.folder / "plan.json").read_text())
        (self.folder / "plan.json").unlink()
        return plan, plan.pop("run")

    def straight_plan(self, rounds):
        self.expect(0, self.start(solve(0, "--rounds", str(rounds))))
        plan, run = self.take_plan()
        self.assertEqual(run["rounds"], rounds)
        return plan

    def saved_rounds(self):
        if not (self.folder / "search.h5").exists():
            return 0
        with h5py.File(self.folder / "search.h5", locking=False) as file:
            return file.attrs["rounds"]

    def test_without_a_checkpoint_a_signal_gives_the_best_plan_so_far(self):
        for ranks, number in [
            (0, signal.SIGINT),
            (0, signal.SIGTERM),
            (0, signal.SIGUSR1),
            (2, signal.SIGUSR1),
        ]:
            run = self.start(solve(ranks, *ENDLESS)).await_plan()
            run.process.send_signal(number)
            self.expect(0, run)
            self.expect(0, self.start([PROGRAM, "check", PROBLEM[0], "plan.json"]))
            self.assertEqual(self.take_plan()[0]["status"], "feasible")

    def test_with_a_checkpoint_a_signal_to_any_rank_saves(self):
        for ranks, number in [(0, signal.SIGINT), (3, signal.SIGUSR1), (2, signal.SIGTERM)]:
            before = self.saved_rounds()
            run = self.start(solve(ranks, *ENDLESS, *SAVING)).await_plan()
            os.kill(run.ranks()[-1] if ranks else run.process.pid, number)
            self.expect(75, run)
            self.assertGreater(self.saved_rounds(), before)
        rounds = self.saved_rounds() + 5
        self.expect(0, self.start(solve(2, "--rounds", str(rounds), *SAVING)))
        self.assertEqual(self.take_plan()[0], self.straight_plan(rounds))

    def test_sigterm_saves_at_any_moment(self):
        """The signals keep coming, so that some arrive while METIS cuts the graph."""
        run = self.start(solve(0, *ENDLESS, *SAVING))
        while not (self.folder / "search.h5.lock").exists() and run.process.poll() is None:
            time.sleep(0.001)
        while run.process.poll() is None:
            run.process.terminate()
            time.sleep(0.0002)
        self.expect(75, run)

    def test_sigterm_ends_a_run_that_has_nothing_to_keep(self):
        os.mkfifo(self.folder / "input")
        run = self.start([PROGRAM, "solve", "input"])
        with (self.folder / "input").open("wb"):
            run.process.terminate()
            self.expect(-signal.SIGTERM, run)

    def test_a_live_run_keeps_its_checkpoint_but_can_be_inspected(self):
        command = solve(0, *ENDLESS, *SAVING, "--checkpoint-every", "0")
        run = self.start(command).await_plan()
        refusal = self.expect(2, self.start(command))
        self.assertIn(f"still alive (process {run.process.pid} on", refusal)
        for _ in range(20):
            self.assertNotIn(
                "warning", self.expect(0, self.start([PROGRAM, "inspect", "search.h5"]))
            )
        run.process.send_signal(signal.SIGUSR1)
        self.assertNotIn("warning", self.expect(75, run))

    def test_a_lock_from_another_host_holds_while_its_count_rises(self):
        """The second run gets no help from flock, since it sees a copy of the first one's lock."""
        first = self.start(solve(0, *ENDLESS, "--checkpoint", "first.h5")).await_plan()
        host = f" on {socket.gethostname()}"

        lock = self.enterContext((self.folder / "search.h5.lock").open("wb"))

        def copy_lock():
            text = (self.folder / "first.h5.lock").read_text().replace(host, " on elsewhere")
            os.pwrite(lock.fileno(), text.encode(), 0)

        copy_lock()
        command = solve(0, "--rounds", "1", *SAVING)
        second = self.start(command)
        while second.process.poll() is None:
            copy_lock()
            time.sleep(0.1)
        self.assertIn(f"alive (process {first.process.pid} on elsewhere)", self.expect(2, second))
        first.process.terminate()
        self.expect(75, first)
        self.expect(0, self.start(command))

    def test_a_run_that_has_lost_its_lock_does_not_save(self):
        run = self.start(solve(0, *ENDLESS, *SAVING)).await_plan()
        (self.folder / "search.h5.lock").write_text("process 7 on elsewhere\n")
        run.process.terminate()
        self.assertIn("has taken it over (process 7 on elsewhere)", self.expect(2, run))
        self.assertEqual(self.saved_rounds(), 0)
        self.assertTrue((self.folder / "search.h5.lock").exists())

    def kill_at_random(self, run, rng):
        time.sleep(rng.uniform(0.1, 1.2))
        ranks = run.ranks()
        victims = [rng.choice(ranks)] if ranks and rng.random() < 0.5 else [*ranks, run.process.pid]
        for pid in victims:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.assertNotIn("shardwright:", run.shown)
        self.assertNotIn(run.finish(), [0, 2, 3, 75], run.shown)

    def expect_little_lost(self, run, interval_seconds):
        """Of the rounds that were not saved, all but the last ended within one interval."""
        saved = self.saved_rounds()
        lost = [seconds for seconds, rounds in run.progress() if rounds > saved][:-1]
        if interval_seconds == 0:
            self.assertEqual(lost, [])
        elif lost:
            self.assertLess(lost[-1] - lost[0], interval_seconds + 0.11)  # They are in tenths.

    def test_a_search_that_is_killed_again_and_again_ends_with_the_same_plan(self):
        rng = random.Random(1)
        kills_in_a_save = 0
        for _ in range(10 if IS_LONG else 1):
            for checkpoint in self.folder.glob("search.h5*"):
                checkpoint.unlink()
            for _ in range(10 if IS_LONG else 6):
                interval, before = rng.choice([0, 0, 0.2]), self.saved_rounds()
                options = [*ENDLESS, *SAVING, "--checkpoint-every", str(interval)]
                run = self.start(solve(rng.randint(1, 3), *options))
                self.kill_at_random(run, rng)
                self.assertTrue(all(rounds > before for _, rounds in run.progress()))
                self.assertGreaterEqual(self.saved_rounds(), before)
                self.expect_little_lost(run, interval)
                kills_in_a_save += any(self.folder.glob("*.draft-*"))
            saved = self.saved_rounds()
            self.expect(0, self.start(solve(2, "--rounds", str(saved + 20), *SAVING)))
            plan, last_run = self.take_plan()
            self.assertEqual(last_run["first_round"], saved)
            self.assertEqual(plan, self.straight_plan(saved + 20))
            self.assertEqual(list(self.folder.glob("*.draft-*")), [])
        if IS_LONG:
            print(f"{kills_in_a_save} of 100 kills left an unfinished save")
            self.assertGreater(kills_in_a_save, 5)

    def test_the_loop_script_runs_a_search_to_its_end(self):
        options = [*PROBLEM, "--rounds", "3", *SAVING, "--stop-after", "0"]
        command = ["env", f"SHARDWRIGHT={PROGRAM}", ROOT / "jobs/loop.sh", "2", *options]
        self.assertEqual(self.expect(0, self.start(command)).count("Saved round"), 2)
        self.assertEqual(self.take_plan()[0], self.straight_plan(3))

    def test_h5py_reads_the_documented_layout_and_a_newer_format_is_left_alone(self):
        self.expect(0, self.start(solve(2, "--rounds", "3", *SAVING)))
        plan, run = self.take_plan()
        with h5py.File(self.folder / "search.h5", "r+") as file:
            self.assertEqual(file.attrs["format"], b"shardwright-checkpoint/2")
            self.assertAlmostEqual(file.attrs["cost"] * 1e-12, plan["cost"], 6)
            self.assertEqual(json.loads(file.attrs["options"])["mesh"], "data=8,model=4")
            self.assertEqual(list(file["shared/rounds"]), [3])
            self.assertEqual(len(file["regions"]), run["regions"])
            guide = file["regions/1/walkers/0/guide"]
            self.assertEqual(guide["messages_length"][0], len(guide["messages"]))
            self.assertGreater(guide["messages"][:].max(), 0)
            file.attrs.modify("format", b"shardwright-checkpoint/3")
        newer = (self.folder / "search.h5").read_bytes()
        self.assertIn("newer", self.expect(2, self.start(solve(2, *SAVING))))
        self.assertEqual((self.folder / "search.h5").read_bytes(), newer)
