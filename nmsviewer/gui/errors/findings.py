"""What the Errors workspace shows of a whole dataset: its errors, or else its close calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from nmsviewer.diagnosis.causes import diagnose_outcome
from nmsviewer.diagnosis.close_calls import CLOSE_CALLS, close_calls
from nmsviewer.diagnosis.errors import Errors, list_errors
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES, Diagnosis
from nmsviewer.gui.errors.items import Category, Columns, ItemKind, Items, Shift, no_corners
from nmsviewer.gui.render.shapes import shapes
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.snapshot import Setup, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model import (
    Array,
    Candidates,
    Dataset,
    InputError,
    Outcome,
    Settings,
    Truth,
)
from nmsviewer.model.arrays import image_of_row, take_or
from nmsviewer.model.geometry import upright_corners
from nmsviewer.present.looks import CLASS_COLOURS, FALSE_POSITIVE, MISSED, TRUE_POSITIVE
from nmsviewer.suppression import suppress_dataset

MISS = ItemKind("Missed", "Missed", MISSED, "Candidate", is_object=True)
FP = ItemKind(
    "False positives", "False positive", FALSE_POSITIVE, "Ground truth", other_is_object=True
)
_TITLES = {
    "suppressed": "lost to NMS",
    "taken": "neighbour's box",
    "cross_class_duplicate": "cross-class duplicate",
}
ERROR_CAUSES = tuple(
    Category(kind, name, _TITLES.get(name, name.replace("_", " ")), meaning)
    for kind, causes in ((MISS, MISS_CAUSES), (FP, FP_CAUSES))
    for name, meaning in causes.items()
)

KEPT = ItemKind("Kept boxes", "Kept", TRUE_POSITIVE, "", on_request=True)
_PAIR = ItemKind("Near the NMS IoU", "Close call", CLASS_COLOURS[5], "Better box")
_SCORE = ItemKind("Near the score", "Close call", CLASS_COLOURS[1], "")
_CLOSE_TITLES = {
    "above_iou": (_PAIR, "just suppressed"),
    "below_iou": (_PAIR, "just spared"),
    "above_score": (_SCORE, "just high enough"),
    "below_score": (_SCORE, "just too low"),
}
CLOSE_CAUSES = (
    *(
        Category(_CLOSE_TITLES[name][0], name, _CLOSE_TITLES[name][1], text)
        for name, text in CLOSE_CALLS.items()
    ),
    Category(KEPT, "kept", "kept", "Kept"),
)


@dataclass(frozen=True, eq=False)
class Findings:
    """A dataset's errors or, without ground truth, its kept boxes and close calls."""

    setup: Setup
    outcome: Outcome
    items: Items
    diagnosis: Diagnosis | None = None
    errors: Errors | None = None
    """They are the first rows of `items`. The rest have just been mended."""
    against: str | None = None
    """What `items` say that they differ from: "A", or "before" for the last change."""
    known: Sequence[tuple[Setup, Items]] = ()
    """The plain errors of this setup and of that other one, for the next findings to reuse."""


BEFORE = Field[Setup | None](None, attrgetter("dataset"))
"""B before the last change. A drag is one change."""


def track_changes(state: State) -> None:
    """Keep `BEFORE` up to date from now on."""
    last, last_gesture = state.now.sides["B"], None

    def follow(now: Snapshot) -> None:
        nonlocal last, last_gesture
        before, goes_on = last, state.gesture is not None and state.gesture is last_gesture
        last, last_gesture = now.sides["B"], state.gesture
        if before != last and before.dataset is last.dataset and not goes_on:
            state.set({BEFORE: before})

    state.watch(follow, "dataset", "settings", "scoring_in_force")


def _reference(now: Snapshot) -> Setup | None:
    """Return what to set the errors against: A while comparing, or else B before the change."""
    return now.sides.get("A") or now[BEFORE]


def _find(now: Snapshot) -> Findings:
    findings, reference = _findings_of(now.sides["B"]), _reference(now)
    if findings.errors is None or reference is None:
        return findings
    known = earlier.known if (earlier := now[FINDINGS]) else ()
    other = next((items for setup, items in known if setup == reference), None)
    try:
        other = _findings_of(reference).items if other is None else other
    except InputError:  # those settings were refused, so there is nothing to compare with
        return findings
    return replace(
        findings,
        items=findings.items.against(other) if now.pinned else findings.items.since(other),
        against="A" if now.pinned else "before",
        known=[*findings.known, (reference, other)],
    )


FINDINGS: Computation[Findings] = Computation(
    _find,
    lambda now: (now.sides, _reference(now)),
    quiet=True,
    title="Finding errors",
    grace_ms=1500,
    delay=30,
)


def _findings_of(setup: Setup) -> Findings:
    dataset, settings, scoring = setup
    outcome = suppress_dataset(dataset, settings)
    if dataset.truth is None:
        return Findings(setup, outcome, _kept_items(dataset, settings, outcome))
    diagnosis = diagnose_outcome(dataset, settings, outcome, scoring)
    errors = list_errors(dataset, diagnosis)
    items = _error_items(dataset, diagnosis, errors)
    return Findings(setup, outcome, items, diagnosis, errors, known=[(setup, items)])


def _kept_items(dataset: Dataset, settings: Settings, outcome: Outcome) -> Items:
    """Return an item for each close call, and then one for each kept box."""
    calls, count = close_calls(dataset, settings, outcome), len(outcome.keep)
    kept = Columns(
        cause=np.full(count, len(CLOSE_CALLS)),
        image=image_of_row(outcome.offsets),
        row=dataset.candidates.ids[outcome.keep],
        label=outcome.labels,
        other_label=np.full(count, -1),
        box=outcome.boxes,
        other_box=np.full((count, 4), np.nan),
        score=outcome.scores,
        visibility=np.full(count, np.nan),
        confused_with=np.full(count, -1),
        change=np.full(count, Shift.NONE),
        corners=no_corners(count) if outcome.corners is None else outcome.corners,
        other_corners=no_corners(count),
        suppressor_box=no_corners(count),
        neighbour_box=no_corners(count),
    )
    return Items(dataset, CLOSE_CAUSES, Columns.stacked([Columns.of(calls, calls.cause), kept]))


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
