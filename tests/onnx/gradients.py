"""Holds the gradients of an imported graph to finite differences of its outputs."""

import ctypes
from pathlib import Path

import numpy as np
from convolt_ctypes import Handle, OperandInfo, Tensor, call
from harness import peer


def array_from(function: str, *arguments: object) -> np.ndarray:
    return np.array(np.from_dlpack(Tensor(function, *arguments)))


def gradient_error(file: Path, step: float = 1e-3) -> float:
    """Along one random direction for the input and one for all parameters: the larger error."""
    random = np.random.default_rng(0)
    network = Handle(
        "network_create", Handle("model_load", file), Handle("device_open", "cpu", 0), 0
    )
    infos, count = (OperandInfo * 1000)(), ctypes.c_int()
    shape = peer(file).get_inputs()[0].shape[1:]
    x = random.standard_normal([2, *shape], np.float32)
    if len(shape) == 3 and shape[0] > 4 >= shape[2]:  # That is taken for channels last.
        x = x.transpose(0, 3, 1, 2).copy()
    y = array_from("network_forward", network, Tensor.of(x))
    dy = random.standard_normal(y.shape, np.float32)
    call("network_backward_from", network, Tensor.of(dy))

    call("network_parameters", network, infos, len(infos), ctypes.byref(count))
    names = [info.name for info in infos[: count.value] if b"running_" not in info.name]
    values = {name: array_from("network_get_parameter", network, name) for name in names}
    gradients = {name: array_from("network_get_gradient", network, name) for name in names}
    values[b""], gradients[b""] = x, array_from("network_input_gradient", network)

    def loss(moves: dict[bytes, np.ndarray], distance: float) -> float:
        moved = {name: values[name] + distance * moves.get(name, 0) for name in values}
        for name in names:
            call("network_set_parameter", network, name, Tensor.of(moved[name]))
        outputs = array_from("network_forward", network, Tensor.of(moved[b""]))
        return float(np.sum(outputs.astype(np.float64) * dy))

    errors = []
    for group in filter(None, [[b""], names]):
        moves = {name: random.standard_normal(values[name].shape, np.float32) for name in group}
        terms = np.concatenate([(gradients[name] * moves[name]).ravel() for name in group])
        slope = (loss(moves, step) - loss(moves, -step)) / (2 * step)
        noise = 1e-5 / step * float(np.linalg.norm(y * dy)) + 1e-6
        errors.append(abs(slope - terms.sum()) / (np.linalg.norm(terms) + abs(slope) + noise))
    return float(max(errors))
