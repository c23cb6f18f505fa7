"""What the usual names in a header row mean, and headers whose boxes lie in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

from nmsviewer.io.readers.base import BoxFile
from nmsviewer.io.readers.cells import Row, is_number, number, rows_of
from nmsviewer.io.readers.layouts import MORE_CORNERS, box_columns

_NAMES = {
    "image": "filename imagename imgname imagepath imgpath filepath imagefile image img file path "
    "imageid imgid imageindex imageidx imagenumber imageno imageurl photo picture "
    "video videoname videofile videopath videoid",
    "frame": "frame frameid frameindex frameidx framenumber framenum frameno framenr framename "
    "framecount",
    "track": "trackid trackerid trackingid",
    "folder": "folder foldername subfolder directory dir dirname subdir imagefolder imagedir",
    "class": "classid categoryid labelid clsid classindex class cls category label classname "
    "categoryname labelname objectclass classlabel objectlabel name classes labels",
    "score": "score confidence conf probability prob scores confidencescore detscore detconf",
    "x1": "x1 xmin minx left xtl xleft",
    "y1": "y1 ymin miny top ytl ytop",
    "x2": "x2 xmax maxx right xbr xright",
    "y2": "y2 ymax maxy bottom ybr ybottom",
    **{name: name for name in MORE_CORNERS},
    "angle": "angleradians rotationradians thetaradians anglerad",
    "degrees": "angledegrees rotationdegrees thetadegrees angledeg",
    "x": "x",
    "y": "y",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "w": "w width",
    "h": "h height",
    "area": "area",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult ignore",
}
MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
"""The column that each usual name stands for. Of two names for one column, the first is better."""
_AFFIXES = re.compile(r"^(bbox|box|bb)(?=.)|(px|pixels|norm|normali[sz]ed)$")
_FROM_ZERO = {f"{axis}{k}": f"{axis}{k + 1}" for axis in "xy" for k in range(5)}


def header_names(row: list[str]) -> list[str] | None:
    """Return the row's cells as bare names, if they name the columns of a box."""
    if sum(map(is_number, row[:40])) > 1:
        return None
    written = [plain(cell) for cell in row]
    names = [_AFFIXES.sub("", name) for name in written]
    # Beside bbox_width, a mere width is the image's.
    qualified = {name for name, full in zip(names, written, strict=True) if name != full}
    qualified &= {"width", "height"}
    names = [f"image{n}" if w in qualified else n for n, w in zip(names, written, strict=True)]
    if "x0" in names:
        names = [_FROM_ZERO.get(name, name) for name in names]
    return names if box_columns(tuple(MEANINGS.get(name, "_") for name in names)) else None


def has_scores(names: list[str]) -> bool:
    """Return whether a header has a column of scores."""
    return any(MEANINGS.get(name) == "score" for name in names)


def has_images(names: list[str]) -> bool:
    """Return whether a header has a column of images, or of frames."""
    return any(MEANINGS.get(name) in ("image", "frame") for name in names)


def plain(cell: str) -> str:
    """Return a heading's bare name: 'Pred. score (%)' gives 'score'."""
    bare = re.sub(r"[(\[](?!(deg|degrees|rad|radians)[)\]]).*[)\]]", "", cell[:80].lower())
    name = re.sub(r"[^a-z0-9]", "", bare)
    return re.sub(r"^(predicted|prediction|pred|detection)(?=.)", "", name)


_HEADINGS = re.compile(r"(b|bounding)?box(es)?(string|xywh|xyxy)?|string|coord(inate)?s|rect|xyxy")
_TOKEN = re.compile(r"""[^\s,;\[\]()"']+""")
_CORNERS, _SIZES = ("x1", "y1", "x2", "y2"), ("x", "y", "w", "h")
_CONVENTIONS = {4: _CORNERS, 5: ("score", *_SIZES), 6: ("class", "score", *_CORNERS)}
"""What Kaggle's competitions usually mean by so many items a box."""


@dataclass(frozen=True)
class PackedTable:
    """A table whose boxes lie in one cell: `[x, y, w, h]`, or all of an image's, as on Kaggle.

    It is spread out into a row for each box and a column for each number.
    """

    separator: str
    column: int
    names: list[str]
    """The header, with the usual names of the cell's items in its place."""
    headings: list[str]
    """The header as it is written, with `bbox[0]` and so on for the cell's items."""
    items: int
    is_stated: bool
    """Whether the heading or a convention says if the box has corners or sizes."""

    @classmethod
    def of(cls, document: BoxFile) -> Self | None:
        """Return how a file is packed, or None if it is not."""
        opening = document.text[:200_000].lstrip()
        heading = opening[:2000].partition("\n")[0]
        if not re.search("string|box|coord|rect|xyxy", heading, re.I):
            return None
        separator = max(",;\t", key=heading.count)
        text = "\n".join(opening.splitlines()[:200])
        header, *rows = [cells for _, cells in rows_of(text, separator)] or [[]]
        names = [plain(cell) for cell in header]
        column = next((k for k, name in enumerate(names) if _HEADINGS.fullmatch(name)), None)
        if column is None or header_names(header):
            return None
        cells = [_cell(row, column, len(header), separator) for row in rows]
        counts = Counter(filter(None, map(_items_per_box, cells)))
        if not counts:
            return None
        [(items, _)] = counts.most_common(1)
        is_string = names[column].endswith("string")
        usual = _CONVENTIONS[items]
        if not is_string and items == 4:
            usual = _CORNERS if names[column].endswith("xyxy") else _SIZES
        is_stated = is_string or names[column].endswith(("xywh", "xyxy"))
        if is_string and column and not has_images(names):
            names[0] = "image"  # such as patientId
        # Beside the box, a width and a height are the image's.
        names = [
            f"image{name}" if name in ("width", "height", "w", "h") else name for name in names
        ]
        names[column : column + 1] = usual
        header[column : column + 1] = [f"{header[column]}[{k}]" for k in range(items)]
        return cls(separator, column, names, header, items, is_stated)

    def rows(self, document: BoxFile) -> Iterator[Row]:
        """Yield the rows below the header, spread out."""
        width = len(self.names) - self.items + 1
        for line, row in islice(rows_of(document.text, self.separator), 1, None):
            items = _TOKEN.findall(_cell(row, self.column, width, self.separator))
            if not any(number(item) is not None for item in items):
                items = [""] * self.items  # no_box, or nothing: an image without boxes
            if len(items) % self.items:  # one item missing would shift all those after it
                yield line, ["?"]
                continue
            before, after = row[: self.column], row[max(len(row) - width, 0) + self.column + 1 :]
            for start in range(0, len(items), self.items):
                yield line, [*before, *items[start : start + self.items], *after]


def _cell(row: list[str], column: int, width: int, separator: str) -> str:
    """Return the packed cell, which may have been written without quotes around its separators."""
    return separator.join(row[column : column + 1 + max(len(row) - width, 0)])


def _items_per_box(cell: str) -> int | None:
    values = [number(item) for item in _TOKEN.findall(re.split(r"[;\])]", cell)[0])]

    def are_scores(first: int, step: int) -> bool:
        return all(value is not None and 0 <= value <= 1 for value in values[first::step])

    if sum(value is not None for value in values) < 4:
        return None
    if len(values) % 6 == 0 and are_scores(1, 6) and not any(v and v % 1 for v in values[::6]):
        return 6
    if len(values) % 5 == 0 and are_scores(0, 5):
        return 5
    return 4 if len(values) % 4 == 0 else None
