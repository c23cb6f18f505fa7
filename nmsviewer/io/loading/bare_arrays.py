"""Arrays with no names, one for each image: tables of boxes, or a network's outputs to decode."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.heads.known_heads import HEADS, fitting_heads, has_batch_column, input_size_of
from nmsviewer.heads.layout import SCORE_FLOOR, Fit
from nmsviewer.io.common import limits
from nmsviewer.io.common.images import GIVE_SIZE
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes, rotated_columns, stack
from nmsviewer.io.loading.columns import Guess, infer_columns
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.readers.base import ReadRequest
from nmsviewer.io.readers.keyed import BareArrays, narrowed
from nmsviewer.io.readers.table import CellTable
from nmsviewer.model import Advice, AmbiguousInput, Array, InputError, Notice, Option, Reading

_TABLE_WIDTHS = (4, 5, 6, 7)
_FEWEST_ANCHORS = 1000
_BATCH_COLUMNS = "_ x1 y1 x2 y2 class score"


def boxes_in_arrays(arrays: BareArrays, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    """Return the boxes in arrays that are either a network's outputs or tables of boxes."""
    is_free = request.role == "candidates" and not request.columns
    if not (is_free and (arrays.outputs != "table" or _is_head(arrays.example[1], request))):
        return infer_columns(_table(arrays.tensors, request), request, images, _is_usual)
    head = _only_head(arrays, request)
    each = (_decoded(ref, tensor, head, request, images) for ref, tensor in arrays.tensors)
    raw, title = replace(stack(each, request.path), numbering=LabelKind.INDICES), HEADS[head].title
    size = request.source.input_size or input_size_of(arrays.example[1], head)
    of_input = f", from an input of {size[0]} x {size[1]}" if size else ""
    text = (
        f"The candidates are decoded as the output of {title}{of_input}. "
        f"Scores below {SCORE_FLOOR} are left out."
    )
    raw = replace(raw, origin=known_heads.origin_of(head, size), is_raw_head=True)
    return raw.noted("format", f"decoded as {title}", text)


def _table(tensors: Iterable[tuple[ImageRef, Array]], request: ReadRequest) -> CellTable:
    files, blocks, counts, total = list[ImageRef](), list[Array](), list[int](), 0
    for ref, tensor in tensors:
        rows = np.atleast_2d(tensor[0] if tensor.ndim == 3 and len(tensor) == 1 else tensor)
        if rows.size and (rows.ndim > 2 or (blocks and rows.shape[1] != blocks[0].shape[1])):
            columns = blocks[0].shape[1] if blocks else "5 or 6"
            raise InputError(f"{ref.file}: expected N x {columns}, not {tensor.shape}")
        files.append(ref)
        counts.append(len(rows) if rows.size else 0)
        limits.check(total := total + counts[-1], limits.MAX_BOXES, "boxes", request.path)
        if rows.size:
            blocks.append(narrowed(rows))
    values = np.concatenate(blocks) if blocks else np.zeros((0, 0))
    return CellTable(values, files, np.repeat(np.arange(len(files), dtype=np.int32), counts))


def _is_usual(guess: Guess) -> bool:
    usual = ("box score class", "box score", "box class", "box")
    return guess.fmt == "xyxy" and guess.order in usual and "image" not in guess.columns


def _is_head(tensor: Array, request: ReadRequest) -> bool:
    """Return whether this is a network's output.

    A narrow array is a plain list of boxes, unless it has a batch axis, a column of batch indices,
    or a network's grid.
    """
    if request.source.head or request.source.input_size or tensor.ndim > 2:
        return True
    if tensor.ndim < 2 or not tensor.size:
        return False
    if tensor.shape[1] not in _TABLE_WIDTHS or has_batch_column(tensor):
        return True
    on_grid = fitting_heads(tensor, least=Fit.GRID) or "yolox" in fitting_heads(tensor)
    return len(tensor) >= _FEWEST_ANCHORS and bool(on_grid)


def _only_head(arrays: BareArrays, request: ReadRequest) -> str:
    """Return the head to decode by. Each reading of a question holds all that is missing."""
    (ref, tensor), outputs, source = arrays.example, arrays.outputs, request.source
    sure = [source.head] if source.head else fitting_heads(tensor, source.input_size, outputs)
    heads = sure or fitting_heads(tensor, source.input_size, outputs, Fit.VALUES)
    if not heads:
        raise InputError(
            f"{ref.file}: an array of shape {tensor.shape} with these values is neither N x 5, "
            f"N x 6 nor one image's output from a known head ({', '.join(HEADS)})"
        )
    answers: dict[str, dict[str, Any]] = {}
    for head in heads:
        with limits.naming(ref.file):
            if source.head:
                known_heads.check_head(tensor, head, source.input_size, outputs)
            sides = [] if source.input_size else known_heads.possible_sides(tensor, head)
        title = f"Head: {HEADS[head].title}"
        sized = {f"{title}, at {n} x {n}": {"head": head, "input_size": (n, n)} for n in sides}
        answers |= sized or {title: {"head": head}}
    needs_size = any("input_size" in answer for answer in answers.values())
    if len(sure) == 1 and not needs_size:
        return sure[0]
    advice = Advice("Set {} to a size such as 640 or 640x384.", Option("input_size"))
    cause = f"the output of {HEADS[heads[0]].title} does not tell the size of its input"
    if len(sure) != 1:
        cause = "more than one head fits" if sure else "its rows are not the grid of a known head"
        choice = Advice.one_of("head", heads)
        advice = choice + advice if needs_size else choice
    if not (source.head or source.input_size) and has_batch_column(tensor):
        answers["Boxes in the image's own pixels"] = {"candidates_columns": _BATCH_COLUMNS}
        template = "If the boxes are in the image's own pixels, use {}."
        advice += Advice(template, Option("candidates_columns", _BATCH_COLUMNS))
    readings = [Reading(title, replace(source, **options)) for title, options in answers.items()]
    code = "unknown_input_size" if len(sure) == 1 else "ambiguous_head"
    raise AmbiguousInput(f"{ref.file}: {cause}", readings, code=code, advice=advice)


def _decoded(
    ref: ImageRef, tensor: Array, head: str, request: ReadRequest, images: ImageIndex
) -> RawBoxes:
    """Return the boxes of one output, in its image's pixels if the size of that is known."""
    source, size = request.source, images.size_of(ref)
    with limits.naming(ref.file):
        target = size or source.input_size or input_size_of(tensor, head)
        if target is None or (size is None and (source.truth or source.images)):
            cause = "placing the network's boxes needs the size of the image"
            raise InputError(cause, code="unknown_image_size", advice=GIVE_SIZE)
        boxes, scores, labels = known_heads.decode(tensor, head, target, source.input_size)
    shapes = rotated_columns(boxes) if HEADS[head].layout.rotated else {"boxes": boxes}
    raw = RawBoxes.of_image(ref, **shapes, scores=scores, labels=labels)
    text = "The boxes are in the pixels of the network's input, not of the image."
    warning = Notice(text, warning=True, code="unknown_image_size", advice=GIVE_SIZE)
    return raw if size else raw.with_notices(warning)
