"""What a command works on: PATH, then --settings or --preset, then each flag on top."""

import math
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.cli import options, terminal
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.io.common.atomic import Guard, inputs_of
from nmsviewer.io.open import Contents, open_paths, open_saved
from nmsviewer.io.project import Project, class_text, open_settings
from nmsviewer.model import (
    OPTIONS,
    Advice,
    AmbiguousInput,
    Classes,
    Dataset,
    Goal,
    InputError,
    Notice,
    Option,
    Scoring,
    Settings,
    Source,
)
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.goal import AIMS
from nmsviewer.model.settings import PRESETS, why_idle
from nmsviewer.model.shell import quoted
from nmsviewer.model.slices import tag_named
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first
from nmsviewer.present.sentences import notices_of

_NMS_FLAGS = ("iou", "class_iou", "overlap", "classes", "cross_iou")


@dataclass(frozen=True)
class Job:
    """The loaded data and the settings that a command works on."""

    run: Run
    project: Project
    """The inputs and choices as given. The scoring may still leave some choices to the data."""
    guard: Guard
    """Protects all that was read from being written over."""


def open_job(arguments: Namespace, *, needs_truth: bool = True, to_score: bool = True) -> Job:
    """Load what the arguments ask for, and print its notices.

    Unless the boxes are `to_score`, they need no labels and all their classes count.
    """
    found = requested(arguments)
    source = found.source or Source()
    source = source if to_score else replace(source, edits=None)
    if source.truth and not (to_score or source.unlabelled):
        source = replace(source, unlabelled="empty")
    dataset = _load(source, arguments, needs_truth=needs_truth)
    if not to_score:
        dataset = replace(dataset, truth=None)
    start = found.settings or starting_settings(dataset, to_score=to_score)
    job = _job(found, dataset, chosen_settings(arguments, start), arguments)
    terminal.notify(notices_of(job.run))
    terminal.notify(idle_flags(arguments, job.project, dataset.classes))
    return job


def open_pair(arguments: Namespace, *, needs_truth: bool = True) -> list[Job]:
    """Load A, the baseline, and B, on the same images and classes."""
    found = requested(arguments)
    if not (arguments.against or arguments.against_settings or found.against):
        advice = Advice("Set {} to the baseline's candidates.", Option("against"))
        raise InputError("there is nothing to compare with", code="missing_input", advice=advice)
    source_b = found.source or Source()
    model, saved_a = found.against or (None, None)
    if arguments.against:
        model = replace(source_b, candidates=arguments.against)
    if arguments.against_settings:
        saved_a = open_settings(arguments.against_settings).settings
    source_a = source_b.with_model(model or source_b)
    data_b, data_a = (
        _load(source, arguments, needs_truth=needs_truth, compared=True)
        for source in (source_b, source_a)
    )
    data_a, data_b = align(data_a, data_b)

    def settings_of(dataset: Dataset) -> Settings:
        return chosen_settings(arguments, found.settings or starting_settings(dataset))

    b = _job(found, data_b, settings_of(data_b), arguments, source_a.candidates)
    settings_a = (saved_a or settings_of(data_a)).counting_as(b.run.settings)
    a = _job(replace(found, source=source_a), data_a, settings_a, arguments, source_b.candidates)
    terminal.notify(notices_of(a.run, b.run))
    terminal.notify(idle_flags(arguments, b.project, data_b.classes))
    guard = a.guard.including([*b.guard.inputs, *filter(None, [arguments.against_settings])])
    return [replace(a, guard=guard), replace(b, guard=guard)]


def requested(arguments: Namespace) -> Contents:
    """Return what PATH and --settings hold, with the input and scoring flags on top.

    Its `source` and `scoring` are always set. Its `settings` are PATH's, without the flags.
    """
    path, given = arguments.path, options.with_flags(Source(), arguments)
    with terminal.progress():
        found = _open_path(path, given, getattr(arguments, "against", None)) if path else Contents()
    if found.scene:
        command = f"nmsviewer {quoted(str(path))}"
        raise InputError(f"{path} is a scene, which opens in the window: {command}")
    if arguments.settings:
        saved = vars(open_settings(arguments.settings))
        found = replace(found, **{name: part for name, part in saved.items() if part})
    source = found.source or given
    source = replace(source, class_map=given.class_map or found.class_map or source.class_map)
    if getattr(arguments, "merge_groups", False):
        groups = _base_settings(arguments, found.settings or Settings())
        merged = _groups_as_class_map(options.with_flags(groups, arguments), source)
        source = replace(source, class_map=(*(source.class_map or ()), *merged))
    scoring = options.with_flags(found.scoring or Scoring(), arguments)
    return replace(found, source=source, scoring=scoring)


def _groups_as_class_map(settings: Settings, source: Source) -> ClassMap:
    """Return the renaming that makes each group its member with the lowest id in the truth."""
    if not settings.groups:
        advice = Advice("Set {}, or leave out {}.", Option("groups"), Option("merge_groups"))
        raise InputError("There are no groups to merge", code="invalid_option", advice=advice)
    with terminal.progress():
        one_side = replace(source, candidates=None, class_map=None) if source.truth else source
        classes = load_source(one_side).classes
    pairs = []
    for group in settings.groups:
        leader = min(group, key=lambda key: min(classes.find(key), default=math.inf))
        pairs += [(class_text(key), class_text(leader)) for key in group if key != leader]
    return tuple(pairs)


