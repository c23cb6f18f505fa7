"""The identity of a class: its name, its id in the data, and its index in the model."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from nmsviewer.model.text import join_first


class ClassInfo(NamedTuple):
    """One class. Saved settings hold this, so that they can follow it to other data."""

    id: int
    name: str | None = None
    model_index: int | None = None


def placeholder_name(class_id: int) -> str:
    """Return what is shown for a class that has no name."""
    return f"class {class_id}"


def normalise_name(name: str) -> str:
    """Return a class name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Classes:
    """The classes of a dataset. A label is a position in these tuples."""

    ids: tuple[int, ...]
    """Ascending. They are the truth's, where it has ids."""
    names: tuple[str, ...]
    unnamed: frozenset[int] = frozenset()
    """The ids that the input gives no name. Their `names` are placeholders."""
    model_index: Mapping[int, int] = field(default_factory=dict, hash=False)
    """From id to the model's index, for the classes where the input tells it."""
    not_in_truth: frozenset[int] = frozenset()
    """The ids of the classes that the truth neither declares nor holds."""
    members: Mapping[int, tuple[ClassInfo, ...]] = field(default_factory=dict, hash=False)
    """For each class that was renamed or merged, the classes that it was made of."""
    in_model: Mapping[int, tuple[ClassInfo, ...]] = field(default_factory=dict, hash=False)
    """For each class that the model has under another name, as several or not at all, the model's
    own classes. `model_index` then holds only the lowest of their indices."""

    @classmethod
    def from_names(cls, names: Mapping[int, str], model_index: Mapping[int, int] = {}) -> Self:
        """Return the classes with these ids and names. An empty name stands for none."""
        ids = tuple(sorted(names))
        shown = tuple(names[id] or placeholder_name(id) for id in ids)
        return cls(ids, shown, frozenset(id for id in ids if not names[id]), dict(model_index))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def by_id(self) -> dict[int, ClassInfo]:
        """The record of each class."""
        return {
            id: ClassInfo(id, None if id in self.unnamed else name, self.model_index.get(id))
            for id, name in zip(self.ids, self.names, strict=True)
        }

    def model_classes(self, id: int) -> tuple[ClassInfo, ...]:
        """Return the model's own classes that count as class `id`, with their names and indices.

        After "van" is renamed to "car", the class "car" gives the model's car and its van.
        """
        return self.in_model.get(id, (self.by_id[id],))

    def key_of(self, id: int) -> str:
        """Return a class as a class map names it: by its name, or else by its id."""
        return self.by_id[id].name or str(id)

    def listed(self, ids: Iterable[int] | None = None) -> str:
        """Return the first of the classes, or of these ids, as in "1 (person), 3 (car)"."""
        records = (self.by_id[id] for id in (self.ids if ids is None else ids))
        return join_first((f"{one.id} ({one.name})" if one.name else one.id for one in records), 12)

    def find_all(self, keys: Iterable[int | str | ClassInfo]) -> set[int]:
        """Return the ids that `find` gives for any of the keys."""
        return {id for key in keys for id in self.find(key)}

    def find(self, key: int | str | ClassInfo) -> list[int]:
        """Return the ids of the classes that an id, a name or a record from other data means.

        A number is an id if any class has it, and otherwise a name, such as a barcode. A record
        goes by its name. Where it or a class has none, the model's index decides, or else the id.
        A class that was renamed or merged is also found by what it was called before.
        """
        if isinstance(key, int):
            return self._numbered(key) or self._named(str(key))
        if isinstance(key, str):
            return self._named(key) or (self.find(int(key)) if key.isdecimal() else [])
        here = next((self.by_id[id] for id in self._numbered(key.id)), None)
        if here and key.name and here.name == key.name:
            return [key.id]
        if key.name and (named := self._named(key.name)):
            return named
        if key.model_index is not None and self.model_index:
            here = self._by_index.get(key.model_index)
        return [here.id] if here and None in (here.name, key.name) else []

    def _numbered(self, number: int) -> list[int]:
        if number in self.by_id:
            return [number]
        return [id for id, former in self._former if former.id == number][:1]

    def _named(self, name: str) -> list[int]:
        plain = normalise_name(name)
        if alike := self._by_name.get(plain):
            return [id for id in alike if self.by_id[id].name == name] or alike
        renamed = (id for id, old in self._former if old.name and normalise_name(old.name) == plain)
        return list(dict.fromkeys(renamed))

    @cached_property
    def _former(self) -> list[tuple[int, ClassInfo]]:
        """Each class as it was before renaming, with the id that it has now."""
        tables = (self.members, self.in_model)
        return [(id, old) for table in tables for id, olds in table.items() for old in olds]

    @cached_property
    def _by_index(self) -> dict[int | None, ClassInfo]:
        return {
            own.model_index: self.by_id[id] for id in self.ids for own in self.model_classes(id)
        }

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for id, name in zip(self.ids, self.names, strict=True):
            ids.setdefault(normalise_name(name), []).append(id)
        return ids
