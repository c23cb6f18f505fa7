"""An ONNX model in onnxruntime, and what it says about itself."""

import ast
import json
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmsviewer.heads.known_heads import joined, known_outputs
from nmsviewer.inference.detector import Overrides, library, library_errors
from nmsviewer.inference.network import Network
from nmsviewer.inference.speed import count_flops
from nmsviewer.model import Advice, Array, InputError, Option
from nmsviewer.model.geometry import Size
from nmsviewer.runtime.threads import CORES

NMS_INSIDE = "nmsviewer_nms"
"""The key in the metadata of a model that we have given an NMS."""

_NUMBER_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_SIZES, _MASK = "orig_target_sizes", "pixel_mask"
# The first runs on another machine, and the others take minutes to build an engine.
_UNWANTED_PROVIDERS = ("Azure", "Tensorrt", "NvTensorRTRTX")


class OnnxModel(Network):
    """A detector that takes images, channels first, and returns a known head."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path = path
        self._session = _open_session(path)
        self.device = self._session.get_providers()[0].removesuffix("ExecutionProvider")
        self._inputs = {value.name: value for value in self._session.get_inputs()}
        self._image = self._image_input()
        self._batch = _fixed(self._image.shape[0]) or 1
        names = [value.name for value in self._session.get_outputs()]
        outputs = known_outputs(names)
        self._outputs = [n for n in names if n.removeprefix("pred_") in outputs] or names[:1]

        metadata = self._session.get_modelmeta().custom_metadata_map
        if NMS_INSIDE in metadata:
            cause = f"{path}: it has our NMS inside already: start from the original model"
            raise InputError(cause, code="nms_inside")
        stated = {key: _literal(text) for key, text in metadata.items()}
        config, normalisation = _hugging_face_config(path) if "logits" in outputs else ({}, {})
        stated |= config
        size, self._edges = self._input_size(overrides.input_size, stated)
        channels = 1 if self._image.shape[1] == 1 else 3
        super().__init__(path, stated, overrides.head, size, channels, outputs)
        self.preprocessing = replace(self.preprocessing, **normalisation)
        self.preprocessing = self.preprocessing.with_words(overrides.prepare or "")
        self.identity = self.identity, self._edges, self.preprocessing
        if self._edges:
            self.origin = replace(self.origin, input_size=None)
            self.description = f"{path.name} as {self.head.title}, at a short side of {size[0]}"

    def forward(self, batch: Array) -> Array:
        # A model with a fixed batch gets the image in every place.
        images = batch.repeat(self._batch, axis=0) if self._batch > 1 else batch
        feed = {self._image.name: images.astype(_NUMBER_TYPES[self._image.type], copy=False)}
        height, width = batch.shape[2:]
        if _SIZES in self._inputs:
            feed[_SIZES] = np.array([[width, height]] * self._batch, np.int64)
        if _MASK in self._inputs:
            sides = zip(self._inputs[_MASK].shape, (self._batch, height, width), strict=True)
            feed[_MASK] = np.ones([_fixed(own) or side for own, side in sides], np.int64)
        arrays = self._session.run(self._outputs, feed)
        output = joined(dict(zip(self._outputs, arrays, strict=True)))
        if self._batch == 1:
            return output
        # Without a batch axis, each row starts with the index of its image.
        first: Array = output[:1] if output.ndim > 2 else output[output[:, 0] == 0]
        return first

    def input_size_for(self, image_size: Size) -> Size:
        if not self._edges:
            return self.size
        gain = min(edge / side for edge, side in zip(self._edges, sorted(image_size), strict=True))
        width, height = (max(1, int(side * gain + 1e-6)) for side in image_size)
        return width, height

    def on_half_the_cores(self) -> Self | None:
        # The threads of one pass wait for each other after every layer.
        if self.device != "CPU" or CORES < 2:
            return None
        half = copy(self)
        half._session = _open_session(self.path, CORES // 2)
        return half

    def flops(self) -> int | None:
        if self._edges:
            return None
        shape = self._batch, self.channels, self.size[1], self.size[0]
        return count_flops(self.path, self._image.name, shape)

    def _image_input(self) -> Any:
        inputs = [value for name, value in self._inputs.items() if name not in (_SIZES, _MASK)]
        is_image = len(inputs) == 1 and len(inputs[0].shape) == 4
        if (
            is_image
            and inputs[0].type in _NUMBER_TYPES
            and _fixed(inputs[0].shape[1]) in (None, 1, 3)
        ):
            return inputs[0]
        found = "; ".join(f"{value.type} of shape {value.shape}" for value in inputs) or "nothing"
        raise InputError(
            f"{self.path}: the model must take float images of shape "
            f"[batch, 3, height, width], but it takes {found}"
        )

    def _input_size(self, given: Size | None, stated: dict[str, Any]) -> tuple[Size, Size | None]:
        """Return the size and, where each image keeps its shape, the limits on its two sides."""
        fixed = _as_size([*map(_fixed, self._image.shape[2:])])
        if fixed and given and fixed != given:
            advice = Advice("Leave out {}.", Option("input_size"))
            raise InputError(f"{self.path}: it only takes {fixed[0]}x{fixed[1]}", advice=advice)
        if size := fixed or given or _as_size(stated.get("imgsz")):
            return size, None
        match stated.get("size"):
            case {"width": int(width), "height": int(height)}:
                return (width, height), None
            case {"shortest_edge": int(short), "longest_edge": int(long)}:
                return (short, short), (short, long)
        advice = Advice("Set {}, such as 640.", Option("input_size"))
        raise InputError(f"{self.path}: it takes any size", code="no_input_size", advice=advice)


def _fixed(dimension: object) -> int | None:
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _as_size(shape: object) -> Size | None:
    match shape:
        case [int(height), int(width)]:
            return width, height
    return None


def _literal(text: str) -> Any:
    """Return a value of the metadata, which Ultralytics writes as Python literals."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _hugging_face_config(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what the files beside a model, or beside its onnx/, state; and any mean and std."""
    folder = path.absolute().parent
    config: dict[str, Any] = {}
    for name in ("config.json", "preprocessor_config.json"):
        for place in (folder.parent, folder) if folder.name == "onnx" else (folder,):
            with suppress(OSError, ValueError, TypeError):  # what is missing is asked for
                config |= json.loads((place / name).read_bytes())
    stated = {key: config.get(key) for key in ("model_type", "size")}
    stated["names"] = config.get("id2label")
    match config:
        case {"do_normalize": False}:
            return stated, {"mean": (0, 0, 0), "std": (255, 255, 255)}
        case {"image_mean": [_, _, _] as mean, "image_std": [_, _, _] as std}:
            with library_errors(f"{folder}: image_mean and image_std must be numbers"):
                mean, std = (tuple(255 * float(v) for v in values) for values in (mean, std))
            return stated, {"mean": mean, "std": std}
    return stated, {}


def _open_session(path: Path, threads: int = 0) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such model file or folder")
    purpose = "Running an ONNX model needs the onnx extra"
    onnxruntime = library("onnxruntime", purpose, "onnx onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # 0 is one for each core
    options.log_severity_level = 4  # a failure is raised, and need not be printed as well
    # Between passes its threads would spin, on the cores that read the next image.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    offered = onnxruntime.get_available_providers()  # quickest first
    providers = [name for name in offered if not name.startswith(_UNWANTED_PROVIDERS)]
    hint = " (export it to ONNX first)" if path.suffix.lower() != ".onnx" else ""
    with library_errors(f"{path}: not an ONNX model that onnxruntime can load{hint}"):
        return onnxruntime.InferenceSession(str(path), options, providers)
