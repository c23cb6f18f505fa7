"""A dataset as some settings see it: names resolved, groups merged, other classes left out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nmsviewer.model import Advice, Classes, Dataset, InputError, Notice, Option, Settings
from nmsviewer.model.defaults import classes_that_count, starting_settings
from nmsviewer.suppression.inputs import check_settings

GROUP_JOINER = " + "
"""Between the names of a merged group's classes."""


def prepare(
    dataset: Dataset, settings: Settings | None, merge: bool = False
) -> tuple[Dataset, Settings, tuple[Notice, ...]]:
    """Return the dataset and settings to compute with, and warnings of what it lacks.

    Every entry point calls this: the functions below it know classes by id alone, and count
    every object of the truth that they are given. With `merge`, each group becomes one class.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(f"dataset must be what load() returns, not {type(dataset).__name__}")
    settings = starting_settings(dataset) if settings is None else check_settings(settings)
    settings, notices = settings.resolved(dataset.classes)
    settings = replace(settings, only_classes=settings.only_classes or classes_that_count(dataset))
    if settings.tile_iou is not None and dataset.candidates.tile is None:
        cause = "The candidates carry no tiles, so there is no NMS within tiles."
        advice = Advice("Leave out {}.", Option("tile_iou"))
        notices += (Notice(cause, True, code="no_tiles", advice=advice),)
    if settings.only_classes and (truth := dataset.truth) is not None:
        counts = np.isin(dataset.classes.ids, list(settings.only_classes))
        dataset = replace(dataset, truth=truth.take(np.flatnonzero(counts[truth.labels])))
    return (*(merge_groups(dataset, settings) if merge else (dataset, settings)), notices)


def merge_groups(dataset: Dataset, settings: Settings) -> tuple[Dataset, Settings]:
    """Return the dataset with each group as one class, named "a + b", and settings to match.

    A group takes the lowest of its ids that the dataset has, and that class's own thresholds.
    """
    ids = dataset.classes.ids
    # A class that does not count stays out of its group, or its boxes would come to count.
    counting = set(ids).intersection(settings.only_classes or ids)
    leaders = dict(zip(ids, ids, strict=True))
    for group in settings.groups:
        if members := counting.intersection(group):
            leaders |= dict.fromkeys(members, min(members))
    names: dict[int, list[str]] = {}
    for class_id, name in zip(ids, dataset.classes.names, strict=True):
        names.setdefault(leaders[class_id], []).append(name)

    def of_leaders(thresholds: Mapping[int, float]) -> dict[int, float]:
        return {k: value for k, value in thresholds.items() if leaders.get(k, k) == k}

    settings = replace(
        settings,
        groups=(),
        class_score=of_leaders(settings.class_score),
        class_iou=of_leaders(settings.class_iou),
    )
    if len(names) == len(ids):
        return dataset, settings

    labels = np.searchsorted([*names], [*leaders.values()]).astype(np.int32)
    candidates, truth = dataset.candidates, dataset.truth
    joined = tuple(GROUP_JOINER.join(parts) for parts in names.values())
    merged = replace(
        dataset,
        classes=Classes(
            tuple(names),
            joined,
            dataset.classes.unnamed.intersection(names),
            dataset.classes.model_index,
        ),
        candidates=replace(candidates, labels=labels[candidates.labels]),
        truth=None if truth is None else replace(truth, labels=labels[truth.labels]),
    )
    return merged, settings
