#!/usr/bin/env python3
"""Times ONNX files at batch 1 on the CPU, beside ONNX Runtime, and prints a Markdown table.

Times are medians over alternating rounds. tests/onnx/make_zoo.py writes such files. Needs
onnxruntime. With --photo, it times instead a whole process that opens the file and predicts that
photo, beside the time that ONNX Runtime takes for the same once Python has imported it.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
IMAGENET = ["--set=data.mean=[0.485,0.456,0.406]", "--set=data.std=[0.229,0.224,0.225]"]


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def open_peer(file: Path, threads: int) -> Callable[[], object]:
    """Returns what predicts one example."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, settings)
    port = session.get_inputs()[0]
    x = np.random.default_rng(0).standard_normal([1, *port.shape[1:]], np.float32)
    return lambda: session.run(None, {port.name: x})


def time_peer(predict: Callable[[], object], seconds: float) -> float:
    predict()
    times = [milliseconds(predict)]
    while sum(times) < 1e3 * seconds:
        times.append(milliseconds(predict))
    return statistics.median(times)


def rounds_of(file: Path, options: argparse.Namespace) -> list[tuple[float, float]]:
    """Convolt's milliseconds and the peer's."""
    shared = [file, "--device=cpu", f"--threads={options.threads}", "--json"]

    def convolt(verb: str, *arguments: object) -> str:
        command = [options.convolt, verb, *shared, *arguments]
        return subprocess.check_output(list(map(str, command)), text=True)

    if options.photo:
        return [
            (
                milliseconds(lambda: convolt("predict", options.photo, *IMAGENET)),
                milliseconds(lambda: open_peer(file, options.threads)()),
            )
            for _ in range(options.rounds)
        ]
    predict = open_peer(file, options.threads)
    bench = ["bench", "--infer", "--batch=1", f"--seconds={options.seconds}"]
    return [
        (json.loads(convolt(*bench))["step_ms"], time_peer(predict, options.seconds))
        for _ in range(options.rounds)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--convolt", type=Path, default=ROOT / "build/release/bin/convolt")
    parser.add_argument("--photo", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each side in a round")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    print("| File | Convolt, ms | ONNX Runtime, ms | Speed-up |\n|---|--:|--:|--:|")
    speed_ups = []
    for file in options.files:
        ours, theirs = map(statistics.median, zip(*rounds_of(file, options), strict=True))
        speed_ups.append(theirs / ours)
        print(f"| {file.stem} | {ours:.3g} | {theirs:.3g} | {speed_ups[-1]:.2f} |", flush=True)
    print(f"\nThe geometric mean of the speed-ups is {statistics.geometric_mean(speed_ups):.2f}.")


if __name__ == "__main__":
    main()
