"""What a format is, what its reader is given, and the little that all readers share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, TypeVar

import msgspec

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import Decoder, stem_of
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role, looks_normalised
from nmsviewer.model import Advice, AmbiguousInput, InputError, Notice, Option, Reading, Source
from nmsviewer.model.geometry import Size
from nmsviewer.runtime import task

_T = TypeVar("_T")

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_LINES = re.compile(r"\s*+\{[^\n]++\n(?:(?<=[^,\[\r]\n)|(?<=[^,\[]\r\n))[\r\n]*+\{")
"""An object opens each of the first two lines, with no comma between them."""


@dataclass
class BoxFile:
    """One file of boxes, and the ways to decode it if it is JSON."""

    path: Path
    name: str
    """The image that it describes, if it does not say: its path from the folder, less suffix."""
    decoder: Decoder
    alone: bool = False
    """Whether the file was given by itself, and not found in a folder."""

    @cached_property
    def text(self) -> str:
        return self.decoder.read(self.path)

    @property
    def ref(self) -> ImageRef:
        """The image that the file is named after."""
        return ImageRef(self.name, file=self.path, alone=self.alone)

    def ref_with_name(self, image: str | None, size: Size | None) -> ImageRef:
        """Return the file's image. The name inside it goes stale on renaming, so is an alias."""
        inside = PureWindowsPath((image or "").strip()).name
        if stem_of(inside) == self.path.stem:
            return self.ref._replace(name=self.name + inside[len(self.path.stem) :], size=size)
        return self.ref._replace(size=size, alias=inside or None)

    @property
    def is_list(self) -> bool:
        """Whether the file starts as a list in JSON does."""
        return bool(re.match(r"\s*\[", self.text))

    def has(self, pattern: str) -> bool:
        """Return whether a pattern occurs, which is quicker to tell than parsing the file."""
        return bool(re.search(pattern, self.text))

    def decode(self, kind: type[_T]) -> _T:
        """Return the file's JSON as a `kind`. A number may be written as text."""
        if not self.text or self.text.isspace():
            raise InputError(f"{self.path}: the file is empty")
        try:
            with limits.reading(self.path):
                return msgspec.json.decode(self.text, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path}: {_explained(str(error), self.text)}") from error

    def decode_each(
        self, items: Iterable[tuple[int, Any]], kind: type[_T], noun: str, left_out: list[str]
    ) -> Iterator[_T]:
        """Yield the numbered pieces of JSON that are a `kind`. `left_out` gets each other one."""
        decoder, running = msgspec.json.Decoder(kind, strict=False), task.current()
        for count, item in items:
            running.check()
            try:
                yield decoder.decode(item)
            except msgspec.DecodeError as error:
                left_out.append(f"{self.path}, {noun} {count}: {error}")

    def values(self, left_out: list[str]) -> Iterable[Any]:
        """Return the items of a list, the lines of JSON Lines, or else the file's one value."""
        if self.is_list:
            items = enumerate(self.decode(list[msgspec.Raw]), 1)
            return self.decode_each(items, object, "item", left_out)
        if _JSON_LINES.match(self.text):
            lines = (pair for pair in enumerate(self.text.split("\n"), 1) if pair[1].strip())
            return self.decode_each(lines, object, "line", left_out)
        return [self.decode(object)]


def _explained(message: str, text: str) -> str:
    """Return msgspec's message with a line in place of its byte, and a remedy for a NaN."""
    if message == "Input data was truncated":
        last = text.rstrip().count("\n") + 1
        return f"the file ends on line {last}, before its JSON is complete: it may be cut short"
    if not (byte := re.search(r"\(byte (\d+)\)", message)):
        return message
    position = len(text.encode()[: int(byte[1])].decode(errors="ignore"))
    line = text.count("\n", 0, position) + 1
    if word := re.match("NaN|Infinity", text[position : position + 8]):
        column = position - text.rfind("\n", 0, position)
        return (
            f"line {line}, column {column} has {word[0]}, which Python writes but JSON does not "
            "allow. Write null in its place, or leave that box out"
        )
    return message.replace(byte[0], f"(line {line})")


class Sniffed(NamedTuple):
    """What a quick look at a file shows."""

    scored: bool
    one_image: bool
    """Whether the file is of one image, so that a folder of such files is one set."""

    @property
    def role(self) -> Role:
        return "candidates" if self.scored else "truth"


