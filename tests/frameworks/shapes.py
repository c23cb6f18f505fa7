"""Generated images of shapes, and a tiny YOLO that is trained on them from a seed."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.frameworks import framework

NAMES = ["disc", "block", "wedge"]
WIDTH, HEIGHT = 96, 64
_STEPS, _BATCH = 500, 16
_NETWORK = {
    "backbone": [
        [-1, 1, "Conv", [16, 3, 2]],
        [-1, 1, "Conv", [24, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "Conv", [32, 3, 1]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
    ],
    "head": [[[3, 4, 5], 1, "Detect", ["nc"]]],
}


def picture(random):
    """Return noisy pixels, and a row of class cx cy w h for each shape, in pixels.

    Some shapes are faint or overlap, so that a model finds most of them and not all.
    """
    image = Image.new("RGB", (WIDTH, HEIGHT), (114, 114, 114))
    draw, rows = ImageDraw.Draw(image), []
    for _ in range(random.integers(2, 6)):
        kind, (w, h) = random.integers(len(NAMES)), random.integers(14, 30, 2)
        x, y = random.integers(WIDTH - w), random.integers(HEIGHT - h)
        right, bottom = x + w - 1, y + h - 1
        colour = tuple(random.integers(0, 256, 3).tolist())
        if NAMES[kind] == "wedge":
            draw.polygon([(x, bottom), (right, bottom), (x + w // 2, y)], colour)
        else:
            shape = draw.ellipse if NAMES[kind] == "disc" else draw.rectangle
            shape([x, y, right, bottom], colour)
        rows.append([kind, x + w / 2, y + h / 2, w, h])
    pixels = np.array(image) + random.normal(0, 12, (HEIGHT, WIDTH, 3))
    return pixels.clip(0, 255).astype(np.uint8), np.float32(rows)


def write_split(folder: Path, split: str, count: int, seed: int):
    """Write images and YOLO labels, and a `SPLIT.yaml` whose `val` is those images."""
    random = np.random.default_rng(seed)
    for kind in ("images", "labels"):
        (folder / kind / split).mkdir(parents=True)
    for k in range(count):
        pixels, rows = picture(random)
        Image.fromarray(pixels).save(folder / "images" / split / f"{k:03}.png")
        rows[:, 1:] /= [WIDTH, HEIGHT, WIDTH, HEIGHT]
        np.savetxt(folder / "labels" / split / f"{k:03}.txt", rows, "%g")
    images = f"images/{split}"
    (folder / f"{split}.yaml").write_text(f"train: {images}\nval: {images}\nnames: {NAMES}\n")


def train(path: Path):
    """Train the model, and save it as a checkpoint that Ultralytics loads."""
    torch, random = framework("torch"), np.random.default_rng(0)
    torch.manual_seed(0)
    model = framework("ultralytics.nn.tasks").DetectionModel(_NETWORK | {"nc": 3}, verbose=False)
    model.names, model.args = dict(enumerate(NAMES)), framework("ultralytics.cfg").get_cfg()
    optimiser = torch.optim.AdamW(model.train().parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=_STEPS)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        model.loss(_batch(torch, random))[0].sum().backward()
        optimiser.step()
        schedule.step()
    del model.criterion
    model.args = {"imgsz": WIDTH, "task": "detect"}
    torch.save({"model": model.eval(), "train_args": model.args}, path)


def _batch(torch, random):
    pixels, rows = zip(*(picture(random) for _ in range(_BATCH)), strict=True)
    places = np.repeat(range(_BATCH), [len(own) for own in rows])
    objects = torch.tensor(np.concatenate(rows))
    return {
        "img": torch.tensor(np.stack(pixels)).permute(0, 3, 1, 2) / 255,
        "batch_idx": torch.tensor(places).float(),
        "cls": objects[:, :1],
        "bboxes": objects[:, 1:] / torch.tensor([WIDTH, HEIGHT, WIDTH, HEIGHT]),
    }
