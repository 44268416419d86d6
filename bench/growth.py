#!/usr/bin/env python3
"""Measures how time and memory grow with the size of a job. Needs NumPy."""

import argparse
import contextlib
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LINEAR = "layers: [flatten, linear: {features: classes}]"

# Predicts at each batch size up to the one given, or at that one alone.
BATCH_SIZES = """
import numpy, sys
from convolt_ctypes import Handle, Tensor
model, device = Handle("model_load", "small"), Handle("device_open", "cpu", 0)
network = Handle("network_create", model, device, 0)
for size in range(int(sys.argv[1]), 401):
    Tensor("network_predict", network, Tensor.of(numpy.zeros((size, 3, 32, 32), "u1")), None)
"""

SIDE = 64
COUNTS = 1000, 10000  # Of the examples in each split.
BUDGET = "--memory=4M"  # A third of the smallest split's images.
STEM = "conv: {channels: 8, kernel: 4, stride: 4}, relu"
VECTOR = "max_pool: {kernel: 4}, flatten, linear: {features: classes}"
HEADS = {
    "classify": VECTOR,
    "multilabel": VECTOR,
    "regress": VECTOR,
    "segment": "conv: {channels: classes, kernel: 1}, upsample: {scale: 4}",
    "detect": "conv: {name: a, channels: 4 + classes, kernel: 5, padding: 2}, "
    "avg_pool: {name: b, kernel: 2}, detect: {from: [a, b]}",
}


