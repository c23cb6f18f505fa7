"""From files to a Dataset, in one direction: read, match images, match classes, and check."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.io.common import limits
from nmsviewer.io.common.data_yaml import is_data_yaml
from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.raw_boxes import LabelKind, RawBoxes, Role, Sides
from nmsviewer.io.loading.agreement import proven_answer
from nmsviewer.io.loading.build import build_dataset
from nmsviewer.io.loading.checks import (
    check_bare_images,
    option_notices,
    sanity_checks,
    unused_names,
)
from nmsviewer.io.loading.class_renaming import as_class_map, check_class_map, with_class_map
from nmsviewer.io.loading.discover import passed_over_notices
from nmsviewer.io.loading.from_arrays import ByImage, boxes_by_image, class_names
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.match_images import match_images
from nmsviewer.io.loading.numbering import Names
from nmsviewer.io.loading.read import Undecided, find_names, read_side
from nmsviewer.io.loading.tags import add_tags
from nmsviewer.io.readers.base import ReadRequest, Samples
from nmsviewer.io.readers.class_names import descriptions_in
from nmsviewer.model import (
    OPTIONS,
    Advice,
    AmbiguousInput,
    Dataset,
    InputError,
    Option,
    Source,
)
from nmsviewer.model.edits import edited
from nmsviewer.model.geometry import Size
from nmsviewer.model.slices import as_where, selected

_Path = str | os.PathLike[str]
_Size = int | str | Sequence[int]
_ROLES: tuple[Role, ...] = ("truth", "candidates")


def load(
    candidates: _Path | ByImage | None,
    truth: _Path | ByImage | None = None,
    images: _Path | None = None,
    *,
    names: _Path | Sequence[str] | Mapping[int, str] | None = None,
    candidates_names: _Path | None = None,
    truth_names: _Path | None = None,
    encoding: str | None = None,
    upright: bool = False,
    candidates_columns: str | None = None,
    truth_columns: str | None = None,
    candidates_units: str | None = None,
    truth_units: str | None = None,
    candidates_first_frame: int | None = None,
    truth_first_frame: int | None = None,
    image_size: _Size | None = None,
    head: str | None = None,
    input_size: _Size | None = None,
    class_map: Mapping[Any, Any] | None = None,
    unlabelled: str | None = None,
    split: str | None = None,
    tags: _Path | None = None,
    where: Mapping[str, object] | None = None,
) -> Dataset:
    """Read a detector's candidates, with ground truth and images if there are any.

    Args:
        candidates: A file or a folder in any format of docs/formats.md. Or arrays: one mapping for
            each image, with `boxes` (N x 4, x1 y1 x2 y2 in pixels; N x 5 or N x 4 x 2 if rotated),
            `scores` (N) and `labels` (N), in a list or in a mapping by the image's name or id.
        truth: Like `candidates`, without `scores`. It may also be a YOLO dataset's data.yaml.
        images: A folder of images, one image, a video or a data.yaml.
        names: The class names of both sides: a file, a list, or a mapping by class number.
        candidates_names: A file of class names for the candidates alone, in the model's order.
        truth_names: A file of class names for the truth alone.
        encoding: The encoding of text that is not Unicode, such as "cp1251".
        upright: Take the upright box around each rotated one.
        candidates_columns: What each column of a table is, as in "class score x y w h".
        truth_columns: The same, for the truth.
        candidates_units: "pixels", or "normalised" for fractions of the image.
        truth_units: The same, for the truth.
        candidates_first_frame: The number that the candidates give a video's first frame.
        truth_first_frame: The same, for the truth.
        image_size: The size in pixels of any image whose file does not tell it: (width, height),
            "640x480", or 640 for a square.
        head: The kind of network whose raw outputs the candidates are, such as "yolov8".
        input_size: The size in pixels of that network's input, written like `image_size`.
        class_map: Classes to rename on both sides, by name or id: {"van": "car"} makes vans cars.
        unlabelled: Whether an image with no label file or row is "empty", or one to "skip".
        split: Which images of a data.yaml to take: "train", "val" or "test".
        tags: A CSV file with a row for each image: its name, and then any columns.
        where: Only the images with these tags count: {"prefix": "MOT17-04", "frame": "300:350"}.
            A value may be a pattern such as "night*", or a list of which any will do.

    Returns:
        The dataset. `candidates.boxes` is N x 4 float32, x1 y1 x2 y2 in pixels, image by image and
        best first; `truth.boxes` is M x 4 float64. `notices` says how the files were read, and
        warns of what may mislead.

    Raises:
        InputError: The input cannot be read. Where it can be read in several ways, the error is an
            `AmbiguousInput`, whose message names the argument that decides.

    Example:
        >>> found = {"boxes": [[12, 10, 52, 50], [10, 10, 50, 50]], "scores": [0.8, 0.9]}
        >>> objects = {"boxes": [[10, 10, 50, 50]]}
        >>> dataset = nv.load({"street.jpg": found}, {"street.jpg": objects})
        >>> len(dataset), dataset.candidates.boxes.shape, dataset.truth.boxes.shape
        (1, (2, 4), (1, 4))
        >>> dataset.candidates.boxes[0].tolist()
        [10.0, 10.0, 50.0, 50.0]
    """
    given = {"candidates": candidates, "truth": truth, "names": names}
    arrays: dict[str, Any] = {
        name: v for name, v in given.items() if isinstance(v, Mapping | list | tuple)
    }
    paths: dict[str, Any] = {
        name: _path(v, name) for name, v in given.items() if name not in arrays
    }
    return load_source(
        Source(
            **paths,
            images=_path(images, "images"),
            candidates_names=_path(candidates_names, "candidates_names"),
            truth_names=_path(truth_names, "truth_names"),
            encoding=encoding,
            upright=bool(upright) or None,
            candidates_columns=candidates_columns,
            truth_columns=truth_columns,
            candidates_units=candidates_units,
            truth_units=truth_units,
            candidates_first_frame=candidates_first_frame,
            truth_first_frame=truth_first_frame,
            image_size=parse_size(image_size, "image_size"),
            head=head,
            input_size=parse_size(input_size, "input_size"),
            class_map=as_class_map(class_map),
            unlabelled=unlabelled,
            split=split,
            tags=_path(tags, "tags"),
            where=as_where(where),
        ),
        **arrays,
    )


def load_source(
    source: Source, *, compared: bool = False, samples: Samples | None = None, **arrays: Any
) -> Dataset:
    """Read the files of `source`. Any of candidates, truth and images will do alone.

    `arrays` holds any of `candidates`, `truth` and `names` that are in memory instead. If the model
    is to be `compared` with another, the class map may name classes that only the other has.
    `samples` gets the first rows of each side that is a table, even if loading then fails.
    """
    if not (source.candidates or source.truth or source.images or arrays.keys() - {"names"}):
        raise InputError("There is nothing to open: give candidates, truth or images")
    found = passed_over_notices(source)
    source, decoder = _checked(source), Decoder(source.encoding)
    _check_same_length(arrays)
    place = source.paths[0] if source.paths else "the arrays"
    # Rows that hold NaN or overflow are counted and reported, so numpy need not warn of them.
    with limits.reading(place), np.errstate(all="ignore"):
        shared = class_names(source.names or arrays.get("names"), decoder)
        listing = source.images or (source.truth if is_data_yaml(source.truth) else None)
        images = ImageIndex(listing, source.image_size, decoder, source.split)
        request = ReadRequest(source, "truth", decoder, {} if samples is None else samples)
        sides, names = _read_sides(request, arrays, images, shared)
        descriptions = _take_descriptions(names, sides)
        if source.tags:
            add_tags(source.tags, images, decoder)
        try:
            dataset = build_dataset(images, sides, names, source)
        finally:  # building may have proved other columns
            for role, sample in request.samples.items():
                request.samples[role] = sample._replace(layout=sides[role].layout)
        if not dataset.images:
            raise InputError(f"{place}: no boxes and no images here")
        if "truth" in sides:
            check_bare_images(dataset, sides["truth"], source)

        unused = [] if descriptions else list(unused_names(list(shared.values()), dataset))
        dataset = with_class_map(_described(dataset, descriptions), source.class_map or ())
        if not compared:
            check_class_map(source.class_map, dataset.classes)
        default_size_used = any(record.size is None for record in images.records)
        about_options = (*unused, *option_notices(source, decoder, default_size_used))
        notices = (*found, *dataset.notices, *about_options, *sanity_checks(dataset, source))
    of_all = None if arrays else replace(source, where=None, edits=None)
    dataset = edited(replace(dataset, source=of_all, notices=notices), source.edits or ())
    return selected(dataset, source.where)


def _read_sides(
    of_truth: ReadRequest, arrays: Mapping[str, Any], images: ImageIndex, shared: Names
) -> tuple[Sides, dict[Role, Names]]:
    """Return the truth and the candidates, matched to `images`, and the names listed for each."""
    source, sides, names = of_truth.source, Sides(), dict[Role, Names]()
    of_candidates = replace(of_truth, role="candidates")
    read_early: RawBoxes | Undecided | None = None
    for request in (of_truth, of_candidates):
        role = request.role
        if role in arrays:
            # Beside a file's category ids, a label may be one of them or the model's index.
            numbering = LabelKind.EITHER if source.truth else LabelKind.INDICES
            raw = boxes_by_image(arrays[role], role, numbering)
            names[role] = class_names(getattr(source, f"{role}_names"), request.decoder) or shared
        elif getattr(source, role):
            side = read_side(request, images) if read_early is None else read_early
            if isinstance(side, Undecided) and role == "truth" and source.candidates:
                read_early = read_side(of_candidates, images)
                side = _truth_by_candidates(side, read_early, images.scratch())
            elif isinstance(side, Undecided) and "truth" in sides:
                side = proven_answer(side, role, sides["truth"], images)
            elif isinstance(side, Undecided):
                raise side.question
            raw, names[role] = find_names(side, request, shared)
        else:
            continue
        first_frame = getattr(source, f"{role}_first_frame")
        sides[role] = match_images(raw, role, images, sides.get("truth"), first_frame)
    return sides, names


def _truth_by_candidates(
    truth: Undecided, candidates: RawBoxes | Undecided, images: ImageIndex
) -> RawBoxes:
    """Return the truth as the candidates prove it. If they are as unclear, ask about both."""
    if isinstance(candidates, RawBoxes):
        other = match_images(candidates, "candidates", images, None)
        return proven_answer(truth, "truth", other, images)
    first, second = truth.question, candidates.question
    assert first.advice and second.advice
    cause, advice = f"{second.cause}. {first.cause}", second.advice + first.advice
    # The answers are about the truth, which may then settle the candidates.
    raise AmbiguousInput(cause, first.readings, code=first.code, advice=advice)


def _take_descriptions(names: dict[Role, Names], sides: Sides) -> dict[str, str]:
    """Reduce any `names` like `/m/01yrx,Cat` to their codes, and return each code's description."""
    descriptions: dict[str, str] = {}
    for role, listed in names.items():
        if described := descriptions_in(listed):
            descriptions |= described
            names[role] = {} if sides[role].names else dict(enumerate(described))
    return descriptions


