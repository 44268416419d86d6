"""Usage: check_timm.py [PHOTO...]

Holds the hub's models to timm, which must be installed. CONVOLT_COMMAND names the command.

With photos, it downloads seven models and compares their probabilities with those of timm's own
pipeline, also at another input size and for grey input. Without photos, it compares every known
architecture with timm's on random weights.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file

PUBLISHED = [
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "mobilenetv2_100.ra_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "efficientnet_b0.ra_in1k",
    "convnext_atto.d2_in1k",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
]
MOST_PARAMETERS = 100_000_000

Result = tuple[str, float, float]  # What was compared, its error, and the limit.


def convolt(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [os.environ["CONVOLT_COMMAND"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def logits(folder: Path, model: object, *arguments: object) -> torch.Tensor:
    file = folder / "logits.npy"
    result = convolt("predict", model, *arguments, "--output", file, "--precision=f32")
    assert result.returncode == 0, result.stderr
    return torch.from_numpy(np.load(file))


def error_on_noise(folder: Path, model: object, net: torch.nn.Module, shape: list[int]) -> float:
    x = torch.randn(2, *shape)
    np.save(folder / "x.npy", x.numpy())
    options = [f"--set=input={shape}", "--set=data={mean: 0, std: 1}", "--floats=raw"]
    expected = net.eval()(x)
    error = (logits(folder, model, folder / "x.npy", *options) - expected).abs().max()
    return float(error / (expected[0] - expected[1]).abs().max())


def published(folder: Path, photos: list[str]) -> Iterator[Result]:
    images = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
    for name in PUBLISHED:
        model = f"hf:timm/{name}"
        found = logits(folder, model, *photos).softmax(1)
        net = timm.create_model(name, pretrained=True).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
        expected = net(torch.stack([prepare(image) for image in images])).softmax(1)
        yield name, float((found - expected).abs().max()), 0.02
        size = {"img_size": (96, 256)} if name.startswith("vit") else {}
        net = timm.create_model(name, pretrained=True, in_chans=1, **size)
        yield f"{name} at 1x96x256", error_on_noise(folder, model, net, [1, 96, 256]), 1e-3


def known_architectures(folder: Path) -> list[str]:
    (folder / "config.json").write_text('{"architecture": "none"}')
    return convolt("summary", folder).stderr.split("The known ones are ")[1].strip().split(", ")


def random_net(name: str, shape: list[int]) -> torch.nn.Module:
    """With statistics that fit its weights, and no scale that switches a branch off."""
    net = timm.create_model(name, num_classes=10)
    for parameter in net.parameters():
        if parameter.dim() == 1:
            parameter += 0.2 * torch.randn_like(parameter)
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    net.train()(torch.randn(4, *shape))
    return net


def unpublished(folder: Path) -> Iterator[Result]:
    for name in known_architectures(folder):
        with torch.device("meta"):
            blank = timm.create_model(name)
        if sum(parameter.numel() for parameter in blank.parameters()) > MOST_PARAMETERS:
            print(f"{name}: skipped for its size")
            continue
        keys = blank.pretrained_cfg | {"crop_mode": "center"}
        shape = list(keys["input_size"]) if keys["fixed_input_size"] else [3, 96, 96]
        net = random_net(name, shape)
        config = {"architecture": name, "num_classes": 10, "pretrained_cfg": keys}
        (folder / "config.json").write_text(json.dumps(config))
        save_file(net.state_dict(), folder / "model.safetensors")
        yield name, error_on_noise(folder, folder, net, shape), 1e-3


def main(*photos: str) -> int:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        results = published(Path(name), list(photos)) if photos else unpublished(Path(name))
        for what, error, limit in results:
            failures += not error <= limit
            print(f"{what}: {error:.2g}{'' if error <= limit else ' FAILED'}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
