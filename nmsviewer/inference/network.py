"""A model whose raw output is one of the known heads, whatever runs it."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.heads.known_heads import HEADS, Form, Head, Outputs, known_outputs, listed
from nmsviewer.heads.layout import MOST_PICKED, Fit
from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.inference.detector import (
    Detector,
    Overrides,
    Prediction,
    Stopwatch,
    library_errors,
    real_names,
)
from nmsviewer.inference.preparation import best_way, network_input, usual_ways
from nmsviewer.io.common.limits import naming, reading
from nmsviewer.model import Advice, AmbiguousInput, Array, InputError, Notice
from nmsviewer.model.geometry import Size

MAX_INPUT_SIDE = 8192
SIZES_INPUT, SCALE_INPUT = "orig_target_sizes", "scale_factor"

_HEADS_OF_TASK = {
    "detect": ["yolov8"],
    "segment": ["yolov8-seg"],
    "pose": ["yolov8-pose"],
    "obb": ["yolov8-obb"],
}
HEADS_OF_MODEL_TYPE = {
    "detr": ("detr", "table-transformer", "yolos"),
    "detr-sigmoid": ("conditional_detr", "dab-detr", "deformable_detr", "lw_detr", "rf_detr"),
    "rtdetr-logits": ("d_fine", "rt_detr", "rt_detr_v2"),
}
_MODELS_OF = {
    "detr": "DETR and YOLOS (a softmax, whose last class is no object)",
    "detr-sigmoid": "Deformable and Conditional DETR (a sigmoid, with ImageNet's pixel values)",
    "rtdetr-logits": "RT-DETR and D-FINE (a sigmoid, with pixels from 0 to 1)",
}

_SUPPRESSES = Notice(
    "This model runs NMS itself: export it without, to get candidates from before.",
    warning=True,
    code="model_suppresses",
)


class Network(Detector):
    """Prepares the input and decodes the output, around a subclass's `forward`.

    `stated` is what the model says of itself, under the keys of Ultralytics' ONNX metadata and
    Hugging Face's `model_type`. Its `inputs` are the names of all inputs, and its `prepare` holds
    fields of `Preprocessing`.
    """

    scales_its_boxes = False
    """Whether the model is told the image's gain, and gives boxes in the image's own pixels."""

    def __init__(
        self, path: Path, stated: Mapping[str, Any], given: Overrides, size: Size, channels: int = 3
    ) -> None:
        self.path, self.name, self.size, self.channels = path, path.name, size, channels
        if not 0 < min(size) <= max(size) <= MAX_INPUT_SIDE:
            raise InputError(
                f"{path}: an input of {size[0]}x{size[1]} is outside the limit of "
                f"1 to {MAX_INPUT_SIDE} a side"
            )
        self.names = real_names(stated.get("names"))
        with naming(path):
            suspects, arrays = _stated_heads(stated), self.blank_outputs()
        known, self._all_outputs = known_outputs(arrays), listed(arrays)
        if known is None and not given.head:
            raise self._unknown().at(path)
        self.outputs = known or Outputs("table", (next(iter(arrays)),))
        with naming(path):
            output = self.outputs.joined(arrays)
            if given.head:
                known_heads.check_head(output, given.head, size, self.outputs.form)
            head = given.head or self._only_head(output, stated, suspects)
            self.head = known_heads.head_named(head)
            self.class_count = known_heads.class_count(output, head)
        # A head that picks its boxes may have shown none yet, so each output has to bear it out.
        layout = self.head.layout
        is_guessed = not (given.head or suspects)
        self._is_provisional = is_guessed and layout.class_column and not layout.anchors
        self.scales_its_boxes = SCALE_INPUT in stated.get("inputs", ()) and head == "ppyoloe"
        self._set_ways(stated, given.prepare or "")
        has_nms_inside = _suppresses(stated) or bool(layout.box_from)
        picks_its_boxes = not layout.anchors and output.shape[-2] <= MOST_PICKED
        self.notices = [_SUPPRESSES] if has_nms_inside else []
        origin = known_heads.origin_of(self.head.name, size)
        self.origin = replace(origin, nms_free=has_nms_inside or picks_its_boxes)
        self.description = f"{path.name} as {self.head.title}, at {size[0]}x{size[1]}"
        with reading(path), path.open("rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").hexdigest(), self.head.name, size

    @abstractmethod
    def forward(self, batch: Array, gain: tuple[float, float]) -> dict[str, Array]:
        """Return every output, by name, for a batch of one image that was enlarged by `gain`."""

    def blank_outputs(self) -> dict[str, Array]:
        """Return the outputs for a grey image, which shows their layout as well as any."""
        grey = np.full((self.size[1], self.size[0], 3), 114, np.uint8)
        return self.run(grey, Preprocessing("stretch"), Stopwatch())[0]

    def input_size_for(self, image_size: Size) -> Size:
        """Return the size of the input for an image of this size."""
        return self.size

    def choose_preparation(self, images: Iterable[Array]) -> None:
        if len(self._ways) > 1:
            with naming(self.path):
                self._use(*best_way(self.predict_as, self._ways, images))

    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        with naming(self.path):
            return self.predict_as(pixels, self.preprocessing, stopwatch)

    def predict_as(
        self, pixels: Array, how: Preprocessing, stopwatch: Stopwatch | None = None
    ) -> Prediction:
        """Return the candidates in an image that is prepared as `how` says. Errors name no file."""
        stopwatch, layout = stopwatch or Stopwatch(), self.head.layout
        arrays, frame, size = self.run(pixels, how, stopwatch)
        with stopwatch.stage("decoding"):
            output = self.outputs.joined(arrays)
            if self._is_provisional and output.any():
                table = layout.table(output)
                if table is None or not layout.fit(table, size):
                    raise self._unknown()
            return Prediction(*known_heads.decode(output, self.head.name, frame, size, how))

    def run(
        self, pixels: Array, how: Preprocessing, stopwatch: Stopwatch
    ) -> tuple[dict[str, Array], Size, Size]:
        """Return an image's outputs, the size to take their boxes back to, and the input's size."""
        image_size = pixels.shape[1], pixels.shape[0]
        size = self.input_size_for(image_size)
        with stopwatch.stage("preprocessing"):
            batch = network_input(pixels, how, size, self.channels)
        gain = how.letterbox(image_size, size).gain if self.scales_its_boxes else (1, 1)
        failure = f"the model failed at {size[0]}x{size[1]}"
        with stopwatch.stage("forward pass"), library_errors(failure):
            return self.forward(batch, gain), size if self.scales_its_boxes else image_size, size

    def _set_ways(self, stated: Mapping[str, Any], given: str) -> None:
        """Keep the ways to prepare images that the model and the user leave open."""
        usual = replace(self.head.preprocessing, **stated.get("prepare", {}))
        is_stated = "prepare" in stated or _is_from_ultralytics(stated)
        self._ways = [usual.with_words(given)] if is_stated else usual_ways(usual, given)
        if stated.get("takes_bytes"):
            self._ways = list(dict.fromkeys(way.with_words("0-255") for way in self._ways))
        self._use(self._ways[0], "as you chose" if given else "as the model says")
        # Stretching would change angles, and a scale cannot tell a model of a margin.
        fit, rotated = self.preprocessing.fit, self.head.layout.rotated
        if (fit == "stretch" and rotated) or (fit == "centre" and self.scales_its_boxes):
            cause = f"{self.path}: its boxes cannot be taken back from the placement {fit}"
            raise InputError(cause, advice=Advice.one_of("prepare", ["top-left"]))

    def _use(self, how: Preprocessing, why: str) -> None:
        self.preprocessing, self.prepared, self.why_prepared = how, how.words, why

    def _only_head(self, output: Array, stated: Mapping[str, Any], suspects: list[str]) -> str:
        """Return the only head that fits the outputs, what the model states, and its names."""
        form = self.outputs.form
        least = Fit.VALUES if _is_from_ultralytics(stated) else Fit.ROWS  # its grid can be any
        fitting = known_heads.fitting_heads(output, self.size, form, least)
        # torchvision's detectors name their outputs as RT-DETRv2 does, and run NMS.
        if form == "picked" and SIZES_INPUT not in stated.get("inputs", ()):
            fitting = []
        possible = [name for name in suspects if _could_be(HEADS[name], output, form)]
        heads = [head for head in possible if head in fitting] or possible or fitting
        if self.names:
            counts = (None, len(self.names))
            heads = [h for h in heads if known_heads.class_count(output, h) in counts] or heads
        if len(heads) > 1:
            heads = _likeliest_first(heads, output) if form == "logits" else heads
            ways = "; ".join(f"{h} is for {_MODELS_OF.get(h, HEADS[h].title)}" for h in heads)
            cause = f"its outputs ({self._all_outputs}) can be read in more than one way: {ways}"
            raise AmbiguousInput(cause, code="ambiguous_head", advice=Advice.one_of("head", heads))
        if not heads:
            raise self._unknown()
        return heads[0]

    def _unknown(self) -> InputError:
        return InputError(
            f"its outputs are not those of a known head: {self._all_outputs}. If they are raw "
            "grids, export it with the decoding; if they come after NMS, export it without",
            code="unknown_head",
        )


def _likeliest_first(heads: list[str], output: Array) -> list[str]:
    """Order the heads with logits by a blank image, where most of DETR's queries say no object."""
    logits = output[..., 4:]
    ends_in_no_object = np.mean(logits.argmax(axis=-1) == logits.shape[-1] - 1) > 0.5
    return sorted(heads, key=lambda head: (head == "detr") != ends_in_no_object)


def _could_be(head: Head, output: Array, form: Form) -> bool:
    """Return whether the output allows a head that the model's metadata suggests."""
    table = head.layout.table(output)
    if table is None or head.form != ("table" if form == "masks" else form):
        return False
    return not head.layout.anchors or head.layout.has_boxes(table)


def _is_from_ultralytics(stated: Mapping[str, Any]) -> bool:
    return "task" in stated or "stride" in stated  # YOLOv5 writes only `stride` and `names`


def _stated_heads(stated: Mapping[str, Any]) -> list[str]:
    """Return the heads that a model's metadata allows, or none if it does not tell."""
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
