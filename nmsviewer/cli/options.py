"""The groups of flags that commands share. A flag that is not given is absent from the result."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

from nmsviewer.analysis.presets import PRESETS
from nmsviewer.cli import values
from nmsviewer.model import CLASS_MODES, METHODS, OVERLAPS, PROTOCOLS, Scoring, Settings, Source

PRESET_NAMES = {title.lower().replace(" ", "-"): title for title in PRESETS}

_Values = TypeVar("_Values", Source, Settings, Scoring)


def given(arguments: Namespace, kind: type[_Values]) -> dict[str, Any]:
    """The flags that were given for the fields of `kind`."""
    return {f.name: getattr(arguments, f.name) for f in fields(kind) if f.name in arguments}


def on_top(base: _Values, arguments: Namespace) -> _Values:
    """`base`, changed by the flags. A threshold for one class leaves those of the others."""
    changes = given(arguments, type(base))
    for name in changes.keys() & {"class_score", "class_iou"}:
        changes[name] = getattr(base, name) | dict(changes[name])
    return replace(base, **changes)


def add_input(parser: ArgumentParser, path_help: str = "a folder of data, or a project") -> None:
    parser.usage = parser.usage or "%(prog)s [PATH] [options]"
    parser.add_argument("path", nargs="?", type=values.path, metavar="PATH", help=path_help)
    group = parser.add_argument_group("input (on top of what PATH holds)")
    flag = partial(group.add_argument, default=SUPPRESS)
    file = partial(flag, type=values.path, metavar="PATH")
    file("--candidates", help="the detector's boxes from before NMS: a file or a folder")
    file("--truth", help="the ground truth: a file or a folder")
    file("--images", help="an image, or a folder of them")
    file("--names", metavar="FILE", help="class names: data.yaml, or one name a line")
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
    flag("--image-size", type=values.size, metavar="WxH", help="stands in for absent images")
    add_head(flag)


def add_head(flag: Any) -> None:
    flag("--head", type=str.lower, help="the layout of raw output, such as yolov5, yolov8 or yolox")
    flag("--input-size", type=values.size, metavar="N|WxH", help="the network's input size")


def add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("settings")
    start = group.add_mutually_exclusive_group().add_argument
    start("--settings", type=values.path, metavar="FILE", help="start from saved settings")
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

    number = partial(flag, type=values.number, metavar="X")
    choice = partial(flag, type=str.lower, metavar="NAME")
    by_class = partial(flag, type=values.class_values, action="extend", metavar="ID=X")
    cap = partial(flag, type=values.cap, metavar="N")
    number("--score", "a box needs a score above this")
    number("--iou", "the NMS IoU: suppress at an overlap above this")
    choice("--method", "%(choices)s", choices=METHODS)
    choice("--overlap", "iou, or ios for intersection over the smaller area", choices=OVERLAPS)
    choice("--classes", "%(choices)s", choices=CLASS_MODES)
    number("--cross-iou", "the threshold between different classes, in cross-class mode")
    flag(
        "--groups",
        "classes that count as one in NMS; repeat it for each group",
        type=values.class_ids,
        action="append",
        metavar="ID,ID",
    )
    by_class("--class-score", "one class's own score threshold; can be repeated")
    by_class("--class-iou", "one class's own NMS IoU; can be repeated")
    number("--sigma", "the width of the Gaussian decay")
    number("--beta", "DIoU's exponent")
    flag("--best-class", "of identical boxes, keep the best class", action=BooleanOptionalAction)
    cap("--top-k", "the most boxes an image before NMS, or none")
    cap("--max-det", "the most boxes an image after NMS, or none")


def add_scoring(parser: ArgumentParser) -> None:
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
        type=values.number,
        metavar="X",
        help=f"a box finds an object at this IoU or more (default {Scoring.match_iou})",
    )
    flag(
        "--eval-cap",
        type=values.whole,
        metavar="N",
        help=f"COCO's most boxes for an image and class (default {Scoring.eval_cap})",
    )


def add_merge_groups(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--merge-groups",
        action=BooleanOptionalAction,
        default=SUPPRESS,
        help="treat each of --groups as one class, with its lowest id",
    )


def add_judging(parser: ArgumentParser) -> None:
    """All that a command needs to judge candidates against the truth."""
    add_merge_groups(parser)
    add_input(parser)
    add_settings(parser)
    add_scoring(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_output(parser: ArgumentParser, metavar: str, text: str, *suffixes: str) -> None:
    """With `suffixes`, an optional file of those kinds; without, any path, and required."""
    kind = values.output_file(*suffixes) if suffixes else values.path
    flag = parser.add_argument
    flag("-o", "--output", type=kind, metavar=metavar, required=not suffixes, help=text)


def _units(text: str) -> str:
    return text.lower().replace("normalized", "normalised")
