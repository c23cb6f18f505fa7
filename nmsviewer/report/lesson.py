"""A lesson as one page. Every outcome is worked out here, so its script only picks one to show."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from PIL import Image

from nmsviewer.evaluation import prepare
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, write_atomically, write_folder
from nmsviewer.io.scenes import Lesson, lessons
from nmsviewer.lessons import SvgDrawing, draw_svg
from nmsviewer.lessons.curves import ranked_list
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.model import METHODS, OPTIONS, PARAMETERS, Dataset, Notice, Settings
from nmsviewer.model.scene import Scene, corners_of
from nmsviewer.model.text import format_number, format_threshold
from nmsviewer.present.explain_box import box_name, explain_box
from nmsviewer.present.figure import Figure, Rect
from nmsviewer.present.looks import PILE_COLOURS, THEMES, Look
from nmsviewer.present.scene import Drawn, draw_boxes, draw_silhouettes, drawn_outcome
from nmsviewer.present.steps import effect_of
from nmsviewer.present.tables import format_cell, metric_title
from nmsviewer.report.html import jpeg_uri, render, shorten
from nmsviewer.runtime import task
from nmsviewer.suppression.steps import Step, Trace, can_step
from nmsviewer.tuning.grid import score_grid

_MOST_VIEWS, _MOST_DRAWN = 700, 24_000
"""A page gets no further control once it would hold more outcomes, or more boxes in all."""
_MOST_STEPS = 25
_PHOTO_SIDE = 1280
_TWENTIETHS = tuple(k / 20 for k in range(21))
_MENUS = "method", "classes", "overlap"
MOST_BOXES = 200
_MOST_ROWS = 15
_THEME = THEMES["light"]
_WORDS = {Look.KEPT: "Kept", Look.FP: "FP", Look.SUPPRESSED: "Suppressed", Look.LOW: "Dropped"}
_WORDS[Look.CANDIDATE] = "Candidate"
_EMS_ACROSS = 32
"""The scene's width, in the size of its labels."""


class PageControl(NamedTuple):
    """A menu or a slider, for a field of `Settings` or `Scoring`."""

    name: str
    title: str
    values: list[Any]
    texts: list[str]
    start: int
    """The position of the lesson's own value."""


_State = list[tuple[PageControl, int]]


def write_lesson(path: Path, lesson: Lesson, guard: Guard = NO_INPUTS) -> list[Notice]:
    """Write a lesson or a plain scene as HTML. Return warnings of what the page cannot do."""
    page, notices = _page(lesson, {})
    write_atomically(path, page, guard)
    return notices


def write_course(path: Path, guard: Guard = NO_INPUTS) -> list[Notice]:
    """Write a list of the bundled lessons, and beside it a linked page for each: NAME-1.html."""
    course = {f"{path.stem}-{k}{path.suffix}": one for k, one in enumerate(lessons(), 1)}
    titles = {quote(name): lesson.title for name, lesson in course.items()}
    pages, notices = {path.name: render("course.html", titles=titles)}, []
    order = ["", *titles, ""]
    for k, (name, lesson) in enumerate(course.items()):
        task.report("Working out the course", k, len(course))
        links = {"Previous": order[k], "All lessons": quote(path.name), "Next": order[k + 2]}
        with task.without_progress():
            pages[name], own = _page(replace(lesson, title=f"{k + 1}. {lesson.title}"), links)
        notices += [replace(notice, cause=f"{name}: {notice.cause}") for notice in own]
    write_folder(path.parent, pages.items(), guard)
    return notices


