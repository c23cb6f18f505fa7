"""Asking about classes that do not pair, with the pairs that the boxes suggest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nmsviewer.io.loading.numbering import (
    Votes,
)
from nmsviewer.model import (
    Advice,
    AmbiguousInput,
    Classes,
    Option,
    Reading,
    Source,
)
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.text import join_first

GIVE_LIST = Advice("Set {} to a file that lists the classes, in order.", Option("names"))
_FEWEST_OBJECTS = 3
"""So many show that two classes go together."""
_FEWEST_ASTRAY = 10
"""So many objects under boxes of another class put a numbering in doubt."""


class Pairing(NamedTuple):
    """The classes of both sides, by id, and what the boxes say of them."""

    classes: Classes
    held: set[int]
    """The classes that have objects."""
    detected: set[int]
    votes: Votes
    unnamed: list[str]
    """The roles whose numbers have no names of their own."""
    names_against_numbers: str
    """Why no class pairs, if one side has only names and the other only numbers."""


def check_pairing(pairing: Pairing, source: Source) -> None:
    """Raise a question about classes that pair wrongly. Those in the class map are settled."""
    settled = pairing.classes.find_all(key for pair in source.class_map or () for key in pair)
    if pairing.held:
        _check_against_truth(pairing, settled, source)
    if groups := [group for group in _look_alikes(pairing) if settled.isdisjoint(group)]:
        cause = "Some classes have nearly the same name"
        raise _same_or_not(cause, groups, pairing, source, "similar_class_names")


def _check_against_truth(pairing: Pairing, settled: set[int], source: Source) -> None:
    classes = pairing.classes
    if pairing.names_against_numbers and not settled:
        readings = _answers(_likeliest_pairs(pairing), pairing, source)
        raise AmbiguousInput(
            pairing.names_against_numbers, readings, code="names_needed", advice=GIVE_LIST
        )
    if pairing.unnamed and not pairing.names_against_numbers:
        _check_numbers(pairing, settled)
    none_pair = pairing.detected <= classes.not_in_truth and not settled
    fewest = 1 if none_pair else _FEWEST_OBJECTS
    groups = [group for group in _named_differently(pairing, fewest) if settled.isdisjoint(group)]
    if groups:
        cause = "The candidates and the truth give the same objects different names"
        grouped = {id for group in groups for id in group}
        unpaired = pairing.held - pairing.detected - grouped - settled
        raise _same_or_not(cause, groups, pairing, source, "classes_named_differently", unpaired)
    if none_pair and (source.candidates or not pairing.unnamed):
        raise _nothing_pairs(pairing, source)


def _totals(votes: Votes) -> tuple[Counter[int], Counter[int]]:
    """Return the votes of each class of the candidates, and of each class of the truth."""
    of_boxes, of_objects = Counter[int](), Counter[int]()
    for (det, gt), n in votes.items():
        of_boxes[det] += n
        of_objects[gt] += n
    return of_boxes, of_objects


def _check_numbers(pairing: Pairing, settled: set[int]) -> None:
    """Raise if many classes steadily go with another: a weak model's mistakes are scattered."""
    of_boxes, of_objects = _totals(pairing.votes)
    steady = {
        (det, gt): n
        for (det, gt), n in pairing.votes.items()
        if n >= _FEWEST_OBJECTS and n * 2 > max(of_boxes[det], of_objects[gt])
    }
    astray = {p: n for p, n in steady.items() if p[0] != p[1] and settled.isdisjoint(p)}
    if sum(astray.values()) >= _FEWEST_ASTRAY and len(astray) * 3 > len(steady):
        listed = pairing.classes.listed
        pairs = join_first(f"boxes read as {listed([det])} on {listed([gt])}" for det, gt in astray)
        cause = f"The two sides number their classes differently: there are {pairs}"
        raise AmbiguousInput(cause, code="classes_disagree", advice=_give_names(pairing.unnamed))


def _give_names(roles: Sequence[str]) -> Advice:
    options = [Option(f"{role}_names") for role in roles]
    places = " and ".join(["{}"] * len(options))
    form = "a file of lines like `1: cat`, or of one name a line if the numbers count from 0"
    return Advice(f"Name the classes with {places}: {form}.", *options)


