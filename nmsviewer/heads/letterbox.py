"""How an image becomes a network's input, and how boxes find their way back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nmsviewer.model import Array
from nmsviewer.model.geometry import Size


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
    antialias: bool = False
    """Whether the image is resized as by Pillow, which smooths as it shrinks, or as by OpenCV."""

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
