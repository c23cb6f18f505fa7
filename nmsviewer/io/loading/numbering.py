"""What one side's class numbers mean: their names, and their indices in the model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nmsviewer.io.common.raw_boxes import Numbering, RawBoxes, Role, to_xyxy
from nmsviewer.model import Array, Notice
from nmsviewer.model.boxes import box_iou
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.text import join_first

Names = Mapping[int, str]
Votes = Counter[tuple[int, int]]
"""How often an object's label goes with each label of the best candidate on it."""

COCO_IDS = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_VOTING_IMAGES, _VOTING_BOXES = 40, 200
_FROM_ONE = "shifted by one, counting from 1"


class BorrowedNames(dict[int, str]):
    """The truth's names, lent to the candidates. They need not be in the model's order."""


@dataclass(frozen=True)
class ClassList:
    """The classes of the truth, of the candidates or of a file of names."""

    role: str
    used: list[int]
    names: Names
    numbering: Numbering
    model_index: Mapping[int, int] = field(default_factory=dict)
    """By label, where a list of the model's classes tells it."""
    notices: tuple[Notice, ...] = ()

    @cached_property
    def labels(self) -> list[int]:
        """The labels that are used or named, ascending."""
        return sorted({*self.used, *self.names})


def count_votes(by_role: Mapping[Role, RawBoxes], offsets: Mapping[Role, Array]) -> Votes:
    """Pair the label of each object with that of the best candidate on it, in a few images."""
    truth, det = by_role.get("truth"), by_role["candidates"]
    votes = Votes()
    if truth is None or truth.labels is None or det.labels is None or det.names:
        return votes
    both = np.flatnonzero(np.diff(offsets["truth"]) * np.diff(offsets["candidates"]))
    for image in both[:: len(both) // _VOTING_IMAGES + 1]:
        objects = np.arange(*offsets["truth"][image : image + 2])[:_VOTING_BOXES]
        rows = np.arange(*offsets["candidates"][image : image + 2])
        if det.scores is not None:
            rows = rows[np.argsort(-det.scores[rows], kind="stable")]
        rows = rows[:_VOTING_BOXES]
        boxes = to_xyxy(truth.boxes[objects], truth.fmt), to_xyxy(det.boxes[rows], det.fmt)
        covers = box_iou(*boxes) >= 0.5
        found = covers.any(axis=1)
        gt, best = truth.labels[objects[found]], det.labels[rows[covers[found].argmax(axis=1)]]
        votes.update(zip(gt.tolist(), best.tolist(), strict=True))
    return votes


def with_names(own: ClassList, names: Names, categories: Names) -> ClassList:
    """Give a list that has only numbers these names, unless its numbers are `categories`' ids."""
    if own.names or not names:
        return own
    unnamed = [label for label in own.used if label not in names]
    # Ids stay as written wherever they can, unless the names are themselves listed by id.
    as_written = categories.keys() >= set(own.used) and (bool(unnamed) or min(names) == 0)
    has_ids = own.numbering is Numbering.IDS and bool(categories)
    fitting = _numberings(own, names)
    if unnamed and not (has_ids and as_written) and len(fitting) == 1:
        why = f"The names lack class {join_first(unnamed)} of the {own.role}"
        return _renumbered(own, names, *fitting.popitem(), why)
    if has_ids and (unnamed or as_written):
        text = f"The names are not applied to the category ids of the {own.role}."
        if own.role == "candidates" and not isinstance(names, BorrowedNames):
            text += " If those are not the truth's ids, give each name its id, as in `1: cat`."
        return replace(own, notices=(Notice(text, code="names_not_applied"),))
    text = f"The class numbers of the {own.role} are indices into the names."
    notices = [Notice(text, code="class_matching")]
    if unnamed:
        text = (
            f"The names run from {min(names)} to {max(names)}, but class {join_first(unnamed)} "
            f"occurs in the {own.role}: the names may be another model's, or the ids shifted "
            "by one."
        )
        notices.append(Notice(text, warning=True, code="class_not_in_names"))
    counted = own.numbering is Numbering.INDICES or min(names) == 0
    indices = {label: label for label in (*names, *own.used)} if counted else _places(sorted(names))
    if own.numbering is Numbering.IDS and isinstance(names, BorrowedNames):
        indices = {}
    return replace(own, names=names, model_index=indices, notices=tuple(notices))


def best_numbering(
    bare: ClassList, usual: ClassList, truth: ClassList, names: Names, votes: Votes
) -> ClassList:
    """Return `usual`, unless another numbering of `bare` agrees far better with the truth.

    Ultralytics' `val` counts from 1 where its labels count from 0, and both may fit the names.
    """
    if bare.names or bare.numbering is Numbering.INDICES or not votes:
        return usual
    if not names and (
        truth.numbering is not Numbering.INDICES or bare.numbering is not Numbering.IDS
    ):
        return usual
    # YOLO labels without names are still a list of classes, of unknown length.
    names = names or truth.names or dict.fromkeys(range(min(max(bare.used), 100_000)), "")

    def agreement(det_names: Names, ids: Sequence[int] = ()) -> int:
        if not (truth.names and det_names):
            places = _places(ids)
            return sum(n for (gt, det), n in votes.items() if gt == places.get(det, det))
        return sum(
            n
            for (gt, det), n in votes.items()
            if normalise_name(truth.names.get(gt, "?")) == normalise_name(det_names.get(det, ""))
        )

    ways = _numberings(bare, names)
    merits = {how: agreement(_by_id(names, ids), ids) for how, ids in ways.items()}
    how = max(merits, key=merits.__getitem__, default="")
    if not how or not is_clearly_better(merits[how], agreement(usual.names), votes.total()):
        return usual
    why = f"The classes of the {bare.role} disagree with those of the objects under them"
    return _renumbered(bare, names, how, ways[how], why)


def counted_from_one(own: ClassList, names: Names) -> ClassList | None:
    """Return the list as Ultralytics' `val` numbers it, if nothing but that and from 0 fit."""
    ways = _numberings(own, names)
    if own.names or list(ways) != ["indices from 0", _FROM_ONE]:
        return None
    why = f"The {own.role} are as Ultralytics' val writes them, with no class 0"
    return _renumbered(own, names, _FROM_ONE, ways[_FROM_ONE], why)


def is_clearly_better(mended: int, agreed: int, total: int) -> bool:
    """Return whether `mended` of `total` objects overrule the `agreed` that match as they are."""
    return mended > 2 * agreed and mended * 2 >= total


def _numberings(own: ClassList, names: Names) -> dict[str, Sequence[int]]:
    """Return the usual ways to number these names that fit the labels."""
    ways: dict[str, Sequence[int]] = {"indices from 0": range(len(names))}
    if own.numbering is not Numbering.INDICES:
        ways[_FROM_ONE] = range(1, len(names) + 1)
    if len(names) == len(COCO_IDS):
        ways["COCO's category ids"] = COCO_IDS
    return {how: ids for how, ids in ways.items() if set(ids) >= set(own.used)}


def _renumbered(own: ClassList, names: Names, how: str, ids: Sequence[int], why: str) -> ClassList:
    text = f"{why}, so all their class numbers are taken to be {how}."
    notice = Notice(text, warning=True, code="classes_renumbered")
    named = {id: name for id, name in _by_id(names, ids).items() if name}
    return replace(own, names=named, model_index=_places(ids), notices=(notice,))


def _by_id(names: Names, ids: Sequence[int]) -> Names:
    return dict(zip(ids, map(names.__getitem__, sorted(names)), strict=True))


def _places(ids: Iterable[int]) -> dict[int, int]:
    return {id: place for place, id in enumerate(ids)}
