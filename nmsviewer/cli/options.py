"""The flags that commands share, and the parsers of their values.

A flag that is not given is absent from the result. Ranges are checked by whatever takes the value.
"""

import csv
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import OPTIONS, Goal, Option, Scoring, Settings, Source
from nmsviewer.model.messages import as_flag
from nmsviewer.model.settings import PRESETS
from nmsviewer.model.slices import parse_condition

MAX_STEPS = 1001


@contextmanager
def _expecting(form: str, text: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, ArithmeticError, RuntimeError):
        raise ArgumentTypeError(f"expected {form}, not {text!r}") from None


def path(text: str) -> Path:
    """Parse a path, with `~` expanded."""
    with _expecting("a path", text):
        if not text:  # an unset shell variable must not mean the current folder
            raise ValueError
        return Path(text).expanduser()


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """Return a parser that refuses a bad output name now, and not after the work."""

    def checked(text: str) -> Path:
        if (file := path(text)).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"expected a {' or '.join(suffixes)} file, not {text!r}")
        if not file.parent.is_dir():
            raise ArgumentTypeError(f"the folder of {text} does not exist")
        return file

    return checked


def number(text: str) -> float:
    """Parse a float."""
    with _expecting("a number such as 0.25", text):
        return float(text)


def optional_number(text: str) -> float | None:
    """Parse a float, or `none`."""
    return None if text.lower() == "none" else number(text)


def whole(text: str) -> int:
    """Parse an integer."""
    with _expecting("a whole number", text):
        return int(text)


def cap(text: str) -> int | None:
    """Parse an integer, or `none`."""
    with _expecting("a whole number, or none", text):
        return None if text.lower() == "none" else int(text)


def choice(text: str) -> str:
    """Parse the name of a choice, in any case and either spelling."""
    return text.lower().replace("normalized", "normalised")


def class_key(text: str) -> int | str:
    """Parse a class's id or name."""
    with _expecting("a class's id or name", text):
        if not text.strip():
            raise ValueError
        return int(text) if re.fullmatch(r"\s*-?(0|[1-9][0-9]{0,17})\s*", text) else text.strip()


def class_list(text: str) -> list[int | str]:
    """Parse `1,2` or `car,truck`. A name that has a comma goes in double quotes."""
    return [*map(class_key, next(csv.reader([text], skipinitialspace=True), [""]) or [""])]


def class_values(text: str) -> list[tuple[int | str, float]]:
    """Parse `1=0.4,car=0.3`."""
    with _expecting("a class and a threshold such as 1=0.4 or person=0.4", text):
        *pairs, rest = re.split(r"=([^=,]+)(?:,|$)", text)
        if rest or not pairs:
            raise ValueError
        return [(class_key(k), float(v)) for k, v in zip(pairs[::2], pairs[1::2], strict=True)]


def class_map(text: str) -> list[tuple[str, str]]:
    """Parse `person=pedestrian,van=car`. A pair that has a comma goes in double quotes."""
    with _expecting("pairs of classes such as person=pedestrian,van=car", text):
        pairs = [pair.split("=") for pair in next(csv.reader([text], skipinitialspace=True), [""])]
        if not pairs or not all(name.strip() for pair in pairs for name in pair):
            raise ValueError
        return [(old.strip(), new.strip()) for old, new in pairs]


def condition(text: str) -> tuple[str, str]:
    """Parse `prefix=MOT17-04`."""
    with _expecting("a tag and its value, such as prefix=MOT17-04", text):
        return parse_condition(text)


def optional_text(text: str) -> str | None:
    """Parse any text, or `none`."""
    return None if text.lower() == "none" else text


def size(text: str) -> tuple[int, int] | None:
    """Parse `640` or `640x480`."""
    with _expecting("a size in pixels such as 640 or 640x480", text):
        return parse_size(text, "size")


def grid(text: str) -> list[float]:
    """Parse a list or a range, in decimal, so that 0.1:0.3:0.1 ends on exactly 0.3."""
    form = f"numbers such as 0.1,0.25 or FIRST:LAST:STEP, with at most {MAX_STEPS:,} steps"
    with _expecting(form, text):
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, step = map(Decimal, text.split(":"))
        if not 0 <= (steps := (last - first) / step) < MAX_STEPS:
            raise ValueError
        return [float(first + k * step) for k in range(int(steps) + 1)]


PRESET_NAMES = {title.lower().replace(" ", "-"): title for title in PRESETS}

_Values = TypeVar("_Values", Source, Settings, Scoring, Goal)


def given(arguments: Namespace, kind: type[_Values]) -> dict[str, Any]:
    """Return the flags that were given for the fields of `kind`."""
    return {f.name: getattr(arguments, f.name) for f in fields(kind) if f.name in arguments}


def with_flags(base: _Values, arguments: Namespace) -> _Values:
    """Return `base` changed by the flags. One class's threshold leaves those of the others."""
    changes = given(arguments, type(base))
    for name in changes.keys() & {"class_score", "class_iou"}:
        changes[name] = getattr(base, name) | dict(changes[name])
    for name in changes.keys() & {"class_map", "where"}:
        changes[name] = tuple(changes[name])
    return replace(base, **changes)


