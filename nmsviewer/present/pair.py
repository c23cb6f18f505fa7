"""What NMS made of two candidates, as formulas and as a plot of the decay.

The overlap that decided, and the factor of a score, come from the method itself. Only the areas
and lengths that illustrate them are worked out here.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import METHODS, PARAMETERS, Array, Candidates, Dataset, Fate, Outcome, Settings
from nmsviewer.model.geometry import box_area, polygon_area, upright_corners
from nmsviewer.model.text import format_compared, format_number, format_threshold
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import DASH_DOT, DASHED, DOTTED, SOLID, Pen
from nmsviewer.present.sheet import Axes, Formula, Sheet
from nmsviewer.suppression.prefilter import clipped_to_tiles
from nmsviewer.suppression.steps import decay_factors, overlaps_of, thresholds_of

_USUAL_CURVES = {
    "standard": ("hard", DOTTED),
    "soft-linear": ("linear", DASHED),
    "soft-gaussian": ("Gaussian", SOLID),
}
"""The methods that every plot of the decay shows, with the name and the line of each."""
_OVERLAPS = np.linspace(0, 1, 201)
_MOST_DOTS = 200


@dataclass(frozen=True, eq=False)
class Pair:
    """Two candidates of one image: `pick` came first in NMS, and was compared with `tested`."""

    image: Dataset
    settings: Settings
    outcome: Outcome
    pick: int
    tested: int

    @cached_property
    def _compared(self) -> Candidates:
        return clipped_to_tiles(self.image.candidates, self.settings)

    @property
    def boxes(self) -> Array:
        """The two xyxy boxes as NMS compared them, before any fusion: `pick`, then `tested`."""
        return self._compared.boxes[[self.pick, self.tested]].astype(float)

    @property
    def is_rotated(self) -> bool:
        """Whether rotated boxes were compared, and not upright ones."""
        return self.image.candidates.is_rotated and self.settings.overlap != "hull"

    @property
    def corners(self) -> Array:
        """The corners of the two shapes that were compared, 2 x 4 x 2."""
        corners = self.image.candidates.corners
        if corners is None or not self.is_rotated:
            return upright_corners(self.boxes)
        return corners[[self.pick, self.tested]]

    @cached_property
    def shared(self) -> float:
        """The area of the intersection."""
        if not self.is_rotated:
            return float(box_area(intersection(*self.boxes)))
        iou = self._overlap(Settings())
        return iou / (1 + iou) * float(polygon_area(self.corners).sum())

    @property
    def divisors(self) -> Array:
        """The corners of what the intersection is divided by: both shapes, or the smaller."""
        smaller = polygon_area(self.corners).argmin()
        return self.corners[[smaller]] if self.settings.overlap == "ios" else self.corners

    @property
    def whole(self) -> float:
        """The area of the union or, under IoS, of the smaller box."""
        total = float(polygon_area(self.divisors).sum())
        return total if self.settings.overlap == "ios" else total - self.shared

    @property
    def whole_name(self) -> str:
        """What `whole` is called."""
        return "smaller box" if self.settings.overlap == "ios" else "union"

    @property
    def beta(self) -> float | None:
        """DIoU's exponent, if the distance between the centres counts."""
        return self.settings.parameters.get("beta")

    @property
    def distances(self) -> tuple[str, str]:
        """DIoU's d, between the centres, and c, the diagonal of the enclosing box, as text."""
        (a, b), around = self.corners.mean(axis=1), Rect.around(self.boxes)
        return format_size(np.hypot(*(a - b))), format_size(np.hypot(around.width, around.height))

    def _overlap(self, settings: Settings) -> float:
        image = replace(self.image, candidates=self._compared)
        return float(overlaps_of(image, settings, self.pick, np.array([self.tested]))[0])

    @cached_property
    def value(self) -> float:
        """The overlap that the method compared with the threshold."""
        if self.outcome.by[self.tested] == self.pick:
            return float(self.outcome.overlap[self.tested])
        return self._overlap(self.settings)

    @cached_property
    def threshold(self) -> float:
        """The overlap past which `pick` affects `tested`; infinite if it never does."""
        tested = np.array([self.tested])
        return float(thresholds_of(self.image, self.settings, self.pick, tested)[0])

    @property
    def decays(self) -> bool:
        """Whether each pick lowers the scores of others, as in Soft-NMS."""
        method = METHODS[self.settings.method]
        return method.decays and method.iterative

    def _factors(self, overlaps: Array) -> Array:
        """Return what a score is multiplied by, at overlaps that are past their threshold."""
        if not self.decays:
            return np.zeros(len(overlaps))
        return decay_factors(self.settings.method, self.settings.parameters | {"iou": 0}, overlaps)

    @cached_property
    def factor(self) -> float:
        """What `pick` multiplied the score of `tested` by: 0 if it removed the box."""
        return float(self._factors(np.array([self.value]))[0]) if self.value > self.threshold else 1

    @cached_property
    def dots(self) -> Array:
        """The overlap and the factor, N x 2, of the boxes whose scores `pick` lowered most."""
        lowered = (self.outcome.by == self.pick) & ~self.outcome.in_tile
        overlaps = self.outcome.overlap[lowered][:_MOST_DOTS].astype(float)
        return np.column_stack([overlaps, self._factors(overlaps)])

    @cached_property
    def curves(self) -> dict[str, Array]:
        """By method, the factor at each of `_OVERLAPS`: for the usual ones and any in force."""
        parameters = {name: getattr(self.settings, name) for name in PARAMETERS}
        if "iou" in self.settings.parameters and np.isfinite(self.threshold):
            parameters["iou"] = self.threshold
        methods = [*_USUAL_CURVES, self.settings.method] if self.decays else _USUAL_CURVES
        return {method: _curve(method, **parameters) for method in methods}

    def verdict(self) -> str:
        """Return what the pick did to the other box, as in "dog 0.92 removes dog 0.78"."""
        candidates, outcome = self.image.candidates, self.outcome
        pick, tested = (
            f"{self.image.classes.names[candidates.labels[k]]} {candidates.scores[k]:.2f}"
            for k in (self.pick, self.tested)
        )
        if outcome.by[self.tested] != self.pick:
            return f"{pick} spares {tested}"
        if self.tested in outcome.keep:
            return f"{pick} lowers {tested} to {outcome.scores[outcome.keep == self.tested][0]:.2f}"
        if outcome.fate[self.tested] == Fate.FUSED:
            return f"{pick} takes in {tested}"
        return f"{pick} removes {tested}"

    def ratio(self, result: str = "") -> Formula:
        """Return the formula of IoU or IoS. It ends in `result`, or else in its own value."""
        numbers = f"{format_size(self.shared)} / {format_size(self.whole)}"
        filled = f"{numbers} = {result or self._plain()}"
        return self.settings.plain_overlap_name, f"intersection / {self.whole_name}", filled

    def formulas(self) -> list[Formula]:
        """Return the steps from the two boxes to the overlap that decided, and to any factor."""
        settings, name = self.settings, self.settings.plain_overlap_name
        if settings.overlap == "probiou":
            terms = _bhattacharyya(self.corners)
            total, parts = f"{sum(terms):.3f}", " + ".join(f"{term:.3f}" for term in terms)
            steps = [
                ("B", "Bhattacharyya distance: centres + shapes", f"{parts} = {total}"),
                ("ProbIoU", "1 − √(1 − exp(−B))", f"1 − √(1 − exp(−{total})) = {self._test()}"),
            ]
        elif self.beta:
            penalty = "{}² / {}²" if self.beta == 1 else f"({{}}² / {{}}²)^{self.beta:g}"
            filled = f"{self._plain()} − {penalty.format(*self.distances)} = {self._test()}"
            formula = f"{name} − {penalty.format('d', 'c')}"
            steps = [self.ratio(), (settings.overlap_name, formula, filled)]
        else:
            steps = [self.ratio(self._test())]
        if self.decays and self.value > self.threshold:
            decay, parameters = METHODS[settings.method].decay, settings.parameters
            formula = decay.format(overlap=name, **{key: key for key in parameters})
            values = {key: f"{value:g}" for key, value in parameters.items()}
            filled = decay.format(overlap=format_number(self.value), **values)
            steps.append(("factor", formula, f"{filled} = {format_number(self.factor)}"))
        return steps

    def _plain(self) -> str:
        return format_number(self.shared / (self.whole or 1))

    def _test(self) -> str:
        """Return the overlap beside any threshold, as in "0.65 > 0.50"."""
        value, threshold = self.value, self.threshold
        if np.isinf(threshold) or "iou" not in self.settings.parameters:
            return format_number(value)
        sign = ">" if value > threshold else "≤"
        return f"{format_compared(value, threshold)} {sign} {format_threshold(threshold)}"


