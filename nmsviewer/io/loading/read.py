"""The first stage of loading: each side's boxes, and the class names that are meant for them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.io.common import files
from nmsviewer.io.common.data_yaml import is_data_yaml, label_file, split_images
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes, Role, Sides
from nmsviewer.io.loading.bare_arrays import boxes_in_arrays
from nmsviewer.io.loading.columns import boxes_in_text
from nmsviewer.io.loading.corrections import are_telling, best_ious, proven, spread
from nmsviewer.io.loading.from_arrays import boxes_by_image, class_names
from nmsviewer.io.loading.header_columns import ask_about_fields
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.match_images import match_images
from nmsviewer.io.loading.numbering import BorrowedNames, Names
from nmsviewer.io.readers import read_files
from nmsviewer.io.readers.base import ReadRequest, documents_of, no_effect
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.io.readers.keyed import BareArrays
from nmsviewer.io.readers.layouts import with_named_box
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.model import AmbiguousInput, InputError, Notice, Source
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.text import pluralize

_LABEL_FOLDERS = ("labels", "obj_")
"""Ultralytics', and those of CVAT's YOLO export."""
_PLAIN_LIST = re.compile(r"(?!\s*_*background)[^:{?]+", re.IGNORECASE)
_DATA_YAMLS = ("data.yaml", "dataset.yaml")


class _Undecided(NamedTuple):
    """A side whose columns are open to question, unless the other side's boxes settle it."""

    question: AmbiguousInput
    read_as: Callable[[Source], RawBoxes]
    """Gives the boxes for one of the question's answers, without reading the files again."""


def read_sides(
    of_truth: ReadRequest, arrays: Mapping[str, Any], images: ImageIndex, shared: Names
) -> tuple[Sides, dict[Role, Names]]:
    """Return the truth and the candidates, matched to `images`, and the names listed for each."""
    source, sides, names = of_truth.source, Sides(), dict[Role, Names]()
    of_candidates, read_early = replace(of_truth, role="candidates"), None
    for request in (of_truth, of_candidates):
        if (role := request.role) in arrays:
            # Beside a file's category ids, a label may be one of them or the model's index.
            numbering = LabelKind.EITHER if source.truth else LabelKind.INDICES
            raw = boxes_by_image(arrays[role], role, numbering)
            names[role] = class_names(getattr(source, f"{role}_names"), request.decoder) or shared
        elif getattr(source, role):
            side = _read_side(request, images) if read_early is None else read_early
            if isinstance(side, _Undecided) and role == "truth" and source.candidates:
                if isinstance(read_early := _read_side(of_candidates, images), _Undecided):
                    raise _both(side.question, read_early.question)
                other = match_images(read_early, "candidates", trial := deepcopy(images), None)
                side = _proven_answer(side, role, other, trial)
            elif isinstance(side, _Undecided):
                side = _proven_answer(side, role, sides.get("truth"), images)
            raw, names[role] = _find_names(side, request, shared)
        else:
            continue
        first_frame = getattr(source, f"{role}_first_frame")
        sides[role] = match_images(raw, role, images, sides.get("truth"), first_frame)
    return sides, names


def _both(truth: AmbiguousInput, candidates: AmbiguousInput) -> AmbiguousInput:
    """Return two questions as one. Its answers are about the truth, which may settle the other."""
    assert truth.advice and candidates.advice
    cause, advice = f"{candidates.cause}. {truth.cause}", candidates.advice + truth.advice
    return AmbiguousInput(cause, truth.readings, code=truth.code, advice=advice)


def _proven_answer(
    side: _Undecided, role: Role, other: RawBoxes | None, images: ImageIndex
) -> RawBoxes:
    """Return a side read by the answer that the `other` side proves, or else raise its question.

    Under that answer a third of the objects are covered, and over twice as many as under any other.
    """
    if other is None:
        raise side.question
    some, tried = spread(np.unique(other.owners)), []
    for reading in side.question.readings:
        with suppress(InputError):
            raw = side.read_as(reading.source)
            raw = replace(raw, places=images.places(raw.refs))
            truth, candidates = (raw, other) if role == "truth" else (other, raw)
            ious = best_ious(images, truth, candidates, some)
            tried.append((int(np.count_nonzero(ious >= 0.5)), ious, reading.source))
    if len(tried) > 1:
        (most, ious, source), (second, *_), *_ = sorted(tried, key=lambda one: -one[0])
        if are_telling(ious) and most > max(2 * second, len(ious) / 3):
            return proven(side.read_as(source), role, getattr(source, f"{role}_columns"), ious)
    raise side.question


def _read_side(request: ReadRequest, images: ImageIndex) -> RawBoxes | _Undecided:
    """Return the boxes of the candidates or of the truth.

    The readers know nothing of images. Where the files leave open what their numbers mean, that is
    decided here, by the names and sizes of the `images` known so far.
    """
    if request.role == "truth" and is_data_yaml(request.path):
        return _finished(_split_labels(request, images), request)
    contents, notices = read_files(request)
    if isinstance(contents, BareArrays):
        return _finished(boxes_in_arrays(contents, request, images).with_notices(*notices), request)

    def read_as(source: Source) -> RawBoxes:
        answered = replace(request, source=source)
        if isinstance(contents, TextTable):
            raw = boxes_in_text(contents, answered, images)
        else:
            raw = contents if request.columns else with_named_box(contents, answered)
        return _finished(raw.with_notices(*notices), answered)

    try:
        return read_as(request.source)
    except AmbiguousInput as question:
        return _Undecided(question, read_as)


