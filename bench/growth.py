#!/usr/bin/env python3
"""Measures how time and memory grow with the size of a job. Needs NumPy."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy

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
            size = numpy.prod(shape) * numpy.dtype(dtype).itemsize / 2**20
            peak = train(convolt, dtype, "--steps=1")[1] - bare
            print(f"{size:.0f} MiB of {dtype}: a peak of {peak / size:.2f} times that")
        for first, name in (400, "batch 400"), (1, "each batch size up to 400"):
            peak = measure(sys.executable, "-B", "-c", BATCH_SIZES, str(first), env=env)[1]
            print(f"predicting at {name}: a peak of {peak:.0f} MiB")


if __name__ == "__main__":
    main()
