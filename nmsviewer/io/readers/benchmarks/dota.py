"""DOTA: a file an image of four corners, a class and `difficult`; or a file of results a class."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.shapes import Shape, Shapes, as_float, quadrilateral
from nmsviewer.model import Notice
from nmsviewer.model.text import pluralize

_HEADER = re.compile(r"'?(imagesource|gsd|acquisition)\b", re.IGNORECASE)
_RESULTS = re.compile(r"(?:Task[12]|comp[34]_(?:[\da-f-]+_)?det_[a-z]+)_(.+)", re.IGNORECASE)
"""The name of a class's results, in DOTA's devkit or Pascal VOC's."""
_TILE = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
_LARGEST_SCALE = 16
"""The devkit names a tile by its scale; Ultralytics puts the tile's side there, and scales none."""


def sniff(document: Document) -> Sniffed | None:
    """Recognise its header, rows of eight numbers and a word, or the name of a file of results."""
    rows = lines.first_rows(document)
    if _RESULTS.fullmatch(document.path.stem) and lines.mostly(rows, _is_result):
        return Sniffed(scored=True, one_image=True)  # the files of a folder are one set
    if lines.mostly(rows, _is_label) or (rows and _HEADER.match(rows[0][0])):
        return Sniffed(any(_is_label(row) and _has_score(row) for row in rows), one_image=True)
    return None


def _is_label(row: lines.Row) -> bool:
    return len(row) in (9, 10) and bool(lines.numbers(row[:8])) and not lines.numbers(row[8:9])


def _has_score(row: lines.Row) -> bool:
    return any(value % 1 for value in lines.numbers(row[9:]))


def _is_result(row: lines.Row) -> bool:
    return len(row) in (6, 10) and bool(lines.numbers(row[1:]))


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read labels or results. Those of a tile go back into its image."""
    shapes = Shapes(request.path)
    results = None
    for document in documents:
        results = _RESULTS.fullmatch(document.path.stem)
        if not results:
            shapes.start_image(document.ref)
        for place, row in lines.placed_rows(document):
            with shapes.attempt(place):
                if results:
                    shape = _result(row, results[1])
                    shapes.start_image(ImageRef(row[0], file=request.path))
                    shapes.add(shape)
                elif not _HEADER.match(row[0]):
                    shapes.add(_label(row, request.role == "truth"))
    raw = replace(shapes.build(), lists_images=request.role == "truth")
    return _untiled(raw, request) if results else raw


def _untiled(raw: RawBoxes, request: Request) -> RawBoxes:
    """Move boxes from tiles into their images, unless the truth or the images are tiles too."""
    tiles = [_TILE.fullmatch(ref.name or "") for ref in raw.refs]
    named = [ref for ref, tile in zip(raw.refs, tiles, strict=True) if tile]
    if not named or any(map(request.images.find, named)):
        return raw
    names = [tile[1] if tile else ref.name for ref, tile in zip(raw.refs, tiles, strict=True)]
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    moves = np.array([tile.groups()[1:] if tile else (1, 0, 0) for tile in tiles], float)[raw.image]
    scale, shift = moves[:, :1], moves[:, 1:]
    scale[scale > _LARGEST_SCALE] = 1
    text = f"The boxes of {pluralize(len(named), 'tile')} were put back into their images."
    return replace(
        raw,
        refs=[ImageRef(name, file=request.path) for name in places],
        image=np.array([places[name] for name in names], np.int32)[raw.image],
        boxes=(raw.boxes + np.tile(shift, 2)) / scale,
        corners=None if raw.corners is None else (raw.corners + shift[:, None]) / scale[:, None],
    ).with_notices(Notice(text, code="tiles_joined", heading="tiles put back into their images"))


def _label(row: lines.Row, is_truth: bool) -> Shape:
    if len(row) not in (9, 10):
        raise ValueError(f"it has {len(row)} columns, not 9 or 10")
    last = as_float(row[9]) if len(row) == 10 else None
    if is_truth:
        return quadrilateral(row[8], row[:8], difficult=last in (1, 2))
    return quadrilateral(row[8], row[:8], score=last)


def _result(row: lines.Row, label: str) -> Shape:
    if len(row) == 10:
        return quadrilateral(label, row[2:], score=row[1])
    return Shape(label, row[2:], row[1])
