"""What a reader is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from nmsviewer.io.common.files import Decoder, stem_of
from nmsviewer.io.common.image_index import ImageIndex
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role, Size, looks_normalised, stack
from nmsviewer.model import Reading, Source
from nmsviewer.runtime import task


@dataclass
class Document:
    """One file of boxes."""

    path: Path
    name: str
    """The image that it describes, if it does not say: its path from the folder, less suffix."""
    decoder: Decoder
    alone: bool = False
    """It was given by itself, and not found in a folder."""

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


def documents_of(paths: Mapping[str, Path], request: "Request") -> Iterator[Document]:
    """Yield a document for the file of each image, by the image's name, and report the progress."""
    for done, (name, path) in enumerate(paths.items()):
        task.report(f"Reading the {request.role}", done, len(paths))
        yield Document(path, name, request.decoder)


class Sniffed(NamedTuple):
    """What a quick look at a file shows."""

    scored: bool
    one_image: bool

    @property
    def role(self) -> Role:
        return "candidates" if self.scored else "truth"


@dataclass(frozen=True)
class Request:
    """What to read: one role of a source, and what is known about the images so far."""

    source: Source
    role: Role
    images: ImageIndex
    decoder: Decoder

    @property
    def path(self) -> Path:
        path: Path = getattr(self.source, self.role)
        return path

    @property
    def columns(self) -> str | None:
        columns: str | None = getattr(self.source, f"{self.role}_columns")
        return columns

    @property
    def units(self) -> str | None:
        units: str | None = getattr(self.source, f"{self.role}_units")
        return units

    def size_of(self, ref: ImageRef) -> Size | None:
        """Return an image's width and height, if they can be known."""
        return ref.size or self.images.size(self.images.find(ref))

    def reading(self, description: str, **options: Any) -> Reading:
        """Return the source with `options` set, as one answer to an ambiguity."""
        return Reading(description, replace(self.source, **options))


Reader = Callable[[Iterable[Document], Request], RawBoxes]


def file_by_file(read: Callable[[Document, Request], RawBoxes]) -> Reader:
    """Return a reader for a format in which each file can be read without the others."""
    return lambda documents, request: stack((read(d, request) for d in documents), request.path)


def size_from(width: object, height: object) -> Size | None:
    """Return a size, or None for the 0 or blank that labelling tools write for an unknown one."""
    try:
        size = round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None


def with_units(raw: RawBoxes, request: Request) -> RawBoxes:
    """Mark boxes as normalised if they look so, and the user has not given their units."""
    is_normalised = not request.units and looks_normalised(raw.boxes)
    return replace(raw, normalised=True) if is_normalised else raw
