"""Which of the things found in a folder go together."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from nmsviewer.formats.names import read_names
from nmsviewer.formats.survey import Find, Survey

_T = TypeVar("_T")

PARTS = ("candidates", "truth", "images", "names")
_PHOTO_FOLDER = re.compile(r"image|img|photo|frame", re.IGNORECASE)


def pairings(survey: Survey, fixed: Mapping[str, Any]) -> list[dict[str, Path | None]]:
    """Each set of candidates with each truth, photos and names that may be its; likeliest first."""
    found = survey.boxes["candidates"]
    everyone = found + survey.boxes["truth"]
    distinct_names = {tuple(read_names(path).items()): path for path in reversed(survey.names)}
    names = _or_none(list(distinct_names.values()))

    def part(name: str, finds: list[Find]) -> Sequence[Find | None]:
        return [Find(fixed[name])] if name in fixed else _or_none(finds)

    pairs = [
        (candidates, truth)
        for candidates in part("candidates", found)
        for truth in part("truth", _partners(survey.boxes["truth"], [candidates], found))
    ]
    pairs.sort(key=lambda pair: len(_words(pair[0]) ^ _words(pair[1])))
    return [
        dict(
            zip(
                PARTS,
                [*(find.path if find else None for find in (*pair, photos)), name],
                strict=True,
            )
        )
        for pair in pairs
        for photos, name in product(part("images", _photos(survey.photos, pair, everyone)), names)
    ]


def _or_none(things: list[_T]) -> Sequence[_T | None]:
    return things or [None]


def _words(find: Find | None) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", find.path.stem.lower())) if find else set()


def _best(finds: list[Find], merit: Callable[[Find], int]) -> list[Find]:
    top = max(map(merit, finds), default=0)
    return [find for find in finds if merit(find) == top]


def _closeness(one: Find, other: Find) -> int:
    """The depth of the folder that holds both."""
    paths = one.path.absolute().parts, other.path.absolute().parts
    differing = (depth for depth, (a, b) in enumerate(zip(*paths, strict=False)) if a != b)
    return next(differing, min(map(len, paths)) - (paths[0] != paths[1]))


def _partners(finds: list[Find], chosen: Sequence[Find | None], rivals: list[Find]) -> list[Find]:
    """Those of the same images as `chosen` and, of these, the closest to it in the tree."""
    boxes = [find for find in chosen if find]
    if not boxes:
        return finds
    stems = frozenset[str]().union(*(find.stems for find in boxes))

    def closeness(find: Find, others: list[Find] = boxes) -> int:
        return max((_closeness(find, other) for other in others), default=0)

    finds = _best(finds, lambda find: not (stems and find.stems and stems.isdisjoint(find.stems)))
    # What lies beside another sequence's boxes is theirs, though frames are named alike.
    if any(find in rivals for find in boxes):
        finds = [f for f in finds if stems & f.stems or closeness(f) >= closeness(f, rivals)]
    return _best(finds, closeness)


def _photos(finds: list[Find], boxes: Sequence[Find | None], rivals: list[Find]) -> list[Find]:
    if len(finds) > 1 and not any(boxes):  # with no boxes to choose by, all are one set
        return [Find(Path(os.path.commonpath([find.path.absolute() for find in finds])))]
    stems = frozenset[str]().union(*(find.stems for find in boxes if find))
    finds = _best(finds, lambda find: not stems.isdisjoint(find.stems))
    # A detector's output folder holds copies of the photos, with boxes drawn on them.
    finds = _best(finds, lambda find: bool(_PHOTO_FOLDER.search("/".join(find.path.parts[-2:]))))
    words = {word for find in boxes for word in _words(find)}
    return _best(_partners(finds, boxes, rivals), lambda find: find.path.name.lower() in words)
