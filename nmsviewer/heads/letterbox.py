"""How an image becomes a network's input, and how boxes find their way back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from nmsviewer.model import Advice, Array, InputError, Option
from nmsviewer.model.geometry import Size

COLOURS: dict[str, dict[str, Any]] = {"rgb": {"bgr": False}, "bgr": {"bgr": True}}
VALUES: dict[str, dict[str, Any]] = {
    "0-1": {"mean": (0, 0, 0), "std": (255, 255, 255)},
    "0-255": {"mean": (0, 0, 0), "std": (1, 1, 1)},
    "imagenet": {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)},
}
FITS: dict[str, dict[str, Any]] = {fit: {"fit": fit} for fit in ("centre", "top-left", "stretch")}
PREPARE_WORDS = (COLOURS, VALUES, FITS)
"""The words of the option `prepare`, each with the fields of `Preprocessing` that it sets."""


@dataclass(frozen=True)
class Letterbox:
    """Where an image lies in the network's input."""

    gain: tuple[float, float]
    size: Size
    corner: tuple[int, int] = (0, 0)

    def undo(self, boxes: Array) -> Array:
        """Return boxes of the input, x1 y1 x2 y2 or cx cy w h angle, in the image's pixels."""
        if boxes.shape[1] == 5:  # no rotated head is stretched, which would change its angles
            boxes = boxes - np.array([*self.corner, 0, 0, 0], np.float32)
            return boxes / np.array([*self.gain, *self.gain, 1], np.float32)
        shifted: Array = boxes - np.array(self.corner * 2, np.float32)
        return shifted / np.array(self.gain * 2, np.float32)


@dataclass(frozen=True)
class Preprocessing:
    """The input that a family of detectors is trained on: (pixel - mean) / std, resized."""

    fit: Literal["centre", "top-left", "stretch"] = "centre"
    """Unless it is stretched, the image keeps its shape and the rest is padded."""
    bgr: bool = False
    mean: tuple[float, ...] = (0, 0, 0)
    std: tuple[float, ...] = (255, 255, 255)
    """These two are in the order red, green, blue, whatever the order of the input."""
    antialias: bool = False
    """Whether the image is resized as by Pillow, which smooths as it shrinks, or as by OpenCV."""

    @property
    def words(self) -> str:
        """This way as the option `prepare` has it, such as "rgb 0-1 centre".

        A mean and deviation of a model's own have no word.
        """
        every = (word for words in PREPARE_WORDS for word in words)
        return " ".join(word for word in every if self.with_words(word) == self)

    def with_words(self, text: str) -> Self:
        """Return this way, changed as the words of `prepare` say: "bgr" only swaps the colours."""
        given = str(text).lower().replace(",", " ").replace("center", "centre").split()
        chosen = [[words[word] for word in given if word in words] for words in PREPARE_WORDS]
        if sum(map(bool, chosen)) < len(given):
            lists = "; ".join(", ".join(words) for words in PREPARE_WORDS)
            advice = Advice(f"Give {{}} at most one word of each: {lists}.", Option("prepare"))
            cause = f"{text!r} is not a way to prepare images"
            raise InputError(cause, code="invalid_option", advice=advice)
        return replace(self, **{k: v for some in chosen for one in some for k, v in one.items()})

    def letterbox(self, image_size: Size, input_size: Size) -> Letterbox:
        """Return where an image of this size is placed."""
        across, down = (full / side for full, side in zip(input_size, image_size, strict=True))
        if self.fit == "stretch":
            return Letterbox((across, down), input_size)
        gain, centred = min(across, down), self.fit == "centre"
        whole: Callable[[float], int] = round if centred else int
        width, height = (max(1, whole(side * gain)) for side in image_size)
        corner = (input_size[0] - width) // 2, (input_size[1] - height) // 2
        return Letterbox((gain, gain), (width, height), corner if centred else (0, 0))
