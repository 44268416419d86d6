"""An ONNX file as the model of predict, eval, train and export."""

import shutil
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from harness import IMAGENET, Graph, Refused, convolt, error_of, run, run_peer
from onnx import numpy_helper
from PIL import Image

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
QUICK = ["--epochs=4", "--batch=8", "--lr=0.02", "--deterministic", "--precision=f32"]


def classifier(channels_last: bool = False, bgr: bool = False, training: bool = False) -> Graph:
    """With 5 outputs behind a softmax. Its variants all compute the same of a photo."""
    random = np.random.default_rng(0)
    g = Graph()
    x = g.input([1, 8, 8, 3] if channels_last else [1, 3, 8, 8], "image")
    x = g.Transpose(x, perm=[0, 3, 1, 2]) if channels_last else x
    x = g.Mul(x, g.constant(np.full([3, 1, 1], 0.9), "input_scale"))
    filters = random.normal(0, 0.3, [6, 3, 3, 3])
    x = g.Conv(x, g.constant(filters[:, ::-1] if bgr else filters, "conv.weight"))
    ones, zeros = g.constant(np.ones(6), "bn.weight"), g.constant(np.zeros(6), "bn.bias")
    x = g.BatchNormalization(x, ones, zeros, zeros, g.Identity(ones), training_mode=training)
    x = g.Add(g.Relu(x), g.constant(np.eye(6), "mask"))
    x = g.Mul(g.GlobalAveragePool(x), g.constant(random.normal(1, 0.1, [6, 1, 1]), "gamma"))
    x = g.MatMul(g.Reshape(x, [1, 6]), g.constant(random.normal(0, 1, [6, 5]), "onnx::MatMul_1"))
    g.Softmax(g.Add(x, g.constant(random.normal(0, 1, [5]), "fc.bias")))
    return g


def scorer(outputs: int, ending: str | None, pools: bool = True) -> Graph:
    """A score for each of so many classes, or without `pools` a map of them."""
    random = np.random.default_rng(0)
    g = Graph()
    x = g.input([1, 3, 8, 8], "image")
    weight, bias = random.normal(0, 1, [outputs, 3, 1, 1]), random.normal(0, 0.1, [outputs])
    x = g.Conv(x, g.constant(weight, "weight"), g.constant(bias, "bias"))
    x = g.Flatten(g.GlobalAveragePool(x)) if pools else x
    if ending:
        getattr(g, ending)(x)
    return g


