"""A lesson as one page. Every outcome is worked out here, so its script only picks one to show."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from PIL import Image

from nmsviewer.evaluation import prepare
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, write_atomically
from nmsviewer.io.scenes import Lesson
from nmsviewer.lessons import SvgDrawing, draw_svg
from nmsviewer.model import CLASS_MODES, METHODS, OVERLAPS, PARAMETERS, Dataset, Scoring
from nmsviewer.model.scene import Scene
from nmsviewer.model.text import format_threshold
from nmsviewer.present.looks import THEMES
from nmsviewer.report.html import jpeg_uri, render
from nmsviewer.report.views import MOST_BOXES, draw_ground, outcome_view, region_of, step_view
from nmsviewer.runtime import task
from nmsviewer.suppression.steps import Trace, can_step
from nmsviewer.tuning.grid import score_grid

_MOST_VIEWS, _MOST_DRAWN = 700, 24_000
"""The most outcomes, and boxes in all of them, for which a control is added to the first."""
_MOST_STEPS = 25
_PHOTO_SIDE = 1280
_TWENTIETHS = tuple(k / 20 for k in range(21))
_MENUS = {
    "method": ("Variant", {name: method.title for name, method in METHODS.items()}),
    "classes": (
        "Classes",
        {mode: mode.capitalize() for mode in CLASS_MODES} | {"per-class": "Per class"},
    ),
    "overlap": ("Overlap", OVERLAPS),
}


class Control(NamedTuple):
    """A menu or a slider, for a field of `Settings` or `Scoring`."""

    name: str
    title: str
    values: list[Any]
    texts: list[str]
    start: int
    """The position of the lesson's own value."""


def write_lesson(
    path: Path,
    lesson: Lesson,
    guard: Guard = NO_INPUTS,
    draw: Callable[[Dataset, Lesson], SvgDrawing | None] = draw_svg,
) -> None:
    """Write a lesson or a plain scene as HTML."""
    image, settings, _ = prepare(lesson.scene.dataset(), lesson.settings)
    lesson = replace(lesson, settings=settings)
    drawn = min(len(lesson.scene.boxes), MOST_BOXES) + min(len(lesson.scene.objects), MOST_BOXES)
    most = min(_MOST_VIEWS, _MOST_DRAWN // max(drawn, 1))
    menus, sliders = _menus(lesson, most), [*_sliders(lesson, image)]
    states = [*_states(lesson, menus, sliders, most)]

    region = region_of(lesson.scene)
    views = {outcome_view(image, lesson, region): 0}
    shown, pictures = {}, {}
    for done, state in enumerate(states):
        task.report("Working out the lesson", done, len(states))
        key = ",".join(f"{c.name}={k}" for c, k in state)
        changed = _with(lesson, {c.name: c.values[k] for c, k in state})
        shown[key] = views.setdefault(outcome_view(image, changed, region), len(views))
        if picture := draw(image, changed):
            pictures[key] = picture
    picks = islice(Trace(image, settings) if can_step(settings) else (), _MOST_STEPS)
    steps = [views.setdefault(step_view(image, settings, s, region), len(views)) for s in picks]
    in_force = {
        ",".join(f"{c.name}={k}" for c, k in state[: len(menus)]): [c.name for c, _ in state]
        for state in states
    }
    used = {name for names in in_force.values() for name in names}
    first = draw(image, lesson)
    page = render(
        "lesson.html",
        lesson=lesson,
        theme=THEMES["light"],
        region=[round(v, 1) for v in (region.left, region.top, region.width, region.height)],
        ground=draw_ground(lesson.scene, region),
        drawing=first and first._replace(svg=f"data:image/svg+xml,{quote(first.svg)}"),
        photo=_photo_uri(lesson.scene),
        menus=menus,
        sliders=[slider for slider in sliders if slider.name in used],
        views=views,
        table={"controls": in_force, "views": shown, "steps": steps, **_packed(pictures)},
    )
    write_atomically(path, page, guard)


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


def _with(lesson: Lesson, values: dict[str, Any]) -> Lesson:
    scoring = {name: values.pop(name) for name in vars(Scoring()) if name in values}
    settings = replace(lesson.settings, **values)
    return replace(lesson, settings=settings, scoring=replace(lesson.scoring, **scoring))


def _menus(lesson: Lesson, most: int) -> list[Control]:
    """Return the lesson's menus, as far as they leave room for a slider in `most` outcomes."""
    settings, menus, count = lesson.settings, [], len(_TWENTIETHS) + 1
    lowest = min(
        [settings.score, *settings.class_score.values(), *(b.score for b in lesson.scene.boxes)]
    )
    unfit = {
        name for name, method in METHODS.items() if method.needs_positive_scores and lowest < 0
    }
    if not lesson.scene.is_rotated:
        unfit |= {"probiou", "hull"}
    if lesson.scene.is_rotated or settings.overlap == "probiou":
        unfit |= {name for name, method in METHODS.items() if not method.takes_rotated}
    for name, (title, texts) in _MENUS.items():
        own = getattr(settings, name)
        values = [value for value in texts if value == own or value not in unfit]
        if name in lesson.shown_controls and count * len(values) <= most:
            count *= len(values)
            menus.append(
                Control(name, title, values, [texts[v] for v in values], values.index(own))
            )
    return menus


def _sliders(lesson: Lesson, image: Dataset) -> Iterator[Control]:
    """Yield the lesson's sliders, the most telling first."""
    names = [name for name in PARAMETERS if name != "score"] + ["score"]
    if lesson.scene.objects:
        names.append("match_iou")
    for name in names:
        if name not in lesson.shown_controls:
            continue
        row = PARAMETERS.get(name)
        own = getattr(lesson.settings if row else lesson.scoring, name)
        if name == "score":
            steps = score_grid(image, _TWENTIETHS)
        else:
            steps = tuple(step * (row.span[1] if row else 1) for step in _TWENTIETHS)
        values = sorted({own, *(steps[1:] if not row or row.domain == "positive" else steps)})
        texts = [*map(format_threshold, values)]
        yield Control(name, row.title if row else "Match IoU", values, texts, values.index(own))


def _states(
    lesson: Lesson, menus: list[Control], sliders: list[Control], most: int
) -> Iterator[list[tuple[Control, int]]]:
    """Yield each position of the menus, with each of the sliders that are then in force."""
    choices = [*product(*([(menu, k) for k in range(len(menu.values))] for menu in menus))]
    for choice in choices:
        settings = _with(lesson, {menu.name: menu.values[k] for menu, k in choice}).settings
        positions, count = list[list[tuple[Control, int]]](), len(choices)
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
