"""What a model takes over from a run, an export or a shipped model, and what it must not."""

import json
import re
import unittest

import numpy as np
from box_sets import write_yolo
from PIL import Image
from scenes import save, scenes, write_scenes
from workspace import Workspace

NET = """
input: [3, 4, 4]
layers: [global_avg_pool, flatten, linear: {features: 4}, linear: {features: classes}]
train: {epochs: 30, batch: 8, optimizer: adamw, lr: 0.05, schedule: cosine, precision: f32}
"""


class StartingWeights(Workspace):
    def setUp(self):
        super().setUp()
        self.write("net.yaml", NET)
        self.colours = np.random.default_rng(0).integers(256, size=[48, 3])
        for i, colour in enumerate(self.colours):
            save(Image.new("RGB", (4, 4), tuple(colour)), self.folder / f"photos/{i}.png")

    def write_list(self, name, header, rows):
        lines = [f"photos/{i}.png,{','.join(map(str, row))}" for i, row in enumerate(rows)]
        self.write(name, "\n".join([f"file,{header}", *lines]))

    def write_splits(self, name, images, answers):
        (self.folder / name).mkdir()
        for split, rows in ("train", slice(40)), ("test", slice(40, None)):
            np.save(self.folder / name / f"{split}_x.npy", images[rows])
            np.save(self.folder / name / f"{split}_y.npy", answers[rows])

    def write_arrays(self, name, targets):
        pixels = np.tile(self.colours[:, None, None, :], [1, 4, 4, 1]).astype(np.uint8)
        self.write_splits(name, pixels, targets.astype(np.float32))

    def write_pixels(self, name, pixels):
        """Each row becomes an image of one colour, with its channels first."""
        images = np.tile(pixels[:, :, None, None], [1, 1, 4, 4])
        self.write_splits(name, images, self.colours[:, 0] // 128)

    def tensor(self, run, name):
        contents = (self.folder / run / "weights.safetensors").read_bytes()
        header = json.loads(contents[8 : 8 + int.from_bytes(contents[:8], "little")])
        start, end = header[name]["data_offsets"]
        return self.weights(run)[start // 4 : end // 4]

    def backbone_rate(self, options):
        notes = self.start(f"train {options} --backbone run --set input=[3,32,32] --steps 1").stderr
        return float(re.search(r"learning rate (\S+) for some layers", notes)[1])

    def test_a_head_in_the_units_of_the_data_is_not_scaled_again(self):
        self.write_arrays("data", 3 + self.colours[:, :2] / 64)
        first = self.convolt("train net.yaml --data data --set train.loss=mse --lr 0.2 --out run")
        self.assertGreater(first["test_r2"], 0.9)
        self.convolt("export run --onnx run.onnx")
        self.assertAlmostEqual(
            self.convolt("eval run.onnx --data data")["test_r2"], first["test_r2"], 3
        )
        for model in "run", "run.onnx":
            again = self.convolt(f"train {model} --data data --task regress --steps 0")
            self.assertAlmostEqual(again["test_r2"], first["test_r2"], 3, model)

    def test_targets_of_another_magnitude_get_a_scale_of_their_own(self):
        self.write_arrays("large", 500 + 9.0 * self.colours[:, :2])
        self.write_arrays("small", self.colours[:, 1:] / 2000)
        self.convolt("train net.yaml --data large --task regress --out run")
        self.convolt("export run --onnx run.onnx")
        for start in "run", "run --fresh-head", "run.onnx --fresh-head --lr 0.05 --epochs 150":
            self.assertGreater(self.convolt(f"train {start} --data small")["test_r2"], 0.9, start)

    def test_a_fresh_head_learns_a_new_column(self):
        self.write_list("two.csv", "red,green", self.colours[:, :2] + 0.5)
        self.write_list("three.csv", "red,green,blue", self.colours + 0.5)
        self.convolt("train net.yaml --data two.csv --out run --epochs 1")
        again = self.convolt("train run --data three.csv --fresh-head")
        self.assertEqual(again["classes"], ["red", "green", "blue"])

    def test_numbers_are_not_mirrored_unless_the_user_asks(self):
        self.write_list("numbers.csv", "x", self.colours[:, :1] + 0.5)
        self.write_list("classes.csv", "label", [[f"c{i % 2}"] for i in range(48)])
        self.write("own.yaml", NET.replace("epochs: 30", "augment: {flip: true}"))
        self.write("viewed.yaml", NET.replace("epochs: 30", "test_augment: {flip: true}"))
        self.write("based.yaml", "base: small")
        self.convolt("train own.yaml --data classes.csv --out classifier --steps 1")
        self.convolt("train viewed.yaml --data classes.csv --out viewer --steps 1")
        for i, (model, flips) in enumerate(
            [
                ("small", False),
                ("small --task regress", False),
                ("based.yaml", False),
                ("classifier --fresh-head", False),
                ("small --set train.augment.flip=true", True),
                ("own.yaml", True),
                ("viewer --fresh-head", False),
                ("viewer --fresh-head --task regress", False),
                ("viewer --fresh-head --set train.test_augment.flip=true", True),
                ("viewed.yaml", True),
            ]
        ):
            self.convolt(f"train {model} --data numbers.csv --out {i} --steps 1")
            text = (self.folder / f"{i}/model.yaml").read_text()
            self.assertEqual("flip: true" in text, flips, model)

    def test_numbers_and_tags_come_from_the_whole_image_unless_the_user_asks(self):
        self.write_list("regress.csv", "x", self.colours[:, :1] + 0.5)
        self.write_list("multilabel.csv", "a,b", [[i % 2, i // 2 % 2] for i in range(48)])
        self.write_list("classes.csv", "label", [[f"c{i % 2}"] for i in range(48)])
        self.write("cropped.yaml", NET + "\ndata: {crop: 0.5}")
        self.convolt("train cropped.yaml --data classes.csv --out classifier --steps 1")
        self.assertIn("crop: 0.5", (self.folder / "classifier/model.yaml").read_text())
        start = "--weights classifier/weights.safetensors --fresh-head"
        for task in "regress", "multilabel":
            for i, (model, crops) in enumerate(
                [
                    ("cropped.yaml", False),
                    (f"cropped.yaml --task {task}", False),
                    (f"net.yaml {start}", False),
                    (f"net.yaml {start} --task {task}", False),
                    (f"net.yaml --task {task} --set data.crop=0.5", True),
                ]
            ):
                run = f"{task}{i}"
                trained = self.convolt(f"train {model} --data {task}.csv --out {run} --steps 1")
                text = (self.folder / run / "model.yaml").read_text()
                self.assertEqual("crop: 0.5" in text, crops, model)
                scored = self.convolt(f"eval {run} --data {task}.csv")
                self.assertAlmostEqual(scored["test_loss"], trained["test_loss"], 3, model)
            self.assert_refused(
                f"train net.yaml --data {task}.csv --set data.crop=0.5", f"add --task {task}"
            )

    def test_a_base_that_is_found_from_the_current_folder_brings_its_weights(self):
        self.write_list("numbers.csv", "x", self.colours[:, :1] + 0.5)
        self.convolt("train net.yaml --data numbers.csv --out run")
        self.write("configs/more.yaml", "base: run")
        self.convolt("train configs/more.yaml --data numbers.csv --out more --steps 0")
        np.testing.assert_array_equal(self.weights("more"), self.weights("run"))

    def test_a_backbone_remembers_what_it_was_trained_on(self):
        write_scenes(self.folder / "masks", scenes(size=(32, 32)))
        for i, scene in enumerate(scenes(size=(32, 32))):
            for split in "train", "test":
                save(scene.photo, self.folder / f"classes/{split}/{i % 2}/{i}.png")
        self.convolt("train small --data classes --out run --steps 1")
        head = "conv: {from: stride4, channels: classes, kernel: 1}, upsample: {scale: 4}"
        self.write("on.yaml", f"{{backbone: run, input: [3, 32, 32], layers: [{head}]}}")
        self.assertEqual(self.convolt("train on.yaml --data masks --steps 1")["test_overlap"], 4)

    def test_a_detectors_backbone_learns_at_a_quarter_of_a_segmenters_rate(self):
        write_scenes(self.folder / "masks", scenes(size=(32, 32)))
        write_yolo(self.folder / "boxes", list(scenes()))
        self.write_list("classes.csv", "label", [[f"c{i % 2}"] for i in range(48)])
        self.convolt("train small --data classes.csv --out run --steps 1")
        maps = [
            f"conv: {{name: s{n}, from: stride{n}, channels: 4 + classes, kernel: 1}}"
            for n in (4, 8)
        ]
        layers = ", ".join([*maps, "detect: {from: [s4, s8]}"])
        self.write("without_task.yaml", f"{{backbone: run, layers: [{layers}]}}")
        rates = [
            self.backbone_rate(f"{model} --lr 0.01")
            for model in (
                "unet --data masks",
                "detector --data boxes",
                "without_task.yaml --data boxes",
            )
        ]
        self.assertAlmostEqual(rates[0] / rates[1], 4, delta=0.02)
        self.assertEqual(rates[2], rates[1])

    def test_a_backbone_learns_no_faster_than_the_new_layers_unless_a_group_says_so(self):
        write_scenes(self.folder / "masks", scenes(size=(32, 32)))
        self.write_list("classes.csv", "label", [[f"c{i % 2}"] for i in range(48)])
        self.convolt("train small --data classes.csv --out run --steps 1")
        slow = "unet --data masks --lr 1e-6"
        first = f"train {slow} --backbone run --set input=[3,32,32] --out whole --steps 1"
        self.convolt(first)
        self.assertIn("resuming after step 1", self.start(f"{first} --resume").stderr)
        self.assertEqual(self.backbone_rate(slow + " --set 'train.groups=[{lr: 0.01}]'"), 0.01)
        # One such step moves a weight by at most the rate.
        step = "--steps 1 --set train.warmup=0 --set train.weight_decay=0 --set train.ema=0"

        def largest_step(options, out):
            self.convolt(f"train whole --data masks {step} {options} --out {out}")
            return np.abs(self.tensor(out, "0.weight") - self.tensor("whole", "0.weight")).max()

        self.assertAlmostEqual(largest_step("--lr 1e-5", "slow"), 1e-5, delta=1e-6)
        own_rate = self.backbone_rate("unet --data masks --lr 0.02")
        self.assertAlmostEqual(largest_step("--lr 0.02", "fast"), own_rate, delta=1e-6)
        group = "--lr 1e-5 --set 'train.groups=[{lr: 0.01}]'"
        self.assertAlmostEqual(largest_step(group, "asked"), 0.01, delta=1e-6)
        self.assert_refused("train detector --backbone whole --data masks", "is a classifier")

    def test_other_weights_bring_their_normalisation_to_a_run_and_their_order_to_any_model(self):
        self.write_list("classes.csv", "label", [[f"c{r // 128}"] for r in self.colours[:, 0]])
        self.write("blue.yaml", NET + "\ndata: {bgr: true, mean: 0.1, std: 2}")
        self.write("stated.yaml", NET + "\ndata: {mean: 0.1, std: 2}")
        self.write("based.yaml", "base: plain")
        blue = self.convolt("train blue.yaml --data classes.csv --out blue")
        plain = self.convolt("train net.yaml --data classes.csv --out plain")
        for start, like in [
            ("plain --weights blue", blue),
            ("plain/model.yaml --weights blue", blue),
            ("based.yaml --weights blue", blue),
            ("stated.yaml --weights blue", blue),
            ("blue --weights plain", plain),
        ]:
            again = self.convolt(f"train {start} --data classes.csv --steps 0")
            self.assertAlmostEqual(again["test_loss"], like["test_loss"], 5, start)
        grey = "--set input=[1,4,4] --partial-weights"
        self.convolt(f"train stated.yaml --weights blue {grey} --data classes.csv --out grey")
        self.assertNotIn("bgr", (self.folder / "grey/model.yaml").read_text())

    def test_weights_move_between_a_model_and_its_exports(self):
        self.write_list("classes.csv", "label", [[f"c{r // 128}"] for r in self.colours[:, 0]])
        data = "--data classes.csv --precision f32"  # An export would get float16 on a GPU.
        for order in "true", "false":
            run = f"train net.yaml {data} --set data.bgr={order} --out {order}0"
            losses = [self.convolt(run)["test_loss"]]
            for n in 0, 1:
                self.convolt(f"export {order}{n} --onnx {order}{n}.onnx")
                run = f"train {order}{n}.onnx {data} --lr 0.01 --out {order}{n + 1}"
                losses.append(self.convolt(run)["test_loss"])
            for model in "net.yaml", f"{order}0", f"{order}0.onnx", f"{order}1.onnx", f"{order}2":
                for n, loss in enumerate(losses):
                    for command in "eval", "train --steps 0":
                        line = f"{command} {model} --weights {order}{n} {data}"
                        self.assertAlmostEqual(self.convolt(line)["test_loss"], loss, 5, line)
        self.convolt(f"train net.yaml {data} --set data.mean=0.1 --out other")
        plain = "--set data.mean=0 --set data.std=1"
        self.convolt(f"train net.yaml {data} {plain} --out plain")
        for weights in "other", "plain", "true0":
            line = f"eval false0.onnx --weights {weights} {data}"
            self.assert_refused(line, "another normalisation")
        swapped = self.convolt(f"train false0.onnx {data} --set data.bgr=true --out bgr")
        for model in "net.yaml", "false0.onnx":
            scored = self.convolt(f"eval {model} --weights bgr {data}")
            self.assertAlmostEqual(scored["test_loss"], swapped["test_loss"], 5, model)

    def test_an_export_normalises_floats_and_its_model_does_not(self):
        self.write_pixels("pixels", self.colours.astype(np.uint8))
        self.write_pixels("floats", (self.colours / 255).astype(np.float32))
        self.convolt("train net.yaml --data pixels --out run")
        self.convolt("export run --onnx run.onnx")
        data = "--data floats --floats raw"
        inside = self.convolt(f"train run.onnx {data} --out inside")
        self.convolt(f"train net.yaml {data} --out outside")
        for line in (
            "eval run.onnx --weights inside",
            "train run.onnx --weights inside --steps 0",
            "train inside --steps 0",
            "train run.onnx --out inside --resume",
        ):
            scored = self.convolt(f"{line} {data}")
            self.assertAlmostEqual(scored["test_loss"], inside["test_loss"], 5, line)
        self.assert_refused(f"eval net.yaml --weights inside {data}", "normalises floats")
        self.assert_refused(f"eval run.onnx --weights outside {data}", "another normalisation")

    def test_an_export_trains_on_pixels_as_faint_as_its_own(self):
        self.write_pixels("faint", self.colours.astype(np.uint16) * 4)
        self.write_pixels("bright", self.colours.astype(np.uint16) * 257)
        for data in "faint", "bright":
            self.convolt(f"train net.yaml --data {data} --out runs/{data}")
            self.convolt(f"export runs/{data} --onnx {data}.onnx")
        self.assertGreater(self.convolt("train faint.onnx --data faint")["test_accuracy"], 0.8)
        self.assert_refused("train bright.onnx --data faint", "doesn't suit the range")

    def test_balanced_classes_are_counted_again_in_other_data(self):
        def weights_after(start, classes, out):
            self.write_list("train.csv", "label", [[name] for name in classes])
            self.write_list("test.csv", "label", [[classes[0]]])
            self.convolt(f"train {start} --data . --out {out} --steps 1")
            text = (self.folder / out / "model.yaml").read_text()
            return json.loads(re.search(r"balanced: (\[.*?\])", text)[1])

        balanced = "net.yaml --set train.class_weights=balanced"
        self.assertEqual(weights_after(balanced, "abbbb" * 2, "run"), [2.5, 0.625])
        self.assertEqual(weights_after("run --resume", "abbbb" * 2, "run"), [2.5, 0.625])
        self.assertEqual(weights_after("run", "aaaab" * 2, "more"), [0.625, 2.5])
        self.assertEqual(weights_after("run --fresh-head", "xyz" * 2, "other"), [1, 1, 1])

    def test_predict_says_that_numbers_have_no_top(self):
        self.write_list("numbers.csv", "x", self.colours[:, :1] + 0.5)
        self.convolt("train net.yaml --data numbers.csv --out run --steps 1")
        self.assertIn("--top has an effect only", self.start("predict run photos --top 1").stderr)
        self.assertNotIn("--top", self.start("predict run photos").stderr)

    def test_a_file_of_detections_takes_no_weights(self):
        self.assert_refused("eval --detections a.json --data photos --weights run", "--weights")


if __name__ == "__main__":
    unittest.main()
