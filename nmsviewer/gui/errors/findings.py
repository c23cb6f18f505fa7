"""What the Errors workspace shows of a whole dataset, computed on a worker."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmsviewer.diagnosis.causes import diagnose_outcome
from nmsviewer.diagnosis.errors import Errors, list_errors
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES, Diagnosis
from nmsviewer.gui.errors.close_calls import kept_items
from nmsviewer.gui.errors.items import Cause, Columns, Items, Kind
from nmsviewer.gui.render.shapes import shapes
from nmsviewer.gui.theme import FALSE_POSITIVE, MISSED
from nmsviewer.model import (
    Array,
    Candidates,
    Dataset,
    InputError,
    Outcome,
    Scoring,
    Settings,
    Truth,
)
from nmsviewer.model.arrays import take_or
from nmsviewer.model.geometry import upright_corners
from nmsviewer.suppression import suppress_dataset

MISS = Kind("Missed", "Missed", MISSED, "Candidate", is_object=True)
FP = Kind("False positives", "False positive", FALSE_POSITIVE, "Ground truth", other_is_object=True)
_TITLES = {
    "suppressed": "lost to NMS",
    "taken": "neighbour's box",
    "cross_class_duplicate": "cross-class duplicate",
}
ERROR_CAUSES = tuple(
    Cause(kind, name, _TITLES.get(name, name.replace("_", " ")), meaning)
    for kind, causes in ((MISS, MISS_CAUSES), (FP, FP_CAUSES))
    for name, meaning in causes.items()
)


class Choices(NamedTuple):
    """All that decides which errors a dataset has."""

    settings: Settings
    scoring: Scoring


class Reference(NamedTuple):
    """What errors are set against: the choices before the last change, or A while comparing."""

    dataset: Dataset
    choices: Choices
    is_a: bool = False


@dataclass(frozen=True, eq=False)
class Findings:
    """A dataset's errors or, without ground truth, its kept boxes and close calls."""

    choices: Choices
    outcome: Outcome
    items: Items
    diagnosis: Diagnosis | None = None
    errors: Errors | None = None
    """They are the first rows of `items`. The rest have just been mended."""
    reference: Reference | None = None
    """The items say how they differ from its errors."""

    @property
    def is_against_a(self) -> bool:
        return bool(self.reference and self.reference.is_a)

    @property
    def dataset(self) -> Dataset:
        return self.items.dataset


class Finder:
    """Computes findings, and remembers the errors of the last two choices."""

    def __init__(self) -> None:
        self._known: list[tuple[Choices, Items]] = []

    def find(self, dataset: Dataset, choices: Choices, before: Reference | None) -> Findings:
        """Return the findings, with how they differ from the errors of `before`."""
        outcome = suppress_dataset(dataset, choices.settings)
        if dataset.truth is None:
            return Findings(choices, outcome, kept_items(dataset, choices.settings, outcome))
        diagnosis = diagnose_outcome(dataset, choices.settings, outcome, choices.scoring)
        errors = list_errors(dataset, diagnosis)
        items = _error_items(dataset, diagnosis, errors)
        earlier = self._items_under(before.dataset, before.choices) if before else None
        self._known = [(choices, items)]
        if before is None or earlier is None:
            return Findings(choices, outcome, items, diagnosis, errors)
        self._known.append((before.choices, earlier))
        changed = items.against(earlier) if before.is_a else items.since(earlier)
        return Findings(choices, outcome, changed, diagnosis, errors, before)

    def _items_under(self, dataset: Dataset, choices: Choices) -> Items | None:
        for known, items in self._known:
            if known == choices and items.dataset is dataset:
                return items
        try:
            outcome = suppress_dataset(dataset, choices.settings)
        except InputError:  # those settings were refused, so there is nothing to compare with
            return None
        diagnosis = diagnose_outcome(dataset, choices.settings, outcome, choices.scoring)
        return _error_items(dataset, diagnosis, list_errors(dataset, diagnosis))


def _error_items(dataset: Dataset, diagnosis: Diagnosis, errors: Errors) -> Items:
    columns = Columns.of(errors, errors.cause + ~errors.is_miss * len(MISS_CAUSES))
    objects = (dataset.require_truth().offsets[errors.image] + errors.row)[errors.is_miss]
    culprit = diagnosis.culprit[objects]
    culprit[culprit == diagnosis.candidate[objects]] = -1  # fusion moved it
    columns.suppressor_box[errors.is_miss] = _corners(dataset.candidates, culprit)
    neighbour = diagnosis.neighbour[objects]
    columns.neighbour_box[errors.is_miss] = _corners(dataset.require_truth(), neighbour)
    return Items(dataset, ERROR_CAUSES, columns)


def _corners(table: Candidates | Truth, rows: Array) -> Array:
    taken = take_or(shapes(table), rows, np.nan)
    return taken if table.corners is not None else upright_corners(taken)
