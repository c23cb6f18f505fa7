"""The third stage of loading: one list of classes for the truth, the candidates and the model.

Classes pair by name, or by a way to read their numbers (see `numbering`). Boxes are compared once,
to count the votes that decide between those ways.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import LabelKind, RawBoxes, Role, Sides
from nmsviewer.io.loading import numbering
from nmsviewer.io.loading.class_map import GIVE_LIST, Pairing
from nmsviewer.io.loading.numbering import NO_CLASSES, Names, SideClasses, Votes, by_name
from nmsviewer.model import Classes, InputError, Notice, Source
from nmsviewer.model.classes import ClassInfo, normalise_name, placeholder_name
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_Ids = dict[int, int]
"""The class id of each of one side's labels."""


def match_classes(
    sides: Sides, images: int, names: Mapping[Role, Names], source: Source | None
) -> tuple[Classes, dict[int, int], list[Notice]]:
    """Return one list of classes, the position there of each label of the truth, and any notices.

    `names` has any list given for each side. The rows of each side are in pixels, and in the order
    of the `images`; their labels become positions in the list. Raises a question where the classes
    do not pair, unless there is no `source` whose options could answer it.
    """
    votes = numbering.count_votes(sides, images)
    truth, model = (_class_list(sides.get(role), role) for role in ("truth", "candidates"))
    for_truth, for_model = names.get("truth", {}), names.get("candidates", {})
    if truth.used and for_truth and not truth.names:
        truth = numbering.read_numbers(truth, for_truth, NO_CLASSES, Votes())
    declared, truth_has_names = truth.labels, bool(truth.names)
    truth, model = _paired(truth, model, for_model, votes, sides["candidates"])
    unpaired = _names_against_numbers(truth, model)
    if unpaired and not source:
        raise InputError(unpaired, code="names_needed", advice=GIVE_LIST)
    table, of_truth, of_model = _one_table(truth, model, for_truth or for_model)
    classes = _with_model(table, model, of_model, for_model)
    notices = [*_corrections(truth, "truth"), *_corrections(model, "candidates")]
    if declared and model.labels:
        known = {of_truth[label] for label in declared if label in of_truth}
        classes = replace(classes, not_in_truth=frozenset(table) - known)
        pairs = [f"{own[0].name} as {table[id]}" for id, own in classes.in_model.items() if own]
        notices += [_decided(f"counting {join_first(pairs, 4)}", "class_synonyms")] if pairs else []
    task.current().check()

    held, detected = {of_truth[k] for k in truth.used}, {of_model[k] for k in model.used}
    if source and detected:
        by_id = Votes()
        for (det, gt), n in votes.items() if held else ():
            by_id[of_model[det], of_truth[gt]] += n
        model_has_names = sides["candidates"].names or (source.candidates_names and model.names)
        has_names = {"truth": truth_has_names, "candidates": model_has_names}
        unnamed = [role for role in has_names if not has_names[role]]
        Pairing(classes, held, detected, by_id, unnamed, unpaired, source).check()

    classless = [role for role, raw in sides.items() if raw.labels is None and len(raw)]
    nearly_all = [det for (det, _), n in votes.items() if n >= max(20, 0.95 * votes.total())]
    if classless == ["truth"] and len(model.used) > 1 and nearly_all:
        id = of_model[nearly_all[0]]
        of_truth = {0: id}
        classes = replace(classes, not_in_truth=frozenset(table) - {id})
        notices.append(_decided(f"the objects taken to be {classes.listed([id])}", "no_classes"))
    elif classless or not table:
        used = held | detected or set(table)
        if len(used) > 1:
            what = f"all classes count as one, with none in the {classless[0]}"
            notices.append(_decided(what, "no_classes"))
        names_of, indices = ({0: "object"}, {}) if len(used) != 1 else (table, classes.model_index)
        id = min(used) if len(used) == 1 else 0
        classes = Classes.from_names({id: names_of[id]}, {id: indices[id]} if id in indices else {})
        of_truth, of_model = dict.fromkeys((0, *of_truth), id), dict.fromkeys((0, *of_model), id)

    position = {id: place for place, id in enumerate(classes.ids)}
    for role, raw in sides.items():
        ids = of_truth if role == "truth" else of_model
        keys = sorted(ids)
        rows = np.zeros(len(raw), int) if raw.labels is None else np.searchsorted(keys, raw.labels)
        places = np.array([position[ids[label]] for label in keys], np.int32)
        sides[role] = replace(raw, labels=places[rows])
    return classes, {label: position[id] for label, id in of_truth.items()}, notices


def _class_list(raw: RawBoxes | None, role: str) -> SideClasses:
    if raw is None or raw.labels is None or not (len(raw) or raw.names):
        return NO_CLASSES
    own = SideClasses(raw.used_labels, raw.names, raw.numbering)
    limits.check(len(own.used), limits.MAX_CLASSES, "classes", role)
    if raw.names and raw.numbering is LabelKind.INDICES:
        return replace(own, model_index={label: label for label in own.labels})
    return own


def _paired(
    truth: SideClasses, model: SideClasses, listed: Names, votes: Votes, found: RawBoxes
) -> tuple[SideClasses, SideClasses]:
    """Return both sides with their numbers read, and the model's labels paired with the truth's."""
    if not model.labels:
        return truth, model
    # Only the results of Ultralytics' `val` give each image both a name and an id.
    named = all(ref.name and ref.id is not None for ref in found.refs)
    from_val = found.numbering is LabelKind.IDS and named and not found.lists_images
    if not truth.labels:
        votes = Votes()
    elif listed and not (truth.names or model.names):
        if truth.numbering is LabelKind.INDICES:
            truth = replace(truth, names=listed)
        else:
            model = numbering.read_numbers(model, listed, NO_CLASSES, Votes(), from_val)
    if not model.names:
        return truth, numbering.read_numbers(model, listed, truth, votes, from_val)
    if truth.used and not truth.names:
        swapped = Votes({(gt, det): n for (det, gt), n in votes.items()})
        truth = numbering.read_numbers(truth, {}, model, swapped)
        return truth, replace(model, onto={det: gt for gt, det in truth.onto.items()})
    return truth, by_name(model, truth)


def _names_against_numbers(truth: SideClasses, model: SideClasses) -> str:
    """Return why no class pairs, if one side has only names and the other only numbers."""
    if model.onto or not (truth.used and model.labels):
        return ""
    template = "Classes have names in the {} ({}) and numbers in the {} ({})"
    if truth.numbering is LabelKind.NAMES and not model.names:
        names, numbers = join_first(truth.names.values()), join_first(model.used)
        return template.format("truth", names, "candidates", numbers)
    if model.numbering is LabelKind.NAMES and not truth.names:
        names, numbers = join_first(model.names.values()), join_first(truth.used)
        return template.format("candidates", names, "truth", numbers)
    return ""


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
    indices = {ids[k]: index for k, index in model.model_index.items() if k in ids and index >= 0}
    if not indices and listed and not isinstance(listed, numbering.BorrowedNames):
        used = [ids[label] for label in model.used]
        in_order = {place: listed[key] for place, key in enumerate(sorted(listed))}
        file = SideClasses([], in_order, LabelKind.NAMES)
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
