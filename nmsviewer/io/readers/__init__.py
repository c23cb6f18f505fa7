"""Reading one role from a file or a folder. A format is one `Format`, listed in `FORMATS`."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.atomic import kind_in
from nmsviewer.io.common.files import Decoder, suffix_of
from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, documents_of
from nmsviewer.io.readers.coco import COCO
from nmsviewer.io.readers.flat_records import FLAT_RECORDS
from nmsviewer.io.readers.keyed import PLAIN_JSON
from nmsviewer.io.readers.labelling_tools import LABEL_STUDIO, LABELME, VIA, VIA_CSV
from nmsviewer.io.readers.line_formats import (
    DOTA,
    KERAS_YOLO,
    KITTI,
    WIDER_FACE,
    is_kitti_calibration,
)
from nmsviewer.io.readers.npy import NUMPY, BareArrays
from nmsviewer.io.readers.records import CROWDHUMAN, NESTED
from nmsviewer.io.readers.table_formats import MOT, SKU110K, VISDRONE
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.io.readers.xml_formats import CVAT, VOC
from nmsviewer.model import Advice, AmbiguousInput, InputError, Notice, Option
from nmsviewer.model.text import join_first
from nmsviewer.model.text import pluralize as pluralize

FileContents = RawBoxes | TextTable | BareArrays
"""What files hold: boxes, or numbers whose meaning has yet to be decided."""

FORMATS: tuple[Format[FileContents], ...] = (
    NUMPY,
    CROWDHUMAN,
    LABEL_STUDIO,
    VIA,
    *NESTED,
    FLAT_RECORDS,
    COCO,
    LABELME,
    PLAIN_JSON,
    CVAT,
    VOC,
    VIA_CSV,
    SKU110K,
    KERAS_YOLO,
    WIDER_FACE,
    VISDRONE,
    KITTI,
    DOTA,
    MOT,
    TEXT,
)
"""The first that recognises a file reads it, so the particular come before the general."""

BOX_SUFFIXES = tuple(dict.fromkeys(suffix for row in FORMATS for suffix in row.suffixes))


_MAX_SNIFFED = 20
_BLANK_BYTES = 8
"""A file no longer than this holds no box, and so shows no format."""


def read_files(request: ReadRequest) -> tuple[FileContents, list[Notice]]:
    """Return what the file or folder of one role holds, and any notices on how it was chosen."""
    path = request.path
    with limits.reading(path):
        if path.is_dir():
            names, notices = _chosen_files(request)
            documents = documents_of({n.rpartition(".")[0]: path / n for n in names}, request)
        elif kind_in(path) == "scene":
            raise InputError(f"{path} is a lesson or a scene, which opens in the window")
        else:
            documents, notices = iter([BoxFile(path, path.stem, request.decoder, alone=True)]), []
        first = _up_to_first_known(documents)
        format = _format_of(first[-1], request.columns)
        if request.columns and not format.has_columns:
            text = f"Naming the columns has no effect on {format.name}."
            advice = Advice("Leave out {}.", Option(request.columns_option))
            notices.append(Notice(text, warning=True, code="no_effect", advice=advice))
        return format.read(chain(first, documents), request), notices


def _format_of(document: BoxFile, columns: str | None) -> Format[FileContents]:
    """Return the first format that knows the file, or else the last, to say what is wrong."""
    limits.checked_size(document.path)
    possible = _formats_for(document.path)
    if not possible:
        raise InputError(f"{document.path}: boxes are read from {' '.join(BOX_SUFFIXES)} files")
    if columns and TEXT in possible:  # named columns overrule a look at them
        return TEXT
    return next((row for row in possible[:-1] if row.sniff(document)), possible[-1])


def sniff(path: Path, decoder: Decoder) -> Sniffed | None:
    """Return what a file seems to hold, or None if it holds no boxes."""
    return _sniff(BoxFile(path, path.stem, decoder))


def _sniff(document: BoxFile) -> Sniffed | None:
    with suppress(InputError), limits.reading(document.path), np.errstate(all="ignore"):
        if suffix_of(document.path.name) == ".txt" and is_kitti_calibration(document):
            return None
        hints = (row.sniff(document) for row in _formats_for(document.path))
        return next(filter(None, hints), None)
    return None


def _formats_for(path: Path) -> list[Format[FileContents]]:
    return [row for row in FORMATS if suffix_of(path.name) in row.suffixes]


def by_suffix(names: list[str]) -> list[list[str]]:
    """Return the files that may hold boxes, in groups of one suffix, the largest first."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if (suffix := suffix_of(name)) in BOX_SUFFIXES and files.may_hold_boxes(
            name.rpartition("/")[2]
        ):
            groups.setdefault(suffix, []).append(name)
    return sorted(groups.values(), key=len, reverse=True)


