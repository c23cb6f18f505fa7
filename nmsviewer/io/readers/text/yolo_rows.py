"""YOLO rows that hold more than a box: a rotated box, a polygon, keypoints or a track id."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from nmsviewer.io.common.data_yaml import is_data_yaml, keypoint_columns
from nmsviewer.io.readers.base import Document, Request
from nmsviewer.model import AmbiguousInput, Array, InputError
from nmsviewer.model.messages import Advice

WIDEST_PLAIN_ROW = 6
POLYGON = "class polygon"
"""As the columns, this says that long rows are outlines and not keypoints."""
_ORIENTED_BOX = 9
_ROWS_LOOKED_AT = 50
_FRACTIONS = re.compile(r"(?:(?:[01](?:\.\d+)?|\d(?:\.\d+)?e-\d+)(?: |$)){4}")


def stated_keypoints(request: Request) -> int | None:
    """Return how many numbers are keypoints in each row, if the dataset's data.yaml says."""
    source, path = request.source, request.path.absolute()
    given = [getattr(source, f"{request.role}_names"), source.names, source.truth, source.images]
    labels = [folder for folder in (path, *path.parents[:2]) if folder.name == "labels"]
    for file in filter(is_data_yaml, given + [folder.parent / "data.yaml" for folder in labels]):
        with suppress(InputError):
            if file and (columns := keypoint_columns(file, request.decoder)):
                return columns
    return None


def end_in_track_ids(documents: list[Document]) -> bool:
    """Return whether these are what Ultralytics' `track` saves with no scores.

    That is a file for each frame, such as yard_7.txt, in which a box that has a track ends in its
    id: a whole number that no other box of the frame has.
    """
    tracked = False
    for document in documents:
        if document.alone or not re.fullmatch(r".+_\d+", document.path.stem):
            return False
        rows = [row for line in document.text.splitlines() if (row := line.split())]
        ids = [row[5] for row in rows if len(row) == WIDEST_PLAIN_ROW]
        if not all(map(str.isdecimal, ids)) or len(set(ids)) < len(ids):
            return False
        if not all(len(row) in (5, 6) and _FRACTIONS.fullmatch(" ".join(row[1:5])) for row in rows):
            return False
        tracked |= bool(ids)
    return tracked


def has_score(row: list[str]) -> bool:
    """Return whether a row of a class and numbers ends in a score."""
    values = _values(row)
    if values is not None and (keypoints := _keypoints_in(values)):
        return len(values) > 4 + keypoints
    return (len(row) - 1) % 2 == 1  # after the class come pairs of coordinates


