"""The command that makes a report again, whether the window or the command line asked for it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nmsviewer.io.project import VERSION, settings_to_dict
from nmsviewer.model import Classes, Goal, Option, Scoring, Settings, Source
from nmsviewer.model.messages import as_flag
from nmsviewer.report.analysis import Request

BASELINE_FILE = "baseline-settings.json"
_MOST_CHARACTERS = 100_000


class Command(NamedTuple):
    """A shell command, as its program and then each flag with its value."""

    parts: list[str]
    baseline_settings: str | None
    """What to save as `BASELINE_FILE` first, if A has settings of its own."""


def command_for(request: Request, output: Path) -> Command | None:
    """Return the command, or None if the data has no files or a command cannot say it all.

    It spells out every input and setting, so it outlives changes to a project or a settings file.
    """
    (_, dataset, settings), baseline = request.model, request.baseline
    if (source := dataset.source) is None:
        return None
    options, saved = [*_changed(source.options, Source())], None
    if baseline:
        of_a = (baseline.dataset.source or source).candidates
        if baseline.dataset.source != replace(source, candidates=of_a):
            return None  # no flag says that A is read in another way than B
        options += [Option("against", of_a and of_a.absolute())]
        if baseline.settings != settings:
            options += [Option("against_settings", BASELINE_FILE)]
            document = {"format": "nmsviewer-settings", "version": VERSION}
            saved = json.dumps(document | {"settings": settings_to_dict(baseline.settings)})
    options += _settings_options(settings, dataset.classes)
    options += _changed(vars(request.scoring), Scoring())
    if request.goal:
        options += [*_changed(vars(request.goal), Goal())] or [Option("tune")]
    parts = ["nmsviewer report", *map(_typed, [*options, Option("output", output.name)])]
    return (
        Command(parts, saved) if sum(map(len, [*parts, saved or ""])) < _MOST_CHARACTERS else None
    )


def _changed(values: dict[str, Any], defaults: object) -> Iterator[Option]:
    for name, value in values.items():
        if value != getattr(defaults, name):
            yield Option(name, value.absolute() if isinstance(value, Path) else value)


def _settings_options(settings: Settings, classes: Classes) -> Iterator[Option]:
    def key(id: int) -> int | str:
        """A name reads better, where it cannot be taken for anything else."""
        name = classes.by_id[id].name if id in classes.by_id else None
        plain = name and len(name) < 40 and name.replace(" ", "_").isidentifier()
        return name if name and plain and classes.find(name.strip()) == [id] else id

    named = settings.map_classes(lambda id: [key(id)])
    yield from _changed(vars(replace(named, groups=(), class_score={}, class_iou={})), Settings())
    yield from (Option("groups", group) for group in named.groups)
    for name in ("class_score", "class_iou"):
        if own := getattr(named, name):
            yield Option(name, [f"{k}={threshold}" for k, threshold in own.items()])


def _typed(option: Option) -> str:
    flag, _, value = as_flag(option).partition(" ")
    return f"{flag}{'=' if value.lstrip(chr(34)).startswith('-') else ' '}{value}".rstrip()
