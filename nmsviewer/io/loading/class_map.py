"""Matching the classes of the truth with those of the candidates, and with a model's indices."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import Numbering, RawBoxes, Role
from nmsviewer.io.loading import numbering
from nmsviewer.io.loading.numbering import BorrowedNames, ClassList, Names, Votes, count_votes
from nmsviewer.model import Array, Classes, InputError, Notice, Source
from nmsviewer.model.classes import normalise_name, placeholder_name
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_ONE_CLASS = Classes((0,), ("object",))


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
    source: Source,
) -> Matched:
    """Return the classes of both roles as one list. `names` has any names given for each role.

    The rows of each role are in pixels, and image i owns `offsets[i]:offsets[i + 1]` of them.
    """
    return match_classes(by_role, names, count_votes(by_role, offsets))


def match_classes(
    by_role: Mapping[Role, RawBoxes], names: Mapping[Role, Names], votes: Votes
) -> Matched:
    """Return the classes of both roles as one list. `names` has any names given for each role."""
    lists = _named_lists(by_role, names, votes)
    unlabelled = [role for role, raw in by_role.items() if raw.labels is None and len(raw)]
    notices = [notice for own in lists for notice in own.notices]
    # The first list's numbers become the class ids: best if they have names and mean something.
    lists.sort(key=lambda s: (not s.names, s.numbering is Numbering.NAMES, s.role != "truth"))
    listed = names.get("truth") or names.get("candidates")
    if listed and lists and lists[0].numbering is Numbering.NAMES:
        lists.insert(0, ClassList("names file", [], listed, Numbering.INDICES))
    table = dict(lists[0].names if lists else {})
    ids = {own.role: {label: label for label in own.labels} for own in lists[:1]}
    for position, own in enumerate(lists[1:], 1):
        task.current().check()
        reference = replace(lists[0], names=dict(table))
        lists[position], ids[own.role] = _map_onto(own, reference, table, notices)
    all_ids = sorted({*table, *(id for mapping in ids.values() for id in mapping.values())})
    table = {id: table.get(id, "") for id in all_ids}
    model = next((own for own in lists if own.role == "candidates"), None)
    indices = _model_indices(model, ids.get("candidates", {}), table, names.get("candidates", {}))
    classes = Classes.from_names(table, indices)
    truth = next((own for own in lists if own.role == "truth"), None)
    if truth and truth.labels and model:
        declared = {ids["truth"][label] for label in truth.labels if label in ids["truth"]}
        classes = replace(classes, not_in_truth=frozenset(all_ids) - declared)
    if model:
        absent = set(all_ids).difference(ids["candidates"].values())
        classes = replace(classes, in_model=dict.fromkeys(absent, ()) if model.names else {})

    task.current().check()
    notices += _look_alikes(classes)
    if unlabelled or not all_ids:
        used = [ids[own.role][label] for own in lists for label in own.used] or all_ids
        if len(set(used)) == 1:
            known = {id: index for id, index in indices.items() if id == used[0]}
            classes = Classes.from_names({used[0]: table[used[0]]}, known)
        else:
            if used:
                text = f"There are no classes in the {unlabelled[0]}, so all classes count as one."
                notices.append(Notice(text, warning=True, code="no_classes"))
            classes = _ONE_CLASS
        zeros = {role: np.zeros(len(raw), np.int32) for role, raw in by_role.items()}
        return Matched(classes, zeros, dict.fromkeys(ids.get("truth", ()), 0), notices)
    labels = {role: _positions(s.labels, ids.get(role, {}), all_ids) for role, s in by_role.items()}
    positions = {id: position for position, id in enumerate(all_ids)}
    of_truth = {label: positions[id] for label, id in ids.get("truth", {}).items()}
    return Matched(classes, labels, of_truth, notices)


def _distinct(labels: Array, role: Role) -> list[int]:
    pieces = [np.unique(piece) for piece in np.array_split(labels, len(labels) // 2**18 + 1)]
    used: list[int] = np.unique(np.concatenate(pieces)).tolist()
    limits.check(len(used), limits.MAX_CLASSES, "classes", role)
    return used


def _positions(labels: Array | None, ids: dict[int, int], all_ids: list[int]) -> Array:
    if labels is None or not len(labels):
        return np.zeros(0, np.int32)
    keys = sorted(ids)
    positions = np.searchsorted(all_ids, [ids[label] for label in keys]).astype(np.int32)
    if keys[0] < 0 or keys[-1] > limits.MAX_CLASSES:
        return positions.take(np.searchsorted(keys, labels))
    lookup = np.zeros(keys[-1] + 1, np.int32)  # many times quicker than searching
    lookup[keys] = positions
    return lookup[labels]


def _named_lists(
    by_role: Mapping[Role, RawBoxes], names: Mapping[Role, Names], votes: Votes
) -> list[ClassList]:
    """Return the classes of each role that has any, with the names that are meant for them."""
    bare = {
        role: ClassList(role, _distinct(raw.labels, role), raw.names, raw.numbering)
        for role, raw in by_role.items()
        if raw.labels is not None and (len(raw) or raw.names)
    }
    categories = next((own.names for own in bare.values() if own.names), {})
    lists = {r: numbering.with_names(own, names.get(r, {}), categories) for r, own in bare.items()}
    if own := bare.get("candidates"):
        listed, usual = names.get("candidates", {}), lists["candidates"]
        if votes:
            usual = numbering.best_numbering(own, usual, lists["truth"], listed, votes)
        elif usual.names and _is_from_val(by_role["candidates"]):
            usual = numbering.counted_from_one(own, listed) or usual
        lists["candidates"] = usual
    return list(lists.values())


def _is_from_val(raw: RawBoxes) -> bool:
    """Only Ultralytics gives each COCO result a file name beside its image id."""
    named = all(ref.name and ref.id is not None for ref in raw.refs)
    return raw.numbering is Numbering.IDS and named and not raw.lists_images


def _model_indices(
    own: ClassList | None, ids: Mapping[int, int], table: Names, listed: Names
) -> dict[int, int]:
    """Return the model's index for each class id, where the candidates or `listed` tell it."""
    if own and own.model_index:
        return {id: own.model_index[label] for label, id in ids.items() if label in own.model_index}
    if own and own.numbering is Numbering.INDICES:
        return {id: label for label, id in ids.items() if label >= 0}
    if isinstance(listed, BorrowedNames):
        return {}
    places = {normalise_name(listed[key]): place for place, key in enumerate(sorted(listed))}
    found = {
        id: places[key] for id, name in table.items() if (key := normalise_name(name)) in places
    }
    detected = {ids[label] for label in own.used} if own else set()
    # A list that lacks a class that was detected is not this model's.
    if not own or len(places) < len(listed) or not detected <= found.keys():
        return {}
    owners = {place: id for id, place in sorted(found.items(), key=lambda p: p[0] in detected)}
    return {id: place for place, id in owners.items()}


