"""What single ONNX files compute, and how those are refused that can't be used."""

import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import onnx
from harness import Graph, Refused, convolt, error_of, run, run_peer
from onnx import TensorProto, helper

random = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32)


class WithFile(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "net.onnx"

    def assert_like_peer(self, g: Graph, outputs: list[str], **inputs: np.ndarray) -> None:
        g.save(self.file, *outputs)
        self.assertLess(error_of(run(self.file, inputs), run_peer(self.file, inputs)), 1e-5)

    def assert_refused(self, *parts: str) -> None:
        start = time.monotonic()
        with self.assertRaises(Refused) as caught:
            convolt("summary", self.file, "--device=ref")
        for part in (self.file.name, *parts):
            self.assertIn(part, str(caught.exception))
        self.assertLess(time.monotonic() - start, 20)


class Meanings(WithFile):
    def test_a_remainder_is_exact_where_the_quotient_rounds_to_a_whole_number(self) -> None:
        g = Graph()
        output = g.Mod(g.input([1, 4]), g.constant(np.float32(0.1)), fmod=1)
        x = np.float32([[0.5, 1, -1, 1e6]])
        g.save(self.file, output)
        np.testing.assert_array_equal(run(self.file, {"x": x})[0], np.fmod(x, np.float32(0.1)))

    def test_doubling_in_each_coordinate_mode(self) -> None:
        for mode, expected in {
            "align_corners": [0, 1 / 3, 2 / 3, 1],
            "half_pixel": [0, 0.25, 0.75, 1],
            "asymmetric": [0, 0.5, 1, 1],
        }.items():
            g = Graph()
            x = g.input([1, 1, 2])
            y = g.Resize(x, "", [1.0, 1, 2], mode="linear", coordinate_transformation_mode=mode)
            found = run(g.save(self.file, y), {"x": np.float32([[[0, 1]]])})[0]
            np.testing.assert_allclose(found, [[expected]], atol=1e-7, err_msg=mode)

    def test_softmax_flattens_before_operator_set_13(self) -> None:
        for opset, expected in {11: 1 / 8, 13: 1 / 2}.items():
            g = Graph(opset)
            g.save(self.file, g.Softmax(g.input([1, 2, 2, 2]), axis=1))
            found = run(self.file, {"x": np.zeros([1, 2, 2, 2], np.float32)})[0]
            np.testing.assert_allclose(found, np.full([1, 2, 2, 2], expected), rtol=1e-6)

    def test_operators_newer_than_the_conformance_suite(self) -> None:
        grow, shrink = [1, 1, 1.5, 2.25], [1, 1, 0.5, 0.7]
        symmetric = {"coordinate_transformation_mode": "half_pixel_symmetric"}
        fitted = {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}
        heads = {"q_num_heads": 2, "kv_num_heads": 2}
        for opset, write in [
            (9, lambda g, x: g.Upsample(x, grow, mode="linear")),
            (10, lambda g, x: g.Resize(x, shrink)),
            (10, lambda g, x: g.Resize(x, grow)),
            (18, lambda g, x: g.Resize(x, "", shrink, mode="linear", antialias=1)),
            (18, lambda g, x: g.Resize(x, "", shrink, mode="cubic", antialias=1)),
            (18, lambda g, x: g.Resize(x, "", "", [9, 9], mode="linear", **fitted)),
            (19, lambda g, x: g.Resize(x, "", grow, mode="linear", **symmetric)),
            (19, lambda g, x: g.Pad(x, [2, -1, 3, 1], "", [-1, 2], mode="wrap")),
            (18, lambda g, x: g.Split(x, outputs=3, num_outputs=3, axis=3)[2]),
            (18, lambda g, x: g.ReduceL2(x, np.int64([]), noop_with_empty_axes=1)),
            (18, lambda g, x: g.GroupNormalization(x, normal(2), normal(2), num_groups=2)),
            (21, lambda g, x: g.GroupNormalization(x, normal(4), normal(4), num_groups=2)),
            (23, lambda g, x: g.RMSNormalization(x, normal(7), axis=-1)),
            (23, lambda g, x: g.Attention(x, g.Tanh(x), g.Neg(x))),
            (23, lambda g, x: g.Attention(x, x, x, normal(6, 6), scale=0.2)),
            (23, lambda g, x: g.Attention(*[g.Reshape(x, [0, 21, 8])] * 3, **heads)),
            (20, lambda g, x: g.Gelu(g.Gelu(g.Mish(x)), approximate="tanh")),
            (17, lambda g, x: g.ScatterND(x, [[0, 3], [0, 1]], g.GatherND(x, [[0, 0], [0, 2]]))),
            (17, lambda g, x: g.LpNormalization(x, axis=1)),
            (17, lambda g, x: g.Conv(g.Pad(x, [0, 0, 0, 1, 0, 0, 2, 1]), normal(3, 4, 3, 3))),
        ]:
            g = Graph(opset)
            y = write(g, g.input([1, 4, 6, 7]))
            with self.subTest(f"{opset} {helper.printable_node(g.nodes[-1])}"):
                self.assert_like_peer(g, [y], x=normal(1, 4, 6, 7))

    def test_a_near_miss_of_gelu_stays_what_it_is(self) -> None:
        g = Graph()
        x = g.input([1, 500])
        y = g.Mul(g.Mul(x, 0.5), g.Add(g.Erf(g.Div(x, 1.4)), 1.0))
        self.assert_like_peer(g, [y], x=normal(1, 500))

    def test_a_norm_with_two_readers_is_computed_once(self) -> None:
        g = Graph()
        first = g.LayerNormalization(g.input([1, 6]), normal(6), normal(6))
        second = g.LayerNormalization(first, normal(6), normal(6))
        self.assert_like_peer(g, [g.Add(first, g.MatMul(second, normal(6, 6)))], x=normal(3, 6))
        kernels = convolt("bench", self.file, "--infer", "--profile", "--seconds=0")["profile"]
        self.assertEqual(sum(kernel["operation"].count("layer_norm") for kernel in kernels), 2)

    def test_only_the_token_that_is_read_goes_through_the_last_layers(self) -> None:
        for token in (0, 3, -1):
            with self.subTest(token):
                g = Graph()
                x = g.Add(g.MatMul(g.input([1, 7, 6]), normal(6, 6)), normal(1, 7, 6))
                hidden = g.Mul(g.Relu(g.MatMul(x, normal(6, 12))), normal(7, 1))
                y = g.LayerNormalization(g.Add(x, g.MatMul(hidden, normal(12, 6))), normal(6))
                self.assert_like_peer(g, [g.Gather(y, token, axis=1)], x=normal(3, 7, 6))
                summary = convolt("summary", self.file, "--infer", "--batch=1")
                flops = sum(kernel["flops"] for kernel in summary["kernels"])
                self.assertEqual(7 * flops, summary["flops"])

    def test_a_branch_on_a_shape_is_folded(self) -> None:
        def branch(op: str) -> onnx.GraphProto:
            result = helper.make_empty_tensor_value_info("inner")
            return helper.make_graph([helper.make_node(op, ["x"], ["inner"])], op, [], [result])

        for size in (4, 5):
            g = Graph()
            is_four = g.Equal(g.Gather(g.Shape(g.input([1, size])), 1), 4)
            y = g.If(is_four, then_branch=branch("Neg"), else_branch=branch("Tanh"))
            self.assert_like_peer(g, [y], x=normal(1, size))

    def test_a_branch_may_use_a_name_that_the_main_graph_has_too(self) -> None:
        g, weight, x = Graph(), normal(6, 6), normal(1, 6)
        nodes = [
            helper.make_node("Relu", [g.input([1, 6])], ["p"]),
            helper.make_node("MatMul", ["p", g.constant(weight)], ["q"]),
        ]
        branch = helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info("q")])
        y = g.If(True, then_branch=branch, else_branch=branch)
        g.nodes.append(helper.make_node("Identity", [y], ["p"]))
        found = run(g.save(self.file, "p"), {"x": x})[0]
        np.testing.assert_allclose(found, np.maximum(x, 0) @ weight, atol=1e-5)

    def test_the_mean_of_integers_is_truncated(self) -> None:
        g = Graph()
        whole = g.Cast(g.input([1, 4]), to=TensorProto.INT64)
        y = g.Add(g.ReduceMean(whole, axes=[1]), g.ReduceMean([1, 2, 2]))
        self.assert_like_peer(g, [y], x=np.float32([[2, 2, 5, 10], [-3, -3, -3, -2]]))

    def test_integers_and_truth_values_keep_their_kind(self) -> None:
        g = Graph()
        x = g.input(["n", 5, 3])
        g.save(self.file, g.ArgMax(x, axis=1, keepdims=0), g.Greater(x, 0.0))
        values = normal(4, 5, 3)
        places, signs = run(self.file, {"x": values})
        self.assertEqual((places.dtype, signs.dtype), (np.int64, np.uint8))
        np.testing.assert_array_equal(places, values.argmax(1))
        np.testing.assert_array_equal(signs, values > 0)


