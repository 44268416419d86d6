"""Masks as people save them give the same training as clean ones, or a clear refusal."""

import json
import unittest

import numpy as np
from PIL import Image
from scenes import save, scenes, write_scenes
from workspace import Workspace

VOC = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
COLOURS = np.array([[250, 250, 10], [10, 20, 30], [200, 0, 90]], np.uint8)


def with_palette(mask, colours):
    image = Image.frombytes("P", mask.shape[::-1], mask.tobytes())
    image.putpalette(np.resize(colours, 768).tobytes())
    return image


def with_a_gap(mask, value=255):
    mask = mask.copy()
    mask[:3] = value
    return mask


class Masks(Workspace):
    def setUp(self):
        super().setUp()
        self.write(
            "net.yaml",
            "input: [3, 16, 24]\nlayers: [conv: {channels: classes, kernel: 3, padding: 1}]\n"
            "train: {epochs: 2, batch: 4, lr: 0.1, precision: f32, deterministic: true}",
        )

    def lay_out(self, name, *arguments, classes=3, **paths):
        write_scenes(self.folder / name, scenes(classes=classes), *arguments, **paths)
        return name

    def trained(self, name, options=""):
        result = self.convolt(f"train net.yaml --data {name} --out runs/{name} {options}")
        self.assertEqual(result["task"], "segment")
        return self.weights(f"runs/{name}").tobytes(), result["test_miou"]

    def assert_alike(self, clean, others):
        expected = self.trained(clean)
        for other in others:
            with self.subTest(other):
                self.assertTrue(self.trained(*other.split(maxsplit=1)) == expected)

    def test_kinds_of_files(self):
        kinds = {
            "deep": lambda mask: Image.fromarray(mask.astype(np.uint16)),
            "palette": lambda mask: with_palette(mask, COLOURS),
            "grey-in-rgb": lambda mask: Image.fromarray(mask).convert("RGB"),
            "clear": lambda mask: Image.fromarray(np.dstack([mask, 0 * mask])),
            "voc-colours": lambda mask: Image.fromarray(VOC[mask]),
            "rgba": lambda mask: Image.fromarray(np.dstack([VOC[mask], 100 * mask])),
            "class-dict": lambda mask: Image.fromarray(COLOURS[mask]),
            "labelmap": lambda mask: Image.fromarray(COLOURS[mask]),
        }
        others = [self.lay_out(name, draw) for name, draw in kinds.items()]
        self.write("class-dict/class_dict.csv", "name,r,g,b\nz,250,250,10\ny,10,20,30\nx,200,0,90")
        self.write(
            "labelmap/labelmap.txt",
            "# label:color_rgb:parts:actions\nz:250,250,10::\ny:10,20,30::\nx:200,0,90::\n",
        )
        self.lay_out("spread", lambda mask: Image.fromarray(np.uint8([0, 128, 255])[mask]))
        self.lay_out("larger", lambda mask: Image.fromarray(mask.repeat(2, 0).repeat(2, 1)))
        self.assert_alike(self.lay_out("clean"), [*others, "spread --set data.ignore=none"])
        self.assertTrue(self.trained("larger")[0] == self.weights("runs/clean").tobytes())
        self.assertEqual(self.convolt("data labelmap")["classes"], ["z", "y", "x"])

    def test_layouts(self):
        layouts = {
            "above": ("images/{split}/{name}.png", "masks/{split}/{name}.png"),
            "labels": ("{split}/Images/{name}.png", "{split}/Labels/{name}.bmp"),
            "suffix": ("{split}/images/{name}.bmp", "{split}/annotations/{name}_mask.png"),
            "two-endings": ("{split}/images/{name}.bmp", "{split}/masks/{name}.bmp.png"),
            "voc": ("JPEGImages/{name}.png", "SegmentationClass/{name}.png"),
        }
        others = [self.lay_out(name, photo=a, mask=b) for name, (a, b) in layouts.items()]
        for split in ["train", "test"]:
            names = [scene.name for scene in scenes() if scene.split == split]
            self.write(f"voc/ImageSets/Segmentation/{split}.txt", "\r\n".join(names))
        save(next(scenes()).photo, self.folder / "voc/JPEGImages/only-for-detection.png")
        self.assert_alike(self.lay_out("clean"), others)

    def test_coco(self):
        def polygon(scene, number, x0, y0, x1, y1):
            return [[x0, y0, x1, y0, x1, y1, x0, y1]]

        def runs(scene, number, *_):
            inside = np.concatenate([[False], scene.mask.T.ravel() == number])
            edges = [0, *np.flatnonzero(np.diff(inside)), scene.mask.size]
            return {"size": scene.mask.shape, "counts": np.diff(edges).tolist()}

        for outline, photo, file in [
            (polygon, "{split}2017/{name}.png", "annotations/instances_{split}2017.json"),
            (runs, "{split}/{name}.png", "{split}/_annotations.coco.json"),
        ]:
            name = self.lay_out(outline.__name__, photo=photo, mask="")
            for split in ["train", "test"]:
                own = list(enumerate(scene for scene in scenes() if scene.split == split))
                contents = {
                    "images": [{"id": i, "file_name": f"{s.name}.png"} for i, s in own],
                    "categories": [{"id": 20, "name": "a"}, {"id": 10, "name": "b"}],
                    "annotations": [
                        {"image_id": i, "category_id": 10 * b[0], "segmentation": outline(s, *b)}
                        for i, s in own
                        for b in s.boxes
                    ],
                }
                self.write(f"{name}/{file.format(split=split)}", json.dumps(contents))
        self.assert_alike(self.lay_out("clean"), ["polygon --task segment", "runs --task segment"])

    def test_two_classes(self):
        kinds = {
            "white": (lambda mask: Image.fromarray(255 * mask), "png"),
            "bits": (lambda mask: Image.fromarray(mask > 0), "png"),
            "deep": (lambda mask: Image.fromarray(mask.astype(np.uint16) * 65535), "png"),
            "lossy": (lambda mask: Image.fromarray(255 * mask), "jpg"),
        }
        others = [
            self.lay_out(name, draw, classes=2, mask="{split}/masks/{name}." + ending)
            for name, (draw, ending) in kinds.items()
        ]
        self.assert_alike(self.lay_out("clean", classes=2), others)

    def test_unlabelled_pixels(self):
        self.lay_out("clean", lambda mask: Image.fromarray(with_a_gap(mask)))
        self.lay_out("seven", lambda mask: Image.fromarray(with_a_gap(mask, 7)))
        self.lay_out("voc", lambda mask: Image.fromarray(with_a_gap(VOC[mask], [224, 224, 192])))
        self.lay_out("palette", lambda mask: with_palette(with_a_gap(mask), COLOURS))
        self.assert_alike("clean", ["seven --set data.ignore=7", "voc", "palette"])
        counts = self.convolt("data clean")["splits"]["train"]["class_counts"]
        masks = np.stack([scene.mask[3:] for scene in scenes() if scene.split == "train"])
        self.assertEqual(counts, np.bincount(masks.ravel()).tolist())

    def test_a_turned_photo_lines_up_with_an_upright_mask(self):
        self.lay_out("turned")
        exif = Image.Exif()
        exif[274] = 6
        for file in (self.folder / "turned").glob("*/images/*"):
            with Image.open(file) as photo:
                photo.transpose(Image.Transpose.ROTATE_90).save(file, exif=exif)
        self.assert_alike(self.lay_out("clean"), ["turned"])

    def test_doubtful_values_are_refused(self):
        self.lay_out("spread", lambda mask: Image.fromarray(np.uint8([0, 128, 255])[mask]))
        self.assert_refused("data spread", "0, 128", "data.ignore")
        self.lay_out(
            "lossy",
            lambda mask: Image.fromarray(120 * mask.repeat(3, 0).repeat(3, 1)),
            mask="{split}/masks/{name}.jpg",
        )
        self.assert_refused("data lossy", "JPEG")
        self.lay_out("few")
        self.write("few/classes.txt", "ground\nbox\n")
        self.assert_refused("data few", "the value 2", "classes.txt")
        self.lay_out("blank", lambda mask: Image.fromarray(0 * mask))
        self.assert_refused("data blank", "nothing can be learnt")

    def test_files_that_make_no_pair_are_named(self):
        masks = self.folder / self.lay_out("data") / "train/masks"
        (masks / "train-03.png").rename(masks / "stray.png")
        self.assert_refused("data data", "no mask for", "train-03.png", "no image for", "stray.png")
        (masks / "stray.png").unlink()
        save(Image.new("L", (16, 24)), masks / "train-03.png")
        self.assert_refused("data data", "masks/train-03.png", "16x24", "images/train-03.png")


if __name__ == "__main__":
    unittest.main()
