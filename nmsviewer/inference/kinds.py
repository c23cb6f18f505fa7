"""The kinds of model: a Python function, or one of those that a path names."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nmsviewer.inference.detector import Detector, Overrides, Prediction, no_effect
from nmsviewer.inference.hugging_face import HuggingFaceModel, is_hugging_face
from nmsviewer.inference.onnx_model import OnnxModel
from nmsviewer.inference.speed import Stopwatch
from nmsviewer.inference.ultralytics_model import UltralyticsModel
from nmsviewer.io.readers import keyed
from nmsviewer.model import Array, InputError
from nmsviewer.model.geometry import BOX_SHAPES, is_rotated

PathLike: TypeAlias = str | os.PathLike[str]
Function: TypeAlias = Callable[[Array], Any]

_PARTS = ("boxes", "scores", "labels")


class FunctionModel(Detector):
    """The user's function from pixels to boxes. Its errors pass through as they are."""

    def __init__(self, function: Function, overrides: Overrides) -> None:
        self._function = function
        self.name = self.description = getattr(function, "__name__", type(function).__name__)
        code = getattr(function, "__code__", None)
        constants = [c for c in getattr(code, "co_consts", ()) if isinstance(c, int | float | str)]
        self.identity = self.name, getattr(code, "co_code", None), constants
        given = (name for name, value in vars(overrides).items() if value)
        cause = "A function prepares its own input, and decodes its own output."
        self.notices = no_effect(cause, *given)

    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        with stopwatch.stage("the function"):
            returned = self._function(pixels.copy())  # it may draw on them
        if isinstance(returned, Mapping):
            returned = [returned[key] for key in _PARTS if key in returned]
        if not isinstance(returned, tuple | list) or len(returned) != len(_PARTS):
            raise self._error("it must return boxes, scores and labels")
        boxes, scores, labels = (
            keyed.numbers_of(values, f"{self.name}: {part}")
            for part, values in zip(_PARTS, returned, strict=True)
        )
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        are_boxes = boxes.shape[1:] == (4,) or is_rotated(boxes)
        if not are_boxes or not scores.shape == labels.shape == boxes.shape[:1]:
            shapes = f"{boxes.shape}, {scores.shape} and {labels.shape}"
            raise self._error(
                f"expected boxes of {BOX_SHAPES}, N scores and N labels, not {shapes}"
            )
        if not ((labels >= 0) & (labels < 2**31) & (labels == np.floor(labels))).all():
            raise self._error("labels must be class indices: whole numbers from 0")
        return Prediction(
            boxes.astype(np.float32), scores.astype(np.float32), labels.astype(np.int32)
        )

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}", code="invalid_prediction")


class ModelKind(NamedTuple):
    """How to recognise a kind of model, without opening it, and how to open it."""

    matches: Callable[[Path], bool]
    open: Callable[[Path, Overrides], Detector]
    runs_code: bool = False
    """Loading such a model runs whatever code its file holds."""


KINDS = (
    ModelKind(is_hugging_face, HuggingFaceModel),
    ModelKind(lambda path: path.suffix.lower() == ".pt", UltralyticsModel, runs_code=True),
    ModelKind(lambda path: True, OnnxModel),
)


def kind_of(path: Path) -> ModelKind:
    """Return the first kind that matches."""
    return next(kind for kind in KINDS if kind.matches(path))


def is_model(path: Path) -> bool:
    """Return whether a file or folder is plainly a model, as when it is dropped on the window."""
    if path.is_dir():
        return (path / "config.json").is_file() and any(path.glob("*.safetensors"))
    return path.suffix.lower() in (".onnx", ".pt")


def open_model(model: PathLike | Function, overrides: Overrides) -> Detector:
    """Return a model, ready to run."""
    if callable(model):
        return FunctionModel(model, overrides)
    path = Path(model).expanduser()
    if isinstance(model, str) and (model.startswith(".") or model.endswith(("/", os.sep))):
        path = path.absolute()  # ./a/b is no name on the hub
    return kind_of(path).open(path, overrides)
