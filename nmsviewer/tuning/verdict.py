"""The sentences that say what a tuning found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from nmsviewer.model import METHODS, Advice, Array, Goal, Option, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER, metric_noun
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.slices import only_in, plain_tag, slices_of
from nmsviewer.model.text import (
    format_metric,
    format_threshold,
    join_first,
    join_with_and,
    pluralize,
)
from nmsviewer.tuning.objective import MIN_UNITS
from nmsviewer.tuning.standing import MIN_OBJECTS, Tally
from nmsviewer.tuning.units import Resampling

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
    """The gain in the goal's metric. For an error or a cost, that is by how much it falls."""
    interval: tuple[float, float]
    by_image: Array
    """TP and FP as (2, images), each under thresholds that were tuned without it."""


def judgement(tally: Tally, subject: str) -> tuple[str, bool]:
    """Return a sentence on whether the tally's run keeps the goal's limits, and that as a flag."""
    goal, settings, only = tally.goal, tally.run.settings, only_in(tally.run.dataset)
    reached = tally.standing(settings)
    if reached.breach:
        limit, value, group = reached.breach
        figure = f": {group} has {limit.at(value)}" if group else f", with {limit.shown(value)}"
        return f"{subject} misses {limit.name}{only}{figure}.", False
    meets = f"{subject} meets {join_with_and(limit.name for limit in goal.limits)}{tally.place}"
    if reached.met:
        return f"{meets}.", True
    if not reached.tp:
        but = "finds no object"
    elif goal.each_class:
        but = "that cannot be promised for every class"
    elif tally.partition.margin_in_slices or tally.objective.has_too_few(tally.units):
        but = "the images are too few for a margin on new ones"
    else:
        bounds = join_with_and(limit.at(tally.bound(limit, settings)) for limit in goal.limits)
        but = f"the best that can be promised on new images is {bounds}"
    return f"{meets}, but {but}.", False


def failure(tally: Tally, best: Settings, reachable: bool) -> tuple[str | None, Advice | None]:
    """Return how a limit is missed, or None if all are kept; and any option that would keep them.

    Limits are `reachable` if some thresholds keep them on these images, with no margin.
    """
    goal, parts = tally.goal, tally.partition
    if (reached := tally.standing(best)).met:
        return None, None
    promise = join_with_and(goal.limits) + tally.place
    if goal.confidence:
        promise = f"{promise} with {100 * goal.confidence:g}% confidence"
    if goal.each_class:
        return _class_failure(tally, best, promise)
    if not (goal.confidence and reachable):
        sentence = f"None of the thresholds tried reach {promise}, and these come nearest."
        if (breach := reached.breach) and breach.group:
            sentence += f" {breach.group} has {breach.limit.at(breach.value)}."
        return sentence, None
    units = parts.noun.replace("groups", "groups of images (such as cameras, told by their names)")
    if tally.objective.has_too_few(tally.units):
        why = f"that takes {MIN_UNITS} that hold an object"
    elif parts.margin_in_slices:
        why = "each slice needs a margin of its own"
    else:
        bounds = (limit.shown(tally.bound(limit, best)) for limit in goal.limits)
        why = f"the most that can be promised is {join_with_and(bounds)}"
    return f"There are too few {units} to promise {promise}: {why}.", NO_CONFIDENCE


def _class_failure(tally: Tally, best: Settings, promise: str) -> tuple[str, Advice | None]:
    classes, is_short = tally.run.dataset.classes, tally.class_shortfalls(best) > 0
    names = [classes.names[label] for label in tally.apart[is_short]]
    missed = f"{pluralize(len(names), 'class')} ({join_first(names, 5)})"
    sentence = f"None of the thresholds tried reach {promise} for {missed}."
    plain, counts = tally.objective.without_margin(), tally.by_unit(best)
    if tally.goal.confidence and not any(
        plain.shortfall(counts[..., [column]], tally.units_of(column))[0]
        for column in np.flatnonzero(is_short).tolist()
    ):
        return sentence, NO_CONFIDENCE
    has_objects = tally.objects.sum(axis=0)[:-1] > 0
    if others := tuple(classes.ids[label] for label in tally.apart[~is_short & has_objects]):
        advice = Advice("To tune the other classes, set {}.", Option("only_classes", others))
        return sentence, advice
    return sentence, None


