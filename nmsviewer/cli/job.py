"""What a command works on: PATH, then --settings or --preset, then each flag on top."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nmsviewer.cli import options, terminal
from nmsviewer.evaluation import prepare
from nmsviewer.evaluation.align import align
from nmsviewer.evaluation.heading import describe_scored
from nmsviewer.io import load_source
from nmsviewer.io.common.atomic import Guard, inputs_of
from nmsviewer.io.open import Contents, open_paths
from nmsviewer.io.project import Project, class_text, open_settings, settings_to_dict
from nmsviewer.model import (
    METHODS,
    PARAMETERS,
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
from nmsviewer.model.defaults import scoring_for, starting_settings
from nmsviewer.model.settings import PRESETS
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import join_first, pluralize

_NMS_FLAGS = ("iou", "class_iou", "overlap", "classes", "cross_iou")


@dataclass(frozen=True)
class Job:
    """The loaded data and the settings that a command works on."""

    dataset: Dataset
    """With only the objects of the classes that count."""
    settings: Settings
    """With classes as ids."""
    scoring: Scoring
    """With the cap and the clipping decided."""
    project: Project
    """As it was asked for. Its scoring leaves to the data what the user did not choose."""
    guard: Guard
    """Protects all that was read from being written over."""
    loaded: Dataset
    """With all its objects."""
    rival: Path | None = None
    """The candidates of the model that it is compared with."""

    @property
    def name(self) -> str:
        """What to call the model."""
        return self.project.source.model_name(self.rival)

    @property
    def heading(self) -> str:
        """What is scored, and how."""
        return describe_scored(self.loaded, self.settings, self.scoring)


def open_job(arguments: Namespace, *, needs_truth: bool = True, to_score: bool = True) -> Job:
    """Load what the arguments ask for, and print its notices.

    Unless the boxes are `to_score`, they need no labels and all their classes count.
    """
    found = requested(arguments)
    source = found.source or Source()
    if source.truth and not (to_score or source.unlabelled):
        source = replace(source, unlabelled="empty")
    dataset = _load(source, arguments, needs_truth=needs_truth)
    if not to_score:
        dataset = replace(dataset, truth=None)
    start = found.settings or starting_settings(dataset, to_score=to_score)
    job = _job(found, dataset, chosen_settings(arguments, start), arguments)
    terminal.notify(_notices(job))
    terminal.notify(idle_flags(arguments, job.project, dataset.classes))
    return job


def open_pair(arguments: Namespace) -> list[Job]:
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
    data_b, data_a = (_load(source, arguments, compared=True) for source in (source_b, source_a))
    data_a, data_b = align(data_a, data_b)

    def settings_of(dataset: Dataset) -> Settings:
        return chosen_settings(arguments, found.settings or starting_settings(dataset))

    b = _job(found, data_b, settings_of(data_b), arguments)
    # Both sides must be scored on the same classes, or their metrics would not compare.
    settings_a = replace(saved_a or settings_of(data_a), only_classes=b.settings.only_classes)
    a = _job(replace(found, source=source_a), data_a, settings_a, arguments)
    terminal.notify(_by_side(_notices(a), _notices(b)))
    terminal.notify(idle_flags(arguments, b.project, data_b.classes))
    guard = a.guard.including([*b.guard.inputs, *filter(None, [arguments.against_settings])])
    return [
        replace(a, guard=guard, rival=source_b.candidates),
        replace(b, guard=guard, rival=source_a.candidates),
    ]


def _by_side(of_a: Sequence[Notice], of_b: Sequence[Notice]) -> Iterator[Notice]:
    """Yield the notices of one model under its letter, and then those of both, once."""
    for letter, own, other in (("A", of_a, of_b), ("B", of_b, of_a)):
        yield from (replace(n, cause=f"{letter}: {n.cause}") for n in own if n not in other)
    yield from (notice for notice in of_b if notice in of_a)


def requested(arguments: Namespace) -> Contents:
    """Return what PATH and --settings hold, with the input and scoring flags on top.

    Its `source` and `scoring` are always set. Its `settings` are PATH's, without the flags.
    """
    path, given = arguments.path, options.with_flags(Source(), arguments)
    with terminal.progress():
        found = _open_path(path, given, getattr(arguments, "against", None)) if path else Contents()
    if found.scene:
        raise InputError(f"{path} is a scene, which opens in the window: nmsviewer {path}")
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


def requested_project(arguments: Namespace) -> Project:
    """Return what the arguments ask for, as far as that is known without loading any data."""
    found = requested(arguments)
    return _project(found, chosen_settings(arguments, found.settings or Settings()))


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
    """In a folder with two models, the one that is not the baseline is B."""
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
        if getattr(source, role) is None:
            cause = f"{found_none} {role.replace('truth', 'ground truth')}"
            raise InputError(cause, code="missing_input", advice=Advice("Set {}.", Option(role)))
    with terminal.progress():
        return load_source(source, compared=compared)


def _project(found: Contents, settings: Settings) -> Project:
    source, scoring = found.source or Source(), found.scoring or Scoring()
    return Project(source, settings, scoring, goal=found.goal or Goal(), against=found.against)


def _job(found: Contents, loaded: Dataset, settings: Settings, arguments: Namespace) -> Job:
    dataset, resolved, notices = prepare(loaded, settings)
    project = _project(found, resolved)
    inputs = inputs_of(loaded)
    inputs += [path for path in (arguments.path, arguments.settings) if path and path.is_file()]
    inputs += found.against.source.paths if found.against and found.against.source else []
    guard = Guard(inputs, getattr(arguments, "overwrite", False))
    loaded = replace(loaded, notices=(*loaded.notices, *notices))
    return Job(dataset, resolved, scoring_for(loaded, project.scoring), project, guard, loaded)


def _notices(job: Job) -> list[Notice]:
    """Return the notices that the heading does not show, and whose advice is not yet followed."""
    return [n for n in job.loaded.notices if not (n.heading or n.is_followed_by(job.settings))]


def idle_flags(arguments: Namespace, project: Project, classes: Classes) -> Iterator[Notice]:
    """Yield a warning for each flag that changes nothing, which is most likely a mistake."""
    settings = project.settings
    merging = getattr(arguments, "merge_groups", False)
    not_of_method = f"The method {settings.method} has no such setting."
    used = {*settings.parameters, *(["overlap"] if METHODS[settings.method].run else [])}
    for name in (*PARAMETERS, "class_iou", "overlap"):
        if name in arguments and name.removeprefix("class_") not in used:
            if name == "cross_iou" and settings.classes != "cross-class":
                cause = "Only cross-class NMS has a threshold between classes."
                yield idle_flag(name, cause, Option("classes", "cross-class"))
            else:
                yield idle_flag(name, not_of_method)
    for name in ("classes", "groups"):
        if name in arguments and not METHODS[settings.method].run and not merging:
            yield idle_flag(name, not_of_method)
    if "groups" in arguments and settings.classes == "agnostic" and not merging:
        yield idle_flag("groups", "Agnostic NMS already takes all classes as one.")
    if "eval_cap" in arguments and project.scoring.protocol != "coco":
        yield idle_flag("eval_cap", f"The protocol {project.scoring.protocol} scores every box.")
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


def print_heading(job: Job) -> None:
    """Print a result's first two lines: what was scored, and the settings of NMS."""
    terminal.say(job.heading)
    terminal.say(describe(job))