class Batches(WithFile):
    def test_a_batch_of_1_that_is_baked_in(self) -> None:
        weight, x = normal(16, 3), normal(3, 1, 4, 4)
        for declared in (1, "batch"):
            g = Graph()
            g.save(self.file, g.MatMul(g.Reshape(g.input([declared, 1, 4, 4]), [1, 16]), weight))
            found = run(self.file, {"x": x})[0]
            np.testing.assert_allclose(found, x.reshape(3, 16) @ weight, atol=1e-5)

    def test_a_graph_that_combines_examples_gets_them_all_at_once(self) -> None:
        for write in (
            lambda g, x: g.Softmax(x, axis=0),
            lambda g, x: g.Sub(x, g.ReduceMean(x, axes=[0])),
            lambda g, x: g.Slice(x, [0], [9], [0]),
            lambda g, x: g.Reshape(g.Transpose(x), [-1, 4]),
        ):
            g = Graph()
            self.assert_like_peer(g, [write(g, g.input(["batch", 4]))], x=normal(300, 4))
        self.assert_refused("only 'convolt run'")

    def test_so_does_a_model_file_that_combines_them(self) -> None:
        file = self.folder / "net.yaml"
        file.write_text("{input: [2], layers: [softmax: {axis: 0}]}")
        (y,) = run(file, {"input": np.zeros([300, 2], np.float32)})
        np.testing.assert_allclose(y, 1 / 300, rtol=1e-5)

    def test_a_graph_that_computes_with_the_batch_size_or_an_examples_place(self) -> None:
        def by_rows(g, x):
            columns = g.Reshape(g.Transpose(x), [12])
            return g.Transpose(g.Reshape(g.Add(columns, np.tile(normal(3), 4)), [3, 4]))

        for write in (
            lambda g, x: g.Div(x, g.Cast(g.Shape(x, end=1), to=TensorProto.FLOAT)),
            lambda g, x: g.Add(x, g.Slice(normal(16, 3), [0], g.Shape(x, end=1), [0])),
            lambda g, x: g.Add(x, normal(4, 3)),
            lambda g, x: g.Expand(g.Reshape(x, [-1, 3, 1]), g.Shape(x, end=1)),
            by_rows,
        ):
            for declared in (4, "batch"):
                g = Graph()
                self.assert_like_peer(g, [write(g, g.input([declared, 3]))], x=normal(4, 3))

    def test_one_example_gets_what_each_of_a_batch_does(self) -> None:
        def fitted(g, x):
            policy = {"keep_aspect_ratio_policy": "not_larger", "axes": [2, 3]}
            return g.Resize(x, "", "", [9, 9], mode="linear", **policy)

        for write in (
            lambda g, x: g.Softmax(g.Squeeze(x), axis=1),
            lambda g, x: g.Gemm(g.Squeeze(g.ReduceMax(x, axes=[3])), normal(7, 5)),
            fitted,
        ):
            for declared in (4, "batch"):
                g = Graph(18 if write is fitted else 17)
                y = write(g, g.input([declared, 1, 7, 10]))
                self.assert_like_peer(g, [y], x=normal(4, 1, 7, 10))
                convolt("summary", self.file, "--infer")

    def test_a_limit_that_only_a_batch_passes_proves_nothing(self) -> None:
        g = Graph()
        cubes = g.Relu(g.Reshape(g.input(["batch", 128]), [-1] + [2] * 7))
        g.save(self.file, g.Softmax(g.Reshape(cubes, [-1, 128]), axis=0))
        self.assert_refused("more than 7 axes")

    def test_open_sizes_come_from_the_arrays_or_from_input(self) -> None:
        g = Graph()
        a, b = g.input(["n", 3, "h", "w"], "a:0"), g.input(["n", "k"], "b")
        outputs = [g.GlobalMaxPool(a), g.Mul(b, b)]
        self.assert_like_peer(g, outputs, **{a: normal(2, 3, 5, 7), b: normal(2, 9)})
        self.assert_refused("?x3x?x?", "input=")
        g.inputs.pop()
        g.save(self.file, outputs[0])
        summary = convolt("summary", self.file, "--set", "input=[3,8,8]", "--infer")
        self.assertEqual(summary["layers"][0]["output"], [3, 1, 1])

    def test_outputs_get_files_in_the_folder_whatever_they_are_called(self) -> None:
        g = Graph()
        x = g.input([1, 2])
        names = ["../up", "a/b", "a:b", "/" + "long" * 100]
        g.nodes += [helper.make_node("Neg", [x], [name]) for name in names]
        np.save(self.folder / "x.npy", normal(1, 2))
        out = self.folder / "out"
        files = convolt("run", g.save(self.file, *names), self.folder / "x.npy", "--out", out)
        self.assertEqual(sorted(map(Path, files["files"])), sorted(out.iterdir()))
        self.assertEqual(len(files["files"]), 4)


