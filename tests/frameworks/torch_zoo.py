"""Tiny modules that between them use every kind of operator, and plans that vary a lot."""

import functools
import random

import shardwright
import torch
from torch import nn
from torch.nn import functional
from torch_functions import ramp_like
from torch_models import Block, Case, plan_for

# On these clusters, splitting an operator pays however small it is.
SLOW_ARITHMETIC = """{"base": "h100", "flops_per_second": 1e6, "memory_bytes_per_second": 1e6}"""
SLOW_PRODUCTS = """{"base": "h100", "flops_per_second": 1e8}"""


class Images(nn.Module):
    """A network with an in-place ReLU, which export has to rewrite."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(4, 8, 3, padding="same"),
            nn.BatchNorm2d(8).eval(),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, padding=1, groups=2),
            nn.GroupNorm(4, 16),
            nn.SiLU(),
            nn.ZeroPad2d(1),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(64, 8),
        )

    def forward(self, images):
        scores = self.layers(images)
        return scores * scores.detach()


class Shapes(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(16, 8))
        self.mixer = nn.Parameter(torch.randn(8, 8))
        self.norm = nn.RMSNorm(8)
        self.register_buffer("offsets", torch.randn(8))

    def forward(self, rows, scale):
        gate, value = (rows @ self.weight.T).chunk(2, -1)
        mixed = torch.einsum("bsd,de->bse", gate.sigmoid() * value, self.mixer) + self.offsets
        mixed = self.norm(mixed) * scale + torch.ones_like(mixed)
        narrow, wide = mixed.permute(1, 0, 2).split([2, 6], -1)
        joined = torch.cat([wide.tanh(), 1 - narrow], -1).transpose(0, 1)
        joined = torch.where(joined > 0.1, joined, 0.0).masked_fill(rows < -1, 2).tril()
        joined = joined + joined.mean((0, 1)) + joined[:, 0].unsqueeze(1).expand(-1, 8, -1)
        # All examples share this constant, in strides that do not allow the view.
        labels = (torch.arange(8, device=rows.device).expand(4, 8, 8) > 2).view(32, 8).sum(1)
        scores = joined.flatten(0, 1)
        joined = joined + functional.cross_entropy(scores, labels, reduction="sum") / 32
        joined = joined * functional.cross_entropy(scores, labels, label_smoothing=0.1)
        return (joined.cumsum(1).log_softmax(-1) - joined.amax(2, True)).double().sum(1).float()


class SpeltOutAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(16, 16, padding_idx=9)
        self.project, self.head = nn.Linear(16, 48), nn.Linear(16, 16, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        heads = self.project(self.table(tokens)).unflatten(-1, (3, 4, 4)).permute(2, 0, 3, 1, 4)
        query, key, value = heads[0], heads[1], heads[2]
        later = torch.ones(8, 8, dtype=torch.bool, device=tokens.device).triu(1)
        chances = (query @ key.mT / 2).masked_fill(later, -torch.inf).softmax(-1)
        return {"logits": self.head((chances @ value).transpose(1, 2).flatten(2))}


class OwnLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.head = nn.Linear(8, 24), nn.Linear(8, 12)

    def forward(self, rows, lengths, labels):
        parts = self.project(rows).chunk(3, -1)
        query, key, value = (part.unflatten(-1, (4, 2)).transpose(1, 2) for part in parts)
        visible = torch.arange(8, device=rows.device) < lengths.view(-1, 1, 1, 1)
        mixed = functional.scaled_dot_product_attention(query, key, value, visible)
        mixed = mixed + functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        logits = self.head(mixed.transpose(1, 2).flatten(2))
        loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=3)
        return {"loss": loss, "logits": logits}


class Unknown(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = nn.Linear(8, 8), nn.Linear(8, 8)
        self.after.bias.requires_grad = False
        self.unused = nn.Parameter(torch.ones(4))

    def forward(self, rows):
        return self.after(self.before(rows).cummax(0).values.logcumsumexp(1))


class Reordered(nn.Linear):
    def forward(self, rows):
        return super().forward(rows).roll(1, 0).sort(0).values * rows


class Skips(nn.Module):
    """The embedding passes every block and is read again, and the head has the same weight."""

    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(16, 8), nn.Linear(8, 16, bias=False)
        self.head.weight = self.table.weight
        self.blocks = nn.Sequential(*(Block(8) for _ in range(6)))

    def forward(self, tokens):
        rows = self.table(tokens)
        return {"logits": self.head(self.blocks(rows) * rows.tanh())}


class Extremes(nn.Module):
    """Reductions that are no sums, of rows that have ties, zeros, and nothing but zeros."""

    def __init__(self):
        super().__init__()
        self.scales = nn.Parameter(torch.ones(8, 8, 8))

    def forward(self, rows):
        parts = [rows * scale for scale in self.scales]
        results = [
            *(parts[0].amax(1), parts[1].amin((0, 1)), parts[2].logsumexp(-1), parts[3].prod(1)),
            torch.linalg.vector_norm(parts[4], dim=1),
            parts[5].argmax(1) * parts[6].argmin(0, True) * parts[7].amax(1, True),
        ]
        return {"loss": sum((one * ramp_like(one)).mean() for one in results)}


def extremes():
    rows = torch.randint(1, 4, (8, 8)) * torch.randn(8, 1).sign() / 2
    rows[0], rows[1, 5], rows[2, 1], rows[2, 6] = 0, 0, 0, 0
    return Case(Extremes(), {"rows": rows})


def skips(batch=24):
    """Each example has another number of ignored labels, so a mean of means would be wrong."""
    tokens, labels = torch.randint(16, (2, batch, 4))
    is_ignored = torch.arange(4) < torch.arange(batch).unsqueeze(1) % 5
    return Case(Skips(), {"tokens": tokens}, labels.masked_fill(is_ignored, -100))


def images():
    return Case(Images(), {"images": torch.randn(4, 4, 8, 8)})


def shapes():
    return Case(Shapes(), {"rows": torch.randn(4, 8, 8), "scale": 0.5})


def spelt_out_attention():
    tokens, labels = torch.randint(16, (2, 4, 8))
    return Case(SpeltOutAttention(), {"tokens": tokens}, labels)


def own_loss():
    rows, lengths, labels = torch.randn(4, 8, 8), torch.arange(3, 7), torch.randint(12, (4, 8))
    return Case(OwnLoss(), {"rows": rows, "lengths": lengths, "labels": labels})


def reordered():
    return Case(Reordered(8, 8), {"rows": torch.randn(8, 8)})


def unknown():
    return Case(Unknown(), {"rows": torch.randn(8, 8)})


def random_layout(shape, mesh, chance):
    sizes, layout = list(shape), [[] for _ in shape]
    for axis, count in mesh.items():
        choices = [dimension for dimension, size in enumerate(sizes) if size % count == 0]
        if choices and chance.random() < 0.8:
            dimension = chance.choice(choices)
            sizes[dimension] //= count
            layout[dimension].append(axis)
    return ",".join("+".join(axes) or "_" for axes in layout)


@functools.cache
def unpinned_plan(factory, **options):
    return plan_for(factory, rounds=1, **options)


def pinned_at_random(factory, seed, **options):
    """A plan under random pins. Without pins, the solver would split little of so small a model."""
    chance, plan = random.Random(seed), unpinned_plan(factory, **options)
    shapes = {entry["name"]: entry["shape"] for entry in plan.document["parameters"]}
    for entry in plan.document["operators"]:
        shapes |= {one["tensor"]: one["shape"] for one in entry["outputs"] if one["shape"]}
    for attempt in range(20):
        names = chance.sample(sorted(shapes), max(2, len(shapes) // (3 + attempt)))
        pins = {name: random_layout(shapes[name], plan.mesh, chance) for name in names}
        try:
            recompute = chance.choice(["never", "always"])
            return plan_for(
                factory, pins=pins, recompute=recompute, cluster=SLOW_ARITHMETIC, **options
            )
        except shardwright.InputError as error:
            if "--pin" not in str(error):
                raise
    raise AssertionError("no pins are portable")
