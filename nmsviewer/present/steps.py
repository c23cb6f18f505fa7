"""The step-through: NMS as five lines, what each does to an image, and the queue of scores."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from nmsviewer.model import METHODS, PARAMETERS, Array, Dataset, Fate, Outcome, Settings
from nmsviewer.model.text import format_compared, format_number, format_threshold, pluralize
from nmsviewer.present.figure import Figure, Measure, Rect
from nmsviewer.present.looks import PILE_COLOURS, Pen, Theme
from nmsviewer.present.piles import piles_of
from nmsviewer.suppression.steps import Step, Trace


class Phase(IntEnum):
    """The five lines of the algorithm."""

    SORT = 0
    PICK = 1
    MEASURE = 2
    REMOVE = 3
    REPEAT = 4


_PHASES_A_PICK = 4
BOARD_HEIGHT = 134
_LINE_HEIGHT, _BAR = 21, 29
_TEXT, _NUMBERS = 13 / 14, 11 / 14
"""The sizes of the board's text, in ems."""


@dataclass(frozen=True, eq=False)
class StepView:
    """The state of the algorithm at one `position` of a `StepSequence`."""

    sequence: "StepSequence"
    dataset: Dataset
    settings: Settings
    position: int
    last: int
    phase: Phase
    step: Step | None
    """None when no box passes the score threshold."""
    outcome: Outcome

    @property
    def finished(self) -> bool:
        return self.position == self.last

    @property
    def colour_of_pick(self) -> str:
        assert self.step is not None
        return PILE_COLOURS[int(self.sequence.hues[self.step.pick])]

    @property
    def waiting(self) -> Array:
        """Whether each box of the step's queue is still in it at this phase."""
        assert self.step is not None
        waiting: Array = ~self.step.removes | (self.phase < Phase.REMOVE)
        waiting[0] = self.phase == Phase.SORT
        return waiting

    @property
    def algorithm(self) -> list[str]:
        """The text of each `Phase`, under these settings."""
        settings, overlap = self.settings, self.settings.overlap_name
        values = {name: format_threshold(getattr(settings, name)) for name in PARAMETERS}
        return [
            f"Sort the boxes that score above {format_threshold(settings.score)}",
            "Keep the best box that is left",
            f"Compute its {overlap} with each of the rest",
            METHODS[settings.method].step.format(overlap=overlap, **values),
            "Repeat from 2 until none is left",
        ]

    @property
    def narration(self) -> str:
        """A sentence on what has just happened."""
        step = self.step
        if step is None:
            return "No box scores above the threshold, so there is nothing to suppress."
        if self.finished:
            return self._ending()
        removes = int(np.count_nonzero(step.removes))
        if self.phase == Phase.SORT:
            return f"{pluralize(len(step.queue), 'box')} in the queue, best first."
        if self.phase == Phase.PICK:
            name = self.dataset.classes.names[self.dataset.candidates.labels[step.pick]]
            return f"Pick {len(step.kept):,}: {name} {step.scores[0]:.2f} is the best that is left."
        if self.phase == Phase.MEASURE:
            touching = int(np.count_nonzero(step.overlaps > 0))
            return f"It overlaps {pluralize(touching, 'box')} that it can suppress."
        if self.phase == Phase.REPEAT:
            return f"{pluralize(len(step.queue) - 1 - removes, 'box')} left in the queue."
        if METHODS[self.settings.method].decays:
            decayed = pluralize(int(np.count_nonzero(step.after < step.scores)), "box")
            return f"It lowers the scores of {decayed}, {removes:,} of them past the threshold."
        return f"It removes {pluralize(removes, 'box')}."

    def _ending(self) -> str:
        capped = int(np.count_nonzero(self.outcome.fate == Fate.MAX_DET))
        kept = pluralize(len(self.outcome.keep), "box")
        if capped:
            return f"The queue is empty: {kept} kept, and {capped:,} more cut by the cap."
        return f"The queue is empty: {kept} kept."


