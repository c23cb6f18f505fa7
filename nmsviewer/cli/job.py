"""What a command works on: PATH, then --settings or --preset, then each flag on top."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nmsviewer.cli import options, terminal
from nmsviewer.evaluation import prepare
from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.io.common.atomic import Guard, inputs_of
from nmsviewer.io.open import Contents, open_paths
from nmsviewer.io.project import Project, open_settings, settings_to_dict
from nmsviewer.model import (
    METHODS,
    PARAMETERS,
    Advice,
    AmbiguousInput,
    Classes,
    Dataset,
    InputError,
    Notice,
    Option,
    Scoring,
    Settings,
    Source,
)
from nmsviewer.model.settings import PRESETS
from nmsviewer.model.text import join_first, pluralize


@dataclass(frozen=True)
class Job:
    """The loaded data and the settings that a command works on."""

    dataset: Dataset
    settings: Settings
    """Those to run on `dataset`: without their groups, if these have been merged."""
    project: Project
    """As it was asked for, but with classes as ids."""
    guard: Guard
    """Protects all that was read from being written over."""
    loaded: Dataset
    """With all its classes, and none merged."""
    rival: Path | None = None
    """The candidates of the model that it is compared with."""

    @property
    def scoring(self) -> Scoring:
        return self.project.scoring

    @property
    def name(self) -> str:
        """What to call the model."""
        return self.project.source.model_name(self.rival)

    def with_groups(self, settings: Settings) -> Settings:
        """Return `settings` with the groups that merging took out of them."""
        return replace(settings, groups=self.project.settings.groups)


def open_job(arguments: Namespace, *, needs_truth: bool = True) -> Job:
    """Load what the arguments ask for."""
    return load_job(requested_project(arguments), arguments, needs_truth=needs_truth)


def open_pair(arguments: Namespace) -> list[Job]:
    """Load A, the baseline, and B, on the same images and classes."""
    b = requested_project(arguments)
    if not (arguments.against or arguments.against_settings or b.against):
        advice = Advice("Set {} to the baseline's candidates.", Option("against"))
        raise InputError("there is nothing to compare with", code="missing_input", advice=advice)
    model, settings = b.against or (None, None)
    model = replace(b.source, candidates=arguments.against) if arguments.against else model
    settings = (
        open_settings(arguments.against_settings).settings
        if arguments.against_settings
        else settings
    )
    a = replace(b, source=b.source.with_model(model or b.source))
    if settings:
        # Both sides must be scored on the same classes, or their metrics would not compare.
        shared: dict[str, Any] = {"only_classes": b.settings.only_classes}
        shared |= {"groups": b.settings.groups} if b.merge_groups else {}
        a = replace(a, settings=replace(settings, **shared))
    of_b, of_a = (_load(one, arguments, needs_truth=True) for one in (b, a))
    terminal.notify(_by_side(_unfollowed(of_a.notices, a), _unfollowed(of_b.notices, b)))
    terminal.notify(idle_flags(arguments, b, of_b.classes))
    told, (of_a, of_b) = of_b.notices, align(of_a, of_b)
    terminal.notify(notice for notice in of_b.notices if notice not in told)
    terminal.notify(_by_side(_settings_notices(a, of_a), _settings_notices(b, of_b)))
    jobs = [_job(a, of_a, arguments), _job(b, of_b, arguments)]
    guard = jobs[0].guard.including(
        [*jobs[1].guard.inputs, *filter(None, [arguments.against_settings])]
    )
    rivals = b.source.candidates, a.source.candidates
    return [replace(job, guard=guard, rival=r) for job, r in zip(jobs, rivals, strict=True)]


def _by_side(of_a: Sequence[Notice], of_b: Sequence[Notice]) -> Iterator[Notice]:
    """Yield the notices of one model under its letter, and then those of both, once."""
    for letter, own, other in (("A", of_a, of_b), ("B", of_b, of_a)):
        yield from (replace(n, cause=f"{letter}: {n.cause}") for n in own if n not in other)
    yield from (notice for notice in of_b if notice in of_a)


def requested_project(arguments: Namespace) -> Project:
    """Return what PATH holds, with the flags on top."""
    path, given = arguments.path, options.with_flags(Source(), arguments)
    with terminal.progress():
        found = _open_path(path, given, getattr(arguments, "against", None)) if path else Contents()
    if found.scene:
        raise InputError(f"{path} is a scene, which opens in the window: nmsviewer {path}")
    return Project(
        found.source or given,
        chosen_settings(arguments, found.settings or Settings()),
        options.with_flags(found.scoring or Scoring(), arguments),
        merge_groups=getattr(arguments, "merge_groups", found.merge_groups),
        against=found.against,
    )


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


def chosen_settings(arguments: Namespace, base: Settings) -> Settings:
    """Return `base`, or else --settings or --preset, with the flags on top."""
    if arguments.settings:
        base = open_settings(arguments.settings).settings
    elif arguments.preset:
        base = PRESETS[options.PRESET_NAMES[arguments.preset]]
    return options.with_flags(base, arguments)


def load_job(project: Project, arguments: Namespace, *, needs_truth: bool) -> Job:
    """Load a project's data, and print its notices."""
    dataset = _load(project, arguments, needs_truth=needs_truth)
    terminal.notify(_unfollowed(dataset.notices, project))
    terminal.notify(idle_flags(arguments, project, dataset.classes))
    terminal.notify(_settings_notices(project, dataset))
    return _job(project, dataset, arguments)


