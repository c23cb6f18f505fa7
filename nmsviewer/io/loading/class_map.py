"""The class map: renaming and merging classes by it, and asking for one where they do not pair."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.io.loading.numbering import Votes
from nmsviewer.model import Advice, AmbiguousInput, Dataset, InputError, Option, Reading, Source
from nmsviewer.model.classes import Classes, ClassInfo, normalise_name
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first

GIVE_LIST = Advice("Set {} to a file that lists the classes, in order.", Option("names"))
_Groups = list[list[int]]
_FEWEST_OBJECTS = 3
"""So many show that two classes go together."""
_FEWEST_ASTRAY = 10
"""So many objects under boxes of another class put a numbering in doubt."""


def as_class_map(mapping: Any) -> ClassMap | None:
    """Return a caller's mapping, from name or id to name or id, as pairs of text."""
    if mapping is None:
        return None
    keys = [*mapping, *mapping.values()] if isinstance(mapping, Mapping) else [None]
    if not all(isinstance(key, str | Integral) and str(key).strip() for key in keys):
        cause = f"class_map must be as in {{'van': 'car'}}, with names or ids, not {mapping!r:.60}"
        raise InputError(cause, code="invalid_option")
    return tuple((str(old).strip(), str(new).strip()) for old, new in mapping.items()) or None


def check_class_map(class_map: ClassMap | None, *loaded: Classes) -> None:
    """Raise if the map renames a class that none of the datasets `loaded` with it had."""
    absent = [old for old, _ in class_map or () if not any(one.find(old) for one in loaded)]
    if absent:
        cause = f"The class map names classes that the data lacks: {join_first(absent)}"
        raise InputError(f"{cause}. The data has {loaded[-1].listed()}", code="absent_class")


def with_class_map(dataset: Dataset, class_map: ClassMap) -> Dataset:
    """Return the dataset with its classes renamed on both sides."""
    if not class_map:
        return dataset
    classes, new_ids = _renamed(dataset.classes, class_map)
    labels = np.searchsorted(classes.ids, [*new_ids.values()]).astype(np.int32)
    candidates = replace(dataset.candidates, labels=labels[dataset.candidates.labels])
    if (truth := dataset.truth) is not None:
        truth = replace(truth, labels=labels[truth.labels])
    return replace(dataset, classes=classes, candidates=candidates, truth=truth)


