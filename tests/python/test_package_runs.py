"""Training, scoring and exporting through the package."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest.mock import patch

import convolt
import numpy as np
from convolt import _nvidia

NET = """
input: [3, 4, 4]
layers: [global_avg_pool, flatten, linear: {features: classes}]
train: {epochs: 5, batch: 8, optimizer: adamw, lr: 0.1, precision: f32}
"""
ENDLESS = """
import convolt, numpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
data = numpy.random.default_rng(0).random((64, 3, 4, 4)), numpy.arange(64) % 2
try:
    convolt.train("net.yaml", data, out="run", epochs=10**6)
except KeyboardInterrupt:
    sys.exit(7)
"""


def colours(count, seed):
    """Each image's class is its brightest channel."""
    labels = np.arange(count) % 3
    images = np.random.default_rng(seed).integers(100, size=(count, 6, 5, 3), dtype=np.uint8)
    images[np.arange(count), ..., labels] += 150
    return images, labels


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Runs(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.log = self.enterContext(contextlib.redirect_stderr(io.StringIO()))
        Path("net.yaml").write_text(NET)

    def test_arrays_are_learnt_scored_and_exported(self):
        names = ["red", "green", "blue"]
        data = {"train": colours(48, 0), "validation": colours(6, 1), "test": colours(9, 2)}
        keys = {"data.mean": np.full(3, 0.5), "data.std": 0.25, "train.augment": {"flip": True}}
        result = convolt.train("net.yaml", data, out="-a run", epochs=4, classes=names, set=keys)
        self.assertEqual((result["test_accuracy"], result["classes"]), (1, names))
        self.assertEqual((result["steps"], result["validation_examples"]), (24, 6))
        self.assertIn("epoch 4/4", self.log.getvalue())
        self.assertNotIn("\r", self.log.getvalue())
        self.assertIn("flip: true", Path("-a run/model.yaml").read_text())

        images, labels = colours(12, 3)
        labels[0] = 1
        self.assertEqual(convolt.evaluate("-a run", (images, labels))["test_accuracy"], 11 / 12)
        convolt.export("-a run", "net.onnx")
        for name in "-a run", "net.onnx":
            model = convolt.load(name)
            self.assertEqual([each.name for each in model.predict(list(images[:3]))], names)

    def test_labels_are_places_whatever_the_classes_are_called(self):
        data = colours(48, 0)
        for i, names in enumerate([["2", "0", "1"], ["# 1", 'a "b", c', "d"], ["name", "b", "c"]]):
            options = {"classes": names, "deterministic": np.True_, "fresh_head": False}
            self.assertEqual(convolt.train("net.yaml", data, out=i, **options)["classes"], names)
            self.assertEqual(convolt.evaluate(i, data)["test_accuracy"], 1)

    def test_a_terminal_gets_a_progress_bar_unless_it_is_quiet(self):
        for quiet in False, True:
            with (
                contextlib.redirect_stderr(Terminal()) as log,
                patch.dict(os.environ, TERM="xterm"),
            ):
                convolt.train("net.yaml", colours(48, 0), quiet=quiet)
                with self.assertRaisesRegex(convolt.Error, "^[^\x1b]*nowhere"):
                    convolt.train("net.yaml", "nowhere", quiet=quiet)
            self.assertEqual("\repoch 1/5" in log.getvalue(), not quiet)

    def test_mistakes_name_their_cause(self):
        images, labels = data = colours(12, 0)
        for cause, arguments in [
            ("'--epoch=2' isn't expected", {"epoch": 2}),
            ("'--winograd=false' isn't expected", {"winograd": False}),
            ("'classes' is a dict", {"classes": {"b": 1, "a": 0, "c": 2}}),
            ("'lr' is a list", {"lr": [0.1]}),
            ("'data' is 5", {"data": 5}),
            ("'data' is 'dev'", {"data": {"dev": data}}),
            ("aren't one array", {"data": ([images[0], images[1, :2]], [0, 1])}),
            ("expected numbers", {"data": (images, ["a"] * 12)}),
            ("12", {"data": (images, labels[:5])}),
            ("each of one line", {"classes": ["a", "b\nc", "d"]}),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(convolt.Error, cause):
                convolt.train("net.yaml", **{"data": data} | arguments)
        self.assertEqual(os.listdir(), ["net.yaml"])

    def start_endless(self):
        process = subprocess.Popen(
            [sys.executable, "-c", ENDLESS],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": os.getcwd()},
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        next(line for line in process.stderr if line.startswith("epoch 2/"))
        return process

    def test_an_interrupt_saves_the_run(self):
        process = self.start_endless()
        process.send_signal(signal.SIGINT)
        self.assertIn("stopped and saved", process.stderr.read())
        self.assertEqual(process.wait(), 7)
        self.assertEqual(json.loads(Path("run/result.json").read_text())["ending"], "interrupted")

    def test_the_run_is_saved_if_python_is_killed(self):
        process = self.start_endless()
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.kill()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for _ in range(6000):
                if "(zombie)" in Path(f"/proc/{child}/status").read_text():
                    break
                time.sleep(0.01)
            else:
                os.kill(int(child), signal.SIGKILL)
        self.assertEqual(json.loads(Path("run/result.json").read_text())["ending"], "interrupted")

    def test_the_command_finds_nvidias_libraries_where_pip_puts_them(self):
        Path("site/nvidia/cudnn/lib").mkdir(parents=True)
        with (
            patch.object(sys, "path", [os.path.abspath("site")]),
            patch.dict(os.environ, LD_LIBRARY_PATH="/own"),
        ):
            found = _nvidia.environment()["LD_LIBRARY_PATH"]
        self.assertEqual(found, f"/own:{os.getcwd()}/site/nvidia/cudnn/lib")
        version = subprocess.check_output([sys.executable, "-m", "convolt", "--version"], text=True)
        self.assertEqual(version, f"convolt {convolt.__version__}\n")


if __name__ == "__main__":
    unittest.main()
