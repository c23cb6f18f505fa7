"""What one side's class numbers mean: the ways to read them, and the one that the boxes prove."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nmsviewer.io.common.raw_boxes import NO_LABEL, LabelKind, Sides
from nmsviewer.io.loading.corrections import spread
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.geometry import box_iou

_COMMA = re.compile(r",\s+")
COCO_IDS = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
COCO_NAMES = _COMMA.split(
    """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
    fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant,
    bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard,
    sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle,
    wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot,
    hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop,
    mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock,
    vase, scissors, teddy bear, hair drier, toothbrush"""
)
VOC_NAMES = _COMMA.split(
    """aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog, horse,
    motorbike, person, pottedplant, sheep, sofa, train, tvmonitor"""
)

_IN_COCO = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_SYNONYMS = _IN_COCO | {coco: voc for voc, coco in _IN_COCO.items()}
"""From either list's name for a class to the other's, where more than spaces differ."""


Names = Mapping[int, str]
_Onto = Mapping[int, int]
Votes = Counter[tuple[int, int]]
"""How often the best candidate on an object has each label: by (candidate's, object's)."""

_VOTING_BOXES, _VOTING_CLASSES, _IMAGES_OF_A_CLASS = 200, 100, 4
_PROOF = 5
"""So many objects overrule the usual way to read the numbers."""


class BorrowedNames(dict[int, str]):
    """The truth's names, lent to the candidates. They need not be in the model's order."""


@dataclass(frozen=True)
class SideClasses:
    """The classes of one side, as they are understood."""

    used: list[int]
    names: Names
    numbering: LabelKind
    model_index: Mapping[int, int] = field(default_factory=dict)
    """The model's index for each label, where the numbers or a list of its classes tell it."""
    onto: Mapping[int, int] = field(default_factory=dict)
    """The other side's label for each label that pairs with one."""
    fits: bool = True
    """Whether this way to read the numbers accounts for every label that is used."""
    correction: str = ""
    """How the numbers are read, in words, unless that is as their format means them."""

    @cached_property
    def labels(self) -> list[int]:
        """The labels that are used or named, ascending."""
        return sorted({*self.used, *self.names})


NO_CLASSES = SideClasses([], {}, LabelKind.NAMES)


def count_votes(sides: Sides, images: int) -> Votes:
    """Pair the label of each object with that of the best candidate on it, in a few images."""
    truth, det = sides.get("truth"), sides["candidates"]
    votes = Votes()
    if truth is None or det.labels is None:
        return votes
    offsets = {role: raw.offsets(images) for role, raw in sides.items()}
    labels = np.zeros(len(truth), int) if truth.labels is None else truth.labels
    both = np.flatnonzero(np.diff(offsets["truth"]) * np.diff(offsets["candidates"]))
    owners, is_crowd = truth.owners, truth.flagged("crowd")
    # An even spread of images, and a few that hold each class, so that rare ones vote.
    shown = np.where(np.isin(owners, both), labels, NO_LABEL)
    classes = np.setdiff1d(shown, NO_LABEL)[:_VOTING_CLASSES]
    of_classes = (np.unique(owners[shown == label])[:_IMAGES_OF_A_CLASS] for label in classes)
    for image in np.unique(np.concatenate([spread(both), *of_classes])):
        objects = np.arange(*offsets["truth"][image : image + 2])[:_VOTING_BOXES]
        objects = objects[~is_crowd[objects]]
        rows = np.arange(*offsets["candidates"][image : image + 2])
        if det.scores is not None:
            rows = rows[np.argsort(-det.scores[rows], kind="stable")]
        rows = rows[:_VOTING_BOXES]
        covers = box_iou(truth.take(objects).xyxy, det.take(rows).xyxy) >= 0.5
        found = covers.any(axis=1)
        best = det.labels[rows[covers[found].argmax(axis=1)]]
        votes.update(zip(best.tolist(), labels[objects[found]].tolist(), strict=True))
    return votes


