"""Two models' datasets, put on the same images and classes so that their rows can be compared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nmsviewer.model import Array, Boxes, Classes, Dataset, InputError, Notice, Truth

_Table = TypeVar("_Table", bound=Boxes)
_MATCHED_BY_HULLS = Notice(
    "Only one of the two models has rotated boxes. So that their figures compare, both are matched "
    "by the upright boxes around the candidates and the objects.",
    code="matched_upright",
    heading="both matched by upright boxes, since only one model's are rotated",
)


def align(a: Dataset, b: Dataset) -> tuple[Dataset, Dataset]:
    """Return both with every class that either has, on the same images and with one truth.

    Both were loaded with the same truth and images. An image that either model was not run on is
    left out of both. Classes keep the ids that they have in `b`.
    """
    not_run = tuple(dict.fromkeys((*b.not_run, *a.not_run)))
    a, b = _without(a, set(not_run)), _without(b, set(not_run))
    if not (a.images and b.images):
        cause = "The two models cannot be compared: they have no image in common"
        raise InputError(cause, code="no_common_image")
    by_name = {image.name: image for image in (*a.images, *b.images)}
    images = sorted(by_name.values(), key=lambda image: (isinstance(image.id, str), image.id))
    position = {image.name: k for k, image in enumerate(images)}
    names = {id: info.name or "" for id, info in b.classes.by_id.items()}
    ids_of_a, highest = {}, max(names, default=0)
    not_in_truth = a.classes.not_in_truth | b.classes.not_in_truth
    for info in a.classes.by_id.values():
        spare = highest + 1 if info.id in names else info.id
        found = b.classes.find(info)
        # The truth's numbers hold for both, whatever index each model has for the class.
        if not info.name and info.id not in not_in_truth:
            found = [info.id] if info.id in b.classes.by_id else found
        ids_of_a[info.id] = id = next(iter(found), spare)
        names[id] = names.get(id) or info.name or ""
        highest = max(highest, id)
    ids_of_b = {id: id for id in b.classes.ids}
    in_truth = {new for old, new in ids_of_a.items() if old not in a.classes.not_in_truth}
    in_truth |= ids_of_b.keys() - b.classes.not_in_truth

    def moved(side: Dataset, ids: dict[int, int]) -> Dataset:
        own = side.classes
        classes = replace(
            Classes.from_names(names, {ids[id]: index for id, index in own.model_index.items()}),
            not_in_truth=frozenset(names.keys() - in_truth),
            members={ids[id]: members for id, members in own.members.items()},
            in_model={ids[id]: parts for id, parts in own.in_model.items()},
        )
        tiles = {image.name: image.tiles for image in side.images}
        places = np.array([position[image.name] for image in side.images], np.int32)
        labels = np.searchsorted(classes.ids, [*ids.values()]).astype(np.int32)
        return replace(
            side,
            images=tuple(replace(image, tiles=tiles.get(image.name)) for image in images),
            classes=classes,
            candidates=_moved(side.candidates, places, labels, len(images)),
            truth=None if side.truth is None else _moved(side.truth, places, labels, len(images)),
            not_run=not_run,
        )

    a, b = moved(a, ids_of_a), moved(b, ids_of_b)
    if not np.array_equal(_objects(a), _objects(b)):
        raise InputError(
            "The two models cannot be compared: their classes or images pair with the truth in "
            "different ways. Evaluate each alone, and read its notices",
            code="different_truth",
        )
    truth = b.truth if a.truth is None or b.truth is None else _with_ignored_of(a.truth, b.truth)
    if truth is not None and a.matches_polygons != b.matches_polygons:
        truth, b = truth.upright(), replace(b, notices=(*b.notices, _MATCHED_BY_HULLS))
    return replace(a, truth=truth), replace(b, truth=truth)


def _without(dataset: Dataset, names: set[str]) -> Dataset:
    kept = [k for k, image in enumerate(dataset.images) if image.name not in names]
    return dataset if len(kept) == len(dataset) else dataset.take(np.array(kept, int))


def _with_ignored_of(other: Truth, truth: Truth) -> Truth:
    """Return `truth` with the ignored rows that only `other` has.

    A region that is a crowd of every class is loaded only for the classes that have candidates in
    its image, and those differ between models.
    """
    known = {key for _, key in _ignored_rows(truth)}
    rows = [row for row, key in _ignored_rows(other) if key not in known]
    if not rows:
        return truth
    added = other[np.array(rows)]
    return truth.joined(replace(added, ids=added.ids + truth.ids.max(initial=0) + 1))


def _ignored_rows(truth: Truth) -> Iterator[tuple[int, tuple[float, ...]]]:
    """Return each ignored row, with its image, label and box as one key."""
    rows = np.flatnonzero(truth.ignored)
    keys = np.c_[truth.image[rows], truth.labels[rows], truth.boxes[rows]]
    return zip(rows.tolist(), map(tuple, keys.tolist()), strict=True)


def _objects(dataset: Dataset) -> Array:
    """Return the image and the label of each object that has to be found."""
    if (truth := dataset.truth) is None:
        return np.empty((2, 0))
    return np.array([truth.image, truth.labels])[:, ~truth.ignored]


def _moved(table: _Table, places: Array, labels: Array, images: int) -> _Table:
    return replace(table, labels=labels[table.labels]).regrouped(places[table.image], images)
