"""The errors of one set of settings: their causes, what mending them gains, and what to try."""

from dataclasses import dataclass, field

from nmsviewer.diagnosis.causes import Diagnosis, diagnose
from nmsviewer.diagnosis.dropouts import count_dropouts
from nmsviewer.diagnosis.gains import Gains
from nmsviewer.diagnosis.summary import Suggestion, summarise
from nmsviewer.evaluation import prepare
from nmsviewer.model import Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.defaults import scoring_for
from nmsviewer.model.settings import EvalCap


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why objects are missed and false positives appear."""

    summary: str
    """One sentence: whose the misses are, and what to try first."""
    misses: dict[str, int]
    """A count for each cause. They add up to `fn`."""
    false_positives: dict[str, int]
    """A count for each cause. They add up to `fp`."""
    dropouts: dict[str, int] | None
    """The misses of objects that were found in the frame before, by cause. None without tracks."""
    gains: Gains = field(repr=False)
    notices: tuple[Notice, ...]
    suggestion: Suggestion | None = field(repr=False)
    """Internal: the change that `summary` speaks of."""
    diagnosis: Diagnosis = field(repr=False)
    """Internal: the cause of each error."""


def explain(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
) -> Explanation:
    """Suppress the candidates, and return the causes of the misses and false positives.

    The keyword arguments are those of `evaluate`.
    """
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over
    )
    return explain_for(Goal(), dataset, settings, scoring)


def explain_for(
    goal: Goal, dataset: Dataset, settings: Settings | None, scoring: Scoring
) -> Explanation:
    """Like `explain`, but the change that it suggests serves `goal`."""
    dataset, settings, notices = prepare(dataset, settings)
    diagnosis = diagnose(dataset, settings, scoring_for(dataset, scoring))
    summary = summarise(dataset, settings, diagnosis, goal)
    return Explanation(
        summary.sentence,
        diagnosis.misses,
        diagnosis.false_positives,
        count_dropouts(dataset, diagnosis),
        summary.gains,
        notices,
        summary.suggestion,
        diagnosis,
    )
