"""The geometry of the curves and the heat map. The templates write it out as SVG."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Settings
from nmsviewer.model.settings import parameter_title
from nmsviewer.report.html import svg_points
from nmsviewer.tuning.sweep import LOWER_IS_BETTER, Sweep

WIDTH, HEIGHT = 320, 220
"""Of the area inside the axes. On a phone, a unit is about a pixel."""

_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_SHADES = 48

Point = tuple[float, float]


class Axis(NamedTuple):
    """A title, and ticks as (position, text)."""

    title: str
    ticks: list[tuple[float, str]]


class Line(NamedTuple):
    """A curve, as SVG `points`, and where the settings put the model on it."""

    style: str
    points: str
    dot: Point | None


class Chart:
    """Lines over one pair of axes, with y from 0 to `top`."""

    def __init__(self, x: str, y: str, span: Point = (0, 1), top: float = 1) -> None:
        self._low, self._size = np.array([span[0], 0]), np.array([span[1] - span[0], top])
        self.x = Axis(x, [(self._place(t, 0)[0], f"{t:g}") for t in _ticks(*span)])
        self.y = Axis(y, [(self._place(0, t)[1], f"{t:,.10g}") for t in _ticks(0, top)])
        self.lines: list[Line] = []

    def add(self, style: str, x: Array, y: Array, dot: Sequence[float | None] = (None,)) -> None:
        """Add a line with the CSS class `style`, and a dot if both its coordinates are defined."""
        points = svg_points(self._placed(np.column_stack([x, y])))
        self.lines.append(Line(style, points, None if None in dot else self._place(*dot)))

    def _placed(self, points: Array) -> Array:
        shares = np.clip((points - self._low) / self._size, 0, 1)
        placed: Array = shares * (WIDTH, -HEIGHT) + (0, HEIGHT)
        return placed

    def _place(self, *point: float | None) -> Point:
        x, y = self._placed(np.array(point, float)).round(1).tolist()
        return x, y


def score_span(scores: Sequence[Array]) -> Point:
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


class HeatMap:
    """One metric of a sweep, in cells of equal size. The colours run over `span`."""

    def __init__(
        self, sweep: Sweep, settings: Settings, metric: str, meets: Array | None, span: Point
    ) -> None:
        self._sweep, cells = sweep, sweep.metrics[metric]
        self.rows, self.columns = cells.shape
        self.metric, self.low, self.high = metric, *span
        shares = (cells - self.low) / (self.high - self.low or 1)
        shades = np.linspace(0, 1, _SHADES)
        self.colours = [*map(_colour, shades[::-1] if metric in LOWER_IS_BETTER else shades)]
        shade = np.rint(shares * (_SHADES - 1))
        self.paths = [(c, _area(shade == k)) for k, c in enumerate(self.colours) if k in shade]
        """A colour and its cells, as an SVG path in which a cell is 1 x 1."""
        self.outside = "" if meets is None else _area(~meets)
        self.border = "" if meets is None else "".join(_border(meets))
        self.x = Axis("Score threshold", _cell_ticks(sweep.scores, 0, WIDTH))
        title = parameter_title(sweep.axis, settings) if sweep.axis else ""
        self.y = Axis(title, _cell_ticks(sweep.values, HEIGHT, 0) if sweep.axis else [])

    def place(self, settings: Settings) -> Point:
        """Return the middle of the cell that is nearest to some settings."""
        sweep = self._sweep
        row = np.abs(sweep.values - getattr(settings, sweep.axis or "iou")).argmin()
        column = np.abs(sweep.scores - settings.score).argmin()
        x, y = (column + 0.5) / self.columns, 1 - (row + 0.5) / self.rows
        return round(float(x * WIDTH), 1), round(float(y * HEIGHT), 1)


def _colour(share: float) -> str:
    stops = np.linspace(0, 1, len(_VIRIDIS))
    return "#" + bytes(round(np.interp(share, stops, channel)) for channel in _VIRIDIS.T).hex()


def _area(mask: Array) -> str:
    """Return a rectangle for each run of cells in a row."""
    rows, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = zip(rows[::2], edges[::2], edges[1::2], strict=True)
    return "".join(f"M{first} {row}H{end}v1H{first}z" for row, first, end in runs)


def _border(mask: Array) -> Iterator[str]:
    for axis, stroke in enumerate(("h1", "v1")):
        for row, column in np.argwhere(np.diff(mask, axis=axis, prepend=False, append=False)):
            yield f"M{column} {row}{stroke}"


def _cell_ticks(values: Array, start: float, end: float) -> list[tuple[float, str]]:
    """Label the cells that have round values or, if those are few or close, evenly spaced ones."""
    cells = np.flatnonzero(np.isin(values, _ticks(0, max(values[-1], 1))))
    if len(cells) < 4 or np.diff(cells).min() * 12 < len(values):
        cells = np.arange(0, len(values), len(values) // 6 + 1)
    return [
        (round(start + (end - start) * (k + 0.5) / len(values), 1), f"{values[k]:g}") for k in cells
    ]
