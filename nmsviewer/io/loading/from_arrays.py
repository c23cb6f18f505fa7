"""Boxes from a caller's arrays: one image for `show`, or many for `load`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.images import pixels_of, size_of_file
from nmsviewer.io.common.limits import naming
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes, Role, Sides, stack
from nmsviewer.io.loading.build import build_dataset
from nmsviewer.io.loading.checks import sanity_checks
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.match_images import match_images
from nmsviewer.io.readers import keyed
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.model import Dataset, ImageInfo, InputError

ByImage = Mapping[Any, Mapping[str, Any]] | Sequence[Mapping[str, Any]]
"""For each image, by name or id or in a list, a mapping with `boxes`, `scores` and `labels`."""


@np.errstate(all="ignore")  # unusable rows are counted and reported
def from_arrays(
    image: Any, boxes: Any, scores: Any, labels: Any = None, *, truth: Any = None, names: Any = None
) -> Dataset:
    """Return one image's dataset. Boxes are x1 y1 x2 y2 in pixels; lists and tensors will do.

    Rotated boxes are N x 5 or N x 4 x 2, as in `suppress`; rotated truth is a pair or a mapping.
    `image` is a path, an array, a PIL image or None. `truth` is N x 4 boxes, N x 5 with the class
    last, a pair (boxes, labels), or a mapping with `boxes` and `labels`. `names` is a list, a
    mapping from class id to name, or the path of a names file.
    """
    if scores is None:
        raise InputError("scores must be numbers, one for each box, not None")
    info = _image_info(image)
    ref = ImageRef(info.name, size=info.size)
    images, sides = ImageIndex(None, None, Decoder()), Sides()
    if truth is not None:
        sides["truth"] = match_images(_truth(truth, ref), "truth", images, None)
    values = {"boxes": boxes, "scores": scores, "labels": labels}
    found = keyed.keyed_boxes(values, ref, LabelKind.INDICES)
    sides["candidates"] = match_images(found, "candidates", images, sides.get("truth"))
    listed = class_names(names, Decoder())
    dataset = build_dataset(images, sides, {"truth": listed, "candidates": listed}, None)
    # How files were paired is worth saying; how arrays were is not.
    said = tuple(notice for notice in dataset.notices if notice.warning or notice.heading)
    dataset = replace(dataset, images=(replace(info, id=dataset.images[0].id),))
    return replace(dataset, notices=said + sanity_checks(dataset))


def boxes_by_image(images: ByImage, role: Role, numbering: LabelKind) -> RawBoxes:
    """Return the boxes of many images. Those of a list have their positions as ids."""
    if keyed.by_meaning(images):
        raise InputError(f"{role} must hold a mapping for each image. For one image, use a list")
    if not images:
        raise InputError(f"{role} holds no images")
    parts = []
    for key, image in images.items() if isinstance(images, Mapping) else enumerate(images):
        with naming(f"{role}[{key!r}]"):
            values = keyed.by_meaning(image)
            needed = ("boxes", "scores") if role == "candidates" else ("boxes",)
            if not values.keys() >= set(needed):
                raise InputError(f"must be a mapping with {' and '.join(map(repr, needed))}")
            is_name = isinstance(key, str | os.PathLike)
            ref = ImageRef(str(key)) if is_name else ImageRef(id=int(key))
            raw = keyed.keyed_boxes(values, ref, numbering)
            if "area" in image and len(area := keyed.numbers_of(image["area"], "area")) == len(raw):
                raw = replace(raw, area=np.where(area > 0, area, np.nan))
            parts.append(raw)
    return stack(parts, role)


def _image_info(image: Any) -> ImageInfo:
    if image is None:
        return ImageInfo("image", 0)
    if isinstance(image, str | os.PathLike):
        return ImageInfo(Path(image).name, 0, Path(image), size_of_file(Path(image)))
    pixels = pixels_of(image if isinstance(image, Image.Image) else keyed.array_of(image, "image"))
    return ImageInfo("image", 0, size=(pixels.shape[1], pixels.shape[0]), pixels=pixels.copy())


def _truth(truth: Any, ref: ImageRef) -> RawBoxes:
    is_two = isinstance(truth, tuple | list) and len(truth) == 2
    if isinstance(truth, Mapping):
        values = keyed.by_meaning(truth)
    elif is_two and ((first := keyed.array_of(truth[0], "truth")).ndim > 1 or not first.size):
        values = {"boxes": truth[0], "labels": truth[1]}  # and not a list of two boxes
    else:
        rows = keyed.numbers_of(truth, "truth")
        labelled = rows.ndim == 2 and rows.shape[1] == 5
        values = {"boxes": rows[:, :4], "labels": rows[:, 4]} if labelled else {"boxes": rows}
    if "boxes" not in values:
        raise InputError("truth: a mapping needs the key 'boxes'")
    with naming("truth"):
        return keyed.keyed_boxes(values, ref, LabelKind.INDICES)


def class_names(names: Any, decoder: Decoder) -> dict[int, str]:
    """Return names by class number from a list, a mapping, a names file or None."""
    if names is None:
        return {}
    if isinstance(names, str | os.PathLike):
        return read_names(Path(names), decoder)
    try:
        pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
        return {int(number): str(name) for number, name in pairs}
    except (TypeError, ValueError) as error:
        raise InputError("names must be a list, or a mapping from class id to name") from error