def _described(dataset: Dataset, descriptions: dict[str, str]) -> Dataset:
    """Replace codes by their descriptions. Classes are matched first: two may share one."""
    names = tuple(descriptions.get(name, name) for name in dataset.classes.names)
    return replace(dataset, classes=replace(dataset.classes, names=names))


def _check_same_length(arrays: Mapping[str, Any]) -> None:
    lists = [arrays[role] for role in _ROLES if isinstance(arrays.get(role), list | tuple)]
    if len(lists) == 2 and len(lists[0]) != len(lists[1]):
        counts = f"truth has {len(lists[0]):,} images and candidates {len(lists[1]):,}"
        raise InputError(f"Two lists are paired by position, but {counts}")


def _checked(source: Source) -> Source:
    """Return the source with its options in one spelling, or refuse one that is invalid."""
    if source.head:
        known_heads.head_named(source.head)
    if source.unlabelled not in (None, "skip", "empty"):
        cause = f"{source.unlabelled!r} does not say what an image without labels is"
        advice = Advice.one_of("unlabelled", ("skip", "empty"))
        raise InputError(cause, code="invalid_option", advice=advice)
    if source.split not in (None, *OPTIONS["split"].choices):
        advice = Advice.one_of("split", OPTIONS["split"].choices)
        raise InputError(f"{source.split!r} is not a split", code="invalid_option", advice=advice)
    if source.split and not (is_data_yaml(source.truth) or is_data_yaml(source.images)):
        advice = Advice("Set {} to one, or leave out {}.", Option("truth"), Option("split"))
        raise InputError("Only a data.yaml has splits", code="invalid_option", advice=advice)
    options: dict[str, Any] = {}
    for role in _ROLES:
        units = getattr(source, f"{role}_units")
        if units not in (None, "pixels", "normalised", "normalized"):
            advice = Advice.one_of(f"{role}_units", ("pixels", "normalised"))
            raise InputError(f"{units!r} is not a unit", code="invalid_option", advice=advice)
        if not isinstance(getattr(source, f"{role}_columns"), str | None):
            advice = Advice("Use text, as in {}.", Option(f"{role}_columns", "class x1 y1 x2 y2"))
            raise InputError("The columns are not text", code="invalid_columns", advice=advice)
        first = getattr(source, f"{role}_first_frame")
        if first is not None and not (isinstance(first, Integral) and 0 <= int(first) < 2**31):
            advice = Advice.one_of(f"{role}_first_frame", (0, 1))
            raise InputError(f"{first!r} is not a frame", code="invalid_option", advice=advice)
        options[f"{role}_first_frame"] = first and int(first)
        options[f"{role}_units"] = units and units.replace("z", "s")
    for name in ("image_size", "input_size"):
        options[name] = parse_size(getattr(source, name), name)
    return replace(source, **options)


def _path(path: object, name: str) -> Path | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise InputError(f"{name} must be the path of a file or a folder, not {path!r:.60}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises for an unknown user


def parse_size(size: _Size | None, name: str) -> Size | None:
    """Return (width, height) from a pair, "640x480" or 640. Errors point to the option `name`."""
    if size is None:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list | np.ndarray) else str(size)
    side = r"([1-9]\d{0,8})(?:\.0)?"
    sides = re.fullmatch(rf"{side}(?:\s*[xX×,]\s*{side})?", text.strip())
    if not sides:
        advice = Advice("Set {} to a width and a height, such as 640x480.", Option(name))
        raise InputError(f"{size!r} is not a size", code="invalid_option", advice=advice)
    return int(sides[1]), int(sides[2] or sides[1])
