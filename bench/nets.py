"""The benchmark nets in PyTorch, layer for layer as in models/NAME.yaml."""

from collections.abc import Callable
from dataclasses import dataclass

import torchvision
from torch import nn


@dataclass(frozen=True)
class Net:
    build: Callable[[], nn.Module]
    side: int
    gpu_batch: int
    cpu_batch: int
    half: bool = True  # On a GPU; otherwise float32 with TF32 allowed.


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 120), nn.Tanh(), nn.Linear(120, 84), nn.Tanh()),
        nn.Linear(84, 10),
    )


def small() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(
        *(*block(3, 32), *block(32, 64), *block(64, 128)),
        *(nn.Flatten(), nn.Dropout(0.5), nn.Linear(2048, 256), nn.ReLU(), nn.Linear(256, 10)),
    )


def speed() -> nn.Module:
    def group(inputs: int, outputs: int) -> list[nn.Module]:
        return [
            *(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.MaxPool2d(2)),
            *(nn.BatchNorm2d(outputs), nn.GELU()),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            *(nn.BatchNorm2d(outputs), nn.GELU()),
        ]

    return nn.Sequential(
        *(nn.Conv2d(3, 24, 2), nn.GELU()),
        *(*group(24, 64), *group(64, 256), *group(256, 256)),
        *(nn.MaxPool2d(3), nn.Flatten(), nn.Linear(256, 10, bias=False)),
    )


NETS = {
    "lenet": Net(lenet, side=32, gpu_batch=1, cpu_batch=1, half=False),
    "small": Net(small, side=32, gpu_batch=128, cpu_batch=128),
    "speed": Net(speed, side=32, gpu_batch=2000, cpu_batch=128),
    "resnet50": Net(torchvision.models.resnet50, side=224, gpu_batch=256, cpu_batch=8),
    "mobilenet": Net(torchvision.models.mobilenet_v2, side=224, gpu_batch=256, cpu_batch=8),
}
