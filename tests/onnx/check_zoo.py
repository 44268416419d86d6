"""Usage: check_zoo.py FOLDER [OPTION...]

Holds the files of make_zoo.py to ONNX Runtime, at a batch of 3, and those with unfolded batch norms
to PyTorch's step of SGD. CONVOLT_COMMAND names the command, which gets the options.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from harness import Refused, convolt, error_of, peer, run, run_peer
from onnx import numpy_helper

PLAIN_SGD = ["optimizer=sgd", "lr=0.1", "schedule=constant", "warmup=0", "epochs=1"]


def output_error(file: Path, *options: str) -> float:
    port = peer(file).get_inputs()[0]
    inputs = {port.name: np.random.default_rng(0).standard_normal([3, *port.shape[1:]], np.float32)}
    return error_of(run(file, inputs, *options), run_peer(file, inputs))


def step_error(file: Path, *options: str) -> float:
    """Of all changes to the weights and statistics together, relative to PyTorch's."""
    from safetensors.numpy import load_file

    expected = dict(np.load(file.with_suffix(".npz")))
    before = {t.name: numpy_helper.to_array(t) for t in onnx.load(file).graph.initializer}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        for split in ("train", "test"):
            np.save(folder / f"data/x_{split}.npy", expected["x"])
            np.save(folder / f"data/y_{split}.npy", expected["labels"])
        (folder / "data/classes.txt").write_text("\n".join(map(str, range(1000))))
        recipe = [f"--set=train.{setting}" for setting in PLAIN_SGD]
        places = [f"--data={folder}/data", f"--out={folder}/run"]
        convolt("train", file, *places, *recipe, "--batch=4", "--precision=f32", *options)
        saved = load_file(folder / "run/weights.safetensors")
    found = {n: saved[own] for n in before if (own := n.replace("-", "_")) in saved}
    trained = [n for n in before if n in expected and not np.array_equal(before[n], expected[n])]
    assert set(trained) <= set(found), f"not trained: {set(trained) - set(found)}"
    errors = sum(np.sum((found[n].ravel() - expected[n].ravel()) ** 2) for n in trained)
    return float(np.sqrt(errors / sum(np.sum((expected[n] - before[n]) ** 2) for n in trained)))


def main(folder: str, *options: str) -> int:
    failures = 0
    for file in sorted(Path(folder).glob("*.onnx")):
        trains = file.with_suffix(".npz").exists()
        try:
            error = (step_error if trains else output_error)(file, *options)
        except Refused as refusal:
            print(refusal, end="")
            error = np.inf
        passes = error <= (1e-2 if trains else 1e-4)
        failures += not passes
        print(f"{file.stem:50} {error:8.1e} {'' if passes else 'FAILED'}", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
