"""What a project holds that could not be loaded, kept so that saving the project loses nothing."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from nmsviewer.io.project import Against, Project
from nmsviewer.model import Classes, Settings, Source
from nmsviewer.model.source import PATH_FIELDS

BASELINE = "baseline"
"""The name of A's candidates in `Missing.paths`. The other names are fields of `Source`."""


@dataclass(frozen=True, eq=False)
class Missing:
    """The files of `project` that have gone, by the name of their part."""

    project: Project
    paths: dict[str, Path]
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
        """Return `edited` with what the project says of the classes that `classes` lacks."""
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
