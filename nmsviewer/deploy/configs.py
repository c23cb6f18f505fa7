"""The arguments and configuration of frameworks that run NMS themselves."""

from functools import partial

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
from nmsviewer.inference.tiling import Tiling
from nmsviewer.model import Settings
from nmsviewer.model.dataset import Origin

_INDEX_OF = '''

def index_of(name, known=None):
    """Return the model's index for a class name, or else the index that it was known by."""
    plain = str.maketrans("", "", " _-")
    wanted = name.casefold().translate(plain)
    found = [k for k, own in model.names.items() if own.casefold().translate(plain) == wanted]
    if found and known not in found:
        return found[0]
    if known is None:
        raise ValueError(f"The model has no class {name!r}. It has {model.names}.")
    return known

'''
_NEVER_SPLIT = 2**31 - 1
_PICKED = 300
"""The boxes that an NMS-free head picks. A higher `max_det` gives more than `detect` saw."""
_SAHI_SIZE = "result.image_width, result.image_height"
_UNKNOWN = Origin()


def ultralytics(
    settings: Settings, legend: ClassLegend, result: str = "boxes", origin: Origin = _UNKNOWN
) -> str:
    """Return a call of Ultralytics' `predict`. `result` is the attribute that holds its boxes."""
    by_class, only = settings.class_score, settings.only_classes
    nms_free = origin.nms_free if origin.head else settings.method == "none"
    most = _PICKED if nms_free else NO_CAP
    key = partial(_looked_up, legend)
    arguments: dict[str, object] = {
        "conf": min([settings.score, *by_class.values()]),
        "iou": settings.iou,
        # This is also what makes an NMS-free head give each box its best class alone.
        "agnostic_nms": settings.best_class if nms_free else settings.classes == "agnostic",
        # Per-class scores are a filter after NMS, so the cap has to wait for that filter.
        "max_det": most if by_class else min(settings.max_det or most, most),
        "rect": False,
    }
    arguments |= {"imgsz": _imgsz(origin)} if origin.input_size else {}
    arguments |= {"nms": False} if nms_free else {}
    arguments |= {"classes": "ONLY_CLASSES"} if only else {}
    pairs = [f"{name}={value}" for name, value in arguments.items()]
    flags = " ".join(pair.replace(" ", "") for pair in pairs)
    shapes = "*result.obb.xywhr[:, :4].T" if result == "obb" else "*result.boxes.xywh.T"
    cap = f"[:{settings.max_det}]" if settings.max_det else ""
    return lines(
        when(
            not (by_class or only or settings.has_filters),
            f"# yolo predict model=best.pt source=images {flags}",
        ),
        "from ultralytics import YOLO",
        "",
        'model = YOLO("best.pt")',
        _INDEX_OF if any(k in legend.names for k in settings.class_keys) else "",
        paragraph(legend.remark),
        listing("ONLY_CLASSES", only, ClassLegend(), key),
        when(by_class, f"SCORE = {settings.score}"),
        table("CLASS_SCORE", by_class, ClassLegend(), key),
        when(settings.has_filters, f"{filter_function(settings)}\n"),
        when(by_class or only or settings.has_filters, ""),
        "# rect=False pads to the full square, as `nmsviewer detect` and a static ONNX model do.",
        when(not origin.input_size, "# It runs at the model's own size; imgsz sets another."),
        when(result == "obb", "# The model must be an -obb one. Its boxes are in results[i].obb."),
        when(nms_free, "# nms=False chooses the NMS-free head, in a model that has one."),
        f'results = model.predict("images", {", ".join(pairs)})',
        when(
            by_class,
            "",
            "# Classes never meet in NMS, so their own thresholds can follow it.",
            "for i, result in enumerate(results):",
            f"    floors = [CLASS_SCORE.get(int(k), SCORE) for k in result.{result}.cls]",
            f"    scores = result.{result}.conf",
            f"    results[i] = result[scores > scores.new_tensor(floors)]{cap}",
        ),
        when(
            settings.has_filters,
            "",
            "for i, result in enumerate(results):",
            *(["    height, width = result.orig_shape"] if settings.zone else []),
            f"    results[i] = result[{filter_call(settings, shapes, 'width, height')}]",
        ),
    )


def _imgsz(origin: Origin) -> int | list[int]:
    width, height = origin.input_size or (0, 0)
    return width if width == height else [height, width]


