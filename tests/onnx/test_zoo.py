"""Small models as PyTorch's two exporters write them; make_zoo.py has made their skeletons."""

import gzip
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from check_zoo import output_error
from gradients import gradient_error
from harness import convolt, error_of, run, run_peer

ZOO = sorted((Path(__file__).parent / "zoo").glob("*.onnx.gz"))


def with_random_weights(skeleton: Path) -> onnx.ModelProto:
    model = onnx.load_from_string(gzip.decompress(skeleton.read_bytes()))
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.doc_string:
            mean, deviation = map(float, tensor.doc_string.split())
            values = mean + deviation * random.uniform(-1.7, 1.7, tensor.dims)
            is_variance = tensor.name.endswith("running_var")
            tensor.raw_data = (abs(values) if is_variance else values).astype(np.float32).tobytes()
    return model


class Zoo(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.files = {skeleton.stem: self.folder / skeleton.stem for skeleton in ZOO}
        self.assertEqual(len(self.files), 16)
        for skeleton in ZOO:
            onnx.save(with_random_weights(skeleton), self.files[skeleton.stem])

    def kernels(self, name: str) -> Counter[str]:
        summary = convolt("summary", self.files[name], "--infer", "--device=cpu", "--tune=off")
        return Counter(kernel["operation"] for kernel in summary["kernels"])

    def test_outputs_are_onnx_runtimes(self) -> None:
        for name, file in self.files.items():
            with self.subTest(name):
                self.assertLess(output_error(file), 1e-4)

    def test_gradients_are_those_of_finite_differences(self) -> None:
        for name, file in self.files.items():
            if name.startswith(("convnext", "vit", "torchvision_vit", "swin")):  # These are smooth.
                with self.subTest(name):
                    self.assertLess(gradient_error(file), 0.02)

    def test_an_export_computes_the_same(self) -> None:
        for name, file in self.files.items():
            with self.subTest(name):
                again = self.folder / "again.onnx"
                convolt("export", file, "--onnx", again)
                onnx.checker.check_model(again, full_check=True)
                port = onnx.load(again).graph.input[0]
                shape = [dim.dim_value or 2 for dim in port.type.tensor_type.shape.dim]
                inputs = {port.name: np.random.default_rng(1).standard_normal(shape, np.float32)}
                expected = run_peer(file, inputs)
                self.assertLess(error_of(run_peer(again, inputs), expected), 1e-4)
                self.assertLess(error_of(run(again, inputs), expected), 1e-4)

    def test_what_exporters_take_apart_is_one_kernel_again(self) -> None:
        for exporter in ("script", "dynamo"):
            with self.subTest(exporter):
                vit = self.kernels(f"vit.{exporter}.onnx")
                self.assertEqual((vit["attention"], vit["linear+bias+gelu"]), (2, 2), vit)
                self.assertEqual(self.kernels(f"torchvision_vit.{exporter}.onnx")["attention"], 1)
                for name in ("convnext", "efficientnet"):  # With layer norms, and with group norms.
                    found = self.kernels(f"{name}.{exporter}.onnx")
                    self.assertEqual((found["copy"], found["convert"]), (0, 1), found)


if __name__ == "__main__":
    unittest.main()
