"""MOTChallenge text: frame, track, left, top, width, height, confidence, and perhaps a class."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Size, stack, whole_labels
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.benchmarks.lines import table_of
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.io.readers.text import tokenize
from nmsviewer.io.readers.text.table import boxes_from_table
from nmsviewer.io.readers.text.tokenize import number
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.text import pluralize

_LAYOUT = ("_", "_", "x", "y", "w", "h", "score")
_OWN_NAMES = {"candidates": "det", "truth": "gt"}
_PEDESTRIAN = 1
_PEOPLE = {_PEDESTRIAN: "person"}
_LOOK_ALIKES = (2, 7, 8, 12)
"""A rider, a static person, a distractor and a reflection: finding one is no error."""
_LONGEST_SEQUENCE = 100_000


def sniff(document: Document) -> Sniffed | None:
    """Recognise rows of 7 to 10 numbers that start with a frame and a track id."""
    rows = tokenize.first_rows(document)
    row = next((row for row in rows if tokenize.holds_box(row)), [])
    values = [number(cell) for cell in row if cell.strip()]
    if not 7 <= len(values) <= 10 or any(value is None or value % 1 for value in values[:2]):
        return None
    stem = document.path.stem.lower()
    bare = row is rows[0] and tokenize.separator_of(document) == ","
    if values[1] == -1 or (len(values) > 8 and (bare or stem in _OWN_NAMES.values())):
        return Sniffed(scored=stem != "gt", one_image=False)
    return None


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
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


def _sequence(document: Document, request: Request) -> RawBoxes:
    table, notices = table_of([document], document.path)
    if not len(table.values):
        return RawBoxes([], table.file, np.zeros((0, 4)), "xywh")
    if table.width < len(_LAYOUT):
        raise InputError(f"{table.place(0)}: expected frame, id, left, top, width, height, score")
    frames = table.values[:, 0]
    whole = (frames >= 0) & (frames < 2**31) & (frames % 1 == 0)
    faults = [f"{table.place(row)}: the frame is not a whole number" for row in np.where(~whole)[0]]
    if not whole.any():
        raise InputError(faults[0])
    if frames[whole].min() == 0 and _counts_from_one(request):
        frames = frames + 1
        text = f"Added 1 to the frames of the {request.role}, which count from 0."
        heading = f"frames of the {request.role} counted from 0"
        notices.append(Notice(text, code="frames_shifted", heading=heading))
    info = _sequence_info(document)
    listed = np.unique(frames[whole]).astype(np.int64)
    if request.role == "truth":
        listed = _labelled_frames(listed, info.get("seqlength"))
    size = size_from(info.get("imwidth"), info.get("imheight"))
    raw = replace(
        boxes_from_table(table, _LAYOUT),
        refs=_frames(document, listed.tolist(), size),
        image=np.searchsorted(listed, frames).astype(np.int32),
        labels=np.full(len(frames), _PEDESTRIAN, np.int32),
        names=_PEOPLE,
        lists_images=request.role == "truth",
        left_out=tuple(faults),
    ).with_notices(*notices)
    if request.role == "truth":
        return _as_truth(
            raw.take(whole), table.values[whole], _own_classes(document.path, request.decoder)
        )
    if request.source.truth and _own_classes(request.source.truth, request.decoder):
        raw = replace(raw, labels=None, names={})  # the rows name no class, and need not be people
    return raw if whole.all() else raw.take(whole)


def _counts_from_one(request: Request) -> bool:
    """Whether the frames known so far start at 1. A video's are paired by `ImageIndex`."""
    frames = (record.frame for record in request.images.records if record.frame is not None)
    return not request.images.video and min(frames, default=0) == 1


def _own_classes(path: Path, decoder: Decoder) -> dict[int, str]:
    """Return the classes of a labels.txt beside a gt.txt, as CVAT writes it. They count from 1."""
    labels = (path if path.is_dir() else path.parent) / "labels.txt"
    names = names_in_order(labels, decoder) if labels.is_file() else []
    return {} if names[:2] == ["pedestrian", "person_on_vehicle"] else dict(enumerate(names, 1))


def _as_truth(raw: RawBoxes, values: Array, classes: dict[int, str]) -> RawBoxes:
    """The seventh column is 0 for what need not be found. MOT16 added a class and a visibility."""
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
    people = walking | np.isin(kinds, _LOOK_ALIKES)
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


def _frames(document: Document, frames: list[int], size: Size | None) -> list[ImageRef]:
    """Frames are named as their images are, and after their sequence in a folder of several."""
    sequence = "" if document.alone else re.sub(r"(^|/)(det|gt)\b", "", document.name)
    if sequence:
        return [
            ImageRef(f"{sequence}/img1/{n:06}", None, size, document.path, frame=n) for n in frames
        ]
    return [ImageRef(f"{n:06}", n, size, document.path, frame=n) for n in frames]


def _sequence_info(document: Document) -> dict[str, int]:
    """Return the numbers of the sequence's seqinfo.ini, if it has one, by lower-case name."""
    info = document.path.absolute().parent.parent / "seqinfo.ini"
    if not info.is_file():
        return {}
    pairs = re.findall(
        r"^\s*(\w+)\s*=\s*(\d{1,18})", document.decoder.read(info).lower(), re.MULTILINE
    )
    return {name: int(value) for name, value in pairs}
