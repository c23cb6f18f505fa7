"""What the window shows, as a page of HTML."""

from dataclasses import replace
from pathlib import Path

from nmsviewer.gui.state.models import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.tune.one_class import counting_ids, goal_of
from nmsviewer.model import Goal


def write_page(path: Path, now: Snapshot) -> None:
    """Write the open lesson or, with none, the report on all the images and the chosen class."""
    # Imported here, since Jinja2 would slow every start.
    from nmsviewer.report.analysis import Model, Request
    from nmsviewer.report.lesson import write_lesson
    from nmsviewer.report.page import write_report

    if lesson := now.as_lesson:
        write_lesson(path, lesson, now.guard)
        return
    a, b = (now.models.a if now.models else now.loaded), now.loaded
    name_a, name_b = model_names(a, b)
    has_truth = b.truth is not None
    goal, only = goal_of(now), counting_ids(now)
    request = Request(
        model=Model(name_b, b, replace(now.settings, only_classes=only)),
        baseline=Model(name_a, a, replace(now.pinned, only_classes=only))
        if now.pinned and has_truth
        else None,
        scoring=now.scoring_in_force,
        goal=goal if has_truth else Goal(),
        tunes=has_truth and goal != Goal(),  # the default asks for nothing
    )
    write_report(path, request, now.guard.including(filter(None, [now.project])))
