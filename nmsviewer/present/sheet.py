"""The parts that figures are laid out with: headings, formulas, axes, and a heat map's scale."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nmsviewer.model import Array, Scoring, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.present.figure import SMALL, Figure, Measure, Point, Rect, estimated_width
from nmsviewer.present.looks import Pen, Theme

Formula = tuple[str, str, str]
"""A name, its formula, and the formula with the numbers filled in."""
FORMULA_HEIGHT = 2.7
_WORST_SHARE = 0.4
"""So many of the cells share the darkest colour: nobody would choose among them."""
_TRIALS = {"precision": ("tp", "fp"), "recall": ("tp", "fn"), "F1": ("tp", "fp", "fn")}


class Sheet(Figure):
    """A figure that is measured in ems, and filled from the top down.

    `pointer` is where the mouse is, so that a drawing can answer it.
    """

    def __init__(
        self,
        area: Rect,
        theme: Theme,
        measure: Measure = estimated_width,
        pointer: Point | None = None,
    ) -> None:
        super().__init__(theme, 1, measure)
        self.free, self.pointer = area, pointer
        self.buttons: list[tuple[Rect, Settings | Scoring]] = []
        """The places where a click puts other settings or another scoring in force."""

    def take(self, height: float) -> Rect:
        """Return the next strip of the sheet."""
        strip = self.free._replace(bottom=self.free.top + height)
        self.free = self.free._replace(top=strip.bottom)
        return strip

    def take_all_but(self, height: float, most: float) -> Rect:
        """Return the rest of the sheet, up to `most` ems of it, leaving `height` at the bottom."""
        return self.take(min(max(self.free.height - height, 1), most))

    def heading(self, text: str) -> None:
        """Write the next line, in bold."""
        self.text(self.take(1.7), text, anchor="start", bold=True)

    def caption(self, area: Rect, *lines: str, colour: str = "") -> Rect:
        """Write lines at the bottom of an area, and return what is left above them."""
        rest = area.inset(0, 0, 0, 1.2 * len(lines))
        strips = area._replace(top=rest.bottom + 0.05).grid(len(lines), 1, 0)
        for (strip,), text in zip(strips, lines, strict=True):
            self.text(strip, text, colour, size=SMALL)
        return rest

    def formulas(self, formulas: Sequence[Formula], size: float = 1) -> None:
        """Write each formula above its numbers. At size 1, each takes `FORMULA_HEIGHT`."""
        indent = self._indent(formulas, size)
        for name, formula, filled in formulas:
            self.take(0.2 * size)
            first, second = self.take(1.25 * size), self.take(1.25 * size)
            self.text(first, name, anchor="start", size=size, bold=True)
            first, second = first.inset(indent, 0, 0, 0), second.inset(indent, 0, 0, 0)
            self.text(first, f"= {formula}", self.theme.muted, "start", size=size)
            self.text(second, f"= {filled}", anchor="start", size=size, bold=True)

    def width_of_formulas(self, formulas: Sequence[Formula]) -> float:
        """Return the width that `formulas` needs at size 1."""
        lines = (line for _, *two_lines in formulas for line in two_lines)
        widest = max(self.width_of(f"= {line} ", bold=True) for line in lines)
        return self._indent(formulas, 1) + widest

    def _indent(self, formulas: Sequence[Formula], size: float) -> float:
        return max(self.width_of(f"{name} ", size, bold=True) for name, *_ in formulas) + 0.15

    def key(self, start: Point, text: str, pen: Pen, *, bold: bool = False) -> None:
        """Draw one entry of a plot's key: a short line, and its name."""
        x, y = start
        self.line([start, (x + 1.8, y)], pen=pen)
        self.text((x + 2.1, y), text, pen.colour, "start", size=SMALL, bold=bold)


class Axes:
    """A plot of the unit square, with y upwards."""

    def __init__(self, figure: Figure, area: Rect) -> None:
        self.figure, self.area = figure, area
        figure.shape(area, pen=Pen(figure.theme.line), fill=figure.theme.field)

    def at(self, x: float, y: float) -> Point:
        """Return where a point of the plot is in the figure."""
        return self.area.left + x * self.area.width, self.area.bottom - y * self.area.height

    def points(self, xs: ArrayLike, ys: ArrayLike) -> Array:
        """Return where several points are, N x 2."""
        shares = np.column_stack([xs, ys])
        points: Array = shares * (self.area.width, -self.area.height) + self.at(0, 0)
        return points

    def ticks(
        self, xs: Mapping[float, str], ys: Mapping[float, str], x_title: str, y_title: str = ""
    ) -> None:
        """Draw a grid and its labels, which take 2.6 ems below and up to 3.6 on the left."""
        figure, area, em = self.figure, self.area, self.figure.em
        muted, grid = figure.theme.muted, Pen(figure.theme.line, 0.6)
        for x, text in xs.items():
            figure.line([self.at(x, 0), self.at(x, 1)], pen=grid)
            figure.text((self.at(x, 0)[0], area.bottom + 0.8 * em), text, muted, size=SMALL)
        for y, text in ys.items():
            figure.line([self.at(0, y), self.at(1, y)], pen=grid)
            figure.text((area.left - em / 2, self.at(0, y)[1]), text, muted, "end", size=SMALL)
        x, y = area.centre
        figure.text((x, area.bottom + 1.9 * em), x_title, size=SMALL)
        if y_title:
            figure.text((area.left - 3.1 * em, y), y_title, size=SMALL, upwards=True)


def colour_span(metric: str, cells: Array, meets: Array | None = None) -> tuple[float, float]:
    """Return the values at the two ends of the colours, from the cells that meet any floor."""
    is_known = np.isfinite(cells)
    known = cells[is_known & meets if meets is not None and (is_known & meets).any() else is_known]
    if metric in LOWER_IS_BETTER:
        return known.min(), max(float(np.quantile(known, 1 - _WORST_SHARE)), known.min() + 0.01)
    return min(float(np.quantile(known, _WORST_SHARE)), known.max() - 0.01), known.max()


def within_noise(metric: str, tables: Mapping[str, Array], meets: Array | None = None) -> Array:
    """Return which cells lie within a standard error of the best, among those that meet any floor.

    The error is that of a share of independent boxes, so only precision, recall and F1 have one.
    """
    cells = tables[metric] if meets is None else np.where(meets, tables[metric], np.nan)
    if metric not in _TRIALS or not (cells > 0).any():
        return np.zeros(cells.shape, bool)
    best = np.unravel_index(np.nanargmax(cells), cells.shape)
    trials = sum(tables[count][best] for count in _TRIALS[metric])
    share = tables["tp"][best] / trials
    slope = 2 / (1 + share) ** 2 if metric == "F1" else 1  # F1 is 2 x share / (1 + share)
    near: Array = cells >= cells[best] - slope * np.sqrt(share * (1 - share) / trials)
    return near


def border_of(mask: Array) -> Array:
    """Return the sides around the true cells, as N x 2 ends of (column, row)."""
    level = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False))[:, None]
    upright = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False))[:, None]
    ends = np.concatenate([np.add(level, [(0, 0), (0, 1)]), np.add(upright, [(0, 0), (1, 0)])])
    return ends[..., ::-1].astype(float)
