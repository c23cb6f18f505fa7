"""What Review offers: the next image to label, and the candidates for an object that was missed."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Array, Dataset
from nmsviewer.model.edits import annotations_of, edits_by_image, unedited
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.scene import hulls_of
from nmsviewer.model.slices import plain_tag, selected, tag_values
from nmsviewer.model.source import Annotation

_TAKEN = 0.7
"""A candidate that overlaps a label by this IoU is that label's object."""
_ALIKE = 0.6
"""After one candidate, those that overlap it by this IoU are not offered."""
_OFF_CENTRE = 0.12
"""People click near an object's middle: typically off by this share of its sides."""
_HUGE, _FAINT = 4, 0.05
"""A candidate of so many times the largest label's area, and so low a score, is noise."""
_MOST_OFFERS = 8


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

    A candidate is the likelier, the higher it scores, and the likelier a click on its middle is to
    land on the point: so the nearer its centre and the smaller it is.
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
