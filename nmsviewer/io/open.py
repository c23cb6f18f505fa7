"""What a path holds: data, a project, saved settings or a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.io.loading.discover import discover
from nmsviewer.io.project import Against, open_project, open_settings, saved_kind
from nmsviewer.io.scenes import Lesson, open_lesson
from nmsviewer.model import Goal, Scoring, Settings, Source
from nmsviewer.model.dataset import Mark
from nmsviewer.model.scene import Scene
from nmsviewer.model.source import ClassMap


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What was found. A part that the paths do not hold is None. No boxes are loaded yet."""

    source: Source | None = None
    settings: Settings | None = None
    scoring: Scoring | None = None
    class_map: ClassMap | None = None
    """The classes that a settings file renames. A project has its own in `source`."""
    project: Path | None = None
    """The project's file, if it is one."""
    image: str | None = None
    """The name of the image that a project was showing."""
    marks: frozenset[Mark] = frozenset()
    goal: Goal | None = None
    against: Against | None = None
    scene: Scene | None = None
    lesson: Lesson | None = None


def open_paths(paths: Sequence[Path], given: Source | None = None) -> Contents:
    """Return the contents of one saved file, or else the data among `paths`.

    The fields that are set in `given` replace those that are found.
    """
    saved = open_saved(paths[0], given) if len(paths) == 1 else None
    return saved or Contents(source=discover(paths, given=given))


def open_saved(path: Path, given: Source | None = None) -> Contents | None:
    """Return the contents of a file that nmsviewer saved, or None for any other path."""
    match saved_kind(path):
        case "project":
            saved = Contents(project=path, **vars(project := open_project(path)))
            return replace(saved, source=project.source.updated(given or Source()))
        case "settings":
            return Contents(**vars(open_settings(path)))
        case "scene":
            lesson = open_lesson(path)
            drawn = Contents(settings=lesson.settings, scene=lesson.scene)
            taught = replace(drawn, scoring=lesson.scoring, lesson=lesson)
            return taught if lesson.has_words else drawn
    return None
