"""Boxes as labelling tools write them, and COCO's measure."""

import contextlib
import dataclasses
import io
import json
import unittest

import numpy as np
from box_sets import NAMES, coco_of, write_coco, write_voc, write_yolo
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scenes import save, scenes
from workspace import Workspace

SCENES = list(scenes())
NET = """
input: [3, 32, 32]
layers:
  - conv: {name: a, channels: 4 + classes, kernel: 4, stride: 4}
  - avg_pool: {name: b, kernel: 2}
  - detect: {from: [a, b]}
train: {epochs: 2, batch: 4, precision: f32, deterministic: true}
"""


class Boxes(Workspace):
    def boxes(self, data):
        """Those of the first training image."""
        return self.convolt(f"data {data} --list")["examples"][0]["boxes"]

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        self.write(name, text.replace(old, new, 1))

    def test_all_layouts_give_the_same_training(self):
        layouts = {
            "voc": [write_voc],
            "voc-beside": [write_voc, "{split}/{name}.png", "{split}/{name}.xml"],
            "coco": [write_coco],
            "coco-beside": [write_coco, "{split}/{name}.png", "{split}/_annotations.coco.json"],
            "yolo": [write_yolo],
            "yolo-beside": [write_yolo, "{split}/{name}.png", "{split}/{name}.txt"],
            "roboflow": [write_yolo, "{split}/images/{name}.png", "{split}/labels/{name}.txt"],
            "darknet": [write_yolo, "obj/{name}.png", "obj/{name}.TXT"],
            "listed": [write_yolo, "images/{name}.png", "labels/{name}.txt"],
        }
        for name, (write, *paths) in layouts.items():
            write(self.folder / name, SCENES, *paths)
        self.write("yolo/classes.txt", "ant\nbee\n")
        self.write("yolo-beside/train/classes.txt", "ant\nbee\n")
        self.write(
            "roboflow/data.yaml", f"train: ../train/images\nval: ../test/images\nnames: {NAMES}"
        )
        self.write(
            "listed/set.yaml", f"path: C:/sets/mine\ntrain: a.txt\nval: b.txt\nnames: {NAMES}"
        )
        for file, split in [("a", "train"), ("b", "test")]:
            names = [f"/home/me/images/{s.name}.png" for s in SCENES if s.split == split]
            self.write(f"listed/{file}.txt", "\n".join(names))
        self.write("darknet/obj.names", "ant\nbee\n")
        for split in ["train", "test"]:
            names = [f"data/obj/{s.name}.png" for s in SCENES if s.split == split]
            self.write(f"darknet/{split}.txt", "\n".join(names))
        self.write("away/set.yaml", f"path: ../listed\ntrain: a.txt\nval: b.txt\nnames: {NAMES}")
        for file in self.folder.glob("coco-beside/*/*.json"):  # As Roboflow writes them.
            contents = json.loads(file.read_text())
            children = [c | {"supercategory": "bugs"} for c in contents["categories"]]
            parent = {"id": "0", "name": "bugs", "supercategory": "none"}
            contents["annotations"][0]["bbox"] = list(map(str, contents["annotations"][0]["bbox"]))
            file.write_text(json.dumps(contents | {"categories": [parent, *children]}))
        self.write("net.yaml", NET)
        for i, data in enumerate([*layouts, "listed/set.yaml", "away/set.yaml"]):
            with self.subTest(data):
                result = self.convolt(f"train net.yaml --data {data} --out run-{i}")
                self.assertEqual((result["task"], result["classes"]), ("detect", NAMES))
                self.assertEqual(result["test_examples"], 4)
                np.testing.assert_array_equal(self.weights(f"run-{i}"), self.weights("run-0"))

    def files(self, data):
        examples = self.convolt(f"data {data} --list")["examples"]
        return [(each["split"], each["file"]) for each in examples]

    def test_a_description_reads_the_folders_that_it_names(self):
        write_yolo(self.folder / "data", SCENES)
        write_yolo(self.folder / "more", SCENES[:1])
        self.write(
            "data/a.yaml", "train: [images/test, ../more/images/train]\ntest: ../test/images"
        )
        expected = [f"data/images/test/test-0{i}.png" for i in range(4)]
        expected.append("more/images/train/train-00.png")
        self.assertEqual(self.files("data/a.yaml"), [("train", file) for file in expected])
        self.write("data/a.yaml", "train: images/train\nval: valid/images")
        self.assert_refused("data data/a.yaml", "'valid/images', which isn't there")

    def test_images_of_one_name_are_told_apart_by_their_folders(self):
        twins = [dataclasses.replace(s, name=f"cam{i}/a") for i, s in enumerate(SCENES[:2])]
        write_voc(self.folder / "voc", twins)
        (self.folder / "voc/ImageSets/Main/test.txt").unlink()
        write_yolo(self.folder / "coco", twins, "images/default/{name}.png", "../unused/{name}.txt")
        text = json.dumps(coco_of(twins)).replace("cam1", "/home/me/cam1")
        self.write("coco/annotations/instances_default.json", text)
        for data, folder in [("voc", "JPEGImages"), ("coco", "images/default")]:
            expected = [("train", f"{data}/{folder}/cam{i}/a.png") for i in range(2)]
            self.assertEqual(self.files(data), expected)

    def test_key_points_are_no_polygon(self):
        write_yolo(self.folder / "data", SCENES)
        self.write("data/data.yaml", f"kpt_shape: [2, 2]\nnames: {NAMES}")
        self.write("data/labels/train/train-00.txt", "1 0.5 0.5 0.5 0.5 0.4 0.4 0.6 0.6")
        self.assertEqual(self.boxes("data")[0]["box"], [6, 4, 18, 12])

    def test_labels_in_two_formats_lose_no_image(self):
        write_yolo(self.folder / "data", SCENES, "{split}/{name}.png", "{split}/{name}.txt")
        expected = self.convolt("data data")["splits"]
        write_voc(self.folder / "data", SCENES[:1], "{split}/{name}.png", "{split}/{name}.xml")
        self.assertEqual(self.convolt("data data")["splits"], expected)
        (self.folder / "data/train/train-00.txt").unlink()
        self.assert_refused("data data", "train-00.xml", "one format")

    def test_results_name_images_in_any_way_and_cover_data_without_splits(self):
        numbered = [dataclasses.replace(s, name=f"{i:012}") for i, s in enumerate(SCENES[:3])]
        write_yolo(self.folder / "data", numbered, "images/{name}.png", "labels/{name}.txt")
        results = [
            {"image_id": id, "category_id": n - 1, "bbox": [x0, y0, x1 - x0, y1 - y0], "score": 1}
            for id, scene in zip([0, "1", "000000000002"], numbered, strict=True)
            for n, x0, y0, x1, y1 in scene.boxes
        ]
        self.write("found.json", json.dumps(results))
        self.assertEqual(self.convolt("eval --detections found.json --data data")["test_map"], 1)
        self.write("found.json", json.dumps(results[:2]))
        self.assert_refused("eval --detections found.json --data data", "only 1 of its 3 images")

    def test_images_without_labels_are_background(self):
        write_yolo(self.folder / "data", SCENES)
        files = sorted(self.folder.glob("data/labels/*/*"), reverse=True)
        for file in files[:3]:
            file.write_text("")
        for file in files[3:7]:
            file.unlink()
        self.write("net.yaml", NET)
        result = self.convolt("train net.yaml --data data --batch 2")
        self.assertEqual(result["train_examples"], 8)
        self.assertGreater(result["train_loss"], 0)
        self.assertIn("4 of 12 images have no label file", self.start("data data").stderr)
        files[7].write_text("")
        self.assert_refused("data data", "no training image has a box")

    def test_label_files_that_miss_their_images_are_an_error(self):
        write_yolo(self.folder / "data", SCENES)
        files = sorted(self.folder.glob("data/labels/train/*"))
        files[0].rename(files[0].with_stem("lost"))
        self.assertIn("1 label file has no image", self.start("data data").stderr)
        files[0].with_stem("lost").rename(files[0])
        (other,) = set(self.folder.glob("data/labels/*/")) - {files[0].parent}
        other.rename(other.with_name("valid"))
        self.assert_refused("data data", "4 label files have no image", "labels/valid")
        other.with_name("valid").rename(other)
        for file in files[:4]:
            file.rename(file.with_stem(f"{file.stem}_boxes"))
        self.assert_refused("data data", "4 of 12 images have no label file", "_boxes.txt")

    def test_boxes_are_cut_to_the_image_and_dropped_without_area(self):
        write_yolo(self.folder / "data", SCENES)
        self.write("data/labels/train/train-00.txt", "1 0.751 0.5 0.502 0.5\n0 0.5 0.5 0 0.2")
        (found,) = self.boxes("data")
        np.testing.assert_allclose(found["box"], [12, 4, 24, 12])
        self.assertIn("dropped 1 box without area", self.start("data data").stderr)
        self.write("data/labels/train/train-00.txt", "\n1 12 8 6 4")
        self.assert_refused("data data", "train-00.txt", "line 2")

    def test_a_thousand_boxes_in_an_image_are_all_kept(self):
        write_yolo(self.folder / "data", SCENES)
        corners = [(x / 40, y / 25) for x in range(40) for y in range(25)]
        rows = "\n".join(f"0 {x + 0.01} {y + 0.01} 0.02 0.02" for x, y in corners)
        for name in ["train/train-00", "test/test-00"]:
            self.write(f"data/labels/{name}.txt", rows)
        self.write("net.yaml", NET)
        self.convolt(
            "train net.yaml --data data --out run --task detect --set train.augment.mosaic=1"
        )
        self.assertIn("max_boxes: 1000", (self.folder / "run/model.yaml").read_text())
        results = [
            {
                "image_id": f"test-{i:02}",
                "category_id": each["label"],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": 1,
            }
            for i, example in enumerate(self.convolt("data data --list")["examples"][8:])
            for each in example["boxes"]
            for x0, y0, x1, y1 in [each["box"]]
        ]
        self.write("found.json", json.dumps(results))
        self.assertEqual(self.convolt("eval --detections found.json --data data")["test_map"], 1)

    def test_sizes_are_those_of_the_upright_image(self):
        write_voc(self.folder / "data", SCENES)
        expected = self.boxes("data")
        exif = Image.Exif()
        exif[274] = 6
        turned = SCENES[0].photo.transpose(Image.Transpose.ROTATE_90)
        save(turned, self.folder / "data/JPEGImages/train-00.png", exif=exif)
        self.assertEqual(self.boxes("data"), expected)
        file = "data/Annotations/train-00.xml"
        self.edit(file, "24</width><height>16", "16</width><height>24")
        self.assert_refused("data data", "train-00.xml", "16x24", "EXIF")
        self.edit(file, "16</width><height>24", "0</width><height>0")
        self.edit(file, "<difficult>0", "<difficult>1")
        self.assertEqual(self.boxes("data"), [expected[0] | {"crowd": True}, expected[1]])

    def test_data_that_could_serve_two_tasks_needs_one_named(self):
        write_coco(self.folder / "coco", SCENES)
        outline = '"segmentation": [[0, 0, 5, 0, 5, 5]], "bbox"'
        self.edit("coco/annotations/instances_train2017.json", '"bbox"', outline)
        write_voc(self.folder / "voc", SCENES)
        for scene in SCENES:
            save(
                Image.fromarray(scene.mask), self.folder / f"voc/SegmentationClass/{scene.name}.png"
            )
        for data in ["coco", "voc"]:
            self.assert_refused(f"data {data}", "--task detect", "--task segment")
            self.assertEqual(self.convolt(f"data {data} --task detect")["classes"], NAMES)

    def test_captions_beside_sorted_images_are_no_boxes(self):
        for i, scene in enumerate(SCENES):
            save(scene.photo, self.folder / f"data/{NAMES[i % 2]}/{i}.png")
            self.write(f"data/{NAMES[i % 2]}/{i}.txt", "an insect")
        self.assertEqual(self.convolt("data data")["task"], "classify")

    def test_map_is_that_of_pycocotools(self):
        ids = [0, 3, 90]
        for name in range(12):
            save(Image.new("L", (64, 48), name), self.folder / f"data/test/{name}.png")
        for seed in range(12):
            random = np.random.default_rng(seed)
            images = [
                {"id": int(i), "file_name": f"{n}.png"}
                for n, i in enumerate(random.permutation(12) * 7)
            ]
            objects, results = [], []
            for number in range(60):
                box = random.integers([0, 0, 2, 2], [50, 40, 24, 24])
                own = {
                    "image_id": 7 * int(random.integers(10)),
                    "category_id": ids[random.integers(2 + seed % 2)],
                }
                crowd = int(random.random() < 0.15)
                objects.append(
                    own | {"id": number + 1, "bbox": box.tolist(), "iscrowd": crowd, "area": 1}
                )
                for _ in range(130 if number == 0 else random.integers(4)):
                    near = np.abs(box + random.integers(-2, 3, 4) * random.choice([0, 0.5, 1]))
                    wrong = (
                        {"category_id": ids[random.integers(3)]} if random.random() < 0.1 else {}
                    )
                    results.append(
                        own | wrong | {"bbox": near.tolist(), "score": random.integers(9) / 8}
                    )
            categories = [{"id": id, "name": f"class {id}"} for id in ids]
            contents = {
                "info": {},
                "images": images,
                "annotations": objects,
                "categories": categories,
            }
            self.write("data/test/labels.json", json.dumps(contents))
            self.write("found.json", json.dumps(results))
            with contextlib.redirect_stdout(io.StringIO()):
                truth = COCO(self.folder / "data/test/labels.json")
                peer = COCOeval(truth, truth.loadRes(results), "bbox")
                peer.evaluate()
                peer.accumulate()
                peer.summarize()
            own = self.convolt("eval --detections found.json --data data")
            np.testing.assert_allclose(
                [own["test_map"], own["test_map50"]], peer.stats[:2], atol=1e-9
            )
            by_class = peer.eval["precision"][:, :, :, 0, 2].mean((0, 1))
            np.testing.assert_allclose(
                [-1 if ap is None else ap for ap in own["class_ap"]], by_class, atol=1e-9
            )
        self.edit("found.json", '"image_id": ', '"image_id": 100')
        self.assert_refused("eval --detections found.json --data data", "image_id 100")


if __name__ == "__main__":
    unittest.main()
