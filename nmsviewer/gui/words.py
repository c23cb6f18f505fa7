"""How the window writes numbers and settings."""

import html
import math

from nmsviewer.model import METHODS, Fate, Settings

CLASS_MODE_TITLES = {"per-class": "Per class", "agnostic": "Agnostic", "cross-class": "Cross-class"}
PROTOCOL_TITLES = {"coco": "COCO", "voc": "VOC", "voc07": "VOC 11-point"}
FATE_TITLES = {
    Fate.KEPT: "kept",
    Fate.NOT_BEST_CLASS: "not best class",
    Fate.LOW_SCORE: "low score",
    Fate.TOP_K: "past top k",
    Fate.SUPPRESSED: "suppressed",
    Fate.DECAYED: "decayed",
    Fate.FUSED: "fused",
    Fate.MAX_DET: "past the cap",
}


def figure(value: float | None) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:.3f}"


def count(value: float) -> str:
    return f"{int(value):,}"


def threshold(value: float) -> str:
    """At least two decimals, and up to six where the value has them."""
    whole, decimals = f"{value:.6f}".split(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def overlap_name(settings: Settings) -> str:
    name = "IoU" if settings.overlap == "iou" else "IoS"
    return f"D{name}" if settings.method == "diou" else name


def summary(settings: Settings) -> str:
    method = METHODS[settings.method]
    parts = [method.title, f"score {threshold(settings.score)}"]
    if "iou" in method.reads:
        parts.append(f"NMS {overlap_name(settings)} {threshold(settings.iou)}")
    if "sigma" in method.reads:
        parts.append(f"sigma {threshold(settings.sigma)}")
    if settings.classes != "per-class":
        parts.append(settings.classes)
    return " · ".join(parts)


def tooltip(text: str) -> str:
    """Qt would guess whether the text is HTML, and a class may be named `<b>`."""
    return f"<qt>{html.escape(text)}</qt>"
