"""From dropped files, or a folder, to the Source that they make up."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.data_yaml import label_file, split_images
from nmsviewer.io.common.raw_boxes import Role
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers import BOX_SUFFIXES, by_suffix, sniff, sniff_files
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.model import Advice, AmbiguousInput, InputError, Notice, Reading, Source
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task

_PARTS = ("candidates", "truth", "images", "names")
_MAX_READINGS, _MAX_OPTIONS = 24, 8
_MAX_DEPTH, _MAX_FOLDERS = 4, 2_000
_FEW_FILES = 12
"""Up to this many are each looked at; more are taken to be alike."""
_IMAGE_FOLDER = re.compile(r"image|img|photo|frame", re.IGNORECASE)
_EVENT_FOLDER = re.compile(r"\d+--\w")
"""WIDER FACE keeps one set of images, or of results, in a folder for each event: 0--Parade."""
_DATA_SUFFIXES = (
    *(".geojson", ".pkl", ".pickle", ".parquet", ".xlsx", ".xls"),
    *(".mat", ".h5", ".tfrecord", ".record", ".manifest", ".zip", ".gz"),
)
_ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "truth": re.compile(r"(gts?|(ground.?)?truths?)(?![a-z])"),
    "candidates": re.compile(r"(dets?|detections|preds?|predict(ions)?|candidates)(?![a-z])"),
}


class _Found(NamedTuple):
    """A file or a folder that holds one set of boxes or images."""

    path: Path
    stems: frozenset[str] = frozenset()
    """The stems of the set's images, where the set has a file for each image."""


def discover(paths: Sequence[Path], *, given: Source | None = None) -> Source:
    """Return the images, candidates, truth and names among `paths`, overridden by `given`.

    Where there are several sets of a kind, raises `AmbiguousInput` with a reading for each.
    """
    paths, given = [Path(path) for path in paths], given or Source()
    if not paths:
        raise InputError("There is nothing to open")
    with limits.reading(paths[0]):
        scan = _Scan(paths, given)
        choices = scan.pairings(given)
    if not choices[0].paths:
        cause = f"{join_first(paths)}: found no images, candidates or ground truth"
        if scan.passed_over:
            cause += f". No boxes were recognised in {_listed(scan.passed_over, paths[0])}"
        raise InputError(cause, code="nothing_found")
    sources = list(dict.fromkeys(source.updated(given) for source in choices))
    if len(sources) > 1:
        raise _ambiguous([_with_unread(s, scan.passed_over) for s in sources], paths)
    unchosen = [f.path for role, sets in scan.boxes.items() if not vars(given)[role] for f in sets]
    return _with_unread(sources[0], scan.passed_over + unchosen)


def _with_unread(source: Source, unread: Sequence[Path]) -> Source:
    """Return the source, having passed over those of `unread` that it does not open."""
    opened = {path.absolute() for path in source.paths}
    sets = {path.absolute() for path in (source.candidates, source.truth) if path}
    unread = [p for p in unread if p.absolute() not in opened and p.absolute().parent not in sets]
    return replace(source, passed_over=tuple(unread) or None)


def passed_over_notices(source: Source) -> list[Notice]:
    """Return a notice of what the search for a source passed over, and it still does not open."""
    if not (unread := _with_unread(source, source.passed_over or ()).passed_over):
        return []
    found = [path.absolute() for path in unread]
    root = _shared([path.absolute().parent for path in (*found, *source.paths)])
    text = f"Passed over {pluralize(len(found), 'path')}: {_listed(found, root)}."
    # With a role still empty, the file that was meant for it may be among them.
    return [Notice(text, not (source.candidates and source.truth), code="passed_over")]


def _shared(paths: Iterable[Path]) -> Path:
    """Return the longest start that paths have in common, which on two drives is empty."""
    return Path(*commonprefix([path.absolute().parts for path in paths]))  # noqa: RUF071


def _listed(found: Iterable[Path], start: Path) -> str:
    root = start if start.is_dir() else start.parent
    short = (path.relative_to(root) if path.is_relative_to(root) else path for path in found)
    return join_first(short, _MAX_OPTIONS)


