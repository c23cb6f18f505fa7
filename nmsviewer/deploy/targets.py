"""The table of deployment targets: what writes each, and the settings that each cannot express."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

from nmsviewer.deploy import configs, graph, python
from nmsviewer.deploy.numbering import Knows
from nmsviewer.deploy.text import NO_CAP
from nmsviewer.heads.known_heads import HEADS
from nmsviewer.inference.tiling import Tiling
from nmsviewer.model import METHODS, Advice, Dataset, Goal, InputError, Option, Settings
from nmsviewer.model.dataset import Origin
from nmsviewer.model.options import OVERLAPS


class Refusal(InputError):
    """The export would keep other boxes than were promised, so nothing is written."""

    def __init__(self, cause: str, *, code: str = "not_exported") -> None:
        super().__init__(cause, code=code)


@dataclass(frozen=True)
class Limitation:
    """Something in the settings that a target cannot express."""

    what: str
    """Completes "The target cannot express ..."."""
    instead: str
    changes: Mapping[str, Any]
    """The fields of the nearest settings that it can express."""


Rule: TypeAlias = Callable[[Settings], Limitation | None]
"""Returns what must change in some settings for a target to run them, or None."""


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


def _only(
    field: str,
    values: tuple[Any, ...],
    what: str,
    instead: str,
    unless: Callable[[Settings], bool] = lambda _: False,
) -> Rule:
    """Return the rule of a target that has only these `values` of a field, and else the first.

    The two texts are those of a `Limitation`, as templates in which `s` is the settings.
    """

    def rule(settings: Settings) -> Limitation | None:
        if getattr(settings, field) in values or unless(settings):
            return None
        return Limitation(what.format(s=settings), instead.format(s=settings), {field: values[0]})

    return rule


def _has_no_nms(settings: Settings) -> bool:
    return settings.method == "none"


def _methods(*others: str) -> Rule:
    instead = "it runs standard NMS at an IoU of {s.iou:g}"
    return _only("method", ("standard", "none", *others), "method {s.method}", instead)


def _overlaps(*allowed: str) -> Rule:
    instead = f"it measures {OVERLAPS[allowed[0]]}"
    return _only("overlap", allowed, "overlap {s.overlap}", instead, _has_no_nms)


_APART = "each class is suppressed alone"
_BEST = "several classes for one box (best_class off)", "it keeps only the best class of each box"
_TOP_K = "top_k {s.top_k}", "there is no such cap on an image before NMS"

# fmt: off
_HARD, _SOFT = _methods(), _methods("soft-linear", "soft-gaussian")
_FAST = _only("method", ("fast", "none"), "method {s.method}",
              "on rotated boxes it runs Fast NMS at {s.iou:g}")
_NO_NMS = _only("method", ("none",), "NMS after an NMS-free head", "it runs none")
_IOU, _IOU_OR_IOS = _overlaps("iou"), _overlaps("iou", "ios")
_HULLS = _only("overlap", ("hull",), "rotated boxes", "it takes the upright box around each",
               _has_no_nms)
_PER_CLASS = _only("classes", ("per-class",), "class mode {s.classes}", _APART)
_NO_CROSS_CLASS = _only("classes", ("per-class", "agnostic"), "class mode {s.classes}", _APART)
_NO_GROUPS = _only("groups", ((),), "class groups", _APART)
_NO_CLASS_SCORE = _only("class_score", ({},), "per-class scores (class_score)",
                        "every class needs {s.score:g}")
_NO_CLASS_IOU = _only("class_iou", ({},), "per-class IoUs (class_iou)",
                      "every class uses {s.iou:g}")
_NO_ONLY_CLASSES = _only("only_classes", ((),), "only_classes", "it keeps every class")
_NO_BEST_CLASS = _only("best_class", (False,), "best_class",
                       "unless the model picks one, a box competes under every class")
_BEST_CLASS = _only("best_class", (True,), *_BEST)
_BEST_CLASS_IN_NMS = _only("best_class", (True,), *_BEST,
                           lambda settings: _has_no_nms(settings) and settings.tile_iou is None)
_NO_TILE_IOU = _only("tile_iou", (None,), "NMS within tiles (tile_iou)",
                     "it runs one NMS on all the boxes")
_TILE_IOU = _only("tile_iou", (0.7,), "one NMS on all the boxes (no tile_iou)",
                  "the model suppresses within each tile first, at an IoU of 0.7",
                  lambda settings: settings.tile_iou is not None)
_NO_TOP_K, _OWN_TOP_K = _only("top_k", (None,), *_TOP_K), _only("top_k", (None, NO_CAP), *_TOP_K)
_NO_MAX_DET = _only("max_det", (None,), "max_det {s.max_det}",
                    "there is no cap on an image's boxes")
_NO_MIN_SIZE = _only("min_size", (None,), "min_size {s.min_size:g}", "boxes of any size are kept")
_NO_ZONE = _only("zone", (None,), "a zone", "boxes anywhere in the image are kept")
# fmt: on


def _scores_from_0_to_1(settings: Settings) -> Limitation | None:
    """Require score thresholds from 0 to 1."""
    score = min(max(settings.score, 0.0), 1.0)
    by_class = {k: min(max(value, 0.0), 1.0) for k, value in settings.class_score.items()}
    if (score, by_class) == (settings.score, settings.class_score):
        return None
    changes = {"score": score, "class_score": by_class}
    return Limitation("a score threshold outside 0 to 1", "it takes the nearer of the two", changes)


def _one_threshold(field: str, plural: str, settings: Settings) -> Limitation | None:
    """Require one value of `field` among the classes that suppress each other."""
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


_ONE_IOU = partial(_one_threshold, "iou", "IoUs")
_ONE_SCORE = partial(_one_threshold, "score", "scores")
"""For a target that applies scores by class after NMS, when a box has already suppressed others."""


def _one_score_if_soft(settings: Settings) -> Limitation | None:
    return _ONE_SCORE(settings) if METHODS[settings.method].decays else None


def _other_than(overall: float, by_class: Mapping[int, float]) -> dict[int, float]:
    return {k: value for k, value in by_class.items() if value != overall}


@dataclass(frozen=True)
class Target:
    """A stack to deploy on."""

    name: str
    title: str
    suffix: str
    """The suffix of a file that holds the target's code."""
    write: Callable[..., str]
    """Returns the code, given settings that the target can express and a `ClassLegend`."""
    checks: tuple[Rule, ...]
    """Applied in order, each to what the earlier ones left."""
    knows: Knows = "index"
    caveats: Callable[[Settings], list[str]] = lambda _: []
    """Sentences on where some models do not do as the code says."""
    runs_model: bool = True
    """Whether the code takes images, and not the boxes that the model gave."""
    clips: Literal["always", "if asked", "never"] = "never"
    """Whether the code clips the kept boxes to the image. To ask, give `write` `clip=True`."""
    unlike_ours: str = ""
    """Why its boxes cannot be computed from the candidates, if they cannot."""

    def nearest(self, settings: Settings) -> tuple[Settings, list[Limitation]]:
        """Return the nearest settings that this target can express, and what they lose."""
        fitted, lost = simplified(settings), []
        for rule in self.checks:
            if limitation := rule(fitted):
                lost.append(limitation)
                fitted = simplified(replace(fitted, **limitation.changes))
        return fitted, lost


