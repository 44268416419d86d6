"""Each feature of a run with each task. The tests are the table's rows, the classes its columns."""

import fcntl
import importlib.util
import json
import os
import shlex
import signal
import subprocess
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from box_sets import SPLITS, write_coco
from PIL import Image
from scenes import save, scenes, unevenly_labelled, write_scenes
from workspace import Workspace

# Threads that spin make steps as small as these many times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Six steps make an epoch. The last has a smaller batch, and two ranks share each one unevenly.
SCENES = list(scenes((50, 18), (36, 24)))
NET = """
input: [3, 32, 32]
layers:
  - conv: {{channels: 12, kernel: 4, stride: 4}}
  - {norm}
  - relu
  - dropout: {{p: 0.05}}
  - conv: {{channels: 16, kernel: 3, padding: 1}}
  - relu
  {head}
train:
  epochs: 6
  batch: 9
  optimizer: adamw
  lr: 0.01
  schedule: cosine
  seed: 1
  precision: f32
  deterministic: true
  {recipe}
"""
STREAM = "--memory 1K"
EMA = "--set train.ema=0.9"
TO_THE_END = "--epochs 24 --set train.evaluate_every=0"


def scores_in(result):
    """The keys of the scores, but not of the loss."""
    keys = {key for key in result if key.startswith(("test_", "class_"))}
    return keys - {"test_loss", "test_overlap"}


def contents(prediction):
    arrays = [each.tobytes() for each in [prediction.values, prediction.mask] if each is not None]
    return *prediction.guesses, *prediction.boxes, *arrays


