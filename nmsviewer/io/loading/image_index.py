"""Matching images by name or id, among the image files, the truth and the candidates."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.data_yaml import is_data_yaml
from nmsviewer.io.common.files import Decoder, stem_of
from nmsviewer.io.common.images import list_images, size_of_file, size_on_disk
from nmsviewer.io.common.raw_boxes import ImageRef, Role, distinct, tidy_name
from nmsviewer.io.common.video import is_video_file, open_video
from nmsviewer.model import Array, ImageInfo, InputError, Notice
from nmsviewer.model.geometry import Size
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task

_ADDED_BY_TOOLS = re.compile(r"^[0-9a-f]{8}-(?=.)|_(jpe?g|png|webp|bmp)\.rf\.\w{16,}$", re.I)
"""Label Studio's prefix, and Roboflow's suffix."""
_FRAME_STEM = re.compile(r"(?:\D*|.*[_-])(\d{1,18})")
_TILE_PLACE = re.compile(r"[_-]+[a-z]?\d[\d.]*$")
CLEARLY_BETTER = 1.1
"""By so many times the boxes must fit better, for a pairing to replace the usual one."""


@dataclass(eq=False)
class ImageRecord:
    """All that is known about one image."""

    name: str | None = None
    id: int | str | None = None
    size: Size | None = None
    path: Path | None = None
    alias: str | None = None
    roles: set[Role] = field(default_factory=set)
    frame: int | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.name or self.id)

    def info(self, id: int | str, default_size: Size | None) -> ImageInfo:
        """Return the image as a dataset has it."""
        size = self.size or (None if self.path else default_size)
        return ImageInfo(str(self), id, self.path, size, frame=self.frame, tags=self.tags)

    def learn(self, ref: ImageRef, role: Role) -> None:
        """Fill in what is not yet known from a reference to this image in the boxes of `role`."""
        self.name, self.alias = self.name or ref.name, self.alias or ref.alias
        self.size, self.path = self.size or ref.size, self.path or ref.image_path
        self.id = ref.id if self.id is None else self.id
        self.frame = ref.frame if self.frame is None else self.frame
        self.tags = dict(ref.tags) | self.tags
        self.roles.add(role)


_Image = ImageRef | ImageRecord


def _path_of(image: _Image) -> str:
    return tidy_name(image.name or str(image.id)).replace("\\", "/")


def _tails(image: _Image) -> Iterator[str]:
    """Yield 'a/b.jpg', 'a/b', 'b.jpg' and 'b' for the first of these: the surest match first."""
    tail = _path_of(image)
    while tail:
        yield from dict.fromkeys((tail, stem_of(tail)))
        tail = tail.partition("/")[2]


def file_stem(image: _Image) -> str:
    """Return an image's name without its folders and its suffix."""
    return stem_of(_path_of(image).rpartition("/")[2])


def _folder(image: _Image) -> str:
    return _path_of(image).rpartition("/")[0].rpartition("/")[2].casefold() if image.name else ""


def as_number(stem: str) -> int | str:
    """Return a stem as an integer if it is one."""
    return int(stem) if stem.isdecimal() and len(stem) < 19 else stem


def _ids(image: _Image) -> list[Hashable]:
    return [] if image.id is None else [str(image.id), as_number(str(image.id))]


def frame_of(image: _Image) -> int | None:
    """Return the frame that an image would be: 000012, frame12 and clip_12 are frame 12."""
    if image.frame is not None:
        return image.frame
    return int(found[1]) if (found := _FRAME_STEM.fullmatch(file_stem(image))) else None


def _tiled_stems(ref: ImageRef) -> Iterator[str]:
    """Yield the stems of which this could be a tile: 'a' and 'a_0' for 'a_0_512_0'."""
    stem = _TILE_PLACE.sub("", file_stem(ref)[-200:])
    while (shorter := _TILE_PLACE.sub("", stem)) != stem:
        yield (stem := shorter)


class _Rule(NamedTuple):
    """A way to match: a ref goes to the record that has the first of its keys that any has."""

    by: str
    keys: Callable[[_Image], Iterable[Hashable]]
    record_keys: Callable[[_Image], Iterable[Hashable]] | None = None
    """Where these differ from a ref's."""


_NAME = _Rule("name", _tails)
_CASELESS = _Rule("name, ignoring case", lambda image: map(str.casefold, _tails(image)))
_LOOSE = _Rule(  # as Ultralytics flattens folders
    "name, with _ for the / after a folder",
    lambda image: (tail.casefold().replace("/", "_") for tail in _tails(image)),
)
_ALIAS = _Rule(
    "the names inside their files",
    lambda image: _tails(ImageRef(image.alias) if image.alias else image),
)
_RENAMED = _Rule(
    "name, without what a labelling tool added",
    lambda image: [_ADDED_BY_TOOLS.sub("", file_stem(image)).replace(" ", "_")],
)
_NUMBER = _Rule("the number that is their name", lambda image: map(as_number, _tails(image)))
_ID = _Rule(
    "COCO id",
    lambda ref: _ids(ref) or [key for tail in _tails(ref) for key in (tail, as_number(tail))],
    _ids,
)
_DIGITS = _Rule(  # COCO_val2014_000000000042.jpg is image 42
    "the number that ends their name",
    _NUMBER.keys,
    lambda record: map(int, re.findall(r"\d{1,18}$", file_stem(record))),
)
_FRAME = _Rule("frame number", lambda image: {frame_of(image)} - {None})
_FOR_NAMES = (_NAME, _CASELESS, _LOOSE, _ALIAS, _RENAMED, _NUMBER, _ID)


