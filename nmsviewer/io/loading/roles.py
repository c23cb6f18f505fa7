"""Reading the truth or the candidates, with the class names that are meant for them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmsviewer.io.common import files
from nmsviewer.io.common.data_yaml import is_data_yaml, label_file, val_images
from nmsviewer.io.common.raw_boxes import ImageRef, Numbering, RawBoxes
from nmsviewer.io.loading.numbering import BorrowedNames, Names
from nmsviewer.io.loading.option_checks import no_effect
from nmsviewer.io.readers import read_boxes
from nmsviewer.io.readers.base import Request, documents_of
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.io.readers.text import yolo_csv
from nmsviewer.model import InputError, Source
from nmsviewer.model.classes import normalise_name

_LABEL_FOLDERS = ("labels", "obj_")
"""Ultralytics', and those of CVAT's YOLO export."""
_DATA_YAMLS = ("data.yaml", "dataset.yaml")


def read_role(request: Request, shared: Names) -> tuple[RawBoxes, Names]:
    """Return one role's boxes, and the names for its class numbers: its own, or else `shared`."""
    is_split = request.role == "truth" and is_data_yaml(request.path)
    raw = _split_labels(request) if is_split else read_boxes(request)
    is_numbered = raw.labels is not None and raw.numbering is not Numbering.NAMES
    if is_numbered and not (raw.names or request.source.names) and (own := _list_in(request.path)):
        raw = replace(raw, names=read_names(own, request.decoder))
    if request.role == "candidates" and not _is_raw_head(raw):
        why = "the candidates are not the raw output of a network"
        given = [option for option in ("head", "input_size") if getattr(request.source, option)]
        raw = raw.with_notices(*(no_effect(option, why) for option in given))
    if path := getattr(request.source, f"{request.role}_names"):
        return _with_given_names(raw, read_names(path, request.decoder), request)
    if request.role == "candidates" and (data_yaml := _truths_yaml(request.source, shared)):
        with suppress(InputError):  # its names are optional
            shared = BorrowedNames(shared or read_names(data_yaml, request.decoder))
    if request.role == "candidates" and raw.names and _is_the_truths(request.source):
        return raw, {}  # a labelling tool's order says nothing of the model's
    if raw.names or raw.labels is None or raw.numbering is not Numbering.INDICES:
        return raw, shared
    if request.role == "candidates" and shared:
        return raw, shared
    return _with_names_nearby(raw, shared, request), shared


def _is_raw_head(raw: RawBoxes) -> bool:
    """Among NumPy files, only a head has a notice of its format."""
    is_numpy = any(ref.file and ref.file.suffix.lower() in (".npy", ".npz") for ref in raw.refs[:1])
    return is_numpy and any(notice.code == "format" for notice in raw.notices)


def _truths_yaml(source: Source, shared: Names) -> Path | None:
    """Return the data.yaml of the truth's dataset, unless other names are given."""
    names, truth = source.names, source.truth
    if not (names and truth):
        return truth if is_data_yaml(truth) and not shared else None
    holds_truth = truth.is_dir() and truth.absolute().is_relative_to(names.absolute().parent)
    is_usual = names.name.lower() in _DATA_YAMLS
    return names if names.absolute() == truth.absolute() or (is_usual and holds_truth) else None


def _is_the_truths(source: Source) -> bool:
    """Whether the shared names are the list that lies with the truth's labels."""
    if not (source.names and source.truth) or files.is_yaml(source.names.name):
        return False
    return source.names.absolute() in _names_nearby(source.truth)


def _split_labels(request: Request) -> RawBoxes:
    """Read the labels of a data.yaml's images. An image without a file of labels is listed too."""
    labels = {
        name: label_file(image) for name, image in val_images(request.path, request.decoder).items()
    }
    present = {name: path for name, path in labels.items() if path.is_file()}
    if not present:
        cause = f"{request.path}: its images have no labels, such as {next(iter(labels.values()))}"
        raise InputError(cause, code="no_labels")
    raw = yolo_csv.read(documents_of(present, request), request)
    empty = [
        ImageRef(name, file=request.path, no_label_file=True)
        for name in labels
        if name not in present
    ]
    normalised = request.units == "normalised" if request.units else raw.normalised
    return replace(raw, refs=[*raw.refs, *empty], lists_images=True, normalised=normalised)


def _with_given_names(raw: RawBoxes, names: Names, request: Request) -> tuple[RawBoxes, Names]:
    """Names for one side replace its own, unless they only list those in another order."""
    listed = set(map(normalise_name, names.values()))
    reordered = raw.numbering is not Numbering.INDICES and listed.issuperset(
        normalise_name(raw.names[label]) for label in _used(raw) if label in raw.names
    )
    if raw.labels is not None and raw.numbering is not Numbering.NAMES and not reordered:
        return replace(raw, names={}), names
    # A list of the model's classes still tells their indices.
    if raw.labels is None or (raw.names and (request.role == "truth" or not reordered)):
        what = "no classes" if raw.labels is None else "class names already"
        notice = no_effect(f"{request.role}_names", f"the files of the {request.role} hold {what}")
        return raw.with_notices(notice), {}
    return raw, names


def _with_names_nearby(raw: RawBoxes, shared: Names, request: Request) -> RawBoxes:
    """Use the list that a labelling tool left with the labels, unless `shared` renames them."""
    for path in _names_nearby(request.path):
        with suppress(InputError):  # most YAML files are about something else
            own = read_names(path, request.decoder)
            if own == shared or not own.keys() >= set(_used(raw)):
                return raw
            listed = set(map(normalise_name, shared.values()))
            if shared and not (
                request.source.candidates and listed & set(map(normalise_name, own.values()))
            ):
                return raw
            return replace(raw, names=own)
    return raw


def _list_in(folder: Path) -> Path | None:
    """Return a folder's one list of names, such as the classes.txt that labelling tools leave."""
    found = files.contents(folder)[0] if folder.is_dir() else []
    lists = [name for name in found if files.is_names_file(name) and not files.is_yaml(name)]
    return folder / lists[0] if len(lists) == 1 else None


def _names_nearby(path: Path) -> Iterator[Path]:
    """Yield the lists among the labels, then those beside a folder that is called labels."""
    if is_data_yaml(path):
        yield path
    elif path.is_dir():
        path = path.absolute()
        above = [f.parent for f in (path, path.parent) if f.name.lower().startswith(_LABEL_FOLDERS)]
        for folder in (path, *above[:1]):
            with suppress(InputError):
                usual = (n for n in files.contents(folder)[0] if n.lower() in _DATA_YAMLS)
                yield from [own] if (own := _list_in(folder)) else (folder / n for n in usual)


def _used(raw: RawBoxes) -> list[int]:
    return [] if raw.labels is None else [k for k in np.unique(raw.labels).tolist() if k >= 0]