def by_name(own: SideClasses, other: SideClasses) -> SideClasses:
    """Return `own` with its labels paired by their names, or by COCO's and VOC's for them."""
    # Of two with one name, the one with objects is meant: Roboflow adds an empty category 0.
    used = set(other.used)
    order = sorted(other.names, key=lambda id: (id in used, -id))
    exact = {other.names[id]: id for id in order}
    loose = {normalise_name(other.names[id]): id for id in order}
    spellings, plain = Counter(own.names.values()), set(map(normalise_name, own.names.values()))
    loose = {a: loose[b] for a, b in _SYNONYMS.items() if b in loose and b not in plain} | loose
    onto = {}
    for label in own.labels:
        name = own.names.get(label)
        is_own_id = own.numbering is not LabelKind.NAMES and label in used
        if name == other.names.get(label) and (not name or spellings[name] > 1 or is_own_id):
            onto[label] = label
        elif name and normalise_name(name) in loose:
            onto[label] = exact.get(name, loose[normalise_name(name)])
    return replace(own, onto=onto)


def read_numbers(
    own: SideClasses, listed: Names, other: SideClasses, votes: Votes, from_val: bool = False
) -> SideClasses:
    """Return a side that has only numbers, named by any `listed` names and paired with `other`.

    The numbers are read in the usual way, unless the `votes`, by (own label, other's), prove
    another. `from_val` says that Ultralytics' `val` wrote them, which counts from 1.
    """
    expected = list(_listed_ways(own, listed, other, from_val and not votes))
    unlisted = list(_unlisted_ways(own, other, from_val))
    expected = expected or [way for way in unlisted if not way.correction]
    usual = next((way for way in expected if way.fits), expected[0])
    ways = [usual, *(way for way in (*expected, *unlisted) if way.onto != usual.onto)]
    best = max(ways, key=lambda way: (_agreeing(way, votes).total(), way.fits))
    if best is not usual and _overrules(best, usual, votes, other):
        usual = replace(best, correction=best.correction or "class numbers paired by the boxes")
    # A class with no candidates has no index, if a way that fits as well would give it another.
    alike = [way for way in ways if way.fits and way.model_index and _same_on_used(way, usual)]
    doubtful = {k for way in alike for k in usual.onto if way.onto.get(k) != usual.onto[k]}
    known = {k: i for k, i in usual.model_index.items() if usual.names or k not in doubtful}
    return replace(usual, model_index=known)


def _agreeing(way: SideClasses, votes: Votes) -> Votes:
    return Votes({pair: n for pair, n in votes.items() if way.onto.get(pair[0]) == pair[1]})


def _same_on_used(a: SideClasses, b: SideClasses) -> bool:
    return all(a.onto.get(label) == b.onto.get(label) for label in a.used)


def _overrules(way: SideClasses, usual: SideClasses, votes: Votes, other: SideClasses) -> bool:
    """Return whether the boxes prove `way`, with which at least as many agree as with `usual`."""
    agreeing, usually = _agreeing(way, votes), _agreeing(usual, votes)
    paired = set(way.onto.values())
    if not agreeing or agreeing.total() * 2 < sum(n for (_, k), n in votes.items() if k in paired):
        return False
    if way.fits and not usual.fits:
        return True
    won, lost = (agreeing - usually).total(), (usually - agreeing).total()
    if len(agreeing) == 1:  # a model that takes sheep for cows has not shifted its numbers
        return won >= _PROOF and set(other.used).isdisjoint(map(usual.onto.get, usual.used))
    return won > 2 * lost and won >= min(_PROOF, votes.total())


