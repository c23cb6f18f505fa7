"""The identity of a class: its name, its id in the data, and its index in the model."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self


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

    def find(self, key: int | str | ClassInfo) -> list[int]:
        """Return the ids of the classes that an id, a name or a record from other data means.

        A number is an id if any class has it, and otherwise a name, such as a barcode. A record
        goes by its name. Where it or a class has none, the model's index decides, or else the id.
        """
        if isinstance(key, int):
            return [key] if key in self.by_id else self._named(str(key))
        if isinstance(key, str):
            return self._named(key) or (self.find(int(key)) if key.isdecimal() else [])
        here = self.by_id.get(key.id)
        if here and key.name and here.name == key.name:
            return [key.id]
        if key.name and (named := self._named(key.name)):
            return named
        if key.model_index is not None and self.model_index:
            here = self._by_index.get(key.model_index)
        return [here.id] if here and None in (here.name, key.name) else []

    def _named(self, name: str) -> list[int]:
        alike = self._by_name.get(normalise_name(name), [])
        return [id for id in alike if self.by_id[id].name == name] or alike

    @cached_property
    def _by_index(self) -> dict[int | None, ClassInfo]:
        return {info.model_index: info for info in self.by_id.values()}

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for id, name in zip(self.ids, self.names, strict=True):
            ids.setdefault(normalise_name(name), []).append(id)
        return ids
