"""The package on PyTorch's tensors on a GPU, and on those of any other library."""

import contextlib
import importlib.util
import os
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convolt
import numpy as np
import onnx
import onnx.parser
import torch

if not torch.cuda.is_available():
    sys.exit(1 if os.environ.get("CONVOLT_REQUIRE_GPU") else 77)

NET = """input: [3, 8, 8]
layers: [conv: {channels: 3, kernel: 3, padding: 1}, tanh]
train: {loss: mse, precision: f32}
"""
CLASSIFIER = "{input: [3, 8, 8], layers: [flatten, linear: {features: classes}]}"


def setUpModule():
    unittest.enterModuleContext(
        contextlib.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    )
    dice = np.random.default_rng(0)
    floats = dice.normal(size=(12, 3, 8, 8)).astype("f4")
    pixels = dice.integers(0, 256, (12, 8, 8, 3), dtype="u1")
    options = {"steps": 1, "batch": 4, "tune": "off", "quiet": True, "device": "cpu"}
    for name, text, data in (
        ("maps", NET, (floats, floats / 2)),
        ("classes", CLASSIFIER, (pixels, np.arange(12) % 3)),
    ):
        Path("net.yaml").write_text(text)
        convolt.train("net.yaml", data, out=name, **options)


def keep_busy():
    torch.cuda._sleep(200_000_000)  # Cycles.


class Foreign:
    """An array of a library whose streams Convolt doesn't know, and of DLPack 0."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)


class OnGpu(unittest.TestCase):
    def setUp(self):
        self.model = convolt.load("maps", "cuda")
        self.x = torch.randn(4, 3, 8, 8, device="cuda")
        self.expected = self.on_host(self.x)

    def on_host(self, x):
        return torch.from_numpy(self.model.run(x.detach().float().cpu())["output"])

    def run_on(self, x):
        return torch.from_dlpack(self.model.run(x)["output"])

    def test_every_form_of_a_tensor_gives_the_hosts_result(self):
        x = self.x
        wide = torch.randn(4, 3, 8, 16, device="cuda")
        forms = [x, x[1:], x.half(), x.bfloat16(), x.contiguous(memory_format=torch.channels_last)]
        for form in (
            *forms,
            wide[..., ::2],
            x[:1].expand(4, -1, -1, -1),
            x.clone().requires_grad_(),
        ):
            found = self.run_on(form)
            self.assertEqual(found.device, x.device)
            torch.testing.assert_close(found.cpu(), self.on_host(form))

    def test_an_output_goes_back_in(self):
        output = self.model.run(self.x)["output"]
        self.assertEqual(output.shape, (4, 3, 8, 8))
        torch.testing.assert_close(self.run_on(output).cpu(), self.on_host(self.expected))

    def test_an_onnx_file_keeps_its_axes_and_its_integers(self):
        graph = """<ir_version: 8, opset_import: ["": 17]>
            g (float[N, 5, 6, 3] x) => (float[N, 5, 6, 3] y, int64[N, 5, 6] best) {
                y = Relu(x)
                best = ArgMax<axis = 3, keepdims = 0>(x)
            }"""
        onnx.save(onnx.parser.parse_model(graph), "net.onnx")
        x = torch.randn(3, 5, 6, 3, device="cuda").half().float()
        outputs = convolt.load("net.onnx", "cuda").run(x)
        torch.testing.assert_close(torch.from_dlpack(outputs["y"]), x.relu())
        torch.testing.assert_close(torch.from_dlpack(outputs["best"]), x.argmax(3))

    def test_a_busy_stream_is_neither_overtaken_nor_waited_for(self):
        for stream in torch.cuda.default_stream(), torch.cuda.Stream():
            late = torch.zeros_like(self.x)
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                self.run_on(late).clone()
                torch.cuda.synchronize()
                keep_busy()
                late.copy_(self.x)
                found = self.run_on(late).clone()
                late.zero_()
                self.run_on(late)  # Reuses the first output's memory.
                self.assertFalse(stream.query())
                torch.testing.assert_close(found.cpu(), self.expected)

    def test_a_reader_on_another_stream_waits_for_the_output(self):
        self.run_on(torch.zeros_like(self.x))
        keep_busy()
        output = self.model.run(self.x)["output"]
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.testing.assert_close(torch.from_dlpack(output).cpu(), self.expected)

    def test_an_unknown_library_orders_its_stream_by_dlpack(self):
        late = torch.zeros_like(self.x)
        self.run_on(Foreign(late))
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            keep_busy()
            late.copy_(self.x)
            output = self.model.run(Foreign(late))["output"]
            late.zero_()
            torch.testing.assert_close(torch.from_dlpack(output).cpu(), self.expected)

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "needs CuPy")
    def test_cupy_works_on_its_own_stream(self):
        import cupy

        torch.cuda.synchronize()
        stream = cupy.cuda.Stream(non_blocking=True)
        with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            late = cupy.zeros(self.x.shape, "f4")
            self.model.run(late)
            keep_busy()
            late[...] = cupy.from_dlpack(self.x)
            found = cupy.from_dlpack(self.model.run(late)["output"]).get()
        torch.testing.assert_close(torch.from_numpy(found), self.expected)

    def test_threads_have_streams_of_their_own(self):
        def run(scale):
            with torch.cuda.stream(torch.cuda.Stream()):
                return [self.run_on(self.x * scale).clone() for _ in range(50)][-1].cpu()

        for scale, found in enumerate(ThreadPoolExecutor(4).map(run, range(8))):
            torch.testing.assert_close(found, self.on_host(self.x * scale))

    def test_a_frame_on_the_gpu_gives_what_it_does_on_the_host(self):
        frame = torch.randint(0, 256, (37, 50, 3), dtype=torch.uint8, device="cuda")
        planes = frame.permute(2, 0, 1).contiguous().permute(1, 2, 0)
        for device in "cuda", "cpu":
            model = convolt.load("classes", device)
            expected = model.predict(frame.cpu().numpy()).values
            late = torch.zeros_like(frame)
            keep_busy()
            late.copy_(frame)
            for form in late, planes, Foreign(frame):
                np.testing.assert_array_equal(model.predict(form).values, expected)
            np.testing.assert_array_equal(model.predict(frame.flip(2), bgr=True).values, expected)

    def test_each_mistake_says_what_was_expected(self):
        for words, call in {
            "expected Nx3x8x8": lambda: self.model.run(self.x[:, :2]),
            "expected f32, f16, bf16": lambda: self.model.run(self.x.double()),
            "expected floating-point values": lambda: self.model.run(self.x.int()),
            "the model is on cpu": lambda: convolt.load("maps", "cpu").run(self.x),
            "expected a dense one": lambda: self.model.run(Foreign(self.x.transpose(2, 3))),
            "expected uint8 or uint16": lambda: self.model.predict(self.x[0, 0]),
        }.items():
            with self.assertRaisesRegex(convolt.Error, words):
                call()


if __name__ == "__main__":
    unittest.main()
