"""Load paths into what the window should show: data, a second model, or what is left of a project.

This imports no Qt, so it runs before Qt starts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.open import Contents, open_paths
from nmsviewer.io.project import Against, Project, saved_kind
from nmsviewer.io.scenes import open_lesson
from nmsviewer.model import (
    AmbiguousInput,
    Candidates,
    Classes,
    Dataset,
    ImageInfo,
    InputError,
    Settings,
    Source,
)
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.source import PATH_FIELDS, ClassMap


@dataclass(frozen=True, eq=False)
class Models:
    """The datasets of A, the baseline, and of B: aligned, and each as it was read."""

    a: Dataset
    b: Dataset
    a_alone: Dataset
    b_alone: Dataset

    @classmethod
    def of(cls, a: Dataset, b: Dataset) -> Self:
        """Return the two aligned. B's notices gain those that only A has."""
        if {image.name for image in a.images}.isdisjoint(image.name for image in b.images):
            cause = "The two models cannot be compared: they have no image in common"
            raise InputError(cause, code="no_common_image")
        aligned_a, aligned_b = align(a, b)
        of_a = [replace(one, cause=f"A: {one.cause}") for one in a.notices if one not in b.notices]
        return cls(aligned_a, replace(aligned_b, notices=(*aligned_b.notices, *of_a)), a, b)

    @classmethod
    def load(cls, against: Source, b: Dataset) -> Self:
        """Load the model of `against` as A, with the truth, images and options of `b`."""
        return cls.of(load_beside(against, b), b)


def no_data(source: Source | None = None) -> Dataset:
    """Return what the window holds while no file is loaded: one blank image."""
    none = Candidates.ranked(np.zeros((0, 4)), np.zeros(0), np.zeros(0), np.zeros(2, np.int64))
    return Dataset((ImageInfo("", 0),), Classes((), ()), none, source=source)


def load_asking(source: Source) -> Dataset:
    """Load `source`. An error then carries `source`, for the Open sheet to start from."""
    try:
        return load_source(source)
    except InputError as error:
        error.source = source
        raise


def load_beside(model: Source, dataset: Dataset) -> Dataset:
    """Load the candidates of `model` with the truth, images and options of `dataset`."""
    return load_asking((dataset.source or Source()).with_model(model))


def model_names(a: Dataset, b: Dataset) -> tuple[str, str]:
    """Return names that tell A's model from B's, which are empty if no file names them."""
    of_a, of_b = a.source or Source(), b.source or Source()
    return of_a.model_name(of_b.candidates), of_b.model_name(of_a.candidates)


BASELINE = "baseline"
"""The name of A's candidates in `Missing.paths`. The other names are fields of `Source`."""


@dataclass(frozen=True, eq=False)
class Missing:
    """The files of `project` that are no longer on the disk. Saving again keeps their paths."""

    project: Project
    paths: dict[str, Path]
    """By the field of `Source` that named each, or `BASELINE`."""
    against: Against | None = None
    """A, if it is another model that could not be loaded, or has no B to be compared with."""
    problem: str = ""
    """Why the files that remain could not be loaded either."""

    @classmethod
    def of(cls, project: Project) -> Self:
        """Look on the disk for each file of `project`."""
        paths = {name: getattr(project.source, name) for name in PATH_FIELDS}
        if project.against and project.against.source:
            paths[BASELINE] = project.against.source.candidates
        return cls(project, {name: path for name, path in paths.items() if path and _is_gone(path)})

    @property
    def remaining(self) -> Source:
        """The project's source, without the files that have gone."""
        gone: dict[str, Any] = dict.fromkeys(self.paths.keys() - {BASELINE})
        return replace(self.project.source, **gone)

    def without_baseline(self) -> Self:
        """Return what is still missing once A is another model."""
        paths = {name: path for name, path in self.paths.items() if name != BASELINE}
        return replace(self, paths=paths, against=None)

    def whole_source(self, loaded: Source) -> Source:
        """Return `loaded` with the missing paths back in the places that are still empty."""
        empty = [name for name in self.paths if name != BASELINE and not getattr(loaded, name)]
        gone: dict[str, Any] = {name: self.paths[name] for name in empty}
        return replace(loaded, **gone)

    def whole_settings(self, edited: Settings, classes: Classes, *, of_a: bool) -> Settings:
        """Return `edited` with the project's thresholds and groups for classes that have gone.

        A class goes with the only file that names it, and `classes` are those that remain.
        """
        saved = ((of_a and self.project.against) or self.project).settings
        absent = {key for key in saved.class_keys if not classes.find(key)}
        present = [key for key in saved.only_classes if key not in absent]
        same_choice = classes.find_all(present) == classes.find_all(edited.only_classes)
        waiting = [group for group in saved.groups if absent.intersection(group)]
        taken = classes.find_all(key for group in waiting for key in group)
        groups = [
            group
            for group in edited.groups
            if absent.isdisjoint(group) and all(taken.isdisjoint(classes.find(k)) for k in group)
        ]
        return replace(
            edited,
            class_score={k: v for k, v in saved.class_score.items() if k in absent}
            | dict(edited.class_score),
            class_iou={k: v for k, v in saved.class_iou.items() if k in absent}
            | dict(edited.class_iou),
            only_classes=saved.only_classes if same_choice else edited.only_classes,
            groups=[*groups, *waiting],
        )


def with_found(project: Project, part: str, path: Path) -> Project:
    """Return `project` with one part at its new place. The way to read that part stays."""
    if part != BASELINE:
        found: dict[str, Any] = {part: path}
        return replace(project, source=replace(project.source, **found))
    assert project.against and project.against.source
    of_a = replace(project.against.source, candidates=path)
    return replace(project, against=Against(of_a, project.against.settings))


