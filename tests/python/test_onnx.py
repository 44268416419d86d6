"""Exports pass ONNX's checker, and ONNX Runtime computes from them what Convolt does."""

import ctypes
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from convolt_ctypes import Handle, OperandInfo, Tensor, call

MODELS = Path(__file__).resolve().parents[2] / "models"

# Inputs, and layers that the shipped models don't have.
LAYERS = [
    ([4, 9, 8], "conv: {channels: 6, kernel: [2, 3], stride: [2, 1], dilation: 2, groups: 2}"),
    ([2, 9], "conv: {channels: 3, kernel: 4, stride: 2, padding: same}, batch_norm: {eps: 0.1}"),
    ([2, 4, 5, 6], "conv: {channels: 3, kernel: 2, padding: [[0, 1], [2, 0], [1, 1]]}"),
    ([4, 5, 4], "conv_transpose: {channels: 6, kernel: 3, stride: 2, padding: 1, groups: 2}"),
    ([2, 5], "conv_transpose: {channels: 3, kernel: 2, stride: 3, dilation: 2, output_padding: 2}"),
    ([2, 5], "conv_transpose: {channels: 3, kernel: 2, stride: 2, dilation: 4, output_padding: 3}"),
    ([2, 4, 4], "conv_transpose: {channels: 1, kernel: [1, 4], stride: 3, padding: same}"),
    ([2, 7, 6], "max_pool: {kernel: 3, stride: 2, padding: [[2, 0], [1, 1]], ceil: true}"),
    ([2, 9], "max_pool: {kernel: 2, stride: 1, dilation: 3, padding: [[3, 2]]}"),
    ([2, 5, 5], "max_pool: {kernel: 2, stride: 3, padding: 1, ceil: true}"),
    ([2, 6, 7], "avg_pool: {kernel: 3, stride: 2, padding: 1, ceil: true}"),
    ([2, 6, 7], "avg_pool: {kernel: 3, stride: 2, padding: 1, ceil: true, count_padding: false}"),
    ([2, 3, 4, 5], "avg_pool: {kernel: 2, padding: [[1, 0], [0, 1], [0, 0]], ceil: true}"),
    ([3, 4, 5], "global_max_pool, flatten, dropout, linear: {features: 2, bias: false}"),
    ([6, 3, 2], "group_norm: {groups: 2, eps: 0.01}"),
    ([6], "batch_norm, group_norm: {groups: 2}"),
    ([2, 3, 4], "upsample: {scale: [2, 3]}, upsample: {scale: [3, 2], mode: linear}"),
    ([2, 3], "upsample: {scale: 3, mode: linear}"),
    ([2, 2, 3, 2], "upsample: {mode: linear}"),
    ([18, 2, 3], "pixel_shuffle: {scale: 3}"),
    ([3, 3, 3], "global_avg_pool, flatten, sigmoid: {name: gate}, mul: {from: [gate, input]}"),
    ([2, 3], "tanh: {name: a}, add: {name: b, from: [a, a, input]}, concat: {from: [a, input, b]}"),
    ([40], "scale: {factor: -5}, leaky_relu: {slope: 0.2}, elu: {alpha: 2}, silu, gelu, relu6"),
    ([3, 4, 5], "softmax: {axis: -1}, log_softmax, softmax: {axis: 0}"),
    ([6, 2, 3], "permute: {order: [0, 3, 1, 2]}, reshape: {shape: [4, -1]}, softmax"),
    ([2, 5], "split: {name: s, sizes: [2, 3], axis: 2}, concat: {from: [s.1, s.0], axis: 2}"),
    ([4], "linear: {name: a, features: 4}, tanh, linear: {share: a, features: 4}"),
    ([3], "dropout, drop_path: {p: 0.5}"),
    ([40], "scale: {factor: 3}, hardswish, mish, gelu: {approximate: tanh}, hardsigmoid"),
    ([4, 3, 2], "prelu, layer_scale, layer_norm: {eps: 0.1}, prelu: {per_channel: true}"),
    ([4, 3, 2], "linear: {features: 6, per_position: true}, attention: {heads: 2}"),
    ([4, 3], "class_token, position_embedding, attention: {heads: 1}, first_token"),
    ([2, 3, 4], "pad: {padding: [[0, 2], [1, 0]], value: 3}, pad: {padding: 2, mode: reflect}"),
    ([2, 3], "pad: {padding: [[4, 1]], mode: replicate}"),
    ([2, 7, 6], "resize: {size: [3, 10]}, resize: {scale: 1.7}"),
    ([2, 5, 6], "resize: {scale: 1.7, mode: linear}, resize: {size: [3, 12], mode: cubic}"),
    ([2, 5, 6], "resize: {size: [1, 9], mode: linear}, resize: {scale: 2.5, mode: cubic}"),
    ([2, 5, 6], "resize: {scale: 1.5, mode: cubic, align_corners: true}"),
    ([2, 3, 4, 2], "resize: {size: [5, 2, 3], mode: linear, align_corners: true}"),
    ([2, 3], "embedding: {count: 256, features: 4}"),
    ([3], "embedding: {count: 256, features: 4}, flatten, nce: {features: 9}"),
    ([1024], "nce: {features: 4203}"),
]

random = np.random.default_rng(0)


