"""The tasks multilabel and regress, from lists to predictions."""

import unittest

import numpy as np
from PIL import Image
from scenes import save
from workspace import Workspace

NET = """
input: [3, 4, 4]
layers: [global_avg_pool, flatten, linear: {features: classes}]
train: {epochs: 30, batch: 8, optimizer: adamw, lr: 0.05, schedule: cosine, precision: f32}
"""
NAMES = ["red", "green", "blue"]


def average_precision(scores, truth):
    ranked = truth[np.argsort(-scores)]
    return np.mean((np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked])


class Lists(Workspace):
    def setUp(self):
        super().setUp()
        self.write("net.yaml", NET)
        self.colours = np.random.default_rng(0).integers(256, size=[64, 3])
        for i, colour in enumerate(self.colours):
            save(Image.new("RGB", (4, 4), tuple(colour)), self.folder / f"data/photos/{i}.png")
        self.test_files = " ".join(f"data/photos/{i}.png" for i in range(40, 64))

    def write_lists(self, header, rows):
        lines = [f"photos/{i}.png,{','.join(map(str, row))}\n" for i, row in enumerate(rows)]
        self.write("data/train.csv", "".join([f"file,{header}\n", *lines[:40]]))
        self.write("data/test.csv", "".join([f"file,{header}\n", *lines[40:]]))

    def predictions(self, model, options=""):
        return self.convolt(f"predict {model} {self.test_files} {options}")["predictions"]

    def test_regression_answers_in_the_units_of_the_list(self):
        truth = self.colours[:, :2] * [1000, 0.001] + [5e6, -3]
        self.write_lists("price,depth", truth)
        result = self.convolt("train net.yaml --data data --out run")
        self.assertEqual((result["task"], result["classes"]), ("regress", ["price", "depth"]))
        self.assertGreater(result["test_r2"], 0.99)
        self.assertEqual(self.start("export run --onnx net.onnx").returncode, 0)
        truth = truth[40:]
        for model in ["run", "net.onnx --precision f32", "net.onnx --precision f16"]:
            errors = np.array([each["values"] for each in self.predictions(model)]) - truth
            scores = self.convolt(f"eval {model} --data data")
            np.testing.assert_allclose(scores["test_mae"], np.abs(errors).mean(), 0.01)
            r2 = np.mean(1 - np.mean(errors**2, 0) / truth.var(0))
            self.assertAlmostEqual(scores["test_r2"], r2, 4)
            self.assertGreater(r2, 0.99)

    def test_counts_are_numbers_when_the_task_says_so(self):
        self.write_lists("cells", self.colours[:, :1] // 8)
        self.assertIn("--task regress", self.start("data data/train.csv").stderr)
        result = self.convolt("train net.yaml --data data --task regress --out run")
        self.assertLess(result["test_mae"], 0.5)
        self.assertIn("cells ", self.start("predict run data/photos/0.png").stdout)

    def test_multilabel_scores_are_those_of_the_predictions(self):
        truth = self.colours + np.random.default_rng(1).normal(0, 40, [64, 3]) > 128
        self.write_lists(",".join(NAMES), truth.astype(int))
        result = self.convolt("train net.yaml --data data --out run")
        self.assertEqual((result["task"], result["classes"]), ("multilabel", NAMES))
        scores = np.zeros([24, 3])
        for row, each in zip(scores, self.predictions("run", "--threshold 0"), strict=True):
            for guess in each["guesses"]:
                row[guess["label"]] = guess["probability"]
        truth, found = truth[40:], scores > 0.5
        f1 = 2 * (truth & found).sum(0) / (truth.sum(0) + found.sum(0))
        ap = np.mean([average_precision(scores[:, c], truth[:, c]) for c in range(3)])
        self.assertGreater(ap, 0.8)
        self.assertAlmostEqual(result["test_mean_ap"], ap)
        self.assertAlmostEqual(result["test_f1"], f1.mean())
        counts = [len(each["guesses"]) for each in self.predictions("run")]
        self.assertEqual(counts, found.sum(1).tolist())
        self.assertNotIn("no mistakes", (self.folder / "run/report.html").read_text())

    def test_tags_train_as_columns_do(self):
        truth = self.colours > 128
        self.write_lists(",".join(NAMES[::-1]), truth[:, ::-1].astype(int))
        self.convolt("train net.yaml --data data --out columns --set train.deterministic=true")
        self.write_lists("tags", [[" ".join(np.array(NAMES)[row])] for row in truth])
        self.convolt(
            "train net.yaml --data data --out tags --task multilabel --set train.deterministic=true"
        )
        np.testing.assert_array_equal(self.weights("tags"), self.weights("columns"))


if __name__ == "__main__":
    unittest.main()
