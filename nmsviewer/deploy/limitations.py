"""The ways in which a deployment target falls short of a set of settings.

Each rule looks at the settings and names what must change for its target, or returns None.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from nmsviewer.deploy.text import NO_CAP
from nmsviewer.model import METHODS, InputError, Settings
from nmsviewer.model.options import OVERLAPS


class Refusal(InputError):
    """The export would keep other boxes than were promised, so nothing is written."""


@dataclass(frozen=True)
class Limitation:
    """Something in the settings that a target cannot express."""

    what: str
    """Completes "The target cannot express ..."."""
    instead: str
    changes: Mapping[str, Any]
    """The fields of the nearest settings that it can express."""


Rule: TypeAlias = Callable[[Settings], Limitation | None]


def simplified(settings: Settings) -> Settings:
    """Return settings that keep the same boxes, less the values that have no effect."""
    if counted := set(settings.only_classes):
        settings = settings.map_classes(lambda id: counted & {id})
    parameters = METHODS[settings.method].parameters
    class_iou = _other_than(settings.iou, settings.class_iou) if "iou" in parameters else {}
    class_score = _other_than(settings.score, settings.class_score)
    settings = replace(settings, class_score=class_score, class_iou=class_iou)
    classes = settings.classes
    plain = settings.method == "standard" and not class_iou
    if plain and classes == "cross-class" and settings.cross_iou == settings.iou:
        classes = "agnostic"
    if settings.method == "none" or (plain and classes == "agnostic" and settings.iou == 1):
        # Nothing exceeds an IoU of 1, which is the way to ask most targets for no NMS.
        return replace(settings, iou=1.0, overlap="iou", classes="per-class", groups=())
    groups = [group for group in settings.groups if len(group) > 1 and classes != "agnostic"]
    return replace(settings, classes=classes, groups=groups)


def methods_but(*others: str) -> Rule:
    """Return the rule of a target that has only standard NMS and these other methods."""

    def rule(settings: Settings) -> Limitation | None:
        if settings.method in ("none", "standard", *others):
            return None
        instead = f"it runs standard NMS at an IoU of {settings.iou:g}"
        return Limitation(f"method {settings.method}", instead, {"method": "standard"})

    return rule


def class_modes(*modes: str) -> Rule:
    """Return the rule of a target that has only these class modes."""

    def rule(settings: Settings) -> Limitation | None:
        if settings.classes in modes:
            return None
        instead = "each class is suppressed alone"
        return Limitation(f"class mode {settings.classes}", instead, {"classes": "per-class"})

    return rule


def _without(field: str, what: str, instead: str) -> Rule:
    """Return the rule of a target that has `field` only at its default."""
    default = getattr(Settings(), field)

    def rule(settings: Settings) -> Limitation | None:
        if getattr(settings, field) == default:
            return None
        return Limitation(what.format(s=settings), instead.format(s=settings), {field: default})

    return rule


def overlaps(*allowed: str) -> Rule:
    """Return the rule of a target that measures only these overlaps, and by default the first."""

    def rule(settings: Settings) -> Limitation | None:
        if settings.overlap in allowed or settings.method == "none":
            return None
        instead = f"it measures {OVERLAPS[allowed[0]]}"
        return Limitation(f"overlap {settings.overlap}", instead, {"overlap": allowed[0]})

    return rule


def upright_only(settings: Settings) -> Limitation | None:
    """Require that rotated boxes be suppressed as upright ones."""
    if settings.overlap == "hull" or settings.method == "none":
        return None
    instead = "it takes the upright box around each"
    return Limitation("rotated boxes", instead, {"overlap": "hull"})


def always_fast(settings: Settings) -> Limitation | None:
    """Require Fast NMS wherever NMS runs."""
    if settings.method in ("none", "fast"):
        return None
    instead = f"on rotated boxes it runs Fast NMS at {settings.iou:g}"
    return Limitation(f"method {settings.method}", instead, {"method": "fast"})


only_iou = overlaps("iou")
no_groups = _without("groups", "class groups", "each class is suppressed alone")
no_class_score = _without(
    "class_score", "per-class scores (class_score)", "every class needs {s.score:g}"
)
no_class_iou = _without("class_iou", "per-class IoUs (class_iou)", "every class uses {s.iou:g}")
no_best_class = _without(
    "best_class", "best_class", "unless the model picks one, a box competes under every class"
)
no_only_classes = _without("only_classes", "only_classes", "it keeps every class")
no_tile_iou = _without(
    "tile_iou", "NMS within tiles (tile_iou)", "it runs one NMS on all the boxes"
)
no_top_k = _without("top_k", "top_k {s.top_k}", "there is no such cap on an image before NMS")
no_max_det = _without("max_det", "max_det {s.max_det}", "there is no cap on an image's boxes")
no_min_size = _without("min_size", "min_size {s.min_size:g}", "boxes of any size are kept")
no_zone = _without("zone", "a zone", "boxes anywhere in the image are kept")


def no_nms(settings: Settings) -> Limitation | None:
    """Require that no NMS runs."""
    if settings.method == "none":
        return None
    return Limitation("NMS after an NMS-free head", "it runs none", {"method": "none"})


def no_top_k_but_its_own(settings: Settings) -> Limitation | None:
    """Require no cap before NMS, or the one that Ultralytics has."""
    return None if settings.top_k == NO_CAP else no_top_k(settings)


def always_best_class(settings: Settings) -> Limitation | None:
    """Require `best_class` wherever NMS runs."""
    runs_no_nms = settings.method == "none" and settings.tile_iou is None
    return None if runs_no_nms else best_class_alone(settings)


def best_class_alone(settings: Settings) -> Limitation | None:
    """Require `best_class`."""
    if settings.best_class:
        return None
    instead = "it keeps only the best class of each box"
    return Limitation("several classes for one box (best_class off)", instead, {"best_class": True})


def always_tile_iou(settings: Settings) -> Limitation | None:
    """Require NMS within each tile."""
    if settings.tile_iou is not None:
        return None
    instead = "the model suppresses within each tile first, at an IoU of 0.7"
    return Limitation("one NMS on all the boxes (no tile_iou)", instead, {"tile_iou": 0.7})


def scores_from_0_to_1(settings: Settings) -> Limitation | None:
    """Require score thresholds from 0 to 1."""
    score = min(max(settings.score, 0.0), 1.0)
    by_class = {k: min(max(value, 0.0), 1.0) for k, value in settings.class_score.items()}
    if (score, by_class) == (settings.score, settings.class_score):
        return None
    changes = {"score": score, "class_score": by_class}
    return Limitation("a score threshold outside 0 to 1", "it takes the nearer of the two", changes)


def one_iou_where_classes_meet(settings: Settings) -> Limitation | None:
    """Require one NMS IoU among classes that suppress each other."""
    return _one_threshold(settings, "iou", "IoUs")


def one_score_where_classes_meet(settings: Settings) -> Limitation | None:
    """Require one score threshold among classes that suppress each other.

    Otherwise a box that a later filter drops may already have suppressed another.
    """
    return _one_threshold(settings, "score", "scores")


def one_score_where_classes_decay(settings: Settings) -> Limitation | None:
    """Like `one_score_where_classes_meet`, but only under a method that decays."""
    return one_score_where_classes_meet(settings) if METHODS[settings.method].decays else None


def _one_threshold(settings: Settings, field: str, plural: str) -> Limitation | None:
    """Require one value of `field` for all the classes that go into one call of a library's NMS."""
    overall, by_class = getattr(settings, field), getattr(settings, f"class_{field}")
    mixed = [g for g in settings.groups if len({by_class.get(k, overall) for k in g}) > 1]
    lost = set(by_class) if settings.classes == "agnostic" else set().union(*mixed)
    if not lost:
        return None
    return Limitation(
        f"per-class {plural} (class_{field}) among classes that suppress each other",
        f"those classes use {overall:g}",
        {f"class_{field}": {k: value for k, value in by_class.items() if k not in lost}},
    )


def _other_than(overall: float, by_class: Mapping[int, float]) -> dict[int, float]:
    return {k: value for k, value in by_class.items() if value != overall}
