"""What a format is, what its reader is given, and the little that all readers share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, Generic, NamedTuple, Self, TypeVar

from nmsviewer.io.common.files import Decoder, stem_of
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role, looks_normalised
from nmsviewer.model import Advice, AmbiguousInput, InputError, Notice, Option, Reading, Source
from nmsviewer.model.geometry import Size
from nmsviewer.runtime import task

_Contents = TypeVar("_Contents", covariant=True)


@dataclass
class BoxFile:
    """One file of boxes."""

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


class Sniffed(NamedTuple):
    """What a quick look at a file shows."""

    scored: bool
    one_image: bool
    """Whether the file is of one image, so that a folder of such files is one set."""

    @property
    def role(self) -> Role:
        return "candidates" if self.scored else "truth"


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
        path: Path = getattr(self.source, self.role)
        return path

    @property
    def columns(self) -> str | None:
        columns: str | None = getattr(self.source, self.columns_option)
        return columns

    @property
    def columns_option(self) -> str:
        return f"{self.role}_columns"

    @property
    def names_only_box(self) -> bool:
        """Whether the user has named just four columns, which in a list of records are its box."""
        return len((self.columns or "").split()) == 4

    @property
    def units(self) -> str | None:
        units: str | None = getattr(self.source, f"{self.role}_units")
        return units

    def without_columns(self) -> Self:
        """Return the request as if the user had named no columns."""
        unset: dict[str, Any] = {self.columns_option: None}
        return replace(self, source=replace(self.source, **unset))

    def reading(self, description: str, **options: Any) -> Reading:
        """Return the source with `options` set, as one answer to a question."""
        return Reading(description, replace(self.source, **options))

    def which_columns(self, cause: str, offers: Mapping[str, str]) -> InputError:
        """Return a question. `offers` describes each answer, by its value for the columns."""
        if not offers:
            template = 'Name each column in {}, as in "image class _ x y w h", where _ skips one.'
            advice = Advice(template, Option(self.columns_option))
            return InputError(f"{self.path}: {cause}", code="unknown_columns", advice=advice)
        readings = [
            self.reading(f"{self.role.capitalize()}: {text}", **{self.columns_option: columns})
            for columns, text in offers.items()
        ]
        advice = Advice.one_of(self.columns_option, offers)
        return AmbiguousInput(
            f"{self.path}: {cause}", readings, code="ambiguous_columns", advice=advice
        )


@dataclass(frozen=True)
class Format(Generic[_Contents]):
    """A file format: how to recognise it, and how to read it."""

    name: str
    suffixes: tuple[str, ...]
    sniff: Callable[[BoxFile], Sniffed | None]
    """Returns None if the file is not in this format."""
    read: Callable[[Iterable[BoxFile], ReadRequest], _Contents]
    """Returns the contents of all the files of one role."""
    has_columns: bool = False
    """Whether the user may name the columns."""


def documents_of(paths: Mapping[str, Path], request: ReadRequest) -> Iterator[BoxFile]:
    """Yield a document for the file of each image, by the image's name, and report the progress."""
    for done, (name, path) in enumerate(paths.items()):
        task.report(f"Reading the {request.role}", done, len(paths))
        yield BoxFile(path, name, request.decoder)


def no_effect(option: str, why: str) -> Notice:
    """Return the warning that an option changes nothing."""
    advice = Advice("Leave out {}.", Option(option))
    return Notice(f"An option has no effect: {why}.", True, code="no_effect", advice=advice)


def with_benchmark_rules(raw: RawBoxes, request: ReadRequest, rules: str, heading: str) -> RawBoxes:
    """Return a truth with the notice of how its benchmark's own evaluation differs from ours."""
    if request.role != "truth":
        return raw
    return raw.with_notices(Notice(rules, code="benchmark_differs", heading=heading))


def size_from(width: object, height: object) -> Size | None:
    """Return a size, or None for the 0 or blank that labelling tools write for an unknown one."""
    try:
        size = round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None


def with_units(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Mark boxes as normalised if they look so, and the user has not given their units."""
    is_normalised = not request.units and looks_normalised(raw.boxes)
    return replace(raw, normalised=True) if is_normalised else raw
