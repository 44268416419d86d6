"""The task segment, from folders of masks to masks on disk."""

import unittest

import numpy as np
import onnxruntime
from PIL import Image
from scenes import save, scenes, unevenly_labelled, write_scenes
from workspace import Workspace

NET = """
input: [3, 16, 24]
layers: [conv: {channels: 8, kernel: 3, padding: 1}, relu, conv: {channels: classes, kernel: 1}]
train: {epochs: 12, batch: 4, optimizer: adamw, lr: 0.03, precision: f32, deterministic: true}
"""


class Segment(Workspace):
    def setUp(self):
        super().setUp()
        self.write("net.yaml", NET)
        write_scenes(self.folder / "data", scenes((12, 4), (36, 24)), unevenly_labelled)

    def train(self, run, options=""):
        return self.convolt(f"train net.yaml --data data --out {run} {options}")

    def mask(self, name):
        with Image.open(self.folder / name) as image:
            return np.asarray(image)

    def test_the_scores_are_those_of_the_saved_masks(self):
        self.write("data/classes.txt", "ground\nred\nblue\n<never>\n")
        result = self.train("run")
        self.assertGreater(result["test_miou"], 0.8)
        predictions = self.convolt("predict run data/test/images --out out")["predictions"]
        found = np.stack([self.mask(each["mask"]) for each in predictions])
        truth = np.stack([self.mask(f"data/test/masks/test-{i:02}.png") for i in range(4)])
        found, truth = found[truth != 255], truth[truth != 255]
        iou = [
            np.sum((found == c) & (truth == c)) / np.sum((found == c) | (truth == c))
            for c in range(3)
        ]
        for scores in [result, self.convolt("eval run --data data")]:
            self.assertAlmostEqual(scores["test_miou"], np.mean(iou))
            self.assertAlmostEqual(scores["test_accuracy"], np.mean(found == truth))
            np.testing.assert_allclose(scores["class_iou"][:3], iou)
            self.assertIsNone(scores["class_iou"][3])
        self.assertEqual(self.mask("out/test-00.overlay.jpg").shape, (24, 36, 3))
        self.convolt("data data --html data.html")
        for page in ["run/report.html", "data.html"]:
            self.assertIn("&#60;never&#62;", (self.folder / page).read_text())

    def test_saving_keeps_folders_and_loses_no_file(self):
        self.train("run", "--epochs 1")
        photo = next(scenes()).photo
        for name in ["a.png", "a.bmp", "b.jpg", "deep/b.jpg"]:
            save(photo, self.folder / "photos" / name)
        self.convolt("predict run photos --out out")
        saved = {
            str(file.relative_to(self.folder / "out")) for file in self.folder.glob("out/**/*.png")
        }
        self.assertEqual(saved, {"a.png.png", "a.bmp.png", "b.png", "deep/b.png"})
        self.assert_refused("predict run photos/a.png --out photos", "one of the inputs")
        self.convolt("predict run photos --out out")
        self.assert_refused(
            "predict run data/test/images --out data/test/masks", "untouched result"
        )
        edited = next((self.folder / "out").glob("*.png"))
        edited.write_bytes(edited.read_bytes() + b"edited")
        self.assert_refused("predict run photos --out out", "untouched result")

    def test_accumulation_gives_what_one_batch_does(self):
        options = "--epochs 2 --set train.optimizer=sgd --set train.class_weights=[1,4,2]"
        options += " --set train.dice=1"
        self.train("whole", f"{options} --batch 6")
        self.train("parts", f"{options} --batch 2 --set train.accumulate=3")
        np.testing.assert_allclose(self.weights("parts"), self.weights("whole"), atol=1e-5)

    def test_tiles_leave_no_seams(self):
        self.assertGreater(self.train("run", "--set data.tile=true")["test_miou"], 0.9)
        large = next(scenes(size=(201, 90)))
        small = next(scenes(size=(9, 6)))
        for name, scene in [("large", large), ("small", small)]:
            save(scene.photo, self.folder / f"{name}.png")
            self.convolt(f"predict run {name}.png --out out")
            self.assertEqual(self.mask(f"out/{name}.png").shape, scene.mask.shape)
        self.assertGreater(np.mean(self.mask("out/large.png") == large.mask), 0.995)

    def test_an_exported_segmenter_predicts_and_trains_again(self):
        result = self.train("run")
        self.assertEqual(self.start("export run --onnx net.onnx").returncode, 0)
        session = onnxruntime.InferenceSession(self.folder / "net.onnx")
        self.assertEqual(session.get_outputs()[0].shape[1:], [3, 16, 24])
        self.assertAlmostEqual(
            self.convolt("eval net.onnx --data data")["test_miou"], result["test_miou"], 3
        )
        write_scenes(self.folder / "two", scenes(classes=2))
        tuned = self.convolt("train net.onnx --data two --out tuned --epochs 30 --lr 0.03")
        self.assertEqual(len(tuned["class_iou"]), 2)
        self.assertGreater(tuned["test_miou"], 0.8)

    def test_every_shipped_classifier_is_a_backbone(self):
        for name in [
            "small",
            "resnet18",
            "mobilenet",
            "mobilenet3",
            "efficientnet",
            "convnext",
            "vit",
        ]:
            with self.subTest(name):
                summary = self.start(f"summary unet --backbone {name} --set input=[3,80,112]")
                self.assertIn("11x80x112", summary.stdout, summary.stderr)

    def test_a_backbone_brings_a_larger_input(self):
        for options, size in ("", "256x256"), ("--backbone small", "384x384"):
            self.assertIn(f"11x{size}", self.start(f"summary unet {options}").stdout)

    def test_a_run_on_a_backbone_stands_alone(self):
        self.write(
            "encoder.yaml",
            "input: [3, 32, 32]\nlayers: [conv: {channels: 8, kernel: 2, stride: 2}, relu, "
            "global_avg_pool, flatten, linear: {features: classes}]",
        )
        options = "--data data --set input=[3,32,32]"
        result = self.convolt(f"train unet --backbone encoder.yaml {options} --out run --epochs 2")
        (self.folder / "encoder.yaml").unlink()
        self.assertAlmostEqual(
            self.convolt("eval run --data data")["test_miou"], result["test_miou"], 3
        )


if __name__ == "__main__":
    unittest.main()
