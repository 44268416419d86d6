"""The manual's commands and snippets run, and what it names exists."""

import os
import re
import shlex
import shutil
import unittest
from collections.abc import Iterator
from pathlib import Path

from convolt import Handle, call
from pages import COMMAND, FENCED, PAGES, ROOT, blocks, output_of, readers_folder

# They need the network, a GPU, a cluster or root, or they build or time the project.
NOT_RUN = {"apt-get", "cmake", "compute-sanitizer", "curl", "python", "srun", "zcat"}

# Stands for the command, and keeps training short.
WRAPPER = f"""#!/bin/sh
[ "$1" = train ] && set -- "$@" --steps=2 --tune=off --set='input=[3,32,32]'
exec {shlex.quote(str(COMMAND))} "$@"
"""

# What a page's C++ takes from the pages before it, or from the reader's program.
GIVEN = {
    "data.md": 'const Model model = Model::load("small");',
    "operators.md": "const TensorSpec my_spec{{8, 64, 56, 56}, DType::f16};"
    "const DeviceTensor mine(DeviceStream(), my_spec);"
    "void* my_pointer = mine.data(); const std::vector gradients{mine};",
    "scaling.md": 'const Model model = Model::load("lenet");'
    'const Dataset data = Dataset::load("photos", data_options(model));',
    "serving.md": 'const char* file = "cat.jpg";',
}


def commands(page: Path) -> Iterator[str]:
    for text in blocks(page, "sh"):
        line = ""
        for part in text.replace("\\\n", " ").splitlines(keepends=True):
            line += part
            if line.count('"') % 2 == 0:
                if shlex.split(line, comments=True):
                    yield line
                line = ""


def is_excerpt(text: str) -> bool:
    return re.match(r"// (src|tests)/", text) is not None


def cpp_function(page: Path) -> str:
    """Each snippet sees the names of those above it, and may hide them."""
    texts = [text for text in blocks(page, "cpp") if not is_excerpt(text)]
    body = re.sub(r"(?m)^#include.*", "", "".join("{\n" + text for text in texts))
    body = re.sub(r'"cuda:\d"', '"auto"', body)
    return f"[] {{ {GIVEN.get(page.name, '')}\n{body}{'}' * len(texts)} }}();\n"


def compile_and_run(compiler: str, file: str, source: str, *flags: str) -> None:
    Path(file).write_text(source)
    library = Path(os.environ["CONVOLT_LIBRARY"])
    link = [library, f"-Wl,-rpath,{library.parent}"]
    output_of(os.environ[compiler], *flags, f"-I{ROOT}/include", file, *link, "-o", "snippets")
    output_of("./snippets")


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


