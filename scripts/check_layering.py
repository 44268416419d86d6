#!/usr/bin/env python3
"""Checks that includes point one way, and that vendors' headers stay inside their back end."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# From the bottom up. A layer may include itself and those before it.
LAYERS = [
    "core",
    "ir",
    "ops",
    "passes",
    "runtime",
    "backends",
    "formats",
    "dist",
    "data",
    "report",
    "frontends",
    "objective",
    "session",
    "train",
    "tasks",
    "c",  # Of bindings/.
]

# Each public header counts as part of the lowest layer that may use it.
PUBLIC_HEADERS = {
    "core": [
        "api",
        "error",
        "prediction",
        "preprocessing",
        "progress",
        "recipe",
        "run_files",
        "scores",
        "tensor",
        "threads",
        "true_box",
        "types",
        "version",
    ],
    "runtime": ["device", "device_stream", "device_tensor", "sharded_tensor"],
    "formats": ["files"],
    "dist": ["communicator"],
    "data": ["dataset", "frame", "image", "model", "setting", "survey"],
    "session": ["dropout", "inspect", "loss_scaler", "network", "onnx", "operator", "predictor"],
    "train": ["convolt", "detection", "evaluation", "runs", "training"],
}

VENDOR_HEADERS = {
    "cuda": re.compile(r"cuda|cudnn|cublas|curand|nvrtc|nvtx|cooperative_groups|cub/|thrust/"),
    "cpu": re.compile(r"dnnl|oneapi/|hwy/|omp\.h"),
    "mpi": re.compile(r"mpi\.h"),
    "nccl": re.compile(r"nccl"),
}

# Folders whose code must do with what a user of the library has.
CLIENTS = ["bindings/python", "cli", "examples"]

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh", ".c", ".h"}


def layer_of(path: PurePosixPath) -> str | None:
    """The layer of a header as it is included: "ir/graph.hpp", "convolt/model.hpp"."""
    if path.parts[0] == "convolt":
        return next((layer for layer, names in PUBLIC_HEADERS.items() if path.stem in names), None)
    return path.parts[0] if path.parts[0] in LAYERS else None


def backend_of(path: PurePosixPath) -> str | None:
    return path.parts[1] if path.parts[0] == "backends" else None


def fault(file: PurePosixPath, header: PurePosixPath, quoted: bool) -> str | None:
    """What is wrong with `file`, given from the root, including `header`."""
    top, own = file.parts[0], file.relative_to(file.parts[0])
    is_public, target = header.parts[0] == "convolt", layer_of(header)
    if ".." in header.parts:
        return "a header is named from its top folder, never through '..'"
    if not (quoted or is_public or target):
        for backend, pattern in VENDOR_HEADERS.items():
            if pattern.match(str(header)) and backend_of(own) != backend:
                return f"this header belongs inside src/backends/{backend}"
        return None
    client = next((folder for folder in CLIENTS if file.is_relative_to(folder)), None)
    if (client or top == "include") and not is_public:
        is_neighbour = client and len(header.parts) == 1
        return None if is_neighbour else f"{client or top}/ may use only the public headers"
    if client:
        return None
    layer = layer_of(own)
    if layer is None or target is None:
        return f"{header if layer else own} has no layer; give it one in {Path(__file__).name}"
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{layer} lies below {target}"
    if backend_of(header) not in (None, backend_of(own)) and layer == "backends":
        return "back ends don't include each other"
    return None


def faults(root: Path) -> Iterator[str]:
    for folder in ["include", "src", "bindings/c", *CLIENTS]:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in SUFFIXES:
                continue
            file = PurePosixPath(path.relative_to(root))
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                match = INCLUDE.match(line)
                if match and (reason := fault(file, PurePosixPath(match[2]), match[1] == '"')):
                    yield f"{file}:{number}: {line.strip()}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