def _finished(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Refuse a side of which most is unusable, ask what it leaves open, and apply its options."""
    if len(raw.left_out) > len(raw):
        raise InputError(raw.left_out[0], code="unusable_rows")
    if raw.left_out:
        count = pluralize(len(raw.left_out), "unusable row")
        text = f"Left out {count} of the {request.role}. The first is in {raw.left_out[0]}."
        raw = raw.with_notices(Notice(text, warning=True, code="unusable_rows"))
    if not request.columns:
        ask_about_fields(raw, request)
    if request.role == "candidates" and not raw.is_raw_head:
        why = "the candidates are not the raw output of a network"
        given = [option for option in ("head", "input_size") if getattr(request.source, option)]
        raw = raw.with_notices(*(no_effect(option, why) for option in given))
    return request.with_units(raw) if request.units else raw


def _split_labels(request: ReadRequest, images: ImageIndex) -> RawBoxes:
    """Read the labels of a data.yaml's images. An image without a file of labels is listed too."""
    split = split_images(request.path, request.decoder, request.source.split)
    labels = {name: label_file(image) for name, image in split.items()}
    present = {name: path for name, path in labels.items() if path.is_file()}
    if not present:
        cause = f"{request.path}: its images have no labels, such as {next(iter(labels.values()))}"
        raise InputError(cause, code="no_labels")
    raw = boxes_in_text(TEXT.read(documents_of(present, request), request), request, images)
    bare = [ImageRef(n, file=request.path, no_label_file=True) for n in labels if n not in present]
    return replace(raw, refs=[*raw.refs, *bare], lists_images=True)


def _find_names(raw: RawBoxes, request: ReadRequest, shared: Names) -> tuple[RawBoxes, Names]:
    """Return a side with the names that lie with its files, and the list that is given for it.

    That list is the side's own, as in `truth_names`, or else the one that is `shared` by both.
    """
    source, decoder = request.source, request.decoder
    is_numbered = raw.labels is not None and raw.numbering is not LabelKind.NAMES
    if is_numbered and not (raw.names or source.names) and (own := _list_in(request.path)):
        raw = replace(raw, names=read_names(own, decoder))
    if path := getattr(source, f"{request.role}_names"):
        return _with_given_names(raw, read_names(path, decoder), request.role)
    if request.role == "candidates":
        is_list = source.names and not files.is_yaml(source.names.name)
        nearby = _lists_nearby(source.truth) if source.truth and is_list else ()
        if raw.names and source.names and source.names.absolute() in nearby:
            return raw, {}  # a labelling tool's order says nothing of the model's
        if data_yaml := _truths_yaml(source, shared):
            with suppress(InputError):  # its names are optional
                shared = BorrowedNames(shared or read_names(data_yaml, decoder))
        if shared:
            return raw, shared
    if is_numbered and raw.numbering is LabelKind.INDICES and not raw.names:
        raw = _with_names_nearby(raw, shared, request)
    return raw, shared


def _truths_yaml(source: Source, shared: Names) -> Path | None:
    """Return the data.yaml of the truth's dataset, unless other names are given."""
    names, truth = source.names, source.truth
    if not (names and truth):
        return truth if is_data_yaml(truth) and not shared else None
    holds_truth = truth.is_dir() and truth.absolute().is_relative_to(names.absolute().parent)
    is_usual = names.name.lower() in _DATA_YAMLS
    return names if names.absolute() == truth.absolute() or (is_usual and holds_truth) else None


def _with_given_names(raw: RawBoxes, names: Names, role: Role) -> tuple[RawBoxes, Names]:
    """Let names for one side replace its own, unless they only list those in another order."""
    listed = set(map(normalise_name, names.values()))
    reordered = raw.numbering is not LabelKind.INDICES and listed.issuperset(
        normalise_name(raw.names[label]) for label in raw.used_labels if label in raw.names
    )
    if raw.labels is not None and raw.numbering is not LabelKind.NAMES and not reordered:
        return replace(raw, names={}), names
    # A list of the model's classes still tells their indices.
    if raw.labels is None or (raw.names and (role == "truth" or not reordered)):
        what = "no classes" if raw.labels is None else "class names already"
        notice = no_effect(f"{role}_names", f"the files of the {role} hold {what}")
        return raw.with_notices(notice), {}
    return raw, names


def _with_names_nearby(raw: RawBoxes, shared: Names, request: ReadRequest) -> RawBoxes:
    """Use the list that a labelling tool left with the labels, unless `shared` renames them."""
    listed = set(map(normalise_name, shared.values()))
    for path in _lists_nearby(request.path):
        with suppress(InputError):  # most YAML files are about something else
            own = read_names(path, request.decoder)
            fits = own != shared and own.keys() >= {k for k in raw.used_labels if k >= 0}
            overlaps = not listed.isdisjoint(map(normalise_name, own.values()))
            is_renamed = shared and not (request.source.candidates and overlaps)
            return replace(raw, names=own) if fits and not is_renamed else raw
    return raw


def _list_in(folder: Path) -> Path | None:
    """Return a folder's one list of names, such as the classes.txt that labelling tools leave."""
    found = files.contents(folder)[0] if folder.is_dir() else []
    lists = [name for name in found if files.is_names_file(name) and not files.is_yaml(name)]
    # Roboflow's labelmap.txt is a plain list. Others have more in a line, or a class too many.
    if not lists and _PLAIN_LIST.fullmatch(files.opening_of(folder / "labelmap.txt")):
        return folder / "labelmap.txt"
    return folder / lists[0] if len(lists) == 1 else None


def _lists_nearby(path: Path) -> Iterator[Path]:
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