def _ambiguous(sources: list[Source], paths: list[Path]) -> AmbiguousInput:
    choices = {part: sorted({getattr(s, part) for s in sources} - {None}) for part in _PARTS}
    differing = [part for part in _PARTS if len(choices[part]) > 1]
    # One part often settles the rest: a model its truth, or a truth its images.
    deciding = [part for part in differing if len(choices[part]) == len(sources)]
    what = f"there is more than one set to open ({len(sources):,} in all)"
    # Candidates that each have their own truth or images are sequences or splits, not models.
    if "candidates" in deciding and not {"truth", "images"} & set(deciding):
        sources = sorted(sources, key=lambda source: str(source.candidates))
        models = _listed(choices["candidates"], paths[0])
        what = f"it holds the candidates of more than one model ({models}): choose one"

    def reading(source: Source) -> Reading:
        own = {k: _listed(filter(None, [vars(source)[k]]), paths[0]) or "none" for k in differing}
        return Reading(", ".join(f"{part}: {path}" for part, path in own.items()), source)

    asked = deciding[:1] or differing
    first, *others = (Advice.one_of(part, choices[part][:_MAX_OPTIONS]) for part in asked)
    cause, readings = f"{join_first(paths)}: {what}", [*map(reading, sources[:_MAX_READINGS])]
    return AmbiguousInput(cause, readings, code="ambiguous_files", advice=sum(others, first))


