"""The known heads of YOLO and DETR detectors: which fit a network's outputs, and their boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nmsviewer.heads.layout import MASK_COEFFICIENTS, MOST_PICKED, Fit, HeadLayout
from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.model import Advice, Array, InputError, Option
from nmsviewer.model.dataset import Origin
from nmsviewer.model.geometry import Size
from nmsviewer.model.text import join_first

Form: TypeAlias = Literal["table", "masks", "logits", "dets", "picked", "scores", "class rows"]
"""One table, alone or with mask prototypes; the outputs of `_NAMED`; or N x 4 boxes beside scores,
which are N x classes or have a row for each class."""

_NAMED: dict[Form, tuple[str, ...]] = {
    "logits": ("boxes", "logits"),
    "dets": ("dets", "labels"),
    "picked": ("boxes", "scores", "labels"),
}
_FEWEST_FEATURES = 32
"""An output beside those is passed over if it is this wide, as hidden states and masks are. A
narrower one could be an angle or a second score."""


class Outputs(NamedTuple):
    """The outputs that hold a network's boxes and scores, in the order of the table's columns."""

    form: Form
    names: tuple[str, ...]

    def joined(self, arrays: Mapping[str, Array]) -> Array:
        """Return these outputs of one image side by side."""
        boxes, *rest = (arrays[name] for name in self.names)
        if not rest:
            return boxes
        rows = boxes.shape[:-1]
        turned = [part.swapaxes(-1, -2) if self.form == "class rows" else part for part in rest]
        columns = [part[..., None] if part.shape == rows else part for part in turned]
        if any(not part.ndim or part.shape[:-1] != rows for part in columns):
            shapes = " and ".join(str(part.shape) for part in (boxes, *rest))
            raise InputError(f"outputs of shapes {shapes} do not describe the same boxes")
        return np.concatenate([boxes, *columns], axis=-1, dtype=np.float32, casting="unsafe")


def known_outputs(arrays: Mapping[str, Array]) -> Outputs | None:
    """Return what one image's outputs are, or None unless every one of them is accounted for."""
    plain = {name.removeprefix("pred_"): name for name in arrays}
    widths = {key: arrays[name].shape[-1] for key, name in plain.items() if arrays[name].ndim > 2}
    wide = {key for key, width in widths.items() if width >= _FEWEST_FEATURES}
    for form, parts in _NAMED.items():
        if plain.keys() - wide <= set(parts) <= plain.keys():
            names = tuple(plain[part] for part in parts)
            boxes, scores = (arrays[name] for name in names[:2])
            # MMDeploy has `dets` and `labels` too, with one label for each box.
            if boxes.shape[-1:] == (4,) and scores.ndim == boxes.ndim - (form == "picked"):
                return Outputs(form, names)
    tables = [name for name, array in arrays.items() if array.ndim < 4]
    maps = [array.shape for array in arrays.values() if array.ndim >= 4]
    if len(tables) == 2 and not maps:
        return _boxes_and_scores(arrays)
    if len(tables) != 1:
        return None
    if len(maps) == 1 and maps[0][1] == MASK_COEFFICIENTS:
        return Outputs("masks", tuple(tables))
    # Some exports also return the grids from which the table was decoded.
    cells = sum(prod(shape[1:-1] if len(shape) == 5 else shape[2:]) for shape in maps)
    is_decoded = not maps or cells in arrays[tables[0]].shape
    return Outputs("table", tuple(tables)) if is_decoded else None


def _boxes_and_scores(arrays: Mapping[str, Array]) -> Outputs | None:
    # With four classes the two have one shape, and the boxes have the larger numbers.
    names = sorted(arrays, key=lambda name: arrays[name].shape[-1:] == (4,))
    if arrays[names[0]].shape == arrays[names[1]].shape:
        names.sort(key=lambda name: arrays[name].max(initial=0))
    scores, boxes = (arrays[name] for name in names)
    if boxes.shape[-1:] != (4,) or not 2 <= boxes.ndim == scores.ndim:
        return None
    if boxes.shape[-2] not in scores.shape[-2:]:
        return None
    form: Form = "scores" if boxes.shape[-2] == scores.shape[-2] else "class rows"
    return Outputs(form, (names[1], names[0]))


def listed(arrays: Mapping[str, Array]) -> str:
    """Return each output's name and shape, such as "boxes [1, 300, 4], scores [1, 300]"."""
    return join_first([f"{name} {list(array.shape)}" for name, array in arrays.items()], 24)


@dataclass(frozen=True)
class Head:
    """How a detector's input is usually prepared, and how its output is decoded."""

    name: str
    title: str
    preprocessing: Preprocessing
    layout: HeadLayout
    form: Form = "table"
    """The outputs whose columns make up its table."""

    @property
    def needs_input_size(self) -> bool:
        """Whether its boxes depend on the size of the network's input."""
        return (self.preprocessing.fit, self.layout.units) != ("stretch", "normalised")


_CENTRED = Preprocessing()
_TOP_LEFT = _CENTRED.with_words("bgr 0-255 top-left")
_STRETCHED = Preprocessing("stretch")
_SMOOTHED = Preprocessing("stretch", antialias=True)
_IMAGENET = _SMOOTHED.with_words("imagenet")

