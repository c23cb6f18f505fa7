"""Kept boxes as COCO results, CSV, YOLO text or DOTA results, and tables as CSV."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from operator import truediv
from pathlib import Path

import msgspec
import numpy as np

from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically, write_folder
from nmsviewer.io.common.files import stem_of
from nmsviewer.io.common.images import GIVE_SIZE, image_size_of
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.model import (
    Advice,
    Array,
    Classes,
    Dataset,
    ImageInfo,
    InputError,
    Notice,
    Option,
    Outcome,
)
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.geometry import smallest_rectangles, upright_corners
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

GIVE_MODEL_NAMES = Advice(
    "Set {} to a file of the model's class names, in its order.", Option("candidates_names")
)

_NAMES_FILE = "classes.txt"
_CSV_HEADER = ("image", "class_id", "class_name", "score")
_UPRIGHT, _ROTATED = ("x1", "y1", "x2", "y2"), ("cx", "cy", "w", "h", "angle_radians")
_FORMULA_STARTS = ("=", "+", "-", "@")
# `.mp4` and `.h5` end the names of files, but `score-0.5` and `kept.v2` are those of folders.
_FILE_SUFFIX = re.compile(r"\.(?!v?\d+$)([a-z\d]{1,4}|\w*json\w*|parquet|feather|pickle|sqlite3?)")
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


def write_kept(
    path: Path, dataset: Dataset, outcome: Outcome, guard: Guard = NO_INPUTS
) -> list[Notice]:
    """Write the kept boxes: `.json` as COCO results, `.csv` as a table, or else as YOLO text.

    Rotated boxes stay so in each. A folder whose name starts with "Task1" gets DOTA's results.
    Return a warning if a file could not take its image's name.
    """
    path, guard = Path(path), guard.including(inputs_of(dataset))
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix == ".json":
        results = _coco_results if outcome.corners is None else _rotated_results
        rows = b",\n".join(map(msgspec.json.encode, results(dataset, outcome)))
        write_atomically(path, b"[\n" + rows + b"\n]\n", guard)
    elif suffix == ".csv":
        header = _CSV_HEADER + (_UPRIGHT if outcome.corners is None else _ROTATED)
        write_table(path, header, _csv_rows(dataset, outcome), guard)
    else:
        check_folder(
            path, dataset, guard, "kept boxes are written as .json (COCO results), as .csv"
        )
        if is_for_dota(path):
            write_folder(path, _dota_files(dataset, outcome), guard)
        else:
            names = [names_file(dataset.classes)] if _needs_names(path, dataset.classes) else []
            write_folder(path, chain(names, _yolo_files(dataset, outcome)), guard)
            return renamed_files(dataset.images)
    return []


def is_for_dota(folder: Path) -> bool:
    """Return whether a folder's name asks for DOTA's results, rather than YOLO text."""
    return folder.absolute().name.lower().startswith("task1")


def _assumed_indices(classes: Classes) -> dict[int, int]:
    """Return a guess at the model's index for each id: its place or, with no names, itself."""
    if classes.unnamed.issuperset(classes.ids):
        return {id: id for id in classes.ids}
    return {id: place for place, id in enumerate(classes.ids)}


def write_table(
    path: Path,
    header: Sequence[object],
    rows: Iterable[Iterable[object]],
    guard: Guard = NO_INPUTS,
) -> None:
    """Write CSV in which text stays text, and an undefined number is an empty cell."""
    buffer = io.StringIO()
    table = csv.writer(buffer)
    table.writerow(map(_cell, header))
    table.writerows(map(_cell, row) for row in rows)
    text = buffer.getvalue()
    # Excel needs a byte order mark to see UTF-8, but other programs trip on one.
    encoding = "utf-8" if text.isascii() else "utf-8-sig"
    write_atomically(path, text.encode(encoding, "backslashreplace"), guard)


def file_stems(infos: Sequence[ImageInfo]) -> list[str]:
    """Return a file name for each image: its stem, or 'a_1' for 'a/1.jpg' where stems repeat."""
    ways = [stem_of(info.name).replace("\\", "/").replace(":", "_") for info in infos]
    stems = [way.rpartition("/")[2] for way in ways]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [way.replace("/", "_") for way in ways]
    for stem, info in zip(stems, infos, strict=True):
        if any(character < " " for character in stem):
            raise InputError(f"image {info.name!r} cannot give its name to a file")
    _refuse_repeats(stems, infos)
    return stems


