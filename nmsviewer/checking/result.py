"""The first wrong decision of someone's NMS, and the result that prints it and draws it."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Dataset, Fate, InputError, Settings
from nmsviewer.model.text import format_compared, format_number, format_threshold
from nmsviewer.notebook.drawing import Picture
from nmsviewer.present.explain_box import explain_box
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import FALSE_POSITIVE, PILE_COLOURS, THEMES, Look, Pen
from nmsviewer.present.scene import Drawn, draw_boxes
from nmsviewer.present.tables import Column, Table, table_text
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.steps import overlaps_of, thresholds_of

if TYPE_CHECKING:
    from nmsviewer.gui.app.window import Window

_SIZE = 760, 360
_MOST_LISTED = 12
_GAP = 5
_OVERLAP_ROUNDING, _SCORE_ROUNDING = 1e-5, 1e-6


class Decision(NamedTuple):
    """A candidate that was wrongly kept, or wrongly dropped."""

    candidate: int
    was_kept: bool
    rival: int = -1
    """The better kept box that comes nearest to suppressing it, or -1."""
    overlap: float = np.nan
    """The overlap with `rival`, or 0. It is NaN where something else decides, such as a cap."""
    threshold: float = np.nan


def first_wrong_decision(run: Run, kept: Array) -> Decision | None:
    """Return the best candidate of one image about which the mask `kept` is wrong, if any is.

    Which of two equal scores goes first, and what happens within rounding of a threshold, are
    conventions. There, greedy NMS is followed the way that the other side went.
    """
    outcome, method = run.outcome, METHODS[run.settings.method]
    differs = kept != (outcome.fate == Fate.KEPT)
    if not differs.any():
        return None
    is_greedy = method.iterative and not (method.decays or method.fuses or outcome.in_tile.any())
    if is_greedy and not (kept & outcome.filtered_last).any():
        return _follow(run, kept | outcome.filtered_last)
    first = int(differs.argmax())
    return Decision(first, bool(kept[first]), int(outcome.by[first]))


def _follow(run: Run, kept: Array) -> Decision | None:
    """Go through greedy NMS with the picks of `kept`, until one cannot be right."""
    image, settings, outcome = run.dataset, run.settings, run.outcome
    scores, least = image.candidates.scores, kernel_params(image, settings).score
    on_threshold = np.abs(scores - least[image.candidates.labels]) <= _SCORE_ROUNDING
    on_threshold &= outcome.reached_method | (outcome.fate == Fate.LOW_SCORE)
    takes_part = np.where(on_threshold, kept, outcome.reached_method)
    queue = np.flatnonzero(takes_part | kept)
    queue = queue[np.lexsort((~kept[queue], -scores[queue]))]

    # For each box of the queue: its rival so far, their overlap, and the threshold between them.
    rival, overlap = np.full(len(queue), -1), np.zeros(len(queue))
    threshold, room = np.full(len(queue), np.inf), settings.max_det or len(queue)
    for place, candidate in enumerate(queue.tolist()):
        is_kept, excess = bool(kept[candidate]), overlap[place] - threshold[place]
        if is_kept and not (takes_part[candidate] and room):
            return Decision(candidate, is_kept)
        if room and (excess > _OVERLAP_ROUNDING if is_kept else excess < -_OVERLAP_ROUNDING):
            return Decision(candidate, is_kept, int(rival[place]), overlap[place], threshold[place])
        if is_kept:
            overlaps = overlaps_of(image, settings, candidate, queue)
            thresholds = thresholds_of(image, settings, candidate, queue)
            nearer = overlaps - thresholds > overlap - threshold
            rival[nearer], overlap[nearer] = candidate, overlaps[nearer]
            threshold[nearer], room = thresholds[nearer], room - 1
    return None


def describe_decision(run: Run, decision: Decision, who: str, name: Callable[[int], str]) -> str:
    """Return a wrong decision in words. `who` made it, and `name` tells what to call a box."""
    candidate, was_kept, rival, overlap, threshold = decision
    if np.isnan(overlap):
        ours = explain_box(run.dataset, run.settings, run.outcome, candidate).partition("\n")[0]
        return f"{who} {'keeps' if was_kept else 'drops'} {name(candidate)}. In ours, {ours}"
    if not was_kept and overlap <= 0:
        return f"{who} drops {name(candidate)}, though no better box that is kept may suppress it."
    value = f"{run.settings.overlap_name} is {format_compared(float(overlap), float(threshold))}"
    limit = format_threshold(round(float(threshold), 6))
    if was_kept:
        return (
            f"{who} keeps {name(candidate)}, which {name(rival)} should suppress: "
            f"their {value}, above {limit}."
        )
    return (
        f"{who} drops {name(candidate)}, which should stay. Of the better boxes that are kept, "
        f"{name(rival)} overlaps it most, and their {value}, not above {limit}."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Whether an NMS agrees with ours and, if it does not, the fewest boxes that show it."""

    ok: bool
    summary: str
    """The first wrong decision in words, and the usual mistake that explains it."""
    settings: Settings
    image: Dataset | None = None
    """Internal: the boxes that show the difference. Their `ids` count from 0."""
    kept: list[int] | None = None
    """The indices into `boxes` that the other NMS keeps. None if it gave none."""
    expected: list[int] | None = None
    """The indices into `boxes` that ours keeps."""
    mistake: str | None = None
    """The name of the usual mistake, such as "no_clamp"."""

    def __bool__(self) -> bool:
        return self.ok

    def explained_by(self, causes: Sequence[tuple[str, str]]) -> "Check":
        """Internal: add the names and advice of all that explain the other side's boxes."""
        names, words = {name for name, _ in causes}, [advice for _, advice in causes]
        if len(words) > 1:
            listed = (f"({number}) {advice}" for number, advice in enumerate(words, 1))
            words = [f"{len(words)} causes give these same boxes, so it may be any one.", *listed]
        mistake = names.pop() if len(names) == 1 else None
        return replace(self, summary=" ".join([self.summary, *words]), mistake=mistake)

    @property
    def boxes(self) -> Array | None:
        """The boxes on which the other NMS is wrong, or None if it is `ok`."""
        return None if self.ok else self._in_given_order("shapes")

    @property
    def scores(self) -> Array | None:
        return None if self.ok else self._in_given_order("scores")

    @property
    def iou(self) -> float | None:
        return None if self.ok else self.settings.iou

    @property
    def _failure(self) -> Dataset:
        if self.image is None:
            raise InputError("The check found no difference, so there is none to show")
        return self.image

    def _in_given_order(self, column: str) -> Array:
        candidates = self._failure.candidates
        values: Array = getattr(candidates, column)[candidates.ids.argsort()]
        return values

    def table(self) -> Table:
        """Internal: return the first of the boxes, and what each side does with them."""
        scores, boxes = self._in_given_order("scores"), self._in_given_order("boxes")
        rows = range(min(len(scores), _MOST_LISTED))
        columns = [Column("box", "box", rows, "id")]
        if len(set(labels := self._in_given_order("labels"))) > 1:
            names = self._failure.classes.names
            columns.append(Column("class", "class", [names[labels[row]] for row in rows]))
        for name, values in zip(("x1", "y1", "x2", "y2", "score"), (*boxes.T, scores), strict=True):
            columns.append(Column(name, name, [f"{values[row]:g}" for row in rows], "ratio"))
        for name, kept in self._sides.items():
            fates = ["kept" if row in kept else "dropped" for row in rows]
            columns.append(Column(name, name, fates))
        return Table(columns)

    @property
    def _sides(self) -> dict[str, list[int]]:
        sides = {"yours": self.kept, "ours": self.expected}
        return {name: kept for name, kept in sides.items() if kept is not None}

    def draw(self) -> Picture:
        """Return a picture of what each side keeps of `boxes`, with any wrong decision in red."""
        shapes, scores = self._in_given_order("shapes"), self._in_given_order("scores")
        figure, bounds = Figure(THEMES["dark"]), Rect.around(shapes if len(shapes) else [0, 0])
        (cells,) = Rect(0, 0, *_SIZE).inset(10, 34, 10, 10).grid(1, len(self._sides), 10)
        for cell, (side, kept) in zip(cells, self._sides.items(), strict=True):
            title = f"{side.title()}, at NMS IoU {format_threshold(self.settings.iou)}"
            figure.text((cell.centre[0], 18), title, bold=True)
            figure.shape(cell, pen=Pen(figure.theme.line))
            room = cell.inset(24, 28, 24, 28)
            scale = min(room.width / (bounds.width or 1), room.height / (bounds.height or 1))
            drawn = []
            for rank, row in enumerate(np.argsort(-scores, kind="stable")[:_MOST_LISTED].tolist()):
                corners = (polygon(shapes[row]) - bounds.centre) * scale + room.centre
                # Each box is drawn a little further in, so that no edge hides another.
                corners += ((corners.mean(axis=0) - corners) / 4).clip(-_GAP * rank, _GAP * rank)
                look, fate = (Look.KEPT, "kept") if row in kept else (Look.FN, "dropped")
                is_wrong = (row in kept) != (row in (self.expected or ()))
                colour = FALSE_POSITIVE if is_wrong else PILE_COLOURS[rank % len(PILE_COLOURS)]
                label = f"box {row}, {format_number(scores[row])}: {fate}"
                drawn.append(Drawn(look, corners, label, colour))
            draw_boxes(figure, cell, drawn)
        return Picture(figure, _SIZE, self.summary)

    def show(self, *, block: bool = True) -> "Window":
        """Open the step-through on `boxes`, and return its window. `block` is as in `nv.show`."""
        from nmsviewer.gui.app.launch import show_image

        return show_image(self._failure, self.settings, self.summary, block=block)

    def __repr__(self) -> str:
        summary = textwrap.fill(self.summary, 100)
        if self.ok or not len(table := self.table()):
            return summary
        return f"{summary}\n\nAt an NMS IoU of {self.iou:g}:\n{table_text(table)}"

    def _repr_html_(self) -> str:
        shown = "" if self.ok else table_text(self.table(), "html") + self.draw().svg()
        return f"<p>{escape(self.summary)}</p>{shown}"