def _by_name(own: ClassList, reference: ClassList) -> dict[int, int]:
    """Return the reference's id for each label whose name it has."""
    # Of two with one name, the one with objects is meant: Roboflow adds an empty category 0.
    used = set(reference.used)
    order = sorted(reference.names, key=lambda id: (id in used, -id))
    exact = {reference.names[id]: id for id in order}
    loose = {normalise_name(reference.names[id]): id for id in order}
    spellings = Counter(own.names.values())
    ids = {}
    for label in own.labels:
        name = own.names.get(label)
        is_own_id = own.numbering is not Numbering.NAMES and label in used
        if name == reference.names.get(label) and (not name or spellings[name] > 1 or is_own_id):
            ids[label] = label
        elif name and normalise_name(name) in loose:
            ids[label] = exact.get(name, loose[normalise_name(name)])
    return ids


def _map_onto(
    own: ClassList, reference: ClassList, table: dict[int, str], notices: list[Notice]
) -> tuple[ClassList, dict[int, int]]:
    """Return the list as it is understood, and the class id of each label.

    Classes that the reference lacks join `table`.
    """
    if own.names:
        how, ids = "Classes are matched by name.", _by_name(own, reference)
    elif own.model_index:
        how, ids = f"The class numbers of the {own.role} are renumbered.", dict(own.model_index)
    elif reference.numbering is Numbering.NAMES:
        if len(reference.names) > 1 or len(own.used) > 1:
            listed = join_first(reference.names.values())
            raise InputError(
                f"Classes have names in the {reference.role} ({listed}) "
                f"and numbers in the {own.role} ({join_first(own.used)})",
                code="names_needed",
                advice=Advice("Set {} to a list of the classes, in order.", Option("names")),
            )
        how = f"Class {own.used[0]} of the {own.role} is taken to be {join_first(table.values())}."
        ids = {own.used[0]: reference.labels[0]}
    elif reference.names and _are_indices(own, reference):
        how = f"The class numbers of the {own.role} are indices into the categories sorted by id."
        own, ids = replace(own, numbering=Numbering.INDICES), dict(enumerate(reference.labels))
    else:
        how = "Classes are matched by their ids, as written."
        ids = {label: label for label in (reference.labels if reference.names else own.used)}
        if reference.names:
            own = replace(own, numbering=Numbering.IDS)
        elif own.numbering is Numbering.INDICES:
            ids |= {label: label for label in reference.used}
    is_borrowed = own.role == "truth" and reference.role == "candidates" and not own.names
    notices.append(Notice(how, code="truth_unnamed" if is_borrowed else "class_matching"))

    unmatched = [label for label in own.used if label not in ids]
    taken = {*reference.labels, *ids.values()}
    spare = (id for id in range(2**31) if id not in taken)
    for label in unmatched:
        ids[label] = next(spare) if label in taken else label
        taken.add(ids[label])
        # A class that had to take another id is still shown by its own number.
        own_number = placeholder_name(label) if ids[label] != label else ""
        table[ids[label]] = own.names.get(label) or own_number
    if unmatched:
        listed = join_first(own.names.get(label) or placeholder_name(label) for label in unmatched)
        text = f"Some classes of the {own.role} are not in the {reference.role} ({listed})."
        # Numbers that match nothing are a mistake; a detector may well know more names.
        warning = not own.names or unmatched == own.used
        notices.append(Notice(text, warning, code="unmatched_classes"))
    return own, ids


def _are_indices(own: ClassList, reference: ClassList) -> bool:
    """Return whether labels are indices: what the format means, unless only the other fits."""
    fit_ids = reference.names.keys() >= set(own.used)
    fit_indices = all(0 <= label < len(reference.labels) for label in own.used)
    if own.numbering is Numbering.INDICES:
        return fit_indices or not fit_ids
    return own.numbering is Numbering.EITHER and fit_indices and not fit_ids


def _look_alikes(classes: Classes) -> list[Notice]:
    """'A' and 'a' may well be two classes; 'Cat', 'cat' and 'cat.' are seldom meant to be."""
    spellings: dict[str, set[str]] = {}
    for name in classes.names:
        spellings.setdefault(normalise_name(name).rstrip(".,;\0"), set()).add(name)
    alike = [sorted(names) for key, names in spellings.items() if len(names) > 1 and len(key) > 1]
    pairs = join_first(" and ".join(map(repr, names)) for names in alike)
    text = f"Classes that look alike are counted apart: {pairs}."
    return [Notice(text, warning=True, code="similar_class_names")] if alike else []