def text_files(infos: Sequence[ImageInfo]) -> list[str]:
    """Return the name of each image's file of YOLO text."""
    names = [_allowed(f"{stem}.txt") for stem in file_stems(infos)]
    _refuse_repeats(names, infos)
    return names


def renamed_files(infos: Sequence[ImageInfo]) -> list[Notice]:
    """Return a warning if any of `text_files` is not named after its image."""
    names = (f"{stem}.txt" for stem in file_stems(infos))
    changes = [f"{name} is {new}" for name in names if (new := _allowed(name)) != name]
    if not changes:
        return []
    cause = f"Windows forbids some names, so {join_first(changes)}. Rename those images to match."
    return [Notice(cause, True, code="renamed_files")]


def _allowed(name: str) -> str:
    """Return a file name that this system allows. Up to Windows 10, `aux.txt` is a device."""
    if sys.platform == "win32":
        name = _NOT_IN_FILE_NAMES.sub("_", name)
        if os.path.abspath(name).startswith("\\\\.\\"):  # noqa: PTH100 (asks the system)
            return f"_{name}"
    return name


def _refuse_repeats(names: Sequence[str], infos: Sequence[ImageInfo]) -> None:
    first: dict[str, ImageInfo] = {}
    for name, info in zip(names, infos, strict=True):
        if (other := first.setdefault(name.casefold(), info)) is not info:
            raise InputError(f"images {other.name} and {info.name} would share a file: rename one")


def _cell(value: object) -> object:
    if isinstance(value, str):
        is_formula = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
        return f"'{value}" if is_formula else value
    return None if value != value else value


def _shortest(values: Array) -> Array:
    """Return float32 numbers as they are best written: 0.9, and not 0.8999999761581421."""
    return values.astype(np.float32).astype(str).astype(np.float64)


def _rows(outcome: Outcome, boxes: Array) -> Iterator[tuple[int, int, float, list[float]]]:
    """Yield the image, label, score and box of each kept box."""
    images, scores = image_of_row(outcome.offsets), outcome.scores
    for start in range(0, len(boxes), step := 50_000):
        task.report("Writing boxes", start, len(boxes))
        part = slice(start, start + step)
        columns = images[part], outcome.labels[part], _shortest(scores[part]), boxes[part]
        yield from zip(*(column.tolist() for column in columns), strict=True)


class _Result(msgspec.Struct, omit_defaults=True):
    image_id: msgspec.Raw
    category_id: int
    bbox: list[float]
    score: float
    category_name: msgspec.Raw | None = None


def _coco_results(dataset: Dataset, outcome: Outcome) -> Iterator[object]:
    # Escaped to ASCII, since pycocotools reads with the system's own encoding.
    images = [msgspec.Raw(json.dumps(info.id)) for info in dataset.images]
    classes = dataset.classes
    # Ids from 0 may be no more than places in a list of names, so the names go along.
    has_names = not classes.unnamed and classes.ids == tuple(range(len(classes)))
    names = [msgspec.Raw(json.dumps(name)) if has_names else None for name in classes.names]
    return (
        _Result(images[image], classes.ids[label], box, score, names[label])
        for image, label, score, box in _rows(outcome, outcome.kept(dataset.candidates).exact_xywh)
    )


def _rotated_results(dataset: Dataset, outcome: Outcome) -> Iterator[object]:
    """Yield results as Ultralytics writes them: `rbox` is cx cy w h angle, `poly` the corners."""
    corners = _corners(outcome)
    boxes = np.hstack([smallest_rectangles(corners), corners.reshape(-1, 8)])
    for image, label, score, box in _rows(outcome, boxes):
        ids = {"image_id": dataset.images[image].id, "category_id": dataset.classes.ids[label]}
        yield ids | {"score": score, "rbox": box[:5], "poly": box[5:]}


def _corners(outcome: Outcome) -> Array:
    return upright_corners(outcome.boxes) if outcome.corners is None else outcome.corners


