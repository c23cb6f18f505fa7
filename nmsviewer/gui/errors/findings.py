"""What the Errors workspace shows of a whole dataset: its errors, or else its close calls."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from nmsviewer.diagnosis.errors import CLOSE_CALLS, Errors, close_calls, list_errors
from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.agreement import Agreement
from nmsviewer.evaluation.causes import MISS_CAUSES
from nmsviewer.evaluation.overlaps import lacks_counterpart
from nmsviewer.gui.errors.items import CAUSES, Items, key_of
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import unshared
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model import Array, Candidates, InputError
from nmsviewer.model.edits import unedited


@dataclass(frozen=True, eq=False)
class Findings:
    """A dataset's errors or, without ground truth, its kept boxes and close calls."""

    run: Run
    items: Items
    errors: Errors | None = None
    """The run's errors, which are the first rows of `items`. The rest have just been mended."""
    against: str | None = None
    """What the errors are compared with: "A", or "before" for B before the last change."""
    of_a: "Findings | None" = None
    agreement: Agreement | None = None
    """While comparing with no ground truth, how well the sides' boxes pair up."""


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


def same_images(now: Snapshot) -> object:
    """Return what the errors are about. An edit of the ground truth leaves the gallery in place."""
    return unedited(now.loaded), now.loaded.where, len(now.dataset), now.settings.only_classes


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
        agreement, rows = Agreement.of(reference, findings.run), findings.items.columns
        a, b = reference, findings.run
        for cause, own in (("only_a", a.kept[unshared(a, b)]), ("only_b", b.kept[unshared(b, a)])):
            rows = rows.followed_by(_as_rows(own, cause))
        items = Items.of(findings.run.dataset, rows)
        return replace(findings, items=items, of_a=other, agreement=agreement)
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
    subject=same_images,
    quiet=True,
    title="Finding errors",
    grace_ms=1500,
    delay=30,
)


def _position_of(cause: str) -> int:
    return [one.name for one in CAUSES].index(cause)


def _as_rows(kept: Candidates, cause: str) -> Errors:
    causes, none = np.full(len(kept), _position_of(cause)), np.full(len(kept), -1)
    return Errors.of(kept, kept, none, cause=causes, score=kept.scores)


def _findings_of(run: Run) -> Findings:
    if run.dataset.truth is None:
        calls = close_calls(run)
        calls = replace(calls, cause=np.array([*map(_position_of, CLOSE_CALLS)])[calls.cause])
        return Findings(run, Items.of(run.dataset, calls.followed_by(_as_rows(run.kept, "kept"))))
    errors = list_errors(run)
    columns = replace(errors, cause=errors.cause + ~errors.is_miss * len(MISS_CAUSES))
    return Findings(run, Items.of(run.dataset, columns), errors)
