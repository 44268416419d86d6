"""Writes fixtures/NET.safetensors: what three SGD steps of PyTorch do to each net.

The nets and the recipe match fixtures/NET.yaml. A file holds the batches (`inputs`, `labels`),
their `losses`, and the state before and after (`start/NAME`, `end/NAME`).
Needs torch and safetensors.
"""

import itertools
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

STEPS = 3
BATCH = 4
CLASSES = 5

# A gradient jumps where an activation bends or a maximum changes hands. A run that comes nearer
# to such a point than this could go either way with another order of rounding, so it is not used.
MARGIN = 2e-5


class Residual(nn.Module):
    def __init__(self, branch: list[nn.Module], shortcut: list[nn.Module]) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)
        self.shortcut = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.branch(x) + self.shortcut(x)
        return total


def sequence(*layers: nn.Module | tuple[str, nn.Module]) -> nn.Module:
    """A layer without a name is known by its position, as in a model file."""
    named = (x if isinstance(x, tuple) else (str(i), x) for i, x in enumerate(layers))
    return nn.Sequential(OrderedDict(named))


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    norm = nn.BatchNorm2d(outputs)
    nn.init.uniform_(norm.weight, 0.5, 2.5)
    nn.init.uniform_(norm.bias, -1, 1)
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, norm]


def plain() -> nn.Module:
    return sequence(
        *(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 24, 3, padding=1), nn.Tanh(), nn.AvgPool2d(3, 2, 1)),
        *(nn.Flatten(), nn.Linear(216, 20), nn.GELU(), nn.Linear(20, CLASSES)),
    )


def residual() -> nn.Module:
    return sequence(
        *(*conv_norm(3, 16, 5), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(Residual([*conv_norm(16, 16, 3), nn.ReLU(), *conv_norm(16, 16, 3)], []), nn.ReLU()),
        *(Residual(conv_norm(16, 24, 3, 2), conv_norm(16, 24, 1, 2)), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), ("head", nn.Linear(24, CLASSES))),
    )


def depthwise() -> nn.Module:
    branch = [
        *(*conv_norm(8, 40, 1), nn.ReLU6()),
        *(*conv_norm(40, 40, 3, groups=40), nn.ReLU6()),
        *conv_norm(40, 8, 1),
    ]
    return sequence(
        *(nn.Conv2d(3, 8, 3, 2, 1), nn.SiLU(), Residual(branch, [])),
        ("shrink", nn.Conv2d(8, 8, 3, 2, 1, groups=8)),
        *(("mix", nn.Conv2d(8, 16, 1, groups=2)), nn.LeakyReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), ("head", nn.Linear(16, CLASSES))),
    )


def distance_to_a_jump(layer: nn.Module, x: Tensor) -> float:
    if isinstance(layer, nn.ReLU | nn.LeakyReLU):
        return float(x.abs().min())
    if isinstance(layer, nn.ReLU6):
        return float(torch.minimum(x.abs(), (x - 6).abs()).min())
    if isinstance(layer, nn.MaxPool2d):
        planes = x.flatten(0, 1).unsqueeze(1)
        windows = functional.unfold(planes, layer.kernel_size, 1, layer.padding, layer.stride)
        best, second = windows.topk(2, dim=1).values.unbind(1)
        # A relu comes before each pool, and stops the gradient of a tie among zeros.
        return float((best - second)[best > 0].min())
    return float("inf")


def state(net: nn.Module, prefix: str) -> dict[str, Tensor]:
    tensors = net.state_dict().items()
    return {prefix + name: x.clone() for name, x in tensors if x.is_floating_point()}


def train(net: nn.Module, side: int) -> dict[str, Tensor] | None:
    """The fixture, unless the run comes within the margin of a jump."""
    distances: list[float] = []
    for layer in net.modules():
        layer.register_forward_pre_hook(
            lambda module, args: distances.append(distance_to_a_jump(module, args[0].detach()))
        )
    inputs = torch.randn(STEPS * BATCH, 3, side, side)
    labels = torch.randint(CLASSES, (STEPS * BATCH,))
    start = state(net, "start/")
    optimizer = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9, weight_decay=0.01)
    losses = []
    for x, y in zip(inputs.split(BATCH), labels.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = functional.cross_entropy(net(x), y)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    if min(distances) < MARGIN:
        return None
    batches = {"inputs": inputs, "labels": labels.int(), "losses": torch.stack(losses)}
    return batches | start | state(net, "end/")


def write_fixture(build: Callable[[], nn.Module], side: int) -> None:
    for seed in itertools.count():
        torch.manual_seed(seed)
        if fixture := train(build(), side):
            path = Path(__file__).parent / "fixtures" / f"{build.__name__}.safetensors"
            save_file(fixture, path, {"torch": str(torch.__version__), "seed": str(seed)})
            return


if __name__ == "__main__":
    torch.set_num_threads(1)
    write_fixture(plain, 14)
    write_fixture(residual, 15)
    write_fixture(depthwise, 14)
