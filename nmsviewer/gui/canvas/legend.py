"""What the legend lists: each kind of box in the picture, with its count and a sample of it."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QPainter, QPixmap

from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import BLANK, SIDE_COLOURS, THEMES, Look

SWATCH = QSize(24, 18)
_BOX = np.array([[3, 3, SWATCH.width() - 3, SWATCH.height() - 3]])
_PILE = _BOX + np.array([[-1, -1, -5, -4], [2, 1, -2, -2], [5, 3, 0, 0]])


class Kind(NamedTuple):
    """A field of `Layers` that the legend switches."""

    words: str
    look: Look
    tip: str
    colour: str = ""
    """In place of the look's own."""


KINDS = {
    "kept": Kind(
        "kept", Look.KEPT, "The boxes that NMS keeps. “+5” on one says that it suppressed five."
    ),
    "suppressed": Kind(
        "suppressed",
        Look.SUPPRESSED,
        "The boxes that NMS removes for overlapping a better box. Each has that box's colour. "
        "Those that its line hides are fanned out under it: zoom in for their true places.",
    ),
    "low_score": Kind(
        "low score",
        Look.LOW,
        "The boxes that score too low: at or under the threshold, or too low to pass a cap.",
    ),
    "shared": Kind("shared", Look.SHARED, "The boxes that both A and B keep."),
    "only_a": Kind(
        "only A", Look.KEPT, "The boxes that A keeps and B does not.", SIDE_COLOURS["A"]
    ),
    "only_b": Kind(
        "only B", Look.KEPT, "The boxes that B keeps and A does not.", SIDE_COLOURS["B"]
    ),
    "false": Kind(
        "false positive",
        Look.FP,
        "Kept boxes that found no object of their own (FP), such as a second box on one object. "
        "Each has a “!”, unless hundreds are in view. Each is red, unless its pile is on show.",
    ),
    "missed": Kind("missed", Look.FN, "Objects that no kept box found: false negatives (FN)."),
    "truth": Kind(
        "truth",
        Look.TRUTH,
        "The ground truth: the objects as they were labelled. Grey corners mark a region that need "
        "not be found, such as a crowd. A kept box on one is dotted, and counts neither way.",
    ),
    "tiles": Kind("tiles", Look.TILE, "The tiles that the detector ran on."),
}
_FANNED = "fanned out like cards where the bold line would hide them"
_CANDIDATES = Kind("candidate", Look.CANDIDATE, "The detector's boxes that pass the score.")


class Entry(NamedTuple):
    """A line of the legend."""

    title: str
    kind: Kind
    note: str = ""

    @property
    def text(self) -> str:
        """The title with any note, for a picture that has no tooltips."""
        return f"{self.title} ({self.note})" if self.note else self.title


def legend_of(result: ImageResult, now: Snapshot) -> dict[str, Entry]:
    """Return an entry for each layer that has any boxes, whether or not it is on show."""
    shown = result.baseline if result.baseline and now.side == "A" else result
    overlay, kinds, texts = Overlay(shown, now.layers), KINDS, {}
    counts = overlay.counts
    if regions := len(overlay.regions):
        texts["truth"] = f"{len(overlay.objects):,} truth + {pluralize(regions, 'ignore region')}"
    if result.baseline and now.shows_difference:
        sides = a, b = Overlay(result.baseline, now.layers), overlay
        shared = [len(one.kept) - len(one.own) for one in sides]
        false = [len(np.intersect1d(one.own, one.false)) for one in sides]
        counts = {"shared": max(shared), "only_a": len(a.own), "only_b": len(b.own)}
        counts["false"] = sum(false)
        texts["false"] = "unshared false positives: A {:,}, B {:,}".format(*false)
        if shared[0] != shared[1]:  # two boxes of one model can lie on one of the other
            texts["shared"] = "shared: A {:,}, B {:,}".format(*shared)
    elif now.layers.before:
        counts, kinds = counts | {"false": 0, "missed": 0}, KINDS | {"suppressed": _CANDIDATES}
    if (tiles := result.dataset.images[0].tiles) is not None:
        counts["tiles"] = len(tiles)
    notes = {"suppressed": _FANNED} if now.layers.kept and not now.scene else {}
    titles = {k: texts.get(k, _count(kinds[k], n)) for k, n in counts.items() if n}
    return {k: Entry(title, kinds[k], notes.get(k, "")) for k, title in titles.items()}


def _count(kind: Kind, count: int) -> str:
    is_noun = kind.look in (Look.FP, Look.CANDIDATE)
    return pluralize(count, kind.words) if is_noun else f"{count:,} {kind.words}"


def swatch(kind: Kind, ratio: float, *, light: bool) -> QPixmap:
    """Return a small box as the canvas draws it, on a dark ground or a `light` one."""
    pixmap = QPixmap(SWATCH * ratio)
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(QColor(THEMES["light"].field if light else BLANK))
    with QPainter(pixmap) as qt:
        view = Projection(1, 0, 0, SWATCH.width(), SWATCH.height())
        painter, piled = BoxPainter(qt, view, ratio, light=light), (Look.SUPPRESSED, Look.CANDIDATE)
        if kind.colour:
            painter.winners(_BOX, [kind.colour])
        else:
            painter.mark(_PILE if kind.look in piled else _BOX, kind.look)
    return pixmap
