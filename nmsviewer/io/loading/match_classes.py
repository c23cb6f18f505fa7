"""The third stage of loading: one list of classes for the truth, the candidates and the model.

Classes pair by name, or by a way to read their numbers (see `numbering`). Boxes are compared once,
to count the votes that decide between those ways. Where classes do not pair, the user is asked.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import LabelKind, RawBoxes, Role, Sides
from nmsviewer.io.loading.numbering import (
    NO_CLASSES,
    BorrowedNames,
    Names,
    SideClasses,
    Votes,
    by_name,
    count_votes,
    read_numbers,
)
from nmsviewer.model import (
    Advice,
    AmbiguousInput,
    Array,
    Classes,
    InputError,
    Notice,
    Option,
    Reading,
    Source,
)
from nmsviewer.model.classes import ClassInfo, normalise_name, placeholder_name
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_Ids = dict[int, int]
"""The class id of each of one side's labels."""


class MatchedClasses(NamedTuple):
    """The classes of a dataset, and how each role's labels refer to them."""

    classes: Classes
    labels: dict[Role, Array]
    """Each row's position in `classes`."""
    truth_positions: dict[int, int]
    """The position in `classes` of each label of the truth."""
    notices: list[Notice]


def match_classes(
    sides: Sides, images: int, names: Mapping[Role, Names], source: Source | None
) -> MatchedClasses:
    """Return the classes of both sides as one list. `names` has any list given for each side.

    The rows of each side are in pixels, and in the order of the `images`. Raises a question where
    the classes do not pair, unless there is no `source` whose options could answer it.
    """
    votes = count_votes(sides, images)
    truth, model = (_class_list(sides.get(role), role) for role in ("truth", "candidates"))
    for_truth, for_model = names.get("truth", {}), names.get("candidates", {})
    if truth.used and for_truth and not truth.names:
        truth = read_numbers(truth, for_truth, NO_CLASSES, Votes())
    declared, truth_has_names = truth.labels, bool(truth.names)
    truth, model = _paired(truth, model, for_model, votes, _is_from_val(sides["candidates"]))
    table, of_truth, of_model = _one_table(truth, model, for_truth or for_model)
    classes = _with_model(table, model, of_model, for_model)
    notices = [*_corrections(truth, "truth"), *_corrections(model, "candidates")]
    if declared and model.labels:
        known = {of_truth[label] for label in declared if label in of_truth}
        classes = replace(classes, not_in_truth=frozenset(table) - known)
        notices += _synonyms(classes)
    task.current().check()

    held, detected = {of_truth[k] for k in truth.used}, {of_model[k] for k in model.used}
    if source and held and detected:
        by_id = Votes()
        for (det, gt), n in votes.items():
            by_id[of_model[det], of_truth[gt]] += n
        model_has_names = sides["candidates"].names or (source.candidates_names and model.names)
        has_names = {"truth": truth_has_names, "candidates": model_has_names}
        unnamed = [role for role in has_names if not has_names[role]]
        _check_pairing(_Pairing(classes, held, detected, by_id, unnamed), source)

    labels = {role: raw.labels for role, raw in sides.items()}
    classless = [role for role, raw in sides.items() if raw.labels is None and len(raw)]
    if classless == ["truth"] and len(model.used) > 1 and (pair := _nearly_unanimous(votes)):
        id = of_model[pair[0]]
        labels["truth"], of_truth = np.zeros(len(sides["truth"]), np.int32), {0: id}
        classes = replace(classes, not_in_truth=frozenset(table) - {id})
        notices.append(_decided(f"the objects taken to be {classes.listed([id])}", "no_classes"))
    elif classless or not table:
        used = held | detected or set(table)
        if len(used) > 1:
            what = f"all classes count as one, with none in the {classless[0]}"
            notices.append(_decided(what, "no_classes"))
        zeros = {role: np.zeros(len(raw), np.int32) for role, raw in sides.items()}
        one = _one_class({id: table[id] for id in used}, classes)
        return MatchedClasses(one, zeros, dict.fromkeys(of_truth, 0), notices)

    position = {id: place for place, id in enumerate(classes.ids)}
    ids: dict[Role, _Ids] = {"truth": of_truth, "candidates": of_model}
    places = {role: {label: position[id] for label, id in ids[role].items()} for role in ids}
    positions = {role: _looked_up(own, places[role]) for role, own in labels.items()}
    return MatchedClasses(classes, positions, places["truth"], notices)


