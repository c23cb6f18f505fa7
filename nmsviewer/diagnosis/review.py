"""What Review offers: the next image, the candidates for a click, and how sure the labels are."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Array, Dataset
from nmsviewer.model.edits import annotations_of, edits_by_image, unedited
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.scene import hulls_of
from nmsviewer.model.slices import plain_tag, selected, tag_values
from nmsviewer.model.source import Annotation
from nmsviewer.model.text import pluralize
from nmsviewer.tuning.grid import Grid, grid_counts

_TAKEN = 0.7
"""A candidate that overlaps a label by this IoU is that label's object."""
_ALIKE = 0.6
"""After one candidate, those that overlap it by this IoU are not offered."""
_OFF_CENTRE = 0.12
"""People click near an object's middle: typically off by this share of its sides."""
_HUGE, _FAINT = 4, 0.05
"""A candidate of so many times the largest label's area, and so low a score, is noise."""
_MOST_OFFERS = 8

_RESAMPLES = 400
_SETTLED = 0.02
"""More labels are no use once another sample's threshold would cost less F1 than this."""
_FEWEST_IMAGES = 3
_TOO_GOOD = 0.95
"""At this F1 the labels are little but the model's own boxes, and so cannot judge it."""
_MOST_UNITS = 200


def next_image(dataset: Dataset, by: str | None) -> int | None:
    """Return the image of `unedited(dataset)` to review next, or None if all are done.

    It is drawn at random, from the slice that has had the smallest share of its images done. The
    draw depends only on the images' names, so it goes on where an earlier review left off.
    """
    base = unedited(dataset)
    edits = edits_by_image(base, dataset.edits)
    wanted = {image.name for image in selected(base, dataset.where).images}
    pool = [k for k, image in enumerate(base.images) if image.name in wanted]
    values = tag_values(base.images, tag) if (tag := by or plain_tag(base)) else [""] * len(base)
    done = {k for k in pool if k in edits and edits[k].reviewed}
    sizes, finished = (Counter(values[k] for k in some) for some in (pool, done))

    def turn(image: int) -> tuple[float, int]:
        chance = zlib.crc32(base.images[image].name[::-1].encode(errors="replace")) * 2654435761
        return finished[values[image]] / sizes[values[image]], chance % 2**32

    return min((k for k in pool if k not in done), key=turn, default=None)


def offers_at(
    run: Run, point: tuple[float, float], labelled: Sequence[Annotation], *, rotated: bool
) -> list[Annotation]:
    """Return the candidates of one image for an object at a point, the likeliest first.

    A candidate ranks higher if it scores higher, if its centre is nearer the point, and if it is
    smaller: people click near the middle of an object.
    """
    candidates, classes = run.dataset.candidates, run.dataset.classes
    low, high = candidates.boxes[:, :2], candidates.boxes[:, 2:]
    sides = np.maximum(high - low, 1e-9)
    off = (np.array(point) - (low + high) / 2) / sides
    counts = np.isin(classes.ids, [*run.settings.only_classes] or classes.ids)
    rows = np.flatnonzero((np.abs(off) <= 0.5).all(axis=1) & counts[candidates.labels])
    objects = hulls_of([one for one in labelled if not one.ignored])
    rows = rows[box_iou(candidates.boxes[rows], objects).max(axis=1, initial=0) < _TAKEN]
    largest = np.prod(objects[:, 2:] - objects[:, :2], axis=1).max() if len(objects) else np.inf
    is_huge = sides[rows].prod(axis=1) > _HUGE * largest
    rows = rows[~(is_huge & (candidates.scores[rows] < _FAINT))]
    scores = candidates.scores[rows]
    log_scores = scores if scores.min(initial=0) < 0 else np.log(np.maximum(scores, 1e-9))
    surprise = (np.square(off[rows] / _OFF_CENTRE) / 2 + np.log(sides[rows])).sum(axis=1)
    rows = rows[np.argsort(surprise - log_scores / 2)]
    offered: list[int] = []
    while len(rows) and len(offered) < _MOST_OFFERS:
        offered.append(int(rows[0]))
        rows = rows[1:][box_iou(candidates.boxes[rows[0]], candidates.boxes[rows[1:]])[0] < _ALIKE]
    table = candidates.take(np.array(offered, int), np.array([0, len(offered)]))
    return annotations_of(table, classes, rotated=rotated)


def likely_classes(run: Run, one: Annotation, labelled: Sequence[Annotation]) -> list[str]:
    """Return the classes that an object may be of: the model's guesses there, then those in use."""
    candidates, classes = run.dataset.candidates, run.dataset.classes
    fits: Array = box_iou(hulls_of([one]), candidates.boxes)[0] > 0.5
    ids = dict.fromkeys(np.take(classes.ids, candidates.labels[fits]).tolist())
    counting = [*run.settings.only_classes] or classes.ids
    guessed = [classes.key_of(id) for id in ids if id in counting][:4]
    in_use = sorted({other.class_name for other in labelled if other.class_name})
    rest = map(classes.key_of, counting if len(counting) <= _MOST_OFFERS else ())
    return [*dict.fromkeys([*guessed, *in_use, *rest])]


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
    one_column = np.zeros(len(dataset.classes), int)
    counts = grid_counts(run, grid, unit, one_column, "Weighing the labels")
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
