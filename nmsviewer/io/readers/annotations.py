"""Collecting annotations one by one, for the formats that store them so."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import (
    BoxFormat,
    ImageRef,
    LabelKind,
    RawBoxes,
    label_columns,
    tidy_name,
)
from nmsviewer.io.readers.base import ReadRequest
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.runtime import task

_COLUMNS = {
    "scores": np.float32,
    "difficult": bool,
    "crowd": bool,
    "any_class": bool,
    "visibility": np.float32,
    "tracks": np.int64,
    "angles": np.float64,
}


class Annotation(NamedTuple):
    """One annotation. Its numbers may still be text, or anything that a damaged file holds."""

    label: str | float | None
    box: Iterable[Any] | None
    """Four numbers, or None for a shape that is left out."""
    score: Any = None
    difficult: bool = False
    crowd: bool = False
    any_class: bool = False
    visibility: float = math.nan
    track: Any = -1
    name: str | None = None
    """The class's name, where `label` is its number."""
    note: str = ""
    """What became of shapes of this kind, in a few words for a result's heading."""
    corners: Sequence[float] | None = None
    """x y x y x y x y of a rotated box, around which `box` lies."""
    angle: float = 0
    """By how much `box` is turned, where the format does not say in which unit."""


NO_AREA = Annotation(None, None, note="points and lines left out")


class AnnotationList:
    """Collects the images and annotations of one role's files."""

    def __init__(self, request: ReadRequest) -> None:
        self._request = request
        self.left_out: list[str] = []
        self.names: dict[Any, str] = {}
        """The names of classes that are written as numbers."""
        self._images: dict[ImageRef, int] = {}
        self._image = 0
        self._classes: dict[str | float | None, int] = {}
        self._rows = array("d")
        self._corners = array("d")
        self._count = 0
        self._scored = False
        self._notes = Counter[str]()

    def start_image(self, ref: ImageRef) -> None:
        """List an image, if it is new. The annotations that follow are its own."""
        self._image = self._images.setdefault(ref, len(self._images))

    @contextmanager
    def attempt(self, place: str) -> Iterator[None]:
        """Leave out the annotation at `place` if reading it fails."""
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
        if shape.box is not None:
            self._add_row(shape, [as_float(value) for value in shape.box])
        elif not shape.note:
            raise ValueError("it has no box")
        if shape.note:
            self._notes[shape.note] += 1

    def _add_row(self, shape: Annotation, box: list[float]) -> None:
        if len(box) != 4:
            raise ValueError(f"its box has {len(box)} numbers, not 4")
        score = math.nan if shape.score is None else as_float(shape.score)
        flags = shape.difficult, shape.crowd, shape.any_class, shape.visibility, float(shape.track)
        code = self._classes.setdefault(shape.label, len(self._classes))
        self._rows.extend((self._image, code, *box, score, *flags, shape.angle))
        if shape.corners is not None:
            self._corners.extend((self._count, *shape.corners))
        self._scored |= shape.score is not None
        if shape.name:
            self.names[shape.label] = shape.name
        self._count += 1
        limits.check(self._count, limits.MAX_BOXES, "boxes", self._request.path)
        if self._count % 10_000 == 0:
            task.current().check()

    def build(self, fmt: BoxFormat = "xyxy", numbering: LabelKind = LabelKind.EITHER) -> RawBoxes:
        """Return the boxes collected. `numbering` is what classes that are numbers stand for."""
        rows = np.array(self._rows).reshape(-1, 6 + len(_COLUMNS))
        columns: dict[str, Any] = {
            name: rows[:, place].astype(kind)
            for place, (name, kind) in enumerate(_COLUMNS.items(), 6)
        }
        given = {
            "scores": self._scored,
            "any_class": columns["any_class"].any(),
            "visibility": not np.isnan(columns["visibility"]).all(),
            "tracks": (columns["tracks"] >= 0).any(),
            "angles": not self._corners and columns["angles"].any(),
        }
        return RawBoxes(
            list(self._images),
            rows[:, 0].astype(np.int32),
            rows[:, 2:6].copy(),
            fmt,
            corners=self._corner_column(),
            notices=tuple(self._notices()),
            left_out=tuple(self.left_out),
            **{name: column for name, column in columns.items() if given.get(name, True)},
            **self._label_columns(rows[:, 1].astype(np.int32), numbering),
        )

    def _notices(self) -> Iterator[Notice]:
        for what, count in self._notes.items():
            text = f"In the {self._request.role}: {what} ({count:,})."
            yield Notice(text, code="shapes_converted", heading=what)

    def _corner_column(self) -> Array | None:
        if not self._corners:
            return None
        rows, corners = np.array(self._corners).reshape(-1, 9), np.full((self._count, 8), np.nan)
        corners[rows[:, 0].astype(int)] = rows[:, 1:]
        return corners.reshape(-1, 4, 2)

    def _label_columns(self, codes: Array, numbering: LabelKind) -> dict[str, Any]:
        if set(self._classes) <= {None}:
            return {}
        columns = label_columns(list(self._classes), codes)
        if columns["numbering"] is LabelKind.NAMES:
            return columns
        named = ((str(label), str(name)) for label, name in self.names.items())
        names = {int(k): tidy_name(name) for k, name in named if k.isdecimal() and len(k) < 10}
        return columns | {"numbering": numbering, "names": names}


def as_float(value: Any) -> float:
    """Return a number that may be written as text, or raise a `ValueError` that shows it."""
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.80} is not a number") from None


def bounding_box(points: Array) -> list[float]:
    """Return the x1 y1 x2 y2 box around N x 2 points."""
    if not len(points):
        return [np.nan] * 4
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def polygon(label: str | float | None, points: Sequence[Any], **more: Any) -> Annotation:
    """Return the x1 y1 x2 y2 box around x y x y ..., as a shape."""
    if len(points) % 2 or len(points) < 4:
        raise ValueError(f"its polygon has {len(points)} numbers")
    corners = bounding_box(np.reshape([as_float(value) for value in points], (-1, 2)))
    return Annotation(label, corners, **more)


def quadrilateral(label: str | float | None, points: Sequence[Any], **more: Any) -> Annotation:
    """Return a rotated box, from x y x y x y x y."""
    if len(points) != 8:
        raise ValueError(f"its corners are {len(points)} numbers, not 8")
    corners = [as_float(value) for value in points]
    return Annotation(label, bounding_box(np.reshape(corners, (4, 2))), corners=corners, **more)


def turned_corners(x: float, y: float, width: float, height: float, degrees: float) -> list[float]:
    """Return x y x y x y x y of a rectangle, turned clockwise on screen about its centre x y."""
    turn = math.radians(degrees % 360)
    cos, sin = (round(ratio, 15) / 2 for ratio in (math.cos(turn), math.sin(turn)))
    sides = (-width, -height), (width, -height), (width, height), (-width, height)
    return [v for w, h in sides for v in (x + (w * cos - h * sin), y + (w * sin + h * cos))]


def around_ellipse(x: float, y: float, width: float, height: float, degrees: float) -> list[float]:
    """Return the x1 y1 x2 y2 box around an ellipse, rotated about its centre."""
    turn = math.radians(degrees % 360)
    cos, sin = (abs(round(ratio, 15)) for ratio in (math.cos(turn), math.sin(turn)))
    across, down = np.hypot([width * cos, width * sin], [height * sin, height * cos]) / 2
    return [x - across, y - down, x + across, y + down]