class LongRows:
    """Reduces such rows to plain boxes."""

    def __init__(self, request: Request, keypoints: int | None) -> None:
        """`keypoints` is how many numbers of a row are those, or None if nothing says."""
        self.request, self.role = request, request.role
        self._is_stated = keypoints is not None
        self._like_keypoints = 0
        self._keypoints = keypoints
        self._polygon_lengths: list[int] = []
        self._corners: dict[tuple[int, int], Array] = {}
        self._poses = 0

    @property
    def were_met(self) -> bool:
        """Whether any row was a polygon or had keypoints, which only YOLO's layout does."""
        return bool(self._poses or self._polygon_lengths)

    def look_at(self, rows: Iterable[list[str]]) -> None:
        """Decide from the first long rows whether they hold keypoints, which all have as many."""
        if self._keypoints is not None:
            return
        long = [row for row in islice(rows, _ROWS_LOOKED_AT) if len(row) > WIDEST_PLAIN_ROW]
        counts = [_keypoints_in(values) for row in long if (values := _values(row)) is not None]
        if counts:
            most = max(counts)
            self._keypoints = most if counts.count(most) * 2 >= len(counts) else 0

    def reduced(self, row: list[str], place: tuple[int, int]) -> list[str]:
        """Return `class cx cy w h [score]` if the row is one of those, or else the row itself.

        `place` is the position of its file, and its line.
        """
        if (values := _values(row)) is None:
            return row
        end = 5 + (self._keypoints or 0)
        if self._keypoints and end <= len(row) <= end + 2 * (self.role == "candidates"):
            self._poses += 1
            return row[:5] + row[end : end + 1]
        if not _are_normalised(values[:5]):
            return row
        if self.role == "candidates" and len(values) == 6:  # a triangle would also have a score
            return row[:-1] if row[-1].isdecimal() else row
        if self.role == "candidates" and len(values) == 10 and row[-1].isdecimal():
            row, values = row[:-1], values[:-1]  # a rotated box, its score and a track id
        points, score = values[: len(values) // 2 * 2], row[1 + len(values) // 2 * 2 :]
        if not _are_normalised(points):
            return row
        self._polygon_lengths.append(len(row))
        if not self._is_stated and len(self._polygon_lengths) <= _ROWS_LOOKED_AT:
            pairs = points.reshape(-1, 2)
            self._like_keypoints += _share_inside(pairs[2:], points) > 0.7 and _laps(pairs) > 1.05
        if len(points) == 8:
            self._corners[place] = points
        low, high = points.reshape(-1, 2).min(axis=0), points.reshape(-1, 2).max(axis=0)
        return [row[0], *map(repr, [*((low + high) / 2).tolist(), *(high - low).tolist()]), *score]

    @property
    def are_rotated(self) -> bool:
        """Whether the polygons are rotated boxes. Among outlines, four points are an outline."""
        return 0 < len(self._corners) == len(self._polygon_lengths)

    def corners_at(self, places: Iterable[tuple[int, int]]) -> Array:
        """Return the corners of the rows at `places`; NaN for a plain box."""
        none = np.full(8, np.nan)
        return np.reshape([self._corners.get(place, none) for place in places], (-1, 4, 2))

    def ask_if_unclear(self) -> None:
        """Raise a question if the polygons could as well be boxes with keypoints."""
        lengths = self._polygon_lengths
        if len(set(lengths)) != 1 or lengths[0] <= _ORIENTED_BOX + 1:
            return
        if 2 * self._like_keypoints <= min(len(lengths), _ROWS_LOOKED_AT):
            return
        offers = {"class cx cy w h ...": "boxes with keypoints", POLYGON: "polygons"}
        if self.role == "candidates":
            scored = {"class cx cy w h ... score": "boxes with keypoints and a score"}
            offers = offers | scored if lengths[0] % 2 else scored | offers
        request, option = self.request, f"{self.role}_columns"
        raise AmbiguousInput(
            f"{request.path}: the rows may be polygons, or boxes with keypoints",
            [
                request.reading(f"{self.role.capitalize()}: {text}", **{option: columns})
                for columns, text in offers.items()
            ],
            code="ambiguous_columns",
            advice=Advice.one_of(option, offers),
        )


def _values(row: list[str]) -> Array | None:
    """The numbers after the class, if they are more than a box and a score."""
    with suppress(ValueError):
        return np.array(row[1:], np.float64) if len(row) > WIDEST_PLAIN_ROW else None
    return None


def _are_normalised(values: Array) -> bool:
    return bool(np.abs(values - 0.5).max() < 1)


def _share_inside(points: Array, box: Array) -> float:
    """Return the share of N x 2 points in a cx cy w h box. A missing keypoint is 0 0."""
    inside = (np.abs(points - box[:2]) <= 0.6 * box[2:4]).all(axis=1)[points.any(axis=1)]
    return float(inside.mean()) if len(inside) else 1.0


def _keypoints_in(values: Array) -> int:
    """Return how many numbers after the box are triples of x, y and visibility, or else 0."""
    count = (len(values) - 4) // 3 * 3
    triples = values[4 : 4 + count].reshape(-1, 3)
    if not (count and _are_normalised(values[:4]) and values[2:4].min() > 0 and (values % 1).any()):
        return 0
    if np.isin(triples[:, 2], (0, 1, 2)).all() and (len(values) == 4 + count or count > 6):
        return count
    # A model's visibilities are fractions. Its points lie in the box and, read in pairs, zigzag.
    inside = _share_inside(triples[:, :2], values)
    pairs = values[: len(values) // 2 * 2].reshape(-1, 2)
    if _share_inside(pairs[2:], values) >= inside:  # they may be keypoints with no visibility
        return 0
    return count if count >= 12 and inside > 0.7 and _laps(pairs) > max(1.5, count / 20) else 0


def _laps(points: Array) -> float:
    """Return a closed path's length in laps of its box: 1 if it is convex, more if it zigzags."""
    steps = np.abs(points - np.roll(points, 1, axis=0)).sum()
    return float(steps / max(2 * np.ptp(points, axis=0).sum(), 1e-9))
