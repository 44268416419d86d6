"""Writes pytorch.safetensors: PyTorch's float64 outputs and gradients for single layers.

A case's tensors are CASE/OPERAND, and the metadata give its layers under CASE. The inputs are
coarse, so that every type holds them exactly. Needs torch and safetensors.
"""

import re
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as f

Shapes = dict[str, tuple[int, ...]]
NORM: Shapes = {"x": (2, 4, 3, 2), "weight": (4,), "bias": (4,)}
STATISTICS: Shapes = {"running_mean": (4,), "running_var": (4,)}


def attention(x: Tensor, *parameters: Tensor) -> Tensor:
    tokens = x.permute(2, 0, 1)
    mixed, _ = f.multi_head_attention_forward(
        *(tokens, tokens, tokens, x.shape[1], 2, parameters[0], parameters[1]),
        *(None, None, False, 0.0, parameters[2], parameters[3]),
    )
    return mixed.permute(1, 2, 0)


# The function takes the operands in order. A name that starts with "train" is run in training.
CASES: dict[str, tuple[str, Shapes, Callable[..., Tensor]]] = {
    "conv1d": (
        "conv: {channels: 4, kernel: 3, dilation: 2, groups: 2, padding: [[1, 2]]}",
        {"x": (2, 4, 9), "weight": (4, 2, 3), "bias": (4,)},
        lambda x, w, b: f.conv1d(f.pad(x, (1, 2)), w, b, dilation=2, groups=2),
    ),
    "depthwise": (
        "conv: {channels: 8, kernel: 3, stride: 2, groups: 8, padding: same, bias: false}",
        {"x": (2, 8, 4, 5), "weight": (8, 1, 3, 3)},
        lambda x, w: f.conv2d(f.pad(x, (1, 1, 0, 1)), w, stride=2, groups=8),
    ),
    "conv3d": (
        "conv: {channels: 3, kernel: [2, 3, 2], stride: [1, 2, 1], padding: [0, 1, 1]}",
        {"x": (2, 2, 3, 4, 3), "weight": (3, 2, 2, 3, 2), "bias": (3,)},
        lambda x, w, b: f.conv3d(x, w, b, stride=(1, 2, 1), padding=(0, 1, 1)),
    ),
    "conv_relu_pool": (
        "conv: {channels: 8, kernel: 5, padding: 2}, relu, max_pool: {kernel: 2}",
        {"x": (2, 3, 6, 6), "weight": (8, 3, 5, 5), "bias": (8,)},
        lambda x, w, b: f.max_pool2d(f.conv2d(x, w, b, padding=2).relu(), 2),
    ),
    "conv_transpose": (
        "conv_transpose: {channels: 6, kernel: 3, stride: 2, padding: 1, output_padding: [1, 0],"
        " groups: 2}",
        {"x": (2, 4, 3, 2), "weight": (4, 3, 3, 3), "bias": (6,)},
        lambda x, w, b: f.conv_transpose2d(x, w, b, 2, 1, (1, 0), 2),
    ),
    "max_pool3d": (
        "max_pool: {kernel: 2, stride: [1, 2, 2], padding: 1, dilation: [1, 2, 1], ceil: true}",
        {"x": (1, 3, 3, 4, 5)},
        lambda x: f.max_pool3d(x, 2, (1, 2, 2), 1, (1, 2, 1), ceil_mode=True),
    ),
    "avg_pool": (
        "avg_pool: {kernel: 3, stride: 2, padding: 1, ceil: true, count_padding: false}",
        {"x": (2, 3, 4, 6)},
        lambda x: f.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
    ),
    "softmax": ("softmax: {axis: -1}", {"x": (2, 3, 2, 5)}, lambda x: x.softmax(-1)),
    "log_softmax": ("log_softmax: {axis: 0}", {"x": (3, 2, 4)}, lambda x: x.log_softmax(0)),
    "gelu": ("gelu", {"x": (2, 3, 7)}, f.gelu),
    "tanh": ("tanh", {"x": (2, 3, 7)}, torch.tanh),
    "scale": ("scale: {factor: -0.3}", {"x": (2, 3, 2)}, lambda x: -0.3 * x),
    "flatten": ("flatten", {"x": (2, 3, 2, 2)}, lambda x: x.flatten(1)),
    "linear": (
        "linear: {features: 3}",
        {"x": (4, 5), "weight": (3, 5), "bias": (3,)},
        f.linear,
    ),
    "batch_norm": (
        "batch_norm",
        NORM | STATISTICS,
        lambda x, w, b, mean, variance: f.batch_norm(x, mean, variance, w, b),
    ),
    "train_batch_norm": (
        "batch_norm",
        NORM | STATISTICS,
        lambda x, w, b, mean, variance: f.batch_norm(x, mean, variance, w, b, training=True),
    ),
    "group_norm": ("group_norm: {groups: 2}", NORM, lambda x, w, b: f.group_norm(x, 2, w, b)),
    "nearest": (
        "upsample: {scale: [2, 3]}",
        {"x": (1, 3, 2, 2)},
        lambda x: f.interpolate(x, scale_factor=(2, 3)),
    ),
    "bilinear": (
        "upsample: {scale: [3, 2], mode: linear}",
        {"x": (1, 2, 3, 3)},
        lambda x: f.interpolate(x, scale_factor=(3, 2), mode="bilinear"),
    ),
    "add": ("add", dict.fromkeys(["x0", "x1", "x2"], (2, 3, 2)), lambda a, b, c: a + b + c),
    "mul": ("mul", {"x0": (2, 3, 2, 4), "x1": (2, 3, 1, 1)}, torch.mul),
    "concat": ("concat", {"x0": (2, 3, 2), "x1": (2, 2, 2)}, lambda a, b: torch.cat([a, b], 1)),
    "pixel_shuffle": ("pixel_shuffle", {"x": (2, 8, 2, 3)}, lambda x: f.pixel_shuffle(x, 2)),
    "hardswish": ("scale: {factor: 4}, hardswish", {"x": (2, 9, 7)}, lambda x: f.hardswish(4 * x)),
    "hardsigmoid": ("hardsigmoid", {"x": (2, 3, 7)}, lambda x: f.relu6(x + 3) / 6),
    "mish": ("scale: {factor: 4}, mish", {"x": (2, 3, 7)}, lambda x: f.mish(4 * x)),
    "gelu_tanh": (
        "gelu: {approximate: tanh}",
        {"x": (2, 3, 7)},
        lambda x: f.gelu(x, approximate="tanh"),
    ),
    "prelu": ("prelu", {"x": (2, 3, 7), "weight": (1,)}, f.prelu),
    "prelu_by_channel": ("prelu: {per_channel: true}", {"x": (2, 3, 7), "weight": (3,)}, f.prelu),
    "layer_norm": (
        "layer_norm",
        NORM,
        lambda x, w, b: f.layer_norm(x.movedim(1, -1), (4,), w, b).movedim(-1, 1),
    ),
    "layer_scale": ("layer_scale", {"x": (2, 3, 5), "weight": (3,)}, lambda x, w: x * w[:, None]),
    "linear_by_position": (
        "linear: {features: 3, per_position: true}",
        {"x": (2, 5, 2, 3), "weight": (3, 5), "bias": (3,)},
        lambda x, w, b: f.linear(x.movedim(1, -1), w, b).movedim(-1, 1),
    ),
    "attention": (
        "attention: {heads: 2}",
        {
            "x": (2, 4, 5),
            "qkv.weight": (12, 4),
            "qkv.bias": (12,),
            "proj.weight": (4, 4),
            "proj.bias": (4,),
        },
        attention,
    ),
    "class_token": (
        "class_token",
        {"x": (2, 3, 4), "weight": (1, 1, 3)},
        lambda x, w: torch.cat([w.mT.expand(2, -1, -1), x], 2),
    ),
    "position_embedding": (
        "position_embedding",
        {"x": (2, 3, 4), "weight": (1, 4, 3)},
        lambda x, w: x + w.mT,
    ),
    "pad": (
        "pad: {padding: [[1, 0], [2, 3]], value: 0.5}",
        {"x": (1, 2, 3, 2)},
        lambda x: f.pad(x, (2, 3, 1, 0), value=0.5),
    ),
    "pad_reflect": (
        "pad: {padding: [2, 1], mode: reflect}",
        {"x": (1, 2, 3, 2)},
        lambda x: f.pad(x, (1, 1, 2, 2), "reflect"),
    ),
    "pad_replicate": (
        "pad: {padding: [[3, 1]], mode: replicate}",
        {"x": (2, 2, 3)},
        lambda x: f.pad(x, (3, 1), "replicate"),
    ),
    "resize_nearest": (
        "resize: {size: [3, 10]}",
        {"x": (1, 2, 7, 4)},
        lambda x: f.interpolate(x, (3, 10)),
    ),
    "resize_by_factor": (
        "resize: {scale: 1.7, mode: linear}",
        {"x": (1, 2, 4, 3)},
        lambda x: f.interpolate(x, scale_factor=1.7, mode="bilinear"),
    ),
    "resize_corners": (
        "resize: {size: [5, 2], mode: linear, align_corners: true}",
        {"x": (1, 2, 3, 4)},
        lambda x: f.interpolate(x, (5, 2), mode="bilinear", align_corners=True),
    ),
    "resize_cubic": (
        "resize: {size: [7, 3], mode: cubic}",
        {"x": (1, 2, 4, 5)},
        lambda x: f.interpolate(x, (7, 3), mode="bicubic"),
    ),
    "resize_to_own_size": (
        "resize: {scale: 1.1, mode: linear}",
        {"x": (1, 2, 5, 8)},
        lambda x: f.interpolate(x, scale_factor=1.1, mode="bilinear"),
    ),
    "resize_to_twice_the_size": (
        "resize: {scale: 2.04}",
        {"x": (1, 1, 20, 3)},
        lambda x: f.interpolate(x, scale_factor=2.04),
    ),
}