_V5 = HeadLayout(anchors=(3,), objectness="score", scores_from=5)
_V8 = HeadLayout(anchors=(1,), transposed=True)
_X = replace(_V5, anchors=(1,))
_PICKED = HeadLayout(box="xyxy", class_column=5)
_OBB = replace(_V8, rotated=True)
_PICKED_OBB = HeadLayout(class_column=5, rotated=True)
_QUERIES = HeadLayout(units="normalised")
_SIGMOID = replace(_QUERIES, activation="sigmoid")
_CORNERS = HeadLayout(box="xyxy", anchors=(1,))
_DEEPSTREAM = HeadLayout(anchors=(1, 3), class_column=5)
_USUAL_SIDES = (320, 416, 512, 640, 1024, 1280)
_ENOUGH_ROWS = 50
"""Among fewer, a damaged row or two would make a right head look wrong."""

HEADS = {
    head.name: head
    for head in (
        Head("yolov5", "YOLOv5 or YOLOv7", _CENTRED, _V5),
        Head("yolov5-seg", "YOLOv5 with masks", _CENTRED, replace(_V5, extras="masks")),
        Head("yolov6", "YOLOv6", _CENTRED, replace(_X, objectness="one")),
        Head("yolov8", "YOLOv8 and its successors", _CENTRED, _V8),
        Head("yolov8-seg", "YOLOv8 with masks", _CENTRED, replace(_V8, extras="masks")),
        Head("yolov8-pose", "YOLOv8 with keypoints", _CENTRED, replace(_V8, extras="keypoints")),
        Head("yolov8-normalised", "YOLOv8 for TFLite", _CENTRED, replace(_V8, units="normalised")),
        Head("yolov8-obb", "YOLOv8 with rotated boxes", _CENTRED, _OBB),
        Head(
            "yolov8-obb-normalised",
            "YOLOv8 with rotated boxes, for TFLite",
            _CENTRED,
            replace(_OBB, units="normalised"),
        ),
        Head("yolox", "YOLOX", _TOP_LEFT, replace(_X, units="strides")),
        Head("yolox-decoded", "decoded YOLOX", _TOP_LEFT, _X),
        Head("yolo-nas", "YOLO-NAS or DAMO-YOLO", _CENTRED, _CORNERS, "scores"),
        Head("ppyoloe", "PP-YOLOE or PicoDet", _STRETCHED, _CORNERS, "class rows"),
        Head("deepstream", "DeepStream-Yolo (centres)", _CENTRED, _DEEPSTREAM),
        Head(
            "deepstream-corners",
            "DeepStream-Yolo (corners)",
            _CENTRED,
            replace(_DEEPSTREAM, box="xyxy"),
        ),
        Head("end-to-end", "end-to-end (x1 y1 x2 y2 score class)", _CENTRED, _PICKED),
        Head(
            "end-to-end-normalised",
            "end-to-end for TFLite",
            _CENTRED,
            replace(_PICKED, units="normalised"),
        ),
        Head("end-to-end-obb", "end-to-end with rotated boxes", _CENTRED, _PICKED_OBB),
        Head(
            "end-to-end-obb-normalised",
            "end-to-end with rotated boxes, for TFLite",
            _CENTRED,
            replace(_PICKED_OBB, units="normalised"),
        ),
        Head(
            "yolov7-end-to-end",
            "end-to-end YOLOv7",
            _CENTRED,
            replace(_PICKED, box_from=1, scores_from=6),
        ),
        Head("rtdetr", "RT-DETR (score, class)", _STRETCHED, replace(_QUERIES, class_column=5)),
        Head("rtdetr-scores", "RT-DETR (a score for each class)", _STRETCHED, _QUERIES),
        Head("rtdetr-logits", "RT-DETR (logits)", _SMOOTHED, _SIGMOID, "logits"),
        Head("rtdetrv2", "RT-DETRv2", _SMOOTHED, _PICKED, "picked"),
        Head("detr", "DETR", _IMAGENET, replace(_QUERIES, activation="softmax"), "logits"),
        Head("detr-sigmoid", "DETR with a sigmoid", _IMAGENET, _SIGMOID, "logits"),
        Head("rf-detr", "RF-DETR", _IMAGENET, _SIGMOID, "dets"),
    )
}


def head_named(name: str) -> Head:
    """Return the head of this name."""
    if name not in HEADS:
        advice = Advice(f"Set {{}} to one of {', '.join(HEADS)}.", Option("head"))
        raise InputError(f"{name!r} is not a known head", code="invalid_option", advice=advice)
    return HEADS[name]


def origin_of(head: str, input_size: Size | None) -> Origin:
    """Return what a head tells of its model: its framework's settings, or that it needs no NMS."""
    layout = head_named(head).layout
    preset = "YOLOv5 detect" if head.startswith("yolov5") else None
    if head.startswith(("yolov8", "end-to-end")):
        preset = "Ultralytics OBB" if layout.rotated else "Ultralytics predict"
    # A head with no grid gives queries, or boxes that the network has picked already.
    return Origin(preset=preset, head=head, input_size=input_size, nms_free=not layout.anchors)


