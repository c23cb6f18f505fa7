"""A list of flat records, in JSON or JSON Lines: a table whose keys are its header.

The records are handed to the reader of CSV, so that both know the same columns by the same names.
"""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import msgspec

from nmsviewer.io.common.files import suffix_of
from nmsviewer.io.common.raw_boxes import Doubt
from nmsviewer.io.readers import json_text, keyed
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.model import InputError, Notice

_Cells = dict[str, Any]
_OPENING = 1 << 16
_NEXT_RECORD = re.compile(r"\s*+[\[,]?\s*+(?=\{)")
_ROBOFLOW = re.compile(r'\s*+\{[^\[]*?"predictions"\s*:(?=\s*+\[\s*+(\]|\{[^{}]*"width"))')
"""The start of Roboflow's response for one image, up to its list of records."""
_CORNERS, _SIZES = "x1 y1 x2 y2", "x y w h"
_LISTS = {"xyxy": _CORNERS, "box_xyxy": _CORNERS, "bbox_xyxy": _CORNERS, "bbox_xywh": _SIZES}
_UNSAID = ("bbox", "box", "bounding_box")
"""Keys of four numbers that may be corners or sizes."""
_OBJECTS = (*_UNSAID, "bndbox", "boundingbox", "rect")
_COCO_IDS = {"image_id", "category_id"}
_COCO_KEYS = {*_COCO_IDS, "bbox", "score", "file_name", "category_name", "id", "area", "iscrowd"}
_OTHER_SCORES = ("confidence", "conf", "probability")
_PART_OF_IMAGE = re.compile(r"(frame|cam(era)?|video|page|slice)(_?(id|idx|index|name|number))?")
"""Keys that COCO lacks, and that may cut one `image_id` into several images."""


class _Response(msgspec.Struct):
    predictions: list[Any]


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise records whose keys name a box, unless they are COCO's or hold many boxes each."""
    record = _typical_record(document)
    if not record or any(key in record for key in keyed.BOX_KEYS if key not in _LISTS):
        return None
    if json_text.is_list(document) and _is_coco(record):
        return None
    return _sniff_header(document, _cells(record))


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> TextTable:
    """Read the records of all the files as one table."""
    typical: dict[str, Any] = {}
    needed: list[str] = []
    left_out: list[str] = []
    files = []
    for document in documents:
        if not typical and (typical := _typical_record(document)):
            needed = _box_keys(_cells(typical), document)
        files.append((document, list(_usable_rows(document, needed, left_out))))
    if not typical:
        raise InputError(f"{request.path}: no record has a box under the usual names")
    header = list(
        {key: None for _, rows in files for row in rows for key in row} or _cells(typical)
    )
    tables = (_as_csv(document, header, rows) for document, rows in files)
    text = TEXT.read(tables, request.without_columns() if request.names_only_box else request)
    lists = {key for key, value in typical.items() if isinstance(value, list)}
    for key in sorted(key for key in lists if _holds_boxes(typical[key])):
        cause = f"The boxes nested under `{key}` in {request.path} are not read."
        text.notices.append(Notice(cause, warning=True, code="nested_boxes"))
    doubt: Doubt | None = None
    if lists.intersection(keyed.OUTLINE_KEYS):
        doubt = "outlines"
    elif lists.intersection(_UNSAID) and "category_id" not in typical:
        doubt = "corners"
    if unsaid := lists.intersection(_UNSAID):
        items = {name: f"{min(unsaid)}[{k}]" for k, name in enumerate(_SIZES.split())}
        text = replace(text, headings=[items.get(name, name) for name in text.headings])
    table = replace(text.table, lines=None)
    return replace(text, table=table, left_out=tuple(left_out), are_records=True, doubt=doubt)


FLAT_RECORDS = Format("JSON records", json_text.SUFFIXES, _sniff, _read, has_columns=True)


def _usable_rows(document: BoxFile, needed: list[str], left_out: list[str]) -> Iterator[_Cells]:
    records: Iterable[Any] = json_text.values(document, left_out)
    if _ROBOFLOW.match(document.text[:_OPENING]):
        records = json_text.decode(document, _Response).predictions
    for count, record in enumerate(records, 1):
        cells = _cells(record) if isinstance(record, dict) else {}
        if cells and all(_is_number(cells.get(key)) for key in needed):
            yield cells
        else:
            left_out.append(f"{document.path}, record {count}: its box is not four numbers")


def _typical_record(document: BoxFile) -> dict[str, Any]:
    """Return the first record with a box, if one of the first few has. A lone object is no list."""
    opening, records = document.text[:_OPENING], list[dict[str, Any]]()
    end = wrapper.end() if (wrapper := _ROBOFLOW.match(opening)) else 0
    with suppress(ValueError, RecursionError):
        while len(records) < 5 and (start := _NEXT_RECORD.match(opening, end)):
            record, end = json.JSONDecoder().raw_decode(opening, start.end())
            records.append(record)
    is_one_value = suffix_of(document.path.name) == ".json" and not json_text.is_list(document)
    if is_one_value and len(records) == 1 and not wrapper:
        return {}
    return next((record for record in records if _sniff_header(document, _cells(record))), {})


def _holds_boxes(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and item.keys() & _OBJECTS for item in items)


def _is_coco(record: dict[str, Any]) -> bool:
    """Return whether a record has COCO's ids, and no other field that may stand for one of them."""
    if any(map(_PART_OF_IMAGE.fullmatch, record)) or not isinstance(record.get("bbox"), list):
        return False
    if "score" not in record and any(key in record for key in _OTHER_SCORES):
        return False
    if "category_id" in record and ("image_id" in record or "file_name" in record):
        return True
    return bool(_COCO_IDS & record.keys()) and record.keys() <= _COCO_KEYS


def _cells(record: dict[str, Any]) -> _Cells:
    """Return a record's single values, with a box that is a list or an object spread out."""
    cells: _Cells = {}
    for key, value in record.items():
        if isinstance(value, dict) and key.lower() in _OBJECTS:
            cells |= _cells(value)
        elif isinstance(value, dict):  # {"image": {"name": ...}} is a column image_name
            cells |= {f"{key}_{part}": cell for part, cell in _cells(value).items()}
        elif not isinstance(value, list):
            cells.setdefault(key, value)
        elif len(value) == 4 and (key in _LISTS or key in _UNSAID):
            cells |= zip(_LISTS.get(key, _SIZES).split(), value, strict=True)
    return cells


def _sniff_header(document: BoxFile, keys: Iterable[str]) -> Sniffed | None:
    return TEXT.sniff(_as_csv(document, list(keys), []))


def _box_keys(cells: _Cells, document: BoxFile) -> list[str]:
    """Return the keys without which the others name no box."""
    return [key for key in cells if not _sniff_header(document, (k for k in cells if k != key))]


def _is_number(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError, OverflowError):
        return False


def _as_csv(document: BoxFile, header: list[str], rows: list[_Cells]) -> BoxFile:
    text = io.StringIO()
    writer = csv.DictWriter(text, header)
    writer.writeheader()
    writer.writerows(rows)
    table = copy(document)
    table.text = text.getvalue()
    return table
