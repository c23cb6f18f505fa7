"""The user's edits of the ground truth: laying them over a dataset, and making more."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from nmsviewer.model.arrays import counts_to_offsets
from nmsviewer.model.boxes import Boxes, Truth, place_in_image
from nmsviewer.model.classes import Classes
from nmsviewer.model.dataset import Dataset
from nmsviewer.model.geometry import smallest_rectangles
from nmsviewer.model.messages import Notice
from nmsviewer.model.scene import corners_of, hulls_of
from nmsviewer.model.slices import selected
from nmsviewer.model.source import Annotation, Edits, ImageEdits
from nmsviewer.model.text import pluralize

_SAME_BOX = 0.005
"""Two boxes are one if no side differs by this share of their size, as after a file's rounding."""


def unedited(dataset: Dataset) -> Dataset:
    """Return all the images as they were loaded, with no edit and no `where`."""
    whole = dataset.unfiltered
    return whole if whole.unedited is None else whole.unedited


def is_rotated(dataset: Dataset) -> bool:
    """Return whether a dataset's truth is rotated or, if it has none, its candidates are."""
    return (dataset.candidates if dataset.truth is None else dataset.truth).is_rotated


def edited(dataset: Dataset, edits: Edits) -> Dataset:
    """Return the dataset under these edits in place of any others, and under the same `where`.

    With no file of ground truth, only the images that have been reviewed count, if any have.
    """
    base = whole = unedited(dataset)
    if edits:
        source = base.source and replace(base.source, edits=edits)
        whole = replace(_applied(base, edits), edits=edits, unedited=base, source=source)
    return selected(whole, dataset.where)


def edits_by_image(base: Dataset, edits: Edits) -> dict[int, ImageEdits]:
    """Return the edits that count, by the position of their image in an unedited dataset."""

    def counts(image: int, one: ImageEdits) -> bool:
        if base.truth is None:
            return one.from_nothing  # corrections of a file are not all of an image's objects
        return not (one.from_nothing and len(base.truth.part(image, image + 1)))

    placed = _placed(base, [one for one in edits if not one.unfinished])
    return {image: one for image, one in placed if counts(image, one)}


def _placed(dataset: Dataset, edits: Sequence[ImageEdits]) -> list[tuple[int, ImageEdits]]:
    """Return edits with their images' positions. A name may have gained or lost its suffix."""
    by_name = {image.name: k for k, image in enumerate(dataset.images)}
    if any(one.image not in by_name for one in edits):
        stems = [PurePosixPath(image.name).stem for image in dataset.images]
        once = {stem for stem, count in Counter(stems).items() if count == 1}
        by_name = {stem: k for k, stem in enumerate(stems) if stem in once} | by_name
    places = (by_name.get(one.image, by_name.get(PurePosixPath(one.image).stem)) for one in edits)
    return [(place, one) for place, one in zip(places, edits, strict=True) if place is not None]


def annotations_of(boxes: Boxes, classes: Classes, *, rotated: bool) -> list[Annotation]:
    """Return objects or candidates as an edit holds them."""
    upright, angles = boxes.boxes.astype(float), np.zeros(len(boxes))
    if rotated and boxes.corners is not None and len(boxes):
        rectangles = smallest_rectangles(boxes.corners)
        centres, sides = rectangles[:, :2], rectangles[:, 2:4]
        upright = np.hstack([centres - sides / 2, centres + sides / 2])
        angles = np.degrees(rectangles[:, 4])
    ignored = boxes.ignored if isinstance(boxes, Truth) else np.zeros(len(boxes), bool)
    columns = boxes.labels, upright.round(6), angles.round(4), ignored
    return [
        Annotation(classes.key_of(classes.ids[label]), tuple(box), angle, is_ignored)
        for label, box, angle, is_ignored in zip(*(c.tolist() for c in columns), strict=True)
    ]


