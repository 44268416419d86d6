"""Runs ONNX files through the command and through ONNX Runtime, and makes small ones."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Arrays = Mapping[str, np.ndarray]
IMAGENET = ["--set", "data.mean=[0.485,0.456,0.406]", "--set", "data.std=[0.229,0.224,0.225]"]

onnxruntime.set_default_logger_severity(4)


class Refused(Exception):
    """The command ended with the status for bad input."""


def convolt(*arguments: object) -> dict[str, Any]:
    """The command's JSON."""
    command = [os.environ["CONVOLT_COMMAND"], *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode == 2:
        raise Refused(result.stderr)
    if result.returncode != 0:
        raise RuntimeError(f"status {result.returncode}: {result.stderr}")
    return json.loads(result.stdout)


def run(model: Path, inputs: Arrays, *options: object) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for index, (name, values) in enumerate(inputs.items()):
            np.save(f"{folder}/input-{index}.npy", values)
            files.append(f"{name}={folder}/input-{index}.npy")
        result = convolt("run", model, *files, f"--out={folder}/out", "--precision=f32", *options)
        return [np.load(file) for file in result["files"]]


def peer(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def run_peer(model: Path, inputs: Arrays) -> list[np.ndarray]:
    """A file with a batch of 1 gets one example at a time."""
    session = peer(model)
    count = len(next(iter(inputs.values())))
    if session.get_inputs()[0].shape[0] != 1 or count == 1:
        return list(session.run(None, inputs))
    runs = [session.run(None, {k: v[i : i + 1] for k, v in inputs.items()}) for i in range(count)]
    return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def error_of(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The largest difference, as a share of the largest expected value of its output."""
    errors = []
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape, f"{ours.shape} should be {theirs.shape}"
        difference = np.abs(ours.astype(np.float64) - theirs).max()
        errors.append(difference / max(np.abs(theirs.astype(np.float64)).max(), 1e-6))
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


class Graph:
    """Writes a graph: `g.Relu(g.Add(x, [1.0]))`. Whatever is no name becomes an initializer."""

    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def input(self, shape: Sequence[int | str], name: str = "x") -> str:
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def constant(self, values: object, name: str = "") -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = name or f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(*inputs: object, outputs: int = 1, **attributes: object) -> str | list[str]:
            read = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            name = f"{op.lower()}{len(self.nodes)}"
            made = [f"{name}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, read, made, name, **attributes))
            return made[0] if outputs == 1 else made

        return add

    def model(self, *outputs: str) -> onnx.ModelProto:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        )

    def save(self, file: Path, *outputs: str) -> Path:
        onnx.save(self.model(*outputs), file)
        return file
