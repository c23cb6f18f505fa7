"""The kinds of model that can be named by a path. A new kind is a module and a row here."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from nmsviewer.inference.detector import Detector, Overrides
from nmsviewer.inference.function_model import Function, FunctionModel
from nmsviewer.inference.hugging_face import HuggingFaceModel, is_hugging_face
from nmsviewer.inference.onnx_model import OnnxModel
from nmsviewer.inference.ultralytics_model import UltralyticsModel

PathLike: TypeAlias = str | os.PathLike[str]


class Kind(NamedTuple):
    """How to recognise a kind of model, without opening it, and how to open it."""

    matches: Callable[[Path], bool]
    open: Callable[[Path, Overrides], Detector]
    runs_code: bool = False
    """Loading it runs whatever code the file holds."""


KINDS = (
    Kind(is_hugging_face, HuggingFaceModel),
    Kind(lambda path: path.suffix.lower() == ".pt", UltralyticsModel, runs_code=True),
    Kind(lambda path: True, OnnxModel),
)


def kind_of(path: Path) -> Kind:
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