def fitting_heads(
    tensor: Array, input_size: Size | None = None, form: Form = "table", least: Fit = Fit.ROWS
) -> list[str]:
    """Return the heads that fit a tensor best, and at least as well as `least`."""
    with np.errstate(over="ignore", invalid="ignore"):
        fits = {
            head.name: head.layout.fit(table, input_size)
            for head in HEADS.values()
            if (head.layout.extras == "masks" if form == "masks" else head.form == form)
            and (table := head.layout.table(tensor)) is not None
        }
    best = max([*fits.values(), least])
    heads = [name for name, fit in fits.items() if fit == best]
    # No other head has a score of exactly 1 in every row.
    return ["yolov6"] if "yolov6" in heads else heads


def check_head(tensor: Array, head: str, input_size: Size | None, form: Form = "table") -> None:
    """Refuse a head that the user chose, if another clearly fits or its boxes cannot be these."""
    layout, table = head_named(head).layout, _table(tensor, head)
    with np.errstate(over="ignore", invalid="ignore"):
        if layout.fit(table, input_size) >= Fit.ROWS:
            return
        filled = table if layout.anchors else table[table.any(axis=1)]  # the rest are padding
        holds_boxes = len(filled) < _ENOUGH_ROWS or layout.has_boxes(filled)
    if (others := fitting_heads(tensor, input_size, form)) or not holds_boxes:
        advice = Advice.one_of("head", others) if others else Advice("Check {}.", Option("head"))
        cause = f"an output of shape {tensor.shape} with these values is not that of {head}"
        raise InputError(cause, code="wrong_head", advice=advice)


def saved_outputs(arrays: Mapping[str, Array]) -> Outputs | None:
    """Return which arrays of a file are a network's outputs, or None if they are plain boxes."""
    are_floats = len(arrays) > 1 and all(array.dtype.kind == "f" for array in arrays.values())
    if not are_floats or (outputs := known_outputs(arrays)) is None or outputs.form == "picked":
        return None
    # A column of scores or labels would pass for the scores of one class.
    boxes = arrays[outputs.names[0]]
    fewest = MOST_PICKED if outputs.form in ("scores", "class rows") else 0
    return (
        outputs
        if outputs.form == "logits" or (boxes.ndim == 3 and boxes.shape[1] > fewest)
        else None
    )


def has_batch_column(tensor: Array) -> bool:
    """Return whether each row starts with the index of the first image in a batch."""
    if tensor.ndim > 2 or tensor[:, :1].any():
        return False
    return any(HEADS[head].layout.box_from for head in fitting_heads(tensor))


def possible_sides(tensor: Array, head: str) -> list[int | None]:
    """Return the usual input sizes that a tensor's boxes fit in, or none if no size is needed."""
    row = head_named(head)
    if input_size_of(tensor, head) or not row.needs_input_size:
        return []
    if row.layout.units == "strides":  # only its own size would decode it
        decode(tensor, head, (1, 1))
    reach = decode(tensor, head, (1, 1), (1, 1))[0].max(initial=0)
    return [side for side in _USUAL_SIDES if reach <= 1.25 * side] or [_USUAL_SIDES[-1]]


def input_size_of(tensor: Array, head: str) -> Size | None:
    """Return the size of the network's input, where the tensor's grid gives it away."""
    grid = head_named(head).layout.grid(_table(tensor, head))
    return grid.size if grid else None


def class_count(tensor: Array, head: str) -> int | None:
    """Return how many classes the head scores. One with a column of classes does not say."""
    return head_named(head).layout.class_count(_table(tensor, head))


def decode(
    tensor: Array,
    head: str,
    image_size: Size,
    input_size: Size | None = None,
    how: Preprocessing | None = None,
) -> tuple[Array, Array, Array]:
    """Return one image's boxes (x1 y1 x2 y2 in its pixels, unclipped), scores and classes.

    Those of a rotated head are cx cy w h angle. `how` replaces the head's usual preparation.
    Rows that hold NaN are passed on, for the caller to count. An error names no file.
    """
    row, table = head_named(head), _table(tensor, head)
    row = replace(row, preprocessing=how or row.preprocessing)
    input_size = (input_size or input_size_of(tensor, head)) if row.needs_input_size else image_size
    if input_size is None:
        raise InputError(
            f"the size of the network's input does not follow from {len(table):,} rows of "
            f"{head} output",
            code="unknown_input_size",
            advice=Advice("Set {} to a size such as 640 or 640x384.", Option("input_size")),
        )
    with np.errstate(over="ignore", invalid="ignore"):
        boxes, scores, labels = row.layout.decode(table, input_size)
        return row.preprocessing.letterbox(image_size, input_size).undo(boxes), scores, labels


def _table(tensor: Array, head: str) -> Array:
    if (table := head_named(head).layout.table(tensor)) is None:
        raise InputError(
            f"a {tensor.dtype} tensor of shape {tensor.shape} with these values is not one "
            f"image's {head} detection output",
            code="wrong_head",
            advice=Advice("Check {}.", Option("head")),
        )
    return table
