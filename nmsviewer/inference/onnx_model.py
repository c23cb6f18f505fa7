"""An ONNX model in onnxruntime, and what its file tells: its metadata, inputs and FLOPs."""

import ast
import json
from contextlib import suppress
from copy import copy
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from nmsviewer.heads.letterbox import VALUES, Preprocessing
from nmsviewer.inference.detector import Overrides, Prediction, Stopwatch, library, library_errors
from nmsviewer.inference.network import SCALE_INPUT, SIZES_INPUT, Network
from nmsviewer.model import Advice, AmbiguousInput, Array, InputError, Option
from nmsviewer.model.geometry import Size
from nmsviewer.runtime.threads import CORES

NMS_INSIDE = "nmsviewer_nms"
"""The key in the metadata of a model that we have given an NMS."""

_NUMBER_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
}
_MASK = "pixel_mask"
_METADATA = ("task", "head", "stride", "imgsz", "names", "args", "end2end", "model_type")
_LIMITS = ("shortest_edge", "longest_edge", "max_width", "max_height")
# The first runs on another machine, and the others take minutes to build an engine.
_UNWANTED_PROVIDERS = ("Azure", "Tensorrt", "NvTensorRTRTX")

Shape: TypeAlias = tuple[int, ...]

# Where each operator has its weights among its inputs.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "ConvTranspose": 1}
_PRODUCTS = ("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm")

_PROGRAM = """\
A function can run any model. Fill in the decoding of this one:

import cv2, numpy as np, nmsviewer as nv, onnxruntime
session = onnxruntime.InferenceSession({model!a})
def my_model(pixels):  # height x width x 3, RGB, from 0 to 255
    image = cv2.resize(pixels, {size}){scale}  # prepare it as the model was trained
    outputs = session.run(None, {{{feed}}})
    # Decode `outputs` into boxes in the pixels of `pixels`, scores and class indices.
    # Each box is x1 y1 x2 y2 or, if rotated, cx cy w h angle.
    boxes, scores, labels = [], [], []
    return boxes, scores, labels
print(nv.detect(my_model, {images!a}, {output!a}, overwrite=True).summary)"""