def _dota_files(dataset: Dataset, outcome: Outcome) -> Iterator[tuple[str, bytes]]:
    """Return a file for each class, with rows of `image score x1 y1 ... x4 y4`."""
    stems = file_stems(dataset.images)
    if spaced := [stem for stem in stems if len(stem.split()) != 1 or stem[0] == "#"]:
        raise InputError(f"DOTA's results cannot hold the image name {spaced[0]!r}: rename it")
    names = [f"Task1_{_NOT_IN_FILE_NAMES.sub('-', name)}.txt" for name in dataset.classes.names]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("DOTA's results have a file for each class, but two share a name")
    lines: list[list[str]] = [[] for _ in names]
    for image, label, score, box in _rows(outcome, _corners(outcome).reshape(-1, 8)):
        lines[label].append(" ".join(map(str, (stems[image], score, *box))) + "\n")
    return ((name, "".join(own).encode()) for name, own in zip(names, lines, strict=True))


def _csv_rows(dataset: Dataset, outcome: Outcome) -> Iterator[tuple[object, ...]]:
    ids, names = dataset.classes.ids, dataset.classes.names
    boxes = outcome.boxes if outcome.corners is None else smallest_rectangles(outcome.corners)
    for image, label, score, box in _rows(outcome, _shortest(boxes)):
        yield dataset.images[image].name, ids[label], names[label], score, *box


def yolo_indices(classes: Classes) -> list[int]:
    """Return the number to write for each label. Classes that the model lacks come last."""
    known = classes.model_index or _assumed_indices(classes)
    spare = count(max(known.values(), default=-1) + 1)
    return [known[id] if id in known else next(spare) for id in classes.ids]


def _named_indices(classes: Classes) -> dict[int, int]:
    indices = zip(yolo_indices(classes), classes.ids, strict=True)
    return {index: id for index, id in indices if id not in classes.unnamed}


def _needs_names(folder: Path, classes: Classes) -> bool:
    """Return whether the numbers are not the model's, or the classes.txt there misnames them."""
    named = _named_indices(classes)
    if not (folder / _NAMES_FILE).is_file():
        return bool(named) and not classes.model_index
    listed = dict(enumerate(names_in_order(folder / _NAMES_FILE)))
    used = {k: id for k, id in named.items() if id in (classes.model_index or classes.by_id)}
    return any(id not in classes.find(listed.get(k, "")) for k, id in used.items())


def names_file(classes: Classes) -> tuple[str, bytes]:
    """Return a classes.txt, with the name of each number that YOLO text has."""
    named, count = _named_indices(classes), max(yolo_indices(classes), default=-1) + 1
    names = (classes.by_id[named[k]].name if k in named else k for k in range(count))
    return _NAMES_FILE, "".join(" ".join(str(name).split()) + "\n" for name in names).encode()


def _yolo_files(dataset: Dataset, outcome: Outcome) -> Iterator[tuple[str, bytes]]:
    """Yield a file for each image, of `class cx cy w h score`, or of four corners if rotated.

    An image without boxes gets an empty file, to replace an old one.
    """
    indices, xywh = yolo_indices(dataset.classes), outcome.kept(dataset.candidates).exact_xywh
    xywh[:, :2] += xywh[:, 2:] / 2
    boxes = xywh if outcome.corners is None else outcome.corners.reshape(-1, 8)
    rows, counts = _rows(outcome, boxes), np.diff(outcome.offsets).tolist()
    for info, name, kept in zip(dataset.images, text_files(dataset.images), counts, strict=True):
        lines, sides = [], size_for_yolo(info) * 4 if kept else ()
        for _, label, score, box in islice(rows, kept):
            cells = indices[label], *map(truediv, box, sides), score
            lines.append(" ".join(map(str, cells)) + "\n")
        yield name, "".join(lines).encode()


def size_for_yolo(info: ImageInfo) -> tuple[int, int]:
    """Return an image's width and height, or refuse to write YOLO text without them."""
    if (size := image_size_of(info)) is None:
        cause = f"YOLO text needs the size of image {info.name}"
        raise InputError(cause, code="unknown_image_size", advice=GIVE_SIZE)
    return size


def check_folder(folder: Path, dataset: Dataset, guard: Guard, other_ways: str) -> None:
    """Refuse a file's name, others' labels, or an input's folder, which any file would change."""
    if not folder.is_dir() and _FILE_SUFFIX.fullmatch(folder.suffix.lower()):
        raise InputError(f"{folder}: {other_ways}, or into a folder (YOLO text)")
    source = dataset.source
    for given in (source.candidates, source.truth) if source else ():
        if given and given.is_dir() and folder.is_dir() and folder.samefile(given):
            cause = f"{folder} holds the input, which is never changed: choose another"
            raise InputError(cause, code="overwrites_input")
    guard.check_label_folder(folder)
