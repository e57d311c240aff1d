#!/usr/bin/env python3
"""Plans a small Llama under a tight memory limit, and trains it on four processes of this CPU."""

import os
import tempfile

import shardwright.torch
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=512,
    hidden_size=128,
    intermediate_size=384,
    num_hidden_layers=2,
    num_attention_heads=4,
    use_cache=False,
)
BATCH, LENGTH = 16, 64


def train(rank: int, store: str, plan: shardwright.Plan) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=4)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "model"))

    torch.manual_seed(0)  # Every rank passes the whole batch, and works on its shard.
    text = torch.randint(CONFIG.vocab_size, (BATCH, LENGTH + 1))
    tokens, labels = text[:, :-1], text[:, 1:]

    model = shardwright.torch.apply(LlamaForCausalLM(CONFIG), tokens, plan, mesh)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(5):
        loss = shardwright.torch.cross_entropy(model(tokens).logits, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    dist.destroy_process_group()


def main() -> None:
    with torch.device("meta"):  # Planning needs no weights.
        model, tokens = LlamaForCausalLM(CONFIG), torch.empty(BATCH, LENGTH, dtype=torch.long)
    plan = shardwright.torch.solve(model, tokens, mesh="data=2,model=2", memory="7MiB", rounds=20)
    print(plan.summary, flush=True)

    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            train, (f"{folder}/store", plan), 4, start_method="fork"
        )


if __name__ == "__main__":
    main()