def _one_class(used: dict[int, str], classes: Classes) -> Classes:
    """Return the class of a dataset in which a side has none: the only one used, or "object"."""
    if len(used) != 1:
        return Classes((0,), ("object",))
    return Classes.from_names(used, {id: k for id, k in classes.model_index.items() if id in used})


def _class_list(raw: RawBoxes | None, role: str) -> SideClasses:
    if raw is None or raw.labels is None or not (len(raw) or raw.names):
        return NO_CLASSES
    used: list[int] = np.unique(raw.labels).tolist()
    limits.check(len(used), limits.MAX_CLASSES, "classes", role)
    own = SideClasses(used, raw.names, raw.numbering)
    if raw.names and raw.numbering is LabelKind.INDICES:
        return replace(own, model_index={label: label for label in own.labels})
    return own


def _is_from_val(raw: RawBoxes) -> bool:
    """Return whether Ultralytics' `val` wrote these: only its results have a name and an id."""
    named = all(ref.name and ref.id is not None for ref in raw.refs)
    return raw.numbering is LabelKind.IDS and named and not raw.lists_images


def _paired(
    truth: SideClasses, model: SideClasses, listed: Names, votes: Votes, from_val: bool
) -> tuple[SideClasses, SideClasses]:
    """Return both sides with their numbers read, and the model's labels paired with the truth's."""
    if not model.labels:
        return truth, model
    if not truth.labels:
        votes = Votes()
    elif listed and not (truth.names or model.names):
        if truth.numbering is LabelKind.INDICES:
            truth = replace(truth, names=listed)
        else:
            model = read_numbers(model, listed, NO_CLASSES, Votes(), from_val=from_val)
    if not model.names:
        model = read_numbers(model, listed, truth, votes, from_val=from_val)
        if truth.numbering is LabelKind.NAMES and truth.used and not (model.names or model.onto):
            raise _names_needed(truth.names, "truth", model.used, "candidates")
        return truth, model
    if truth.used and not truth.names:
        swapped = Votes({(gt, det): n for (det, gt), n in votes.items()})
        truth = read_numbers(truth, {}, model, swapped)
        if model.numbering is LabelKind.NAMES and not truth.onto:
            raise _names_needed(model.names, "candidates", truth.used, "truth")
        return truth, replace(model, onto={det: gt for gt, det in truth.onto.items()})
    return truth, by_name(model, truth)


def _names_needed(names: Names, named: Role, numbers: list[int], numbered: Role) -> InputError:
    return InputError(
        f"Classes have names in the {named} ({join_first(names.values())}) "
        f"and numbers in the {numbered} ({join_first(numbers)})",
        code="names_needed",
        advice=Advice("Set {} to a list of the classes, in order.", Option("names")),
    )


def _one_table(
    truth: SideClasses, model: SideClasses, listed: Names
) -> tuple[dict[int, str], _Ids, _Ids]:
    """Return the name of each class id, and the ids of the truth's labels and of the model's.

    The ids are the truth's numbers, or else the model's, or else the places in the `listed` names.
    """
    table: dict[int, str] = {}
    if truth.numbering is not LabelKind.NAMES:
        of_truth = _join(table, truth, {label: label for label in truth.labels})
        return table, of_truth, _join(table, model, model.onto)
    if model.numbering is not LabelKind.NAMES and (model.names or not truth.labels):
        of_model = _join(table, model, {label: label for label in model.labels})
        table |= {det: truth.names[gt] for det, gt in model.onto.items()}
        return table, _join(table, truth, {gt: det for det, gt in model.onto.items()}), of_model
    file = SideClasses([], listed if truth.labels or model.labels else {}, LabelKind.INDICES)
    table |= file.names
    of_truth = _join(table, truth, by_name(truth, file).onto, every=not listed)
    paired = {det: of_truth[gt] for det, gt in model.onto.items() if gt in of_truth}
    in_file = by_name(model, file).onto if model.names else {}
    return table, of_truth, _join(table, model, {**in_file, **paired}, every=not table)


