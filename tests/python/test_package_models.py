"""The package's trained models: every kind of image, every task, and every mistake."""

import contextlib
import io
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convolt
import numpy as np
from box_sets import write_yolo
from PIL import Image
from scenes import save, scenes, write_scenes

SCENES = list(scenes((8, 4), (45, 27)))
STEM = "conv: {channels: 6, kernel: 3, padding: 1}, relu"
HEAD = "global_max_pool, flatten, linear: {features: classes}"
TASKS = {
    "classify": ("classes", HEAD),
    "multilabel": ("tags.csv", HEAD),
    "regress": ("numbers.csv", HEAD),
    "segment": ("masks", "conv: {channels: classes, kernel: 1}"),
    "detect": (
        "boxes",
        "conv: {name: a, channels: 4 + classes, kernel: 4, stride: 4}, detect: {from: [a, a]}",
    ),
}


def setUpModule():
    unittest.enterModuleContext(
        contextlib.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    )
    files = [f"classes/{'ab'[i % 2]}/{i}.png" for i in range(len(SCENES))]
    for scene, file in zip(SCENES, files, strict=True):
        save(scene.photo, Path(file))
    Path("tags.csv").write_text("".join(f"{file},any {file[8]}\n" for file in files))
    Path("numbers.csv").write_text("".join(f"{file},{i}.5\n" for i, file in enumerate(files)))
    write_scenes(Path("masks"), iter(SCENES))
    write_yolo(Path("boxes"), SCENES)
    for task, (data, head) in TASKS.items():
        Path("net.yaml").write_text(
            f"input: [3, 16, 16]\nlayers: [{STEM}, {head}]\ntrain: {{precision: f32}}"
        )
        convolt.train(
            "net.yaml", data, out=task, task=task, steps=2, batch=4, tune="off", quiet=True
        )


def command(*words):
    line = [os.environ["CONVOLT_COMMAND"], *words, "--json"]
    return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)


def contents(prediction):
    arrays = [a if a is None else a.tolist() for a in (prediction.values, prediction.mask)]
    return prediction.guesses, prediction.boxes, arrays