@lru_cache(maxsize=8)
def _curve(method: str, **parameters: float) -> Array:
    return decay_factors(method, parameters, _OVERLAPS)


def pair_of(run: Run, one: int, other: int) -> Pair | None:
    """Return two candidates as a pair, or None if the method compared other shapes than theirs."""
    image, settings, outcome = run.dataset, run.settings, run.outcome
    if min(one, other) < 0:
        return None
    if outcome.by[one] == other:
        one, other = other, one
    affected = outcome.by[other] == one
    if affected and outcome.in_tile[other]:  # within a tile, NMS is standard whatever the method
        return Pair(image, Settings(iou=settings.tile_iou or 0), outcome, one, other)
    if METHODS[settings.method].fuses and not METHODS[settings.method].iterative:
        return None
    if not affected:
        # Kept boxes stand in the order of their picks, which under decay is not that of scores.
        kept = outcome.keep[np.isin(outcome.keep, (one, other))]
        if (kept[0] if len(kept) else min(one, other)) == other:
            one, other = other, one
    return Pair(image, settings, outcome, one, other)


def partner_of(run: Run, subject: int) -> int:
    """Return the candidate that best explains the fate of `subject` in a run of one image, or -1.

    That is the box that removed it or lowered its score. For a false positive on an object, it is
    the box that found the object. For any other kept box, it is the `closest_call`.
    """
    outcome = run.outcome
    if outcome.by[subject] >= 0:
        return int(outcome.by[subject])
    if (gt := object_under(run, subject)) >= 0:
        finder = run.matches.found_by[gt]
        return int(outcome.keep[finder]) if finder >= 0 else -1
    return closest_call(run.dataset, run.settings, outcome, subject)


