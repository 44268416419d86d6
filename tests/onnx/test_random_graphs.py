"""Seeded random graphs, whose operators meet tensors with their axes in any order."""

import math
import os
import tempfile
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from gradients import gradient_error
from harness import Graph, convolt, error_of, peer, run, run_peer

COUNT = int(os.environ.get("CONVOLT_RANDOM_GRAPHS", "120"))


class Writer:
    """Each method takes the latest tensor and its shape, and returns the next, if it fits."""

    def __init__(self, seed: int, file: Path) -> None:
        self.random = np.random.default_rng(seed)
        self.file = file
        self.g = Graph(self.pick([13, 18, 21]))
        # An open batch, a batch of 1, or one of 3 that is baked in.
        self.batch = self.pick(["batch", 1, 3])
        self.shape = [self.pick([2, 3, 4, 6]) for _ in range(self.pick([1, 2, 3, 3]))]
        self.tensors = [(self.g.input([self.batch, *self.shape]), [self.rows, *self.shape])]
        self.is_smooth = True
        self.mixes = self.random.random() < 0.25  # It may work along the first axis.

    @property
    def rows(self) -> int:
        return 1 if self.batch == 1 else 3

    def pick(self, choices: list) -> object:
        return choices[self.random.integers(len(choices))]

    def axis(self, shape: list[int]) -> int:
        return int(self.random.integers(0 if self.mixes or len(shape) < 2 else 1, len(shape)))

    def values(self, shape: list[int]) -> np.ndarray:
        return self.random.uniform(-1, 1, shape)

    def thinned(self, shape: list[int]) -> list[int]:
        sizes = [self.pick([1, size]) for size in shape]
        return sizes[self.random.integers(0 if self.mixes else 1, len(shape) + 1) :]

    def reduction(self, op: str, x: str, axes: list[int], keepdims: int = 1) -> str:
        if op == "ReduceSum" or self.g.opset >= 18:
            return getattr(self.g, op)(x, axes, keepdims=keepdims)
        return getattr(self.g, op)(x, axes=axes, keepdims=keepdims)

    def transpose(self, x: str, shape: list[int]) -> str:
        first = 0 if self.mixes else 1
        order = [*range(first), *(first + self.random.permutation(len(shape) - first))]
        return self.g.Transpose(x, perm=list(map(int, order)))

    def reshape(self, x: str, shape: list[int]) -> str:
        left, sizes = math.prod(shape[1:]), []
        for _ in range(self.pick([0, 1, 2, 3])):
            sizes.append(self.pick([size for size in range(1, left + 1) if left % size == 0]))
            left //= sizes[-1]
        return self.g.Reshape(x, [-1 if self.batch == "batch" else shape[0], *sizes, left])

    def through_rows(self, x: str, shape: list[int]) -> str:
        """As PyTorch's attention does, with the examples as the inner factor of an axis."""
        if len(shape) != 3:
            return ""
        rows = self.g.Reshape(self.g.Transpose(x, perm=[1, 0, 2]), [-1, shape[2]])
        y = self.g.Gemm(rows, self.values([5, shape[2]]), self.values([5]), transB=1)
        return self.g.Transpose(self.g.Reshape(y, [shape[1], -1, 5]), perm=[1, 0, 2])

    def slice(self, x: str, shape: list[int]) -> str:
        axis, step = self.axis(shape), self.pick([1, 1, 2, -1])
        start = int(self.random.integers(shape[axis]))
        return self.g.Slice(x, [start], [99 if step > 0 else -99], [axis], [step])

    def gather(self, x: str, shape: list[int]) -> str:
        axis = self.axis(shape)
        sizes = self.pick([[3], [2, 2]] + [[]] * (len(shape) > 2))
        return self.g.Gather(x, self.random.integers(-shape[axis], shape[axis], sizes), axis=axis)

    def concat(self, x: str, shape: list[int]) -> str:
        parts = [x, self.pick([name for name, own in self.tensors if own == shape])]
        if self.batch != "batch" and shape[0] == self.rows and self.random.random() < 0.5:
            parts.insert(0, np.repeat(self.values([1, *shape[1:]]), shape[0], axis=0))
        return self.g.Concat(*parts, axis=self.axis(shape))

    def pad(self, x: str, shape: list[int]) -> str:
        pads = np.zeros([2, len(shape)], np.int64)
        for axis in (self.axis(shape), self.axis(shape)):
            pads[:, axis] = self.random.integers(min(shape[axis], 3), size=2)
        return self.g.Pad(x, pads.ravel(), mode=self.pick(["constant", "reflect", "edge"]))

    def tile(self, x: str, shape: list[int]) -> str:
        return self.g.Tile(x, 1 + np.eye(len(shape), dtype=np.int64)[self.axis(shape)])

    def arithmetic(self, x: str, shape: list[int]) -> str:
        others = [name for name, own in self.tensors if own == shape]
        other = self.pick([self.pick(others), self.values(self.thinned(shape))])
        return getattr(self.g, self.pick(["Add", "Sub", "Mul"]))(
            *self.pick([(x, other), (other, x)])
        )

    def activation(self, x: str, shape: list[int]) -> str:
        op = self.pick(["Tanh", "Sigmoid", "Softplus", "Erf", "Relu", "HardSigmoid"])
        self.is_smooth &= op not in ("Relu", "HardSigmoid")
        return getattr(self.g, op)(x)

    def reduce(self, x: str, shape: list[int]) -> str:
        op = "Reduce" + self.pick(["Mean", "Sum", "Max", "L2", "LogSumExp"])
        self.is_smooth &= op not in ("ReduceMax", "ReduceL2")
        axes = sorted({self.axis(shape), self.axis(shape)})
        if len(shape) - len(axes) > 1 and self.random.random() < 0.3:
            return self.reduction(op, x, axes, keepdims=0)
        part = self.reduction(op, x, axes)
        return self.pick([self.g.Sub(x, self.g.Tanh(part)), self.g.Expand(part, self.g.Shape(x))])

    def softmax(self, x: str, shape: list[int]) -> str:
        return self.g.Softmax(x, axis=self.axis(shape))

    def layer_norm(self, x: str, shape: list[int]) -> str:
        axis = self.axis(shape)
        if self.g.opset < 17 or (axis == 0 and self.batch == "batch"):
            return ""
        scale, shift = self.values(shape[axis:]), self.values(shape[axis:])
        return self.g.LayerNormalization(x, scale, shift, axis=axis, epsilon=0.1)

    def matmul(self, x: str, shape: list[int]) -> str:
        if len(shape) > 2 and self.random.random() < 0.5:
            order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            scores = self.g.Mul(self.g.MatMul(x, self.g.Transpose(x, perm=order)), 0.3)
            return self.g.MatMul(self.pick([scores, self.g.Softmax(scores, axis=-1)]), x)
        return self.g.Add(self.g.MatMul(x, self.values([shape[-1], 4])), self.values([4]))

    def conv(self, x: str, shape: list[int]) -> str:
        rank = len(shape) - 2
        if not 1 <= rank <= 2:
            return ""
        if self.random.random() < 0.3:
            return self.g.ConvTranspose(
                x, self.values([shape[1], 2] + [2] * rank), strides=[2] * rank
            )
        padding = self.pick(["SAME_UPPER", "SAME_LOWER"])
        return self.g.Conv(x, self.values([3, shape[1]] + [2] * rank) / 2, auto_pad=padding)

    def resize(self, x: str, shape: list[int]) -> str:
        if len(shape) != 4:
            return ""
        return self.g.Resize(
            x,
            "",
            [1.0, 1.0, self.pick([1.0, 2.0]), self.pick([1.0, 3.0])],
            mode=self.pick(["nearest", "linear", "cubic"]),
            coordinate_transformation_mode=self.pick(["half_pixel", "asymmetric", "align_corners"]),
        )

    def write(self) -> dict[str, np.ndarray]:
        """Saves the file, and returns inputs for it."""
        steps: list[Callable[[str, list[int]], str]] = [self.transpose, self.reshape] * 2
        steps += [self.through_rows, self.slice, self.gather, self.concat, self.pad, self.tile]
        steps += [self.arithmetic, self.arithmetic, self.activation, self.reduce, self.softmax]
        steps += [self.layer_norm, self.matmul, self.conv, self.resize]
        x = self.values([3, *self.shape]).astype(np.float32)
        for _ in range(self.pick([3, 6, 10])):
            if name := self.pick(steps)(*self.tensors[-1]):
                self.g.save(self.file, name)
                shape = list(peer(self.file).run(None, {"x": x[: self.rows]})[0].shape)
                if len(shape) <= 5 and 0 < math.prod(shape) < 2000:
                    self.tensors.append((name, shape))
        self.g.save(self.file, self.g.Identity(self.tensors[-1][0]))
        return {"x": x[: self.rows] if self.mixes else x}