def _without_repeats(refs: Sequence[ImageRef]) -> tuple[list[ImageRef], Array]:
    """Return one ref for each image, and the position among those of each of `refs`."""
    keys = [(ref.name and _path_of(ref), ref.id) for ref in refs]
    return list(dict(zip(keys, refs, strict=True)).values()), distinct(keys)[1]


class ImageIndex:
    """The known images: the image files, then the truth's images, then the candidates'."""

    def __init__(
        self,
        path: Path | None,
        default_size: Size | None,
        decoder: Decoder,
        split: str | None = None,
    ) -> None:
        """Start from a folder of images, one image, a video, a data.yaml, or nothing."""
        self.default_size = default_size
        self.split = (split or "val") if is_data_yaml(path) else None
        """The split, if a data.yaml chooses the images, so that no others count."""
        self.video = path is not None and is_video_file(path)
        self.single = path is not None and not (path.is_dir() or self.split or self.video)
        self.notices = list(open_video(path).notices) if path and self.video else []
        self.frame_rate = open_video(path).rate if path and self.video else None
        size = size_of_file(path) if path and self.single else None
        self.records = [
            ImageRecord(info.name, size=size, path=info.path, frame=info.frame)
            for info in (list_images(path, decoder, split) if path else ())
        ]
        self.has_frames = self.video
        """Whether the known images are said to be frames, and do not only end in numbers."""
        self.first_frame = 1 if self.video else None
        """The number of the first frame, where a video or the side that came first tells it."""
        self._indexes: dict[_Rule, dict[Hashable, int]] = {}

    def add(self, refs: Sequence[ImageRef], role: Role, fit: Callable[[Array], float]) -> Array:
        """Return the position in `records` of each of `refs`, adding those that match none.

        Where the candidates can be paired with the truth in two ways, `fit` rates the positions of
        each, with -1 for no match.
        """
        unique, among = _without_repeats(refs)
        rule, matches = self._match(unique)
        if rival := self._rival_pairing(unique, matches):
            if fit(rival[1][among]) > CLEARLY_BETTER * fit(matches[among]):
                rule, matches = rival
            elif not self.video:
                rule = _ID.by if rival[0] == _NUMBER.by else _NUMBER.by
        if rule:
            heading = f"{role} matched to images by {rule}" if rival else ""
            text = f"The images of the {role} are matched by {rule}."
            self.notices.append(Notice(text, code="image_matching", heading=heading))
        lost = np.flatnonzero(matches < 0)
        if self.records and len(lost):
            self._check_unmatched([unique[k] for k in lost], len(lost) == len(matches), role)
        matches[lost] = len(self.records) + np.arange(len(lost))
        self.records += [ImageRecord() for _ in lost]
        for ref, match in zip(unique, matches.tolist(), strict=True):
            self.records[match].learn(ref, role)
        self._indexes.clear()
        self.has_frames |= any(ref.frame is not None for ref in unique)
        return matches.take(among)

    def places(self, refs: Sequence[ImageRef]) -> Array:
        """Return the position in `records` of each of `refs`, or -1. Nothing is added."""
        unique, among = _without_repeats(refs)
        return self._match(unique)[1].take(among)

    def at(self, places: Array) -> set[ImageRecord]:
        """Return the records at some positions."""
        return {self.records[place] for place in np.unique(places).tolist()}

    def has_name(self, ref: ImageRef) -> bool:
        """Return whether an image has the very name of `ref`, with or without its suffix."""
        return bool(self._apply(_NAME, [ref])[0] >= 0)

    def find(self, ref: ImageRef) -> ImageRecord | None:
        """Return the image that `ref` matches, if any."""
        return self.records[k] if (k := self._match([ref])[1][0]) >= 0 else None

    def size(self, record: ImageRecord | None) -> Size | None:
        """Return an image's width and height, opening its file if no file of boxes gave them."""
        if record and record.size is None:
            record.size = size_on_disk(record.path)
        return (record and record.size) or self.default_size

    def size_of(self, ref: ImageRef) -> Size | None:
        """Return the width and height of the image that `ref` stands for, if they can be known."""
        return ref.size or self.size(self.find(ref))

    def sizes(self, records: Sequence[ImageRecord]) -> Array:
        """Return the N x 2 sizes of many images, NaN where unknown, and report the progress."""
        sizes = np.full((len(records), 2), np.nan)
        for done, record in enumerate(records):
            task.report("Measuring images", done, len(records))
            sizes[done] = self.size(record) or np.nan
        return sizes

    def _rival_pairing(self, refs: list[ImageRef], matches: Array) -> tuple[str, Array] | None:
        """Return another rule and its matches, if bare numbers fit it as well, but otherwise."""
        are_bare = all(_path_of(ref).isdecimal() and not (ref.name and ref.id) for ref in refs)
        if not are_bare or all(record.id is None for record in self.records):
            return None
        rule = _NUMBER if (matches == self._apply(_ID, refs)).all() else _ID
        other = self._apply(rule, refs)
        differ = ((matches != other) & (matches >= 0) & (other >= 0)).any()
        return (rule.by, other) if differ and (other < 0).sum() <= (matches < 0).sum() else None

    def _check_unmatched(self, refs: list[ImageRef], are_all: bool, role: Role) -> None:
        """Say why images match none: their stem is that of several, or they are tiles."""
        index = self._index(_NAME)
        if shared := [ref for ref in refs if index.get(file_stem(ref)) == -1]:
            text = (
                f"Of the {role}, {pluralize(len(shared), 'image')} could be any of several with "
                f"one stem ({join_first(map(_path_of, shared))}). Name each with its folder and "
                "its suffix, as in left/a.png.txt."
            )
            labelled = {file_stem(record) for record in self.records if record.roles}
            if not labelled.isdisjoint(map(file_stem, shared)):
                raise InputError(text, code="shared_stem")
            self.notices.append(Notice(text, warning=True, code="shared_stem"))
        if tiles := [ref for ref in refs if any(stem in index for stem in _tiled_stems(ref))]:
            text = (
                f"The {role} look like tiles of the images ({join_first(map(file_stem, tiles))}). "
                "Move each box by its tile's corner, and save one file for each whole image."
            )
            if are_all and len(tiles) == len(refs):
                raise InputError(f"{tiles[0].file}: {text}", code="tile_files")
            self.notices.append(Notice(text, warning=True, code="tile_files"))

    def _match(self, refs: list[ImageRef]) -> tuple[str | None, Array]:
        """Match all of `refs` by one rule, so that a stray number cannot pair the wrong images.

        Returns the rule's description, if it is not the expected one, and each ref's record.
        """
        named = any(ref.name for ref in refs)
        rules: tuple[_Rule, ...] = _FOR_NAMES if named else (_ID, _NUMBER)
        if self.video:  # bare ids are frames, unless a truth has given the frames other ids
            rules = (_FRAME, _ID) if named else (_ID, _FRAME)
        elif self.has_frames or (refs and refs[0].frame is not None):
            rules = (*rules, _FRAME)
        best, chosen = np.full(len(refs), -1, np.int32), rules[0]
        for rule in (*rules, _DIGITS) if self.records else ():
            # Names decide if any agree. Bare numbers may be ids or names, whichever fit more.
            is_decided = named and rule not in (_CASELESS, _LOOSE) and (best >= 0).any()
            if (best >= 0).all() or is_decided:
                break
            matches = self._apply(rule, refs)
            if (matches < 0).sum() < (best < 0).sum():
                best, chosen = matches, rule
        if best.tolist() == [-1] and refs[0].alone and (self.single or len(self.records) == 1):
            rule_text = f"there being one of each ({refs[0].name}, {self.records[0]})"
            return rule_text, np.zeros_like(best)
        return None if chosen is rules[0] else chosen.by, best

    def _apply(self, rule: _Rule, refs: list[ImageRef]) -> Array:
        index = self._index(rule)
        keys = [next((key for key in rule.keys(ref) if key in index), None) for ref in refs]
        found = [index.get(key, -1) for key in keys]
        folders = {
            k: (own, _folder(self.records[found[k]]))
            for k, own in enumerate(map(_folder, refs))
            if own and found[k] >= 0
        }
        # Where folders agree for some images, another folder means another image.
        if any(own == other for own, other in folders.values()):
            for k in (k for k, (own, other) in folders.items() if other not in ("", own)):
                found[k] = -1
        # Where 'a/1' and 'b/1' claim one image the surer match wins, and in a tie neither does.
        # More folders make a match surer, then a suffix. A mere number is the least sure.
        sureness = ((k.count("/"), len(k)) if isinstance(k, str) else (0, 0) for k in keys)
        claims = list(zip(found, sureness, strict=True))
        winners, rivals = dict(sorted(claims)), Counter(claims)
        won = [k if winners[k] == fit and rivals[k, fit] == 1 else -1 for k, fit in claims]
        return np.array(won, np.int32)

    def _index(self, rule: _Rule) -> dict[Hashable, int]:
        """Map each key to its record, or to -1 if several share it.

        The truth's images come before mere files, and a whole name before the end of another.
        """
        if rule not in self._indexes:
            ranks: list[dict[Hashable, int]] = [{}, {}, {}, {}]
            for position, record in enumerate(self.records):
                whole = (name := _path_of(record)), stem_of(name)
                for key in (rule.record_keys or rule.keys)(record):
                    index = ranks[2 * bool(record.roles) + (key in whole)]
                    index[key] = position if index.get(key, position) == position else -1
            self._indexes[rule] = ranks[0] | ranks[1] | ranks[2] | ranks[3]
        return self._indexes[rule]
