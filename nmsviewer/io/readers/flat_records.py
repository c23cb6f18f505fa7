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

from nmsviewer.io.readers import keyed
from nmsviewer.io.readers.base import JSON_SUFFIXES, BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.cells import number
from nmsviewer.io.readers.headers import has_images, header_names, meanings_of
from nmsviewer.io.readers.layouts import box_columns
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.model import InputError, Notice

_Cells = dict[str, Any]
_OPENING = 1 << 16
_NEXT_RECORD = re.compile(r"\s*+[\[,]?\s*+(?=\{)")
_ROBOFLOW = re.compile(r'\s*+\{[^\[]*?"predictions"\s*:(?=\s*+\[\s*+(\]|\{[^{}]*"width"))')
"""The start of Roboflow's response for one image, up to its list of records."""
_UNSAID = ("bbox", "box", "bounding_box")
"""Keys of four numbers that may be corners or sizes."""
_LISTS = dict.fromkeys(("xyxy", "box_xyxy", "bbox_xyxy"), "x1 y1 x2 y2") | {"bbox_xywh": "x y w h"}
_LISTS |= dict.fromkeys(_UNSAID, "left top w h")
_OBJECTS = (*_UNSAID, "bndbox", "boundingbox", "rect")
_COCO_IDS = {"image_id", "category_id"}
_COCO_KEYS = {*_COCO_IDS, "bbox", "score", "file_name", "category_name", "id", "area", "iscrowd"}
_PART_OF_IMAGE = re.compile(r"(frame|cam(era)?|video|page|slice)(_?(id|idx|index|name|number))?")
"""Keys that COCO lacks, and that may cut one `image_id` into several images."""


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise records whose keys name a box, unless they are COCO's or hold many boxes each."""
    record = _typical_record(document)
    if not record or any(key in record for key in keyed.BOX_KEYS if key not in _LISTS):
        return None
    names = header_names(list(_cells(record))) or []
    sniffed = Sniffed("score" in meanings_of(names), not has_images(names))
    return None if document.is_list and _is_coco(record) else sniffed


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> TextTable:
    """Read the records of all the files as one table."""
    documents, left_out = list(documents), list[str]()
    if not (typical := next(filter(None, map(_typical_record, documents)), None)):
        raise InputError(f"{request.path}: no record has a box under the usual names")
    keys = list(_cells(typical))
    needed = [keys[column] for column in box_columns(meanings_of(header_names(keys) or []))]
    files = [(document, list(_usable_rows(document, needed, left_out))) for document in documents]
    header = list({key: None for _, rows in files for row in rows for key in row}) or keys
    tables = (_as_csv(document, header, rows) for document, rows in files)
    text: TextTable = TEXT.read(tables, without_box(request))
    text.table = replace(text.table, lines=None, left_out=(*left_out, *text.table.left_out))
    text.are_records = True
    for key in sorted(key for key, value in typical.items() if isinstance(value, list)):
        if any(isinstance(item, dict) and item.keys() & _OBJECTS for item in typical[key]):
            cause = f"The boxes nested under `{key}` in {request.path} are not read."
            text.notices.append(Notice(cause, warning=True, code="nested_boxes"))
        elif key in keyed.OUTLINE_KEYS:
            text.doubt = keyed.OUTLINES
        elif key in _UNSAID:
            items = {name: f"{key}[{k}]" for k, name in enumerate(_LISTS[key].split())}
            text.headings = [items.get(name, name) for name in text.headings]
            is_like_coco = typical.keys() & {"category_id", *keyed.OUTLINE_KEYS}
            text.box_cell = None if is_like_coco else "open"
    return text


FLAT_RECORDS = Format(JSON_SUFFIXES, _sniff, _read, has_columns=True)


def without_box(request: ReadRequest) -> ReadRequest:
    """Return the request without its columns if those are just four: the box of each record."""
    return request.without_columns() if len(request.columns.split()) == 4 else request


def _usable_rows(document: BoxFile, needed: list[str], left_out: list[str]) -> Iterator[_Cells]:
    records = document.values(left_out)
    if _ROBOFLOW.match(document.text[:_OPENING]):
        records = document.decode(dict[str, Any]).get("predictions") or []
    for count, record in enumerate(_flattened(records), 1):
        cells = _cells(record) if isinstance(record, dict) else {}
        box = (number(str(cells.get(key))) for key in needed)
        if all(value is not None and math.isfinite(value) for value in box):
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
    is_one_value = document.path.suffix.lower() == ".json" and not document.is_list
    if is_one_value and len(records) == 1 and not wrapper:
        return {}
    return next((record for record in _flattened(records) if record and _has_box(record)), {})


def _has_box(record: dict[str, Any]) -> bool:
    return bool(header_names(list(_cells(record))))


def _flattened(records: Iterable[Any]) -> Iterator[Any]:
    """Yield the records, with one for each of the `detections` of a record that is an image."""
    for record in records:
        found = record.get("detections") if isinstance(record, dict) else None
        if not isinstance(found, list) or _has_box(record):
            yield record
            continue
        image = {key: value for key, value in record.items() if key != "detections"}
        for one in found:  # a key on both levels, such as `name`, would lose one of its meanings
            yield image | one if isinstance(one, dict) and image.keys().isdisjoint(one) else None


def _is_coco(record: dict[str, Any]) -> bool:
    """Return whether a record has COCO's ids, and no other field that may stand for one of them."""
    if any(map(_PART_OF_IMAGE.fullmatch, record)) or not isinstance(record.get("bbox"), list):
        return False
    if "score" not in record and record.keys() & {"confidence", "conf", "probability"}:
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
        elif len(value) == 4 and key in _LISTS:
            cells |= zip(_LISTS[key].split(), value, strict=True)
    return cells


def _as_csv(document: BoxFile, header: list[str], rows: list[_Cells]) -> BoxFile:
    text, table = io.StringIO(), copy(document)
    csv.writer(text).writerows([header, *([row.get(key) for key in header] for row in rows)])
    table.text = text.getvalue()
    return table