_FLAG_OF_KIND: dict[str, dict[str, Any]] = {
    "any": {"type": number, "metavar": "X"},
    "fraction": {"type": number, "metavar": "X"},
    "positive": {"type": number, "metavar": "X"},
    "optional fraction": {"type": optional_number, "metavar": "X|none"},
    "cap": {"type": cap, "metavar": "N|none"},
    "flag": {"action": BooleanOptionalAction},
    "switch": {"action": "store_true"},
    "whole": {"type": whole, "metavar": "N"},
    "choice": {"type": choice, "metavar": "NAME"},
    "text": {"metavar": '"..."'},
    "path": {"type": path, "metavar": "PATH"},
    "file": {"type": path, "metavar": "FILE"},
    "size": {"type": size, "metavar": "N|WxH"},
    "classes": {"type": class_list, "action": "extend", "metavar": "CLASS,CLASS"},
    "groups": {"type": class_list, "action": "append", "metavar": "CLASS,CLASS"},
    "score by class": {"type": class_values, "action": "extend", "metavar": "CLASS=X"},
    "iou by class": {"type": class_values, "action": "extend", "metavar": "CLASS=X"},
    "class map": {"type": class_map, "action": "extend", "metavar": "OLD=NEW,..."},
    "where": {"type": condition, "action": "append", "metavar": "TAG=VALUE"},
    "tag": {"type": optional_text, "metavar": "TAG"},
    "zone": {"type": optional_text, "metavar": '"X,Y X,Y ..."'},
    "pixels": {"type": optional_number, "metavar": "PIXELS"},
    "amount": {"type": number, "metavar": "X"},
}


def add_flag(group: Any, name: str, default: object = None) -> None:
    """Add the flag of one of `OPTIONS` to a parser or a group. Its help names the `default`."""
    spec = OPTIONS[name]
    how, sentences = dict(_FLAG_OF_KIND[spec.kind]), [spec.help]
    if name == "head":
        how["type"] = str.lower
    if spec.kind == "choice":
        how["choices"] = list(spec.choices)
        sentences.append(f"One of {', '.join(spec.choices)}.")
    if how.get("action") in ("extend", "append"):
        sentences.append("It can be repeated.")
    if isinstance(default, float | str) and default != "auto":
        sentences.append(f"By default {default}.")
    text = " ".join(sentences).replace("%", "%%")
    group.add_argument(as_flag(Option(name)), default=SUPPRESS, help=text, **how)


def add_flags(group: Any, kind: type[_Values]) -> None:
    """Add a flag for each field of `kind` that is one of `OPTIONS`."""
    defaults = {one.name: one.default for one in fields(kind)}
    for name in filter(defaults.__contains__, OPTIONS):
        add_flag(group, name, defaults[name])


def add_input(parser: ArgumentParser, path_help: str = "a folder of data, or a project") -> None:
    """Add PATH and a flag for each field of `Source`."""
    parser.usage = parser.usage or "%(prog)s [PATH] [options]"
    parser.add_argument("path", nargs="?", type=path, metavar="PATH", help=path_help)
    add_flags(parser.add_argument_group("input (on top of what PATH holds)"), Source)


def add_settings(parser: ArgumentParser) -> None:
    """Add --settings, --preset, and a flag for each field of `Settings`."""
    group = parser.add_argument_group("settings")
    start = group.add_mutually_exclusive_group().add_argument
    start("--settings", type=path, metavar="FILE", help="start from saved settings")
    text = "start from a library's defaults: %(choices)s"
    start("--preset", type=str.lower, choices=PRESET_NAMES, metavar="NAME", help=text)
    add_flags(group, Settings)


def add_scoring(parser: ArgumentParser) -> None:
    """Add a flag for each field of `Scoring`."""
    add_flags(parser.add_argument_group("scoring"), Scoring)


def add_goal(
    parser: ArgumentParser, tune_help: str | None = None, targets: Iterable[str] = ()
) -> None:
    """Add the flags of a `Goal`: --tune where tuning is optional, and --for with `targets`."""
    group = parser.add_argument_group("goal of tuning (by default, the best F1)")
    flag = partial(group.add_argument, default=SUPPRESS)
    if tune_help:
        flag("--tune", action="store_true", help=tune_help)
    add_flags(group, Goal)
    if targets:
        text = "search only what this target of export can run: %(choices)s"
        flag("--for", dest="for_", type=str.lower, choices=targets, metavar="TARGET", help=text)


def add_merge_groups(parser: ArgumentParser) -> None:
    """Add --merge-groups."""
    parser.add_argument(
        "--merge-groups",
        action="store_true",
        default=SUPPRESS,
        help="load each of --groups as one class: its member with the lowest id",
    )


def add_evaluation(parser: ArgumentParser) -> None:
    """Add all that a command needs to evaluate candidates against the truth."""
    add_merge_groups(parser)
    add_input(parser)
    add_settings(parser)
    add_scoring(parser)


def add_against(parser: ArgumentParser) -> None:
    """Add the flags of a second model."""
    flag = partial(parser.add_argument_group("a second model").add_argument, type=path)
    flag("--against", metavar="PATH", help="another model's candidates: A, the baseline, beside B")
    flag("--against-settings", metavar="FILE", help="saved settings for A, if it has its own")


def add_json(parser: ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_output(
    parser: ArgumentParser, metavar: str, text: str, *suffixes: str, required: bool = False
) -> None:
    """Add -o, for a file with one of `suffixes` or else for any path, and --overwrite."""
    kind = output_file(*suffixes) if suffixes else path
    flag = parser.add_argument
    flag("-o", "--output", type=kind, metavar=metavar, required=required, help=text)
    text = "replace what is there even if it is not an earlier output of this kind"
    flag("--overwrite", action="store_true", help=text)
