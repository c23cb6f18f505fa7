"""Benchmarks whose files are tables with fixed columns and no header.

- MOTChallenge: frame, track, left, top, width, height, confidence, and perhaps a class.
- VisDrone-DET: a file an image, of left, top, width, height, score, class and two flags.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes, stack, whole_labels
from nmsviewer.io.common.video import frame_name
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, own_rules, size_from
from nmsviewer.io.readers.cells import batches, first_rows, holds_box, number, separator_of
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.io.readers.headers import header_names
from nmsviewer.io.readers.layouts import boxes_from_table
from nmsviewer.io.readers.line_formats import Cells, all_numbers, first_words, most_rows
from nmsviewer.io.readers.table import CellTable, TableBuilder
from nmsviewer.model import Array, InputError
from nmsviewer.model.geometry import box_area
from nmsviewer.model.text import pluralize

_MOT_LAYOUT = ("_", "track", "x", "y", "w", "h", "score")
_OWN_NAMES = {"candidates": "det", "truth": "gt"}
_PEDESTRIAN = 1
_PEOPLE = {_PEDESTRIAN: "person"}
_LOOK_ALIKES = (2, 7, 8, 12)
"""A rider, a static person, a distractor and a reflection: finding one is no error."""
_PUSHED_VEHICLE = 6
"""A pram or a cart, which only MOT20 excuses too."""
_LONGEST_SEQUENCE = 100_000


def _table_of(documents: Iterable[BoxFile], where: object) -> CellTable:
    """Return files with no header as one table."""
    builder = TableBuilder(where)
    for document in documents:
        builder.files.append(document.ref)
        for rows in batches(document, separator_of(document)):
            builder.add(rows, pad=True)
    return builder.table().without_blank_columns()


def _sniff_mot(document: BoxFile) -> Sniffed | None:
    """Recognise rows that start with a frame and a track id, and end as MOTChallenge's do."""
    rows, stem = first_rows(document), document.path.stem.lower()
    is_bare = bool(rows) and holds_box(rows[0]) and separator_of(document) == ","
    found = most_rows(rows, lambda row: _is_mot_row(row, is_bare or stem in _OWN_NAMES.values()))
    return Sniffed(scored=stem != "gt", one_image=False) if found else None


def _is_mot_row(row: Cells, is_expected: bool) -> bool:
    """Return whether a row is MOTChallenge's. Some trackers put a class where it has none."""
    values = [value for cell in row if (value := number(cell)) is not None]
    are_numbers = 7 <= len(values) == sum(bool(cell.strip()) for cell in row) <= 10
    if not are_numbers or values[0] % 1 or values[1] % 1:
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
    if request.role == "candidates" or raw.visibility is None or raw.names != _PEOPLE:
        return raw
    counted = raw.visibility[~raw.flagged("crowd")]
    text = (
        f"Every pedestrian counts here. MOT17Det leaves out those less than half visible "
        f"({(counted < 0.5).sum():,} of {len(counted):,}), so its recall is usually higher."
    )
    rules = own_rules("pedestrians of any visibility", text)
    return raw.with_notices(rules) if (counted < 0.5).any() else raw


