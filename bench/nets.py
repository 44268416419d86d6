"""The benchmark nets in PyTorch, layer for layer as in their model files if they have any."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Net:
    build: Callable[[], nn.Module]
    side: int
    gpu_batch: int
    cpu_batch: int
    half: bool = True  # On a GPU; otherwise float32 with TF32 allowed.
    folder: str | None = "models"  # Of NAME.yaml. Without one, Convolt gets an ONNX file.
    segments: bool = False  # It has a label for each pixel.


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


def normalized_conv(inputs: int, outputs: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    ]


def pair(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(*normalized_conv(inputs, outputs), *normalized_conv(outputs, outputs))


def odd_vgg() -> nn.Module:
    widths = [3, 45, 91, 181, 363]
    stages = [nn.Sequential(pair(i, o), nn.MaxPool2d(2)) for i, o in itertools.pairwise(widths)]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256, 512]
        self.down = nn.ModuleList(pair(i, o) for i, o in itertools.pairwise([3, *widths]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(pair(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 11, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for down in self.down[1:]:
            skips.append(down(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat([skips.pop(), grow(x)], 1))
        return self.head(x)


def from_timm(name: str) -> Net:
    return Net(partial(timm.create_model, name), side=224, gpu_batch=256, cpu_batch=8)


def imported(name: str) -> Net:
    return replace(from_timm(name), gpu_batch=128, folder=None)


NETS = {
    "lenet": Net(lenet, side=32, gpu_batch=1, cpu_batch=1, half=False),
    "small": Net(small, side=32, gpu_batch=128, cpu_batch=128),
    "speed": Net(speed, side=32, gpu_batch=2000, cpu_batch=128),
    "resnet50": Net(torchvision.models.resnet50, side=224, gpu_batch=256, cpu_batch=8),
    "mobilenet": Net(torchvision.models.mobilenet_v2, side=224, gpu_batch=256, cpu_batch=8),
    "efficientnet": from_timm("efficientnet_b0"),
    "mobilenet3": from_timm("mobilenetv3_small_100"),
    "convnext": from_timm("convnext_tiny"),
    "vit": from_timm("vit_small_patch16_224"),
    "unet": Net(UNet, side=256, gpu_batch=32, cpu_batch=2, segments=True),
    "odd_vgg": Net(odd_vgg, side=64, gpu_batch=192, cpu_batch=16, folder="bench"),
    "vovnet": imported("ese_vovnet19b_dw"),
    "rexnet": imported("rexnet_100"),
    "pvt": imported("pvt_v2_b1"),
}
