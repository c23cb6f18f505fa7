"""The flags that commands share, and the parsers of their values.

A flag that is not given is absent from the result. Ranges are checked by whatever takes the value.
"""

import csv
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import (
    CLASS_MODES,
    METHODS,
    OVERLAPS,
    PARAMETERS,
    PROTOCOLS,
    Goal,
    Scoring,
    Settings,
    Source,
)
from nmsviewer.model.settings import AP_OVER, PRESETS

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
    if "class_map" in changes:
        changes["class_map"] = tuple(changes["class_map"])
    return replace(base, **changes)


def add_input(parser: ArgumentParser, path_help: str = "a folder of data, or a project") -> None:
    """Add PATH and a flag for each field of `Source`."""
    parser.usage = parser.usage or "%(prog)s [PATH] [options]"
    parser.add_argument("path", nargs="?", type=path, metavar="PATH", help=path_help)
    group = parser.add_argument_group("input (on top of what PATH holds)")
    flag = partial(group.add_argument, default=SUPPRESS)
    file = partial(flag, type=path, metavar="PATH")
    file("--candidates", help="the detector's boxes from before NMS: a file or a folder")
    file("--truth", help="the ground truth: a file or a folder")
    file("--images", help="an image, a folder of them, or a video")
    file("--names", metavar="FILE", help="class names: data.yaml, or one name a line")
    file("--candidates-names", metavar="FILE", help="class names for the candidates alone")
    file("--truth-names", metavar="FILE", help="class names for the truth alone")
    flag("--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1251")
    flag(
        "--upright",
        action=BooleanOptionalAction,
        help="take the upright box around each rotated one",
    )
    flag(
        "--candidates-columns",
        metavar='"..."',
        help='the columns of a text file, such as "class score x y w h", out of image class score '
        "x1 y1 x2 y2 x y cx cy w h, and _ to skip one",
    )
    flag("--truth-columns", metavar='"..."', help="the same for the truth")
    units = partial(flag, type=_units, choices=("pixels", "normalised"), metavar="UNITS")
    units("--candidates-units", help="pixels, or normalised for fractions of the image")
    units("--truth-units", help="the same for the truth")
    flag("--image-size", type=size, metavar="WxH", help="stands in for absent images")
    add_head(flag)
    flag(
        "--class-map",
        type=class_map,
        action="extend",
        metavar="OLD=NEW,...",
        help="rename classes on both sides as they are loaded, such as person=pedestrian,van=car",
    )
    flag(
        "--unlabelled",
        type=str.lower,
        choices=("skip", "empty"),
        help="whether an image with no label file or row is left out, or has no objects",
    )


def add_head(flag: Any) -> None:
    """Add the flags that describe a model's raw output."""
    flag("--head", type=str.lower, help="the layout of raw output, such as yolov5, yolov8 or yolox")
    flag("--input-size", type=size, metavar="N|WxH", help="the network's input size")


def add_settings(parser: ArgumentParser) -> None:
    """Add a flag for each field of `Settings`."""
    group = parser.add_argument_group("settings")
    start = group.add_mutually_exclusive_group().add_argument
    start("--settings", type=path, metavar="FILE", help="start from saved settings")
    start(
        "--preset",
        type=str.lower,
        choices=PRESET_NAMES,
        metavar="NAME",
        help="start from a library's defaults: %(choices)s",
    )

    def flag(name: str, text: str, **how: Any) -> None:
        usual = getattr(Settings(), name[2:].replace("-", "_"))
        text += f" (default {usual})" if usual else ""
        group.add_argument(name, default=SUPPRESS, help=text, **how)

    choice = partial(flag, type=str.lower, metavar="NAME")
    by_class = partial(flag, type=class_values, action="extend", metavar="CLASS=X")
    limit = partial(flag, type=cap, metavar="N")
    for name, parameter in PARAMETERS.items():
        text = f"{parameter.title}. {parameter.help}".removesuffix(".").replace("%", "%%")
        flag(f"--{name.replace('_', '-')}", text, type=number, metavar="X")
    choice("--method", "%(choices)s", choices=METHODS)
    text = "iou; ios, over the smaller area; or for rotated boxes also probiou, or hull"
    choice("--overlap", text, choices=OVERLAPS)
    choice("--classes", "%(choices)s", choices=CLASS_MODES)
    flag(
        "--groups",
        "classes that count as one in NMS; repeat it for each group",
        type=class_list,
        action="append",
        metavar="CLASS,CLASS",
    )
    by_class("--class-score", "one class's own score threshold; can be repeated")
    by_class("--class-iou", "one class's own NMS IoU; can be repeated")
    flag(
        "--only-classes",
        "only these classes count; the rest leave the candidates and the truth",
        type=class_list,
        action="extend",
        metavar="CLASS,CLASS",
    )
    flag("--best-class", "of identical boxes, keep the best class", action=BooleanOptionalAction)
    flag(
        "--tile-iou",
        "on tiled candidates, the IoU of an NMS within each tile first, or none",
        type=optional_number,
        metavar="X",
    )
    limit("--top-k", "the most boxes an image before NMS, or none")
    limit("--max-det", "the most boxes an image after NMS, or none")


def add_scoring(parser: ArgumentParser) -> None:
    """Add a flag for each field of `Scoring`."""
    flag = partial(parser.add_argument_group("scoring").add_argument, default=SUPPRESS)
    flag(
        "--protocol",
        type=str.lower,
        choices=PROTOCOLS,
        metavar="NAME",
        help=f"coco, voc (all points) or voc07 (11 points) (default {Scoring.protocol})",
    )
    flag(
        "--match-iou",
        type=number,
        metavar="X",
        help=f"a box finds an object at this IoU or more (default {Scoring.match_iou})",
    )
    flag(
        "--eval-cap",
        type=cap,
        metavar="N",
        help="COCO's most boxes for an image and class, or none (default 100, but none where an "
        "image has over 50 objects of one class)",
    )
    flag(
        "--ap-over",
        type=str.lower,
        choices=AP_OVER,
        help="AP and AR over all scores, as papers report them (default), or over the kept boxes",
    )
    flag(
        "--clip",
        action=BooleanOptionalAction,
        help="clip the boxes and the truth to the image before matching (default: where the truth "
        "runs off its images)",
    )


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


def add_output(parser: ArgumentParser, metavar: str, text: str, *suffixes: str) -> None:
    """Add -o: with `suffixes`, an optional file of those kinds; without, a required path."""
    kind = output_file(*suffixes) if suffixes else path
    flag = parser.add_argument
    flag("-o", "--output", type=kind, metavar=metavar, required=not suffixes, help=text)
    text = "replace what is there even if it is not an earlier output of this kind"
    flag("--overwrite", action="store_true", help=text)


def _units(text: str) -> str:
    return text.lower().replace("normalized", "normalised")
