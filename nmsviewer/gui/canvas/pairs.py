"""The arithmetic of NMS on a pair of candidates: their overlap, and what it does to a score."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nmsviewer.gui.render.shapes import area_of, has_corners, shapes, shared_polygon, upright
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.model import METHODS, Array, Candidates, Settings
from nmsviewer.model.geometry import box_area, upright_corners
from nmsviewer.model.text import format_compared, format_number, format_threshold
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.prefilter import clipped_to_tiles
from nmsviewer.suppression.shapes import overlaps_with


class Overlap(NamedTuple):
    """The terms of an overlap, in image pixels."""

    shared: Array
    """The area of the intersection."""
    whole: Array
    """The area of the union or, under IoS, of the smaller box."""
    plain: Array
    """IoU or IoS."""
    d: Array
    """The distance between the centres."""
    c: Array
    """The diagonal of the enclosing box."""
    value: Array
    """What the method compares: `plain`, less DIoU's penalty."""


def measure(a: Array, b: Array, settings: Settings) -> Overlap:
    """Return the overlap of an xyxy box `a` with `b`, which is one box or N x 4."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    low, high = np.minimum(a, b), np.maximum(a, b)
    shared = (low[..., 2:] - high[..., :2]).clip(min=0).prod(axis=-1)
    areas = box_area(a), box_area(b)
    whole = np.minimum(*areas) if settings.overlap == "ios" else areas[0] + areas[1] - shared
    d = np.linalg.norm((a - b)[..., :2] + (a - b)[..., 2:], axis=-1) / 2
    c = np.linalg.norm(high[..., 2:] - low[..., :2], axis=-1)
    plain = shared / np.where(whole > 0, whole, 1)
    beta = settings.parameters.get("beta")
    penalty = (d / np.where(c > 0, c, 1)) ** (2 * beta) if beta else 0
    return Overlap(shared, whole, plain, d, c, plain - penalty)


def measure_shapes(a: Array, b: Array, settings: Settings) -> Overlap:
    """Return the overlap of two shapes of one kind, as `settings` measure it."""
    terms = measure(upright(a)[0], upright(b)[0], settings)
    if has_corners(a) and settings.overlap != "hull":
        areas = np.array([area_of(a), area_of(b)])
        shared = np.minimum(area_of(shared_polygon(a, b)), areas.min())
        whole = areas.min() if settings.overlap == "ios" else areas.sum() - shared
        plain = shared / (whole or 1)
        terms = terms._replace(shared=shared, whole=whole, plain=plain, value=plain)
    if settings.overlap == "probiou":
        corners = np.stack([a, b]) if has_corners(a) else upright_corners(np.stack([a, b]))
        return terms._replace(value=1 - np.sqrt(1 - np.exp(-np.sum(bhattacharyya(corners)))))
    return terms


def gaussians(corners: Array) -> tuple[Array, Array]:
    """Return the mean, N x 2, and the covariance, N x 2 x 2, of a point in each rectangle."""
    means = corners.mean(axis=1)
    spokes = corners - means[:, None]
    return means, spokes.transpose(0, 2, 1) @ spokes / 12


def bhattacharyya(corners: Array) -> tuple[float, float]:
    """Return the terms of the distance between two boxes' Gaussians: of centres, and of shapes."""
    means, covariances = gaussians(corners)
    own, mean = np.linalg.det(covariances), covariances.mean(axis=0)
    if own.min() <= 0 or np.linalg.det(mean) <= 0:
        return 0, np.inf
    apart = means[0] - means[1]
    of_shapes = np.log(np.linalg.det(mean) / np.sqrt(own.prod())) / 2
    return float(apart @ np.linalg.solve(mean, apart) / 8), max(float(of_shapes), 0)


def decay_curves(overlaps: Array, threshold: float, sigma: float) -> dict[str, Array]:
    """Return the factor of a score at each overlap, under hard NMS and both kinds of Soft-NMS."""
    return {
        "hard": np.where(overlaps > threshold, 0.0, 1.0),
        "linear": np.where(overlaps > threshold, 1.0 - overlaps, 1.0),
        "Gaussian": np.exp(-np.square(overlaps) / sigma),
    }


