"""Trains a tiny Llama on each CPU rank: deepspeed_ranks.py FOLDER SETTINGS...

FOLDER has the config.json. For each of DeepSpeed's files, rank 0 writes the losses beside it.
"""

import json
import os
import sys
from pathlib import Path

import deepspeed
import torch
import transformers

STEPS, BATCH, SEQUENCE = 4, 8, 16


def new_model(folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_config(config)


def new_optimizer(model):
    return torch.optim.AdamW(model.parameters(), lr=0.01)


def examples():
    return torch.randint(64, (BATCH, SEQUENCE), generator=torch.Generator().manual_seed(1))


def losses_of_one_process(folder):
    model, tokens, losses = new_model(folder), examples(), []
    optimizer = new_optimizer(model)
    for _ in range(STEPS):
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def losses_of_ranks(folder, settings):
    model = new_model(folder)
    engine, *_ = deepspeed.initialize(model=model, optimizer=new_optimizer(model), config=settings)
    replica = torch.distributed.get_rank(engine.data_parallel_group)
    tokens = examples().chunk(engine.dp_world_size)[replica]
    losses = torch.zeros(STEPS)
    for step in range(STEPS):
        for micro_batch in tokens.split(engine.train_micro_batch_size_per_gpu()):
            loss = engine(micro_batch, labels=micro_batch).loss
            losses[step] += loss.item() / engine.gradient_accumulation_steps()
            engine.backward(loss)
            engine.step()
    torch.distributed.all_reduce(losses)
    return (losses / torch.distributed.get_world_size()).tolist()


def main(folder, files):
    # Gloo does all the work, which spares compiling DeepSpeed's own collectives.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    torch.distributed.init_process_group(
        "gloo",
        init_method=(folder / "meeting").as_uri(),
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    for settings in files:
        losses = losses_of_ranks(folder, settings)
        if torch.distributed.get_rank() == 0:
            Path(settings).with_suffix(".losses").write_text(json.dumps(losses))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
