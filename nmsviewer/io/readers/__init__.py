"""Reading one role from a file or a folder. A format is one module and one row of `FORMATS`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.files import Decoder, suffix_of
from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers import coco, cvat, labelme, mot, npy, plain_json, voc
from nmsviewer.io.readers.base import Document, Reader, Request, Sniffed, documents_of
from nmsviewer.io.readers.benchmarks import crowdhuman, dota, kitti, sku110k, visdrone, wider_face
from nmsviewer.io.readers.records import flat, label_studio, nested, via
from nmsviewer.io.readers.text import keras_yolo, yolo_csv
from nmsviewer.model import AmbiguousInput, InputError, Notice
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import join_first, pluralize


@dataclass(frozen=True)
class Format:
    """A file format: how to recognise it, and how to read it."""

    name: str
    suffixes: tuple[str, ...]
    sniff: Callable[[Document], Sniffed | None]
    """None if the file is not in this format."""
    read: Reader
    has_columns: bool = False


_NUMPY = (".npz", ".npy")
_JSON = (".json", ".jsonl", ".ndjson")
_SCHEMAS = (label_studio.SCHEMA, via.SCHEMA, *nested.SCHEMAS)

FORMATS = (
    Format("NumPy arrays", _NUMPY, npy.sniff, npy.read, has_columns=True),
    Format("CrowdHuman", (".odgt", *_JSON), crowdhuman.SCHEMA.sniff, crowdhuman.read),
    *(Format(s.name, _JSON, s.sniff, s.read, s.has_columns) for s in _SCHEMAS),
    Format("JSON records", _JSON, flat.sniff, flat.read, has_columns=True),
    Format("COCO JSON", (".json",), coco.sniff, coco.read),
    Format("LabelMe JSON", (".json",), labelme.sniff, labelme.read),
    Format("plain JSON", (".json",), plain_json.sniff, plain_json.read, has_columns=True),
    Format("CVAT XML", (".xml",), cvat.sniff, cvat.read),
    Format("Pascal VOC XML", (".xml",), voc.sniff, voc.read),
    Format("VIA CSV", (".csv",), via.CSV_SCHEMA.sniff, via.CSV_SCHEMA.read),
    Format("SKU-110K", (".csv",), sku110k.sniff, sku110k.read),
    Format("keras-yolo3 lists", (".txt",), keras_yolo.sniff, keras_yolo.read),
    Format("WIDER FACE", (".txt",), wider_face.sniff, wider_face.read),
    Format("VisDrone", (".txt",), visdrone.sniff, visdrone.read),
    Format("KITTI", (".txt",), kitti.sniff, kitti.read),
    Format("DOTA", (".txt",), dota.sniff, dota.read),
    Format("MOTChallenge text", (".txt", ".csv"), mot.sniff, mot.read),
    Format("text", (".txt", ".csv", ".tsv"), yolo_csv.sniff, yolo_csv.read, has_columns=True),
)
"""The first that recognises a file reads it, so the particular come before the general."""

BOX_SUFFIXES = tuple(dict.fromkeys(suffix for row in FORMATS for suffix in row.suffixes))


_MAX_SNIFFED = 20
_BLANK_BYTES = 8
"""A file no longer than this holds no box, and so shows no format."""


def read_boxes(request: Request) -> RawBoxes:
    """Return the candidates or the truth, from a file or from a folder of files."""
    path = request.path
    with limits.reading(path):
        if path.is_dir():
            names, notices = _chosen_files(request)
            documents = documents_of({n.rpartition(".")[0]: path / n for n in names}, request)
        else:
            documents, notices = iter([Document(path, path.stem, request.decoder, alone=True)]), []
        waiting = _up_to_first_known(documents)
        format = format_of(waiting[-1], request.columns)
        raw = format.read(chain(waiting, documents), request)
    notices += _left_out(raw, request)
    if request.units:
        raw = replace(raw, normalised=request.units == "normalised")
    if request.columns and not format.has_columns:
        text = f"Naming the columns has no effect on {format.name}."
        advice = Advice("Leave out {}.", Option(f"{request.role}_columns"))
        notices.append(Notice(text, warning=True, code="no_effect", advice=advice))
    for what, count in raw.shape_counts.items():
        text = f"In the {request.role}: {what} ({count:,})."
        notices.append(Notice(text, code="shapes_converted", heading=what))
    return raw.with_notices(*notices)


def _left_out(raw: RawBoxes, request: Request) -> list[Notice]:
    """Warn of the annotations that could not be read. If most could not, refuse the file."""
    if not raw.left_out:
        return []
    if len(raw.left_out) > len(raw):
        raise InputError(raw.left_out[0], code="unusable_rows")
    count = pluralize(len(raw.left_out), "unusable annotation")
    text = f"Left out {count} of the {request.role}. The first is in {raw.left_out[0]}."
    return [Notice(text, warning=True, code="unusable_rows")]


def format_of(document: Document, columns: str | None) -> Format:
    """Return the first format that knows the file, or else the last, to say what is wrong."""
    limits.checked_size(document.path)
    possible = _formats_for(document.path)
    if not possible:
        raise InputError(f"{document.path}: boxes are read from {' '.join(BOX_SUFFIXES)} files")
    if columns and possible[-1].read is yolo_csv.read:  # named columns overrule a look at them
        return possible[-1]
    return next((row for row in possible[:-1] if row.sniff(document)), possible[-1])


def sniff(path: Path, decoder: Decoder) -> Sniffed | None:
    """Return what a file seems to hold, or None if it holds no boxes."""
    return _sniff(Document(path, path.stem, decoder))


def _sniff(document: Document) -> Sniffed | None:
    with suppress(InputError), limits.reading(document.path), np.errstate(all="ignore"):
        if suffix_of(document.path.name) == ".txt" and kitti.is_calibration(document):
            return None
        return next(
            filter(None, (row.sniff(document) for row in _formats_for(document.path))), None
        )
    return None


def _formats_for(path: Path) -> list[Format]:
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


def _chosen_files(request: Request) -> tuple[list[str], list[Notice]]:
    """Those in the folder itself or, if it has none, below it; of one kind."""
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


def _without_other_side(names: list[str], request: Request) -> list[str]:
    """Leave out whole sets of the other role, such as the results beside a COCO truth."""
    if not 1 < len(names) <= _MAX_SNIFFED:
        return names
    hints = {name: sniff(request.path / name, request.decoder) for name in names}
    roles = {name: hint.role for name, hint in hints.items() if hint and not hint.one_image}
    if request.role not in roles.values():
        return names
    return [name for name in names if roles.get(name) in (None, request.role)]


def _ask_between(
    chosen: list[str], rivals: list[tuple[list[str], Sniffed]], request: Request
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


def _up_to_first_known(documents: Iterator[Document]) -> list[Document]:
    """The file of an image with no objects may show no format, so later ones are looked at."""
    waiting, unknown = [], 0
    for document in documents:
        waiting.append(document)
        if not document.alone and limits.checked_size(document.path) > _BLANK_BYTES:
            unknown += 1
            if unknown > _MAX_SNIFFED or _sniff(document):
                break
    return waiting
