"""From files to a Dataset, in one direction: read, match images, match classes, and check."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.io.common import limits
from nmsviewer.io.common.data_yaml import is_data_yaml
from nmsviewer.io.common.files import Decoder
from nmsviewer.io.loading.build import build_dataset
from nmsviewer.io.loading.checks import check_bare_images, sanity_checks
from nmsviewer.io.loading.class_map import as_class_map, check_class_map, with_class_map
from nmsviewer.io.loading.discover import passed_over_notices
from nmsviewer.io.loading.from_arrays import ByImage, class_names
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.read import read_sides
from nmsviewer.io.loading.tags import add_tags
from nmsviewer.io.readers.base import ReadRequest, Samples, no_effect
from nmsviewer.io.readers.class_names import descriptions_in
from nmsviewer.model import OPTIONS, Advice, Dataset, InputError, Notice, Option, Source
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.edits import edited
from nmsviewer.model.geometry import Size
from nmsviewer.model.slices import as_where, selected
from nmsviewer.model.source import PATH_FIELDS
from nmsviewer.model.text import join_first

_Path = str | os.PathLike[str]
_Size = int | str | Sequence[int]
_ROLES = ("truth", "candidates")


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
    options: dict[str, Any] = dict(locals())
    in_memory = [k for k in (*_ROLES, "names") if isinstance(options[k], Mapping | list | tuple)]
    arrays = {name: options.pop(name) for name in in_memory}
    options |= {name: _path(options[name], name) for name in PATH_FIELDS if name in options}
    options |= {"class_map": as_class_map(class_map), "where": as_where(where)}
    return load_source(replace(Source(**options), upright=bool(upright) or None), **arrays)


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
    source, decoder = _checked(source), Decoder(source.encoding)
    lists = [arrays[role] for role in _ROLES if isinstance(arrays.get(role), list | tuple)]
    if len(lists) == 2 and len(lists[0]) != len(lists[1]):
        counts = f"truth has {len(lists[0]):,} images and candidates {len(lists[1]):,}"
        raise InputError(f"Two lists are paired by position, but {counts}")
    place = source.paths[0] if source.paths else "the arrays"
    # Rows that hold NaN or overflow are counted and reported, so numpy need not warn of them.
    with limits.reading(place), np.errstate(all="ignore"):
        shared = class_names(source.names or arrays.get("names"), decoder)
        listing = source.images or (source.truth if is_data_yaml(source.truth) else None)
        images = ImageIndex(listing, source.image_size, decoder, source.split)
        request = ReadRequest(source, "truth", decoder, {} if samples is None else samples)
        sides, names = read_sides(request, arrays, images, shared)
        # Names like `/m/01yrx,Cat` pair by their codes, since two may share a description.
        descriptions: dict[str, str] = {}
        for role in names:
            if described := descriptions_in(names[role]):
                descriptions |= described
                names[role] = {} if sides[role].names else dict(enumerate(described))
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

        notices = [*passed_over_notices(source), *dataset.notices]
        listed, own = set(map(normalise_name, shared.values())), dataset.classes.names
        if listed and not descriptions and listed.isdisjoint(map(normalise_name, own)):
            notices.append(no_effect("names", "no class has one of these names"))
        classes = replace(dataset.classes, names=tuple(descriptions.get(n, n) for n in own))
        dataset = with_class_map(replace(dataset, classes=classes), source.class_map or ())
        if not compared:
            check_class_map(source.class_map, dataset.classes)
        notices += *_option_notices(source, decoder, images), *sanity_checks(dataset, source)
    of_all = None if arrays else replace(source, where=None, edits=None)
    dataset = edited(replace(dataset, source=of_all, notices=tuple(notices)), source.edits or ())
    return selected(dataset, source.where)


def _option_notices(source: Source, decoder: Decoder, images: ImageIndex) -> Iterator[Notice]:
    """Yield a warning for each option that changed nothing, and for each encoding guessed."""
    for option, value in source.options.items():
        role = "candidates" if option in ("head", "input_size") else option.partition("_")[0]
        if role in _ROLES and value is not None and not getattr(source, role):
            yield no_effect(option, f"nothing is opened as the {role}")
    if source.image_size and all(record.size for record in images.records):
        yield no_effect("image_size", "the size of every image is known from the files")
    if source.encoding and not decoder.legacy_files:
        yield no_effect("encoding", "all the text is Unicode")
    for encoding in () if source.encoding else dict.fromkeys(decoder.legacy_files.values()):
        paths = (path.name for path, taken in decoder.legacy_files.items() if taken == encoding)
        text = f"Text that is not Unicode was read as {encoding} ({join_first(paths)})."
        advice = Advice("If names look wrong, set {} to the right one.", Option("encoding"))
        yield Notice(text, warning=True, code="encoding_guessed", advice=advice)


def _checked(source: Source) -> Source:
    """Return the source with its options in one spelling, or refuse one that is invalid."""
    options = dict(vars(source))
    options |= {k: "normalised" for k in options if "units" in k and options[k] == "normalized"}
    if source.head:
        known_heads.head_named(source.head)
    for name in ("unlabelled", "split", "truth_units", "candidates_units"):
        if options[name] not in (None, *OPTIONS[name].choices):
            cause = f"{options[name]!r} is not among the choices"
            advice = Advice.one_of(name, OPTIONS[name].choices)
            raise InputError(cause, code="invalid_option", advice=advice)
    if source.split and not (is_data_yaml(source.truth) or is_data_yaml(source.images)):
        advice = Advice("Set {} to one, or leave out {}.", Option("truth"), Option("split"))
        raise InputError("Only a data.yaml has splits", code="invalid_option", advice=advice)
    for role in _ROLES:
        if not isinstance(options[f"{role}_columns"], str | None):
            advice = Advice("Use text, as in {}.", Option(f"{role}_columns", "class x1 y1 x2 y2"))
            raise InputError("The columns are not text", code="invalid_columns", advice=advice)
        first = options[name := f"{role}_first_frame"]
        if first is not None and not (isinstance(first, Integral) and 0 <= int(first) < 2**31):
            advice = Advice.one_of(name, (0, 1))
            raise InputError(f"{first!r} is not a frame", code="invalid_option", advice=advice)
        options[name] = first and int(first)
    options |= {name: parse_size(options[name], name) for name in ("image_size", "input_size")}
    return Source(**options)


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
