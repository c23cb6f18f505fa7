"""The report's curves and heat maps, as figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Array, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.settings import parameter_title
from nmsviewer.present.figure import SMALL, Figure, Point, Rect
from nmsviewer.present.heat import border_of, within_noise
from nmsviewer.present.looks import DOTTED, SOLID, THEMES, Pen
from nmsviewer.present.sheet import Axes
from nmsviewer.report.html import cell_text
from nmsviewer.tuning.sweep import Sweep

WIDTH, HEIGHT = 320, 220
"""The size of the area inside the axes. On a phone, a unit is about a pixel."""
_AREA, _EM, _THEME = Rect(0, 0, WIDTH, HEIGHT), 12.5, THEMES["light"]
_PENS = {"a": Pen(_THEME.second, 2, (2.2, 1.4)), "b": Pen(_THEME.accent, 2, SOLID)}
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_SHADES = 48


@dataclass
class Chart:
    """Curves over one pair of axes, with x over `span` and y from 0 to 1."""

    x_title: str
    y_title: str
    span: Point = (0, 1)
    _curves: list[tuple[Pen, Array, Array, Sequence[float | None]]] = field(default_factory=list)

    def add(self, side: str, x: Array, y: Array, dot: Sequence[float | None]) -> None:
        """Add the curve of side "a" or "b", with a dot if both its coordinates are defined."""
        self._curves.append((_PENS[side], x, y, dot))

    def figure(self, floor: float) -> Figure:
        """Return the chart, with a dotted line at any `floor` above 0."""
        figure, (low, high) = Figure(_THEME, _EM), self.span
        axes, xs = (
            Axes(figure, _AREA),
            {(x - low) / (high - low): f"{x:g}" for x in _ticks(low, high)},
        )
        axes.ticks(xs, {y: f"{y:g}" for y in _ticks(0, 1)}, self.x_title, self.y_title)
        if floor:
            figure.line(axes.points([0, 1], [floor, floor]), pen=Pen(_THEME.text, 1, DOTTED))
        for pen, x, y, _ in self._curves:
            figure.line(axes.points(np.interp(x, self.span, (0, 1)), y), pen=pen)
        for pen, *_, (dot_x, dot_y) in self._curves:
            if dot_x is not None and dot_y is not None:
                centre = axes.at(float(np.interp(dot_x, self.span, (0, 1))), dot_y)
                figure.dot(centre, _THEME.field, 0.38)
                figure.dot(centre, pen.colour)
        return figure


def curve_charts(runs: list[Run]) -> list[Chart]:
    """Return the PR curves of the models, and then their F1, precision and recall by score."""
    drawn = [run for run in runs if len(run.ranked.curve())]
    if not drawn:
        return []
    span = _score_span([run.ranked.curve().scores for run in drawn])
    found = [Chart("Recall", "Precision"), Chart("Score threshold", "F1", span)]
    found += [Chart("Score threshold", name, span) for name in ("Precision", "Recall")]
    for run in drawn:
        style, curve, metrics = (
            "b" if run is runs[-1] else "a",
            run.ranked.curve(),
            run.evaluation.metrics,
        )
        found[0].add(
            style, curve.recall, curve.precision, (metrics["recall"], metrics["precision"])
        )
        score = None if run.settings.class_score else run.settings.score
        for chart, name in zip(found[1:], ("F1", "precision", "recall"), strict=True):
            chart.add(style, curve.scores, getattr(curve, name.lower()), (score, metrics[name]))
    return found


def _score_span(scores: Sequence[Array]) -> Point:
    """Return 0 to 1, or the whole numbers around scores such as logits or percentages."""
    both = np.concatenate(scores)
    return float(np.floor(both.min(initial=0))), float(np.ceil(both.max(initial=1) - 0.01))


def _ticks(low: float, high: float) -> list[float]:
    """Return up to seven round values."""
    power = 10 ** np.floor(np.log10((high - low) / 6))
    step = next(power * k for k in (1, 2, 5, 10) if (high - low) / (power * k) <= 6)
    return [
        round(k * step, 9) for k in range(int(np.ceil(low / step)), int(high / step + 1e-9) + 1)
    ]


@dataclass(frozen=True, eq=False)
class HeatChart:
    """One metric of a sweep, in cells of equal size."""

    sweep: Sweep
    settings: Settings
    metric: str
    meets: Array | None
    """Which cells meet the floor, if there is one."""
    span: Point
    """The values at the two ends of the colours."""

    def figure(self, star: Settings, ring: Settings | None) -> Figure:
        """Return the map, with a star and any ring at the cells nearest to those settings."""
        figure, sweep, (low, high) = Figure(_THEME, _EM), self.sweep, self.span
        axes, cells = Axes(figure, _AREA), sweep.metrics[self.metric]
        ys = _cell_ticks(sweep.values) if sweep.axis else {}
        y_title = parameter_title(sweep.axis, self.settings) if sweep.axis else ""
        axes.ticks(_cell_ticks(sweep.scores), ys, "Score threshold", y_title)
        shares, left = ((cells - low) / (high - low or 1)).clip(0, 1), WIDTH - 130
        shades = np.rint(shares * (_SHADES - 1))
        for shade, share in enumerate(np.linspace(0, 1, _SHADES)):
            colour = _viridis(1 - share if self.metric in LOWER_IS_BETTER else share)
            in_key = left + 2 * shade, -22, left + 2 * shade + 2, -13
            figure.shape(in_key, *_runs(axes, shades == shade), fill=colour, name="cells")
        lowest = f"{self.metric.replace('_', ' ')}\u2002{cell_text(low)}"
        for x, text in ((left - 5, lowest), (WIDTH, cell_text(high))):
            figure.text((x, -17.5), text, _THEME.muted, "end", size=SMALL)
        if self.meets is not None:
            figure.shape(*_runs(axes, ~self.meets), fill=_THEME.field, opacity=0.62, name="outside")
        if (near_best := within_noise(self.metric, sweep.metrics, self.meets)).any():
            figure.line(*_border(axes, near_best), pen=Pen(_THEME.text, 1.4))
        pen, turns = Pen(_THEME.text, 1.3), np.linspace(0, 2 * np.pi, 20, endpoint=False)
        circle = np.column_stack([np.sin(turns), -np.cos(turns)])
        if ring:
            at = self._middle(axes, ring)
            figure.shape(at + 7 * circle, at + 4 * circle, pen=pen, fill=_THEME.field, name="ring")
        spikes = circle[::2] * np.tile([[8], [3.6]], (5, 1))
        figure.shape(self._middle(axes, star) + spikes, pen=pen, fill=_THEME.field, name="star")
        return figure

    def _middle(self, axes: Axes, settings: Settings) -> Point:
        """Return the middle of the cell that is nearest to some settings."""
        sweep = self.sweep
        row = int(np.abs(sweep.values - getattr(settings, sweep.axis or "iou")).argmin())
        column = int(np.abs(sweep.scores - settings.score).argmin())
        return axes.at((column + 0.5) / len(sweep.scores), (row + 0.5) / len(sweep.values))


def _viridis(share: float) -> str:
    stops = np.linspace(0, 1, len(_VIRIDIS))
    return "#" + bytes(round(np.interp(share, stops, channel)) for channel in _VIRIDIS.T).hex()


def _runs(axes: Axes, mask: Array) -> Array:
    """Return an xyxy rectangle for each run of true cells in a row."""
    rows, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    rows[1::2] += 1  # the edges come in pairs, which become opposite corners
    return axes.points(edges / mask.shape[1], rows / len(mask)).reshape(-1, 4)


def _border(axes: Axes, mask: Array) -> Array:
    """Return the sides between true and false cells, as N x 2 x 2 ends."""
    xs, ys = (border_of(mask).reshape(-1, 2) / mask.shape[::-1]).T
    return axes.points(xs, ys).reshape(-1, 2, 2)


def _cell_ticks(values: Array) -> dict[float, str]:
    """Label the cells that have round values or, if those are few or close, evenly spaced ones."""
    cells = np.flatnonzero(np.isin(values, _ticks(0, max(values[-1], 1))))
    if len(cells) < 4 or np.diff(cells).min() * 12 < len(values):
        cells = np.arange(0, len(values), len(values) // 6 + 1)
    return {(k + 0.5) / len(values): f"{values[k]:g}" for k in cells}
