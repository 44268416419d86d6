#!/usr/bin/env python3
"""Times one training step of an NCE head on a GPU: PyTorch, and Convolt with one shard and two.

Both sides draw uniform noise that the batch shares, compute the gradient of the head's input, and
take a plain SGD step on the sampled rows, in TF32. PyTorch's step is written out by hand, without
an optimizer or a sparse tensor, and replayed as a CUDA graph.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from peers import Step, captured
from torch.nn import functional

CLASSES, FEATURES, BATCH, SAMPLES = 793_471, 2048, 6400, 400


def pytorch_step() -> Step:
    torch.backends.cuda.matmul.allow_tf32 = True
    weight = torch.empty(CLASSES, FEATURES, device="cuda").uniform_(-0.02, 0.02)
    bias = torch.zeros(CLASSES, device="cuda")
    x = torch.randn(BATCH, FEATURES, device="cuda", requires_grad=True)
    labels = torch.randint(CLASSES, (BATCH,), device="cuda")

    def step() -> None:
        samples = torch.cat([labels, torch.randint(CLASSES, (SAMPLES,), device="cuda")])
        rows, offsets = weight[samples].requires_grad_(), bias[samples].requires_grad_()
        own = (x * rows[:BATCH]).sum(1) + offsets[:BATCH]
        noise = x @ rows[BATCH:].T + offsets[BATCH:]
        loss = (functional.softplus(-own).sum() + functional.softplus(noise).sum()) / BATCH
        drows, doffsets, _ = torch.autograd.grad(loss, (rows, offsets, x))
        weight.index_add_(0, samples, drows, alpha=-0.001)
        bias.index_add_(0, samples, doffsets, alpha=-0.001)

    return step


def pytorch_ms() -> float:
    step = pytorch_step()
    replay = captured(step)

    def sample(steps: int = 100) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            replay()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps * 1e3

    return statistics.median(sample() for _ in range(7))


def convolt_ms(program: str, precision: str, shards: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "nce.yaml"
        model.write_text(
            f"input: [{FEATURES}]\n"
            f"layers: [nce: {{features: {CLASSES}, samples: {SAMPLES}}}]\n"
            f"train: {{batch: {BATCH}, precision: {precision}}}\n"
        )
        options = ["--device", "cuda", "--tables", ",".join(["cuda"] * shards), "--seconds", "0.5"]
        command = [program, "bench", str(model), "--json", *options]
        return float(json.loads(subprocess.check_output(command))["step_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convolt", default="build/release/bin/convolt", help="the command")
    program = parser.parse_args().convolt
    peer = pytorch_ms()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"PyTorch, tf32, captured: {peer:.3f} ms")
    for precision, shards in (("tf32", 1), ("tf32", 2), ("bf16", 1)):
        ms = convolt_ms(program, precision, shards)
        print(
            f"Convolt, {precision}, {shards} shard(s): {ms:.3f} ms, {peer / ms:.2f} times as fast"
        )


if __name__ == "__main__":
    main()