class Training(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.save(classifier(), "net.onnx")
        self.data = self.photos("data", ["blue", "green", "red"])
        self.photo = self.data / "test/red/0.png"
        self.run_folder = self.folder / "run"

    def save(self, g: Graph, name: str) -> Path:
        return g.save(self.folder / name, g.nodes[-1].output[0])

    def photos(self, name: str, classes: list[str]) -> Path:
        random = np.random.default_rng(1)
        for split in ("train", "test"):
            for channel, label in zip((2, 1, 0), classes, strict=True):
                (self.folder / name / split / label).mkdir(parents=True)
                for i in range(16):
                    pixels = random.integers(128, size=[8, 8, 3]) + 127 * np.eye(3)[channel]
                    file = self.folder / name / split / label / f"{i}.png"
                    Image.fromarray(pixels.astype(np.uint8)).save(file)
        return self.folder / name

    def train(self, model: Path, out: Path, *options: object) -> dict:
        return convolt("train", model, "--data", self.data, "--out", out, *QUICK, *options)

    def scores(self, model: Path, *options: object) -> np.ndarray:
        file = self.folder / "scores.npy"
        convolt("predict", model, self.photo, "--output", file, "--precision=f32", *options)
        return np.load(file)

    def pixels(self) -> np.ndarray:
        return (np.float32(Image.open(self.photo)) / 255).transpose(2, 0, 1)[None]

    def exported(self, model: Path) -> dict[str, np.ndarray]:
        convolt("export", model, "--onnx", self.folder / "export.onnx")
        tensors = onnx.load(self.folder / "export.onnx").graph.initializer
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    def test_weights_that_are_tied_in_two_orders_predict_but_do_not_train(self) -> None:
        g = Graph()
        tied = g.constant(np.random.default_rng(0).normal(0, 1, [3, 3]), "tied")
        x = g.Flatten(g.GlobalAveragePool(g.input([1, 3, 8, 8], "image")))
        x = g.MatMul(g.Relu(g.MatMul(x, tied)), g.Transpose(tied))
        g.MatMul(g.Relu(x), g.constant(np.eye(3) + 0.1))
        file, inputs = self.save(g, "tied.onnx"), {"image": self.pixels()}
        self.assertLess(error_of(run(file, inputs), run_peer(file, inputs)), 1e-5)
        with self.assertRaisesRegex(Refused, "'tied' in different orders"):
            self.train(file, self.run_folder, *IMAGENET)

    def test_images_need_the_mean_and_the_deviation(self) -> None:
        five = self.folder / "five"
        for label in range(5):
            shutil.copytree(self.data / "test/red", five / str(label))
        for command in (["predict", self.photo], ["eval", "--data", five]):
            for partly in ([], IMAGENET[:2]):
                with self.assertRaisesRegex(Refused, r"data.mean=\[0.485,0.456,0.406\]"):
                    convolt(command[0], self.file, *command[1:], *partly)
            convolt(command[0], self.file, *command[1:], *IMAGENET)
        with self.assertRaisesRegex(Refused, "data.std="):
            self.train(self.file, self.run_folder)
        self.assertFalse(self.run_folder.exists())

    def test_channels_last_and_blue_first(self) -> None:
        normalised = (self.pixels() - MEAN[:, None, None]) / STD[:, None, None]
        expected = run_peer(self.file, {"image": normalised})
        keras = self.save(classifier(channels_last=True), "keras.onnx")
        caffe = self.save(classifier(bgr=True), "caffe.onnx")
        for file, options in {self.file: [], keras: [], caffe: ["--set=data.bgr=true"]}.items():
            with self.subTest(file.name):
                self.assertLess(error_of([self.scores(file, *IMAGENET, *options)], expected), 1e-5)
                convolt("export", file, "--onnx", self.folder / "again.onnx", *IMAGENET, *options)
                self.assertLess(error_of([self.scores(self.folder / "again.onnx")], expected), 1e-5)
        found = run(keras, {"image": normalised.transpose(0, 2, 3, 1)})
        self.assertLess(error_of(found, expected), 1e-5)

    def test_a_last_softmax_is_not_applied_twice(self) -> None:
        best = convolt("predict", self.file, self.photo, *IMAGENET, "--precision=f32")
        probability = best["predictions"][0]["guesses"][0]["probability"]
        self.assertAlmostEqual(probability, self.scores(self.file, *IMAGENET).max(), places=5)

    def test_a_last_sigmoid_gets_no_softmax(self) -> None:
        file = self.save(scorer(3, "Sigmoid"), "sigmoid.onnx")
        best = convolt("predict", file, self.photo, *IMAGENET, "--precision=f32")
        probability = best["predictions"][0]["guesses"][0]["probability"]
        self.assertAlmostEqual(probability, self.scores(file, *IMAGENET).max(), places=5)

    def test_training_drops_a_last_activation_that_the_loss_does_not_include(self) -> None:
        photos = sorted(self.data.glob("train/*/*.png"))
        rows = [
            [photo, *(int(photo.parent.name == name) for name in ("blue", "green", "red"))]
            for photo in photos
        ]
        listed = self.folder / "list.csv"
        listed.write_text("image,b,g,r\n" + "".join(",".join(map(str, r)) + "\n" for r in rows))
        scale = ["--set=data.target_mean=[0.3,0.3,0.3]", "--set=data.target_std=[0.5,0.5,0.5]"]
        regress = ["--task=regress", *scale]
        for i, (ending, data, *options) in enumerate(
            [
                ("Sigmoid", self.data),
                ("Sigmoid", self.data, "--fresh-head"),
                ("Softmax", listed, "--task=multilabel"),
                ("LogSoftmax", listed, *regress),
                ("Sigmoid", listed, *regress),
            ]
        ):
            scores = []
            for own in (ending, None):
                file, out = self.save(scorer(3, own), "own.onnx"), self.folder / f"{i}{own}"
                convolt("train", file, "--data", data, "--out", out, *QUICK, *IMAGENET, *options)
                scores.append(self.scores(out))
            np.testing.assert_allclose(*scores, atol=1e-5, err_msg=f"{ending} {options}")

    def test_a_lone_score_is_a_value_or_two_classes(self) -> None:
        sigmoid = self.save(scorer(1, "Sigmoid"), "sigmoid.onnx")
        expected = self.scores(sigmoid, *IMAGENET).item()
        found = convolt("predict", sigmoid, self.photo, *IMAGENET, "--precision=f32")
        self.assertAlmostEqual(found["predictions"][0]["values"][0], expected, places=5)
        for file in (sigmoid, self.save(scorer(1, None), "logit.onnx")):
            both = np.exp(self.scores(file, *IMAGENET, "--set=classes=2")[0])
            self.assertAlmostEqual(both[1] / both.sum(), expected, places=5)

    def test_a_map_of_lone_scores_gives_a_mask_of_two_classes(self) -> None:
        file = self.save(scorer(1, "Sigmoid", pools=False), "binary.onnx")
        expected = self.scores(file, *IMAGENET)[0, 0] > 0.5
        self.assertTrue(0 < expected.sum() < expected.size)
        options = [*IMAGENET, "--precision=f32", "--out", self.folder / "masks"]
        mask = convolt("predict", file, self.photo, *options)["predictions"][0]["mask"]
        np.testing.assert_array_equal(Image.open(mask), expected)

    def test_photos_of_several_sizes_need_the_size_of_an_open_input(self) -> None:
        model = onnx.load(self.save(scorer(3, None), "open.onnx"))
        for dim in model.graph.input[0].type.tensor_type.shape.dim[2:]:
            dim.dim_param = "side"
        onnx.save(model, self.folder / "open.onnx")
        Image.open(self.photo).resize((4, 4)).save(self.folder / "small.png")
        command = ["predict", self.folder / "open.onnx", self.folder / "small.png", self.photo]
        with self.assertRaisesRegex(Refused, "leaves its input's size open"):
            convolt(*command, *IMAGENET)
        self.assertEqual(len(convolt(*command, *IMAGENET, "--set=input=[3,8,8]")["predictions"]), 2)
        Image.open(self.photo).convert("L").save(self.folder / "grey.png")
        found = convolt(*command[:2], self.photo, self.folder / "grey.png", *IMAGENET)
        self.assertEqual(len(found["predictions"]), 2)

    def test_an_export_is_not_normalised_twice_nor_written_over_its_base(self) -> None:
        self.train(self.file, self.run_folder, *IMAGENET)
        self.exported(self.run_folder)
        with self.assertRaisesRegex(Refused, "normalises its pixels itself"):
            self.scores(self.folder / "export.onnx", *IMAGENET)
        with self.assertRaisesRegex(Refused, "is built on that file"):
            convolt("export", self.run_folder, "--onnx", self.run_folder / "base.onnx")

    def test_a_run_gets_a_new_head_and_needs_no_other_file(self) -> None:
        result = self.train(self.file, self.run_folder, *IMAGENET)
        self.assertEqual(result["test_accuracy"], 1)
        self.assertLess(result["test_loss"], 0.5, "the loss should see the softmax's input")
        self.file.unlink()
        moved = self.run_folder.rename(self.folder / "moved")
        self.assertEqual(convolt("eval", moved, "--data", self.data)["test_accuracy"], 1)
        for file in ("model.yaml", "base.onnx"):
            with self.assertRaisesRegex(Refused, "before training"):
                convolt("predict", moved / file, self.photo, *IMAGENET)

        weights = self.exported(moved)
        self.assertEqual(weights["onnx__MatMul_1"].shape, (3, 6))
        self.assertLessEqual({"conv.weight", "bn.weight", "bn.bias", "gamma"}, weights.keys())
        self.assertFalse({"mask", "input_scale"} & weights.keys(), "constants have no names")
        again = self.folder / "export.onnx"
        expected = [self.scores(moved)]
        self.assertLess(error_of(run_peer(again, {"image": self.pixels()}), expected), 1e-5)
        best = convolt("predict", again, self.photo)["predictions"][0]["guesses"][0]
        self.assertEqual(best["name"], "red")

    def test_a_head_is_kept_only_for_its_own_classes(self) -> None:
        self.train(self.file, self.run_folder, *IMAGENET)
        trained = self.exported(self.run_folder)["onnx__MatMul_1"]
        own = (self.folder / "export.onnx").rename(self.folder / "own.onnx")
        others = self.photos("others", ["a", "b", "c"])
        for i, (keeps, options) in enumerate(
            [(True, []), (False, ["--fresh-head"]), (False, ["--data", others])]
        ):
            data = [] if "--data" in options else ["--data", self.data]
            out = self.folder / f"run{i}"
            convolt("train", own, *data, *options, "--out", out, "--lr=1e-9", "--epochs=1")
            head = self.exported(out)["onnx__MatMul_1"]
            self.assertEqual(np.allclose(head, trained, atol=1e-5), keeps, options)
        with self.assertRaisesRegex(Refused, "no trained head for 7 classes"):
            convolt("predict", own, self.photo, "--set=classes=7")

    def test_only_photos_are_flipped_and_smoothed_by_default(self) -> None:
        g = Graph()
        pooled = g.Flatten(g.GlobalAveragePool(g.input(["N", 3, "H", "W"])))
        file = self.folder / "open.onnx"
        onnx.save(
            onnx.shape_inference.infer_shapes(g.model(g.MatMul(pooled, g.constant(np.eye(3))))),
            file,
        )
        based = self.folder / "based.yaml"
        based.write_text("{base: open.onnx, input: [3, 64, 64], data: {mean: 0.5, std: 0.5}}")
        large = [file, "--set=data={mean: 0.5, std: 0.5}", "--set=input=[3,64,64]"]
        for i, (model, flips, smooths) in enumerate(
            [
                (large, True, True),
                ([based], True, True),
                ([*large, "--set=input=[3,32,32]"], False, False),
                ([*large, "--set=train.loss=bce"], False, False),
                ([*large, "--set=train.augment="], False, True),
                ([*large, "--set=train.label_smoothing=0"], True, False),
                ([self.folder / "4"], False, True),
            ]
        ):
            convolt("train", *model, f"--data={self.data}", f"--out={self.folder}/{i}", "--steps=1")
            text = (self.folder / f"{i}/model.yaml").read_text()
            self.assertEqual(("flip: true" in text, "smoothing: 0.1" in text), (flips, smooths), i)

    def test_a_run_resumes_exactly(self) -> None:
        self.train(self.file, self.folder / "whole", *IMAGENET)
        self.train(self.file, self.run_folder, *IMAGENET, "--steps=5")
        other = self.save(classifier(bgr=True), "other.onnx")
        with self.assertRaisesRegex(Refused, "ONNX file has another graph or other weights"):
            self.train(other, self.run_folder, *IMAGENET, "--resume")
        self.train(self.file, self.run_folder, *IMAGENET, "--steps=9", "--resume")
        self.file.unlink()
        convolt("train", self.run_folder, "--data", self.data, "--resume")
        files = [
            folder / "weights.safetensors" for folder in (self.folder / "whole", self.run_folder)
        ]
        self.assertEqual(files[0].read_bytes(), files[1].read_bytes())

    def test_a_frozen_norm_keeps_the_files_statistics(self) -> None:
        (self.folder / "frozen.yaml").write_text(
            "base: net.onnx\ntrain:\n  groups: [{match: [bn.weight, bn.bias], frozen: true}]\n"
        )
        self.train(self.folder / "frozen.yaml", self.run_folder, *IMAGENET)
        variance = self.exported(self.run_folder)["identity2_0"]
        np.testing.assert_array_equal(variance, np.ones(6))

    def test_a_file_in_training_mode_can_only_be_trained(self) -> None:
        file = self.save(classifier(training=True), "training.onnx")
        with self.assertRaisesRegex(Refused, "training mode"):
            self.scores(file, *IMAGENET)
        self.assertEqual(self.train(file, self.run_folder, *IMAGENET)["test_accuracy"], 1)


if __name__ == "__main__":
    unittest.main()
