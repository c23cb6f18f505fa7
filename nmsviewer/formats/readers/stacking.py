"""The sheets of many files become one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.formats import limits
from nmsviewer.formats.sheet import NO_LABEL, ROW_DEFAULTS, Numbering, Sheet, label_columns
from nmsviewer.model import InputError

_BLOCK_ROWS = 200_000


def stack(sheets: Iterable[Sheet], where: object) -> Sheet:
    """The sheets of one side's files, as one. There must be at least one."""
    blocks: list[Sheet] = []
    parts: list[Sheet] = []
    count = joined = 0
    for sheet in sheets:
        parts.append(sheet)
        count += len(sheet)
        limits.check(count, limits.MAX_BOXES, "boxes", where)
        # The memory of thousands of small arrays is reused, but never given back: join them early.
        if count - joined > _BLOCK_ROWS:
            blocks.append(_joined(parts, where))
            parts, joined = [], count
    return _joined(blocks + parts, where)


def _joined(parts: list[Sheet], where: object) -> Sheet:
    if len(parts) == 1:
        return parts[0]
    filled = [part for part in parts if len(part)] or parts[:1]
    for part in filled:
        if _manner(part) != _manner(filled[0]):
            files = [sheet.entries[0].file for sheet in (filled[0], part) if sheet.entries]
            raise InputError(
                f"{' and '.join(map(str, files)) or where}: some boxes lack classes, "
                "or have them as ids where others have indices"
            )
    starts = np.cumsum([0] + [len(part.entries) for part in parts[:-1]], dtype=np.int32)
    image = np.concatenate([part.image for part in parts], dtype=np.int32)
    image += np.repeat(starts, [len(part) for part in parts])
    return replace(
        filled[0],
        entries=[entry for part in parts for entry in part.entries],
        image=image,
        boxes=np.concatenate([part.boxes for part in filled]),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        remarks=sum((Counter(part.remarks) for part in parts if part.remarks), Counter[str]()),
        **{name: _stacked_column(filled, name) for name in ROW_DEFAULTS},
        **_stacked_labels(filled, where),
    )


def _manner(sheet: Sheet) -> tuple[bool, bool]:
    return sheet.labels is None, sheet.numbering is Numbering.INDICES


def _stacked_column(parts: list[Sheet], name: str) -> Any:
    columns = [getattr(part, name) for part in parts]
    if all(column is None for column in columns):
        return None
    return np.concatenate(
        [
            np.full(len(part), ROW_DEFAULTS[name]) if column is None else column
            for part, column in zip(parts, columns, strict=True)
        ]
    )


def _stacked_labels(parts: list[Sheet], where: object) -> Any:
    labelled = [(part, part.labels) for part in parts if part.labels is not None]
    if not labelled:
        return {}
    if any(part.numbering is Numbering.NAMES for part in parts):
        words: dict[str | None, int] = {}
        codes = []
        for part, labels in labelled:
            used, rows = np.unique(labels, return_inverse=True)
            own = [None if k == NO_LABEL else part.names.get(k, str(k)) for k in used.tolist()]
            codes.append(np.array([words.setdefault(w, len(words)) for w in own], np.int32)[rows])
        return label_columns(list(words), np.concatenate(codes))
    names: dict[int, str] = {}
    for own_names in {id(part.names): part.names for part in parts}.values():
        for label, name in own_names.items():
            if names.setdefault(label, name) != name:
                raise InputError(f"{where}: class {label} is both {names[label]!r} and {name!r}")
    return {"labels": np.concatenate([labels for _, labels in labelled]), "names": names}
