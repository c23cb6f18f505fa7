"""What the usual names in a header row mean."""

import re

import numpy as np

from nmsviewer.io.common.raw_boxes import looks_normalised
from nmsviewer.io.readers.text.table import BOX_COLUMNS, MORE_CORNERS, Layout, Table, box_columns
from nmsviewer.io.readers.text.tokenize import is_number
from nmsviewer.model import InputError

_FRAMES = (
    "frame frameid frameindex frameidx framenumber framenum frameno framenr framename framecount"
)
_NAMES = {
    "image": "filename imagename imgname imagepath imgpath filepath imagefile image img file path "
    "imageid imgid imageindex imageidx imagenumber imageno imageurl photo picture "
    f"video videoname videofile videopath videoid {_FRAMES}",
    "folder": "folder foldername subfolder directory dir dirname subdir imagefolder imagedir",
    "class": "classid categoryid labelid clsid classindex class cls category label classname "
    "categoryname labelname objectclass classlabel objectlabel name classes labels",
    "score": "score confidence conf probability prob scores confidencescore detscore detconf",
    "x1": "x1 xmin minx left xtl xleft",
    "y1": "y1 ymin miny top ytl ytop",
    "x2": "x2 xmax maxx right xbr xright",
    "y2": "y2 ymax maxy bottom ybr ybottom",
    **{name: name for name in MORE_CORNERS},
    "radians": "angleradians rotationradians thetaradians anglerad",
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
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
_COORDINATES = {name for names in BOX_COLUMNS.values() for name in names}
_PREFERENCE = list(_MEANINGS)
_AFFIXES = re.compile(r"^(bbox|box|bb)(?=.)|(px|pixels|norm|normali[sz]ed)$")
_FROM_ZERO = {f"{axis}{k}": f"{axis}{k + 1}" for axis in "xy" for k in range(5)}
_IMAGE_SIZES = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))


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
    return names if box_columns(tuple(_MEANINGS.get(name, "_") for name in names)) else None


def has_scores(names: list[str]) -> bool:
    """Return whether a header has a column of scores."""
    return any(_MEANINGS.get(name) == "score" for name in names)


def meaning_of(name: str) -> str | None:
    """Return what a bare name means, if it is a usual one."""
    return _MEANINGS.get(name)


def has_images(names: list[str]) -> bool:
    """Return whether a header has a column of images."""
    return any(_MEANINGS.get(name) == "image" for name in names)


def layout_of(names: list[str], table: Table) -> Layout:
    """Return each column's meaning. Beside a column of class numbers, one of words is `name`."""
    layout = ["_"] * len(names)
    images = [column for column in range(len(names)) if table.has_image_names(column)]
    if len(images) == 1 and not has_images(names):  # whatever its heading
        names = ["image" if column in images else name for column, name in enumerate(names)]
    known = [column for column, name in enumerate(names) if name in _MEANINGS]
    for column in sorted(known, key=lambda column: _PREFERENCE.index(names[column])):
        meaning = _MEANINGS[names[column]]
        if names.count(names[column]) > 1:
            raise InputError(f"{table.files[0].file}: the header has {names[column]} twice")
        if meaning not in layout:
            layout[column] = meaning
        elif names[column] in _FRAMES.split() and "frame" not in layout:
            layout[column] = "frame"
        elif meaning == "class" and "name" not in layout:
            first = layout.index("class")
            if names[column] == "name" and not has_images(names) and _varies(table, column, first):
                continue  # it may be the image's name
            if table.is_words(column) and not table.is_words(first):
                layout[column] = "name"
            elif table.is_words(first) and not table.is_words(column):
                layout[first], layout[column] = "name", "class"
    if "image" not in layout:  # a folder alone may be the image, or the class
        layout = ["_" if meaning == "folder" else meaning for meaning in layout]
    if not {"x1", "y1", "x2", "y2", *MORE_CORNERS} <= set(layout):
        layout = ["_" if meaning in MORE_CORNERS else meaning for meaning in layout]
    # Beside corners, a width and a height are the image's or are redundant.
    _, box = box_columns(tuple(layout)) or (None, [])
    layout = ["_" if m in _COORDINATES and k not in box else m for k, m in enumerate(layout)]
    if "image" in layout and looks_normalised(table.values[:, box]):
        for pair in (pair for pair in _IMAGE_SIZES if set(pair) <= set(names)):
            width, height = map(names.index, pair)
            if _are_image_sizes(table, [width, height], layout.index("image")):
                layout[width], layout[height] = "image_width", "image_height"
                break
    return tuple(layout)


def _are_image_sizes(table: Table, columns: list[int], image: int) -> bool:
    """Whether two columns are whole pixels, and the same in all the rows of an image."""
    sizes = table.values[:, columns]
    _, first, owner = np.unique(table.texts(image)[0], return_index=True, return_inverse=True)
    return bool(((sizes > 1) & (sizes % 1 == 0) & (sizes == sizes[first[owner]])).all())


def _varies(table: Table, column: int, other: int) -> bool:
    """Whether two columns are far from one to one, unlike a class's number and its name."""
    codes = np.stack([table.texts(column)[0], table.texts(other)[0]], axis=1)
    fewest = min(len(np.unique(each)) for each in codes.T)
    return len(np.unique(codes, axis=0)) > 1.25 * fewest


def plain(cell: str) -> str:
    """Return a heading's bare name: 'Pred. score (%)' gives 'score'."""
    bare = re.sub(r"[(\[](?!(deg|degrees|rad|radians)[)\]]).*[)\]]", "", cell[:80].lower())
    name = re.sub(r"[^a-z0-9]", "", bare)
    return re.sub(r"^(predicted|prediction|pred|detection)(?=.)", "", name)