class _Scan:
    """The sets of boxes, the images and the files of names among some paths."""

    def __init__(self, paths: list[Path], given: Source) -> None:
        self.decoder, self.names = files.Decoder(given.encoding), list[Path]()
        self.boxes: dict[Role, list[_Found]] = {"candidates": [], "truth": []}
        self.images, self.videos = list[_Found](), list[_Found]()
        self.passed_over: list[Path] = []
        """Files that could have held boxes, and folders that were not searched."""
        loose = []
        for path in paths:
            path.stat()
            if given.split and len(yamls := [*path.glob("*.y*ml")]) == 1:
                self._add_dataset(yamls[0], given.split)
            elif path.is_dir():
                self._add_folder(path)
            elif files.is_yaml(path.name) and len(paths) == 1:
                self._add_dataset(path, given.split)
            elif files.is_names_file(path.name):
                self.names.append(path)
            else:
                loose.append(path)
        if videos := [_Found(path) for path in loose if is_video(path.name)]:
            self.images, self.videos = [], videos  # a video that is given wins over other images
        self._add_files([path for path in loose if not is_video(path.name)])
        if len(paths) == 1:
            self._add_companions(paths[0])

    def _add_folder(self, root: Path) -> None:
        """Add what lies in `root` and a few levels below it."""
        for done, folder in enumerate(waiting := [root]):
            task.report("Looking through folders", done, len(waiting))
            if done > _MAX_FOLDERS:
                cause = f"{root} holds over {_MAX_FOLDERS:,} folders: open one of them"
                raise InputError(cause, code="limit")
            try:
                names, folders = files.contents(folder)
            except InputError:
                if folder == root:
                    raise
                self.passed_over.append(folder)
                continue
            self._add_contents(folder, names)
            is_deep = len(folder.parts) - len(root.parts) >= _MAX_DEPTH
            (self.passed_over if is_deep else waiting).extend(folder / name for name in folders)
        self.images = _events_joined(self.images, root)
        self.boxes = {role: _events_joined(sets, root) for role, sets in self.boxes.items()}

    def _add_contents(self, folder: Path, names: list[str]) -> None:
        if images := list(filter(files.is_image, names)):
            self.images.append(_whole(folder, images))
        self.videos += [_Found(folder / name) for name in names if is_video(name)]
        unread = (n for n in names if files.is_kept_file(n) or files.suffix_of(n) in _DATA_SUFFIXES)
        self.passed_over += [folder / name for name in unread]
        sets = [one for group in by_suffix(folder, names) for one in self._add_group(folder, group)]
        for name in filter(files.is_names_file, names):
            # A list among the labels is read with them, and speaks for them alone.
            if files.is_yaml(name) or not any(item.stems for item in sets):
                self._add_names(folder / name)

    def _add_group(self, folder: Path, names: list[str], may_join: bool = True) -> list[_Found]:
        """Add and return the sets in files of one suffix: one in all, if each is of one image."""
        some = sniff_files(folder, names, self.decoder) if len(names) > _FEW_FILES else None
        looked_at = () if some and some.one_image else names
        found = {name: hint for name in looked_at if (hint := sniff(folder / name, self.decoder))}
        roles = {_role_in(name) or hint.role for name, hint in found.items()}
        if may_join and len(roles) == 1 and all(hint.one_image for hint in found.values()):
            some = next(iter(found.values()))
        if some and some.one_image:
            sets = {_whole(folder, names): some}
        else:
            sets = {_Found(folder / name): hint for name, hint in found.items()}
            self.passed_over += [folder / name for name in names if name not in found]
        for item, hint in sets.items():
            # A telling name decides a set's role, or else whether it has scores.
            path = item.path.absolute()
            above = path.parent.name if path.name == "labels" else ""  # runs/detect/predict/labels
            self.boxes[_role_in(path.name) or _role_in(above) or hint.role].append(item)
        return list(sets)

    def _add_names(self, path: Path) -> None:
        with suppress(InputError):  # most YAML files are about something else
            read_names(path, self.decoder)
            self.names.append(path)

    def _add_dataset(self, path: Path, split_name: str | None) -> None:
        """Add a data.yaml's split and any candidates near it. With no split, add its folder."""
        self._add_folder(path.parent)
        try:
            images = split_images(path, self.decoder, split_name).values()
        except InputError:
            if split_name or not (self.images or any(self.boxes.values())):
                raise
            self.names = [path]
            return
        self.names, self.passed_over = [], []  # the file says what belongs to the dataset
        self._add_names(path)
        self.images = [_Found(path, frozenset(image.stem for image in images))]
        is_labelled = any(label_file(image).is_file() for image in images)
        self.boxes["truth"] = [*self.images] if is_labelled else []

    def _add_files(self, paths: list[Path]) -> None:
        """Add files that were given one by one. Several of one image each mean their folder."""
        groups: dict[tuple[Path, str], list[str]] = {}
        for path in paths:
            kind = "image" if files.is_image(path.name) else files.suffix_of(path.name)
            groups.setdefault((path.parent, kind), []).append(path.name)
        for (folder, kind), names in groups.items():
            whole = _whole(folder, names) if len(names) > 1 else _Found(folder / names[0])
            if kind == "image":
                self.images.append(whole)
            elif not self._add_group(folder, names, may_join=len(names) > 1):
                self.boxes["candidates"].append(whole)  # for the reader to say what is wrong

    def _add_companions(self, path: Path) -> None:
        """Add what usually goes with one path: an image's boxes, or labels' images and names."""
        for suffix in BOX_SUFFIXES if files.is_image(path.name) and path.is_file() else ():
            if (beside := path.with_suffix(suffix)).is_file() and sniff(beside, self.decoder):
                self._add_group(path.parent, [beside.name], may_join=False)
        labels = (path if path.is_dir() else path.parent).absolute()
        for depth, folder in enumerate((labels, labels.parent)):
            twin = folder.parent / "images" / (labels.name if depth else "")
            if folder.name.startswith("labels") and twin.is_dir() and not self.images:
                self.images.append(_Found(twin))
        if path.is_file() and not self.images:
            images = (path.with_suffix(suffix) for suffix in files.IMAGE_SUFFIXES)
            self.images += [_Found(image) for image in images if image.is_file()][:1]
        # Only inside a YOLO dataset is a data.yaml further up sure to be about these labels.
        if not self.names and any("labels" in item.path.parts for item in self.boxes["truth"]):
            for folder in labels.parents[:2]:
                for name in filter(files.is_yaml, files.contents(folder)[0]):
                    self._add_names(folder / name)

    def pairings(self, given: Source) -> list[Source]:
        """Return all candidates with each truth, images and names that fit, likeliest first."""
        lists = {tuple(read_names(path, self.decoder).items()): path for path in self.names[::-1]}
        candidates, truths = self.boxes["candidates"], self.boxes["truth"]

        def choices(path: Path | None, items: list[_Found]) -> list[list[_Found]]:
            return [[_Found(path)]] if path else [[item] for item in items] or [[]]

        pairs = [
            (det, gt)
            for det in choices(given.candidates, candidates)
            for gt in choices(given.truth, _truths_for(det, truths, candidates))
        ]
        pairs.sort(key=lambda pair: len(_words(pair[0]) ^ _words(pair[1])))
        return [
            Source(candidates=_path(det), truth=_path(gt), images=_path(images), names=names)
            for det, gt in pairs
            for images in choices(given.images, self._pixels_for(det + gt))
            for names in list[Path | None](lists.values()) or [None]
        ]

    def _pixels_for(self, boxes: list[_Found]) -> list[_Found]:
        """Return the images of these boxes or, if they can be of frames and have none, videos."""
        if len(self.images) > 1 and not boxes:  # with no boxes to choose by, all are one set
            return [_Found(_shared(item.path for item in self.images))]
        rivals = self.boxes["candidates"] + self.boxes["truth"]
        stems, words = _stems(boxes), _words(boxes)
        images = _best(self.images, lambda item: not stems.isdisjoint(item.stems))
        # A detector's output folder holds copies of the images, with boxes drawn on them.
        images = _best(images, lambda item: any(map(_IMAGE_FOLDER.search, item.path.parts[-2:])))
        images = _best(_partners(images, boxes, rivals), lambda f: f.path.name.lower() in words)
        # A few stills beside a video are not the frames that the boxes are of.
        are_stills = all(map(str.isdecimal, stems)) and 2 * len(stems & _stems(images)) < len(stems)
        are_frames = self.videos and all(stem[-1:].isdecimal() for stem in stems)
        if are_frames and (are_stills or not images):
            return _best(_partners(self.videos, boxes, rivals), lambda f: _words([f]) <= words)
        return images


