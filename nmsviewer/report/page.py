"""The report: its sections, put together from the results."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.diagnosis.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.evaluation.heading import describe_scored
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically
from nmsviewer.model import METHODS, Array, Fate, Goal, Notice
from nmsviewer.model.defaults import scoring_for
from nmsviewer.model.messages import as_flag
from nmsviewer.model.outcome import PREFILTERED
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.text import format_threshold, join_first, pluralize
from nmsviewer.report import charts
from nmsviewer.report.analysis import Request, Result, Scored, analyse
from nmsviewer.report.command import command_for
from nmsviewer.report.crops import PER_ROW, Crop, error_crops, fill_crops, kept_crops
from nmsviewer.report.html import render
from nmsviewer.report.paths import ShortPaths
from nmsviewer.tuning.compare_models import Comparison, Side, compare_models

MOST_ROWS = 100
"""Of classes, and of notices."""


class Cause(NamedTuple):
    """One cause of errors, with the gains of mending it and some examples."""

    title: str
    errors: int
    gains: list[float | None]
    crops: list[Crop]


class Written(NamedTuple):
    """What a report leads with."""

    verdict: list[str]
    """A sentence for each floor that is not met, and then the headline."""
    notices: list[Notice]


def write_report(path: Path, request: Request, guard: Guard = NO_INPUTS) -> Written:
    """Write the report, but never over its data."""
    request = replace(request, scoring=scoring_for(request.model.dataset, request.scoring))
    results = [analyse(model, request) for model in request.models]
    result, comparison = results[-1], _comparison(results, request)
    causes = _causes(result, result.scored) if result.scored else {}
    changes = _changes(results, comparison) if comparison else []
    samples = [] if result.scored else kept_crops(result.dataset, result.outcome)
    groups = [samples, *changes, *(cause.crops for kind in causes.values() for cause in kind)]
    notices = [*_notices(results), *fill_crops([crop for group in groups for crop in group])]
    notices.sort(key=lambda notice: not notice.warning)
    verdict = [*_failed_floors(results), _headline(results, comparison, request)]
    paths = ShortPaths([model.dataset for model in request.models])
    headings = [describe_scored(r.model.dataset, r.settings, request.scoring) for r in results]
    page = render(
        "report.html",
        request=request,
        results=results,
        comparison=comparison,
        verdict=verdict,
        headings=[*map(paths.within, headings)],
        settings=[dict(_settings_rows(one)) for one in results],
        funnels=[_funnel(one) for one in results],
        labels=_labels(result),
        kept=np.bincount(result.outcome.labels, minlength=len(result.dataset.classes)),
        curves=_curves(results),
        heat_maps=[*_heat_maps(results, request.goal)],
        causes=causes,
        changes=changes,
        samples=samples,
        notices=[(notice.warning, paths.within(notice.worded(as_flag))) for notice in notices],
        command=command_for(request, path, paths),
        inputs_together=paths.are_together,
        most_rows=MOST_ROWS,
        plot=(charts.WIDTH, charts.HEIGHT),
    )
    data = [file for model in request.models for file in inputs_of(model.dataset)]
    write_atomically(path, page, guard.including(data))
    return Written(verdict, notices)


def _comparison(results: list[Result], request: Request) -> Comparison | None:
    if len(results) == 1 or not results[0].scored:
        return None
    a, b = (Side(one.model.name, one.dataset, one.settings) for one in results)
    return compare_models(a, b, request.scoring)


def _failed_floors(results: list[Result]) -> Iterator[str]:
    for letter, result in zip("AB", results, strict=False):
        if result.tuning and not result.tuning.met:
            whose = f" by {letter} ({result.model.name})" * (len(results) > 1)
            yield f"Floor not met{whose}. {result.tuning.sentences[0]}"


def _headline(results: list[Result], comparison: Comparison | None, request: Request) -> str:
    if comparison:
        return comparison.verdict(request.goal if request.tunes else None)
    result = results[-1]
    name, kept = result.model.name or "The model", pluralize(len(result.outcome.keep), "box")
    if not result.scored:
        return f"Of {pluralize(len(result.dataset.candidates), 'candidate')}, {name} keeps {kept}."
    tp, fp, fn = (result.scored.evaluation.metrics[count] for count in ("tp", "fp", "fn"))
    found = f"{tp:,} of {pluralize(tp + fn, 'object')}"
    return f"{name} finds {found}, with {pluralize(fp, 'false positive')}."


def _notices(results: list[Result]) -> Iterator[Notice]:
    """Yield those that all share once, and the others under their model's letter."""
    shared = [n for n in results[0].notices if all(n in one.notices for one in results)]
    yield from shared
    for letter, result in zip("AB", results, strict=False):
        own = (notice for notice in result.notices if notice not in shared)
        yield from (replace(notice, cause=f"{letter}: {notice.cause}") for notice in own)