def measure(*words: str | Path, env: dict[str, str] | None = None) -> tuple[float, float]:
    """The seconds and the peak MiB of a process."""
    start = time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {words}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_arrays(folder: Path, shape: tuple[int, ...], dtype: str) -> None:
    """In a process of its own, since a child's peak starts from its parent's."""
    folder.mkdir()
    script = f"""import numpy
x = numpy.random.default_rng(0).integers(0, 256, {shape}, "u1").astype("{dtype}")
numpy.save("train_x.npy", x if x.dtype == "u1" else x / x.dtype.type(256))
numpy.save("train_y.npy", numpy.arange(len(x)) % 2)"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


def summary_seconds(convolt: Path, layers: int) -> float:
    body = "conv: {channels: 4, kernel: 1}, batch_norm, relu, " * (layers // 3)
    Path("deep.yaml").write_text(
        f"input: [4, 4, 4]\nlayers: [{body}flatten, linear: {{features: 2}}]"
    )
    return measure(convolt, "summary", "deep.yaml", "--device=cpu")[0]


def train(convolt: Path, data: str, option: str) -> tuple[float, float]:
    return measure(convolt, "train", "linear.yaml", "--device=cpu", "--data", data, option)


def draw_square(pixels: bytearray, left: int, top: int, colour: bytes) -> bytearray:
    """Its side is a quarter of the image's."""
    row = colour * (SIDE // 4)
    for y in range(top, top + SIDE // 4):
        start = (y * SIDE + left) * len(colour)
        pixels[start : start + len(row)] = row
    return pixels


def write_split(root: Path, split: str, count: int) -> None:
    """Noise with a red or a blue square, and a folder with its answers for each task."""
    images = root / "images" / split
    masks, boxes = root / "segment" / split / "masks", root / "detect" / split / "labels"
    for folder in images, masks, boxes:
        folder.mkdir(parents=True)
    for folder in masks, boxes:
        folder.with_name("images").symlink_to(images.resolve())
    lists = {"classify": "colour", "multilabel": "left,top", "regress": "x,y"}
    with contextlib.ExitStack() as stack:
        files = []
        for task, heading in lists.items():
            (root / task).mkdir(exist_ok=True)
            files.append(stack.enter_context((root / task / f"{split}.csv").open("w")))
            print(f"file,{heading}", file=files[-1])
        draws = random.Random(split)
        for i in range(count):
            kind, (left, top) = i % 2, draws.choices(range(SIDE * 3 // 4), k=2)
            noise = bytearray(draws.randbytes(3 * SIDE**2))
            photo = draw_square(noise, left, top, [b"\xff\0\0", b"\0\0\xff"][kind])
            mask = draw_square(bytearray(SIDE**2), left, top, bytes([kind + 1]))
            (images / f"{i}.ppm").write_bytes(b"P6 %d %d 255\n" % (SIDE, SIDE) + photo)
            (masks / f"{i}.pgm").write_bytes(b"P5 %d %d 255\n" % (SIDE, SIDE) + mask)
            x, y = left / SIDE + 1 / 8, top / SIDE + 1 / 8
            (boxes / f"{i}.txt").write_text(f"{kind} {x} {y} 0.25 0.25")
            cells = ["red", "blue"][kind], f"{x < 0.5:d},{y < 0.5:d}", f"{x},{y}"
            for file, cell in zip(files, cells, strict=True):
                print(f"../images/{split}/{i}.ppm,{cell}", file=file)


def measure_task(convolt: Path, task: str, root: Path) -> dict[str, tuple[float, float]]:
    """Of each command. `predict` takes no budget, since it reads a batch at a time."""
    model, run = root / f"{task}.yaml", root / f"{task}-run"
    model.write_text(
        f"task: {task}\ninput: [3, {SIDE}, {SIDE}]\nlayers: [{STEM}, {HEADS[task]}]\n"
        "train: {epochs: 1, batch: 32, optimizer: adamw, lr: 0.01}"
    )
    data = f"--data={root / task}"
    saving = [f"--out={root / 'masks'}"] if task == "segment" else []
    lines = {
        "train": [str(model), data, BUDGET, f"--out={run}"],
        "eval": [str(run), data, BUDGET],
        "predict": [str(run), str(root / "images/test"), *saving],
    }
    return {
        command: measure(convolt, command, *words, "--device=cpu", "--tune=off")
        for command, words in lines.items()
    }


def print_tasks(convolt: Path) -> None:
    roots = [Path(str(count)) for count in COUNTS]
    for root, count in zip(roots, COUNTS, strict=True):
        for split in "train", "test":
            write_split(root, split, count)
    print(f"from {COUNTS[0]} to {COUNTS[1]} images of {SIDE}x{SIDE} in each split, with {BUDGET}:")
    for task in HEADS:
        few, many = (measure_task(convolt, task, root) for root in roots)
        for command in few:
            (seconds, peak), (more_seconds, higher_peak) = few[command], many[command]
            added = (higher_peak - peak) * 2**20 / (COUNTS[1] - COUNTS[0])
            print(
                f"{task:10} {command:7} {seconds:5.2f} to {more_seconds:5.2f} s "
                f"({more_seconds / seconds:4.1f} times), {peak:3.0f} to {higher_peak:3.0f} MiB "
                f"({added:5.0f} bytes for each further image of a split)"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convolt", type=Path, default="build/release/bin/convolt")
    convolt = parser.parse_args().convolt.resolve()
    examples = Path(__file__).resolve().parents[1] / "examples/python"
    library = convolt.parents[1] / "lib/libconvolt.so"
    env = os.environ | {"PYTHONPATH": str(examples), "CONVOLT_LIBRARY": str(library)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("linear.yaml").write_text(LINEAR)
        for layers in 1000, 9900:
            print(f"summary of {layers} layers: {summary_seconds(convolt, layers):.2f} s")
        write_arrays(Path("few"), (40, 4), "f4")
        for epochs in 100, 4000:
            print(f"{epochs} short epochs: {train(convolt, 'few', f'--epochs={epochs}')[0]:.2f} s")
        bare = train(convolt, "few", "--steps=1")[1]
        for dtype, shape in ("u1", (130000, 32, 32, 3)), ("f4", (32500, 3, 32, 32)):
            write_arrays(Path(dtype), shape, dtype)
            size = math.prod(shape) * int(dtype[1:]) / 2**20
            peak = train(convolt, dtype, "--steps=1")[1] - bare
            print(f"{size:.0f} MiB of {dtype}: a peak of {peak / size:.2f} times that")
        for first, name in (400, "batch 400"), (1, "each batch size up to 400"):
            peak = measure(sys.executable, "-B", "-c", BATCH_SIZES, str(first), env=env)[1]
            print(f"predicting at {name}: a peak of {peak:.0f} MiB")
        print_tasks(convolt)


if __name__ == "__main__":
    main()