def effect_of(step: Step, position: int, settings: Settings) -> str:
    """Return a sentence on what a pick does to the box at a position of its queue."""
    overlap = float(step.overlaps[position])
    if position == 0:
        return "The best score left, so it is kept."
    if np.isnan(overlap):
        return "Of another class, so it is not compared."
    test = f"{settings.overlap_name} {format_compared(overlap, settings.iou)} with the pick"
    end = "it is removed" if step.removes[position] else "it waits"
    if step.after[position] < step.scores[position]:
        before, after = (format_number(float(of[position])) for of in (step.scores, step.after))
        return f"{test}: its score falls from {before} to {after}, and {end}."
    return f"{test}: {end}."


class StepSequence:
    """The steps of NMS on an image: position 0 sorts, then each pick takes four phases."""

    def __init__(self, image: Dataset, settings: Settings) -> None:
        self.image, self.settings = image, settings
        self._trace = Trace(image, settings)
        self.hues = np.zeros(len(image.candidates), int)
        """For each candidate that is kept in the end, its position in `PILE_COLOURS`."""
        self.hues[self._trace.outcome.keep] = piles_of(image, self._trace.outcome).hue
        self.last = _PHASES_A_PICK * len(self._trace)

    def at(self, position: int) -> StepView:
        """Return the view at a position, or at the last if there are fewer."""
        position = min(position, self.last)
        pick, within = divmod(position - 1, _PHASES_A_PICK) if position else (0, -1)
        step = self._trace[pick] if self.last else None
        outcome, phase = self._trace.outcome, Phase(within + 1)
        return StepView(self, self.image, self.settings, position, self.last, phase, step, outcome)


def draw_board(view: StepView, room: float, theme: Theme, measure: Measure) -> Figure:
    """Return the five lines, the head of the queue and a sentence, `room` pixels wide."""
    figure, area = Figure(theme, measure=measure), Rect(0, 0, room, BOARD_HEIGHT)
    lines = [f"{number}   {text}" for number, text in enumerate(view.algorithm, 1)]
    width = max(figure.width_of(line, _TEXT) for line in lines) + 16
    code = area._replace(right=area.left + width, bottom=area.top + len(lines) * _LINE_HEIGHT)
    for phase, (row,), text in zip(Phase, code.grid(len(lines), 1, 0), lines, strict=True):
        if phase == view.phase:
            figure.shape(row, fill=theme.selected)
            figure.shape(row._replace(right=row.left + 3), fill=theme.accent)
        colour = theme.text if phase == view.phase else theme.muted
        figure.text(row.inset(9, 0, 0, 0), text, colour, "start", size=_TEXT)
    below = area._replace(top=code.bottom + 4)
    figure.text(below, view.narration, anchor="start", size=_TEXT, bold=True)
    if view.step is not None:
        _draw_queue(figure, code._replace(left=code.right + 4, right=area.right), view, view.step)
    return figure


def _draw_queue(figure: Figure, area: Rect, view: StepView, step: Step) -> None:
    """Draw a bar for each score, with the overlap beneath it."""
    theme, phase, candidates = figure.theme, view.phase, view.dataset.candidates
    places = np.arange(len(step.queue))
    if phase == Phase.REPEAT:
        places = places[view.waiting][np.argsort(-step.after[view.waiting], kind="stable")]
    scores = step.after if phase >= Phase.REMOVE else step.scores
    floor, per_score = area.bottom - 17, (area.height - 32) / max(float(candidates.scores[0]), 1)
    for slot, i in enumerate(places[: max(int(area.width // _BAR), 0)].tolist()):
        x, removes = area.left + (slot + 0.5) * _BAR, phase == Phase.REMOVE and step.removes[i]
        picked = i == 0 and phase != Phase.SORT
        before, after = (
            Rect(x - 12, floor - per_score * max(float(of[i]), 0), x + 12, floor)
            for of in (step.scores, scores)
        )
        if phase == Phase.REMOVE:
            figure.shape(before, fill=theme.line)
        colour = theme.shade(view.colour_of_pick) if picked or removes else theme.muted
        figure.shape(after, pen=Pen(colour) if removes else None, fill=None if removes else colour)
        figure.text((x, after.top - 8), f"{scores[i]:.2f}", size=_NUMBERS)
        measured = phase in (Phase.MEASURE, Phase.REMOVE) and not np.isnan(step.overlaps[i])
        if picked or measured:
            note = "keep" if picked else f"{step.overlaps[i]:.2f}"
            figure.text((x, floor + 9), note, theme.bad if removes else theme.muted, size=_NUMBERS)
