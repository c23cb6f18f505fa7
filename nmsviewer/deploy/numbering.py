"""The numbers by which a deployed model knows each class."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal, TypeAlias

from nmsviewer.deploy.text import ClassLegend
from nmsviewer.io.writers import GIVE_MODEL_NAMES
from nmsviewer.model import Classes, ClassInfo, InputError, Notice, Settings
from nmsviewer.model.text import join_first

Knows: TypeAlias = Literal["index", "name", "label"]
"""How a target knows a class: by the model's index, by name too, or by any label it is given."""

_NO_ID = -(2**62)
"""Classes that are only named count up from here, far from any id."""


def classes_in(settings: Settings) -> Classes:
    """Return the classes as far as the settings alone tell: saved records, ids and names."""
    keys = settings.class_keys
    records = [key for key in keys if isinstance(key, ClassInfo)]
    names = {record.id: record.name or "" for record in records}
    indices = {r.id: r.model_index for r in records if r.model_index is not None}
    saved, spare_ids = Classes.from_names(names), count(_NO_ID)
    for key in keys:
        if isinstance(key, int) and not saved.find(key):
            names[key] = ""
        elif isinstance(key, str) and not saved.find(key):
            names[next(spare_ids)] = key
    return Classes.from_names(names, indices)


def with_saved_indices(classes: Classes, settings: Settings) -> Classes:
    """Return the classes with the indices in saved settings, if the data tells none."""
    saved = (key for key in settings.class_keys if isinstance(key, ClassInfo))
    indices = {
        id: record.model_index
        for record in saved
        if record.model_index is not None
        for id in classes.find(record)
    }
    return replace(classes, model_index=classes.model_index or indices)


def indexed_by(classes: Classes, model_names: Sequence[str]) -> Classes:
    """Return the classes with the indices that their names have in the model's list.

    A class that is not listed keeps its index, unless the known indices disagree with the list.
    """
    listed, known = Classes.from_names(dict(enumerate(model_names))), classes.model_index
    indices = {}
    for id in classes.ids:
        _, name, index = next(iter(classes.model_classes(id)), ClassInfo(id))
        if name and (found := listed.find(name)):
            indices[id] = index if index in found else found[0]
    agree = all(known.get(id, index) == index for id, index in indices.items())
    return replace(classes, model_index={**known, **indices} if agree else indices)


def with_model_names(settings: Settings, model_names: Sequence[str]) -> Settings:
    """Return the settings with each class's name and index in the model. A bare id is an index."""
    saved = {key.id for key in settings.class_keys if isinstance(key, ClassInfo)}
    places = {k: ClassInfo(k, name, k) for k, name in enumerate(model_names) if k not in saved}
    settings = settings.map_classes(lambda key: [places.get(key, key)])
    classes = indexed_by(classes_in(settings), model_names)
    if settings.class_keys and not classes.model_index:
        cause = f"None of the settings' classes is among the model's: {join_first(model_names, 12)}"
        raise InputError(cause, code="class_not_in_model")
    return settings.resolved(classes)[0].with_records(classes)


def has_id(info: ClassInfo) -> bool:
    """Return whether a class from `classes_in` has an id of its own, and not just a name."""
    return info.id >= _NO_ID // 2


def merged_in_model(settings: Settings, classes: Classes) -> list[int]:
    """Return the ids of the classes whose boxes meet in NMS under several of the model's labels."""
    if settings.method == "none" or settings.classes == "agnostic":
        return []
    counting = settings.only_classes or classes.ids
    return [id for id, own in classes.in_model.items() if len(own) > 1 and id in counting]


def number_classes(
    settings: Settings, classes: Classes, knows: Knows, typed: Collection[object] = ()
) -> tuple[Settings, ClassLegend, list[Notice]]:
    """Return `settings` in the target's numbers, what those mean, and any classes left out.

    Raises an `InputError` if a class's number is not known. The numbers among `typed` were given
    with no data, and so are the model's own.
    """
    grouped = {id for group in settings.groups for id in group}
    merged = [[id] for id in merged_in_model(settings, classes) if id not in grouped]
    settings = replace(settings, groups=[*settings.groups, *merged])
    in_model = {id: _in_model(classes, id) for id in settings.class_keys}
    known, spare = bool(classes.model_index), count(-1, -1)
    numbers: dict[int, list[int]] = {}
    names: dict[int, str] = {}
    for id, records in in_model.items():
        numbers[id] = []
        for own in records:
            if own.model_index is not None:
                number = own.model_index
            elif knows == "name" and own.name and not (known and has_id(own)):
                number = next(spare)  # which no model has, so that the name alone decides
            elif not known and has_id(own) and (knows == "label" or id in typed):
                number = own.id
            elif known and has_id(own):
                continue  # the model lacks this class
            else:
                cause = f"The model's index for the class {own.name or own.id} is not known"
                raise InputError(cause, code="unknown_model_index", advice=GIVE_MODEL_NAMES)
            numbers[id].append(number)
            names |= {number: own.name} if own.name else {}
    if settings.only_classes and not any(numbers[id] for id in settings.only_classes):
        listed = classes.listed(id for id in settings.only_classes if id in classes.by_id)
        cause = f"The model has none of the classes that count: {listed}"
        raise InputError(cause, code="class_not_in_model", advice=GIVE_MODEL_NAMES)
    remark = "Classes are the model's indices, from 0"
    if knows == "label":
        numbered = remark if known else "Classes are the ids of the data"
        remark = f"{numbered}: `labels` must hold these"
    elif knows == "name" and names:
        remark = "Classes are looked up by their names in the model"
    legend = ClassLegend(names, known, f"{remark}." if numbers else "")
    lacking = [
        classes.key_of(id) if id in classes.by_id else id for id in numbers if not numbers[id]
    ]
    cause = f"The model has no class {join_first(lacking)}, so the export has no threshold for it."
    notices = [Notice(cause, code="class_not_in_model")] if lacking else []
    return settings.map_classes(numbers.__getitem__), legend, notices


def _in_model(classes: Classes, id: int) -> Sequence[ClassInfo]:
    """Return the model's classes for an id. A single one takes its index from `model_index`."""
    own = classes.model_classes(id) if id in classes.by_id else [ClassInfo(id)]
    return [own[0]._replace(model_index=classes.model_index.get(id))] if len(own) == 1 else own
