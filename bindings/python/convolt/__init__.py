"""Trains and runs vision networks on NVIDIA GPUs and CPUs.

convolt.train("small", "photos", out="runs/pets")
print(convolt.load("runs/pets").predict("cat.jpg").name)
"""

from ._core import version as __version__
from ._errors import Error
from ._gpu import GpuArray
from ._model import Model, load
from ._prediction import Box, Guess, Prediction
from ._runs import evaluate, export, train

__all__ = [
    "Box",
    "Error",
    "GpuArray",
    "Guess",
    "Model",
    "Prediction",
    "__version__",
    "evaluate",
    "export",
    "load",
    "train",
]