def annotations_in(dataset: Dataset, image: int) -> list[Annotation] | None:
    """Return the objects of an image of `unedited(dataset)` as edited; None if it is unlabelled."""
    base = unedited(dataset)
    for one in dataset.edits:
        if one.unfinished and one.image == base.images[image].name:
            return [*one.added]
    own = edits_by_image(base, dataset.edits).get(image)
    if own is None and base.truth is None:
        return None
    in_file, own = _in_file(base, image), own or ImageEdits("")
    stays, added = _merged(in_file, own, base.classes)
    return [one for one, is_kept in zip(in_file, stays, strict=True) if is_kept] + added


def with_review(
    dataset: Dataset, image: int, objects: Sequence[Annotation], classes: Iterable[str]
) -> Edits:
    """Return the dataset's edits, with an image of `unedited(dataset)` done and holding `objects`.

    `classes` are those that the user looked for, or none for all.
    """
    base = unedited(dataset)
    name, in_file = base.images[image].name, _in_file(base, image)
    if base.truth is None:
        new = ImageEdits(
            name, added=(*objects,), reviewed=True, from_nothing=True, classes=(*classes,)
        )
    else:
        removed, added = Counter(in_file) - Counter(objects), Counter(objects) - Counter(in_file)
        new = ImageEdits(name, (*removed.elements(),), (*added.elements(),), reviewed=True)
    return _with(dataset.edits, edits_by_image(base, dataset.edits).get(image), new)


def with_unfinished(dataset: Dataset, image: int, objects: Sequence[Annotation]) -> Edits:
    """Return the dataset's edits, with the objects so far of an image whose review is to go on."""
    name = unedited(dataset).images[image].name
    return _with(dataset.edits, None, ImageEdits(name, added=(*objects,), unfinished=True))


Change = tuple[str, Annotation | None, Annotation | None]
"""An image's name, any object to take out of it, and any to put in."""


def with_changes(dataset: Dataset, changes: Iterable[Change]) -> Edits:
    """Return the dataset's edits, with some objects taken out and some put in."""
    base, edits = unedited(dataset), dataset.edits
    known = {base.images[k].name: one for k, one in edits_by_image(base, edits).items()}
    for name, gone, new in changes:
        old = known.get(name)
        removed, added = ([*old.removed], [*old.added]) if old else ([], [])
        if gone and (place := _place_of(gone, added, base.classes)) is not None:
            del added[place]
        elif gone:
            removed.append(gone)
        added += [new] if new and new not in added else []
        known[name] = replace(old or ImageEdits(name), removed=(*removed,), added=(*added,))
        edits = _with(edits, old, known[name])
    return edits


def _with(edits: Edits, old: ImageEdits | None, new: ImageEdits) -> Edits:
    others = (one for one in edits if not (one.unfinished and one.image == new.image))
    return (*(one for one in others if one is not old), new)


def _in_file(base: Dataset, image: int) -> list[Annotation]:
    if base.truth is None:
        return []
    return annotations_of(base.truth.part(image, image + 1), base.classes, rotated=True)


def _place_of(
    wanted: Annotation, among: Sequence[Annotation], classes: Classes, *, any_class: bool = False
) -> int | None:
    """Return the position of the same box of the same class or, failing that, of `any_class`."""
    boxes = np.reshape([(*one.box, one.angle / 100) for one in among], (-1, 5))
    x1, y1, x2, y2 = wanted.box
    slack = [*[_SAME_BOX * max(x2 - x1, y2 - y1)] * 4, 0.01]
    near = np.flatnonzero((np.abs(boxes - (*wanted.box, wanted.angle / 100)) <= slack).all(axis=1))
    ids = classes.find(wanted.class_name)
    alike = [k for k in near.tolist() if classes.find(among[k].class_name) == ids]
    return next(iter([*alike, *(near.tolist() if any_class else ())]), None)


def _merged(
    in_file: list[Annotation], edits: ImageEdits, classes: Classes
) -> tuple[list[bool], list[Annotation]]:
    """Return which of a file's objects stay, and the added objects that are not in the file."""
    left = dict(enumerate(in_file))
    for gone in edits.removed:
        # Where the edit only changes a class, the file may since have been mended as well.
        any_class = _place_of(gone, edits.added, classes, any_class=True) is None
        if (place := _place_of(gone, [*left.values()], classes, any_class=any_class)) is not None:
            del left[[*left][place]]
    added = [one for one in edits.added if _place_of(one, [*left.values()], classes) is None]
    return [row in left for row in range(len(in_file))], added


