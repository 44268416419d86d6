"""Scenes with their boxes, in the layouts of YOLO, Pascal VOC and COCO."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scenes import Scene, save

NAMES = ["ant", "bee"]
SPLITS = ["train", "test"]


def write_text(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def write_yolo(
    root: Path,
    scenes: Sequence[Scene],
    photo: str = "images/{split}/{name}.png",
    labels: str = "labels/{split}/{name}.txt",
) -> None:
    for scene in scenes:
        save(scene.photo, root / photo.format(**vars(scene)))
        w, h = scene.photo.size
        rows = []
        for n, x0, y0, x1, y1 in scene.boxes:
            shares = (x0 + x1) / 2 / w, (y0 + y1) / 2 / h, (x1 - x0) / w, (y1 - y0) / h
            rows.append("{} {:f} {:f} {:f} {:f}".format(n - 1, *shares))
        write_text(root / labels.format(**vars(scene)), "\n".join(rows))


def write_voc(
    root: Path,
    scenes: Sequence[Scene],
    photo: str = "JPEGImages/{name}.png",
    labels: str = "Annotations/{name}.xml",
) -> None:
    for scene in scenes:
        save(scene.photo, root / photo.format(**vars(scene)))
        size = "<size><width>{}</width><height>{}</height></size>".format(*scene.photo.size)
        objects = "".join(
            f"<object><name>{NAMES[n - 1]}</name><difficult>0</difficult><bndbox><xmin>{x0}</xmin>"
            f"<ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
            for n, x0, y0, x1, y1 in scene.boxes
        )
        write_text(root / labels.format(**vars(scene)), f"<annotation>{size}{objects}</annotation>")
    for split in [] if "{split}" in photo else SPLITS:
        names = [scene.name for scene in scenes if scene.split == split]
        write_text(root / f"ImageSets/Main/{split}.txt", "\n".join(names))


def coco_of(scenes: Sequence[Scene], ids: Sequence[int] = (3, 90)) -> dict[str, Any]:
    """Its images' ids fall as their names rise."""
    objects = [
        {"image_id": 99 - i, "category_id": ids[n - 1], "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for i, scene in enumerate(scenes)
        for n, x0, y0, x1, y1 in scene.boxes
    ]
    return {
        "images": [
            {
                "id": 99 - i,
                "file_name": f"{s.name}.png",
                "width": s.photo.width,
                "height": s.photo.height,
            }
            for i, s in enumerate(scenes)
        ],
        "categories": [{"id": id, "name": name} for id, name in zip(ids, NAMES, strict=True)],
        "annotations": [each | {"id": i} for i, each in enumerate(objects)],
    }


def write_coco(
    root: Path,
    scenes: Sequence[Scene],
    photo: str = "{split}2017/{name}.png",
    labels: str = "annotations/instances_{split}2017.json",
) -> None:
    for scene in scenes:
        save(scene.photo, root / photo.format(**vars(scene)))
    for split in SPLITS:
        contents = coco_of([scene for scene in scenes if scene.split == split])
        write_text(root / labels.format(split=split), json.dumps(contents))
