"""How the window words messages: it names its controls where the command line names flags."""

import html
from collections.abc import Mapping
from typing import Any

from nmsviewer.heads.known_heads import HEADS
from nmsviewer.model import OPTIONS, Fate, InputError, Notice
from nmsviewer.model.messages import Option
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first
from nmsviewer.present.sentences import setting_title

FATE_TITLES = {
    Fate.KEPT: "kept",
    Fate.NOT_BEST_CLASS: "not best class",
    Fate.FILTERED: "filtered",
    Fate.LOW_SCORE: "low score",
    Fate.TOP_K: "past top k",
    Fate.SUPPRESSED: "suppressed",
    Fate.DECAYED: "decayed",
    Fate.FUSED: "fused",
    Fate.MAX_DET: "past the cap",
}
_CAUSE_TITLES = {
    "suppressed": "lost to NMS",
    "taken": "neighbour's box",
    "cross_class_duplicate": "cross-class duplicate",
}
_UNDER_MORE = (
    *("overlap", "top_k", "max_det", "best_class", "only_classes"),
    *("protocol", "match_iou", "eval_cap", "ap_over", "clip"),
)


def cause_title(name: str) -> str:
    """Return the few words that name the cause of a miss or of a false positive."""
    return _CAUSE_TITLES.get(name, name.replace("_", " "))


def choices_of(name: str) -> Mapping[Any, str]:
    """Return the titles of an option's values. There are none if it has no menu."""
    if name == "head":
        return {key: head.title for key, head in HEADS.items()}
    return OPTIONS[name].choices if name in OPTIONS else {}


def as_control(option: Option) -> str:
    """Return an option as the window names it: its control, and any value to give it."""
    name, value = option
    choice = _choice(option)
    if name == "method" and value:
        return f"the variant {choice}"
    title = setting_title(name)
    control = title if value is None or value is True else f"{title}: {choice}"
    return f"“{control}”, under More" if name in _UNDER_MORE else f"“{control}”"


def as_command(option: Option) -> str:
    """Return the text of a button that gives an option its value."""
    title = setting_title(option.name)
    return title if option.value is True else f"Set {title} to {_choice(option)}"


def _choice(option: Option) -> str:
    name, value = option
    if name == "class_map" and isinstance(value, tuple):
        return format_class_map(value)
    if isinstance(value, list | tuple):
        return join_first(value)
    return choices_of(name).get(str(value), str(value))


def worded(message: Notice | InputError) -> str:
    """Return a message in the window's words, with the way to any input field that it names."""
    text = message.worded(as_control)
    if message.advice and message.advice.is_about_input:
        return f"{text.removesuffix('.')} (File > Open)."
    return text


def with_severity(notice: Notice) -> str:
    """Return a notice in the window's words, after "Warning:" if it is one."""
    return f"Warning: {worded(notice)}" if notice.warning else worded(notice)


def format_class_map(class_map: ClassMap | None) -> str:
    """Return pairs of classes as they are typed: van=car, person=pedestrian."""
    pairs = [f"{old}={new}" for old, new in class_map or ()]
    quoted = ['"{}"'.format(pair.replace('"', '""')) if "," in pair else pair for pair in pairs]
    return ", ".join(quoted)


def format_duration(seconds: float) -> str:
    """Return a duration in ms, with fewer decimals the longer it is."""
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def tooltip(text: str) -> str:
    """Return a tooltip that shows `text` as it is: Qt would take a class named `<b>` for HTML."""
    return f"<qt>{html.escape(text)}</qt>"
