"""Stages and micro-batches on four gloo processes, against one process and the plan's figures."""

import os
import unittest
from collections import Counter
from functools import partial

import torch
from shardwright.torch import TrainingStep
from torch.distributed._tools.mem_tracker import MemTracker
from torch_measure import (
    CLUSTER,
    FLOAT_BYTES,
    ByteCounter,
    backward,
    expect_close,
    expected_bytes,
    with_gradients,
)
from torch_models import Block, Case, given_labels, gpt2, llama, make, plan_for
from torch_ranks import RANK_COUNT, on_all_ranks
from torch_zoo import SLOW_PRODUCTS, skips

IS_LONG = os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1"
TIED = "model.embed_tokens.weight"


class TwoProducts(Block):
    def forward(self, rows):
        return {"logits": self.down(self.up(rows))}


def two_products():
    return Case(TwoProducts(32), {"rows": torch.randn(16, 32)}, torch.randint(32, (16,)))


def checked_step(factory, plan):
    """Compares a first step's loss and this stage's gradients with those of one process."""
    unsharded, case = make(factory), make(factory)
    step = TrainingStep(case.module, case.inputs, plan)
    found = with_gradients(step(case.inputs, case.labels), case)
    expect_close(found, with_gradients(backward(unsharded), unsharded))
    return step, case