def _named_differently(pairing: Pairing, fewest: int) -> Iterator[list[int]]:
    """Yield each class that the truth lacks, after the undetected ones that its boxes lie on."""
    classes = pairing.classes
    boxes, objects = _totals(pairing.votes)
    under: dict[int, list[int]] = {}
    for (det, gt), n in pairing.votes.most_common():
        are_apart = det in classes.not_in_truth and gt not in pairing.detected
        # A class of the truth joins another only if it is a fair share of what the boxes lie on.
        is_usual = n * 2 > boxes[det] or (n >= _FEWEST_OBJECTS and n * 10 > boxes[det])
        goes_with = n >= fewest and n * 2 > objects[gt] and is_usual
        if are_apart and gt not in classes.unnamed and goes_with:
            under.setdefault(det, []).append(gt)
    return ([*objects_classes, det] for det, objects_classes in under.items())


def _look_alikes(pairing: Pairing) -> Iterator[list[int]]:
    """Yield groups such as 'Cat', 'cat' and 'cat.'; but not 'A' and 'a', which may be letters."""
    spellings: dict[str, dict[str, int]] = {}
    for id in (*sorted(pairing.held), *sorted(pairing.detected)):
        if name := pairing.classes.by_id[id].name:
            spellings.setdefault(normalise_name(name).rstrip(".,;\0"), {}).setdefault(name, id)
    return ([*ids.values()] for key, ids in spellings.items() if len(ids) > 1 and len(key) > 1)


def _likeliest_pairs(pairing: Pairing) -> list[list[int]]:
    """Return each class with that of most boxes on its objects: the one with a name first."""
    boxes, objects = _totals(pairing.votes)
    pairs = [
        [gt, det] for (det, gt), n in pairing.votes.items() if 2 * n > max(boxes[det], objects[gt])
    ]
    return [pair[::-1] for pair in pairs] if "truth" in pairing.unnamed else pairs


def _answers(groups: list[list[int]], pairing: Pairing, source: Source) -> list[Reading]:
    """Return the answers that each group is one class, which its first names, and that none is."""
    named = [[pairing.classes.key_of(id) for id in group] for group in groups]
    same = tuple((name, names[0]) for names in named for name in names[1:])
    # A class that is mapped to itself is right as it is.
    alone = [names[-1] for names in named] or [pairing.classes.key_of(min(pairing.detected))]
    maps = {
        "They are the same classes": same,
        "They are different classes": tuple((name, name) for name in alone),
    }
    before = source.class_map or ()
    return [
        Reading(text, replace(source, class_map=(*before, *pairs)))
        for text, pairs in maps.items()
        if pairs
    ]


def _same_or_not(
    cause: str,
    groups: list[list[int]],
    pairing: Pairing,
    source: Source,
    code: str,
    unpaired: Collection[int] = (),
) -> AmbiguousInput:
    """Return the question whether each group is one class, which its first member names."""
    classes, readings = pairing.classes, _answers(groups, pairing, source)
    advice = Advice(
        "If they are the same classes, use {}. To keep them apart, use {}.",
        *(Option("class_map", reading.source.class_map) for reading in readings),
    )
    named = [[classes.key_of(id) for id in group] for group in groups]
    listed = join_first((f"({', '.join(names)})" for names in named), 8)
    if unpaired:
        others = join_first((classes.by_id[id].name or id for id in sorted(unpaired)), 8)
        listed += f", and perhaps others, since no candidates are of class {others}"
    advice = _or_encoding(advice, "".join(map("".join, named)))
    return AmbiguousInput(f"{cause}: {listed}", readings, code=code, advice=advice)


def _nothing_pairs(pairing: Pairing, source: Source) -> AmbiguousInput:
    detected, held = (
        pairing.classes.listed(sorted(ids)) for ids in (pairing.detected, pairing.held)
    )
    cause = f"No class of the candidates is in the truth: they have {detected}, and it has {held}"
    advice = Advice("Say which are the same with {}.", Option("class_map"))
    if pairing.unnamed:
        advice = _give_names(pairing.unnamed)
    readings = _answers([], pairing, source)
    return AmbiguousInput(
        cause, readings, code="no_class_pairs", advice=_or_encoding(advice, cause)
    )


def _or_encoding(advice: Advice, names: str) -> Advice:
    if names.isascii():
        return advice
    template = "If a name looks wrong, set {} to that of its file, such as cp950 or shift_jis."
    return Advice(template, Option("encoding")) + advice
