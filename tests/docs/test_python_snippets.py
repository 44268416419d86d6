"""The manual's Python runs."""

import contextlib
import io
import shlex
import shutil
import sys
import unittest
from typing import Any

import numpy
from pages import (
    COMMAND,
    PAGES,
    ROOT,
    blocks,
    commands,
    file_name,
    folder_for,
    needs_numpy,
    output_of,
    readers_folder,
    run_line,
    write_program,
)
from PIL import Image

# It keeps training short, and downloads nothing.
QUICK_TRAINING = """
import convolt

def quick(model, data, train=convolt.train, set={}, **options):
    model = "small" if model.startswith("hf:") else model
    return train(model, data, steps=2, tune="off", set=set | {"input": [3, 32, 32]}, **options)

convolt.train = quick
"""


def uses_package(text: str) -> bool:
    return text.startswith("import convolt\n")


class Snippets(unittest.TestCase):
    def test_name_the_class_that_the_command_does(self) -> None:
        snippets = [
            text
            for page in PAGES
            for text in blocks(page, "python")
            if not file_name(text) and not uses_package(text)
        ]
        self.assertGreaterEqual(len(snippets), 2)
        with readers_folder():
            output_of(COMMAND, "export", "runs/small-1", "--onnx", "small.onnx")
            name = output_of(COMMAND, "predict", "runs/small-1", "cat.jpg").split()[1]
            for text in snippets:
                answer = output_of(sys.executable, "-B", "-c", text).strip()
                self.assertIn(answer, [name, str(["cat", "dog"].index(name))], text)

    def test_those_that_use_the_package(self) -> None:
        scripts = {page: "".join(filter(uses_package, blocks(page, "python"))) for page in PAGES}
        pages = [page for page in PAGES if scripts[page]]
        self.assertGreaterEqual(len(pages), 5)
        with readers_folder():
            for page in pages:
                with self.subTest(page=page.name), folder_for(page):
                    output_of(sys.executable, "-B", "-c", QUICK_TRAINING + scripts[page])

    def test_the_commands_of_pages_that_make_their_data(self) -> None:
        pages = list(filter(needs_numpy, PAGES))
        self.assertGreaterEqual(len(pages), 2)
        with readers_folder():
            shutil.copy(ROOT / "README.md", "text.txt")
            write_program("convolt", f'exec {shlex.quote(str(COMMAND))} "$@" --tune=off')
            write_program("python", f'exec {shlex.quote(sys.executable)} "$@"')
            for page in pages:
                with self.subTest(page=page.name), folder_for(page):
                    for line in commands(page):
                        run_line(line)

    def test_the_onnx_snippet_gives_the_values_that_predict_does(self) -> None:
        (snippet,) = blocks(ROOT / "docs/guides/export-to-onnx.md", "python")
        random = numpy.random.default_rng(0)
        turned = Image.Exif()
        turned[274] = 6
        images = [
            (
                random.integers(256, size=(61, 97, 3), dtype="u1"),
                {"format": "JPEG", "exif": turned},
            ),
            (random.integers(256, size=(50, 43, 4), dtype="u1"), {"format": "PNG"}),
            (random.integers(256, size=(20, 75), dtype="u1"), {"format": "PNG"}),
            (random.integers(65536, size=(45, 52), dtype="u2"), {"format": "PNG"}),
        ]
        settings = [
            [],
            ["data.crop=0.875", "data.background=[0,90,200]"],
            ["data.crop=1", "data.interpolation=bicubic"],
        ]
        with readers_folder():
            for keys in settings:
                model = ["runs/small-1", *(f"--set={key}" for key in keys)]
                output_of(COMMAND, "export", *model, "--onnx", "small.onnx")
                for pixels, form in images:
                    Image.fromarray(pixels).save("cat.jpg", **form)
                    names: dict[str, Any] = {}
                    with contextlib.redirect_stdout(io.StringIO()):
                        exec(snippet, names)
                    predict = [COMMAND, "predict", *model, "cat.jpg", "--precision=f32"]
                    output_of(*predict, "--output=scores.npy")
                    output_of(
                        *predict,
                        "--output=input.npy",
                        "--layer=input",
                        "--set=data.mean=0",
                        "--set=data.std=1",
                    )
                    # Pillow's resizing agrees with Convolt's within one level.
                    own = numpy.load("input.npy")
                    level = 1 / numpy.iinfo(pixels.dtype).max
                    numpy.testing.assert_allclose(names["pixels"], own, atol=1.01 * level)
                    scores = names["session"].run(None, {"input": own})[0]
                    numpy.testing.assert_allclose(scores, numpy.load("scores.npy"), atol=1e-4)
                    self.assertEqual(names["scores"].argmax(), scores.argmax())


if __name__ == "__main__":
    unittest.main()