class Parameters(WithFile):
    def summary(self, shape, write, *options) -> dict:
        g = Graph()
        return convolt("summary", g.save(self.file, write(g, g.input(shape))), *options)

    def test_what_was_learned_is_trained(self) -> None:
        def with_token(g, x):
            tokens = g.Concat(
                g.Expand(normal(1, 1, 8), [4, 1, 8]), g.MatMul(x, normal(3, 8)), axis=1
            )
            return g.ReduceMean(tokens, axes=[1], keepdims=0)

        for shape, write, count in (
            ([4, 5, 3], with_token, 32),
            ([1, 6], lambda g, x: g.LayerNormalization(x, normal(6), normal(6)), 12),
            ([1, 6, 4], lambda g, x: g.Flatten(g.MatMul(normal(3, 6), x)), 18),
            ([1, 6], lambda g, x: g.Mul(g.Gemm(x, normal(6, 9)), g.Add(normal(9), 1.0)), 63),
        ):
            self.assertEqual(self.summary(shape, write)["parameters"], count)

    def test_what_was_designed_is_not(self) -> None:
        def plain_norm(g, x):
            ones, zeros = g.Constant(value_floats=[1.0] * 4), g.Constant(value_floats=[0.0] * 4)
            return g.InstanceNormalization(g.Conv(x, normal(4, 3, 1, 1)), ones, zeros)

        def masked(g, x):
            return g.Mul(g.Gemm(x, normal(6, 2)), g.Cast([True, True], to=TensorProto.FLOAT))

        self.assertEqual(self.summary([1, 3, 5, 5], plain_norm)["parameters"], 12)
        self.assertEqual(self.summary([1, 6], masked)["parameters"], 12)
        g = Graph()
        self.assert_like_peer(g, [plain_norm(g, g.input([1, 3, 5, 5]))], x=normal(2, 3, 5, 5))

    def test_a_head_is_replaced_or_refused(self) -> None:
        def pooled(g, x):
            return g.Squeeze(g.GlobalAveragePool(g.Sigmoid(g.Conv(x, normal(9, 3, 1, 1)))))

        self.assertEqual(self.summary([1, 3, 6, 6], pooled, "--set=classes=4")["parameters"], 12)
        x = 100 * normal(16, 3, 6, 6)
        (self.folder / "data").mkdir()
        np.save(self.folder / "data/x_train.npy", x)
        np.save(self.folder / "data/y_train.npy", np.arange(16) % 4)
        places = [f"--data={self.folder}/data", f"--out={self.folder}/run"]
        convolt("train", self.file, *places, "--steps=0", "--floats=raw", "--batch=4")
        self.assertLess(run(self.folder / "run", {"x": x})[0].min(), 0)
        g = Graph()
        x = g.input([1, 6])
        g.save(self.file, g.Gemm(x, normal(6, 9)), g.Gemm(x, normal(6, 9)))
        with self.assertRaisesRegex(Refused, "several outputs"):
            convolt("summary", self.file, "--set=classes=4")

    def test_a_mean_of_probabilities_does_not_become_two_scores(self) -> None:
        np.save(self.folder / "x.npy", normal(1, 3, 6, 6))
        predict = ["predict", self.file, self.folder / "x.npy", "--set=classes=2", "--floats=raw"]
        for pool in "GlobalMaxPool", "GlobalAveragePool":
            g = Graph()
            scores = g.Sigmoid(g.Conv(g.input([1, 3, 6, 6]), normal(1, 3, 1, 1)))
            g.save(self.file, g.Flatten(getattr(g, pool)(scores)))
            if pool == "GlobalMaxPool":
                self.assertEqual(len(convolt(*predict)["predictions"][0]["guesses"]), 2)
        with self.assertRaisesRegex(Refused, "no trained head"):
            convolt(*predict)