def _open_path(path: Path, given: Source, against: Path | None) -> Contents:
    """Return what PATH holds. Of two models in a folder, the one that is not `against` is B."""
    try:
        return open_paths([path], given)
    except AmbiguousInput as question:
        found = {reading.source.candidates for reading in question.readings}
        others = [one for one in found if one and against and one.resolve() != against.resolve()]
        if len(found) != 2 or len(others) != 1:
            raise
        return open_paths([path], replace(given, candidates=others[0]))


def chosen_settings(arguments: Namespace, start: Settings) -> Settings:
    """Return `start`, or else --settings or --preset, with the flags on top.

    A flag such as --iou asks for NMS, so it turns the method `none` into `standard`.
    """
    settings = options.with_flags(_base_settings(arguments, start), arguments)
    if getattr(arguments, "merge_groups", False):  # each group is one class once it is loaded
        settings = replace(settings, groups=())
    wants_nms = any(name in arguments for name in _NMS_FLAGS)
    wants_nms |= "groups" in arguments and bool(settings.groups)
    if wants_nms and settings.method == "none" and "method" not in arguments:
        return replace(settings, method="standard")
    return settings


def _base_settings(arguments: Namespace, start: Settings) -> Settings:
    if arguments.settings:
        return open_settings(arguments.settings).settings
    return PRESETS[options.PRESET_NAMES[arguments.preset]] if arguments.preset else start


def _load(
    source: Source, arguments: Namespace, *, needs_truth: bool = True, compared: bool = False
) -> Dataset:
    found_none = f"{arguments.path}: found no" if arguments.path else "this needs"
    for role in ("candidates", "truth") if needs_truth else ("candidates",):
        if getattr(source, role) is None and not (role == "truth" and source.edits):
            cause = f"{found_none} {role.replace('truth', 'ground truth')}"
            raise InputError(cause, code="missing_input", advice=Advice("Set {}.", Option(role)))
    with terminal.progress():
        return load_source(source, compared=compared)


def project_of(found: Contents, settings: Settings) -> Project:
    """Return what was found as a project with these settings."""
    source, scoring = found.source or Source(), found.scoring or Scoring()
    return Project(source, settings, scoring, goal=found.goal or Goal(), against=found.against)


def _job(
    found: Contents,
    dataset: Dataset,
    settings: Settings,
    arguments: Namespace,
    rival: Path | None = None,
) -> Job:
    """Return the job of one model. Its name tells it from any `rival` candidates."""
    scoring = found.scoring or Scoring()
    if scoring.by:
        found = replace(found, scoring=replace(scoring, by=_tag(dataset, scoring.by, arguments)))
    run = Run(dataset, settings, found.scoring, (found.source or Source()).model_name(rival))
    inputs = inputs_of(dataset)
    inputs += [path for path in (arguments.path, arguments.settings) if path and path.is_file()]
    inputs += found.against.source.paths if found.against and found.against.source else []
    guard = Guard(inputs, getattr(arguments, "overwrite", False))
    return Job(run, project_of(found, run.settings), guard)


def _tag(dataset: Dataset, by: str, arguments: Namespace) -> str | None:
    """Return the tag to slice by. Saved settings may be used on images that lack their tag."""
    try:
        return tag_named(dataset, by)
    except InputError as error:
        if "by" in arguments:
            raise
        cause = f"The saved slices are left out. {error.cause}."
        terminal.notify([Notice(cause, True, code=error.code, advice=error.advice)])
        return None


def idle_flags(arguments: Namespace, project: Project, classes: Classes) -> Iterator[Notice]:
    """Yield a warning for each flag that changes nothing, which is most likely a mistake."""
    settings = project.settings
    for_merging = ("classes", "groups") if "merge_groups" in arguments else ()
    for name in OPTIONS:
        given = name in arguments and name not in for_merging
        if given and (cause := why_idle(name, settings, project.scoring)):
            needs_mode = name == "cross_iou" and settings.classes != "cross-class"
            yield idle_flag(name, cause, Option("classes", "cross-class") if needs_mode else None)
    counting = classes.find_all(settings.only_classes)
    for name in ("class_score", "class_iou") if counting else ():
        found = {key: classes.find(key) for key, _ in getattr(arguments, name, ())}
        if outside := [key for key, ids in found.items() if ids and counting.isdisjoint(ids)]:
            cause = f"A class that does not count has its own threshold ({join_first(outside)})."
            template = "Add it to {}, or leave it out of {}."
            advice = Advice(template, Option("only_classes"), Option(name))
            yield Notice(cause, True, code="idle_option", advice=advice)


def idle_flag(name: str, cause: str, needs: Option | None = None) -> Notice:
    """Return the warning that a flag changes nothing, or nothing without the option it `needs`."""
    advice = Advice("Leave out {}.", Option(name))
    if needs:
        advice = Advice("Set {}, or leave out {}.", needs, Option(name))
    return Notice(cause, True, code="idle_option", advice=advice)


def requested_goal(arguments: Namespace) -> Goal | None:
    """Return the goal of the flags, or None if they ask for no tuning.

    A limit, --miss-cost or --count starts a new goal. The other flags go on top of the saved one.
    """
    flags = options.given(arguments, Goal)
    if flags.keys() & set(AIMS):
        return Goal(**flags)
    return replace(saved_goal(arguments), **flags) if flags or "tune" in arguments else None


def saved_goal(arguments: Namespace) -> Goal:
    """Return the goal that --settings holds, or PATH if it is a project, or else the best F1."""
    saved = open_saved(arguments.path) if arguments.path else None
    of_settings = open_settings(arguments.settings).goal if arguments.settings else None
    goal = of_settings or (saved and saved.goal) or Goal()
    if goal != Goal():
        terminal.tell(f"note: The saved goal is {goal}.")
    return goal
