"""ONNX's own conformance cases, from Debian's libonnx-testdata or CONVOLT_ONNX_TESTDATA."""

import os
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from harness import Refused, run
from onnx import numpy_helper

DATA = Path(os.environ.get("CONVOLT_ONNX_TESTDATA", "/usr/share/libonnx-testdata/data"))

# Of the cases that have no other operators, nearly all must pass.
PROMISED = set(
    """
    Conv ConvTranspose MaxPool AveragePool GlobalAveragePool GlobalMaxPool
    BatchNormalization InstanceNormalization GroupNormalization LayerNormalization Gemm
    MatMul Relu LeakyRelu PRelu Elu Selu Celu Sigmoid HardSigmoid HardSwish Tanh Softplus
    Softsign Clip ThresholdedRelu Add Sub Mul Div Pow Mod Neg Abs Sign Sqrt Reciprocal Exp
    Log Erf Floor Ceil Round Min Max Sum Mean Equal Less Greater LessOrEqual GreaterOrEqual
    And Or Xor Not Where ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceSumSquare
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ArgMax ArgMin Softmax LogSoftmax Resize
    Upsample Pad Slice Split Concat Transpose Reshape Flatten Squeeze Unsqueeze Identity
    Expand Tile Gather Cast DepthToSpace SpaceToDepth Dropout Constant ConstantOfShape Shape
    Size Range
    """.split()  # noqa: SIM905
)

# All operands of these may be computed. Those of others are weights or shapes, but for the first.
JOINS = set(
    """
    Add Sub Mul Div Pow Mod Min Max Sum Mean Equal Less Greater LessOrEqual GreaterOrEqual
    Where Concat MatMul Gemm Clip PRelu
    """.split()  # noqa: SIM905
)


def tensors(folder: Path, kind: str) -> list[np.ndarray]:
    files = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda f: (len(f.name), f.name))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def is_tensor(value: onnx.ValueInfoProto) -> bool:
    return value.type.HasField("tensor_type") and value.type.tensor_type.elem_type != 8


def outcomes(case: Path) -> tuple[bool, list[str]]:
    """Whether it is promised, and for each way to run it "right", a refusal, or "WRONG"."""
    model = onnx.load(case / "model.onnx")
    if not all(map(is_tensor, [*model.graph.input, *model.graph.output])):
        return False, []
    if any(v.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for v in model.graph.input):
        return False, []  # The suite stores their values as integers.
    stored = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in stored]
    given = dict(zip(names, tensors(case, "input"), strict=False))
    floats = [name for name, values in given.items() if values.dtype == np.float32]
    ops = {node.op_type for node in model.graph.node}
    if not floats or (floats[0] != names[0] and ops != {"Where"}):
        return False, []
    results = []
    for kept in [floats[:1], floats] if ops <= JOINS and len(floats) > 1 else [floats[:1]]:
        variant = onnx.load(case / "model.onnx")
        for name in given.keys() - set(kept):
            variant.graph.initializer.append(numpy_helper.from_array(given[name], name))
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(variant, Path(folder) / "model.onnx")
            try:
                found = run(Path(folder) / "model.onnx", {name: given[name] for name in kept})
            except Refused as refusal:
                results.append(str(refusal))
                continue
        is_right = all(
            ours.shape == theirs.shape
            and np.allclose(ours, theirs, rtol=1e-3, atol=1e-6, equal_nan=True)
            for ours, theirs in zip(found, tensors(case, "output"), strict=True)
        )
        results.append("right" if is_right else "WRONG")
    return ops <= PROMISED, results


class Conformance(unittest.TestCase):
    def test_none_is_wrong_and_few_are_refused(self) -> None:
        cases = sorted(file.parent for file in DATA.glob("*/*/model.onnx"))
        with ThreadPoolExecutor(2) as pool:
            results = dict(zip(cases, pool.map(outcomes, cases), strict=True))
        self.assertEqual([case.name for case in cases if "WRONG" in results[case][1]], [])
        promised = {case.name: found for case, (counts, found) in results.items() if counts}
        refused = {name: found for name, found in promised.items() if set(found) != {"right"}}
        for name, found in refused.items():
            print(name, *found, end="")
        print(f"{len(promised) - len(refused)} of {len(promised)} cases pass")
        self.assertGreater(len(promised), 500)
        self.assertLessEqual(len(refused), 0.05 * len(promised))


if __name__ == "__main__":
    if not DATA.is_dir():
        print(f"{DATA} is missing")
        sys.exit(1 if "CONVOLT_REQUIRE_PYTHON" in os.environ else 77)
    unittest.main()
