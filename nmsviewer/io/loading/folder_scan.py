"""Finding sets of boxes, images and names in a folder, and which of them go together."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nmsviewer.io.common.files import (
    Decoder,
    contents,
    is_image,
    is_kept_file,
    is_names_file,
    is_yaml,
    stem_of,
    suffix_of,
)
from nmsviewer.io.common.raw_boxes import Role
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers import BOX_SUFFIXES, by_suffix, sniff, sniff_files
from nmsviewer.io.readers.base import Sniffed
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.model import InputError, Source
from nmsviewer.runtime import task

_IMAGE_FOLDER = re.compile(r"image|img|photo|frame", re.IGNORECASE)
_EVENT_FOLDER = re.compile(r"\d+--\w")
"""WIDER FACE keeps one set of images, or of results, in a folder for each event: 0--Parade."""
_DATA_SUFFIXES = (
    *(".jsonl", ".ndjson", ".odgt", ".geojson", ".pkl", ".pickle", ".parquet", ".xlsx", ".xls"),
    *(".mat", ".h5", ".tfrecord", ".record", ".manifest", ".zip", ".gz"),
)
_MAX_DEPTH = 4
_MAX_FOLDERS = 2_000
FEW_FILES = 12
"""Up to this many are each looked at; more are taken to be alike."""
_ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "truth": re.compile(r"(gts?|(ground.?)?truths?)(?![a-z])"),
    "candidates": re.compile(r"(dets?|detections|preds?|predict(ions)?|candidates)(?![a-z])"),
}


@dataclass(frozen=True)
class FoundPath:
    """A file or a folder that holds one set of boxes or images."""

    path: Path
    stems: frozenset[str] = frozenset()
    """The stems of the set's images, where the set has a file for each image."""


@dataclass
class FolderScan:
    """The sets of boxes, the images and the files of names found so far."""

    decoder: Decoder
    boxes: dict[Role, list[FoundPath]] = field(
        default_factory=lambda: {"candidates": [], "truth": []}
    )
    images: list[FoundPath] = field(default_factory=list)
    videos: list[FoundPath] = field(default_factory=list)
    """The videos, which stand in where no images are found for the boxes."""
    names: list[Path] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    """Files that could have held boxes, and folders that were not searched."""

    def add_folder(self, root: Path) -> None:
        """Add what lies in `root` and a few levels below it."""
        waiting = [root]
        for done, folder in enumerate(waiting):
            task.report("Looking through folders", done, len(waiting))
            if done > _MAX_FOLDERS:
                cause = f"{root} holds over {_MAX_FOLDERS:,} folders: open one of them"
                raise InputError(cause, code="limit")
            try:
                files, folders = contents(folder)
            except InputError:
                if folder == root:
                    raise
                self.passed_over.append(folder)
                continue
            self._add_contents(folder, files)
            if len(folder.parts) - len(root.parts) < _MAX_DEPTH:
                waiting += [folder / name for name in folders]
            else:
                self.passed_over += [folder / name for name in folders]
        self.images = _events_joined(self.images, root)
        self.boxes = {role: _events_joined(sets, root) for role, sets in self.boxes.items()}

    def add_boxes(self, item: FoundPath, sniffed: Sniffed) -> None:
        """Add a set of boxes. A telling name decides its role, or else whether it has scores."""
        path = item.path.absolute()
        above = path.parent.name if path.name == "labels" else ""  # runs/detect/predict/labels
        self.boxes[_role_in(path.name) or _role_in(above) or sniffed.role].append(item)

    def add_names(self, path: Path) -> None:
        """Add a file if it lists class names."""
        with suppress(InputError):  # most YAML files are about something else
            read_names(path, self.decoder)
            self.names.append(path)

    def _add_contents(self, folder: Path, files: list[str]) -> None:
        if images := list(filter(is_image, files)):
            self.images.append(FoundPath(folder, frozenset(map(stem_of, images))))
        self.videos += [FoundPath(folder / name) for name in files if is_video(name)]
        self.passed_over += [folder / name for name in files if _is_unread_data(name)]
        per_image = [self._add_group(folder, group) for group in by_suffix(files)]
        for name in filter(is_names_file, files):
            # A list among the labels is read with them, and speaks for them alone.
            if not any(per_image) or is_yaml(name):
                self.add_names(folder / name)

    def _add_group(self, folder: Path, names: list[str]) -> bool:
        """Add files of one suffix. Return whether they are one set, with a file for each image."""
        whole = FoundPath(folder, frozenset(stem_of(name.rpartition(".")[0]) for name in names))
        sniffed = sniff_files(folder, names, self.decoder) if len(names) > FEW_FILES else None
        if not (sniffed and sniffed.one_image):
            found = {name: hint for name in names if (hint := sniff(folder / name, self.decoder))}
            roles = {_role_in(name) or hint.role for name, hint in found.items()}
            if len(roles) != 1 or not all(hint.one_image for hint in found.values()):
                for name, hint in found.items():
                    self.add_boxes(FoundPath(folder / name), hint)
                self.passed_over += [folder / name for name in names if name not in found]
                return False
            sniffed = next(iter(found.values()))
        self.add_boxes(whole, sniffed)
        return True


def _events_joined(items: list[FoundPath], root: Path) -> list[FoundPath]:
    """Return the sets, with the folders of events below `root` as the folder that holds them."""
    stems: dict[Path, frozenset[str]] = {}
    for item in items:
        is_event = item.stems and root in item.path.parents and _EVENT_FOLDER.match(item.path.name)
        path = item.path.parent if is_event else item.path
        stems[path] = stems.get(path, frozenset()) | item.stems
    return [FoundPath(*item) for item in stems.items()]


