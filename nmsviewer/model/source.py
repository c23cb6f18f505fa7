"""Where a dataset comes from."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

PATH_FIELDS = ("candidates", "truth", "images", "names", "candidates_names", "truth_names", "tags")

ClassMap = tuple[tuple[str, str], ...]
"""Classes to rename at loading, as pairs of names or ids: (("van", "car"),) makes vans cars."""
Where = tuple[tuple[str, str], ...]
"""Conditions that an image must all meet, as a tag and its values: (("frame", "300:350"),)."""


@dataclass(frozen=True)
class Annotation:
    """An object of the ground truth, as an edit holds it."""

    class_name: str
    """For a region that is ignored whatever the class, it is empty."""
    box: tuple[float, float, float, float]
    """x1 y1 x2 y2 in pixels, before it is turned."""
    angle: float = 0
    """In degrees, clockwise, about its centre."""
    ignored: bool = False


@dataclass(frozen=True)
class ImageEdits:
    """What the user has changed in one image's ground truth. The truth's file never changes."""

    image: str
    removed: tuple[Annotation, ...] = ()
    added: tuple[Annotation, ...] = ()
    reviewed: bool = False
    """The user has gone through the whole image."""
    from_nothing: bool = False
    """It had no ground truth. `added` is all its objects, unless a file has since given some."""
    unfinished: bool = False
    """Its review was left half done. `added` is its objects so far, and none of them counts."""
    classes: tuple[str, ...] = ()
    """The classes that it was labelled for, unless that was all of them."""


Edits = tuple[ImageEdits, ...]

_READ_OPTIONS = {
    "candidates": (
        "candidates_names",
        "candidates_columns",
        "candidates_units",
        "candidates_first_frame",
        "head",
        "input_size",
    ),
    "truth": ("truth_names", "truth_columns", "truth_units", "truth_first_frame", "unlabelled"),
}


@dataclass(frozen=True, kw_only=True)
class Source:
    """The files of a dataset and how to read them: one field for each input option."""

    candidates: Path | None = None
    truth: Path | None = None
    images: Path | None = None
    names: Path | None = None
    candidates_names: Path | None = None
    truth_names: Path | None = None
    encoding: str | None = None
    upright: bool | None = None
    """Take the upright box around each rotated one."""
    candidates_columns: str | None = None
    truth_columns: str | None = None
    candidates_units: str | None = None
    truth_units: str | None = None
    candidates_first_frame: int | None = None
    truth_first_frame: int | None = None
    image_size: tuple[int, int] | None = None
    head: str | None = None
    input_size: tuple[int, int] | None = None
    class_map: ClassMap | None = None
    unlabelled: str | None = None
    """What an image with no label file or row is: "empty", or one to "skip"."""
    split: str | None = None
    """Which images of a data.yaml to take; by default, those of `val`."""
    tags: Path | None = None
    where: Where | None = None
    edits: Edits | None = None
    passed_over: tuple[Path, ...] | None = field(default=None, compare=False, repr=False)
    """What the search that found these files left unread. It is neither compared nor saved."""

    @property
    def options(self) -> dict[str, Any]:
        """The value of each input option, by name."""
        return {one.name: getattr(self, one.name) for one in fields(self) if one.compare}

    @property
    def paths(self) -> list[Path]:
        """The files and folders that are set."""
        return [path for name in PATH_FIELDS if (path := getattr(self, name))]

    def model_name(self, rival: Path | None = None) -> str:
        """Return the shortest end of the candidates' path that tells it from `rival`'s."""
        own, other = (path.absolute().parts if path else () for path in (self.candidates, rival))
        differing = (n for n in range(1, len(own)) if own[-n:] != other[-n:])
        return "/".join(own[-next(differing, 1) :])

    def updated(self, other: "Source") -> Self:
        """Return this source with the fields that are set in `other`."""
        return replace(self, **{k: v for k, v in vars(other).items() if v is not None})

    def with_model(self, other: "Source") -> Self:
        """Return this source with the candidates of `other`, and its way of reading them."""
        names = "candidates", *_READ_OPTIONS["candidates"]
        return replace(self, **{name: vars(other)[name] for name in names})

    def with_part(self, part: str, path: Path | None) -> Self:
        """Return this source with other "images", "candidates" or "truth", less their options.

        Replacing the truth also forgets the class names and the class map, which were its own.
        """
        stale = [*_READ_OPTIONS.get(part, ()), "passed_over"]
        if part == "truth" and self.truth:
            stale += ["names", "class_map"]
        changes: dict[str, Any] = dict.fromkeys(stale) | {part: path}
        return replace(self, **changes)

    def with_files(self, other: "Source") -> Self:
        """Like `updated`, but forget how the files that `other` replaces were read."""
        stale = [
            name for role in _READ_OPTIONS if vars(other)[role] for name in _READ_OPTIONS[role]
        ]
        if other.candidates and other.truth:
            stale += ["passed_over", "split", "tags", "where", "edits"]
        return replace(self, **dict.fromkeys(stale)).updated(other)