@dataclass(frozen=True, eq=False)
class Pair:
    """The selected candidate and one `other`, of which `pick` came first in NMS."""

    result: ImageResult
    subject: int
    other: int
    pick: int

    @property
    def tested(self) -> int:
        """The one that `pick` was compared with."""
        return self.subject + self.other - self.pick

    @property
    def boxes(self) -> Array:
        """The two boxes as NMS compared them, before any fusion: `pick`, then `tested`."""
        return _compared(self.result).boxes[[self.pick, self.tested]].astype(float)

    @property
    def is_rotated(self) -> bool:
        """Whether rotated boxes were compared, and not upright ones."""
        return self.result.dataset.candidates.is_rotated and self.result.settings.overlap != "hull"

    @property
    def corners(self) -> Array:
        """The corners of the two shapes that were compared, 2 x 4 x 2."""
        corners = self.result.dataset.candidates.corners
        if corners is None or not self.is_rotated:
            return upright_corners(self.boxes)
        return corners[[self.pick, self.tested]]

    @property
    def overlap(self) -> Overlap:
        """The terms of their overlap."""
        boxes = shapes(_compared(self.result))[[self.pick, self.tested]]
        return measure_shapes(boxes[0], boxes[1], self.result.settings)

    @property
    def value(self) -> float:
        """What was compared with the threshold: the outcome's own number, where it has one."""
        outcome = self.result.outcome
        recorded = outcome.by[self.tested] == self.pick
        return float(outcome.overlap[self.tested] if recorded else np.float32(self.overlap.value))

    @property
    def threshold(self) -> float:
        """The overlap past which `pick` affects `tested`; infinite if it never does."""
        return float(_thresholds(self.result, self.pick, np.array([self.tested]))[0])

    @property
    def curve(self) -> str | None:
        """The name of the decay curve in force, under Soft-NMS."""
        method = METHODS[self.result.settings.method]
        if not (method.decays and method.iterative):
            return None
        return "Gaussian" if "sigma" in method.parameters else "linear"

    def factors(self, overlaps: Array) -> Array:
        """Return what Soft-NMS multiplies a score by, at overlaps that passed their threshold."""
        return decay_curves(overlaps, -np.inf, self.result.settings.sigma)[self.curve or "hard"]

    @property
    def factor(self) -> float:
        """What `pick` multiplied the score of `tested` by."""
        return float(self.factors(np.array(self.value))) if self.value > self.threshold else 1.0

    def dots(self) -> Array:
        """Return the overlap and factor, N x 2, of each box whose score `pick` lowered most."""
        outcome = self.result.outcome
        overlaps = outcome.overlap[(outcome.by == self.pick) & ~outcome.in_tile].astype(float)
        return np.column_stack([overlaps, self.factors(overlaps)])

    def plain_formula(self) -> tuple[str, str, str]:
        """Return the name, the formula and the numbers of IoU or IoS, with no threshold."""
        settings, terms = self.result.settings, self.overlap
        whole = "smaller box" if settings.overlap == "ios" else "union"
        ratio = f"{format_size(terms.shared)} / {format_size(terms.whole)}"
        filled = f"{ratio} = {format_number(float(terms.plain))}"
        return settings.plain_overlap_name, f"intersection / {whole}", filled

    def formulas(self) -> list[tuple[str, str, str]]:
        """Return each step as a name, its formula, and the formula with the numbers filled in."""
        settings, terms = self.result.settings, self.overlap
        name, formula, filled = self.plain_formula()
        ratio, _, plain = filled.partition(" = ")
        beta = settings.parameters.get("beta")
        steps = [(name, formula, f"{ratio} = {plain if beta else self._test()}")]
        if settings.overlap == "probiou":
            steps = self._probiou_steps()
        if beta:
            penalty = "{}² / {}²" if beta == 1 else f"({{}}² / {{}}²)^{beta:g}"
            filled = f"{plain} − {penalty.format(format_size(terms.d), format_size(terms.c))}"
            formula = f"{name} − {penalty.format('d', 'c')}"
            steps += [(settings.overlap_name, formula, f"{filled} = {self._test()}")]
        if self.curve and self.value > self.threshold:
            decay = METHODS[settings.method].decay
            filled = decay.format(overlap=format_number(self.value), sigma=f"{settings.sigma:g}")
            formula = decay.format(overlap=name, sigma="sigma")
            steps += [("factor", formula, f"{filled} = {format_number(self.factor)}")]
        return steps

    def _probiou_steps(self) -> list[tuple[str, str, str]]:
        terms = bhattacharyya(self.corners)
        total, parts = f"{sum(terms):.3f}", " + ".join(f"{term:.3f}" for term in terms)
        return [
            ("B", "Bhattacharyya distance: centres + shapes", f"{parts} = {total}"),
            ("ProbIoU", "1 − √(1 − exp(−B))", f"1 − √(1 − exp(−{total})) = {self._test()}"),
        ]

    def _test(self) -> str:
        value, threshold = self.value, self.threshold
        if np.isinf(threshold) or "iou" not in self.result.settings.parameters:
            return format_number(value)
        sign = ">" if value > threshold else "≤"
        return f"{format_compared(value, threshold)} {sign} {format_threshold(threshold)}"


