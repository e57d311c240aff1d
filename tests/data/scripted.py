"""Writes scripted.onnx.gz, a real export of loops, branches and lists. It needs torch and onnx."""

import gzip
import io
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode


class Scripted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.mix = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4, bias=False)

    def forward(self, x):
        state, states = torch.zeros_like(x[:, 0]), []
        for token in x.unbind(1):
            state = torch.tanh(self.read(token) + self.mix(state))
            states.append(state)
        x = torch.stack(states, 1)
        while x.size(1) > 1:
            x = x[:, ::2] + x[:, 1::2]
            if x.size(1) == 2:
                continue
            x = self.mix(x)
        return x


torch.manual_seed(0)
module, example, file = Scripted(), torch.zeros(2, 8, 4), io.BytesIO()
torch.onnx.export(torch.jit.script(module), (example,), file, dynamo=False, opset_version=17)
Path(__file__).with_suffix(".onnx.gz").write_bytes(gzip.compress(file.getvalue(), mtime=0))
with FlopCounterMode(display=False) as counter:
    module(example)
print(counter.get_total_flops(), "FLOPs")
