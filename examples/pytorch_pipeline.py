#!/usr/bin/env python3
"""Trains a small Llama with tied embeddings in two pipeline stages of two processes each."""

import os
import tempfile

import shardwright.torch
import torch
import torch.distributed as dist
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=512,
    hidden_size=128,
    intermediate_size=384,
    num_hidden_layers=2,
    num_attention_heads=4,
    tie_word_embeddings=True,
    use_cache=False,
)
BATCH, LENGTH = 16, 64


def train(rank: int, store: str, plan: shardwright.Plan) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=4)

    torch.manual_seed(0)  # Every rank passes the whole batch, whatever its stage.
    text = torch.randint(CONFIG.vocab_size, (BATCH, LENGTH + 1))
    tokens, labels = text[:, :-1], text[:, 1:]

    model = LlamaForCausalLM(CONFIG)
    step = shardwright.torch.TrainingStep(model, tokens, plan)
    optimizer = torch.optim.AdamW(model.parameters())  # Only this stage's are left.
    for number in range(5):
        loss = step(tokens, labels)
        step.clip_grad_norm_(1.0)
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            print(f"step {number}: loss {loss.item():.3f}", flush=True)
    dist.destroy_process_group()


def main() -> None:
    with torch.device("meta"):  # Planning needs no weights.
        model, tokens = LlamaForCausalLM(CONFIG), torch.empty(BATCH, LENGTH, dtype=torch.long)
    plan = shardwright.torch.solve(
        model, tokens, mesh="data=2", stages=2, micro_batches=4, rounds=20
    )
    print(plan.summary, flush=True)

    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            train, (f"{folder}/store", plan), 4, start_method="fork"
        )


if __name__ == "__main__":
    main()