def _page(lesson: Lesson, links: dict[str, str]) -> tuple[bytes, list[Notice]]:
    image, settings, _ = prepare(lesson.scene.dataset(), lesson.settings)
    lesson = replace(lesson, settings=settings)
    drawn = min(len(lesson.scene.boxes), MOST_BOXES) + min(len(lesson.scene.objects), MOST_BOXES)
    most = min(_MOST_VIEWS, _MOST_DRAWN // max(drawn, 1))
    menus, sliders = _menus(lesson, most), [*_sliders(lesson, image)]
    states = [*_states(lesson, menus, sliders, most)]

    region, start = region_of(lesson.scene), SceneRun.of(lesson, image)
    views = {outcome_view(start, lesson, region): 0}
    shown, pictures = {}, {}
    for done, state in enumerate(states):
        task.report("Working out the lesson", done, len(states))
        run = SceneRun.of(lesson.changed({c.name: c.values[k] for c, k in state}), image)
        shown[_key(state)] = views.setdefault(outcome_view(run, lesson, region), len(views))
        if picture := draw_svg(run, lesson):
            pictures[_key(state)] = picture
    picks = islice(Trace(image, settings) if can_step(settings) else (), _MOST_STEPS)
    steps = [views.setdefault(step_view(image, settings, s, region), len(views)) for s in picks]
    in_force = {_key(state[: len(menus)]): [c.name for c, _ in state] for state in states}
    used = {name for names in in_force.values() for name in names}
    first, answered = draw_svg(start, lesson), draw_svg(start, lesson, answered=True)
    page = render(
        "lesson.html",
        lesson=lesson,
        links=links,
        theme=_THEME,
        region=[round(v, 1) for v in (region.left, region.top, region.width, region.height)],
        ground=draw_ground(lesson.scene, region),
        drawing=first,
        answered=answered
        if first and answered and answered.description != first.description
        else None,
        photo=_photo_uri(lesson.scene),
        menus=menus,
        sliders=[slider for slider in sliders if slider.name in used],
        views=views,
        table={"controls": in_force, "views": shown, "steps": steps, **_packed(pictures)},
    )
    return page, [*_shortcomings(lesson, menus, in_force)]


def _key(state: _State) -> str:
    """Return the positions of some controls as the page's script writes them: "method=1,iou=10"."""
    return ",".join(f"{control.name}={position}" for control, position in state)


def _shortcomings(
    lesson: Lesson, menus: list[PageControl], in_force: dict[str, list[str]]
) -> Iterator[Notice]:
    """Yield a warning for each of the lesson's controls that its page lacks, and for dragging."""
    own = in_force[_key([(menu, menu.start) for menu in menus])]
    idle = PARAMETERS.keys() - lesson.settings.parameters.keys()
    for name in (name for name in lesson.shown_controls if name not in {*own, *idle}):
        why = "No page has that control."
        if name in (*_MENUS, *PARAMETERS) or (name == "match_iou" and lesson.scene.scored):
            why = "A page holds every outcome, and has no room for more: show fewer other controls."
        yield Notice(f"The page lacks {OPTIONS[name].title}. {why}", True, code="control_left_out")
    if "drag" in lesson.try_this.lower():
        yield Notice("The lesson says to drag, which a page cannot do.", True, code="no_dragging")


def _packed(pictures: dict[str, SvgDrawing]) -> dict[str, Any]:
    """Return the drawings as positions in a list of parts, since most parts recur in all."""
    parts: dict[str, int] = {}
    drawings = {
        key: [
            parts.setdefault(part, len(parts))
            for part in (picture.description, *re.split("(?=<g )", picture.svg))
        ]
        for key, picture in pictures.items()
    }
    return {"parts": [*parts], "drawings": drawings}


def _menus(lesson: Lesson, most: int) -> list[PageControl]:
    """Return as many of the lesson's menus as fit, together with a slider, in `most` outcomes."""
    settings, menus, count = lesson.settings, [], len(_TWENTIETHS) + 1
    scores = settings.score, *settings.class_score.values(), *(b.score for b in lesson.scene.boxes)
    unfit = {name for name, one in METHODS.items() if one.needs_positive_scores and min(scores) < 0}
    if not lesson.scene.is_rotated:
        unfit |= {"probiou", "hull"}
    if lesson.scene.is_rotated or settings.overlap == "probiou":
        unfit |= {name for name, method in METHODS.items() if not method.takes_rotated}
    for name in _MENUS:
        own, title, texts = getattr(settings, name), OPTIONS[name].title, OPTIONS[name].choices
        values = [value for value in texts if value == own or value not in unfit]
        if name in lesson.shown_controls and count * len(values) <= most:
            count *= len(values)
            titles = [texts[value] for value in values]
            menus.append(PageControl(name, title, values, titles, values.index(own)))
    return menus


def _sliders(lesson: Lesson, image: Dataset) -> Iterator[PageControl]:
    """Yield the lesson's sliders: the most needed first, since later ones may not fit."""
    names = [name for name in PARAMETERS if name != "score"] + ["score"]
    if image.truth is not None:
        names.append("match_iou")
    for name in sorted(names, key=lambda name: name not in lesson.move):
        if name not in lesson.shown_controls:
            continue
        row = PARAMETERS.get(name)
        own = lesson.value_of(name)
        if name == "score":
            steps = score_grid(image, _TWENTIETHS)
        else:
            steps = tuple(step * (row.span[1] if row else 1) for step in _TWENTIETHS)
        steps = steps[1:] if not row or row.domain == "positive" else steps
        values = sorted({own, lesson.move.get(name, own), *steps})
        texts = [*map(format_threshold, values)]
        yield PageControl(name, OPTIONS[name].title, values, texts, values.index(own))


def _states(
    lesson: Lesson, menus: list[PageControl], sliders: list[PageControl], most: int
) -> Iterator[_State]:
    """Yield each position of the menus, with each of the sliders that are then in force."""
    choices = [*product(*([(menu, k) for k in range(len(menu.values))] for menu in menus))]
    for choice in choices:
        settings = lesson.changed({menu.name: menu.values[k] for menu, k in choice}).settings
        positions, count = list[_State](), len(choices)
        for slider in (one for one in sliders if one.name in (*settings.parameters, "match_iou")):
            count *= len(slider.values)
            if count <= most or not positions:
                positions.append([(slider, k) for k in range(len(slider.values))])
        yield from ([*choice, *rest] for rest in product(*positions))


def _photo_uri(scene: Scene) -> str | None:
    if scene.photo is None:
        return None
    photo = Image.fromarray(scene.photo.pixels)
    photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    return jpeg_uri(photo)


class LessonView(NamedTuple):
    """One state of the page. Equal views are written once."""

    boxes: str
    """The boxes and their labels, as SVG."""
    figures: tuple[tuple[str, str], ...]
    """Titles and values."""
    rows: tuple[tuple[str, str, str, str], ...]
    """For the best candidates: the kind, the name, and what became of it."""
    more: int
    """How many candidates have no row."""


def region_of(scene: Scene) -> Rect:
    """Return what a page shows: the whole scene, or plain boxes with room for their labels."""
    boxes = [one.box for one in scene.boxes + scene.objects]
    if scene.photo or scene.tiles or scene.is_rotated or not boxes:
        return Rect(0, 0, *scene.size)
    around = Rect.around(boxes)
    down = 0.08 * max(around.width, around.height) + 0.5
    across = max(down, (1.2 * (around.height + 2 * down) - around.width) / 2)
    return around.inset(-across, -down, -across, -down)


def draw_ground(scene: Scene, region: Rect) -> Figure:
    """Return what no control changes: the silhouettes, the tiles and the ground truth."""
    figure = Figure(em=region.width / _EMS_ACROSS)
    draw_silhouettes(figure, replace(scene, objects=scene.objects[:MOST_BOXES]), np.asarray)
    tiles = [Drawn(Look.TILE, np.array(tile)) for tile in scene.tiles[:MOST_BOXES]]
    truth = [Drawn(Look.TRUTH, corners) for corners in corners_of(scene.objects[:MOST_BOXES])]
    truth = truth if scene.scored else []
    draw_boxes(figure, region, truth + tiles)
    return figure


def outcome_view(run: SceneRun, lesson: Lesson, region: Rect) -> LessonView:
    """Return the lesson's scene after the NMS of `run`."""
    image, outcome, drawn = run.loaded, run.outcome, drawn_outcome(run, MOST_BOXES)
    figures = [("Kept", f"{len(outcome.keep):,} of {len(outcome.fate):,}")]
    words = _WORDS if image.truth is None else _WORDS | {Look.KEPT: "TP"}
    if image.truth is not None:
        figures += _metrics(run, lesson.shown_metrics)
    ranking = ranked_list(run) if lesson.show == "ranking" else []
    so_far = {
        row.candidate: f"So far, precision is {row.precision:.2f} and recall {row.recall:.2f}."
        for row in ranking
    }
    rows = []
    for k in sorted([k for k in drawn if k >= 0][:_MOST_ROWS]):
        text = so_far.get(k) or shorten(explain_box(image, run.settings, outcome, k), 300)
        colour, name = drawn[k].pen(_THEME).colour, shorten(box_name(image, k))
        rows.append((colour, words[drawn[k].look], name, text))
    svg = _svg([*drawn.values()], region)
    return LessonView(svg, tuple(figures), tuple(rows), len(outcome.fate) - len(rows))


def _metrics(run: SceneRun, shown: tuple[str, ...]) -> list[tuple[str, str]]:
    metrics = run.evaluation.metrics
    wanted = shown or ("counts",)
    names = [one for name in wanted for one in (("tp", "fp", "fn") if name == "counts" else [name])]
    return [(metric_title(name, run.scoring), format_cell(metrics[name])) for name in names]


def step_view(image: Dataset, settings: Settings, step: Step, region: Rect) -> LessonView:
    """Return one pick, with what it does to the boxes that are waiting."""
    boxes, drawn, rows = image.candidates.shapes, [], []
    for n, k in enumerate(step.queue[:MOST_BOXES].tolist()):
        look = Look.KEPT if n == 0 else Look.SUPPRESSED if step.removes[n] else Look.CANDIDATE
        drawn.append(Drawn(look, boxes[k], "" if n else format_number(step.scores[n])))
        word = "Pick" if n == 0 else "Suppressed" if step.removes[n] else "Waits"
        colour, name = drawn[-1].pen(_THEME).colour, shorten(box_name(image, k))
        rows.append((colour, word, name, effect_of(step, n, settings)))
    drawn += [Drawn(Look.KEPT, boxes[k], colour=PILE_COLOURS[2]) for k in step.kept[:-1]]
    counts = len(step.kept), step.removes.sum(), len(step.queue) - 1 - step.removes.sum()
    figures = tuple(zip(("Kept", "Removed now", "Waiting"), map(format_cell, counts), strict=True))
    more = max(len(step.queue) - _MOST_ROWS, 0)
    return LessonView(_svg(drawn, region), figures, tuple(rows[:_MOST_ROWS]), more)


def _svg(boxes: list[Drawn], region: Rect) -> str:
    draw_boxes(figure := Figure(em=region.width / _EMS_ACROSS), region, boxes)
    return figure.svg()
