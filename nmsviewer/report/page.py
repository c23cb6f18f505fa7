"""The report: its sections, put together from the results."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically
from nmsviewer.model import Goal, Notice
from nmsviewer.model.messages import as_flag
from nmsviewer.present import tables
from nmsviewer.present.sentences import (
    comparison_verdict,
    describe_scored,
    headline,
    notices_of,
    setting_title,
    settings_in_force,
    standing_of,
)
from nmsviewer.present.sheet import colour_span
from nmsviewer.report.analysis import Reported, ReportRequest, Scored, analyse
from nmsviewer.report.command import command_for
from nmsviewer.report.figures import (
    PER_ROW,
    HeatChart,
    ReportCrop,
    curve_charts,
    error_crops,
    fill_crops,
    kept_crops,
)
from nmsviewer.report.html import ShortPaths, render
from nmsviewer.tuning.comparison import Comparison, compare_models, shown_metrics

MOST_ROWS = 100
"""The most classes in a table, and the most notices in a list."""
RATIOS = ("precision", "recall", "F1", "AP")


class ShownCause(NamedTuple):
    """One cause of errors, with the gains of mending it and some examples."""

    title: str
    errors: int
    gains: list[float | None]
    crops: list[ReportCrop]


class Written(NamedTuple):
    """What a report leads with."""

    verdict: list[str]
    """A sentence for each floor that is not met, and then the headline."""
    notices: list[Notice]


def write_report(path: Path, request: ReportRequest, guard: Guard = NO_INPUTS) -> Written:
    """Write the report, but never over its data."""
    results = [analyse(start, request) for start in request.runs]
    runs, scored = [one.run for one in results], results[-1].scored
    run = runs[-1]
    comparison = compare_models(runs[0], run, request.goal) if len(runs) == 2 and scored else None
    causes = _causes(run, scored) if scored else {}
    changes = _changes(results, comparison) if comparison else []
    samples = [] if scored else kept_crops(run.dataset, run.outcome)
    groups = [samples, *changes, *(cause.crops for kind in causes.values() for cause in kind)]
    notices = [*_notices(results), *fill_crops([crop for group in groups for crop in group])]
    notices.sort(key=lambda notice: not notice.warning)
    lead = comparison_verdict(comparison, request.goal) if comparison else headline(run)
    if scored and not (comparison or request.tunes):
        lead = f"{lead} {standing_of(run, request.goal)[0]}".rstrip()
    verdict, paths = [*_failed_floors(results), lead], ShortPaths([one.loaded for one in runs])
    kept = np.bincount(run.outcome.labels, minlength=len(run.dataset.classes))
    objects = run.evaluation.per_class["objects"] if scored else kept
    page = render(
        "report.html",
        request=request,
        results=results,
        comparison=comparison,
        verdict=verdict,
        headings=[paths.within(describe_scored(one)) for one in runs],
        settings=[*map(_settings_rows, runs)],
        funnels=[*map(_funnel, runs)],
        labels=np.lexsort((-kept, -objects))[: np.count_nonzero(kept + objects)],
        kept=kept,
        curves=curve_charts(runs) if scored else [],
        heat_maps=[*_heat_maps(results, request.goal)],
        slices=[_slices(one, request.goal) for one in results if scored and run.scoring.by],
        leading=[*dict.fromkeys([*RATIOS, *request.goal.metrics])],
        compared=[*dict.fromkeys([*RATIOS, *shown_metrics(request.goal)])],
        causes=causes,
        changes=changes,
        samples=samples,
        notices=[(notice.warning, paths.within(notice.worded(as_flag))) for notice in notices],
        command=command_for(request, path, paths),
        inputs_together=paths.are_together,
        ratios=[*RATIOS],
        most_rows=MOST_ROWS,
        tables=tables,
    )
    data = [file for one in runs for file in inputs_of(one.loaded)]
    write_atomically(path, page, guard.including(data))
    return Written(verdict, notices)


def _failed_floors(results: list[Reported]) -> Iterator[str]:
    for letter, (_, run, tuning, _) in zip("AB", results, strict=False):
        if tuning and not tuning.met and len(results) == 1:
            yield f"Floor not met. {tuning.sentences[0]}"
        elif tuning and not tuning.met:
            yield f"Floor not met by {letter} ({run.name}). {tuning.sentences[0]}"


def _notices(results: list[Reported]) -> list[Notice]:
    """Return the notices of the data, and then those of tuning and of scoring."""
    starts = [one.start for one in results]
    known = {notice for start in starts for notice in start.notices}
    later = [n for one in results if one.tuning for n in one.tuning.notices if n not in known]
    later += [n for one in results if one.scored for n in one.run.evaluation.notices]
    return [*dict.fromkeys([*notices_of(*starts), *later])]


def _settings_rows(run: Run) -> dict[str, str]:
    values = settings_in_force(run.settings, run.dataset.classes)
    return {setting_title(name, run.settings): value for name, value in values.items()}


def _slices(result: Reported, goal: Goal) -> tables.Table:
    return tables.slice_table(result.run, goal, result.tuning.own_best if result.tuning else {})


def _funnel(run: Run) -> tuple[int, int, int]:
    """Return the numbers of candidates, of those that reach NMS, and of kept boxes."""
    outcome = run.outcome
    return len(outcome.fate), int(outcome.reached_method.sum()), len(outcome.keep)


def _heat_maps(results: list[Reported], goal: Goal) -> Iterator[tuple[Reported, HeatChart]]:
    """Yield each model's map of the goal's metric, on one scale."""
    metric = goal.target
    scored = [(one, one.scored) for one in results if one.scored]
    scored = [(one, of) for one, of in scored if np.isfinite(of.sweep.metrics[metric]).any()]
    spans = [colour_span(metric, of.sweep.metrics[metric], of.meets) for _, of in scored]
    for result, of in scored:
        span = min(low for low, _ in spans), max(high for _, high in spans)
        yield result, HeatChart(of.sweep, result.run.settings, metric, of.meets, span)


def _causes(run: Run, scored: Scored) -> dict[str, list[ShownCause]]:
    """Return the causes that occur, the most common first, of "misses" and "false_positives"."""
    errors, found = scored.errors, dict[str, list[ShownCause]]()
    for kind, titles in (("misses", MISS_CAUSES), ("false_positives", FP_CAUSES)):
        causes = []
        for position, (name, title) in enumerate(titles.items()):
            its = errors[(errors.is_miss == (kind == "misses")) & (errors.cause == position)]
            if len(its):
                gains = [*scored.explanation.gains[kind][name].values()]
                causes.append(ShownCause(title, len(its), gains, error_crops(run.dataset, its)))
        found[kind] = sorted(causes, key=lambda cause: -cause.errors)
    return found


def _changes(results: list[Reported], comparison: Comparison) -> list[list[ReportCrop]]:
    """Return the objects gained, as A's misses, and those lost, as B's."""
    crops = []
    for result, objects in zip(results, (comparison.gained, comparison.lost), strict=True):
        assert result.scored
        misses = result.scored.errors[result.scored.errors.is_miss]
        rows = result.run.truth.offsets[misses.image] + misses.row
        crops.append(error_crops(result.run.dataset, misses[np.isin(rows, objects)], 2 * PER_ROW))
    return crops
