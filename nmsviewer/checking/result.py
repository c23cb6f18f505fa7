"""The result of a check, which prints itself, draws itself and opens in the step-through."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from nmsviewer.model import Array, Dataset, InputError, Settings
from nmsviewer.model.text import format_number, format_threshold
from nmsviewer.notebook.picture import Picture
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import FALSE_POSITIVE, PILE_COLOURS, THEMES, Look, Pen
from nmsviewer.present.scene import Drawn, draw_boxes
from nmsviewer.present.tables import Column, Table, table_text

if TYPE_CHECKING:
    from nmsviewer.gui.app.window import Window

_SIZE = 760, 360
_MOST_LISTED = 12
_GAP = 5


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