_USUAL = _NO_TILE_IOU, _IOU, _NO_CROSS_CLASS

# fmt: off
_ULTRALYTICS = (_NO_GROUPS, _NO_CLASS_IOU, _ONE_SCORE, _scores_from_0_to_1, _BEST_CLASS_IN_NMS,
                _OWN_TOP_K)
TARGETS = {target.name: target for target in (
    Target("ultralytics", "Ultralytics", ".py", configs.ultralytics,
           (_HARD, *_USUAL, *_ULTRALYTICS),
           knows="name", clips="always"),
    Target("torchvision", "torchvision", ".py", python.torchvision,
           (_HARD, *_USUAL, _ONE_IOU),
           knows="label", runs_model=False, clips="if asked"),
    Target("opencv", "OpenCV", ".py", python.opencv,
           (_SOFT, *_USUAL, _ONE_IOU, _one_score_if_soft, _scores_from_0_to_1),
           knows="label", runs_model=False, clips="if asked"),
    Target("onnx", "ONNX", ".py", graph.script,
           (_HARD, *_USUAL, _ONE_IOU, _scores_from_0_to_1),
           runs_model=False, clips="if asked"),
    Target("mmdetection", "MMDetection", ".py", configs.mmdetection,
           (_SOFT, *_USUAL, _NO_GROUPS, _NO_CLASS_SCORE, _NO_CLASS_IOU, _NO_BEST_CLASS,
            _NO_ONLY_CLASSES, _NO_TOP_K, _NO_MIN_SIZE, _NO_ZONE),
           caveats=configs.mmdetection_caveats),
    Target("deepstream", "DeepStream", ".txt", configs.deepstream,
           (_HARD, _NO_TILE_IOU, _IOU, _PER_CLASS, _NO_GROUPS, _scores_from_0_to_1, _NO_TOP_K,
            _NO_MAX_DET, _NO_MIN_SIZE, _NO_ZONE)),
    Target("sahi", "SAHI", ".py", configs.sahi,
           (_TILE_IOU, _methods("merge"), _IOU_OR_IOS, _NO_CROSS_CLASS, _NO_GROUPS, _NO_CLASS_SCORE,
            _NO_CLASS_IOU, _scores_from_0_to_1, _BEST_CLASS_IN_NMS, _NO_TOP_K, _NO_MAX_DET),
           knows="name", clips="always"),
)}
# fmt: on


