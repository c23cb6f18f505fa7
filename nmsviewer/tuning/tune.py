"""Choose thresholds, and say how much of the gain would hold on other images."""

from dataclasses import dataclass, field
from typing import Any

from nmsviewer.evaluation import evaluate, prepare
from nmsviewer.model import Advice, Array, Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.runtime import task
from nmsviewer.tuning import verdict
from nmsviewer.tuning.bootstrap import has_enough_units, resampling_units
from nmsviewer.tuning.cross_validation import cross_validate
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.search import Search


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`."""

    settings: Settings
    metrics: dict[str, Any]
    """What `evaluate` gives for `settings`."""
    before: dict[str, Any]
    """What it gives for `start`."""
    start: Settings
    """The settings that tuning started from."""
    goal: Goal
    scoring: Scoring
    """As it was in force."""
    met: bool
    """Whether the floor holds as it was asked for. If not, `settings` come as near as any."""
    advice: Advice | None
    """If the floor is not met, what would meet it."""
    gain: float | None
    """In `objective`, on images that had no say in the thresholds. None with too few images."""
    interval: tuple[float, float] | None
    """The gain's 95% interval."""
    sentences: tuple[str, ...]
    """The verdict, which says so if the floor is not met; then the details and the evidence."""
    notices: tuple[Notice, ...]
    per_class: dict[str, Array] = field(compare=False, repr=False)
    grid: Grid = field(compare=False, repr=False)
    meets: Array = field(compare=False, repr=False)
    """Which cells of `grid` meet the floor, pooled over the classes, as (values, scores)."""

    @property
    def objective(self) -> str:
        """The metric that was improved: `F1`, `recall`, `precision` or `count_error`."""
        return self.goal.target

    @property
    def summary(self) -> str:
        """All the sentences."""
        return " ".join(self.sentences)

    @property
    def details(self) -> tuple[str, ...]:
        """The sentences after those on a missed floor and on the chosen thresholds."""
        return self.sentences[1 if self.met else 2 :]

    @property
    def within_noise(self) -> bool:
        """Whether the gain cannot be told from 0."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def tune_thresholds(
    dataset: Dataset, settings: Settings | None, scoring: Scoring, goal: Goal
) -> Tuning:
    """Return the thresholds that serve `goal` best, under the other `settings`.

    It takes the settings and the goal as they are. `deploy.tuning` first fits them to `goal.for_`.
    """
    dataset, settings, notices = prepare(dataset, settings)
    search, unit = Search(dataset, settings, scoring, goal), resampling_units(dataset)
    best, tally = search.best(), search.tally
    with task.without_progress():
        before, after = (evaluate(dataset, one, **vars(tally.scoring)) for one in (settings, best))
    has_enough = has_enough_units(unit, tally.objects_by_image)
    held_out = cross_validate(search, settings, goal, unit) if has_enough else None
    failure, advice = verdict.failure(tally, best, search.is_reachable())
    sentences = (
        *filter(None, [failure]),
        verdict.choice(goal, best, before.metrics, after.metrics),
        *([] if failure else verdict.promise(tally, best)),
        *verdict.cancelling(tally, best),
        *([] if failure else verdict.class_thresholds(best, goal)),
        *verdict.evidence(dataset, goal, before.metrics, not failure, held_out),
    )
    return Tuning(
        best,
        after.metrics,
        before.metrics,
        settings,
        goal,
        tally.scoring,
        met=not failure,
        advice=advice,
        gain=held_out.gain if held_out else None,
        interval=held_out.interval if held_out else None,
        sentences=sentences,
        notices=notices,
        per_class=after.per_class,
        grid=search.grid,
        meets=search.meets(),
    )
