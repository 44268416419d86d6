"""Configures the project beside dependencies that are half installed. Compiles none of it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = Path(os.environ["CONVOLT_LIBRARY"]).parent

needs_ninja = unittest.skipUnless(shutil.which("ninja"), "no Ninja")
needs_cuda = unittest.skipUnless((LIBRARIES / "libconvolt_cuda.so").exists(), "no CUDA")
needs_nccl = unittest.skipUnless((LIBRARIES / "libconvolt_nccl.so").exists(), "no NCCL")


class Configuring(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.build = self.folder / "build"

    def write(self, name: str, text: str = "") -> Path:
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
        return file

    def cmake(self, *arguments: str | Path, **variables: str) -> str:
        environment = {**os.environ, "CUDAARCHS": "", **variables}
        done = subprocess.run(
            ["cmake", *arguments], env=environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def configure(self, *settings: str, generator: str = "", **variables: str) -> str:
        """With nothing optional, but for what the settings turn on."""
        usual = ["CONVOLT_CUDA=OFF", "CONVOLT_MPI=OFF", "CMAKE_DISABLE_FIND_PACKAGE_hwy=ON"]
        usual += ["CONVOLT_EXAMPLES=OFF", "CMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        options = [f"-D{setting}" for setting in [*usual, *settings]]
        generator = generator or ("Ninja" if shutil.which("ninja") else "Unix Makefiles")
        return self.cmake("-S", ROOT, "-B", self.build, "-G", generator, *options, **variables)

    def commands(self, backend: str) -> str:
        entries = json.loads((self.build / "compile_commands.json").read_text())
        return "\n".join(e["command"] for e in entries if f"/backends/{backend}/" in e["file"])

    def check_without(self, backend: str, words: str, *settings: str, **variables: str) -> None:
        self.assertIn(f"Building without {words}", self.configure(*settings, **variables))
        self.assertEqual(self.commands(backend), "")

    def test_mpi_with_its_programs_alone(self) -> None:
        library = self.write("mpi/lib/libmpi.so")
        wrapper = f"""#!/bin/sh
case $1 in
  -showme:compile) echo -I{self.folder}/mpi/include ;;
  -showme:link) echo -L{library.parent} -lmpi ;;
  *) exit 1 ;;
esac"""
        compiler = self.write("mpi/bin/mpicxx", wrapper)
        self.check_without("mpi", "MPI", "CONVOLT_MPI=ON", f"MPI_CXX_COMPILER={compiler}")

    def search_path(self, rules: str, target: str) -> list[str]:
        text = (self.build / rules).read_text()
        link = re.search(rf"^build {target}: .*?-rpath,(\S+)", text, re.MULTILINE | re.DOTALL)
        assert link is not None
        return link[1].strip('"').replace("\\$$", "$").split(":")

    @needs_ninja
    def test_the_command_finds_the_library_of_its_configuration(self) -> None:
        self.configure(generator="Ninja Multi-Config")
        folders = self.search_path("CMakeFiles/impl-Release.ninja", "bin/Release/convolt")
        self.assertIn("$ORIGIN/../../lib/Release", folders)
        self.assertNotIn("", folders)

    @needs_ninja
    @needs_cuda
    def test_a_library_in_the_checkout_is_found_at_run_time(self) -> None:
        if not LIBRARIES.is_relative_to(ROOT):
            self.skipTest("the build is outside the checkout")
        folder = self.enterContext(tempfile.TemporaryDirectory(dir=LIBRARIES.parent))
        cache = (LIBRARIES.parent / "CMakeCache.txt").read_text()
        (cudnn,) = re.findall(r"^CUDNN_LIBRARY:\w+=(.*)", cache, re.MULTILINE)
        Path(folder, "libcudnn.so").symlink_to(cudnn)
        self.configure("CONVOLT_CUDA=ON", f"CUDNN_LIBRARY={folder}/libcudnn.so")
        self.assertIn(folder, self.search_path("build.ninja", "lib/libconvolt_cuda.so"))

    def check_without_cpu(self, *settings: str) -> None:
        self.check_without("cpu", "oneDNN", "CMAKE_DISABLE_FIND_PACKAGE_hwy=OFF", *settings)

    def test_highway_with_its_package_file_alone(self) -> None:
        self.write("hwy/hwy-config-version.cmake", "set(PACKAGE_VERSION_COMPATIBLE ON)")
        package = self.write("hwy/hwy-config.cmake", 'message(FATAL_ERROR "libhwy.so is gone")')
        self.check_without_cpu(f"hwy_DIR={package.parent}")

    def test_onednn_with_an_empty_library(self) -> None:
        self.check_without_cpu(f"DNNL_LIBRARY={self.write('libdnnl.so')}")

    def test_openmp_without_its_header(self) -> None:
        header = self.write("include/omp.h", "#error")
        self.check_without_cpu(f"CMAKE_CXX_FLAGS=-I{header.parent}")

    @needs_cuda
    def test_a_host_compiler_that_nvcc_refuses(self) -> None:
        host = self.write("g++", "#!/bin/sh\necho 'unsupported GNU version' >&2; exit 1")
        self.check_without("cuda", "the CUDA", "CONVOLT_CUDA=ON", CUDAHOSTCXX=str(host))
        self.assertIn("unsupported GNU", (self.build / "optional/cuda.log").read_text())

    @needs_cuda
    def test_cudnn_with_an_empty_library(self) -> None:
        library = self.write("libcudnn.so")
        self.check_without("cuda", "the CUDA", "CONVOLT_CUDA=ON", f"CUDNN_LIBRARY={library}")

    @needs_nccl
    def test_nccl_with_an_empty_library_and_the_architectures_asked_for(self) -> None:
        settings = ["CONVOLT_CUDA=ON", "CONVOLT_MPI=ON", f"NCCL_LIBRARY={self.write('libnccl.so')}"]
        self.check_without("nccl", "NCCL", *settings, CUDAARCHS="86-real")
        self.assertIn("sm_86", self.commands("cuda"))
        self.assertNotIn("sm_90", self.commands("cuda"))

    @needs_cuda
    def test_the_usual_architectures_and_installing_the_command_alone(self) -> None:
        self.configure("CONVOLT_CUDA=ON", "CMAKE_SKIP_RPATH=ON")
        commands = self.commands("cuda")
        nvcc = next(word for word in commands.split() if word.endswith("/nvcc"))
        known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
        for code in {"sm_75", "sm_90", "sm_100", "sm_120"} & set(known):
            self.assertIn(code, commands)

        self.write("build/bin/convolt")
        for library in LIBRARIES.glob("libconvolt.so*"):
            self.write(f"build/lib/{library.name}")
        said = self.cmake("--install", self.build, "--prefix", self.folder / "prefix")
        self.assertIn("Installing without convolt_cuda", said)
        self.assertTrue((self.folder / "prefix/bin/convolt").exists())


if __name__ == "__main__":
    unittest.main()
