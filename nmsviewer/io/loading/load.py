"""From files to a Dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.data_yaml import is_data_yaml
from nmsviewer.io.common.image_index import ImageIndex
from nmsviewer.io.common.raw_boxes import Numbering, Role, Size
from nmsviewer.io.loading.build import DatasetBuilder
from nmsviewer.io.loading.class_renaming import as_class_map, check_class_map, with_class_map
from nmsviewer.io.loading.discover import passed_over_notices
from nmsviewer.io.loading.from_arrays import ByImage, boxes_by_image, class_names
from nmsviewer.io.loading.numbering import Names
from nmsviewer.io.loading.option_checks import option_notices, unused_names
from nmsviewer.io.loading.roles import read_role
from nmsviewer.io.loading.sanity_checks import sanity_checks
from nmsviewer.io.readers import known_heads
from nmsviewer.io.readers.base import Request
from nmsviewer.io.readers.class_names import descriptions_in, read_names
from nmsviewer.model import AmbiguousInput, Classes, Dataset, InputError, Reading, Source
from nmsviewer.model.messages import Advice, Option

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
    image_size: _Size | None = None,
    head: str | None = None,
    input_size: _Size | None = None,
    class_map: Mapping[Any, Any] | None = None,
    unlabelled: str | None = None,
) -> Dataset:
    """Read a detector's candidates, with ground truth and images if there are any.

    Each path is a file or a folder; truth and images may be a data.yaml. In place of a path,
    candidates and truth may be arrays: a mapping with `boxes` (x1 y1 x2 y2), `scores` and `labels`
    for each image, in a list as torchmetrics takes them, or in a mapping by image name or id.
    `names` serves both sides, and `encoding` is that of text that is not Unicode. Columns are as in
    "class score x y w h", units as "pixels" or "normalised", and sizes as (width, height),
    "640x480" or 640 for a square. `upright` takes the upright box around each rotated one.
    `class_map` renames classes on both sides, by name or id: {"van": "car"} makes vans cars.
    `unlabelled` says whether an image with no label file or row is "empty", or one to "skip".
    `dataset.notices` says how the files were read, and warns of what may mislead.
    Raises `InputError` for input that cannot be read, or that can be read in several ways.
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
            image_size=parse_size(image_size, "image_size"),
            head=head,
            input_size=parse_size(input_size, "input_size"),
            class_map=as_class_map(class_map),
            unlabelled=unlabelled,
        ),
        **arrays,
    )


def load_source(source: Source, *, compared: bool = False, **arrays: Any) -> Dataset:
    """Read the files of `source`. Any of candidates, truth and images will do alone.

    `arrays` holds any of `candidates`, `truth` and `names` that are in memory instead. If the model
    is to be `compared` with another, the class map may name classes that only the other has.
    """
    if not (source.candidates or source.truth or source.images or arrays.keys() - {"names"}):
        raise InputError("There is nothing to open: give candidates, truth or images")
    found = passed_over_notices(source)
    source, decoder = _checked(source), files.Decoder(source.encoding)
    # Rows that hold NaN or overflow are counted and reported, so numpy need not warn of them.
    with (
        limits.reading(source.paths[0] if source.paths else "the arrays"),
        np.errstate(all="ignore"),
    ):
        dataset, default_size_used = _read(source, arrays, decoder)
        if not dataset.images:
            raise InputError(f"{source.paths[0]}: no boxes and no images here")
        dataset = with_class_map(dataset, source.class_map or ())
        if not compared:
            check_class_map(source.class_map, dataset.classes)
        about_options = option_notices(source, dataset, decoder, default_size_used)
        notices = (*found, *dataset.notices, *about_options, *sanity_checks(dataset, source))
        return replace(dataset, source=None if arrays else source, notices=notices)


