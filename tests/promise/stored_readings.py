"""Usage: stored_readings.py COMMAND FOLDER

Pins runs on data that later releases read differently than COMMAND, which is that of release 0.1.0.
For each NAME.yaml in FOLDER, it stores NAME-run, stopped part of the way; NAME.json, the classes
and the held-out files of that run; and NAME.safetensors, the weights with which COMMAND finishes
it, unless a correction changes those.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stored_runs import STEPS, write_png

# The flags that each run takes besides its data and its folder.
RUNS = {
    "numbers": "",
    "pets": "",
    "depths": "",
    "white": "",
    "tuned": "--weights pets-run --fresh-head",
}
UNCORRECTED = "numbers", "pets"
TRANSPARENT = "depths", "white"


def noise(seed: int, count: int) -> list[int]:
    return [(j * j * (seed + 3) + 7 * j + seed) % 101 for j in range(count)]


def write_readings(folder: Path) -> None:
    """A data set for each NAME, none with a test split. Like `write_data`'s, they never change."""
    for i in range(60):  # The last 24 are copies of the first.
        samples = [x // 4 + 200 * (j == i % 12) for j, x in enumerate(noise(i % 36, 16))]
        write_png(folder / "numbers" / str(i % 12) / f"{i}.png", samples)
    for i in range(30):
        samples = [x + 150 * (j % 3 == i % 3) for j, x in enumerate(noise(i, 48))]
        write_png(folder / "pets" / ("dog", "cat", "bird")[i % 3] / f"{i}.png", samples)
        samples = [x + i % 2 * 120 for x in noise(i + 30, 64)]
        write_png(folder / "tuned" / ("dark", "light")[i % 2] / f"{i}.png", samples[:48])
        channels, depth = ((3, 16), (4, 8), (4, 16))[i % 3]
        samples = [x * (251 if depth == 16 else 1) for x in samples[: 16 * channels]]
        write_png(folder / "depths" / ("dark", "light")[i % 2] / f"{i}.png", samples, depth)
    shutil.copytree(folder / "tuned", folder / "white")
    write_png(folder / "white/light/1.png", [x for alpha in noise(0, 16) for x in (255, alpha)])


def pin(command: Path, folder: Path) -> None:
    def convolt(line: str) -> bytes:
        return subprocess.check_output([command, *line.split(), "--device=ref", "--json"])

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_readings(Path())
        for name, flags in RUNS.items():
            run = f"{name}-run"
            train = f"train {name}.yaml --data={name} {flags} --resume"
            shutil.copy(folder / f"{name}.yaml", scratch)
            convolt(f"{train} --out={run} --steps={STEPS}")
            shutil.copytree(run, folder / run, ignore=shutil.ignore_patterns(".lock", "*.html"))
            score = json.loads(convolt(f"eval {run} --data={name} --show=100"))
            files = sorted(sample["file"] for sample in score["samples"])
            facts = {"classes": score["classes"], "held_out": files}
            (folder / f"{name}.json").write_text(json.dumps(facts) + "\n")
            if name in UNCORRECTED:
                shutil.copytree(run, name + "-end")
                convolt(f"{train} --out={name}-end")
                shutil.copy(f"{name}-end/weights.safetensors", folder / f"{name}.safetensors")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    pin(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
