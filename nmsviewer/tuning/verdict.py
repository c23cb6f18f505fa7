"""The sentences that say what a tuning found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nmsviewer.model import METHODS, Advice, Array, Dataset, Goal, Option, Settings
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.text import format_compared, format_threshold, join_first, pluralize
from nmsviewer.tuning.bootstrap import MIN_IMAGES, resampling_units
from nmsviewer.tuning.objective import MIN_UNITS, rate
from nmsviewer.tuning.standing import MIN_OBJECTS, Tally, independent_units, named_groups

Metrics = Mapping[str, Any]

_OWN_THRESHOLDS = {  # by whether tuning chose them, and for none, one or more
    (True, 0): "No class gains from a score threshold of its own.",
    (True, 1): "1 class has a threshold of its own.",
    (True, 2): "{count:,} classes have thresholds of their own.",
    (False, 1): "1 class has a threshold of its own, as before.",
    (False, 2): "{count:,} classes have thresholds of their own, as before.",
}
NO_CONFIDENCE = Advice(
    "To hold the floor on these images only, set {} to none.", Option("confidence")
)


@dataclass(frozen=True)
class HeldOut:
    """The gain over the current settings on held-out images, with its 95% interval."""

    gain: float
    """The gain in the goal's metric. For the count error, that is by how much it falls."""
    interval: tuple[float, float]
    constraint: float
    """The metric that has the floor."""


def failure(tally: Tally, best: Settings, reachable: bool) -> tuple[str | None, Advice | None]:
    """Return how the floor is missed, or None if it is met; and any option that would meet it.

    A floor is `reachable` if some thresholds meet it on these images, with no margin.
    """
    goal, reached = tally.goal, tally.standing(best)
    if not reached.shortfall:
        return None, None
    promise = f"a {goal.constraint} of {format_threshold(goal.floor)}"
    if goal.confidence:
        promise = f"{promise} with {100 * goal.confidence:g}% confidence"
    if goal.each_class:
        return _class_failure(tally, best, promise)
    if not (goal.confidence and reachable):
        return f"None of the thresholds tried reach {promise}, and these come nearest.", None
    units = independent_units(tally.run.dataset, tally.objects_by_image)[1]
    if units == "groups":
        units = "groups of images (such as cameras, told by the images' names)"
    if tally.objective.has_too_few(tally.objects.sum(axis=1)):
        return (
            f"There are too few {units} to promise {promise}: "
            f"that takes {MIN_UNITS} that hold an object."
        ), NO_CONFIDENCE
    return (
        f"There are too few {units} to promise {promise}: the most that can be promised is "
        f"{format_compared(tally.lower_bound(best), goal.floor)}."
    ), NO_CONFIDENCE


def _class_failure(tally: Tally, best: Settings, promise: str) -> tuple[str, Advice | None]:
    classes, is_short = tally.run.dataset.classes, tally.class_shortfalls(best) > 0
    names = [classes.names[label] for label in tally.apart[is_short]]
    missed = f"{pluralize(len(names), 'class')} ({join_first(names, 5)})"
    sentence = f"None of the thresholds tried reach {promise} for {missed}."
    (tp, fp), objects = tally.by_unit(best).sum(axis=0)[:, :-1], tally.objects.sum(axis=0)[:-1]
    held = rate(tally.goal.constraint or "F1", tp, fp, objects)
    if tally.goal.confidence and ((tp > 0) & (held >= tally.goal.floor))[is_short].all():
        return sentence, NO_CONFIDENCE
    if others := tuple(classes.ids[label] for label in tally.apart[~is_short & (objects > 0)]):
        return sentence, Advice(
            "To tune the other classes, set {}.", Option("only_classes", others)
        )
    return sentence, None


def choice(goal: Goal, best: Settings, before: Metrics, after: Metrics) -> str:
    """Return the chosen thresholds, and what they change."""
    moves = [
        f"{_title(name)} goes from {_shown(before[name])} to {_shown(after[name])}"
        for name in filter(None, (goal.constraint, goal.target))
    ]
    varied = filter(None, ("score", METHODS[best.method].axis))
    cell = [f"{parameter_noun(k, best)} at {format_threshold(vars(best)[k])}" for k in varied]
    if best.class_score:
        cell[0] = "score thresholds by class"
    return f"With {' and '.join(cell)}, {' and '.join(moves)} on these images."


