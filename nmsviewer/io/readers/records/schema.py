"""The reader of nested records: a file lists images, and an image lists its annotations."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nmsviewer.io.common.raw_boxes import BoxFormat, ImageRef, Numbering, RawBoxes, Role
from nmsviewer.io.readers import json_text, keyed
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.shapes import Shape, Shapes

_OPENING = 1 << 18
_SCORE = r'"(score|conf|confidence)"\s*:\s*"?[-\d]'


@dataclass(frozen=True)
class Schema:
    """Where a format keeps its images and boxes.

    The functions just index what they are given. Whatever makes one fail is left out, with a
    warning.
    """

    name: str
    signs: tuple[str, ...]
    """Patterns that all occur near the start of such a file."""
    image: Callable[[Any], ImageRef]
    """From a record to its image."""
    items: Callable[[Any, Role], Iterable[Any] | None]
    """From a record to its annotations, or to None if nobody has looked at the image."""
    shape: Callable[[Any], Shape]
    records: Callable[[Any], Iterable[Any]] = lambda value: [value]
    """From each of `values` to the records in it."""
    values: Callable[[Document, list[str]], Iterable[Any]] = json_text.values
    names: Callable[[Any], Mapping[Any, str]] = lambda value: {}
    """From each of `values` to the class names that it lists."""
    fmt: BoxFormat = "xyxy"
    normalised: bool = False
    numbering: Numbering = Numbering.EITHER
    lists_images: bool = True
    has_columns: bool = False
    """Whether files differ in their box format, so that the user may name it."""
    sign_of_truth: str | None = None
    """A pattern that shows a file to be truth, even if it has scores."""

    def sniff(self, document: Document) -> Sniffed | None:
        """Recognise a file by its signs."""
        opening = document.text[:_OPENING]
        if not all(re.search(sign, opening) for sign in self.signs):
            return None
        is_truth = self.sign_of_truth and re.search(self.sign_of_truth, opening)
        own_image = rf':\s*"([^"]*[/\\])?{re.escape(document.path.stem)}(\.\w+)?"'
        scored = not is_truth and re.search(_SCORE, opening)
        return Sniffed(bool(scored), one_image=bool(re.search(own_image, opening)))

    def read(self, documents: Iterable[Document], request: Request) -> RawBoxes:
        """Read every record of each file."""
        shapes = Shapes(request.path)
        for document in documents:
            for count, record in enumerate(self._records(document, shapes), 1):
                with shapes.attempt(f"{document.path}, record {count}"):
                    self._add(record, shapes, document, request.role)
        raw = shapes.build(self.fmt, self.numbering)
        raw = replace(raw, normalised=self.normalised, lists_images=self.lists_images)
        return keyed.with_box_format(raw, request) if self.has_columns else raw

    def _records(self, document: Document, shapes: Shapes) -> Iterable[Any]:
        for count, value in enumerate(self.values(document, shapes.left_out), 1):
            records = []
            with shapes.attempt(f"{document.path}, record {count}"):
                records = list(self.records(value))
                shapes.names.update(self.names(value))
            yield from records

    def _add(self, record: Any, shapes: Shapes, document: Document, role: Role) -> None:
        if (items := self.items(record, role)) is None:
            return
        ref = self.image(record)._replace(file=document.path)
        shapes.start_image(ref)
        for count, item in enumerate(items, 1):
            with shapes.attempt(f"{document.path}, box {count} of image {ref.name or ref.id}"):
                shapes.add(self.shape(item))


def image_named(name: Any, width: Any = None, height: Any = None) -> ImageRef:
    """Return the image of a name or, if it is written as a number, of an id."""
    if not isinstance(name, str | int) or name == "":
        raise ValueError("it names no image")
    size = size_from(width, height)
    return ImageRef(name, size=size) if isinstance(name, str) else ImageRef(id=name, size=size)


def first_of(record: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of `keys` that has one, or None."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def all_of(record: Mapping[str, Any], keys: str) -> list[Any]:
    """Return the values of keys that are separated by spaces."""
    return [record[key] for key in keys.split()]