def sahi(
    settings: Settings, legend: ClassLegend, tiling: Tiling | None = None, origin: Origin = _UNKNOWN
) -> str:
    """Return a call of SAHI's sliced prediction around an Ultralytics model."""
    only, shown = settings.only_classes, tiling or Tiling(640)
    in_tile = f"iou={settings.tile_iou}, max_det={NO_CAP}, rect=False"
    in_tile += f", imgsz={_imgsz(origin)}" if origin.input_size else ""
    in_tile += ", nms=False" if origin.nms_free else ""
    in_tile += ", classes=ONLY_CLASSES" if only else ""
    return lines(
        "from functools import partial",
        "",
        "from sahi import AutoDetectionModel",
        "from sahi.predict import get_sliced_prediction",
        "from ultralytics import YOLO",
        "",
        'model = YOLO("best.pt")',
        _INDEX_OF if any(k in legend.names for k in only) else "",
        paragraph(legend.remark),
        listing("ONLY_CLASSES", only, ClassLegend(), partial(_looked_up, legend)),
        when(not tiling, "# CHECK: these are assumed, since no tiled candidates were given."),
        f"TILE, TILE_OVERLAP = {shown.side}, {shown.overlap}",
        "",
        "# The model runs NMS within each tile, and SAHI has no arguments for that.",
        f"model.predict = partial(model.predict, {in_tile})",
        "detector = AutoDetectionModel.from_pretrained(",
        f'    "ultralytics", model=model, confidence_threshold={settings.score}',
        ")",
        filter_function(settings),
        "\n",
        "def predict(image):",
        '    """Takes a path or RGB pixels. Returns SAHI\'s list of object predictions."""',
        "    result = get_sliced_prediction(",
        "        image,",
        "        detector,",
        "        slice_height=TILE,",
        "        slice_width=TILE,",
        "        overlap_height_ratio=TILE_OVERLAP,",
        "        overlap_width_ratio=TILE_OVERLAP,",
        f'        postprocess_type="{"GREEDYNMM" if settings.method == "merge" else "NMS"}",',
        f'        postprocess_match_metric="{"IOS" if settings.overlap == "ios" else "IOU"}",',
        f"        postprocess_match_threshold={settings.iou},",
        f"        postprocess_class_agnostic={settings.classes == 'agnostic'},",
        "        force_postprocess_type=True,  # or a low score threshold would change the method",
        "        verbose=0,",
        "    )",
        when(not settings.has_filters, "    return result.object_prediction_list"),
        when(
            settings.has_filters,
            "    kept = []",
            "    for found in result.object_prediction_list:",
            "        x1, y1, x2, y2 = found.bbox.to_xyxy()",
            f"        if {filter_call(settings, UPRIGHT, _SAHI_SIZE)}:",
            "            kept.append(found)",
            "    return kept",
        ),
    )


def _looked_up(legend: ClassLegend, k: int) -> str:
    """Return code for a class's index in an Ultralytics model."""
    known = f", {k}" if legend.known and k >= 0 else ""
    return f"index_of({legend.names[k]!a}{known})" if k in legend.names else str(k)


def mmdetection(settings: Settings, _: ClassLegend) -> str:
    """Return an MMDetection config that changes the `test_cfg` of another."""
    soft = f'type="soft_nms", iou_threshold={settings.iou}, min_score={settings.score}'
    nms = {
        "soft-linear": f'{soft}, method="linear"',
        "soft-gaussian": f'{soft}, method="gaussian", sigma={settings.sigma}',
    }.get(settings.method, f'type="nms", iou_threshold={settings.iou}')
    agnostic = settings.classes == "agnostic"
    if agnostic:
        nms += f", class_agnostic=True, split_thr={_NEVER_SPLIT}"
    return lines(
        "# Save this as a new file beside your config, and name that config in _base_.",
        "# Do not append it: a second `model` in one file replaces the first.",
        '_base_ = "./your_config.py"',
        "",
        "# For a two-stage detector, put these keys one level down: test_cfg=dict(rcnn=dict(...)).",
        "# Heads with a centerness or an objectness may apply score_thr before multiplying by it.",
        "model = dict(",
        "    test_cfg=dict(",
        f"        score_thr={settings.score},",
        when(agnostic, "        # From split_thr boxes on, NMS would go by class after all."),
        f"        nms=dict(_delete_=True, {nms}),",
        when(settings.max_det, "        # YOLOX's head ignores this: cut its results yourself."),
        f"        max_per_img={settings.max_det or NO_CAP},",
        "    )",
        ")",
    )


def mmdetection_caveats(settings: Settings) -> list[str]:
    """Return what depends on the model, which the settings do not tell."""
    if not settings.max_det:
        return []
    return [
        "MMDetection's YOLOX head ignores max_per_img: "
        f"with that model, keep the best {settings.max_det} of each image yourself"
    ]


def deepstream(settings: Settings, legend: ClassLegend) -> str:
    """Return sections of DeepStream's nvinfer configuration."""
    clusters = settings.method != "none"

    def section(name: object, score: float, iou: float, note: str = "") -> str:
        return lines(
            "",
            note or None,
            f"[class-attrs-{name}]",
            f"pre-cluster-threshold={score}",
            when(clusters, f"nms-iou-threshold={iou}"),
        )

    header = lines(
        "# Merge into the nvinfer configuration, and remove any topk: it caps each class.",
        "# A score equal to the threshold is kept.",
        when(settings.best_class, "# The parser must give each box its best class alone."),
        when(not settings.best_class, "# The parser must give each box under all its classes."),
        paragraph(legend.remark),
        "[property]",
        f"cluster-mode={2 if clusters else 4}",
    )
    usual = section("all", settings.score, settings.iou)
    if settings.only_classes:
        usual = section(
            "all", 1.1, settings.iou, "# No score reaches this: only those below count."
        )
    own = (
        section(
            k,
            settings.class_score.get(k, settings.score),
            settings.class_iou.get(k, settings.iou),
            legend.comment(k),
        )
        for k in sorted(settings.class_keys)
    )
    return header + usual + "".join(own)