def object_under(run: Run, candidate: int) -> int:
    """Return the object that a false positive lies on, or -1."""
    if not run.dataset.truth:
        return -1
    is_false = (run.outcome.keep == candidate) & (run.matches.status == MatchStatus.FP)
    return int(run.diagnosis.fp_object[is_false][0]) if is_false.any() else -1


def closest_call(image: Dataset, settings: Settings, outcome: Outcome, kept: int) -> int:
    """Return the box that a `kept` one came nearest to removing or sparing, or -1."""
    if kept not in outcome.keep:
        return -1
    image = replace(image, candidates=clipped_to_tiles(image.candidates, settings))
    removed = np.flatnonzero((outcome.by == kept) & ~outcome.in_tile)
    others = np.union1d(outcome.keep[outcome.keep != kept], removed)
    thresholds = thresholds_of(image, settings, kept, others)
    touch = overlaps_of(image, Settings(overlap=settings.overlap), kept, others) > 0
    meet = touch & (np.isfinite(thresholds) | (settings.method == "none"))
    # Without a threshold to be near, the largest overlap matters most.
    target = thresholds if "iou" in settings.parameters else 1
    distances = np.where(meet, np.abs(overlaps_of(image, settings, kept, others) - target), np.inf)
    return int(others[distances.argmin()]) if meet.any() else -1


def plot_decay(sheet: Sheet, area: Rect, pair: Pair) -> None:
    """Plot each method's factor against the overlap, with a dot for each box that was affected."""
    theme, axes = sheet.theme, Axes(sheet, area.inset(2.2, 0.5, 7, 2.6))
    quarters = (0, 0.25, 0.5, 0.75, 1) if axes.area.width > 10 else (0, 0.5, 1)
    xs, ys = ({tick: f"{tick:g}" for tick in ticks} for ticks in (quarters, (0, 0.5, 1)))
    axes.ticks(xs, ys, pair.settings.overlap_name)
    in_force, overlap = pair.settings.method if pair.decays else "standard", max(pair.value, 0)
    for row, (method, factors) in enumerate(pair.curves.items()):
        name, dashes = _USUAL_CURVES.get(method, (METHODS[method].title, DASH_DOT))
        active = method == in_force
        pen = Pen(theme.accent, 3, dashes) if active else Pen(theme.muted, 1.5, dashes)
        sheet.line(axes.points(_OVERLAPS, factors), pen=pen)
        sheet.key((axes.area.right + 0.5, axes.area.top + 0.6 + 1.4 * row), name, pen, bold=active)
        own = factors[np.searchsorted(_OVERLAPS[:-1], overlap)]
        sheet.dot(axes.at(overlap, own), theme.second, 0.3, ring=True)
    for dot in pair.dots.tolist():
        sheet.dot(axes.at(*dot), theme.text, 0.18)
    sheet.dot(axes.at(overlap, pair.factor), theme.second, 0.4)


def format_size(size: float) -> str:
    """Return a length or an area, to three digits or more."""
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"


def intersection(a: Array, b: Array) -> Array:
    """Return the xyxy box that `a` and `b` share, with no area if they are apart."""
    low = np.maximum(a[..., :2], b[..., :2])
    return np.concatenate([low, np.maximum(low, np.minimum(a[..., 2:], b[..., 2:]))], axis=-1)


def gaussians(corners: Array) -> tuple[Array, Array]:
    """Return the mean, N x 2, and the covariance, N x 2 x 2, of a point in each rectangle."""
    means = corners.mean(axis=1)
    spokes = corners - means[:, None]
    return means, spokes.transpose(0, 2, 1) @ spokes / 12


def _bhattacharyya(corners: Array) -> tuple[float, float]:
    """Return the terms of the distance between two boxes' Gaussians: of centres, and of shapes."""
    means, covariances = gaussians(corners)
    own, mean = np.linalg.det(covariances), covariances.mean(axis=0)
    if own.min() <= 0 or np.linalg.det(mean) <= 0:
        return 0, np.inf
    apart = means[0] - means[1]
    of_shapes = np.log(np.linalg.det(mean) / np.sqrt(own.prod())) / 2
    return float(apart @ np.linalg.solve(mean, apart) / 8), max(float(of_shapes), 0)
