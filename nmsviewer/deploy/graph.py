"""NMS as ONNX nodes: behind a detector's head, or in a script that builds a model of its own.

The operators read the same in every opset from 11 on.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.deploy.text import ClassLegend, lines, paragraph, when
from nmsviewer.heads.layout import SCORE_FLOOR, HeadLayout
from nmsviewer.model import Array, InputError, Settings
from nmsviewer.model.geometry import Size
from nmsviewer.model.slices import zone_edges

OLDEST_OPSET = 11
PREFIX = "nmsviewer/"

# Candidates score `SCORE_FLOOR` or more, so nothing lower was seen when the settings were chosen.
_LOWEST = float(np.nextafter(np.float32(SCORE_FLOOR), np.float32(0)))
_NO_LIMIT = 2**31 - 1


class Graph:
    """Appends to a graph. A tensor is its name, and any other input becomes a constant."""

    def __init__(self, graph: Any) -> None:
        self._graph, self._numbers = graph, count()

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[str]:
        """Add a node, and return its outputs."""
        from onnx import helper

        name = f"{PREFIX}{operator}_{next(self._numbers)}"
        sources = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"{name}:{k}" for k in range(outputs)]
        self._graph.node.append(helper.make_node(operator, sources, results, name, **attributes))
        return results

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its only output."""
        return self.node(operator, *inputs, **attributes)[0]

    def cast(self, tensor: str, kind: type[np.generic]) -> str:
        """Return the tensor as another type of number."""
        from onnx import helper

        return self("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def columns(self, table: str, first: int, end: int) -> str:
        """Return `table[:, first:end]`."""
        return self("Slice", table, [first], [end], [1])

    def column(self, table: str, index: int) -> str:
        """Return `table[:, index]`."""
        return self("Gather", table, index, axis=1)

    def first(self, vector: str, most: int | None) -> str:
        """Return `vector[:most]`."""
        return vector if most is None else self("Slice", vector, [0], [min(most, _NO_LIMIT)])

    def nonzero(self, mask: str) -> str:
        """Return the places where a vector is true."""
        return self("Gather", self("NonZero", mask), 0)

    def sort(self, vector: str, *, descending: bool) -> list[str]:
        """Return a vector sorted, and the order that sorts it. Equal values keep their order."""
        return self.node("TopK", vector, self("Shape", vector), outputs=2, largest=int(descending))

    def _constant(self, value: Any) -> str:
        from onnx import numpy_helper

        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"{PREFIX}constant_{next(self._numbers)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


class BoxTensors(NamedTuple):
    """Tensors with a row for each box: x1 y1 x2 y2, its score, and its class index."""

    corners: str
    scores: str
    labels: str

    def take(self, op: Graph, rows: str) -> "BoxTensors":
        """Return the boxes at `rows`."""
        return BoxTensors(*(op("Gather", tensor, rows) for tensor in self))


def detections(
    op: Graph,
    table: str,
    image: str,
    layout: HeadLayout,
    sample: Array,
    size: Size,
    settings: Settings,
) -> str:
    """Return the kept boxes of a head's `table`, best first, as x1 y1 x2 y2 score class.

    `image` is the model's input, and `sample` such a table for an input of `size`.
    """
    corners = _corners(op, table, image, layout, sample, size)
    boxes = _candidates(op, table, corners, layout, sample, settings)
    corners, scores, labels = _suppressed(op, boxes, settings)
    columns = (op("Reshape", each, [-1, 1]) for each in (scores, op.cast(labels, np.float32)))
    return op("Concat", corners, *columns, axis=1)


def _scored_pairs(
    op: Graph, corners: str, scores: str, classes: int | str, best_class: bool, lowest: float
) -> BoxTensors:
    """Return the pairs of a box and a class that score over `lowest`, best first.

    `scores` has a row for each box, and a column for each of the `classes`.
    """
    if best_class:
        best = op.node("TopK", scores, [1], outputs=2)
        return _ranked(op, BoxTensors(corners, *(op.column(tensor, 0) for tensor in best)), lowest)
    flat = op("Reshape", scores, [-1])
    pairs = op.nonzero(op("Greater", flat, lowest))
    rows, labels = op("Div", pairs, classes), op("Mod", pairs, classes)
    boxes = BoxTensors(op("Gather", corners, rows), op("Gather", flat, pairs), labels)
    return boxes.take(op, op.sort(boxes.scores, descending=True)[1])


def _suppressed(op: Graph, ranked: BoxTensors, settings: Settings) -> BoxTensors:
    """Return the boxes that the settings keep, of those that pass their lowest threshold."""
    boxes = _pre_filtered(op, ranked, settings)
    if settings.method != "none":
        boxes = boxes.take(op, _kept_rows(op, boxes, settings))
    return BoxTensors(*(op.first(tensor, settings.max_det) for tensor in boxes))


def _filtered(op: Graph, boxes: BoxTensors, settings: Settings, image_size: str) -> BoxTensors:
    """Return the boxes that pass `min_size` and `zone`. `image_size` holds a width and a height."""
    if settings.min_size:
        sides = op("Sub", op.columns(boxes.corners, 2, 4), op.columns(boxes.corners, 0, 2))
        longer = op("Max", op.column(sides, 0), op.column(sides, 1))
        boxes = boxes.take(op, op.nonzero(op("Not", op("Less", longer, settings.min_size))))
    if settings.zone:
        twice = op("Add", op.columns(boxes.corners, 0, 2), op.columns(boxes.corners, 2, 4))
        centres = op("Div", op("Mul", twice, 0.5), image_size)
        x, y = op.columns(centres, 0, 1), op.columns(centres, 1, 2)
        x1, y1, y2, slope = map(list, zip(*zone_edges(settings.zone), strict=True))
        spans = op("Xor", op("Greater", y1, y), op("Greater", y2, y))
        is_left = op("Less", x, op("Add", x1, op("Mul", op("Sub", y, y1), slope)))
        crossings = op("MatMul", op.cast(op("And", spans, is_left), np.float32), [1.0] * len(x1))
        boxes = boxes.take(op, op.nonzero(op("Mod", op.cast(crossings, np.int64), 2)))
    return boxes


def _ranked(op: Graph, boxes: BoxTensors, lowest: float) -> BoxTensors:
    boxes = boxes.take(op, op.nonzero(op("Greater", boxes.scores, lowest)))
    return boxes.take(op, op.sort(boxes.scores, descending=True)[1])


def _corners(
    op: Graph, table: str, image: str, layout: HeadLayout, sample: Array, size: Size
) -> str:
    """Return each row's box as x1 y1 x2 y2 in the input's pixels."""
    first, second = (op.columns(table, k, k + 2) for k in (layout.box_from, layout.box_from + 2))
    if layout.units == "normalised":
        sides = op.cast(op("Gather", op("Shape", image), [3, 2]), np.float32)
        first, second = op("Mul", first, sides), op("Mul", second, sides)
    elif layout.units == "strides":
        if (grid := layout.grid(sample, size)) is None:
            raise InputError(f"its {len(sample):,} rows are not the grid of {size[0]}x{size[1]}")
        cells, strides = grid.cells()
        first = op("Mul", op("Add", first, cells), strides)
        second = op("Mul", op("Exp", second), strides)
    if layout.box == "cxcywh":
        half = op("Mul", second, 0.5)
        first, second = op("Sub", first, half), op("Add", first, half)
    return op("Concat", first, second, axis=1)


def _scores(op: Graph, table: str, layout: HeadLayout, classes: int) -> str:
    """Return a score for each row and class."""
    end = layout.scores_from + classes + (layout.activation == "softmax")
    scores = op.columns(table, layout.scores_from, end)
    if layout.activation == "sigmoid":
        scores = op("Sigmoid", scores)
    elif layout.activation == "softmax":
        scores = op.columns(op("Softmax", scores, axis=1), 0, classes)
    return op("Mul", scores, op.columns(table, 4, 5)) if layout.objectness else scores


def _candidates(
    op: Graph, table: str, corners: str, layout: HeadLayout, sample: Array, settings: Settings
) -> BoxTensors:
    """Return the pairs of a box and a class that pass `best_class` and the lowest threshold."""
    lowest = max(min([settings.score, *settings.class_score.values()]), _LOWEST)
    classes = layout.class_count(sample) or 1
    scores = op("Where", _is_inverted(op, corners), 0.0, _scores(op, table, layout, classes))
    if layout.class_column is None:
        return _scored_pairs(op, corners, scores, classes, settings.best_class, lowest)
    labels = op.cast(op.column(table, layout.class_column), np.int64)
    boxes = _ranked(op, BoxTensors(corners, op.column(scores, 0), labels), lowest)
    if settings.best_class and not layout.anchors:
        # A head that picks its best pairs repeats a box for each of its classes.
        boxes = boxes.take(op, op.node("Unique", boxes.corners, outputs=2, axis=0, sorted=0)[1])
    return boxes


def _is_inverted(op: Graph, corners: str) -> str:
    """Return a column that marks the boxes of negative width or height, which are no candidates."""
    negative = op("Less", op.columns(corners, 2, 4), op.columns(corners, 0, 2))
    return op("Or", op.columns(negative, 0, 1), op.columns(negative, 1, 2))


def _pre_filtered(op: Graph, boxes: BoxTensors, settings: Settings) -> BoxTensors:
    """Return the boxes that pass `only_classes`, their own threshold and `top_k`."""
    floors, usual = dict(settings.class_score), settings.score
    if settings.only_classes:
        floors, usual = {k: floors.get(k, usual) for k in settings.only_classes}, np.inf
    if floors:
        above = op("Greater", boxes.scores, _by_class(op, boxes.labels, floors, usual))
        boxes = boxes.take(op, op.nonzero(above))
    return BoxTensors(*(op.first(tensor, settings.top_k) for tensor in boxes))


def _kept_rows(op: Graph, boxes: BoxTensors, settings: Settings) -> str:
    """Return the rows that NMS keeps, ascending. It takes a node for each different IoU."""
    scores = op("Reshape", boxes.scores, [1, 1, -1])
    if settings.classes != "agnostic":
        # The operator wants a row of scores for each class: here, for each group.
        groups = boxes.labels
        if leaders := {k: min(group) - k for group in settings.groups for k in group}:
            groups = op("Add", groups, _by_class(op, boxes.labels, leaders, 0))
        last = op("ReduceMax", op("Concat", groups, [0], axis=0), keepdims=0)
        every = op("Reshape", op("Range", 0, op("Add", last, 1), 1), [1, -1, 1])
        scores = op("Where", op("Equal", groups, every), scores, 0.0)
    corners = op("Reshape", boxes.corners, [1, -1, 4])
    ious = sorted({settings.iou, *settings.class_iou.values()})
    choices = {k: ious.index(iou) for k, iou in settings.class_iou.items()}
    choice = choices and _by_class(op, boxes.labels, choices, ious.index(settings.iou))
    kept = []
    for number, iou in enumerate(ious):
        own = op("Where", op("Equal", choice, number), scores, 0.0) if choice else scores
        selected = op("NonMaxSuppression", corners, own, [_NO_LIMIT], [iou], [0.0])
        kept.append(op.column(selected, 2))
    return op.sort(op("Concat", *kept, axis=0), descending=False)[0]


def _by_class(op: Graph, labels: str, values: Mapping[int, float], usual: float) -> str:
    """Return each box's value for its class, or else the usual one."""
    beyond = max(values) + 1
    table = [values.get(k, usual) for k in range(beyond + 1)]
    return op("Gather", table, op("Where", op("Less", labels, beyond), labels, beyond))


_START = """\
import onnx
from numpy import asarray, float32, inf, int64
from onnx import TensorProto, helper, numpy_helper

# It takes one image's boxes as x1 y1 x2 y2, and a score for each class and box.
inputs = [
    helper.make_tensor_value_info("boxes", TensorProto.FLOAT, [1, "N", 4]),
    helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, "classes", "N"]),
]
outputs = [
    helper.make_tensor_value_info("kept_boxes", TensorProto.FLOAT, ["K", 4]),
    helper.make_tensor_value_info("kept_scores", TensorProto.FLOAT, ["K"]),
    helper.make_tensor_value_info("kept_labels", TensorProto.INT64, ["K"]),
]
graph = helper.make_graph([], "nms", inputs, outputs)


def constant(value):
    array, name = asarray(value), f"constant_{len(graph.initializer)}"
    array = array.astype(float32 if array.dtype.kind == "f" else int64)
    graph.initializer.append(numpy_helper.from_array(array, name))
    return name


def node(results, operator, *sources, **attributes):
    names = [each if isinstance(each, str) else constant(each) for each in sources]
    graph.node.append(helper.make_node(operator, names, results, **attributes))

"""
_SIZE_INPUT = """\
# It also takes the image's width and height.
graph.input.append(helper.make_tensor_value_info("image_size", TensorProto.FLOAT, [2]))"""
_END = """
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, "nms.onnx")"""


class _Calls(Graph):
    """Writes each node as a call of the script's `node`."""

    def __init__(self) -> None:
        super().__init__(None)
        self.calls: list[str] = []

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[str]:
        results = [f"t{next(self._numbers)}" for _ in range(outputs)]
        self.call(results, operator, *inputs, **attributes)
        return results

    def call(self, *arguments: Any, **attributes: Any) -> None:
        words = [*map(repr, arguments), *(f"{key}={value}" for key, value in attributes.items())]
        self.calls.append(f"node({', '.join(words)})")


def script(settings: Settings, legend: ClassLegend, clip: bool = False) -> str:
    """Return a script that saves the settings as an ONNX model, which may `clip` its result."""
    op, lowest = _Calls(), min([settings.score, *settings.class_score.values()])
    corners, scores = op("Gather", "boxes", 0), op("Transpose", op("Gather", "scores", 0))
    classes = op("Gather", op("Shape", "scores"), 1)
    ranked = _scored_pairs(op, corners, scores, classes, settings.best_class, lowest)
    kept = _filtered(op, _suppressed(op, ranked, settings), settings, "image_size")
    if clip:
        far_corner = op("Concat", "image_size", "image_size", axis=0)
        kept = kept._replace(corners=op("Min", op("Relu", kept.corners), far_corner))
    for name, tensor in zip(("kept_boxes", "kept_scores", "kept_labels"), kept, strict=True):
        op.call([name], "Identity", tensor)
    return lines(
        _START,
        when(clip or settings.zone, _SIZE_INPUT),
        f"# Score over {settings.score}, NMS IoU {settings.iou}.",
        paragraph(legend.remark),
        *(f"# Class {number} is {name!a}." for number, name in legend.names.items()),
        *op.calls,
        _END,
    )
