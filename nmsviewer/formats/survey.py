"""What lies in a folder: sets of boxes, folders of photos and files of names."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nmsviewer.formats.files import (
    contents,
    is_names_file,
    is_photo,
    is_yaml,
    stem_of,
)
from nmsviewer.formats.names import read_names
from nmsviewer.formats.readers import glance
from nmsviewer.formats.readers.base import Glance
from nmsviewer.formats.sheet import Role
from nmsviewer.formats.sides import by_suffix, glance_at
from nmsviewer.model import InputError, task

_DEEPEST = 4
_MOST_FOLDERS = 2_000
FEW_FILES = 12
"""Up to this many are each looked at; more are taken to be alike."""
_ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "truth": re.compile(r"(gts?|(ground.?)?truths?)(?![a-z])"),
    "candidates": re.compile(r"(dets?|detections|preds?|predict(ions)?|candidates)(?![a-z])"),
}


@dataclass(frozen=True)
class Find:
    path: Path
    stems: frozenset[str] = frozenset()
    """Of its images, where it has a file for each."""


@dataclass
class Survey:
    boxes: dict[Role, list[Find]] = field(default_factory=lambda: {"candidates": [], "truth": []})
    photos: list[Find] = field(default_factory=list)
    names: list[Path] = field(default_factory=list)

    def add_folder(self, root: Path) -> None:
        waiting = [root]
        for done, folder in enumerate(waiting):
            task.report("Looking through folders", done, len(waiting))
            if done > _MOST_FOLDERS:
                raise InputError(f"{root} holds over {_MOST_FOLDERS:,} folders: open one of them")
            try:
                files, folders = contents(folder)
            except InputError:
                if folder == root:
                    raise
                continue  # a folder that is closed to us is no part of the data
            self._add_contents(folder, files)
            if len(folder.parts) - len(root.parts) < _DEEPEST:
                waiting += [folder / name for name in folders]

    def add_boxes(self, find: Find, seen: Glance) -> None:
        """A telling name decides the role; failing that, whether the boxes have scores."""
        path = find.path.absolute()
        above = path.parent.name if path.name == "labels" else ""  # runs/detect/predict/labels
        self.boxes[_role_in(path.name) or _role_in(above) or seen.role].append(find)

    def add_names(self, path: Path) -> None:
        with suppress(InputError):  # most YAML files are about something else
            read_names(path)
            self.names.append(path)

    def _add_contents(self, folder: Path, files: list[str]) -> None:
        if photos := list(filter(is_photo, files)):
            self.photos.append(Find(folder, frozenset(map(stem_of, photos))))
        per_image = [self._add_group(folder, group) for group in by_suffix(files)]
        for name in filter(is_names_file, files):
            # A list among the labels is read with them, and speaks for them alone.
            if not any(per_image) or is_yaml(name):
                self.add_names(folder / name)

    def _add_group(self, folder: Path, names: list[str]) -> bool:
        """Files of one suffix: a set each, or together one set with a file for each image."""
        whole = Find(folder, frozenset(stem_of(name.rpartition(".")[0]) for name in names))
        seen = glance_at(folder, names) if len(names) > FEW_FILES else None
        if not (seen and seen.one_image):
            found = {name: look for name in names if (look := glance(folder / name))}
            roles = {_role_in(name) or look.role for name, look in found.items()}
            if len(roles) != 1 or not all(look.one_image for look in found.values()):
                for name, look in found.items():
                    self.add_boxes(Find(folder / name), look)
                return False
            seen = next(iter(found.values()))
        self.add_boxes(whole, seen)
        return True


def _role_in(name: str) -> Role | None:
    """Only the first word tells: `helmet-detections` may well be a whole project."""
    return next((role for role, words in _ROLE_WORDS.items() if words.match(name.lower())), None)