def _join(
    table: dict[int, str], own: SideClasses, paired: Mapping[int, int], every: bool = False
) -> _Ids:
    """Return the id of each label, and add to `table` the classes that are new to it.

    A label that is not `paired` counts only if it is used, or if `every` label does.
    """
    ids = dict(paired)
    for label in own.labels:
        if label in ids:
            table[ids[label]] = table.get(ids[label]) or own.names.get(label, "")
    taken = {*table, *own.labels}
    spare = (id for id in count() if id not in taken)
    for label in own.labels if every else own.used:
        if label not in ids:
            ids[label] = id = next(spare) if label in table else label
            # A class that had to take another id is still shown by its own number.
            table[id] = own.names.get(label) or (placeholder_name(label) if id != label else "")
    return {label: id for label, id in ids.items() if id in table}


def _with_model(table: dict[int, str], model: SideClasses, ids: _Ids, listed: Names) -> Classes:
    """Return the classes with what is known of the model's own: their indices and their names."""
    indices = {
        id: index for label, id in ids.items() if (index := model.model_index.get(label, -1)) >= 0
    }
    if not indices and listed and not isinstance(listed, BorrowedNames):
        used = [ids[label] for label in model.used]
        file = SideClasses(
            [], {k: listed[key] for k, key in enumerate(sorted(listed))}, LabelKind.NAMES
        )
        places = by_name(file, SideClasses(used, table, LabelKind.IDS)).onto
        # A list that lacks a class that was detected, or has one twice, is not this model's.
        if len(set(places.values())) == len(places) and set(places.values()) >= set(used):
            indices = {id: place for place, id in places.items()}
    in_model: dict[int, tuple[ClassInfo, ...]] = {}
    if model.names and model.numbering is LabelKind.INDICES:
        in_model = dict.fromkeys(table.keys() - ids.values(), ())
    for label, id in ids.items():
        if (name := model.names.get(label)) and normalise_name(name) != normalise_name(table[id]):
            in_model[id] = (ClassInfo(id, name, indices.get(id)),)
    return replace(Classes.from_names(table, indices), in_model=in_model)


def _nearly_unanimous(votes: Votes) -> tuple[int, int] | None:
    """Return the pair of labels that nearly every object has, where there are enough to tell."""
    return next((pair for pair, n in votes.items() if n >= max(20, 0.95 * votes.total())), None)


def _decided(what: str, code: str) -> Notice:
    return Notice(f"{what[0].upper()}{what[1:]}.", code=code, heading=what)


def _corrections(own: SideClasses, role: Role) -> Iterator[Notice]:
    """Yield a notice if a side was renumbered, and a warning if a number has no name."""
    if own.correction:
        yield _decided(f"{own.correction} in the {role}", "classes_renumbered")
    if own.names and not own.fits:
        text = (
            f"The names run from {min(own.names)} to {max(own.names)}, but class "
            f"{join_first(k for k in own.used if k not in own.names)} occurs in the {role}."
        )
        yield Notice(text, warning=True, code="class_not_in_names")


def _synonyms(classes: Classes) -> list[Notice]:
    renamed = {id: own[0].name for id, own in classes.in_model.items() if own}
    pairs = join_first((f"{name} as {classes.by_id[id].name}" for id, name in renamed.items()), 4)
    return [_decided(f"counting {pairs}", "class_synonyms")] if renamed else []


def _looked_up(labels: Array | None, places: Mapping[int, int]) -> Array:
    if labels is None or not len(labels):
        return np.zeros(0, np.int32)
    keys = sorted(places)
    return np.array([places[key] for key in keys], np.int32).take(np.searchsorted(keys, labels))


_FEWEST_OBJECTS = 3
"""So many show that two classes go together."""
_FEWEST_ASTRAY = 10
"""So many objects under boxes of another class put a numbering in doubt."""


class _Pairing(NamedTuple):
    """The classes of both sides, by id, and what the boxes say of them."""

    classes: Classes
    held: set[int]
    """The classes that have objects."""
    detected: set[int]
    votes: Votes
    unnamed: list[str]
    """The roles whose numbers have no names of their own."""