def _read(
    source: Source, arrays: Mapping[str, Any], decoder: files.Decoder
) -> tuple[Dataset, bool]:
    """Return the dataset, and whether any image had to take the size that was given."""
    split = source.truth if is_data_yaml(source.truth) else None
    shared = class_names(source.names or arrays.get("names"), decoder)
    _check_same_length(arrays)
    builder = DatasetBuilder(ImageIndex(source.images or split, source.image_size, decoder), source)
    names: dict[Role, Names] = {}
    descriptions: dict[str, str] = {}
    for role in (role for role in _ROLES if getattr(source, role) or role in arrays):
        if role in arrays:
            # Beside a file's category ids, a label may be one of them or the model's index.
            numbering = Numbering.EITHER if source.truth else Numbering.INDICES
            builder.add(role, boxes_by_image(arrays[role], role, numbering))
            own = getattr(source, f"{role}_names")
            names[role] = read_names(own, decoder) if own else shared
            continue
        try:
            raw, names[role] = read_role(Request(source, role, builder.images, decoder), shared)
        except AmbiguousInput as question:
            raise (_with_any_further(question, decoder) if role == "truth" else question) from None
        if described := descriptions_in(names[role]):
            descriptions |= described
            names[role] = {} if raw.names else dict(enumerate(described))
        builder.add(role, raw)
        del raw  # the builder frees each array that it replaces
    dataset = builder.dataset(names)
    if descriptions:
        dataset = replace(dataset, classes=_described(dataset.classes, descriptions))
    else:
        unused = unused_names(list(shared.values()), dataset)
        dataset = replace(dataset, notices=(*dataset.notices, *unused))
    return dataset, any(record.size is None for record in builder.images.records)


def _check_same_length(arrays: Mapping[str, Any]) -> None:
    lists = [arrays[role] for role in _ROLES if isinstance(arrays.get(role), list | tuple)]
    if len(lists) == 2 and len(lists[0]) != len(lists[1]):
        counts = f"truth has {len(lists[0]):,} images and candidates {len(lists[1]):,}"
        raise InputError(f"Two lists are paired by position, but {counts}")


def _described(classes: Classes, descriptions: dict[str, str]) -> Classes:
    """Names replace codes only once classes are matched, since two codes may share a name."""
    return replace(classes, names=tuple(descriptions.get(name, name) for name in classes.names))


def _with_any_further(question: AmbiguousInput, decoder: files.Decoder) -> AmbiguousInput:
    """If the candidates are as unclear as the truth, ask about both at once."""
    try:
        _read(question.readings[0].source, {}, decoder)
    except AmbiguousInput as further:
        if "class" in further.code:  # how classes pair depends on the answer
            return question
        readings = [
            Reading(
                f"{second.description}. {first.description}",
                replace(second.source, truth_columns=first.source.truth_columns),
            )
            for first, second in product(question.readings, further.readings)
        ]
        assert further.advice and question.advice
        cause, advice = f"{further.cause}. {question.cause}", further.advice + question.advice
        return AmbiguousInput(cause, readings, code=question.code, advice=advice)
    except InputError:
        pass  # it can be told once the question is answered
    return question


def _checked(source: Source) -> Source:
    if source.head:
        known_heads.head_named(source.head)
    if source.unlabelled not in (None, "skip", "empty"):
        cause = f"{source.unlabelled!r} does not say what an image without labels is"
        advice = Advice.one_of("unlabelled", ("skip", "empty"))
        raise InputError(cause, code="invalid_option", advice=advice)
    options: dict[str, Any] = {}
    for role in _ROLES:
        units = getattr(source, f"{role}_units")
        if units not in (None, "pixels", "normalised", "normalized"):
            advice = Advice.one_of(f"{role}_units", ("pixels", "normalised"))
            raise InputError(f"{units!r} is not a unit", code="invalid_option", advice=advice)
        if not isinstance(getattr(source, f"{role}_columns"), str | None):
            advice = Advice("Use text, as in {}.", Option(f"{role}_columns", "class x1 y1 x2 y2"))
            raise InputError("The columns are not text", code="invalid_columns", advice=advice)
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
