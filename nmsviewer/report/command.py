"""The command that makes a report again, whether the window or the command line asked for it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from nmsviewer.io.project import VERSION, settings_to_dict
from nmsviewer.model import Classes, Goal, Option, Scoring, Settings, Source
from nmsviewer.model.defaults import scoring_for, starting_settings
from nmsviewer.model.goal import AIMS
from nmsviewer.model.messages import as_flag
from nmsviewer.report.analysis import ReportRequest
from nmsviewer.report.html import ShortPaths

_BASELINE_FILE, _GOAL_FILE = "baseline-settings.json", "goal.json"
_MOST_CHARACTERS = 100_000


class ShellCommand(NamedTuple):
    """A shell command, as its program and then each flag with its value."""

    parts: list[str]
    files: dict[str, str]
    """What no flag can say, by the name of the file to save it in."""


def command_for(request: ReportRequest, output: Path, paths: ShortPaths) -> ShellCommand | None:
    """Return the command, or None if the data has no files or a command cannot say it all.

    The command spells out every input, and each setting that is not the data's own, so it outlives
    changes to a project or a settings file.
    """
    *others, run = request.runs
    dataset, settings = run.loaded, run.settings
    if (source := dataset.source) is None or source.edits:
        return None
    options, files, start = [*_changed(source.options, Source())], {}, starting_settings(dataset)
    for baseline in others:
        of_a = (baseline.loaded.source or source).candidates
        if baseline.loaded.source != replace(source, candidates=of_a):
            return None  # no flag says that A is read in another way than B
        options += [Option("against", of_a)]
        if baseline.settings != settings or starting_settings(baseline.loaded) != start:
            options += [Option("against_settings", _BASELINE_FILE)]
            files[_BASELINE_FILE] = _settings_file(settings=settings_to_dict(baseline.settings))
    options = [option for option in options if option.name != "where"]
    options += [Option("where", f"{tag}={values}") for tag, values in dataset.where]
    options = [
        Option(name, paths.name(value) if isinstance(value, Path) else value)
        for name, value in options
    ]
    if request.tunes:
        options += _goal_options(request.goal)
    elif request.goal != Goal():
        options += [Option("settings", _GOAL_FILE)]
        files[_GOAL_FILE] = _settings_file(settings={}, goal=asdict(request.goal))
        start = Settings()
    options += _settings_options(settings, start, dataset.classes)
    options += _changed(vars(run.scoring), scoring_for(dataset, Scoring()))
    parts = ["nmsviewer report", *map(_typed, [*options, Option("output", output.name)])]
    is_short = sum(map(len, [*parts, *files.values()])) < _MOST_CHARACTERS
    return ShellCommand(parts, files) if is_short else None


def _settings_file(**body: object) -> str:
    return json.dumps({"format": "nmsviewer-settings", "version": VERSION} | body)


def _changed(values: dict[str, Any], defaults: object) -> Iterator[Option]:
    for name, value in values.items():
        if value != getattr(defaults, name):
            yield Option(name.rstrip("_"), "none" if value is None else value)


def _goal_options(goal: Goal) -> list[Option]:
    aims = {name: getattr(goal, name) for name in AIMS}
    options = [*_changed(aims, Goal()), *_changed(vars(goal), Goal(**aims))]
    return options or [Option("tune")]


def _settings_options(settings: Settings, start: Settings, classes: Classes) -> Iterator[Option]:
    def key(id: int) -> int | str:
        """A name reads better, where it cannot be taken for anything else."""
        name = classes.by_id[id].name if id in classes.by_id else None
        plain = name and len(name) < 40 and name.replace(" ", "_").isidentifier()
        return name if name and plain and classes.find(name.strip()) == [id] else id

    named = settings.map_classes(lambda id: [key(id)])
    if settings.method == "none":  # said in any case, since a flag such as --iou would ask for NMS
        start = replace(start, method="standard")
    yield from _changed(vars(replace(named, groups=(), class_score={}, class_iou={})), start)
    yield from (Option("groups", group) for group in named.groups)
    for name in ("class_score", "class_iou"):
        if own := getattr(named, name):
            yield Option(name, [f"{k}={threshold}" for k, threshold in own.items()])


def _typed(option: Option) -> str:
    flag, _, value = as_flag(option).partition(" ")
    is_like_flag = value.lstrip("'\"").startswith("-")
    return f"{flag}{'=' if is_like_flag else ' '}{value}".rstrip()
