"""Renaming and merging classes, as a class map asks."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from nmsviewer.model import InputError
from nmsviewer.model.classes import Classes, ClassInfo, normalise_name
from nmsviewer.model.dataset import Dataset
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first


def as_class_map(mapping: object) -> ClassMap | None:
    """Return a caller's mapping, from name or id to name or id, as pairs of text."""
    if mapping is None:
        return None
    if not isinstance(mapping, Mapping) or not all(
        isinstance(key, str | Integral) and str(key).strip()
        for pair in mapping.items()
        for key in pair
    ):
        cause = f"class_map must be as in {{'van': 'car'}}, with names or ids, not {mapping!r:.60}"
        raise InputError(cause, code="invalid_option")
    return tuple((str(old).strip(), str(new).strip()) for old, new in mapping.items()) or None


def check_class_map(class_map: ClassMap | None, *loaded: Classes) -> None:
    """Raise if the map renames a class that none of the datasets `loaded` with it had."""
    absent = [old for old, _ in class_map or () if not any(one.find(old) for one in loaded)]
    if absent:
        raise InputError(
            f"The class map names classes that the data lacks: {join_first(absent)}. "
            f"The data has {loaded[-1].listed()}",
            code="absent_class",
        )


def with_class_map(dataset: Dataset, class_map: ClassMap) -> Dataset:
    """Return the dataset with its classes renamed on both sides."""
    if not class_map:
        return dataset
    classes, new_ids = renamed(dataset.classes, class_map)
    labels = np.searchsorted(classes.ids, [*new_ids.values()]).astype(np.int32)
    candidates, truth = dataset.candidates, dataset.truth
    return replace(
        dataset,
        classes=classes,
        candidates=replace(candidates, labels=labels[candidates.labels]),
        truth=None if truth is None else replace(truth, labels=labels[truth.labels]),
    )


def renamed(classes: Classes, class_map: ClassMap) -> tuple[Classes, dict[int, int]]:
    """Return the classes as the map leaves them, and the new id of each old one.

    A merged class has the truth's id of the target, or else the truth's lowest id among its
    members. Pairs that name no class are passed over.
    """
    targets = _targets(classes, class_map)
    groups: dict[int | str, list[ClassInfo]] = {}
    for id, info in classes.by_id.items():
        groups.setdefault(targets[id], []).append(info)

    names, indices, members, in_model = {}, {}, {}, {}
    new_ids: dict[int, int] = {}
    for target, group in groups.items():
        id = min(group, key=lambda one: (one.id in classes.not_in_truth, one.id != target)).id
        name = target if isinstance(target, str) else classes.by_id[target].name
        names[id] = name or ""
        new_ids |= {one.id: id for one in group}
        own = tuple(part for one in group for part in classes.model_classes(one.id))
        if known := [part.model_index for part in own if part.model_index is not None]:
            indices[id] = min(known)
        is_changed = len(group) > 1 or name != group[0].name
        if is_changed:
            members[id] = tuple(group)
        if is_changed or id in classes.in_model:
            in_model[id] = own
    result = replace(
        Classes.from_names(names, indices),
        not_in_truth=classes.not_in_truth.intersection(names),
        members=members,
        in_model=in_model,
    )
    return result, {id: new_ids[id] for id in classes.ids}


def _targets(classes: Classes, class_map: ClassMap) -> dict[int, int | str]:
    """Return what each class ends as: the id of a class, or a new name.

    Pairs chain, so that "van=truck,truck=car" makes cars of all three.
    """
    new_names: dict[str, str] = {}

    def meant(key: str) -> list[int | str]:
        return [*classes.find(key)] or [new_names.setdefault(normalise_name(key), key)]

    steps: dict[int | str, int | str] = {}
    for old, new in class_map:
        target = min(meant(new), key=lambda id: id in classes.not_in_truth)
        for member in meant(old):
            if member != target and steps.setdefault(member, target) != target:
                raise InputError(f"The class map renames {old} twice", code="invalid_option")

    def end_of(id: int) -> int | str:
        path: list[int | str] = [id]
        while path[-1] in steps:
            if steps[path[-1]] in path:
                raise InputError(
                    f"The class map renames {classes.listed([id])} in a circle. "
                    "It applies to both sides, so it cannot swap classes",
                    code="invalid_option",
                )
            path.append(steps[path[-1]])
        return path[-1]

    return {id: end_of(id) for id in classes.ids}
