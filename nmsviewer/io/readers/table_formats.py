"""Benchmarks whose files are tables with fixed columns and no header.

- MOTChallenge: frame, track, left, top, width, height, confidence, and perhaps a class.
- VisDrone-DET: a file an image, of left, top, width, height, score, class and two flags.
- SKU-110K: image, x1, y1, x2, y2, `object`, and the image's width and height.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from nmsviewer.io.common.files import Decoder, is_image
from nmsviewer.io.common.raw_boxes import (
    ImageRef,
    LabelKind,
    RawBoxes,
    stack,
    to_xyxy,
    whole_labels,
)
from nmsviewer.io.common.video import frame_name
from nmsviewer.io.readers import headers
from nmsviewer.io.readers.base import (
    BoxFile,
    Format,
    ReadRequest,
    Sniffed,
    size_from,
    with_benchmark_rules,
)
from nmsviewer.io.readers.cells import batches, first_rows, holds_box, number, separator_of
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.io.readers.layouts import ANY_MORE, at_width, boxes_from_table
from nmsviewer.io.readers.line_formats import Cells, all_numbers, first_words, mostly
from nmsviewer.io.readers.table import CellTable, TableBuilder
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.geometry import Size
from nmsviewer.model.text import pluralize

_MOT_LAYOUT = ("_", "_", "x", "y", "w", "h", "score")
_OWN_NAMES = {"candidates": "det", "truth": "gt"}
_PEDESTRIAN = 1
_PEOPLE = {_PEDESTRIAN: "person"}
_LOOK_ALIKES = (2, 7, 8, 12)
"""A rider, a static person, a distractor and a reflection: finding one is no error."""
_PUSHED_VEHICLE = 6
"""A pram or a cart, which only MOT20 excuses too."""
_LONGEST_SEQUENCE = 100_000


def _table_of(documents: Iterable[BoxFile], where: object) -> tuple[CellTable, list[Notice]]:
    """Return files with no header as one table, and a notice of any lines skipped."""
    builder = TableBuilder(where)
    for document in documents:
        builder.files.append(document.ref)
        for rows in batches(document, separator_of(document)):
            builder.add(rows, pad=True)
    return builder.table().without_blank_columns(), builder.notices()


def _sniff_mot(document: BoxFile) -> Sniffed | None:
    """Recognise rows that start with a frame and a track id, and end as MOTChallenge's do."""
    rows, stem = first_rows(document), document.path.stem.lower()
    is_named = stem in _OWN_NAMES.values()
    is_bare = bool(rows) and holds_box(rows[0]) and separator_of(document) == ","
    fits = partial(_is_mot_row, is_expected=is_named or is_bare)
    return Sniffed(scored=stem != "gt", one_image=False) if mostly(rows, fits) else None


def _is_mot_row(row: Cells, is_expected: bool) -> bool:
    """Return whether a row is MOTChallenge's. Some trackers put a class where it has none."""
    values = [value for cell in row if (value := number(cell)) is not None]
    if not 7 <= len(values) == sum(bool(cell.strip()) for cell in row) <= 10:
        return False
    if values[0] % 1 or values[1] % 1:
        return False
    match values[6:]:
        case [_] | [_, -1]:
            return values[1] == -1
        case [0 | 1, _, visibility] if -1 <= visibility <= 1:  # the truth since MOT16
            return is_expected or values[1] == -1
        case [_, world_x, *_] if world_x == -1 or world_x % 1:
            return is_expected or values[1] == -1
    return False


