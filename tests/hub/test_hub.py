"""Models on the hub, against a server on this machine that plays the hub."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

MODEL = "hf:someone/net"
COMMIT = "c" * 40
MEAN, STD = [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]
CONFIG = {
    "architecture": "mobilenetv3_small_100",
    "num_classes": 3,
    "label_names": ["ant", "bee", "cow"],
    "pretrained_cfg": {
        "input_size": [3, 32, 32],
        "interpolation": "bicubic",
        "crop_pct": 0.8,
        "mean": MEAN,
        "std": STD,
    },
}


def write_photos(folder: Path, classes: list[str]) -> Path:
    random = np.random.default_rng(0)
    for channel, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for i in range(12):
            pixels = random.integers(128, size=[60, 90, 3]) + 127 * np.eye(3)[channel]
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{i}.png")
    return folder


class Server(ThreadingHTTPServer):
    """Serves `files` by their names, and sends others on to `storage`."""

    def __init__(self, files: dict[str, bytes], storage: "Server | None" = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.storage = files, storage
        self.tokens: list[str | None] = []  # One for each request.
        self.cut_at: int | None = None
        self.states_length = True
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        server, name = self.server, self.path.rsplit("/", 1)[1]
        server.tokens.append(self.headers["Authorization"])
        body = server.files.get(name)
        redirects = body is None and server.storage is not None
        self.send_response(302 if redirects else 404 if body is None else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Linked-Etag" if redirects else "ETag", f'"tag-of-{name}"')
        if redirects:
            self.send_header("Location", f"{server.storage.url}/{name}")
        if server.states_length:
            self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write((body or b"")[: server.cut_at])

    def log_message(self, *_: object) -> None:
        pass


class WithHub(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.photos = write_photos(folder / "photos", CONFIG["label_names"])
        cls.photo = cls.photos / "ant/0.png"
        command = [os.environ["CONVOLT_COMMAND"], "train", "mobilenet3", "--data", cls.photos]
        recipe = "train={epochs: 10, batch: 8, optimizer: adamw, lr: 0.002}"
        options = ["--set=input=[3,32,32]", "--set", recipe, "--device=cpu", "--tune=off"]
        subprocess.run(
            [*command, *options, "--out", folder / "run"], check=True, capture_output=True
        )
        cls.weights = (folder / "run/weights.safetensors").read_bytes()

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.storage = self.serve({"model.safetensors": self.weights})
        self.hub = self.serve({"config.json": json.dumps(CONFIG).encode()}, self.storage)
        self.cache = self.folder / "home/hub/models--someone--net"
        self.variables = {
            "PATH": os.environ["PATH"],
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            "HOME": str(self.folder),
            "HF_HOME": str(self.folder / "home"),
            "HF_ENDPOINT": self.hub.url,
        }

    def serve(self, *arguments: object) -> Server:
        server = self.enterContext(Server(*arguments))
        self.addCleanup(server.shutdown)
        return server

    def start(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [os.environ["CONVOLT_COMMAND"], *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, env=self.variables, cwd=self.folder
        )
        if "this build can't download" in result.stderr:
            self.skipTest("the build has no libcurl")
        return result

    def convolt(self, *arguments: object) -> dict:
        result = self.start(*arguments, "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def assert_refused(self, part: str, *arguments: object) -> None:
        result = self.start(*(arguments or ("summary", MODEL)))
        self.assertIn(result.returncode, (1, 2))
        self.assertIn(part, result.stderr)

    def values(self, model: object, *options: object) -> np.ndarray:
        self.convolt("predict", model, self.photo, "--output=y.npy", "--precision=f32", *options)
        return np.load(self.folder / "y.npy")

    def train(self, model: object, *options: object) -> dict:
        return self.convolt("train", model, "--out=run", "--tune=off", "--batch=8", *options)


class Downloads(WithHub):
    def test_the_cache_has_the_hubs_layout_and_spares_the_network(self) -> None:
        self.convolt("summary", MODEL)
        self.assertEqual((self.cache / "refs/main").read_text(), COMMIT)
        link = self.cache / "snapshots" / COMMIT / "model.safetensors"
        self.assertEqual(link.readlink(), Path("../../blobs/tag-of-model.safetensors"))
        self.assertEqual(link.read_bytes(), self.weights)
        self.convolt("summary", MODEL)
        self.convolt("summary", "lenet", "--set=input=[1,28,28]", "--set=classes=2")
        self.assertEqual(len(self.hub.tokens), 2)

    def test_a_token_goes_to_the_hub_alone(self) -> None:
        (self.folder / "home").mkdir()
        (self.folder / "home/token").write_text("stored\n")
        self.convolt("summary", MODEL)
        shutil.rmtree(self.cache)
        self.variables["HF_TOKEN"] = "given"
        self.convolt("summary", MODEL)
        self.assertEqual(self.hub.tokens, 2 * ["Bearer stored"] + 2 * ["Bearer given"])
        self.assertEqual(self.storage.tokens, [None, None])

    def test_a_cut_download_is_not_kept(self) -> None:
        self.storage.cut_at = len(self.weights) - 100
        for states_length in (True, False):
            self.storage.states_length = states_length
            self.assert_refused("download")
            self.assertEqual(list(self.cache.rglob("*safetensors*")), [])
        self.storage.cut_at = None
        self.convolt("summary", MODEL)

    def test_offline_mode(self) -> None:
        self.variables["HF_HUB_OFFLINE"] = "1"
        self.assert_refused("HF_HUB_OFFLINE")
        self.assertEqual(self.hub.tokens, [])

    def test_names_that_lead_nowhere(self) -> None:
        for name in ("hf:", "hf:net", "hf:../net", "hf:someone/net/more", "hf:someone/net@.."):
            self.assert_refused("hf:OWNER/NAME", "summary", name)
        self.assertEqual(self.hub.tokens, [])
        self.hub.files.clear()
        self.assert_refused("HF_TOKEN")

    def test_no_weights_are_fetched_for_an_unknown_architecture(self) -> None:
        self.hub.files["config.json"] = json.dumps(CONFIG | {"architecture": "swin"}).encode()
        for part in ("'swin'", "ONNX", "convnext_atto"):
            self.assert_refused(part)
        self.assertEqual(self.storage.tokens, [])

    def test_weights_of_another_architecture(self) -> None:
        self.hub.files["config.json"] = json.dumps(CONFIG | {"architecture": "resnet18"}).encode()
        self.assert_refused("doesn't fit")


class Uses(WithHub):
    def pixels(self) -> np.ndarray:
        resized = Image.open(self.photo).resize((60, 40), Image.BICUBIC)
        return (np.float32(resized)[4:36, 14:46] / 255).transpose(2, 0, 1)[None]

    def exported(self, *options: object) -> np.ndarray:
        self.convolt("export", MODEL, "--onnx=net.onnx", *options)
        session = onnxruntime.InferenceSession(self.folder / "net.onnx")
        return session.run(None, {"input": self.pixels()})[0]

    def test_a_photo_gets_the_models_own_preprocessing(self) -> None:
        expected = self.exported()
        np.testing.assert_allclose(self.values(MODEL), expected, atol=1e-4)
        self.assertGreater(
            abs(self.values(MODEL, "--set=data.interpolation=bilinear") - expected).max(), 1e-3
        )
        np.testing.assert_allclose(self.values("net.onnx"), expected, atol=1e-4)
        self.assertIn("ant", self.start("predict", MODEL, self.photo).stdout.split(".png")[1])

    def test_embeddings_are_what_the_head_reads(self) -> None:
        embeddings = self.values(MODEL, "--embed")
        self.assertEqual(embeddings.shape, (1, 1024))
        self.assertEqual(self.values(MODEL, "--layer=blocks.2").shape, (1, 40, 2, 2))
        layers = self.convolt("summary", MODEL)["layers"]
        last = [layer["name"] for layer in layers][-2]
        np.testing.assert_allclose(self.exported("--layer", last), embeddings, atol=1e-4)
        np.testing.assert_array_equal(self.values(MODEL, "--embed", "--set=classes=7"), embeddings)
        self.assert_refused("no trained head", "predict", MODEL, self.photo, "--set=classes=7")

    def test_the_head_is_kept_only_for_its_own_classes(self) -> None:
        before, features = self.values(MODEL), self.values(MODEL, "--embed")
        others = write_photos(self.folder / "others", ["x", "y", "z"])
        for options, is_kept in (
            (["--data", self.photos], True),
            (["--data", self.photos, "--fresh-head"], False),
            (["--data", others], False),
        ):
            self.train(MODEL, *options, "--steps=0")
            self.assertEqual(np.allclose(self.values("run"), before, atol=1e-5), is_kept)
            np.testing.assert_allclose(self.values("run", "--embed"), features, atol=1e-5)
            shutil.rmtree(self.folder / "run")

    def test_a_run_needs_neither_the_hub_nor_its_cache(self) -> None:
        data = write_photos(self.folder / "others", ["x", "y"])
        self.train(MODEL, "--data", data, "--epochs=3", "--steps=4")
        shutil.rmtree(self.cache)
        self.variables["HF_HUB_OFFLINE"] = "1"
        self.assertEqual(self.train("run", "--data", data, "--resume")["classes"], ["x", "y"])
        best = self.values("run", "--weights=run/best.safetensors")
        np.testing.assert_array_equal(self.values("run", "--weights=best"), best)

    def test_what_the_user_sets_wins(self) -> None:
        (self.folder / "mine.yaml").write_text(f"base: {MODEL}\ntrain: {{lr: 0.0123}}\n")
        np.testing.assert_array_equal(self.values("mine.yaml"), self.values(MODEL))
        result = self.start("train", "mine.yaml", "--data", self.photos, "--steps=0", "--batch=4")
        self.assertIn("adamw at batch 4, learning rate 0.0123", result.stderr)

    def test_the_rate_follows_the_size_of_the_weights(self) -> None:
        start = 8 + int.from_bytes(self.weights[:8], "little")
        halved = self.weights[:start] + (np.frombuffer(self.weights[start:], "<f4") / 2).tobytes()
        rates = []
        for weights in (self.weights, halved):
            self.storage.files["model.safetensors"] = weights
            result = self.start("train", MODEL, "--data", self.photos, "--steps=0", "--batch=4")
            rates.append(float(result.stderr.split("learning rate ")[1].split()[0]))
            shutil.rmtree(self.cache)
        self.assertAlmostEqual(rates[0], 2 * rates[1], delta=2e-5)

    def test_a_folder_serves_as_the_hub_does(self) -> None:
        expected = self.values(MODEL)
        shutil.copytree(self.cache / "snapshots" / COMMIT, self.folder / "copy")
        np.testing.assert_array_equal(self.values("copy"), expected)

    def test_a_run_as_a_base_keeps_its_head_for_its_own_classes(self) -> None:
        self.train(MODEL, "--data", self.photos, "--steps=0")
        (self.folder / "run").rename(self.folder / "first")
        (self.folder / "mine.yaml").write_text("base: first\n")
        np.testing.assert_array_equal(self.values("mine.yaml"), self.values("first"))
        for model in (MODEL, "mine.yaml"):
            self.assert_refused("cow", "predict", model, self.photo, "--set=classes=[cow,bee,ant]")
        others = write_photos(self.folder / "others", ["x", "y", "z"])
        self.train("mine.yaml", "--data", others, "--steps=0")
        self.assertFalse(self.values("run").any())

    def test_a_position_embedding_is_resized_from_its_own_grid(self) -> None:
        layers = "conv: {channels: 2, kernel: 4, stride: 4}, reshape: {shape: [2, -1]}"
        head = "position_embedding: {name: pos}, flatten, linear: {features: classes}"
        (self.folder / "net.yaml").write_text(f"input: [3, 8, 32]\nlayers: [{layers}, {head}]\n")
        (self.folder / "mine.yaml").write_text("base: run\ninput: [3, 16, 16]\n")
        self.train("net.yaml", "--data", self.photos, "--steps=0")

        def grid(model: str, *shape: int) -> np.ndarray:
            return (self.values(model, "--layer=pos") - self.values(model, "--layer=1")).reshape(
                shape
            )

        for before, after in zip(grid("run", 2, 2, 8), grid("mine.yaml", 2, 4, 4), strict=True):
            expected = Image.fromarray(before).resize((4, 4), Image.BICUBIC)
            np.testing.assert_allclose(after, expected, atol=1e-5)

    def test_training_that_could_not_work_is_refused(self) -> None:
        frozen = ["--fresh-head", "--set=train.groups=[{match: classifier, frozen: true}]"]
        self.assert_refused("is frozen", "train", MODEL, "--data", self.photos, *frozen)
        (self.folder / "arrays").mkdir()
        np.save(
            self.folder / "arrays/x_train.npy",
            np.random.default_rng(0).random([40, 3, 32, 32], np.float32),
        )
        np.save(self.folder / "arrays/y_train.npy", np.arange(40) % 2)
        self.assert_refused("--floats pixels", "train", MODEL, "--data=arrays")

    def test_bases_that_lead_back_to_each_other(self) -> None:
        (self.folder / "a.yaml").write_text("base: b.yaml\n")
        (self.folder / "b.yaml").write_text("base: a.yaml\n")
        self.assert_refused("lead back", "summary", "a.yaml")


if __name__ == "__main__":
    unittest.main()
