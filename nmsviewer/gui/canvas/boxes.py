"""Paint an image's boxes, as a result, as A or B, or at a step, and find those under a point."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.render.figure import STYLES
from nmsviewer.gui.render.painter import FEW, BoxPainter, rgba
from nmsviewer.gui.render.shapes import area_of, depth, shared_box
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.results import ImageResult, Selection
from nmsviewer.gui.state.snapshot import Layers, Snapshot
from nmsviewer.model import Array, Fate, Truth
from nmsviewer.present.looks import (
    CLASS_COLOURS,
    FAINT_LABEL,
    FALSE_POSITIVE,
    LOW_SCORE,
    MISSED,
    SHARED,
    SUBJECT,
    SUPPRESSED,
    THEMES,
    TRUE_POSITIVE,
    Look,
    class_colour,
)
from nmsviewer.present.sentences import describe_method
from nmsviewer.present.steps import Phase, StepView
from nmsviewer.suppression.steps import Step

_LOOKS = {MatchStatus.IGNORED: Look.IGNORED, MatchStatus.TP: Look.TP, MatchStatus.FP: Look.FP}
# With more kept boxes and misses than this in view, labels cover no box.
_CROWDED = 30
# Lines are then thin too, if the usual box is narrower than this on the screen.
_NARROW = 50
_MOST_WITH_LABELS = 600
# A scene with more candidates, such as a cut of a photo, would vanish under bold dotted lines.
_MOST_DOTTED = 100
# Nobody clicks further down a pile than this; the table of candidates reaches the rest.
_DEEPEST = 500
_SIDES = {"A": THEMES["dark"].second, "B": THEMES["dark"].accent}


def _shown_fates(layers: Layers) -> Array:
    """Return whether the boxes of each `Fate` are drawn."""
    shown = np.full(len(Fate), layers.suppressed)
    shown[[Fate.KEPT, Fate.LOW_SCORE]] = layers.kept, layers.low_score
    shown[Fate.FILTERED] = False
    return shown


def hidden_classes(now: Snapshot) -> frozenset[int]:
    """Return the classes to leave out: all but the one in the class menu, or the unticked."""
    if now.class_filter is None:
        return now.hidden
    return frozenset(range(len(now.dataset.classes))) - {now.class_filter}


def shown_objects(truth: Truth, classes: Array) -> Array:
    """Return whether each object is drawn. A region that several classes share is drawn once."""
    shown: Array = classes[truth.labels]
    regions = np.flatnonzero(shown & truth.crowd)
    if len(regions) > 1:
        shown[regions] = False
        shown[regions[np.unique(truth.shapes[regions], axis=0, return_index=True)[1]]] = True
    return shown


def by_outcome(result: ImageResult, layers: Layers) -> bool:
    """Return whether TPs have one colour, as they do with a single class."""
    chosen = layers.by_outcome or len(result.dataset.classes) == 1
    return chosen and layers.truth and result.dataset.truth is not None


def shown_classes(result: ImageResult, hidden: frozenset[int]) -> Array:
    """Return whether the boxes of each class are drawn."""
    return ~np.isin(np.arange(len(result.dataset.classes)), list(hidden))


def paint_result(
    painter: BoxPainter,
    result: ImageResult,
    layers: Layers,
    hidden: frozenset[int],
    unlabelled: Collection[int] = (),
) -> None:
    """Paint suppressed boxes faint, then the ground truth, the kept boxes and the labels.

    The caller labels the candidates in `unlabelled`.
    """
    classes, outcome, truth = shown_classes(result, hidden), result.outcome, result.dataset.truth
    kept = np.flatnonzero(classes[outcome.labels] & layers.kept)
    objects = missed = np.zeros(0, int)
    bold = outcome.boxes[kept]
    if layers.truth and truth is not None and result.matches:
        objects = np.flatnonzero(shown_objects(truth, classes))
        missed = objects[result.matches.missed[objects]]
        bold = np.concatenate([bold, truth.boxes[missed]])
    bold = bold[painter.in_view(bold)]
    crowded = len(bold) > _CROWDED
    thin = crowded and bool(np.median(bold[:, 2] - bold[:, 0]) * painter.view.scale < _NARROW)

    removed = _paint_removed(painter, result, layers, classes, crowded)
    if truth is not None:
        painter.mark(truth.shapes[objects[truth.ignored[objects]]], Look.REGION)
        if not crowded:  # each TP already stands for its object
            found = np.setdiff1d(objects[~truth.ignored[objects]], missed)
            painter.mark(truth.shapes[found], Look.TRUTH)
    colours, which = _paint_kept(painter, result, kept, layers, thin)
    if truth is not None:
        painter.mark(truth.shapes[missed], Look.FN, thin=thin)
    if not layers.labels or len(bold) > _MOST_WITH_LABELS:
        return

    names = result.dataset.classes.names
    painter.keep_clear(bold if crowded else None)
    for i in painter.worth_labelling(outcome.boxes[kept]):
        if outcome.keep[kept[i]] in unlabelled:
            continue
        name, score = names[outcome.labels[kept[i]]], f"{outcome.scores[kept[i]]:.2f}"
        painter.label(outcome.shapes[kept[i]], f"{name} {score}", colours[which[i]], short=score)
    if truth is not None:
        for gt in missed[painter.worth_labelling(truth.boxes[missed])]:
            text = f"missed {names[truth.labels[gt]]}"
            painter.label(truth.shapes[gt], text, MISSED, short="")
    for candidate in (i for i in removed.tolist() if i not in unlabelled):
        painter.label(result.box_of(candidate), result.title_of(candidate), FAINT_LABEL)
    painter.keep_clear(None)


def _paint_removed(
    painter: BoxPainter, result: ImageResult, layers: Layers, classes: Array, crowded: bool
) -> Array:
    """Paint the candidates that were not kept. Return them, if they are few enough to label."""
    candidates, fates = result.dataset.candidates, _shown_fates(layers)
    fates[Fate.KEPT] = False
    palette = (SUPPRESSED,) if by_outcome(result, layers) else CLASS_COLOURS
    if len(candidates) <= (_MOST_DOTTED if painter.large else FEW):
        removed = np.flatnonzero(fates[result.outcome.fate] & classes[candidates.labels])
        which = candidates.labels[removed] % len(palette)
        pen = Look.REMOVED.value if painter.large else Look.CANDIDATE.value
        boxes, style = candidates.shapes[removed], STYLES[pen.dashes]
        painter.outline(boxes, palette, which, width=int(pen.width) + painter.large, style=style)
        return removed if len(candidates) <= FEW else removed[:0]
    if fates.any():
        rgbas = np.empty((len(Fate), len(classes), 4), np.int32)
        rgbas[:] = np.resize([rgba(colour, 2) for colour in palette], (len(classes), 4))
        rgbas[Fate.LOW_SCORE] = rgba(LOW_SCORE, 1)
        rgbas[~fates] = rgbas[:, ~classes] = 0
        painter.qt.setOpacity(0.4 if crowded else 1)
        fate = result.outcome.fate
        painter.density(candidates.shapes, fate, candidates.labels, rgbas, recurring=True)
        painter.qt.setOpacity(1)
    return np.zeros(0, int)


def _paint_kept(
    painter: BoxPainter, result: ImageResult, kept: Array, layers: Layers, thin: bool
) -> tuple[list[str], Array]:
    """Paint the kept boxes at these positions. Return a palette, and each one's place in it."""
    boxes, labels = result.outcome.shapes[kept], result.outcome.labels[kept]
    palette = [TRUE_POSITIVE] if by_outcome(result, layers) else [*CLASS_COLOURS]
    which = labels % len(palette)
    statuses = np.full(len(kept), MatchStatus.TP)
    if result.matches and layers.truth:
        statuses = result.matches.status[kept]
    for status, look in _LOOKS.items():
        own = statuses == status
        if look is Look.TP:
            painter.outline(
                boxes[own], palette, which[own], width=1 if thin else int(look.value.width)
            )
        else:
            painter.mark(boxes[own], look, thin=thin)
            which[own] = len(palette)
            palette.append(look.value.colour)
    return palette, which


