"""The longer rows of YOLO text, which hold polygons, keypoints or a track id, as plain boxes."""

import numpy as np

from nmsviewer.formats.sheet import Role
from nmsviewer.model import Array, Notice
from nmsviewer.model.phrases import counted

_ORIENTED_BOX = 9


class Outlines:
    def __init__(self, role: Role) -> None:
        self.role = role
        self._polygon_lengths: list[int] = []
        self._poses = 0
        self._tracked = 0

    def reduced(self, row: list[str]) -> list[str]:
        """`class cx cy w h [score]` if the row is one of those; otherwise the row itself."""
        try:
            values = np.array(row[1:], np.float64)
        except ValueError:
            return row
        if len(values) < 6 or not _are_normalised(values[:5]):
            return row
        if self.role == "candidates" and len(values) == 6:  # a triangle would also have a score
            self._tracked += row[-1].isdecimal()
            return row[:-1] if row[-1].isdecimal() else row
        if _is_pose(values):
            self._poses += 1
            return row[:5]
        points, score = values[: len(values) // 2 * 2], row[1 + len(values) // 2 * 2 :]
        if not _are_normalised(points):
            return row
        self._polygon_lengths.append(len(points) + 1)
        low, high = points.reshape(-1, 2).min(axis=0), points.reshape(-1, 2).max(axis=0)
        return [row[0], *map(repr, [*((low + high) / 2).tolist(), *(high - low).tolist()]), *score]

    def notices(self) -> list[Notice]:
        lengths = self._polygon_lengths
        done = (
            (len(lengths), "polygon", "became the boxes around them"),
            (self._poses, "row", "had keypoints, which are left out"),
            (self._tracked, "row", "ended in a track id, which is left out"),
        )
        notices = [
            Notice(f"In the {self.role}, {counted(count, noun)} {what}.")
            for count, noun, what in done
            if count
        ]
        if len(lengths) > 2 and len(set(lengths)) == 1 and lengths[0] > _ORIENTED_BOX + 2:
            text = (
                f"All polygons of the {self.role} have the same length. If they are boxes followed "
                f'by keypoints, pass --{self.role}-columns "class cx cy w h _ _ ...", a _ for each.'
            )
            notices.append(Notice(text, warning=True))
        return notices


def _are_normalised(values: Array) -> bool:
    return bool(np.abs(values - 0.5).max() < 1)


def _is_pose(values: Array) -> bool:
    """A box, then x, y and a visibility of 0, 1 or 2 for each keypoint."""
    shaped = len(values) % 3 == 1 and values[2:4].min() > 0 and (values % 1).any()
    return bool(shaped and np.isin(values[6::3], (0, 1, 2)).all())
