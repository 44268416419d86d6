"""Usage: make_zoo.py FOLDER [MODEL...] [--unfolded]
       make_zoo.py --skeletons

Exports models of torchvision and timm with random weights, by both of PyTorch's exporters, for
check_zoo.py. The older exporter's files have a batch of 1, and the newer one's an open batch.

--unfolded keeps the batch norms, and saves the weights after one step of SGD beside each file.
--skeletons writes the small zoo of the tests, whose files lack their weights.
"""

import argparse
import gzip
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import torchvision
from onnx import numpy_helper
from torch import nn

TORCHVISION = [
    "resnet18",
    "resnet50",
    "resnext50_32x4d",
    "densenet121",
    "regnet_x_400mf",
    "regnet_y_400mf",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "googlenet",
    "inception_v3",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "mobilenet_v3_large",
    "mnasnet1_0",
    "efficientnet_b0",
    "efficientnet_v2_s",
    "convnext_tiny",
    "vit_b_32",
    "swin_t",
    "vgg11_bn",
    "deeplabv3_mobilenet_v3_large",
    "lraspp_mobilenet_v3_large",
    "fcn_resnet50",
]

TIMM = [
    "vit_small_patch16_224",
    "convnextv2_atto",
    "tf_efficientnet_lite0",
    "ghostnet_100",
    "seresnet18",
    "resnetv2_50d_gn",
    "res2net50_48w_2s",
    "mixer_s32_224",
    "poolformer_s12",
    "mobilevit_xxs",
    "levit_128s",
    "cspresnet50",
    "deit_tiny_distilled_patch16_224",
    "repvgg_a0",
    "swin_tiny_patch4_window7_224",
    "hrnet_w18_small",
]

INPUT_SIDES = {"inception_v3": 299, "mobilevit_xxs": 256, "cspresnet50": 256}

Maker = Callable[[], nn.Module]
models = torchvision.models

# With the side of their input.
SMALL: dict[str, tuple[Maker, int]] = {
    "resnet": (lambda: timm.create_model("test_resnet", num_classes=10), 64),
    "efficientnet": (lambda: timm.create_model("test_efficientnet_gn", num_classes=10), 64),
    "convnext": (lambda: timm.create_model("test_convnext", num_classes=10), 64),
    "vit": (lambda: timm.create_model("test_vit", num_classes=10, img_size=48, depth=2), 48),
    "torchvision_vit": (lambda: models.VisionTransformer(32, 8, 1, 2, 16, 32, num_classes=10), 32),
    "swin": (lambda: models.SwinTransformer([4, 4], 8, [2, 1], [2, 2], [4, 4], num_classes=10), 32),
    "shufflenet": (lambda: models.ShuffleNetV2([2, 1, 1], [8, 16, 24, 32, 32], 10), 64),
    "lraspp": (lambda: create("lraspp_mobilenet_v3_large"), 64),
}


class FirstOutput(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.inner(x)["out"]
        return y


def create(name: str) -> nn.Module:
    net: nn.Module
    if name not in TORCHVISION:
        net = timm.create_model(name)
    elif name in models.list_models(models.segmentation):
        net = FirstOutput(models.get_model(name, weights_backbone=None))
    elif name in ("googlenet", "inception_v3"):
        net = models.get_model(name, aux_logits=False, init_weights=False)
    else:
        net = models.get_model(name)
    return net


@torch.no_grad()
def randomise(net: nn.Module, x: torch.Tensor) -> None:
    """So that no branch hides behind a fresh zero, and the signal keeps its size."""
    for name, parameter in net.named_parameters():
        if parameter.min() != parameter.max():
            continue
        if parameter.ndim == 2:
            parameter.normal_(0, parameter.shape[1] ** -0.5)
        elif name.endswith(("weight", "gamma", "layer_scale")):
            parameter.uniform_(0.3, 0.9)
        else:
            parameter.normal_(0, 0.1)
    net.eval()
    norms = [m for m in net.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.train().momentum = 1
    net(x)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.eval().momentum = momentum
        assert norm.running_var is not None
        norm.running_var.add_(0.1 * norm.running_var.mean()).mul_(torch.rand(norm.num_features) + 1)


def export(net: nn.Module, x: torch.Tensor, file: Path, dynamo: bool, folds: bool = True) -> None:
    if dynamo:
        batch = ({0: torch.export.Dim("batch")},)
        torch.onnx.export(net, (x[:2],), file, dynamo=True, dynamic_shapes=batch, verbose=False)
    else:
        torch.onnx.export(net, (x[:1],), file, dynamo=False, do_constant_folding=folds)


def save_step(net: nn.Module, x: torch.Tensor, file: Path) -> None:
    """In double precision, with the batch's statistics and without any kind of dropout."""
    labels = torch.arange(len(x))
    for module in net.double().modules():
        module.training = isinstance(module, nn.modules.batchnorm._BatchNorm)
    nn.functional.cross_entropy(net(x.double()), labels).backward()
    torch.optim.SGD(net.parameters(), lr=0.1).step()
    state = {name: value.float().numpy() for name, value in net.state_dict().items()}
    np.savez(file, x=x.numpy(), labels=labels.numpy(), **state)


def without_weights(file: Path) -> bytes:
    """Each large tensor of learned values keeps only its mean and its deviation."""
    model = onnx.load(file)
    model.graph.ClearField("value_info")
    model.graph.ClearField("metadata_props")
    for part in [*model.graph.node, *model.graph.initializer, *model.graph.input]:
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and len(np.unique(values)) > 16:
            tensor.ClearField("raw_data")
            tensor.doc_string = f"{values.mean():.3g} {values.std():.3g}"
    return gzip.compress(model.SerializeToString(), mtime=0)


def prepare(make: Maker, side: int) -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    net, x = make(), torch.randn(4, 3, side, side)
    randomise(net, x)
    return net, x


def write_skeletons() -> None:
    folder = Path(__file__).parent / "zoo"
    folder.mkdir(exist_ok=True)
    for name, (make, side) in SMALL.items():
        net, x = prepare(make, side)
        for exporter in ("script", "dynamo"):
            file = folder / f"{name}.{exporter}.onnx"
            export(net, x, file, exporter == "dynamo")
            Path(f"{file}.gz").write_bytes(without_weights(file))
            file.unlink()
            Path(f"{file}.data").unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("models", nargs="*", default=TORCHVISION + TIMM)
    parser.add_argument("--unfolded", action="store_true")
    parser.add_argument("--skeletons", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.skeletons:
        return write_skeletons()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        net, x = prepare(lambda: create(name), INPUT_SIDES.get(name, 224))  # noqa: B023
        if arguments.unfolded:
            export(net, x, folder / f"{name}.unfolded.onnx", dynamo=False, folds=False)
            save_step(net, x, folder / f"{name}.unfolded.npz")
            continue
        for exporter in ("script", "dynamo"):
            export(net, x, folder / f"{name}.{exporter}.onnx", exporter == "dynamo")
        print(name, flush=True)


if __name__ == "__main__":
    main()