def _load(project: Project, arguments: Namespace, *, needs_truth: bool) -> Dataset:
    found_none = f"{arguments.path}: found no" if arguments.path else "this needs"
    for role in ("candidates", "truth") if needs_truth else ("candidates",):
        if getattr(project.source, role) is None:
            cause = f"{found_none} {role.replace('truth', 'ground truth')}"
            raise InputError(cause, code="missing_input", advice=Advice("Set {}.", Option(role)))
    with terminal.progress():
        return load_source(project.source)


def _unfollowed(notices: Iterable[Notice], project: Project) -> list[Notice]:
    """Return the notices whose advice the project does not follow already."""
    if project.merge_groups and project.settings.groups:
        notices = [n for n in notices if n.code != "classes_named_differently"]
    return [n for n in notices if not n.is_followed_by(project.settings)]


def _settings_notices(project: Project, dataset: Dataset) -> tuple[Notice, ...]:
    """Return warnings of the classes and tiles that the settings need and the data lacks."""
    return prepare(replace(dataset, truth=None), project.settings)[2]


def _job(project: Project, dataset: Dataset, arguments: Namespace) -> Job:
    settings, _ = project.settings.resolved(dataset.classes)
    saved = [path for path in (arguments.path, arguments.settings) if path and path.is_file()]
    project = replace(project, settings=settings)
    guard = Guard([*inputs_of(dataset), *saved], getattr(arguments, "overwrite", False))
    return Job(*prepare(dataset, settings, project.merge_groups)[:2], project, guard, dataset)


def idle_flags(arguments: Namespace, project: Project, classes: Classes) -> Iterator[Notice]:
    """Yield a warning for each flag that changes nothing, which is most likely a mistake."""
    settings = project.settings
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
        if name in arguments and not METHODS[settings.method].run and not project.merge_groups:
            yield idle_flag(name, not_of_method)
    if "groups" in arguments and settings.classes == "agnostic" and not project.merge_groups:
        yield idle_flag("groups", "Agnostic NMS already takes all classes as one.")
    if "eval_cap" in arguments and project.scoring.protocol != "coco":
        yield idle_flag("eval_cap", f"The protocol {project.scoring.protocol} scores every box.")
    if getattr(arguments, "merge_groups", False) and not settings.groups:
        yield idle_flag("merge_groups", "There are no groups to merge.", Option("groups"))
    counting = {id for key in settings.only_classes for id in classes.find(key)}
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


def describe(job: Job) -> str:
    """Return a line such as '6 images, 24,781 candidates; standard, per-class, score > 0.25'."""
    dataset, settings = job.dataset, job.project.settings
    parts = [settings.method, settings.classes, f"score > {settings.score:g}"]
    for name in METHODS[settings.method].parameters:
        title = f"NMS {settings.plain_overlap_name}" if name == "iou" else name
        parts.append(f"{title} {getattr(settings, name):g}")
    parts += [f"{cap} {n:,}" for cap in ("top_k", "max_det") if (n := getattr(settings, cap))]
    if settings.tile_iou is not None:
        parts.append(f"NMS IoU in tiles {settings.tile_iou:g}")
    if own := len({*settings.class_score, *settings.class_iou}):
        parts.append(f"{pluralize(own, 'class')} with own thresholds")
    parts += _only_classes(job)
    sizes = pluralize(len(dataset), "image"), pluralize(len(dataset.candidates), "candidate")
    return f"{', '.join(sizes)}; {', '.join(parts)}"


def describe_coverage(job: Job) -> str:
    """Return a line such as '206 images, only person, match IoU 0.5'."""
    match = f"match IoU {job.scoring.match_iou:g}"
    return ", ".join([pluralize(len(job.dataset), "image"), *_only_classes(job), match])


def _only_classes(job: Job) -> list[str]:
    classes, only = job.loaded.classes.by_id, job.project.settings.only_classes
    names = [classes[k].name or k for k in only if k in classes]
    return [f"only {join_first(names)}"] if only else []


def describe_thresholds(settings: Settings) -> str:
    """Return the thresholds that tuning chooses, as flags: '--score 0.25 --iou 0.5'."""
    names = filter(None, ("score", METHODS[settings.method].axis))
    return " ".join(terminal.as_flag(Option(name, getattr(settings, name))) for name in names)


def print_report(job: Job, settings: Settings, report: dict[str, Any]) -> None:
    """Print a command's JSON: the settings, the scoring, and then `report`."""
    start = {"settings": settings_to_dict(settings), "scoring": asdict(job.scoring)}
    terminal.print_json(start | report)
