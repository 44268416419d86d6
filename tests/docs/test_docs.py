"""The manual's commands and snippets run, and what it names exists."""

import json
import os
import re
import shlex
import shutil
import unittest
from pathlib import Path
from unittest.mock import patch

from convolt_ctypes import Handle, call
from pages import (
    COMMAND,
    FENCED,
    PAGES,
    ROOT,
    blocks,
    commands,
    file_name,
    files,
    folder_for,
    needs_numpy,
    output_of,
    readers_folder,
    run_line,
    write_program,
)

# They need the network, a GPU, a cluster or root, build or time the project, or set up a shell.
NOT_RUN = {"apt-get", "cmake", "compute-sanitizer", "export", "pip", "python", "srun", "zcat"}

LIBRARY = Path(os.environ["CONVOLT_LIBRARY"])
BUILD_FLAGS = [f"-I{ROOT}/include", str(LIBRARY), f"-Wl,-rpath,{LIBRARY.parent}"]

# Scripts that stand for the reader's programs. The first keeps training short.
PROGRAMS = {
    "convolt": f"""[ "$1" = train ] && set -- "$@" --steps=2 --tune=off --set='input=[3,32,32]'
exec {shlex.quote(str(COMMAND))} "$@"
""",
    # The flags go straight to the compilers, since the shell would split a path with a space.
    "pkg-config": '[ "$*" = "--cflags --libs convolt" ] || echo --wrong-call-of-pkg-config',
    "c++": f'exec {shlex.quote(shutil.which(os.environ["CXX"]))} "$@" {shlex.join(BUILD_FLAGS)}',
    "cc": f'exec {shlex.quote(shutil.which(os.environ["CC"]))} -Werror "$@" '
    + shlex.join(BUILD_FLAGS),
}

# A file that a page's commands must leave behind.
RESULTS = {
    "run-a-single-layer.md": "float32.h",
    "train-in-cpp.md": "runs/small-2/report.html",
    "write-a-model.md": "runs/residual-1/report.html",
}

# What a page's C++ takes from a whole program above it, or from the reader's program.
GIVEN = {
    "library.md": 'const Model model = Model::load("small");',
    "operators.md": "const DeviceStream stream;"
    "const std::vector gradients{DeviceTensor(stream, {{8, 64, 56, 56}, DType::f16})};",
    "predict-in-cpp.md": 'const auto predictor = Predictor::load("runs/small-1");'
    "const Model& model = predictor.model();",
    "run-a-single-layer.md": "const TensorSpec my_spec{{8, 64, 56, 56}, DType::f16};"
    "const DeviceTensor mine(DeviceStream(), my_spec); void* my_pointer = mine.data();",
    "train-on-several-gpus.md": 'const Model model = Model::load("lenet");'
    'const Dataset data = Dataset::load("photos", data_options(model));',
}


def is_excerpt(text: str) -> bool:
    return re.match(r"// (src|tests)/", text) is not None