class OnnxModel(Network):
    """A detector that takes images, channels first, and returns a known head."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path = path
        self._session = open_session(path)
        self.device = self._session.get_providers()[0].removesuffix("ExecutionProvider")
        self._inputs = {value.name: value for value in self._session.get_inputs()}
        self._image = self._image_input()
        self._batch = _fixed(self._image.shape[0]) or 1

        metadata = self._session.get_modelmeta().custom_metadata_map
        if NMS_INSIDE in metadata:
            cause = f"{path}: it has our NMS inside already: start from the original model"
            raise InputError(cause, code="nms_inside")
        stated = {key: _literal(text) for key, text in metadata.items() if key in _METADATA}
        if any(value.name.endswith("logits") for value in self._session.get_outputs()):
            stated |= _hugging_face_config(path)
        stated |= {"inputs": self._inputs, "takes_bytes": self._image.type == "tensor(uint8)"}
        self._limits: dict[str, int] = {}
        """Where each image keeps its shape, the `size` of Hugging Face's image processor."""
        self._padded: Size | None = None
        """The size to which such an image is then padded, at the right and below."""
        size = self._input_size(overrides.input_size, stated)
        super().__init__(path, stated, overrides, size, 1 if self._image.shape[1] == 1 else 3)
        self.identity = self.identity, self._limits, self._padded
        if self._limits and not self._padded:
            self.origin = replace(self.origin, input_size=None)
            self.description = f"{path.name} as {self.head.title}, at each image's own shape"

    def forward(self, batch: Array, gain: tuple[float, float]) -> dict[str, Array]:
        height, width = batch.shape[2:]
        if self._padded:
            below, right = self._padded[1] - height, self._padded[0] - width
            batch = np.pad(batch, ((0, 0), (0, 0), (0, below), (0, right)))
        # A model with a fixed batch gets the image in every place.
        images = batch.repeat(self._batch, axis=0) if self._batch > 1 else batch
        feed = {self._image.name: images.astype(_NUMBER_TYPES[self._image.type], copy=False)}
        if SIZES_INPUT in self._inputs:
            feed[SIZES_INPUT] = np.array([[width, height]] * self._batch, np.int64)
        if SCALE_INPUT in self._inputs:
            feed[SCALE_INPUT] = np.array([gain[::-1]] * self._batch, np.float32)
        if _MASK in self._inputs:
            sides = zip(self._inputs[_MASK].shape[1:], batch.shape[2:], strict=True)
            mask = np.zeros([self._batch, *(_fixed(own) or side for own, side in sides)], np.int64)
            down, across = np.array(mask.shape[1:]) * (height, width) // batch.shape[2:]
            mask[:, :down, :across] = 1
            feed[_MASK] = mask
        names = [value.name for value in self._session.get_outputs()]
        arrays = [np.asarray(array) for array in self._session.run(names, feed)]
        if self._batch > 1:
            # Without a batch axis, each row starts with the index of its image.
            by_row = len(arrays) == 1 and arrays[0].ndim == 2
            arrays = [array[array[:, 0] == 0] if by_row else array[:1] for array in arrays]
        return dict(zip(names, arrays, strict=True))

    def predict_as(
        self, pixels: Array, how: Preprocessing, stopwatch: Stopwatch | None = None
    ) -> Prediction:
        prediction = super().predict_as(pixels, how, stopwatch)
        if self._padded:  # the model has learnt boxes in fractions of the padded image
            size = self.input_size_for((pixels.shape[1], pixels.shape[0]))
            prediction.boxes[:] *= np.tile(np.divide(self._padded, size), 2)
        return prediction

    def input_size_for(self, image_size: Size) -> Size:
        if not (limits := self._limits):
            return self.size
        sides = {"max_width": image_size[0], "max_height": image_size[1]}
        sides |= {"shortest_edge": min(image_size), "longest_edge": max(image_size)}
        gains = [limits[key] / sides[key] for key in limits]
        gain = min([*gains, *np.divide(self._padded or np.inf, image_size)])
        width, height = (max(1, int(side * gain + 1e-6)) for side in image_size)
        return width, height

    def on_half_the_cores(self) -> Self | None:
        # The threads of one pass wait for each other after every layer.
        if self.device != "CPU" or CORES < 2:
            return None
        half = copy(self)
        half._session = open_session(self.path, CORES // 2)
        return half

    def flops(self) -> int | None:
        if self._limits:
            return None
        shape = self._batch, self.channels, self.size[1], self.size[0]
        return count_flops(self.path, self._image.name, shape)

    def _image_input(self) -> Any:
        known = (SIZES_INPUT, SCALE_INPUT, _MASK)
        inputs = [value for name, value in self._inputs.items() if name not in known]
        is_image = len(inputs) == 1 and len(inputs[0].shape) == 4
        if (
            is_image
            and inputs[0].type in _NUMBER_TYPES
            and _fixed(inputs[0].shape[1]) in (None, 1, 3)
            and inputs[0].shape[3] != 3
        ):
            return inputs[0]
        takes, gives = (
            ", ".join(f"{value.name} {value.shape}" for value in values) or "nothing"
            for values in (inputs, self._session.get_outputs())
        )
        raise InputError(
            f"{self.path}: a known model takes images of shape [batch, 3, height, width], but this "
            f"one takes {takes}, and gives {gives}",
            code="unknown_head",
        )

    def _input_size(self, given: Size | None, stated: dict[str, Any]) -> Size:
        """Return the size of the input. Where each image keeps its shape, set the limits on it."""
        fixed = _as_size([*map(_fixed, self._image.shape[2:])])
        if fixed and given and fixed != given:
            advice = Advice("Leave out {}.", Option("input_size"))
            raise InputError(f"{self.path}: it only takes {fixed[0]}x{fixed[1]}", advice=advice)
        size, own = fixed or given or _as_size(stated.get("imgsz")), stated.get("size")
        own = own if isinstance(own, dict) else {}
        limits = {key: own[key] for key in _LIMITS if _fixed(own.get(key))}
        if limits and (padded := _as_size(stated.get("pad_size"))):
            self._limits, self._padded = limits, size or padded
            return self._padded
        if size := size or _as_size(own):
            return size
        if len(limits) > 1:
            self._limits = limits
            return min(limits.values()), min(limits.values())
        raise AmbiguousInput(
            f"{self.path}: it takes any size",
            code="no_input_size",
            advice=Advice("Set {}, such as 640.", Option("input_size")),
        )


def _fixed(dimension: object) -> int | None:
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _as_size(shape: object) -> Size | None:
    match shape:
        case [int(height), int(width)] | {"height": int(height), "width": int(width)}:
            return width, height
    return None


def _literal(text: str) -> Any:
    """Return a value of the metadata, which Ultralytics writes as Python literals."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _hugging_face_config(path: Path) -> dict[str, Any]:
    """Return what the files beside a model, or beside its onnx/, state."""
    folder = path.absolute().parent
    config: dict[str, Any] = {}
    for name in ("config.json", "preprocessor_config.json"):
        for place in (folder.parent, folder) if folder.name == "onnx" else (folder,):
            with suppress(OSError, ValueError, TypeError):  # what is missing is asked for
                config |= json.loads((place / name).read_bytes())
    stated = {key: config.get(key) for key in ("model_type", "size")}
    stated["names"] = config.get("id2label")
    if config.get("do_pad") and config.get("do_convert_annotations") is not False:
        stated["pad_size"] = config.get("pad_size")
    match config:
        case {"do_normalize": False}:
            stated["prepare"] = VALUES["0-255" if config.get("do_rescale") is False else "0-1"]
        case {"image_mean": [_, _, _] as mean, "image_std": [_, _, _] as std}:
            with library_errors(f"{folder}: image_mean and image_std must be numbers"):
                mean, std = (tuple(round(255.0 * v, 6) for v in values) for values in (mean, std))
            stated["prepare"] = {"mean": mean, "std": std}
    return stated


def open_session(path: Path, threads: int = 0) -> Any:
    """Return a model's session in onnxruntime, on the quickest device that suits."""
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


def function_example(model: Path, images: Path, output: Path) -> str:
    """Return ten lines of Python that feed the model's own inputs, under a line that says so."""
    inputs = open_session(model).get_inputs()
    feed = {one.name: f"np.ones({_sides(one, 1)}, {_type(one)!a})" for one in inputs}
    size, scale = (640, 640), " / 255"
    for image in [one for one in inputs if len(one.shape) in (3, 4)][:1]:
        sides = _sides(image, 640)[-3:]
        is_last = sides[2] in (1, 3)
        (height, width), channels = (sides[:2], sides[2]) if is_last else (sides[1:], sides[0])
        size, scale = (width, height), scale if "float" in image.type else ""
        array = "image[..., :1]" if channels == 1 else "image"
        array += "" if is_last else ".transpose(2, 0, 1)"
        array = f"np.array([{array}] * {_sides(image, 1)[0]})" if len(image.shape) == 4 else array
        feed[image.name] = f"{array.replace('] * 1)', '])')}.astype({_type(image)!a})"
    return _PROGRAM.format(
        model=str(model),
        size=size,
        scale=scale,
        feed=", ".join(f"{name!a}: {code}" for name, code in feed.items()),
        images=str(images),
        output=str(output),
    )


def _sides(value: Any, free: int) -> list[int]:
    """Return an input's shape, with `free` for each dimension that can have any size."""
    return [_fixed(side) or free for side in value.shape]


def _type(value: Any) -> str:
    name = str(value.type).removeprefix("tensor(").removesuffix(")")
    return "float32" if name == "float" else name


def count_flops(path: Path, input_name: str, input_shape: Shape) -> int | None:
    """Return the FLOPs of an ONNX model's convolutions and matrix products, if its shapes tell.

    A multiply-add counts as two.
    """
    try:
        import onnx

        model = onnx.load_model_from_string(path.read_bytes())
        _fix_input(model.graph, input_name, input_shape)
        _drop_weights(model.graph)
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        shapes = _known_shapes(graph)
        return 2 * sum(_multiply_adds(node, shapes) for node in graph.node)
    except Exception:  # no onnx, an unknown size, or a model that only onnxruntime reads
        return None


def _fix_input(graph: Any, name: str, shape: Shape) -> None:
    """Give a dynamic input the size that it ran at, and forget the shapes of any other size."""
    (picture,) = (value for value in graph.input if value.name == name)
    for dimension, size in zip(picture.type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = size
    del graph.value_info[:]


def _drop_weights(graph: Any) -> None:
    """Drop all weights but vectors: shape inference copies the model, and reads no others."""
    for weights in graph.initializer:
        if len(weights.dims) > 1:
            weights.ClearField("raw_data")


def _known_shapes(graph: Any) -> dict[str, Shape]:
    shapes = {weights.name: tuple(weights.dims) for weights in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        sizes = tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)
        if sizes and all(size > 0 for size in sizes):
            shapes[value.name] = sizes
    return shapes


def _multiply_adds(node: Any, shapes: dict[str, Shape]) -> int:
    if node.op_type in _CONVOLUTIONS:
        # One filter runs for each number that comes out or, when transposed, that goes in.
        filters = shapes[node.input[_CONVOLUTIONS[node.op_type]]]
        places = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
        return prod(shapes[places]) * prod(filters[1:])
    if node.op_type in _PRODUCTS:
        transposed = any(option.name == "transA" and option.i for option in node.attribute)
        return prod(shapes[node.output[0]]) * shapes[node.input[0]][0 if transposed else -1]
    return 0
