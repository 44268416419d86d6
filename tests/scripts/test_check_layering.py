import tempfile
import unittest
from pathlib import Path

from scripts.check_layering import faults


def faults_of(file: str, header: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file)
        path.parent.mkdir(parents=True)
        path.write_text(f"#pragma once\n#include {header}\n")
        return "\n".join(faults(Path(folder)))


class LayeringTest(unittest.TestCase):
    def test_allows_includes_that_point_down(self) -> None:
        for file, header in [
            ("src/ops/a.cpp", '"ir/graph.hpp"'),
            ("src/ops/a.cpp", '"convolt/tensor.hpp"'),
            ("src/ops/a.cpp", "<vector>"),
            ("src/backends/cuda/kernels/a.cu", '"backends/cuda/b.hpp"'),
            ("src/backends/cuda/a.cpp", "<cudnn.h>"),
            ("src/session/a.cpp", '"backends/cpu/cpu_backend.hpp"'),
            ("include/convolt/network.hpp", '"convolt/model.hpp"'),
            ("bindings/c/a.cpp", '"core/fail.hpp"'),
            ("cli/a.cpp", '"text.hpp"'),
            ("examples/a.cpp", "<convolt/convolt.hpp>"),
        ]:
            with self.subTest(file=file, header=header):
                self.assertEqual(faults_of(file, header), "")

    def test_names_the_line_and_the_rule_that_it_breaks(self) -> None:
        for file, header, reason in [
            ("src/ir/a.cpp", '"ops/conv.hpp"', "ir lies below ops"),
            ("src/ir/a.cpp", "<ops/conv.hpp>", "ir lies below ops"),
            ("src/core/a.cpp", '"convolt/network.hpp"', "core lies below session"),
            ("bindings/python/a.cpp", '"core/fail.hpp"', "only the public headers"),
            ("src/train/a.cpp", '"tasks/classify/a.hpp"', "train lies below tasks"),
            ("src/core/a.cpp", '"../ops/conv.hpp"', "never through '..'"),
            ("src/backends/cpu/a.cpp", '"backends/cuda/b.hpp"', "don't include each other"),
            ("src/backends/cpu/a.cpp", "<cuda_runtime.h>", "inside src/backends/cuda"),
            ("src/data/a.cpp", "<hwy/highway.h>", "inside src/backends/cpu"),
            ("src/new/a.cpp", '"core/fail.hpp"', "new/a.cpp has no layer"),
            ("include/convolt/model.hpp", '"core/fail.hpp"', "only the public headers"),
            ("cli/a.cpp", '"core/text.hpp"', "only the public headers"),
        ]:
            with self.subTest(file=file, header=header):
                self.assertRegex(faults_of(file, header), f"^{file}:2: .*{reason}")
