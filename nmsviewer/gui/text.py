"""How the window writes numbers, settings and messages."""

import html
import math
from typing import Any

from nmsviewer.io.readers.known_heads import HEADS
from nmsviewer.model import METHODS, PARAMETERS, Fate, InputError, Notice, Scoring, Settings
from nmsviewer.model.messages import Option
from nmsviewer.model.options import OVERLAPS
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first

FATE_TITLES = {
    Fate.KEPT: "kept",
    Fate.NOT_BEST_CLASS: "not best class",
    Fate.FILTERED: "other class",
    Fate.LOW_SCORE: "low score",
    Fate.TOP_K: "past top k",
    Fate.SUPPRESSED: "suppressed",
    Fate.DECAYED: "decayed",
    Fate.FUSED: "fused",
    Fate.MAX_DET: "past the cap",
}
INPUT_TITLES = {
    "images": "Images",
    "candidates": "Candidates",
    "truth": "Ground truth",
    "names": "Class names",
    "candidates_names": "Candidates' class names",
    "truth_names": "Truth's class names",
    "encoding": "Text encoding",
    "upright": "Rotated boxes",
    "candidates_columns": "Candidates' columns",
    "truth_columns": "Truth's columns",
    "candidates_units": "Candidates' units",
    "truth_units": "Truth's units",
    "head": "Head",
    "input_size": "Input size",
    "image_size": "Image size",
    "class_map": "Rename classes",
    "unlabelled": "Unlabelled images",
}
"""The label of each field of `Source`."""
_UNDER_MORE = {
    "overlap": "Overlap",
    "top_k": "Top k",
    "max_det": "Max boxes",
    "eval_cap": "COCO's cap",
    "best_class": "Best class only",
    "clip": "Clip to the image",
    "ap_over": "AP over",
    "only_classes": "Classes that count",
    "protocol": "Protocol",
    "match_iou": "Match IoU",
}
_TITLES = {
    "method": "Variant",
    "tile_iou": "Tile IoU",
    **_UNDER_MORE,
    **INPUT_TITLES,
}
_UNITS = {"pixels": "Pixels", "normalised": "Normalised"}
CHOICES: dict[str, dict[Any, str]] = {
    "method": {name: method.title for name, method in METHODS.items()},
    "classes": {"per-class": "Per class", "agnostic": "Agnostic", "cross-class": "Cross-class"},
    "overlap": OVERLAPS,
    "protocol": {"coco": "COCO", "voc": "VOC", "voc07": "VOC 11-point"},
    "candidates_units": _UNITS,
    "truth_units": _UNITS,
    "ap_over": {"all": "All scores", "kept": "The kept boxes"},
    "unlabelled": {"skip": "Leave them out", "empty": "They hold no objects"},
    "upright": {True: "The upright box around each"},
    "head": {name: head.title for name, head in HEADS.items()},
}
"""For each option that has a menu, the titles of its values."""


def title_of(name: str, settings: Settings | None = None) -> str:
    """Return the label of an option's control. With `settings`, NMS IoU names their overlap."""
    if name in PARAMETERS:
        return parameter_title(name, settings) if settings else PARAMETERS[name].title
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


def as_control(option: Option) -> str:
    """Return an option as the window names it: its control, and any value to give it."""
    name, value = option
    choice = _choice(option)
    if name == "method" and value:
        return f"the variant {choice}"
    control = title_of(name) if value is None or value is True else f"{title_of(name)}: {choice}"
    return f"“{control}”, under More" if name in _UNDER_MORE else f"“{control}”"


def as_command(option: Option) -> str:
    """Return the text of a button that gives an option its value."""
    title = title_of(option.name)
    return title if option.value is True else f"Set {title} to {_choice(option)}"


def _choice(option: Option) -> str:
    name, value = option
    if name == "class_map" and isinstance(value, tuple):
        return format_class_map(value)
    if isinstance(value, list | tuple):
        return join_first(value)
    return CHOICES.get(name, {}).get(str(value), str(value))


def ap_title(scoring: Scoring, *, mean: bool) -> str:
    """Return the field's name for the protocol's AP: of one class, or the `mean` over classes."""
    ious = "0.5:0.95" if scoring.protocol == "coco" else f"{scoring.match_iou:g}"
    return f"mAP@{ious}" if mean else f"AP@{ious}"


def worded(message: Notice | InputError) -> str:
    """Return a message in the window's words, with the way to any input field that it names."""
    text = message.worded(as_control)
    if message.advice and any(option.name in INPUT_TITLES for option in message.advice.options):
        return f"{text.removesuffix('.')} (File > Open with Options)."
    return text


def with_severity(notice: Notice) -> str:
    """Return a notice in the window's words, after "Warning:" if it is one."""
    return f"Warning: {worded(notice)}" if notice.warning else worded(notice)


def format_class_map(class_map: ClassMap | None) -> str:
    """Return pairs of classes as they are typed: van=car, person=pedestrian."""
    pairs = [f"{old}={new}" for old, new in class_map or ()]
    quoted = ['"{}"'.format(pair.replace('"', '""')) if "," in pair else pair for pair in pairs]
    return ", ".join(quoted)


def format_metric(value: float | None) -> str:
    """Return a value to three decimals, or a dash if it is undefined."""
    return "–" if value is None or math.isnan(value) else f"{value:.3f}"


def format_count(value: float) -> str:
    """Return a whole number with its thousands marked."""
    return f"{int(value):,}"


def format_threshold(value: float) -> str:
    """Return a value with two decimals, or up to six where it has them. NaN is a dash."""
    if math.isnan(value):
        return "–"
    whole, decimals = f"{value:.6f}".split(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}"


def format_duration(seconds: float) -> str:
    """Return a duration in ms, with fewer decimals the longer it is."""
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def short_title(name: str, settings: Settings | None = None) -> str:
    """Return an option's label for the middle of a line: only an acronym keeps its capitals."""
    title = title_of(name, settings)
    return title if title[:2].isupper() else title[:1].lower() + title[1:]


def summary(settings: Settings) -> str:
    """Return the method, its parameters and any unusual class mode, in one line."""
    method = METHODS[settings.method]
    parts = [method.title]
    for name in ("score", *method.parameters):
        parts.append(f"{short_title(name, settings)} {format_threshold(getattr(settings, name))}")
    if settings.tile_iou is not None:
        parts.append(f"in tiles {format_threshold(settings.tile_iou)}")
    if settings.classes != "per-class":
        parts.append(settings.classes)
    return " · ".join(parts)


def tooltip(text: str) -> str:
    """Return a tooltip that shows `text` as it is: Qt would take a class named `<b>` for HTML."""
    return f"<qt>{html.escape(text)}</qt>"
