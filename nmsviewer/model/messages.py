"""Notices and errors as data: a code, a cause, and the options that would help.

A cause names no flag, control or argument. Each interface words the options of the advice in its
own way, by passing a `Wording` to `worded`.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias, cast

from nmsviewer.model.shell import quoted
from nmsviewer.model.source import ClassMap, Source


class Option(NamedTuple):
    """A field of `Source`, `Settings` or `Scoring`, or another keyword argument."""

    name: str
    value: object = None
    """The value that would help, or None where the user has to supply one."""


Wording: TypeAlias = Callable[[Option], str]


def as_argument(option: Option) -> str:
    """Return an option as Python writes it: `images=` or `method='none'`."""
    value = str(option.value) if isinstance(option.value, Path) else option.value
    if option.name == "class_map" and value:
        value = dict(cast(ClassMap, value))
    return f"{option.name}={'' if value is None else repr(value)}"


def as_flag(option: Option) -> str:
    """Return an option as it is typed: `--images` or `--method none`."""
    flag = f"--{option.name.replace('_', '-')}"
    if option.value is None or isinstance(option.value, bool):
        return flag.replace("--", "--no-") if option.value is False else flag
    if option.name == "class_map":
        pairs = cast(ClassMap, option.value)
        option = option._replace(value=[f"{old}={new}" for old, new in pairs])
    if option.name == "zone" and not isinstance(option.value, str):
        corners = cast(Iterable[tuple[float, float]], option.value)
        option = option._replace(value=" ".join(f"{x!r},{y!r}" for x, y in corners))
    parts = option.value if isinstance(option.value, tuple | list) else [option.value]
    separator = "x" if option.name.endswith("_size") else ","
    return f"{flag} {quoted(separator.join(map(str, parts)))}"


@dataclass(frozen=True, init=False)
class Advice:
    """A sentence with a `{}` for each option. The template never holds a user's text."""

    template: str
    options: tuple[Option, ...]

    def __init__(self, template: str, *options: Option) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "options", options)

    @classmethod
    def one_of(cls, name: str, values: Iterable[object]) -> Self:
        """Return the advice to choose among some values of one option."""
        options = [Option(name, value) for value in values]
        return cls(f"Use {' or '.join(['{}'] * len(options))}.", *options)

    def __add__(self, other: "Advice") -> "Advice":
        return Advice(f"{self.template} {other.template}", *self.options, *other.options)

    @property
    def is_about_input(self) -> bool:
        """Whether it names a field of `Source`."""
        return any(hasattr(Source, option.name) for option in self.options)

    def worded(self, wording: Wording) -> str:
        """Return the sentence with its options filled in."""
        return self.template.format(*map(wording, self.options))


def _worded(cause: str, advice: Advice | None, wording: Wording) -> str:
    return f"{cause.removesuffix('.')}. {advice.worded(wording)}" if advice else cause


@dataclass(frozen=True)
class Notice:
    """How input was read or, as a warning, why the metrics may mislead."""

    cause: str
    warning: bool = False
    _: KW_ONLY
    code: str
    """The kind of notice, in snake_case. Code tests this, and never the text."""
    advice: Advice | None = None
    heading: str = ""
    """A few words for a correction, such as "class ids shifted by 1". A result's heading shows
    them, in place of the whole notice."""

    @property
    def text(self) -> str:
        """The whole message, as a Python caller reads it."""
        return self.worded(as_argument)

    def worded(self, wording: Wording) -> str:
        """Return the cause, followed by any advice."""
        return _worded(self.cause, self.advice, wording)

    def is_followed_by(self, settings: object) -> bool:
        """Return whether `settings` already have a value that the advice offers."""
        options = self.advice.options if self.advice else ()
        return any(v is not None and getattr(settings, name, None) == v for name, v in options)


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names it, the place and the cause."""

    source: Source | None = None
    """What was being loaded, where the caller has noted it."""

    def __init__(
        self, cause: str = "", *, code: str = "invalid_input", advice: Advice | None = None
    ) -> None:
        super().__init__(_worded(cause, advice, as_argument))
        self.cause, self.code, self.advice = cause, code, advice

    def worded(self, wording: Wording) -> str:
        """Return the cause, followed by any advice."""
        return _worded(self.cause, self.advice, wording)

    @property
    def is_about_input(self) -> bool:
        """Whether another value of an input option would help."""
        return bool(self.advice and self.advice.is_about_input)

    def at(self, place: object) -> Self:
        """Return the same error with `place`, usually a file, in front of its cause."""
        placed = copy(self)
        placed.cause = f"{place}: {self.cause}"
        placed.args = (placed.worded(as_argument),)
        return placed


@dataclass(frozen=True)
class Reading:
    """One way to read ambiguous input: loading `source` settles the question."""

    description: str
    source: Source


class AmbiguousInput(InputError):
    """Several readings fit. The advice names the options to choose from; the window shows each."""

    def __init__(
        self,
        cause: str,
        readings: Sequence[Reading] = (),
        *,
        code: str = "ambiguous",
        advice: Advice | None = None,
    ) -> None:
        super().__init__(cause, code=code, advice=advice)
        self.readings = tuple(readings)
