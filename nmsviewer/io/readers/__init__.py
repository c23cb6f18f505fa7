"""Reading one role from a file or a folder. A format is one `Format`, listed in `FORMATS`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.atomic import FORMAT_KEY, kind_in
from nmsviewer.io.common.files import Decoder, suffix_of
from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers import base, json_formats, line_formats, table_formats, xml_formats
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.coco import COCO
from nmsviewer.io.readers.flat_records import FLAT_RECORDS
from nmsviewer.io.readers.keyed import NUMPY, PLAIN_JSON, BareArrays
from nmsviewer.io.readers.layouts import with_named_box
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.model import InputError, Notice
from nmsviewer.model.text import join_first

FileContents = RawBoxes | TextTable | BareArrays
"""What files hold: boxes, or numbers whose meaning has yet to be decided."""

FORMATS = (
    NUMPY,
    *(*json_formats.NESTED, FLAT_RECORDS, COCO, json_formats.LABELME, PLAIN_JSON),
    *(xml_formats.CVAT, xml_formats.VOC),
    *(line_formats.KERAS_YOLO, line_formats.WIDER_FACE),
    *(table_formats.VISDRONE, line_formats.KITTI, line_formats.DOTA, table_formats.MOT, TEXT),
)
"""The first that recognises a file reads it, so the particular come before the general."""
BOX_SUFFIXES = tuple(dict.fromkeys(suffix for row in FORMATS for suffix in row.suffixes))

_MAX_SNIFFED = 20
_BLANK_BYTES = 8
"""A file no longer than this holds no box, and so shows no format."""
_UNNUMBERED = re.compile(r"\D+(20\d\d\D+)?")
_OWN_JSON = re.compile(rf'(?s){FORMAT_KEY.pattern}|\A\{{\s*"settings":.*"scoring":.*"scored":')
"""A saved document, or the report that a command prints with --json."""
_SPLIT = re.compile(r"(train|val(id(ation)?)?|trainval|test|default)\.txt", re.IGNORECASE)


def read_files(request: ReadRequest) -> tuple[FileContents, list[Notice]]:
    """Return what the file or folder of one role holds, and any notices on how it was read."""
    path = request.path
    with limits.reading(path):
        if path.is_dir():
            names, notices = _chosen_files(request)
            documents = base.documents_of({n.rpartition(".")[0]: path / n for n in names}, request)
        elif kind_in(path) == "scene":
            raise InputError(f"{path} is a lesson or a scene, which opens in the window")
        else:
            documents, notices = iter([BoxFile(path, path.stem, request.decoder, alone=True)]), []
        first, format = _first_known(documents)
        if request.columns and TEXT in _formats_for(first[-1]):  # they overrule a look at the file
            format = TEXT
        contents = format.read(chain(first, documents), request)
    if format.rules and request.role == "truth":
        notices.append(format.rules)
    if format.sparse and request.role == "candidates":
        contents = replace(contents, lists_images=False)
    if request.columns and not format.has_columns:
        notices.append(base.no_effect(request.columns_option, "this format has no columns"))
    elif isinstance(contents, RawBoxes):
        contents = with_named_box(contents, request)
    return contents, notices


def _first_known(documents: Iterator[BoxFile]) -> tuple[list[BoxFile], Format]:
    """Take documents until one shows its format: that of an image with no objects may not.

    If none does, the format is the most general one, whose reader says what is wrong.
    """
    taken, unknown = [], 0
    for document in documents:
        taken.append(document)
        if limits.checked_size(document.path) > _BLANK_BYTES:
            if format := _recognised(document)[0]:
                return taken, format
            if (unknown := unknown + 1) > _MAX_SNIFFED:
                break
    if not (possible := _formats_for(last := taken[-1])):
        raise InputError(f"{last.path}: boxes are read from {' '.join(BOX_SUFFIXES)} files")
    return taken, _recognised(last)[0] or possible[-1]


def sniff(path: Path, decoder: Decoder) -> Sniffed | None:
    """Return what a file seems to hold, or None if it holds no boxes."""
    return _recognised(BoxFile(path, path.stem, decoder))[1]


def _recognised(document: BoxFile) -> tuple[Format | None, Sniffed | None]:
    with suppress(InputError), limits.reading(document.path), np.errstate(all="ignore"):
        for format in _formats_for(document):
            if hint := format.sniff(document):
                return format, hint
    return None, None


def _formats_for(document: BoxFile) -> list[Format]:
    return [row for row in FORMATS if document.path.suffix.lower() in row.suffixes]


def by_suffix(folder: Path, names: list[str]) -> list[list[str]]:
    """Return the files that may hold boxes, in groups of one suffix, the largest first."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if suffix_of(name) in BOX_SUFFIXES and files.may_hold_boxes(name.rpartition("/")[2]):
            # Among many files, those with numbers in their names are taken to be of images.
            may_be_aside = len(names) <= _MAX_SNIFFED or _UNNUMBERED.fullmatch(name)
            if not (may_be_aside and _is_side_file(folder / name)):
                groups.setdefault(suffix_of(name), []).append(name)
    return sorted(groups.values(), key=len, reverse=True)