class Snippets(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = self.enterContext(readers_folder())
        conv = "conv: {channels: 8, kernel: 3}"
        output_of(COMMAND, "vectors", conv, "--shape", "2x3x32x32", "--out", ".")
        shutil.copy("weight.npy", "w.npy")
        shutil.copy("bias.npy", "b.npy")

    def test_commands(self) -> None:
        Path("net.yaml").write_text(blocks(PAGES[0], "yaml")[0])
        shutil.copy(ROOT / "models/small.yaml", "resnet50")  # For its checkpoints' size.
        Path("imagenet.txt").write_text("".join(f"class {i}\n" for i in range(1000)))
        shutil.copy("imagenet.txt", "names.txt")
        model, device = Handle("model_load", "resnet18"), Handle("device_open", "ref", 0)
        call(
            "network_save_weights",
            Handle("network_create", model, device, 0),
            "resnet18.safetensors",
        )
        Path("convolt").write_text(WRAPPER)
        Path("convolt").chmod(0o755)
        mpirun = os.environ.get("CONVOLT_MPIRUN")

        ran = 0
        for line in (line for page in PAGES for line in commands(page)):
            program = next(word for word in shlex.split(line) if "=" not in word)
            if program == "convolt" or (program == "mpirun" and mpirun):
                line = line.replace("mpirun -n 8", f"CUDA_VISIBLE_DEVICES= {mpirun}")
                output_of("bash", "-ec", f'PATH="$PWD:$PATH"; {line}')
                ran += 1
            elif program not in NOT_RUN | {"mpirun"} and not program.startswith("build/"):
                self.assertTrue(os.access(ROOT / program, os.X_OK), line)
        self.assertGreaterEqual(ran, 18)

    def test_the_example_in_the_help_that_names_a_block(self) -> None:
        (line,) = re.findall(r"convolt (.*--layer.*)", output_of(COMMAND, "predict", "--help"))
        output_of(
            COMMAND,
            "train",
            "resnet18",
            "--data=photos",
            "--steps=0",
            "--tune=off",
            "--set=input=[3,32,32]",
        )
        output_of(COMMAND, *line.split())
        self.assertIn(b"(20, 512, 1, 1)", Path("features.npy").read_bytes()[:128])

    def test_cpp(self) -> None:
        headers = "".join(
            f"#include <{name}>\n" for name in ["convolt/convolt.hpp", "algorithm", "iostream"]
        )
        main = f"using namespace convolt;\nint main() {{\n{''.join(map(cpp_function, PAGES))}}}\n"
        compile_and_run("CXX", "snippets.cpp", headers + main, "-std=c++20")
        self.assertTrue(Path("runs/small-2/report.html").exists())

    def test_c(self) -> None:
        (text,) = [text for page in PAGES for text in blocks(page, "c")]
        headers = "#include <convolt/convolt.h>\n#include <stdio.h>\n"
        compile_and_run("CC", "snippets.c", f"{headers}int main(void) {{\n{text}}}\n", "-Werror")


class Pages(unittest.TestCase):
    def test_model_files_and_their_parts_are_valid(self) -> None:
        texts = [text for page in PAGES for text in blocks(page, "yaml")]
        self.assertGreaterEqual(len(texts), 7)
        resnet = (ROOT / "models/resnet18.yaml").read_text().split("\ntrain:")[0] + "\n"
        for text in texts:
            if text.startswith("groups:"):
                text = "train:\n" + re.sub(r"(?m)^", "  ", text)
            model = Handle("model_parse", resnet + text if text.startswith("train:") else text)
            call("model_set", model, "classes=10")
            if "input:" not in text:
                call("model_set", model, "input=[3,32,32]")
            Handle("network_create", model, Handle("device_open", "ref", 0), 0)

    def test_excerpts_are_in_the_source(self) -> None:
        excerpts = [text for page in PAGES for text in blocks(page, "cpp") if is_excerpt(text)]
        self.assertTrue(excerpts)
        for text in excerpts:
            file, code = text.removeprefix("// ").split("\n", 1)
            for part in code.split("// ...\n"):
                self.assertIn(part, (ROOT / file).read_text())

    def test_links_and_paths_lead_somewhere(self) -> None:
        for page in PAGES:
            text = FENCED.sub("", page.read_text())
            for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
                target = page.parent / file if file else page
                self.assertTrue(target.exists(), f"{page}: {file}")
                self.assertTrue(not anchor or anchor in anchors(target), f"{page}: {anchor}")
            for path in re.findall(
                r"`((?:bench|examples|models|scripts|src|tests)/[\w./-]*)", text
            ):
                self.assertTrue((ROOT / path).exists(), f"{page}: {path}")

    def test_every_flag_is_documented(self) -> None:
        manual = "".join(page.read_text() for page in PAGES)
        for command in re.findall(r"(?m)^  (\w+)  ", output_of(COMMAND, "--help")):
            flags = set(re.findall(r"--[a-z-]+", output_of(COMMAND, command, "--help")))
            self.assertEqual(flags - set(re.findall(r"--[a-z-]+", manual)), set())
            synopsis = re.search(
                f"(?m)^convolt {command}.*", (ROOT / "docs/commands.md").read_text()
            )
            self.assertEqual(set(re.findall(r"--[a-z-]+", synopsis[0])) - flags, set())

    def test_capabilities_name_real_tests(self) -> None:
        sources = "".join(file.read_text() for file in ROOT.glob("tests/**/*_test.cpp"))
        tests = {".".join(pair) for pair in re.findall(r"TEST\w*\((\w+),\s+(\w+)\)", sources)}
        named = set(
            re.findall(r"`([A-Z]\w+\.[A-Z]\w+)`", (ROOT / "docs/capabilities.md").read_text())
        )
        self.assertGreater(len(named), 30)
        self.assertEqual(named - tests, set())


if __name__ == "__main__":
    unittest.main()
