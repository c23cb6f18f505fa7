"""A scene in a figure: the silhouettes that stand in for an image, and boxes with their labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import Array, Fate
from nmsviewer.model.scene import Scene, corners_of
from nmsviewer.model.text import format_number
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import (
    FALSE_POSITIVE,
    LOW_SCORE,
    PILE_COLOURS,
    Look,
    Pen,
    Theme,
    letters_on,
)
from nmsviewer.present.piles import piles_of

_SHADES, _LIGHT_SHADES = ("#566175", "#717d93"), ("#d3d9e3", "#b9c2d1")
_DETAIL = "#94a1b8"
_FEW = 12
"""Up to so many boxes are labelled with their scores."""
_MOST_LABELS, _MOST_LOW = 60, 60
"""With more kept boxes, none has a label. With more candidates, low scores are not drawn."""


class _Silhouette(NamedTuple):
    """Polygons in a square of 100, by how they are drawn."""

    filled: tuple[Array, ...] = ()
    outlined: tuple[Array, ...] = ()
    details: tuple[Array, ...] = ()


def _through(*xy: float) -> Array:
    return np.reshape(xy, (-1, 2))


def _rounded(x: float, y: float, width: float, height: float, rx: float, ry: float) -> Array:
    """Return a rectangle whose corners are quarters of an ellipse with radii `rx` and `ry`."""
    right, bottom = x + width - rx, y + height - ry
    centres = _through(right, bottom, x + rx, bottom, x + rx, y + ry, right, y + ry)
    turns = (np.arange(4)[:, None] + np.linspace(0, 1, 3 + int(max(rx, ry)) // 2)) * np.pi / 2
    arcs: Array = centres[:, None] + np.dstack([rx * np.cos(turns), ry * np.sin(turns)])
    return arcs.reshape(-1, 2)


def _oval(x: float, y: float, width: float, height: float) -> Array:
    return _rounded(x, y, width, height, width / 2, height / 2)


def _limb(x: float, y: float, width: float, height: float) -> Array:
    return _rounded(x, y, width, height, width / 2, 4)


# fmt: off
_SILHOUETTES = {
    "person": _Silhouette((
        _oval(32, 2, 36, 17), _rounded(8, 21, 84, 14, 20, 7),
        _through(26, 28, 74, 28, 74, 60, 26, 60),
        _limb(8, 28, 14, 30), _limb(78, 28, 14, 30), _limb(26, 54, 22, 44), _limb(52, 54, 22, 44),
    )),
    "bicycle": _Silhouette(outlined=(
        _oval(3, 38, 36, 58), _oval(61, 38, 36, 58), _through(21, 67, 36, 24, 69, 24, 46, 67),
        _through(46, 67, 33, 12), _through(27, 11, 40, 11), _through(79, 67, 65, 6, 75, 4, 65, 6),
    )),
    "cat": _Silhouette((
        _oval(12, 12, 42, 34), _through(13, 26, 14, 2, 31, 14), _through(53, 26, 52, 2, 35, 14),
        _oval(16, 38, 58, 60), _rounded(18, 86, 76, 12, 6, 6), _limb(84, 48, 10, 46),
    )),
    "dog": _Silhouette((
        _oval(10, 8, 28, 30), _rounded(2, 20, 22, 15, 5, 6), _through(24, 12, 36, 2, 38, 22),
        _through(20, 34, 36, 22, 48, 44, 24, 56), _rounded(22, 38, 66, 32, 12, 15),
        _through(78, 44, 96, 18, 98, 24, 87, 52), *(_limb(x, 56, 9, 42) for x in (25, 37, 66, 78)),
    )),
    "tie": _Silhouette(details=(_through(22, 2, 78, 2, 64, 18, 92, 80, 50, 98, 8, 80, 36, 18),)),
    "ball": _Silhouette((_oval(2, 2, 96, 96),)),
    "ship": _Silhouette(
        (_through(2, 14, 6, 6, 74, 6, 88, 22, 98, 50, 88, 78, 74, 94, 6, 94, 2, 86),),
        details=(_through(10, 24, 26, 24, 26, 76, 10, 76),),
    ),
}
# fmt: on


def draw_silhouettes(
    figure: Figure, scene: Scene, place: Callable[[Array], Array], within: Rect | None = None
) -> None:
    """Draw each object that has a silhouette. `place` maps the scene's points to the figure's."""
    shades = _LIGHT_SHADES if figure.theme.light else _SHADES
    for index, gt in enumerate(scene.objects):
        if gt.silhouette is None:
            continue
        corners, shade = place(corners_of([gt])[0]), shades[index % len(shades)]
        sides = (corners[[1, 3]] - corners[0]) / 100
        pen = Pen(shade, 3 * np.linalg.norm(sides, axis=1).mean() / figure.pixel)
        styles = (None, shade), (pen, None), (None, _DETAIL)
        for parts, (line, fill) in zip(_SILHOUETTES[gt.silhouette], styles, strict=True):
            for part in parts:
                figure.shape(corners[0] + part @ sides, pen=line, fill=fill, within=within)


class Drawn(NamedTuple):
    """A box in a figure."""

    look: Look
    box: Array
    label: str = ""
    colour: str = ""
    """The colour of its pile, in place of the look's own."""
    opacity: float = 1

    def pen(self, theme: Theme) -> Pen:
        """Return the box's pen on a theme's plain ground."""
        colour = theme.shade(self.colour or self.look.value.colour)
        return self.look.value._replace(colour=colour, opacity=self.opacity)


