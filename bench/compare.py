#!/usr/bin/env python3
"""Times Convolt beside its peers in alternating rounds, and prints a Markdown table.

Times are medians over the rounds. Convolt's memory is all that it allocates for the step. A peer's
is what PyTorch's allocator holds at its peak on a GPU, and the process's peak above its level after
import on the CPU. Needs torch, torchvision and timm; the modes `onnx` and `openvino` also need
onnx, and onnxruntime or openvino.
"""

import argparse
import functools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from chart import bar_chart
from nets import NETS
from peers import MODES, RUNTIMES, Measurement, Peer, Workload, kind_of

ROOT = Path(__file__).resolve().parent.parent

# The peers' step: SGD with momentum, and none of the extras of a model file's own recipe.
RECIPE = ["momentum=0.9", "nesterov=", "weight_decay=", "label_smoothing=", "augment="]
RECIPE += ["optimizer=", "groups=", "clip_norm="]


def run_convolt(binary: Path, *arguments: str) -> dict[str, Any]:
    finished = subprocess.run(
        [binary, *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if finished.returncode != 0:
        sys.exit(f"{binary} {' '.join(arguments)} failed:\n{finished.stderr}")
    result: dict[str, Any] = json.loads(finished.stdout)
    return result


def measure_convolt(options: argparse.Namespace, workload: Workload) -> Measurement:
    precision = "f16" if workload.half else "tf32" if workload.device == "cuda" else "f32"
    result = run_convolt(
        options.convolt,
        *("bench", str(ROOT / NETS[workload.net].folder / f"{workload.net}.yaml")),
        *("--device", workload.device, "--batch", str(workload.batch), "--precision", precision),
        *("--tune", options.tune, "--seconds", str(options.seconds)),
        *(f"--set=train.{setting}" for setting in RECIPE),
        *([] if workload.kind == "train" else ["--infer"]),
    )
    if result["skipped_steps"] > 0:
        sys.exit(f"{workload.net}: overflows skipped updates of Convolt's, so its time is too low")
    return Measurement(result["step_ms"], result["peak_bytes"])


@functools.cache
def resident_peer(workload: Workload, mode: str) -> Peer:
    return Peer(workload, mode)


def measure_peer(workload: Workload, mode: str, seconds: float) -> Measurement:
    """Runs in the mode's own process, which keeps its compiled net from round to round."""
    return resident_peer(workload, mode).measure(seconds)


def compare(
    options: argparse.Namespace, workload: Workload, modes: list[str]
) -> dict[str, Measurement]:
    """By mode, with "convolt" as one more."""
    rounds: dict[str, list[Measurement]] = {name: [] for name in ["convolt", *modes]}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {mode: stack.enter_context(ProcessPoolExecutor(1, spawn)) for mode in modes}
        for _ in range(options.rounds):
            rounds["convolt"].append(measure_convolt(options, workload))
            for mode, worker in workers.items():
                job = worker.submit(measure_peer, workload, mode, options.seconds)
                rounds[mode].append(job.result())
    return {
        name: Measurement(statistics.median(m.ms for m in all), max(m.peak_bytes for m in all))
        for name, all in rounds.items()
    }


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(options: argparse.Namespace) -> dict[str, float]:
    """Returns the speed-ups over the strongest peer of each net, by their names in a chart."""
    speed_ups: dict[str, float] = {}
    print_row(
        "Net", "Batch", "Peer", "Peer ms", "Convolt ms", "Speed-up", "Peer MiB", "Convolt MiB"
    )
    print_row("---", "--:", "---", *["--:"] * 5)
    for kind in ("train", "infer", "serve"):
        training = kind == "train"
        modes = [mode for mode in options.modes if kind_of(mode) == kind]
        nets = options.nets if training else options.infer_nets or options.nets
        for net in nets if modes else []:
            workload = Workload(net, options.device, kind)
            results = compare(options, workload, modes)
            ours = results.pop("convolt")
            name = f"{net}, {'training' if training else 'inference'}, batch {workload.batch}"
            speed_ups[name] = min(peer.ms for peer in results.values()) / ours.ms
            for mode, peer in results.items():
                # Exporting takes memory that the runtime has no part in.
                peer_memory = "" if mode in RUNTIMES else f"{peer.peak_bytes / 2**20:.0f}"
                print_row(
                    *(f"`{net}`", workload.batch, mode, f"{peer.ms:.4g}", f"{ours.ms:.4g}"),
                    *(f"{peer.ms / ours.ms:.2f}", peer_memory, f"{ours.peak_bytes / 2**20:.0f}"),
                )
    return speed_ups


def print_setting(options: argparse.Namespace) -> None:
    devices = run_convolt(options.convolt, "devices")["devices"]
    device = next(entry for entry in devices if entry["name"].startswith(options.device))
    peer = f"PyTorch {torch.__version__}"
    if options.device == "cuda":
        peer += f", cuDNN {torch.backends.cudnn.version()}"
    print(f"Convolt: {device['description']}. Peer: {peer}. {options.rounds} rounds.\n")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="modes:\n" + "\n".join(f"  {mode:10} {text}" for mode, text in MODES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--convolt", type=Path, default=ROOT / "build/release/bin/convolt")
    parser.add_argument("--nets", nargs="+", choices=NETS, default=list(NETS))
    parser.add_argument("--infer-nets", nargs="+", choices=NETS, help="if not those of --nets")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the speed-ups")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=["eager"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="of each side in a round")
    parser.add_argument("--tune", choices=["off", "quick", "full"], default="quick")
    parser.add_argument(
        "--threads", type=int, default=torch.get_num_threads(), help="of both sides, on the CPU"
    )
    options = parser.parse_args()
    options.convolt = options.convolt.resolve()
    if not options.convolt.is_file():
        parser.error(f"{options.convolt} is missing; build it, or name it with --convolt")
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads take 1 or more")
    for misfit in RUNTIMES if options.device == "cuda" else ["captured"]:
        if misfit in options.modes:
            parser.error(f"the mode {misfit} doesn't run on {options.device}")
    return options


def main() -> None:
    options = parse_options()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    print_setting(options)
    speed_ups = print_table(options)
    if options.chart:
        title = f"Convolt's speed-up over its fastest peer, on {options.device}"
        options.chart.write_text(bar_chart(title, speed_ups))


if __name__ == "__main__":
    main()
