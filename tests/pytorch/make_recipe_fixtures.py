"""Writes fixtures/recipes.safetensors: ten steps of PyTorch with each optimizer, schedule and loss.

The net matches fixtures/recipes.yaml, and has no kink, so rounding can't change a gradient's
course. The file holds the batches (`inputs`, `labels`, `targets`), the state before (`start/NAME`),
and for each recipe its `RECIPE/losses` and the state after (`RECIPE/NAME`). Its metadata has each
recipe's `train` keys under `train/RECIPE`. Needs torch and safetensors.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import SGD, AdamW, Optimizer, lr_scheduler
from torch.optim.lr_scheduler import LRScheduler

STEPS = 10  # Five epochs of two.
BATCH = 6
CLASSES = 3

Named = dict[str, nn.Parameter]


def build() -> nn.Module:
    """Of the two inner matrices, the first is wide and the second tall."""
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), nn.Tanh()),
        *(nn.Conv2d(4, 6, 3, bias=False), nn.BatchNorm2d(6), nn.GELU()),
        *(nn.Conv2d(6, 12, 1), nn.Tanh(), nn.Flatten(), nn.Linear(48, CLASSES)),
    )


def orthogonalized(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    x = matrix.to(dtype)
    x = x / (x.norm() + 1e-7)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    return x.float()


class Muon(SGD):
    """SGD's Nesterov step at a rate of 1 gives the direction, which is then taken back."""

    def __init__(self, weights: Iterable[nn.Parameter], rate: float, dtype: torch.dtype) -> None:
        self.weights = list(weights)
        self.rate = rate
        self.dtype = dtype
        super().__init__(self.weights, lr=1, momentum=0.6, nesterov=True)
        self.register_step_pre_hook(lambda *_: self.clear_weights())
        self.register_step_post_hook(lambda *_: self.move_weights())

    def clear_weights(self) -> None:
        self.before = [weight.detach().clone() for weight in self.weights]
        for weight in self.weights:
            weight.data.zero_()

    def move_weights(self) -> None:
        for weight, before in zip(self.weights, self.before, strict=True):
            direction = orthogonalized(-weight.data.flatten(1), self.dtype).view_as(weight)
            weight.data = before * len(before) ** 0.5 / before.norm() - self.rate * direction


def sgd(named: Named) -> list[Optimizer]:
    return [SGD(named.values(), lr=0.1, momentum=0.9)]


def muon(named: Named, dtype: torch.dtype = torch.float32) -> list[Optimizer]:
    inner = [named.pop("2.weight"), named.pop("5.weight")]
    return [Muon(inner, 0.1, dtype), SGD(named.values(), lr=0.1, momentum=0.6, nesterov=True)]


def grouped(named: Named) -> list[Optimizer]:
    for name in ("0.weight", "0.bias", "3.weight"):
        named.pop(name).requires_grad_(False)
    head = AdamW([named.pop("8.weight"), named.pop("8.bias")], lr=0.02, weight_decay=0.05)
    biases = SGD([named.pop("3.bias"), named.pop("5.bias")], lr=0.3, momentum=0.5)
    return [biases, head, SGD(named.values(), lr=0.1, momentum=0.9, weight_decay=0.05)]


def warm_cosine(optimizer: Optimizer) -> LRScheduler:
    rise = lr_scheduler.LambdaLR(optimizer, lambda step: step / 3)
    fall = lr_scheduler.CosineAnnealingLR(optimizer, STEPS - 3)
    return lr_scheduler.SequentialLR(optimizer, [rise, fall], [3])


def one_hot_bce(logits: Tensor, labels: Tensor) -> Tensor:
    targets = functional.one_hot(labels, CLASSES).float()
    return functional.binary_cross_entropy_with_logits(logits, targets)


@dataclass
class Recipe:
    keys: str
    optimizers: Callable[[Named], list[Optimizer]] = sgd
    schedule: Callable[[Optimizer], LRScheduler] | None = None  # Of the first optimizer.
    loss: Callable[[Tensor, Tensor], Tensor] = functional.cross_entropy
    clip_norm: float = float("inf")
    accumulate: int = 1
    divisor: Callable[[Tensor], Tensor | int] = len  # What turns these answers' sum into a mean.


PLAIN = "lr: 0.1, momentum: 0.9"
MUON = "optimizer: muon, lr: 0.1, momentum: 0.6, nesterov: true"
CLASS_WEIGHTS = torch.tensor([0.5, 0, 3])
weighted_loss = partial(functional.cross_entropy, weight=CLASS_WEIGHTS, label_smoothing=0.2)

