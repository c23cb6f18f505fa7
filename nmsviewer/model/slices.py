"""What counts: the images `where` a tag fits or `by` each value, and boxes by size and zone."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np

from nmsviewer.model.arrays import Array
from nmsviewer.model.boxes import Boxes
from nmsviewer.model.dataset import Dataset, ImageInfo
from nmsviewer.model.messages import Advice, InputError, Notice, Option
from nmsviewer.model.settings import Settings, Zone
from nmsviewer.model.source import Where
from nmsviewer.model.text import join_first

MAX_SLICES = 2000
NO_VALUE = "(none)"
"""The value of a tag for an image that lacks it."""

_LAST_DIGITS = re.compile(r"[-_ .]?(\d+)(?=\D*$)")
_SUFFIX = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)


def _stem(image: ImageInfo) -> str:
    return _SUFFIX.sub("", image.name.rpartition("/")[2])


def _frame(image: ImageInfo) -> str:
    if image.frame is not None:
        return str(image.frame)
    digits = _LAST_DIGITS.search(_stem(image))
    return (digits[1].lstrip("0") or "0") if digits else ""


_OF_EVERY_IMAGE: dict[str, Callable[[ImageInfo], str]] = {
    "name": lambda image: image.name,
    "folder": lambda image: image.name.rpartition("/")[0],
    "frame": _frame,
    "prefix": lambda image: _LAST_DIGITS.sub("", _stem(image)),
}


def tags_of(dataset: Dataset) -> list[str]:
    """Return the tags that the images have, those from their files first."""
    own = (tag for image in dataset.unfiltered.images for tag in image.tags)
    return [*dict.fromkeys([*own, *_OF_EVERY_IMAGE])]


def tag_named(dataset: Dataset, name: str) -> str:
    """Return the tag that `name` spells in any letter case, or raise an `InputError`."""
    known = tags_of(dataset)
    for tag in sorted(known, key=lambda tag: tag != name):
        if tag.casefold() == name.strip().casefold():
            return tag
    cause = f"The images have no tag {name!r}. They have {join_first(known, 12)}"
    how = "If it is a column of your own table, set {} to that file. Saved settings do not keep it."
    advice = Advice(how, Option("tags"))
    raise InputError(cause, code="unknown_tag", advice=advice)


def tag_values(images: Iterable[ImageInfo], tag: str) -> list[str]:
    """Return each image's value of a tag. A file's own tag comes before one made from the name."""
    from_name = _OF_EVERY_IMAGE.get(tag, lambda _: "")
    return [image.tags.get(tag) or from_name(image) or NO_VALUE for image in images]


def slices_of(dataset: Dataset, by: str) -> tuple[list[str], Array]:
    """Return the values of a tag in natural order, and each image's position among them."""
    values = tag_values(dataset.images, tag := tag_named(dataset, by))
    names = sorted(set(values), key=_natural_order)
    if len(names) > MAX_SLICES:
        cause = f"The tag {tag} makes {len(names):,} slices, over the limit of {MAX_SLICES:,}"
        advice = Advice("Set {} to a tag that many images share.", Option("by"))
        raise InputError(cause, code="limit", advice=advice)
    positions = {name: position for position, name in enumerate(names)}
    return names, np.array([positions[value] for value in values], np.intp)


def _natural_order(value: str) -> list[tuple[int, str]]:
    """Sort cam2 before cam10."""
    parts = re.split(r"([0-9]+)", value)
    return [(len(part) * (k % 2), part) for k, part in enumerate(parts)]


def plain_tag(dataset: Dataset) -> str | None:
    """Return "folder" or "prefix" if it makes several groups, of two images or more on average."""
    for tag in ("folder", "prefix"):
        if 1 < len(set(tag_values(dataset.images, tag))) <= min(len(dataset) / 2, MAX_SLICES):
            return tag
    return None


def as_where(where: Mapping[str, object] | None) -> Where | None:
    """Return the conditions of `load`'s argument, in which a list of values means any of them."""
    if where is None:
        return None
    if not isinstance(where, Mapping):
        raise InputError(f'where must map tags to values, as in {{"prefix": "a"}}, not {where!r}')

    def quoted(values: object) -> str:
        if not isinstance(values, list | tuple | set | range | np.ndarray):
            return str(values)
        return ",".join('"{}"'.format(str(value).replace('"', '""')) for value in values)

    return tuple((str(tag), quoted(values)) for tag, values in where.items()) or None


def parse_condition(text: str) -> tuple[str, str]:
    """Return the tag and the values of a condition as it is typed: `prefix=MOT17-04`."""
    tag, _, values = (part.strip() for part in text.partition("="))
    if not (tag and values):
        raise InputError(f"{text!r} is not a tag and its value, such as prefix=MOT17-04")
    return tag, values


def describe_where(where: Where) -> str:
    """Return conditions in words: "prefix=MOT17-04 and frame=1:4"."""
    return " and ".join(f"{tag}={values[:80]}" for tag, values in where)


