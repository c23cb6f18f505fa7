"""The nearest settings that bring a missed object back, and what they cost elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass

from nmsviewer.analysis.knobs import Change, Quest, changed
from nmsviewer.analysis.tally import verdicts_by_image
from nmsviewer.evaluation.matching import truth_of
from nmsviewer.model import METHODS, Dataset, Scoring, Settings, task

_GENTLER = ("standard", "diou", "soft-linear", "soft-gaussian")


@dataclass(frozen=True)
class Remedy:
    description: str
    settings: Settings
    extra_fp: int
    """Over the whole dataset, like `extra_tp`. Either may be negative."""
    extra_tp: int


def remedies(
    dataset: Dataset, settings: Settings, scoring: Scoring, image_index: int, object_in_image: int
) -> list[Remedy]:
    """Changes that were each run and seen to find the object. Empty if it is not missed.

    Nearest first: one change before two, the same method before another, and then the fewest
    false positives. One with more changes is only offered if it costs fewer.
    """
    image = dataset.image(image_index)
    quest = Quest(image, settings, scoring, object_in_image)
    ignored = truth_of(image).ignored[object_in_image]
    if ignored or not len(quest.fitting) or quest.finds(settings):
        return []
    turns = [[turn] for knob in quest.knobs() if (turn := quest.turn(knob, settings))]
    plans = [*(turns or _several_turns(quest, settings)), *_other_methods(quest, dataset, settings)]
    return _costed(dataset, settings, scoring, plans) if plans else []


def _costed(
    dataset: Dataset, settings: Settings, scoring: Scoring, plans: list[list[Change]]
) -> list[Remedy]:
    before = verdicts_by_image(dataset, settings, scoring)
    found: list[tuple[int, Remedy]] = []
    for done, plan in enumerate(sorted(plans, key=len)):
        task.report("Costing remedies", done, len(plans))
        new = changed(settings, plan)
        extra_tp, extra_fp = (verdicts_by_image(dataset, new, scoring) - before).sum(1).tolist()
        if all(extra_fp < other.extra_fp for changes, other in found if changes < len(plan)):
            words = ", and ".join(change.words for change in plan)
            found += [(len(plan), Remedy(words[0].upper() + words[1:], new, extra_fp, extra_tp))]

    def distance(entry: tuple[int, Remedy]) -> tuple[int, bool, int]:
        changes, remedy = entry
        return changes, remedy.settings.method != settings.method, remedy.extra_fp

    return [remedy for _, remedy in sorted(found, key=distance)]


def _several_turns(quest: Quest, settings: Settings) -> list[list[Change]]:
    """Where no knob is enough alone: loosen them all, then take back as much as can be."""
    knobs = quest.knobs()
    turns = {k: knob.loosest for k, knob in enumerate(knobs)}

    def without(k: int) -> Settings:
        return changed(settings, (turn for other, turn in turns.items() if other != k))

    if not quest.finds(settings, *turns.values()):
        return []
    for k in range(len(knobs)):
        if quest.finds(without(k)):
            del turns[k]
    for k in turns:
        turns[k] = quest.turn(knobs[k], without(k)) or turns[k]
    return [[*turns.values()]]


def _other_methods(quest: Quest, dataset: Dataset, settings: Settings) -> Iterator[list[Change]]:
    """Each method alone or, where it decays the box's score, with a lower threshold too."""
    if not quest.reaches_nms(settings):
        return
    negative = dataset.candidates.scores.min() < 0
    for method in (METHODS[name] for name in _GENTLER if name != settings.method):
        if method.weighs and negative:
            continue
        switch = Change(f"switch to the variant “{method.title}”", {"method": method.name})
        if quest.finds(settings, switch):
            yield [switch]
        elif method.decays and (
            lower := quest.turn(quest.score_knob(), changed(settings, [switch]))
        ):
            yield [switch, lower]
