import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "tidy.py"
SETTINGS = "{Checks: '-*,modernize-use-nullptr', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}"


class TidyTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def make_checkout(self, name: str) -> Path:
        root = self.folder / name
        root.mkdir()
        (root / ".clang-tidy").write_text(SETTINGS)
        (root / "a.hpp").write_text("inline int* p = nullptr;\n")
        (root / "a.cpp").write_text('#include "a.hpp"\n')
        command = f"c++ -std=c++20 -o a.o -c '{root}/a.cpp'"
        entry = {"directory": str(root), "file": str(root / "a.cpp"), "command": command}
        (root / "compile_commands.json").write_text(json.dumps([entry]))
        subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
        return root

    def expect(self, root: Path, status: int, text: str) -> None:
        result = subprocess.run(
            [sys.executable, SCRIPT, "--build", "."],
            cwd=root,
            env=os.environ | {"XDG_CACHE_HOME": str(self.folder)},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertIn(text, result.stdout + result.stderr)
        self.assertEqual(result.returncode, status)

    def test_remembers_a_pass_across_checkouts(self) -> None:
        self.expect(self.make_checkout("first"), 0, "1 passed")
        self.expect(self.make_checkout("with a space"), 0, "1 unchanged")

    def test_checks_again_when_the_settings_or_a_header_change(self) -> None:
        root = self.make_checkout("only")
        self.expect(root, 0, "1 passed")
        (root / ".clang-tidy").write_text(SETTINGS + "\n")
        self.expect(root, 0, "1 passed")
        (root / "a.hpp").write_text("inline int* p = 0;\n")
        self.expect(root, 1, "use nullptr")
        self.expect(root, 1, "1 failed")

    def test_checks_the_files_of_a_unity_build(self) -> None:
        root = self.make_checkout("only")
        joined = root / "Unity" / "unity.cxx"
        joined.parent.mkdir()
        joined.write_text(f'#include "{root}/a.cpp"\n')
        entry = {"directory": str(root), "file": str(joined), "command": f"c++ -o a.o -c {joined}"}
        (root / "compile_commands.json").write_text(json.dumps([entry]))
        self.expect(root, 0, "1 passed")
        (root / "a.cpp").write_text("int* p = 0;\n")
        self.expect(root, 1, "use nullptr")

    def test_refuses_a_file_that_no_build_compiles(self) -> None:
        root = self.make_checkout("only")
        (root / "compile_commands.json").write_text("[]")
        self.expect(root, 2, "none of the builds compiles")
