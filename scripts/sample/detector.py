"""A sliding-window detector: a small network scores each window's pixels and refines its box."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from PIL import Image
from scipy.special import expit
from tqdm import trange

from nmsviewer.model import Array
from nmsviewer.model.geometry import box_iou
from sample.compose import UNLABELLED, Composition
from sample.network import Network
from sample.photo import CLASSES

CELLS = 12  # a window is this many cells wide, and slides by one
CONTEXT = 2  # cells seen around it
DETAIL = 3  # pixels to a cell, when looking for edges
SIDES = 128 * 2 ** (np.arange(9) / 4)  # of the windows, in pixels
LOWEST_SCORE = 0.02
REFINEMENT = 0.7  # of the predicted shift: with all of it, the candidates hide behind each other
IN_FRAME = 0.42  # a slice with less of its box inside the frame counts as background
ROUNDS = ((150, 1200), (200, 2000), (250, 7000))  # new scenes, and steps of training


def detect(network: Network, picture: Image.Image) -> tuple[Array, Array, Array]:
    """Boxes, scores and class indices before any NMS. A box may recur under several classes."""
    found = []
    mirrored = _slide(picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), SIDES)
    for (windows, features), (_, in_mirror) in zip(_slide(picture, SIDES), mirrored, strict=True):
        outputs = np.concatenate([network(_inputs(row)) for row in features])
        # A second look, in a mirror, quiets the windows that scored well by chance.
        second = np.concatenate([network(_inputs(row[::-1])) for row in in_mirror])
        scores = expit((outputs + second)[:, : len(CLASSES)] / 2)
        shifts = outputs[:, len(CLASSES) :] * _unit(windows)
        boxes = windows.clip(0, picture.size * 2) + REFINEMENT * shifts
        rows, labels = np.nonzero(scores > LOWEST_SCORE)
        found.append((boxes[rows].clip(0, picture.size * 2), scores[rows, labels], labels))
    boxes, scores, labels = map(np.concatenate, zip(*found, strict=True))
    visible = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return boxes[visible], scores[visible], labels[visible]


def train(draw_scene: Callable[[], Composition], random: Generator) -> Network:
    """In rounds. Each adds windows from new scenes, mostly those that are still scored wrongly."""
    network = Network([6 * (CELLS + 2 * CONTEXT) ** 2, 192, 128, len(CLASSES) + 4], random)
    examples: list[tuple[Array, Array]] = []
    for number, (scenes, steps) in enumerate(ROUNDS):
        for _ in trange(scenes, desc=f"Training round {number + 1} of {len(ROUNDS)}"):
            examples += _examples(draw_scene(), network if number else None, random)
        features, targets = map(np.concatenate, zip(*examples, strict=True))
        examples = [(features, targets)]
        batches = random.integers(len(features), size=(steps, 384))
        network.fit(((_inputs(features[b]), targets[b]) for b in batches), _loss_slope, steps)
    return network


def _slide(picture: Image.Image, sides: Array) -> Iterator[tuple[Array, Array]]:
    """At each scale, every window's box and, as (rows, columns, ...), what it sees."""
    reach = CELLS // 2 + CONTEXT
    for side in sides:
        columns, rows = (round(length * CELLS / side) for length in picture.size)
        padded = np.pad(_describe(picture, columns, rows), ((reach, reach), (reach, reach), (0, 0)))
        y, x = np.mgrid[: rows + 1, : columns + 1].reshape(2, -1)
        cells = np.column_stack([x, y, x, y]) + np.array([-1, -1, 1, 1]) * CELLS / 2
        windows = cells * np.tile([picture.width / columns, picture.height / rows], 2)
        yield windows, sliding_window_view(padded, (2 * reach, 2 * reach), axis=(0, 1))


def _describe(picture: Image.Image, columns: int, rows: int) -> Array:
    """Each cell's colour, and the strength and direction of its edges, as int8."""
    small = picture.resize((columns * DETAIL, rows * DETAIL), Image.Resampling.BILINEAR)
    pixels = np.asarray(small, np.float32) / 255
    red, green, blue = pixels.transpose(2, 0, 1)
    down, across = np.gradient(pixels, axis=(0, 1))
    strength = np.sqrt((across**2 + down**2).sum(axis=2) + 1e-6)
    upright = (across**2 - down**2).sum(axis=2) / strength
    slanted = 2 * (across * down).sum(axis=2) / strength
    colour = [2 * (green - 0.5), 3 * (red - green - 0.1), 1.5 * (green - blue - 0.25)]
    channels = np.dstack([*colour, 5 * strength - 0.4, 7 * upright, 7 * slanted])
    cells = channels.reshape(rows, DETAIL, columns, DETAIL, -1).mean(axis=(1, 3))
    described: Array = np.clip(64 * cells, -127, 127).astype(np.int8)
    return described


def _inputs(features: Array) -> Array:
    return features.reshape(len(features), -1).astype(np.float32) / 64


def _unit(windows: Array) -> Array:
    """Boxes are refined in tenths of their window."""
    sides: Array = np.tile(windows[:, 2:] - windows[:, :2], 2)
    return sides / 10


def _examples(
    scene: Composition, network: Network | None, random: Generator
) -> Iterator[tuple[Array, Array]]:
    """Some of the scene's windows, with targets. Those that `network` overrates are favoured."""
    sides = 50 * 2 ** ((np.arange(7) + random.random()) / 3)
    for windows, features in _slide(scene.picture, sides):
        known = (box_iou(windows, scene.boxes[scene.labels == UNLABELLED]) < 0.4).all(axis=1)
        looked_at = np.flatnonzero(known & (random.random(len(windows)) < 0.25))
        seen = features[np.unravel_index(looked_at, features.shape[:2])]
        targets = _targets(windows[looked_at], scene)
        scores = targets[:, : len(CLASSES)]
        chance = np.where(scores.any(axis=1), 0.5, 0.015 if network else 0.06)
        if network:
            chance += 2 * (expit(network(_inputs(seen))[:, : len(CLASSES)]) - scores).max(axis=1)
        chosen = random.random(len(seen)) < chance
        yield seen[chosen], targets[chosen]


def _targets(windows: Array, scene: Composition) -> Array:
    """A score for each class, which rises with the window's IoU, then the shift to the best box."""
    frame = scene.picture.size * 2
    boxes, windows_in_frame = scene.boxes.clip(0, frame), windows.clip(0, frame)
    iou = box_iou(windows_in_frame, boxes) * (box_iou(boxes, scene.boxes).diagonal() > IN_FRAME)
    nearest = iou.argmax(axis=1)
    scores = np.zeros((len(windows), len(CLASSES)))
    quality = np.interp(iou.max(axis=1), (0.55, 0.9), (0, 1))
    scores[np.arange(len(windows)), scene.labels[nearest]] = quality
    shifts = (boxes[nearest] - windows_in_frame) / _unit(windows)
    return np.hstack([scores, shifts]).astype(np.float32)


def _loss_slope(outputs: Array, targets: Array) -> Array:
    """Cross-entropy on the scores, and a smooth L1 loss on the boxes of windows near a slice."""
    count = len(CLASSES)
    near = targets[:, :count].any(axis=1, keepdims=True)
    of_boxes = near * np.clip(outputs[:, count:] - targets[:, count:], -0.25, 0.25)
    slope: Array = np.hstack([expit(outputs[:, :count]) - targets[:, :count], of_boxes])
    return slope / len(outputs)
