"""The user's ONNX model, with the decoding of its head and the NMS inside."""

from copy import copy
from typing import Any, Self

import numpy as np

from nmsviewer.deploy.graph import OLDEST_OPSET, PREFIX, Graph, detections
from nmsviewer.inference.detector import library, library_errors
from nmsviewer.inference.network import SCALE_INPUT, SIZES_INPUT
from nmsviewer.inference.onnx_model import NMS_INSIDE, OnnxModel
from nmsviewer.inference.pixels import describe_input
from nmsviewer.io.common.limits import naming
from nmsviewer.model import Array, InputError, Settings

OUTPUT = "detections"

_OLDEST_IR = 6  # that of the oldest opset
# Ultralytics would take a file with these keys for one of its own, and fail on its output.
_ULTRALYTICS_KEYS = (
    *("description", "author", "date", "version", "docs", "stride", "task", "head", "batch"),
    *("imgsz", "args", "channels", "end2end", "kpt_shape", "kpt_names"),
)


class EmbeddableModel(OnnxModel):
    """A model that can be given an NMS, and run with it."""

    def with_nms(self, settings: Settings) -> bytes:
        """Return the file of a model whose only output is `OUTPUT`. Classes are its indices."""
        onnx = library("onnx", "Changing an ONNX model needs the onnx extra", "onnx onnxruntime")
        if self.head.layout.rotated:
            cause = f"{self.path}: its boxes are rotated, and ONNX has NMS only for upright ones"
            raise InputError(cause, code="needs_upright")
        if self._batch > 1:
            raise InputError(
                f"{self.path}: it takes {self._batch} images at once, and `{OUTPUT}` is for one: "
                "export it with a batch of 1",
                code="fixed_batch",
            )
        with library_errors(f"{self.path}: NMS cannot be added to it"), naming(self.path):
            model = _modern(onnx, onnx.load(self.path, format="protobuf"))
            self._append_nms(model.graph, settings)
            _relabel(onnx, model)
            del model.graph.output[:]
            kind = onnx.TensorProto.FLOAT
            model.graph.output.append(onnx.helper.make_tensor_value_info(OUTPUT, kind, ["kept", 6]))
            return bytes(model.SerializeToString())

    def describe_input(self) -> str:
        """Return in words what the model must be fed."""
        image = describe_input(self.preprocessing, self.channels)
        if self._padded:
            padding = "resized in its own shape, and padded with 0 at the right and below"
            image = image.replace("stretched to fit", padding)
        others = {
            SIZES_INPUT: "that input's width and height",
            SCALE_INPUT: "the factors by which the image's height and width were multiplied",
        }
        fed = (f"`{name}` as {value}" for name, value in others.items() if name in self._inputs)
        return ", and ".join([f"an image as {image}", *fed])

    def running(self, file: bytes) -> Self:
        """Return this model as it is in a file from `with_nms`: `forward` gives its detections."""
        import onnxruntime

        other = copy(self)
        options, providers = self._session.get_session_options(), self._session.get_providers()
        with library_errors(f"{self.path}: onnxruntime cannot load it with the NMS inside"):
            other._session = onnxruntime.InferenceSession(file, options, providers)
        return other

    def _append_nms(self, graph: Any, settings: Settings) -> None:
        layout = self.head.layout
        output = self.outputs.joined(self.blank_outputs())
        sample = layout.table(output)
        assert sample is not None  # or the head would not have been chosen
        _fix_input(graph, self._image.name, self.size if layout.units == "strides" else None)
        own = f"{PREFIX}own_{OUTPUT}"
        _rename(graph, OUTPUT, own)
        op, tensors = Graph(graph), [own if name == OUTPUT else name for name in self.outputs.names]
        if self.outputs.form == "class rows":
            tensors[1] = op("Transpose", op("Reshape", tensors[1], [sample.shape[1] - 4, -1]))
        table = _table(op, tensors, output, sample)
        kept = detections(op, table, self._image.name, layout, sample, self.size, settings)
        _rename(graph, kept, OUTPUT)


def _table(op: Graph, tensors: list[str], output: Array, sample: Array) -> str:
    """Return the model's outputs as one table. `output` and `sample` show how they become one."""
    tensors, width = [op.cast(tensor, np.float32) for tensor in tensors], sample.shape[1]
    if len(tensors) > 1:  # the boxes, and then parts of equal width
        widths = [4] + [(width - 4) // (len(tensors) - 1)] * (len(tensors) - 1)
        parts = (op("Reshape", t, [-1, w]) for t, w in zip(tensors, widths, strict=True))
        return op("Concat", *parts, axis=1)
    if np.array_equal(output.reshape(output.shape[-2:]), sample, equal_nan=True):
        return op("Reshape", tensors[0], [-1, width])
    return op("Transpose", op("Reshape", tensors[0], [width, -1]))


def _relabel(onnx: Any, model: Any) -> None:
    """Mark the model as ours, and drop its exporter's notes, which hold paths from its machine."""
    stated = {p.key: p.value for p in model.metadata_props if p.key not in _ULTRALYTICS_KEYS}
    onnx.helper.set_model_props(model, stated | {NMS_INSIDE: "true"})
    onnx.helper.strip_doc_string(model)
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]


def _modern(onnx: Any, model: Any) -> Any:
    """Return the model in an opset that has all the operators that NMS needs."""
    opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if min(opsets) < OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    model.ir_version = max(model.ir_version, _OLDEST_IR)
    return model


def _fix_input(graph: Any, name: str, size: tuple[int, int] | None) -> None:
    """Let the model take only one image, and only of `size` if there is one."""
    (image,) = (value for value in graph.input if value.name == name)
    batch, _, height, width = image.type.tensor_type.shape.dim
    batch.dim_value = 1
    if size:
        width.dim_value, height.dim_value = size


def _rename(graph: Any, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
    for value in (*graph.initializer, *graph.value_info):
        value.name = new if value.name == old else value.name
