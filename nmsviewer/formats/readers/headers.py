"""What the usual names in a header row mean."""

import re

from nmsviewer.formats.readers.numerals import is_number
from nmsviewer.formats.readers.table import Layout, Table, form_of
from nmsviewer.model import InputError

_NAMES = {
    "image": "filename imagename imgname imagepath imgpath filepath imagefile image img file path "
    "imageid imgid frame frameid",
    "class": "classid categoryid labelid clsid classindex class cls category label classname "
    "categoryname labelname name classes labels",
    "score": "score confidence conf probability prob scores confidencescore",
    "x1": "x1 xmin minx left xtl xleft",
    "y1": "y1 ymin miny top ytl ytop",
    "x2": "x2 xmax maxx right xbr xright",
    "y2": "y2 ymax maxy bottom ybr ybottom",
    "x": "x",
    "y": "y",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "w": "w width",
    "h": "h height",
    "area": "area",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
_PREFERENCE = list(_MEANINGS)
_FROM_ZERO = {"x0": "x1", "y0": "y1", "x1": "x2", "y1": "y2"}


def header_names(row: list[str]) -> list[str] | None:
    """The row's cells as bare names, if they name the columns of a box."""
    if sum(map(is_number, row[:40])) > 1:
        return None
    names = [_bare(cell) for cell in row]
    if "x0" in names:
        names = [_FROM_ZERO.get(name, name) for name in names]
    return names if form_of(tuple(_MEANINGS.get(name, "_") for name in names)) else None


def has_scores(names: list[str]) -> bool:
    return any(_MEANINGS.get(name) == "score" for name in names)


def has_images(names: list[str]) -> bool:
    return any(_MEANINGS.get(name) == "image" for name in names)


def layout_of(names: list[str], table: Table) -> Layout:
    """One column for each meaning. Beside a column of class numbers, one of words is `name`."""
    layout = ["_"] * len(names)
    known = [column for column, name in enumerate(names) if name in _MEANINGS]
    for column in sorted(known, key=lambda column: _PREFERENCE.index(names[column])):
        meaning = _MEANINGS[names[column]]
        if names.count(names[column]) > 1:
            raise InputError(f"{table.files[0].file}: the header has {names[column]} twice")
        if meaning not in layout:
            layout[column] = meaning
        elif meaning == "class" and "name" not in layout:
            first = layout.index("class")
            if table.is_words(column) and not table.is_words(first):
                layout[column] = "name"
            elif table.is_words(first) and not table.is_words(column):
                layout[first], layout[column] = "name", "class"
    # Beside corners, a width and a height are the image's or are redundant.
    spare = {"corners": "x y cx cy w h", "xywh": "cx cy x2 y2", "centred": "x y x1 y1 x2 y2"}
    unused = spare[form_of(tuple(layout)) or "corners"].split()
    return tuple("_" if meaning in unused else meaning for meaning in layout)


def _bare(cell: str) -> str:
    name = re.sub(r"[^a-z0-9]", "", re.sub(r"\(.*\)|\[.*\]", "", cell[:80].lower()))
    return re.sub(r"^(bbox|box|bb)(?=.)|(px|pixels|norm|normali[sz]ed)$", "", name)
