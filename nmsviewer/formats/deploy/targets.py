"""The table of deployment targets: what writes each, and what each cannot express."""

from collections.abc import Callable
from dataclasses import dataclass

from nmsviewer.formats.deploy import configs, functions, graph, losses
from nmsviewer.formats.deploy.text import Names
from nmsviewer.model import Settings


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    suffix: str
    """Of a file that holds its code."""
    write: Callable[[Settings, Names], str]
    """Given only settings that it can express."""
    rules: tuple[losses.Rule, ...]
    """Applied in order, each to what the earlier ones left."""
    indexes_classes: bool = True
    """It knows a class by the model's index, counted from 0, whatever the data's id."""


_HARD = losses.methods_but()
_SOFT = losses.methods_but("soft-linear", "soft-gaussian")
_USUAL = (losses.no_ios, losses.class_modes("per-class", "agnostic"))

# fmt: off
TARGETS = {target.name: target for target in (
    Target("ultralytics", "Ultralytics", ".py", configs.ultralytics,
           (_HARD, *_USUAL, losses.no_groups, losses.no_class_iou,
            losses.one_score_where_classes_meet, losses.scores_from_0_to_1,
            losses.always_best_class, losses.no_top_k)),
    Target("torchvision", "torchvision", ".py", functions.torchvision,
           (_HARD, *_USUAL, losses.one_iou_where_classes_meet),
           indexes_classes=False),
    Target("opencv", "OpenCV", ".py", functions.opencv,
           (_SOFT, *_USUAL, losses.one_iou_where_classes_meet,
            losses.one_score_where_classes_decay, losses.scores_from_0_to_1),
           indexes_classes=False),
    Target("onnx", "ONNX", ".py", graph.onnx,
           (_HARD, *_USUAL, losses.no_groups, losses.no_class_iou)),
    Target("mmdetection", "MMDetection", ".py", configs.mmdetection,
           (_SOFT, *_USUAL, losses.no_groups, losses.no_class_score, losses.no_class_iou,
            losses.no_best_class, losses.no_top_k)),
    Target("deepstream", "DeepStream", ".txt", configs.deepstream,
           (_HARD, losses.no_ios, losses.class_modes("per-class"), losses.no_groups,
            losses.scores_from_0_to_1, losses.no_best_class, losses.no_top_k, losses.no_max_det)),
)}
# fmt: on
