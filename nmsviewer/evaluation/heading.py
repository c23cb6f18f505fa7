"""The heading of a result: what was scored, and how."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from nmsviewer.model import Array, Classes, Dataset, Scoring, Settings
from nmsviewer.model.defaults import classes_that_count, densest_class, scoring_for
from nmsviewer.model.text import join_first, pluralize


def describe_scored(dataset: Dataset, settings: Settings, scoring: Scoring | None) -> str:
    """Return the images and classes that a result covers, and all that was done to score them.

    For example: "3 of 39 images (36 not labelled), 1 of 80 classes (person); boxes clipped to the
    image; AP over all scores". With no `scoring`, the result is the kept boxes alone.
    """
    classes = dataset.classes
    chosen = settings.only_classes or (classes_that_count(dataset) if scoring else ())
    counts = np.isin(classes.ids, [*(classes.find_all(chosen) or classes.ids)])
    parts = [f"{_images(dataset)}, {_classes(classes, counts)}"]
    parts += dict.fromkeys(notice.heading for notice in dataset.notices if notice.heading)
    if settings.method == "none" and dataset.origin and dataset.origin.nms_free:
        parts.append("no NMS, since the model needs none")
    elif settings.method == "none" and dataset.already_suppressed:
        parts.append("no NMS, since the boxes have had theirs")
    if scoring and dataset.truth is not None:
        parts += _one_sided_classes(dataset, counts)
        parts += _how_scored(dataset, settings, scoring)
    return "; ".join(parts)


def _images(dataset: Dataset) -> str:
    left_out = {"not labelled": len(dataset.unlabelled), "not run": len(dataset.not_run)}
    if not any(left_out.values()):
        return pluralize(len(dataset), "image")
    total = pluralize(len(dataset) + sum(left_out.values()), "image")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"{len(dataset):,} of {total} ({reasons})"


def _classes(classes: Classes, counts: Array) -> str:
    names = [*compress(classes.names, counts)]
    total = pluralize(len(classes), "class")
    if counts.all():
        return total
    return f"{len(names):,} of {total} ({join_first(names)})"


def _one_sided_classes(dataset: Dataset, counts: Array) -> Iterator[str]:
    """Yield what is odd about the classes that count: they lack objects, or lack candidates."""
    classes = dataset.classes
    if not dataset.truth:
        return
    held = np.bincount(dataset.truth.labels, minlength=len(classes)) > 0
    detected = np.bincount(dataset.candidates.labels, minlength=len(classes)) > 0
    if (bare := np.count_nonzero(counts & detected & ~held)) > max(counts.sum() / 2, 1):
        yield f"{bare:,} classes have no objects, so all their boxes are false"
    undetected = [*compress(classes.names, counts & held & ~detected)]
    if undetected and classes.not_in_truth:  # the model may have them under other names
        yield f"no candidates are of class {join_first(undetected, 5)}"


def _how_scored(dataset: Dataset, settings: Settings, scoring: Scoring) -> Iterator[str]:
    in_force = scoring_for(dataset, scoring)
    if in_force.clip:
        yield "boxes clipped to the image"
    if scoring.protocol == "coco":
        label, most = densest_class(dataset)
        if in_force.eval_cap is None and scoring_for(dataset, Scoring()).eval_cap is None:
            yield f"no cap (one image has {most:,} of class {dataset.classes.names[label]})"
        elif in_force.eval_cap is None:
            yield "no cap"
        elif in_force.eval_cap != scoring_for(dataset, Scoring()).eval_cap:
            yield f"AP capped at {in_force.eval_cap:,} boxes for each image and class"
    over_kept = scoring.ap_over == "kept" or settings.method == "merge"
    yield "AP over the kept boxes" if over_kept else "AP over all scores"
