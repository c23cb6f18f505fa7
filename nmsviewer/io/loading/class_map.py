"""Pairing the classes of the truth with those of the candidates, and with a model's indices."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import Numbering, RawBoxes, Role
from nmsviewer.io.loading.class_checks import Pairing, check_pairing
from nmsviewer.io.loading.numbering import (
    NO_CLASSES,
    BorrowedNames,
    ClassList,
    Names,
    Votes,
    by_name,
    count_votes,
    read_numbers,
)
from nmsviewer.model import Array, Classes, InputError, Notice, Source
from nmsviewer.model.classes import ClassInfo, normalise_name, placeholder_name
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_Ids = dict[int, int]
"""The class id of each of one side's labels."""


class Matched(NamedTuple):
    """The classes of a dataset, and how each role's labels refer to them."""

    classes: Classes
    labels: dict[Role, Array]
    """Each row's position in `classes`."""
    truth_positions: dict[int, int]
    """The position in `classes` of each label of the truth."""
    notices: list[Notice]


def pair_classes(
    by_role: Mapping[Role, RawBoxes],
    offsets: Mapping[Role, Array],
    names: Mapping[Role, Names],
    source: Source | None,
) -> Matched:
    """Return the classes of both roles as one list. `names` has any names given for each role.

    The rows of each role are in pixels, and image i owns `offsets[i]:offsets[i + 1]` of them.
    Raises where the classes do not pair, unless there is no `source` whose options could answer.
    """
    votes = count_votes(by_role, offsets)
    truth, model = (_class_list(by_role.get(role), role) for role in ("truth", "candidates"))
    for_truth, for_model = names.get("truth", {}), names.get("candidates", {})
    if truth.used and for_truth and not truth.names:
        truth = read_numbers(truth, for_truth, NO_CLASSES, Votes())
    declared, truth_has_names = truth.labels, bool(truth.names)
    truth, model = _paired(truth, model, for_model, votes, _is_from_val(by_role["candidates"]))
    task.current().check()
    table, of_truth, of_model = _one_table(truth, model, for_truth or for_model)
    classes = _with_model(table, model, of_model, for_model)
    notices = [*_corrections(truth, "truth"), *_corrections(model, "candidates")]
    if declared and model.labels:
        known = {of_truth[label] for label in declared if label in of_truth}
        classes = replace(classes, not_in_truth=frozenset(table) - known)
        notices += _synonyms(classes)
    if source and truth.used and model.used:
        is_named = {
            "truth": truth_has_names,
            "candidates": bool(
                by_role["candidates"].names or (source.candidates_names and model.names)
            ),
        }
        by_id = Votes()
        for (det, gt), n in votes.items():
            by_id[of_model[det], of_truth[gt]] += n
        held = {of_truth[label] for label in truth.used}
        detected = {of_model[label] for label in model.used}
        unnamed = [role for role, has_names in is_named.items() if not has_names]
        check_pairing(Pairing(classes, held, detected, by_id, unnamed), source)
    task.current().check()

    ids: dict[Role, _Ids] = {"truth": of_truth, "candidates": of_model}
    classless = [role for role, raw in by_role.items() if raw.labels is None and len(raw)]
    if classless == ["truth"] and len(model.used) > 1 and (pair := _nearly_unanimous(votes)):
        id, objects = of_model[pair[0]], by_role["truth"]
        by_role = {**by_role, "truth": replace(objects, labels=np.zeros(len(objects), np.int32))}
        classes, ids["truth"] = replace(classes, not_in_truth=frozenset(table) - {id}), {0: id}
        notices.append(_decided(f"the objects taken to be {classes.listed([id])}", "no_classes"))
    elif classless or not table:
        used = {*map(of_truth.__getitem__, truth.used), *map(of_model.__getitem__, model.used)}
        one = Classes((0,), ("object",))
        if len(used := used or set(table)) == 1:
            indices = {id: index for id, index in classes.model_index.items() if id in used}
            one = Classes.from_names({id: table[id] for id in used}, indices)
        elif used:
            what = f"all classes count as one, with none in the {classless[0]}"
            notices.append(_decided(what, "no_classes"))
        zeros = {role: np.zeros(len(raw), np.int32) for role, raw in by_role.items()}
        return Matched(one, zeros, dict.fromkeys(of_truth, 0), notices)
    position = {id: place for place, id in enumerate(classes.ids)}
    places = {role: {label: position[id] for label, id in ids[role].items()} for role in ids}
    labels = {role: _looked_up(raw.labels, places[role]) for role, raw in by_role.items()}
    return Matched(classes, labels, places["truth"], notices)