def _check_pairing(pairing: _Pairing, source: Source) -> None:
    """Raise a question about classes that pair wrongly. Those in the class map are settled."""
    classes = pairing.classes
    settled = classes.find_all(key for pair in source.class_map or () for key in pair)
    if pairing.unnamed:
        _check_numbers(pairing, settled)
    none_pair = pairing.detected <= classes.not_in_truth and not settled
    fewest = 1 if none_pair else _FEWEST_OBJECTS
    groups = [group for group in _named_differently(pairing, fewest) if settled.isdisjoint(group)]
    if groups:
        cause = "The candidates and the truth give the same objects different names"
        grouped = {id for group in groups for id in group}
        unpaired = pairing.held - pairing.detected - grouped - settled
        raise _same_or_not(cause, groups, classes, source, "classes_named_differently", unpaired)
    if none_pair and (source.candidates or not pairing.unnamed):
        raise _nothing_pairs(pairing)
    if groups := [group for group in _look_alikes(pairing) if settled.isdisjoint(group)]:
        cause = "Some classes have nearly the same name"
        raise _same_or_not(cause, groups, classes, source, "similar_class_names")


def _totals(votes: Votes) -> tuple[Counter[int], Counter[int]]:
    """Return the votes of each class of the candidates, and of each class of the truth."""
    of_boxes, of_objects = Counter[int](), Counter[int]()
    for (det, gt), n in votes.items():
        of_boxes[det] += n
        of_objects[gt] += n
    return of_boxes, of_objects


def _check_numbers(pairing: _Pairing, settled: set[int]) -> None:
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
    form = "lines like `1: cat`, or a plain list if the numbers count from 0"
    return Advice(f"Name the classes with {places}: {form}.", *options)


def _named_differently(pairing: _Pairing, fewest: int) -> Iterator[list[int]]:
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


def _look_alikes(pairing: _Pairing) -> Iterator[list[int]]:
    """Yield groups such as 'Cat', 'cat' and 'cat.'; but not 'A' and 'a', which may be letters."""
    spellings: dict[str, dict[str, int]] = {}
    for id in (*sorted(pairing.held), *sorted(pairing.detected)):
        if name := pairing.classes.by_id[id].name:
            spellings.setdefault(normalise_name(name).rstrip(".,;\0"), {}).setdefault(name, id)
    return ([*ids.values()] for key, ids in spellings.items() if len(ids) > 1 and len(key) > 1)


def _same_or_not(
    cause: str,
    groups: list[list[int]],
    classes: Classes,
    source: Source,
    code: str,
    unpaired: Collection[int] = (),
) -> AmbiguousInput:
    """Return the question whether each group is one class, which its first member names."""
    named = [[classes.by_id[id].name or str(id) for id in group] for group in groups]
    before = source.class_map or ()
    same = (*before, *((name, names[0]) for names in named for name in names[1:]))
    apart = (*before, *((names[-1], names[-1]) for names in named))
    advice = Advice(
        "If they are the same classes, use {}. To keep them apart, use {}.",
        Option("class_map", same),
        Option("class_map", apart),
    )
    readings = [
        Reading("They are the same classes", replace(source, class_map=same)),
        Reading("They are different classes", replace(source, class_map=apart)),
    ]
    listed = join_first((f"({', '.join(names)})" for names in named), 8)
    if unpaired:
        others = join_first((classes.by_id[id].name or id for id in sorted(unpaired)), 8)
        listed += f", and perhaps others, since no candidates are of class {others}"
    advice = _or_encoding(advice, "".join(map("".join, named)))
    return AmbiguousInput(f"{cause}: {listed}", readings, code=code, advice=advice)


def _nothing_pairs(pairing: _Pairing) -> AmbiguousInput:
    detected, held = (
        pairing.classes.listed(sorted(ids)) for ids in (pairing.detected, pairing.held)
    )
    cause = f"No class of the candidates is in the truth: they have {detected}, and it has {held}"
    advice = Advice("Say which are the same with {}.", Option("class_map"))
    if pairing.unnamed:
        advice = _give_names(pairing.unnamed)
    return AmbiguousInput(cause, code="no_class_pairs", advice=_or_encoding(advice, cause))


def _or_encoding(advice: Advice, names: str) -> Advice:
    if names.isascii():
        return advice
    template = "If a name looks wrong, set {} to that of its file, such as cp950 or shift_jis."
    return Advice(template, Option("encoding")) + advice