# A name that ends in `_targets` is trained on the targets, and any other on the labels.
RECIPES = {
    "sgd": Recipe("lr: 0.1", lambda named: [SGD(named.values(), lr=0.1)]),
    "nesterov": Recipe(
        f"{PLAIN}, nesterov: true, weight_decay: 0.02",
        lambda named: [SGD(named.values(), 0.1, 0.9, weight_decay=0.02, nesterov=True)],
    ),
    "adamw": Recipe(
        "optimizer: adamw, lr: 0.02, betas: [0.8, 0.99], eps: 1e-4, weight_decay: 0.3",
        lambda named: [AdamW(named.values(), 0.02, (0.8, 0.99), 1e-4, weight_decay=0.3)],
    ),
    "muon": Recipe(MUON, muon),
    "muon_bf16": Recipe(MUON, partial(muon, dtype=torch.bfloat16)),
    "linear": Recipe(
        f"{PLAIN}, schedule: linear", schedule=lambda o: lr_scheduler.LinearLR(o, 1, 0, STEPS)
    ),
    "warm_cosine": Recipe(f"{PLAIN}, schedule: cosine, warmup: 0.3", schedule=warm_cosine),
    "step": Recipe(
        f"{PLAIN}, schedule: step, gamma: 0.3, milestones: [1, 4]",
        schedule=lambda o: lr_scheduler.MultiStepLR(o, [2, 8], 0.3),
    ),
    "smoothing": Recipe(
        f"{PLAIN}, label_smoothing: 0.2",
        loss=partial(functional.cross_entropy, label_smoothing=0.2),
    ),
    "class_weights": Recipe(
        f"{PLAIN}, label_smoothing: 0.2, class_weights: [0.5, 0, 3]", loss=weighted_loss
    ),
    "mse_targets": Recipe(f"{PLAIN}, loss: mse", loss=functional.mse_loss),
    "bce_targets": Recipe(f"{PLAIN}, loss: bce", loss=functional.binary_cross_entropy_with_logits),
    "bce": Recipe(f"{PLAIN}, loss: bce", loss=one_hot_bce),
    "clipped": Recipe(f"{PLAIN}, clip_norm: 0.9, loss_scale: 256", clip_norm=0.9),
    "accumulated": Recipe(
        "optimizer: adamw, lr: 0.02, accumulate: 4, clip_norm: 0.3, loss_scale: {grow_every: 1}",
        lambda named: [AdamW(named.values(), lr=0.02, weight_decay=0)],
        clip_norm=0.3,
        accumulate=4,
    ),
    "accumulated_class_weights": Recipe(
        f"{PLAIN}, label_smoothing: 0.2, class_weights: [0.5, 0, 3], accumulate: 4",
        loss=weighted_loss,
        accumulate=4,
        divisor=lambda labels: CLASS_WEIGHTS[labels].sum(),
    ),
    "groups": Recipe(
        f"{PLAIN}, weight_decay: 0.05, groups: ["
        "{kind: [bias, norm_bias], match: ['3', '5.*'], lr: 0.3, momentum: 0.5, weight_decay: 0,"
        " schedule: linear, epochs: 3}, {match: '8', optimizer: adamw, lr: 0.02},"
        " {match: '0', frozen: true}, {kind: norm_weight, frozen: true}]",
        grouped,
        lambda o: lr_scheduler.LinearLR(o, 1, 0, 6),
    ),
}


def state(net: nn.Module, prefix: str) -> dict[str, Tensor]:
    tensors = net.state_dict().items()
    return {f"{prefix}/{name}": x.clone() for name, x in tensors if x.is_floating_point()}


def train(net: nn.Module, recipe: Recipe, inputs: Tensor, answers: Tensor) -> Tensor:
    optimizers = recipe.optimizers(dict(net.named_parameters()))
    schedule = recipe.schedule(optimizers[0]) if recipe.schedule else None
    batches = list(zip(inputs.split(BATCH), answers.split(BATCH), strict=True))
    losses = []
    for first in range(0, STEPS, recipe.accumulate):
        together = batches[first : first + recipe.accumulate]
        divisor = recipe.divisor(torch.cat([y for _, y in together]))
        net.zero_grad()
        for x, y in together:
            loss = recipe.loss(net(x), y)
            summed = loss * recipe.divisor(y)
            torch.autograd.backward(summed / divisor)
            losses.append(loss.detach())
        nn.utils.clip_grad_norm_(net.parameters(), recipe.clip_norm)
        for optimizer in optimizers:
            optimizer.step()
        if schedule:
            schedule.step()
    return torch.stack(losses)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    inputs = torch.randn(STEPS * BATCH, 2, 4, 4)
    labels = torch.randint(CLASSES, (STEPS * BATCH,))
    targets = torch.rand(STEPS * BATCH, CLASSES)
    start = build()
    tensors = {"inputs": inputs, "labels": labels.int(), "targets": targets} | state(start, "start")
    metadata = {"torch": str(torch.__version__)}
    for name, recipe in RECIPES.items():
        net = build()
        net.load_state_dict(start.state_dict())
        answers = targets if name.endswith("_targets") else labels
        tensors[f"{name}/losses"] = train(net, recipe, inputs, answers)
        tensors |= state(net, name)
        metadata[f"train/{name}"] = recipe.keys
    save_file(tensors, Path(__file__).parent / "fixtures" / "recipes.safetensors", metadata)


if __name__ == "__main__":
    main()
