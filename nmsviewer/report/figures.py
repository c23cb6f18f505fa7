"""The report's figures: curves, heat maps, and a bounded number of small crops of the images."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.evaluation import Run
from nmsviewer.io.common.images import read_image
from nmsviewer.model import Array, Dataset, ImageInfo, InputError, Notice, Outcome, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.text import format_number
from nmsviewer.present.figure import SMALL, Figure, Point, Rect, cut_region, polygon, region_around
from nmsviewer.present.looks import DOTTED, SOLID, THEMES, Look, Pen
from nmsviewer.present.sheet import Axes, border_of, within_noise
from nmsviewer.report.html import cell_text, jpeg_uri, shorten
from nmsviewer.runtime import task
from nmsviewer.tuning.grid import score_span
from nmsviewer.tuning.sweep import Sweep

WIDTH, HEIGHT = 320, 220
"""The size of the area inside the axes. On a phone, a unit is about a pixel."""
_AREA, _EM, _THEME = Rect(0, 0, WIDTH, HEIGHT), 12.5, THEMES["light"]
_PEN_OF_A, _PEN_OF_B = Pen(_THEME.second, 2, (2.2, 1.4)), Pen(_THEME.accent, 2, SOLID)
_BY_SCORE = "F1", "precision", "recall"
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_SHADES = 48
PER_ROW = 6
_SIDE, _WHOLE_SIDE = 224, 560
_LEAST_SOURCE_SIDE = 48
_MOST_BOXES = 500
_CROP_EM = 20
"""A page shows a crop at about 0.7 of its size, so its lines are drawn wider."""


class Curve(NamedTuple):
    """One model's line in a chart."""

    pen: Pen
    x: Array
    y: Array
    dot: tuple[float | None, float | None]
    """Where the settings in force lie. It is drawn if both its coordinates are defined."""


class Chart(NamedTuple):
    """Curves over one pair of axes, with x over `span` and y from 0 to 1."""

    x_title: str
    y_title: str
    span: Point
    curves: list[Curve]

    def figure(self, floor: float) -> Figure:
        """Return the chart, with a dotted line at any `floor` above 0."""
        figure, (low, high) = Figure(_THEME, _EM), self.span
        axes = Axes(figure, _AREA)
        xs = {(x - low) / (high - low): f"{x:g}" for x in _ticks(low, high)}
        axes.ticks(xs, {y: f"{y:g}" for y in _ticks(0, 1)}, self.x_title, self.y_title)
        if floor:
            figure.line(axes.points([0, 1], [floor, floor]), pen=Pen(_THEME.text, 1, DOTTED))
        for pen, x, y, _ in self.curves:
            figure.line(axes.points(np.interp(x, self.span, (0, 1)), y), pen=pen)
        for pen, *_, (dot_x, dot_y) in self.curves:
            if dot_x is not None and dot_y is not None:
                centre = axes.at(float(np.interp(dot_x, self.span, (0, 1))), dot_y)
                figure.dot(centre, _THEME.field, 0.38)
                figure.dot(centre, pen.colour)
        return figure


def curve_charts(runs: list[Run]) -> list[Chart]:
    """Return the PR curves of the models, and then their F1, precision and recall by score."""
    if not (drawn := [run for run in runs if len(run.ranked.curve())]):
        return []
    scores = np.concatenate([run.ranked.curve().scores for run in drawn])
    charts = [Chart("Recall", "Precision", (0, 1), [])]
    charts += [Chart("Score threshold", name.title(), score_span(scores), []) for name in _BY_SCORE]
    for run in drawn:
        pen, curve = _PEN_OF_B if run is runs[-1] else _PEN_OF_A, run.ranked.curve()
        metrics = run.evaluation.metrics
        score = None if run.settings.class_score else run.settings.score
        dot = metrics["recall"], metrics["precision"]
        charts[0].curves.append(Curve(pen, curve.recall, curve.precision, dot))
        for chart, name in zip(charts[1:], _BY_SCORE, strict=True):
            values = getattr(curve, name.lower())
            chart.curves.append(Curve(pen, curve.scores, values, (score, metrics[name])))
    return charts


def _ticks(low: float, high: float) -> list[float]:
    """Return up to seven round values."""
    power = 10 ** np.floor(np.log10((high - low) / 6))
    step = next(power * k for k in (1, 2, 5, 10) if (high - low) / (power * k) <= 6)
    first, last = int(np.ceil(low / step)), int(high / step + 1e-9)
    return [round(k * step, 9) for k in range(first, last + 1)]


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
            ends = border_of(near_best).reshape(-1, 2) / cells.shape[::-1]
            figure.line(*axes.points(*ends.T).reshape(-1, 2, 2), pen=Pen(_THEME.text, 1.4))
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


