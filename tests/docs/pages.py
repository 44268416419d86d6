"""The manual's pages, their fenced blocks, and a folder in which those can run."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMAND = Path(os.environ["CONVOLT_COMMAND"])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page: Path, language: str) -> list[str]:
    return [text for found, text in FENCED.findall(page.read_text()) if found == language]


def file_name(text: str) -> str | None:
    """That of a block which the reader is to save: its first line is "# net.yaml" or the like."""
    found = re.match(r"(?:#|//) (\w+\.\w+)\n", text)
    return found[1] if found else None


def files(page: Path) -> dict[str, str]:
    return {name: text for _, text in FENCED.findall(page.read_text()) if (name := file_name(text))}


def needs_numpy(page: Path) -> bool:
    """Whether its commands work on data that a script of the page makes."""
    return any(name.endswith(".py") for name in files(page))


def commands(page: Path) -> Iterator[str]:
    for text in blocks(page, "sh"):
        line = ""
        for part in text.replace("\\\n", " ").splitlines(keepends=True):
            line += part
            if line.count('"') % 2 == 0:
                if shlex.split(line, comments=True):
                    yield line
                line = ""


def write_program(name: str, script: str) -> None:
    """Makes a shell script that `run_line` finds before any other program of this name."""
    file = Path("bin", name)
    file.parent.mkdir(exist_ok=True)
    # It takes its own folder off the path, where a wrapper such as ccache would find it again.
    file.write_text(f'#!/bin/sh\nPATH="${{PATH#*:}}"\n{script}\n')
    file.chmod(0o755)


def run_line(line: str) -> str:
    return output_of("bash", "-ec", f'PATH="$PWD/bin:$PATH"; {line}')


def output_of(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    assert "convolt_" not in done.stderr, done.stderr  # The C snippet only prints its errors.
    return done.stdout


def write_image(file: Path, number: int) -> None:
    """A PPM file under any name, since readers go by the content."""
    width, height = 40 + number, 50 - number
    pixels = bytes((i * (number + 3)) % 100 + number % 2 * 150 for i in range(3 * width * height))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(f"P6 {width} {height} 255\n".encode() + pixels)


def write_answers(photos: list[Path]) -> None:
    """Data for the other tasks than classify."""
    rows = list(enumerate(photos))
    Path("fish.csv").write_text("".join(f"{file},{i}.5\n" for i, file in rows))
    Path("street.csv").write_text("".join(f"{file},car {file.parent.name}\n" for file in photos))
    Path("roads/masks").mkdir(parents=True)
    for number in range(8):
        write_image(Path(f"roads/images/{number}.jpg"), number)
        width, height = 40 + number, 50 - number
        classes = bytes(3 * i // (width * height) for i in range(width * height))
        mask = f"P5 {width} {height} 255\n".encode() + classes
        Path(f"roads/masks/{number}.png").write_bytes(mask)
    for split in "train", "val":
        Path(f"cells/labels/{split}").mkdir(parents=True)
        for number in range(4) if split == "train" else range(4, 8):
            write_image(Path(f"cells/images/{split}/{number}.jpg"), number)
            row = f"{number % 2} 0.5 0.5 0.4 0.6\n"
            Path(f"cells/labels/{split}/{number}.txt").write_text(row)


@contextlib.contextmanager
def readers_folder() -> Iterator[Path]:
    """Holds what the pages take their reader to have, and is the current folder meanwhile."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number in range(20):
            write_image(Path("photos", ("cat", "dog")[number % 2], f"{number}.jpg"), number)
        write_answers(sorted(Path("photos").glob("*/*")))
        for name in "pets", "cifar10":
            shutil.copytree("photos", name)
        for name in "cat.jpg", "photo.jpg", "new-photo.jpg":
            write_image(Path(name), 20)
        output_of(COMMAND, "train", "small", "--data=photos", "--epochs=1", "--tune=off")
        output_of(COMMAND, "export", "runs/small-1", "--onnx=net.onnx")
        # As another program's file, which says nothing about its images.
        Path("net.onnx").write_bytes(Path("net.onnx").read_bytes().replace(b"Convolt", b"PyTorch"))
        output_of(COMMAND, "vectors", "relu", "--shape=2x3x32x32", "--out=arrays")
        Path("arrays/x.npy").rename("images.npy")
        yield Path(folder)


@contextlib.contextmanager
def folder_for(page: Path) -> Iterator[None]:
    """Works in a copy of the current folder, with the page's files, so no page needs another."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(".", folder, dirs_exist_ok=True)
        with contextlib.chdir(folder):
            for name, text in files(page).items():
                Path(name).write_text(text)
            yield
