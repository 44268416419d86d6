"""What the scripts install, on a machine whose package manager only takes notes."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMON = Path(__file__).resolve().parents[2] / "scripts/common.sh"


class Dependencies(unittest.TestCase):
    def test_a_bare_machine_gets_the_libraries_of_the_image_formats(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        stubs = {"apt-get": f'echo "$@" >> {folder}/log', "dpkg-query": "exit 1", "sudo": '"$@"'}
        for name, body in stubs.items():
            (folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (folder / name).chmod(0o755)
        subprocess.run(
            ["bash", "-c", 'source "$0" && install_dependencies', COMMON],
            env=os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"},
            capture_output=True,
            check=True,
        )
        installed = set((folder / "log").read_text().split())
        self.assertLessEqual({"libgif-dev", "libheif-dev", "libtiff-dev", "libwebp-dev"}, installed)
