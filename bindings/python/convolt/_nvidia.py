"""NVIDIA's libraries where pip has put them, which the dynamic loader doesn't know of."""

import contextlib
import functools
import os
from importlib.util import find_spec


def library_folders() -> list[str]:
    import glob

    spec = find_spec("nvidia")
    roots = (spec and spec.submodule_search_locations) or []
    return [found for root in roots for found in sorted(glob.glob(glob.escape(root) + "/*/lib"))]


def environment() -> dict[str, str]:
    """This process's variables, for a program that is to find them after any of the user's."""
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *library_folders()]
    return {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


@functools.cache
def preload() -> None:
    """Loads them into this process, if it has a driver."""
    import ctypes
    import glob

    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    for name in "libcublasLt.so.*", "libnvrtc-builtins.so.*", "libnvrtc.so.*", "libcudnn.so.9":
        for folder in library_folders():
            for file in glob.glob(f"{glob.escape(folder)}/{name}"):
                # If one is needed and doesn't load, opening the GPU says so.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(file)