def sniff_files(folder: Path, names: list[str], decoder: Decoder) -> Sniffed | None:
    """Return what files of one kind seem to hold. Many may be empty, so several are tried."""
    spread = names[:: len(names) // _MAX_SNIFFED + 1]
    return next(filter(None, (sniff(folder / name, decoder) for name in spread)), None)


def _chosen_files(request: ReadRequest) -> tuple[list[str], list[Notice]]:
    """Return the files of one suffix to read: those in the folder or, if it has none, below it."""
    folder = request.path
    groups = by_suffix(files.contents(folder)[0]) or by_suffix(
        files.files_under(folder, BOX_SUFFIXES)
    )
    if not groups:
        raise InputError(f"{folder}: no files of boxes here ({' '.join(BOX_SUFFIXES)})")
    groups = [_without_other_side(group, request) for group in groups]
    if len(groups) == 1:
        return groups[0], []
    # Candidates and truth may share a folder, and so may files of other things.
    seen = [
        (group, hint) for group in groups if (hint := sniff_files(folder, group, request.decoder))
    ]
    fitting = [(group, hint) for group, hint in seen if hint.role == request.role] or seen
    if len(fitting) < 2:
        return fitting[0][0] if fitting else groups[0], []
    (chosen, _), *rivals = sorted(fitting, key=lambda pair: not pair[1].one_image)
    _ask_between(chosen, rivals, request)
    suffix, others = suffix_of(chosen[0]), [name for group, _ in rivals for name in group]
    text = f"{folder}: read the {suffix} files as the {request.role}, and not {join_first(others)}."
    heading = f"{request.role} from the {suffix} files"
    return chosen, [Notice(text, code="files_skipped", heading=heading)]


def _without_other_side(names: list[str], request: ReadRequest) -> list[str]:
    """Leave out whole sets of the other role, such as the results beside a COCO truth."""
    if not 1 < len(names) <= _MAX_SNIFFED:
        return names
    hints = {name: sniff(request.path / name, request.decoder) for name in names}
    roles = {name: hint.role for name, hint in hints.items() if hint and not hint.one_image}
    if request.role not in roles.values():
        return names
    return [name for name in names if roles.get(name) in (None, request.role)]


def _ask_between(
    chosen: list[str], rivals: list[tuple[list[str], Sniffed]], request: ReadRequest
) -> None:
    """Raise unless the rivals are whole sets beside a file an image, or repeat its images."""
    folder, role = request.path, request.role
    if len(chosen) == 1 and all(len(group) == 1 for group, _ in rivals):
        paths = [folder / group[0] for group in (chosen, *(group for group, _ in rivals))]
        raise AmbiguousInput(
            f"{folder}: more than one file could be the {role}",
            [request.reading(f"{role.capitalize()}: {p.name}", **{role: p}) for p in paths],
            code="ambiguous_files",
            advice=Advice.one_of(role, paths),
        )
    stems = {name.rpartition(".")[0] for name in chosen}
    for name in (name for group, hint in rivals if hint.one_image for name in group):
        if name.rpartition(".")[0] not in stems:
            raise InputError(
                f"{folder}: some images have their boxes in {suffix_of(chosen[0])} files, and "
                f"others in another format, such as {name}. Save them all in one format"
            )


def _up_to_first_known(documents: Iterator[BoxFile]) -> list[BoxFile]:
    """Take documents until one shows its format: that of an image with no objects may not."""
    waiting, unknown = [], 0
    for document in documents:
        waiting.append(document)
        if not document.alone and limits.checked_size(document.path) > _BLANK_BYTES:
            unknown += 1
            if unknown > _MAX_SNIFFED or _sniff(document):
                break
    return waiting
