"""The FLOPs of a forward pass in transformers, by FlopCounterMode on the meta device."""

import re
from dataclasses import dataclass

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

BATCHED_PRODUCTS = (torch.ops.aten.bmm, torch.ops.aten.baddbmm)


@dataclass
class Flops:
    counted: int
    # What the module computes only to mask it out: scores of hidden keys, and unchosen experts.
    discarded: float


def route_evenly(experts, arguments):
    """DBRX loops over the experts that were chosen, so the choices must be real numbers."""
    rows, choices, shares = arguments
    real = torch.arange(choices.numel()).remainder(experts.num_experts).view(choices.shape)
    return rows, real, shares


class RealIndices(TorchFunctionMode):
    """Lets real indices add to a tensor on the meta device, as they may read from one."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        if function is torch.Tensor.index_add_:
            arguments = (*arguments[:2], arguments[2].to("meta"), *arguments[3:])
        return function(*arguments, **keywords or {})


def discarded_share(name, config, length, attended_pairs):
    """Of the batched products in the module `name`."""
    layer = re.search(r"\.(\d+)\.", name)
    if name.endswith(".indexer"):
        return 1 - (length + 1) / (2 * length)
    if name.endswith(".experts"):
        # Llama 4 runs every expert on every token, which it scales by 0 for most.
        is_dense = config.model_type == "llama4_text"
        return 1 - config.num_experts_per_tok / config.num_local_experts if is_dense else 0
    return 1 - attended_pairs(config, int(layer[1])) / length**2


def module_flops(module, config, length, attended_pairs):
    """The module must have eager attention."""
    if hasattr(module, "set_experts_implementation"):
        module.set_experts_implementation("batched_mm")  # The usual loop needs real choices.
    if config.model_type == "dbrx":
        for name, part in module.named_modules():
            if name.endswith(".experts"):
                part.register_forward_pre_hook(route_evenly)
    with RealIndices(), FlopCounterMode(display=False) as counter:
        module.eval().requires_grad_(False)(
            torch.zeros(1, length, dtype=torch.int64, device="meta")
        )
    # A module's count includes those of the modules in it, and names begin with the root's class.
    products = {
        name.partition(".")[2]: sum(counts.get(operator, 0) for operator in BATCHED_PRODUCTS)
        for name, counts in counter.get_flop_counts().items()
    }
    discarded = 0
    for name, part in module.named_modules():
        if type(part).__name__.endswith(("Attention", "Indexer", "Experts")):
            own = products.get(name, 0) - products.get(f"{name}.indexer", 0)
            discarded += own * discarded_share(name, config, length, attended_pairs)
    return Flops(counter.get_total_flops(), discarded)