def only_in(dataset: Dataset) -> str:
    """Return " on the images with prefix=MOT17-04", to follow a verdict, if others are left out."""
    is_part = dataset.where and len(dataset) < len(dataset.unfiltered)
    return f" on the images with {describe_where(dataset.where)}" if is_part else ""


def selected(dataset: Dataset, where: Where | None) -> Dataset:
    """Return the images that meet every condition, of all that were loaded."""
    whole = dataset.unfiltered
    if not where:
        return whole
    chosen, unlabelled, not_run = np.ones(len(whole), bool), whole.unlabelled, whole.not_run
    notices = [*whole.notices]
    for name, wanted in where:
        values = tag_values(whole.images, tag := tag_named(whole, name))
        fits, unused = _test_for(wanted, set(values))
        chosen &= [fits(value) for value in values]
        if not chosen.any():
            known = join_first(dict.fromkeys(values), 8)
            cause = f"No image has {describe_where(where)}. The values of {tag} are {known}"
            advice = Advice("Change {}.", Option("where"))
            raise InputError(cause, code="no_such_image", advice=advice)
        if unused:
            cause = f"No image has the {tag} {join_first(unused)}, so that value adds none."
            notices.append(Notice(cause, True, code="no_such_image"))
        if tag in _OF_EVERY_IMAGE:  # of an image that was left out, only the name is known
            unlabelled, not_run = (_fitting(names, tag, fits) for names in (unlabelled, not_run))
    return replace(
        whole.take(np.flatnonzero(chosen)),
        source=whole.source and replace(whole.source, where=where),
        unlabelled=unlabelled,
        not_run=not_run,
        notices=tuple(notices),
        where=where,
        whole=whole,
    )


def _fitting(names: tuple[str, ...], tag: str, fits: Callable[[str], bool]) -> tuple[str, ...]:
    values = tag_values((ImageInfo(name, name) for name in names), tag)
    return tuple(compress(names, map(fits, values)))


def _test_for(wanted: str, present: set[str]) -> tuple[Callable[[str], bool], list[str]]:
    """Return the test of a condition, and the parts of the condition that no image fits.

    The parts are values, patterns and ranges, with commas for *or*. Text that is some image's very
    value means that value alone, whatever signs it holds.
    """
    parts = [wanted] if wanted in present else next(csv.reader([wanted], skipinitialspace=True), [])
    exact = present.intersection(parts)
    loose = {part: part.strip().casefold() for part in parts if part not in exact}

    def fits(value: str) -> bool:
        return value in exact or any(_fits(value.casefold(), part) for part in loose.values())

    unused = (k for k, part in loose.items() if not any(_fits(v.casefold(), part) for v in present))
    return fits, [*filter(None, unused)]


def _fits(value: str, part: str) -> bool:
    """Return whether a value fits a pattern such as `night*`, or a range such as `300:350`."""
    low, colon, high = part.partition(":")
    with suppress(ValueError):
        return float(low or "-inf") <= float(value) <= float((high or "inf") if colon else low)
    return fnmatchcase(value, part) or _SUFFIX.sub("", value) == part


def passes_filters(boxes: Boxes, image_sizes: Array, settings: Settings) -> Array:
    """Return which boxes pass `min_size` and `zone`, given each image's width and height."""
    passes = np.ones(len(boxes), bool)
    if settings.min_size:
        passes &= longer_sides(boxes) >= settings.min_size
    if settings.zone:
        sizes = image_sizes[boxes.image]
        if not np.isfinite(sizes).all():
            cause = "A zone is in fractions of the image, and the size of some image is unknown"
            advice = Advice("Set {}.", Option("image_size"))
            raise InputError(cause, code="unknown_size", advice=advice)
        xyxy = boxes.boxes.astype(np.float64)
        passes &= is_inside((xyxy[:, :2] + xyxy[:, 2:]) / 2 / sizes, settings.zone)
    return passes


def longer_sides(boxes: Boxes) -> Array:
    """Return each box's longer side in pixels. That of a rotated box is its own, not its hull's."""
    if boxes.corners is None:
        sides = boxes.exact_xywh[:, 2:]
    else:
        sides = np.linalg.norm(boxes.corners - np.roll(boxes.corners, 1, axis=1), axis=2)
    # In float32, so that a side of exactly `min_size` does not fail by its last bit.
    return np.asarray(sides.max(axis=1, initial=0), np.float32)


def zone_edges(zone: Zone) -> list[tuple[float, float, float, float]]:
    """Return each edge that is not level: its first x and y, its last y, and its dx / dy."""
    edges = zip(zone, (*zone[1:], zone[0]), strict=True)
    return [(x1, y1, y2, (x2 - x1) / (y2 - y1)) for (x1, y1), (x2, y2) in edges if y1 != y2]


def is_inside(points: Array, zone: Zone) -> Array:
    """Return which of N x 2 points have an odd number of the zone's edges to their right."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for x1, y1, y2, slope in zone_edges(zone):
        inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * slope)
    return inside
