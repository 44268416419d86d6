#!/usr/bin/env python3
"""Trains a model on CIFAR-10 with several seeds, and prints accuracy and time as a Markdown table.

Each seed is a process of its own, timed from its start to the saved weights. The first has an empty
tuning cache, and fills it for the others. `train_seconds` covers whitening, training and the final
evaluation. Options that aren't listed here go to `convolt train`, such as `--precision bf16`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def train(command: list[str], seed: int, scratch: str) -> dict[str, Any]:
    start = time.perf_counter()
    finished = subprocess.run(
        [*command, f"--seed={seed}", f"--out={scratch}/{seed}", "--json"],
        env=os.environ | {"XDG_CACHE_HOME": scratch},
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode != 0:
        sys.exit(f"convolt failed:\n{finished.stderr}")
    return {"process_seconds": time.perf_counter() - start, **json.loads(finished.stdout)}


def summarize(runs: list[dict[str, Any]]) -> str:
    accuracies = [100 * run["test_accuracy"] for run in runs]
    seconds = [run["train_seconds"] for run in runs]
    tuned = statistics.median(run["process_seconds"] for run in runs[1:])
    return (
        f"Accuracy: mean {statistics.mean(accuracies):.2f}%, deviation "
        f"{statistics.stdev(accuracies):.2f}. train_seconds: mean {statistics.mean(seconds):.3f}, "
        f"most {max(seconds):.3f}. Whole process: {runs[0]['process_seconds']:.1f} s with an empty "
        f"tuning cache, median {tuned:.1f} s with a full one."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("data", help="as for --data: image folders, or the binary files")
    parser.add_argument("--convolt", type=Path, default=ROOT / "build/release/bin/convolt")
    parser.add_argument("--model", type=Path, default=ROOT / "models/cifar10-fast.yaml")
    parser.add_argument("--seeds", type=int, default=10)
    options, others = parser.parse_known_args()
    if not options.convolt.is_file():
        parser.error(f"{options.convolt} is missing; build it, or name it with --convolt")
    if options.seeds < 2:
        parser.error("--seeds takes 2 or more")

    command = [str(options.convolt.resolve()), "train", str(options.model), "--data", options.data]
    print("| Seed | Accuracy | Skipped steps | train_seconds | Whole process, s |")
    print("| --: | --: | --: | --: | --: |")
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.seeds):
            run = train(command + others, seed, scratch)
            print(
                f"| {seed} | {run['test_accuracy']:.2%} | {run['skipped_steps']} "
                f"| {run['train_seconds']:.3f} | {run['process_seconds']:.1f} |",
                flush=True,
            )
            runs.append(run)
    print(f"\n{summarize(runs)}")


if __name__ == "__main__":
    main()
