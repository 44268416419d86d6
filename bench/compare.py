#!/usr/bin/env python3
"""Times Convolt beside its peers in alternating rounds, and prints a Markdown table.

Times are medians over the rounds. Convolt's memory is all that it allocates for the step. A peer's
is what PyTorch's allocator holds at its peak on a GPU, and the process's peak above its level after
import on the CPU. Needs torch, torchvision and timm; the modes `onnx` and `openvino` also need
onnx, and onnxruntime or openvino.
"""

import argparse
import functools
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.managers import SyncManager
from pathlib import Path
from threading import Event
from typing import Any

import torch
from chart import bar_chart
from nets import NETS
from peers import (
    MODES,
    RUNTIMES,
    Measurement,
    Peer,
    Workload,
    after_compiling,
    kind_of,
    onnx_with_norms,
)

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


@functools.cache
def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@functools.cache
def model_file(name: str) -> Path:
    net = NETS[name]
    if net.folder:
        return ROOT / net.folder / f"{name}.yaml"
    file = Path(scratch_folder().name) / f"{name}.onnx"
    file.write_bytes(onnx_with_norms(net.build(), net.side))
    return file


def measure_convolt(options: argparse.Namespace, workload: Workload) -> Measurement:
    precision = "f16" if workload.half else "tf32" if workload.device == "cuda" else "f32"
    result = run_convolt(
        options.convolt,
        *("bench", str(model_file(workload.net))),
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


def build_peer(workload: Workload, mode: str, compiled: Event, turn: Event) -> None:
    """Runs in the mode's own process. Once the net is compiled, it waits for its turn, so that
    PyTorch tunes its kernels on a device that is otherwise idle."""

    def wait() -> None:
        compiled.set()
        turn.wait()

    try:
        if workload.device == "cuda" and mode not in ("eager", "captured"):
            after_compiling(wait)
        else:
            wait()
        resident_peer(workload, mode)
    finally:
        compiled.set()


def measure_peer(workload: Workload, mode: str, seconds: float) -> Measurement:
    """Runs in the same process, which keeps its compiled net from round to round."""
    return resident_peer(workload, mode).measure(seconds)


class PeerProcess:
    """Starts to compile at once."""

    def __init__(self, manager: SyncManager, workload: Workload, mode: str) -> None:
        self.workload, self.mode = workload, mode
        self.compiled, self.turn = manager.Event(), manager.Event()
        self.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.built = self.worker.submit(build_peer, workload, mode, self.compiled, self.turn)

    def measure(self, seconds: float) -> Measurement:
        self.turn.set()
        self.built.result()
        return self.worker.submit(measure_peer, self.workload, self.mode, seconds).result()


def compare(options: argparse.Namespace, peers: list[PeerProcess]) -> dict[str, Measurement]:
    """By mode, with "convolt" as one more."""
    rounds: dict[str, list[Measurement]] = defaultdict(list)
    for _ in range(options.rounds):
        rounds["convolt"].append(measure_convolt(options, peers[0].workload))
        for peer in peers:
            rounds[peer.mode].append(peer.measure(options.seconds))
    for peer in peers:
        peer.worker.shutdown()
    return {
        name: Measurement(statistics.median(m.ms for m in all), max(m.peak_bytes for m in all))
        for name, all in rounds.items()
    }


def contests(options: argparse.Namespace, manager: SyncManager) -> Iterator[list[PeerProcess]]:
    """The peers of each workload. For a GPU, all of them compile side by side first."""
    nets = {"train": options.nets, "serve": options.serve_nets, "infer": options.infer_nets}
    modes = {kind: [mode for mode in options.modes if kind_of(mode) == kind] for kind in nets}
    started: Iterable[list[PeerProcess]] = (
        [PeerProcess(manager, Workload(net, options.device, kind), mode) for mode in modes[kind]]
        for kind in nets
        if modes[kind]
        for net in nets[kind] or options.nets
    )
    if options.device == "cuda":
        started = list(started)
        for peer in itertools.chain(*started):
            peer.compiled.wait()
    yield from started


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(options: argparse.Namespace) -> dict[str, float]:
    """Returns the speed-ups over the strongest peer of each net, by their names in a chart."""
    speed_ups: dict[str, float] = {}
    print_row(
        "Net", "Batch", "Peer", "Peer ms", "Convolt ms", "Speed-up", "Peer MiB", "Convolt MiB"
    )
    print_row("---", "--:", "---", *["--:"] * 5)
    with multiprocessing.get_context("spawn").Manager() as manager:
        for peers in contests(options, manager):
            workload = peers[0].workload
            results = compare(options, peers)
            ours = results.pop("convolt")
            purpose = "training" if workload.kind == "train" else "inference"
            name = f"{workload.net}, {purpose}, batch {workload.batch}"
            speed_ups[name] = min(peer.ms for peer in results.values()) / ours.ms
            for mode, peer in results.items():
                # Exporting takes memory that the runtime has no part in.
                peer_memory = "" if mode in RUNTIMES else f"{peer.peak_bytes / 2**20:.0f}"
                print_row(
                    *(f"`{workload.net}`", workload.batch, mode, f"{peer.ms:.4g}"),
                    *(f"{ours.ms:.4g}", f"{peer.ms / ours.ms:.2f}", peer_memory),
                    f"{ours.peak_bytes / 2**20:.0f}",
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
    parser.add_argument("--serve-nets", nargs="+", choices=NETS, help="likewise")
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