def target_for(
    name: str, settings: Settings, dataset: Dataset | None, goal: Goal, *, with_model: bool = False
) -> Target:
    """Return a target as it runs the model that made the dataset.

    `with_model` says that the export holds the model too, as an ONNX file with NMS inside does.
    """
    if not isinstance(name, str) or name not in TARGETS:
        raise InputError(f"the target must be one of {', '.join(TARGETS)}, not {name!r}")
    # A model with the NMS inside never learns the image's own size.
    target = replace(TARGETS[name], runs_model=True, clips="never") if with_model else TARGETS[name]
    # Without data, only ProbIoU tells that the boxes are rotated.
    rotated = dataset.candidates.is_rotated if dataset else settings.overlap == "probiou"
    target = _for_rotated(target) if rotated else target
    if dataset and dataset.origin:
        target = _for_model(target, dataset.origin)
    # Candidates from `detect` are raw, however finished they look.
    if dataset and TARGETS[name].runs_model and dataset.already_suppressed and not dataset.origin:
        cause = f"The candidates have had their NMS, and {target.title} starts from the raw boxes"
        if settings.method == "none":
            raise Refusal(
                f"{cause}, so it would keep them all. Make raw candidates with `nmsviewer detect`, "
                "or name the NMS that it should run."
            )
        target = replace(target, unlike_ours=cause)
    if name == "sahi":
        return _sahi_for(target, settings, dataset, goal)
    if dataset and dataset.candidates.tile is not None and target.runs_model:
        cause = f"The candidates come from tiles, which {target.title} does not cut"
        return replace(target, unlike_ours=cause if rotated else f"{cause} (SAHI does)")
    return target


def _for_model(target: Target, origin: Origin) -> Target:
    """Return the target with the limitations that it has for one kind of head."""
    head, checks = origin.head or "", target.checks
    if target.name in ("ultralytics", "sahi"):
        if head.startswith(("detr", "ppyoloe", "rf-detr", "yolo-nas", "yolox")):
            raise Refusal(
                f"The code for {target.title} loads a model with `YOLO(...)`, which cannot run "
                f"{HEADS[head].title}. The targets onnx, opencv and torchvision suit any model."
            )
        target = replace(target, write=partial(target.write, origin=origin))
    if target.name == "ultralytics" and head.startswith("rtdetr"):
        checks, target = (
            (_NO_NMS, _NO_BEST_CLASS, *checks),
            replace(target, clips="never"),
        )
    elif target.name == "ultralytics" and head:
        checks = (_NO_NMS if origin.nms_free else _BEST_CLASS, *checks)
    elif target.name == "deepstream" and head.startswith(("yolo", "ppyolo")):  # as their parsers do
        checks = (*checks, _BEST_CLASS)
    elif target.name == "mmdetection" and head.startswith("yolox"):
        checks = (*checks, _NO_MAX_DET)
    return replace(target, checks=checks)


def _sahi_for(target: Target, settings: Settings, dataset: Dataset | None, goal: Goal) -> Target:
    if dataset and dataset.candidates.tile is None:
        return replace(target, unlike_ours="SAHI cuts tiles, and the candidates come from none")
    if dataset and dataset.candidates.is_rotated:
        cause = "SAHI runs NMS within each tile, which needs upright boxes here"
        advice = Advice("To take the upright box around each, use {}.", Option("upright"))
        raise InputError(cause, code="needs_upright", advice=advice)
    if dataset:
        target = replace(target, write=partial(target.write, tiling=Tiling.of(dataset)))
    if goal.limits:  # a limit needs boxes that we can compute, which rules out merging
        return replace(target, checks=(_HARD, *target.checks))
    cause = "SAHI tests each overlap again as a merged box grows, so some of its boxes are smaller"
    return replace(target, unlike_ours=cause) if settings.method == "merge" else target


def _for_rotated(target: Target) -> Target:
    """Return the target for rotated boxes. Most take only the upright boxes around them."""
    checks: tuple[Rule, ...]
    if target.name == "ultralytics":
        checks = (_FAST, _overlaps("probiou"), _NO_CROSS_CLASS, *_ULTRALYTICS)
        write: Callable[..., str] = partial(configs.ultralytics, result="obb")
        return replace(target, write=write, checks=checks, clips="never")
    if target.name == "opencv":
        checks = (_HARD, *_USUAL, _ONE_IOU, _scores_from_0_to_1)
        cause = "OpenCV also suppresses a rotated box that lies within a better one, or around it"
        write = python.opencv_rotated
        return replace(target, write=write, checks=checks, clips="never", unlike_ours=cause)
    others = (rule for rule in target.checks if rule not in (_IOU, _IOU_OR_IOS))
    return replace(target, checks=(_HULLS, *others))