def coarse(shape: tuple[int, ...], steps: int) -> Tensor:
    return torch.randint(-steps, steps + 1, shape).double() / steps


def run_case(name: str) -> dict[str, Tensor]:
    _, shapes, function = CASES[name]
    # Where a maximum follows a sum, even the sum has to be exact.
    steps = 2 if name == "conv_relu_pool" else 16
    given = {operand: coarse(shape, steps) for operand, shape in shapes.items()}
    if "running_var" in given:
        given["running_var"] = given["running_var"].abs() + 0.5
    live = {
        key: value.clone().requires_grad_(key not in STATISTICS) for key, value in given.items()
    }
    y = function(*live.values())
    dy = coarse(y.shape, 16)
    y.backward(dy)
    results = {f"new_{key}": live[key] for key in live if key in STATISTICS}
    for key, value in live.items():
        if value.grad is not None:
            results[re.sub(r"\w+$", r"d\g<0>", key)] = value.grad
    return given | results | {"y": y.detach(), "dy": dy}


if __name__ == "__main__":
    torch.manual_seed(0)
    tensors = {
        f"{name}/{operand}": value.clone().contiguous()
        for name in CASES
        for operand, value in run_case(name).items()
    }
    layers = {name: case[0] for name, case in CASES.items()}
    save_file(tensors, Path(__file__).with_name("pytorch.safetensors"), layers)