class Images(unittest.TestCase):
    photo = SCENES[0].photo
    pixels = np.asarray(photo)

    def test_every_form_of_an_image_gives_the_same_for_every_task(self):
        self.photo.save("photo.png")
        padded = np.zeros((60, 100, 4), np.uint8)
        padded[3:57:2, 5:95:2, :3] = self.pixels
        forms = [
            Path("photo.png"),
            Path("photo.png").read_bytes(),
            self.photo,
            self.pixels,
            padded[3:57:2, 5:95:2, :3],
            self.pixels[::-1, ::-1].copy()[::-1, ::-1],
            np.asfortranarray(self.pixels),
            np.dstack([self.pixels, np.full((27, 45), 255, np.uint8)]),
        ]
        blue_first = [self.pixels[..., ::-1], self.pixels[..., ::-1].copy(), self.photo]
        for task in TASKS:
            with self.subTest(task):
                model = convolt.load(task)
                self.assertEqual(model.task, task)
                expected = contents(model.predict("photo.png", threshold=0))
                found = model.predict(forms, threshold=0)
                found += model.predict(blue_first, bgr=True, threshold=0)
                self.assertEqual([contents(each) for each in found], [expected] * 11)
                swapped = model.predict(self.pixels, bgr=True, threshold=0)
                self.assertNotEqual(contents(swapped), expected)

    def test_results_are_those_of_the_command(self):
        self.photo.save("photo.png")

        def both(task, *words):
            (theirs,) = command("predict", task, "photo.png", "--threshold=0", *words)[
                "predictions"
            ]
            return convolt.load(task).predict("photo.png", threshold=0), theirs

        for task in "classify", "multilabel":
            ours, theirs = both(task)
            self.assertEqual([g.name for g in ours.guesses], [g["name"] for g in theirs["guesses"]])
            self.assertEqual(ours.label, theirs["guesses"][0]["label"])
            self.assertAlmostEqual(ours.probability, theirs["guesses"][0]["probability"], 5)
        ours, theirs = both("regress")
        np.testing.assert_allclose(ours.values, theirs["values"], rtol=1e-5)
        ours, theirs = both("segment", "--out=out")
        np.testing.assert_array_equal(ours.mask, Image.open(theirs["mask"]))
        ours, theirs = both("detect")
        self.assertTrue(ours.boxes)
        np.testing.assert_allclose(
            [b.box for b in ours.boxes], [b["box"] for b in theirs["boxes"]], atol=0.01
        )

        command("predict", "classify", "photo.png", "--embed", "--output=features.npy")
        forms = ["photo.png", self.pixels, Path("photo.png").read_bytes()]
        features = [each.values for each in convolt.load("classify").predict(forms, embed=True)]
        np.testing.assert_allclose(features, np.load("features.npy").repeat(3, 0), rtol=1e-5)

    def test_a_pil_image_gives_what_its_file_does(self):
        turned = Image.Exif()
        turned[274] = 6
        faded = self.photo.convert("RGBA")
        faded.putalpha(self.photo.getchannel("R"))
        cases = [(self.photo.convert(mode), {}) for mode in ("1", "L", "P")] + [
            (faded, {}),
            (faded.convert("LA"), {}),
            (self.photo.quantize(4), {"transparency": 1}),
            (self.photo, {"transparency": self.photo.getpixel((0, 0))}),
            (self.photo, {"exif": turned}),
            (Image.fromarray(self.pixels[..., 0] * np.uint16(250)), {}),
        ]
        model = convolt.load("detect")
        for image, options in cases:
            with self.subTest(mode=image.mode, options=options):
                file = io.BytesIO()
                image.save(file, "PNG", **options)
                ours, theirs = model.predict([Image.open(file), file.getvalue()], threshold=0)
                self.assertEqual(contents(ours), contents(theirs))

    def test_an_array_that_repeats_its_pixels_or_has_odd_elements(self):
        model = convolt.load("classify")
        parts = self.pixels[..., :1], self.pixels[:1], self.pixels[:, :1]
        views = [np.broadcast_to(part, self.pixels.shape) for part in parts]
        views.append(np.lib.stride_tricks.sliding_window_view(self.pixels.ravel()[:100], 40))
        records = np.zeros(self.pixels.shape, "u1,u2")
        records["f1"] = self.pixels * np.uint16(250)
        views += [records["f1"], records["f1"].astype(">u2")]
        for view in views:
            plain = np.array(view, view.dtype.newbyteorder("="), order="C")
            self.assertEqual(*map(contents, model.predict([view, plain])))


class Arrays(unittest.TestCase):
    def test_inputs_by_name_and_an_output_passed_back_in(self):
        Path("pair.yaml").write_text(
            "inputs: {a: [2, 3], b: [2, 3]}\n"
            "layers: [add: {name: sum, from: [a, b]}, relu: {name: positive, from: a}]\n"
            "outputs: [sum, positive]\ntrain: {precision: f32}"
        )
        Path("pair").mkdir()
        Path("pair.yaml").rename("pair/model.yaml")
        model = convolt.load("pair")
        self.assertEqual(model.inputs, {"a": (2, 3), "b": (2, 3)})
        a = np.arange(-15, 15, dtype=np.float32).reshape(5, 3, 2).transpose(0, 2, 1)
        b = np.broadcast_to(np.arange(3.0)[::-1], a.shape)
        first = model.run(a=a, b=b)
        second = model.run(a=first["sum"], b=np.from_dlpack(first["positive"]))
        with self.assertRaisesRegex(convolt.Error, "by its name: a, b"):
            model.run(a)
        del model
        np.testing.assert_array_equal(second["sum"], a + b + np.maximum(a, 0))


