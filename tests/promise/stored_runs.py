"""Usage: stored_runs.py COMMAND FOLDER

Pins a format version. For each new NAME.yaml in FOLDER, it stores NAME-run, a run that COMMAND
stopped part of the way, and NAME.safetensors, the weights with which that run then finishes.
"""

import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

STEPS = 7


def write_npy(file: Path, rows: list[list[float]], row_shape: tuple[int, ...] = ()) -> None:
    shape = (len(rows), *(row_shape or [len(rows[0])]))
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n"
    values = [value for row in rows for value in row]
    start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()
    file.write_bytes(start + struct.pack(f"<{len(values)}f", *values))


def write_png(file: Path, samples: list[int], depth: int = 8) -> None:
    """4 x 4 pixels of 1 to 4 channels. Uncompressed, so that every zlib gives the same bytes."""
    data = b"".join(sample.to_bytes(depth // 8, "big") for sample in samples)
    step = len(data) // 4
    rows = b"".join(b"\0" + data[at : at + step] for at in range(0, len(data), step))
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[len(samples) // 16]
    header = struct.pack(">IIBB3x", 4, 4, depth, colour_type)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in b"IHDR" + header, b"IDAT" + zlib.compress(rows, 0), b"IEND":
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(png)


def write_scenes(folder: Path) -> None:
    """Images of a red or a green rectangle, with the answers of each task but classification."""
    tags, sizes = ["file,red,large"], ["file,width,height"]
    for i in range(20):
        kind, left, top, width, height = i % 2, i % 5, i * 3 % 4, 6 + i % 6, 7 + i * 2 % 5
        inside = [
            left <= x < left + width and top <= y < top + height
            for y in range(16)
            for x in range(16)
        ]
        pixels = bytes(
            (j * j * (i + 3) + 7 * j) % 61 + 170 * (inside[j // 3] and j % 3 == kind)
            for j in range(3 * 16 * 16)
        )
        box = [(left + width / 2) / 16, (top + height / 2) / 16, width / 16, height / 16]
        files = {
            f"{name}/images/{i}.ppm": b"P6 16 16 255\n" + pixels
            for name in ("tags", "sizes", "regions", "objects")
        }
        files[f"regions/masks/{i}.pgm"] = b"P5 16 16 255\n" + bytes(
            (kind + 1) * is_inside for is_inside in inside
        )
        files[f"objects/labels/{i}.txt"] = " ".join(map(str, [kind, *box])).encode()
        for name, contents in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        tags.append(f"images/{i}.ppm,{1 - kind},{int(width * height > 70)}")
        sizes.append(f"images/{i}.ppm,{width / 4},{height / 4}")
    (folder / "tags/labels.csv").write_text("\n".join(tags))
    (folder / "sizes/labels.csv").write_text("\n".join(sizes))
    (folder / "objects/classes.txt").write_text("red\ngreen\n")


def write_data(folder: Path) -> None:
    """A data set for each NAME. The stored runs hold their fingerprints, so they never change."""
    for i in range(20):
        file = folder / "pictures" / ("dark", "light")[i % 2] / f"{i}.ppm"
        file.parent.mkdir(parents=True, exist_ok=True)
        pixels = bytes((j * j * (i + 3) + 7 * j) % 131 + i % 2 * 120 for j in range(3 * 12 * 10))
        file.write_bytes(b"P6 12 10 255\n" + pixels)
    shutil.copytree(folder / "pictures", folder / "defaults")
    for name in "words", "values":
        (folder / name).mkdir()
        for split, count in ("train", 18), ("test", 4):
            x = [[float((i * i + 3 * j * i + j) % 7) for j in range(3)] for i in range(count)]
            y = [[float(i % 7)] if name == "words" else [i % 3, i % 5 / 4] for i in range(count)]
            write_npy(folder / name / f"{split}_x.npy", x)
            write_npy(folder / name / f"{split}_y.npy", y)
    for i in range(40):  # With transparency. The last twenty are copies of ten others.
        n = i if i < 20 else i % 10
        samples = [(j * j * (n + 3) + 7 * j) % 131 + n % 2 * 120 for j in range(4 * 16)]
        write_png(folder / "drawings" / ("faint", "bold")[i % 2] / f"{i}.png", samples)
    write_npy(folder / "floats.npy", [[j / 47 for j in range(48)]], (3, 4, 4))
    shutil.copytree(folder / "pictures", folder / "imported")
    write_scenes(folder)


def pin(command: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(folder, scratch, dirs_exist_ok=True)
        write_data(Path(scratch))
        for model in sorted(folder.glob("*.yaml")):
            name, run = model.stem, Path(scratch) / f"{model.stem}-run"
            if (folder / run.name).exists():
                continue
            train = f"train {model.name} --data={name} --out={run.name} --resume --device=ref"
            subprocess.run([command, *train.split(), f"--steps={STEPS}"], cwd=scratch, check=True)
            shutil.copytree(run, folder / run.name, ignore=shutil.ignore_patterns(".lock"))
            subprocess.run([command, *train.split()], cwd=scratch, check=True)
            shutil.copy(run / "weights.safetensors", folder / f"{name}.safetensors")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    pin(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