def _listed_ways(
    own: SideClasses, listed: Names, other: SideClasses, from_one: bool
) -> Iterator[SideClasses]:
    """Yield the ways to give numbers the names that were listed for them, the likeliest first."""
    if not listed:
        return
    keys = sorted(listed)
    tells_indices = own.numbering is not LabelKind.IDS or not isinstance(listed, BorrowedNames)

    def way(labels: Sequence[int], correction: str = "") -> SideClasses:
        names = {label: listed[key] for label, key in zip(labels, keys, strict=True)}
        indices = _places(labels) if tells_indices or from_one else {}
        if not correction and (own.numbering is LabelKind.INDICES or keys[0] == 0):
            indices = _themselves([*labels, *own.used]) if tells_indices else {}
        fits = names.keys() >= set(own.used)
        named = replace(own, names=names, model_index=indices, fits=fits, correction=correction)
        return by_name(named, other)

    has_ids = own.numbering is LabelKind.IDS and other.numbering is not LabelKind.NAMES
    as_listed = way(keys)
    written = [_as_written(own, other)] if has_ids and other.names else []
    written = [one for one in written if not _same_on_used(one, as_listed)]
    counted = way(range(1, len(keys) + 1), "class numbers counted from 1")
    if from_one and counted.fits and len(keys) != len(COCO_IDS):
        yield counted
    # Category ids stay as written wherever they can, unless the names are listed by id.
    yield from (*written, as_listed) if keys[0] == 0 else (as_listed, *written)
    yield way(range(len(keys)), "class numbers counted from 0")
    if own.numbering is not LabelKind.INDICES:
        yield counted
    if len(keys) == len(COCO_IDS):
        yield way(COCO_IDS, "class numbers read as COCO's category ids")


def _unlisted_ways(own: SideClasses, other: SideClasses, from_val: bool) -> Iterator[SideClasses]:
    """Yield the ways to pair bare numbers with the other side's classes, the likeliest first."""

    def way(onto: _Onto, correction: str = "", are_indices: bool = False) -> SideClasses:
        indices = _themselves([*onto, *own.used]) if are_indices else {}
        fits = onto.keys() >= set(own.used)
        return replace(own, onto=onto, model_index=indices, fits=fits, correction=correction)

    def standard(names: list[str], labels: Sequence[int], what: str) -> SideClasses:
        whole = SideClasses([], dict(zip(labels, names, strict=True)), LabelKind.NAMES)
        read = way(by_name(whole, other).onto, f"class numbers read as {what}", labels[0] == 0)
        return replace(read, fits=whole.names.keys() >= set(own.used))

    is_index = own.numbering is LabelKind.INDICES
    if other.numbering is LabelKind.NAMES:
        alone = len(own.used) == len(other.labels) == 1
        yield way({own.used[0]: other.labels[0]} if alone else {}, are_indices=is_index)
    elif other.names:
        as_indices = way(dict(enumerate(other.labels)), are_indices=True)
        if own.numbering is LabelKind.IDS:
            as_indices = replace(as_indices, correction="class numbers counted from 0")
        written = _as_written(own, other)
        yield from (as_indices, written) if is_index else (written, as_indices)
    else:
        yield way(_themselves([*own.used, *other.used]), are_indices=is_index)
    if other.names:
        yield standard(COCO_NAMES, range(80), "COCO's 80 classes")
        yield standard(COCO_NAMES, COCO_IDS, "COCO's category ids")
        yield standard(VOC_NAMES, range(20), "VOC's 20 classes")
        yield standard(VOC_NAMES, range(1, 21), "VOC's 20 classes, from 1")
    if other.numbering is LabelKind.NAMES:
        return
    for step in (-1, 1):
        ids = other.labels if other.names else {*other.used, *(k + step for k in own.used)} - {-1}
        onto = {id - step: id for id in ids}
        shifted = way(onto, "class ids shifted by 1", is_index and step > 0)
        yield replace(shifted, model_index=onto) if from_val and step < 0 else shifted
    if not other.names:
        yield way(_places(COCO_IDS), "class numbers read as COCO's category ids")
        yield way(dict(enumerate(COCO_IDS)), "class numbers read as COCO's 80 classes", True)


def _as_written(own: SideClasses, other: SideClasses) -> SideClasses:
    return replace(own, onto=_themselves(other.labels), fits=set(other.labels) >= set(own.used))


def _places(labels: Iterable[int]) -> dict[int, int]:
    return {label: place for place, label in enumerate(labels)}


def _themselves(labels: Iterable[int]) -> dict[int, int]:
    return {label: label for label in labels}
