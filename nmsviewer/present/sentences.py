"""What a result says in words: its heading, its settings, its notices and its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import (
    METHODS,
    OPTIONS,
    Array,
    Classes,
    Dataset,
    Goal,
    Notice,
    Scoring,
    Settings,
)
from nmsviewer.model.defaults import densest_class, scoring_for
from nmsviewer.model.goal import metric_noun
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.slices import describe_where, only_in, plain_tag, slices_of
from nmsviewer.model.text import (
    format_metric,
    format_threshold,
    join_first,
    join_with_and,
    pluralize,
)
from nmsviewer.tuning.bootstrap import is_gain
from nmsviewer.tuning.comparison import Comparison
from nmsviewer.tuning.standing import Tally
from nmsviewer.tuning.verdict import judgement

_PHRASES = {
    "method": "{value}",
    "classes": "{value}",
    "score": "score > {value}",
    "overlap": "overlap by {value}",
    "only_classes": "only {value}",
    "groups": "groups {value}",
    "class_score": "own scores for {value}",
    "class_iou": "own NMS IoUs for {value}",
    "best_class": "best class only",
    "tile_iou": "NMS IoU in tiles {value}",
    "top_k": "top {value}",
    "max_det": "at most {value} boxes",
    "min_size": "at least {value}",
    "zone": "in a zone of {value}",
}
"""How a setting reads in a line. Any other reads as its title and its value: "NMS IoU 0.50"."""


def setting_title(name: str, settings: Settings | None = None) -> str:
    """Return an option's title. With `settings`, the NMS IoU's names the overlap in force."""
    if settings and name == "iou":
        return parameter_title(name, settings)
    return OPTIONS[name].title if name in OPTIONS else name.replace("_", " ").capitalize()


def title_in_line(name: str, settings: Settings | None = None) -> str:
    """Return `setting_title` for the middle of a line: only an acronym keeps its capitals."""
    title = setting_title(name, settings)
    return title if title[:2].isupper() else title[:1].lower() + title[1:]


def settings_in_force(
    settings: Settings, classes: Classes | None = None, most: int = 20
) -> dict[str, str]:
    """Return each setting that has an effect, as text.

    `classes` gives the names of class ids. A list of more than `most` classes is only counted.
    """
    names = dict(zip(classes.ids, classes.names, strict=True)) if classes else {}

    def counted(by_class: Sequence[int]) -> str:
        return pluralize(len(by_class), "class") if by_class else ""

    def listed(ids: Sequence[int]) -> str:
        return counted(ids) if len(ids) > most else join_first(map(names.get, ids, ids), most)

    suppresses = METHODS[settings.method].run is not None
    values = {
        "method": METHODS[settings.method].title,
        "classes": settings.classes if suppresses else "",
        **{name: format_threshold(value) for name, value in settings.parameters.items()},
        "overlap": settings.plain_overlap_name if suppresses else "",
        "only_classes": listed([*settings.only_classes]),
        "groups": join_first((f"({listed([*group])})" for group in settings.groups), most),
        "class_score": counted([*settings.class_score]),
        "class_iou": counted([*settings.class_iou]),
        "best_class": "yes" if settings.best_class else "",
        "tile_iou": "" if settings.tile_iou is None else format_threshold(settings.tile_iou),
        "top_k": f"{settings.top_k:,}" if settings.top_k else "",
        "max_det": f"{settings.max_det:,}" if settings.max_det else "",
        "min_size": f"{settings.min_size:g} pixels" if settings.min_size else "",
        "zone": pluralize(len(settings.zone), "corner") if settings.zone else "",
    }
    return {name: value for name, value in values.items() if value}


def settings_phrases(settings: Settings, classes: Classes | None = None) -> dict[str, str]:
    """Return the `settings_in_force` as they read in a line: "score > 0.25", "top 30,000"."""

    def phrase(name: str, value: str) -> str:
        template = _PHRASES.get(name, "{title} {value}")
        return template.format(title=title_in_line(name, settings), value=value)

    in_force = settings_in_force(settings, classes, most=3)
    return {name: phrase(name, text) for name, text in in_force.items()}


def describe_run(run: Run) -> str:
    """Return a line such as "24,781 candidates; standard, per-class, score > 0.25"."""
    phrases = settings_phrases(run.settings, run.dataset.classes) | {"method": run.settings.method}
    # The heading names the classes, and the NMS IoU's title names the overlap.
    shown = (phrase for name, phrase in phrases.items() if name not in ("only_classes", "overlap"))
    return f"{pluralize(len(run.dataset.candidates), 'candidate')}; {', '.join(shown)}"


def describe_method(settings: Settings) -> str:
    """Return the method, its thresholds and any unusual class mode: "Standard · score > 0.25"."""
    phrases = settings_phrases(settings)
    mode = {"agnostic": "classes", "cross-class": "cross_iou"}.get(settings.classes, "")
    own = "score", *METHODS[settings.method].parameters
    shown = "method", *own, "tile_iou", mode, "class_score", "class_iou", "min_size", "zone"
    return " · ".join(phrases[name] for name in shown if name in phrases)


def notices_of(*runs: Run) -> list[Notice]:
    """Return the notices that no heading shows, and whose advice is not yet followed.

    Of two runs, those of one alone come first, under its letter.
    """
    each = []
    for run in runs:
        known = *run.loaded.notices, *run.notices
        each.append([one for one in known if not (one.heading or one.is_followed_by(run.settings))])
    shared = [notice for notice in each[-1] if notice in each[0]]
    own = [
        replace(notice, cause=f"{letter}: {notice.cause}")
        for letter, notices in zip("AB", each, strict=False)
        for notice in notices
        if notice not in shared
    ]
    return [*dict.fromkeys(own + shared)]


def headline(run: Run) -> str:
    """Return how many objects a run finds or, with no ground truth, how many boxes it keeps."""
    name = "The model" if run.name in ("", "candidates") else run.name  # the usual folder's name
    if run.dataset.truth is None:
        candidates = pluralize(len(run.dataset.candidates), "candidate")
        return f"{name} keeps {pluralize(len(run.outcome.keep), 'box')} of {candidates}."
    tp, fp, fn = (run.evaluation.metrics[count] for count in ("tp", "fp", "fn"))
    objects, false = pluralize(tp + fn, "object"), pluralize(fp, "false positive")
    return f"{name} finds {tp:,} of {objects}, with {false}."


def standing_of(run: Run, goal: Goal) -> tuple[str, bool]:
    """Return the goal's own figures and whether a run keeps its limits: in words, and as a flag.

    The words are empty for the best F1, which needs none.
    """
    tally = Tally(run, goal)
    metrics = tally.standing(run.settings).metrics
    unusual = (name for name in goal.metrics if name not in ("precision", "recall", "F1"))
    sentences = [f"The {metric_noun(name)} is {format_metric(metrics[name])}." for name in unusual]
    verdict, met = judgement(tally, "That") if goal.limits else ("", True)
    return " ".join([*sentences, verdict]).rstrip(), met


def offered_tag(run: Run) -> tuple[str, str] | None:
    """Return a tag by which the images plainly form groups, and a sentence that says so."""
    if run.scoring.by or not (tag := plain_tag(run.dataset)):
        return None
    names = slices_of(run.dataset, tag)[0]
    return tag, f"By {tag}, the images form {len(names):,} groups ({join_first(names)})."


def comparison_verdict(comparison: Comparison, goal: Goal | None = None) -> str:
    """Return which side is better at the goal's metric, or else at F1.

    Where that is within noise and AP is not, a second sentence gives AP. How each side stands
    against any limits comes first, unless both keep them. If only one does, that side wins.
    """
    goal, differences = goal or Goal(), comparison.difference
    verdict = _verdict_in(comparison, goal.target, goal)
    if differences[goal.target].within_noise and not differences["AP"].within_noise:
        verdict = f"{verdict} But {_verdict_in(comparison, 'AP', goal)}"
    limits = [sentence for sentence, _ in comparison.judgements]
    short = [k for k, (_, met) in zip("AB", comparison.judgements, strict=False) if not met]
    if len(short) == 1:
        verdict = f"So only {'B' if short == ['A'] else 'A'} meets the goal."
    return " ".join([*limits, verdict] if short else [verdict, *limits])


def _verdict_in(comparison: Comparison, metric: str, goal: Goal) -> str:
    value, interval = difference = comparison.difference[metric]
    if value is None:
        return f"{metric} is undefined for one of the two, so they cannot be ranked by it."
    sides = ("A", comparison.a), ("B", comparison.b)
    named = [
        (f"{letter} ({run.name})", goal.with_cost(run.evaluation.metrics)[metric])
        for letter, run in sides
    ]
    (behind, low), (ahead, high) = named[::-1] if is_gain(metric, -value) else named
    values = f"{metric_noun(metric)}, {high:.3f} against {low:.3f}{only_in(comparison.b.dataset)}"
    if interval is None and value == 0:
        return f"{ahead} and {behind} are level in {values}."
    if interval is None:
        return f"{ahead} leads in {values}, but there are too few images to tell that from luck."
    change = f"B − A is {value:+z.3f}, 95% interval {interval[0]:+.3f} to {interval[1]:+.3f}"
    if difference.within_noise:
        return f"{ahead} and {behind} are within noise in {values} ({change})."
    return f"{ahead} is better than {behind} in {values} ({change})."


def gained_and_lost(comparison: Comparison) -> str:
    """Return how many objects only one side finds."""
    gained, lost = len(comparison.gained), len(comparison.lost)
    return f"Objects found only by B: {gained:,}. Found only by A: {lost:,}."


def describe_scored(run: Run) -> str:
    """Return a result's heading: the images and classes that it covers, and how they were scored.

    For example: "3 of 39 images (36 not labelled), 1 of 80 classes (person); boxes clipped to the
    image; AP over all scores".
    """
    dataset, settings, classes = run.loaded, run.settings, run.loaded.classes
    counts = np.isin(classes.ids, [*(classes.find_all(settings.only_classes) or classes.ids)])
    parts = [f"{_images(dataset)}, {_classes(classes, counts)}"]
    parts += dict.fromkeys(notice.heading for notice in dataset.notices if notice.heading)
    if settings.method == "none" and dataset.origin and dataset.origin.nms_free:
        parts.append("no NMS, since the model needs none")
    elif settings.method == "none" and dataset.already_suppressed:
        parts.append("no NMS, since the boxes have had theirs")
    if dataset.truth is not None:
        parts += _one_sided_classes(dataset, counts)
        if settings.has_filters:
            parts.append(_filtered_objects(run))
        parts += _how_scored(dataset, settings, run.scoring)
    return "; ".join(parts)


def _images(dataset: Dataset) -> str:
    whole, reasons = dataset.unfiltered, [describe_where(dataset.where)] if dataset.where else []
    left_out = {"not labelled": len(dataset.unlabelled), "not run": len(dataset.not_run)}
    reasons += [f"{count:,} {reason}" for reason, count in left_out.items() if count]
    if not reasons:
        return pluralize(len(dataset), "image")
    total = pluralize(len(whole) + len(whole.unlabelled) + len(whole.not_run), "image")
    return f"{len(dataset):,} of {total} ({', '.join(reasons)})"


def _classes(classes: Classes, counts: Array) -> str:
    names = [*compress(classes.names, counts)]
    total = pluralize(len(classes), "class")
    if counts.all():
        return total
    return f"{len(names):,} of {total} ({join_first(names)})"


def _filtered_objects(run: Run) -> str:
    settings = run.settings
    runs = run, run.changed(settings.unfiltered())
    counted, known = (int(one.truth.objects_by_image.sum()) for one in runs)
    tests = ["large enough"] * bool(settings.min_size) + ["in the zone"] * bool(settings.zone)
    return f"{counted:,} of {pluralize(known, 'object')} {join_with_and(tests)}"


def _one_sided_classes(dataset: Dataset, counts: Array) -> Iterator[str]:
    """Yield what is odd about the classes that count: they lack objects, or lack candidates."""
    classes = dataset.classes
    if not dataset.truth:
        return
    held = np.bincount(dataset.truth.labels, minlength=len(classes)) > 0
    detected = np.bincount(dataset.candidates.labels, minlength=len(classes)) > 0
    if (bare := np.count_nonzero(counts & detected & ~held)) > max(counts.sum() / 2, 1):
        yield f"{bare:,} classes have no objects, so all their boxes are false"
    undetected = [*map(classes.key_of, compress(classes.ids, counts & held & ~detected))]
    if undetected and classes.not_in_truth:  # the model may have them under other names
        yield f"no candidates are of class {join_first(undetected, 5)}"


def _how_scored(dataset: Dataset, settings: Settings, scoring: Scoring) -> Iterator[str]:
    classes = dataset.classes
    if scoring.clip:
        yield "boxes clipped to the image"
    if scoring.protocol == "coco":
        usual_cap, (label, most) = scoring_for(dataset, Scoring()).eval_cap, densest_class(dataset)
        if scoring.eval_cap is None and usual_cap is None:
            yield f"no cap (one image has {most:,} of class {classes.key_of(classes.ids[label])})"
        elif scoring.eval_cap is None:
            yield "no cap"
        elif scoring.eval_cap != usual_cap:
            yield f"AP capped at {scoring.eval_cap:,} boxes for each image and class"
    over_kept = scoring.ap_over == "kept" or settings.method == "merge"
    yield "AP over the kept boxes" if over_kept else "AP over all scores"
