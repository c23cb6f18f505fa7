"""Records in JSON or JSON Lines, in one list or one for each image: a table headed by their keys.

The records are handed to the reader of CSV, so that both know the same columns by the same names.
"""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import is_image
from nmsviewer.io.readers import keyed
from nmsviewer.io.readers.base import JSON_SUFFIXES, BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.cells import number
from nmsviewer.io.readers.headers import has_images, header_names, meanings_of, plain
from nmsviewer.io.readers.layouts import box_columns
from nmsviewer.io.readers.text_tables import TEXT, TextTable
from nmsviewer.model import InputError, Notice

_Cells = dict[str, Any]
_OPENING = 1 << 16
_NEXT_RECORD = re.compile(r"\s*+[\[,]?\s*+(?=\{)")
_FOUND = re.compile(r"\w{0,40}(?i:detections|predictions|objects|results)|boundingBoxes")
"""Keys under which an image lists its records."""
_IMAGE_KEY = re.compile(r'"([^"]{1,300}\.(?i:jpe?g|png))"\s*:\s*[\[{]')
_NESTING = re.compile(rf'"(?:{_FOUND.pattern}|\d+)"\s*:\s*[\[{{]|{_IMAGE_KEY.pattern}')
_POSITION = "frame position"
"""The column that tells lists of records apart, where no field names their images."""
_EMPTY = "no boxes"
"""Marks the row that stands for an empty list."""
_UNSAID = ("bbox", "box", "bounding_box")
"""Keys of four numbers that may be corners or sizes."""
_LISTS = dict.fromkeys(("xyxy", "box_xyxy", "bbox_xyxy"), "x1 y1 x2 y2") | {"bbox_xywh": "x y w h"}
_LISTS |= dict.fromkeys(_UNSAID, "left top w h")
_OBJECTS = (*_UNSAID, "bndbox", "boundingbox", "rect", "relative_coordinates")
_COCO_IDS = {"image_id", "category_id"}
_COCO_KEYS = {*_COCO_IDS, "bbox", "score", "file_name", "category_name", "id", "area", "iscrowd"}
_PART_OF_IMAGE = re.compile(r"(frame|cam(era)?|video|page|slice)(_?(id|idx|index|name|number))?")
"""Keys that COCO lacks, and that may cut one `image_id` into several images."""


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise records whose keys name a box, unless they are COCO's or hold many boxes each."""
    record = _typical_record(document)
    if not record or any(key in record for key in keyed.BOX_KEYS if key not in _LISTS):
        return None
    names = header_names(keys := list(_cells(record))) or [*map(plain, keys)]
    is_own = document.path.stem in (Path(v).stem for v in map(str, record.values()) if is_image(v))
    sniffed = Sniffed("score" in meanings_of(names), is_own or not has_images(names))
    return None if document.is_list and _POSITION not in record and _is_coco(record) else sniffed


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> TextTable:
    """Read the records of all the files as one table."""
    documents, left_out = list(documents), list[str]()
    if not (typical := next(filter(None, map(_typical_record, documents)), None)):
        raise InputError(f"{request.path}: no record has a box under the usual names")
    needed = _box_keys(typical)
    files = [(document, list(_usable_rows(document, needed, left_out))) for document in documents]
    header = list({k: None for _, rows in files for row in rows for k in row} or _cells(typical))
    are_several = len({row.get(_POSITION) for _, rows in files for row in rows}) > 1
    if has_images([*map(plain, header)]) or not are_several:
        header = [key for key in header if key != _POSITION]
    tables = (_as_csv(document, header, rows) for document, rows in files)
    text: TextTable = TEXT.read(tables, without_box(request))
    text.table = replace(text.table, lines=None, left_out=(*left_out, *text.table.left_out))
    text.are_records = True
    if documents[0].has(r'"boundingBoxes"\s*:') and documents[0].has(r'"version"\s*:'):
        text.header = [{"x": "left", "y": "top"}.get(n, n) for n in text.header]  # Edge Impulse's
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


FLAT_RECORDS = Format((*JSON_SUFFIXES, ".labels"), _sniff, _read, has_columns=True)


def without_box(request: ReadRequest) -> ReadRequest:
    """Return the request without its columns if those are just four: the box of each record."""
    return request.without_columns() if len(request.columns.split()) == 4 else request


