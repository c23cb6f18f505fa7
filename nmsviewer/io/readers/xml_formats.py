"""Pascal VOC's XML, with one file an image, and CVAT's, for images and for video."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes
from nmsviewer.io.readers.annotations import (
    NO_AREA,
    Annotation,
    AnnotationList,
    around_ellipse,
    polygon,
    quadrilateral,
    turned_corners,
)
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, size_from
from nmsviewer.io.readers.cells import is_set, number, unclear_comma
from nmsviewer.io.readers.keyed import with_box_format
from nmsviewer.model import InputError, Notice
from nmsviewer.model.text import pluralize
from nmsviewer.runtime import task


class _Builder(TreeBuilder):
    """Drops namespaces and letter case, and keeps to the limit on nesting."""

    depth = 0
    count = 0

    def start(self, tag: Any, attrs: Any, /) -> Element:
        self.depth += 1
        self.count += 1
        if self.depth > limits.MAX_NESTING:
            raise RecursionError
        if self.count % 10_000 == 0:
            task.current().check()
        return super().start(_bare(tag), {_bare(key): value for key, value in attrs.items()})

    def end(self, tag: Any, /) -> Element:
        self.depth -= 1
        return super().end(_bare(tag))


def _bare(name: str) -> str:
    return name.rpartition("}")[2].lower()


def _has_tag(document: BoxFile, *tags: str) -> bool:
    """Return whether any of `tags` occurs, without parsing the file."""
    return bool(re.search(rf"<(\w+:)?({'|'.join(tags)})[\s>/]", document.text, re.IGNORECASE))


def _parse(document: BoxFile) -> Element:
    """Return the root element, with tags in lower case. Entities are refused."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import DefusedXMLParser

    parser = DefusedXMLParser(target=_Builder())
    try:
        with limits.reading(document.path):
            parser.feed(document.text.lstrip())
            root: Element = parser.close()
    except DefusedXmlException as error:
        raise InputError(f"{document.path}: XML that defines entities is not read") from error
    except (ParseError, UnicodeError) as error:
        raise InputError(f"{document.path}: not valid XML: {error}") from error
    return root


def _number_in(text: str | None, what: str, document: BoxFile) -> float:
    """Return the number in `text`, or NaN if it is blank. A `ValueError` calls it `what`."""
    text = (text or "").strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise unclear_comma(document.path, f"{what}, {text},")
    value = number(text.replace(",", "." if "." not in text else "") or "nan")
    if value is None:
        raise ValueError(f"{what} is {text[:80]!r}, not a number")
    return value


_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROTATED = ("cx", "cy", "w", "h", "angle")
"""The tags of a rotated box, as roLabelImg writes them. The angle is in radians, clockwise."""
_ANGLES = (".//angle", ".//rotation", ".//theta", ".//attribute[name='rotation']/value")
"""Where other tools put an angle beside an upright box."""


def _sniff_voc(document: BoxFile) -> Sniffed | None:
    """Recognise an `<annotation>` element."""
    if not _has_tag(document, "annotation"):
        return None
    return Sniffed(_has_tag(document, "score", "confidence"), one_image=True)


