"""A test case that runs the command in a folder of its own."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np


class Workspace(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, line: str, ranks: bool = False) -> subprocess.CompletedProcess[str]:
        command = [os.environ["CONVOLT_COMMAND"], *shlex.split(line)]
        if ranks:
            if "CONVOLT_MPIRUN" not in os.environ:
                self.skipTest("no MPI")
            command = [*os.environ["CONVOLT_MPIRUN"].split(), *command, "--device=cpu"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def convolt(self, line: str, ranks: bool = False) -> dict[str, Any]:
        """The command's JSON."""
        result = self.start(f"{line} --json", ranks)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def assert_refused(self, line: str, *causes: str) -> None:
        result = self.start(line)
        self.assertEqual(result.returncode, 2, result.stderr)
        for cause in causes:
            self.assertIn(cause, result.stderr)

    def weights(self, run: str) -> np.ndarray:
        """All of a run's, which must be float32, in a row."""
        contents = (self.folder / run / "weights.safetensors").read_bytes()
        return np.frombuffer(
            contents, np.float32, offset=8 + int.from_bytes(contents[:8], "little")
        )
