"""Functions of an activation [4, 8, 8], whose operators reach a plan by a decomposition."""

import torch
from torch import nn
from torch.nn import functional
from torch_models import Case


def turns(x):
    angles = torch.arange(32.0, device=x.device).view(8, 4)
    return torch.polar(torch.ones_like(angles), angles)


def as_complex(x):
    return torch.view_as_complex(x.reshape(4, 8, 4, 2))


def positions(x, *values):
    """`torch.tensor` has no values on the meta device."""
    return torch.stack([torch.full((), value, device=x.device) for value in values])


def overwritten(x):
    result = x.clone()
    result[:, 2:5] = x[:, :3].sin()
    result[:, :, 1] += x[:, :, 0]
    result[:, ::2] *= 2
    result[result > 1] = 0.5
    return result


def routed(x):
    best, chosen = x.topk(3)
    return torch.zeros_like(x).scatter(-1, chosen, best.softmax(-1)) + x.scatter(1, chosen, 2.0)


def classes(x):
    return x.detach().sin().argmax(1)


LOSSES = {
    "mse_loss": lambda x: functional.mse_loss(x, x.cos()),
    "l1_loss": lambda x: functional.l1_loss(x, x.cos(), reduction="sum") / 256,
    "huber_loss": lambda x: functional.huber_loss(x, x.cos(), delta=0.5),
    "smooth_l1_loss": lambda x: functional.smooth_l1_loss(x, x.cos(), reduction="none"),
    "bce_with_logits": lambda x: functional.binary_cross_entropy_with_logits(x, x.sin().square()),
    "kl_div": lambda x: functional.kl_div(x.log_softmax(-1), x.cos().exp(), reduction="batchmean"),
    "nll_loss": lambda x: functional.nll_loss(x.sin(), classes(x), ignore_index=2),
    "soft_labels": lambda x: functional.cross_entropy(x, x.cos().softmax(1)),
    "cosine_similarity": lambda x: functional.cosine_similarity(x, x.cos(), -1),
}
STATISTICS = {
    "normalize": lambda x: functional.normalize((x - 1).relu(), dim=-1),  # Some rows are zero.
    "norm": lambda x: x.norm(1, 1) + x.norm(dim=2) + x.norm(torch.inf, 1),
    "std": lambda x: x.std(1) + x.var(-1, correction=0) + torch.var_mean(x, 2)[1],
    "instance_norm": lambda x: functional.instance_norm(x) * x,
    "max": lambda x: x.max(1).values + x.min(-1, True).values.sum(-1) + x.max(),
    "any": lambda x: x * (x > 1).any(-1, True) + x * (x > -1).all(1, True),
    "prod": lambda x: x.prod(1) + x.cumprod(2).sum(1),
    "sort": lambda x: x.sort(1).values * x.argsort(2),
    "routed": routed,
    "one_hot": lambda x: functional.one_hot(classes(x), 8) * x,
    "pointwise": lambda x: torch.lerp(x, x.cos(), 0.3).logaddexp(x).nan_to_num() * x.signbit(),
    "activations": lambda x: functional.glu(functional.logsigmoid(x) + functional.softsign(x)),
}
SHAPES = {
    "stack": lambda x: torch.stack([x, x.sin()]) + torch.stack([x.cos(), x], -1).movedim(-1, 0),
    "unbind": lambda x: x.unbind(2)[1] * x.unbind(1)[3] * x.tensor_split([2, 3], 1)[1].squeeze(1),
    "repeat": lambda x: x.repeat(2, 1, 2, 1).sin() * x.repeat_interleave(2, 1) + x.tile(2, 1),
    "roll": lambda x: x.roll((3, -1), (1, 2)) * x.flip(1, 2) + x.narrow(1, 2, 1).swapaxes(1, 2),
    "index": lambda x: x[:, positions(x, 1, -1)] * x.index_select(1, positions(x, 0, 5)),
    "index_apart": lambda x: x[positions(x, 3, 0), :, positions(x, -2, 1)],
    "take_along_dim": lambda x: x.take_along_dim(classes(x).unsqueeze(1), 1),
    "unfold": lambda x: x.mT.unfold(1, 4, 3),
    "overwritten": overwritten,
    "pixel_shuffle": lambda x: functional.pixel_shuffle(x.view(4, 4, 4, 4), 2),
    "nearest": lambda x: functional.interpolate(x.view(4, 4, 4, 4), scale_factor=2),
    "bilinear": lambda x: functional.interpolate(x.view(4, 4, 4, 4), (6, 6), mode="bilinear"),
}
EMPTY = {
    "slice": lambda x: torch.cat([x[..., :8].sin(), x[..., 8:].cos()], -1),
    "split": lambda x: torch.cat(x.split([3, 0, 5], -1)[::-1], -1),
    "sum": lambda x: x + x[:, :0].sum(1, True) + x[..., :0] @ x[:, :0],
    "linear": lambda x: functional.linear(x[..., :0], x[0, :, :0], x[0, 0]),
}
COMPLEX = {
    "rotation": lambda x: torch.view_as_real(as_complex(x) * turns(x).conj()).flatten(2),
    "arithmetic": lambda x: ((as_complex(x) + 2j).exp() / (3 - as_complex(x.sin()).conj())).abs(),
    "parts": lambda x: (torch.complex(x, x.cos()) * torch.polar(x.exp(), x) - x).imag,
    "product": lambda x: (as_complex(x) @ as_complex(x).transpose(1, 2)[..., 2:]).sum(1).real,
    "join": lambda x: torch.cat([as_complex(x).flatten(1), -as_complex(x)[:, 0]], -1).angle(),
}


class Branches(nn.Module):
    """The mean square of each function's result, on a projection of its own."""

    def __init__(self, functions):
        super().__init__()
        self.functions = functions
        self.projections = nn.ModuleDict({f"for_{name}": nn.Linear(8, 8) for name in functions})

    def forward(self, rows):
        pairs = zip(self.functions.values(), self.projections.values(), strict=True)
        results = [function(project(rows)) for function, project in pairs]
        # Each element has a weight of its own, so that a wrong order shows.
        return {"loss": sum((one.square() * ramp_like(one)).mean() for one in results)}


def ramp_like(tensor):
    return torch.linspace(1, 2, tensor.numel(), device=tensor.device).view(tensor.shape)


def branches(functions):
    return Case(Branches(functions), {"rows": torch.randn(4, 8, 8)})


def losses():
    return branches(LOSSES)


def statistics():
    return branches(STATISTICS)


def shapes():
    return branches(SHAPES)


def empty():
    return branches(EMPTY)


def complex_numbers():
    return branches(COMPLEX)