class Storage(WithFile):
    def setUp(self) -> None:
        super().setUp()
        self.weight, self.x = normal(300, 2), normal(2, 300)
        g = Graph()
        self.model = g.model(g.MatMul(g.input(["n", 300]), g.constant(self.weight, "w")))

    def save_with_data_in(self, location: str, offset: int = 0) -> None:
        tensor = self.model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.ClearField("external_data")
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
        tensor.external_data.add(key="offset", value=str(offset))
        self.file.write_bytes(self.model.SerializeToString())

    def test_external_data_is_read_only_from_below_the_models_folder(self) -> None:
        outside = self.folder / "outside.bin"
        outside.write_bytes(self.weight.tobytes())
        self.file = self.folder / "model/net.onnx"
        (self.folder / "model/parts").mkdir(parents=True)
        (self.folder / "model/parts/w.bin").write_bytes(b"abc" + self.weight.tobytes())
        (self.folder / "model/link.bin").symlink_to(outside)
        self.save_with_data_in("parts/w.bin", offset=3)
        self.assertLess(error_of(run(self.file, {"x": self.x}), [self.x @ self.weight]), 1e-5)
        for location in ("../outside.bin", str(outside), "link.bin"):
            self.save_with_data_in(location)
            self.assert_refused("isn't below the model's folder")
        self.save_with_data_in("parts/w.bin", offset=4)
        self.assert_refused("claims more")
        self.save_with_data_in("net.onnx.data")
        self.assert_refused("net.onnx.data", "missing")

    def test_weights_of_16_bits_and_in_lists(self) -> None:
        half = self.weight.astype(np.float16)
        for element, values in {TensorProto.FLOAT16: half, TensorProto.DOUBLE: self.weight}.items():
            for raw in (True, False):
                typed = values.astype(helper.tensor_dtype_to_np_dtype(element))
                data = typed.tobytes() if raw else typed.ravel()
                self.model.graph.initializer[0].CopyFrom(
                    helper.make_tensor("w", element, values.shape, data, raw)
                )
                self.model.graph.input[0].type.tensor_type.elem_type = element
                onnx.save(self.model, self.file)
                self.assertLess(error_of(run(self.file, {"x": self.x}), [self.x @ values]), 1e-5)

    def test_a_file_that_is_cut_anywhere(self) -> None:
        whole = self.model.SerializeToString()
        for length in [0, 1, 7, 40, 100, len(whole) // 2, *range(len(whole) - 8, len(whole))]:
            self.file.write_bytes(whole[:length])
            self.assert_refused("cut short")

    def test_a_tensor_that_claims_more_than_the_file_holds(self) -> None:
        self.model.graph.initializer[0].dims[0] = 1 << 40
        self.file.write_bytes(self.model.SerializeToString())
        self.assert_refused("'w'", "the file has 2400")

    def test_a_pointer_of_git_lfs(self) -> None:
        self.file.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
        self.assert_refused("git lfs pull")


class Refusals(WithFile):
    def test_one_message_lists_every_operator(self) -> None:
        g = Graph()
        x = g.input([1, 4])
        small = g.DequantizeLinear(g.QuantizeLinear(g.QuantizeLinear(x, 1.0), 1.0), 1.0)
        shaped = g.Reshape(x, g.Cast(x, to=TensorProto.INT64))
        g.Einsum(x, equation="ij->ji")  # No output needs it.
        g.save(self.file, g.NonZero(g.Relu(small)), shaped, g.Relu(x, colour=1))
        self.assert_refused(
            "QuantizeLinear (node 'quantizelinear0', and 1 more): quantised",
            "DequantizeLinear (node 'dequantizelinear2')",
            "NonZero (node 'nonzero7')",
            "Reshape (node 'reshape4'): its input 'cast3_0' depends on the values",
            "Relu (node 'relu8'): the attribute 'colour' isn't supported",
        )
        with self.assertRaisesRegex(Refused, "(?s)^(?!.*Einsum)"):
            convolt("summary", self.file)

    def test_a_cycle(self) -> None:
        g = Graph()
        g.save(self.file, g.Relu(g.Add(g.input([1, 4]), "relu1_0")))
        self.assert_refused("cycle")

    def test_constants_past_the_limit(self) -> None:
        for write in (
            lambda g: g.ConstantOfShape([1 << 20, 1 << 20]),
            lambda g: g.Range(0.0, 1e15, 1.0),
            lambda g: g.Tile([1.0], [1 << 40]),
        ):
            g = Graph()
            g.save(self.file, g.Add(g.input([1, 1]), write(g)))
            self.assert_refused("limit")

    def test_an_operator_set_from_the_future(self) -> None:
        g = Graph(999)
        g.save(self.file, g.Relu(g.input([1, 4])))
        self.assert_refused("operator set 999")


if __name__ == "__main__":
    unittest.main()