def choice(tally: Tally, best: Settings, before: Metrics, after: Metrics) -> str:
    """Return the chosen thresholds, and what they change."""
    figures = ((_title(k), _shown(before[k]), _shown(after[k])) for k in tally.goal.metrics)
    moves = [
        f"{title} stays at {new}" if old == new else f"{title} goes from {old} to {new}"
        for title, old, new in figures
    ]
    varied = filter(None, ("score", METHODS[best.method].axis))
    cell = [f"{parameter_noun(k, best)} at {format_threshold(vars(best)[k])}" for k in varied]
    if best.class_score:
        cell[0] = "score thresholds by class"
    place = only_in(tally.run.dataset) or " on these images"
    return f"With {' and '.join(cell)}, {join_with_and(moves)}{place}."


def promise(tally: Tally, best: Settings) -> Iterator[str]:
    """Yield what is promised when the limits are kept, and name any group that falls short."""
    goal, dataset, parts = tally.goal, tally.run.dataset, tally.partition
    if not goal.limits:
        return
    tag = tally.run.scoring.by or plain_tag(dataset)
    names, group = slices_of(dataset, tag) if tag else ([], parts.slice)
    noun = "slices" if parts.slices else "groups"
    held = join_with_and(
        f"{metric_noun(one.metric)} is {one.value:,.12g} or {'more' if one.is_floor else 'less'}"
        for one in goal.limits
    )
    held = f"every class's {held}" if goal.each_class else held
    only = only_in(dataset)
    untested = [*compress(parts.slices, tally.untested)]
    tested = [name for name in parts.slices if name not in untested]
    each = f"each of the {len(tested):,} slices by {tag}" if len(tested) != 1 else tested[0]
    if parts.slices and not parts.margin_in_slices:
        yield f"In {each}, {held} on these images."
    if only:
        yield f"The goal was judged{only}. The other images were not tested."
    if untested:
        yield f"With no object in {join_first(untested, 8)}, the floor is not tested there."
    if goal.confidence:
        if parts.margin_in_slices:
            new = f"new images from {each}"
        elif len(names) < 2:
            new = "a new set of images like this one"
        elif parts.noun == noun:
            new = f"{len(names):,} new {noun} of images like these, taken together"
        else:
            new = f"new images from the same {len(names):,} {noun}, taken together"
        yield f"On {new}, {held}, with {100 * goal.confidence:g}% confidence."
    if names:
        yield f"One new {noun[:-1]}, such as another camera, can fall short by itself."
    if names and (breach := tally.breach(tally.by_image(best), names, group)):
        yield f"Among these groups, {breach.group} has {breach.limit.at(breach.value)}."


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
    tally: Tally, resampling: Resampling, met: bool, held_out: HeldOut | None
) -> Iterator[str]:
    """Yield what cross-validation found, or that there are too few images for it."""
    goal, slices = tally.goal, tally.partition.slices
    over = "slices" if slices else "images"
    if held_out is None:
        yield (
            f"There are too few {over} to tell a gain from luck: cross-validation takes "
            f"{resampling.needed} {resampling.noun} that hold an object."
        )
        return
    low, high = held_out.interval
    sign = -1 if goal.target in LOWER_IS_BETTER else 1
    least, most = sorted((sign * low, sign * high))
    change = f"{sign * held_out.gain:+z.3f} (95% interval {least:+z.3f} to {most:+z.3f})"
    if low <= 0 <= high:
        verdict = "That is within noise."
    elif low > 0:
        verdict = "That is more than noise."
    elif goal.confidence or goal.each_class or tally.standing(tally.run.settings).breach:
        verdict = "That is the price of the floor."
    else:
        better = metric_noun(goal.target)
        verdict = f"That is a real drop: the current settings have the better {better}."
    yield f"Cross-validated over {over}, {_title(goal.target)} changes by {change}. {verdict}"
    if met and goal.limits:
        yield from _limits_held_out(tally, held_out.by_image)


def _limits_held_out(tally: Tally, by_image: Array) -> Iterator[str]:
    """Yield how the limits fared on images that had no say in the thresholds."""
    names, group = tally.partition.slices, tally.partition.slice
    breach = tally.breach(by_image, names, group)
    if names:
        kept = np.all([excess <= 0 for excess in tally.excesses(by_image, group).values()], axis=0)
        kept = kept[~tally.untested]
        tried = f"With thresholds tuned on the other slices, {kept.sum():,} of {len(kept):,} held"
        worst = f": {breach.group} had {breach.limit.at(breach.value)}" if breach else ""
        yield f"{tried}{worst}."
    elif breach:
        limit, shown = breach.limit, breach.limit.shown(breach.value)
        side = "under the floor" if limit.is_floor else "over the limit"
        yield f"On the images held out, {metric_noun(limit.metric)} was {shown}, {side}."


def _title(metric: str) -> str:
    noun = metric_noun(metric)
    return f"the {noun}" if metric in ("count_error", "cost") else noun


def _shown(value: float | None) -> str:
    return "undefined" if value is None else format_metric(value)
