"""A model whose raw output is one of the known heads, whatever runs it."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.heads.known_heads import HEADS
from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.inference.detector import Detector, Prediction, library_errors, real_names
from nmsviewer.inference.pixels import network_input
from nmsviewer.inference.speed import Stopwatch
from nmsviewer.io.common.limits import naming, reading
from nmsviewer.model import Advice, Array, InputError, Notice
from nmsviewer.model.geometry import Size

MAX_INPUT_SIDE = 8192

_HEADS_OF_TASK = {
    "detect": ["yolov8"],
    "segment": ["yolov8-seg"],
    "pose": ["yolov8-pose"],
    "obb": ["yolov8-obb"],
}
HEADS_OF_MODEL_TYPE = {
    "detr": ("detr", "table-transformer", "yolos"),
    "detr-sigmoid": ("conditional_detr", "dab-detr", "deformable_detr"),
    "rtdetr-logits": ("d_fine", "rt_detr", "rt_detr_v2"),
}
_MOST_PICKED = 1000

_SUPPRESSES = Notice(
    "This model runs NMS itself: export it without, to get candidates from before.",
    warning=True,
    code="model_suppresses",
)


class Network(Detector):
    """Prepares the input and decodes the output, around a subclass's `forward`.

    `stated` is what the model says of itself, under the keys of Ultralytics' ONNX metadata and
    Hugging Face's `model_type`. `outputs` are those that `forward` joins, if it has several.
    """

    def __init__(
        self,
        path: Path,
        stated: Mapping[str, Any],
        head: str | None,
        size: Size,
        channels: int = 3,
        outputs: tuple[str, ...] = (),
    ) -> None:
        self.path, self.name, self.size, self.channels = path, path.name, size, channels
        if not 0 < min(size) <= max(size) <= MAX_INPUT_SIDE:
            raise InputError(
                f"{path}: an input of {size[0]}x{size[1]} is outside the limit of "
                f"1 to {MAX_INPUT_SIDE} a side"
            )
        self.names = real_names(stated.get("names"))
        with naming(path):
            suspects = _stated_heads(stated)
        # A blank image shows the layout as well as any.
        blank = network_input(np.full((2, 2, 3), 114, np.uint8), Preprocessing(), size, channels)
        output = self._output(blank)
        with naming(path):
            self.head = known_heads.head_named(head or self._only_head(output, outputs, suspects))
            self.class_count = known_heads.class_count(output, self.head.name)
        self.preprocessing = self.head.preprocessing
        has_nms_inside = _suppresses(stated) or bool(self.head.layout.box_from)
        picks_its_boxes = not self.head.layout.anchors and output.shape[-2] <= _MOST_PICKED
        self.notices = [_SUPPRESSES] if has_nms_inside else []
        origin = known_heads.origin_of(self.head.name, size)
        self.origin = replace(origin, nms_free=has_nms_inside or picks_its_boxes)
        self.description = f"{path.name} as {self.head.title}, at {size[0]}x{size[1]}"
        with reading(path), path.open("rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").hexdigest(), self.head.name, size

    @abstractmethod
    def forward(self, batch: Array) -> Array:
        """Return the raw output for a batch of one image."""

    def input_size_for(self, image_size: Size) -> Size:
        """Return the size of the input for an image of this size."""
        return self.size

    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        image_size = pixels.shape[1], pixels.shape[0]
        size = self.input_size_for(image_size)
        with stopwatch.stage("preprocessing"):
            batch = network_input(pixels, self.preprocessing, size, self.channels)
        with stopwatch.stage("forward pass"):
            output = self._output(batch)
        with stopwatch.stage("decoding"), naming(self.path):
            return Prediction(*known_heads.decode(output, self.head.name, image_size, size))

    def _output(self, batch: Array) -> Array:
        with library_errors(f"{self.path}: the model failed at {batch.shape[3]}x{batch.shape[2]}"):
            return self.forward(batch)

    def _only_head(self, output: Array, outputs: tuple[str, ...], suspects: list[str]) -> str:
        """Return the only head that fits the output, what the model states, and its names."""
        fitting = known_heads.fitting_heads(output, self.size, outputs)
        possible = [head for head in suspects if HEADS[head].layout.table(output) is not None]
        heads = [head for head in possible if head in fitting] or possible or fitting
        if self.names:
            counts = (None, len(self.names))
            heads = [h for h in heads if known_heads.class_count(output, h) in counts] or heads
        if len(heads) == 1:
            return heads[0]
        start = f"its output, of shape {output.shape},"
        if heads:
            cause = f"{start} can be read in more than one way"
            raise InputError(cause, code="ambiguous_head", advice=Advice.one_of("head", heads))
        raise InputError(f"{start} is not that of a known YOLO or DETR head", code="unknown_head")


def _stated_heads(stated: Mapping[str, Any]) -> list[str]:
    """Return the heads that a model's own word leaves open, or none if it does not say."""
    if (task := str(stated.get("task") or "detect")) not in _HEADS_OF_TASK:
        raise InputError(f"its task is {task}; only detect, segment, pose and obb models are run")
    if stated.get("head") == "RTDETRDecoder":
        return ["rtdetr", "rtdetr-scores"]
    if _suppresses(stated) or stated.get("end2end") is True:
        return ["end-to-end-obb" if task == "obb" else "end-to-end"]
    model_type = stated.get("model_type")
    of_type = [head for head, types in HEADS_OF_MODEL_TYPE.items() if model_type in types]
    if task == "obb" and "end2end" not in stated:
        return ["yolov8-obb", "end-to-end-obb"]
    is_raw = task != "detect" or stated.get("end2end") is False  # older exports do not say
    return _HEADS_OF_TASK[task] if is_raw else of_type


def _suppresses(stated: Mapping[str, Any]) -> bool:
    return isinstance(arguments := stated.get("args"), dict) and arguments.get("nms") is True
