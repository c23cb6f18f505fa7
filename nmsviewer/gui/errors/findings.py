"""What the Errors workspace shows of a whole dataset: its errors, or else its close calls."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from nmsviewer.diagnosis.close_calls import CLOSE_CALLS, close_calls
from nmsviewer.diagnosis.errors import Errors, list_errors
from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.evaluation.overlaps import lacks_counterpart
from nmsviewer.gui.errors.items import Category, ItemKind, Items, key_of
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import cause_title
from nmsviewer.model import (
    Array,
    InputError,
)
from nmsviewer.present.looks import Look

MISS = ItemKind("Missed", "Missed", Look.FN, "Candidate", is_object=True)
FP = ItemKind("False positives", "False positive", Look.FP, "Ground truth", other_look=Look.TRUTH)
ERROR_CAUSES = tuple(
    Category(kind, name, cause_title(name), meaning)
    for kind, causes in ((MISS, MISS_CAUSES), (FP, FP_CAUSES))
    for name, meaning in causes.items()
)

KEPT = ItemKind("Kept boxes", "Kept", Look.KEPT, "", on_request=True)
_PAIR = ItemKind("Near the NMS IoU", "Close call", Look.KEPT, "Better box", other_look=Look.KEPT)
_SCORE = ItemKind("Near the score", "Close call", Look.KEPT, "")
_CLOSE_TITLES = {
    "above_iou": (_PAIR, "just suppressed", Look.SUPPRESSED),
    "below_iou": (_PAIR, "just spared", None),
    "above_score": (_SCORE, "just high enough", None),
    "below_score": (_SCORE, "just too low", Look.LOW),
}
CLOSE_CAUSES = (
    *(
        Category(kind, name, title, text, look)
        for name, text in CLOSE_CALLS.items()
        for kind, title, look in [_CLOSE_TITLES[name]]
    ),
    Category(KEPT, "kept", "kept", "Kept"),
)


@dataclass(frozen=True, eq=False)
class Findings:
    """A dataset's errors or, without ground truth, its kept boxes and close calls."""

    run: Run
    items: Items
    errors: Errors | None = None
    """The run's errors, which are the first rows of `items`. The rest have just been mended."""
    against: str | None = None
    """What `items` say that they differ from: "A", or "before" for the last change."""
    of_a: "Findings | None" = None


BEFORE = Field[Run | None](None, attrgetter("dataset"))
"""B before the last change. A drag is one change."""


def track_changes(state: State) -> None:
    """Keep `BEFORE` up to date from now on."""
    last, last_gesture = state.now.runs["B"], None

    def follow(now: Snapshot) -> None:
        nonlocal last, last_gesture
        if now.workspace == "learn":  # what is changed there is no change of the user's work
            return
        before, goes_on = last, state.gesture is not None and state.gesture is last_gesture
        last, last_gesture = now.runs["B"], state.gesture
        differs = (before.settings, before.scoring) != (last.settings, last.scoring)
        if differs and before.dataset is last.dataset and not goes_on:
            state.set({BEFORE: before})

    state.watch(follow, "dataset", "settings", "scoring_in_force")


def _reference(now: Snapshot) -> Run | None:
    """Return what to set the errors against: A while comparing, or else B before the change."""
    return now.runs.get("A") or now[BEFORE]


def _find(now: Snapshot) -> Findings:
    findings, reference = _findings_of(now.runs["B"]), _reference(now)
    if reference is None or (findings.errors is None and not now.baseline):
        return findings
    try:
        other = _findings_of(reference)
    except InputError:  # those settings were refused, so there is nothing to compare with
        return findings
    if not now.baseline:
        return replace(findings, items=findings.items.since(other.items), against="before")
    if findings.errors is None:
        return replace(findings, of_a=other)
    new = _new_false_positives(findings.run, reference) if now.models else None
    return replace(
        findings, items=findings.items.against(other.items, new), against="A", of_a=other
    )


def _new_false_positives(b: Run, a: Run) -> Array:
    """Return the keys of B's false positives that lie on none of another model's."""
    ours, theirs = (run.kept[run.matches.status == MatchStatus.FP] for run in (b, a))
    new = ours[lacks_counterpart(ours, theirs, b.scoring.match_iou)]
    return key_of(new.image, new.ids, is_object=False)


def _find_and_link(now: Snapshot) -> Findings:
    findings = _find(now)
    findings.items.thing  # noqa: B018 (computed here, so that the gallery never waits)
    return findings


FINDINGS: Computation[Findings] = Computation(
    _find_and_link,
    lambda now: (now.runs, _reference(now)),
    quiet=True,
    title="Finding errors",
    grace_ms=1500,
    delay=30,
)


def _findings_of(run: Run) -> Findings:
    if run.dataset.truth is None:
        kept, count = run.kept, len(run.kept)
        as_kept = np.full(count, len(CLOSE_CALLS))
        rows = Errors.of(kept, kept, np.full(count, -1), cause=as_kept, score=kept.scores)
        return Findings(
            run, Items.of(run.dataset, CLOSE_CAUSES, close_calls(run).followed_by(rows))
        )
    errors = list_errors(run)
    columns = replace(errors, cause=errors.cause + ~errors.is_miss * len(MISS_CAUSES))
    return Findings(run, Items.of(run.dataset, ERROR_CAUSES, columns), errors)