def _is_gone(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else not path.exists()


@dataclass(frozen=True)
class Opened:
    """The result of opening something, ready to be put into the state."""

    dataset: Dataset | None = None
    """None for a scene, and for a file of settings."""
    changes: dict[str, Any] = field(default_factory=dict)
    """Other fields of the state."""
    recent: Path | Source | None = None
    """How to open it again."""
    class_map: ClassMap | None = None
    """The classes that a file of settings renames."""


Read = Callable[..., Opened]
"""Loads something. After an `AmbiguousInput` it is called again, with the source that the user
chose as one more argument."""


def open_source(source: Source) -> Opened:
    """Load a dataset."""
    return Opened(load_asking(source), recent=None if source == sample_source() else source)


def load_paths(paths: Sequence[Path], *answers: Source, base: Source | None = None) -> Opened:
    """Load what `paths` hold. Files that complete `base` are added to it."""
    if answers and not (len(paths) == 1 and saved_kind(paths[0])):
        return open_source(answers[-1])  # an answer names all the files: search no folder again
    found = open_paths(paths)
    if base and found.source and not found.project and _completes(found.source, base):
        found = replace(found, source=base.with_files(found.source))
    opened = load_contents(found, *answers)
    if found.scene is None:
        return opened
    if found.lesson is None:  # a scene without words goes to the sandbox
        draft = open_lesson(paths[0])
        opened.changes.update(draft=draft, saved_scene=draft, scoring=draft.scoring)
    return replace(opened, recent=paths[0])


def load_contents(found: Contents, *answers: Source) -> Opened:
    """Load the data that `found` names, if it names any, and take over its other parts."""
    parts = ("settings", "scoring", "goal", "scene", "lesson")
    changes = {name: part for name in parts if (part := getattr(found, name))}
    if found.source is None:
        return Opened(changes=changes, class_map=found.class_map)
    if found.project:
        project = Project(**{part.name: vars(found)[part.name] for part in fields(Project)})
        return load_project(project, found.project, *answers)
    return replace(open_source(answers[-1] if answers else found.source), changes=changes)


def load_project(project: Project, file: Path | None, *answers: Source) -> Opened:
    """Load as much of a project as is still on the disk."""
    for answer in answers:
        project = _answered(project, answer)
    missing = Missing.of(project)
    try:
        dataset, models = _load_remaining(missing)
    except InputError as error:
        # A question that follows from a missing file is answered by finding that file.
        is_question = isinstance(error, AmbiguousInput) and missing.paths.keys() == {BASELINE}
        if is_question or not missing.paths:
            raise error.at(f"In the project {file}") from error
        dataset, models = no_data(missing.remaining), None
        if missing.remaining.paths:  # such as YOLO labels, which cannot do without their images
            missing = replace(missing, problem=error.cause)
    of_a, baseline = project.against or (None, None)
    if of_a and models is None:
        missing, baseline = replace(missing, against=project.against), None
    changes = {name: getattr(project, name) for name in ("settings", "scoring", "goal", "marks")}
    image = next((i for i, info in enumerate(dataset.images) if info.name == project.image), 0)
    changes |= {"image": image, "project": file, "models": models, "baseline": baseline}
    return Opened(dataset, changes | {"missing": missing if missing.paths else None}, file)


def _load_remaining(missing: Missing) -> tuple[Dataset, Models | None]:
    dataset, against = load_asking(missing.remaining), missing.project.against
    if not (against and against.source) or {BASELINE, "candidates"} & missing.paths.keys():
        return dataset, None
    models = Models.load(against.source, dataset)
    return models.b, models


def _answered(project: Project, answer: Source) -> Project:
    """Return `project` read as `answer` says, whether the question was about A or about B."""
    of_a, baseline = project.against or (None, None)
    if of_a and baseline and answer.candidates == of_a.candidates != project.source.candidates:
        source = answer.with_model(project.source)
        return replace(project, source=source, against=Against(answer, baseline))
    return replace(project, source=answer)


def carried_over(settings: Settings, old: Dataset, new: Dataset) -> Settings:
    """Return the starting settings of `new`, with the user's changes to those of `old` on top.

    For example, an NMS IoU that the user moved is kept, and one left at its start follows `new`.
    """
    before = vars(starting_settings(old))
    changed = {name: value for name, value in vars(settings).items() if value != before[name]}
    return replace(starting_settings(new), **changed)


def with_baseline(opened: Opened, candidates: Path) -> Opened:
    """Return `opened` compared with another model's `candidates`."""
    dataset, changes = opened.dataset, dict(opened.changes)
    if dataset is None or dataset.source is None:
        raise InputError("A scene cannot be compared with another model")
    b = changes["models"].b_alone if changes.get("models") else dataset
    try:
        changes["models"] = Models.load(replace(dataset.source, candidates=candidates), b)
    except AmbiguousInput as question:  # an answer in the window would be taken for B's
        raise InputError(question.cause, code=question.code, advice=question.advice) from question
    if missing := changes.get("missing"):
        changes["missing"] = missing.without_baseline()
    return replace(opened, dataset=changes["models"].b, changes=changes)


def _completes(found: Source, base: Source) -> bool:
    """Return whether `found` adds to `base`. A whole dataset or other image set does not."""
    whole_set = found.candidates and (found.truth or found.images)
    other_images = found.images and base.images and found.images.resolve() != base.images.resolve()
    return not (whole_set or other_images)