def _is_unread_data(name: str) -> bool:
    suffix = suffix_of(name)
    return is_kept_file(name) or (suffix in _DATA_SUFFIXES and suffix not in BOX_SUFFIXES)


def _role_in(name: str) -> Role | None:
    """Return the role that a name starts with: `gt-small` has one, `helmet-detections` none."""
    return next((role for role, words in _ROLE_WORDS.items() if words.match(name.lower())), None)


def pairings(scan: FolderScan, given: Source) -> list[Source]:
    """Return each set of candidates with each truth, images and names that fit, likeliest first."""
    candidates, truths = scan.boxes["candidates"], scan.boxes["truth"]
    distinct = {
        tuple(read_names(path, scan.decoder).items()): path for path in reversed(scan.names)
    }
    name_files: list[Path | None] = list(distinct.values())

    def choices(path: Path | None, items: list[FoundPath]) -> Sequence[FoundPath | None]:
        return [FoundPath(path)] if path else items or [None]

    pairs = [
        (det, gt)
        for det in choices(given.candidates, candidates)
        for gt in choices(
            given.truth, _namesakes(_partners(truths, [det], candidates), det, candidates)
        )
    ]
    pairs.sort(key=lambda pair: len(_words(pair[0]) ^ _words(pair[1])))
    return [
        Source(candidates=_path(det), truth=_path(gt), images=_path(images), names=names)
        for det, gt in pairs
        for images in choices(given.images, _pixels_for(scan, (det, gt)))
        for names in name_files or [None]
    ]


def _path(item: FoundPath | None) -> Path | None:
    return item.path if item else None


def _words(item: FoundPath | None) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", item.path.stem.lower())) if item else set()


def _namesakes(
    truths: list[FoundPath], chosen: FoundPath | None, rivals: list[FoundPath]
) -> list[FoundPath]:
    """Return the truths that go with the `chosen` candidates by the words in their names.

    Of gt and gt-small, the second goes with model-small, and the first with other models.
    """
    if not chosen or len(truths) < 2:
        return truths
    telling = set[str]().union(*map(_words, truths)) - set.intersection(*map(_words, truths))
    own = _words(chosen) & telling
    theirs = set[str]().union(*map(_words, rivals)) & telling - own
    if any(own & _words(truth) for truth in truths):
        return _best(truths, lambda truth: len(own & _words(truth)))
    return _best(truths, lambda truth: theirs.isdisjoint(_words(truth)))


def _best(items: list[FoundPath], merit: Callable[[FoundPath], int]) -> list[FoundPath]:
    top = max(map(merit, items), default=0)
    return [item for item in items if merit(item) == top]


def _closeness(one: FoundPath, other: FoundPath) -> int:
    """Return the depth of the deepest folder that holds both."""
    paths = one.path.absolute().parts, other.path.absolute().parts
    differing = (depth for depth, (a, b) in enumerate(zip(*paths, strict=False)) if a != b)
    return next(differing, min(map(len, paths)) - (paths[0] != paths[1]))


def _partners(
    items: list[FoundPath], chosen: Sequence[FoundPath | None], rivals: list[FoundPath]
) -> list[FoundPath]:
    """Return the items of the same images as `chosen` and, of these, the closest in the tree."""
    boxes = [item for item in chosen if item]
    if not boxes:
        return items
    stems = frozenset[str]().union(*(item.stems for item in boxes))

    def closeness(item: FoundPath, others: list[FoundPath] = boxes) -> int:
        return max((_closeness(item, other) for other in others), default=0)

    items = _best(items, lambda item: not (stems and item.stems and stems.isdisjoint(item.stems)))
    # What lies beside another sequence's boxes is theirs, though frames are named alike.
    if any(item in rivals for item in boxes):
        items = [f for f in items if stems & f.stems or closeness(f) >= closeness(f, rivals)]
    return _best(items, closeness)


def _pixels_for(scan: FolderScan, boxes: Sequence[FoundPath | None]) -> list[FoundPath]:
    """Return the images of these boxes or, if they can be of frames and have none, their videos."""
    rivals = scan.boxes["candidates"] + scan.boxes["truth"]
    images = _images_for(scan.images, boxes, rivals)
    stems = frozenset[str]().union(*(item.stems for item in boxes if item))
    if not scan.videos or not all(stem[-1:].isdecimal() for stem in stems):
        return images
    pictured = frozenset[str]().union(*(item.stems for item in images))
    # A few stills beside a video are not the frames that the boxes are of.
    if images and not (all(map(str.isdecimal, stems)) and 2 * len(stems & pictured) < len(stems)):
        return images
    words = {word for item in boxes for word in _words(item)}
    return _best(_partners(scan.videos, boxes, rivals), lambda video: _words(video) <= words)


def _images_for(
    items: list[FoundPath], boxes: Sequence[FoundPath | None], rivals: list[FoundPath]
) -> list[FoundPath]:
    if len(items) > 1 and not any(boxes):  # with no boxes to choose by, all are one set
        return [FoundPath(Path(os.path.commonpath([item.path.absolute() for item in items])))]
    stems = frozenset[str]().union(*(item.stems for item in boxes if item))
    items = _best(items, lambda item: not stems.isdisjoint(item.stems))
    # A detector's output folder holds copies of the images, with boxes drawn on them.
    items = _best(items, lambda item: bool(_IMAGE_FOLDER.search("/".join(item.path.parts[-2:]))))
    words = {word for item in boxes for word in _words(item)}
    return _best(_partners(items, boxes, rivals), lambda item: item.path.name.lower() in words)
