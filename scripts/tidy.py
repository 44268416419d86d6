#!/usr/bin/env python3
"""Runs clang-tidy on the project's C++ files, except those that have passed as they are now.

Files that a unity build compiles together are checked together.

A pass is remembered under a hash of all that decides it: clang-tidy's version and settings, the
compiler's options, and the bytes of the file and of every header that it includes. The hashes lie
in the user's cache folder and leave out where the checkout is, so a fresh clone finds them.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Older ones also search the system's headers, which takes them several times as long.
TIDY = "clang-tidy-22"

Verdict = Literal["passed", "unchanged", "failed"]


@dataclass(frozen=True)
class Unit:
    """A source file, and how it is compiled."""

    file: Path
    build: Path
    directory: Path
    command: tuple[str, ...]  # Without its output file.


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def sources_of(file: Path) -> list[Path]:
    """The files that CMake has joined into this one, or else the file itself."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name).resolve() for name in re.findall(r'#include "(.*)"', file.read_text())]


def read_units(builds: list[Path]) -> dict[Path, Unit]:
    """By source file. The first build that compiles a file decides its options."""
    units: dict[Path, Unit] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file, command = Path(entry["file"]).resolve(), shlex.split(entry["command"])
            output = command.index("-o")
            del command[output : output + 2]
            unit = Unit(file, build, Path(entry["directory"]), tuple(command))
            for source in sources_of(file):
                units.setdefault(source, unit)
    return units


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    lines = output_of(TIDY, "--version").splitlines()
    return "".join(line for line in lines if "version" in line)  # Another line names the CPU.


def fingerprint(unit: Unit, root: Path) -> str:
    rule = output_of(*unit.command, "-M", cwd=unit.directory).replace("\\\n", " ")
    names = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |\S)+", rule)[1:]]
    inputs = [unit.directory / name for name in names]
    # A joined file names its sources by their absolute paths.
    inputs = [file for file in inputs if file.parent.name != "Unity"] + [root / ".clang-tidy"]
    parts = [tidy_version(), *unit.command, *(f"{file} {digest(file)}" for file in inputs)]
    return hashlib.sha256("\n".join(parts).replace(str(root), "").encode()).hexdigest()


def check(unit: Unit, root: Path, cache: Path) -> Verdict:
    try:
        stamp = cache / fingerprint(unit, root)
    except subprocess.CalledProcessError:
        return "failed"  # The compiler has said why.
    if stamp.exists():
        return "unchanged"
    command = [TIDY, "--quiet", "-p", str(unit.build), str(unit.file)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return "failed"
    stamp.touch()
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="by default, every .cpp file in git")
    parser.add_argument("--build", action="append", required=True, type=Path, help="repeatable")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    root = Path(output_of("git", "rev-parse", "--show-toplevel").strip())
    tracked = output_of("git", "ls-files", "*.cpp", cwd=root).splitlines()
    files = [file.resolve() for file in arguments.files or [root / name for name in tracked]]
    units = read_units(arguments.build)
    if strays := [str(file) for file in files if file not in units]:
        parser.error("none of the builds compiles " + ", ".join(strays))

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "convolt-tidy"
    cache.mkdir(parents=True, exist_ok=True)
    chosen = dict.fromkeys(units[file] for file in files)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(lambda unit: check(unit, root, cache), chosen))
    kinds: tuple[Verdict, ...] = ("passed", "unchanged", "failed")
    print("clang-tidy:", ", ".join(f"{verdicts.count(kind)} {kind}" for kind in kinds))
    return 1 if "failed" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