class Mistakes(unittest.TestCase):
    def test_each_says_what_was_expected(self):
        model = convolt.load("classify")
        pixels = np.zeros((8, 9, 3), np.uint8)
        released = memoryview(pixels)
        released.release()
        closed = Image.open("classes/a/0.png")
        closed.close()
        with Image.open("classes/a/0.png") as unread:
            pass
        for cause, call in [
            ("expected uint8 or uint16", lambda: model.predict(pixels.astype(float))),
            ("expected a path", lambda: model.predict(pixels.astype(bool))),
            ("expected a path", lambda: model.predict(None)),
            ("expected a path", lambda: model.predict([[1, 2]])),
            ("expected a path", lambda: model.predict(released)),
            ("height x width x 1 to 4", lambda: model.predict(pixels.transpose(2, 0, 1))),
            ("as a list", lambda: model.predict(pixels[None])),
            ("empty", lambda: model.predict(pixels[:0])),
            ("PIL image can't be read", lambda: model.predict(closed)),
            ("PIL image can't be read", lambda: model.predict(unread)),
            ("mode F", lambda: model.predict(Image.new("F", (4, 4)))),
            ("missing", lambda: model.predict("missing\udcff.jpg")),
            ("null character", lambda: model.predict("classes/a/0.png\0")),
            ("image", lambda: model.predict(b"not a picture")),
            ("'top' is 0", lambda: model.predict(pixels, top=0)),
            ("'threshold' is 'high'", lambda: model.predict(pixels, threshold="high")),
            ("expected 0 to 1", lambda: model.predict(pixels, threshold=25)),
            ("expected Nx3x16x16", lambda: model.run(pixels.astype(float))),
            ("'input' is missing", lambda: model.run()),
            ("no input 'x'", lambda: model.run(x=np.zeros((1, 3, 16, 16)))),
            ("expected floats", lambda: model.run([1.0])),
            ("holds no weights", lambda: convolt.load("lenet", set={"classes": 2})),
            ("'model' is None", lambda: convolt.load(None)),
            ("tpu", lambda: convolt.load("classify", device="tpu")),
            ("'tune' is True", lambda: convolt.load("classify", tune=True)),
            ("'set' is a list", lambda: convolt.load("classify", set=["task=classify"])),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(convolt.Error, cause):
                call()


class Concurrency(unittest.TestCase):
    def test_python_runs_while_a_thread_predicts(self):
        model = convolt.load("classify")
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # The GIL then changes hands only where it is released.
        pixels = np.zeros((2000, 2000, 3), np.uint8)
        model.predict(pixels)
        results = []
        thread = threading.Thread(target=lambda: results.extend(model.predict([pixels] * 10)))
        thread.start()
        self.assertEqual(results, [])
        thread.join()
        self.assertEqual(len(results), 10)

    def test_threads_and_processes_share_a_model(self):
        model = convolt.load("classify", "cpu", classes=self.names())
        files = [str(file) for file in Path("classes").glob("*/*")]
        expected = model.predict(files)
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(model.predict, files))
        self.assertEqual(list(map(contents, found)), list(map(contents, expected)))
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(1) as pool:
                found = pool.map(model.predict, files)
            self.assertEqual(list(map(contents, found)), list(map(contents, expected)))
        self.assertIn(found[0].name, ["Käfer", "bee"])

    def test_a_copy_is_the_same_model_in_another_folder(self):
        model = convolt.load("classify", classes=self.names())
        with contextlib.chdir("masks"):
            self.assertEqual(pickle.loads(pickle.dumps(model)).classes, ["Käfer", "bee"])

    def test_the_process_ends_while_a_daemon_thread_predicts(self):
        code = """
import convolt, numpy, threading
model, started = convolt.load("classify"), threading.Event()
def watch():
    while model.predict(numpy.zeros((99, 99), "u1")):
        started.set()
threading.Thread(target=watch, daemon=True).start()
started.wait()
"""
        self.assertEqual(subprocess.run([sys.executable, "-c", code], timeout=60).returncode, 0)

    def names(self):
        Path("names.txt").write_text("Käfer\nbee\n")
        return "names.txt"

    def test_importing_the_package_loads_no_other(self):
        code = "import convolt, sys; sys.exit(any(m in sys.modules for m in ['numpy', 'PIL']))"
        self.assertEqual(subprocess.run([sys.executable, "-c", code]).returncode, 0)


if __name__ == "__main__":
    unittest.main()
