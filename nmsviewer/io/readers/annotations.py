"""Collecting annotations one by one, for the formats that store them so."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ROW_DEFAULTS, ImageRef, LabelKind, RawBoxes, label_columns
from nmsviewer.io.readers.base import BoxFile, ReadRequest
from nmsviewer.model import InputError
from nmsviewer.model.geometry import to_corners
from nmsviewer.runtime import task

_COLUMNS = ("scores", "difficult", "crowd", "any_class", "visibility", "tracks", "angles")
"""The columns that the fields of an `Annotation` fill, from `score` on."""


class Annotation(NamedTuple):
    """One annotation. Its numbers may still be text, or anything that a damaged file holds."""

    label: str | float | None
    box: Iterable[Any] | None
    """Four numbers, or None for a shape that is left out."""
    score: Any = None
    difficult: bool | None = None
    crowd: bool | None = None
    any_class: bool | None = None
    visibility: float | None = None
    track: int | None = None
    angle: float | None = None
    """By how much `box` is turned, where the format does not say in which unit."""
    name: str | None = None
    """The class's name, where `label` is its number."""
    note: str = ""
    """What became of shapes of this kind, in a few words for a result's heading."""
    corners: Sequence[float] | None = None
    """x y x y x y x y of a rotated box, around which `box` lies."""


NO_AREA = Annotation(None, None, note="points and lines left out")


class AnnotationList:
    """Collects the images and annotations of one role's files."""

    def __init__(self, request: ReadRequest) -> None:
        self._request, self.is_truth = request, request.role == "truth"
        self.left_out: list[str] = []
        self.names: dict[Any, str] = {}
        """The names of classes that are written as numbers."""
        self._images: dict[ImageRef, int] = {}
        self._classes: dict[str | float | None, int] = {}
        self._rows, self._corners = array("d"), array("d")
        self._image = self._count = 0
        self._place, self._noted_places = "", dict[str, list[str]]()

    def start_image(self, ref: ImageRef) -> None:
        """List an image, if it is new. The annotations that follow are its own."""
        self._image = self._images.setdefault(ref, len(self._images))

    @contextmanager
    def attempt(self, place: str) -> Iterator[None]:
        """Leave out the annotation at `place` if reading it fails."""
        self._place = place
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            self.left_out.append(f"{place}: it has no {error}")
        except ValueError as error:
            self.left_out.append(f"{place}: {error!s:.200}")
        except (TypeError, AttributeError, IndexError, ArithmeticError):
            self.left_out.append(f"{place}: a value is missing or of the wrong type")

    def add(self, shape: Annotation) -> None:
        """Add a shape to the current image."""
        if shape.note:
            self._noted_places.setdefault(shape.note, []).append(self._place)
            if shape.box is None:
                return
        if len(box := [as_float(value) for value in (() if shape.box is None else shape.box)]) != 4:
            raise ValueError(f"its box has {len(box)} numbers, not 4")
        cells = [math.nan if v is None else as_float(v) for v in shape[2 : 2 + len(_COLUMNS)]]
        code = self._classes.setdefault(shape.label, len(self._classes))
        self._rows.extend((self._image, code, *box, *cells))
        if shape.corners is not None:
            self._corners.extend((self._count, *shape.corners))
        if shape.name:
            self.names[shape.label] = shape.name
        self._count += 1
        limits.check(self._count, limits.MAX_BOXES, "boxes", self._request.path)
        task.current().check()

    def build(self, numbering: LabelKind) -> RawBoxes:
        """Return the boxes collected. `numbering` is what classes that are numbers stand for."""
        rows, columns = np.array(self._rows).reshape(-1, 6 + len(_COLUMNS)), dict[str, Any]()
        for name, cells in zip(_COLUMNS, rows[:, 6:].T, strict=True):
            if not (is_blank := np.isnan(cells)).all():
                blank = ROW_DEFAULTS[name]
                columns[name] = np.where(is_blank, blank, cells).astype(type(blank))
        if self._corners:
            turned, corners = np.reshape(self._corners, (-1, 9)), np.full((len(rows), 8), np.nan)
            corners[turned[:, 0].astype(int)] = turned[:, 1:]
            columns |= {"corners": corners.reshape(-1, 4, 2), "angles": None}
        if set(self._classes) - {None}:
            codes = rows[:, 1].astype(np.int32)
            columns |= label_columns(list(self._classes), codes, numbering, self.names)
        image, boxes = rows[:, 0].astype(np.int32), rows[:, 2:6].copy()
        raw = RawBoxes(list(self._images), image, boxes, left_out=tuple(self.left_out), **columns)
        for what, places in self._noted_places.items():
            text = f"In the {self._request.role}: {what} ({len(places):,}), first in {places[0]}."
            raw = raw.noted("shapes_converted", what, text)
        return raw


def collector(
    add_file: Callable[[BoxFile, AnnotationList], None],
    numbering: LabelKind = LabelKind.EITHER,
    **fields: Any,
) -> Callable[[Iterable[BoxFile], ReadRequest], RawBoxes]:
    """Return the reader of a format, given how one file is walked and any `fields` of its boxes."""

    def read(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
        found = AnnotationList(request)
        for document in documents:
            add_file(document, found)
        return replace(found.build(numbering), **fields)

    return read


def as_float(value: Any) -> float:
    """Return a number that may be written as text, or raise a `ValueError` that shows it."""
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.80} is not a number") from None


def polygon(label: str | float | None, points: Sequence[Any], **more: Any) -> Annotation:
    """Return the x1 y1 x2 y2 box around x y x y ..., as a shape."""
    if len(points) % 2 or len(points) < 4:
        raise ValueError(f"its polygon has {len(points)} numbers")
    pairs = np.reshape([as_float(value) for value in points], (-1, 2))
    return Annotation(label, [*pairs.min(axis=0), *pairs.max(axis=0)], **more)


def quadrilateral(label: str | float | None, points: Sequence[Any], **more: Any) -> Annotation:
    """Return a rotated box, from x y x y x y x y."""
    if len(points) != 8:
        raise ValueError(f"its corners are {len(points)} numbers, not 8")
    return polygon(label, points, corners=[as_float(value) for value in points], **more)


def turned_corners(x: float, y: float, width: float, height: float, degrees: float) -> list[float]:
    """Return x y x y x y x y of a rectangle, turned clockwise on screen about its centre x y."""
    corners = to_corners(np.array([[x, y, width, height, math.radians(degrees % 360)]]))
    return list(corners.round(10).flat)


def around_ellipse(x: float, y: float, across: float, down: float, degrees: float) -> list[float]:
    """Return the x1 y1 x2 y2 box around an ellipse of two radii, turned about its centre."""
    turn = math.radians(degrees % 360)
    cos, sin = (round(ratio, 15) for ratio in (math.cos(turn), math.sin(turn)))
    across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return [x - across, y - down, x + across, y + down]