def _sequence(document: BoxFile, request: ReadRequest) -> RawBoxes:
    table = _table_of([document], document.path)
    if not len(table.values):
        return RawBoxes([], table.file, np.zeros((0, 4)), "xywh")
    if table.width < len(_MOT_LAYOUT):
        raise InputError(f"{table.place(0)}: expected frame, id, left, top, width, height, score")
    frames, is_truth = table.values[:, 0], request.role == "truth"
    whole = (frames >= 0) & (frames < 2**31) & (frames % 1 == 0)
    table = table.without(~whole, "the frame is not a whole number")
    if not len(values := table.values):
        raise InputError(table.left_out[0])
    refs, image = _frames(document, values[:, 0], is_truth)
    raw, labels = boxes_from_table(table, _MOT_LAYOUT), np.full(len(values), _PEDESTRIAN, np.int32)
    raw = replace(raw, refs=refs, image=image, labels=labels, names=_PEOPLE)
    paths = filter(None, (document.path.absolute(), request.source.images))
    editions = re.findall(r"MOT\d\d", " ".join(part for path in paths for part in path.parts[-3:]))
    # A gt.txt's rows end in a flag, a class and a visibility.
    has_flags = table.width == 9 and np.isin(values[:, 6], (0, 1)).all()
    if is_truth or (has_flags and values[:, 7].min() >= 0):
        raw = _mot_truth(
            raw, values, _own_classes(document.path, request.decoder), "MOT20" in editions
        )
        return raw if is_truth else replace(raw.take(~raw.flagged("crowd")), scores=None)
    if (values[:, 6] == -1).all():  # which the format writes for any value that it lacks
        raw = replace(raw, scores=None)
    truth = request.source.truth
    are_people = editions and not (truth and _own_classes(truth, request.decoder))
    return raw if are_people else replace(raw, labels=None, names={})


def _own_classes(path: Path, decoder: Decoder) -> dict[int, str]:
    """Return the classes of a labels.txt beside a gt.txt, as CVAT writes it. They count from 1."""
    labels = (path if path.is_dir() else path.parent) / "labels.txt"
    names = names_in_order(labels, decoder) if labels.is_file() else []
    return {} if names[:2] == ["pedestrian", "person_on_vehicle"] else dict(enumerate(names, 1))


def _mot_truth(raw: RawBoxes, values: Array, classes: dict[int, str], is_mot20: bool) -> RawBoxes:
    """Return the rows of a gt.txt with what need not be found as crowds.

    The seventh column is 0 for those. MOT16 added a class and a visibility after it.
    """
    has_classes = values.shape[1] == 9
    kinds = values[:, 7] if has_classes else np.full(len(raw), -1)
    walking = (kinds == _PEDESTRIAN) | (kinds == -1) | np.isnan(kinds)
    raw = replace(raw, crowd=(values[:, 6] == 0) | ~walking)
    if has_classes and (known := (values[:, 8] >= 0) & (values[:, 8] <= 1)).any():
        raw = replace(raw, visibility=np.where(known, values[:, 8], np.nan).astype(np.float32))
    # MOTChallenge flags all but pedestrians 0, so a file that counts others has its own classes.
    counts_others = not walking.all() and values[~walking, 6].all()
    if counts_others or (classes and (kinds >= 0).all()):
        return replace(raw, labels=whole_labels(kinds), names=classes, crowd=values[:, 6] == 0)
    people = walking | np.isin(kinds, _LOOK_ALIKES) | (is_mot20 & (kinds == _PUSHED_VEHICLE))
    if people.all():
        return raw
    rows = pluralize(int((~people).sum()), "row")
    text = f"Left out {rows} of the truth: vehicles and occluders."
    return raw.take(people).noted("rows_left_out", "MOT's vehicles and occluders left out", text)


def _frames(document: BoxFile, of_rows: Array, is_truth: bool) -> tuple[list[ImageRef], Array]:
    """Return a sequence's frames, and each row's position among them.

    They are named as their images are: `000007`, or `MOT17-02/img1/000007` in a folder. The truth
    also covers the frames between those that have rows, and the length in its seqinfo.ini.
    """
    path = document.path.absolute().parent.parent / "seqinfo.ini"
    text = document.decoder.read(path).lower() if path.is_file() else ""
    info = dict(re.findall(r"^\s*(\w+)\s*=\s*(\d{1,18})", text, re.MULTILINE))
    frames, length = np.unique(of_rows).astype(int).tolist(), int(info.get("seqlength", 0))
    first = min(frames[0], 1) if length else frames[0]
    if is_truth and (end := max(frames[-1] + 1, first + length)) - first <= _LONGEST_SEQUENCE:
        frames = list(range(first, end))
    sequence = "" if document.alone else re.sub(r"(^|/)(det|gt)\b", "", document.name)
    folder = f"{sequence}/img1/" if sequence else ""
    size = size_from(info.get("imwidth"), info.get("imheight"))
    refs = [
        ImageRef(folder + frame_name(n), None if sequence else n, size, document.path, frame=n)
        for n in frames
    ]
    return refs, np.searchsorted(frames, of_rows).astype(np.int32)


