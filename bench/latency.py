#!/usr/bin/env python3
"""Times single calls of the Python package on a GPU, beside `convolt bench --infer`, as a table.

Frames are an image, stretched to each size. Needs PyTorch and Pillow.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import convolt
import numpy as np
import torch
from PIL import Image


def microseconds(call: Callable[[], object], in_a_row: int = 1) -> float:
    """The median for one call, when the GPU is waited for after so many."""
    samples = []
    for _ in range(20 + 1000 // in_a_row):
        start = time.perf_counter()
        for _ in range(in_a_row):
            call()
        torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / in_a_row)
    return 1e6 * statistics.median(samples[10:])


def bench_microseconds(model: str) -> float:
    command = [sys.executable, "-m", "convolt", "bench", model, "--infer", "--batch=1", "--json"]
    output = subprocess.run([*command, "--seconds=0.3"], check=True, stdout=subprocess.PIPE).stdout
    return 1e3 * float(json.loads(output)["step_ms"])


def print_rows(name: str, photo: Image.Image) -> None:
    def row(what: str, time: float) -> None:
        print(f"| {name} | {what} | {time:.0f} |", flush=True)

    row("`convolt bench --infer`", bench_microseconds(name))
    model = convolt.load(name, "cuda", tune="quick")
    x = torch.randn(1, *next(iter(model.inputs.values())), device="cuda")

    def there_and_back() -> list[torch.Tensor]:
        return [*map(torch.from_dlpack, model.run(x).values())]

    row("A PyTorch tensor there and back, 50 in a row", microseconds(there_and_back, 50))
    row("The same, waiting for each", microseconds(there_and_back))
    for size in (640, 480), (1920, 1080):
        frame = np.array(photo.resize(size))
        for place, pixels in ("the host", frame), ("the GPU", torch.from_numpy(frame).cuda()):
            predict = partial(model.predict, pixels)
            row(f"A frame of {size[0]}x{size[1]} on {place}", microseconds(predict))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("models", nargs="+", help="run folders, or other trained models")
    options = parser.parse_args()
    print("| Model | Call | µs |\n|---|---|--:|")
    for name in options.models:
        print_rows(name, Image.open(options.image).convert("RGB"))


if __name__ == "__main__":
    main()
