"""Make resources/sample again: python scripts/make_sample.py [FOLDER]

Needs the photo from Debian's palapeli-data, and takes a few minutes. Everything is seeded.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sample import detector, layouts, photo, training
from sample.network import Network

Labelled = list[tuple[str, photo.Box, bool]]
"""An image's objects: class, box, and whether it need not be found."""


def main(folder: Path) -> None:
    if not photo.PHOTO.exists():
        sys.exit(f"{photo.PHOTO} is missing: apt install palapeli-data")
    slices = photo.cut_slices()
    network = train_detector(slices)
    for part in ("images", "candidates"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    truth = write_images(folder / "images", slices)
    write_truth(folder / "truth.json", truth)
    for path in truth:
        write_candidates(folder / "candidates" / f"{path.stem}.npz", network, path)


def train_detector(slices: dict[str, photo.Slice]) -> Network:
    random = np.random.default_rng(0)
    return detector.train(lambda: training.draw_scene(slices, random), random)


def write_images(folder: Path, slices: dict[str, photo.Slice]) -> dict[Path, Labelled]:
    first = Path(shutil.copyfile(photo.PHOTO, folder / "1-citrus.jpg"))
    counted = [*photo.WHOLE.values(), *photo.CUT_BY_THE_FRAME]
    truth = {
        first: [(kind, box, False) for kind, box in counted]
        + [(kind, box, True) for kind, box in photo.SLIVERS]
    }
    for number, (name, scene) in enumerate(layouts.shipped_scenes(slices).items(), 2):
        path = folder / f"{number}-{name}.jpg"
        scene.picture.save(path, quality=88, subsampling=0, optimize=True)
        boxes = scene.boxes.clip(0, scene.picture.size * 2).astype(int).tolist()
        kinds = [photo.CLASSES[label] for label in scene.labels]
        truth[path] = [(kind, box, False) for kind, box in zip(kinds, boxes, strict=True)]
    return truth


def write_truth(path: Path, truth: dict[Path, Labelled]) -> None:
    images, annotations = [], list[dict[str, object]]()
    for image_id, (image, objects) in enumerate(truth.items(), 1):
        width, height = Image.open(image).size
        images.append({"id": image_id, "file_name": image.name, "width": width, "height": height})
        for kind, (x1, y1, x2, y2), ignored in objects:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": photo.CLASSES.index(kind) + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": int(ignored),
                }
            )
    categories = [{"id": k, "name": name} for k, name in enumerate(photo.CLASSES, 1)]
    tables = {"images": images, "categories": categories, "annotations": annotations}
    one_row_a_line = json.dumps(tables).replace("{", "\n  {").lstrip()
    path.write_text(one_row_a_line + "\n")


def write_candidates(path: Path, network: Network, image: Path) -> None:
    boxes, scores, labels = detector.detect(network, Image.open(image).convert("RGB"))
    np.savez_compressed(
        path,
        boxes=boxes.astype(np.float32),
        scores=scores.astype(np.float32),
        labels=(labels + 1).astype(np.int32),
    )


if __name__ == "__main__":
    default = Path(__file__).resolve().parents[1] / "resources" / "sample"
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else default)