Sniff = Callable[[BoxFile], Sniffed | None]
"""Returns None if a file is not in the format."""


def signature(sign: str, score: str, one_image: bool) -> Sniff:
    """Return the look for a format that one pattern shows, and whose scores another shows."""
    return lambda file: Sniffed(file.has(score), one_image) if file.has(sign) else None


class TableSample(NamedTuple):
    """The first rows of a table, for a user to say what its columns are."""

    headings: Sequence[str]
    """As they are written. There are none if the table has no header."""
    rows: Sequence[Sequence[str]]
    layout: tuple[str, ...] = ()
    """What each column was read as. It is empty if reading failed."""


Samples = dict[Role, TableSample]


@dataclass(frozen=True)
class ReadRequest:
    """What to read: the candidates or the truth of a source."""

    source: Source
    role: Role
    decoder: Decoder
    samples: Samples = field(default_factory=dict)
    """Gets the first rows of this role, if it is a table."""

    @property
    def path(self) -> Path:
        return Path(getattr(self.source, self.role))

    @property
    def columns_option(self) -> str:
        return f"{self.role}_columns"

    @property
    def columns(self) -> str:
        return getattr(self.source, self.columns_option) or ""

    @property
    def units(self) -> str:
        return getattr(self.source, f"{self.role}_units") or ""

    def without_columns(self) -> "ReadRequest":
        """Return the request as if the user had named no columns."""
        unset: dict[str, Any] = {self.columns_option: None}
        return replace(self, source=replace(self.source, **unset))

    def with_units(self, raw: RawBoxes) -> RawBoxes:
        """Return boxes as normalised if the user says so or, failing that, if they look so."""
        is_normalised = self.units == "normalised" if self.units else looks_normalised(raw.boxes)
        return replace(raw, normalised=is_normalised)

    def wrong_columns(self, cause: str, template: str) -> InputError:
        """Return the refusal of the user's columns, with advice that names their option."""
        advice = Advice(template, Option(self.columns_option))
        return InputError(cause, code="invalid_columns", advice=advice)

    def which_columns(self, cause: str, offers: Mapping[str, str]) -> InputError:
        """Return a question. `offers` describes each answer, by its value for the columns."""
        cause, option = f"{self.path}: {cause}", self.columns_option
        if not offers:
            template = 'Name each column in {}, as in "image class _ x y w h", where _ skips one.'
            advice = Advice(template, Option(option))
            return InputError(cause, code="unknown_columns", advice=advice)
        offers = {columns: f"{self.role.capitalize()}: {text}" for columns, text in offers.items()}
        return question(cause, "ambiguous_columns", self.source, option, offers)


class Format(NamedTuple):
    """A file format: how to recognise it, and how to read it."""

    suffixes: tuple[str, ...]
    sniff: Sniff
    read: Callable[[Iterable[BoxFile], ReadRequest], Any]
    """Returns the `FileContents` of all the files of one role."""
    has_columns: bool = False
    """Whether the user may name the columns."""
    rules: Notice | None = None
    """For a benchmark's truth, how its own evaluation differs from ours."""
    sparse: bool = False
    """Whether its results make no mention of an image in which nothing was found."""


def question(
    cause: str, code: str, source: Source, option: str, offers: Mapping[Any, str]
) -> AmbiguousInput:
    """Return the question of which value an option has. `offers` describes each value."""
    readings = [Reading(text, replace(source, **{option: value})) for value, text in offers.items()]
    return AmbiguousInput(cause, readings, code=code, advice=Advice.one_of(option, offers))


def documents_of(paths: Mapping[str, Path], request: ReadRequest) -> Iterator[BoxFile]:
    """Yield a document for the file of each image, by the image's name, and report the progress."""
    for done, (name, path) in enumerate(paths.items()):
        task.report(f"Reading the {request.role}", done, len(paths))
        yield BoxFile(path, name, request.decoder)


def no_effect(option: str, why: str) -> Notice:
    """Return the warning that an option changes nothing."""
    advice = Advice("Leave out {}.", Option(option))
    return Notice(f"An option has no effect: {why}.", True, code="no_effect", advice=advice)


def own_rules(heading: str, text: str) -> Notice:
    """Return the notice of how a benchmark's own evaluation differs from ours."""
    return Notice(text, code="benchmark_differs", heading=heading)


def size_from(width: object, height: object) -> Size | None:
    """Return a size, or None for the 0 or blank that labelling tools write for an unknown one."""
    try:
        size = round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None
