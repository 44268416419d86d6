"""What is built loads no library from the folder in which it is run."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND = Path(os.environ["CONVOLT_COMMAND"])
BUILD = COMMAND.parents[1]


class SearchPaths(unittest.TestCase):
    def test_stray_libraries_are_ignored(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in "libc.so.6", "libstdc++.so.6":
            (folder / name).write_text("not a library")
        libraries = [*BUILD.glob("lib/*.so"), *BUILD.glob("python/convolt/*.so")]
        self.assertIn(BUILD / "lib/libconvolt.so", libraries)
        for file in COMMAND, *libraries:
            with self.subTest(file.name):
                loaded = subprocess.run(["ldd", file], cwd=folder, capture_output=True, text=True)
                self.assertEqual(loaded.returncode, 0, loaded.stdout + loaded.stderr)


if __name__ == "__main__":
    unittest.main()
