"""The task detect, from labelled images to boxes."""

import json
import unittest

import numpy as np
import onnxruntime
from box_sets import NAMES, write_coco
from PIL import Image
from scenes import save, scenes
from workspace import Workspace

SCENES = list(scenes((24, 6), (60, 36)))
NET = """
input: [3, 32, 32]
layers:
  - conv: {channels: 12, kernel: 4, stride: 4}
  - relu
  - conv: {channels: 24, kernel: 3, padding: 1}
  - relu
  - conv: {name: fine, channels: 4 + classes, kernel: 3, padding: 1}
  - avg_pool: {name: coarse, kernel: 2}
  - detect: {from: [fine, coarse]}
train:
  epochs: 40
  batch: 4
  optimizer: adamw
  lr: 0.01
  schedule: cosine
  precision: f32
  deterministic: true
  evaluate_every: 20
  augment: {flip: true, mosaic: 0.3, scale: [0.9, 1.1], color: 0.1}
"""


class Detect(Workspace):
    def setUp(self):
        super().setUp()
        self.write("net.yaml", "task: detect" + NET)
        write_coco(self.folder / "data", SCENES)

    def train(self, run, options=""):
        return self.convolt(f"train net.yaml --data data --out {run} {options}")

    def test_boxes_are_found_in_the_pixels_of_any_image(self):
        done = self.start("train net.yaml --data data --out run --json")
        self.assertNotIn("note:", done.stderr)
        self.assertGreater(json.loads(done.stdout)["test_map50"], 0.9)
        scene = SCENES[-1]
        save(scene.photo.resize((600, 360)), self.folder / "large.png")
        (found,) = self.convolt("predict run large.png --out out")["predictions"]
        for number, *corners in scene.boxes:
            best = next(each for each in found["boxes"] if each["name"] == NAMES[number - 1])
            np.testing.assert_allclose(best["box"], np.multiply(corners, 10), atol=40)
        with Image.open(self.folder / "out/large.jpg") as picture:
            self.assertEqual(picture.size, (600, 360))
        self.assertEqual(
            self.convolt("predict run large.png --threshold 1")["predictions"][0]["boxes"], []
        )
        self.assert_refused("predict run out/large.jpg --out out", "one of the inputs")

    def test_saved_detections_have_the_ids_and_the_scores_of_the_data(self):
        result = self.train("run", "--epochs 10")
        saved = self.convolt("eval run --data data --save-detections found.json")
        scored = self.convolt("eval --detections found.json --data data")
        self.assertGreater(result["test_map"], 0)
        for key in ["test_map", "test_map50", "class_ap"]:
            self.assertEqual([saved[key], scored[key]], [result[key]] * 2)
        results = json.loads((self.folder / "found.json").read_text())
        self.assertEqual({each["category_id"] for each in results}, {3, 90})
        self.assertEqual({each["image_id"] for each in results}, set(range(94, 100)))
        labels = "data/annotations/instances_test2017.json"
        self.assert_refused(f"eval run --data data --save-detections {labels}", "the data's labels")

    def test_pages_show_the_boxes_with_their_names_as_text(self):
        for file in self.folder.glob("data/annotations/*"):
            file.write_text(file.read_text().replace("ant", "<ant>"))
        self.train("run", "--epochs 1")
        self.convolt("data data --html data.html")
        for page in ["run/report.html", "data.html"]:
            self.assertIn(">&#60;ant&#62;</i>", (self.folder / page).read_text())

    def test_the_export_has_decoded_boxes_and_scores(self):
        result = self.train("run", "--epochs 10")
        self.assertEqual(self.start("export run --onnx net.onnx").returncode, 0)
        square = SCENES[0].photo.resize((32, 32))
        save(square, self.folder / "square.png")
        pixels = np.float32(square).transpose(2, 0, 1)[None] / 255
        session = onnxruntime.InferenceSession(self.folder / "net.onnx")
        ((output,),) = session.run(None, {"input": pixels})
        label, point = np.unravel_index(output[4:].argmax(), output[4:].shape)
        for model in ["run", "net.onnx"]:
            found = self.convolt(f"predict {model} square.png --threshold 0 --precision f32")
            best = found["predictions"][0]["boxes"][0]
            self.assertEqual(best["name"], NAMES[label])
            np.testing.assert_allclose(best["box"], output[:4, point].clip(0, 32), atol=1e-3)
            self.assertAlmostEqual(best["score"], output[4 + label, point], 4)
        self.assertAlmostEqual(
            self.convolt("eval net.onnx --data data --precision f32")["test_map"],
            result["test_map"],
            2,
        )
        self.assert_refused("train net.onnx --data data", "run folder")

    def test_the_shipped_detector_changes_size_backbone_and_classes(self):
        def parameters(options):
            return self.convolt(f"summary detector --infer --set input=[3,64,96] {options}")[
                "parameters"
            ]

        usual = parameters("")
        self.assertTrue(2.5e6 < usual < 3.5e6, usual)
        self.assertLess(parameters("--set blocks.unit.params.width=8"), usual / 3)
        self.assertGreater(parameters("--set blocks.stage.params.depth=2"), usual * 1.2)
        for name in ["small", "resnet18", "mobilenet3", "efficientnet", "convnext", "vit"]:
            self.assertNotEqual(parameters(f"--backbone {name}"), usual)
        options = "--epochs 1 --set input=[3,64,64] --tune off --precision bf16"
        self.convolt(
            f"train detector --data data --out run --set blocks.unit.params.width=4 {options}"
        )
        for file in self.folder.glob("data/annotations/*"):
            file.write_text(
                file.read_text().replace(
                    '"categories": [', '"categories": [{"id": 1, "name": "cow"}, '
                )
            )
        self.assertEqual(
            len(self.convolt(f"train run --data data --fresh-head {options}")["class_ap"]), 3
        )


if __name__ == "__main__":
    unittest.main()