def _usable_rows(document: BoxFile, needed: list[str], left_out: list[str]) -> Iterator[_Cells]:
    with limits.naming(document.path):
        if twice := [k for k, n in Counter(_IMAGE_KEY.findall(document.text)).items() if n > 1]:
            raise InputError(f"the key {twice[0]} is repeated: put an image's boxes in one list")
        records = list(_flattened(document.values(left_out)))
    for count, record in enumerate(records, 1):
        cells = _cells(record)
        box = [cells.get(key) for key in needed]
        if len(needed) == 1 and _is_four_numbers(record.get(needed[0])):
            box = cells[needed[0]] = record[needed[0]]
        values = (number(str(cell)) for cell in box)
        if cells.pop(_EMPTY, 0) or all(v is not None and math.isfinite(v) for v in values):
            yield cells
        else:
            left_out.append(f"{document.path}, record {count}: its box is not four numbers")


def _typical_record(document: BoxFile) -> _Cells:
    """Return the first record with a box, if one of the first few has. A lone object is no list."""
    opening, end, records = document.text[:_OPENING], 0, list[Any]()
    with suppress(ValueError, RecursionError):
        while len(records) < 5 and (start := _NEXT_RECORD.match(opening, end)):
            record, end = json.JSONDecoder().raw_decode(opening, start.end())
            records.append(record)
    if (
        document.path.suffix.lower() not in JSON_SUFFIXES[1:]
        and not document.is_list
        and len(records) == 1
    ):
        records = []
    typical: _Cells = next(filter(_box_keys, records), {})
    if _NESTING.search(opening) and not _names_box(typical):
        with suppress(InputError):  # another format may know the file, or say what is wrong
            values = [] if document.has(r'"(annotations|shapes)"\s*:') else document.values([])
            nested = (one for one in _flattened(values) if _POSITION in one)
            return next(filter(_box_keys, nested), typical)
    return typical


def _box_keys(record: _Cells) -> list[str]:
    """Return the four cells of a record's box, or else one key whose list could be its box."""
    if names := header_names(keys := list(_cells(record))):
        return [keys[column] for column in box_columns(meanings_of(names))]
    is_object = {"class", "score"} & set(meanings_of([*map(plain, keys)]))
    return [key for key, value in record.items() if is_object and _is_four_numbers(value)][:1]


def _is_four_numbers(value: Any) -> bool:
    return isinstance(value, list) and [type(one) in (int, float) for one in value] == [True] * 4


def _flattened(items: Iterable[Any]) -> Iterator[_Cells]:
    """Yield the records among items and inside them, each with the fields of what holds it."""
    for position, item in enumerate(items, 1):
        item = item if isinstance(item, dict) else {}
        if not (parts := _parts(item)):
            yield item
            continue
        fields = _cells({key: value for key, value in item.items() if key not in parts})
        outer = {_of_parent(key): value for key, value in fields.items()}
        for key, record in ((k, one) for k in parts for one in parts[k] or [{_EMPTY: 1}]):
            place = [str(position), key * key.isdecimal(), record.get(_POSITION)]
            own = {_POSITION: "-".join(filter(None, place))}
            own |= {"filename": key} if is_image(key) else {}
            clashes = [plain(k) for k in outer.keys() & record.keys() if outer[k] != record[k]]
            yield {} if has_images(clashes) else outer | record | own  # it names two images


def _parts(item: _Cells) -> dict[str, list[_Cells]]:
    """Return by their key the records that an image or a file holds. One record holds none."""
    lists = {k: v for k, v in item.items() if isinstance(v, list) and not _is_four_numbers(v)}
    lists |= {k: [v] for k, v in item.items() if isinstance(v, dict) and not _names_box(v)}
    if not lists or _names_box(item):
        return {}
    parts = {key: list(_flattened(items)) for key, items in lists.items()}
    if all(is_image(key) or key.isdecimal() for key in parts):
        return parts
    if len(keys := [key for key in parts if any(map(_box_keys, parts[key]))]) > 1:
        raise InputError(f"`{keys[0]}` and `{keys[1]}` both hold boxes: save only one of them")
    return {key: parts[key] for key in keys or filter(_FOUND.fullmatch, parts)}


def _names_box(record: _Cells) -> bool:
    return len(_box_keys(record)) == 4


def _of_parent(key: str) -> str:
    """Return the heading for a field of an image, whose `width` or `conf` is not a box's."""
    meaning = meanings_of([plain(key)])[0]
    if meaning in ("_", "image", "frame", "folder", "track"):
        return key
    return f"image_{key}" if meaning in ("w", "h") else f"parent_{key}"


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
