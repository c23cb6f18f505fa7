"""`detect` beside Ultralytics, on the same ONNX file and the same photos."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from benchmarks.harness import Row, require, timed
from nmsviewer import Settings, suppress
from nmsviewer.inference import detect
from nmsviewer.io.common.files import sample_source

ROUNDS = 9


def run() -> Iterator[Row]:
    # Loading the model weighs on the shorter run.
    yield from map(_beside_ultralytics, (32, 128))


def _beside_ultralytics(count: int) -> Row:
    """Each side loads the model, reads the photos and suppresses. Ours also saves its files."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
        from ultralytics import YOLO

        model, images = _seeded_model(folder), _photos(folder, count)

        def ours() -> Path:
            detect(model, images, output := Path(mkdtemp(dir=folder)))
            return output

        def theirs() -> list:
            return YOLO(model, task="detect").predict(images, device="cpu")

        saved = np.load(max(ours().iterdir()))
        settings = Settings(score=0.25, iou=0.7, best_class=True, max_det=300)
        kept = suppress(saved["boxes"], saved["scores"], saved["labels"], settings).scores
        expected = theirs()[-1].boxes.conf.numpy()
        require(len(kept) == len(expected) > 0, "the number of boxes")
        require(np.allclose(kept, expected, atol=1e-3), "the scores")
        # In turns, so that a busy spell slows both. The quickest would be a quiet spell's luck.
        times = np.median([(timed(ours), timed(theirs)) for _ in range(ROUNDS)], axis=0)
        return Row(f"detect: YOLOv8n, {count} photos", times[0], "Ultralytics", times[1], goal=1)


def _photos(folder: Path, count: int) -> Path:
    (images := folder / "images").mkdir()
    sample = sorted(Path(sample_source().images).iterdir())
    for number in range(count):
        photo = sample[number % len(sample)]
        shutil.copy(photo, images / f"{number:03}{photo.suffix}")
    return images


def _seeded_model(folder: Path) -> str:
    """Export an untrained YOLOv8n, whose coarsest cells all score one class."""
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO("yolov8n.yaml")
    with torch.no_grad():
        for level in model.model.model[-1].cv3:
            level[-1].bias.fill_(-12)
        level[-1].bias[0] = 0
    model.save(folder / "yolov8n.pt")
    return YOLO(folder / "yolov8n.pt").export(format="onnx", simplify=False)