def _settings_rows(result: Result) -> Iterator[tuple[str, str]]:
    settings, classes = result.settings, result.model.dataset.classes
    names = dict(zip(classes.ids, classes.names, strict=True))

    def listed(ids: Any) -> str:
        return join_first((names.get(id, id) for id in ids), 20)

    yield "Variant", METHODS[settings.method].title
    for name, value in settings.parameters.items():
        yield parameter_title(name, settings), format_threshold(value)
    if METHODS[settings.method].run:
        yield "Overlap", settings.plain_overlap_name
        yield "Classes", settings.classes
    optional = {
        "Only these classes": listed(settings.only_classes),
        "Groups": join_first((f"({listed(group)})" for group in result.model.settings.groups), 20),
        "Classes with own thresholds": len({*settings.class_score, *settings.class_iou}),
        "Best class only": "yes" * settings.best_class,
        "NMS IoU in tiles": ""
        if settings.tile_iou is None
        else format_threshold(settings.tile_iou),
        "Most boxes before NMS": settings.top_k,
        "Most boxes after NMS": settings.max_det,
    }
    yield from ((title, str(value)) for title, value in optional.items() if value)


def _funnel(result: Result) -> tuple[int, int, int]:
    """Return the numbers of candidates, of those that reach NMS, and of kept boxes."""
    fates = np.bincount(result.outcome.fate, minlength=len(Fate))
    return fates.sum(), fates.sum() - fates[[*PREFILTERED]].sum(), fates[Fate.KEPT]


def _labels(result: Result) -> Array:
    """Return the classes that have an object or a kept box, the most common first."""
    kept = np.bincount(result.outcome.labels, minlength=len(result.dataset.classes))
    objects = result.scored.evaluation.per_class["objects"] if result.scored else kept
    return np.lexsort((-kept, -objects))[: np.count_nonzero(kept + objects)]


def _curves(results: list[Result]) -> list[charts.Chart]:
    """Return the PR curves of the models, and then their F1, precision and recall by score."""
    scored = [(one, one.scored) for one in results if one.scored and len(one.scored.curve)]
    if not scored:
        return []
    span = charts.score_span([of.curve.scores for _, of in scored])
    found = [charts.Chart("Recall", "Precision"), charts.Chart("Score threshold", "F1", span)]
    found += [charts.Chart("Score threshold", name, span) for name in ("Precision", "Recall")]
    for result, (evaluation, curve, *_) in scored:
        style, metrics = "b" if result is results[-1] else "a", evaluation.metrics
        found[0].add(
            style, curve.recall, curve.precision, (metrics["recall"], metrics["precision"])
        )
        score = None if result.settings.class_score else result.settings.score
        for chart, name in zip(found[1:], ("F1", "precision", "recall"), strict=True):
            chart.add(style, curve.scores, getattr(curve, name.lower()), (score, metrics[name]))
    return found


def _heat_maps(results: list[Result], goal: Goal) -> Iterator[tuple[Result, charts.HeatMap]]:
    """Yield each model's map of the goal's metric, on one scale."""
    metric = goal.target
    scored = [(one, one.scored) for one in results if one.scored]
    scored = [(one, of) for one, of in scored if np.isfinite(of.sweep.metrics[metric]).any()]
    cells = [of.sweep.metrics[metric] for _, of in scored]
    for result, of in scored:
        span = min(map(np.nanmin, cells)), max(map(np.nanmax, cells))
        yield result, charts.HeatMap(of.sweep, result.settings, metric, of.meets, span)


def _causes(result: Result, scored: Scored) -> dict[str, list[Cause]]:
    """Return the causes that occur, the most common first, of "misses" and "false_positives"."""
    errors, found = scored.errors, dict[str, list[Cause]]()
    for kind, titles in (("misses", MISS_CAUSES), ("false_positives", FP_CAUSES)):
        causes = []
        for position, (name, title) in enumerate(titles.items()):
            its = errors.take((errors.is_miss == (kind == "misses")) & (errors.cause == position))
            if len(its):
                gains = [*scored.explanation.gains[kind][name].values()]
                causes.append(Cause(title, len(its), gains, error_crops(result.dataset, its)))
        found[kind] = sorted(causes, key=lambda cause: -cause.errors)
    return found


def _changes(results: list[Result], comparison: Comparison) -> list[list[Crop]]:
    """Return the objects gained, as A's misses, and those lost, as B's."""
    crops = []
    for result, objects in zip(results, (comparison.gained, comparison.lost), strict=True):
        assert result.scored and result.dataset.truth is not None
        misses = result.scored.errors.take(result.scored.errors.is_miss)
        rows = result.dataset.truth.offsets[misses.image] + misses.row
        crops.append(error_crops(result.dataset, misses.take(np.isin(rows, objects)), 2 * PER_ROW))
    return crops