def drawn_outcome(run: Run, most: int) -> dict[int, Drawn]:
    """Return up to `most` of one image's candidates as the canvas shows them, the boldest first.

    They are keyed by candidate, and missed objects by negative numbers.
    """
    image, outcome, drawn = run.dataset, run.outcome, dict[int, Drawn]()
    candidates, piles, reached = image.candidates, piles_of(image, outcome), outcome.reached_method
    colours = [*(PILE_COLOURS[hue] for hue in piles.hue), LOW_SCORE]
    has_labels, is_scored = len(outcome.keep) <= _MOST_LABELS, image.truth is not None
    is_before = run.settings.method == "none" and not is_scored and len(outcome.keep) > _FEW

    def title(candidate: int, score: float) -> str:
        name = image.classes.names[candidates.labels[candidate]][:20]
        return f"{name} {format_number(score)}" if len(image.classes) > 1 else format_number(score)

    for k, candidate in enumerate([] if is_before else outcome.keep[:most].tolist()):
        look = Look.FP if is_scored and run.matches.status[k] == MatchStatus.FP else Look.KEPT
        colours[k] = FALSE_POSITIVE if look is Look.FP and not piles.size[k] else colours[k]
        words = [
            title(candidate, outcome.scores[k]) if len(outcome.keep) <= _FEW else "",
            "FP" if look is Look.FP else "",
            f"+{piles.size[k]:,}" if piles.size[k] else "",
        ]
        label = " ".join(filter(None, words)) if has_labels else ""
        drawn[candidate] = Drawn(look, outcome.shapes[k], label, colours[k])
    rest = np.flatnonzero(
        (reached | (len(reached) <= _MOST_LOW)) & ((outcome.fate != Fate.KEPT) | is_before)
    )
    rest = rest[: most - len(drawn)]
    opacity = 0.3 if len(rest) > 8 * max(len(drawn), _FEW) else 1  # deep piles would bury winners
    for k, box in enumerate(run.truth.shapes[run.matches.missed][:most] if is_scored else ()):
        drawn[-1 - k] = Drawn(Look.FN, box, "missed" if has_labels else "")
    for candidate in rest.tolist():
        look, colour = Look.SUPPRESSED, colours[piles.pile[candidate]]
        if is_before or not reached[candidate]:
            look, colour = Look.CANDIDATE if reached[candidate] else Look.LOW, ""
        label = title(candidate, candidates.scores[candidate]) if len(reached) <= _FEW else ""
        drawn[candidate] = Drawn(look, candidates.shapes[candidate], label, colour, opacity)
    return drawn


def draw_boxes(figure: Figure, region: Rect, boxes: Sequence[Drawn]) -> None:
    """Draw boxes with their labels. Earlier boxes lie on top.

    A label stays within `region`, and is left out if it is empty or would cover another.
    """
    for one in reversed(boxes):
        pen, name = one.pen(figure.theme), one.look.name.lower()
        if pen.width > 1 and not figure.theme.light:
            figure.box_on_photo(one.box, pen, name)
        else:
            figure.shape(one.box, pen=pen, name=name)
    height, chips = 1.3 * figure.em, list[Rect]()
    for one in (one for one in boxes if one.label):
        box, label, colour = one.box, one.label, one.pen(figure.theme).colour
        width = figure.width_of(label, bold=True) + figure.em / 3
        corners = sorted(polygon(box).tolist())  # so that the left one of two level corners wins
        top, bottom = min(corners, key=lambda xy: xy[1]), max(corners, key=lambda xy: xy[1])
        for (x, y), lines in ((top, -1), (bottom, 0), (top, 0), (bottom, -1), (top, 1)):
            x = max(min(x, region.right - width), region.left)
            y = max(min(y + lines * height, region.bottom - height), region.top)
            chip = Rect(x, y, x + width, y + height)
            if not any(map(chip.overlaps, chips)):
                chips.append(chip)
                figure.shape(chip, fill=colour)
                figure.text(chip.centre, label, letters_on(colour), bold=True)
                break
