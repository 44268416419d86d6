"""Downloads timm's ResNet weights into a folder, and writes timm_logits.safetensors from them.

With CONVOLT_TIMM_WEIGHTS set to that folder, test_train compares Convolt's logits with these.
Needs timm.
"""

import argparse
import shutil
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from torch import Tensor


def image() -> Tensor:
    """The same as in fine_tuning_test.cpp."""
    c, y, x = torch.meshgrid(torch.arange(3), torch.arange(224), torch.arange(224), indexing="ij")
    return (x * x // (16 + 8 * c) + x * y // 32 + 3 * y) % 256


@torch.no_grad()
def logits(name: str) -> Tensor:
    net = timm.create_model(name, pretrained=True).eval()
    mean, std = (torch.tensor(net.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    return net(((image() / 255 - mean) / std)[None])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    results = {}
    for net in ("resnet18", "resnet50"):
        weights = hf_hub_download(f"timm/{net}.a1_in1k", "model.safetensors")
        shutil.copyfile(weights, folder / f"{net}.safetensors")
        results[net] = logits(f"{net}.a1_in1k")
    save_file(results, Path(__file__).with_name("timm_logits.safetensors"))


if __name__ == "__main__":
    main()
