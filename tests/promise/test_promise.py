"""What was released keeps working. Each folder beside this file is that of one release."""

import contextlib
import json
import math
import os
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stored_readings import RUNS, TRANSPARENT, UNCORRECTED, write_readings
from stored_runs import STEPS, write_data

HERE = Path(__file__).resolve().parent
COMMAND = Path(os.environ["CONVOLT_COMMAND"])
RELEASES = sorted(file.parent for file in HERE.glob("*/commands.txt"))
READINGS = HERE / "0.1" / "readings"

Weights = dict[str, tuple[float, ...]]


def output_of(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{words}: {done.stderr}"
    return done.stdout


def convolt(line: str) -> dict[str, Any]:
    return json.loads(output_of(COMMAND, *line.split(), "--json"))


def rows_of(name: str) -> list[list[str]]:
    """The words of each line of that file, in all releases that have one."""
    texts = [file.read_text() for file in HERE.glob(f"*/{name}")]
    return [line.split() for text in texts for line in text.splitlines() if line[0] != "#"]


def weights(file: str) -> Weights:
    data = Path(file).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__")
    spans = {name: entry["data_offsets"] for name, entry in header.items()}
    return {
        name: struct.unpack_from(f"<{(end - first) // 4}f", data, start + first)
        for name, (first, end) in spans.items()
    }


@contextlib.contextmanager
def copy_of(release: Path, write: Callable[[Path], None] = write_data) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(release, folder, dirs_exist_ok=True)
        write(Path(folder))
        Path("names.txt").write_text("dark\nlight\n")
        yield


class WeightsCase(unittest.TestCase):
    def check_weights(self, run: str, expected: Weights, other: Weights) -> None:
        """Within a thousandth of the way to the `other` ones."""
        found = weights(f"{run}/weights.safetensors")
        self.assertEqual(found.keys(), expected.keys())
        for key, values in expected.items():
            bound = 1e-3 * math.dist(other[key], values) + 1e-5
            self.assertLess(math.dist(found[key], values), bound, key)


class Promise(WeightsCase):
    def check_run(self, name: str, device: str) -> None:
        run, flags = f"{name}-run", f"--data {name} --device {device}"
        stored = json.loads(Path(run, "result.json").read_text())
        self.assertEqual(convolt(f"compare {run}")["runs"][0]["steps"], STEPS)
        self.assertAlmostEqual(convolt(f"eval {run} {flags}")["test_loss"], stored["test_loss"], 4)
        metrics = Path(run, "metrics.csv").read_text().splitlines()
        start, expected = weights(f"{run}/weights.safetensors"), weights(f"{name}.safetensors")

        # By the model file that it started from, which thus has to mean the same as it did.
        result = convolt(f"train {name}.yaml {flags} --out {run} --resume")
        self.assertEqual(result["ending"], "finished")
        rows = Path(run, "metrics.csv").read_text().splitlines()
        self.assertGreater(len(rows), len(metrics))
        self.assertEqual(
            [new[: len(old)] for old, new in zip(metrics, rows, strict=False)], metrics
        )
        self.check_weights(run, expected, start)

        # A new run stops where the stored one did, unless a correction has pinned other weights.
        anew = f"{name}-anew.safetensors"
        convolt(f"train {name}.yaml {flags} --out anew --steps {STEPS}")
        self.check_weights("anew", weights(anew) if Path(anew).exists() else start, expected)

    def test_stored_runs_open_and_resume(self) -> None:
        devices = [entry["name"] for entry in convolt("devices")["devices"] if entry["available"]]
        models = [model for release in RELEASES for model in release.glob("*.yaml")]
        self.assertGreaterEqual(len(models), 3)
        for model in models:
            for device in devices:
                with self.subTest(model=model, device=device), copy_of(model.parent):
                    self.check_run(model.stem, device)

    def test_flags_and_json_keys(self) -> None:
        for release in RELEASES:
            with copy_of(release):
                for line in Path("commands.txt").read_text().splitlines()[1:]:
                    words, paths = line.split(" -> ")
                    if paths.isdigit():
                        done = subprocess.run([COMMAND, *words.split()], capture_output=True)
                        self.assertEqual(done.returncode, int(paths), words)
                        continue
                    result = convolt(words)
                    for path in paths.split():
                        value = result
                        for key in path.split("."):
                            while isinstance(value, list):
                                value = value[0]
                            self.assertIn(key, value, words)
                            value = value[key]

    def test_each_command_has_the_flags_pinned(self) -> None:
        commands = re.findall(r"^  (\w+)  ", output_of(COMMAND, "--help"), re.MULTILINE)
        found = {
            (command, flag)
            for command in commands
            for flag in re.findall(r"(?m)^  (--[a-z-]+)", output_of(COMMAND, command, "--help"))
        }
        pinned = {(words[0], flag) for words in rows_of("flags.txt") for flag in words[1:]}
        self.assertEqual(found, pinned)
        self.assertRegex(output_of(COMMAND, "--version"), r"^convolt \d+\.\d+\.\d+\n$")

    def test_shipped_models_stay(self) -> None:
        found = {
            file.stem: str(zlib.crc32(re.sub(rb"#.*|\s", b"", file.read_bytes())))
            for file in HERE.parents[1].glob("models/*.yaml")
        }
        self.assertEqual(found, dict(rows_of("shipped.txt")))

    def test_every_c_symbol_is_pinned(self) -> None:
        table = output_of("nm", "--dynamic", "--defined-only", os.environ["CONVOLT_LIBRARY"])
        exported = {line.split()[-1] for line in table.splitlines()}
        pinned = re.findall(r"FUNCTION\((convolt_\w+)", (HERE / "c_interface.c").read_text())
        self.assertEqual({name for name in exported if not name.startswith("_Z")}, set(pinned))

    def test_program(self) -> None:
        program = COMMAND.with_name("promise_program")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if mpirun := os.environ.get("CONVOLT_MPIRUN"):
                output_of(*mpirun.split(), program)
                self.assertEqual(os.listdir(), [])
            output_of(program)
            self.assertIn("net.onnx", os.listdir())


def data_of(name: str) -> str:
    """The flags for a reading's data. Two of them have transparent images."""
    return f"--data {name}" + (" --set data.background=black" if name in TRANSPARENT else "")


class Readings(WeightsCase):
    """Runs of release 0.1.0 on data that a new run would read differently."""

    def each_run(self, check: Callable[[str], None]) -> None:
        for name in RUNS:
            with self.subTest(name), copy_of(READINGS, write_readings):
                check(name)

    def check_eval(self, name: str, model: str) -> None:
        """It scores the old tenth, less any copies of training examples, under the old labels."""
        stored = json.loads(Path(f"{name}.json").read_text())
        files = {str(file): file.read_bytes() for file in Path(name).glob("*/*")}
        trained_on = {files[file] for file in files.keys() - stored["held_out"]}
        unseen = [file for file in stored["held_out"] if files[file] not in trained_on]
        self.assertEqual(unseen != stored["held_out"], name == "numbers")
        score = convolt(f"eval {model} {data_of(name)} --show 100")
        self.assertEqual(score["classes"], stored["classes"])
        self.assertEqual(sorted(sample["file"] for sample in score["samples"]), unseen)

    def check_resuming(self, name: str, words: str) -> None:
        run, stored = f"{name}-run", json.loads(Path(f"{name}.json").read_text())
        start = weights(f"{run}/weights.safetensors")
        shutil.copytree(run, "at-once")
        convolt(f"train at-once {data_of(name)} --device cpu --resume")
        for stop, steps in (f"--steps {STEPS + 2}", 9), (f"--steps {STEPS + 5}", 12), ("", 20):
            result = convolt(f"train {words} {data_of(name)} --device cpu --resume {stop}")
            self.assertEqual(result["steps"], steps)
            self.assertEqual(result["classes"], stored["classes"])
            self.assertEqual(result["test_examples"], len(stored["held_out"]))
            self.check_eval(name, run)
        self.assertEqual(result["ending"], "finished")
        self.check_weights(run, weights("at-once/weights.safetensors"), start)
        if name in UNCORRECTED:
            self.check_weights(run, weights(f"{name}.safetensors"), start)
        if name == "tuned":
            end = weights(f"{run}/weights.safetensors")
            self.assertEqual({key for key in end if end[key] != start[key]}, {"4.weight", "4.bias"})

    def test_they_resume_from_their_folders(self) -> None:
        self.each_run(lambda name: self.check_resuming(name, f"{name}-run"))

    def test_they_resume_by_the_command_that_started_them(self) -> None:
        self.each_run(
            lambda name: self.check_resuming(name, f"{name}.yaml {RUNS[name]} --out {name}-run")
        )

    def test_eval_scores_their_tenth(self) -> None:
        def check(name: str) -> None:
            self.check_eval(name, f"{name}-run")
            self.check_eval(name, f"{name}.yaml --weights {name}-run/best.safetensors")

        self.each_run(check)

    def test_eval_is_refused_once_files_are_renamed(self) -> None:
        def check(name: str) -> None:
            for file in list(Path(name).glob("*/*")):
                file.rename(file.with_stem(str(200 - int(file.stem))))
            for model in f"{name}-run", f"{name}.yaml --weights {name}-run/best.safetensors":
                words = [str(COMMAND), "eval", *model.split(), *data_of(name).split()]
                done = subprocess.run(words, capture_output=True, text=True, check=False)
                self.assertEqual(done.returncode, 2, done.stdout)
                self.assertIn("no way to tell which of these examples", done.stderr)

        self.each_run(check)

    def test_transparent_images_wait_for_a_background(self) -> None:
        with copy_of(READINGS, write_readings):
            for line in (
                "predict depths-run depths",
                "eval depths.yaml --weights depths-run --data depths",
                "train depths-run --data depths --resume",
            ):
                words = [str(COMMAND), *line.split()]
                done = subprocess.run(words, capture_output=True, text=True, check=False)
                self.assertEqual(done.returncode, 2, line)
                self.assertIn("--set data.background=black", done.stderr)
            convolt("predict depths-run depths --set data.background=white")
            convolt("train depths-run --data depths --fresh-head --out fresh")
            convolt(f"train depths-run {data_of('depths')} --resume")
            self.assertIn("background: black", Path("depths-run/model.yaml").read_text())
            convolt("predict depths-run depths")

    def test_predict_names_the_right_class(self) -> None:
        with copy_of(READINGS, write_readings):
            for name in UNCORRECTED:
                for model in f"{name}-run", f"{name}.yaml --weights {name}-run/best.safetensors":
                    found = convolt(f"predict {model} {name}")["predictions"]
                    self.assertEqual(
                        [entry["guesses"][0]["name"] for entry in found],
                        [file.parent.name for file in sorted(Path(name).glob("*/*"))],
                        model,
                    )


if __name__ == "__main__":
    unittest.main()
