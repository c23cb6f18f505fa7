"""A dataset as some settings see it: names resolved, and other classes left out."""

from dataclasses import replace

import numpy as np

from nmsviewer.model import Advice, Dataset, InputError, Notice, Option, Settings
from nmsviewer.model.defaults import classes_that_count, starting_settings
from nmsviewer.suppression.inputs import check_settings


def prepare(
    dataset: Dataset, settings: Settings | None
) -> tuple[Dataset, Settings, tuple[Notice, ...]]:
    """Return the dataset and settings to compute with, and warnings of what it lacks.

    Every entry point calls this: the functions below it know classes by id alone, and count
    every object of the truth that they are given.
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
    return dataset, settings, notices
