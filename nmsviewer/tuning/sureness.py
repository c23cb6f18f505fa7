"""How sure the best score threshold is on the labels so far, and whether more would change it."""

from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Array
from nmsviewer.model.text import pluralize
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.grid_runs import grid_counts

_RESAMPLES = 400
_SETTLED = 0.02
"""More labels are no use once another sample's threshold would cost less F1 than this."""
_FEWEST_IMAGES = 3
_TOO_GOOD = 0.95
"""At this F1 the labels are little but the model's own boxes, and so cannot judge it."""
_MOST_UNITS = 200


class Sureness(NamedTuple):
    """The best score threshold for F1, and how other samples like this one would choose."""

    images: int
    objects: int
    score: float
    low: float
    high: float
    """Eight in ten other samples would choose a score between `low` and `high`."""
    loss: float
    """Nine in ten would choose one that loses no more F1 than this, on these images."""
    f1: float

    @property
    def is_settled(self) -> bool:
        return self.loss < _SETTLED and self.images >= _FEWEST_IMAGES and self.f1 < _TOO_GOOD

    def __str__(self) -> str:
        basis = f"{pluralize(self.objects, 'object')} in {pluralize(self.images, 'image')}"
        best = f"On {basis}, F1 is best at a score of {self.score:g}."
        if self.f1 >= _TOO_GOOD:
            return f"The {basis} are nearly the model's own boxes. Look again for what it missed."
        if self.images < _FEWEST_IMAGES:
            return f"{best} It takes {_FEWEST_IMAGES} images to tell how sure that is."
        found = (
            f"{best} Other samples would choose {self.low:g} to {self.high:g}, and lose up to "
            f"{self.loss:.3f} of F1."
        )
        if self.is_settled:
            return f"{found} More labels would hardly change that."
        # The loss falls about as the labels grow, since F1 is flat at its peak.
        needed = max(round(self.images * self.loss / _SETTLED), self.images + 1)
        return f"{found} About {needed:,} images in all should settle it."


def sureness(run: Run) -> Sureness | None:
    """Return how sure the score is, at the best NMS IoU. None if no object can be found yet.

    Images are resampled and then the boxes within them, since a few images say too little alone.
    """
    dataset, objects = run.dataset, run.truth.objects_by_image
    grid, unit = Grid.fine(dataset, run.settings), np.arange(len(dataset)) % _MOST_UNITS
    counts = grid_counts(
        run, grid, unit, np.zeros(len(dataset.classes), int), "Weighing the labels"
    )
    counts = counts[:, :, 0].reshape(len(counts), 2, len(grid.values), -1)
    f1 = _f1(counts.sum(axis=0), objects.sum())
    if not f1.any():
        return None
    row, best = np.unravel_index(f1.argmax(), f1.shape)
    counts, random = counts[:, :, row], np.random.default_rng(0)
    # What each step of the score adds, from the top down, is independent of the other steps.
    steps = np.diff(counts[..., ::-1], prepend=0).clip(0)
    never_found = np.bincount(unit, objects) - steps[:, 0].sum(axis=1)
    weights = random.multinomial(len(steps), np.full(len(steps), 1 / len(steps)), _RESAMPLES)
    drawn = random.poisson(np.tensordot(weights, steps, 1)).cumsum(axis=2)[..., ::-1]
    totals = drawn[:, 0, :1] + random.poisson(weights @ never_found.clip(0))[:, None]
    chosen = _f1(np.moveaxis(drawn, 1, 0), totals).argmax(axis=1)
    low, high = np.quantile(grid.scores[chosen], [0.1, 0.9], method="nearest").tolist()
    score = float(grid.scores[best])
    loss = float(np.quantile(f1[row, best] - f1[row, chosen], 0.9))
    return Sureness(len(dataset), int(objects.sum()), score, low, high, loss, float(f1.max()))


def _f1(counts: Array, objects: Array) -> Array:
    f1: Array = 2 * counts[0] / np.maximum(counts[0] + counts[1] + objects, 1)
    return f1
