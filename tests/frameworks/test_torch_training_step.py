"""What a user does around a TrainingStep, and what is refused."""

import unittest
from functools import partial

import shardwright.torch
import torch
import torch.distributed as dist
from shardwright import InputError
from shardwright.torch import TrainingStep
from torch import nn
from torch.distributed.tensor import Shard, distribute_tensor
from torch.nn import functional
from torch_measure import backward, device_mesh, expect_close, with_gradients
from torch_models import Block, Case, make, plan_for, whole
from torch_ranks import on_all_ranks
from torch_zoo import SLOW_PRODUCTS, own_loss, skips

TWO_STAGES = {"mesh": "data=2", "stages": 2, "micro_batches": 4, "cluster": SLOW_PRODUCTS}

check = unittest.TestCase()


def weights_of(module):
    return {name: whole(weight.detach()) for name, weight in module.named_parameters()}


def train(module, run, clip):
    """Each update adds up two calls' gradients, and clips them."""
    optimizer, norms = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9), []
    for set_to_none in (False, True, False):
        run()
        run()
        norms.append(clip(0.5))
        optimizer.step()
        optimizer.zero_grad(set_to_none)
    return weights_of(module) | {"norms": torch.stack(norms)}


def train_from_the_first_ranks_weights(plan):
    case, one = make(skips), make(skips)
    if dist.get_rank() != 0:
        case.module = skips().module
    mesh = device_mesh(("stage", 2), ("data", 2))
    step = TrainingStep(case.module, case.inputs, plan, mesh)
    tokens = distribute_tensor(case.inputs["tokens"], mesh["data"], [Shard(0)])
    found = train(case.module, partial(step, tokens, case.labels), step.clip_grad_norm_)
    clip = partial(nn.utils.clip_grad_norm_, list(one.module.parameters()))
    expect_close(found, train(one.module, partial(backward, one), clip))


def evaluate_between_steps(plan):
    case, one = make(skips), make(skips)
    step, expected = TrainingStep(case.module, case.inputs, plan), backward(one)
    step(case.inputs, case.labels)
    with torch.no_grad():
        loss = step(case.inputs, case.labels)
    expect_close(with_gradients(loss, case), with_gradients(expected, one))