def _read_mot(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read each sequence's det.txt or gt.txt or, if there is none, every file."""
    files = list(documents)
    own = [file for file in files if file.path.stem.lower() == _OWN_NAMES[request.role]]
    raw = stack((_sequence(file, request) for file in own or files), request.path)
    return raw if request.role == "candidates" else raw.with_notices(*_unlike_mot17det(raw))


def _unlike_mot17det(raw: RawBoxes) -> Iterator[Notice]:
    if raw.visibility is None or raw.crowd is None or raw.names != _PEOPLE:
        return
    if hidden := np.count_nonzero((raw.visibility < 0.5) & ~raw.crowd):
        text = (
            f"Every pedestrian counts here. MOT17Det leaves out those less than half visible "
            f"({hidden:,} of {np.count_nonzero(~raw.crowd):,}), so its recall is usually higher."
        )
        yield Notice(text, code="benchmark_differs", heading="pedestrians of any visibility")


def _sequence(document: BoxFile, request: ReadRequest) -> RawBoxes:
    table, notices = _table_of([document], document.path)
    if not len(table.values):
        return RawBoxes([], table.file, np.zeros((0, 4)), "xywh")
    if table.width < len(_MOT_LAYOUT):
        raise InputError(f"{table.place(0)}: expected frame, id, left, top, width, height, score")
    frames = table.values[:, 0]
    whole = (frames >= 0) & (frames < 2**31) & (frames % 1 == 0)
    faults = [f"{table.place(row)}: the frame is not a whole number" for row in np.where(~whole)[0]]
    if not whole.any():
        raise InputError(faults[0])
    info = _sequence_info(document)
    listed = np.unique(frames[whole]).astype(np.int64)
    if request.role == "truth":
        listed = _labelled_frames(listed, info.get("seqlength"))
    size = size_from(info.get("imwidth"), info.get("imheight"))
    raw = replace(
        boxes_from_table(table, _MOT_LAYOUT),
        refs=_frames(document, listed.tolist(), size),
        image=np.searchsorted(listed, frames).astype(np.int32),
        labels=np.full(len(frames), _PEDESTRIAN, np.int32),
        names=_PEOPLE,
        lists_images=request.role == "truth",
        left_out=tuple(faults),
    ).with_notices(*notices)
    raw, values = raw.take(whole), table.values[whole]
    paths = filter(None, (document.path.absolute(), request.source.images))
    editions = re.findall(r"MOT\d\d", " ".join(part for path in paths for part in path.parts[-3:]))
    if request.role == "truth" or _are_labels(values):
        excused = (*_LOOK_ALIKES, _PUSHED_VEHICLE) if "MOT20" in editions else _LOOK_ALIKES
        raw = _mot_truth(raw, values, _own_classes(document.path, request.decoder), excused)
        if request.role == "truth":
            return raw
        assert raw.crowd is not None
        return replace(raw.take(~raw.crowd), scores=None)
    if (values[:, 6] == -1).all():  # which the format writes for any value that it lacks
        raw = replace(raw, scores=None)
    truth = request.source.truth
    are_people = editions and not (truth and _own_classes(truth, request.decoder))
    return raw if are_people else replace(raw, labels=None, names={})


def _are_labels(values: Array) -> bool:
    """Return whether rows end as a gt.txt's do: in a flag, a class and a visibility."""
    is_wide = values.shape[1] == 9
    return bool(is_wide and np.isin(values[:, 6], (0, 1)).all() and (values[:, 7] >= 0).all())


def _own_classes(path: Path, decoder: Decoder) -> dict[int, str]:
    """Return the classes of a labels.txt beside a gt.txt, as CVAT writes it. They count from 1."""
    labels = (path if path.is_dir() else path.parent) / "labels.txt"
    names = names_in_order(labels, decoder) if labels.is_file() else []
    return {} if names[:2] == ["pedestrian", "person_on_vehicle"] else dict(enumerate(names, 1))


def _mot_truth(
    raw: RawBoxes, values: Array, classes: dict[int, str], excused: tuple[int, ...]
) -> RawBoxes:
    """Return the rows of a gt.txt with their tracks, and with what need not be found as crowds.

    The seventh column is 0 for those. MOT16 added a class and a visibility after it.
    """
    has_classes = values.shape[1] == 9
    kinds = values[:, 7] if has_classes else np.full(len(raw), -1)
    walking = (kinds == _PEDESTRIAN) | (kinds == -1) | np.isnan(kinds)
    tracks = np.where(values[:, 1] >= 0, values[:, 1], -1).astype(np.int64)
    raw = replace(raw, crowd=(values[:, 6] == 0) | ~walking, tracks=tracks)
    if has_classes and (known := (values[:, 8] >= 0) & (values[:, 8] <= 1)).any():
        raw = replace(raw, visibility=np.where(known, values[:, 8], np.nan).astype(np.float32))
    # MOTChallenge flags all but pedestrians 0, so a file that counts others has its own classes.
    counts_others = not walking.all() and values[~walking, 6].all()
    if counts_others or (classes and (kinds >= 0).all()):
        return replace(raw, labels=whole_labels(kinds), names=classes, crowd=values[:, 6] == 0)
    people = walking | np.isin(kinds, excused)
    if people.all():
        return raw
    text = (
        f"Left out {pluralize(int((~people).sum()), 'row')} of the truth: vehicles and occluders."
    )
    notice = Notice(text, code="rows_left_out", heading="MOT's vehicles and occluders left out")
    return raw.take(people).with_notices(notice)


def _labelled_frames(with_rows: Array, length: int | None) -> Array:
    """Return the frames that the truth covers: one without rows is empty if it lies among them."""
    first, last = int(with_rows[0]), int(with_rows[-1])
    if length:
        first = min(first, 1)
        last = max(last, first + length - 1)
    return np.arange(first, last + 1) if last - first < _LONGEST_SEQUENCE else with_rows


def _frames(document: BoxFile, frames: list[int], size: Size | None) -> list[ImageRef]:
    """Return frames named as their images are: `000007`, or `MOT17-02/img1/000007` in a folder."""
    sequence = "" if document.alone else re.sub(r"(^|/)(det|gt)\b", "", document.name)
    folder = f"{sequence}/img1/" if sequence else ""
    return [
        ImageRef(folder + frame_name(n), None if sequence else n, size, document.path, frame=n)
        for n in frames
    ]


def _sequence_info(document: BoxFile) -> dict[str, int]:
    """Return the numbers of the sequence's seqinfo.ini, if it has one, by lower-case name."""
    info = document.path.absolute().parent.parent / "seqinfo.ini"
    if not info.is_file():
        return {}
    text = document.decoder.read(info).lower()
    pairs = re.findall(r"^\s*(\w+)\s*=\s*(\d{1,18})", text, re.MULTILINE)
    return {name: int(value) for name, value in pairs}


MOT = Format("MOTChallenge text", (".txt", ".csv"), _sniff_mot, _read_mot)


_VISDRONE_LAYOUT = ("x", "y", "w", "h", "score", "class")
_VISDRONE_CLASSES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_VISDRONE_NAMES = dict(enumerate(_VISDRONE_CLASSES.split(), 1))
_REGION, _OTHERS = 0, 11
_VISDRONE_RULES = (
    "VisDrone's ignored regions and `others` are crowds of every class. Its own AP drops any box "
    "that is half inside the regions, at every IoU."
)


def _sniff_visdrone(document: BoxFile) -> Sniffed | None:
    """Recognise rows of a box in pixels, a score, one of its classes and two small flags."""
    rows = first_words(document, r'[\s,;"]+')
    if not mostly(rows, _is_visdrone_row) or any(map(_is_other_header, rows)):
        return None
    scored = any(float(row[4]) % 1 or float(row[6]) < 0 for row in rows if _is_visdrone_row(row))
    return Sniffed(scored, one_image=True)


def _is_other_header(row: Cells) -> bool:
    """Return whether a row is a header that names other columns than VisDrone's."""
    names = headers.header_names(row)
    return names is not None and names[2:4] not in (["w", "h"], ["width", "height"])


def _is_visdrone_row(row: Cells) -> bool:
    if len(values := all_numbers(row)) != 8:
        return False
    width, height, score, label, *flags = values[2:]
    is_box = min(width, height) >= 0 and max(width, height) > 1.6
    return is_box and 0 <= score <= 1 and label in range(12) and set(flags) <= {-1, 0, 1, 2}


def _read_visdrone(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read annotations or results."""
    table, notices = _table_of(documents, request.path)
    raw = boxes_from_table(table, _VISDRONE_LAYOUT, LabelKind.IDS)
    raw = raw.with_notices(*notices)
    if request.role == "truth":
        heading = "VisDrone's ignored regions"
        return with_benchmark_rules(_visdrone_truth(raw), request, _VISDRONE_RULES, heading)
    if np.any(raw.labels == _REGION):  # no detector finds those: it counts its classes from 0
        return replace(raw, numbering=LabelKind.INDICES, lists_images=False)
    return replace(raw, names=_VISDRONE_NAMES, lists_images=False)


def _visdrone_truth(raw: RawBoxes) -> RawBoxes:
    assert raw.labels is not None and raw.scores is not None
    regions = raw.labels == _REGION
    any_class = regions | (raw.labels == _OTHERS)
    ignored = raw.scores == 0
    corners = to_xyxy(raw.boxes, raw.fmt)
    for image in np.unique(raw.image[regions]):
        rows = slice(*np.searchsorted(raw.image, [image, image + 1]))
        ignored[rows] |= _half_inside(corners[rows], corners[rows][regions[rows]])
    return replace(
        raw,
        labels=np.where(any_class, min(_VISDRONE_NAMES), raw.labels).astype(np.int32),
        names=_VISDRONE_NAMES,
        scores=None,
        crowd=any_class,
        any_class=any_class,
        difficult=ignored & ~any_class,
    )


def _half_inside(boxes: Array, regions: Array) -> Array:
    """Return a mask of the boxes that have half their area or more in the regions' union."""
    parts = np.clip(regions, np.tile(boxes[:, None, :2], 2), np.tile(boxes[:, None, 2:], 2))
    halves = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) / 2
    areas = np.nan_to_num(np.prod(parts[..., 2:] - parts[..., :2], axis=2))
    inside: Array = areas.max(axis=1) >= halves
    for row in np.flatnonzero(~inside & (areas.sum(axis=1) >= halves)):
        inside[row] = _union_area(parts[row, areas[row] > 0]) >= halves[row]
    return inside


def _union_area(boxes: Array) -> float:
    """Return the area that boxes cover. Their edges cut it into cells, each covered or not."""
    xs, ys = np.unique(boxes[:, ::2]), np.unique(boxes[:, 1::2])
    across = (boxes[:, :1] <= xs[:-1]) & (xs[1:] <= boxes[:, 2:3])
    down = (boxes[:, 1:2] <= ys[:-1]) & (ys[1:] <= boxes[:, 3:])
    return float(np.diff(ys) @ (down.T @ across) @ np.diff(xs))


VISDRONE = Format("VisDrone", (".txt",), _sniff_visdrone, _read_visdrone)


_SKU_LAYOUT = ("image", "x1", "y1", "x2", "y2", "class", ANY_MORE, "image_width", "image_height")


def _sniff_sku110k(document: BoxFile) -> Sniffed | None:
    """Recognise its eight columns. Under a header, they are an ordinary CSV."""
    if "object" not in document.text[:1000]:
        return None
    rows = [[cell.strip() for cell in row] for row in first_rows(document)]
    has_header = any(len(list(filter(None, r))) >= 8 and not holds_box(r) for r in rows[:5])
    return Sniffed(False, one_image=False) if mostly(rows, _is_sku_row) and not has_header else None


def _is_sku_row(row: Cells) -> bool:
    cells = list(filter(None, row))
    if len(cells) != 8 or not is_image(cells[0]) or cells[5] != "object":
        return False
    values = all_numbers(cells[1:5] + cells[6:])
    return bool(values) and values[0] < values[2] and values[1] < values[3] and min(values[4:]) > 1


def _read_sku110k(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read the boxes, and each image's size from its first row."""
    table, notices = _table_of(documents, request.path)
    codes, words = table.texts(0)
    named = np.array([is_image(word) for word in words], bool)[codes]
    faults = tuple(f"{table.place(row)}: it names no image" for row in np.where(~named)[0])
    raw = boxes_from_table(table.take(named), at_width(_SKU_LAYOUT, table.width)[: table.width])
    raw = replace(raw, left_out=faults, lists_images=request.role == "truth")
    return raw.with_notices(*notices)


SKU110K = Format("SKU-110K", (".csv",), _sniff_sku110k, _read_sku110k)
