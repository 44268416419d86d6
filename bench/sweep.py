#!/usr/bin/env python3
"""Finds slow kernels: times every layer on seeded random shapes, or the kernels of some models.

A kernel's efficiency is its floor divided by its time. The floor is what its bytes or its
arithmetic take at the device's measured rates, whichever is longer. The table lists each kind of
kernel with its worst case among those that are large enough to count. The exit status is 1 if one
of Convolt's own that is bound by memory falls below the limit.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENDORS = ("cudnn", "cublaslt", "onednn")

# Below this, memory bounds a kernel even if it does without tensor cores.
FLOPS_PER_BYTE = {"cuda": 20, "cpu": 2}

# Layers that read `x`, which has `c` channels. A convolution before them gives x a gradient.
Layers = Callable[[random.Random, int], str]
ACTIVATIONS = ["relu", "relu6", "leaky_relu", "elu", "tanh", "sigmoid", "gelu", "silu", "mish"]
ACTIVATIONS += ["hardswish", "hardsigmoid", "prelu", "gelu: {approximate: tanh}"]


def window(dice: random.Random, kernels: list[int]) -> str:
    kernel = dice.choice(kernels)
    return f"kernel: {kernel}, stride: {dice.choice([1, 2])}, padding: {kernel // 2}"


LAYERS: dict[str, Layers] = {
    "activation": lambda dice, _: f"dropout, {dice.choice(ACTIVATIONS)}",
    "conv": lambda dice, _: f"conv: {{channels: {dice.randint(8, 96)}, {window(dice, [1, 3])}}}",
    "depthwise": lambda dice, c: f"conv: {{channels: {c}, groups: {c}, {window(dice, [3, 5, 7])}}}",
    "transposed": lambda dice, c: (
        f"conv_transpose: {{channels: {c // 4 + 1}, kernel: {dice.choice([2, 3, 4])}, stride: 2}}"
    ),
    "linear": lambda dice, _: f"linear: {{features: {dice.randint(8, 200)}, per_position: true}}",
    "attention": lambda _, c: f"resize: {{size: 14}}, attention: {{heads: {math.gcd(c, 2)}}}",
    "pool": lambda dice, _: f"{dice.choice(['max', 'avg'])}_pool: {{{window(dice, [2, 3])}}}",
    "global_pool": lambda dice, _: f"global_{dice.choice(['max', 'avg'])}_pool",
    "batch_norm": lambda dice, _: f"batch_norm, {dice.choice(['relu', 'silu'])}",
    "group_norm": lambda _, c: f"group_norm: {{groups: {math.gcd(c, 8)}}}",
    "layer_norm": lambda *_: "layer_scale: {name: a}, add: {from: [a, x]}, layer_norm",
    "softmax": lambda dice, _: f"softmax: {{axis: {dice.choice([1, -1])}}}",
    "excite": lambda *_: "global_avg_pool, sigmoid: {name: gate}, mul: {from: [x, gate]}",
    "gate": lambda *_: "conv: {channels: 1, kernel: 1, name: gate}, mul: {from: [x, gate]}",
    "drop_path": lambda *_: "drop_path: {name: a, p: 0.1}, scale: {factor: 2}",
    "upsample": lambda dice, _: f"upsample: {{mode: {dice.choice(['nearest', 'linear'])}}}",
    "resize": lambda dice, _: (
        f"resize: {{scale: {dice.uniform(0.5, 1.5):.2f}, "
        f"mode: {dice.choice(['nearest', 'linear', 'cubic'])}}}"
    ),
    "pad": lambda dice, _: f"pad: {{padding: 2, mode: {dice.choice(['constant', 'reflect'])}}}",
    "pixel_shuffle": lambda _, c: f"conv: {{channels: {c // 4 * 4 + 4}, kernel: 1}}, pixel_shuffle",
    "concat": lambda dice, _: (
        f"tanh: {{name: a}}, concat: {{from: [a, x], axis: {dice.randint(1, 3)}}}"
    ),
    "permute": lambda dice, _: f"permute: {{order: {[0, *dice.sample([1, 2, 3], 3)]}}}, batch_norm",
}


@dataclass(frozen=True, order=True)
class Timing:
    efficiency: float
    ms: float
    megabytes: float
    case: str
    is_own_and_bound_by_memory: bool


def random_models(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, list[str]]]:
    """The description and the arguments of each."""
    for name in options.layers:
        dice = random.Random(f"{options.seed} {name}")
        for _ in range(options.shapes):
            channels = round(2 ** dice.uniform(3, 9))
            channels += -channels % dice.choice([1, 8, 8])
            sides = [dice.randint(7, 64) for _ in range(2)]
            batch = math.ceil(options.megabytes * 2**20 / (2 * channels * math.prod(sides)))
            layers = LAYERS[name](dice, channels)
            file = folder / "model.yaml"
            file.write_text(
                f"input: {[3, *sides]}\n"
                f"layers: [conv: {{name: x, channels: {channels}, kernel: 1}}, {layers},\n"
                "         global_avg_pool: {name: end}, flatten, linear: {features: 2}]\n"
            )
            shape = "x".join(map(str, [batch, channels, *sides]))
            yield f"{layers} on {shape}", [str(file), "--batch", str(batch)]


def named_models(options: argparse.Namespace) -> Iterator[tuple[str, list[str]]]:
    batch = ["--batch", str(options.batch)] if options.batch else []
    task = ["--task", options.task] if options.task else []
    for model in options.models:
        yield model, [model, *batch, *task]
        yield f"{model} in inference", [model, *batch, "--infer"]


def profile(
    options: argparse.Namespace, case: str, arguments: list[str]
) -> Iterator[tuple[str, Timing]]:
    command = [options.convolt, "bench", *arguments, "--device", options.device]
    command += ["--profile", "--json", "--seconds", "0", "--tune", options.tune]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{case} failed:\n{finished.stderr}")
    for kernel in json.loads(finished.stdout)["profile"]:
        megabytes = kernel["bytes"] / 2**20
        if megabytes < options.megabytes:
            continue
        method = kernel["implementation"]
        is_light = kernel["flops"] < FLOPS_PER_BYTE[options.device] * kernel["bytes"]
        counts = is_light and not method.startswith(VENDORS)
        where = f"{case}, layer {kernel['layer']}" if options.models else case
        timing = Timing(kernel["floor_ms"] / kernel["ms"], kernel["ms"], megabytes, where, counts)
        yield f"`{kernel['operation']}` | {method.rstrip(' 0123456789')}", timing


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--convolt", type=Path, default=ROOT / "build/release/bin/convolt")
    parser.add_argument("--models", nargs="+", metavar="MODEL", help="in the place of the layers")
    parser.add_argument("--batch", type=int, help="of the models, if not their recipes'")
    parser.add_argument("--task", help="of the models, such as segment for ONNX segmenters")
    parser.add_argument("--layers", nargs="+", choices=LAYERS, default=list(LAYERS))
    parser.add_argument("--shapes", type=int, default=3, help="for each kind of layer")
    parser.add_argument("--tune", choices=["off", "quick", "full"], default="quick")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--megabytes", type=float, default=50, help="that a kernel has to move")
    parser.add_argument("--limit", type=float, default=0.5, help="the least efficiency that passes")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    timings: dict[str, list[Timing]] = {}
    with tempfile.TemporaryDirectory() as folder:
        cases = named_models(options) if options.models else random_models(options, Path(folder))
        for case, arguments in cases:
            for kind, timing in profile(options, case, arguments):
                timings.setdefault(kind, []).append(timing)
    if not timings:
        sys.exit("no kernel is large enough; lower --megabytes")

    print("| Kernel | By | Count | Median | Worst | ms | MiB | Worst case |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for kind, found in sorted(timings.items(), key=lambda entry: min(entry[1])):
        worst, median = min(found), sorted(found)[len(found) // 2]
        print(
            f"| {kind} | {len(found)} | {median.efficiency:.0%} | {worst.efficiency:.0%} "
            f"| {worst.ms:.3g} | {worst.megabytes:.0f} | {worst.case} |"
        )
    own = [one for found in timings.values() for one in found if one.is_own_and_bound_by_memory]
    slow = sum(one.efficiency < options.limit for one in own)
    print(f"\n{slow} of {len(own)} own kernels that are bound by memory are below the limit.")
    sys.exit(1 if slow else 0)


if __name__ == "__main__":
    main()
