"""Matching images by name or id, among the image files, the truth and the candidates."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from nmsviewer.io.common.data_yaml import is_data_yaml
from nmsviewer.io.common.files import Decoder, stem_of
from nmsviewer.io.common.images import list_images, size_of_file
from nmsviewer.io.common.raw_boxes import ImageRef, Role, distinct, tidy_name
from nmsviewer.io.common.video import is_video_file, open_video
from nmsviewer.model import Array, InputError, Notice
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

    def learn(self, ref: ImageRef, role: Role) -> None:
        """Fill in what is not yet known from a reference to this image in the boxes of `role`."""
        self.name, self.alias = self.name or ref.name, self.alias or ref.alias
        self.size, self.path = self.size or ref.size, self.path or ref.image_path
        self.id = ref.id if self.id is None else self.id
        self.frame = ref.frame if self.frame is None else self.frame
        self.tags = dict(ref.tags) | self.tags
        self.roles.add(role)


def _path_of(image: ImageRef | ImageRecord) -> str:
    return tidy_name(image.name or str(image.id)).replace("\\", "/")


def _tails(image: ImageRef | ImageRecord) -> Iterator[str]:
    """Yield 'a/b.jpg', 'a/b', 'b.jpg' and 'b' for the first of these: the surest match first."""
    tail = _path_of(image)
    while tail:
        yield tail
        if (stem := stem_of(tail)) != tail:
            yield stem
        tail = tail.partition("/")[2]


def _stem(image: ImageRef | ImageRecord) -> str:
    return stem_of(_path_of(image).rpartition("/")[2])


def _folder(image: ImageRef | ImageRecord) -> str:
    return _path_of(image).rpartition("/")[0].rpartition("/")[2].casefold()


def _first_names(image: ImageRef | ImageRecord) -> Iterator[str]:
    yield _ADDED_BY_TOOLS.sub("", _stem(image)).replace(" ", "_")


def _caseless_tails(image: ImageRef | ImageRecord) -> Iterator[str]:
    return map(str.casefold, _tails(image))


def _loose_tails(image: ImageRef | ImageRecord) -> Iterator[str]:
    """Return tails in lower case with 'a_b' for 'a/b', as Ultralytics flattens folders."""
    return (tail.replace("/", "_") for tail in _caseless_tails(image))


def as_number(stem: str) -> int | str:
    """Return a stem as an integer if it is one."""
    return int(stem) if stem.isdecimal() and len(stem) < 19 else stem


def _numbers(image: ImageRef | ImageRecord) -> Iterator[Hashable]:
    return map(as_number, _tails(image))


def _aliases(image: ImageRef | ImageRecord) -> Iterator[str]:
    return _tails(ImageRef(image.alias) if image.alias else image)


def _ids(image: ImageRef | ImageRecord) -> list[Hashable]:
    return [] if image.id is None else [str(image.id), as_number(str(image.id))]


def _ids_or_numbers(ref: ImageRef) -> list[Hashable]:
    return _ids(ref) or [key for tail in _tails(ref) for key in (tail, as_number(tail))]


def _last_digits(record: ImageRecord) -> list[Hashable]:
    """Return the number that ends a name: COCO_val2014_000000000042.jpg is image 42."""
    return [int(digits) for digits in re.findall(r"\d{1,18}$", stem_of(_path_of(record)))]


def frame_of(image: ImageRef | ImageRecord) -> int | None:
    """Return the frame that an image would be: 000012, frame12 and clip_12 are frame 12."""
    if image.frame is not None:
        return image.frame
    return int(found[1]) if (found := _FRAME_STEM.fullmatch(_stem(image))) else None


def _frames(image: ImageRef | ImageRecord) -> list[Hashable]:
    return [] if (frame := frame_of(image)) is None else [frame]


def _tiled_stems(ref: ImageRef) -> Iterator[str]:
    """Yield the stems of which this could be a tile: 'a' and 'a_0' for 'a_0_512_0'."""
    stem = _TILE_PLACE.sub("", _stem(ref)[-200:])
    while (shorter := _TILE_PLACE.sub("", stem)) != stem:
        yield (stem := shorter)


def _sureness(key: Hashable) -> tuple[int, int]:
    """Rank a match: more folders make it surer, then a suffix. A mere number is the least sure."""
    return (key.count("/"), len(key)) if isinstance(key, str) else (0, 0)


@dataclass(frozen=True)
class _Rule:
    """A way to match: a ref goes to the record that has the first of its keys that any has."""

    by: str
    ref_keys: Callable[[ImageRef], Iterable[Hashable]]
    record_keys: Callable[[ImageRecord], Iterable[Hashable]]


_NAME = _Rule("name", _tails, _tails)
_CASELESS = _Rule("name, ignoring case", _caseless_tails, _caseless_tails)
_LOOSE = _Rule("name, with _ for the / after a folder", _loose_tails, _loose_tails)
_ALIAS = _Rule("the names inside their files", _aliases, _aliases)
_RENAMED = _Rule("name, without what a labelling tool added", _first_names, _first_names)
_NUMBER = _Rule("the number that is their name", _numbers, _numbers)
_ID = _Rule("COCO id", _ids_or_numbers, _ids)
_DIGITS = _Rule("the number that ends their name", _numbers, _last_digits)
_FRAME = _Rule("frame number", _frames, _frames)
_FOR_NAMES = (_NAME, _CASELESS, _LOOSE, _ALIAS, _RENAMED, _NUMBER, _ID)


def _without_repeats(refs: Sequence[ImageRef]) -> tuple[list[ImageRef], Array]:
    """Return one ref for each image, and the position among those of each of `refs`."""
    keys = [(ref.name and _path_of(ref), ref.id) for ref in refs]
    return list(dict(zip(keys, refs, strict=True)).values()), distinct(keys)[1]


def _positions(matches: list[int | None]) -> Array:
    return np.array([-1 if k is None else k for k in matches], np.int32)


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
        unique, among_unique = _without_repeats(refs)

        def positions(matches: list[int | None]) -> Array:
            return _positions(matches).take(among_unique)

        rule, matches = self._match(unique)
        if rival := self._rival_pairing(unique, matches):
            if fit(positions(rival[1])) > CLEARLY_BETTER * fit(positions(matches)):
                rule, matches = rival
            elif not self.video:
                rule = _ID.by if rival[0] == _NUMBER.by else _NUMBER.by
        if rule:
            heading = f"{role} matched to images by {rule}" if rival else ""
            text = f"The images of the {role} are matched by {rule}."
            self.notices.append(Notice(text, code="image_matching", heading=heading))
        if self.records:
            lost = [r for r, match in zip(unique, matches, strict=True) if match is None]
            self._check_unmatched(lost, len(lost) == len(matches), role)
        for k, (ref, match) in enumerate(zip(unique, matches, strict=True)):
            if match is None:
                matches[k] = match = len(self.records)
                self.records.append(ImageRecord())
            self.records[match].learn(ref, role)
        self._indexes.clear()
        self.has_frames |= any(ref.frame is not None for ref in unique)
        return positions(matches)

    def places(self, refs: Sequence[ImageRef]) -> Array:
        """Return the position in `records` of each of `refs`, or -1. Nothing is added."""
        unique, among_unique = _without_repeats(refs)
        return _positions(self._match(unique)[1]).take(among_unique)

    def scratch(self) -> Self:
        """Return a copy, to which a side can be added on trial."""
        other = copy(self)
        other.records = [replace(record, roles=set(record.roles)) for record in self.records]
        other.notices, other._indexes = [], {}
        return other

    def has_name(self, ref: ImageRef) -> bool:
        """Return whether an image has the very name of `ref`, with or without its suffix."""
        return self._apply(_NAME, [ref]) != [None]

    def find(self, ref: ImageRef) -> ImageRecord | None:
        """Return the image that `ref` matches, if any."""
        _, (position,) = self._match([ref])
        return None if position is None else self.records[position]

    def size(self, record: ImageRecord | None) -> Size | None:
        """Return an image's width and height, opening its file if no file of boxes gave them."""
        if record and record.size is None and record.path:
            with suppress(InputError):  # a damaged image is reported when it is shown
                record.size = size_of_file(record.path)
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

    def _rival_pairing(
        self, refs: list[ImageRef], matches: list[int | None]
    ) -> tuple[str, list[int | None]] | None:
        """Return another rule and its matches, if bare numbers fit it as well, but otherwise."""
        if all(record.id is None for record in self.records):
            return None
        if not all(_path_of(ref).isdecimal() and not (ref.name and ref.id) for ref in refs):
            return None
        rule = _NUMBER if matches == self._apply(_ID, refs) else _ID
        other = self._apply(rule, refs)
        differ = any(
            None not in pair and pair[0] != pair[1] for pair in zip(matches, other, strict=True)
        )
        return (rule.by, other) if differ and other.count(None) <= matches.count(None) else None

    def _check_unmatched(self, refs: list[ImageRef], are_all: bool, role: Role) -> None:
        """Say why images match none: their stem is that of several, or they are tiles."""
        index = self._index(_NAME) if refs else {}
        if shared := [ref for ref in refs if index.get(_stem(ref)) == -1]:
            text = (
                f"Of the {role}, {pluralize(len(shared), 'image')} could be any of several with "
                f"one stem ({join_first(map(_path_of, shared))}). Name each with its folder and "
                "its suffix, as in left/a.png.txt."
            )
            labelled = {_stem(record) for record in self.records if record.roles}
            if not labelled.isdisjoint(map(_stem, shared)):
                raise InputError(text, code="shared_stem")
            self.notices.append(Notice(text, warning=True, code="shared_stem"))
        if tiles := [ref for ref in refs if any(stem in index for stem in _tiled_stems(ref))]:
            text = (
                f"The {role} look like tiles of the images ({join_first(map(_stem, tiles))}). "
                "Move each box by its tile's corner, and save one file for each whole image."
            )
            if are_all and len(tiles) == len(refs):
                raise InputError(f"{tiles[0].file}: {text}", code="tile_files")
            self.notices.append(Notice(text, warning=True, code="tile_files"))

    def _match(self, refs: list[ImageRef]) -> tuple[str | None, list[int | None]]:
        """Match all of `refs` by one rule, so that a stray number cannot pair the wrong images.

        Returns the rule's description, if it is not the expected one, and each ref's record.
        """
        named = any(ref.name for ref in refs)
        rules: tuple[_Rule, ...] = _FOR_NAMES if named else (_ID, _NUMBER)
        if self.video:  # bare ids are frames, unless a truth has given the frames other ids
            rules = (_FRAME, _ID) if named else (_ID, _FRAME)
        elif self.has_frames or (refs and refs[0].frame is not None):
            rules = (*rules, _FRAME)
        best: list[int | None] = [None] * len(refs)
        chosen = rules[0]
        for rule in (*rules, _DIGITS) if self.records else ():
            # Names decide if any agree. Bare numbers may be ids or names, whichever fit more.
            is_decided = named and rule not in (_CASELESS, _LOOSE) and best.count(None) < len(best)
            if None not in best or is_decided:
                break
            matches = self._apply(rule, refs)
            if matches.count(None) < best.count(None):
                best, chosen = matches, rule
        if best == [None] and refs[0].alone and (self.single or len(self.records) == 1):
            return f"there being one of each ({refs[0].name}, {self.records[0]})", [0]
        return None if chosen is rules[0] else chosen.by, best

    def _apply(self, rule: _Rule, refs: list[ImageRef]) -> list[int | None]:
        index = self._index(rule)
        keys = [next((key for key in rule.ref_keys(ref) if key in index), None) for ref in refs]
        claims = [(index.get(key, -1), _sureness(key)) for key in keys]
        folders = [
            (own, _folder(self.records[record]) if own and record >= 0 else "")
            for own, (record, _) in zip(map(_folder, refs), claims, strict=True)
        ]
        # Where folders agree for some images, another folder means another image.
        if any(own and own == other for own, other in folders):
            claims = [
                (-1, fit) if own and other and own != other else (record, fit)
                for (own, other), (record, fit) in zip(folders, claims, strict=True)
            ]
        # Where 'a/1' and 'b/1' claim one image the surer match wins, and in a tie neither does.
        winners = dict(sorted(claims))
        rivals = Counter(claims)
        return [
            record if record >= 0 and winners[record] == fit and rivals[record, fit] == 1 else None
            for record, fit in claims
        ]

    def _index(self, rule: _Rule) -> dict[Hashable, int]:
        """Map each key to its record, or to -1 if several share it.

        The truth's images come before mere files, and a whole name before the end of another.
        """
        if rule not in self._indexes:
            ranks: list[dict[Hashable, int]] = [{}, {}, {}, {}]
            for position, record in enumerate(self.records):
                whole = (name := _path_of(record)), stem_of(name)
                for key in rule.record_keys(record):
                    index = ranks[2 * bool(record.roles) + (key in whole)]
                    index[key] = position if index.get(key, position) == position else -1
            self._indexes[rule] = ranks[0] | ranks[1] | ranks[2] | ranks[3]
        return self._indexes[rule]