def format_size(size: Array) -> str:
    """Return a length or an area, to three digits or more."""
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"


def pair_of(result: ImageResult, subject: int, other: int) -> Pair | None:
    """Return two candidates as a pair, unless the method compared other shapes than theirs."""
    method, by = METHODS[result.settings.method], result.outcome.by
    if other < 0:
        return None
    for pick, tested in ((other, subject), (subject, other)):
        if by[tested] == pick and result.outcome.in_tile[tested]:
            within = Settings(iou=result.settings.tile_iou or 0)  # whatever the method is
            return Pair(replace(result, settings=within), subject, other, pick)
    if method.fuses and not method.iterative:
        return None
    if by[subject] == other or by[other] == subject:
        return Pair(result, subject, other, other if by[subject] == other else subject)
    # Kept boxes stand in the order of their picks, which under decay is not that of their scores.
    first = result.outcome.keep[np.isin(result.outcome.keep, (subject, other))]
    return Pair(result, subject, other, int(first[0]) if len(first) else min(subject, other))


def closest_call(result: ImageResult, subject: int) -> int:
    """Return the box that a kept `subject` came nearest to removing or sparing, or -1."""
    outcome, candidates = result.outcome, _compared(result)
    if result.position_of(subject) is None:
        return -1
    removed = np.flatnonzero((outcome.by == subject) & ~outcome.in_tile)
    others = np.union1d(outcome.keep[outcome.keep != subject], removed)
    overlaps = measure(candidates.boxes[subject], candidates.boxes[others], result.settings)
    touch = overlaps.shared > 0
    if candidates.is_rotated or result.settings.overlap == "probiou":
        params = kernel_params(result.dataset, result.settings)
        values = overlaps_with(candidates, params, subject, others)
        overlaps, touch = overlaps._replace(value=np.nan_to_num(values)), values > 0
    thresholds = _thresholds(result, subject, others)
    # Without a threshold to be near, the largest overlap matters most.
    target = thresholds if "iou" in result.settings.parameters else 1
    meet = touch & (np.isfinite(thresholds) | (result.settings.method == "none"))
    distances = np.where(meet, np.abs(overlaps.value - target), np.inf)
    return int(others[distances.argmin()]) if meet.any() else -1


def _compared(result: ImageResult) -> Candidates:
    """Return the candidates as the method saw them: after NMS in tiles, clipped to their tile."""
    return clipped_to_tiles(result.dataset.candidates, result.settings)


def _thresholds(result: ImageResult, pick: int, tested: Array) -> Array:
    """Return the overlap past which `pick` affects each of `tested`; infinite for never."""
    if not METHODS[result.settings.method].run:
        return np.full(len(tested), np.inf)
    params, labels = (
        kernel_params(result.dataset, result.settings),
        result.dataset.candidates.labels,
    )
    across = np.inf if params.apart else params.cross_iou
    same = params.group[labels[tested]] == params.group[labels[pick]]
    return np.where(same, params.iou[labels[tested]], across)