def selections_at(
    point: QPointF, reach: float, result: ImageResult, layers: Layers, hidden: frozenset[int]
) -> list[Selection]:
    """Return the visible boxes at an image point, the one most likely meant first.

    An edge within `reach` comes before an inside, and a bold box before a faint one. Among bold
    boxes the smallest comes first, and among faint ones the best.
    """
    classes, fates = shown_classes(result, hidden), _shown_fates(layers)
    outcome, candidates, truth = result.outcome, result.dataset.candidates, result.dataset.truth
    ranked: list[tuple[bool, int, float, Selection]] = []

    def add(boxes: Array, shown: Array, rows: Array | None, tier: int) -> None:
        inside = depth(boxes, point, reach)
        under = np.flatnonzero(shown & (inside >= -reach))
        under = under[np.argsort(inside[under] > reach, kind="stable")][:_DEEPEST]
        for i in under.tolist():
            area = area_of(boxes[i])
            kind, row = ("object", i) if rows is None else ("candidate", int(rows[i]))
            ranked.append(
                (bool(inside[i] > reach), tier, i if tier else area, Selection(kind, row))
            )

    if layers.kept:
        add(outcome.shapes, classes[outcome.labels], candidates.ids[outcome.keep], 0)
    removed = fates[outcome.fate] & (outcome.fate != Fate.KEPT)
    add(candidates.shapes, removed & classes[candidates.labels], candidates.ids, 1)
    if layers.truth and truth is not None and result.matches:
        objects = shown_objects(truth, classes)
        add(truth.shapes, objects & result.matches.missed, None, 0)
        add(truth.shapes, objects & ~result.matches.missed, None, 2)
    return [selection for *_, selection in sorted(ranked, key=lambda entry: entry[:3])]


