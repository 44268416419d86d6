"""Layouts in which a test split could be lost, or be drawn with a bias."""

import unittest

import numpy as np
from PIL import Image
from scenes import save
from workspace import Workspace

NET = "{input: [3, 4, 4], layers: [flatten, linear: {features: classes}], train: {epochs: 1}}"
BOX = "0 .5 .5 .4 .4"


class Splits(Workspace):
    def setUp(self):
        super().setUp()
        self.write("net.yaml", NET)
        self.random = np.random.default_rng(0)

    def images(self, pattern, count):
        for i in range(count):
            pixels = self.random.integers(256, size=[8, 8, 3], dtype=np.uint8)
            save(Image.fromarray(pixels), self.folder / pattern.format(i))

    def masks(self, pattern, count):
        for i in range(count):
            save(Image.fromarray(np.eye(8, dtype=np.uint8)), self.folder / pattern.format(i))

    def boxes(self, pattern, count):
        for i in range(count):
            self.write(pattern.format(i), BOX)

    def write_list(self, name, header, row, count=20):
        self.write(name, "\n".join([header, *map(row, range(count))]))

    def sizes(self, data):
        splits = self.convolt(f"data {data}")["splits"]
        return {name: split["examples"] for name, split in splits.items()}

    def notes(self, data):
        return " ".join(self.convolt(f"data {data}")["notes"])

    def test_files_of_one_name_are_drawn_at_random(self):
        for name in "cat", "dog", "fox":
            self.images(f"data/{name}/patient{{}}/view.png", 40)
        drawn = []
        for seed in 0, 1:
            self.convolt(f"train net.yaml --data data --out {seed} --seed {seed}")
            score = self.convolt(f"eval {seed} --data data --show 12")
            self.assertNotIn(0, score["class_examples"])
            drawn.append({sample["file"] for sample in score["samples"]})
        self.assertLess(len(drawn[0] & drawn[1]), 6)

    def test_masks_and_boxes_know_the_split_folders_that_classes_do(self):
        for split, count in ("seg_train", 6), ("seg_test", 4):
            for data in "masks", "boxes":
                self.images(f"{data}/images/{split}/{{}}.png", count)
            self.masks(f"masks/masks/{split}/{{}}.png", count)
            self.boxes(f"boxes/labels/{split}/{{}}.txt", count)
        self.images("masks/images/night/{}.png", 1)
        self.images("boxes/images/night/{}.png", 1)
        for data in "masks", "boxes":
            self.assertEqual(self.sizes(data), {"train": 6, "test": 4})
            self.assertIn("beside the splits (1): night", self.notes(data))

    def test_boxes_are_not_scored_on_a_split_without_labels(self):
        for split in "train", "val", "test":
            self.images(f"data/images/{split}/{{}}.png", 4)
        self.boxes("data/labels/train/{}.txt", 4)
        self.assert_refused("data data", "no image of the validation split has a label file")
        self.boxes("data/labels/val/{}.txt", 4)
        self.assertEqual(self.sizes("data"), {"train": 4, "validation": 4})

    def test_a_stray_image_does_not_merge_the_splits_in_the_classes(self):
        for folder in "cat/train", "cat/test", "dog/train", "dog/test":
            self.images(f"data/{folder}/{{}}.png", 3)
        self.images("data/cat/cover.png", 1)
        self.assert_refused("data data", "cat/cover.png")

    def test_a_flag_gives_the_split_beside_other_flags(self):
        self.images("{}.png", 20)
        header = "path,label,is_train,is_blurry"
        self.write_list("all.csv", header, lambda i: f"{i}.png,c{i % 2},{i < 12:d},{i % 3 == 0:d}")
        self.assertEqual(self.sizes("all.csv"), {"train": 12, "test": 8})

    def test_the_folders_give_the_splits_of_a_lone_list(self):
        self.images("data/train/{}.png", 10)
        self.images("data/test/{}.png", 10)

        def row(i):
            return f"{['train', 'test'][i // 10]}/{i % 10}.png,c{i % 2}"

        self.write_list("data/labels.csv", "path,label", row)
        self.assertEqual(self.sizes("data"), {"train": 10, "test": 10})
        self.write_list("data/train.csv", "path,label", row)
        self.assertEqual(self.sizes("data/train.csv"), {"train": 20})

    def test_test_rows_without_tags_are_left_out(self):
        self.images("{}.png", 20)

        def row(i):
            return f"{i}.png,{['a;b', 'a'][i % 2]},web,train" if i < 14 else f"{i}.png,,web,test"

        self.write_list("all.csv", "path,tags,source,split", row)
        self.assertEqual(self.sizes("all.csv --task multilabel"), {"train": 14})

    def test_all_lists_separate_their_tags_alike(self):
        self.images("data/{}.png", 20)
        tags = ["sea lion", "cat", "sea lion;cat"]
        self.write_list("data/train.csv", "path,tags", lambda i: f"{i}.png,{tags[i % 3]}", 16)
        self.write_list("data/test.csv", "path,tags", lambda i: f"{16 + i}.png,{tags[i % 2]}", 4)
        run = self.convolt("train net.yaml --data data --task multilabel --out run")
        self.assertEqual(run["classes"], ["cat", "sea lion"])
        self.assertEqual(self.convolt("eval run --data data/test.csv")["test_examples"], 4)

    def test_the_spaces_in_other_classes_names_do_not_join_tags(self):
        self.images("{}.png", 20)
        self.write_list("all.csv", "path,tags", lambda i: f"{i}.png,{['car', 'car sign'][i % 2]}")
        other = "--model net.yaml --set 'classes=[street sign,sports car]' --task multilabel"
        self.assertEqual(self.convolt(f"data all.csv {other}")["classes"], ["car", "sign"])

    def test_an_index_with_gaps_is_no_target(self):
        self.images("{}.png", 20)
        self.write_list(
            "all.csv", ",file,sky,road", lambda i: f"{7 * i % 23},{i}.png,{i}.5,{i % 3}"
        )
        self.assertEqual(self.convolt("data all.csv")["classes"], ["sky", "road"])

    def test_numbered_tags_are_not_taken_for_decimals(self):
        self.images("{}.png", 20)
        self.write_list("all.csv", "path,labels", lambda i: f'{i}.png,"{["1,2", "3"][i % 2]}"')
        self.assert_refused("data all.csv", "--task multilabel or --task regress")

    def test_a_palette_goes_by_a_table_of_its_colours(self):
        self.images("data/images/{}.png", 4)
        mask = Image.fromarray(np.array([[0] * 5 + [1] * 2 + [2]] * 8, np.uint8))
        mask.putpalette([128, 64, 128, 70, 130, 180, 0, 0, 0])
        for i in range(4):
            save(mask, self.folder / f"data/masks/{i}.png")
        self.write("data/class_dict.csv", "void,0,0,0\nsky,70,130,180\nroad,128,64,128")
        survey = self.convolt("data data")
        self.assertEqual(survey["classes"], ["sky", "road"])
        self.assertEqual(survey["splits"]["train"]["class_counts"], [4 * 16, 4 * 40])

    def test_a_class_in_two_cases_is_noticed_in_any_script(self):
        for name in "Кошка", "кошка":
            self.images(f"data/{name}/{{}}.png", 3)
        self.assert_refused("data data", "two spellings")

    def test_validation_examples_that_are_trained_on_are_counted(self):
        for split, seed in ("train", 0), ("val", 0), ("test", 1):
            self.random = np.random.default_rng(seed)
            self.images(f"data/{split}/a/{{}}.png", 3)
            self.images(f"data/{split}/b/{{}}.png", 2 if split == "val" else 3)
        log = self.start("train net.yaml --data data").stderr
        self.assertIn("5 of the 5 validation examples are also in the training split", log)


if __name__ == "__main__":
    unittest.main()
