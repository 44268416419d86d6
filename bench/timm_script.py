#!/usr/bin/env python3
"""Fine-tunes a timm model in plain PyTorch, by the recipe of a run of Convolt's.

It does the work of `convolt train`: it scores the validation split and saves after each epoch, and
scores the test split in the end. The last line that it prints is the test accuracy.
"""

import argparse
import math
import os
from pathlib import Path

import timm
import torch
import yaml
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2


def loader(options: argparse.Namespace, model: dict, split: str) -> DataLoader:
    side, data, recipe = model["input"][1], model["data"], model["train"]
    filters = v2.InterpolationMode
    kind = filters.BICUBIC if data.get("interpolation") == "bicubic" else filters.BILINEAR
    steps = [v2.Resize(int(side / data["crop"]), kind), v2.CenterCrop(side)]
    if split == "train":
        shift = recipe["augment"]["shift"]
        steps += [v2.RandomCrop(side, shift, padding_mode="reflect"), v2.RandomHorizontalFlip()]
    return DataLoader(
        ImageFolder(options.data / split, v2.Compose([*steps, v2.PILToTensor()])),
        recipe["batch"],
        shuffle=split == "train",
        num_workers=options.workers,
        persistent_workers=options.workers > 0,
        pin_memory=options.device == "cuda",
    )


class Normalized(nn.Module):
    """Takes 8-bit pixels, which are cheaper to bring from the workers than floats."""

    def __init__(self, net: nn.Module, data: dict) -> None:
        super().__init__()
        self.net = net
        self.mean = nn.Buffer(255 * torch.tensor(data["mean"]).view(-1, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(data["std"]).view(-1, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x = (pixels.to(self.mean.device, non_blocking=True) - self.mean) / self.std
        with torch.autocast(x.device.type, torch.float16, enabled=x.is_cuda):
            logits: torch.Tensor = self.net(x.contiguous(memory_format=torch.channels_last))
        return logits.float()


@torch.no_grad()
def accuracy(net: nn.Module, batches: DataLoader) -> float:
    net.eval()
    right = sum(int((net(x).argmax(1).cpu() == y).sum()) for x, y in batches)
    return right / len(batches.dataset)


def pretrained(options: argparse.Namespace, model: dict) -> nn.Module:
    name = yaml.safe_load((options.weights / "config.json").read_text())["architecture"]
    sizes = {"img_size": model["input"][1]} if name.startswith("vit") else {}
    overlay = {"state_dict": load_file(options.weights / "model.safetensors")}
    net = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **sizes)
    net.reset_classifier(len(model["classes"]))
    for values in net.get_classifier().parameters():
        nn.init.zeros_(values)
    return Normalized(net, model["data"]).to(options.device, memory_format=torch.channels_last)


def train(options: argparse.Namespace, model: dict) -> float:
    torch.backends.cudnn.benchmark = True
    recipe, net = model["train"], pretrained(options, model)
    batches, validation = loader(options, model, "train"), loader(options, model, "validation")
    total = recipe["epochs"] * len(batches)
    rise = max(1, recipe["warmup"] * total)
    optimizer = torch.optim.AdamW(net.parameters(), recipe["lr"], weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min(1, (i + 1) / rise) * (1 + math.cos(math.pi * i / total)) / 2
    )
    scaler = torch.amp.GradScaler(options.device, enabled=options.device == "cuda")
    loss = nn.CrossEntropyLoss(label_smoothing=recipe["label_smoothing"])
    for epoch in range(recipe["epochs"]):
        net.train()
        for x, y in batches:
            optimizer.zero_grad()
            scaler.scale(loss(net(x), y.to(options.device, non_blocking=True))).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
        print(f"epoch {epoch + 1}: validation accuracy {accuracy(net, validation):.4f}")
        torch.save([net.state_dict(), optimizer.state_dict()], options.run / "timm.pt")
    return accuracy(net, loader(options, model, "test"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("weights", type=Path, help="a folder with config.json and the weights")
    parser.add_argument("data", type=Path, help="a folder with train, validation and test")
    parser.add_argument("run", type=Path, help="the run folder with the recipe")
    parser.add_argument("--workers", type=int, default=min(8, len(os.sched_getaffinity(0)) // 2))
    options = parser.parse_args()
    print(train(options, yaml.safe_load((options.run / "model.yaml").read_text())))


if __name__ == "__main__":
    main()