def _applied(base: Dataset, edits: Edits) -> Dataset:
    found = edits_by_image(base, edits)
    made = _placed(base, [one for one in edits if one.from_nothing])
    if unused := [one for image, one in made if found.get(image) is not one]:
        text = (
            f"The ground truth's file has objects in {pluralize(len(unused), 'image')} that you "
            "labelled. The figures use the file's, and your labels stay in the project."
        )
        base = replace(base, notices=(*base.notices, Notice(text, True, code="labels_unused")))
    if not found:
        return base
    classes = _with_classes(base.classes, (a.class_name for e in found.values() for a in e.added))
    stays, added = np.ones(len(base.truth or ()), bool), {}
    for image, own in sorted(found.items()):
        is_kept, added[image] = _merged(_in_file(base, image), own, classes)
        if base.truth is not None:
            stays[slice(*base.truth.offsets[image : image + 2])] = is_kept
    truth = _truth_of(replace(base, classes=classes), added)
    if base.truth is not None:
        unknown = {"visibility": np.float32(np.nan), "tracks": np.int64(-1)}
        present = (name for name in unknown if getattr(base.truth, name) is not None)
        more: dict[str, Any] = {name: np.full(len(truth), unknown[name]) for name in present}
        truth = base.truth[stays].joined(replace(truth, **more))
    images = pluralize(len(found), "image")
    heading = f"labels edited in {images}"
    if base.truth is None:
        heading = "labels made from a model's boxes, which flatters that model"
    dataset = replace(
        _judging_only_reviewed(base, found),
        classes=classes,
        truth=replace(truth, ids=place_in_image(truth.offsets)),
        notices=(*base.notices, Notice(f"It has {heading}.", code="edited", heading=heading)),
    )
    if base.truth is not None:
        return dataset
    others = (image.name for k, image in enumerate(base.images) if k not in found)
    return replace(dataset.take(np.array(sorted(found))), unlabelled=(*base.unlabelled, *others))


def _with_classes(classes: Classes, names: Iterable[str]) -> Classes:
    """Return the classes, and after them any of these that they lack."""
    for name in dict.fromkeys(filter(None, names)):
        if not classes.find(name):
            id = max(classes.ids, default=-1) + 1
            classes = replace(classes, ids=(*classes.ids, id), names=(*classes.names, name))
    return classes


def _truth_of(base: Dataset, added: dict[int, list[Annotation]]) -> Truth:
    """Return the added objects as a table. A region is a crowd of each class detected."""
    classes, counts = base.classes, np.zeros(len(base), int)
    objects, labels = list[Annotation](), list[int]()
    for image, own in added.items():
        present = np.unique(base.candidates.part(image, image + 1).labels).tolist() or [0]
        for one in own:
            ids = classes.find(one.class_name)[:1] if one.class_name else []
            of_one = [*map(classes.ids.index, ids)] or present
            objects += [one] * len(of_one)
            labels += of_one
            counts[image] += len(of_one)
    corners = corners_of(objects) if is_rotated(base) else None
    truth = Truth.plain(hulls_of(objects), np.array(labels), counts_to_offsets(counts), corners)
    return replace(truth, crowd=np.array([one.ignored for one in objects], bool))


def _judging_only_reviewed(base: Dataset, found: dict[int, ImageEdits]) -> Dataset:
    """Return the dataset in which a box is not false where nobody looked for its class."""
    candidates, partly = base.candidates, {k: one for k, one in found.items() if one.classes}
    if not partly:
        return base
    known = candidates.ignore_if_unmatched
    unjudged = np.zeros(len(candidates), bool) if known is None else known.copy()
    for image, own in partly.items():
        rows = slice(*candidates.offsets[image : image + 2])
        looked_for = np.isin(base.classes.ids, [*base.classes.find_all(own.classes)])
        unjudged[rows] = ~looked_for[candidates.labels[rows]]
    return replace(base, candidates=replace(candidates, ignore_if_unmatched=unjudged))