def paint_side(
    painter: BoxPainter, both: ImageResult, layers: Layers, hidden: frozenset[int], name: str
) -> None:
    """Paint A or B, with a glow around the boxes that only it keeps."""
    assert both.baseline is not None
    result, other = (both.baseline, both) if name == "A" else (both, both.baseline)
    colour = _SIDES[name]
    only_here = result.differs_from(other) & shown_classes(result, hidden)[result.outcome.labels]
    boxes = result.outcome.shapes[only_here & layers.kept]
    name_side(painter, both, name)  # keeps labels away; the caller paints it again, on top
    painter.fill(boxes, colour, 0.3)
    painter.outline(boxes, SUBJECT, width=7)  # B's blue would pass for a TP
    paint_result(painter, result, layers, hidden)
    for box in boxes[painter.worth_labelling(boxes)]:
        painter.label(box, f"only {name}", colour, short=name, centred=True)


def name_side(painter: BoxPainter, both: ImageResult, name: str) -> None:
    """Write A or B, and its settings, in the corner of the view."""
    result = both.baseline if both.baseline and name == "A" else both
    model = ""
    if both.baseline and both.baseline.dataset is not both.dataset:
        model = model_names(both.baseline.dataset, both.dataset)[name == "B"] + " · "
    painter.heading(f"{name}   {model}{describe_method(result.settings)}", _SIDES[name])


_MOST_OVERLAPS_NAMED = 3


def paint_step(painter: BoxPainter, step_view: StepView) -> None:
    """Paint the queue, the pick and the boxes kept so far on the image."""
    candidates, step, phase = step_view.dataset.candidates, step_view.step, step_view.phase
    if step is None:
        return
    if step_view.finished:
        _paint_kept_so_far(painter, step_view, step_view.outcome.keep, step_view.outcome.shapes)
        return
    waiting = step_view.waiting
    queue = step.queue[waiting]
    scores = (step.after if phase >= Phase.REMOVE else step.scores)[waiting]
    which = candidates.labels[queue] % len(CLASS_COLOURS)
    if len(step.queue) <= FEW:
        painter.outline(candidates.shapes[queue], CLASS_COLOURS, which, width=1)
    else:
        rgbas = np.array([[rgba(colour, 4) for colour in CLASS_COLOURS]])
        painter.density(candidates.shapes[queue], np.zeros(len(queue)), which, rgbas)
    kept = step.kept if phase == Phase.REPEAT else step.kept[:-1]
    if Phase.PICK <= phase <= Phase.REMOVE:
        _paint_pick(painter, step_view, step)
    _paint_kept_so_far(painter, step_view, kept, candidates.shapes[kept])
    for candidate, score in zip(queue, scores, strict=True) if len(step.queue) <= FEW else ():
        painter.label(candidates.shapes[candidate], f"{score:.2f}", FAINT_LABEL)


def _paint_kept_so_far(painter: BoxPainter, step_view: StepView, kept: Array, boxes: Array) -> None:
    scores = step_view.outcome.scores
    labels = step_view.dataset.candidates.labels[kept]
    painter.outline(boxes, CLASS_COLOURS, labels % len(CLASS_COLOURS))
    for i in painter.worth_labelling(boxes[: len(scores)]):
        name, score = step_view.dataset.classes.names[labels[i]], f"{scores[i]:.2f}"
        painter.label(boxes[i], f"{name} {score}", class_colour(labels[i]), short=score)


def _paint_pick(painter: BoxPainter, step_view: StepView, step: Step) -> None:
    boxes = step_view.dataset.candidates.shapes[step.queue]
    pick = step_view.dataset.candidates.shapes[step.pick]
    touching = np.flatnonzero(step.overlaps > 0)
    if step_view.phase == Phase.MEASURE:
        painter.thin_outline(boxes[touching], SHARED)
    elif step_view.phase == Phase.REMOVE:
        painter.thin_outline(boxes[(step.after < step.scores) & ~step.removes], SHARED)
        painter.thin_outline(boxes[step.removes], FALSE_POSITIVE)
    painter.fill(pick, SUBJECT, 0.15)
    painter.mark(pick[None], Look.PICK)
    painter.label(pick, f"pick {step.scores[0]:.2f}", SUBJECT)
    for i in touching[:_MOST_OVERLAPS_NAMED].tolist() if step_view.phase != Phase.PICK else []:
        text = f"{step_view.settings.overlap_name} {step.overlaps[i]:.2f}"
        if step_view.phase == Phase.REMOVE and step.after[i] < step.scores[i]:
            text = f"{step.scores[i]:.2f} → {step.after[i]:.2f}"
        removes = step_view.phase == Phase.REMOVE and step.removes[i]
        colour = FALSE_POSITIVE if removes else SHARED
        painter.label(shared_box(pick, boxes[i]), text, colour, centred=True)