def describe(job: Job) -> str:
    """Return a line such as '24,781 candidates; standard, per-class, score > 0.25'."""
    settings = job.settings
    parts = [settings.method, settings.classes, f"score > {settings.score:g}"]
    for name in METHODS[settings.method].parameters:
        title = f"NMS {settings.overlap_name}" if name == "iou" else name
        parts.append(f"{title} {getattr(settings, name):g}")
    if settings.best_class:
        parts.append("best class only")
    parts += [f"{cap} {n:,}" for cap in ("top_k", "max_det") if (n := getattr(settings, cap))]
    if settings.tile_iou is not None:
        parts.append(f"NMS IoU in tiles {settings.tile_iou:g}")
    if own := len({*settings.class_score, *settings.class_iou}):
        parts.append(f"{pluralize(own, 'class')} with own thresholds")
    candidates = pluralize(len(job.dataset.candidates), "candidate")
    return f"{candidates}; {', '.join(parts)}"


def describe_thresholds(settings: Settings) -> str:
    """Return the thresholds that tuning chooses, as flags: '--score 0.25 --iou 0.5'."""
    names = filter(None, ("score", METHODS[settings.method].axis))
    return " ".join(terminal.as_flag(Option(name, getattr(settings, name))) for name in names)


def print_report(job: Job, settings: Settings, report: dict[str, Any]) -> None:
    """Print a command's JSON: the settings, the scoring, the heading, and then `report`."""
    start: dict[str, Any] = {"settings": settings_to_dict(settings), "scoring": asdict(job.scoring)}
    start["scored"] = job.heading
    terminal.print_json(start | report)