def _is_side_file(path: Path) -> bool:
    """Return whether a file lists images, as train.txt does, or is one that nmsviewer saved."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() == ".json" and bool(_OWN_JSON.search(files.opening_of(path)))
    lines = list(filter(None, map(str.strip, files.opening_of(path).splitlines()[:10])))
    are_stems = _SPLIT.fullmatch(path.name) and not re.search(r"[\s,;|]", "".join(lines))
    return bool(lines) and bool(are_stems or all(map(files.is_image, lines)))


def sniff_files(folder: Path, names: list[str], decoder: Decoder) -> Sniffed | None:
    """Return what files of one kind seem to hold. Many may be empty, so several are tried."""
    spread = names[:: len(names) // _MAX_SNIFFED + 1]
    return next(filter(None, (sniff(folder / name, decoder) for name in spread)), None)


def _chosen_files(request: ReadRequest) -> tuple[list[str], list[Notice]]:
    """Return the files of one suffix to read: those in the folder or, if it has none, below it."""
    folder, role = request.path, request.role
    groups = by_suffix(folder, files.contents(folder)[0])
    if not (groups := groups or by_suffix(folder, files.files_under(folder, BOX_SUFFIXES))):
        raise InputError(f"{folder}: no files of boxes here ({' '.join(BOX_SUFFIXES)})")
    groups = [_without_other_side(group, request) for group in groups]
    # Candidates and truth may share a folder, and so may files of other things.
    hints = (sniff_files(folder, group, request.decoder) for group in groups if groups[1:])
    seen = [(group, hint) for group, hint in zip(groups, hints, strict=False) if hint]
    fitting = [(group, hint) for group, hint in seen if hint.role == role] or seen
    if len(fitting) < 2:
        return fitting[0][0] if fitting else groups[0], []
    (chosen, _), *rivals = fitting = sorted(fitting, key=lambda pair: not pair[1].one_image)
    if all(len(group) == 1 for group, _ in fitting):
        offers = {folder / name: f"{role.capitalize()}: {name}" for (name,), _ in fitting}
        cause = f"{folder}: more than one file could be the {role}"
        raise base.question(cause, "ambiguous_files", request.source, role, offers)
    suffix, stems = suffix_of(chosen[0]), {name.rpartition(".")[0] for name in chosen}
    for name in (name for group, hint in rivals if hint.one_image for name in group):
        if name.rpartition(".")[0] not in stems:
            raise InputError(
                f"{folder}: some images have their boxes in {suffix} files, and others in another "
                f"format, such as {name}. Save them all in one format"
            )
    others = join_first(name for group, _ in rivals for name in group)
    text = f"{folder}: read the {suffix} files as the {role}, and not {others}."
    return chosen, [Notice(text, code="files_skipped", heading=f"{role} from the {suffix} files")]


def _without_other_side(names: list[str], request: ReadRequest) -> list[str]:
    """Leave out whole sets of the other role, such as the results beside a COCO truth."""
    few = names if 1 < len(names) <= _MAX_SNIFFED else []
    hints = {name: sniff(request.path / name, request.decoder) for name in few}
    roles = {name: hint.role for name, hint in hints.items() if hint and not hint.one_image}
    own = [name for name in names if roles.get(name) in (None, request.role)]
    return own if request.role in roles.values() else names