def _renamed(classes: Classes, class_map: ClassMap) -> tuple[Classes, dict[int, int]]:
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
    result = replace(Classes.from_names(names, indices), members=members, in_model=in_model)
    result = replace(result, not_in_truth=classes.not_in_truth.intersection(names))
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
    source: Source

    def check(self) -> None:
        """Raise a question about classes that pair wrongly. Those in the class map are settled."""
        settled = self.classes.find_all(key for pair in self.source.class_map or () for key in pair)
        if self.held:
            self._check_numbers(settled)
            self._check_names(settled)
        # 'Cat', 'cat' and 'cat.' look alike; but 'A' and 'a' may be letters.
        spellings: dict[str, dict[str, int]] = {}
        for id in (*sorted(self.held), *sorted(self.detected)):
            if name := self.classes.by_id[id].name:
                spellings.setdefault(normalise_name(name).rstrip(".,;\0"), {}).setdefault(name, id)
        alike = ([*ids.values()] for key, ids in spellings.items() if len(ids) > 1 and len(key) > 1)
        if groups := [group for group in alike if settled.isdisjoint(group)]:
            self._ask("Some classes have nearly the same name", "similar_class_names", groups)

    def _shares(self) -> Iterator[tuple[int, int, int, float, float]]:
        """Yield each pair of classes, its votes, and their share of each class's, most first."""
        boxes, objects = Counter[int](), Counter[int]()
        for (det, gt), n in self.votes.items():
            boxes[det] += n
            objects[gt] += n
        return ((*p, n, n / boxes[p[0]], n / objects[p[1]]) for p, n in self.votes.most_common())

    def _check_numbers(self, settled: set[int]) -> None:
        """Raise if many numbers steadily go with another class: a weak model's mistakes scatter."""
        steady = {(det, gt): n for det, gt, n, *shares in self._shares() if min(shares) > 0.5}
        if (cause := self.names_against_numbers) and not settled:
            pairs = [[det, gt] if "truth" in self.unnamed else [gt, det] for det, gt in steady]
            raise AmbiguousInput(cause, self._answers(pairs), code="names_needed", advice=GIVE_LIST)
        steady = {pair: n for pair, n in steady.items() if n >= _FEWEST_OBJECTS}
        astray = {p: n for p, n in steady.items() if p[0] != p[1] and settled.isdisjoint(p)}
        are_many = sum(astray.values()) >= _FEWEST_ASTRAY and len(astray) * 3 > len(steady)
        if self.unnamed and are_many and not cause:
            listed = self.classes.listed
            found = (f"boxes read as {listed([det])} on {listed([gt])}" for det, gt in astray)
            cause = f"The two sides number their classes differently: there are {join_first(found)}"
            raise AmbiguousInput(cause, code="classes_disagree", advice=self._give_names())

    def _check_names(self, settled: set[int]) -> None:
        """Raise if a class that the truth lacks lies on undetected ones, or if no class pairs."""
        classes, under = self.classes, dict[int, list[int]]()
        none_pair = self.detected <= classes.not_in_truth and not settled
        for det, gt, n, of_boxes, of_objects in self._shares():
            is_free = not (gt in self.detected or gt in classes.unnamed)
            # A class of the truth joins another only as a fair share of what the boxes lie on.
            is_usual = of_boxes > 0.1 if n >= _FEWEST_OBJECTS else none_pair and of_boxes > 0.5
            if det in classes.not_in_truth and is_free and is_usual and of_objects > 0.5:
                under.setdefault(det, []).append(gt)
        if groups := [[*gts, det] for det, gts in under.items() if settled.isdisjoint([*gts, det])]:
            cause = "The candidates and the truth give the same objects different names"
            others = self.held.difference(self.detected, settled, *groups)
            self._ask(cause, "classes_named_differently", groups, sorted(others))
        if none_pair and (self.source.candidates or not self.unnamed):
            own, its = classes.listed(sorted(self.detected)), classes.listed(sorted(self.held))
            cause = f"No class of the candidates is in the truth: they have {own}, and it has {its}"
            advice = Advice("Say which are the same with {}.", Option("class_map"))
            advice = _or_encoding(self._give_names() if self.unnamed else advice, cause)
            raise AmbiguousInput(cause, self._answers([]), code="no_class_pairs", advice=advice)

    def _give_names(self) -> Advice:
        options = [Option(f"{role}_names") for role in self.unnamed]
        form = "a file of lines like `1: cat`, or of one name a line if the numbers count from 0"
        places = " and ".join("{}" for _ in options)
        return Advice(f"Name the classes with {places}: {form}.", *options)

    def _answers(self, groups: _Groups) -> list[Reading]:
        """Return the answers that each group is one class, named by its first, and that none is."""
        named = [[self.classes.key_of(id) for id in group] for group in groups]
        # A class that is mapped to itself is right as it is.
        alone = [names[-1] for names in named] or [self.classes.key_of(min(self.detected))]
        same = [(name, names[0]) for names in named for name in names[1:]]
        apart, before = [(name, name) for name in alone], self.source.class_map or ()
        maps = {"They are the same classes": same, "They are different classes": apart}
        sources = {k: replace(self.source, class_map=(*before, *maps[k])) for k in maps if maps[k]}
        return [Reading(text, source) for text, source in sources.items()]

    def _ask(self, cause: str, code: str, groups: _Groups, others: Sequence[int] = ()) -> None:
        """Raise the question whether each group is one class. `others` may belong to them too."""
        readings = self._answers(groups)
        maps = (Option("class_map", reading.source.class_map) for reading in readings)
        advice = Advice("If they are the same classes, use {}. To keep them apart, use {}.", *maps)
        named = [f"({', '.join(map(self.classes.key_of, group))})" for group in groups]
        cause = f"{cause}: {join_first(named, 8)}"
        if rest := join_first((self.classes.by_id[id].name or id for id in others), 8):
            cause += f", and perhaps others, since no candidates are of class {rest}"
        raise AmbiguousInput(cause, readings, code=code, advice=_or_encoding(advice, str(named)))


def _or_encoding(advice: Advice, names: str) -> Advice:
    template = "If a name looks wrong, set {} to that of its file, such as cp950 or shift_jis."
    return advice if names.isascii() else Advice(template, Option("encoding")) + advice
