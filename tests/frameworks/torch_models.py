"""Small models with their data and their loss. A factory gives the same case on every rank."""

from dataclasses import dataclass

import shardwright.torch
import torch
from torch import nn
from torch.distributed.tensor import DTensor
from torch.nn import functional
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
)

VOCABULARY = 512


@dataclass
class Case:
    module: nn.Module
    inputs: dict
    labels: torch.Tensor | None = None

    def loss(self):
        """The loss as a plain tensor, whether or not the module is sharded."""
        result = self.module(**self.inputs)
        if isinstance(result, torch.Tensor):
            return whole(result.square().mean())
        if "loss" in result:
            return whole(result["loss"])
        if isinstance(result["logits"], DTensor):
            return shardwright.torch.cross_entropy(result["logits"], self.labels)
        return functional.cross_entropy(result["logits"].flatten(0, -2), self.labels.flatten())


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def make(factory):
    torch.manual_seed(0)
    return factory()


def plan_for(factory, **options):
    with torch.device("meta"):
        case = factory()
    defaults = {"mesh": "data=2,model=2", "rounds": 12, "threads": 1}
    return shardwright.torch.solve(case.module, case.inputs, **defaults | options)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, rows):
        return rows + self.down(functional.gelu(self.up(rows)))


class Classifier(nn.Module):
    def __init__(self, width, depth, classes):
        super().__init__()
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.head = nn.Linear(width, classes)

    def forward(self, rows):
        return {"logits": self.head(self.blocks(rows))}


def mlp(batch=1024, width=128):
    rows, labels = torch.randn(batch, width), torch.randint(16, (batch,))
    return Case(Classifier(width, 4, 16), {"rows": rows}, labels)


def language_model(module, batch, length):
    tokens = torch.randint(VOCABULARY, (batch, length))
    labels = functional.pad(tokens[:, 1:], (0, 1), value=-100)
    return Case(module, {"input_ids": tokens}, labels)


def gpt2(batch=8, length=64, layers=3, dropout=0.0):
    config = GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=length,
        n_embd=128,
        n_layer=layers,
        n_head=4,
        resid_pdrop=dropout,
        embd_pdrop=dropout,
        attn_pdrop=dropout,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    return language_model(GPT2LMHeadModel(config), batch, length)


def llama(batch=8, length=64, layers=3, **settings):
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=384,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
        **settings,
    )
    return language_model(LlamaForCausalLM(config), batch, length)


def given_labels(model_type, batch=8, length=64, **settings):
    """A model from transformers that computes its own loss, as it does under the Trainer."""
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 128,
        "intermediate_size": 384,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    config = AutoConfig.for_model(model_type, use_cache=False, **sizes | settings)
    tokens = torch.randint(config.vocab_size, (batch, length))
    # Each example has a prompt of another length, so a mean of the devices' means would be wrong.
    is_prompt = torch.arange(length) < torch.arange(batch).unsqueeze(1) * length // batch
    inputs = {"input_ids": tokens, "labels": tokens.masked_fill(is_prompt, -100)}
    return Case(AutoModelForCausalLM.from_config(config), inputs)