def check(seed: int) -> str:
    """What is wrong, if anything."""
    with tempfile.TemporaryDirectory() as folder:
        file, again = Path(folder) / "graph.onnx", Path(folder) / "again.onnx"
        writer = Writer(seed, file)
        inputs = writer.write()
        expected = run_peer(file, inputs)
        for device in ("auto", "ref"):
            if error_of(run(file, inputs, f"--device={device}"), expected) > 1e-4:
                return f"the outputs on {device}"
        if writer.mixes:
            return ""
        five = {"x": np.resize(inputs["x"], [5, *writer.shape])}
        if error_of([run(file, five)[0][:3]], expected) > 1e-4:
            return "another batch size"
        convolt("export", file, "--onnx", again)
        if error_of(run_peer(again, inputs), expected) > 1e-4:
            return "the export"
        return "the gradients" if writer.is_smooth and gradient_error(file) > 0.02 else ""


def outcome(seed: int) -> str:
    try:
        return check(seed)
    except Exception as error:
        return repr(error)


class RandomGraphs(unittest.TestCase):
    def test_outputs_gradients_and_exports(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            results = dict(enumerate(pool.map(outcome, range(COUNT))))
        faults = [f"seed {seed}: {fault}" for seed, fault in results.items() if fault]
        self.assertFalse(faults, "\n".join(["", *faults]))


if __name__ == "__main__":
    unittest.main()