def _class_list(raw: RawBoxes | None, role: str) -> ClassList:
    if raw is None or raw.labels is None or not (len(raw) or raw.names):
        return NO_CLASSES
    pieces = [np.unique(piece) for piece in np.array_split(raw.labels, len(raw) // 2**18 + 1)]
    used: list[int] = np.unique(np.concatenate(pieces)).tolist()
    limits.check(len(used), limits.MAX_CLASSES, "classes", role)
    own = ClassList(used, raw.names, raw.numbering)
    if raw.names and raw.numbering is Numbering.INDICES:
        return replace(own, model_index={label: label for label in own.labels})
    return own


def _is_from_val(raw: RawBoxes) -> bool:
    """Only Ultralytics gives each COCO result a file name beside its image id."""
    named = all(ref.name and ref.id is not None for ref in raw.refs)
    return raw.numbering is Numbering.IDS and named and not raw.lists_images


def _paired(
    truth: ClassList, model: ClassList, listed: Names, votes: Votes, from_val: bool
) -> tuple[ClassList, ClassList]:
    """Return both sides with their numbers read, and the model's labels paired with the truth's."""
    if not model.labels:
        return truth, model
    if not truth.labels:
        votes = Votes()
    elif listed and not (truth.names or model.names):
        if truth.numbering is Numbering.INDICES:
            truth = replace(truth, names=listed)
        else:
            model = read_numbers(model, listed, NO_CLASSES, Votes(), from_val=from_val)
    if not model.names:
        model = read_numbers(model, listed, truth, votes, from_val=from_val)
        if truth.numbering is Numbering.NAMES and truth.used and not (model.names or model.onto):
            raise _names_needed(truth.names, "truth", model.used, "candidates")
        return truth, model
    if truth.used and not truth.names:
        swapped = Votes({(gt, det): n for (det, gt), n in votes.items()})
        truth = read_numbers(truth, {}, model, swapped)
        if model.numbering is Numbering.NAMES and not truth.onto:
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
    truth: ClassList, model: ClassList, listed: Names
) -> tuple[dict[int, str], _Ids, _Ids]:
    """Return the name of each class id, and the ids of the truth's labels and of the model's.

    The ids are the truth's numbers, or else the model's, or else the places in the `listed` names.
    """
    table: dict[int, str] = {}
    if truth.numbering is not Numbering.NAMES:
        of_truth = _join(table, truth, {label: label for label in truth.labels})
        return table, of_truth, _join(table, model, model.onto)
    if model.numbering is not Numbering.NAMES and (model.names or not truth.labels):
        of_model = _join(table, model, {label: label for label in model.labels})
        table |= {det: truth.names[gt] for det, gt in model.onto.items()}
        return table, _join(table, truth, {gt: det for det, gt in model.onto.items()}), of_model
    file = ClassList([], listed if truth.labels or model.labels else {}, Numbering.INDICES)
    table |= file.names
    of_truth = _join(table, truth, by_name(truth, file).onto, every=not listed)
    paired = {det: of_truth[gt] for det, gt in model.onto.items() if gt in of_truth}
    in_file = by_name(model, file).onto if model.names else {}
    return table, of_truth, _join(table, model, {**in_file, **paired}, every=not table)


def _join(
    table: dict[int, str], own: ClassList, paired: Mapping[int, int], every: bool = False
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


def _with_model(table: dict[int, str], model: ClassList, ids: _Ids, listed: Names) -> Classes:
    """Return the classes with what is known of the model's own: their indices and their names."""
    indices = {
        id: index for label, id in ids.items() if (index := model.model_index.get(label, -1)) >= 0
    }
    if not indices and listed and not isinstance(listed, BorrowedNames):
        used = [ids[label] for label in model.used]
        file = ClassList(
            [], {k: listed[key] for k, key in enumerate(sorted(listed))}, Numbering.NAMES
        )
        places = by_name(file, ClassList(used, table, Numbering.IDS)).onto
        # A list that lacks a class that was detected, or has one twice, is not this model's.
        if len(set(places.values())) == len(places) and set(places.values()) >= set(used):
            indices = {id: place for place, id in places.items()}
    in_model: dict[int, tuple[ClassInfo, ...]] = {}
    if model.names and model.numbering is Numbering.INDICES:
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


def _corrections(own: ClassList, role: Role) -> Iterator[Notice]:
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
    values = np.array([places[label] for label in keys], np.int32)
    if keys[0] < 0 or keys[-1] > limits.MAX_CLASSES:
        return values.take(np.searchsorted(keys, labels))
    lookup = np.zeros(keys[-1] + 1, np.int32)  # many times quicker than searching
    lookup[keys] = values
    return lookup[labels]