def _read_voc(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read the objects of each file. A box drawn from another corner is put in order."""
    found, reordered = AnnotationList(request), []
    for document in documents:
        root = _parse(document)
        if root.tag != "annotation":
            expected = "<annotation> (VOC) or <annotations> (CVAT)"
            raise InputError(f"{document.path}: expected {expected}, not <{root.tag}>")
        size = size_from(root.findtext("size/width"), root.findtext("size/height"))
        found.start_image(document.ref_with_name(root.findtext("filename"), size))
        for count, item in enumerate(root.iterfind("object"), 1):
            with found.attempt(place := f"{document.path}, object {count}"):
                if item.find("robndbox") is not None:
                    found.add(_voc_rotated(item, document))
                    continue
                if item.find("bndbox") is None:
                    raise ValueError("it has no <bndbox>, and outlines in XML are not read")
                x1, y1, x2, y2 = _voc_numbers(item, "bndbox", _CORNERS, document)
                (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
                shape = _voc_shape(item, (left, top, right, bottom), document)
                angle = next(filter(None, map(item.findtext, _ANGLES)), "0")
                found.add(shape._replace(angle=number(angle) or 0))
                if x2 < x1 or y2 < y1:
                    reordered.append(place)
    raw = with_box_format(found.build(), request)
    if not reordered:
        return raw
    text = (
        f"Put the reversed corners of {pluralize(len(reordered), 'object')} of the {request.role} "
        f"in order. The first is in {reordered[0]}."
    )
    heading = "reversed corners put in order"
    return raw.with_notices(Notice(text, code="corners_reordered", heading=heading))


def _voc_numbers(item: Element, box: str, tags: tuple[str, ...], document: BoxFile) -> list[float]:
    """Return the numbers of the object's own box. Its parts, such as a head, have boxes too."""
    return [_number_in(item.findtext(f"{box}/{tag}"), tag, document) for tag in tags]


def _voc_rotated(item: Element, document: BoxFile) -> Annotation:
    x, y, width, height, angle = _voc_numbers(item, "robndbox", _ROTATED, document)
    if abs(angle) > 7:
        raise ValueError(f"its angle, {angle:g}, is not in radians")
    turned = quadrilateral(None, turned_corners(x, y, width, height, math.degrees(angle)))
    return _voc_shape(item, turned.box, document)._replace(corners=turned.corners)


def _voc_shape(item: Element, corners: Iterable[float] | None, document: BoxFile) -> Annotation:
    written = item.findtext("score") or item.findtext("confidence")
    score = _number_in(written, "the score", document) if written else None
    return Annotation(item.findtext("name"), corners, score, is_set(item.findtext("difficult")))


VOC = Format("Pascal VOC XML", (".xml",), _sniff_voc, _read_voc, has_columns=True)


_SCORES = ("score", "confidence")


def _sniff_cvat(document: BoxFile) -> Sniffed | None:
    """Recognise an `<annotations>` element."""
    if not _has_tag(document, "annotations"):
        return None
    return Sniffed(any(f'name="{name}"' in document.text for name in _SCORES), one_image=False)


def _read_cvat(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read each file's images and tracks."""
    found = AnnotationList(request)
    for document in documents:
        root = _parse(document)
        _add_images(found, root, document)
        _add_tracks(found, root, document)
    return replace(found.build(), first_frame=0)


def _add_images(found: AnnotationList, root: Element, document: BoxFile) -> None:
    images = root.findall("image")
    for position, (image, name) in enumerate(zip(images, _image_names(images), strict=True), 1):
        if not name:
            found.left_out.append(f"{document.path}, image {position}: it has no name")
            continue
        size = size_from(image.get("width"), image.get("height"))
        found.start_image(ImageRef(name, size=size, file=document.path))
        for count, item in enumerate((item for item in image if item.tag != "tag"), 1):
            with found.attempt(f"{document.path}, shape {count} of image {name}"):
                found.add(_cvat_shape(item, item.get("label"), document))


def _image_names(images: list[Element]) -> list[str]:
    """Return the images' names: after their subset or task, if a project repeats them in those."""
    names = [image.get("name", "").strip() for image in images]
    for key in ("subset", "task_id"):
        folders = [image.get(key, "") for image in images]
        pairs = list(zip(folders, names, strict=True))
        if len(set(pairs)) > len(set(names)):
            names = [f"{folder}/{name}" if folder and name else name for folder, name in pairs]
    return names


def _add_tracks(found: AnnotationList, root: Element, document: BoxFile) -> None:
    """Add each track's boxes to their frames, which are named as CVAT exports them."""
    size = size_from(*(root.findtext(f".//original_size/{side}") for side in ("width", "height")))

    def start_frame(frame: int) -> None:
        found.start_image(ImageRef(f"frame_{frame:06}", size=size, file=document.path, frame=frame))

    if root.find("image") is None:
        for frame in _listed_frames(root, document):
            start_frame(frame)
    for position, track in enumerate(root.iterfind("track")):
        id = _whole(track.get("id"), position)
        for item in track.iterfind("*[@frame]"):
            with found.attempt(f"{document.path}, track {id} in frame {item.get('frame')}"):
                if (frame := _whole(item.get("frame"), -1)) < 0:
                    raise ValueError("the frame is not a whole number")
                start_frame(frame)
                if not is_set(item.get("outside")):
                    found.add(_cvat_shape(item, track.get("label"), document)._replace(track=id))


def _listed_frames(root: Element, document: BoxFile) -> range:
    """Return the frames that were labelled, since one with no objects is in no track."""
    parts = [part for path in ("task", "job") for part in root.iterfind(f"meta/{path}")]
    parts += root.iterfind("meta/project/tasks/task")
    if len(parts) == 1:
        start = _whole(parts[0].findtext("start_frame"), 0)
        step = re.search(r"step=([1-9]\d{0,8})", parts[0].findtext("frame_filter") or "")
        last = _whole(parts[0].findtext("stop_frame"), _whole(parts[0].findtext("size"), 0) - 1)
        frames = range(start, last + 1, int(step[1]) if step else 1)
    else:  # a project counts on from one task to the next
        frames = range(sum(_whole(part.findtext("size"), 0) for part in parts))
    limits.check(len(frames), limits.MAX_FILES, "frames", document.path)
    return frames


def _whole(text: str | None, default: int) -> int:
    digits = re.fullmatch(r"\s*(\d{1,15})\s*", text or "")
    return int(digits[1]) if digits else default


def _cvat_shape(item: Element, label: str | None, document: BoxFile) -> Annotation:
    def values(*names: str) -> list[float]:
        return [_number_in(item.get(name), name, document) for name in names]

    degrees = _number_in(item.get("rotation") or "0", "rotation", document) % 360
    if item.tag == "box":
        x1, y1, x2, y2 = box = values("xtl", "ytl", "xbr", "ybr")
        turned = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees
        shape = quadrilateral(label, turned_corners(*turned)) if degrees else Annotation(label, box)
    elif item.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        box = around_ellipse(x, y, 2 * across, 2 * down, degrees)
        shape = Annotation(label, box)
    elif item.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        shape = Annotation(label, [left, top, left + width, top + height])
    elif item.tag == "polygon":
        shape = polygon(label, re.split("[;,]", item.get("points", "")))
    else:
        return NO_AREA
    extras = {extra.get("name", "").lower(): extra.text for extra in item.iterfind("attribute")}
    written = next((extras[name] for name in _SCORES if extras.get(name)), None)
    return shape._replace(
        score=_number_in(written, "the score", document) if written else None,
        difficult=is_set(extras.get("difficult")),
        crowd=is_set(extras.get("iscrowd")),
        track=_whole(extras.get("track_id"), -1),
    )


CVAT = Format("CVAT XML", (".xml",), _sniff_cvat, _read_cvat)