def _whole(folder: Path, names: list[str]) -> _Found:
    """Return a folder as the set of some of its files, which are one for each image."""
    return _Found(folder, frozenset(files.stem_of(name.rpartition(".")[0]) for name in names))


def _events_joined(items: list[_Found], root: Path) -> list[_Found]:
    """Return the sets, with the folders of events below `root` as the folder that holds them."""
    stems: dict[Path, frozenset[str]] = {}
    for item in items:
        is_event = item.stems and root in item.path.parents and _EVENT_FOLDER.match(item.path.name)
        path = item.path.parent if is_event else item.path
        stems[path] = stems.get(path, frozenset()) | item.stems
    return [_Found(*item) for item in stems.items()]


def _role_in(name: str) -> Role | None:
    """Return the role that a name starts with: `gt-small` has one, `helmet-detections` none."""
    return next((role for role, words in _ROLE_WORDS.items() if words.match(name.lower())), None)


def _path(chosen: list[_Found]) -> Path | None:
    return chosen[0].path if chosen else None


def _words(items: list[_Found]) -> set[str]:
    return {word for item in items for word in re.findall(r"[a-z0-9]+", item.path.stem.lower())}


def _stems(items: list[_Found]) -> frozenset[str]:
    return frozenset[str]().union(*(item.stems for item in items))


def _best(items: list[_Found], merit: Callable[[_Found], int]) -> list[_Found]:
    top = max(map(merit, items), default=0)
    return [item for item in items if merit(item) == top]


def _truths_for(chosen: list[_Found], truths: list[_Found], rivals: list[_Found]) -> list[_Found]:
    """Return the `chosen` candidates' partners among `truths`, narrowed by the words in names.

    Of gt and gt-small, the second goes with model-small, and the first with other models.
    """
    if len(truths := _partners(truths, chosen, rivals)) < 2 or not chosen:
        return truths
    telling = _words(truths) - set.intersection(*(_words([truth]) for truth in truths))
    if own := _words(chosen) & telling:
        return _best(truths, lambda truth: len(own & _words([truth])))
    return _best(truths, lambda truth: _words([truth]).isdisjoint(_words(rivals) & telling))


def _partners(items: list[_Found], boxes: list[_Found], rivals: list[_Found]) -> list[_Found]:
    """Return the items of the same images as `boxes` and, of these, the closest in the tree."""

    def closeness(item: _Found, others: list[_Found] = boxes) -> int:
        """Return the depth of the deepest folder that holds both the item and one of `others`."""
        own, paths = item.path.absolute(), (other.path.absolute() for other in others)
        ways = ([own] if own == path else [own.parent, path.parent] for path in paths)
        return max((len(_shared(way).parts) for way in ways), default=0)

    stems = _stems(boxes)
    items = _best(items, lambda item: not (stems and item.stems and stems.isdisjoint(item.stems)))
    # What lies beside another sequence's boxes is theirs, though frames are named alike.
    if any(item in rivals for item in boxes):
        items = [f for f in items if stems & f.stems or closeness(f) >= closeness(f, rivals)]
    return _best(items, closeness)
