"""A Python function around torchvision's or OpenCV's NMS, with only the steps that it needs."""

from dataclasses import dataclass, replace
from textwrap import indent

from nmsviewer.deploy.text import (
    NO_CAP,
    UPRIGHT,
    ClassLegend,
    filter_call,
    filter_function,
    lines,
    listing,
    paragraph,
    table,
    when,
)
from nmsviewer.model import METHODS, Settings


@dataclass(frozen=True)
class _Dialect:
    """How a library spells each step. `order` holds the boxes still in play, best first."""

    imports: str
    arrays: str
    takes: str
    rank: str
    best_class: str
    only_classes: str
    prepare: str | None
    nms: str
    clipped: str
    batched: str | None
    """The library's call for all classes at once, which the code avoids."""
    box: str = "x1 y1 x2 y2"


_TORCHVISION = _Dialect(
    imports="import torch\nfrom torchvision.ops import nms",
    arrays="torch",
    takes="tensors",
    rank="boxes, scores = boxes.float(), scores.float()\n"
    "order = scores.argsort(descending=True, stable=True)",
    best_class="_, same = boxes[order].unique(dim=0, return_inverse=True)\n"
    "places = torch.arange(len(order), device=order.device)\n"
    'first = places.scatter_reduce(0, same, places, "amin", include_self=False)\n'
    "order = order[first[same] == places]",
    only_classes="order = order[torch.isin(labels[order], labels.new_tensor(ONLY_CLASSES))]",
    prepare=None,
    nms="kept[rows[nms(boxes[rows], scores[rows], {iou})]] = True",
    clipped="boxes[order].clamp(min=0).minimum(boxes.new_tensor([*image_size, *image_size]))",
    batched="batched_nms",
)
_OPENCV = _Dialect(
    imports="import cv2\nimport numpy as np",
    arrays="np",
    takes="arrays",
    rank="boxes, scores = boxes.astype(np.float32), scores.astype(np.float32)\n"
    'order = np.argsort(-scores, kind="stable")',
    best_class="_, first = np.unique(boxes[order], axis=0, return_index=True)\n"
    "order = order[np.sort(first)]",
    only_classes="order = order[np.isin(labels[order], ONLY_CLASSES)]",
    prepare="rects = boxes.astype(np.float64)\n"
    "rects[:, 2:] -= rects[:, :2]  # OpenCV takes x y w h",
    nms="picked = cv2.dnn.NMSBoxes(rects[rows].tolist(), scores[rows].tolist(), 0.0, {iou})\n"
    "kept[rows[list(picked)]] = True",
    clipped="boxes[order].clip(0, np.float32([*image_size, *image_size]))",
    batched="NMSBoxesBatched",
)
_OPENCV_ROTATED = replace(
    _OPENCV,
    prepare="rects = [((x, y), (w, h), np.degrees(a)) for x, y, w, h, a in boxes.tolist()]",
    nms="some = [rects[row] for row in rows]\n"
    "picked = cv2.dnn.NMSBoxesRotated(some, scores[rows].tolist(), 0.0, {iou})\n"
    "kept[rows[list(picked)]] = True",
    batched=None,
    box="cx cy w h radians",
)

_SIZE = "width, height"
_WHOLE_RECTS = """\
# softNMSBoxes takes whole numbers: magnify the boxes as far as 32-bit areas allow.
rects = np.rint(boxes * (16000 / np.abs(boxes[order]).max(initial=1e-6))).astype(np.int64)
rects[:, 2:] -= rects[:, :2]  # OpenCV takes x y w h"""
_SOFT_NMS = """\
decayed, picked = cv2.dnn.softNMSBoxes(
    rects[rows].tolist(), scores[rows].tolist(), {score}, {iou},
    sigma={sigma}, method=cv2.dnn.SOFT_NMSMETHOD_SOFTNMS_{kind},
)
scores[rows] = 0
scores[rows[list(picked)]] = decayed"""


def torchvision(settings: Settings, legend: ClassLegend, clip: bool = False) -> str:
    """Return a `suppress` function on tensors. With `clip`, it clips its result to the image."""
    plain = Settings(score=settings.score, iou=settings.iou, max_det=settings.max_det)
    arguments = f"score_thresh={settings.score}, nms_thresh={settings.iou}"
    return _module(_TORCHVISION, settings, legend, clip) + lines(
        when(
            settings == plain,
            "\n",
            "# torchvision's own detectors take these instead (an R-CNN, each with box_ in front):",
            f"# {arguments}, detections_per_img={settings.max_det or NO_CAP}",
        )
    )


def opencv(settings: Settings, legend: ClassLegend, clip: bool = False) -> str:
    """Return a `suppress` function on numpy arrays."""
    return _module(_OPENCV, settings, legend, clip)