MOT = Format((".txt", ".csv"), _sniff_mot, _read_mot, sparse=True)

_VISDRONE_LAYOUT = ("x", "y", "w", "h", "score", "class")
_VISDRONE_CLASSES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_VISDRONE_NAMES = dict(enumerate(_VISDRONE_CLASSES.split(), 1))
_REGION, _OTHERS = 0, 11
_VISDRONE_RULES = own_rules(
    "VisDrone's ignored regions",
    "VisDrone's ignored regions and `others` are crowds of every class. Its own AP drops any box "
    "that is half inside the regions, at every IoU.",
)


def _sniff_visdrone(document: BoxFile) -> Sniffed | None:
    """Recognise rows of a box in pixels, a score, one of its classes and two small flags."""
    rows = first_words(document, r'[\s,;"]+')
    fitting, headers = most_rows(rows, _is_visdrone_row), filter(None, map(header_names, rows))
    if not fitting or any(names[2:4] not in (["w", "h"], ["width", "height"]) for names in headers):
        return None
    return Sniffed(any(float(row[4]) % 1 or float(row[6]) < 0 for row in fitting), one_image=True)


def _is_visdrone_row(row: Cells) -> bool:
    if len(values := all_numbers(row)) != 8:
        return False
    width, height, score, label, *flags = values[2:]
    is_box = min(width, height) >= 0 and max(width, height) > 1.6
    return is_box and 0 <= score <= 1 and label in range(12) and set(flags) <= {-1, 0, 1, 2}


def _read_visdrone(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read annotations or results."""
    raw = boxes_from_table(_table_of(documents, request.path), _VISDRONE_LAYOUT, LabelKind.IDS)
    assert raw.labels is not None and raw.scores is not None
    regions, any_class = raw.labels == _REGION, np.isin(raw.labels, (_REGION, _OTHERS))
    if request.role == "candidates" and regions.any():  # the detector counts its classes from 0
        return replace(raw, numbering=LabelKind.INDICES)
    if request.role == "candidates":
        return replace(raw, names=_VISDRONE_NAMES)
    ignored, corners = raw.scores == 0, raw.xyxy
    for image in np.unique(raw.image[regions]):
        rows = slice(*np.searchsorted(raw.image, [image, image + 1]))
        ignored[rows] |= _half_inside(corners[rows], corners[rows][regions[rows]])
    labels = np.where(any_class, min(_VISDRONE_NAMES), raw.labels).astype(np.int32)
    raw = replace(raw, labels=labels, names=_VISDRONE_NAMES, scores=None)
    return replace(raw, crowd=any_class, any_class=any_class, difficult=ignored & ~any_class)


def _half_inside(boxes: Array, regions: Array) -> Array:
    """Return a mask of the boxes that have half their area or more in the regions' union."""
    # The regions' edges cut the image into cells, each of which is covered or not.
    xs, ys = (np.unique(np.nan_to_num(regions[:, axis::2])) for axis in (0, 1))
    across = (regions[:, :1] <= xs[:-1]) & (xs[1:] <= regions[:, 2:3])
    down = (regions[:, 1:2] <= ys[:-1]) & (ys[1:] <= regions[:, 3:])
    widths = np.diff(np.clip(xs, boxes[:, :1], boxes[:, 2:3]))
    heights = np.diff(np.clip(ys, boxes[:, 1:2], boxes[:, 3:]))
    return np.asarray((heights @ (down.T @ across) * widths).sum(axis=1) >= box_area(boxes) / 2)


VISDRONE = Format((".txt",), _sniff_visdrone, _read_visdrone, rules=_VISDRONE_RULES, sparse=True)