def cpp_function(page: Path) -> str:
    """Each snippet sees the names of those above it, and may hide them."""
    texts = [text for text in blocks(page, "cpp") if not is_excerpt(text) and not file_name(text)]
    body = re.sub(r"(?m)^#include.*", "", "".join("{\n" + text for text in texts))
    body = re.sub(r'"cuda:\d"', '"auto"', body)
    return f"[] {{ {GIVEN.get(page.name, '')}\n{body}{'}' * len(texts)} }}();\n"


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
        for name, script in PROGRAMS.items():
            write_program(name, script)

    def test_commands(self) -> None:
        shutil.copy(ROOT / "models/small.yaml", "resnet50")  # For its checkpoints' size.
        Path("names.txt").write_text("".join(f"class {i}\n" for i in range(1000)))
        model, device = Handle("model_load", "resnet18"), Handle("device_open", "ref", 0)
        call(
            "network_save_weights",
            Handle("network_create", model, device, 0),
            "resnet18.safetensors",
        )
        self.cache_as("timm--resnet18.a1_in1k", "resnet18.safetensors")

        ran = 0
        for page in PAGES:
            if any(commands(page)) and not needs_numpy(page):  # test_python_snippets.py has those.
                with self.subTest(page=page.name), folder_for(page):
                    ran += sum(map(self.run_or_check, commands(page)))
                    self.assertTrue(Path(RESULTS.get(page.name, ".")).exists())
        self.assertGreaterEqual(ran, 44)

    def cache_as(self, name: str, weights: str) -> None:
        """So that no command downloads anything."""
        cache = Path("hub").resolve()
        self.enterContext(patch.dict(os.environ, HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1"))
        snapshot = cache / f"models--{name}/snapshots/first"
        snapshot.mkdir(parents=True)
        (snapshot.parents[1] / "refs").mkdir()
        (snapshot.parents[1] / "refs/main").write_text(snapshot.name)
        shutil.copy(weights, snapshot / "model.safetensors")
        keys = {"input_size": [3, 32, 32], "mean": 0.5, "std": 0.25, "interpolation": "bicubic"}
        config = {"architecture": "resnet18", "num_classes": 1000, "tag": "in1k"} | keys
        (snapshot / "config.json").write_text(json.dumps(config))

    def run_or_check(self, line: str) -> bool:
        """Returns whether the line could be run here."""
        program = next(word for word in shlex.split(line) if "=" not in word)
        mpirun = os.environ.get("CONVOLT_MPIRUN")
        if program in PROGRAMS or program.startswith("./") or (program == "mpirun" and mpirun):
            run_line(line.replace("mpirun -n 8", f"CUDA_VISIBLE_DEVICES= {mpirun}"))
            return True
        if program not in NOT_RUN | {"mpirun"} and not program.startswith("build/"):
            self.assertTrue(os.access(ROOT / program, os.X_OK), line)
        return False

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
        names = ["convolt/convolt.hpp", "algorithm", "iostream", "thread"]
        headers = "".join(f"#include <{name}>\n" for name in names)
        main = f"using namespace convolt;\nint main() {{\n{''.join(map(cpp_function, PAGES))}}}\n"
        Path("snippets.cpp").write_text(headers + main)
        for model, data in [("unet", "roads"), ("detector", "cells"), ("small", "fish.csv")]:
            run_line(f"convolt train {model} --data {data} --out runs/{Path(data).stem}")
        run_line("convolt train small --data street.csv --task multilabel --out runs/street")
        run_line("c++ -std=c++20 snippets.cpp -o snippets; ./snippets")
        run_line("convolt predict my-model cat.jpg")


class Pages(unittest.TestCase):
    def test_model_files_and_their_parts_are_valid(self) -> None:
        texts = [text for page in PAGES for text in blocks(page, "yaml")]
        self.assertGreaterEqual(len(texts), 10)
        resnet = (ROOT / "models/resnet18.yaml").read_text().split("\ntrain:")[0] + "\n"
        for text in texts:
            if "\nbase:" in text:  # Its page's commands train it.
                continue
            if text.startswith("groups:"):
                text = "train:\n" + re.sub(r"(?m)^", "  ", text)
            model = Handle("model_parse", resnet + text if text.startswith("train:") else text)
            call("model_set", model, "classes=10")
            if not re.search(r"(?m)^inputs?:", text):
                flat = "layers:\n  - linear" in text
                call("model_set", model, "input=[16]" if flat else "input=[3,32,32]")
            Handle("network_create", model, Handle("device_open", "ref", 0), 0)

    def test_the_files_to_save_are_used_by_their_pages(self) -> None:
        for page in PAGES:
            words = shlex.split("".join(commands(page)), comments=True)
            for name in files(page):
                self.assertIn(name, words, page)
                if name.endswith((".c", ".cpp")):
                    self.assertIn(f"./{Path(name).stem}", words, page)
            self.assertTrue(all(map(file_name, blocks(page, "c"))), f"{page}: C that isn't run")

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

    def test_the_onnx_operators_are_those_that_have_a_rule(self) -> None:
        rules = "".join(map(Path.read_text, (ROOT / "src/frontends/onnx/import/rules").iterdir()))
        tables = "".join(re.findall(r"(?s)const Rules \w+_rules\{.*?\}\};\n\n", rules))
        page = (ROOT / "docs/reference/onnx.md").read_text()
        table = page.split("### Operators")[1].split("\n\n")[2]
        self.assertEqual(
            set(re.findall(r"`(\w+)`", table)), set(re.findall(r'\{"([A-Z]\w*)",', tables))
        )

    def test_every_flag_is_documented(self) -> None:
        manual = "".join(page.read_text() for page in PAGES)
        for command in re.findall(r"(?m)^  (\w+)  ", output_of(COMMAND, "--help")):
            flags = set(re.findall(r"--[a-z-]+", output_of(COMMAND, command, "--help")))
            self.assertEqual(flags - set(re.findall(r"--[a-z-]+", manual)), set())
            synopsis = re.search(
                f"(?m)^convolt {command}.*", (ROOT / "docs/reference/commands.md").read_text()
            )
            self.assertEqual(set(re.findall(r"--[a-z-]+", synopsis[0])) - flags, set())

    def test_the_readme_lists_every_page(self) -> None:
        tables = PAGES[0].read_text().split("\n## Documentation\n")[1]
        listed = {ROOT / file for file in re.findall(r"\]\(([^)#]+)\)", tables)}
        self.assertEqual(listed, set(PAGES[1:]))


if __name__ == "__main__":
    unittest.main()