def opencv_rotated(settings: Settings, legend: ClassLegend) -> str:
    """Return a `suppress` function on numpy arrays of rotated boxes."""
    return _module(_OPENCV_ROTATED, settings, legend, clip=False)


def _module(dialect: _Dialect, settings: Settings, legend: ClassLegend, clip: bool) -> str:
    parameters, takes_size = METHODS[settings.method].parameters, clip or settings.zone
    leaders = {member: min(group) for group in settings.groups for member in group}
    return lines(
        dialect.imports,
        "",
        f"SCORE = {settings.score}",
        when("iou" in parameters, f"IOU = {settings.iou}"),
        when("sigma" in parameters, f"SIGMA = {settings.sigma}"),
        when(settings.top_k, f"TOP_K = {settings.top_k}"),
        when(settings.max_det, f"MAX_DET = {settings.max_det}"),
        paragraph(legend.remark),
        listing("ONLY_CLASSES", settings.only_classes, legend),
        table("CLASS_SCORE", settings.class_score, legend),
        table("CLASS_IOU", settings.class_iou, legend),
        table("GROUP_OF", leaders, legend),
        filter_function(settings),
        "\n",
        f"def suppress(boxes, scores, labels{', image_size' if takes_size else ''}):",
        f'    """Takes one image\'s {dialect.takes}, boxes as {dialect.box}. '
        'Returns those kept, best first."""',
        when(takes_size, "    # image_size is the image's width and height."),
        indent(_body(dialect, settings), "    ").rstrip(),
        f"    return {dialect.clipped if clip else 'boxes[order]'}, scores[order], labels[order]",
    )


def _body(dialect: _Dialect, settings: Settings) -> str:
    floor = "floors[order]" if settings.class_score else "SCORE"
    above_floor = f"order = order[scores[order] > {floor}]"
    if METHODS[settings.method].decays:
        method = lines(
            _WHOLE_RECTS,
            _each_pool(dialect, settings, _soft(settings)),
            'order = order[np.argsort(-scores[order], kind="stable")]',
            above_floor,
        )
    else:
        method = lines(
            dialect.prepare,
            f"kept = {dialect.arrays}.zeros_like(scores, dtype=bool)",
            _each_pool(dialect, settings, dialect.nms.format(iou=_iou(settings))),
            "order = order[kept[order]]",
        )
    return lines(
        dialect.rank,
        when(settings.best_class, "# Of identical boxes, only the best.", dialect.best_class),
        when(settings.only_classes, dialect.only_classes),
        when(
            settings.class_score,
            f"floors = {dialect.arrays}.full_like(scores, SCORE)",
            "for label, score in CLASS_SCORE.items():",
            "    floors[labels == label] = score",
        ),
        above_floor,
        when(settings.top_k, "order = order[:TOP_K]"),
        when(settings.method != "none", method.rstrip()),
        when(settings.max_det, "order = order[:MAX_DET]"),
        when(settings.has_filters, *_filtering(dialect, settings)),
    )


def _filtering(dialect: _Dialect, settings: Settings) -> list[str]:
    size = ["width, height = image_size"] if settings.zone else []
    if dialect is _OPENCV_ROTATED:
        return [*size, f"order = order[{filter_call(settings, '*boxes[order, :4].T', _SIZE)}]"]
    call = filter_call(settings, UPRIGHT, _SIZE)
    return [*size, "x1, y1, x2, y2 = boxes[order].T", f"order = order[{call}]"]


def _each_pool(dialect: _Dialect, settings: Settings, step: str) -> str:
    """Run `step` on the `rows` of each set of classes that suppress each other."""
    if settings.classes == "agnostic":
        return f"rows = order\n{step}"
    pools = "groups" if settings.groups else "labels"
    return lines(
        when(
            settings.groups,
            "groups = labels",
            "for label, group in GROUP_OF.items():",
            f"    groups = {dialect.arrays}.where(labels == label, group, groups)",
        ),
        when(
            dialect.batched and not METHODS[settings.method].decays,
            f"# One call a class: {dialect.batched} shifts boxes, which can change the result.",
        ),
        f"for label in {dialect.arrays}.unique({pools}[order]).tolist():",
        f"    rows = order[{pools}[order] == label]",
        indent(step, "    "),
    ).rstrip()


def _soft(settings: Settings) -> str:
    linear = settings.method == "soft-linear"
    return _SOFT_NMS.format(
        score="CLASS_SCORE.get(label, SCORE)" if settings.class_score else "SCORE",
        iou=_iou(settings) if linear else "0.0",
        sigma="0.5" if linear else "SIGMA",
        kind="LINEAR" if linear else "GAUSSIAN",
    )


def _iou(settings: Settings) -> str:
    return "CLASS_IOU.get(label, IOU)" if settings.class_iou else "IOU"
