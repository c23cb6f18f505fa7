"""What the usual names in a header row mean, and headers whose boxes lie in one cell."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple

from nmsviewer.io.readers.base import BoxFile
from nmsviewer.io.readers.cells import Row, holds_box, is_number, number, rows_of
from nmsviewer.io.readers.layouts import BOX_COLUMNS, MORE_CORNERS, Layout, box_columns

_NAMES = {
    "image": "filename imagename imgname imagepath imgpath filepath imagefile image img file path "
    "imagefilename imgfilename imgfile imageid imgid imageindex imageidx imagenumber imageno "
    "imageurl photo picture video videoname videofile videopath videoid",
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
    return names if box_columns(meanings_of(names)) else None


def meanings_of(names: list[str]) -> Layout:
    """Return what each of a header's bare names stands for."""
    return tuple(MEANINGS.get(name, "_") for name in names)


def has_images(names: list[str]) -> bool:
    """Return whether a header has a column of images, or of frames."""
    return not {"image", "frame"}.isdisjoint(meanings_of(names))


def plain(cell: str) -> str:
    """Return a heading's bare name: 'Pred. score (%)' gives 'score'."""
    bare = re.sub(r"[(\[](?!(deg|degrees|rad|radians)[)\]]).*[)\]]", "", cell[:80].lower())
    name = re.sub(r"[^a-z0-9]", "", bare)
    return re.sub(r"^(predicted|prediction|pred|detection)(?=.)", "", name)


_HEADINGS = re.compile(r"(b|bounding)?box(es)?(string|xywh|xyxy)?|string|coord(inate)?s|rect|xyxy")
_TOKEN = re.compile(r"""[^\s,;\[\]()"']+""")
BoxCell = Literal["usual", "open", "unknown"]
"""What a convention says of a box in one cell: all, nothing, or not even that it is a box."""
_CORNERS, _SIZES = BOX_COLUMNS["xyxy"], BOX_COLUMNS["xywh"]
_CONVENTIONS = {4: _CORNERS, 5: ("score", *_SIZES), 6: ("class", "score", *_CORNERS)}
"""What Kaggle's competitions usually mean by so many items a box."""


class Unpacked(NamedTuple):
    """A table whose boxes lay in one cell, with a row for each box and a column for each number."""

    names: list[str]
    """The header, with the usual names of the cell's items in its place."""
    headings: list[str]
    """The header as it is written, with `bbox[0]` and so on for the cell's items."""
    box_cell: BoxCell
    rows: Iterator[Row]


def unpacked(document: BoxFile) -> Unpacked | None:
    """Spread out a table with `[x, y, w, h]` in a cell or, as on Kaggle, all an image's boxes."""
    opening = document.text[:200_000].lstrip()
    if holds_box(_TOKEN.findall(line := re.split(r"[\r\n]", opening[:2000])[0])):
        return None
    separator, text = max(",;\t", key=line.count), "\n".join(opening.splitlines()[:200])
    header, *first = [cells for _, cells in rows_of(text, separator)] or [[]]
    names = [plain(cell) for cell in header]
    if header_names(header):
        return None

    def split(row: list[str], column: int) -> tuple[list[str], str, list[str]]:
        end = column + 1 + max(len(row) - len(header), 0)  # the cell may have no quotes around it
        return row[:column], separator.join(row[column:end]), row[end:]

    def is_one_box(row: list[str], column: int) -> bool:
        items = _TOKEN.findall(cell := split(row, column)[1].strip())
        is_cell = len(row) == len(header) > 1 or cell[:1] + cell[-1:] in ("[]", "()")
        return is_cell and bool(names[column]) and len(items) == 4 and holds_box(items)

    known = [k for k, name in enumerate(names) if _HEADINGS.fullmatch(name)]
    others = (k for k in range(len(header[:40])) if any(is_one_box(row, k) for row in first))
    if (column := next(chain(known, others), -1)) < 0:
        return None

    def spread(count: int) -> Iterator[Row]:
        for line, row in islice(rows_of(document.text, separator), 1, None):
            before, cell, after = split(row, column)
            items = _TOKEN.findall(cell)
            if not any(number(item) is not None for item in items):
                items = [""] * count  # no_box, or nothing: an image without boxes
            if len(items) % count:  # one item missing would shift all those after it
                yield line, ["?"]
                continue
            for start in range(0, len(items), count):
                yield line, [*before, *items[start : start + count], *after]

    if not (counts := [n for row in first if (n := _items_per_box(split(row, column)[1]))]):
        return None
    count, name = max(counts, key=counts.count), names[column] if known else ""
    if name.endswith("string") and column and not has_images(names):
        names[0] = "image"  # such as patientId
    # Beside the box, a width and a height are the image's.
    names = [f"image{n}" if MEANINGS.get(n) in ("w", "h") else n for n in names]
    has_sizes = count == 4 and not name.endswith(("string", "xyxy"))
    names[column : column + 1] = _SIZES if has_sizes else _CONVENTIONS[count]
    headings = list(header)
    headings[column : column + 1] = [f"{header[column]}[{k}]" for k in range(count)]
    box_cell: BoxCell = "usual" if name.endswith(("string", "xywh", "xyxy")) else "open"
    return Unpacked(names, headings, box_cell if known else "unknown", spread(count))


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