def promise(tally: Tally, best: Settings) -> Iterator[str]:
    """Yield what a floor that is met promises, and the group of images for which it does not."""
    goal, dataset = tally.goal, tally.run.dataset
    if goal.constraint is None:
        return
    names, group = named_groups(dataset)
    if goal.confidence:
        if not names:
            new = "a new set of images like this one"
        elif independent_units(dataset, tally.objects_by_image)[1] == "groups":
            new = f"{len(names)} new groups of images like these, taken together"
        else:
            new = f"new images from the same {len(names)} groups, taken together"
        metric = f"every class's {goal.constraint}" if goal.each_class else goal.constraint
        yield (
            f"On {new}, {metric} is {format_threshold(goal.floor)} or more, "
            f"with {100 * goal.confidence:g}% confidence."
        )
    if names:
        yield "One new group, such as another camera, can fall short by itself."
        tp, fp, objects = (
            np.bincount(group, counts) for counts in (*tally.by_image(best), tally.objects_by_image)
        )
        trials = tp + fp if goal.constraint == "precision" else objects
        held: Array = np.where(trials > 0, rate(goal.constraint, tp, fp, objects), 1)
        if held.min() < goal.floor:
            yield (
                f"Among these groups, {names[held.argmin()]} has a "
                f"{goal.constraint} of {format_compared(float(held.min()), goal.floor)}."
            )


def cancelling(tally: Tally, best: Settings) -> Iterator[str]:
    """Yield, for the goal of counting, how many errors the count hides."""
    if tally.goal.count:
        tp, fp = tally.by_image(best)
        missed = tally.objects_by_image - tp
        yield (
            f"In these counts, {np.minimum(missed, fp).sum():,} of the {missed.sum():,} misses are "
            f"cancelled by as many of the {fp.sum():,} false positives. Of the thresholds that "
            "count equally well within noise, these have the best F1."
        )


def class_thresholds(best: Settings, goal: Goal) -> Iterator[str]:
    """Yield how many classes have their own thresholds."""
    count = len({*best.class_score, *best.class_iou})
    is_tuned = goal.per_class or goal.each_class
    if count or is_tuned:
        yield _OWN_THRESHOLDS[is_tuned, min(count, 2)].format(count=count)
    if goal.per_class and not goal.each_class:
        yield f"The classes with fewer than {MIN_OBJECTS} objects share one score threshold."


def evidence(
    dataset: Dataset, goal: Goal, before: Metrics, met: bool, held_out: HeldOut | None
) -> Iterator[str]:
    """Yield what cross-validation found, or that there are too few images for it."""
    if held_out is None:
        is_video = resampling_units(dataset)[-1] + 1 < len(dataset)
        yield (
            "There are too few images to tell a gain from luck: cross-validation takes "
            f"{MIN_IMAGES} {'runs of frames' if is_video else 'images'} that hold an object."
        )
        return
    low, high = held_out.interval
    # A gain in the count error is a fall.
    sign = -1 if goal.count else 1
    least, most = sorted((sign * low, sign * high))
    change = f"{sign * held_out.gain:+z.3f} (95% interval {least:+z.3f} to {most:+z.3f})"
    stricter = goal.confidence or goal.each_class
    if low <= 0 <= high:
        verdict = "That is within noise."
    elif low > 0:
        verdict = "That is more than noise."
    elif goal.constraint and (stricter or (before[goal.constraint] or 0) < goal.floor):
        verdict = "That is the price of the floor."
    else:
        verdict = (
            f"That is a real drop: the current settings have the better {_title(goal.target)}."
        )
    yield f"Cross-validated over images, {_title(goal.target)} changes by {change}. {verdict}"
    if met and held_out.constraint < goal.floor:
        held = format_compared(held_out.constraint, goal.floor)
        yield f"On the images held out, {goal.constraint} was {held}, under the floor."


def _title(metric: str) -> str:
    return "the count error" if metric == "count_error" else metric


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