def random_network(model: Handle, gain: float = 1) -> Handle:
    """With weights that keep a signal's size, and norms that are far from the identity."""
    network = Handle("network_create", model, Handle("device_open", "cpu", 0), 0)
    infos, count = (OperandInfo * 1000)(), ctypes.c_int()
    call("network_parameters", network, infos, len(infos), ctypes.byref(count))
    for info in infos[: count.value]:
        shape = info.spec.shape[: info.spec.rank]
        values = random.random(shape, np.float32) - 0.5
        if len(shape) > 1:
            values *= gain * np.sqrt(12 / values[0].size)
        elif info.name.endswith((b"weight", b"running_var", b"noise")):
            values += 1
        call("network_set_parameter", network, info.name, Tensor.of(values))
    return network


class Export(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "net.onnx"

    def check_file(self, network: Handle, pixels: bool) -> None:
        onnx.checker.check_model(self.file, full_check=True)
        session = onnxruntime.InferenceSession(self.file)
        shape = session.get_inputs()[0].shape[1:]
        for batch in (1, 7):
            if pixels:
                brightest = random.integers(1, 256, [batch, shape[0], 1, 1])
                ours = random.integers(brightest, size=[batch, *shape]).astype(np.uint8)
                theirs = ours.astype(np.float32) / 255
            elif session.get_inputs()[0].type == "tensor(int64)":
                ours = theirs = random.integers(256, size=[batch, *shape])
            else:
                ours = theirs = random.standard_normal([batch, *shape], np.float32)
            expected = np.from_dlpack(Tensor("network_predict", network, Tensor.of(ours), None))
            found = session.run(["output"], {"input": theirs})[0]
            self.assertEqual(found.shape, expected.shape)
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, equal_nan=False)
        self.assertGreater(np.ptp(expected, axis=0).max(), 1e-3, "the input should matter")

    def test_every_shipped_model(self) -> None:
        files = sorted(MODELS.glob("*.yaml"))
        self.assertGreaterEqual(len(files), 12)
        for file in files:
            with self.subTest(file.stem):
                gain = {"cifar10-fast": 2, "efficientnet": 1.3}.get(file.stem, 1)  # Or it fades.
                model = Handle("model_load", file)
                if file.stem == "detector":  # At 640 pixels, float32's own steps are 6e-5.
                    call("model_set", model, "input=[3,64,96]")
                network = random_network(model, gain)
                call("network_export_onnx", network, self.file)
                self.check_file(network, pixels=True)

    def test_every_layer(self) -> None:
        for shape, layers in LAYERS:
            with self.subTest(layers):
                network = random_network(
                    Handle("model_parse", f"input: {shape}\nlayers: [{layers}]")
                )
                call("network_export_onnx", network, self.file)
                self.check_file(network, pixels=False)

    def test_several_inputs_and_outputs(self) -> None:
        model = """
inputs: {image: [2, 4, 4], words: [3]}
layers:
  - conv: {name: maps, channels: 5, kernel: 3}
  - embedding: {from: words, count: 9, features: 5}
  - global_avg_pool: {name: text}
  - mul: {name: both, from: [maps, text]}
outputs: {product: both, maps: maps}
"""
        network = random_network(Handle("model_parse", model))
        call("network_save", network, self.folder / "run")
        call("network_export_onnx", network, self.file)
        onnx.checker.check_model(self.file, full_check=True)
        inputs = {
            "image": random.standard_normal([7, 2, 4, 4], np.float32),
            "words": random.integers(9, size=[7, 3]),
        }
        for name, values in inputs.items():
            np.save(self.folder / name, values)
        command = [os.environ["CONVOLT_COMMAND"], "run", "run", "--out=.", "--precision=f32"]
        files = [f"{name}={name}.npy" for name in inputs]
        subprocess.run([*command, *files], cwd=self.folder, check=True, capture_output=True)
        session = onnxruntime.InferenceSession(self.file)
        self.assertEqual([port.name for port in session.get_outputs()], ["product", "maps"])
        for name, found in zip(["product", "maps"], session.run(None, inputs), strict=True):
            np.testing.assert_allclose(found, np.load(self.folder / f"{name}.npy"), atol=1e-4)

    def test_the_command_keeps_normalisation_and_class_names(self) -> None:
        model = """
input: [3, 4, 4]
classes: [cat, 'a "dog"', kočka]
layers: [flatten, linear: {name: output, features: classes}]
data: {mean: [0.1, 0.5, 0.9], std: 0.2, crop: 0.875}
"""
        network = random_network(Handle("model_parse", model))
        call("network_save", network, self.folder / "run")
        command = [os.environ["CONVOLT_COMMAND"], "export", self.folder / "run", "--onnx"]
        subprocess.run([*command, self.file], check=True, capture_output=True)
        self.check_file(network, pixels=True)
        metadata = {entry.key: entry.value for entry in onnx.load(self.file).metadata_props}
        self.assertEqual(json.loads(metadata["classes"]), ["cat", 'a "dog"', "kočka"])
        self.assertEqual(metadata["crop"], "0.875")

        onto_weights = [*command, self.folder / "run/weights.safetensors"]
        self.assertEqual(subprocess.run(onto_weights, capture_output=True).returncode, 2)


if __name__ == "__main__":
    unittest.main()