class Rows:
    """A column gives its `task`, its main `score`, the `least` of it that shows learning, the
    network's `head`, more keys of the `recipe`, and `write_data`."""

    head = "- max_pool: {kernel: 2}\n  - flatten\n  - linear: {features: classes}"
    predict_options = ""

    def setUp(self):
        super().setUp()
        self.write_net("batch_norm")
        self.write_data(self.folder / "data")
        for scene in SCENES[-8:]:
            save(scene.photo, self.folder / f"photos/{scene.name}.png")

    def write_net(self, norm):
        net = NET.format(norm=norm, head=self.head, recipe=self.recipe)
        self.write("net.yaml", f"task: {self.task}{net}")

    def write_lists(self, root, cell):
        """With a column for each box, whose `cell` follows from its left edge."""
        write_scenes(root, iter(SCENES), photo="{split}/{name}.png", mask="")
        for split in SPLITS:
            rows = [
                f"{split}/{scene.name}.png," + ",".join(str(cell(box[1])) for box in scene.boxes)
                for scene in SCENES
                if scene.split == split
            ]
            (root / f"{split}.csv").write_text("\n".join(["file,red,blue", *rows]))

    def train(self, run, options=""):
        return self.convolt(f"train net.yaml --data data --out {run} {options}")

    def evaluate(self, model, options=""):
        return self.convolt(f"eval {model} --data data --deterministic {options}")

    def log(self, line, ranks=False):
        result = self.start(line, ranks)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def assert_same_run(self, run, expected):
        np.testing.assert_array_equal(self.weights(run), self.weights(expected))
        for name in ["metrics.csv", "best.safetensors"]:
            files = [(self.folder / each / name).read_bytes() for each in [run, expected]]
            self.assertTrue(files[0] == files[1], f"{name} differs")

    def assert_close(self, found, expected, keys, rtol=0, atol=0):
        for key in keys:
            pair = np.array([found[key], expected[key]], float)  # What a task lacks becomes NaN.
            np.testing.assert_allclose(*pair, rtol, atol, err_msg=key)

    def test_streaming_gives_the_run_and_the_scores_of_memory(self):
        for line in ["train net.yaml --out {run}", "eval {run}"]:
            line += " --data data"
            self.assertNotIn("streamed", self.log(line.format(run="kept")))
            self.assertIn("are streamed", self.log(f"{line.format(run='read')} {STREAM}"))
        self.assert_same_run("read", "kept")
        self.assertEqual(self.evaluate("kept", STREAM), self.evaluate("kept"))

    def kill_and_resume(self, options):
        line = f"train net.yaml --data data {options}"
        log = self.log(f"{line} --out whole")
        # The log goes to a pipe that is full before the fourth epoch's line. So however late the
        # signal comes, the run can't have ended.
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        room = len(log[: log.index("epoch 4/")].encode())
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096) - room))
        command = [os.environ["CONVOLT_COMMAND"], *shlex.split(f"{line} --out killed")]
        with subprocess.Popen(command, cwd=self.folder, stderr=writer) as process:
            try:
                give_up = time.monotonic() + 300
                while not (self.folder / "killed/checkpoint.bin").exists():
                    if process.poll() is not None or time.monotonic() > give_up:
                        self.fail("the run has left no checkpoint")
                    time.sleep(0.001)
            finally:
                process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assertRegex(self.log(f"{line} --out killed --resume"), r"(?s)resuming after.*epoch 6/")
        self.assert_same_run("killed", "whole")

    def test_a_killed_run_resumes_exactly(self):
        self.kill_and_resume("")

    def test_a_killed_run_resumes_exactly_with_ema_and_streaming(self):
        self.kill_and_resume(f"{EMA} {STREAM}")

    def test_a_run_resumes_exactly_within_an_epoch_and_with_another_budget(self):
        self.train("whole", EMA)
        self.assertEqual(self.train("parts", f"{EMA} --steps 8")["steps"], 8)
        line = f"train net.yaml --data data --out parts {EMA} --resume"
        self.assertIn("resuming after step 8\n", self.log(f"{line} {STREAM} --steps 21"))
        self.assertIn("resuming after step 21\n", self.log(line))
        self.assert_same_run("parts", "whole")

    def test_two_ranks_give_what_one_process_does(self):
        self.write_net("group_norm: {groups: 3}")  # Batch norm would see one rank's slice.
        options = f"--epochs 2 --set train.optimizer=sgd {EMA}"
        alone = self.train("alone", f"{options} --device cpu")
        self.train("begun", f"{options} --device cpu --steps 1")
        self.assertGreater(np.abs(self.weights("begun") - self.weights("alone")).max(), 1e-3)
        for run, memory in [("kept", ""), ("read", STREAM)]:
            log = self.log(f"train net.yaml --data data --out {run} {options} {memory}", ranks=True)
            self.assertIn("2 ranks share each batch", log)
            np.testing.assert_allclose(
                self.weights(run), self.weights("alone"), 0, 1e-5, err_msg=run
            )
            result = json.loads((self.folder / run / "result.json").read_text())
            self.assert_close(result, alone, [self.score, "test_loss"], atol=1e-4)

    def test_16_bits_train_and_score_near_float32(self):
        exact = self.train("f32", TO_THE_END)
        self.assertGreater(exact[self.score], self.least)
        for precision in ["f16", "bf16"]:
            with self.subTest(precision):
                trained = self.train(precision, f"{TO_THE_END} --precision {precision}")
                self.assertFalse(np.array_equal(self.weights(precision), self.weights("f32")))
                self.assert_close(trained, exact, [self.score], atol=0.06)  # One example in 18.
                self.assert_close(trained, exact, ["train_loss", "test_loss"], 0.1, 0.02)
                scored = self.evaluate("f32", f"--precision {precision}")
                self.assertNotEqual(scored["test_loss"], exact["test_loss"])
                self.assert_close(scored, exact, [self.score], atol=0.02)
                self.assert_close(scored, exact, ["test_loss"], 0.02)

    def test_the_average_is_what_is_saved_and_scored(self):
        plain, averaged = self.train("plain"), self.train("averaged", EMA)
        self.assertEqual(averaged["train_loss"], plain["train_loss"])
        self.assertNotEqual(averaged["test_loss"], plain["test_loss"])
        self.assertGreater(np.abs(self.weights("averaged") - self.weights("plain")).max(), 1e-3)
        scores = self.evaluate("averaged")
        self.assertGreater(scores[self.score], 0)
        self.assert_close(scores, averaged, [*scores_in(averaged), "test_loss"], 1e-6)
        best = self.evaluate("averaged", "--weights best")
        self.assertAlmostEqual(best["test_loss"], averaged["best"]["loss"], 5)

    def export(self, options=""):
        self.train("run", options)
        self.convolt("export run --onnx net.onnx")
        return self.evaluate("run"), self.evaluate("net.onnx", "--precision f32")

    def predictions(self, model):
        line = f"predict {model} photos --precision f32 {self.predict_options}"
        return [self.numbers_in(each) for each in self.convolt(line)["predictions"]]

    def numbers_in(self, prediction):
        self.assertTrue(prediction["guesses"])
        return [[each["label"], each["probability"]] for each in prediction["guesses"]]

    def test_the_export_predicts_and_scores_as_the_run_does(self):
        run, exported = self.export(TO_THE_END)
        self.assertGreater(run[self.score], self.least)
        for key in ["task", "classes"]:
            self.assertEqual(exported[key], run[key])
        self.assert_close(exported, run, scores_in(run), atol=1e-3)
        expected = self.predictions("run")
        self.assertEqual(len(expected), 8)
        for found, each in zip(self.predictions("net.onnx"), expected, strict=True):
            np.testing.assert_allclose(found, each, rtol=1e-4, atol=1e-4)

    def test_the_export_has_the_loss_of_the_run(self):
        run, exported = self.export()
        self.assert_close(exported, run, ["test_loss"], atol=1e-4)

    def test_the_export_trains_on_from_where_the_run_ended(self):
        run, _ = self.export(TO_THE_END)
        line = "train net.onnx --data data --epochs 1 --lr 1e-6 --precision f32 --deterministic"
        self.assertGreater(run[self.score], self.least)
        self.assert_close(self.convolt(line), run, [self.score], atol=0.06)

    @unittest.skipUnless(importlib.util.find_spec("convolt"), "no Python package")
    def test_threads_predict_what_one_does(self):
        import convolt

        def answers(model, order):
            found = {i: model.predict(images[i], threshold=0.01) for i in order}
            return [contents(found[i]) for i in range(len(images))]

        def in_a_thread(seed):
            order = np.random.default_rng(seed).permutation(len(images))
            together.wait()
            return answers(shared, order)

        self.train("run")
        images = [
            np.asarray(scene.photo.resize((36 + 3 * i, 24 + i))) for i, scene in enumerate(SCENES)
        ]
        expected = answers(convolt.load(self.folder / "run"), range(len(images)))
        self.assertEqual(len(set(expected)), len(images))
        shared = convolt.load(self.folder / "run")  # The threads also meet in its first call.
        together = threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            for found in pool.map(in_a_thread, range(4)):
                self.assertTrue(found == expected)