def initialise_each_stage_by_itself(plan):
    case = make(skips)
    with torch.device("meta"):
        module = skips().module
    step = TrainingStep(module, case.inputs, plan)
    module.to_empty(device="cpu")
    for weight in module.parameters():
        nn.init.constant_(weight, 0.1 * (1 + dist.get_rank() // 2))
    step(case.inputs, case.labels)
    return whole(module.table.weight).tolist(), set(module.state_dict())


def compare(factory, plan):
    case, one = make(factory), make(factory)
    loss = TrainingStep(case.module, case.inputs, plan)(case.inputs, case.labels)
    expect_close(with_gradients(loss, case), with_gradients(backward(one), one))


def half_frozen():
    case = skips()
    nn.ModuleList([case.module.table, *case.module.blocks[:5]]).requires_grad_(False)
    return case


class WithLoss(nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.blocks, self.loss = nn.Sequential(Block(8), Block(8)), loss

    def forward(self, rows, labels):
        return {"loss": self.loss(self.blocks(rows), labels)}


def with_loss(loss):
    rows, labels = torch.randn(8, 4, 8), torch.randint(8, (8, 4))
    return Case(WithLoss(loss), {"rows": rows, "labels": labels})


def sum_and_mean(scores, labels):
    total = functional.cross_entropy(scores.flatten(0, 1), labels.flatten(), reduction="sum")
    return total / len(labels) + 0.5 * scores.square().mean() + 1


def regression():
    return Case(nn.Sequential(Block(8), Block(8)), {"input": torch.randn(8, 8)}, torch.randn(8, 8))


def squared_error(result, target):
    return functional.mse_loss(whole(result), target)


def use_a_loss_function(plan):
    case, one = make(regression), make(regression)
    with check.assertRaisesRegex(InputError, "give a loss_fn"):
        TrainingStep(case.module, case.inputs, plan)
    step = TrainingStep(case.module, case.inputs, plan, loss_fn=squared_error)
    expected = squared_error(one.module(**one.inputs), one.labels)
    expected.backward()
    loss = step(case.inputs, case.labels)
    expect_close(with_gradients(loss, case), with_gradients(expected.detach(), one))


def misuse(plan, other_schedule, too_large):
    case = make(skips)
    module, tokens, labels = case.module, case.inputs["tokens"], case.labels
    with check.assertRaisesRegex(InputError, "8 devices as .*'stage': 4.* there are 4 ranks"):
        TrainingStep(module, tokens, too_large)
    with check.assertRaisesRegex(InputError, "the plan is for the mesh {'stage': 2, 'data': 2}"):
        TrainingStep(module, tokens, plan, device_mesh(("data", 2), ("model", 2)))
    with check.assertRaisesRegex(InputError, "the ranks have different plans"):
        TrainingStep(module, tokens, other_schedule if dist.get_rank() >= 2 else plan)
    step = TrainingStep(module, tokens, plan)
    for text, call in [
        ("belongs to a TrainingStep", partial(module, tokens)),
        (r"labels of shape \[24, 4\]", partial(step, tokens)),
        ("one of 16 classes", partial(step, tokens, labels + 16)),
        (r"int64\[24, 4\].*not.*int64\[6, 4\]", partial(step, tokens[:6], labels[:6])),
    ]:
        with check.assertRaisesRegex(InputError, text):
            call()


class UsageTest(unittest.TestCase):
    def test_gradients_add_up_over_calls_and_are_clipped_over_all_stages(self):
        plan = plan_for(skips, pins={"table.weight": "_,_", "*.up.weight": "data,_"}, **TWO_STAGES)
        on_all_ranks(train_from_the_first_ranks_weights, plan)

    def test_under_no_grad_a_step_leaves_the_gradients_alone(self):
        for schedule in ("1f1b", "zb-v"):
            on_all_ranks(evaluate_between_steps, plan_for(skips, schedule=schedule, **TWO_STAGES))

    def test_a_tied_weight_from_the_meta_device_gets_the_first_stages_values(self):
        plan = plan_for(skips, schedule="1f1b", **TWO_STAGES)
        (first, first_names), *_, (last, last_names) = on_all_ranks(
            initialise_each_stage_by_itself, plan
        )
        self.assertEqual(first, last)
        self.assertEqual(first_names & last_names, {"table.weight", "head.weight"})

    def test_a_stage_may_be_frozen(self):
        on_all_ranks(compare, half_frozen, plan_for(half_frozen, schedule="zb-h1", **TWO_STAGES))

    def test_a_modules_own_loss_is_that_of_the_global_batch(self):
        for factory in (own_loss, partial(with_loss, sum_and_mean)):
            on_all_ranks(compare, factory, plan_for(factory, **TWO_STAGES))

    def test_a_loss_function_gets_each_micro_batchs_target(self):
        on_all_ranks(use_a_loss_function, plan_for(regression, **TWO_STAGES))

    def test_misuse_is_refused_on_every_rank(self):
        changes = ({"schedule": "1f1b"}, {"schedule": "gpipe"}, {"stages": 4, "micro_batches": 6})
        on_all_ranks(misuse, *(plan_for(skips, **TWO_STAGES | change) for change in changes))


class RefusalTest(unittest.TestCase):
    def test_apply_names_the_training_step(self):
        case = skips()
        for options in ({"micro_batches": 3}, TWO_STAGES):
            with self.assertRaisesRegex(InputError, "use shardwright.torch.TrainingStep"):
                shardwright.torch.apply(case.module, case.inputs, plan_for(skips, **options))

    def test_inference(self):
        case = skips()
        with self.assertRaisesRegex(InputError, "only for training"):
            plan_for(skips, phase="inference", **TWO_STAGES)
        with self.assertRaisesRegex(InputError, "the plan is for inference"):
            TrainingStep(case.module, case.inputs, plan_for(skips, phase="inference"))

    def test_a_loss_that_micro_batches_would_change(self):
        def gram_matrix(scores):
            return scores.flatten(1).T @ scores.flatten(1)

        def tokens_first(scores, labels):
            return functional.cross_entropy(
                scores.transpose(0, 1).flatten(0, 1), labels.T.flatten()
            )

        for text, loss in [
            (r"\(Sub\) needs all examples", lambda scores, _: (scores - scores.mean(0)).sum()),
            (r"\(Sqrt\) needs all examples", lambda scores, _: scores.square().mean().sqrt()),
            (r"\(MatMul\) needs all examples", lambda scores, _: gram_matrix(scores).mean()),
            (
                r"\(Gather\) needs all examples",
                lambda scores, _: (scores * scores.roll(1, 0)).sum(),
            ),
            ("fails on a batch of another size", lambda scores, _: scores.view(8, 32).mean()),
            ("keep each example's elements together", tokens_first),
        ]:
            with self.subTest(text), self.assertRaisesRegex(InputError, text):
                plan_for(partial(with_loss, loss), mesh="data=1", micro_batches=2)