def _cell_ticks(values: Array) -> dict[float, str]:
    """Label the cells that have round values or, if those are few or close, evenly spaced ones."""
    cells = np.flatnonzero(np.isin(values, _ticks(0, max(values[-1], 1))))
    if len(cells) < 4 or np.diff(cells).min() * 12 < len(values):
        cells = np.arange(0, len(values), len(values) // 6 + 1)
    return {(k + 0.5) / len(values): f"{values[k]:g}" for k in cells}


@dataclass(eq=False)
class ReportCrop:
    """A part of an image with boxes on it. `fill_crops` gives it its pixels."""

    image: ImageInfo
    region: Rect
    """The part of the image, which it may overrun."""
    size: tuple[int, int]
    boxes: Figure
    caption: str
    uri: str | None = None


def error_crops(dataset: Dataset, errors: Errors, count: int = PER_ROW) -> list[ReportCrop]:
    """Return the largest misses or the highest-scoring FPs, from different images if it can."""
    areas = np.prod(errors.box[:, 2:] - errors.box[:, :2], axis=1)
    order = np.argsort(-np.where(errors.is_miss, areas, errors.score), kind="stable")
    is_repeat = np.ones(len(order), bool)
    is_repeat[np.unique(errors.image[order], return_index=True)[1]] = False
    chosen = order[np.argsort(is_repeat, kind="stable")[:count]]
    return [_error_crop(dataset, errors, k) for k in chosen]


def _error_crop(dataset: Dataset, errors: Errors, k: int) -> ReportCrop:
    is_miss, label, other = errors.is_miss[k], errors.label[k], errors.other_label[k]
    name, other_name = (shorten(dataset.classes.names[one], 40) for one in (label, other))
    score = format_number(errors.score[k]) if np.isfinite(errors.score[k]) else ""
    boxes = [(Look.FN if is_miss else Look.FP, errors.corners[k])]
    if np.isfinite(errors.suppressor[k]).all():
        boxes[:0] = (Look.KEPT, errors.suppressor[k]), (Look.SUPPRESSED, errors.other_corners[k])
    elif other >= 0:
        boxes.insert(0, (Look.CANDIDATE if is_miss else Look.TRUTH, errors.other_corners[k]))
    caption = name if is_miss else f"{name} {score}"
    if is_miss and other >= 0:
        caption += f", {'candidate' if other == label else other_name} {score}"
    elif other not in (-1, label):
        caption += f", on {other_name}"

    bounds = Rect.around(np.concatenate([corners for _, corners in boxes]))
    region = region_around(bounds, 1, _LEAST_SOURCE_SIDE)
    return _crop(dataset.images[errors.image[k]], region, _SIDE, boxes, caption)


def kept_crops(dataset: Dataset, outcome: Outcome) -> list[ReportCrop]:
    """Return the images that keep the most boxes, with the best of those."""
    counts, crops = np.diff(outcome.offsets), []
    for k in np.argsort(-counts, kind="stable")[: min(PER_ROW, np.count_nonzero(counts))]:
        image, boxes = dataset.images[k], outcome.boxes[outcome.offsets[k] : outcome.offsets[k + 1]]
        region = Rect(0, 0, *(image.size or np.maximum(boxes[:, 2:].max(axis=0), 1).tolist()))
        shapes = outcome.shapes[outcome.offsets[k] :]
        drawn = [(Look.KEPT, box) for box in shapes[: min(len(boxes), _MOST_BOXES)]]
        caption = f"{len(boxes):,} kept"
        if len(boxes) > _MOST_BOXES:
            caption = f"{len(boxes):,} kept, {_MOST_BOXES} drawn"
        crops.append(_crop(image, region, _WHOLE_SIDE, drawn, caption))
    return crops


def _crop(
    image: ImageInfo, region: Rect, side: int, boxes: list[tuple[Look, Array]], caption: str
) -> ReportCrop:
    extent = np.maximum([region.width, region.height], 1)
    scale, figure = side / extent.max(), Figure(em=_CROP_EM)
    width, height = np.maximum(np.rint(extent * scale), 1).astype(int).tolist()
    for look, box in boxes:
        pen = look.value._replace(width=max(look.value.width, 1.5))
        figure.box_on_photo((polygon(box) - region[:2]) * scale, pen, look.name.lower())
    return ReportCrop(image, region, (width, height), figure, caption)


def fill_crops(crops: list[ReportCrop]) -> list[Notice]:
    """Give the crops their pixels, reading each image once. Return warnings of any that fail."""
    by_image, notices = defaultdict[ImageInfo, list[ReportCrop]](list), []
    for crop in crops:
        by_image[crop.image].append(crop)
    for done, (image, its_crops) in enumerate(by_image.items()):
        task.report("Cropping", done, len(by_image))
        try:
            pixels = read_image(image)
        except InputError as error:
            notices.append(Notice(error.cause, True, code="unreadable_image"))
            continue
        if pixels is not None:
            whole = Image.fromarray(pixels)
            for crop in its_crops:
                crop.uri = jpeg_uri(cut_region(whole, whole.size, crop.region, crop.size))
    return notices
