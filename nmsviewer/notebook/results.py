"""The results of the Python API as sentences, tables and plots: in text, or in a notebook."""

import textwrap
from collections.abc import Iterator, Mapping
from functools import singledispatch
from html import escape
from typing import Any

import numpy as np

from nmsviewer.diagnosis.explanation import Explanation
from nmsviewer.evaluation import Evaluation, Run
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.model import METHODS, Fate, Outcome, Settings
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.text import pluralize
from nmsviewer.present.figure import SMALL, Figure, Rect
from nmsviewer.present.sentences import describe_run, describe_scored
from nmsviewer.present.sheet import colour_span
from nmsviewer.present.tables import (
    LEADING,
    Column,
    Table,
    class_table,
    common_classes,
    metric_columns,
    table_text,
)
from nmsviewer.report.figures import HeatChart, curve_charts
from nmsviewer.tuning.sweep import Sweep
from nmsviewer.tuning.tune import Tuning

Part = str | Table
_MOST_ROWS, _MOST_SCORES = 20, 10
_FRAME = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-50 -34 384 296" width="420" role="img" '
    'font-family="sans-serif" style="max-width: 100%; background: #fff">{}</svg>'
)


def as_text(result: object) -> str:
    """Return a result's sentences and tables."""
    parts = _parts(result)
    return "\n\n".join(
        textwrap.fill(p, 100) if isinstance(p, str) else table_text(p) for p in parts
    )


def as_html(result: object) -> str:
    """Return a result's sentences and tables, and then its plots."""
    parts = _parts(result)
    html = [f"<p>{escape(p)}</p>" if isinstance(p, str) else table_text(p, "html") for p in parts]
    return "".join([*html, *(_FRAME.format(plot.svg()) for plot in _plots(result))])


@singledispatch
def _parts(result: object) -> Iterator[Part]:
    raise NotImplementedError


@_parts.register
def _(outcome: Outcome) -> Iterator[Part]:
    names = [fate.name.lower().replace("_", " ") for fate in Fate]
    counts = zip(names, np.bincount(outcome.fate).tolist(), strict=False)
    listed = ", ".join(f"{count:,} {name}" for name, count in counts if count)
    yield f"{pluralize(len(outcome.fate), 'box')}: {listed or 'none kept'}"
    kept = outcome.keep[:_MOST_ROWS]
    rows = [*kept, *np.flatnonzero(outcome.fate != Fate.KEPT)[: _MOST_ROWS - len(kept)]]
    scores = [*outcome.scores[: len(kept)], *[None] * (len(rows) - len(kept))]
    yield Table(
        [
            Column("box", "Box", rows, "id"),
            Column("fate", "Fate", [names[outcome.fate[row]] for row in rows]),
            Column("score", "Final score", scores, "ratio"),
            Column("by", "By", [by if by >= 0 else None for by in outcome.by[rows]], "id"),
            Column("overlap", "Overlap", outcome.overlap[rows], "ratio"),
        ]
    )
    if more := len(outcome.fate) - len(rows):
        yield f"And {more:,} more."


@_parts.register
def _(evaluation: Evaluation) -> Iterator[Part]:
    run = evaluation.run
    if run:
        yield f"{describe_scored(run)}. {describe_run(run)}."
    yield from (notice.text for notice in evaluation.notices)
    yield _metrics({"all": evaluation.metrics, **evaluation.slices}, run)
    if run and len(labels := common_classes(run)) > 1:
        yield class_table(run).only("class", "objects", *LEADING).take(labels[:_MOST_ROWS])
        if len(labels) > _MOST_ROWS:
            yield f"And {len(labels) - _MOST_ROWS:,} more classes, in per_class."


def _metrics(rows: Mapping[str, Mapping[str, Any]], run: Run | None, *more: Column) -> Table:
    columns = metric_columns(LEADING, [*rows.values()], run.scoring if run else None)
    return Table([Column("", "", [*rows]), *more, *columns])


@_parts.register
def _(sweep: Sweep) -> Iterator[Part]:
    yield from (notice.text for notice in sweep.notices)
    names = [name for name in ("score", sweep.axis) if name]
    if best := sweep.star("F1", Settings()):
        place = " and ".join(f"{name}={getattr(best.settings, name):g}" for name in names)
        yield f"F1 by score threshold. The best is {best.value:.3f}, at {place}."
    stride, title = -(-len(sweep.scores) // _MOST_SCORES), parameter_title(names[-1], Settings())
    steps = [Column("", title, sweep.values, "threshold")] if sweep.axis else []
    cells = zip(sweep.scores[::stride], sweep.metrics["F1"][:, ::stride].T, strict=True)
    yield Table([*steps, *(Column("", f"{score:g}", of, "ratio") for score, of in cells)])


@_parts.register
def _(tuning: Tuning) -> Iterator[Part]:
    yield from (notice.text for notice in tuning.notices)
    yield tuning.summary
    both = tuning.start, tuning.settings
    thresholds = [
        Column(name, parameter_title(name, both[1]), [getattr(s, name) for s in both], "threshold")
        for name in filter(None, ("score", METHODS[tuning.settings.method].axis))
    ]
    rows = {"before": tuning.before, "tuned" if tuning.met else "nearest": tuning.metrics}
    yield _metrics(rows, tuning.run, *thresholds)


@_parts.register
def _(explanation: Explanation) -> Iterator[Part]:
    yield from (notice.text for notice in explanation.notices)
    yield explanation.summary
    kinds = ("misses", "Missed", MISS_CAUSES), ("false_positives", "False positives", FP_CAUSES)
    for kind, title, meanings in kinds:
        if counts := _occurring(getattr(explanation, kind)):
            gains = [explanation.gains[kind][cause]["mAP"] for cause in counts]
            yield Table(
                [
                    Column("cause", title, [*counts]),
                    Column("count", "Count", [*counts.values()], "count"),
                    Column("gain", "Gain in mAP", gains, "ratio"),
                    Column("meaning", "Meaning", [meanings[cause] for cause in counts]),
                ]
            )


def _occurring(counts: Mapping[str, int]) -> dict[str, int]:
    return {cause: n for cause, n in sorted(counts.items(), key=lambda pair: -pair[1]) if n}


def _plots(result: object) -> Iterator[Figure]:
    if isinstance(result, Evaluation | Tuning) and result.run:
        yield from (chart.figure(0) for chart in curve_charts([result.run])[:2])
    elif isinstance(result, Sweep) and (best := result.star("F1", Settings())):
        span = colour_span("F1", result.metrics["F1"])
        yield HeatChart(result, best.settings, "F1", None, span).figure(best.settings, None)
    elif isinstance(result, Explanation):
        counts = {f"missed: {cause}": n for cause, n in result.misses.items()}
        counts |= {f"false: {cause}": n for cause, n in result.false_positives.items()}
        if counts := _occurring(counts):
            yield _bars(counts)


def _bars(counts: Mapping[str, int]) -> Figure:
    figure, area = Figure(em=12.5), Rect(120, -24, 290, 250)
    rows = area.grid(max(len(counts), 10), 1, 5)
    for (row,), (cause, count) in zip(rows, counts.items(), strict=False):
        bar = row._replace(right=row.left + row.width * count / max(counts.values()))
        theme, y = figure.theme, row.centre[1]
        figure.shape(bar, fill=theme.second if cause.startswith("missed") else theme.bad)
        figure.text((row.left - 6, y), cause.replace("_", " "), anchor="end", size=SMALL)
        figure.text((bar.right + 5, y), f"{count:,}", anchor="start", size=SMALL)
    return figure