def compare_and_count(factory, plan):
    step, case = checked_step(factory, plan)
    with ByteCounter(RANK_COUNT // plan.stages) as counter:
        step(case.inputs, case.labels)
    return counter.sent


def compare_and_measure(factory, plan):
    """Measures the second step, which has Adam's state."""
    step, case = checked_step(factory, plan)
    optimizer = torch.optim.Adam(case.module.parameters(), fused=True)
    optimizer.step()

    tracker = MemTracker()
    tracker.track_external(case.module, optimizer, *case.inputs.values(), case.labels)
    with tracker, ByteCounter(RANK_COUNT // plan.stages) as counter:
        optimizer.zero_grad(set_to_none=False)  # A plan counts gradients throughout.
        step(case.inputs, case.labels)
        optimizer.step()
    peak_bytes = tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"]
    return {name for name, _ in case.module.named_parameters()}, counter.sent, peak_bytes


def stage_of(plan, operator):
    return plan.document["pipeline"]["parts"][operator["part"]]["stage"] if plan.stages > 1 else 0


def weights_of(plan, stage):
    operators = [one for one in plan.document["operators"] if stage_of(plan, one) == stage]
    return {one["tensor"] for entry in operators for one in entry["inputs"]} & set(plan.parameters)


def planned_bytes(plan, stage):
    if plan.stages == 1:
        return Counter(expected_bytes(plan, plan.document["breakdown"]))
    figures = plan.document["pipeline"]["by_stage"][stage]
    has_loss = stage == plan.document["pipeline"]["parts"][-1]["stage"]
    sent = Counter(expected_bytes(plan, figures) if has_loss else figures["bytes_sent"])
    sent["send"] = sent["receive"] = figures["bytes_handed_on"]
    sent["all-reduce between stages"] = figures["bytes_for_shared_weights"]
    sent["broadcast"] = FLOAT_BYTES  # The loss.
    return +sent


def planned_peak(plan, stage):
    return plan.document.get("pipeline", {}).get("peak_memory", [plan.peak_memory_bytes])[stage]


def layers_by_stage(plan):
    layers = Counter()
    for part in plan.document["pipeline"]["parts"]:
        layers[part["stage"]] += part["layers"]
    return list(layers.values())


class PipelineTest(unittest.TestCase):
    rows = []

    @classmethod
    def tearDownClass(cls):
        """Prints the table in docs/pytorch.md."""
        print("", *sorted(cls.rows), sep="\n")

    def run_as_planned(self, name, factory, **options):
        plan = plan_for(factory, cluster=CLUSTER, **options)
        measurements = on_all_ranks(compare_and_measure, factory, plan)
        stages = [rank * plan.stages // RANK_COUNT for rank in range(RANK_COUNT)]
        self.add_row(name, plan, dict(zip(stages, measurements, strict=True)))
        for stage, (weights, sent, peak_bytes) in zip(stages, measurements, strict=True):
            with self.subTest(name, stage=stage):
                self.assertEqual(weights, weights_of(plan, stage))
                self.assertEqual(sent, planned_bytes(plan, stage))
                self.assertAlmostEqual(peak_bytes / planned_peak(plan, stage), 1, delta=0.1)
        return plan

    def add_row(self, name, plan, by_stage):
        peaks = [planned_peak(plan, stage) for stage in by_stage]
        errors = [found[2] / peak - 1 for found, peak in zip(by_stage.values(), peaks, strict=True)]
        sizes = ", ".join(f"{peak / 2**20:.1f}" for peak in peaks)
        differences = ", ".join(f"{error:+.1%}" for error in errors)
        self.rows.append(f"| {name} | {plan.micro_batches} | {sizes} | {differences} |")

    def run_tied_llama(self, stages, schedule, chunks, micro_batches, layers):
        plan = self.run_as_planned(
            f"Tied, {layers} layers in {stages} stages, {schedule}",
            partial(llama, batch=16, layers=layers, tie_word_embeddings=True),
            mesh={"data": RANK_COUNT // stages},
            stages=stages,
            schedule=schedule,
            chunks=chunks,
            micro_batches=micro_batches,
        )
        self.assertIn(TIED, weights_of(plan, 0) & weights_of(plan, stages - 1))
        return plan

    def test_two_stages_of_two_devices(self):
        self.run_tied_llama(2, "1f1b", chunks=1, micro_batches=4, layers=2)
        self.run_tied_llama(2, "interleaved", chunks=2, micro_batches=4, layers=2)

    def test_four_uneven_stages(self):
        for plan in (
            self.run_tied_llama(4, "1f1b", chunks=1, micro_batches=8, layers=3),
            self.run_tied_llama(4, "interleaved", chunks=2, micro_batches=4, layers=6),
        ):
            self.assertGreater(len(set(layers_by_stage(plan))), 1)

    def run_small(self, factory, **options):
        """In so small a model, memory is mostly rounding, so only the bytes sent are compared."""
        plan = plan_for(factory, **{"cluster": SLOW_PRODUCTS} | options)
        for rank, sent in enumerate(on_all_ranks(compare_and_count, factory, plan)):
            self.assertEqual(sent, planned_bytes(plan, rank * plan.stages // RANK_COUNT))
        return plan

    def test_a_skip_connection_passes_stages_under_each_schedule(self):
        # PyTorch's own 1F1B refuses 3 micro-batches on 4 stages.
        counts = {"gpipe": 2, "1f1b": 3, "zb-h1": 6, "zb-v": 3, "zb-2p": 12}
        for schedule, count in counts.items():
            with self.subTest(schedule):
                options = {"stages": 4, "schedule": schedule, "micro_batches": count}
                plan = self.run_small(skips, mesh="data=1", cluster=CLUSTER, **options)
                self.assertIn("embedding", plan.document["pipeline"]["parts"][2]["receives"])

    def test_a_split_backward_pass_gathers_and_recomputes_only_as_planned(self):
        # PyTorch's own ZB-H1 refuses 5 micro-batches on 2 stages.
        options = {"mesh": "data=2", "stages": 2, "schedule": "zb-h1", "micro_batches": 5}
        for recompute in ("never", "always"):
            with self.subTest(recompute):
                pins = {"*.weight": "data,_"}
                self.run_small(partial(skips, 10), recompute=recompute, pins=pins, **options)

    def test_a_pinned_result_is_resharded_after_the_cut(self):
        options = {"mesh": "data=2", "stages": 2, "micro_batches": 4}
        plan = self.run_small(two_products, pins={"linear": "_,_"}, **options)
        self.assertEqual(plan.document["pipeline"]["parts"][1]["receives"], ["linear"])

    def test_micro_batches_without_stages_reduce_whole_weights_once(self):
        pins = {"*.up.weight": "_,_", "*.down.weight": "data,model", "table.weight": "data,_"}
        plan = self.run_small(skips, micro_batches=3, pins=pins)
        edge = next(one for one in plan.document["edges"] if one["tensor"] == "blocks.0.up.weight")
        self.assertEqual((bool(edge["steps"]), bool(edge["gradient_steps"])), (False, True))

    if IS_LONG:  # It takes minutes.

        def test_other_schedules_and_models(self):
            model = partial(llama, batch=16, layers=4)
            two = {"mesh": "data=2", "stages": 2, "micro_batches": 8}
            for schedule in ("gpipe", "zb-h1", "zb-v"):
                self.run_as_planned(
                    f"4 layers in 2 stages, {schedule}", model, schedule=schedule, **two
                )
            tight = {"schedule": "1f1b", "recompute": "always", "pins": {"*_proj.weight": "data,_"}}
            self.run_as_planned(
                "4 layers in 2 stages, 1f1b, sharded, recomputed", model, **two | tight
            )
            self.run_as_planned("4 layers without stages", model, micro_batches=4)
            labelled = partial(given_labels, "llama", batch=16)
            self.run_as_planned("Given labels, 2 stages, 1f1b", labelled, schedule="1f1b", **two)
            self.run_as_planned("GPT-2 in 2 stages, zb-h1", gpt2, schedule="zb-h1", **two)
