#!/usr/bin/env python3
"""Prints the bandwidth of memory-bound operators on a GPU: Convolt's, cuDNN's and PyTorch's.

Each figure is a share of a device copy's bandwidth, in percent. All three libraries are credited
with the same bytes: each input that cuDNN needs and each output, once. Needs torch.
"""

import argparse
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

IMAGES = (256, 64, 112, 112)
LIBRARIES = ("Convolt", "cuDNN", "PyTorch")
PASSES = ("forward", "backward")


def median_ms(call: Callable[[], object]) -> float:
    """As operators.cpp times: the median of 11 rounds of 4 calls."""
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    rounds: list[float] = []
    for _ in range(11):
        call()
        start.record()
        for _ in range(4):
            call()
        stop.record()
        stop.synchronize()
        rounds.append(start.elapsed_time(stop) / 4)
    return statistics.median(rounds)


class Table:
    def __init__(self, program: str) -> None:
        self.ms: dict[str, dict[str, float]] = defaultdict(dict)
        self.bytes: dict[str, int] = {}
        lines = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
        for line in lines.splitlines():
            case, library, ms = line.split("\t")
            self.ms[case][library] = float(ms)
        self.copy_rate = 2 * 4 * torch.Size(IMAGES).numel() / self.ms["copy"]["CUDA"]

    def add(self, case: str, size: int, call: Callable[[], object]) -> None:
        self.bytes[case] = size
        self.ms[case]["PyTorch"] = median_ms(call)

    def add_layer(self, case: str, layer: Callable[[Tensor], Tensor], x: Tensor) -> None:
        x = x.detach().requires_grad_()
        y = layer(x)
        dy = torch.randn_like(y)
        reads_input = "avg" not in case and "dropout" not in case
        self.add(f"{case} forward", x.nbytes + y.nbytes, lambda: layer(x))
        self.add(
            f"{case} backward",
            x.nbytes * (1 + reads_input) + y.nbytes,
            lambda: torch.autograd.grad(y, x, dy, retain_graph=True),
        )

    def share(self, case: str, library: str) -> str:
        return f"{100 * self.bytes[case] / self.ms[case][library] / self.copy_rate:.0f}"


def layers() -> dict[str, Callable[[Tensor], Tensor]]:
    pools = {"max": functional.max_pool2d, "avg": functional.avg_pool2d}
    found: dict[str, Callable[[Tensor], Tensor]] = {
        f"{kind} {kernel}/{stride}": partial(pool, kernel_size=kernel, stride=stride, padding=pad)
        for kind, pool in pools.items()
        for kernel, stride, pad in ((2, 2, 0), (3, 2, 1), (3, 1, 0))
    }
    return found | {"dropout": functional.dropout, "tanh": torch.tanh}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--program", default="build/hopper/bin/bench_operators")
    table = Table(parser.parse_args().program)

    images = torch.randn(IMAGES, device="cuda")
    kinds = {"f32": images, "f16": images.half().to(memory_format=torch.channels_last)}
    widths = (10, 1000, 32768)
    for tag, x in kinds.items():
        for name, layer in layers().items():
            table.add_layer(f"{tag} {name}", layer, x)
        for width in widths:
            rows = x.new_empty(min(x.numel() // width, 1 << 22), width).normal_()
            table.add_layer(f"{tag} softmax {width}", partial(torch.softmax, dim=1), rows)

    print(f"{torch.cuda.get_device_name()}; a copy moves {table.copy_rate / 1e9:.2f} TB/s\n")
    columns = [f"{library} {tag}" for tag in kinds for library in LIBRARIES]
    print("| Operator |", " | ".join(columns), "|")
    print("|---" * 7 + "|")
    for name in [*layers(), *(f"softmax {width}" for width in widths)]:
        cells = [
            " / ".join(table.share(f"{tag} {name} {way}", library) for way in PASSES)
            for tag in kinds
            for library in LIBRARIES
        ]
        print(f"| {name} |", " | ".join(cells), "|")

    found, factor = torch.zeros(1, device="cuda"), torch.full((1,), 0.999, device="cuda")
    unscale = torch._amp_foreach_non_finite_check_and_unscale_
    for count, size in ((100, 1 << 20), (10_000, 10_000)):
        gradients = [torch.randn(size, device="cuda") for _ in range(count)]
        case = f"unscale {count}"
        table.add(case, 8 * count * size, partial(unscale, gradients, found, factor))
        ours, theirs = table.share(case, "Convolt"), table.share(case, "PyTorch")
        print(f"| unscale {count:,} tensors of {size:,} | {ours} | | {theirs} | | | |")


if __name__ == "__main__":
    main()
