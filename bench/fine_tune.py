#!/usr/bin/env python3
"""Times the whole of `convolt train` on pretrained weights beside timm_script.py, as a table.

Convolt first runs for one epoch, which fills its caches. Options that aren't listed here go to
`convolt train`, such as `--epochs 2`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent


def timed(*command: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{finished.stderr}")
    return time.perf_counter() - start, finished.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("data", help="a folder with train, validation and test")
    parser.add_argument("weights", nargs="+", help="folders with config.json and the weights")
    parser.add_argument("--convolt", type=Path, default=HERE.parent / "build/release/bin/convolt")
    parser.add_argument("--side", type=int, default=128)
    options, others = parser.parse_known_args()

    print("| Model | Convolt, s | timm, s | Speed-up | Convolt's accuracy | timm's accuracy |")
    print("|---|--:|--:|--:|--:|--:|")
    for weights in options.weights:
        command = [options.convolt, "train", weights, "--data", options.data, "--json"]
        command += ["--device", options.device, f"--set=input=[3,{options.side},{options.side}]"]
        with tempfile.TemporaryDirectory() as run:
            timed(*command, "--epochs=1", f"--out={run}/first")
            ours, result = timed(*command, *others, f"--out={run}/timed")
            script = [sys.executable, str(HERE / "timm_script.py"), options.device]
            theirs, log = timed(*script, weights, options.data, f"{run}/timed")
        print(
            f"| {Path(weights).name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} "
            f"| {json.loads(result)['test_accuracy']:.1%} | {float(log.split()[-1]):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