class Classify(Rows, Workspace):
    task, score, least = "classify", "test_accuracy", 0.8
    recipe = """label_smoothing: 0.1
  class_weights: balanced
  augment: {vertical_flip: true, shift: 1, color: 0.1, mixup: 0.2}"""

    def write_data(self, root):
        for scene in SCENES:
            side = ["left", "middle", "right"][scene.boxes[1][1] // 8]
            save(scene.photo, root / scene.split / side / f"{scene.name}.png")


class Multilabel(Rows, Workspace):
    task, score, least = "multilabel", "test_mean_ap", 0.9
    recipe = "augment: {vertical_flip: true, rotate: 5, cutout: 4, cutmix: 0.2}"
    predict_options = "--threshold 0"

    def write_data(self, root):
        self.write_lists(root, lambda left: int(left < 12))


class Regress(Rows, Workspace):
    task, score, least = "regress", "test_r2", 0.8
    recipe = "augment: {vertical_flip: true, resized_crop: [0.9, 1]}"

    def write_data(self, root):
        self.write_lists(root, lambda left: 100 + 2.5 * left)

    def numbers_in(self, prediction):
        return prediction["values"]


class Segment(Rows, Workspace):
    task, score, least = "segment", "test_miou", 0.7
    head = "- conv: {channels: classes, kernel: 1}\n  - upsample: {scale: 4, mode: linear}"
    recipe = """class_weights: balanced
  dice: 1
  augment: {flip: true, rotate: 20, scale: [0.8, 1.5], color: 0.1, cutmix: 1}"""
    predict_options = "--out masks"

    def write_data(self, root):
        write_scenes(root, iter(SCENES), unevenly_labelled)

    def numbers_in(self, prediction):
        with Image.open(self.folder / prediction["mask"]) as mask:
            return np.asarray(mask)


class Detect(Rows, Workspace):
    task, score, least = "detect", "test_map", 0.5
    head = """- conv: {name: fine, channels: 4 + classes, kernel: 3, padding: 1}
  - avg_pool: {name: coarse, kernel: 2}
  - detect: {from: [fine, coarse]}"""
    recipe = "augment: {flip: true, mosaic: 0.3, scale: [0.9, 1.1], color: 0.1}"

    def write_data(self, root):
        write_coco(root, SCENES)

    def numbers_in(self, prediction):
        self.assertTrue(prediction["boxes"])
        return [[each["label"], each["score"], *each["box"]] for each in prediction["boxes"]]

    def test_the_export_has_the_loss_of_the_run(self):
        """It has decoded boxes instead of what the loss reads, so it mustn't claim one."""
        self.assertIsNone(self.export()[1]["test_loss"])

    def test_the_export_trains_on_from_where_the_run_ended(self):
        """Without a loss it can't."""
        self.export()
        self.assert_refused("train net.onnx --data data", "run folder")


if __name__ == "__main__":
    unittest.main()
