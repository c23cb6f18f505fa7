"""The table of deployment targets: what writes each, and what each cannot express."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from nmsviewer.deploy import configs, onnx_script, python
from nmsviewer.deploy import limitations as rules
from nmsviewer.deploy.limitations import Refusal
from nmsviewer.deploy.numbering import Knows
from nmsviewer.heads.known_heads import HEADS
from nmsviewer.inference.tiling import Tiling
from nmsviewer.model import Advice, Dataset, Goal, InputError, Option, Settings
from nmsviewer.model.dataset import Origin


@dataclass(frozen=True)
class Target:
    """A stack to deploy on."""

    name: str
    title: str
    suffix: str
    """The suffix of a file that holds the target's code."""
    write: Callable[..., str]
    """Returns the code, given settings that the target can express and a `ClassLegend`."""
    checks: tuple[rules.Rule, ...]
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


_HARD = rules.methods_but()
_SOFT = rules.methods_but("soft-linear", "soft-gaussian")
_MODES = rules.class_modes("per-class", "agnostic")
_IOU_OR_IOS = rules.overlaps("iou", "ios")
_ULTRALYTICS = (
    rules.no_groups,
    rules.no_class_iou,
    rules.one_score_where_classes_meet,
    rules.scores_from_0_to_1,
    rules.always_best_class,
    rules.no_top_k_but_its_own,
)
_UNFILTERED = (rules.no_min_size, rules.no_zone)
"""For a target that is only configured, or that never learns the image's own size."""
_USUAL = (rules.no_tile_iou, rules.only_iou, _MODES)

# fmt: off
TARGETS = {target.name: target for target in (
    Target("ultralytics", "Ultralytics", ".py", configs.ultralytics,
           (_HARD, *_USUAL, *_ULTRALYTICS),
           knows="name", clips="always"),
    Target("torchvision", "torchvision", ".py", python.torchvision,
           (_HARD, *_USUAL, rules.one_iou_where_classes_meet),
           knows="label", runs_model=False, clips="if asked"),
    Target("opencv", "OpenCV", ".py", python.opencv,
           (_SOFT, *_USUAL, rules.one_iou_where_classes_meet,
            rules.one_score_where_classes_decay, rules.scores_from_0_to_1),
           knows="label", runs_model=False, clips="if asked"),
    Target("onnx", "ONNX", ".py", onnx_script.script,
           (_HARD, *_USUAL, rules.one_iou_where_classes_meet, rules.scores_from_0_to_1),
           runs_model=False, clips="if asked"),
    Target("mmdetection", "MMDetection", ".py", configs.mmdetection,
           (_SOFT, *_USUAL, rules.no_groups, rules.no_class_score, rules.no_class_iou,
            rules.no_best_class, rules.no_only_classes, rules.no_top_k, *_UNFILTERED),
           caveats=configs.mmdetection_caveats),
    Target("deepstream", "DeepStream", ".txt", configs.deepstream,
           (_HARD, rules.no_tile_iou, rules.only_iou, rules.class_modes("per-class"),
            rules.no_groups, rules.scores_from_0_to_1, rules.no_top_k, rules.no_max_det,
            *_UNFILTERED)),
    Target("sahi", "SAHI", ".py", configs.sahi,
           (rules.always_tile_iou, rules.methods_but("merge"), _IOU_OR_IOS, _MODES,
            rules.no_groups, rules.no_class_score, rules.no_class_iou, rules.scores_from_0_to_1,
            rules.always_best_class, rules.no_top_k, rules.no_max_det),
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
    if dataset and TARGETS[name].runs_model and _has_had_nms(dataset):
        cause = f"The candidates have had their NMS, and {target.title} starts from the raw boxes"
        if settings.method == "none":
            advice = (
                "Make raw candidates with `nmsviewer detect`, or name the NMS that it should run."
            )
            raise Refusal(f"{cause}, so it would keep them all. {advice}", code="not_exported")
        target = replace(target, unlike_ours=cause)
    if name == "sahi":
        return _sahi_for(target, settings, dataset, goal)
    if dataset and dataset.candidates.tile is not None and target.runs_model:
        cause = f"The candidates come from tiles, which {target.title} does not cut"
        return replace(target, unlike_ours=cause if rotated else f"{cause} (SAHI does)")
    return target


def _has_had_nms(dataset: Dataset) -> bool:
    """Return whether the candidates look finished, and `detect` has not recorded their head."""
    return dataset.already_suppressed and dataset.origin is None


def _for_model(target: Target, origin: Origin) -> Target:
    head, checks = origin.head or "", target.checks
    if target.name in ("ultralytics", "sahi"):
        if head in ("rf-detr", "yolo-nas", "ppyoloe"):
            raise Refusal(
                f"The code for {target.title} loads a model with `YOLO(...)`, which cannot run "
                f"{HEADS[head].title}. The targets onnx, opencv and torchvision suit any model.",
                code="not_exported",
            )
        target = replace(target, write=partial(target.write, origin=origin))
    if target.name == "ultralytics" and head.startswith("rtdetr"):
        checks, target = (
            (rules.no_nms, rules.no_best_class, *checks),
            replace(target, clips="never"),
        )
    elif target.name == "ultralytics" and head:
        checks = (rules.no_nms if origin.nms_free else rules.best_class_alone, *checks)
    elif target.name == "deepstream" and head.startswith(("yolo", "ppyolo")):  # as their parsers do
        checks = (*checks, rules.best_class_alone)
    elif target.name == "mmdetection" and head.startswith("yolox"):
        checks = (*checks, rules.no_max_det)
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
    if goal.limits:  # which only boxes that we can compute can be held to
        return replace(target, checks=(_HARD, *target.checks))
    cause = "SAHI tests each overlap again as a merged box grows, so some of its boxes are smaller"
    return replace(target, unlike_ours=cause) if settings.method == "merge" else target


def _for_rotated(target: Target) -> Target:
    """Return what a target is to rotated boxes. Most take only the upright boxes around them."""
    checks: tuple[rules.Rule, ...]
    if target.name == "ultralytics":
        checks = (rules.always_fast, rules.overlaps("probiou"), _MODES, *_ULTRALYTICS)
        write: Callable[..., str] = partial(configs.ultralytics, result="obb")
        return replace(target, write=write, checks=checks, clips="never")
    if target.name == "opencv":
        checks = (_HARD, *_USUAL, rules.one_iou_where_classes_meet, rules.scores_from_0_to_1)
        cause = "OpenCV also suppresses a rotated box that lies within a better one, or around it"
        write = python.opencv_rotated
        return replace(target, write=write, checks=checks, clips="never", unlike_ours=cause)
    others = (rule for rule in target.checks if rule not in (rules.only_iou, _IOU_OR_IOS))
    return replace(target, checks=(rules.upright_only, *others))
